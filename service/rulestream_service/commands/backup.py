"""`rulestream backup`."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import IO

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
    source = chosen("broker", "url", "data_dir")
    if source == "url":
        write_backup(_downloaded(remote), file)
    else:
        write_backup(made(kafka, folder.data_dir if source == "data_dir" else None), file)
    click.echo(f"Wrote {file}, {file.stat().st_size / 1e6:,.1f} MB.", err=True)


def write_backup(pieces: AsyncGenerator[bytes, None], file: Path) -> None:
    """An earlier backup is replaced only by one that has been read back whole."""
    import asyncio

    from rulestream.runtime.backup.file import BackupFile
    from rulestream_service.files.opening import replacing

    async def write(out: IO[bytes]) -> None:
        async with aclosing(pieces):
            async for piece in pieces:
                out.write(piece)

    with replacing(file, 0o600) as part:
        asyncio.run(write(part))
        part.flush()
        BackupFile(Path(part.name))


async def _downloaded(remote: RemoteSettings) -> AsyncGenerator[bytes, None]:
    async with calling(remote, "/v1/backup") as stream:
        async for piece in stream.iter_any():
            yield piece


async def made(kafka: KafkaSettings, data_dir: str | None) -> AsyncGenerator[bytes, None]:
    from rulestream.runtime.backup.file import encoded
    from rulestream.runtime.backup.from_kafka import cluster_frames
    from rulestream.runtime.backup.of_folder import folder_frames, open_folder

    frames = cluster_frames(kafka) if data_dir is None else folder_frames(open_folder(Path(data_dir)))
    async with aclosing(frames):
        async for piece in encoded(frames):
            yield piece
