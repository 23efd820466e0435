"""Which columns' effects rest on the rows that lack them.

Such a row's target still holds the column's effect. A walk, a shop's height or a partner that can predict the
column takes that up, and then explains the effect away in the other rows too.
"""

from collections.abc import Collection

import numpy as np

from effectlens._data.columns import Column
from effectlens._fitting.fit import MOST_PENALTY, AdditiveFit
from effectlens._fitting.penalised import penalised_inverse
from effectlens._moments import ratio

# In standard errors: a bias that costs an interval about one point of its coverage.
_HARMLESS = 0.3


def leaning_on_gaps(fit: AdditiveFit, asked: Collection[Column]) -> frozenset[Column]:
    """An effect shrinks by the share of its information that comes from those rows."""
    design, block, found = fit.design, fit.design.block, set()
    own = (index for index, term in enumerate(design.terms) if term.role == "column" and term.column in asked)
    if not (gappy := [index for index in own if not block.having([design.terms[index].column]).all()]):
        return frozenset()
    # As in the correction, the heights of shops are hardly shrunk. Only the terms count: the kernel and
    # the products can set those rows apart, but their prior then decides the effect.
    penalty = fit.penalty.copy()
    penalty[design.spans[-1].stop :] = MOST_PENALTY
    for term, span in zip(design.terms, design.spans, strict=True):
        if term.marks_sets:
            penalty[span] = penalty[span].clip(max=fit.noise)
    inverse = penalised_inverse(fit.gram, penalty)
    for index in gappy:
        term, span, basis = design.terms[index], design.spans[index], design.term_basis(index)
        known = block.having([term.column])
        if not (weights := fit.information * known).any():
            continue
        effect = design.part(index, fit.coefficients)
        gradient = term.transform.T @ (basis.T @ (weights * (effect - np.average(effect, weights=weights))))
        by_row = fit.noise * fit.information * design.times(inverse[:, span] @ gradient) ** 2
        share = ratio(by_row[~known].sum(), by_row.sum())
        errors = 1 + ratio(gradient @ fit.coefficients[span], np.sqrt(by_row.sum()))
        if share * errors > _HARMLESS * (1 - share):
            found.add(term.column)
    return frozenset(found)
