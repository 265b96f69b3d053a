"""The three ways a function is compiled with numba."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import numpy.typing as npt
from llvmlite import ir
from numba.core import cgutils
from xxhash import xxh3_64_intdigest

Array: TypeAlias = npt.NDArray[Any]
Row: TypeAlias = Any  # one element of a structured array; kernels read its fields as attributes
F = TypeVar("F", bound=Callable[..., Any])

# Casts for kernels. To the type checker, what they return is a plain number.
f4: Any = np.float32
i8: Any = np.int64
u8: Any = np.uint64  # as an index, it also spares the check for a negative one

# Lets sums be vectorised, but keeps NaN and infinity meaningful.
REORDER = {"reassoc", "contract", "arcp", "nsz"}


@cache
def _stamp(module: str) -> int:
    """Hash a module's source with that of every module of ours that it imports from."""
    source = Path(cast(str, sys.modules[module].__file__)).read_bytes()
    imported = [
        line.split()[1].decode() for line in source.splitlines() if line.startswith(b"from rulestream")
    ]
    return xxh3_64_intdigest(source + repr([_stamp(name) for name in imported]).encode())


def _compiler(**options: Any) -> Callable[[F], F]:
    def compile_lazily(function: F) -> F:
        compiled = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
        # numba watches only the function's own file, so it would keep stale code from the others.
        compiled._cache._cache_file._source_stamp = _stamp(function.__module__)
        return cast(F, compiled)

    return compile_lazily


def kernel(function: F) -> F:
    """Compile a function that may allocate arrays. Its arithmetic is exact IEEE."""
    return _compiler(_nrt=True)(function)


def tight(function: F) -> F:
    """Compile a hot loop. It cannot allocate or return arrays, and so pays for no reference counts."""
    return _compiler(_nrt=False, fastmath=REORDER)(function)


def inline(function: F) -> F:
    """Like `tight`, for a small helper that should vanish into its callers."""
    return _compiler(_nrt=False, fastmath=REORDER, forceinline=True)(function)


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """In a kernel, `prefetch(array, index)` starts an element on its way into the cache."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        element = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        read_keep_data = [cgutils.int32_t(hint) for hint in (0, 3, 1)]
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(element, cgutils.voidptr_t), *read_keep_data])

    return numba.void(array, numba.int64), emit
