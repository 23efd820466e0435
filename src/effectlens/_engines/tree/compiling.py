"""Compiling kernels once: cached on disk where a folder can be written, and announced when it happens."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any

import numba
from numba.core import event

# Kernels allocate nothing, so they can do without numba's reference counts, which cost an atomic
# operation for each array in each call.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Masking an index with this spares numba's test for negative ones.
POSITIVE = 2**31 - 1


class _Notice(event.Listener):  # type: ignore[misc]
    shown = False
    cached = True

    def on_start(self, started: Any) -> None:
        if not self.shown and sys.stderr is not None:
            when = "once" if self.cached else "in every process until NUMBA_CACHE_DIR names a writable folder"
            print(
                f"effectlens: compiling the tree kernels. This takes a few seconds, {when}.", file=sys.stderr
            )
        self.shown = True

    def on_end(self, ended: Any) -> None:
        """There is nothing to add."""


_NOTICE = _Notice()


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


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile for exactly these argument types, so that no call can start another compilation."""

    def compiled(function: Callable[..., Any]) -> Any:
        # numba watches only the kernel's own file, but keeps functions of different names apart.
        function.__qualname__ = f"{function.__name__}_{_fingerprint(function.__module__)}"
        with event.install_listener("numba:compile", _NOTICE):
            # A damaged file can fail in any way while it is unpickled.
            with suppress(Exception):
                return numba.njit([arguments], cache=True, **_OPTIONS)(function)
            try:
                # With nothing compiled yet, this only empties the function's cache.
                numba.njit(cache=True, **_OPTIONS)(function).recompile()
                return numba.njit([arguments], cache=True, **_OPTIONS)(function)
            except (RuntimeError, OSError):
                # No folder can be written.
                _NOTICE.cached = False
                return numba.njit([arguments], **_OPTIONS)(function)

    return compiled
