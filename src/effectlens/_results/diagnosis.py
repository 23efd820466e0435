"""Which curve to read for each feature, how far to trust it, and why."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pandas as pd

from effectlens._messages import Message, message
from effectlens._results.contrasts import Contrast, Contrasts
from effectlens._results.curve import Curve
from effectlens._results.effects import Effects, choose, find_feature
from effectlens._results.frozen import Frozen
from effectlens._results.importance import Importance
from effectlens._results.refits import LossChange, Refits
from effectlens._results.result import Result, Summary
from effectlens._types import Floats, Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Verdict: TypeAlias = Literal["reliable", "direction_only", "unreliable", "no_effect"]
Evidence: TypeAlias = Literal["effect", "none", "unclear"]
Agreement: TypeAlias = Literal["agrees", "same_direction", "differs", "unknown"]
Status: TypeAlias = Literal["ok", "warning", "skipped"]
Direction: TypeAlias = Literal["increasing", "decreasing", "flat"]
InData: TypeAlias = Literal["broken", "kept", "unknown"]

# From the least to the most cause for concern.
VERDICTS: tuple[Verdict, ...] = ("no_effect", "reliable", "direction_only", "unreliable")
CODES = (
    "dependent",
    "extrapolation",
    "pd_ale_disagree",
    "model_data_disagree",
    "association_reversed",
    "heterogeneous",
    "bin_sensitive",
    "unstable",
    "rank_swap",
    "rows_not_independent",
    "expectation_violated",
)
# By default, a reliable curve is this close to the true size.
TOLERANCE = 0.2


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding(Frozen):
    """One check's outcome. A skipped check has no value, and its message says why."""

    code: str
    status: Status
    value: float | None
    threshold: float | None
    message: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Expectation(Frozen):
    """How a model meets what `expect=` stated. Only a violation has a place, shares and `in_data`.

    Attributes
    ----------
    amount, allowed : float
        How far the prediction goes the wrong way over the worst stretch, on average for the rows there, and
        how far it may. Both are in the units of the curves.
    start, end : values of the feature
    share, share_within : float or None
        Of the rows with a value: those whose own prediction goes the wrong way from `start` to `end` by more
        than is allowed, and those that lie there.
    in_data : {"broken", "kept", "unknown"} or None
        Whether the data break the expectation there too. None without a reference.
    """

    direction: Direction
    allowed: float
    amount: float
    violated: bool = False
    start: Any = None
    end: Any = None
    share: float | None = None
    share_within: float | None = None
    in_data: InData | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FeatureDiagnosis(Frozen):
    """The diagnosis of one feature, for one output.

    Attributes
    ----------
    contrast : Contrast or None
        The number to lead with. None for a feature with one value.
    evidence : {"effect", "none", "unclear"}
        What the data show. It is unclear too where they gave no estimate, or rows cancel in the mean.
    agreement : {"agrees", "same_direction", "differs", "unknown"}
        How the model stands to that. With an effect, "unknown" means that the model's number is as near as
        the data can tell, but that they do not confirm the size of its curve.
    verdict : {"reliable", "direction_only", "unreliable", "no_effect"}
        Follows from those two, unless it is `model_only`.
    reason : str
        Why, and what can be reported.
    model_only : bool
        True when the verdict could not be checked against the target, and so speaks of the model only.
    recommended : {"pd", "ale"}
    importance : float
        The standard deviation of the model's curve over the rows. `Diagnosis.importance` sets the order.
    dependence : float or None
        The held-out share of the feature's variance that the other columns explain; `partners` names them.
    tied_to : tuple of columns
        Those without which it never moves, such as its square.
    extrapolation : float or None
        The share of PD's evaluations that lie off the data; `extrapolation_by_point` has it per grid point.
    slopes : mapping
        `Curve.slope()` by method; None for categories and for curves that were not computed.
    size, size_interval : float and (float, float), or None
        The recommended curve's size as a share of the true one, and its 95% interval.
    gap_off_data, gap_allocation : float or None
        The shares of the reference's size that PD loses off the data, and that the model gave to partners.
    row_spread, sampling_error, refit_variation : float or None
        In the units of the curves: how much rows differ from the mean curve, how much the curve of this
        fixed model would move on other rows, and how much it moves when the model is fitted again.
    group_by : column or None
        The column that explains most of the spread between rows, when that spread is large.
    joint : Curve or None
        For a dependent feature that is not reliable, the curve of its group moving together.
    loss_dropped, loss_merged : LossChange or None
        With refits, for a dependent feature: the cost of dropping it, and of merging it with its partners.
    expectation : Expectation or None
        With `expect=`: the numbers behind the finding `expectation_violated`.
    """

    feature: Label
    output: Label
    evidence: Evidence
    agreement: Agreement
    verdict: Verdict
    reason: str
    model_only: bool
    recommended: str
    importance: float
    dependence: float | None
    partners: tuple[Label, ...]
    tied_to: tuple[Label, ...]
    extrapolation: float | None
    extrapolation_by_point: Floats | None
    slopes: Mapping[str, float | None]
    size: float | None
    size_interval: tuple[float, float] | None
    gap_off_data: float | None
    gap_allocation: float | None
    row_spread: float | None
    sampling_error: float | None
    refit_variation: float | None
    findings: tuple[Finding, ...]
    group_by: Label = None
    joint: Curve | None = None
    refits: Refits | None = None
    loss_dropped: LossChange | None = None
    loss_merged: LossChange | None = None
    contrast: Contrast | None = None
    expectation: Expectation | None = None

    @property
    def warnings(self) -> frozenset[str]:
        """The codes of the checks that fired."""
        return frozenset(finding.code for finding in self.findings if finding.status == "warning")

    @property
    def _label(self) -> str:
        """The verdict as it prints."""
        return (
            message("verdicts.subtitle_model_only", subtitle=self.verdict)
            if self.model_only
            else self.verdict
        )

    @property
    def _title(self) -> Message:
        """The verdict as a page words it."""
        word = message(f"verdicts.{self.verdict}")
        return message("verdicts.subtitle_model_only", subtitle=word) if self.model_only else word

    def finding(self, code: str) -> Finding:
        by_code = {finding.code: finding for finding in self.findings}
        return by_code[str(choose("code", code, tuple(by_code)))]

    def __repr__(self) -> str:
        fired = [f"- {f.code}: {f.message}" for f in self.findings if f.status == "warning"]
        number = [] if self.contrast is None else [repr(self.contrast)]
        return "\n".join([f"{self.feature}: {self._label}. {self.reason}", *number, *fired])


