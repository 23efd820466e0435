"""The rows that one public call has passed to its model, and how long they took."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from effectlens._errors import InputError, worded

_METER: ContextVar["Meter | None"] = ContextVar("meter", default=None)


class BudgetSpent(InputError):
    pass


class Meter:
    def __init__(self) -> None:
        self.rows = 0
        # How many rows the whole call should come to. 0 until that is known, and for the tree engine.
        self.expected = 0
        # `budget=` once it applies. By stage to come: the least rows that it needs, and its share.
        self.limit: int | None = None
        self.claims: dict[object, tuple[int, float]] = {}
        # When the model got the batch that it is working on, and how many rows that has.
        self._running: tuple[float, int] | None = None
        self._seconds, self._timed_rows, self._timed_seconds = 0.0, 0, 0.0
        self._lock = threading.Lock()

    def expect(self, more: float) -> None:
        self.expected = max(self.expected, self.rows + int(more))

    @contextmanager
    def predicting(self, n_rows: int) -> Iterator[None]:
        started = time.monotonic()
        with self._lock:
            if self.limit is not None and self.rows + n_rows > self.limit:
                raise BudgetSpent(
                    worded("This call needs more rows than <<budget=|--budget>> allows. Raise it.")
                )
            # The first call may load weights or compile.
            is_timed = self.rows > 0
            self.rows += n_rows
            self._running = started, n_rows
        try:
            yield
        finally:
            seconds = time.monotonic() - started
            with self._lock:
                self._running, self._seconds = None, self._seconds + seconds
                self._timed_rows += is_timed * n_rows
                self._timed_seconds += is_timed * seconds

    def seconds(self) -> tuple[float, float]:
        """Spent in the model so far, and still to be spent there at that pace."""
        with self._lock:
            pace = self._timed_seconds / max(self._timed_rows, 1)
            started, in_batch = self._running or (time.monotonic(), 0)
            running = time.monotonic() - started
            left = pace * max(self.expected - self.rows, 0) + max(pace * in_batch - running, 0)
            return self._seconds + running, left


@contextmanager
def metered() -> Iterator[Meter]:
    token = _METER.set(meter := Meter())
    try:
        yield meter
    finally:
        _METER.reset(token)


def current_meter() -> Meter:
    """Outside a public call, as on a Dask worker, one that nobody reads."""
    return _METER.get() or Meter()
