"""One column of text, held as its distinct labels so that each is parsed once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._errors import InputError
from effectlens._io.notes import note
from effectlens._io.tables.labels import tidy
from effectlens._io.tables.layout import Layout
from effectlens._types import Bools, Ints


@dataclass(frozen=True)
class Column:
    name: str
    labels: list[str]  # In order of first appearance.
    codes: Ints  # Per row, the position of its label; -1 where it is missing.
    layout: Layout

    @classmethod
    def of(cls, name: str, layout: Layout) -> "Column":
        codes, labels = pd.factorize(np.array(layout.columns[name].split("\0"), dtype=object))
        return cls(name, labels.tolist(), codes, layout)

    def relabelled(self, labels: Sequence[str | None]) -> "Column":
        """Equal labels merge, and None becomes missing."""
        if labels == self.labels:
            return self
        codes, distinct = pd.factorize(np.array(labels, dtype=object))
        return replace(self, labels=distinct.tolist(), codes=np.append(codes, -1)[self.codes])

    def tidied(self) -> "Column":
        return self.relabelled([tidy(label) for label in self.labels])

    def without(self, missing: set[str]) -> "Column":
        if not missing:
            return self
        kept = np.array([label not in missing for label in self.labels], dtype=bool)
        codes = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[self.codes]
        return replace(self, labels=[label for label in self.labels if label not in missing], codes=codes)

    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.labels))

    def spread(self, values: NDArray[Any]) -> pd.Series:
        """One value per label, to one per row."""
        has_gaps = (self.codes < 0).any()
        if has_gaps and values.dtype.kind == "b":
            return pd.Series(pd.array(values, dtype="boolean").take(self.codes, allow_fill=True))
        if has_gaps and values.dtype.kind == "i" and np.abs(values).max(initial=0) >= 2**53:
            return pd.Series(pd.array(values, dtype="Int64").take(self.codes, allow_fill=True))
        return pd.Series(pd.api.extensions.take(values, self.codes, allow_fill=True))

    def as_categories(self) -> pd.Series:
        unsorted = pd.Categorical.from_codes(self.codes, pd.Index(self.labels))
        return pd.Series(unsorted.reorder_categories(sorted(self.labels)))

    def example(self, position: int) -> str:
        """A label and where it first stands, for a message."""
        number = self.layout.row_numbers[int(np.argmax(self.codes == position))]
        return note("example", label=self.labels[position][:60], unit=note(self.layout.unit), number=number)

    def stray_error(self, holds: str, strays: Bools) -> InputError:
        first, rows = int(np.argmax(strays)), int(self.counts()[strays].sum())
        more = f" (and {rows - 1:,} more)" if rows > 1 else ""
        return InputError(
            f"Column {self.name!r} holds {holds}, but has {self.example(first)}{more}. Correct it, or use "
            f"--missing {self.labels[first][:60]!r} if it means no value, --skip-row N to leave the row out, "
            f"--categorical {self.name!r} to read the column as labels, or --drop {self.name!r}."
        )

    def is_mostly(self, parsed: Bools) -> bool:
        """Whether the labels that did not parse are strays, and not a sign that the column is text."""
        counts = self.counts()
        share, strays = counts[parsed].sum() / counts.sum(), (~parsed).sum()
        return bool(share >= 0.8 or (strays <= 3 and (share >= 0.5 or parsed.sum() >= 5 * strays)))

    def sample(self) -> list[str]:
        """A few labels from all over the column, to spare long text columns a full parse."""
        return self.labels[:: 1 + len(self.labels) // 200]
