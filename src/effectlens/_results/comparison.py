"""Several models' curves on the same points, and which of them the data favour."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import pandas as pd

from effectlens._errors import InputError, listing, unknown
from effectlens._messages import Message, text
from effectlens._results.contrast_table import as_table, number_texts
from effectlens._results.contrasts import Contrast, Contrasts
from effectlens._results.curve import Curve, curves_to_frame
from effectlens._results.effects import Effects, choose, find_feature
from effectlens._results.frozen import Frozen
from effectlens._results.importance import Importance
from effectlens._results.result import PageResult, StudyResult, Summary
from effectlens._results.top import EVERY, top_contrasts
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
    at_missing : {name: float} or None
        For a number with gaps, each curve's height when it is missing. ALE borrows it from PD.
    behind : tuple or None
        The models that the data put behind another. None where the data were not asked, or cannot answer.
    closest : name or None
        The model that the data put ahead of every other.
    reference : Curve or None
        The curve that the data support.
    widest_at : tuple
        The one value at which those two are furthest apart, tails and rare levels aside; None is missing.
        Empty if they agree.
    """

    feature: Label
    output: Label
    disagreement: float
    furthest: tuple[Label, Label]
    sizes: Mapping[Label, float]
    at_missing: Mapping[Label, float] | None = None
    behind: tuple[Label, ...] | None = None
    closest: Label = None
    reference: Curve | None = None
    widest_at: tuple[Any, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(PageResult, StudyResult):
    """Each model's curves, with the features on which the models disagree most first.

    Attributes
    ----------
    effects : {name: Effects}
        The models of a list are named by their positions, and `named` is then False.
    entries : tuple of FeatureComparison
    method : {"ale", "pd"}
        The curve on which the models are measured.
    model_types : {name: str}
    contrasts : {name: Contrasts} or None
        With `y`: each model's contrasts, all beside the same estimates from the data.
    importance : Importance or None
        With `y`: the data's. It sets the order of the contrasts, and of the page.
    fewest_rows : int or None
        As in `Report`.
    """

    effects: Mapping[Label, Effects]
    entries: tuple[FeatureComparison, ...]
    named: bool
    method: str
    model_types: Mapping[Label, str]
    contrasts: Mapping[Label, Contrasts] | None = None
    language: str = "en"
    data_name: str | None = None
    fewest_rows: int | None = None
    importance: Importance | None = None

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
        if name not in self.names:
            raise unknown("model", name, self.names)
        return self.effects[name].curve(feature, method, output=output)

    def closest(self, feature: Label, *, output: Label = None) -> Label:
        """The name of the model whose curve the data favour, or None if they cannot tell.

        In a list the name is a position, so test the answer with `is None`.
        """
        self._with_data()
        return self.feature(feature, output=output).closest

    def table(self, language: str | None = None) -> pd.DataFrame:
        """The data's contrasts and each model's, as text rounded to what the intervals allow."""
        return self._table(self.language if language is None else language, EVERY)[0]

    def _table(self, language: str, top: int | None) -> tuple[pd.DataFrame, Message | None]:
        """With the sentence on what it leaves out."""
        first = self._with_data()[self.names[0]]
        shown, left_out = top_contrasts(first, top)
        table = as_table(first, language, shown, with_rows=top != EVERY)
        dropped = [text(f"contrasts.column_{name}", language) for name in ("p", "robustness", "model")]
        table = table.drop(columns=dropped, errors="ignore")
        by_row = [number_texts(entry, self.model_numbers(entry)) for entry in shown]
        for place, name in enumerate(self.names):
            texts = [row[place] for row in by_row]
            title = str(name) if self.named else text("compare.position", language, position=name)
            table.insert(table.shape[1], title, texts, allow_duplicates=True)
        return table, left_out

    def model_numbers(self, contrast: Contrast) -> list[float | None]:
        """Each model's number for a contrast that one of them has."""
        return [numbers.get(_move(contrast)) for numbers in self._numbers_by_move]

    @cached_property
    def _numbers_by_move(self) -> list[dict[tuple[Any, ...], float | None]]:
        return [
            {_move(entry): entry.model for entry in contrasts.entries}
            for contrasts in self._with_data().values()
        ]

    @property
    def _held_fixed(self) -> tuple[str, ...]:
        return self.contrasts[self.names[0]]._held_fixed if self.contrasts else ()

    def _with_data(self) -> Mapping[Label, Contrasts]:
        if self.contrasts is None:
            raise InputError("The data were not asked. Pass the target to compare as y=.")
        return self.contrasts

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
        frames = [
            curves_to_frame(effects.curves).assign(model=name) for name, effects in self.effects.items()
        ]
        frame = pd.concat(frames, ignore_index=True)
        return frame[["model", *frame.columns[:-1]]]

    def to_html(self) -> str:
        """The page: one document that needs no other file and no network."""
        from effectlens._report.comparison import render

        return render(self)

    def _summary(self) -> Summary:
        rows = []
        for entry in self.entries:
            row: dict[str, Any] = {"feature": str(entry.feature)}
            row |= {"output": str(entry.output)} if len(self.outputs) > 1 else {}
            row["disagreement"] = entry.disagreement
            if self.named:
                row |= {f"size in {name}": size for name, size in entry.sizes.items()}
            else:
                row |= {"least size": min(entry.sizes.values()), "most size": max(entry.sizes.values())}
            if self.contrasts is not None:
                row["the data favour"] = self._favoured(entry)
            rows.append(row)
        models = listing(self.names) if self.named else f"{len(self.names)} models"
        subject = self._subject + self._of_output
        headline = f"Comparison of {models} on {subject}, by {self.method.upper()}: {self.rows_used:,} rows"
        return Summary("\n".join([headline, *self._held_fixed]), pd.DataFrame(rows), self.notes)

    def _favoured(self, entry: FeatureComparison) -> str:
        if entry.closest is not None:
            return str(entry.closest)
        if entry.behind:
            return f"not {', '.join(map(str, entry.behind))}"
        return "(no estimate)" if entry.behind is None else "(cannot tell)"


def _move(contrast: Contrast) -> tuple[Any, ...]:
    return contrast.feature, contrast.output, contrast.move, contrast.start, contrast.end
