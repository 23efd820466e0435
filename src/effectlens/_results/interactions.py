"""How much features and pairs interact."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from effectlens._errors import InputError, unknown
from effectlens._messages import message
from effectlens._results.effects import choose, chosen_outputs, find_feature
from effectlens._results.frozen import Frozen
from effectlens._results.result import StudyResult, Summary
from effectlens._types import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MEASURES = ("h_raw", "h", "ale")


@dataclass(frozen=True, eq=False, kw_only=True)
class Interaction(Frozen):
    """One feature with all the others, or one pair, for one output.

    Attributes
    ----------
    features : tuple
        One name or two.
    h_raw : float
        The standard deviation over the rows of what PD cannot add up, in the units of the prediction.
    h : float
        Friedman's H (not its square): `h_raw` over the standard deviation of the prediction, or for a pair
        of their joint PD. It can be large for a pair that hardly matters, and above 1 under dependence.
    ale : float or None
        For a pair, the standard deviation over the rows of its second-order ALE. Compare it with `h_raw`.
    disagree : bool or None
        For a pair: one of `h_raw` and `ale` is over twice the other, and a feature depends on other columns.
    """

    features: tuple[Label, ...]
    output: Label
    h_raw: float
    h: float
    ale: float | None = None
    disagree: bool | None = None

    @property
    def title(self) -> str:
        first, *second = self.features
        return message("pairs.pair", first=first, second=second[0]) if second else str(first)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Interactions(StudyResult):
    """Interaction strengths of features, and of the pairs that were measured.

    Attributes
    ----------
    entries : tuple of Interaction
    outputs, quantity, engine, engine_reason, rows_used, notes
        As in `Effects`.
    """

    entries: tuple[Interaction, ...]

    @cached_property
    def features(self) -> tuple[Label, ...]:
        return tuple(dict.fromkeys(name for entry in self.entries for name in entry.features))

    @cached_property
    def _by_key(self) -> dict[tuple[frozenset[Label], Label], Interaction]:
        return {(frozenset(entry.features), entry.output): entry for entry in self.entries}

    def strength(self, a: Label, b: Label = None, *, measure: str = "h_raw", output: Label = None) -> float:
        """How much `a` interacts with `b`, in either order; without `b`, with all other features.

        Parameters
        ----------
        measure : {"h_raw", "h", "ale"}
            See `Interaction`. The default is in the units of the prediction, and ranks the pairs.
        output : class or target
            Needed when there are several.
        """
        if measure not in _MEASURES:
            raise unknown("measure", measure, _MEASURES)
        names = tuple(
            find_feature(name, self.features, self.columns) for name in ((a,) if b is None else (a, b))
        )
        if len(set(names)) < len(names) or (b is None and measure == "ale"):
            raise InputError(
                f"Expected two different features for the {measure!r} of a pair, got {a!r} and {b!r}."
            )
        output = choose("output", output, self.outputs)
        if (entry := self._by_key.get((frozenset(names), output))) is not None:
            return float(getattr(entry, measure))
        if any(self._by_key[frozenset([name]), output].h_raw == 0 for name in names):
            # A feature that interacts with nothing needs no measuring.
            return 0.0
        raise InputError(
            f"The pair {names!r} was not among those measured. "
            f"Ask for it with effectlens.interactions(model, X, [{names!r}])."
        )

    def top_pairs(self, k: int = 10, *, output: Label = None) -> list[tuple[Label, ...]]:
        """The `k` pairs with the largest raw H, strongest first, ready to be `features` of `effects`.

        With several outputs and none chosen, a pair counts with its largest.
        """
        if not isinstance(k, int | np.integer) or k < 0:
            raise InputError(f"Expected k as a whole number of at least 0, got {k!r:.60}.")
        return list(dict.fromkeys(entry.features for entry in ranked_entries(self, 2, output)))[:k]

    def plot(
        self, k: int = 10, *, output: Label = None, ax: "Axes | None" = None, language: str = "en"
    ) -> "Figure":
        """Draw the strongest features and pairs as ranked bars.

        Parameters
        ----------
        k : int
            The most bars in a panel.
        output : class or target
            Draw only this one.
        ax : matplotlib Axes
            Draw the pairs alone there.
        language : {"en", "ja"}
        """
        from effectlens._plots.interactions import plot_interactions

        return plot_interactions(self, k, output, ax, language)

    def to_frame(self) -> pd.DataFrame:
        """A row per pair, then per feature, strongest first. `feature2` is empty for a feature."""
        entries = [*ranked_entries(self, 2), *ranked_entries(self, 1)]
        labels = {
            "feature": [entry.features[0] for entry in entries],
            "feature2": [(*entry.features, None)[1] for entry in entries],
            "output": [entry.output for entry in entries],
        }
        frame = pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in labels.items()})
        for name in _MEASURES:
            frame[name] = np.array([getattr(entry, name) for entry in entries], dtype=float)
        return frame.assign(disagree=pd.array([entry.disagree for entry in entries], dtype="boolean"))

    def _summary(self) -> Summary:
        frame = self.to_frame()
        frame["feature2"] = ["(all others)" if name is None else str(name) for name in frame["feature2"]]
        frame["disagree"] = np.where(frame["disagree"].fillna(False), "yes", "")
        frame = frame.rename(columns={"feature2": "with"}).drop(columns=["output"] * (len(self.outputs) == 1))
        headline = f"Interactions in {self._subject}: {self.rows_used:,} rows, {self.engine} engine"
        return Summary(headline, frame, self.notes)


def ranked_entries(result: Interactions, size: int, output: Label = None) -> list[Interaction]:
    """The entries of `size` features, by falling raw H."""
    outputs = chosen_outputs(result.outputs, output)
    chosen = (entry for entry in result.entries if len(entry.features) == size and entry.output in outputs)
    return sorted(chosen, key=lambda entry: -entry.h_raw)
