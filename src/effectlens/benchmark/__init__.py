"""A laboratory where the true effects are known, to score the curves and the verdicts."""

from effectlens._api.rehearsal import on_data
from effectlens._results.benchmark import Benchmark, Run, Score
from effectlens._results.rehearsal import Recovery, Rehearsal
from effectlens.benchmark._catalogue import SCENARIOS
from effectlens.benchmark._models import MODELS
from effectlens.benchmark._running import run
from effectlens.benchmark._scenario import Scenario

__all__ = [
    "MODELS",
    "SCENARIOS",
    "Benchmark",
    "Recovery",
    "Rehearsal",
    "Run",
    "Scenario",
    "Score",
    "on_data",
    "run",
]
