"""The options that the public functions share, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from effectlens._errors import InputError, unknown, worded
from effectlens._executors.local import available_cores
from effectlens._models.transforms import TRANSFORMS
from effectlens._progress import Progress
from effectlens._types import Label, Scale

MaxRows: TypeAlias = int | Literal["auto"] | None
# What a call needs: curves over all the rows, a sample in memory, or both.
Reach: TypeAlias = Literal["curves", "sample", "curves and sample"]


def is_whole(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def whole_number(name: str, value: Any, least: int) -> int:
    if not is_whole(value) or value < least:
        raise InputError(f"Expected {name} as a whole number of at least {least}, got {value!r:.60}.")
    return int(value)


def interval_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"Expected level between 0 and 1, such as 0.95; got {level!r:.60}.")
    return float(level)


def one_of(name: str, value: Any, choices: Sequence[Any]) -> None:
    if not isinstance(value, str | bool) or value not in choices:
        raise unknown(name, value, choices)


@dataclass(frozen=True, kw_only=True)
class Options:
    sample_weight: Any = None
    counts: Any = None
    controls: Any = None
    cluster: Any = None
    time: Any = None
    categorical_features: Any = None
    order: Mapping[Label, Sequence[Label]] | None = None
    derived: Any = None
    one_hot: Any = None
    missing: Any = None
    exposure: Any = None
    target_transform: str | None = None
    survival_at: float | None = None
    output: Label = None
    scale: Scale = "response"
    max_rows: MaxRows = None
    budget: int | None = None
    engine: str = "auto"
    n_jobs: int | None = None
    random_state: int = 0
    progress: Progress = "auto"
    # Of `report` and `compare` alone.
    class_names: Mapping[Label, Label] | None = None
    # Of `diagnose` and `report` alone.
    expect: Mapping[Any, Any] | None = None
    # By column: the codes that nobody declared, and that are taken as missing all the same.
    spikes: Mapping[Label, float] | None = None
    target_code: float | None = None
    # The columns that `features` and `controls` name, which are read even if the model does not use them.
    named: tuple[Any, ...] = ()
    # Whether censored times are judged by their mean up to a horizon, which `survival_at` then holds.
    mean_time: bool = False
    # Of `compare` alone: all its models, by name. A study has the columns of every one.
    peers: Mapping[Label, Any] | None = None

    def __post_init__(self) -> None:
        one_of("scale", self.scale, ("response", "link"))
        one_of("engine", self.engine, ("auto", "tree", "predict"))
        one_of("progress", self.progress, ("auto", True, False))
        if self.target_transform is not None:
            one_of("target_transform", self.target_transform, tuple(TRANSFORMS))
        if self.survival_at is not None:
            self._check_survival_at()
        whole_number("random_state", self.random_state, 0)
        if self.budget is not None:
            whole_number("budget (or None)", self.budget, 1)
        if self.max_rows is not None and not (isinstance(self.max_rows, str) and self.max_rows == "auto"):
            whole_number('max_rows (or None, or "auto")', self.max_rows, 1)
        if self.n_jobs is not None and (not is_whole(self.n_jobs) or self.n_jobs == 0):
            raise InputError(
                f"Expected n_jobs as a number of threads, or None for all cores; got {self.n_jobs!r}."
            )

    def _check_survival_at(self) -> None:
        time: Any = self.survival_at
        if not isinstance(time, Real) or isinstance(time, bool) or not 0 < float(time) < np.inf:
            raise InputError(f"Expected survival_at as one positive time, got {time!r:.60}.")
        if self.scale == "link":
            raise InputError(
                worded('A chance of survival has no link. Leave out <<scale="link"|--scale link>>.')
            )

    def models(self, model: Any) -> list[Any]:
        """All that the rows are read for."""
        return list(self.peers.values()) if self.peers else [model]

    @property
    def threads(self) -> int:
        """Negative counts run back from all cores, as in scikit-learn."""
        n_jobs = -1 if self.n_jobs is None else int(self.n_jobs)
        return n_jobs if n_jobs > 0 else max(1, available_cores() + 1 + n_jobs)

    @property
    def second_seed(self) -> int:
        """For drawing among the rows that `max_rows` left, which all have small keys under the first."""
        return int(self.random_state) + 1

    def row_limit(self, automatic: int) -> int | None:
        return automatic if isinstance(self.max_rows, str) else self.max_rows


def check_kind(kind: Any, options: Options) -> None:
    one_of("kind", kind, ("difference", "ratio", "odds_ratio"))
    if kind != "difference" and options.scale == "link":
        raise InputError(
            worded('A ratio is of means, not of their logs. Leave out <<scale="link"|--scale link>>.')
        )
