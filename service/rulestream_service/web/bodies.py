"""Decompressing a request's body within its limits, and splitting a list without judging its entries."""

import json
import zlib

import msgspec

from rulestream.events import BadEventError
from rulestream_service.web.http.messages import ApiError, too_large

split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


def join_list(entries: list[bytes]) -> bytes:
    return b"[%b]" % b",".join(entries)


def decompressed(body: bytes, encoding: bytes, most: int) -> bytes:
    if encoding.lower() not in (b"identity", b"gzip", b"deflate"):
        raise ApiError(415, "bad_encoding", "`Content-Encoding` may be gzip or deflate")
    return body if encoding.lower() == b"identity" else _inflate(body, most)


def _inflate(body: bytes, most: int) -> bytes:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # with either header
    try:
        if len(body := inflater.decompress(body, most + 1)) > most:
            raise too_large(most)
        if not inflater.eof or inflater.unused_data:
            raise zlib.error("it is not one whole stream")
    except zlib.error as error:
        raise ApiError(400, "bad_encoding", f"the body cannot be decompressed: {error}") from None
    return body


def is_list(body: bytes) -> bool:
    return body.lstrip().startswith(b"[")


def entries(body: bytes, most: int) -> list[bytes]:
    """Return the JSON of each entry of a list. Any other body is one entry."""
    if not is_list(body):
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
