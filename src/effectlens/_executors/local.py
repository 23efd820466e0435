"""Running tasks on this machine's threads, with results in a fixed order."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from effectlens._engines.cancelling import cancel_on

Task = TypeVar("Task")
Result = TypeVar("Result")


def available_cores() -> int:
    """Within a container's CPU quota, and the cores that the process may run on."""
    from joblib import cpu_count

    return int(cpu_count())


def ordered_map(work: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> Iterator[Result]:
    """Like `map`. Only a few tasks run ahead, which bounds memory and lets Ctrl-C return at once."""
    if threads <= 1:
        yield from map(work, tasks)
        return
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads, "effectlens", initializer=cancel_on, initargs=(abandoned,))
    running: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(copy_context().run, work, task))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
