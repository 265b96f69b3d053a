"""`rulestream send`."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import click

from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.settings import Checked, Settings, setting
from rulestream_service.files.settings import FILE, FileSettings
from rulestream_service.options import with_settings
from rulestream_service.remote import RemoteSettings, chosen


@dataclass(frozen=True)
class SendSettings(Checked):
    backfill: bool = setting(False, "Teach the model, but publish no answers.")
    rate: float | None = setting(None, "Events a second, at most. Default: no limit.", least=0.01, most=1e9)


@click.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@with_settings(
    sending=SendSettings, reading=FileSettings, kafka=KafkaSettings, remote=RemoteSettings, settings=Settings
)
def send(
    files: tuple[Path, ...],
    sending: SendSettings,
    reading: FileSettings,
    kafka: KafkaSettings,
    remote: RemoteSettings,
    settings: Settings,
) -> None:
    """Send files to --broker or to --url. Events that were sent before are left out."""
    import asyncio

    from rulestream.runtime.kafka.topics import ensure_topics
    from rulestream_service.files.destinations import Destination, OverHttp, through_kafka
    from rulestream_service.files.history import read_history
    from rulestream_service.files.ledger import Ledger
    from rulestream_service.files.sending import send_new

    # Either way is tried first, so that it fails before the long read.
    reaching: AbstractAsyncContextManager[Destination]
    if chosen("broker", "url", default="broker") == "url":
        asyncio.run(OverHttp(remote).deliver(None, []))
        target = remote.url
        reaching = nullcontext(OverHttp(remote))
    else:
        partitions = asyncio.run(ensure_topics(kafka, ("events",)))["events"]
        target = kafka.topic("events")
        reaching = through_kafka(kafka, partitions)
    with read_history(files, settings, reading) as history:
        ledger = Ledger(history)
        sent = asyncio.run(send_new(reaching, ledger, sending.backfill, sending.rate))
    click.echo(f"Sent {sent:,} events to {target}.", err=True)
    if before := ledger.sent.sum():
        click.echo(f"Left out {before:,} that were sent before.", err=True)
