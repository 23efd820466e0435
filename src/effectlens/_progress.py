"""A progress bar on stderr that appears only once work takes a while."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

Progress: TypeAlias = bool | Literal["auto"]
Advance: TypeAlias = Callable[[float], None]

_QUIET_SECONDS = 2.0


def no_progress(amount: float) -> None:
    """Stands in for a bar where none is wanted."""


@contextmanager
def progress_bar(description: str, total: float, progress: Progress) -> Iterator[Advance]:
    """Yield a function that any thread may call with the amount of work that it has just done."""
    if not progress or total <= 0 or sys.stderr is None:
        yield no_progress
        return
    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(
        total=total,
        desc=description,
        delay=_QUIET_SECONDS if progress == "auto" else 0,
        # In a log nothing can be erased, so the bar ends its line instead.
        leave=not sys.stderr.isatty(),
        file=sys.stderr,
        miniters=0,
        # A log file keeps every redraw.
        mininterval=0.1 if sys.stderr.isatty() else 1.0,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
    ) as bar:

        def advance(amount: float) -> None:
            with lock:
                bar.update(min(amount, total - bar.n))

        yield advance
