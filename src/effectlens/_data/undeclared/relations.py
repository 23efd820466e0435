"""Columns that are exact functions of others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from effectlens._data.derived import plan_derived
from effectlens._data.expressions import parse_expression, written
from effectlens._data.table import PandasTable
from effectlens._data.undeclared import formulas
from effectlens._data.undeclared.sample import Sample
from effectlens._errors import InputError
from effectlens._types import Bools, Floats, Ints, Label
from effectlens._yardsticks import ROWS_FOR_MEAN

# Products take a time that grows with the cube of the columns.
_MOST_FOR_SEVERAL, _PRODUCT_ROWS = 100, 100
# The correlation of neighbours' ranks from which a column is tried as a function.
_ALIKE = 0.45
_MOST_WRONG_GUESSES = 30


@dataclass(frozen=True)
class Relation:
    column: Label
    sources: tuple[Label, ...]
    # What reproduces the column in `derived`, if that was found.
    formula: str | None = None
    # The column and its one source are the sine and cosine of something that the table lacks.
    is_circle: bool = False


def find_relations(
    sample: Sample, names: Sequence[Label], spare: Sequence[Label], only_sources: Iterable[Label]
) -> list[Relation]:
    """Among the model's columns `names`. A wave may also come from a `spare` column. No source is derived."""
    search = _Search(sample, names, set(only_sources))
    if not search.names:
        return []
    # An engineered column tends to be named after its source, or to come later.
    texts = [str(name) for name in search.names] if sample.has_names else []
    ordered = sorted(search.names, key=lambda name: sum(text in str(name) for text in texts) > 1)
    with np.errstate(all="ignore"):
        likely = search.likely_functions()
        for source in (other for other in ordered if other in likely):
            search.formulas_of(source, likely[source])
        search.waves_of([*ordered, *spare])
        search.formulas_of_several()
        for source in (other for other in ordered if other in likely):
            search.decided_by(source, likely[source])
    return list(search.found.values())


