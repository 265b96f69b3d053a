"""`rulestream peek`."""

from pathlib import Path

import click

from rulestream.inputs.settings import RegistrySettings
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.settings import Settings
from rulestream_service.files.settings import FileSettings
from rulestream_service.options import with_settings


@click.command()
@click.argument("source", metavar="FILE|TOPIC[=FORMAT]", required=False)
@click.option("--topic", "--input", "topic", help="The topic, where a file has the same name.")
@click.option("--records", "-n", type=click.IntRange(1, 10_000), default=10, help="How many records to show.")
@with_settings(reading=FileSettings, kafka=KafkaSettings, schemas=RegistrySettings, settings=Settings)
def peek(
    source: str | None,
    topic: str | None,
    records: int,
    reading: FileSettings,
    kafka: KafkaSettings,
    schemas: RegistrySettings,
    settings: Settings,
) -> None:
    """Show a few records of a file or a topic, what each becomes, and the flags to use. It writes nothing."""
    if bool(source) == bool(topic):
        raise click.UsageError("name one file or one topic")
    broker = click.get_current_context().get_parameter_source("broker")
    if source and (source == "-" or (Path(source).exists() and not Path(source).is_dir())):
        from rulestream_service.peeking.file import peek_file

        peek_file(Path(source), records, reading, settings)
    elif source and broker is click.core.ParameterSource.DEFAULT:
        raise click.UsageError(f"there is no file {source}. For a topic, give --broker")
    else:
        from rulestream_service.peeking.topic import peek_topic

        name, _, format = str(source or topic).partition("=")
        peek_topic(name, format or reading.format, records, kafka, schemas, settings)
