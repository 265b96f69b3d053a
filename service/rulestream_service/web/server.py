"""Running a node behind its two ports: the API's, and the one for metrics and probes."""

import asyncio
import logging
import resource
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.resources import files

import click
import msgspec
import uvloop
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from rulestream.events import BadEventError
from rulestream.formats import UnknownFormatError
from rulestream.runtime.kafka.settings import ClusterError
from rulestream.runtime.logs import log_as_json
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
LONGEST_LINE = 16_384  # the longest id fits in a query, escaped
OPEN_FILES = 65_536  # where the system names no limit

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
    except web.HTTPClientError as error:
        limit = f"the body is larger than --max-body-kb {request.client_max_size // 1024}"
        message = limit if error.status == 413 else f"{error.reason}; /openapi.json lists the routes"
        response = reply(Problem(CAUSES.get(error.status, "bad_request"), message), error.status)
        if error.status == 405:
            response.headers["Allow"] = error.headers["Allow"]
        return response


def _public(path: str, body: bytes, kind: str) -> web.RouteDef:
    """These hold no data, so they need no key."""

    async def get(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=kind, charset="utf-8", headers=PUBLIC_HEADERS)

    return web.get(path, get)


def _api(node: Node, settings: ApiSettings) -> web.Application:
    app = web.Application(middlewares=[_errors_as_json], client_max_size=settings.max_body_kb * 1024)
    api, folder = Api(node, settings), files(__package__) / "page"
    app.add_routes(api.routes())
    app.add_routes(_public(path, (folder / name).read_bytes(), kind) for path, (name, kind) in PAGE.items())
    app.add_routes(
        _public(path, msgspec.json.encode(d), "application/json") for path, d in documents().items()
    )
    app.on_cleanup.append(lambda _: api.peers.close())
    return app


def _probes(node: Node) -> web.Application:
    """They run on the node's event loop, so a loop that hangs fails its probes too."""

    async def scrape(_: web.Request) -> web.Response:
        body = generate_latest(node.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    def probe(passes: Callable[[], bool], failure: str) -> Handler:
        async def answer(_: web.Request) -> web.Response:
            return web.Response(text="ok\n") if passes() else web.Response(status=503, text=f"{failure}\n")

        return answer

    app = web.Application()
    app.router.add_get("/metrics", scrape)
    app.router.add_get("/healthz", probe(lambda: node.healthy, "stuck"))
    app.router.add_get("/readyz", probe(lambda: node.ready, "catching up"))
    return app


@asynccontextmanager
async def _listening(app: web.Application, host: str, port: int, flag: str) -> AsyncIterator[None]:
    runner = web.AppRunner(
        app, access_log=None, shutdown_timeout=2, auto_decompress=False, max_line_size=LONGEST_LINE
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            raise SettingError(f"cannot listen on {host}:{port} ({error.strerror}): change {flag}") from None
        yield
    finally:
        await runner.cleanup()


async def _serve(node: Node, server: ServerSettings, settings: ApiSettings) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, node.stop)
    async with (
        _listening(_api(node, settings), server.host, server.port, "--port"),
        _listening(_probes(node), server.metrics_host or server.host, server.metrics_port, "--metrics-port"),
    ):
        log.info("the API and the page are at %s, once the model has loaded", server.url_at(server.host))
        await node.run()


def _allow_many_files() -> None:
    """Under a shell's usual 256 or 1,024, a crowd of connections would leave RocksDB none."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        most = OPEN_FILES if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


def run_node(node: Node, server: ServerSettings, settings: ApiSettings) -> int:
    """Run until SIGTERM or SIGINT, and return the exit status.

    Pass it to `os._exit`: all is saved or must not be, and a thread may still be compiling or fitting.
    """
    settings.check_host(server.host)
    log_as_json()
    _allow_many_files()
    sys.setswitchinterval(0.001)  # so that a background job holds up the answers for no longer
    try:
        uvloop.new_event_loop().run_until_complete(_serve(node, server, settings))
        return 0
    except (ClusterError, SettingError, StoreError, UnknownFormatError) as error:
        click.ClickException(str(error)).show()
    except Exception:
        log.exception("stopping; a new start resumes from what was last saved")
    return 1
