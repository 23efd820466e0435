"""The numbers behind a chart, as the page's table and as CSV."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from effectlens._plots.forest import Estimates
from effectlens._plots.heights import Panel
from effectlens._plots.pairs import cells_of
from effectlens._plots.style import MODEL, Theme
from effectlens._plots.text import label_text
from effectlens._report.wording import as_text, say
from effectlens._results.csv_export import to_csv
from effectlens._results.curve import Curve
from effectlens._results.effects import Distribution
from effectlens._results.formatting import places_for, value_texts, written
from effectlens._results.together import members_of
from effectlens._types import Floats


@dataclass
class Sheet:
    """Filled column by column. The table rounds, and the CSV does not."""

    # What the numbers are of.
    title: str
    language: str
    headings: list[str] = field(default_factory=list)
    # By column: each row's text, and the interval that goes with it.
    columns: list[list[tuple[str, str]]] = field(default_factory=list)
    # The columns that name a row come first.
    n_labels: int = 0
    _exact: list[tuple[str, Sequence[Any]]] = field(default_factory=list)

    def add_labels(self, heading: str, texts: Sequence[str], exact: Sequence[Any] | None = None) -> None:
        self.n_labels += 1
        self._add(heading, [(label, "") for label in texts], texts if exact is None else exact)

    def add_counts(self, counts: Sequence[int | None]) -> None:
        self._add(
            say("column_rows"), [("" if count is None else f"{count:,}", "") for count in counts], counts
        )

    def add_numbers(
        self, heading: str, numbers: Estimates | Floats, places: Sequence[int] | int = 0, *, sign: bool = True
    ) -> None:
        """With their intervals, if they have any."""
        series = numbers if isinstance(numbers, Estimates) else Estimates.exact(heading, MODEL, numbers)
        values, lower, upper = series.values, series.lower, series.upper
        if np.isnan(values).all():
            return
        cells: list[tuple[str, str]] = []
        for digits, *row in zip(np.broadcast_to(places, len(values)), values, lower, upper, strict=True):
            value, low, high = (written(number, int(digits), sign=sign) for number in row)
            cells.append((value, value and low and say("range", low=low, high=high)))
        self._add(heading, cells, values.tolist())
        if not np.isnan(lower).all():
            ends = (("column_lower", lower), ("column_upper", upper))
            self._exact += [(say(key, name=heading), end.tolist()) for key, end in ends]

    def _add(self, heading: str, cells: list[tuple[str, str]], exact: Sequence[Any]) -> None:
        self.headings.append(heading)
        self.columns.append(cells)
        self._exact.append((heading, exact))

    @property
    def rows(self) -> list[tuple[tuple[str, str], ...]]:
        return list(zip(*self.columns, strict=True))

    @property
    def link(self) -> str:
        """A link that holds the CSV file. Excel needs the byte order mark to read UTF-8."""
        measure = [(say("column_measure"), [as_text(self.title, self.language)] * len(self.rows))]
        columns = self._exact + measure * bool(self.title)
        # The headings go in as a row, since a feature may share its name with another column.
        cells = {
            place: [as_text(heading, self.language), *values]
            for place, (heading, values) in enumerate(columns)
        }
        content = to_csv(pd.DataFrame(cells, dtype=object)).partition("\n")[2]
        return "data:text/csv;charset=utf-8;base64," + base64.b64encode(content.encode("utf-8-sig")).decode()


def sheet_of_panel(
    panel: Panel, distribution: Distribution, theme: Theme, sheet: Sheet, side_by_side: bool
) -> tuple[Sheet, Floats]:
    """A row per series and point with a column per method, or `side_by_side` a column per series; and each
    row's position along the axis."""
    axis, language, feature = panel.axis, sheet.language, panel.traces[0].curve.feature
    groups: list[int] = []
    points: list[tuple[float, Any]] = []
    every = list(dict.fromkeys(trace.series for trace in panel.traces))
    headings: dict[Any, str] = {method: theme.words[f"column_{method}"] for method in theme.looks}
    blocks = [[trace for trace in panel.traces if trace.series == series] for series in every]
    if side_by_side:
        blocks = [sorted(panel.traces, key=lambda trace: trace.curve.method != "reference")]
        headings = {
            trace.series: headings.get(trace.curve.method) or theme.series[every.index(trace.series)][0]
            for trace in blocks[0]
        }
    numbers: dict[Any, list[Floats]] = {key: [] for key in headings}
    for index, traces in enumerate(blocks):
        values = {
            at: x
            for trace in traces
            for at, x in zip(axis.positions(trace.curve.x), trace.curve.x, strict=True)
        }
        places, has_missing = np.sort(list(values)), any(trace.missing is not None for trace in traces)
        points += [(place, values[place]) for place in places] + [(axis.missing_position, None)] * has_missing
        groups += [index] * (len(places) + has_missing)
        for trace in traces:
            numbers[trace.series if side_by_side else trace.curve.method].append(
                trace.numbers_at(places, with_missing=has_missing)
            )
    positions, labels = np.array([place for place, _ in points]), [value for _, value in points]
    is_grouped = bool(theme.series) and not side_by_side
    if is_grouped:
        sheet.add_labels(say("column_group"), [theme.series[group][0] for group in groups])
    sheet.add_labels(
        label_text(members_of(feature)[0], language),
        _texts(labels, language, is_level=axis.kind == "category"),
        [label_text(None, language) if label is None else label for label in labels],
    )
    columns = {key: np.concatenate(parts, axis=1) for key, parts in numbers.items() if parts}
    rounding = _places_of([parts[0] for parts in columns.values()])
    for key, parts in columns.items():
        sheet.add_numbers(headings[key], Estimates("", MODEL, *parts), rounding)
    counts = dict(zip(axis.positions(distribution.x), distribution.count.sum(axis=0), strict=True))
    counts[axis.missing_position] = distribution.n_missing
    # Only where each point has a bar to itself: the rows of a bin belong to no one value.
    if not is_grouped and all(position in counts for position in positions):
        sheet.add_counts([int(counts[position]) for position in positions])
    return sheet, positions


