"""What a model predicts for chosen rows under other values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from effectlens._errors import unknown
from effectlens._messages import Message, message
from effectlens._results.curve import Curve, curves_to_frame
from effectlens._results.effects import Distribution, choose, find_feature
from effectlens._results.result import StudyResult, Summary
from effectlens._results.together import Together, members_of
from effectlens._types import Floats, Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_RANKING = (
    "row",
    "output",
    "feature",
    "value",
    "span",
    "lowest",
    "lowest_at",
    "highest",
    "highest_at",
    "moves_with",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WhatIf(StudyResult):
    """Each chosen row's curve along each feature, and its prediction under the changes.

    Attributes
    ----------
    rows : tuple of int
        Positions in X.
    values, changes : {feature: tuple}
        Each row's own value, and its new one. None is missing.
    actual, changed : ndarray of shape (rows, outputs)
        The predictions before and after the changes; the same if there are none.
    off_data : tuple of tuple
        For each row, the changed features whose new value real rows like it do not have.
    joints : {feature: together group}
        For a feature that other columns hold in place, the name of the curve along which they follow it.
    """

    rows: tuple[int, ...]
    curves: tuple[Curve, ...]
    distributions: tuple[Distribution, ...]
    values: Mapping[Label, tuple[Any, ...]]
    changes: Mapping[Label, tuple[Any, ...]]
    actual: Floats
    changed: Floats
    off_data: tuple[tuple[Label, ...], ...]
    joints: Mapping[Label, Together] = field(default_factory=dict)

    @cached_property
    def features(self) -> tuple[Label, ...]:
        """Those that can move the rows furthest, on average, come first."""
        spans: dict[Label, float] = {}
        for entry in self._ranked:
            spans[entry["feature"]] = spans.get(entry["feature"], 0.0) + entry["span"]
        return tuple(sorted(spans, key=lambda feature: -spans[feature]))

    @property
    def predictions(self) -> pd.DataFrame:
        """Per row and output: `actual`, `changed`, and whether the changed row is like a real one."""
        each = len(self.outputs)
        return pd.DataFrame(
            {
                "row": np.repeat(self.rows, each),
                "actual": self.actual.flatten(),
                "changed": self.changed.flatten(),
                "supported": np.repeat([not features for features in self.off_data], each),
                "output": list(self.outputs) * len(self.rows),
            }
        )

    @property
    def ranking(self) -> pd.DataFrame:
        """For each row and output, the features by how far they can move its prediction within the data.

        `lowest` and `highest` are taken over the row's own `value` and the supported points of its curve,
        and are reached at `lowest_at` and `highest_at`. `span` is their distance. `moves_with` has the
        columns that follow a feature which cannot move alone.
        """
        frame = pd.DataFrame(self._ranked, columns=list(_RANKING), dtype=object)
        return frame.astype({"row": int, "span": float, "lowest": float, "highest": float})

    def curve(self, row: int, feature: Label, *, output: Label = None) -> Curve:
        """The row's predictions over the feature's grid. `supported` is about this row."""
        if row not in self.rows:
            raise unknown("row", row, self.rows)
        output = choose("output", output, self.outputs)
        named = tuple(
            name for name in (*self.features, *self.joints.values()) if (row, output, name) in self._by_key
        )
        return self._by_key[row, output, find_feature(feature, named, self.columns)]

    def ranked_by(self, feature: Label, rows: Sequence[int]) -> Label:
        """The name of the curve that ranks a feature in all these rows."""
        joint = self.joints.get(feature)
        return joint if all((row, self.outputs[0], joint) in self._by_key for row in rows) else feature

    def plot(
        self,
        features: Label | Sequence[Label] = None,
        *,
        rows: int | Sequence[int] | None = None,
        output: Label = None,
        ax: "Axes | None" = None,
        label: str | None = None,
        color: Any = None,
        language: str = "en",
    ) -> "Figure":
        """Draw a panel per feature, with a curve per row. The other options are those of `Effects.plot`."""
        from effectlens._plots.what_if import plot_what_if

        return plot_what_if(self, features, rows, output, ax, label, color, language)

    def to_frame(self) -> pd.DataFrame:
        """A row per point of each curve: `row`, `feature`, `output`, `x`, `estimate` and `supported`."""
        frame = curves_to_frame(self.curves)
        sizes = [len(c.x) + (c.missing is not None and c.kind != "category") for c in self.curves]
        frame["row"] = np.repeat([_row_of(curve) for curve in self.curves], sizes)
        return frame[["row", "feature", "output", "x", "estimate", "supported"]]

    @cached_property
    def _by_key(self) -> dict[tuple[int, Label, Label], Curve]:
        return {(_row_of(curve), curve.output, curve.feature): curve for curve in self.curves}

    @cached_property
    def _ranked(self) -> list[dict[str, Any]]:
        place_of = {row: place for place, row in enumerate(self.rows)}
        entries: list[dict[str, Any]] = []
        for row, output, feature in (key for key in self._by_key if key[2] not in self.joints.values()):
            curve = self._by_key[row, output, self.ranked_by(feature, [row])]
            leader, *followers = members_of(curve.feature)
            value = self.values[leader][place_of[row]]
            actual = self.actual[place_of[row], self.outputs.index(output)]
            heights = np.append(actual, curve.estimate[curve.supported])
            # Sums of trees differ in their last digits, which is no move.
            heights[np.isclose(heights, actual, rtol=1e-12, atol=0)] = actual
            x = [value, *pd.Series(curve.x[curve.supported], dtype=curve.x.dtype)]
            low, high = int(heights.argmin()), int(heights.argmax())
            reach = (heights[high] - heights[low], heights[low], x[low], heights[high], x[high])
            entries.append(
                dict(zip(_RANKING, (row, output, feature, value, *reach, tuple(followers)), strict=True))
            )
        return sorted(
            entries, key=lambda e: (place_of[e["row"]], self.outputs.index(e["output"]), -e["span"])
        )

    def _summary(self) -> Summary:
        table = self.ranking
        for name in ("value", "lowest_at", "highest_at"):
            table[name] = [str(_brief(value)) for value in table[name]]
        followers = [", ".join(map(str, names)) for names in table.pop("moves_with")]
        table = table.assign(moves_with=followers) if any(followers) else table
        one = len(self.outputs) == 1
        headline = f"How far each feature can move {self._subject}{self._of_output}, within the data"
        outcomes = [outcome(self, row, output) for row in self.rows for output in self.outputs]
        return Summary(headline, table.drop(columns=["output"] if one else []), (*outcomes, *self.notes))


def outcome(result: WhatIf, row: int, output: Label) -> Message:
    """The row's prediction in a sentence, with what the changes make of it."""
    place, column = result.rows.index(row), result.outputs.index(output)
    before, after = result.actual[place, column], result.changed[place, column]
    who = message("what_if.row", row=row)
    if len(result.outputs) > 1:
        who = message("what_if.row_output", row=row, output=output)
    if not result.changes:
        return message("what_if.unchanged", who=who, actual=_brief(before))
    changes = tuple(
        message(
            "what_if.change", feature=name, old=_brief(result.values[name][place]), new=_brief(new[place])
        )
        for name, new in result.changes.items()
    )
    off = result.off_data[place]
    return message(
        "what_if.changed",
        who=who,
        changes=changes,
        actual=_brief(before),
        changed=_brief(after),
        support=message("what_if.off_data", features=off) if off else message("what_if.on_data"),
    )


def _row_of(curve: Curve) -> int:
    assert curve.rows is not None
    return int(curve.rows[0])


def _brief(value: Any) -> str:
    if value is None:
        return message("plots.missing")
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"
    return str(value).removesuffix(" 00:00:00")
