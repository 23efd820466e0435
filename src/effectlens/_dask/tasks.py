"""Running tasks on the user's `distributed` client or, without one, on Dask's default scheduler."""

import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from effectlens._dask.partitions import Partitions
from effectlens._errors import EffectLensError, InputError
from effectlens._progress import Advance, Progress, progress_bar

_FAN_IN = 8
_POLL_SECONDS = 0.25
# One per process: held while a model runs that may not be called from two threads.
ONE_AT_A_TIME = threading.RLock()
_OPENING = threading.Lock()
_RUNNING = threading.local()


def current_client() -> Any:
    """The client that Dask itself would use now, or None."""
    from dask.base import get_scheduler

    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


class _Parcel:
    """A function with all that it needs, such as the model, unpacked once per worker.

    It is the result of a task of its own. Unlike scattered data, that can be made again if its workers die.
    """

    def __init__(self, function: Callable[..., Any] | None, sealed: bytes | None = None) -> None:
        self._function, self._sealed = function, sealed
        self.abandoned = False

    def seal(self) -> bytes:
        import cloudpickle

        if self._sealed is None:
            try:
                self._sealed = cloudpickle.dumps(self._function)
            except Exception as error:
                raise InputError(
                    f"The model cannot be sent to the workers, as pickling it raised {type(error).__name__}: "
                    f'{error}. To stay in this process, use dask.config.set(scheduler="threads").'
                ) from error
        return self._sealed

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (None, self.seal())

    def __call__(self, *arguments: Any) -> Any:
        with _OPENING:
            if self._function is None:
                try:
                    self._function = pickle.loads(self.seal())
                except Exception as error:
                    raise InputError(
                        f"A worker could not load the model ({type(error).__name__}: {error}). Install the "
                        "same packages and versions on the workers as here."
                    ) from error
        _RUNNING.parcel = self
        try:
            return self._function(*arguments)
        finally:
            del _RUNNING.parcel


def stop_if_abandoned() -> None:
    """For a long task to call now and then, since Dask cannot interrupt one that has started."""
    if _RUNNING.parcel.abandoned:
        raise CancelledError
    from distributed import Reschedule, get_worker

    try:
        worker = get_worker()
        state = worker.state.tasks[worker.get_current_task()].state
    except (AttributeError, KeyError, ValueError):
        return
    if state == "cancelled":
        # Any other error would count as a failure if the scheduler wanted the task after all.
        raise Reschedule


def _itself(value: Any) -> Any:
    return value


def _shared(parcel: _Parcel) -> Any:
    from dask import delayed

    return delayed(partial(_itself, parcel))()


def _on_partition(parcel: _Parcel, part: Any, number: int) -> Any:
    return parcel(part, number)


def _on_task(task: Any, parcel: _Parcel) -> Any:
    return parcel(task)


def _merged(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return reduce(merge, present) if present else None


def _finished(result: Any) -> None:
    """Tells the progress bar of a task, without keeping its result alive."""


def merge_by_method(left: Any, right: Any) -> Any:
    return left.merge(right)


@dataclass(frozen=True)
class PartitionRunner:
    # None for Dask's default scheduler.
    client: Any
    # For the default scheduler; None leaves the choice to Dask.
    threads: int | None

    def reduce(
        self,
        partitions: Partitions,
        function: Callable[[Any, int], Any],
        description: str,
        progress: Progress,
        merge: Callable[[Any, Any], Any] = merge_by_method,
    ) -> Any:
        """Merge `function(partition, number)` as a tree, in the partitions' order. None is left out."""
        from dask import delayed

        parcel = _Parcel(function)
        shared = _shared(parcel)
        leaves = [delayed(_on_partition)(shared, part, n) for n, part in enumerate(partitions.parts)]
        level, merged = leaves, delayed(partial(_merged, merge))
        while len(level) > 1:
            level = [merged(*level[first : first + _FAN_IN]) for first in range(0, len(level), _FAN_IN)]
        with progress_bar(description, len(leaves), progress) as advance:
            if self.client is None:
                return self._in_process(level[0], {leaf.key for leaf in leaves}, parcel, advance)
            parcel.seal()
            return self._on_cluster(level[0], leaves, advance)

    def _in_process(self, root: Any, leaves: set[Any], parcel: _Parcel, advance: Advance) -> Any:
        from dask.callbacks import Callback

        options = {} if self.threads is None else {"num_workers": self.threads}
        try:
            with Callback(posttask=lambda key, *_: advance(key in leaves)):
                return root.compute(optimize_graph=False, **options)
        finally:
            parcel.abandoned = True

    def _on_cluster(self, root: Any, leaves: list[Any], advance: Advance) -> Any:
        from dask import delayed
        from distributed import wait

        with _submitted(self.client, [root, *map(delayed(_finished), leaves)]) as (result, *pending):
            while not result.done():
                try:
                    wait([result], timeout=_POLL_SECONDS)
                except TimeoutError:
                    done = {tick for tick in pending if tick.done()}
                    pending = [tick for tick in pending if tick not in done]
                    for tick in done:
                        # Or a dying worker would have its partitions computed again, just for the bar.
                        tick.release()
                    advance(len(done))
            advance(len(pending))
            return result.result()


def cluster_map(
    client: Any, work: Callable[[Any], Any], tasks: Sequence[Any], *, thread_safe: bool
) -> Iterator[Any]:
    """Like `map`, on the client's workers. `work` is sent to each of them once."""
    if not hasattr(client, "scheduler_info"):
        raise InputError(f"Expected client as a distributed.Client, got {client!r:.60}.")
    from dask import delayed

    parcel = _Parcel(partial(_on_one_core, work, thread_safe))
    parcel.seal()
    shared = _shared(parcel)
    with _submitted(client, [delayed(partial(_on_task, task))(shared) for task in tasks]) as futures:
        for future in futures:
            yield future.result()


def _on_one_core(work: Callable[[Any], Any], thread_safe: bool, task: Any) -> Any:
    from threadpoolctl import threadpool_limits

    with nullcontext() if thread_safe else ONE_AT_A_TIME, threadpool_limits(1, "openmp"):
        stop_if_abandoned()
        return work(task)


@contextmanager
def _submitted(client: Any, tasks: list[Any]) -> Iterator[list[Any]]:
    """Futures, whose work is cancelled on any way out, Ctrl-C included."""
    from distributed import KilledWorker

    with warnings.catch_warnings():
        # Its advice, to scatter, would lose the model with a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        futures = client.compute(tasks, optimize_graph=False)
    try:
        yield futures
    except KilledWorker as error:
        raise EffectLensError(
            "Several workers died on the same task, most likely for lack of memory. Use smaller partitions "
            f"or give the workers more memory. Dask says: {error}"
        ) from error
    finally:
        for future in futures:
            future.release()
