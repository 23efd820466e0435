"""How far the target typically moves with a feature or a group: the SD of its curve, and what that leaves.

What it leaves is measured by trading the feature's values between rows that are otherwise alike. Half the
mean square of the change beyond the curve's is the variance of its interactions and, for a group, of all that
its members do apart from their leader.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np
from scipy import linalg

from effectlens._answers.answers import Answers
from effectlens._answers.data.traded import change_in_fit
from effectlens._answers.fuller_curves import FullerCurve, fuller_curve
from effectlens._answers.model.budget import Stage, affordable
from effectlens._answers.model.stages import rows_stage
from effectlens._data.block import Block
from effectlens._data.columns import Column
from effectlens._data.events import sample_for_shares
from effectlens._data.neighbours import nearby_rows
from effectlens._data.row_roles import names_clusters
from effectlens._data.units import Units
from effectlens._dependence.groups import group_name
from effectlens._dependence.search import TRADED_ROWS
from effectlens._engines.engine import Case, Move, moves_to
from effectlens._inference.estimates import Estimates
from effectlens._inference.squares import Square, weighted_total
from effectlens._messages import Message
from effectlens._moments import ratio
from effectlens._problem.study import Study
from effectlens._questions.heights import Heights, shares_of
from effectlens._results.importance import FeatureImportance, Importance, in_order
from effectlens._sampling import row_keys
from effectlens._types import Floats, Ints
from effectlens._yardsticks import BEYOND_NOISE, LARGE_SAMPLE, ROWS_FOR_AVERAGE

Members = tuple[Column, ...]


@dataclass(frozen=True)
class _Trade:
    """Each of some rows takes the members' values from another."""

    rows: Block
    members: Members
    donors: Ints

    @cached_property
    def moves(self) -> tuple[Move, ...]:
        return tuple(moves_to(column, self.rows.points(column)[self.donors]) for column in self.members)

    def beyond_curve(self, changes: Floats, among: Ints, curve: Heights | None) -> Floats:
        """What no such curve explains of those rows' changes, scaled up for the fit's freedom."""
        if curve is None:
            return changes
        basis = curve.basis(self.rows).toarray()
        steps = basis[self.donors[among]] - basis[among]
        fitted, _, rank, _ = linalg.lstsq(steps.T @ steps, steps.T @ changes, 1e-10, lapack_driver="gelsy")
        return (changes - steps @ fitted) * np.sqrt(len(among) / max(len(among) - rank, 1))


