"""The Dask cluster of one command."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from effectlens._cli.console import tell
from effectlens._dask.cluster import local_cluster
from effectlens._errors import InputError, import_optional
from effectlens._executors.local import available_cores

LOCAL = "local"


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
