"""Every use of numba's private parts. Its version is pinned for their sake."""

import fcntl
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

from rulestream.arrays.fingerprint import fingerprint


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache on disk, with a kernel's fingerprint in place of the hash of its file.

    A process that needs a kernel which another is compiling waits for that one, and loads its result.
    """

    def __init__(self, compiled: Any, only_for_python: bool) -> None:
        super().__init__(compiled.py_func)
        self._compiled = compiled
        self._only_for_python = only_for_python

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._cache_file._source_stamp = fingerprint(self._compiled), numba.config.BOUNDSCHECK
        if found := self._load(signature, context):
            return found
        self._lock = open(f"{self._cache_file._index_path}.lock", "w")  # noqa: SIM115 (saving closes it)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        if found := self._load(signature, context):
            self._lock.close()
        return found

    def _load(self, signature: Any, context: Any) -> Any:
        """numba would first import all that compiling needs, and then keep the kernel's IR for linking."""
        rtsys.initialize(context)
        try:
            found = self._load_overload(signature, context)
        except (AttributeError, ImportError):  # what an earlier release cached names a type that has gone
            self.flush()
            return None
        if found and self._only_for_python:
            found.library._shared_module = None
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        with self._lock:
            super().save_overload(signature, result)


def cache_on_disk(compiled: Any, only_for_python: bool) -> None:
    compiled._cache = _Cache(compiled, only_for_python)


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    """A helper's code, which is optimised and turned into machine code only within each kernel."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class HelperCompiler(Compiler):  # type: ignore[misc]
    """numba would also compile each helper by itself, with all that it calls, though nothing runs that."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
