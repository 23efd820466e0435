"""The curves of many features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from effectlens._errors import InputError, listing, unknown
from effectlens._results.curve import Curve, curves_to_frame, span_of
from effectlens._results.frozen import Frozen
from effectlens._results.result import StudyResult, Summary
from effectlens._results.together import Together
from effectlens._types import Ints, Kind, Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, kw_only=True)
class Distribution(Frozen):
    """Where a feature's rows lie: `count[group, k]` rows are nearest to `x[k]`, far tails left out."""

    feature: Label
    kind: Kind
    x: NDArray[Any]
    count: Ints
    n_missing: int
    ordered: bool = True


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effects(StudyResult):
    """Curves by feature, method, group and output.

    Attributes
    ----------
    groups : tuple
        The groups of `by`; empty without it.
    outputs : tuple
        Classes or targets. A binary classifier has its positive class, a regressor "prediction".
    quantity : str
        What the curves measure: "prediction", "probability", "rate", "median", "quantile", "hazard", "time",
        "survival" or "score"; or on the link scale "log-odds", "log" or "margin".
    engine, engine_reason : str
        "tree" or "predict", and why.
    rows_used : int
        The rows averaged over.
    notes : tuple of str
        What was skipped or left out.
    """

    curves: tuple[Curve, ...]
    distributions: tuple[Distribution, ...]
    by: Label = None
    groups: tuple[Label, ...] = ()

    @cached_property
    def features(self) -> tuple[Label, ...]:
        return tuple(dict.fromkeys(curve.feature for curve in self.curves))

    @cached_property
    def methods(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(curve.method for curve in self.curves))

    @cached_property
    def _by_key(self) -> dict[tuple[Label, str, Label, Label], Curve]:
        return {(curve.feature, curve.method, curve.group, curve.output): curve for curve in self.curves}

    def curve(self, feature: Label, method: str, *, group: Label = None, output: Label = None) -> Curve:
        """One curve. `group` and `output` may be left out when there is only one.

        `feature` is a name, a position, a tuple of two for a pair, or `effectlens.together(...)`.
        """
        feature = find_feature(feature, self.features, self.columns)
        require_method(self, method)
        key = (feature, method, choose("group", group, self.groups), choose("output", output, self.outputs))
        if key not in self._by_key:
            raise InputError(f"{feature!r} has no {method!r} curve. {' '.join(self.notes)}".strip())
        return self._by_key[key]

    def distribution(self, feature: Label) -> Distribution:
        """The rows' values of a feature, as the plot shows them under the curves."""
        by_feature = {distribution.feature: distribution for distribution in self.distributions}
        return by_feature[find_feature(feature, tuple(by_feature), self.columns)]

    def actual_and_expected(
        self, feature: Label, *, group: Label = None, output: Label = None
    ) -> pd.DataFrame:
        """By bin: the rows, their exposure, the totals of y and of the model, and the ratio of those.

        Needs the "observed" and "marginal" curves, which a diagnosis has, and `exposure=`.
        """
        actual, expected = (
            self.curve(feature, m, group=group, output=output) for m in ("observed", "marginal")
        )
        if actual.exposure is None or self.scale == "link":
            raise InputError(
                "Actual against expected needs curves computed with exposure=, on the response scale."
            )
        totals = {
            "actual": actual.estimate * actual.exposure,
            "expected": expected.estimate * actual.exposure,
        }
        frame = pd.DataFrame({"x": actual.x, "rows": actual.count, "exposure": actual.exposure, **totals})
        return frame.assign(ratio=frame["actual"] / frame["expected"])[actual.count > 0]

    def plot(
        self,
        features: Label | Sequence[Label] = None,
        *,
        methods: str | Sequence[str] | None = None,
        output: Label = None,
        ice: str = "centered",
        ax: "Axes | None" = None,
        label: str | None = None,
        color: Any = None,
        units: str = "link",
        language: str = "en",
    ) -> "Figure":
        """Draw a panel per feature.

        Parameters
        ----------
        features, methods, output
            Draw only these.
        ice : {"centered", "raw", "derivative"}
            How ICE curves are shown.
        ax : matplotlib Axes
            Draw a single feature there. Later calls on the same Axes share its scales and legend.
        label, color
            The curves' name in the legend, and their matplotlib colour.
        units : {"link", "ratio", "percent"}
            Show curves of a log or of log-odds as ratios to their mean, or as percent changes from it.
        language : {"en", "ja"}
        """
        from effectlens._plots.effects import plot_effects

        look = {"ice": ice, "label": label, "color": color, "units": units}
        return plot_effects(self, features, methods, output, ax, language, **look)

    def to_frame(self) -> pd.DataFrame:
        """A row per point.

        `row` is empty except on ICE curves, where it is the row's position in X. A point with an empty `x`
        is the value with the feature missing. `feature2` and `x2` are empty except for pairs.
        """
        return curves_to_frame(self.curves)

    def _summary(self) -> Summary:
        rows: dict[tuple[Label, ...], dict[str, Any]] = {}
        for curve in self.curves:
            keys: dict[str, Any] = {"feature": curve._title()}
            keys |= {"group": str(curve.group)} if self.groups else {}
            keys |= {"output": str(curve.output)} if len(self.outputs) > 1 else {}
            row = rows.setdefault(tuple(keys.values()), keys)
            row[f"{curve.method} span"] = span_of(curve)
            if curve.kind != "category" and not curve.is_pair:
                row[f"{curve.method} slope"] = curve.slope()
        by = f", by {self.by}" if self.groups else ""
        headline = (
            f"Effects on {self._subject}{self._of_output}{by}: {self.rows_used:,} rows, {self.engine} engine"
        )
        return Summary(headline, pd.DataFrame(list(rows.values())), self.notes)


