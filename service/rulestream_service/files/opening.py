"""Opens a file as text, gzipped or not, as often as a reader needs it."""

import gzip
import io
import os
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, BinaryIO, TextIO

import click

HEAD_LINES = 200


class FileError(click.ClickException):
    """A whole file cannot be read, or could be read in two ways."""


@dataclass
class Source:
    path: Path
    name: str
    encoding: str = "utf-8-sig"
    errors: str = "strict"
    _first: BinaryIO | None = None

    @contextmanager
    def binary(self) -> Iterator[io.BufferedReader]:
        with self.path.open("rb") as raw:
            if self._first is None or self._first.closed:
                self._first = raw
            yield raw

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        try:
            with self.binary() as raw:
                data = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
                with io.TextIOWrapper(data, self.encoding, self.errors) as text:
                    yield text
        except UnicodeError:
            raise FileError(
                f"{self.name} is not {self.encoding} text. Save it as CSV, or give --encoding."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise FileError(f"{self.name} cannot be read: {error}") from None

    @cached_property
    def head(self) -> dict[int, str]:
        """The first lines that are not blank, by their numbers."""
        with self.text() as text:
            filled = ((number, line) for number, line in enumerate(text, 1) if line.strip())
            head = dict(islice(filled, HEAD_LINES))
            next(iter(head.values()), "").encode()  # whatever `errors` says, a header must be text
        return head

    def position(self) -> int:
        """Return how many of the bytes on disk have been read."""
        return self._first.tell() if self._first and not self._first.closed else 0


@contextmanager
def open_source(path: Path, encoding: str = "utf-8-sig", errors: str = "strict") -> Iterator[Source]:
    """Standard input, named `-`, and other pipes are copied to disk, as they can be read only once."""
    if path.is_file():
        yield Source(path, str(path), encoding, errors)
        return
    with tempfile.NamedTemporaryFile() as copy:
        with click.open_file(path, "rb") as pipe:
            shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Source(Path(copy.name), "standard input" if str(path) == "-" else str(path), encoding, errors)


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Open a file to write, or standard output for `-`."""
    try:
        with click.open_file(path, "wb") as sink:
            yield sink
            sink.flush()
    except BrokenPipeError:
        raise  # as under `| head`; click ends quietly
    except OSError as error:
        raise FileError(f"{path} cannot be written: {error.strerror}") from None


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Write a file that takes the path's place only once it is whole and on disk."""
    if path.exists() and not path.is_file():
        raise FileError(f"{path} is not a regular file")
    target = path.resolve()
    part = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with open(part, "xb", opener=partial(os.open, mode=mode)) as sink:
            try:
                yield sink
                sink.flush()
                os.fsync(sink.fileno())
                part.replace(target)
            finally:
                part.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"{path} cannot be written: {error.strerror}") from None
