"""`rulestream counts`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import click

from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.settings import Settings
from rulestream_service.files.settings import FILE, FileSettings
from rulestream_service.options import with_settings


@click.command()
@click.argument("files", nargs=-1, type=FILE)
@with_settings(reading=FileSettings, kafka=KafkaSettings, settings=Settings)
def counts(files: tuple[Path, ...], reading: FileSettings, kafka: KafkaSettings, settings: Settings) -> None:
    """Print the support counts as sorted JSON Lines, from a replay of FILES or from --broker."""
    from rulestream.stages.count.lines import count_lines
    from rulestream_service.files.opening import open_output

    broker = click.get_current_context().get_parameter_source("broker")
    if broker is (click.core.ParameterSource.COMMANDLINE if files else click.core.ParameterSource.DEFAULT):
        raise click.UsageError("give either files or --broker")
    rows = _replayed(files, reading, settings) if files else _stored(kafka)
    with open_output(Path("-")) as sink:
        sink.writelines(count_lines(rows))


def _stored(kafka: KafkaSettings) -> Iterable[tuple[bytes, bytes]]:
    from rulestream.runtime.kafka.changelog import read_table

    return read_table(kafka, "count")


def _replayed(
    files: tuple[Path, ...], reading: FileSettings, settings: Settings
) -> Iterable[tuple[bytes, bytes]]:
    from rulestream.runtime.local import LocalRuntime
    from rulestream_service.files.history import read_history

    with read_history(files, settings, reading) as history:
        runtime = LocalRuntime(replace(history.settings, sources=(), top=1, because=False))
        for output in runtime.replay(history.rows("Counting")):
            history.refuse(output.rejected)
    return runtime.rows("count")
