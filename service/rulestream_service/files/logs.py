"""People's page views, from Apache and nginx access logs."""

import mimetypes
import re
from collections import Counter, OrderedDict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

import apachelogs
from crawlerdetect import CrawlerDetect
from xxhash import xxh3_64, xxh3_128_intdigest

from rulestream.settings import SettingError
from rulestream_service.files.opening import Source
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

_GET = re.compile(r"GET (?:https?://[^/\s]+)?(/[^?#;\s]*)")


@lru_cache(50_000)
def _is_asset(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in ASSETS or path.startswith(("/robots.txt", "/.well-known/"))


class AccessLogs:
    """Reads logs one after another, so that a visitor keeps one name across rotated files.

    A visitor is named after the origin of their first page view. No form of the address goes into the
    name, since any hash of an IPv4 address can be undone by trying them all.
    """

    def __init__(self, log_format: str | None) -> None:
        try:
            formats = [log_format] if log_format else FORMATS
            self._parsers = [apachelogs.LogParser(f, encoding="utf-8", errors="replace") for f in formats]
        except apachelogs.Error as error:
            raise SettingError(f"--log-format: {error}") from None
        self._is_crawler = lru_cache(50_000)(CrawlerDetect().is_crawler)
        self._names: OrderedDict[int, str] = OrderedDict()  # a crawler's name is empty

    def page_views(
        self, source: Source, broken: Broken, left_out: Counter[str]
    ) -> Iterator[tuple[int, list[Any]]]:
        """Yield each line's number with its visitor, page, time and origin.

        The origin is a hash of the log so far. Unlike the visitor's name, it owes nothing to other files.
        """
        so_far = xxh3_64()
        with source.text() as text:
            for number, line in enumerate(text, 1):
                if not line.strip():
                    continue
                try:
                    view = self._view(self._parse(line), so_far)
                except (ValueError, AttributeError):  # the line is not quoted: it holds an address
                    broken(number, "not a log line with address, time, request and status; see --log-format")
                    continue
                if isinstance(view, str):
                    left_out[view] += 1
                else:
                    yield number, view

    def _parse(self, line: str) -> Any:
        for n, parser in enumerate(self._parsers):
            try:
                entry = parser.parse(line.strip())
            except apachelogs.InvalidEntryError:
                continue
            self._parsers.insert(0, self._parsers.pop(n))
            return entry
        raise ValueError

    def _view(self, entry: Any, so_far: xxh3_64) -> list[Any] | str:
        """Return a page view, or what the line is instead."""
        request = _GET.match(entry.request_line or "")
        status = getattr(entry, "final_status", None) or entry.status
        time = entry.request_time.timestamp()
        so_far.update(f"{time} {status} {request and request[1]}\n".encode(errors="replace"))
        headers = getattr(entry, "headers_in", {})
        agent = headers.get("User-Agent") or ""
        address = (
            headers.get("X-Forwarded-For") or getattr(entry, "remote_address", None) or entry.remote_host
        )
        who = xxh3_128_intdigest(f"{address} {agent}".encode(errors="replace"))
        if request and request[1] == "/robots.txt" and not agent:
            self._names[who] = ""
        if not request or status not in (200, 304):
            return "not successful GETs"
        if _is_asset(request[1]):
            return "assets"
        if agent and self._is_crawler(agent):
            return "by crawlers"
        name = self._names[who] = self._names.pop(who, f"visitor-{so_far.hexdigest()}")
        if len(self._names) > MAX_VISITORS:
            self._names.popitem(last=False)
        return [name, request[1], time, so_far.digest()] if name else "by crawlers"
