"""`rulestream export`."""

import gc
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from rulestream.events import BadEventError, Event, EventDecoder
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.settings import Settings
from rulestream_service.commands.backup import FolderSettings, made, write_backup
from rulestream_service.options import with_settings
from rulestream_service.remote import chosen

if TYPE_CHECKING:
    from rulestream.stages.engine import Engine

PRIVATE = "unannounced articles that fewer than --min-visitors have met"
UNNAMED = "users who have only rated, as release 0.1 did not keep their ids"


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="A .csv, .jsonl or .parquet file, or - for JSON Lines on standard output.",
)
@click.option("--items", is_flag=True, help="A list for every article, not for every user.")
@click.option("--placement", help="Make the lists as this defined placement does.")
@click.option(
    "--request", default="{}", metavar="JSON", help='Request fields, as in {"where": {"brand": "Acme"}}.'
)
@with_settings(kafka=KafkaSettings, folder=FolderSettings, settings=Settings)
def export(
    out: Path,
    items: bool,
    placement: str | None,
    request: str,
    kafka: KafkaSettings,
    folder: FolderSettings,
    settings: Settings,
) -> None:
    """Write a list for every user or article, from --broker or --data-dir. The service may be running."""
    from rulestream_service.export import lists
    from rulestream_service.export.writers import WRITERS, Layout
    from rulestream_service.files.opening import open_output, replacing

    if not (write := WRITERS.get(".jsonl" if str(out) == "-" else out.suffix.lower())):
        raise click.UsageError(f"--out must end in one of {', '.join(WRITERS)}")
    asked = _request(request, placement, settings)
    in_kafka = chosen("broker", "data_dir") == "broker"
    with open_output(out) if str(out) == "-" else replacing(out) as sink:
        with _copy_of(kafka) if in_kafka else nullcontext(Path(folder.data_dir or "")) as data_dir:
            engine = _loaded(data_dir, settings)
        layout = Layout("for_item" if items else "user", bool(asked.placement), _attributes(asked, engine))
        names, left_out = lists.items_of(engine) if items else lists.users_of(engine)
        write(
            (lists.for_items if items else lists.for_users)(engine, names, asked, time.time()), layout, sink
        )
    click.echo(f"Wrote {len(names):,} lists to {out}.", err=True)
    if left_out:
        click.echo(f"Left out {left_out:,} {PRIVATE if items else UNNAMED}.", err=True)


def _request(text: str, placement: str | None, settings: Settings) -> Event:
    try:
        request = EventDecoder(replace(settings, field={})).decode(text.encode(), "request")
    except BadEventError as error:
        raise click.UsageError(f"--request: {error}") from None
    if request.ignored:
        raise click.UsageError(f"--request: a request has no field {', '.join(request.ignored)}")
    if request.type != "request" or request.user or request.session:
        raise click.UsageError("--request takes the fields that shape a list, and no visitor or other type")
    return msgspec.structs.replace(request, placement=placement or request.placement)


def _attributes(request: Event, engine: "Engine") -> list[str]:
    """Return all that `with` names, in the request or in any variant of its placement."""
    names = list(request.with_ or [])
    if request.placement:
        if not (placement := engine.model.experiments.placements.running.get(request.placement)):
            raise click.UsageError(f"the placement {request.placement!r} is not defined")
        names += [
            name
            for variant in placement.comparisons[-1].variants
            for name in variant.fields.get("with") or []
        ]
    return list(dict.fromkeys(names))


@contextmanager
def _copy_of(kafka: KafkaSettings) -> Iterator[Path]:
    """Yield a temporary --data-dir that holds the cluster's state."""
    from rulestream.runtime.backup.file import BackupFile
    from rulestream.runtime.backup.of_folder import restore_folder

    with tempfile.TemporaryDirectory() as scratch:
        write_backup(made(kafka, None), Path(scratch, "backup"))
        backup = BackupFile(Path(scratch, "backup"))
        restore_folder(backup.about, backup.frames(), Path(scratch, "data"))
        yield Path(scratch, "data")


def _loaded(data_dir: Path, settings: Settings) -> "Engine":
    from rulestream.runtime.backup.of_folder import open_folder
    from rulestream.runtime.folder import load, stored_settings
    from rulestream.runtime.local import LocalRuntime

    store = open_folder(data_dir)
    local = LocalRuntime(settings, 1, stored_settings(store))
    local.jobs = []  # nothing is fitted again
    gc.disable()  # it would walk through every row, again and again
    try:
        load(local, store)
    finally:
        gc.freeze()
        gc.enable()
    return local.engine
