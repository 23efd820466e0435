"""How much each feature matters, give or take what."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import pandas as pd

from effectlens._results.contrasts import held_fixed
from effectlens._results.effects import find_feature
from effectlens._results.formatting import places_for, written
from effectlens._results.frozen import Frozen
from effectlens._results.result import StudyResult, Summary
from effectlens._results.together import Together
from effectlens._types import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Method: TypeAlias = Literal["effect", "permutation", "conditional", "drop"]

# How many entries are printed and drawn.
TOP = 15


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureImportance(Frozen):
    """The importance of one feature, or of a group as a whole.

    Attributes
    ----------
    features : tuple of columns
    estimate, lower, upper, p_value : float or None
        From the data, with the test of no effect at all; or the rise in mean loss, with the test of no rise.
        None without y; the notes give any other reason.
    model : float or None
        The model's. None without a model. A rise is that of the model itself, where `estimate` is of refits.
    members : tuple of FeatureImportance
        For a group, each of its features alone, with the others held fixed.
    """

    features: tuple[Label, ...]
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    model: float | None = None
    members: tuple["FeatureImportance", ...] = ()

    @property
    def feature(self) -> Label:
        """As the other results name it."""
        return self.features[0] if len(self.features) == 1 else Together(self.features)

    @property
    def size(self) -> float:
        """What it is ranked by: the estimate, or without one the model's number."""
        return (self.model or 0.0) if self.estimate is None else self.estimate


def in_order(entries: Iterable[FeatureImportance]) -> tuple[FeatureImportance, ...]:
    return tuple(sorted(entries, key=lambda entry: (-entry.size, entry.p_value or 1)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importance(StudyResult):
    """Which features matter most.

    Attributes
    ----------
    ranking : tuple of FeatureImportance
        The largest first. Every feature is in exactly one.
    method : {"effect", "permutation", "conditional", "drop"}
    loss : {"squared_error", "absolute_error", "log_loss", "poisson", "custom"} or None
        What rises, for the last three methods.
    baseline : float or None
        The mean loss from which it rises.
    refits : int
        If not 0, the estimates are from so many refits, each scored on the rows that it did not see.
    level : float
        Of the intervals.
    controls, not_controlled : tuples of columns
        As in `Contrasts`.
    """

    ranking: tuple[FeatureImportance, ...]
    method: Method = "effect"
    loss: str | None = None
    baseline: float | None = None
    refits: int = 0
    level: float = 0.95
    controls: tuple[Label, ...] | None = None
    not_controlled: tuple[Label, ...] = ()

    def entry(self, feature: Label) -> FeatureImportance:
        """One feature's own, even where it is ranked within a group; or with `together`, that group's."""
        found = {part.feature: part for entry in self.ranking for part in (entry, *entry.members)}
        within = {name: entry for entry in self.ranking for name in entry.features}
        if isinstance(feature, Together):
            same = (entry for entry in self.ranking if set(entry.features) == set(feature.members))
            feature = next((entry.feature for entry in same), feature)
        return (within | found)[find_feature(feature, tuple(within | found), self.columns)]

    @property
    def order(self) -> list[Label]:
        """Each entry's name, followed by those of its features."""
        names = (
            (entry.feature, *(part.feature for part in entry.members), *entry.features)
            for entry in self.ranking
        )
        return list(dict.fromkeys(name for some in names for name in some))

    def to_frame(self) -> pd.DataFrame:
        """A row per entry of the ranking."""
        numbers = ("estimate", "lower", "upper", "p_value", "model")
        frame = pd.DataFrame(
            [[getattr(entry, name) for name in numbers] for entry in self.ranking],
            columns=numbers,
            dtype=float,
        )
        frame.insert(0, "features", [", ".join(map(str, entry.features)) for entry in self.ranking])
        return frame

    def table(self, language: str = "en", top: int | None = None) -> pd.DataFrame:
        """All entries or the `top` as text, rounded to what the intervals allow, as for `to_latex`."""
        from effectlens._results.importance_table import as_table

        return as_table(self, language, top)

    def plot(self, top: int | None = TOP, *, ax: "Axes | None" = None, language: str = "en") -> "Figure":
        """A forest plot of the `top` entries: each estimate with its interval, and the model's number."""
        from effectlens._plots.importance import plot_importance

        return plot_importance(self, top, ax, language)

    def _summary_of_top(self, top: int | None) -> Summary:
        from effectlens._results.importance_table import footnotes, heading

        headline = f"{heading(self, 'en')}: {self.rows_used:,} rows"
        if self.baseline is not None:
            loss = written(self.baseline, max(places_for(self.baseline, 3), 0), minus="-")
            headline += f"\nWith nothing changed, the loss is {loss}."
        headline = "\n".join([headline, *held_fixed(self.controls, self.not_controlled)])
        left_out = "\n".join(footnotes(self, "en", top or TOP))
        return Summary(headline, self.table(top=top or TOP), self.notes, left_out)
