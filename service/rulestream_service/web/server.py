"""Running a node behind its two ports: the API's, and the one for metrics and probes."""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

import click
import msgspec
import uvloop
from aiohttp import web
from aiohttp.typedefs import Handler

from rulestream.events import BadEventError
from rulestream.formats import UnknownFormatError
from rulestream.runtime.kafka.settings import ClusterError
from rulestream.runtime.logs import log_as_json
from rulestream.runtime.probes import serve_probes
from rulestream.runtime.settings import ServerSettings
from rulestream.runtime.store import StoreError
from rulestream.settings import SettingError
from rulestream_service.web.api import Api
from rulestream_service.web.asking import Node
from rulestream_service.web.openapi import documents
from rulestream_service.web.replies import ApiError, Problem, reply
from rulestream_service.web.settings import ApiSettings

PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
PUBLIC_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
CAUSES = {404: "not_found", 405: "bad_method", 413: "too_large"}


log = logging.getLogger("rulestream")


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        response = reply(error.problem, error.status)
        if error.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response
    except BadEventError as error:
        return reply(Problem(error.cause, str(error)), 400)
    except (web.RequestPayloadError, ConnectionError):
        return reply(Problem("not_json", "the body is cut short or wrongly compressed"), 400)
    except web.HTTPClientError as error:
        limit = f"the body is larger than --max-body-kb {request.client_max_size // 1024}"
        message = limit if error.status == 413 else f"{error.reason}; /openapi.json lists the routes"
        return reply(Problem(CAUSES.get(error.status, "bad_request"), message), error.status)


def _public(path: str, body: bytes, kind: str) -> web.RouteDef:
    """These hold no data, so they need no key."""

    async def get(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=kind, charset="utf-8", headers=PUBLIC_HEADERS)

    return web.get(path, get)


def application(node: Node, settings: ApiSettings) -> web.Application:
    app = web.Application(middlewares=[_errors_as_json], client_max_size=settings.max_body_kb * 1024)
    api, folder = Api(node, settings), files(__package__) / "page"
    app.add_routes(api.routes())
    app.add_routes(_public(path, (folder / name).read_bytes(), kind) for path, (name, kind) in PAGE.items())
    app.add_routes(
        _public(path, msgspec.json.encode(d), "application/json") for path, d in documents().items()
    )
    app.on_cleanup.append(lambda _: api.peers.close())
    return app


@asynccontextmanager
async def serve_api(node: Node, settings: ApiSettings, host: str, port: int) -> AsyncIterator[None]:
    runner = web.AppRunner(application(node, settings), access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            raise SettingError(f"cannot listen on {host}:{port} ({error.strerror}): change --port") from None
        yield
    finally:
        await runner.cleanup()


async def _serve(node: Node, server: ServerSettings, settings: ApiSettings) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, node.stop)
    probes = (lambda: node.healthy, lambda: node.ready)
    async with (
        serve_api(node, settings, server.host, server.port),
        serve_probes(node.metrics, server.metrics_host or server.host, server.metrics_port, *probes),
    ):
        log.info("the API and the page are at %s, once the model has loaded", server.url_at(server.host))
        await node.run()


def run_node(node: Node, server: ServerSettings, settings: ApiSettings) -> int:
    """Run until SIGTERM or SIGINT, and return the exit status.

    Pass it to `os._exit`: all is saved or must not be, and a thread may still be compiling or fitting.
    """
    settings.check_host(server.host)
    log_as_json()
    sys.setswitchinterval(0.001)  # so that a background job holds up the answers for no longer
    try:
        uvloop.new_event_loop().run_until_complete(_serve(node, server, settings))
        return 0
    except (ClusterError, SettingError, StoreError, UnknownFormatError) as error:
        click.ClickException(str(error)).show()
    except Exception:
        log.exception("stopping; a new start resumes from what was last saved")
    return 1
