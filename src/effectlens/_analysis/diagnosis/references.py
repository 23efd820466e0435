"""The `additive` and `reference` curves of one output, or the reason that there are none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from effectlens._analysis.additive.curves import TermCurve, missing_shift, term_curve
from effectlens._analysis.additive.design import Design
from effectlens._analysis.additive.fit import AdditiveFit, Link, fit_additive, inverse_link
from effectlens._analysis.additive.terms import Term, make_term
from effectlens._analysis.dependence.residual_trees import search_residuals
from effectlens._analysis.dependence.search import CHANCE, association, tree_columns
from effectlens._analysis.diagnosis import thresholds
from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.plan import FeaturePlan
from effectlens._messages import Message, message
from effectlens._results.curve import Curve
from effectlens._types import Floats, Quantity

_PIECES = 20
# In a wide table, only this many columns may bend; the rest enter as straight lines.
_FLEXIBLE_COLUMNS = 50
_MOST_COEFFICIENTS = 3000
# Each category has a value of its own for this many levels; large ones share more, as the rows allow.
_LEVELS, _SHARED_LEVELS, _ROWS_PER_LEVEL = 100, 400, 10
# With more of the rows in its pooled levels, a category cannot be held fixed.
_MOST_POOLED = 0.05
# A fit that explains more of a binary target has separated the classes, and its log-odds are the prior's.
_SEPARATED = 0.95
# From this much dependence and interaction, the bias that the model shows counts in full.
_IN_FULL = 0.02
_ROWS_PER_COLUMN = 5
_PROXIES, _MOST_PROXIES, _PROXY_PIECES = 3, 30, 8


@dataclass(frozen=True)
class AdditiveDesign:
    """`design` is None when `obstacle` says why."""

    design: Design | None
    obstacle: Message | None
    # The positions of the columns that enter as straight lines only.
    stiff: frozenset[int] = frozenset()
    # The positions of the categories that have too many levels for the fit.
    pooled: frozenset[int] = frozenset()


def plan_design(columns: Sequence[Column], block: Block) -> AdditiveDesign:
    """`columns` come most important first."""
    if block.n_rows < max(thresholds.FEWEST_ROWS, _ROWS_PER_COLUMN * len(columns)):
        return AdditiveDesign(
            None, message("findings.few_rows_for_fit", rows=block.n_rows, columns=len(columns))
        )
    pieces = int(np.clip(block.n_rows // (2 * min(len(columns), _FLEXIBLE_COLUMNS)), 4, _PIECES))
    large = [c for c in columns if isinstance(c, CategoryColumn) and len(c.levels) > _LEVELS]
    levels = max(_LEVELS, min(_SHARED_LEVELS, block.n_rows // _ROWS_PER_LEVEL) // max(len(large), 1))
    terms = [
        make_term(column, block.points(column), pieces if rank < _FLEXIBLE_COLUMNS else 1, levels)
        for rank, column in enumerate(columns)
    ]
    terms += _proxy_terms(columns[:_FLEXIBLE_COLUMNS], block)
    if sum(term.size for term in terms) > _MOST_COEFFICIENTS:
        return AdditiveDesign(None, message("findings.too_wide_for_fit", most=_MOST_COEFFICIENTS))
    stiff = frozenset(column.position for column in columns[_FLEXIBLE_COLUMNS:] if column.kind != "category")
    design = Design(terms, block)
    pooled = frozenset(
        column.position
        for column in large
        if terms[design.index_of(column)].beyond(block.points(column)).mean() > _MOST_POOLED
    )
    return AdditiveDesign(design, None, stiff, pooled)


def _proxy_terms(columns: Sequence[Column], block: Block) -> list[Term]:
    """Where a number is missing, its partners carry its effect. Those rows would bias all their terms."""
    gappy = [
        c
        for c in columns
        if c.kind != "category" and np.isnan(block.points(c)).sum() >= thresholds.FEWEST_ROWS
    ]
    codes = tree_columns(columns, block) if gappy else np.empty((0, 0))
    found = []
    for column in gappy:
        seen = codes[~np.isnan(block.points(column))]
        related = (
            association(seen)[columns.index(column)]
            if len(seen) >= thresholds.FEWEST_ROWS
            else np.zeros(len(columns))
        )
        found += [
            (related[index], column, columns[index])
            for index in np.argsort(-related)[: _PROXIES + 1]
            if related[index] * np.sqrt(len(seen)) > CHANCE and columns[index] is not column
        ]
    found.sort(key=lambda pair: -pair[0])
    return [
        replace(
            make_term(partner, block.points(partner), _PROXY_PIECES, _PROXY_PIECES),
            where_missing=column,
        )
        for _, column, partner in found[:_MOST_PROXIES]
    ]


@dataclass(frozen=True)
class OutputFits:
    additive: AdditiveFit | None = None
    reference: AdditiveFit | None = None
    # Why there is no reference.
    obstacle: Message | None = None
    # Whether curves are on the scale of the fits' mean rather than of their link.
    through_link: bool = False
    # The share of the target's explainable variance that only interactions explain.
    interaction_share: float = 0.0
    # The positions of the columns in those interactions that the model has missed.
    in_missed_interaction: frozenset[int] = frozenset()

    def additive_curve(self, plan: FeaturePlan) -> TermCurve | None:
        return self._curve(self.additive, plan, with_errors=False)

    def reference_curve(self, plan: FeaturePlan) -> TermCurve | None:
        return self._curve(self.reference, plan, with_errors=True)

    def missing_shift(self, plan: FeaturePlan) -> tuple[float, float] | None:
        """What the data say of a number's being missing, and the standard error."""
        if self.reference is None or plan.is_category:
            return None
        missing = np.isnan(self.reference.design.block.points(plan.column))
        if missing.all() or not missing.any():
            return None
        return missing_shift(self.reference, plan.column, through_link=self.through_link)

    def _curve(self, fit: AdditiveFit | None, plan: FeaturePlan, *, with_errors: bool) -> TermCurve | None:
        if fit is None or len(plan.edges) < 2:
            return None
        return term_curve(fit, plan, through_link=self.through_link, with_errors=with_errors)


