"""Running a node behind its two ports: the API's, and the one for metrics and probes."""

import asyncio
import logging
import resource
import signal
import sys
from contextlib import AsyncExitStack, suppress

import click
import uvloop

from rulestream.formats import UnknownFormatError
from rulestream.runtime.kafka.settings import ClusterError
from rulestream.runtime.logs import log_as_json
from rulestream.runtime.settings import ServerSettings
from rulestream.runtime.store import StoreError
from rulestream.settings import SettingError
from rulestream_service.web.api import Api
from rulestream_service.web.http.listening import listening
from rulestream_service.web.node import Node
from rulestream_service.web.public import PROBES, public_routes
from rulestream_service.web.router import Router
from rulestream_service.web.routes import ROUTES
from rulestream_service.web.settings import ApiSettings

OPEN_FILES = 65_536  # where the system names no limit

log = logging.getLogger("rulestream")


async def _serve(node: Node, server: ServerSettings, settings: ApiSettings) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, node.stop)
    ports = [
        ("--port", server.host, server.port, ROUTES + public_routes(ROUTES, settings.picture_hosts)),
        ("--metrics-port", server.metrics_host or server.host, server.metrics_port, PROBES),
    ]
    async with AsyncExitStack() as stack:
        api = Api(node, settings, server)
        stack.push_async_callback(api.close)
        for flag, host, port, routes in ports:
            try:
                opening = listening(Router(api, routes).admit, host, port, settings.max_body_kb * 1024)
                await stack.enter_async_context(opening)
            except OSError as error:
                message = f"cannot listen on {host}:{port} ({error.strerror}): change {flag}"
                raise SettingError(message) from None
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
