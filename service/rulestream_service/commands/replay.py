"""`rulestream replay`."""

from pathlib import Path
from typing import BinaryIO, cast

import click

from rulestream.settings import Settings
from rulestream_service.options import with_settings


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=click.File("wb"), default="-", help="Write the answers here.")
@with_settings(settings=Settings)
def replay(files: tuple[Path, ...], out: BinaryIO, settings: Settings) -> None:
    """Run the engine over files, and write its answers as JSON Lines."""
    from rulestream.runtime.local import LocalRuntime
    from rulestream_service.files.history import History
    from rulestream_service.files.ordering import Row

    history = History(files)
    for output in LocalRuntime(settings).replay(history):
        for row, error in output.rejected:
            history.refuse(cast(Row, row), str(error))
        out.write(b"\n".join([*(answer for _, answer in output.answers), b""]))
