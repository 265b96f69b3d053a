"""People's page views, from a web server's access log."""

import mimetypes
import re
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

import apachelogs
from crawlerdetect import CrawlerDetect
from xxhash import xxh3_64, xxh3_128_intdigest

from rulestream.events.actions import plain
from rulestream.inputs.cells import whole
from rulestream.inputs.names import columns_for
from rulestream.settings import SettingError
from rulestream_service.files.opening import Source
from rulestream_service.files.summary import Summary, tally
from rulestream_service.files.tables import Broken

FORMATS = (
    apachelogs.COMBINED,
    apachelogs.COMMON,
    apachelogs.COMBINED + ' "%{X-Forwarded-For}i"',  # nginx's `main`
    apachelogs.VHOST_COMBINED,
    apachelogs.VHOST_COMMON,
)
MAX_VISITORS = 500_000
ASSETS = {
    ending
    for table in mimetypes.MimeTypes().types_map
    for ending, kind in table.items()
    if kind.startswith(("image/", "audio/", "video/", "font/"))
}
ASSETS |= {".css", ".js", ".mjs", ".map", ".json", ".xml", ".rss", ".atom", ".wasm", ".webmanifest", ".swf"}
ASSETS |= {".woff", ".woff2", ".ttf", ".otf", ".eot", ".webp", ".avif", ".ogg", ".m3u8", ".m4s"}
ASSETS |= {".zip", ".gz"}
W3C_HEADER = "#Fields:"

_TARGET = re.compile(r"(?:https?://[^/\s]+)?(/[^?#;\s]*)[^?#\s]*(?:\?([^#\s]*))?")


class Request(NamedTuple):
    address: str
    agent: str
    method: str
    target: str
    status: int | None
    time: Any


Requests = Iterable[tuple[int, Request]]
Documents = Iterable[tuple[int, dict[str, Any]]]


@lru_cache(50_000)
def _is_asset(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in ASSETS or path.startswith(("/robots.txt", "/.well-known/"))


def apache_requests(source: Source, log_format: str | None, broken: Broken) -> Requests:
    try:
        formats = [log_format] if log_format else FORMATS
        parsers = [apachelogs.LogParser(f, encoding="utf-8", errors="replace") for f in formats]
    except apachelogs.Error as error:
        raise SettingError(f"--log-format: {error}") from None
    with source.text() as text:
        for number, line in enumerate(map(str.strip, text), 1):
            try:
                if line:
                    yield number, _request(_parse(line, parsers))
            except (ValueError, AttributeError):  # the line is not quoted: it holds an address
                broken(number, "not a log line with address, time, request and status; see --log-format")


def _parse(line: str, parsers: list[Any]) -> Any:
    for n, parser in enumerate(parsers):
        with suppress(apachelogs.InvalidEntryError):
            entry = parser.parse(line)
            parsers.insert(0, parsers.pop(n))
            return entry
    raise ValueError


def _request(entry: Any) -> Request:
    headers = getattr(entry, "headers_in", {})
    address = headers.get("X-Forwarded-For") or getattr(entry, "remote_address", None) or entry.remote_host
    method, _, target = (entry.request_line or "").partition(" ")
    status = getattr(entry, "final_status", None) or entry.status
    agent = headers.get("User-Agent") or ""
    return Request(address, agent, method, target, status, entry.request_time.timestamp())


def w3c_rows(source: Source, broken: Broken) -> Documents:
    """Read the extended log format of CloudFront and IIS. Its columns may change midway."""
    names: list[str] = []
    with source.text() as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if line.startswith(W3C_HEADER):
                names = line.split()[1:]
            elif line and not line.startswith("#"):
                cells = line.split("\t" if "\t" in line else None)
                if len(cells) != len(names):
                    broken(number, f"the line has {len(cells)} cells, but {W3C_HEADER} names {len(names)}")
                    continue
                row = dict(zip(names, cells, strict=True))
                yield number, row | {"cs(User-Agent)": unquote_plus(row.get("cs(User-Agent)", ""))}


def row_requests(rows: Documents) -> Requests:
    """Read a log that is JSON or a table."""
    for number, row in rows:
        found = {
            role: [str(row[name] or "-") for name in names] for role, names in _roles(tuple(row)).items()
        }
        first = {role: next((cell for cell in cells if cell != "-"), "") for role, cells in found.items()}
        method, _, target = re.sub(r" HTTP/\S+$", "", first["request"]).rpartition(" ")
        if first["query"] and "?" not in target:
            target += "?" + first["query"].lstrip("?")
        status = int(code) if (code := whole(first["http_status"])).isdigit() else None
        time = " ".join(found["time"][1::-1]) if re.match(r"\d\d?:", first["time"]) else first["time"]
        method = (first["method"] or method or "GET").upper()
        yield number, Request(first["address"], first["agent"], method, target, status, time)


@lru_cache(256)
def _roles(names: tuple[str, ...]) -> dict[str, list[str]]:
    roles = ("address", "agent", "method", "request", "query", "http_status", "time")
    return {role: columns_for(role, names) for role in roles}


class PageViews:
    """Reads logs one after another, so that a visitor keeps one name across rotated files.

    A visitor is named after the origin of their first page view. No form of the address goes into the
    name, since any hash of an IPv4 address can be undone by trying them all.
    """

    def __init__(self, keep_query: Iterable[str]) -> None:
        self._kept = set(map(plain, keep_query))
        self._is_crawler = lru_cache(50_000)(CrawlerDetect().is_crawler)
        self._names: OrderedDict[int, str] = OrderedDict()  # a crawler's name is empty

    def of(self, requests: Requests, summary: Summary) -> Iterator[tuple[int, list[Any]]]:
        """Yield each line's number with its visitor, page, time and origin.

        The origin is a hash of the log so far. Unlike the visitor's name, it owes nothing to other files.
        """
        so_far = xxh3_64()
        for number, request in requests:
            target = _TARGET.match(request.target) if request.method == "GET" else None
            path = target and target[1]
            so_far.update(f"{request.time} {request.status} {path}\n".encode(errors="replace"))
            who = xxh3_128_intdigest(f"{request.address} {request.agent}".encode(errors="replace"))
            if path == "/robots.txt" and not request.agent:
                self._names[who] = ""
            if not target or request.status not in (200, 304):
                summary.leave_out(number, "not successful GETs")
            elif _is_asset(target[1]):
                summary.leave_out(number, "assets")
            elif (request.agent and self._is_crawler(request.agent)) or not self._name(who, so_far):
                summary.leave_out(number, "by crawlers")
            else:
                page = self._page(target[1], target[2], summary)
                yield number, [self._names[who], page, request.time, so_far.digest()]

    def _name(self, who: int, so_far: xxh3_64) -> str:
        name = self._names[who] = self._names.pop(who, f"visitor-{so_far.hexdigest()}")
        if len(self._names) > MAX_VISITORS:
            self._names.popitem(last=False)
        return name

    def _page(self, path: str, query: str | None, summary: Summary) -> str:
        kept = []
        for name, equals, value in (part.partition("=") for part in query.split("&")) if query else ():
            if plain(name) in self._kept and value:
                kept.append(f"{name}={value}")
            elif equals:
                tally(summary.parameters, name[:40])
        page = path.rstrip("/") or "/"
        return f"{page}?{'&'.join(sorted(kept))}" if kept else page
