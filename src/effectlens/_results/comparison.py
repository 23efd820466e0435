"""Several models' curves on the same points, and which of them the data favour."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import pandas as pd

from effectlens._errors import listing, unknown
from effectlens._files import write_atomically
from effectlens._messages import LANGUAGES
from effectlens._results.curve import Curve, curves_to_frame
from effectlens._results.effects import Effects, choose, find_feature
from effectlens._results.frozen import Frozen
from effectlens._results.report import is_page
from effectlens._results.result import StudyResult
from effectlens._types import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureComparison(Frozen):
    """How the models differ in one feature, for one output.

    Attributes
    ----------
    disagreement : float
        The root mean square gap over the rows between the centred curves of the two models that are furthest
        apart, in the units of the curves. `furthest` names those.
    sizes : {name: float}
        The standard deviation of each model's curve over the rows.
    behind : tuple or None
        The models that the data put behind another. None where the data were not asked, or cannot answer.
    closest : name or None
        The model that the data put ahead of every other.
    """

    feature: Label
    output: Label
    disagreement: float
    furthest: tuple[Label, Label]
    sizes: Mapping[Label, float]
    behind: tuple[Label, ...] | None = None
    closest: Label = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(StudyResult):
    """Each model's curves, with the features on which the models disagree most first.

    Attributes
    ----------
    effects : {name: Effects}
        The models of a list are named by their positions, and `named` is then False.
    entries : tuple of FeatureComparison
    method : {"ale", "pd"}
        The curve on which the models are measured.
    model_types : {name: str}
    """

    effects: Mapping[Label, Effects]
    entries: tuple[FeatureComparison, ...]
    named: bool
    method: str
    model_types: Mapping[Label, str]
    language: str = "en"
    data_name: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language not in LANGUAGES:
            raise ValueError(f"unknown language {self.language!r:.40}")

    @property
    def names(self) -> tuple[Label, ...]:
        return tuple(self.effects)

    @cached_property
    def features(self) -> tuple[Label, ...]:
        return tuple(dict.fromkeys(entry.feature for entry in self.entries))

    @property
    def disagreement(self) -> Mapping[Label, float]:
        """By feature, largest first. With several outputs, it is the largest of theirs."""
        largest = dict.fromkeys(self.features, 0.0)
        for entry in self.entries:
            largest[entry.feature] = max(largest[entry.feature], entry.disagreement)
        return MappingProxyType(largest)

    def feature(self, feature: Label, *, output: Label = None) -> FeatureComparison:
        key = find_feature(feature, self.features, self.columns), choose("output", output, self.outputs)
        return next(entry for entry in self.entries if (entry.feature, entry.output) == key)

    def curve(self, name: Label, feature: Label, method: str, *, output: Label = None) -> Curve:
        """One model's curve. That of a feature which the model does not use is flat."""
        return self.effects[self._name(name)].curve(feature, method, output=output)

    def _name(self, name: Label) -> Label:
        if name not in self.names:
            raise unknown("model", name, self.names)
        return name

    def plot(
        self,
        features: Label | Sequence[Label] = None,
        *,
        method: str | None = None,
        output: Label = None,
        ax: "Axes | None" = None,
        units: str = "link",
        language: str | None = None,
    ) -> "Figure":
        """A panel per feature, with a curve per model, or a list's mean and range.

        `method` is by default the one that ranks the features. The other options are those of `Effects.plot`.
        """
        from effectlens._plots.comparison import plot_comparison

        language = self.language if language is None else language
        return plot_comparison(self, features, method or self.method, output, ax, units, language)

    def to_frame(self) -> pd.DataFrame:
        """A row per point: `model`, then the columns of `Effects.to_frame`."""
        frames = [curves_to_frame(own.curves).assign(model=name) for name, own in self.effects.items()]
        frame = pd.concat(frames, ignore_index=True)
        return frame[["model", *frame.columns[:-1]]]

    def to_html(self) -> str:
        """The page: one document that needs no other file and no network."""
        from effectlens._report.comparison import render

        return render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page as `.html`, or use any suffix of the other results."""
        if is_page(path):
            write_atomically(path, self.to_html())
        else:
            super().save(path)

    def _summary(self) -> tuple[str, pd.DataFrame, tuple[str, ...]]:
        rows = []
        for entry in self.entries:
            row: dict[str, Any] = {"feature": str(entry.feature)}
            row |= {"output": str(entry.output)} if len(self.outputs) > 1 else {}
            row["disagreement"] = entry.disagreement
            if self.named:
                row |= {f"size in {name}": size for name, size in entry.sizes.items()}
            else:
                row |= {"least size": min(entry.sizes.values()), "most size": max(entry.sizes.values())}
            rows.append(row)
        models = listing(self.names) if self.named else f"{len(self.names)} models"
        headline = (
            f"Comparison of {models} on {self._subject}, by {self.method.upper()}: {self.rows_used:,} rows"
        )
        return headline, pd.DataFrame(rows), self.notes
