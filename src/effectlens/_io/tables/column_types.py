"""The type of each column. What one column leaves open, such as 1.234 or 01/02/2024, others may settle."""

import re
from collections import defaultdict
from typing import TypeAlias

import numpy as np
import pandas as pd

from effectlens._errors import InputError
from effectlens._io.notes import note, quoted
from effectlens._io.tables.cells import merged_spellings, parse_plain
from effectlens._io.tables.clock_column import as_durations
from effectlens._io.tables.column import Column
from effectlens._io.tables.date_column import DateColumn, as_dates, iso_dates
from effectlens._io.tables.labels import find_column, find_columns, means_missing, parse_booleans, tidy
from effectlens._io.tables.layout import Layout
from effectlens._io.tables.number_column import NumberColumn, as_numbers
from effectlens._io.tables.options import ReadOptions, float_or_none
from effectlens._io.tables.text_column import as_text

_MOST_PROBLEMS = 5
_USUAL_GAPS = ("NA", "NaN", "nan", "NULL", "null", "\\N")
# Copying columns into one block takes time, but pandas is slow with more blocks than this.
_MOST_SEPARATE_COLUMNS = 90


def type_columns(
    layout: Layout, separator: str | None, options: ReadOptions, notes: list[str]
) -> pd.DataFrame:
    names = list(layout.columns)
    dropped = find_columns(options.drop, names, "--drop")
    categorical = find_columns(options.categorical, names, "--categorical")
    verbatim = {find_column(name, names) for name in options.verbatim}
    reader = _ColumnReader(layout, separator, options, notes)
    drafts, problems = {}, []
    for name in names:
        try:
            if name in dropped:
                continue
            if name in verbatim:
                drafts[name] = reader.read_verbatim(name)
            else:
                drafts[name] = reader.read_labels(name) if name in categorical else reader.read(name)
        except InputError as problem:
            problems.append(str(problem))
    if problems:
        rest = len(problems) - _MOST_PROBLEMS
        more = [f"{rest} more column(s) have such values."] if rest > 0 else []
        raise InputError("\n".join(problems[:_MOST_PROBLEMS] + more))
    columns = {name: reader.finish(draft) for name, draft in drafts.items()}
    frame = pd.DataFrame(columns, copy=len(columns) > _MOST_SEPARATE_COLUMNS)
    notes.extend(
        note("gaps", labels=quoted(gaps), names=quoted(names, 5)) for gaps, names in reader.gaps.items()
    )
    notes.extend(note(guess, names=quoted(columns, 5)) for guess, columns in reader.guesses.items())
    return frame


Draft: TypeAlias = pd.Series | NumberColumn | DateColumn


