"""What everything stored has in common: hashed keys, and a version in each value's first byte."""

from typing import Any, TypeAlias

import msgspec
from xxhash import xxh3_64_intdigest

VERSION = b"\x01"

Record: TypeAlias = tuple[bytes, bytes | None]  # a key and its value; None deletes the key

_encode = msgspec.msgpack.Encoder().encode


class UnknownFormatError(Exception):
    """Stored data was written by a release that this one cannot read."""


def pack(value: Any) -> bytes:
    return VERSION + _encode(value)


def payload(value: bytes) -> bytes:
    """Return what follows the version, which must be ours."""
    if value[:1] != VERSION:
        raise UnknownFormatError(
            f"found data in format version {value[:1].hex()}, but this release reads version {VERSION.hex()}"
        )
    return value[1:]


def key_of(name: str, namespace: int = 0) -> int:
    """Hash an id to the 64 bits that stand for it in arrays. Zero is kept to mean "none"."""
    return xxh3_64_intdigest(name.encode(), namespace) or 1


def visitor_key(user: str | None, session: str | None) -> int:
    """A user and an anonymous session with the same id are different visitors. Nobody is zero."""
    if user is not None:
        return key_of(user, 1)
    return 0 if session is None else key_of(session, 2)


def stored_key(kind: bytes, key: int) -> bytes:
    """A table's or model topic's key: one byte for the kind of row, then the hashed id."""
    return kind + key.to_bytes(8, "little")


def hashed_id(stored: bytes) -> int:
    return int.from_bytes(stored[1:9], "little")
