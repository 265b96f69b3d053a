"""The routes that hold no data, and so need no key: the page's files, the descriptions and the probes."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from rulestream_service.web.access import Key
from rulestream_service.web.api import Api
from rulestream_service.web.http.messages import Reply, Request, header_lines
from rulestream_service.web.node import Node
from rulestream_service.web.openapi import documents
from rulestream_service.web.route import Route

PAGE = Path(__file__).with_name("page")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
POLICY = "default-src 'self'; img-src data: {pictures}; base-uri 'none'; frame-ancestors 'none'"
TEXT = header_lines("text/plain; charset=utf-8")


def _fixed(path: str, body: bytes, kind: str, policy: str) -> Route:
    headers = header_lines(f"{kind}; charset=utf-8", "no-cache", Content_Security_Policy=policy)

    async def get(api: Api, request: Request) -> Reply:
        return Reply(body, headers=headers)

    return Route("GET", path, get, key=Key.NONE)


def public_routes(described: Sequence[Route], picture_hosts: Sequence[str]) -> list[Route]:
    policy = POLICY.format(pictures=" ".join(f"http://{host} https://{host}" for host in picture_hosts))
    routes = [
        _fixed(path, msgspec.json.encode(document), "application/json", policy)
        for path, document in documents(described).items()
    ]
    for file in PAGE.rglob("*"):
        if file.suffix in TYPES:
            path = "/" + file.relative_to(PAGE).as_posix().removesuffix("index.html")
            routes.append(_fixed(path, file.read_bytes(), TYPES[file.suffix], policy))
    return routes


async def _scrape(api: Api, request: Request) -> Reply:
    return Reply(generate_latest(api.node.metrics.registry), headers=header_lines(CONTENT_TYPE_LATEST))


def _probe(path: str, passes: Callable[[Node], bool], failure: bytes) -> Route:
    """It runs on the node's event loop, so a loop that hangs fails its probes too."""

    async def get(api: Api, request: Request) -> Reply:
        return Reply(b"ok\n", 200, TEXT) if passes(api.node) else Reply(failure, 503, TEXT)

    return Route("GET", path, get, key=Key.NONE)


PROBES = [
    Route("GET", "/metrics", _scrape, key=Key.NONE),
    _probe("/healthz", lambda node: node.healthy, b"stuck\n"),
    _probe("/readyz", lambda node: node.ready, b"catching up\n"),
]
