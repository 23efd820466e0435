"""Ridge regression on some columns' terms, with exact leave-one-out predictions."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import linalg, sparse

from effectlens._analysis.additive.gram import quadratic_forms, sandwich, sparse_gram
from effectlens._analysis.additive.penalised import penalised_inverse
from effectlens._analysis.additive.terms import Term, rows_of
from effectlens._types import Bools, Floats, Ints

_SLOPE_PENALTY, _BEND_PENALTY = 1e-3, 0.3


class Bases:
    """Every term's basis on the same rows. If `shared`, most fits use most terms, so one Gram serves all."""

    def __init__(
        self, terms: Sequence[Term], points: Sequence[Floats], weights: Floats, *, shared: bool
    ) -> None:
        self.terms, self.weights, self._shared = terms, weights, shared
        self._widths = np.array([len(term.knots) + 1 for term in terms], np.intp)
        self._functions = np.empty((len(weights), len(terms), 2), np.int32)
        self._values = np.empty(self._functions.shape)
        for index, (term, own) in enumerate(zip(terms, points, strict=True)):
            self._functions[:, index], self._values[:, index] = term.entries(own)

    def basis(self, chosen: Sequence[int], rows: Bools) -> sparse.csr_array:
        widths = self._widths[chosen]
        parts: tuple[Any, Any] = self._functions, self._values
        functions, values = (
            (part if rows.all() else part[rows]).take(chosen, axis=1).reshape(-1, 2 * len(chosen))
            for part in parts
        )
        functions += np.repeat(widths.cumsum() - widths, 2).astype(np.int32)
        basis = rows_of(functions, values, int(widths.sum()))
        basis.eliminate_zeros()
        return basis

    @cached_property
    def _whole_gram(self) -> Floats:
        return sparse_gram(self.basis(range(len(self.terms)), np.ones(len(self.weights), bool)), self.weights)

    def gram(self, chosen: Sequence[int], rows: Bools, basis: sparse.csr_array) -> Floats:
        """Of `basis`, which is that of these terms and rows."""
        if not self._shared or not rows.all():
            return sparse_gram(basis, self.weights[rows])
        ends = self._widths.cumsum()
        own: Ints = np.concatenate([np.arange(ends[i] - self._widths[i], ends[i]) for i in chosen])
        return self._whole_gram[own][:, own]


class Smoother:
    """The design is `basis @ transform`, which is centred, and never formed."""

    def __init__(self, bases: Bases, chosen: Sequence[int], rows: Bools) -> None:
        terms = [bases.terms[index] for index in chosen]
        self.weights, self._basis = bases.weights[rows], bases.basis(chosen, rows)
        self._shares = self.weights / self.weights.sum()
        means = np.split(self._basis.T @ self._shares, np.cumsum([len(t.knots) + 1 for t in terms])[:-1])
        # A term's basis functions add up to 1, so its mean can be taken off its transform.
        centred = [term.transform - mean @ term.transform for term, mean in zip(terms, means, strict=True)]
        self._transform = sparse.csr_array(linalg.block_diag(*centred))
        penalty = np.concatenate(
            [np.repeat([_SLOPE_PENALTY, _BEND_PENALTY], [t.size - t.n_bends, t.n_bends]) for t in terms]
        )
        gram = sandwich(self._transform.T, bases.gram(chosen, rows, self._basis))
        self._gram = gram + np.diag(penalty)
        self._hat = sandwich(self._transform, penalised_inverse(gram, penalty))
        leverage = self.weights * quadratic_forms(self._basis, self._hat) + self._shares
        self._leverage = np.minimum(leverage, 0.99)[:, None]
        self._spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *(term.size for term in terms)]))]

    def held_out(self, targets: Floats) -> Floats:
        centred = targets - self._shares @ targets
        residuals = centred - self._basis @ (self._hat @ (self._basis.T @ (centred * self.weights[:, None])))
        return targets - residuals / (1 - self._leverage)

    def contributions(self, targets: Floats, least: float) -> tuple[Floats, Floats]:
        """Each column's share of the targets' variance: alone, and beyond the columns that explain more.

        The second is 0 below `least`.
        """
        centred = targets - self._shares @ targets
        weighted = centred * self.weights[:, None]
        gram, moment = self._gram, self._transform.T @ (self._basis.T @ weighted)
        total = (centred * weighted).sum()
        chance = np.array([3 * (span.stop - span.start) / len(centred) for span in self._spans])

        def gains(candidates: Sequence[int]) -> Floats:
            spans = [self._spans[index] for index in candidates]
            explained = [(moment[s] * np.linalg.solve(gram[s, s], moment[s])).sum() / total for s in spans]
            return explained - chance[candidates]

        left = list(range(len(self._spans)))
        alone = gain = gains(left)
        beyond = np.zeros(len(left))
        while left and gain.max() >= least:
            best = left.pop(int(gain.argmax()))
            beyond[best], span = gain.max(), self._spans[best]
            projection = np.linalg.solve(gram[span, span], gram[span]).T
            moment, gram = moment - projection @ moment[span], gram - projection @ gram[span]
            gain = gains(left)
        return alone, beyond