class _ColumnReader:
    def __init__(self, layout: Layout, separator: str | None, options: ReadOptions, notes: list[str]) -> None:
        self.layout, self.separator, self.options, self.notes = layout, separator, options, notes
        self.not_missing = {tidy(label) for label in options.not_missing}
        self.missing = {"", *map(tidy, options.missing)}
        self.decimals_shown: set[str] = set()
        self.orders_shown: set[str] = set()
        # One sentence for all the columns that it applies to.
        self.guesses: dict[str, list[str]] = defaultdict(list)
        self.gaps: dict[tuple[str, ...], list[str]] = defaultdict(list)

    def read(self, name: str) -> Draft:
        if (plain := self._plain_as_written(name)) is not None:
            return pd.Series(plain, copy=False)
        text = self._text(name)
        gaps = {label for label in text.labels if not label[-1].isdigit() and means_missing(label)}
        gaps -= self.not_missing
        column = text.without(gaps)
        # "None" and "-" with nothing else are two levels, not an empty column.
        draft = self._typed(column) if column.labels or len(gaps) < 2 else None
        if draft is None:
            return as_text(text, self.not_missing, self.notes)
        if gaps:
            self.gaps[tuple(sorted(gaps))].append(name)
        return draft

    def read_labels(self, name: str) -> pd.Series:
        labels = as_text(self._text(name), self.not_missing, self.notes)
        levels = list(labels.cat.categories)
        plain = parse_plain("\0".join(levels)) if levels else None
        if plain is None or len(set(plain)) < len(levels):
            return labels
        # As numbers, 2 sorts before 10.
        return labels.cat.rename_categories(plain).cat.reorder_categories(np.sort(plain))

    def read_verbatim(self, name: str) -> pd.Series:
        column = Column.of(name, self.layout)
        return column.without(
            {label for label in column.labels if tidy(label) in self.missing}
        ).as_categories()

    def finish(self, draft: Draft) -> pd.Series:
        if isinstance(draft, DateColumn):
            return draft.values(self.orders_shown, self.notes)
        return self._numbers(draft) if isinstance(draft, NumberColumn) else draft

    def _text(self, name: str) -> Column:
        column = Column.of(name, self.layout).tidied()
        missing = self.missing.intersection(column.labels)
        if numbers := self.options.missing_numbers:
            missing |= {label for label in column.labels if float_or_none(label) in numbers}
        return column.without(missing)

    def _plain_as_written(self, name: str) -> np.ndarray | None:
        """The quick way, which spares a column of numbers a look at each label."""
        if self.options.missing:
            return None
        cells, gaps = self.layout.columns[name], []
        for gap in _USUAL_GAPS:
            if gap[0] in cells and gap not in self.not_missing and f"\0{gap}\0" in (marked := f"\0{cells}\0"):
                # Twice, since neighbours share a NUL.
                cells = marked.replace(f"\0{gap}\0", "\0\0").replace(f"\0{gap}\0", "\0\0")[1:-1]
                gaps.append(gap)
        plain = self._plain(name, cells) if cells.strip("\0") else None
        if gaps and plain is not None:
            self.gaps[tuple(sorted(gaps))].append(name)
        return plain

    def _note_merged(self, name: str, cells: str, values: np.ndarray) -> None:
        if merged := merged_spellings(cells, values):
            self.notes.append(note("merged_numbers", labels=quoted(merged, 3), name=name))

    def _plain(self, name: str, cells: str) -> np.ndarray | None:
        plain = parse_plain(cells)
        if plain is not None and "." in cells:
            self.decimals_shown.add(".")
        if plain is not None and any(mark in cells for mark in ".eE"):
            self._note_merged(name, cells, plain)
        return plain

    def _typed(self, column: Column) -> Draft | None:
        if not column.labels:
            return pd.Series(np.full(len(column.codes), np.nan))
        if (plain := self._plain(column.name, "\0".join(column.labels))) is not None:
            return column.spread(plain)
        if (booleans := parse_booleans(column.labels)) is not None:
            return self._booleans(column, booleans)
        if all(map(str.isdigit, column.labels)) and any(re.match("0.", label) for label in column.labels):
            self.guesses["leading_zeros"].append(column.name)
            return column.as_categories()
        if (moments := iso_dates(column)) is not None:
            return moments
        if dates := as_dates(column, self.options.date_order):
            self.orders_shown.update(filter(None, [dates.proven_order]))
            return dates
        if self.options.for_fitting and (durations := as_durations(column)) is not None:
            self.guesses["durations"].append(column.name)
            return durations
        if numbers := as_numbers(column, self.notes):
            self.decimals_shown.update(filter(None, [numbers.decimal]))
        return numbers

    def _booleans(self, column: Column, values: list[bool]) -> pd.Series:
        if all(label.lower() in ("true", "false") for label in column.labels):
            return column.spread(np.array(values))
        if not self.options.for_fitting or len(set(values)) < 2:
            self.guesses["booleans"].append(column.name)
            return column.spread(np.array(values))
        commonest = {values[at]: column.labels[at] for at in column.counts().argsort(kind="stable")}
        words = column.relabelled([commonest[value] for value in values]).as_categories()
        return words.cat.reorder_categories([commonest[False], commonest[True]])

    def _numbers(self, draft: NumberColumn) -> pd.Series:
        name = draft.column.name
        decimal = draft.settle_decimal(self.options.decimal, self.decimals_shown, self.separator)
        values = draft.values(decimal)
        if values is None:
            self.guesses["long_numbers"].append(name)
            return draft.column.as_categories()
        self._note_merged(name, "\0".join(draft.column.labels), values)
        if (at := draft.odd_negative()) is not None:
            label, value = draft.column.labels[at], values[at].item()
            self.notes.append(note("odd_negative", name=name, label=label, value=value))
        thousands = "," if decimal == "." else "."
        guessed = "" if draft.decimal else "_guessed"
        if decimal != self.options.decimal:
            if draft.uses(thousands):
                self.guesses[f"thousands_{'comma' if decimal == '.' else 'point'}{guessed}"].append(name)
            if decimal == "," and draft.uses(","):
                self.guesses[f"decimal_comma{guessed}"].append(name)
        if any(label[0] in "(（" for label in draft.column.labels):
            self.guesses["brackets"].append(name)
        if draft.unit == "%":
            self.guesses["percentages"].append(name)
        elif draft.unit:
            self.notes.append(note("unit", name=name, unit=draft.unit))
        return draft.column.spread(values)
