"""Letting a worker thread learn that nobody waits for its result. Ctrl-C reaches only the main thread."""

import threading
from concurrent.futures import CancelledError

_THREAD = threading.local()


def cancel_on(event: threading.Event) -> None:
    """Call this in the worker thread."""
    _THREAD.cancelled = event


def stop_if_cancelled() -> None:
    if hasattr(_THREAD, "cancelled") and _THREAD.cancelled.is_set():
        raise CancelledError
