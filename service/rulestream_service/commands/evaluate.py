"""`rulestream evaluate`."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import click
import msgspec

from rulestream.settings import Checked, Settings, setting
from rulestream_service.files.settings import FILE, FileSettings
from rulestream_service.options import with_settings


@dataclass(frozen=True)
class ExamSettings(Checked):
    predictions: int = setting(10_000, "About how many events to predict. All are learned from.", least=1)
    each_source: bool = setting(True, "Also try each source of evidence alone: one more pass for each.")


def _check_plot(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and (path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir()):
        raise click.BadParameter("name a .png, .svg or .pdf file in a folder that exists")
    if path and not find_spec("matplotlib"):
        raise click.BadParameter("it needs matplotlib: pip install '.[plot]'")
    return path


@click.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_check_plot,
    help="Also draw the hit rates, in all and over time, to this .png, .svg or .pdf file.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@with_settings(exam=ExamSettings, reading=FileSettings, settings=Settings)
def evaluate(
    files: tuple[Path, ...],
    plot: Path | None,
    as_json: bool,
    exam: ExamSettings,
    reading: FileSettings,
    settings: Settings,
) -> None:
    """Measure how well the lists predict your own history, beside simple baselines."""
    from rulestream_service.evaluation import run, showing
    from rulestream_service.files.history import read_history

    with read_history(files, settings, reading) as history:
        report = run.evaluate(history, exam.predictions, exam.each_source)
    if as_json:
        click.echo(msgspec.json.encode(report))
    else:
        showing.print_report(report)
    if plot:
        showing.draw_report(report, plot)
