"""Our own matrices are multiplied on one thread.

They are small, and NumPy and SciPy each keep a pool of threads that spin while they wait. With a core taken
by anything else, those made a call up to fifty times as slow.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Literal

from threadpoolctl import ThreadpoolController

# The limit is shared by all of a process's threads, so calls that overlap are counted.
_LOCK, _RUNNING, _LIMIT = threading.Lock(), Counter[str](), ExitStack()


@cache
def _pools() -> ThreadpoolController:
    # It loads the second pool.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def threads_for(work: Literal["own", "model"]) -> Iterator[None]:
    """The user's model keeps the threads that they set."""
    _count(work, 1)
    try:
        yield
    finally:
        _count(work, -1)


def _count(work: str, change: int) -> None:
    with _LOCK:
        _RUNNING[work] += change
        _LIMIT.close()
        if _RUNNING["own"] and not _RUNNING["model"]:
            _LIMIT.enter_context(_pools().limit(limits=1))
