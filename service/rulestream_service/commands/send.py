"""`rulestream send`."""

from dataclasses import dataclass
from pathlib import Path

import click

from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.settings import Checked, Settings, setting
from rulestream_service.files.settings import FILE, FileSettings
from rulestream_service.options import with_settings


@dataclass(frozen=True)
class SendSettings(Checked):
    backfill: bool = setting(False, "Teach the model, but publish no answers.")
    rate: float | None = setting(None, "Events a second, at most. Default: no limit.", least=0.01, most=1e9)


@click.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@with_settings(sending=SendSettings, reading=FileSettings, kafka=KafkaSettings, settings=Settings)
def send(
    files: tuple[Path, ...],
    sending: SendSettings,
    reading: FileSettings,
    kafka: KafkaSettings,
    settings: Settings,
) -> None:
    """Produce files to the input topic. Events that were sent before are left out."""
    import asyncio

    from rulestream.runtime.kafka.topics import ensure_topics
    from rulestream_service.files.history import read_history
    from rulestream_service.files.ledger import TOPIC, Ledger
    from rulestream_service.files.sending import produce

    partitions = asyncio.run(ensure_topics(kafka, ("events",)))["events"]  # fails before the long read
    with read_history(files, settings, reading) as history:
        ledger = Ledger(history)
        sent = asyncio.run(produce(kafka, partitions, ledger, sending.backfill, sending.rate))
    click.echo(f"Sent {sent:,} events to {kafka.topic('events')}.", err=True)
    if before := ledger.sent.sum():
        click.echo(f"Left out {before:,} that were sent before, as {kafka.topic(TOPIC)} shows.", err=True)
