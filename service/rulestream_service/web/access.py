"""Deciding whether a request may reach a data route."""

from functools import lru_cache
from hashlib import sha256
from hmac import compare_digest
from urllib.parse import urlsplit

from aiohttp import web

from rulestream_service.web.replies import ApiError
from rulestream_service.web.settings import ApiSettings, is_loopback


def _digest(key: str) -> bytes:
    """Digests have one length, so that comparing them does not even reveal a key's."""
    return sha256(key.encode(errors="replace")).digest()


@lru_cache(64)
def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


class Access:
    def __init__(self, settings: ApiSettings) -> None:
        keys = ((settings.api_key, True), (settings.read_key, False))
        self._keys = [(_digest(key), may_write) for key, may_write in keys if key]

    def check(self, request: web.Request, writes: bool = False) -> None:
        if not self._keys:
            return _check_local(request)
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        given = _digest(key.strip() if scheme.lower() == "bearer" else "")
        rights = [may_write for digest, may_write in self._keys if compare_digest(digest, given)]
        if not rights:
            raise ApiError(401, "unauthorized", "send a valid key as `Authorization: Bearer KEY`")
        if writes and not rights[0]:
            raise ApiError(403, "forbidden", "a read-only key cannot post events")


def _check_local(request: web.Request) -> None:
    """With no key, programs on this machine are trusted, but the web pages open in its browser are not."""
    host = request.headers.get("Host", "localhost")
    if not _names_loopback(host):  # a page whose own domain was made to resolve to 127.0.0.1
        raise ApiError(
            403, "forbidden", "with no API key set, the Host must be localhost or a loopback address"
        )
    if (origin := request.headers.get("Origin")) is not None and origin != f"http://{host}":
        raise ApiError(403, "forbidden", "pages from other origins may not use this API")
    # Old browsers send no Origin with a form, and this is the one type in which a form can spell JSON.
    if request.content_type == "text/plain":
        raise ApiError(415, "bad_content_type", "send the body as `Content-Type: application/json`")