def fit_output(
    planned: AdditiveDesign, predictions: Floats, y: Floats | None, quantity: Quantity, seed: int
) -> OutputFits:
    design = planned.design
    if design is None:
        return OutputFits(obstacle=message("findings.needs_y") if y is None else planned.obstacle)
    known = np.empty(0) if y is None else y[~np.isnan(y)]
    is_binary = bool(len(known)) and bool(np.isin(known, (0, 1)).all())
    # A plain function can return probabilities too.
    of_probabilities = quantity == "probability" or (
        quantity == "prediction" and is_binary and predictions.min() >= 0 and predictions.max() <= 1
    )
    links: dict[Quantity, Link] = {"log-odds": "logit", "log": "log"}
    link = "logit" if of_probabilities else links.get(quantity, "identity")
    additive = None
    if np.ptp(predictions) > 1e-12 * np.abs(predictions).max():
        additive = fit_additive(design, predictions, "logit" if of_probabilities else "identity")
    fits = OutputFits(additive, through_link=of_probabilities)
    obstacle = message("findings.needs_y") if y is None else _obstacle(known, quantity, link)
    if y is None or obstacle is not None:
        return replace(fits, obstacle=obstacle)
    reference = fit_additive(design, y, link)
    if quantity == "log-odds" and is_binary and reference.explained > _SEPARATED:
        return replace(fits, obstacle=message("findings.separated"))
    errors = y - (predictions if of_probabilities else inverse_link(link, predictions)[0])
    share, missed = _interactions(reference, errors, seed)
    return replace(fits, reference=reference, interaction_share=share, in_missed_interaction=missed)


def _obstacle(y: Floats, quantity: Quantity, link: Link) -> Message | None:
    if quantity == "margin" or (link != "identity" and (y < 0).any()) or (link == "logit" and (y > 1).any()):
        return message("findings.no_common_scale")
    rare = link == "logit" and min(y.sum(), (1 - y).sum()) < thresholds.FEWEST_EVENTS
    if len(y) < thresholds.FEWEST_ROWS or np.ptp(y) == 0 or rare:
        return message("findings.target_too_thin")
    return None


def _interactions(fit: AdditiveFit, errors: Floats, seed: int) -> tuple[float, frozenset[int]]:
    """Their share of what can be explained, and the columns through which they show in the model's errors."""
    rows = fit.weights > 0
    columns = [term.column for term in fit.design.terms[:_FLEXIBLE_COLUMNS] if term.where_missing is None]
    codes, weights = tree_columns(columns, fit.design.block)[rows], fit.weights[rows]
    trees = search_residuals(codes, fit.residuals[rows], weights, seed)
    if trees is None:
        return 0.0, frozenset()
    beyond = trees.share * np.average(fit.residuals[rows] ** 2, weights=weights)
    explainable = float(beyond + np.cov(fit.fitted[rows], aweights=weights))
    missed = trees.columns_behind(errors[rows], thresholds.MATERIAL**2 * explainable)
    return float(beyond / explainable), frozenset(columns[index].position for index in missed)


def widened(
    reference: TermCurve, additive_less_curve: Floats, interaction_share: float, dependence: float
) -> TermCurve:
    """Allow for the bias that interactions give an additive fit when the feature has partners.

    The same fit to the model's predictions meets the same interactions, so its distance from the model's
    curve shows that bias. A model that missed them shows nothing, hence a further part that grows as the
    feature's own variation shrinks.
    """
    assert reference.covariance is not None
    counted = np.sqrt(min(1.0, dependence / _IN_FULL) * min(1.0, interaction_share / _IN_FULL))
    shown = additive_less_curve * counted
    unseen = reference.estimate * 0.05 * np.sqrt(interaction_share * dependence / max(1 - dependence, 1e-4))
    return replace(
        reference, covariance=reference.covariance + np.outer(shown, shown) + np.outer(unseen, unseen)
    )


def as_curve(term: TermCurve, method: str, ale: Curve) -> Curve:
    error = None if term.covariance is None else np.sqrt(np.maximum(np.diag(term.covariance), 0))
    missing = term.missing
    if ale.kind == "category" and None in ale.x.tolist():
        missing = float(term.estimate[ale.x.tolist().index(None)])
    return replace(
        ale,
        method=method,
        estimate=term.estimate,
        std_error=error,
        centered_error=error,
        spread=None,
        missing=missing,
    )
