"""From the answers to contrasts with their intervals, and the notes that go with them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from effectlens._answers.answers import Answers, Joints, ask_data
from effectlens._answers.importance import grouped_sizes, trades_stage
from effectlens._answers.model.moves import spread_of_predictions
from effectlens._answers.model.sizes import require_real_groups
from effectlens._answers.notes import notes_on
from effectlens._data.block import Block
from effectlens._dependence.partners import Partners
from effectlens._errors import InputError, worded
from effectlens._inference.estimates import Estimates, balanced, weighted_sums
from effectlens._messages import Message, message
from effectlens._messages.several import merged_notes
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.study import Study
from effectlens._questions.asking import questions_of
from effectlens._questions.kinds import cell_values, terms_of
from effectlens._questions.moves import Asked, asked_moves, found_moves
from effectlens._questions.questions import NumberQuestion, Question
from effectlens._results.contrasts import Contrast, Contrasts, reach_of, settled_size, with_rest
from effectlens._types import ContrastKind, Floats, Label

# With more groups, each is set against the first only.
_MOST_PAIRED_GROUPS = 6
# On the model alone, a leg or tail counts from this share of the predictions' SD.
_LEAST_OF_MODEL = 0.15


def find_contrasts(
    study: Study,
    at: Mapping[Any, Any],
    per: Mapping[Any, Any],
    kind: ContrastKind,
    level: float,
    *,
    ranked: bool,
) -> Contrasts:
    """Unless they are `ranked`, the features stay in the order in which they were asked for."""
    if kind == "odds_ratio" and study.predictor.adapter.quantity != "survival":
        _require_probabilities(study)
    require_real_groups(study)
    of_trades = trades_stage(study) if ranked else nullcontext()
    joints: Joints = "all" if study.is_judged else "groups" if ranked else "none"
    answers = ask_both(study.remembering(), questions_of(study, at, per), kind, joints=joints)
    found = contrasts_of(answers, level)
    grouped = {member for joint in answers.inseparable for member in joint.members}
    # A cluster's traits, and columns that share a level, are ranked as one but have estimates of their own.
    clear = {entry.feature for entry in found.entries if entry.estimate is not None and settled_size(entry)}
    chosen = tuple(
        asked.name
        for asked in answers.questions
        if asked.given
        or getattr(asked, "step", None)
        or (asked.name in grouped and answers.is_cluster_trait(asked))
        or (asked.name in grouped & clear and asked.plan.column in answers.partners.shared)
    )
    found = replace(found, notes=merged_notes(found.notes), chosen=chosen)
    with of_trades:
        return found.in_order(grouped_sizes(answers).importance(only_to_rank=True)) if ranked else found


def ask_both(study: Study, questions: Sequence[Question], kind: ContrastKind, *, joints: Joints) -> Answers:
    answers = ask_data(study, questions, Partners(study), kind, joints=joints)
    return answers if study.predictor.model is NO_MODEL else answers.with_model(study)


def _require_probabilities(study: Study) -> None:
    values = spread_of_predictions(study) if study.rows.y is None else study.rows.y
    if (values < 0).any() or (values > 1).any():
        raise InputError(
            worded('Odds need classes or shares. For amounts, use <<kind="ratio"|--kind ratio>>.')
        )


def contrasts_of(answers: Answers, level: float = 0.95) -> Contrasts:
    study, reader = answers.study, _Reader(answers, level)
    entries = [
        entry
        for output in range(len(study.predictor.outputs))
        for question in range(len(answers.questions))
        for entry in reader.entries(question, output)
    ]
    entries = _balanced_over_classes(entries, answers)
    grouping = study.grouping
    of_plans = (note for question in answers.questions for note in question.plan.notes)
    return Contrasts(
        entries=tuple(entries),
        kind=answers.kind,
        level=level,
        by=None if grouping is None else grouping.column.name,
        groups=() if grouping is None else grouping.labels,
        notes=tuple(dict.fromkeys((*study.notes, *of_plans, *notes_on(answers), *reader.notes(entries)))),
        **answers.facts,
    )


def _balanced_over_classes(entries: list[Contrast], answers: Answers) -> list[Contrast]:
    classes, by_move = answers.study.predictor.adapter.classes or (), defaultdict(list)
    if answers.kind != "difference" or answers.study.predictor.scale == "link" or len(classes) < 3:
        return entries
    for place, entry in enumerate(entries):
        if entry.estimate is not None and entry.move not in ("leg", "tail"):
            by_move[entry.feature, entry.group, entry.move, entry.start, entry.end].append(place)
    for places in (places for places in by_move.values() if len(places) == len(classes)):
        numbers = np.array([(entries[at].estimate, entries[at].lower, entries[at].upper) for at in places])
        for at, value in zip(places, balanced(*numbers.T).tolist(), strict=True):
            entries[at] = replace(entries[at], estimate=value)
    return entries


@dataclass(frozen=True)
class _Cells:
    """A question's answers in one group, or the difference between two groups'."""

    data: Estimates | None
    # NaN without a model; and the covariance that a budget's samples give it.
    model: Floats
    model_errors: Floats
    raw: Floats

    def combined(self, weights: Floats) -> "_Cells":
        data = self.data and self.data.combined(weights)
        model, raw = (weighted_sums(weights, values) for values in (self.model, self.raw))
        return _Cells(data, model, weights @ self.model_errors @ weights.T, raw)

    def less(self, other: "_Cells") -> "_Cells":
        data = self.data and other.data and self.data.less(other.data)
        return _Cells(
            data, self.model - other.model, self.model_errors + other.model_errors, self.raw - other.raw
        )


class _Reader:
    def __init__(self, answers: Answers, level: float) -> None:
        self._answers, self._level, self._study = answers, level, answers.study
        self._labels = (None,) if self._study.grouping is None else self._study.grouping.labels
        self._together = {member: joint for joint in answers.inseparable for member in joint.members}
        # By a note's key and group: the features that it is about.
        self._gaps: dict[tuple[str, Label], dict[Label, None]] = defaultdict(dict)

    @cached_property
    def _least_of_model(self) -> Floats:
        predicted = spread_of_predictions(self._study)
        usual = np.broadcast_to(predicted.mean(axis=0), predicted.shape)
        moves = cell_values(self._answers.kind, *terms_of(self._answers.kind, usual, predicted))
        return _LEAST_OF_MODEL * np.nan_to_num(moves).std(axis=0)

    def _cells(self, index: int, group: int, output: int) -> _Cells:
        answers, size = self._answers, self._answers.paths[group][index].n_cells
        data = answers.estimates(index, group, output)
        model = np.full(size, np.nan) if answers.model is None else answers.model[group][index][:, output]
        errors = answers.model_errors(index, group, output, np.eye(size))
        return _Cells(
            None if isinstance(data, Message) else data, model, errors, answers.raw(index, group, output)
        )

    def _read(self, cells: _Cells, moves: Sequence[Asked], rows: Block) -> _Cells:
        found, reference = cells.combined(np.array([move.weights for move in moves])), self._answers.reference
        if reference is None or cells.data is None or found.data is None or not any(m.slope for m in moves):
            return found
        values = np.nan_to_num(cells.data.values)
        by_row = [move.slope.errors(values) if move.slope else np.zeros(rows.n_rows) for move in moves]
        of_rows = np.transpose([reference.units.sums(rows, errors) for errors in by_row])
        return replace(found, data=replace(found.data, from_rows=np.vstack([found.data.from_rows, of_rows])))

    def entries(self, index: int, output: int) -> Iterator[Contrast]:
        answers, question, by_group = self._answers, self._answers.questions[index], []
        for group, label in enumerate(self._labels):
            rows, cells = answers.rows[group], self._cells(index, group, output)
            moves = asked_moves(question, answers.paths[group][index], rows, is_group=len(self._labels) > 1)
            if not moves:
                self._gaps["constant", None][question.name] = None
                return
            if len(self._labels) > 1:
                by_group.append((moves, self._read(cells, moves, rows)))
            rivals = np.ones(len(moves))
            if isinstance(question, NumberQuestion):
                if cells.data is not None and question.given and question.is_finer_than_fit(rows):
                    self._gaps["close_values", None][question.name] = None
                found, paid = self._found(question, rows, cells, output) if moves[0].backed else ([], [])
                # Before the contrast of being missing.
                moves, rivals = [moves[0], *found, *moves[1:]], np.array([1, *paid, *rivals[1:]])
            numbers = self._read(cells, moves, rows)
            yield from self._contrasts(question, output, label, moves, numbers, rivals, rows.multiples.sum())
        for first, second in combinations(range(len(by_group)), 2):
            if first == 0 or len(by_group) <= _MOST_PAIRED_GROUPS:
                (moves, numbers), (others, other_numbers) = by_group[first], by_group[second]
                moves = [
                    replace(
                        a,
                        rows=min(a.rows, b.rows),
                        backed=a.backed and b.backed,
                        on_overlap=a.on_overlap or b.on_overlap,
                    )
                    for a, b in zip(moves, others, strict=True)
                ]
                pair, total = (
                    (self._labels[first], self._labels[second]),
                    min(answers.rows[at].multiples.sum() for at in (first, second)),
                )
                yield from self._contrasts(
                    question, output, pair, moves, other_numbers.less(numbers), np.ones(len(moves)), total
                )

    def _found(
        self, question: NumberQuestion, rows: Block, cells: _Cells, output: int
    ) -> tuple[list[Asked], list[float]]:
        """Legs and tails, and for each the number of rivals that it was picked from."""
        curve = cells.combined(question.heights)
        if curve.data is None or cells.data is None:
            if self._answers.model is None:
                return [], []
            found = found_moves(question, rows, curve.model, curve.model_errors, self._least_of_model[output])
            return found, [1.0] * len(found)
        found = found_moves(question, rows, curve.data.values, curve.data.covariance, 0.0)
        if not found:
            return [], []
        first, last = question.points.searchsorted(question.marks)
        heights = question.heights[slice(first, last + 1) if found[0].move == "leg" else slice(None)]
        # Any stretch between two of these points could have been picked.
        steps, (starts, ends) = np.diff(heights, axis=0), np.triu_indices(len(heights), 1)
        among, stretches = cells.data.combined(steps), (heights[ends] - heights[starts]) @ steps.T
        return found, [among.rivals_among(stretches, steps @ move.weights)[0] for move in found]

    def _contrasts(
        self,
        question: Question,
        output: int,
        group: Label,
        moves: list[Asked],
        cells: _Cells,
        rivals: Floats,
        total: float,
    ) -> Iterator[Contrast]:
        answers, kind, data = self._answers, self._answers.kind, cells.data
        numbers = {"model": cells.model, "raw": cells.raw}
        if kind != "difference":
            numbers = {name: np.exp(values) for name, values in numbers.items()}
        if answers.model_covariance is not None:
            unit = np.where(np.isnan(cells.model), np.nan, 1.0) if kind == "difference" else numbers["model"]
            numbers["model_error"] = unit * np.sqrt(np.maximum(cells.model_errors.diagonal(), 0))
        if data is not None:
            if not question.given and not isinstance(question, NumberQuestion):
                rivals = _rivals_of_levels(data, moves, total)
            numbers |= self._intervals(replace(data, rivals=rivals), is_pair=group not in self._labels)
        expected = [numbers[name] for name, has in (("model", answers.model), ("estimate", data)) if has]
        for place, move in enumerate(moves):
            if group in self._labels and not (
                move.backed and not np.isnan(expected).T[place : place + 1].any()
            ):
                lacks_rows = not move.backed or kind == "difference"
                gap = ("off_rows", group) if self._study.grouping else ("uncovered", None)
                self._gaps[gap if lacks_rows else ("not_positive", None)][question.name] = None
            known: dict[str, Any] = {
                name: float(values[place])
                for name, values in numbers.items()
                if move.backed and not np.isnan(values[place])
            }
            yield Contrast(
                feature=question.name,
                output=self._study.predictor.outputs[output],
                group=group,
                kind=kind,
                **{name: getattr(move, name) for name in ("move", "start", "end", "step", "on_overlap")},
                together=self._together.get(question.name),
                rows=round(move.rows),
                share=float(move.rows / total),
                **known,
            )

    def _intervals(self, data: Estimates, *, is_pair: bool) -> dict[str, Floats]:
        is_difference = self._answers.kind == "difference"
        bound = 1.0 + is_pair if self._answers.is_of_chances else np.inf
        ends = dict(zip(("estimate", "lower", "upper"), data.bounded(self._level, bound), strict=True))
        if not is_difference:
            ends = {name: np.exp(values.clip(-700, 700)) for name, values in ends.items()}
        errors = data.std_errors * (1 if is_difference else ends["estimate"])
        data = replace(data, values=data.values.clip(-bound, bound))
        return ends | {"std_error": errors, "p_value": data.p_values, "robustness": data.robustness}

    def notes(self, entries: list[Contrast]) -> Iterator[Message]:
        if self._answers.model_covariance is not None:
            yield message("budget.contrasts", budget=self._study.options.budget)
        for joint in dict.fromkeys(self._together.values()):
            yield message("contrasts.together", members=joint.members)
        if overlapping := dict.fromkeys(entry.feature for entry in entries if entry.on_overlap):
            yield message("contrasts.on_overlap", features=with_rest(tuple(overlapping), 6))
        for (key, group), features in self._gaps.items():
            yield message(f"contrasts.{key}", features=tuple(map(str, features)), group=group)


def _rivals_of_levels(data: Estimates, moves: Sequence[Asked], total: float) -> Floats:
    """One level will lead. Each that could pays for the others that could."""
    readouts = np.diag(
        [reach_of(move.move, round(move.rows), move.rows / total) * move.backed for move in moves]
    )
    sizes = np.nan_to_num(readouts.diagonal() * np.abs(data.values))
    if not sizes.any():
        return np.ones(len(moves))
    surest = np.argmax(sizes - readouts.diagonal() * np.nan_to_num(data.interval()[1] - data.values))
    rivals, could_lead = data.rivals_among(readouts[sizes > 0], readouts[surest])
    return np.where(np.isin(np.arange(len(moves)), np.flatnonzero(sizes)[could_lead]), rivals, 1.0)
