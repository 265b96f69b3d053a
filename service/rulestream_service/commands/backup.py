"""`rulestream backup`."""

import os
import tempfile
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

import click

from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.settings import Checked, setting
from rulestream_service.options import with_settings
from rulestream_service.remote import RemoteSettings, calling, chosen


@dataclass(frozen=True)
class FolderSettings(Checked):
    data_dir: str | None = setting(None, "The folder of `rulestream serve`, in place of --broker.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_settings(kafka=KafkaSettings, remote=RemoteSettings, folder=FolderSettings)
def backup(file: Path, kafka: KafkaSettings, remote: RemoteSettings, folder: FolderSettings) -> None:
    """Write all state to FILE, from --broker, --url or --data-dir. The service may be running."""
    import asyncio

    from rulestream.runtime.backup.file import BackupFile
    from rulestream.runtime.backup.of_folder import sync_folder

    source = chosen("broker", "url", "data_dir")
    pieces = (
        _downloaded(remote)
        if source == "url"
        else _made(kafka, folder.data_dir if source == "data_dir" else None)
    )
    if file.exists() and not file.is_file():
        raise click.UsageError(f"{file} is not a regular file")
    try:
        handle, name = tempfile.mkstemp(".part", f".{file.name}.", file.parent)
    except OSError as error:
        raise click.ClickException(f"cannot write to {file.parent}: {error.strerror}") from None
    part = Path(name)
    try:
        asyncio.run(_write(pieces, handle))
        BackupFile(part)  # an earlier backup is replaced only by one that is whole
        part.replace(file)
    finally:
        part.unlink(missing_ok=True)
    sync_folder(file.parent)
    click.echo(f"Wrote {file}, {file.stat().st_size / 1e6:,.1f} MB.", err=True)


async def _write(pieces: AsyncGenerator[bytes, None], handle: int) -> None:
    with open(handle, "wb") as out:
        async with aclosing(pieces):
            async for piece in pieces:
                out.write(piece)
        out.flush()
        os.fsync(handle)


async def _downloaded(remote: RemoteSettings) -> AsyncGenerator[bytes, None]:
    async with calling(remote, "/v1/backup") as stream:
        async for piece in stream.iter_any():
            yield piece


async def _made(kafka: KafkaSettings, data_dir: str | None) -> AsyncGenerator[bytes, None]:
    from rulestream.runtime.backup.file import encoded
    from rulestream.runtime.backup.from_kafka import cluster_frames
    from rulestream.runtime.backup.of_folder import folder_frames, open_folder

    frames = cluster_frames(kafka) if data_dir is None else folder_frames(open_folder(Path(data_dir)))
    async with aclosing(frames):
        async for piece in encoded(frames):
            yield piece
