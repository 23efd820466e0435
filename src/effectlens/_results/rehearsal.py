"""How much of a known effect PD and ALE recover, on the user's own rows and kind of model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from effectlens._messages import text
from effectlens._results.curve import Curve
from effectlens._results.effects import choose, find_feature
from effectlens._results.frozen import Frozen
from effectlens._results.result import Result, Summary
from effectlens._types import Floats, Label, Quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

METHODS = ("pd", "ale")
_FRAME_COLUMNS = ("feature", "output", "method", "recovery", "low", "high", "importance")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recovery(Frozen):
    """One feature, output and method.

    Attributes
    ----------
    sizes : ndarray of shape (refits,)
        Each refit's curve as a share of the truth. NaN where the truth has no effect to recover.
    recovery, low, high : float
        Their mean, lowest and highest.
    importance : float
        The true curve's standard deviation over the rows.
    truth, curves : Curve, and a tuple of them
        The same method on the reference fit, and on each refit.
    """

    feature: Label
    output: Label
    method: str
    sizes: Floats
    importance: float
    truth: Curve
    curves: tuple[Curve, ...]

    @property
    def recovery(self) -> float:
        return float(self.sizes.mean())

    @property
    def low(self) -> float:
        return float(self.sizes.min())

    @property
    def high(self) -> float:
        return float(self.sizes.max())

    def __repr__(self) -> str:
        return (
            f"Recovery({self.feature}, {self.method}: {self.recovery:.2f}, {self.low:.2f} to {self.high:.2f})"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rehearsal(Result):
    """The share of each true effect that the curves of refitted models show.

    Attributes
    ----------
    entries : tuple of Recovery
    reference_explained : mapping by output
        The share of the real target's variance, or deviance, that the stand-in truth explains.
    """

    entries: tuple[Recovery, ...]
    columns: tuple[Label, ...]
    quantity: Quantity
    rows_used: int
    reference_explained: Mapping[Label, float]
    notes: tuple[str, ...] = ()

    @cached_property
    def features(self) -> tuple[Label, ...]:
        return tuple(dict.fromkeys(entry.feature for entry in self.entries))

    @property
    def outputs(self) -> tuple[Label, ...]:
        return tuple(self.reference_explained)

    @property
    def n_refits(self) -> int:
        return len(self.entries[0].sizes)

    def entry(self, feature: Label, method: str, *, output: Label = None) -> Recovery:
        """Each refit's size and curve. `method` is "pd" or "ale"."""
        feature, output = (
            find_feature(feature, self.features, self.columns),
            choose("output", output, self.outputs),
        )
        key = (feature, choose("method", method, METHODS), output)
        return next(entry for entry in self.entries if (entry.feature, entry.method, entry.output) == key)

    def recovery(self, feature: Label, method: str, *, output: Label = None) -> float:
        """The mean share of the true size: 1 is all of it. NaN if the truth has no effect to recover."""
        return self.entry(feature, method, output=output).recovery

    def recovery_range(self, feature: Label, method: str, *, output: Label = None) -> tuple[float, float]:
        """The lowest and highest share over the refits."""
        entry = self.entry(feature, method, output=output)
        return entry.low, entry.high

    def plot(
        self,
        features: Label | Sequence[Label] = None,
        *,
        output: Label = None,
        ax: "Axes | None" = None,
        language: str = "en",
    ) -> "Figure":
        """Draw each feature's recovery and its range, the largest effect first, in a panel per output."""
        from effectlens._plots.rehearsal import plot_rehearsal

        return plot_rehearsal(self, features, output=output, ax=ax, language=language)

    def to_frame(self) -> pd.DataFrame:
        """A row per feature, output and method."""
        return pd.DataFrame(
            [{name: getattr(entry, name) for name in _FRAME_COLUMNS} for entry in self.entries]
        )

    def _summary(self) -> Summary:
        rows: dict[tuple[Label, Label], dict[str, object]] = {}
        for entry in self.entries:
            names = {"feature": entry.feature} | ({"output": entry.output} if len(self.outputs) > 1 else {})
            row = rows.setdefault((entry.feature, entry.output), {**names, "importance": entry.importance})
            known = not math.isnan(entry.recovery)
            row[entry.method] = f"{entry.recovery:.2f} ({entry.low:.2f} to {entry.high:.2f})" if known else ""
        table = pd.DataFrame(list(rows.values())).sort_values("importance", ascending=False, kind="stable")
        # So that a feature which the model ignores shows 0.
        table["importance"] = table["importance"].mask(
            table["importance"] < 1e-12 * table["importance"].max(), 0.0
        )
        headline = text("benchmark.rehearsal", rows=self.rows_used, refits=self.n_refits)
        return Summary(headline, table, self.notes)
