"""Asks a web service for JSON, for schema registries and OAuth token endpoints."""

from base64 import b64encode
from http.client import HTTPException
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit
from urllib.request import Request, urlopen

import orjson

TIMEOUT_SECONDS = 10


def without_login(url: str) -> str:
    """
    >>> without_login("https://key:secret@registry.example/v1")
    'https://registry.example/v1'
    """
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def fetch_json(url: str, form: dict[str, str] | None = None, login: str | None = None) -> Any:
    """GET, or POST the form. A USER:PASSWORD is taken from `login` or the URL. This blocks.

    Raises OSError or ValueError.
    """
    request = Request(without_login(url), urlencode(form).encode() if form else None)
    if login := login or unquote(urlsplit(url).netloc.rpartition("@")[0]):
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login.encode()).decode()}")
    try:
        with urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
            return orjson.loads(reply.read())
    except HTTPException as error:
        raise OSError(repr(error)) from None
