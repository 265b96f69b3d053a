"""`rulestream replay`."""

import gc
from pathlib import Path

import click

from rulestream.settings import Settings
from rulestream_service.files.settings import FILE, FileSettings
from rulestream_service.options import with_settings

YOUNG_OBJECTS = 100_000  # a replay makes next to no cycles, and no one waits on its pauses


@click.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path),
    default="-",
    help="Write the answers here, not to standard output.",
)
@with_settings(reading=FileSettings, settings=Settings)
def replay(files: tuple[Path, ...], out: Path, reading: FileSettings, settings: Settings) -> None:
    """Run the engine over files, and write its answers as JSON Lines."""
    from rulestream.runtime.local import LocalRuntime
    from rulestream_service.files.history import read_history
    from rulestream_service.files.opening import open_output

    inputs = (Path("/dev/stdin") if str(file) == "-" else file for file in files)
    if out.is_file() and any(file.is_file() and out.samefile(file) for file in inputs):
        raise click.UsageError(f"--out {out} would overwrite an input")
    on_screen = str(out) == "-" and click.get_text_stream("stdout").isatty()
    with read_history(files, settings, reading, bar=not on_screen) as history, open_output(out) as sink:
        runtime = LocalRuntime(history.settings)
        gc.set_threshold(YOUNG_OBJECTS)
        for output in runtime.replay(history.rows("Replaying")):
            history.refuse(output.rejected)
            sink.write(b"\n".join([*(answer for _, answer in output.answers), b""]))
