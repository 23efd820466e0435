"""The Dask cluster of one command."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from effectlens._cli.console import tell
from effectlens._errors import InputError, import_optional
from effectlens._executors.local import available_cores

LOCAL = "local"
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


@contextmanager
def connected(address: str | None, jobs: int | None) -> Iterator[Any]:
    """A client of the scheduler at `address` or, without one, of `jobs` new local workers."""
    purpose = "A folder of Parquet files, or --scheduler,"
    distributed = import_optional("distributed", "dask", purpose)
    import_optional("dask.dataframe", "dask", purpose)
    with ExitStack() as stack:
        if address in (None, LOCAL):
            cluster = stack.enter_context(local_cluster(jobs or available_cores()))
            yield stack.enter_context(distributed.Client(cluster))
            return
        try:
            client = stack.enter_context(distributed.Client(address))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address!r} ({error}). Check --scheduler, or use "
                f"--scheduler {LOCAL} for workers on this machine."
            ) from error
        if not client.nthreads():
            # An adaptive cluster starts them once there is work.
            tell(f"The scheduler at {address!r} has no workers yet. Waiting for some.")
        yield client
