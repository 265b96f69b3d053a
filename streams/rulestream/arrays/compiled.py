"""The ways a function is compiled with numba."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import numpy.typing as npt
from llvmlite import ir
from numba.core import cgutils
from numba.extending import register_jitable

from rulestream.arrays.private_numba import HelperCompiler, cache_on_disk

Array: TypeAlias = npt.NDArray[Any]
Row: TypeAlias = Any  # one element of a structured array; kernels read its fields as attributes
F = TypeVar("F", bound=Callable[..., Any])

# Casts for kernels. To the type checker, what they return is a plain number.
f4: Any = np.float32
i8: Any = np.int64
flag: Any = np.bool_  # given a plain constant, numba would compile a helper once for each value
u8: Any = np.uint64  # as an index, it also spares the check for a negative one

# Lets sums be vectorised, but keeps NaN and infinity meaningful.
REORDER = {"reassoc", "contract", "arcp", "nsz"}


def _compile_lazily(function: F, only_for_python: bool = False, **options: Any) -> F:
    compiled = numba.njit(no_cfunc_wrapper=True, error_model="numpy", **options)(function)
    cache_on_disk(compiled, only_for_python)
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile a function that may allocate arrays. Its arithmetic is exact IEEE."""
    return _compile_lazily(function, _nrt=True, nogil=True)


def tight(function: F) -> F:
    """Compile a hot loop. It cannot allocate or return arrays, and so pays for no reference counts."""
    return _compile_lazily(function, _nrt=False, fastmath=REORDER, nogil=True)


def direct(function: F) -> F:
    """Like `tight`, for a kernel that only Python calls, always with contiguous arrays of the same types.

    numba takes some 0.3 microseconds an array to work out the types of a call, which for one short list
    is more than the kernel's own work. So that is done for the first call only, unless bounds are checked.
    It is brief, and keeps the GIL: getting that back from a background fit would take far longer.
    """
    compiled: Any = _compile_lazily(function, only_for_python=True, _nrt=False, fastmath=REORDER)
    call: Callable[..., Any]

    def checked(*arguments: Any) -> Any:
        nonlocal call
        result = compiled(*arguments)
        assert len(compiled.signatures) == 1, f"{function.__name__} was called with other types than before"
        if not numba.config.BOUNDSCHECK:
            call = compiled.get_overload(compiled.signatures[0])
        return result

    call = checked
    return cast(F, wraps(function)(lambda *arguments: call(*arguments)))


def inner(function: F, **options: Any) -> F:
    """Like `tight`, for a function that only kernels call.

    It is compiled only as a part of them, which is far quicker. Called from Python, it runs as plain Python.
    """
    options |= {"_nrt": False, "fastmath": REORDER, "error_model": "numpy"}
    register = register_jitable(no_cfunc_wrapper=True, pipeline_class=HelperCompiler, **options)
    return cast(F, register(function))


def inline(function: F) -> F:
    """Like `inner`, for a small helper that should vanish into its callers."""
    return inner(function, forceinline=True)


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
