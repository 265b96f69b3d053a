"""The metrics port: /metrics, /healthz and /readyz."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from rulestream.runtime.metrics import Metrics
from rulestream.settings import SettingError


def _probe(passes: Callable[[], bool], failure: str) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if passes() else web.Response(status=503, text=f"{failure}\n")

    return answer


@asynccontextmanager
async def serve_probes(
    metrics: Metrics, host: str, port: int, healthy: Callable[[], bool], ready: Callable[[], bool]
) -> AsyncIterator[None]:
    """They run on the caller's event loop, so a loop that hangs fails its probes too."""

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    app = web.Application()
    app.router.add_get("/metrics", scrape)
    app.router.add_get("/healthz", _probe(healthy, "stuck"))
    app.router.add_get("/readyz", _probe(ready, "catching up"))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise SettingError(
                f"cannot listen on {host}:{port} ({error.strerror}): change --metrics-port"
            ) from None
        yield
    finally:
        await runner.cleanup()
