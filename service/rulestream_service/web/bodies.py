"""Reading a request's body within its limits, and splitting a list without judging its entries."""

import asyncio
import json
import zlib

import msgspec
from aiohttp import web

from rulestream.events import BadEventError
from rulestream_service.web.replies import ApiError

BODY_SECONDS = 60

split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


def join_list(entries: list[bytes]) -> bytes:
    return b"[%b]" % b",".join(entries)


async def read_body(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(None if request.content.is_eof() else BODY_SECONDS):
            body = await request.read()
    except (TimeoutError, web.RequestPayloadError, ConnectionError):
        raise ApiError(408, "incomplete", f"the body did not arrive whole within {BODY_SECONDS} s") from None
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise ApiError(415, "bad_encoding", "`Content-Encoding` may be gzip or deflate")
    return body if encoding == "identity" else _inflate(body, request.client_max_size)


def _inflate(body: bytes, most: int) -> bytes:
    """aiohttp would inflate all of an oversized body after refusing it, and hold up every other request."""
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # with either header
    try:
        if len(body := inflater.decompress(body, most + 1)) > most:
            raise web.HTTPRequestEntityTooLarge(most, len(body))
        if not inflater.eof or inflater.unused_data:
            raise zlib.error("it is not one whole stream")
    except zlib.error as error:
        raise ApiError(400, "bad_encoding", f"the body cannot be decompressed: {error}") from None
    return body


def entries(body: bytes, most: int) -> list[bytes]:
    """Return the JSON of each entry of a list. Any other body is one entry."""
    if not body.lstrip().startswith(b"["):
        return [body]
    try:
        try:
            return [bytes(entry) for entry in _at_most(most, split_list(body))]
        except msgspec.DecodeError:
            # JavaScript writes half an emoji and Python writes NaN, and these must spoil only their entry.
            return [json.dumps(entry).encode() for entry in _at_most(most, json.loads(body))]
    except (ValueError, RecursionError) as error:
        raise BadEventError("not_json", str(error)[:300]) from None


def _at_most(most: int, found: list[msgspec.Raw]) -> list[msgspec.Raw]:
    if len(found) > most:
        raise ApiError(413, "too_large", f"the list has {len(found)} entries; the limit is {most}")
    return found
