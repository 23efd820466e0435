"""Where trials run."""

from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from effectlens._dask.tasks import cluster_map
from effectlens._errors import EffectLensError
from effectlens._executors.local import ordered_map
from effectlens._results.benchmark import Run
from effectlens.benchmark._trial import Trial, run_trial

# Starting a process costs about as much as this many fits with their diagnoses.
_FITS_PER_PROCESS = 10


def map_trials(
    trials: Sequence[Trial], threads: int, client: Any = None
) -> Generator[tuple[Run, ...], None, None]:
    """Each trial's runs, in order. Every trial has one core, so the count of workers changes no digit."""
    if client is not None:
        yield from cluster_map(client, partial(_on_a_worker, trials), range(len(trials)), thread_safe=False)
        return
    processes = min(threads, len(trials), sum(len(trial.contenders) for trial in trials) // _FITS_PER_PROCESS)
    if processes > 1 and trials[0].is_built_in:
        yield from _on_processes(trials, processes)
        return
    # These load the thread pools that the limits must find.
    import scipy.linalg  # noqa: F401
    import sklearn  # noqa: F401

    with threadpool_limits(1, "blas"):
        yield from ordered_map(_on_one_core, trials, min(threads, len(trials)))


def _on_processes(trials: Sequence[Trial], count: int) -> Generator[tuple[Run, ...], None, None]:
    """Over half of a trial holds the interpreter lock, which caps what threads can gain."""
    from joblib import Parallel, delayed

    # Fresh interpreters, as LightGBM hangs after a fork; loky, unlike spawn, needs no __main__ guard.
    pool = Parallel(count, backend="loky", return_as="generator", batch_size=1)
    try:
        yield from pool(delayed(_on_a_worker)([trial], 0) for trial in trials)
    except BrokenExecutor as error:
        raise EffectLensError("A worker process died, perhaps out of memory. Use n_jobs=1.") from error


def _on_a_worker(trials: Sequence[Trial], index: int) -> tuple[Run, ...]:
    """One at a time in each process, as the limit on BLAS threads is shared by all of its threads."""
    (runs,) = map_trials([trials[index]], 1)
    return runs


def _on_one_core(trial: Trial) -> tuple[Run, ...]:
    # OpenMP's limit belongs to the calling thread.
    with threadpool_limits(1, "openmp"):
        return run_trial(trial)
