"""Groups of rows within which a feature's effect is alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError, listing
from effectlens._results.contrast_table import in_cells, p_text, without_blanks
from effectlens._results.contrasts import Contrast, held_fixed
from effectlens._results.curve import Curve, curves_to_frame, span_of
from effectlens._results.effects import Distribution, find_feature
from effectlens._results.frozen import Frozen
from effectlens._results.result import StudyResult, Summary
from effectlens._types import Bools, Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TITLES = {"move": "contrast", "estimate": "estimate", "interval": "95% interval", "model": "model"}
_HEIGHTS = ("estimate", "simultaneous_lower", "simultaneous_upper")
FRAME_COLUMNS = (
    "feature",
    "rule",
    "share",
    "spread_removed",
    "output",
    "x",
    "estimate",
    "std_error",
    "count",
    "supported",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Condition(Frozen):
    """One part of a rule: a column has one of some `levels`, or else lies in a range; or it is `missing`."""

    feature: Label
    levels: tuple[Label, ...] | None = None
    above: Any = None
    at_most: Any = None
    missing: bool = False

    def holds(self, values: pd.Series) -> Bools:
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            # The ends are wall-clock times, as the rule shows them.
            values = values.dt.tz_localize(None)
        inside = values.notna() if self.levels is None else values.isin(self.levels)
        for end, compare in ((self.above, values.gt), (self.at_most, values.le)):
            inside = inside if end is None else inside & compare(end).fillna(False)
        return (inside | (values.isna() & self.missing)).to_numpy(bool)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Region(Frozen):
    """The rows that meet one rule, and a feature's effect among them.

    Attributes
    ----------
    rule : str
        Such as "temperature > 22 and workday = 1"; "all rows" if the feature has one region.
    split_features : tuple
        The columns in the rule.
    share : float
        The region's share of the rows, or of their weight.
    spread_removed : float
        The share of the variance between all rows' local effects that this region's own curve removes.
        A feature's regions add up to its `Regions.spread_removed`. NaN with y.
    curves : tuple of Curve
        The region's ALE for each output. Each is centred on the region's own rows. With y, it is the data's.
    contrast, contrasts : Contrast or None, and tuple of Contrast
        With y: the one in which the regions differ most, and all of them.
    means : tuple of float
        With y: its mean in the region, for each output.
    conditions : tuple of Condition, or None
        The rule in parts. None in files saved up to 0.2.0.
    """

    feature: Label
    rule: str
    split_features: tuple[Label, ...]
    share: float
    spread_removed: float
    curves: tuple[Curve, ...]
    contrast: Contrast | None = None
    contrasts: tuple[Contrast, ...] = ()
    means: tuple[float, ...] = ()
    conditions: tuple[Condition, ...] | None = None

    @property
    def curve(self) -> Curve:
        """The region's ALE, when there is one output."""
        if len(self.curves) > 1:
            raise InputError(
                f"There are several outputs: {listing(curve.output for curve in self.curves)}. "
                "Read .curves, or compute the regions of one with output=."
            )
        return self.curves[0]

    def heights(self, place: int) -> Curve:
        """That output's curve. The data's stands at the region's mean, where that is on its scale."""
        curve = self.curves[place]
        if curve.method != "reference" or curve.quantity in ("log", "log-odds", "median"):
            return curve
        moved = {name: getattr(curve, name) + self.means[place] for name in _HEIGHTS}
        return replace(curve, **moved)

    def __repr__(self) -> str:
        number = "" if self.contrast is None else f". {replace(self.contrast, group=None)!r}"
        return f"Region of {self.feature}: {self.rule} ({self.share:.0%} of the rows){number}"


def are_regions(by: Any) -> bool:
    return isinstance(by, list | tuple) and bool(by) and all(isinstance(entry, Region) for entry in by)


