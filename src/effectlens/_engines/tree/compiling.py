"""Compiling each kernel once, when it is first called, and caching it where a folder can be written."""

import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from types import ModuleType
from typing import Any

import numba
from numba.core import event

# Kernels allocate nothing, so they can do without numba's reference counts, which cost an atomic
# operation for each array in each call.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Masking an index with this spares numba's test for negative ones.
POSITIVE = 2**31 - 1
_UNCACHED = "its kernels, in every process until NUMBA_CACHE_DIR names a writable folder"
_COMPILING = threading.RLock()


class _Notice(event.Listener):  # type: ignore[misc]
    shown = False

    def __init__(self, text: str | None) -> None:
        self._text = text

    def on_start(self, started: Any) -> None:
        if self._text and not _Notice.shown and sys.stderr is not None:
            print(f"effectlens: compiling {self._text}.", file=sys.stderr)
            _Notice.shown = True

    def on_end(self, ended: Any) -> None:
        """There is nothing to add."""


def reads(element: Any, dimensions: int = 1) -> Any:
    """The type of an array that a kernel only reads. Arrays that came over the network may be read-only."""
    return numba.types.Array(element, dimensions, "C", readonly=True)


def writes(element: Any, dimensions: int = 1) -> Any:
    return numba.types.Array(element, dimensions, "C")


def inlined(function: Callable[..., Any]) -> Any:
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


@cache
def _fingerprint(module_name: str) -> str:
    """Of all that a module's kernels can inline: its source, its numbers, and the functions it imports."""
    module: Any = sys.modules[module_name]
    digest = hashlib.sha256(module.__loader__.get_data(module.__file__))
    package = module_name.partition(".")[0] + "."
    for value in vars(module).values():
        origin = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
        is_imported = origin.startswith(package) and not f"{origin}.".startswith(f"{module_name}.")
        if isinstance(value, int | float):
            digest.update(repr(value).encode())
        elif is_imported and not isinstance(value, type):
            digest.update(_fingerprint(origin).encode())
    return digest.hexdigest()[:12]


class Kernel:
    """For exactly these argument types, so that no call can start another compilation."""

    def __init__(self, arguments: tuple[Any, ...], notice: str | None, function: Callable[..., Any]) -> None:
        self._function, self._arguments, self._notice = function, arguments, notice
        self.__module__, self._dispatcher = function.__module__, None

    def __call__(self, *arguments: Any) -> Any:
        return (self._dispatcher or self.dispatcher())(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """Lets another kernel call it."""
        return numba.typeof(self.dispatcher())

    def dispatcher(self) -> Any:
        with _COMPILING:
            self._dispatcher = self._dispatcher or self._compiled()
        return self._dispatcher

    def _compiled(self) -> Any:
        function, signatures = self._function, [self._arguments]
        # numba watches only the kernel's own file, but keeps functions of different names apart.
        function.__qualname__ = f"{function.__name__}_{_fingerprint(function.__module__)}"
        with event.install_listener("numba:compile", _Notice(self._notice)):
            # A damaged file can fail in any way while it is unpickled.
            with suppress(Exception):
                return numba.njit(signatures, cache=True, **_OPTIONS)(function)
            with suppress(RuntimeError, OSError):
                # With nothing compiled yet, this only empties the function's cache.
                numba.njit(cache=True, **_OPTIONS)(function).recompile()
                return numba.njit(signatures, cache=True, **_OPTIONS)(function)
        with event.install_listener("numba:compile", _Notice(_UNCACHED)):
            return numba.njit(signatures, **_OPTIONS)(function)


def kernel(*arguments: Any, notice: str | None = None) -> Callable[[Callable[..., Any]], Kernel]:
    """Only one kernel has a `notice`, so that a user sees it once."""
    return partial(Kernel, arguments, notice)
