"""Ridge regression on some columns' terms, with exact leave-one-out predictions."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from effectlens._fitting.gram import sandwich, through_blocks
from effectlens._fitting.hats import Hats
from effectlens._fitting.penalised import penalised_inverse
from effectlens._fitting.terms import Term
from effectlens._types import Bools, Floats, Ints

_SLOPE_PENALTY, _BEND_PENALTY = 1e-3, 0.3


class Bases:
    """Every term's basis on the same rows. If `shared`, most fits use most terms, so one Gram serves all."""

    def __init__(
        self, terms: Sequence[Term], points: Sequence[Floats], weights: Floats, *, shared: bool
    ) -> None:
        self.terms, self.weights, self._shared = terms, weights, shared
        self._hats = Hats.of(terms, points, len(weights))

    def basis(self, chosen: Sequence[int], rows: Bools) -> Hats:
        basis = self._hats.of_terms(chosen)
        return basis if rows.all() else basis.of_rows(np.flatnonzero(rows))

    @cached_property
    def _whole_gram(self) -> Floats:
        return self._hats.gram(self.weights)

    def gram(self, chosen: Sequence[int], rows: Bools, basis: Hats) -> Floats:
        """Of `basis`, which is that of these terms and rows."""
        if not self._shared or not rows.all():
            return basis.gram(self.weights[rows])
        widths = self._hats.widths
        ends = widths.cumsum()
        used: Ints = np.concatenate([np.arange(ends[i] - widths[i], ends[i]) for i in chosen])
        return self._whole_gram[used][:, used]


class Smoother:
    """The design is `basis` times each term's transform, which is centred, and never formed."""

    def __init__(self, bases: Bases, chosen: Sequence[int], rows: Bools) -> None:
        terms = [bases.terms[index] for index in chosen]
        self.weights, self._basis = bases.weights[rows], bases.basis(chosen, rows)
        self._shares = self.weights / self.weights.sum()
        means = np.split(self._basis.moments(self._shares[:, None])[:, 0], self._basis.widths.cumsum()[:-1])
        # A term's basis functions add up to 1, so its mean can be taken off its transform.
        centred = [term.transform - mean @ term.transform for term, mean in zip(terms, means, strict=True)]
        self._blocks = [block.T for block in centred]
        penalty = np.concatenate(
            [np.repeat([_SLOPE_PENALTY, _BEND_PENALTY], [t.size - t.n_bends, t.n_bends]) for t in terms]
        )
        gram = sandwich(self._blocks, bases.gram(chosen, rows, self._basis))
        self._gram = gram + np.diag(penalty)
        self._hat = sandwich(centred, penalised_inverse(gram, penalty))
        leverage = self.weights * self._basis.quadratic_forms(self._hat) + self._shares
        self.leverage = np.minimum(leverage, 0.99)[:, None]
        self._spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *(term.size for term in terms)]))]

    def _moments(self, targets: Floats) -> Floats:
        """They need no centring, as the terms have it. So a level's flags cost only its own rows."""
        return self._basis.moments(targets * self.weights[:, None])

    def residuals(self, targets: Floats) -> Floats:
        return targets - self._shares @ targets - self._basis.times(self._hat @ self._moments(targets))

    def held_out(self, targets: Floats) -> Floats:
        return targets - self.residuals(targets) / (1 - self.leverage)

    def contributions(self, targets: Floats, least: float) -> tuple[Floats, Floats]:
        """Each column's share of the targets' variance: alone, and beyond the columns that explain more.

        The second is 0 below `least`.
        """
        gram, moment = self._gram, through_blocks(self._blocks, self._moments(targets))
        total = (self.weights @ (targets - self._shares @ targets) ** 2).sum()
        chance = np.array([3 * (span.stop - span.start) / len(targets) for span in self._spans])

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
