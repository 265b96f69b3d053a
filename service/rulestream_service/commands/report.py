"""`rulestream report`."""

from dataclasses import dataclass
from urllib.parse import urlencode

import click

from rulestream.settings import Checked, setting
from rulestream_service.options import with_settings
from rulestream_service.remote import RemoteError, RemoteSettings, calling


@dataclass(frozen=True)
class ReportSettings(Checked):
    days: int | None = setting(None, "Cover this many days, of which today is one. Default: all.", least=1)
    removed: bool = setting(False, "Also report on placements that have been removed.")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print what GET /v1/report gives.")
@with_settings(remote=RemoteSettings, scope=ReportSettings)
def report(as_json: bool, remote: RemoteSettings, scope: ReportSettings) -> None:
    """Show what each placement's variants have earned, and which is the winner."""
    import asyncio

    import msgspec

    from rulestream.experiments.report import PlacementReport
    from rulestream_service.reporting import show

    if remote.url is None:
        raise click.UsageError("give --url: the address of `serve` or of any worker")
    body = asyncio.run(_fetch(remote, scope))
    try:
        reports = msgspec.json.decode(body, type=dict[str, PlacementReport])
    except msgspec.DecodeError as error:
        raise RemoteError(f"{remote.url} sent no report: {error}") from None
    if as_json:
        click.echo(body)
    else:
        show(reports)


async def _fetch(remote: RemoteSettings, scope: ReportSettings) -> bytes:
    query = {"days": scope.days, "removed": "true" if scope.removed else None}
    given = {name: value for name, value in query.items() if value}
    async with calling(remote, f"/v1/report?{urlencode(given)}") as stream:
        return await stream.read()
