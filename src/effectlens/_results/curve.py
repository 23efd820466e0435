"""The curve of one feature or pair, by one method."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._errors import InputError
from effectlens._messages import message
from effectlens._results.result import Result, Summary
from effectlens._results.together import Together
from effectlens._types import Bools, Floats, Ints, Kind, Label, Quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FRAME_COLUMNS = (
    "feature",
    "feature2",
    "method",
    "group",
    "output",
    "row",
    "x",
    "x2",
    "estimate",
    "std_error",
    "count",
    "supported",
)


def as_positions(x: NDArray[Any]) -> Floats:
    """Numbers, dates or durations on a number line; time is counted in days."""
    if x.dtype.kind == "M":
        x = x - np.datetime64(0, "D")
    return x / np.timedelta64(1, "D") if x.dtype.kind == "m" else x.astype(float)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curve(Result):
    """The effect of one feature, for one group and output.

    For a pair, `feature`, `kind` and `x` are tuples of two, and the other arrays have the shape
    (len(x[0]), len(x[1])).

    Attributes
    ----------
    x : ndarray of shape (points,)
        Numbers, dates or levels. A missing level is None and comes last.
    estimate, std_error : ndarray of shape (points,)
        The curve, and its sampling error with the model held fixed.
    simultaneous_lower, simultaneous_upper : ndarray of shape (points,) or None
        For `reference`, a 95% band for the whole curve at once; `std_error` is point by point.
    centered_error : ndarray of shape (points,) or None
        The sampling error of the curve's shape, once its level is removed.
    budget_error : ndarray of shape (points,) or None
        Where `budget` called for a sample: the standard error of the curve's shape about the one that all the
        rows give. The other errors include it.
    spread : ndarray of shape (points,) or None
        The standard deviation between rows: of centred ICE for `pd` and `ice`, of the local effects that
        lead to the point for `ale`, of the values averaged for `marginal` and `observed`.
    count : ndarray of shape (points,)
        The rows at each point: nearest to it, in the bin that ends at it, or of its level.
    exposure : ndarray of shape (points,) or None
        With `exposure=`, its total at each point of `marginal` and `observed`.
    supported : ndarray of shape (points,)
        False where no data back the point.
    individual : ndarray of shape (rows, points) or None
        ICE curves, of the rows of X at the positions `rows`.
    missing : float or None
        The value with the feature missing, if any row has it missing. ALE of numbers has none.
    transform : {"centered", "derivative"} or None
        Set on the curves that those methods return.
    n_rows, n_missing : int
        The rows of the group, and how many of them have the feature missing.
    central_range : (float, float) or None
        The feature's 5th and 95th percentile in those rows; in days for dates and durations.
    """

    feature: Label
    method: str
    group: Label = None
    output: Label = None
    kind: Kind | tuple[Kind, Kind]
    quantity: Quantity = "prediction"
    target: Label = None
    transform: Literal["centered", "derivative"] | None = None
    # An array, or for a pair a tuple of two.
    x: Any
    estimate: Floats
    std_error: Floats | None = None
    centered_error: Floats | None = None
    spread: Floats | None = None
    count: Ints
    supported: Bools
    individual: Floats | None = None
    rows: Ints | None = None
    missing: float | None = None
    n_rows: int = 0
    n_missing: int = 0
    central_range: tuple[float, float] | None = None
    simultaneous_lower: Floats | None = None
    simultaneous_upper: Floats | None = None
    exposure: Floats | None = None
    budget_error: Floats | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        per_point = (
            self.estimate,
            self.std_error,
            self.centered_error,
            self.spread,
            self.count,
            self.supported,
            self.simultaneous_lower,
            self.simultaneous_upper,
            self.budget_error,
        )
        shapes = {values.shape for values in per_point if values is not None}
        shape = tuple(map(len, self.x)) if self.is_pair else self.x.shape
        if shapes | ({self.individual.shape[1:]} if self.individual is not None else set()) != {shape}:
            raise ValueError(f"the arrays of the {self.method} curve of {self.feature!r} differ in length")

    @property
    def is_pair(self) -> bool:
        return isinstance(self.kind, tuple)

    def slope(self) -> float:
        """The least-squares slope over the points between the feature's 5th and 95th percentile.

        Dates and durations give a slope per day. With fewer than two points in that range, all supported
        points are used; with fewer than two of those, the slope is NaN.
        """
        positions = self._positions("a slope")
        used = central_points(self) & ~np.isnan(positions)
        if used.sum() < 2:
            return float("nan")
        x, estimate = positions[used] - positions[used].mean(), self.estimate[used]
        return float(x @ (estimate - estimate[0]) / (x @ x))

    def centered(self) -> "Curve":
        """The curve, and each ICE curve, less its value at the first point."""
        return replace(
            self,
            estimate=self.estimate - self.estimate.ravel()[:1],
            individual=None if self.individual is None else self.individual - self.individual[:, :1],
            missing=None
            if self.missing is None or not len(self.x)
            else self.missing - float(self.estimate[0]),
            std_error=None,
            simultaneous_lower=None,
            simultaneous_upper=None,
            transform=self.transform or "centered",
        )

    def derivative(self) -> "Curve":
        """The slope of the curve, and of each ICE curve, at each point, by central differences."""
        positions = self._positions("a derivative")
        if len(positions) < 2 or np.isnan(positions).any():
            raise InputError(f"A derivative needs two or more numeric points, which {self.feature!r} lacks.")
        return replace(
            self,
            estimate=np.gradient(self.estimate, positions),
            individual=None if self.individual is None else np.gradient(self.individual, positions, axis=1),
            missing=None,
            std_error=None,
            centered_error=None,
            budget_error=None,
            spread=None,
            simultaneous_lower=None,
            simultaneous_upper=None,
            transform="derivative",
        )

    def plot(
        self,
        *,
        ax: "Axes | None" = None,
        ice: str = "centered",
        label: str | None = None,
        color: Any = None,
        units: str = "link",
        language: str = "en",
    ) -> "Figure":
        """Draw this curve alone. The options are those of `Effects.plot`."""
        from effectlens._plots.effects import plot_curve

        return plot_curve(self, ax=ax, ice=ice, label=label, color=color, units=units, language=language)

    def to_frame(self) -> pd.DataFrame:
        """The columns of `Effects.to_frame`."""
        return curves_to_frame((self,))

    def _title(self) -> str:
        if self.is_pair and isinstance(self.feature, tuple):
            return message("pairs.pair", first=self.feature[0], second=self.feature[1])
        return str(self.feature)

    def _positions(self, purpose: str) -> Floats:
        if self.is_pair:
            raise InputError(f"The pair {self.feature!r} has a surface, so not {purpose}. See its .estimate.")
        if self.kind == "category" and not all(isinstance(level, int | float | None) for level in self.x):
            raise InputError(
                f"{self.feature!r} has unnumbered levels, so not {purpose}. Compare its .estimate."
            )
        return as_positions(self.x)

    def _summary(self) -> Summary:
        group = "" if self.group is None else f", group {self.group}"
        shown = ["x", *(["x2"] if self.is_pair else []), *FRAME_COLUMNS[-4:]]
        frame = replace(self, individual=None).to_frame()[shown]
        headline = f"Curve: {self.method} of {self._title()}{group} ({self.quantity}, output {self.output})"
        return Summary(headline, frame)


def central_points(curve: Curve) -> Bools:
    """The points on which curves are measured and compared."""
    known = np.isfinite(curve.estimate)
    if curve.central_range is not None:
        positions = as_positions(curve.x)
        inside = known & (positions >= curve.central_range[0]) & (positions <= curve.central_range[1])
        if inside.sum() >= 2:
            return inside
    return known & curve.supported


def span_of(curve: Curve) -> float:
    central = curve.estimate[central_points(curve)]
    return float(np.ptp(central)) if len(central) else float("nan")


def _labels_of(curve: Curve) -> tuple[Label, ...]:
    """The frame's columns before `row`."""
    feature: Any = str.__str__(curve._title()) if isinstance(curve.feature, Together) else curve.feature
    return (*(feature if curve.is_pair else (feature, None)), curve.method, curve.group, curve.output)


