"""Curves and verdicts scored against a known truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from effectlens._messages import text
from effectlens._results.diagnosis import VERDICTS, FeatureDiagnosis
from effectlens._results.frozen import Frozen
from effectlens._results.result import Result, Summary
from effectlens._types import Floats, Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Score(Frozen):
    """One curve against its true curve, between the feature's 5th and 95th percentile or over its levels.

    Attributes
    ----------
    truth : {"pd", "ale", "marginal"}
        Which curve of the true function the method is scored against.
    real_effect : bool
        Whether that curve's SD exceeds 2.5% of the true function's. If not, sizes and signs are None.
    slope, true_slope : float or None
        None for categories.
    size : float or None
        The coefficient of the centred curve regressed on the truth; 1 is right.
    rmse : float
        Between the centred curves.
    wrong_sign_share : float or None
        The share of five stretches of the range, or of the levels, in which the curve and the truth go
        opposite ways, each by more than 5% of the truth's span.
    coverage : float or None
        The share of points at which the curve's 95% band holds the truth.
    importance, true_importance : float
        The two curves' SD over the rows.
    rank, true_rank, rank_swap : int, int and bool, or None if one feature was scored
        A swap is a wrong order against a feature whose true importance differs by more than 10%.
    x, estimate, true : ndarray of shape (points,)
        The points scored, and both curves there, centred.
    """

    method: str
    truth: str
    real_effect: bool
    slope: float | None
    true_slope: float | None
    size: float | None
    rmse: float
    wrong_sign_share: float | None
    coverage: float | None
    importance: float
    true_importance: float
    rank: int | None = None
    true_rank: int | None = None
    rank_swap: bool | None = None
    x: Any
    estimate: Floats
    true: Floats

    @property
    def slope_error(self) -> float | None:
        return None if self.slope is None or self.true_slope is None else abs(self.slope - self.true_slope)

    @property
    def size_error(self) -> float | None:
        return None if self.size is None else abs(self.size - 1)

    @property
    def wrong_sign(self) -> bool | None:
        # Rounding gives a flat curve no sign.
        return None if self.size is None else self.size < -1e-9

    def __repr__(self) -> str:
        size = "no true effect" if self.size is None else f"size {self.size:.3f}"
        return f"Score({self.method} against the true {self.truth}: {size}, rmse {self.rmse:.3g})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run(Frozen):
    """One feature under one fitted model.

    Attributes
    ----------
    correlation : float
        The feature's largest absolute correlation with another column.
    extrapolation : float or None
        The exact share of PD's evaluations off the data, where the scenario defines it.
    diagnosis : FeatureDiagnosis
        What `diagnose` said, without knowing the truth.
    scores : mapping of Score, by method
    """

    model: str
    rho: float | None
    seed: int
    feature: Label
    correlation: float
    extrapolation: float | None
    diagnosis: FeatureDiagnosis
    scores: Mapping[str, Score]

    def __repr__(self) -> str:
        return (
            f"Run({self.model}, rho={self.rho}, seed={self.seed}, {self.feature}: {self.diagnosis.verdict})"
        )


_RUN_COLUMNS = ("model", "rho", "seed", "feature")
_MEASURES = ("slope", "true_slope", "slope_error", "size", "size_error", "rmse", "wrong_sign")
_MORE_MEASURES = ("wrong_sign_share", "coverage", "importance", "true_importance", "rank", "true_rank")
_SCORE_COLUMNS = ("method", "truth", "real_effect", *_MEASURES, *_MORE_MEASURES, "rank_swap")
_PUBLISHED = ("model", "rho", "pd_slope", "ale_slope", "extrapolation", "pd_error", "ale_error")
_SHOWN_FOR_SLOPES = (
    _PUBLISHED,
    ("model", "rho", "pd_slope_low", "pd_slope_high", "ale_slope_low", "ale_slope_high", "sign_agreement"),
    (
        *("model", "rho", "structural_slope", "additive_slope", "reference_slope"),
        *("observational_slope", "marginal_slope", "observed_slope"),
    ),
)
_SHOWN_FOR_SIZES = (
    (
        "model",
        "rho",
        "feature",
        "pd_size",
        "ale_size",
        "additive_size",
        "reference_size",
        "pd_rmse",
        "ale_rmse",
    ),
    (
        "model",
        "rho",
        "feature",
        "sign_agreement",
        "pd_rank_swap",
        "ale_rank_swap",
        "reference_coverage",
        "reliable",
    ),
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Benchmark(Result):
    """The runs of one scenario: one per model, rho, seed and feature."""

    scenario: str
    description: str
    runs: tuple[Run, ...]

    def plot(
        self,
        features: Label | Sequence[Label] = None,
        *,
        against: str | None = None,
        model: str | None = None,
        rho: float | None = None,
        ax: "Axes | None" = None,
        language: str = "en",
    ) -> "Figure":
        """Draw how much of each true effect the curves recover.

        Parameters
        ----------
        features
            By default those with a real effect.
        against : {"rho", "extrapolation", "feature"}
            The first two show slopes, or sizes where the truth bends, with their range over the seeds;
            by default both are drawn. "feature" shows the curves themselves beside the truth, and is the
            default without several values of rho.
        model, rho
            Draw only these runs. The curves themselves are by default those of the last rho.
        ax : matplotlib Axes
            Draw a single panel there.
        language : {"en", "ja"}
        """
        from effectlens._plots.benchmark import plot_benchmark

        return plot_benchmark(self, features, against=against, model=model, rho=rho, ax=ax, language=language)

    def to_frame(self) -> pd.DataFrame:
        """A row per model, rho and feature, averaged over the seeds.

        `pd_error` and `ale_error` are mean absolute errors of the slope. `sign_agreement`, the wrong signs,
        the rank swaps and the four verdicts are shares of the seeds.
        """
        groups: dict[tuple[Any, ...], list[Run]] = {}
        for run in self.runs:
            groups.setdefault((run.model, run.rho, run.feature), []).append(run)
        frame = pd.DataFrame([_over_seeds(runs) for runs in groups.values()]).astype({"rho": float})
        return frame[[*_PUBLISHED, *frame.columns.drop(list(_PUBLISHED))]]

    def scores_frame(self) -> pd.DataFrame:
        """A row per run and method. `recommended` marks the curve that the diagnosis chose."""
        rows = [
            {name: getattr(run, name) for name in _RUN_COLUMNS}
            | {name: getattr(score, name) for name in _SCORE_COLUMNS}
            | {"verdict": run.diagnosis.verdict, "recommended": score.method == run.diagnosis.recommended}
            for run in self.runs
            for score in run.scores.values()
        ]
        types: dict[str, Any] = dict.fromkeys(("rho", *_MEASURES, *_MORE_MEASURES), float)
        types |= {"wrong_sign": "boolean", "rank_swap": "boolean", "rank": "Int64", "true_rank": "Int64"}
        return pd.DataFrame(rows).astype(types)

    def _tables(self) -> list[pd.DataFrame]:
        frame = self.to_frame()
        by_slope = frame["feature"].nunique() == 1 and all(is_straight(run) for run in self.runs)
        shown = _SHOWN_FOR_SLOPES if by_slope else _SHOWN_FOR_SIZES
        return [frame[list(columns)].dropna(axis=1, how="all") for columns in shown]

    def _summary(self) -> Summary:
        features, seeds = (
            tuple(dict.fromkeys(getattr(r, key) for r in self.runs)) for key in ("feature", "seed")
        )
        headline = text("benchmark.headline", scenario=self.scenario, features=features, seeds=len(seeds))
        notes = (*filter(None, [self.description]), text("benchmark.truths"))
        return Summary(headline, self._tables()[0], notes)

    def __repr__(self) -> str:
        headline, _, notes, _ = self._summary()
        tables = [table.to_string(**_FOUR_DECIMALS) for table in self._tables()]
        return "\n\n".join([headline, *tables, "\n".join(notes)])

    def _repr_html_(self) -> str:
        more = "".join(table.to_html(border=0, **_FOUR_DECIMALS) for table in self._tables()[1:])
        return super()._repr_html_().replace("<ul>", f"{more}<ul>", 1)


_FOUR_DECIMALS: dict[str, Any] = {
    "index": False,
    "na_rep": "",
    "float_format": "{:.4f}".format,
    "formatters": {"rho": str},
}


def is_straight(run: Run) -> bool:
    """Whether a slope says all about the feature's true PD and ALE."""
    truths = [run.scores[method] for method in ("pd", "ale") if method in run.scores]
    return all(
        truth.true_slope is not None
        and np.std(truth.true - truth.true_slope * truth.x) <= 0.02 * truth.true_importance + 1e-12
        for truth in truths
    )


