"""Data whose true function is known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError, unknown
from effectlens._problem.options import one_of, whole_number
from effectlens._types import Floats, Label

TRUTHS = ("pd", "ale", "marginal")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scenario:
    """A way to draw a table, and the true function behind its target.

    Parameters
    ----------
    name, description : str
    draw : callable
        `draw(rng, rows)` returns a pandas DataFrame, using only the NumPy generator `rng` for chance. With
        `rho` it is called as `draw(rng, rows, rho)`. Categories need the `category` dtype.
    function : callable
        `function(X)` returns each row's mean target; with `binary`, the probability of a 1. It must also
        answer for combinations of values that `draw` never makes.
    noise : float or callable
        The standard deviation of normal noise, or `noise(rng, X)`, which returns the errors. A binary target
        has only that of its coin flips.
    binary : bool
    rows : int
    rho : sequence of float
        Strengths of dependence, between -1 and 1. Each is run with every seed and model.
    held_out : float
        The share of rows kept from training, on which the curves are then drawn. With 0, models are fitted
        and explained on all rows.
    features : sequence of names or None
        The features to score; by default all.
    models : sequence of str
        The models that `run` fits unless it is given others.
    closed_forms : {(feature, "pd" | "ale" | "marginal"): callable}
        True curves as `curve(x, rho)`, in place of Monte Carlo on `function`.
    off_data : {feature: callable}
        `off_data(value, X, rho)` is True for the rows that leave the data when the feature takes `value`.
        It gives the exact extrapolation share.
    """

    name: str
    description: str = ""
    draw: Callable[..., pd.DataFrame]
    function: Callable[[pd.DataFrame], Any]
    noise: float | Callable[[np.random.Generator, pd.DataFrame], Any] = 1.0
    binary: bool = False
    rows: int = 2000
    rho: Sequence[float] = ()
    held_out: float = 0.0
    features: Sequence[Label] | None = None
    models: Sequence[str] = ("hist-boosting", "linear", "true-function")
    closed_forms: Mapping[tuple[Label, str], Callable[[Any, Any], Any]] = field(default_factory=dict)
    off_data: Mapping[Label, Callable[[Any, pd.DataFrame, Any], Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("draw", "function"):
            if not callable(getattr(self, name)):
                raise InputError(f"Expected {name} as a function, got {getattr(self, name)!r:.60}.")
        if not callable(self.noise) and not (_is_finite(self.noise) and self.noise >= 0):
            raise InputError(
                f"Expected noise as a standard deviation or a function of (rng, X), got {self.noise!r:.60}."
            )
        whole_number("rows", self.rows, 10)
        if not (_is_finite(self.held_out) and 0 <= self.held_out < 1):
            raise InputError(f"Expected held_out as a share from 0 to below 1, got {self.held_out!r:.60}.")
        if round(self.held_out * self.rows) >= self.rows:
            raise InputError(f"held_out={self.held_out} leaves none of the {self.rows} rows for training.")
        strengths: list[Any] = list(self.rho) if np.ndim(self.rho) else [self.rho]
        if not all(_is_finite(strength) and -1 < strength < 1 for strength in strengths):
            raise InputError(f"Expected rho as a list of numbers between -1 and 1, got {self.rho!r:.60}.")
        object.__setattr__(self, "rho", tuple(dict.fromkeys(map(float, strengths))))
        for key in self.closed_forms:
            one_of("truth in closed_forms", key[-1], TRUTHS)

    def sample(self, seed: int = 0, rho: float | None = None) -> tuple[pd.DataFrame, pd.Series]:
        """The table and target of the runs with this seed and `rho`."""
        rng = np.random.default_rng(seed)
        X = self._table(rng, self.rows, rho)
        mean = self._mean(X)
        if self.binary:
            return X, pd.Series((rng.random(len(X)) < mean).astype(int), name="y")
        errors = self.noise(rng, X) if callable(self.noise) else self.noise * rng.standard_normal(len(X))
        return X, pd.Series(mean + self._per_row(errors, "noise", len(X)), name="y")

    def _table(self, rng: np.random.Generator, rows: int, rho: float | None) -> pd.DataFrame:
        if (rho is None) == bool(self.rho):
            expected = f"needs rho=, such as {self.rho[-1]}" if self.rho else "has no rho"
            raise InputError(f"The scenario {self.name!r} {expected}.")
        X = self.draw(rng, rows) if rho is None else self.draw(rng, rows, rho)
        if not isinstance(X, pd.DataFrame) or len(X) != rows:
            came = f"{len(X):,} rows" if isinstance(X, pd.DataFrame) else f"a {type(X).__name__}"
            raise InputError(f"draw of {self.name!r} must return a DataFrame of {rows:,} rows, not {came}.")
        for name, dtype in X.dtypes.items():
            if dtype.kind not in "iufb" and not isinstance(dtype, pd.CategoricalDtype):
                raise InputError(
                    f"draw of {self.name!r} gave {name!r} the dtype {dtype}. Use numbers or pd.Categorical."
                )
        for name in (*(key[0] for key in self.closed_forms), *self.off_data):
            if name not in X:
                raise unknown("feature in closed_forms or off_data", name, X.columns)
        return X.reset_index(drop=True)

    def _mean(self, X: pd.DataFrame) -> Floats:
        mean = self._per_row(self.function(X), "function", len(X))
        if self.binary and (mean.min() < 0 or mean.max() > 1):
            raise InputError(f"{self.name!r} is binary, so its function must return probabilities.")
        return mean

    def _per_row(self, values: Any, source: str, rows: int) -> Floats:
        values = np.asarray(values, dtype=float)
        if values.shape != (rows,) or not np.isfinite(values).all():
            came = "missing or infinite values" if values.shape == (rows,) else f"the shape {values.shape}"
            raise InputError(f"{source} of {self.name!r} must return a finite number per row, not {came}.")
        return values

    def __repr__(self) -> str:
        return (
            f"Scenario({self.name!r}: {self.description})" if self.description else f"Scenario({self.name!r})"
        )


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))