class EffectSizes:
    """Of some entries. Each one's curve is among the answers, unless it is a group that nothing can lead."""

    def __init__(self, answers: Answers, entries: Sequence[Members], level: float = 0.95) -> None:
        if answers.kind != "difference" and answers.reference is not None:
            answers = replace(answers, kind="difference").asking(answers.questions)
        self._answers, self._level, self._entries = answers, level, entries
        self._places = {question.name: index for index, question in enumerate(answers.questions)}
        columns = answers.study.model_columns
        self._rows = [sample_for_shares(rows, columns, LARGE_SAMPLE) for rows in answers.rows]
        # Steep steps can add up to any size, but a chance has an SD of at most a half.
        self._most = 0.5 if answers.is_of_chances else np.inf
        self._outputs = range(len(answers.study.predictor.outputs))
        self._singles = {(question.plan.column,) for question in answers.questions if not question.followers}
        every = [
            *entries,
            *((column,) for members in entries for column in members if (column,) in self._singles),
        ]
        self._curves = {members: self._curves_of(members) for members in dict.fromkeys(every)}

    def _curves_of(self, members: Members) -> list[Heights] | None:
        """By group. None where trades must measure the whole effect."""
        if (index := self._places.get(group_name(members))) is None or self._is_label(members):
            return None
        question, paths = self._answers.questions[index], self._answers.paths
        if not paths[0][index].n_cells or not len(question.marks):
            return None
        with_gaps = not self._answers.has_open_gaps(index)
        return [
            Heights.of(question, rows, each[index].n_cells, with_gaps=with_gaps)
            for rows, each in zip(self._rows, paths, strict=True)
        ]

    def _is_label(self, members: Members) -> bool:
        """A store's number has no curve to speak of."""
        reference, is_whole = self._answers.reference, self._answers.study.grouping is None
        return is_whole and reference is not None and reference.labels.issuperset(members)

    @cached_property
    def _trades(self) -> dict[Members, _Trade]:
        """Within the groups of `by`, and for a model's ratios, the curves alone count."""
        if self._answers.study.grouping is not None or self._answers.kind != "difference":
            return {}
        search = self._answers.partners.search(TRADED_ROWS)
        # Among rows that are otherwise alike, part of a group's own effect would be lost.
        any_row = nearby_rows(np.empty((search.rows.n_rows, 0)), row_keys(search.rows.ids, 0), 1)
        return {
            members: _Trade(
                search.rows,
                members,
                (any_row if members[1:] or self._is_label(members) else search.donors(members))[0],
            )
            for members in self._curves
        }

    @cached_property
    def _fuller(self) -> dict[Members, FullerCurve]:
        found = {
            members: fuller_curve(self._answers, members, self._rows[0], self._first_curve(members))
            for members in self._trades
        }
        return {members: curve for members, curve in found.items() if curve}

    def _first_curve(self, members: Members) -> Heights | None:
        return next(iter(self._curves[members] or ()), None)

    @cached_property
    def _beyond_in_data(self) -> dict[tuple[Members, int], Square]:
        found, outputs = {}, self._outputs if self._answers.references else ()
        for output, (members, trade) in product(outputs, self._trades.items() if outputs else ()):
            if output in dict((serving := self._answers.holding(members)).fitted(0)):
                every = np.arange(trade.rows.n_rows)
                change = change_in_fit(serving, output, trade.rows, trade.moves, trade.donors)
                curve = fuller.curve if (fuller := self._fuller.get(members)) else self._first_curve(members)
                part = trade.beyond_curve(change.values, every, curve) + change.of_heights
                is_pooled = curve.pools(trade.rows) if curve else np.zeros(len(every), bool)
                found[members, output] = change.square(part, self._level, is_pooled)
        return found

    def interaction(self, column: Column, output: int) -> float:
        """The SD of a feature's interactions, where the data show any."""
        beyond, reference = self._beyond_in_data.get(((column,), output)), self._answers.reference
        # What a date's cycles or a store's heights add is no interaction.
        if reference and column in reference.with_heights:
            return 0.0
        return float(np.sqrt(beyond.value)) if beyond and beyond.lower > 0 else 0.0

    def _beyond_in_model(self, wanted: Sequence[Members]) -> dict[Members, Floats]:
        """By output."""
        if not (trades := [self._trades[members] for members in wanted if members in self._trades]):
            return {}
        study, rows = self._answers.study, trades[0].rows
        paid = affordable(study.sampled(TRADED_ROWS), 1 + len(trades), ROWS_FOR_AVERAGE)[0].rows
        among = np.flatnonzero(np.isin(rows.ids, paid.ids))
        cases = [Case(among, [move.among(among) for move in trade.moves]) for trade in trades]
        predictions = study.engine.predictions(rows, [Case(among, ()), *cases])
        real, weights = next(predictions), shares_of(rows.take(among))
        return {
            trade.members: weights
            @ trade.beyond_curve(traded - real, among, self._first_curve(trade.members)) ** 2
            / 2
            for trade, traded in zip(trades, predictions, strict=True)
        }

    @cached_property
    def _parts(self) -> dict[tuple[int, int], float]:
        """How much each group and output counts. What one class gains the others lose, so they count half."""
        predictor, sizes = self._answers.study.predictor, [rows.n_rows for rows in self._answers.rows]
        share = 0.5 if predictor.adapter.classes is not None and len(self._outputs) > 1 else 1.0
        return {
            (g, output): share * size / sum(sizes) for g, size in enumerate(sizes) for output in self._outputs
        }

    def _in_data(self, members: Members) -> Square | None:
        squares, curves = dict[tuple[int, int], Square](), self._curves[members]
        for group, output in self._parts:
            beyond = self._beyond_in_data.get((members, output))
            cells: Estimates | Message | None
            rows = self._rows[group]
            if fuller := self._fuller.get(members):
                curve, cells = fuller.curve, fuller.estimates[output]
                rows = rows.take(np.flatnonzero(rows.having(fuller.needed))) if fuller.needed else rows
            elif curves is not None:
                curve, cells = (
                    curves[group],
                    self._answers.estimates(self._places[group_name(members)], group, output),
                )
            else:
                squares |= {} if beyond is None else {(group, output): beyond}
                continue
            if isinstance(cells, Estimates):
                known = replace(cells, values=np.nan_to_num(cells.values))
                square = self._square(curve, known, rows, group, output)
                squares[group, output] = square.plus(beyond) if beyond else square
        if not squares:
            return None
        bounded = [square.at_most(self._most) for square in squares.values()]
        return weighted_total(bounded, [self._parts[part] for part in squares], self._level)

    def _square(self, curve: Heights, cells: Estimates, rows: Block, group: int, output: int) -> Square:
        """Rows without a target may add to it, but show nothing."""
        reference = self._answers.reference
        assert reference is not None
        spread = reference.spread(fit := dict(reference.fitted(group))[output], "difference")

        def among(some: Block) -> Square:
            unevenness = partial(curve.unevenness, some, cells.values, self._clusters(curve))
            readouts = cells.combined(curve.root(some))
            square = Square.of_estimates(readouts, self._level, unevenness())
            square = square.tempered(readouts, BEYOND_NOISE * spread)
            is_possible = np.linalg.norm(readouts.values) <= self._most
            if not is_possible or (settled := readouts.settled(fit.noise_ratio * spread)) is None:
                return square
            return square.at_least(settled, self._level, unevenness(curve.bulk(some)))

        seen, *of_all = map(among, [rows] if rows.with_target() is rows else [rows.with_target(), rows])
        of_gaps = curve.left_to_gaps(self._rows[group], output) * float(ratio(spread, fit.mean_spread)) ** 2
        return replace(seen, upper=max(each.upper for each in (seen, *of_all)) + of_gaps)

    def _clusters(self, curve: Heights) -> Units | None:
        """Shops are a sample of shops, unless their own name is what is measured."""
        reference, rows, column = self._answers.reference, self._rows[0], curve.terms[0].column
        if reference is None or (rows.cluster is None and not reference.units.ties):
            return None
        is_name = column.kind == "category" and (
            column in reference.units.ties or names_clusters(column, rows)
        )
        return None if is_name else reference.units

    def _in_model(self, members: Members, beyond: Floats | None) -> float:
        total, curves, model = 0.0, self._curves[members], self._answers.model
        for (group, output), share in self._parts.items():
            total += 0 if beyond is None else share * beyond[output]
            if curves is not None and model is not None:
                index, root = self._places[group_name(members)], curves[group].root(self._rows[group])
                square = np.square(root @ np.nan_to_num(model[group][index][:, output])).sum()
                total += share * max(
                    square - np.trace(self._answers.model_errors(index, group, output, root)), 0
                )
        return float(np.sqrt(total))

    def importance(self, *, only_to_rank: bool = False) -> Importance:
        """To rank, the model is asked only where the data cannot answer."""
        answers = self._answers
        in_data = {members: self._in_data(members) for members in self._curves}
        wanted = [m for m, square in in_data.items() if answers.model and not (only_to_rank and square)]
        beyond = self._beyond_in_model(wanted)

        def entry(members: Members) -> FeatureImportance:
            square, numbers = in_data[members], {}
            if square is not None:
                sizes = np.sqrt([square.value, square.lower, square.upper]).tolist()
                numbers = dict(
                    zip(("estimate", "lower", "upper"), sizes, strict=True), p_value=square.p_value
                )
            singles = [(column,) for column in members if len(members) > 1 and (column,) in self._singles]
            return FeatureImportance(
                features=tuple(column.name for column in members),
                model=self._in_model(members, beyond.get(members)) if members in wanted else None,
                members=in_order(map(entry, singles)),
                **numbers,
            )

        return Importance(
            ranking=in_order(map(entry, self._entries)),
            level=self._level,
            **answers.facts,
        )


def grouped_sizes(answers: Answers, level: float = 0.95) -> EffectSizes:
    """Of the groups that hold a feature which was asked about. They are the same whatever that was."""
    asked = {question.plan.column for question in answers.questions if not question.followers}
    return EffectSizes(answers, [group for group in answers.partners.groups if asked & set(group)], level)


def trades_stage(study: Study) -> Stage:
    """Any feature may turn out to be in a group."""
    return rows_stage(study, 0.03, 1 + len(study.selection.order) * 2, ROWS_FOR_AVERAGE)
