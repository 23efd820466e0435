"""Groups of rows within which a feature's effect is alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from effectlens._errors import InputError, listing
from effectlens._results.curve import Curve, curves_to_frame, span_of
from effectlens._results.effects import Distribution, find_feature
from effectlens._results.frozen import Frozen
from effectlens._results.result import StudyResult
from effectlens._types import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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
        A feature's regions add up to its `Regions.spread_removed`.
    curves : tuple of Curve
        The region's ALE for each output. Each is centred on the region's own rows.
    """

    feature: Label
    rule: str
    split_features: tuple[Label, ...]
    share: float
    spread_removed: float
    curves: tuple[Curve, ...]

    @property
    def curve(self) -> Curve:
        """The region's ALE, when there is one output."""
        if len(self.curves) > 1:
            raise InputError(
                f"There are several outputs: {listing(curve.output for curve in self.curves)}. "
                "Read .curves, or compute the regions of one with output=."
            )
        return self.curves[0]

    def __repr__(self) -> str:
        return f"Region of {self.feature}: {self.rule} ({self.share:.0%} of the rows)"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regions(StudyResult):
    """`result[feature]` is a list of one or more `Region`s, which between them hold every row once.

    Attributes
    ----------
    regions : tuple of Region
        Those of all the features.
    outputs, quantity, engine, engine_reason, rows_used, notes
        As in `Effects`.
    """

    regions: tuple[Region, ...]
    # One per feature, with its regions as the groups.
    distributions: tuple[Distribution, ...]
    max_depth: int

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

        return plot_regions(self, features, output=output, ax=ax, language=language)

    def to_frame(self) -> pd.DataFrame:
        """A row per point of each region's curve."""
        parts = [curves_to_frame(region.curves) for region in self.regions]
        frame = pd.concat(parts, ignore_index=True)
        for name in ("rule", "share", "spread_removed"):
            frame[name] = np.repeat([getattr(region, name) for region in self.regions], list(map(len, parts)))
        return frame[list(FRAME_COLUMNS)]

    def _summary(self) -> tuple[str, pd.DataFrame, tuple[str, ...]]:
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
        return headline, pd.DataFrame(rows), self.notes
