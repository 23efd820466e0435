"""`effectlens.benchmark.run`."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from effectlens._errors import InputError, unknown
from effectlens._problem.options import Options, whole_number
from effectlens._problem.selection import as_list
from effectlens._progress import Progress, progress_bar
from effectlens._results.benchmark import Benchmark, Run
from effectlens.benchmark._catalogue import SCENARIOS
from effectlens.benchmark._models import contenders
from effectlens.benchmark._resuming import Checkpoints, saved_runs
from effectlens.benchmark._scenario import Scenario
from effectlens.benchmark._trial import Trial
from effectlens.benchmark._workers import map_trials


def run(
    scenario: str | Scenario,
    *,
    models: Any = None,
    seeds: int | Sequence[int] = 5,
    rho: float | Sequence[float] | None = None,
    features: Any = None,
    resume: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    client: Any = None,
    progress: Progress = "auto",
) -> Benchmark:
    """Fit models where the truth is known, and score every curve and verdict against it.

    Parameters
    ----------
    scenario : str or Scenario
        One of `SCENARIOS`, or your own.
    models : one model, a list of them, or {name: model}
        Each is a name from `MODELS`, an estimator, which is cloned and given the run's seed, or a function
        from the seed to an unfitted model with `fit(X, y)`. By default the scenario's own.
    seeds : int or list of int
        The number of repeats, seeded 0, 1, ...; or the seeds themselves.
    rho, features
        In place of the scenario's own strengths of dependence, and features to score.
    resume : folder
        Keep finished runs there, and reuse those that were made with the same data, models and code.
    n_jobs : int or None
        Cores; by default all. Long runs of named scenarios and models use processes, the rest threads.
        The result does not depend on it.
    client : distributed.Client
        Run on its workers instead of this machine's cores. The result does not depend on it.
    progress : bool or "auto"

    Returns
    -------
    Benchmark
    """
    options = Options(n_jobs=n_jobs, progress=progress)
    chosen = _scenario(scenario, rho, features)
    field = contenders(chosen.models if models is None else models)
    strengths: Sequence[float | None] = chosen.rho or [None]
    trials = [Trial(chosen, strength, seed, field) for strength in strengths for seed in _seeds(seeds)]

    def result(runs: Sequence[Run]) -> Benchmark:
        return Benchmark(scenario=chosen.name, description=chosen.description, runs=tuple(runs))

    paths = [] if resume is None else list(map(Checkpoints(resume).path, trials))
    done = {index: runs for index, path in enumerate(paths) if (runs := saved_runs(path))}
    pending = [index for index in range(len(trials)) if index not in done]
    with (
        progress_bar(f"Running {chosen.name}", len(pending), options.progress) as advance,
        closing(map_trials([trials[index] for index in pending], options.threads, client)) as finished,
    ):
        for index, runs in zip(pending, finished, strict=True):
            done[index] = runs
            if paths:
                result(runs).save(paths[index])
            advance(1)
    in_order = [run for index in range(len(trials)) for run in done[index]]
    return result([run for contender in field for run in in_order if run.model == contender.label])


def _scenario(scenario: Any, rho: Any, features: Any) -> Scenario:
    if isinstance(scenario, str):
        if scenario not in SCENARIOS:
            raise unknown("scenario", scenario, SCENARIOS)
        scenario = SCENARIOS[scenario]
    if not isinstance(scenario, Scenario):
        raise InputError(f"Expected scenario as a name or a Scenario, got {type(scenario).__name__}.")
    if rho is not None:
        changed = replace(scenario, rho=rho)
        if not scenario.rho or not changed.rho:
            expected = "needs at least one rho" if scenario.rho else "has no rho to set"
            raise InputError(f"The scenario {scenario.name!r} {expected}.")
        scenario = changed
    features = scenario.features if features is None else features
    return replace(scenario, features=None if features is None else tuple(as_list(features)))


def _seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, str) or not hasattr(seeds, "__iter__"):
        return list(range(whole_number("seeds (or a list of them)", seeds, 1)))
    chosen = list(dict.fromkeys(whole_number("each seed", seed, 0) for seed in seeds))
    if not chosen:
        raise InputError("seeds is empty. Pass a number of repeats, or a list of seeds.")
    return chosen
