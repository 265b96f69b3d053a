"""`rulestream counts`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import cast

import click

from rulestream.settings import Settings
from rulestream_service.options import with_settings


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@with_settings(settings=Settings)
def counts(files: tuple[Path, ...], settings: Settings) -> None:
    """Print the support counts as sorted JSON Lines."""
    from rulestream.runtime.local import LocalRuntime
    from rulestream.stages.count import count_lines
    from rulestream_service.files.history import History
    from rulestream_service.files.ordering import Row

    history, runtime = History(files), LocalRuntime(replace(settings, sources=()))
    for output in runtime.replay(history):
        for row, error in output.rejected:
            history.refuse(cast(Row, row), str(error))
    sys.stdout.buffer.writelines(line.rstrip(b"\n") + b"\n" for line in count_lines(runtime.rows("count")))
