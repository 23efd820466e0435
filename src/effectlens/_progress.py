"""One progress bar on stderr for a whole call, which appears only once the work takes a while.

A thread of its own draws it, so it moves even while the model is busy with one batch.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from effectlens._errors import one_wording
from effectlens._meter import Meter, metered

Progress: TypeAlias = bool | Literal["auto"]
Advance: TypeAlias = Callable[[float], None]

_QUIET_SECONDS, _REDRAW_SECONDS, _LONG_SECONDS = 2.0, 0.25, 60
_HINT = " (<<budget=|--budget>> would shorten this)"
# Below this share of the work, the time so far says little about the rest.
_TELLING_SHARE = 0.05

# The command line sets this, so that the bar names a flag.
WITH_FLAGS = ContextVar("with_flags", default=False)


def no_progress(amount: float) -> None:
    """Stands in for a bar where none is wanted."""


class _Bar:
    def __init__(self, meter: Meter, *, at_once: bool) -> None:
        self._meter, self._at_once = meter, at_once
        self._hint = one_wording(_HINT, flags=WITH_FLAGS.get())
        self._stream, self._started = sys.stderr, time.monotonic()
        self._lock, self._over = threading.RLock(), threading.Event()
        self._tqdm: Any = None
        self._stage, self._done, self._shown = "Preparing", 0.0, 0.0
        self._last: object = None
        self.offers_budget = False

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._keep_drawing, name="effectlens-progress", daemon=True)
        thread.start()
        try:
            yield
            self._shown = 1.0
        finally:
            self._over.set()
            thread.join()
            if self._tqdm is not None:
                self._draw()
                with suppress(OSError):
                    self._tqdm.close()

    def enter(self, stage: str) -> None:
        self._stage = stage
        if self._at_once:
            self._draw()

    def credit(self, span: "_Span", share: float) -> None:
        with self._lock:
            share = min(share, span.left)
            span.left -= share
            self._done += share

    def _keep_drawing(self) -> None:
        pause = _REDRAW_SECONDS if self._at_once else _QUIET_SECONDS
        while not self._over.wait(pause):
            self._draw()
            pause = _REDRAW_SECONDS

    def _estimate(self, elapsed: float) -> tuple[float, float | None]:
        """The share that is done, and the seconds left. The model's time goes by its rows, and the rest by
        the stages."""
        spent, left = self._meter.seconds() if self._meter.expected else (0.0, 0.0)
        if self._done >= _TELLING_SHARE:
            left += max(elapsed - spent, 0) * max(1 - self._done, 0) / self._done
            return elapsed / (elapsed + left + 1e-9), left
        return max(self._done, spent / (elapsed + left + 1e-9)), left or None

    def _draw(self) -> None:
        from tqdm import tqdm

        with self._lock, suppress(OSError):
            elapsed = time.monotonic() - self._started
            share, left = (1.0, 0.0) if self._shown == 1 else self._estimate(elapsed)
            self._shown = max(self._shown, min(share, 0.99))
            hint = self._hint if self.offers_budget and left and elapsed + left > _LONG_SECONDS else ""
            # A log keeps every redraw, and nothing in it can be erased.
            is_log, state = not self._stream.isatty(), (self._stage, int(100 * self._shown), hint)
            if is_log and state == self._last:
                return
            self._last = state
            times = f"{tqdm.format_interval(elapsed)}<{'?' if left is None else tqdm.format_interval(left)}"
            layout = f"{self._stage} {{percentage:3.0f}}%|{{bar}}| {times}{hint}"
            if self._tqdm is None:
                self._tqdm = tqdm(
                    total=1, initial=self._shown, bar_format=layout, leave=is_log, file=self._stream
                )
            else:
                self._tqdm.n, self._tqdm.bar_format = self._shown, layout
                self._tqdm.refresh()


@dataclass
class _Span:
    """Some work, with the share of the whole call that it has yet to report."""

    bar: _Bar | None
    left: float


_SPAN: ContextVar[_Span | None] = ContextVar("span", default=None)


@contextmanager
def _within(span: _Span) -> Iterator[_Span]:
    token = _SPAN.set(span)
    try:
        yield span
    finally:
        _SPAN.reset(token)


@contextmanager
def whole_call(progress: Progress) -> Iterator[None]:
    """Give a public call its meter and its bar."""
    with metered() as meter:
        wanted = isinstance(progress, str | bool) and progress and sys.stderr is not None
        bar = _Bar(meter, at_once=progress is True) if wanted else None
        with bar.running() if bar else nullcontext(), _within(_Span(bar, 1.0)):
            yield


def offer_budget() -> None:
    """Have the bar name `budget=` if the call turns out to be long."""
    if (span := _SPAN.get()) and span.bar:
        span.bar.offers_budget = True


@contextmanager
def portion(share: float) -> Iterator[_Span]:
    """The enclosed work is about this share of what is left, of the call or of the enclosing portion."""
    outer = _SPAN.get() or _Span(None, 0.0)
    size = share * outer.left
    outer.left -= size
    with _within(_Span(outer.bar, size)) as span:
        yield span
    if span.bar:
        span.bar.credit(span, span.left)


@contextmanager
def progress_bar(description: str, total: float, progress: Progress) -> Iterator[Advance]:
    """A stage that fills the rest of the enclosing portion.

    Yields a function that any thread may call with the amount of work that it has just done.
    """
    if not progress or total <= 0:
        yield no_progress
        return
    with nullcontext() if _SPAN.get() else whole_call(progress), portion(1.0) as span:
        bar, size = span.bar, span.left
        if bar is None:
            yield no_progress
            return
        bar.enter(description)
        with _within(_Span(bar, 0.0)):
            yield lambda amount: bar.credit(span, size * amount / total)