def region_labels(
    regions: Sequence[Region], values_of: Callable[[Label], pd.Series], n_rows: int
) -> pd.Series:
    """Each row's rule. A row that meets none, having a new level, has none."""
    codes = np.full(n_rows, -1)
    for code, region in enumerate(regions):
        if region.conditions is None:
            raise InputError(
                "These regions were saved without their rules in a form to apply. Find them again."
            )
        inside = np.ones(n_rows, bool)
        for condition in region.conditions:
            inside &= condition.holds(values_of(condition.feature))
        if (codes[inside] >= 0).any():
            raise InputError("These regions overlap. Pass those of one feature, as regions[feature].")
        codes[inside] = code
    return pd.Series(
        pd.Categorical.from_codes(codes, [str(region.rule) for region in regions], ordered=True),
        name="region",
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regions(StudyResult):
    """`result[feature]` is a list of one or more `Region`s, which between them hold every row once.

    Attributes
    ----------
    regions : tuple of Region
        Those of all the features.
    p_values : mapping by feature, or None
        With y: the test of whether its effect differs at all.
    controls, not_controlled : tuples of columns
        As in `Contrasts`.
    outputs, quantity, engine, engine_reason, rows_used, notes
        As in `Effects`.
    """

    regions: tuple[Region, ...]
    # One per feature, with its regions as the groups.
    distributions: tuple[Distribution, ...]
    max_depth: int
    p_values: Mapping[Label, float] | None = None
    controls: tuple[Label, ...] | None = None
    not_controlled: tuple[Label, ...] = ()

    @cached_property
    def features(self) -> tuple[Label, ...]:
        return tuple(dict.fromkeys(region.feature for region in self.regions))

    def __getitem__(self, feature: Label) -> list[Region]:
        name = find_feature(feature, self.features, self.columns)
        return [region for region in self.regions if region.feature == name]

    def __iter__(self) -> Iterator[Label]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    def p_value(self, feature: Label) -> float | None:
        """Of the test that its effect is the same for all rows. None without y, NaN if untested."""
        return self.p_values[find_feature(feature, self.features, self.columns)] if self.p_values else None

    def spread_removed(self, feature: Label) -> float:
        """The share of the variance between rows' local effects that the feature's regions remove."""
        return sum(region.spread_removed for region in self[feature])

    def plot(
        self,
        features: Label | Sequence[Label] = None,
        *,
        output: Label = None,
        ax: "Axes | None" = None,
        language: str = "en",
    ) -> "Figure":
        """Draw a panel per feature, with a curve per region.

        Parameters
        ----------
        features, output
            Draw only these. By default, the features that have several regions, if any do.
        ax : matplotlib Axes
            Draw a single feature there.
        language : {"en", "ja"}
        """
        from effectlens._plots.regions import plot_regions

        return plot_regions(self, features, output, ax, language)

    def to_frame(self) -> pd.DataFrame:
        """A row per point of each region's curve. With y, each has its region's contrast beside it."""
        parts = [curves_to_frame(region.curves) for region in self.regions]
        frame, sizes = pd.concat(parts, ignore_index=True), list(map(len, parts))
        for name in ("rule", "share", "spread_removed"):
            frame[name] = np.repeat([getattr(region, name) for region in self.regions], sizes)
        frame = frame.reindex(columns=FRAME_COLUMNS)
        for name in ("start", "end", "estimate", "lower", "upper", "model") if self.p_values else ():
            values = [getattr(region.contrast, name, None) for region in self.regions]
            frame[f"contrast_{name}"] = np.array(values, object).repeat(sizes)
        return frame

    def _of_data(self, p_values: Mapping[Label, float]) -> Summary:
        rows = []
        for region in sorted(self.regions, key=lambda region: np.nan_to_num(p_values[region.feature], nan=1)):
            contrast = region.contrast
            cells = in_cells(contrast, "en") if contrast else {}
            rows.append(
                {
                    "feature": str(region.feature),
                    "rule": str(region.rule),
                    "output": str(contrast.output) if contrast and len(self.outputs) > 1 else "",
                    "share": f"{region.share:.0%}",
                    **{title: cells.get(name, "") for name, title in _TITLES.items()},
                    "p of a difference": p_text(p_values[region.feature]),
                }
            )
        headline = f"Regions of the effects in the data: {self.rows_used:,} rows"
        headline = "\n".join([headline, *held_fixed(self.controls, self.not_controlled)])
        return Summary(headline, without_blanks(pd.DataFrame(rows)), self.notes)

    def _summary(self) -> Summary:
        if self.p_values is not None:
            return self._of_data(self.p_values)
        rows = [
            {
                "feature": str(region.feature),
                "rule": str(region.rule),
                **({"output": str(curve.output)} if len(self.outputs) > 1 else {}),
                "share": f"{region.share:.0%}",
                "spread removed": f"{region.spread_removed:.0%}" if region.split_features else "",
                "span": span_of(curve),
                "slope": np.nan if curve.kind == "category" else curve.slope(),
            }
            for region in self.regions
            for curve in region.curves
        ]
        headline = f"Regions of the effects on {self._subject}: {self.rows_used:,} rows, {self.engine} engine"
        return Summary(headline, pd.DataFrame(rows), self.notes)
