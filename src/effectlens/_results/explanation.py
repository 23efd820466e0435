"""Each row's prediction, split among the features."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._errors import InputError, import_optional
from effectlens._files import write_atomically
from effectlens._messages import text
from effectlens._results.curve import as_positions
from effectlens._results.effects import choose, find_feature
from effectlens._results.formatting import name_text, places_for, value_texts, written
from effectlens._results.frozen import Frozen
from effectlens._results.result import StudyResult, Summary
from effectlens._results.together import members_of
from effectlens._types import Floats, Ints, Label
from effectlens._yardsticks import BEYOND_NOISE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LISTED_ROWS, _LISTED_REASONS = 10, 5
_PARTNER_ROWS, _ROWS_PER_STRETCH, _PARTNER_BINS = 5000, 50, 4


def feature_text(feature: Label, language: str) -> str:
    """A group's columns count alike."""
    return " + ".join(name_text(member, language) for member in members_of(feature))


class Line(NamedTuple):
    """Of a waterfall."""

    name: str
    start: float
    end: float
    figure: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Breakdown(Frozen):
    """From the background's `average` to one `prediction`, or to the mean of a few rows' predictions."""

    output: Label
    average: float
    prediction: float
    # The largest contributions first. All others make up the rest of the way.
    features: tuple[Label, ...]
    contributions: Floats
    has_others: bool
    # By column, if it has one to show. None is missing.
    values: Mapping[Label, Any]
    n_rows: int
    n_background: int
    is_exact: bool

    def lines(self, language: str, is_chance: bool) -> list[Line]:
        """The average, each step, and the prediction. Chances are in percent."""
        names = [self._label(feature, language) for feature in self.features]
        names += [text("explain.others", language)] * self.has_others
        levels = self.average + np.append(0, self.contributions.cumsum())
        levels = np.append(levels, [self.prediction] * self.has_others) * (100 if is_chance else 1)
        places = places_for(np.ptp(levels) or levels[0], 3)
        places = min(places, max(1, places - 1)) if is_chance else max(places, 0)
        steps = [
            Line(name, start, end, written(end - start, places, sign=True))
            for name, (start, end) in zip(names, pairwise(levels.tolist()), strict=True)
        ]
        first, last = (
            Line(text(f"explain.{key}", language), level, level, written(level, places) + "%" * is_chance)
            for key, level in (("average", levels[0]), ("prediction", levels[-1]))
        )
        return [first, *steps, last]

    def _label(self, feature: Label, language: str) -> str:
        """Such as "age = 31"."""
        # A line may break at a space.
        equals = " = " if len(members_of(feature)) == 1 else "="
        return text("notes.separator", language).join(
            name_text(name, language)
            + (equals + value_texts([self.values[name]], language)[0] if name in self.values else "")
            for name in members_of(feature)
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(StudyResult):
    """Interventional Shapley values. `rows_used` counts the background.

    Attributes
    ----------
    rows : ndarray of int
        Positions in X.
    features : tuple
        Names, and `together` groups for columns that count as one.
    estimates, errors : ndarray of shape (rows, features, outputs)
        The contributions and their standard errors, which are None if the contributions are exact.
    others : ndarray of shape (rows, outputs), or None
        What the columns that `features=` left out contribute.
    actual, average : ndarray of shape (rows, outputs) and (outputs,)
        The rows' predictions, and the background's mean prediction.
    values, levels : {column: ndarray} and {column: tuple}
        The rows' own values. A category's are places among its levels.
    unordered : tuple
        The categories whose levels have no order.
    background_rows : ndarray of int, or None
        Their positions, if only a sample of the background could be used.
    """

    rows: Ints
    features: tuple[Label, ...]
    estimates: Floats
    errors: Floats | None
    others: Floats | None
    actual: Floats
    average: Floats
    values: Mapping[Label, NDArray[Any]]
    levels: Mapping[Label, tuple[Label, ...]]
    unordered: tuple[Label, ...]
    background_rows: Ints | None

    @property
    def is_chance(self) -> bool:
        return self.quantity in ("probability", "survival")

    def contributions(self, output: Label = None) -> pd.DataFrame:
        """Rows x features, by position in X. With the baseline, each row adds up to its prediction."""
        return self._by_row(self.estimates[..., self._place(output)])

    def standard_errors(self, output: Label = None) -> pd.DataFrame:
        """Of the contributions; 0 where they are exact."""
        errors = np.zeros_like(self.estimates) if self.errors is None else self.errors
        return self._by_row(errors[..., self._place(output)])

    def baseline(self, output: Label = None) -> Any:
        """The background's mean prediction. If `features=` left columns out, a series with their part."""
        baselines = pd.Series(self._baselines[:, self._place(output)], self._index, name="baseline")
        return float(baselines.iloc[0]) if self.others is None else baselines

    def reasons(self, top: int = 3, *, first: int | None = None) -> pd.DataFrame:
        """The largest contributions of each row, or of the `first` so many rows.

        The columns are `row`, `output`, `prediction`, `feature`, `value` and `contribution`.
        """
        if not pd.api.types.is_integer(top) or top < 1:
            raise InputError(f"Expected top as a whole number of at least 1, got {top!r:.60}.")
        largest = np.argsort(-np.abs(self.estimates[:first]), axis=1, kind="stable")[:, :top].swapaxes(1, 2)
        rows, outputs, _ = np.indices(largest.shape).reshape(3, -1)
        features, values = largest.ravel(), np.empty(largest.size, dtype=object)
        for place, feature in enumerate(self.features):
            shown = [self._shown(name, rows[features == place]) for name in members_of(feature)]
            values[features == place] = _objects(shown[0] if len(shown) == 1 else zip(*shown, strict=True))
        columns = {
            "row": self.rows[rows],
            "output": pd.Series(_objects(self.outputs)[outputs], dtype=object),
            "prediction": self.actual[rows, outputs],
            "feature": pd.Series(_objects(self.features)[features], dtype=object),
            "value": pd.Series(values, dtype=object),
        }
        return pd.DataFrame(columns | {"contribution": self.estimates[rows, features, outputs]})

    def breakdown(self, row: int, output: Label = None, top: int = 9) -> Breakdown:
        """What a waterfall shows."""
        if not pd.api.types.is_integer(row) or row not in self.rows:
            raise InputError(
                f"Row {row!r:.60} was not explained. Choose one of `rows`, such as {self.rows[0]}."
            )
        places = np.flatnonzero(self.rows == row)
        return self.mean_of(places, output, top, {name: self._shown(name, places)[0] for name in self.values})

    def mean_of(self, places: Ints, output: Label, top: int, values: Mapping[Label, Any]) -> Breakdown:
        at = self._place(output)
        means = self.estimates[places, :, at].mean(axis=0)
        order = np.argsort(-np.abs(means), kind="stable")[: np.count_nonzero(means)]
        # One other feature may as well be named.
        named = order[: top + (len(order) == top + 1 and self.others is None)]
        features = tuple(self.features[place] for place in named)
        return Breakdown(
            output=self.outputs[at],
            average=float(self.average[at]),
            prediction=float(self.actual[places, at].mean()),
            features=features,
            contributions=means[named],
            has_others=len(order) > len(named) or self.others is not None,
            values={name: values[name] for each in features for name in members_of(each) if name in values},
            n_rows=len(places),
            n_background=self.rows_used,
            is_exact=self.errors is None,
        )

    def partner(self, feature: Label, output: Label = None) -> Label:
        """The feature that best tells apart this one's contributions at equal values, if any does."""
        feature = self.find(feature)
        rows = np.linspace(0, len(self.rows) - 1, min(len(self.rows), _PARTNER_ROWS)).astype(np.intp)
        heights = pd.Series(self.estimates[rows, self.features.index(feature), self._place(output)])
        stretches = self._bins(feature, rows, max(2, len(rows) // _ROWS_PER_STRETCH))
        scatter = (heights - heights.groupby(stretches).transform("mean")).to_numpy()
        if len(self.features) == 1 or not np.abs(scatter).max() > 1e-9 * np.abs(heights).max():
            return None

        def left(bins: Ints) -> float:
            cells = pd.factorize(stretches * len(rows) + bins)[0]
            sizes = np.bincount(cells)
            within = scatter @ scatter - (np.bincount(cells, scatter) ** 2 / sizes).sum()
            return within / (len(rows) - len(sizes)) if len(sizes) < len(rows) else np.inf

        others = (other for other in self.features if other != feature)
        variances = {other: left(self._bins(other, rows, _PARTNER_BINS)) for other in others}
        best = min(variances, key=variances.__getitem__)
        by_luck = BEYOND_NOISE / np.sqrt(len(rows))
        return best if variances[best] < (1 - by_luck) * left(0 * rows) else None

    def find(self, feature: Label) -> Label:
        """A feature by its name or position, or a group by any of its columns."""
        group_of = {name: each for each in self.features for name in (each, *members_of(each))}
        return group_of[find_feature(feature, tuple(group_of), self.columns)]

    def numbers(self, feature: Label) -> Floats:
        """The rows' values of a feature, or of a group's first column, on a number line."""
        return as_positions(self.values[members_of(feature)[0]])

    def plot(
        self,
        feature: Label = None,
        *,
        row: int | None = None,
        output: Label = None,
        top: int = 12,
        ax: "Axes | None" = None,
        language: str = "en",
    ) -> "Figure":
        """A `row`'s waterfall; a `feature`'s contributions against its values; or else a beeswarm.

        A result of one row draws its waterfall. `top` limits the features that are named.
        """
        from effectlens._plots.explanation import plot_explanation

        return plot_explanation(self, feature, row, output, top, ax, language)

    def to_shap(self, output: Label = None) -> Any:
        """A `shap.Explanation`, for shap's plots. Several outputs are its last axis, unless one is chosen."""
        try:
            from shap import Explanation as ShapExplanation
        except ImportError as error:
            raise InputError(
                f"to_shap needs shap, which could not be imported ({error}). Run: pip install shap"
            ) from error
        at = slice(None) if output is None and len(self.outputs) > 1 else self._place(output)
        every = np.arange(len(self.rows))
        shown = [self._shown(members_of(feature)[0], every) for feature in self.features]
        return ShapExplanation(
            self.estimates[..., at].copy(),
            base_values=self._baselines[:, at],
            data=np.column_stack(list(map(self.numbers, self.features))),
            display_data=np.column_stack(list(map(_objects, shown))),
            feature_names=[feature_text(feature, "en") for feature in self.features],
            output_names=list(map(str, self.outputs)) if isinstance(at, slice) else None,
            error_std=None if self.errors is None else self.errors[..., at].copy(),
        )

    def to_frame(self) -> pd.DataFrame:
        """Per row and output: `row`, `output`, `baseline`, a column for each feature, and `prediction`."""
        n_rows, n_features, n_outputs = self.estimates.shape
        names = ["row", "output", "baseline", "prediction"]
        for name in (feature_text(feature, "en") for feature in self.features):
            while name in names:
                name += "_"
            names.insert(-1, name)
        columns = [self.rows.repeat(n_outputs), list(self.outputs) * n_rows, self._baselines.ravel()]
        columns += [*self.estimates.swapaxes(0, 1).reshape(n_features, -1), self.actual.ravel()]
        return pd.DataFrame(dict(zip(names, columns, strict=True)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """As the other results; `.parquet` holds `to_frame()` too."""
        if Path(path).suffix.lower() != ".parquet":
            return super().save(path)
        import_optional("pyarrow", "parquet", "Writing Parquet")
        self.to_frame().to_parquet(content := io.BytesIO(), index=False)
        return write_atomically(path, content.getvalue())

    @property
    def _baselines(self) -> Floats:
        return self.average + (np.zeros(self.actual.shape) if self.others is None else self.others)

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.rows, name="row")

    def _by_row(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self._index, pd.Index(self.features, tupleize_cols=False), copy=True)

    def _place(self, output: Label) -> int:
        return self.outputs.index(choose("output", output, self.outputs))

    def _shown(self, column: Label, places: Ints) -> list[Any]:
        """As a user writes them, with None for missing."""
        values = self.values[column][places]
        if column in self.levels:
            return list(_objects(self.levels[column])[values])
        return [None if pd.isna(value) else value for value in pd.Index(values).tolist()]

    def _bins(self, feature: Label, rows: Ints, count: int) -> Ints:
        values = pd.Series(self.numbers(feature)[rows])
        if members_of(feature)[0] in self.levels or values.nunique() <= count:
            return pd.factorize(values, use_na_sentinel=False)[0]
        return (values.rank(pct=True) * count).fillna(count + 1).to_numpy().astype(np.intp)

    def listed_reasons(self, top: int, first: int | None = None) -> pd.DataFrame:
        """`reasons`, as text for a terminal."""
        table = self.reasons(top, first=first)
        values = (value if isinstance(value, tuple) else (value,) for value in table["value"])
        table["value"] = [
            ", ".join(value_texts([one], "en", minus="-")[0] for one in value) for value in values
        ]
        table["feature"] = [feature_text(feature, "en") for feature in table["feature"]]
        return table.drop(columns=["output"] if len(self.outputs) == 1 else [])

    @property
    def headline(self) -> str:
        average = f" of {value_texts([self.average[0]], 'en', minus='-')[0]}" * (len(self.outputs) == 1)
        return f"What moves {self._subject}{self._of_output} from its average{average}"

    def _summary(self) -> Summary:
        headline, one = self.headline, len(self.outputs) == 1
        if len(self.rows) <= _LISTED_ROWS:
            return Summary(headline, self.listed_reasons(_LISTED_REASONS), self.notes)
        table = pd.DataFrame(
            {
                "feature": np.repeat([feature_text(each, "en") for each in self.features], len(self.outputs)),
                "output": list(self.outputs) * len(self.features),
                "mean_absolute": np.abs(self.estimates).mean(axis=0).ravel(),
                "lowest": self.estimates.min(axis=0).ravel(),
                "highest": self.estimates.max(axis=0).ravel(),
            }
        ).sort_values("mean_absolute", ascending=False, kind="stable")
        table = table.drop(columns=["output"] if one else [])
        return Summary(f"{headline}, in {len(self.rows):,} rows", table, self.notes)


def _objects(items: Any) -> NDArray[Any]:
    return np.fromiter(items, dtype=object)