def sheet_of_pair(curve: Curve, sheet: Sheet) -> tuple[Sheet, Floats, Floats]:
    """A row per cell that has rows, and the cells' centres."""
    (axes, borders, shown, rows), language = cells_of(curve), sheet.language
    cells, features = np.nonzero(~np.ma.getmaskarray(shown)), curve.feature
    assert isinstance(features, tuple)
    for side, feature in enumerate(features):
        texts = _texts(list(curve.x[side]), language, is_level=axes[side].kind == "category")
        if len(texts) > shown.shape[side]:
            texts = [as_text(say("range", low=low, high=high), language) for low, high in pairwise(texts)]
        sheet.add_labels(label_text(feature, language), [texts[cell] for cell in cells[side]])
    values = np.asarray(shown[cells])
    sheet.add_numbers(say("column_model"), values, places=_places_of([values]), sign=curve.method == "ale")
    sheet.add_counts(rows[cells].tolist())
    x, y = ((edges[:-1] / 2 + edges[1:] / 2)[indices] for edges, indices in zip(borders, cells, strict=True))
    return sheet, x, y


def _texts(values: Sequence[Any], language: str, *, is_level: bool) -> list[str]:
    known = iter(() if is_level else value_texts([value for value in values if value is not None], language))
    return [label_text(value, language) if is_level or value is None else next(known) for value in values]


def _places_of(values: Sequence[Floats]) -> int:
    """The decimal places that show three digits of the values' spread."""
    known = np.concatenate([column[np.isfinite(column)] for column in values])
    size = float(np.abs(known).max(initial=0))
    return max(places_for(max(float(np.ptp(known)) if len(known) else 0.0, size * 1e-6), 3), 0)