def _as_objects(x: NDArray[Any]) -> NDArray[Any]:
    return pd.Series(x, dtype=object if x.dtype.kind == "O" else None).astype(object).to_numpy()


def _points_of(curve: Curve) -> dict[str, NDArray[Any]]:
    """The curve's own points, then its missing point, then its ICE rows."""
    size = curve.estimate.size
    if curve.is_pair:
        x, x2 = (side.ravel() for side in np.meshgrid(*map(_as_objects, curve.x), indexing="ij"))
    else:
        x, x2 = _as_objects(curve.x), np.full(size, None)
    error = np.full(size, np.nan) if curve.std_error is None else curve.std_error
    numbers = (values.ravel() for values in (curve.estimate, error, curve.count, curve.supported))
    parts = [(np.full(size, -1), x, x2, *numbers)]
    if curve.missing is not None and curve.kind != "category":
        point = (-1, None, None, curve.missing, np.nan, curve.n_missing, curve.n_missing > 0)
        parts.append(tuple(np.array([value]) for value in point))
    if curve.individual is not None and curve.rows is not None:
        x, x2, *backing = (np.tile(part, len(curve.rows)) for part in (x, x2, curve.count, curve.supported))
        parts.append(
            (curve.rows.repeat(size), x, x2, curve.individual.ravel(), np.full(len(x), np.nan), *backing)
        )
    return dict(zip(FRAME_COLUMNS[5:], map(np.concatenate, zip(*parts, strict=True)), strict=True))


def curves_to_frame(curves: tuple[Curve, ...]) -> pd.DataFrame:
    if not curves:
        return pd.DataFrame(columns=list(FRAME_COLUMNS))
    points = [_points_of(curve) for curve in curves]
    sizes = [len(part["x"]) for part in points]
    columns = {
        name: np.fromiter(labels, dtype=object).repeat(sizes)
        for name, labels in zip(FRAME_COLUMNS[:5], zip(*map(_labels_of, curves), strict=True), strict=True)
    }
    columns |= {name: np.concatenate([part[name] for part in points]) for name in FRAME_COLUMNS[5:]}
    frame = pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()})
    frame["row"] = frame["row"].astype("Int64").mask(frame["row"] < 0)
    kinds = [curve.kind if curve.is_pair else (curve.kind, "number") for curve in curves]
    for side, name in enumerate(("x", "x2")):
        if all(kind[side] == "number" for kind in kinds):
            frame[name] = frame[name].astype(float)
    return frame
