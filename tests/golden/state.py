"""Reading the golden files, which make.py describes."""

import gzip
import json
import tarfile
from pathlib import Path
from typing import NamedTuple

import msgspec

HERE = Path(__file__).parent
PARTITIONS = 2


class Dumped(NamedTuple):
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


def report(name):
    """What the release found in "serve" or "topics"."""
    return json.loads(gzip.decompress((HERE / f"{name}.json.gz").read_bytes()))


def topics():
    return msgspec.msgpack.decode(
        gzip.decompress((HERE / "topics.gz").read_bytes()), type=dict[str, list[Dumped]]
    )


def unpack_serve(data_dir):
    with tarfile.open(HERE / "serve.tar.gz") as archive:
        archive.extractall(data_dir, filter="data")
    return Path(data_dir, "serve")
