"""The variables in groups whose columns largely determine each other, so that none of them moves alone.

The column that the others determine best joins them and steps aside, and so on. Only columns that have not
stepped aside can determine another, which keeps chains short.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.columns import CategoryColumn, Column
from effectlens._data.grids import sorted_finite, without_far_outliers
from effectlens._data.row_roles import names_clusters
from effectlens._dependence.shared_levels import shared_states
from effectlens._problem.study import Study
from effectlens._problem.undeclared import Undeclared
from effectlens._results.together import Together
from effectlens._sampling import sample_rows
from effectlens._types import Bools, Floats, Label
from effectlens._yardsticks import ROWS_FOR_FIT, ROWS_FOR_VALUE, SMALL_SAMPLE

_MOST_LEVELS = 60
# The held-out share of its variance that others leave of a column that they determine; or one, at r = 0.94.
_LEFT, _LEFT_BY_ONE = 0.08, 0.12
# How much of it may add up along a chain.
_LEFT_IN_CHAIN = 0.2
_LEFT_OF_TOTAL = 0.02
# Without a partner that is needed, this many times as much is left. A neighbour in a series stays below 2.
_NEEDED = 2.5
_MOST_PARTNERS, _LEAST_GAIN, _AS_CLOSE = 12, 0.05, 0.03
# Relations join up to this many columns, or a large one all its own and two more. Duplicates count as one.
_MOST_JOINED = 6


def dependent_groups(study: Study) -> list[tuple[Column, ...]]:
    """Each of `study.model_columns` in one group, most of them alone, in the table's order. A group's first
    member is the one that tells most about the others."""
    columns, rows, seed = study.model_columns, study.evidence.rows, study.options.random_state
    if (key := (dependent_groups, *columns, id(study.undeclared), seed)) not in rows.derived:
        sample = rows.take(sample_rows(rows.ids, SMALL_SAMPLE, seed))
        # Kept beside them, so that no other object can get its id.
        rows.derived[key] = _groups(columns, sample, study.undeclared), study.undeclared
    return list(rows.derived[key][0])


def _groups(columns: Sequence[Column], rows: Block, undeclared: Undeclared) -> list[tuple[Column, ...]]:
    by_name = sorted(columns, key=lambda column: str(column.name))
    fits, joined = _Fits(by_name, rows), _Joined(len(columns))
    _join_undeclared(joined, undeclared, {column.name: at for at, column in enumerate(by_name)})
    for most in (1, _MOST_PARTNERS):
        while sum(map(joined.add, sorted(fits.links(joined.is_free.copy(), most)))):
            pass
    # A part that has stepped aside for another column is still a part of its total.
    totals, links = set(), sorted(fits.links(np.ones(len(columns), bool), _MOST_PARTNERS, of=joined.is_free))
    for link in links:
        members = [link.column, *link.partners]
        is_total = (
            link.left < _LEFT_OF_TOTAL and len(link.partners) > 1 and np.ptp(joined.labels[members]) > 0
        )
        if is_total and joined.join(members, as_one=False):
            totals.add(link.column)
    for pair in _hiding_each_other(links, joined):
        joined.join(pair, as_one=False)
    for states in (shared := shared_states(by_name, rows)):
        joined.join([by_name.index(state.column) for state in states], as_one=True)
    groups, computed = [], {relation.column for relation in undeclared.relations if relation.formula}
    computed |= {
        column.name for column in columns if column.kind == "number" and names_clusters(column, rows)
    }
    # An amount cannot lead the rows to which it does not apply.
    computed |= {state.column.name for states in shared for state in states if not state.is_named}
    for label in np.unique(joined.labels):
        members = sorted(np.flatnonzero(joined.labels == label).tolist(), key=lambda at: by_name[at].position)
        # What is computed from a member follows it, and so does the number of a cluster.
        sources = [at for at in members if by_name[at].name not in computed] or members
        sources = [at for at in sources if at in totals] or sources
        members.insert(0, members.pop(members.index(fits.leader(sources, members))))
        groups.append(tuple(by_name[at] for at in members))
    return sorted(groups, key=lambda group: min(column.position for column in group))


def group_name(group: Sequence[Column]) -> Label:
    """As results name it."""
    return group[0].name if len(group) == 1 else Together(tuple(column.name for column in group))


@dataclass(frozen=True, order=True)
class _Link:
    left: float
    column: int
    partners: tuple[int, ...]
    is_duplicate: bool


class _Joined:
    def __init__(self, count: int) -> None:
        self.labels, self.is_free = np.arange(count), np.ones(count, dtype=bool)
        self._sizes, self._left = np.ones(count, np.intp), np.zeros(count)

    def join(self, members: Sequence[int], *, as_one: bool) -> bool:
        labels = np.unique(self.labels[list(members)])
        size = self._sizes[labels].sum() - as_one * (len(labels) - 1)
        if size > max(_MOST_JOINED, len(members) + 2, self._sizes[labels].max()):
            return False
        self.labels[np.isin(self.labels, labels)], self._sizes[labels[0]] = labels[0], size
        return True

    def add(self, link: _Link) -> bool:
        members, left = [link.column, *link.partners], self._left[link.column] + link.left
        if left > _LEFT_IN_CHAIN or not self.is_free[members].all():
            return False
        if not self.join(members, as_one=link.is_duplicate):
            return False
        self.is_free[link.column] = False
        self._left[members] = np.maximum(self._left[members], left)
        return True


def _hiding_each_other(links: Sequence[_Link], joined: _Joined) -> list[tuple[int, int]]:
    """Pairs that determine each other beside a group too large for them, as months and their total bill."""
    is_alone = np.bincount(joined.labels)[joined.labels] == 1
    beside = {
        (link.column, partner)
        for link in links
        for partner in link.partners
        if is_alone[link.column] and is_alone[partner] and len(set(joined.labels[list(link.partners)])) == 2
    }
    return sorted(pair for pair in beside if pair[::-1] in beside and pair[0] < pair[1])


def _join_undeclared(joined: _Joined, undeclared: Undeclared, place_of: dict[Label, int]) -> None:
    """What holds exactly was found while the table was read. A source need not be a variable."""
    sets = [(dummies.columns, True) for dummies in undeclared.dummies]
    for sources, relations in undeclared.families.items():
        recoded = [r.column for r in relations if len(sources) == 1 and (r.formula or r.is_circle)]
        sets += [((*sources, *recoded), True)]
        sets += [((*sources, r.column), False) for r in relations if r.column not in recoded]
    found = [(not as_one, sorted(place_of[n] for n in names if n in place_of)) for names, as_one in sets]
    for apart, members in sorted(found):
        if len(members) > 1:
            joined.join(members, as_one=not apart)


@dataclass(frozen=True)
class _Shapes:
    """A column as others are fitted to it, and the ways in which it is fitted to them."""

    known: Bools
    basis: Floats
    targets: tuple[Floats, ...]

    @classmethod
    def of(cls, column: Column, points: Floats) -> "_Shapes":
        if isinstance(column, CategoryColumn):
            levels, counts = np.unique(points, return_counts=True)
            common = levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
            indicators = points[:, None] == common
            indicators = np.column_stack([indicators, ~indicators.any(axis=1)]).astype(float)
            return cls(np.ones(len(points), dtype=bool), indicators, (indicators,))
        bulk = without_far_outliers(sorted_finite(points))
        known = (points >= bulk.min(initial=np.inf)) & (points <= bulk.max(initial=-np.inf))
        basis = np.zeros((len(points), 4))
        if len(bulk) and bulk[0] < bulk[-1]:
            # Values show sums, and ranks any rising or falling relation.
            values, ranks = (
                (points[known] - bulk[0]) / np.ptp(bulk),
                2 * pd.Series(points[known]).rank().to_numpy() / len(bulk) - 1,
            )
            basis[known] = np.column_stack([values, ranks, ranks * ranks, ranks * ranks * ranks])
        return cls(known, basis, (basis[:, :1], basis[:, 1:2]))


def _centred(values: Floats, weights: Floats) -> Floats:
    """Scaled by the roots of the weights, so that plain least squares is weighted."""
    return (values - weights @ values / (weights.sum() or 1)) * np.sqrt(weights)[:, None]


def _orthonormal(values: Floats) -> Floats:
    sizes, directions = np.linalg.eigh(values.T @ values)
    kept = sizes > max(1e-11 * sizes[-1], 1e-20)
    return values @ (directions[:, kept] / np.sqrt(sizes[kept]))


class _Fits:
    """Partners are looked for in one table of products, and confirmed on the rows that have them all."""

    def __init__(self, columns: Sequence[Column], rows: Block) -> None:
        self._weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights / rows.weights.mean()
        self._lefts: dict[tuple[int, ...], float] = {}
        self._shapes = [_Shapes.of(column, rows.points(column)) for column in columns]
        self._known = np.array([shapes.known.mean() for shapes in self._shapes])
        bases = [_orthonormal(_centred(s.basis, self._weights * s.known)) for s in self._shapes]
        self._sizes = np.array([basis.shape[1] for basis in bases])
        self._spans = [np.arange(*ends) for ends in pairwise(np.append(0, self._sizes.cumsum()))]
        self._owners = np.repeat(np.arange(len(bases)), self._sizes)
        stacked = np.hstack(bases)
        self._gram = stacked.T @ stacked
        # Each target, of size 1, in its own column's basis.
        self._targets: list[list[Floats]] = []
        for shapes, basis in zip(self._shapes, bases, strict=True):
            inside = (basis.T @ _centred(target, self._weights * shapes.known) for target in shapes.targets)
            self._targets.append([target / np.linalg.norm(target) for target in inside if target.size])

    def _products(self, column: int) -> list[Floats]:
        return [self._gram[self._spans[column]].T @ target for target in self._targets[column]]

    def leader(self, candidates: list[int], members: Sequence[int]) -> int:
        """The first that tells about as much as any. A category gives way to a number that it leaves open."""
        if len(candidates) == 1:
            return candidates[0]
        telling = np.array([self._alone(at, members) for at in candidates])
        best = candidates[int(np.argmax(telling >= telling.max() - _AS_CLOSE))]
        numbers = [at for at in candidates if len(self._shapes[at].targets) == 2]
        if best in numbers or not numbers:
            return best
        number = self.leader(numbers, members)
        return number if self._left(number, [best]) > _LEFT_BY_ONE else best

    def _alone(self, column: int, others: Sequence[int]) -> float:
        """The mean share of the others that this one explains; a number, by rising or falling with them."""
        span, targets = self._spans[column], self._targets[column]
        along = targets[1].T if len(targets) == 2 else np.eye(len(span))
        shares = (
            max((((along @ p[span]) ** 2).sum() for p in self._products(at)), default=0) for at in others
        )
        return float(sum(shares) / len(others))

    def links(self, among: Bools, most: int, of: Bools | None = None) -> Iterator[_Link]:
        limit = _LEFT_BY_ONE if most == 1 else _LEFT
        for column in np.flatnonzero(among if of is None else of).tolist():
            others = among & (np.arange(len(among)) != column)
            for products in self._products(column):
                partners, share = self._chosen(products, others, most)
                # Gaps hide that much of a relation from the products.
                if share < (1 - 2 * limit) * self._known[[column, *partners]].prod() or not partners:
                    continue
                if (left := self._left(column, partners)) > limit:
                    continue
                for partner in partners[::-1] if len(partners) > 1 else ():
                    fewer = [other for other in partners if other != partner]
                    if fewer and self._left(column, fewer) < _NEEDED * left + 1e-6:
                        partners = fewer
                if (left := self._left(column, partners)) <= limit:
                    is_duplicate = len(partners) == 1 and self._left(partners[0], [column]) <= _LEFT_IN_CHAIN
                    yield _Link(round(left, 9), column, tuple(sorted(partners)), is_duplicate)

    def _chosen(self, products: Floats, among: Bools, most: int) -> tuple[list[int], float]:
        """Each next partner goes best with what the earlier ones leave. Also the share that they explain."""
        chosen: list[int] = []
        share, unexplained, among, chance = 0.0, products, among.copy(), self._sizes / len(self._weights)
        while len(chosen) < most and among.any() and share < 1 - 1e-6:
            scores = np.bincount(self._owners, (unexplained**2).sum(axis=1), len(among)) - chance * (
                1 - share
            )
            best = int(np.where(among, scores.round(9), -np.inf).argmax())
            span = np.concatenate([self._spans[at] for at in (*chosen, best)])
            if chosen and len(span) * ROWS_FOR_VALUE > len(self._weights):
                break
            gram = self._gram[span]
            fitted = np.linalg.solve(gram[:, span] + 1e-9 * np.eye(len(span)), products[span])
            explained = float((fitted * products[span]).sum())
            if explained - share < (_LEAST_GAIN + chance[best]) * (1 - share):
                break
            chosen.append(best)
            share, unexplained, among[best] = explained, products - gram.T @ fitted, False
        return chosen, share

    def _left(self, column: int, partners: Sequence[int]) -> float:
        if (key := (column, *partners)) not in self._lefts:
            self._lefts[key] = self._held_out(column, partners)
        return self._lefts[key]

    def _held_out(self, column: int, partners: Sequence[int]) -> float:
        """The share of a column that its partners leave, each row being predicted from the other rows."""
        shapes = self._shapes[column]
        rows = np.all([self._shapes[at].known for at in (column, *partners)], axis=0)
        if rows.sum() < max(ROWS_FOR_FIT, shapes.known.sum() / 2):
            return 1.0
        weights = self._weights[rows]
        basis = _orthonormal(_centred(np.hstack([self._shapes[at].basis[rows] for at in partners]), weights))
        leverage = (basis * basis).sum(axis=1) + weights / weights.sum()
        # A row that decides its own fit is not predicted at all.
        is_alone = (leverage > 1 - 1e-6)[:, None]
        shares = [1.0]
        for target in (_centred(target[rows], weights) for target in shapes.targets):
            errors = (target - basis @ (basis.T @ target)) / np.maximum(1 - leverage, 1e-6)[:, None]
            if (total := (target**2).sum()) > 1e-20:
                shares.append(float((np.where(is_alone, target, errors) ** 2).sum() / total))
        return min(shares)
