"""The backup file: MAGIC, a version byte, compressed frames, and a checksum of all that.

A frame is its length in four bytes, then a zlib stream of MessagePack: a section's name and some of its
rows. A length of zero ends the frames. Nothing in the file depends on a number of partitions.
"""

import asyncio
import zlib
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, TypeAlias

import msgspec
from xxhash import xxh3_128

from rulestream.formats import FORMATS, Format, UnknownFormatError
from rulestream.runtime.rocks import StoreError
from rulestream.stages.deployment import Chosen

MAGIC = b"Rulestream backup\n"
FRAME_FORMAT = Format("backup")
FRAME_BYTES = 1 << 20  # before compression
END = bytes(4)
CHECKSUM_BYTES = 16

Section: TypeAlias = Literal[
    "about",  # one row, which comes first
    "visit",  # rows of the stages' tables. Those that every partition has may come more than once.
    "count",
    "model",  # the records that no table stands behind: the ranker's weights, and what was fitted
    "to visit",  # packets that were on their way
    "to count",
    "sent",  # the notes of `send`
]


class BackupError(StoreError):
    """A backup cannot be made, read or restored."""


class Frame(NamedTuple):
    section: Section
    rows: list[tuple[bytes, bytes]]


class Place(msgspec.Struct):
    """How far an input topic was read."""

    topic: str
    id: str
    kind: str | None  # its short name if it is a deployment's own, and None if --input named it
    offsets: dict[int, int]  # by partition


class About(msgspec.Struct):
    time: float
    chosen: Chosen
    places: list[Place] = []
    formats: int = FORMATS

    def frame(self) -> Frame:
        return Frame("about", [(b"", msgspec.msgpack.encode(self))])


def in_frames(section: Section, rows: Iterable[tuple[bytes, bytes]]) -> Iterator[Frame]:
    some: list[tuple[bytes, bytes]] = []
    size = 0
    for row in rows:
        some.append(row)
        size += len(row[1]) + 32
        if size > FRAME_BYTES:
            yield Frame(section, some)
            some = []
            size = 0
    if some:
        yield Frame(section, some)


async def encoded(frames: AsyncIterable[Frame]) -> AsyncGenerator[bytes, None]:
    """Yield the file piece by piece. The first piece comes only with the first frame."""
    checksum = xxh3_128()
    start = MAGIC + FRAME_FORMAT.version
    async for frame in frames:
        packed = await asyncio.to_thread(zlib.compress, msgspec.msgpack.encode(frame), 1)
        piece = start + len(packed).to_bytes(4) + packed
        checksum.update(piece)
        start = b""
        yield piece
    checksum.update(END)
    yield END + checksum.digest()


class BackupFile:
    """Opening one reads it through, so a cut or damaged file is refused before it is used."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self.checksum = self._verify(file)
        self.about = msgspec.msgpack.decode(next(self.frames()).rows[0][1], type=About)
        if self.about.formats > FORMATS:
            raise UnknownFormatError(f"{path} was made by a later release: restore it with that one")

    def _verify(self, file: BinaryIO) -> bytes:
        left = self._path.stat().st_size - CHECKSUM_BYTES
        if not MAGIC.startswith(file.read(len(MAGIC))):
            raise BackupError(f"{self._path} is not a Rulestream backup")
        file.seek(0)
        checksum = xxh3_128()
        while left > 0 and (piece := file.read(min(left, FRAME_BYTES))):
            checksum.update(piece)
            left -= len(piece)
        if file.tell() <= len(MAGIC) or file.read() != checksum.digest():
            raise BackupError(f"{self._path} is cut short or damaged: its checksum does not match")
        return checksum.digest()

    def frames(self) -> Iterator[Frame]:
        with self._path.open("rb") as file:
            version = file.read(len(MAGIC) + 1)[-1:]
            while size := int.from_bytes(file.read(4)):
                payload = FRAME_FORMAT.upgrade(version, zlib.decompress(file.read(size)))
                yield msgspec.msgpack.decode(payload, type=Frame)
