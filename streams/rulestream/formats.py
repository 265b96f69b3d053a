"""What everything stored has in common: hashed keys, one partitioner, and a version on each value."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import msgspec
from xxhash import xxh3_64_intdigest

FORMATS = 2  # raise it in a release that writes what the one before cannot read

Record: TypeAlias = tuple[bytes, bytes | None]  # a key and its value; None deletes the key
Keys = TypeVar("Keys")

_encode = msgspec.msgpack.Encoder().encode


class UnknownFormatError(Exception):
    """Stored data was written by a release that this one cannot read."""


class Format:
    """One kind of stored record. A value is a version byte and then its payload.

    The first upgrade turns a payload of version 1 into one of version 2, and so on, so adding
    an upgrade is what raises the version.

    >>> greeting = Format("greeting", lambda old: old + b"!")
    >>> greeting.version, greeting.payload(b"\\x01hello"), greeting.payload(b"\\x02hello!")
    (b'\\x02', b'hello!', b'hello!')
    """

    def __init__(self, name: str, *upgrades: Callable[[bytes], bytes]) -> None:
        self.name, self._upgrades = name, upgrades
        self.version = bytes([1 + len(upgrades)])

    def pack(self, value: Any) -> bytes:
        """Return the version, and the value as MessagePack."""
        return self.version + _encode(value)

    def payload(self, value: bytes) -> bytes:
        """Return what follows the version, in today's form."""
        return value[1:] if value[:1] == self.version else self.upgrade(value[:1], value[1:])

    def unpack(self, value: bytes, type: Any = Any) -> Any:
        """The reverse of `pack`. Where speed matters, give `payload` to a decoder that is made once."""
        return msgspec.msgpack.decode(self.payload(value), type=type)

    def upgrade(self, version: bytes, payload: bytes) -> bytes:
        if not b"\x01" <= version <= self.version:
            raise UnknownFormatError(
                f"found a stored {self.name} in format version {version.hex()}, "
                f"but this release reads up to version {self.version.hex()}: run a later release"
            )
        for step in self._upgrades[version[0] - 1 :]:
            payload = step(payload)
        return payload


def partition_of(keys: Keys, partitions: int) -> Keys:
    """The one partitioner: return who owns a hashed visitor or item, or each in an array of them."""
    return keys % partitions  # type: ignore[operator, return-value]


def key_of(name: str, namespace: int = 0) -> int:
    """Hash an id to the 64 bits that stand for it in arrays. Zero is kept to mean "none"."""
    return xxh3_64_intdigest(name.encode(), namespace) or 1


def visitor_key(user: str | None, session: str | None) -> int:
    """A user and an anonymous session with the same id are different visitors. Nobody is zero.

    Anonymous sessions named "DEVICE visit N" are the visits of one visitor, as analytics tools know them.
    """
    if user is not None:
        return key_of(user, 1)
    return 0 if session is None else key_of(session.partition(" visit ")[0], 2)


def stored_key(kind: bytes, key: int) -> bytes:
    """A table's or model topic's key: one byte for the kind of row, then the hashed id."""
    return kind + key.to_bytes(8, "little")


def hashed_id(stored: bytes) -> int:
    return int.from_bytes(stored[1:9], "little")
