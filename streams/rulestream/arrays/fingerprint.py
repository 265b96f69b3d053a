"""A hash of everything that numba freezes into a kernel, which tells when its cached code is stale.

numba itself watches only the kernel's own file, so it misses an edit to a helper or a constant elsewhere.
"""

import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, get_args

import numpy as np
from xxhash import xxh3_64_intdigest


def fingerprint(kernel: Any) -> int:
    """Hash a function's code with the helpers, constants and tuple types that it reaches."""
    package = kernel.__module__.partition(".")[0]
    texts: list[str] = []
    visited: dict[int, Any] = {}  # holding each value keeps its id from being used again
    waiting = [kernel]
    while waiting:
        value = waiting.pop()
        if isinstance(value, bytes | str | int | float | np.generic | np.dtype):
            texts.append(repr(value))
        elif id(value) not in visited:
            visited[id(value)] = value
            waiting += _parts(value, package)
    return xxh3_64_intdigest(repr(texts).encode())


def _parts(value: Any, package: str) -> list[Any]:
    """Take a value apart. Of another package's functions and types, only the name counts."""
    if isinstance(value, np.ndarray):
        return [value.dtype, value.shape, value.tobytes()]
    if isinstance(value, tuple | list):
        return [len(value), *value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if not _belongs_to(package, value):
        return [getattr(value, "__name__", type(value).__name__), *get_args(value)]
    if isinstance(function := inspect.unwrap(value), FunctionType):
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        declared = [function.__annotations__, function.__defaults__, getattr(value, "targetoptions", None)]
        return [function.__code__, *declared, *closure, *_globals_used(function, package)]
    return [getattr(value, "__name__", ""), getattr(value, "__annotations__", None)]


def _belongs_to(package: str, value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(module).partition(".")[0] == package


def _globals_used(function: FunctionType, package: str) -> Iterator[Any]:
    names = list(_names_in(function.__code__))
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType) and _belongs_to(package, value):
            yield from (vars(value).get(attribute) for attribute in names)
        else:
            yield value


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