def _over_seeds(runs: Sequence[Run]) -> dict[str, Any]:
    def over(method: str, name: str, reduce: Any = np.mean) -> float:
        return _reduced([getattr(run.scores.get(method), name, None) for run in runs], reduce)

    row: dict[str, Any] = {name: getattr(runs[0], name) for name in ("model", "rho", "feature")}
    row |= {"seeds": len(runs), "extrapolation": _reduced([run.extrapolation for run in runs])}
    for method in ("pd", "ale"):
        row |= {f"{method}_slope": over(method, "slope"), f"{method}_error": over(method, "slope_error")}
        row[f"{method}_slope_low"] = over(method, "slope", np.min)
        row[f"{method}_slope_high"] = over(method, "slope", np.max)
    row["sign_agreement"] = _reduced([_right_signs(run) for run in runs])
    row["structural_slope"] = over("pd", "true_slope")
    row["observational_slope"] = over("marginal", "true_slope")
    row |= {f"{m}_slope": over(m, "slope") for m in ("additive", "reference", "marginal", "observed")}
    row |= {f"{m}_size": over(m, "size") for m in ("pd", "ale", "additive", "reference")}
    for name in ("size_error", "rmse", "wrong_sign", "wrong_sign_share", "rank_swap", "coverage"):
        row |= {f"{method}_{name}": over(method, name) for method in ("pd", "ale", "reference")}
    row["estimated_extrapolation"] = _reduced([run.diagnosis.extrapolation for run in runs])
    return row | {word: _reduced([run.diagnosis.verdict == word for run in runs]) for word in VERDICTS}


def _right_signs(run: Run) -> bool | None:
    """Whether PD and ALE both go the way of their truth."""
    sizes = [getattr(run.scores.get(method), "size", None) for method in ("pd", "ale")]
    known = [size for size in sizes if size is not None]
    return min(known) > 1e-9 if known else None


def _reduced(values: Sequence[Any], reduce: Any = np.mean) -> float:
    known = [value for value in values if value is not None and not np.isnan(value)]
    return float(reduce(known)) if known else np.nan
