"""`rulestream restore`."""

import logging
import math
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import click

from rulestream.events import BadEventError, parse_time
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream_service.commands.backup import FolderSettings
from rulestream_service.options import with_settings
from rulestream_service.remote import chosen


def _spans(
    _context: click.Context, _option: click.Parameter, pairs: list[tuple[str, str]]
) -> list[tuple[float, float]]:
    try:
        spans = [(parse_time(start), math.inf if end == "now" else parse_time(end)) for start, end in pairs]
    except BadEventError as error:
        raise click.BadParameter(str(error)) from None
    if any(start >= end for start, end in spans):
        raise click.BadParameter("FROM must be before TO")
    return spans


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--skip-time",
    type=(str, str),
    multiple=True,
    callback=_spans,
    metavar="FROM TO",
    help="Leave out this span when reading on. Times are ISO 8601 (UTC by default) or Unix; TO may be `now`.",
)
@click.option(
    "--skip-visitor", multiple=True, metavar="ID", help="Leave out this user or session when reading on."
)
@click.option(
    "--forget-from",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A later backup. Whoever was forgotten between the two is forgotten again.",
)
@with_settings(kafka=KafkaSettings, folder=FolderSettings)
def restore(
    file: Path,
    skip_time: list[tuple[float, float]],
    skip_visitor: tuple[str, ...],
    forget_from: Path | None,
    kafka: KafkaSettings,
    folder: FolderSettings,
) -> None:
    """Load the backup FILE into an empty --topic-prefix on --broker, or into an empty --data-dir."""
    import asyncio

    from rulestream.runtime.backup.file import BackupFile
    from rulestream.runtime.backup.forgetting import forgets_since
    from rulestream.runtime.backup.of_folder import restore_folder
    from rulestream.runtime.backup.to_kafka import restore_cluster
    from rulestream.stages.skipping import Skip

    skip = Skip(skip_time, frozenset(skip_visitor), {}) if skip_time or skip_visitor else None
    to_folder = chosen("broker", "data_dir") == "data_dir"
    if skip and to_folder:
        raise click.UsageError("`serve` has no input topic to read on in, so there is nothing to skip")
    backup = BackupFile(file)
    frames = chain(backup.frames(), forgets_since(backup, BackupFile(forget_from)) if forget_from else ())
    taken = f"{datetime.fromtimestamp(backup.about.time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    if to_folder:
        restore_folder(backup.about, frames, Path(folder.data_dir or ""))
        click.echo(
            f"Restored the state of {taken}. Next: rulestream serve --data-dir {folder.data_dir}", err=True
        )
        return
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every retry, as on a new topic
    found, expired = asyncio.run(restore_cluster(backup, frames, kafka, skip))
    flags = f"--topic-prefix {kafka.topic_prefix} --partitions {kafka.partitions}"
    click.echo(f"Restored the state of {taken}. Next: start workers with {flags}", err=True)
    if own := [place.topic for place in found if place.kind]:
        click.echo(f"They will read on in {', '.join(own)}.", err=True)
    if foreign := [place.topic for place in found if not place.kind]:
        click.echo(
            f"Give them --input again for {', '.join(foreign)}, and they will read on there.", err=True
        )
    if expired:
        click.echo(
            f"{expired:,} records since the backup have expired, perhaps with forgets: see --forget-from.",
            err=True,
        )
    if gone := [place.topic for place in backup.about.places if place not in found]:
        click.echo(
            f"Events since the backup are missing, as this Kafka lacks the backup's {', '.join(gone)}.",
            err=True,
        )
