"""Parquet files, a batch at a time."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from arro3.io import read_parquet as read_batches

from rulestream.events import at_path
from rulestream_service.files.opening import FileError, Source


def _text(value: bytes) -> str:
    return str(UUID(bytes=value)) if len(value) == 16 else value.hex()


def _values(column: Any) -> list[Any]:
    values: list[Any] = column.to_pylist()
    if type(next((value for value in values if value is not None), None)) is not bytes:
        return values
    if "FixedSizeBinary" in str(column.type):
        return [value and _text(value) for value in values]
    return [None if value is None else value.decode(errors="surrogateescape") for value in values]


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    try:
        with source.binary() as file:
            file.seek(-4, os.SEEK_END)
            if file.read() != b"PAR1":
                raise ValueError("its end is missing")
            yield read_batches(file)
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # the library's panics are no Exception
        raise FileError(f"{source.name} cannot be read as Parquet: {error}") from None


def read_parquet(
    source: Source, paths: Iterable[str]
) -> tuple[list[str], Callable[[], Iterator[tuple[int, list[Any]]]]]:
    """Return the column names, and a function that reads the numbered rows.

    Each of `paths` that leads into a struct becomes one more column.
    """

    def rows() -> Iterator[tuple[int, list[Any]]]:
        number = 1
        with _opened(source) as batches:
            for batch in batches:
                columns = dict(zip(names, map(_values, batch.columns), strict=True))
                for path, outer in nested.items():
                    columns[path] = [at_path({outer: value}, path) for value in columns[outer]]
                yield from enumerate(map(list, zip(*columns.values(), strict=True)), number)
                number += batch.num_rows

    with _opened(source) as batches:
        names = batches.schema.names
    nested = {path: outer for path in paths if path not in names and (outer := path.split(".")[0]) in names}
    return [*names, *nested], rows
