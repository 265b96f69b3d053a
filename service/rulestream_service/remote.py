"""Calling a running service, for the commands that take `--url`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click
import msgspec

from rulestream.settings import Checked, SettingError, setting

if TYPE_CHECKING:
    import aiohttp

CONNECT_SECONDS = 10
SILENT_SECONDS = 600  # a cluster's backup sends nothing until it has read the changelogs


@dataclass(frozen=True)
class RemoteSettings(Checked):
    url: str | None = setting(None, "The address of `serve` or of any worker, as http://HOST:PORT.")
    api_key: str | None = setting(None, "The key that the API asks for. Prefer the variable.", secret=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url is not None and urlsplit(self.url).scheme not in ("http", "https"):
            raise SettingError(f"--url {self.url} must begin with http:// or https://")


class RemoteError(click.ClickException):
    """The service could not be reached, or refused. `status` is 0 if there was no reply."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


@asynccontextmanager
async def calling(
    remote: RemoteSettings, path: str, body: bytes | None = None
) -> AsyncIterator["aiohttp.StreamReader"]:
    """POST the JSON body, or GET without one, and yield the stream of a successful reply."""
    import aiohttp

    headers = {"Content-Type": "application/json"}
    if remote.api_key:
        headers["Authorization"] = f"Bearer {remote.api_key}"
    try:
        async with aiohttp.request(
            "GET" if body is None else "POST",
            (remote.url or "").rstrip("/") + path,
            data=body,
            headers=headers,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=SILENT_SECONDS),
        ) as response:
            if response.status >= 300:
                reason = _message(await response.read()) or response.reason
                hint = ". Set RULESTREAM_API_KEY to the full key" if response.status in (401, 403) else ""
                raise RemoteError(f"{remote.url} replied {response.status}: {reason}{hint}", response.status)
            yield response.content
    except (aiohttp.ClientError, TimeoutError) as error:
        raise RemoteError(f"the call to {remote.url} failed: {error or 'no reply'}") from None


def _message(body: bytes) -> str | None:
    try:
        return str(msgspec.json.decode(body, type=dict).get("message") or "")
    except msgspec.DecodeError:
        return None  # a proxy's page


def chosen(*names: str, default: str | None = None) -> str:
    """Return which one of these settings was given. A flag outranks a variable."""
    context = click.get_current_context()
    for source in (click.core.ParameterSource.COMMANDLINE, click.core.ParameterSource.ENVIRONMENT):
        given = [name for name in names if context.get_parameter_source(name) is source]
        if len(given) == 1:
            return given[0]
        if given:
            break
    if given or default is None:
        flags = ", ".join("--" + name.replace("_", "-") for name in names)
        raise click.UsageError(f"give exactly one of {flags}")
    return default
