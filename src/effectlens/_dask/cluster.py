"""Starting workers on this machine."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(workers: int, **settings: Any) -> Iterator[Any]:
    """Worker processes that no other machine can reach, without a dashboard."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=workers,
        processes=True,
        host=_LOOPBACK,
        dashboard_address=None,
        # Even without a dashboard the scheduler serves HTTP, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
        silence_logs=logging.CRITICAL,
        **{"threads_per_worker": 1} | settings,
    ) as cluster:
        yield cluster