class _Search:
    def __init__(self, sample: Sample, names: Sequence[Label], sources: set[Label]) -> None:
        self._sample, self._sources, self._wrong_guesses = sample, sources, 0
        self.names = [name for name in names if _witnesses(sample.few[name]) >= ROWS_FOR_MEAN]
        self._few = np.column_stack([sample.few[name] for name in self.names] or [np.empty((0, 0))])
        self._gaps = np.isnan(self._few)
        self._is_number = np.array([name in sample.numbers for name in self.names], dtype=bool)
        self._is_label = np.array([name in sample.labels for name in self.names], dtype=bool)
        self.found: dict[Label, Relation] = {}

    def likely_functions(self) -> dict[Label, Bools]:
        """By source, if it has any: the columns in which rows that are neighbours in it are alike."""
        ranks = pd.DataFrame(self._few).rank(na_option="bottom").to_numpy(np.float32)
        units = ranks - ranks.mean(axis=0)
        units /= np.linalg.norm(units, axis=0)
        likely = {}
        for place, name in enumerate(self.names):
            along = units[np.argsort(ranks[:, place])]
            alike = np.einsum("ij,ij->j", along[1:], along[:-1]) > _ALIKE
            alike[place] = False
            if alike.any():
                likely[name] = alike
        return likely

    def _open_beside(self, source: Label, among: Bools) -> tuple[Floats, Floats, Ints]:
        """The source's known values, and the values and places of the columns that it could decide."""
        x = self._sample.few[source]
        rows = ~np.isnan(x)
        is_open = [
            other != source and other not in self.found and other not in self._sources for other in self.names
        ]
        places = np.flatnonzero(among & is_open & ~self._gaps[rows].any(axis=0) & (source not in self.found))
        return x[rows], self._few[np.ix_(rows, places)], places

    def formulas_of(self, source: Label, among: Bools) -> None:
        x, columns, places = self._open_beside(source, among & self._is_number)
        if source in self._sample.numbers and len(places):
            self._confirm(formulas.of_one(source, x, [self.names[place] for place in places], columns))

    def waves_of(self, sources: Sequence[Label]) -> None:
        sizes = np.abs(np.nan_to_num(self._few))
        could_be = self._is_number & (sizes <= 1).all(axis=0) & (sizes % 1 > 0).any(axis=0)
        could_be &= (self._few < -0.5).any(axis=0)
        for source in sources if could_be.any() else ():
            x, columns, places = self._open_beside(source, could_be)
            if source in self._sample.numbers and len(x) and len(places) and np.ptp(x) > 2:
                self._confirm(formulas.waves(source, x, [self.names[place] for place in places], columns))
        left = [place for place in np.flatnonzero(could_be) if self.names[place] not in self.found]
        squares = self._few[:, left] ** 2
        means = np.nanmean(squares, axis=0)
        for first, second in combinations(range(len(left)), 2):
            if (
                abs(means[first] + means[second] - 1) < 0.02
                and not (np.abs(squares[:, first] + squares[:, second] - 1) > 0.02).any()
            ):
                self._add(Relation(self.names[left[second]], (self.names[left[first]],), is_circle=True))

    def formulas_of_several(self) -> None:
        for guesses in (formulas.products, formulas.sums, formulas.powers):
            places = [
                at for at, name in enumerate(self.names) if self._is_number[at] and name not in self.found
            ]
            places = sorted(places, key=lambda at: self._gaps[:, at].sum())[:_MOST_FOR_SEVERAL]
            # As many columns as leave half of the rows complete.
            complete = ~np.logical_or.accumulate(self._gaps[:, places], axis=1)
            places = sorted(places[: (complete.mean(axis=0) >= 0.5).sum()])
            if len(places) > 1:
                columns = self._few[complete[:, len(places) - 1]][:, places]
                most = _PRODUCT_ROWS if guesses is formulas.products else None
                self._confirm(guesses([self.names[at] for at in places], columns[:most]))

    def decided_by(self, source: Label, among: Bools) -> None:
        """Without a formula: what rises or falls with a number, its bands, and what a level fixes."""
        x, columns, places = self._open_beside(source, among)
        is_label, whole = source in self._sample.labels, self._sample.whole
        for place in places[_follow(x, columns, is_label, self._is_label[places])]:
            name, known = self.names[place], ~np.isnan(whole(source))
            x, y = whole(source)[known], whole(name)[known]
            repeats = len(x) - len(np.unique(x)) if is_label else len(x)
            if np.isnan(y).any() or not _follow(x, y[:, None], is_label, self._is_label[[place]])[0]:
                continue
            if 2 * repeats < len(x) or _witnesses(y) < ROWS_FOR_MEAN:
                continue
            if not is_label and {source, name} <= self._sample.numbers and np.isin(y, (0, 1)).all():
                sign, low = (">", 0) if y[x.argmax()] else ("<=", 1)
                self._confirm(
                    [(name, f"{written(source)} {sign} {float(x[y == low].max())!r}".removesuffix(".0"))]
                )
            self._add(Relation(name, (source,)))

    def _add(self, relation: Relation) -> None:
        is_open = relation.column not in self.found and relation.column not in self._sources
        if is_open and not self.found.keys() & relation.sources:
            self.found[relation.column] = relation
            self._sources.update(relation.sources)

    def _confirm(self, guesses: Iterable[formulas.Guess]) -> None:
        """A guess holds if `derived` would accept it."""
        series, rows = self._sample.series, np.arange(self._sample.n_rows)
        for name, formula in guesses:
            if self._wrong_guesses > _MOST_WRONG_GUESSES:
                return
            if name in self.found or name in self._sources:
                continue
            try:
                expression = parse_expression(formula, list(series))
                table = PandasTable(
                    pd.DataFrame({column: series[column].array for column in (name, *expression.columns)})
                )
                plan_derived(name, expression, table).require_reproduced(table, rows)
            except InputError:
                self._wrong_guesses += 1
            else:
                self._add(Relation(name, expression.columns, formula))


def _witnesses(values: Floats) -> int:
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return int(counts.sum() - counts.max(initial=0))


def _follow(x: Floats, columns: Floats, x_is_label: bool, are_labels: Bools) -> Bools:
    """For each column, whether equal x give equal values, which along a number never turn back."""
    order = np.argsort(x)
    steps = np.diff(columns[order], axis=0)
    follows = ~steps[np.diff(x[order]) == 0].any(axis=0)
    if x_is_label:
        return follows
    is_steady = np.array((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))
    for place in np.flatnonzero(are_labels & follows):
        is_steady[place] = np.count_nonzero(steps[:, place]) == len(np.unique(columns[:, place])) - 1
    return follows & is_steady
