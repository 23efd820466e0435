"""How much each feature matters, give or take what."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import pandas as pd

from effectlens._results.contrasts import held_fixed
from effectlens._results.effects import find_feature
from effectlens._results.frozen import Frozen
from effectlens._results.result import StudyResult
from effectlens._results.together import Together
from effectlens._types import Label

Method: TypeAlias = Literal["effect", "permutation", "conditional", "drop"]


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureImportance(Frozen):
    """The importance of one feature, or of a group as a whole.

    Attributes
    ----------
    features : tuple of columns
    estimate, lower, upper, p_value : float or None
        From the data, with the test of no effect at all. None without y; the notes give any other reason.
    model : float or None
        The model's. None without a model.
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


def in_order(entries: Iterable[FeatureImportance]) -> tuple[FeatureImportance, ...]:
    """The largest first: by the data's number, or without one by the model's."""

    def key(entry: FeatureImportance) -> tuple[float, float]:
        return -((entry.model or 0) if entry.estimate is None else entry.estimate), entry.p_value or 1

    return tuple(sorted(entries, key=key))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importance(StudyResult):
    """Which features matter most.

    Attributes
    ----------
    ranking : tuple of FeatureImportance
        The largest first. Every feature is in exactly one.
    method : {"effect", "permutation", "conditional", "drop"}
    level : float
        Of the intervals.
    controls, not_controlled : tuples of columns
        As in `Contrasts`.
    """

    ranking: tuple[FeatureImportance, ...]
    method: Method = "effect"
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

    def _summary(self) -> tuple[str, pd.DataFrame, tuple[str, ...]]:
        headline = f"Importance for {self._subject}{self._of_output}: {self.rows_used:,} rows"
        headline = "\n".join([headline, *held_fixed(self.controls, self.not_controlled)])
        return headline, self.to_frame().dropna(axis=1, how="all"), self.notes