def require_method(effects: Effects, method: str) -> None:
    if method not in effects.methods:
        raise InputError(
            f"This result has no {method!r} curves, only {listing(effects.methods)}. "
            "Compute them with methods=."
        )


def column_name(feature: Label, columns: tuple[Label, ...]) -> Label:
    """A position in X as that column's name; anything else as it is."""
    if feature not in columns and isinstance(feature, int | np.integer):
        return columns[feature] if -len(columns) <= feature < len(columns) else feature
    return feature


def find_curve(
    effects: Effects, feature: Label, method: str, output: Label, group: Label = None
) -> Curve | None:
    """`Effects.curve` by exact names, or None where there is none."""
    return effects._by_key.get((feature, method, group, output))


def find_feature(feature: Label, features: tuple[Label, ...], columns: tuple[Label, ...]) -> Label:
    """A result's feature, given by name or by its position in X."""
    if isinstance(feature, list | tuple):
        feature = tuple(feature)
        if feature not in features:
            feature = tuple(column_name(member, columns) for member in feature)
        if feature not in features and feature[::-1] in features:
            raise InputError(f"This result has that pair in the other order. Ask for {feature[::-1]!r}.")
    elif isinstance(feature, Together):
        feature = Together(tuple(column_name(member, columns) for member in feature.members))
    elif feature not in features:
        feature = column_name(feature, columns)
    if feature not in features:
        raise unknown("feature", feature, features)
    return features[features.index(feature)]


def choose(what: str, label: Label, labels: tuple[Label, ...]) -> Label:
    """The group or output that `label` names; None names the only one."""
    if label is None and len(labels) > 1:
        raise InputError(f"There are several {what}s: {listing(labels)}. Choose one with {what}=.")
    if label is None:
        return labels[0] if labels else None
    if not labels:
        raise InputError(f"This result has no {what}s. Compute them with by=.")
    if label not in labels:
        raise unknown(what, label, labels)
    return labels[labels.index(label)]


def chosen_outputs(outputs: tuple[Label, ...], output: Label, *, only_one: bool = False) -> tuple[Label, ...]:
    """The one that `output` names, or else all."""
    return outputs if output is None and not only_one else (choose("output", output, outputs),)