@dataclass(frozen=True, eq=False, kw_only=True)
class RankedEffect(Frozen):
    """A line of the ranking: one feature, or a group that can only be read together, for one output.

    Attributes
    ----------
    feature : column or Together
        Under this name its numbers are in the contrasts.
    features : tuple of columns
        What a reader is shown as its name.
    members : tuple of RankedEffect
        The single features that a group stands for.
    evidence, agreement
        As in `FeatureDiagnosis`, but held to the entry's test: "effect" needs it, and "unclear" yields to it.
    """

    feature: Label
    output: Label
    features: tuple[Label, ...]
    evidence: Evidence
    agreement: Agreement
    members: tuple["RankedEffect", ...] = ()


_LABEL_COLUMNS = ("feature", "output", "verdict", "recommended", "model_only")
_JUDGED_COLUMNS = ("evidence", "agreement")
_NUMBER_COLUMNS = ("extrapolation", "size", "gap_off_data", "gap_allocation")
_VARIATION_COLUMNS = ("row_spread", "sampling_error", "refit_variation")
_CONTRAST_COLUMNS = ("start", "end", "estimate", "lower", "upper", "model")
_SLOPE_METHODS = ("pd", "ale", "additive", "reference", "marginal", "observed")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnosis(Result):
    """A verdict per feature, the most important first. `diagnosis[feature]` gives one.

    With several outputs, `diagnosis[feature]` is the output that gives most cause for concern, and
    `diagnosis.feature(feature, output=...)` chooses.

    Attributes
    ----------
    effects : Effects
        The curves: pd, ice, ale, marginal and additive, and with y, observed and reference.
    entries : tuple of FeatureDiagnosis
        One per feature and output.
    additive_explained, reference_explained : mappings by output
        The share of the predictions' variance that an additive fit explains, and of the target's that the
        reference explains on held-out rows (of the deviance, on a link). None where there is no such fit.
    n_refits : int
    contrasts : Contrasts
        Every feature's contrasts, and those of the groups that the data cannot separate.
    importance : Importance
        It sets the order of all the rest.
    ranking : tuple of RankedEffect
        Output by output: the judgement of each of its entries.
    cautions : tuple of str
        What bears on every number, and so opens a report.
    tolerance : float
    """

    effects: Effects
    entries: tuple[FeatureDiagnosis, ...]
    additive_explained: Mapping[Label, float | None]
    reference_explained: Mapping[Label, float | None]
    n_refits: int = 0
    notes: tuple[str, ...] = ()
    contrasts: Contrasts
    importance: Importance
    ranking: tuple[RankedEffect, ...]
    cautions: tuple[str, ...] = ()
    tolerance: float = TOLERANCE

    @cached_property
    def features(self) -> tuple[Label, ...]:
        return tuple(dict.fromkeys(entry.feature for entry in self.entries))

    @property
    def rows_used(self) -> int:
        return self.effects.rows_used

    def feature(self, feature: Label, *, output: Label = None) -> FeatureDiagnosis:
        feature = find_feature(feature, self.features, self.effects.columns)
        by_output = {entry.output: entry for entry in self.entries if entry.feature == feature}
        if output is None:
            return max(
                by_output.values(), key=lambda entry: (VERDICTS.index(entry.verdict), entry.importance)
            )
        return by_output[choose("output", output, tuple(by_output))]

    def __getitem__(self, feature: Label) -> FeatureDiagnosis:
        return self.feature(feature)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    def plot(
        self,
        features: Label | Sequence[Label] = None,
        *,
        methods: str | Sequence[str] | None = None,
        output: Label = None,
        ax: "Axes | None" = None,
        label: str | None = None,
        color: Any = None,
        units: str = "link",
        language: str = "en",
    ) -> "Figure":
        """Draw each feature's PD, ALE and reference together, under its verdict.

        `methods` chooses other curves. The other options are those of `Effects.plot`.
        """
        from effectlens._plots.diagnosis import plot_diagnosis

        look = {"label": label, "color": color, "units": units}
        return plot_diagnosis(self, features, methods, output, ax, language, **look)

    def to_frame(self) -> pd.DataFrame:
        """A row per feature and output. `partners` and `warnings` are names joined by commas."""
        rows = [_row(entry) for entry in self.entries]
        frame = pd.DataFrame(rows)
        for name in ("start", "end"):
            frame[name] = pd.Series([row[name] for row in rows], dtype=object)
        labels = (*_LABEL_COLUMNS, "partners", "warnings", "reason", "start", "end", *_JUDGED_COLUMNS)
        return frame.astype({name: float for name in frame if name not in labels})

    def findings_frame(self) -> pd.DataFrame:
        """A row per feature, output and check."""
        rows = [
            {
                "feature": entry.feature,
                "output": entry.output,
                **vars(finding),
                "message": str(finding.message),
            }
            for entry in self.entries
            for finding in entry.findings
        ]
        return pd.DataFrame(rows).astype({"value": float, "threshold": float})

    def _summary_of_top(self, top: int | None) -> Summary:
        from effectlens._results.diagnosis_table import top_table

        table, left_out = top_table(self, top)
        refits = f", {self.n_refits} refits" if self.n_refits else ""
        subject = self.effects._subject + self.effects._of_output
        headline = f"Diagnosis of {subject}: {self.rows_used:,} rows{refits}"
        return Summary("\n".join([headline, *self.contrasts._held_fixed]), table, self.notes, left_out)


def _row(entry: FeatureDiagnosis) -> dict[str, Any]:
    row = {name: getattr(entry, name) for name in (*_LABEL_COLUMNS, "importance", "dependence")}
    row["partners"] = ", ".join(map(str, entry.partners))
    row |= {name: getattr(entry, name) for name in _NUMBER_COLUMNS}
    row |= {f"{method}_slope": entry.slopes.get(method) for method in _SLOPE_METHODS}
    row |= {name: getattr(entry, name) for name in _VARIATION_COLUMNS}
    for name in ("slope_range", "slope_interval"):
        ends = getattr(entry.refits, name, {}).get(entry.recommended, (None, None))
        row[f"refit_{name}_low"], row[f"refit_{name}_high"] = ends
    for name in ("loss_dropped", "loss_merged"):
        row[name] = getattr(getattr(entry, name), "relative", None)
    row["warnings"] = ", ".join(code for code in CODES if code in entry.warnings)
    row["reason"] = str.__str__(entry.reason)
    row |= {name: getattr(entry.contrast, name, None) for name in _CONTRAST_COLUMNS}
    return row | {name: getattr(entry, name) for name in _JUDGED_COLUMNS}
