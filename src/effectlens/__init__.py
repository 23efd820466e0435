"""Exact, fast feature-effect curves for tabular models, and which curve to trust."""

import importlib
from typing import TYPE_CHECKING

# The names are imported on first use, so that the command line starts before NumPy and pandas load.
if TYPE_CHECKING:
    from effectlens._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        public = importlib.import_module("effectlens._public")
        if name != "__all__" and name not in public.__all__:
            raise AttributeError(f"module 'effectlens' has no attribute {name!r}")
        return getattr(public, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
