"""Deciding whether a request may reach a route."""

from enum import Enum
from functools import lru_cache
from hashlib import sha256
from hmac import compare_digest
from urllib.parse import urlsplit

from rulestream_service.web.http.messages import ApiError, Request
from rulestream_service.web.settings import ApiSettings, is_loopback


class Key(Enum):
    """What a route asks for, once any key is set."""

    NONE = "none"  # it holds no data
    READ = "read"
    FULL = "full"


def _digest(key: bytes) -> bytes:
    """Digests have one length, so that comparing them does not even reveal a key's."""
    return sha256(key).digest()


@lru_cache(64)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False


class Access:
    def __init__(self, settings: ApiSettings) -> None:
        keys = ((settings.api_key, Key.FULL), (settings.read_key, Key.READ))
        self._keys = [(_digest(key.encode()), kind) for key, kind in keys if key]

    def key_of(self, request: Request) -> Key:
        """Return what the caller may do, or raise if that is nothing."""
        if not self._keys:
            _check_local(request.headers)
            return Key.FULL
        scheme, _, key = request.headers.get(b"authorization", b"").partition(b" ")
        given = _digest(key.strip() if scheme.lower() == b"bearer" else b"")
        for digest, kind in self._keys:
            if compare_digest(digest, given):
                return kind
        message = "send a valid key as `Authorization: Bearer KEY`"
        raise ApiError(401, "unauthorized", message, WWW_Authenticate="Bearer")


def _check_local(headers: dict[bytes, bytes]) -> None:
    """With no key, programs on this machine are trusted, but the web pages open in its browser are not."""
    host = headers.get(b"host", b"localhost")
    if not _names_loopback(host):  # a page whose own domain was made to resolve to 127.0.0.1
        raise ApiError(
            403, "forbidden", "with no API key set, the Host must be localhost or a loopback address"
        )
    if (origin := headers.get(b"origin")) is not None and origin != b"http://" + host:
        raise ApiError(403, "forbidden", "pages from other origins may not use this API")
    # Old browsers send no Origin with a form, and this is the one type in which a form can spell JSON.
    if headers.get(b"content-type", b"").lower().startswith(b"text/plain"):
        raise ApiError(415, "bad_content_type", "send the body as `Content-Type: application/json`")
