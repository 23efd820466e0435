"""From the answers to contrasts with their intervals, and the notes that go with them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from effectlens._answers.answers import Answers, ask_data
from effectlens._answers.data.ends import with_open_ends
from effectlens._answers.model.moves import spread_of_predictions
from effectlens._answers.model.sizes import require_real_groups
from effectlens._answers.notes import notes_on
from effectlens._dependence.partners import Partners
from effectlens._errors import InputError, worded
from effectlens._inference.estimates import Estimates
from effectlens._messages import Message, message
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.study import Study
from effectlens._questions.asking import questions_of
from effectlens._questions.kinds import cell_values, terms_of
from effectlens._questions.moves import Asked, asked_moves, found_moves
from effectlens._questions.questions import NumberQuestion
from effectlens._results.contrasts import Contrast, Contrasts
from effectlens._types import ContrastKind, Floats, Label

# With more groups, each is set against the first only.
_MOST_PAIRED_GROUPS = 6
# On the model alone, a leg or tail counts from this share of the predictions' SD.
_LEAST_OF_MODEL = 0.15


def find_contrasts(
    study: Study, at: Mapping[Any, Any], per: Mapping[Any, Any], kind: ContrastKind, level: float
) -> Contrasts:
    if kind == "odds_ratio":
        _require_probabilities(study)
    require_real_groups(study)
    questions = questions_of(study, at, per)
    answers = ask_data(study, questions, Partners(study), kind, with_joints=study.is_judged)
    return contrasts_of(answers if study.predictor.model is NO_MODEL else answers.with_model(study), level)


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
    grouping = study.grouping
    of_plans = (note for question in answers.questions for note in question.plan.notes)
    facts: dict[str, Any] = study.facts | (
        {} if answers.reference is None else {"rows_used": study.evidence.count}
    )
    return Contrasts(
        entries=tuple(entries),
        kind=answers.kind,
        level=level,
        by=None if grouping is None else grouping.column.name,
        groups=() if grouping is None else grouping.labels,
        controls=answers.controls[0],
        not_controlled=answers.controls[1],
        notes=tuple(dict.fromkeys((*study.notes, *of_plans, *notes_on(answers), *reader.notes(entries)))),
        **facts,
    )


def robustness(estimates: Estimates) -> Floats:
    """Cinelli and Hazlett's (2020) robustness value, with the representer's norm for the feature's residual.

    The estimate is f = |estimate| / sqrt(noise x sum of the squared representer x rows) in their units.
    """
    variance = estimates.rows * np.diag(estimates.expected + estimates.unidentified)
    squared = estimates.values**2 / np.maximum(variance, 1e-300)
    return 2 * np.sqrt(squared) / (np.sqrt(squared + 4) + np.sqrt(squared))


class _Reader:
    def __init__(self, answers: Answers, level: float) -> None:
        self._answers, self._level, self._study = answers, level, answers.study
        self._labels = (None,) if self._study.grouping is None else self._study.grouping.labels
        self._together = {member: joint for joint in answers.inseparable for member in joint.members}
        self._together |= {joint.members[0]: joint for joint in answers.inseparable}
        # By a note's key and group: the features that it is about.
        self._gaps: dict[tuple[str, Label], dict[Label, None]] = defaultdict(dict)

    @cached_property
    def _least_of_model(self) -> Floats:
        predicted = spread_of_predictions(self._study)
        usual = np.broadcast_to(predicted.mean(axis=0), predicted.shape)
        moves = cell_values(self._answers.kind, *terms_of(self._answers.kind, usual, predicted))
        return _LEAST_OF_MODEL * np.nan_to_num(moves).std(axis=0)

    def entries(self, index: int, output: int) -> Iterator[Contrast]:
        answers, question, by_group = self._answers, self._answers.questions[index], []
        for group, label in enumerate(self._labels):
            path, rows = answers.paths[group][index], answers.rows[group]
            cells = answers.estimates(index, group, output)
            data = None if isinstance(cells, Message) else cells
            if data is not None and question.given:
                data = with_open_ends(data, path, rows)
                if isinstance(question, NumberQuestion) and question.is_finer_than_fit(rows):
                    self._gaps["close_values", None][question.name] = None
            model = None if answers.model is None else answers.model[group][index][:, output]
            moves = asked_moves(question, path, rows, is_group=len(self._labels) > 1)
            if not moves:
                self._gaps["constant", None][question.name] = None
                return
            by_group.append((moves, *self._numbers(moves, data, model)))
            if isinstance(question, NumberQuestion) and moves[0].backed:
                # Before the contrast of being missing.
                errors = answers.model_errors(index, group, output, question.heights)
                moves = [moves[0], *self._found(question, data, model, errors, output), *moves[1:]]
            found = self._contrasts(question.name, output, label, moves, *self._numbers(moves, data, model))
            yield from self._with_model_errors(found, moves, index, [group], output)
        for first, second in combinations(range(len(by_group)), 2):
            if first == 0 or len(by_group) <= _MOST_PAIRED_GROUPS:
                (moves, data, model), (others, other_data, other_model) = by_group[first], by_group[second]
                moves = [
                    replace(a, on_overlap=a.on_overlap or b.on_overlap)
                    for a, b in zip(moves, others, strict=True)
                ]
                moves = [replace(a, backed=a.backed and b.backed) for a, b in zip(moves, others, strict=True)]
                between = other_data.less(data) if data and other_data else None
                pair = (self._labels[first], self._labels[second])
                found = self._contrasts(question.name, output, pair, moves, between, other_model - model)
                yield from self._with_model_errors(found, moves, index, [first, second], output)

    def _with_model_errors(
        self, found: Iterator[Contrast], moves: list[Asked], index: int, groups: list[int], output: int
    ) -> Iterator[Contrast]:
        weights = np.array([move.weights for move in moves])
        variances = np.sum(
            [self._answers.model_errors(index, own, output, weights) for own in groups], axis=0
        )
        for contrast, variance in zip(found, variances.diagonal(), strict=True):
            if contrast.model is None or self._answers.model_covariance is None:
                yield contrast
                continue
            unit = 1.0 if contrast.kind == "difference" else contrast.model
            yield replace(contrast, model_error=unit * float(np.sqrt(max(variance, 0))))

    def _numbers(
        self, moves: list[Asked], data: Estimates | None, model: Floats | None
    ) -> tuple[Estimates | None, Floats]:
        weights = np.array([move.weights for move in moves])
        of_model = np.full(len(moves), np.nan) if model is None else _sums(weights, model)
        if data is None:
            return None, of_model
        # Ends that were picked for being far apart are too far apart, by about a standard error.
        own, picked = data.combined(weights), [move.move in ("leg", "tail") for move in moves]
        return replace(own, lean=np.hypot(own.lean, own.std_errors * picked)), of_model

    def _found(
        self,
        question: NumberQuestion,
        data: Estimates | None,
        model: Floats | None,
        errors: Floats,
        output: int,
    ) -> list[Asked]:
        if data is not None:
            curve = data.combined(question.heights)
            return found_moves(question, curve.values, curve.covariance, 0.0)
        if model is None:
            return []
        return found_moves(question, _sums(question.heights, model), errors, self._least_of_model[output])

    def _contrasts(
        self,
        feature: Label,
        output: int,
        group: Label,
        moves: list[Asked],
        data: Estimates | None,
        model: Floats,
    ) -> Iterator[Contrast]:
        kind = self._answers.kind
        numbers = {"model": model if kind == "difference" else np.exp(model)}
        if data is not None:
            numbers |= self._intervals(data, is_pair=group not in self._labels)
        expected = [
            numbers[name] for name, has in (("model", self._answers.model), ("estimate", data)) if has
        ]
        for place, move in enumerate(moves):
            if group in self._labels and not (
                move.backed and not np.isnan(expected).T[place : place + 1].any()
            ):
                lacks_rows = not move.backed or kind == "difference"
                self._gaps[("off_rows", group) if lacks_rows else ("not_positive", None)][feature] = None
            known: dict[str, Any] = {
                name: float(own[place])
                for name, own in numbers.items()
                if move.backed and not np.isnan(own[place])
            }
            yield Contrast(
                feature=feature,
                output=self._study.predictor.outputs[output],
                group=group,
                kind=kind,
                **{name: getattr(move, name) for name in ("move", "start", "end", "step", "on_overlap")},
                together=self._together.get(feature),
                **known,
            )

    def _intervals(self, data: Estimates, *, is_pair: bool) -> dict[str, Floats]:
        values = data.values
        errors = np.where(np.isnan(values), np.nan, data.std_errors)
        reach = stdtrit(data.freedom, (1 + self._level) / 2) * errors
        tests = {
            "p_value": 2 * stdtr(data.freedom, -np.abs(values) / np.maximum(errors, 1e-300)),
            "robustness": robustness(data),
        }
        ends = {"estimate": values, "lower": values - reach, "upper": values + reach}
        if self._answers.kind != "difference":
            ends = {name: np.exp(own.clip(-700, 700)) for name, own in ends.items()}
            errors = errors * ends["estimate"]
        elif self._study.predictor.adapter.quantity == "probability" and not is_pair:
            limit = np.maximum(np.abs(values), 1)
            ends = {name: own.clip(-limit, limit) for name, own in ends.items()}
        return ends | tests | {"std_error": errors}

    def notes(self, entries: list[Contrast]) -> Iterator[Message]:
        if self._answers.model_covariance is not None:
            yield message("budget.contrasts", budget=self._study.options.budget)
        for joint in dict.fromkeys(self._together.values()):
            yield message("contrasts.together", members=joint.members)
        if overlapping := dict.fromkeys(entry.feature for entry in entries if entry.on_overlap):
            yield message("contrasts.on_overlap", features=tuple(overlapping))
        for (key, group), features in self._gaps.items():
            yield message(f"contrasts.{key}", features=tuple(map(str, features)), group=group)


def _sums(weights: Floats, cells: Floats) -> Floats:
    """NaN only where a cell that is needed is."""
    return np.where((weights[:, np.isnan(cells)] != 0).any(axis=1), np.nan, weights @ np.nan_to_num(cells))
