"""A stable sort by time in bounded memory: sorted runs go to a temporary file and are merged."""

import heapq
import math
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import IO

import msgspec

RUN_BYTES = 32 << 20
ROW_BYTES = 150  # what a row takes in memory beside its JSON
BLOCK_ROWS = 256


class Row(msgspec.Struct, array_like=True, gc=False):
    """An event's JSON and where it came from. The engine takes it as a record of an input topic."""

    timestamp: float  # Unix milliseconds
    value: bytes
    file: int
    line: int
    origin: bytes = b""  # names the event, where its JSON may differ from one reading to the next
    offset: int = 0

    @property
    def headers(self) -> tuple[()]:
        return ()


Run = list[tuple[int, int]]  # the start and size of each block
_time = attrgetter("timestamp")
_decode = msgspec.msgpack.Decoder(list[Row]).decode


class Sorter:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch

    def store(self, rows: Iterable[Row]) -> list[Run]:
        """Write the rows as sorted runs. Rows that come in order make one run, however many they are."""
        runs: list[Run] = []
        latest = math.inf
        for chunk in _chunks(rows):
            chunk.sort(key=_time)
            if chunk[0].timestamp < latest:
                runs.append([])
            latest = chunk[-1].timestamp
            for at in range(0, len(chunk), BLOCK_ROWS):
                block = msgspec.msgpack.encode(chunk[at : at + BLOCK_ROWS])
                runs[-1].append((self._scratch.tell(), self._scratch.write(block)))
        self._scratch.flush()
        return runs

    def merged(self, runs: list[Run]) -> Iterator[Row]:
        return heapq.merge(*map(self._read, runs), key=_time)

    def _read(self, run: Run) -> Iterator[Row]:
        return chain.from_iterable(_decode(os.pread(self._scratch.fileno(), size, at)) for at, size in run)


def _chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    chunk: list[Row] = []
    size = 0
    for row in rows:
        chunk.append(row)
        size += len(row.value) + ROW_BYTES
        if size > RUN_BYTES:
            yield chunk
            chunk.clear()
            size = 0
    if chunk:
        yield chunk
