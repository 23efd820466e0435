"""Putting questions to the data and to the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np

from effectlens._answers.data.ends import withheld
from effectlens._answers.data.fitting import MOST_POOLED, column_to_absorb
from effectlens._answers.data.gaps import Needed, has_open_gaps, needed_partners
from effectlens._answers.data.leaks import computed_from_target
from effectlens._answers.data.raw import raw_cells
from effectlens._answers.data.reference import Reference
from effectlens._answers.data.references import OutputEstimates, References
from effectlens._answers.model.moves import model_effects
from effectlens._data.block import Block, group_rows
from effectlens._data.columns import Column
from effectlens._data.intake import target_names
from effectlens._data.plan import GridOptions
from effectlens._data.row_roles import names_clusters
from effectlens._data.units import tie_names
from effectlens._dependence.partners import Partners
from effectlens._dependence.shared_levels import levels_without
from effectlens._fitting.ties import follows_sets
from effectlens._inference.estimates import Estimates, of_found_groups
from effectlens._messages import Message, message
from effectlens._moments import standardised
from effectlens._problem.study import Study
from effectlens._problem.undeclared import shortened
from effectlens._questions.paths import LevelPath, NumberPath, Path
from effectlens._questions.plans import plan_features
from effectlens._questions.questions import NumberQuestion, Question, usual_question
from effectlens._results.together import Together
from effectlens._types import Bools, ContrastKind, Floats, Label
from effectlens._yardsticks import SMALL_SAMPLE

# The joint moves that come unasked: of the groups that are ranked as one, or of near duplicates too.
Joints: TypeAlias = Literal["none", "groups", "all"]


@dataclass(frozen=True)
class Answers:
    """Lists are by group, then by output for the data and by question for the paths and the model."""

    study: Study
    questions: tuple[Question, ...]
    kind: ContrastKind
    rows: list[Block]
    paths: list[list[Path]]
    references: References | None
    data: list[list[OutputEstimates | Message]]
    # By position: why the data cannot answer for a column.
    confounded: Mapping[int, Message]
    inseparable: tuple[Together, ...]
    partners: Partners
    # The model's columns that are computed from the target, and so are not held fixed.
    leaks: tuple[Column, ...] = ()
    # By question: the partners without which a row does not count.
    needs: tuple[Needed, ...] = ()
    # Cells x outputs.
    model: list[list[Floats]] | None = None
    # Of its errors, where the budget called for samples: cells x cells x outputs.
    model_covariance: list[list[Floats]] | None = None

    @property
    def reference(self) -> Reference | None:
        return None if self.references is None else self.references.main

    def holding(self, moved: Sequence[Column]) -> Reference:
        """The reference that has these columns, given that the data are asked."""
        assert self.references is not None
        return self.references.holding(moved)

    def estimates(self, question: int, group: int, output: int) -> Estimates | Message:
        """Of the question's cells, or why there are none."""
        findings = self.data[group][output]
        if isinstance(findings, Message):
            return findings
        assert self.reference is not None
        column, path, cells = (
            self.questions[question].plan.column,
            self.paths[group][question],
            findings.estimates[question],
        )
        serving = self.holding(path.columns)
        fitted = [serving.absorbed, *(term.column for term in serving.terms(group))]
        if any(column.position == leak.position for leak in self.leaks):
            return message("findings.from_target", column=column.name)
        if column == self.reference.absorbed and not self.reference.is_trait(column):
            return message("findings.too_many_levels", column=column.name)
        if cells is None or all(each.position != column.position for each in fitted if each):
            return message("findings.not_in_fit", column=column.name)
        undeclared = self.study.undeclared
        is_alone = not self.questions[question].followers or undeclared.is_on_circle(column.name)
        is_alone &= not self.is_between(column, group)
        is_alone &= any(name in self.reference.held for name in undeclared.tied_to(column.name))
        if is_alone and undeclared.never_moves_alone(column.name) and not self._is_collinear(column, group):
            if not (is_free := self._leaves_ties(path, group)).any():
                return self.never_alone(column)
            cells = withheld(cells, ~is_free, path, self.reference.spread(findings.fit, self.kind))
        if self.kind == "odds_ratio" and serving.absorbed and not self.is_between(column, group):
            return message("findings.absorbed_odds", column=serving.absorbed.name)
        return self.confounded.get(column.position) or cells

    def has_open_gaps(self, question: int) -> bool:
        every = product(range(len(self.rows)), range(len(self.data[0])))
        return has_open_gaps(self.paths[0][question], (self.estimates(question, *each) for each in every))

    def never_alone(self, column: Column) -> Message:
        return message("undeclared.never_alone", others=shortened(self.study.undeclared.tied_to(column.name)))

    def _leaves_ties(self, path: Path, group: int) -> Bools:
        """The cells in which no tied column changes: Yes and No of a service, or an amount above nothing."""
        rows, tied = self.rows[group], self.study.undeclared.tied_to(path.column.name)
        names = tie_names(rows, [column for column in self.study.model_columns if column.name in tied])
        levels = rows.points(path.column)
        if not isinstance(path, LevelPath):
            assert isinstance(path, NumberPath)
            least = path.points.min(initial=np.inf)
            is_above = np.append(path.points[:-1] > least, False)[: path.n_cells]
            return is_above & (len(np.unique(names[levels > least])) == 1)
        return np.array([len(np.unique(names[np.isin(levels, pair)])) == 1 for pair in path.pairs], bool)

    def is_between(self, column: Column, group: int = 0) -> bool:
        """Whether it is constant within clusters, and so is estimated between them."""
        if self.references is None:
            return False
        reference = self.holding([column])
        return (
            any(reference.between([column], group, fit) for _, fit in reference.fitted(group)[:1])
            or reference.in_the_way([column]) is not None
        )

    def is_cluster_trait(self, asked: Question) -> bool:
        column = asked.plan.column
        return not asked.followers and self.is_between(column) and not names_clusters(column, self.rows[0])

    def _is_collinear(self, column: Column, group: int) -> bool:
        """Then the interval is as wide as the prior. Smoothing alone would settle a curved tie."""
        tied, rows = self.study.undeclared.tied_to(column.name), self.rows[group].spread_out(SMALL_SAMPLE)
        columns = [column, *(other for other in self.study.model_columns if other.name in tied)]
        values = np.column_stack([rows.points(each) for each in columns])
        values = values[np.isfinite(values).all(axis=1)]
        if len(values) <= len(columns) or any(each.kind == "category" for each in columns):
            return False
        values = standardised(values)
        left = values[:, 0] - values[:, 1:] @ np.linalg.lstsq(values[:, 1:], values[:, 0], rcond=None)[0]
        return bool(left.std() < 1e-5)

    @property
    def is_of_chances(self) -> bool:
        """Whether the cells are differences in a probability."""
        return self.kind == "difference" and self.study.predictor.adapter.quantity in (
            "probability",
            "survival",
        )

    def asking(self, questions: Sequence[Question]) -> "Answers":
        """Other questions about the same columns, put to the reference that is already fitted."""
        seed, reference = self.study.options.random_state, self.reference
        known = {id(question): index for index, question in enumerate(self.questions)}
        paths: list[list[Path]] = [
            [
                self.paths[group][known[id(question)]]
                if id(question) in known
                else question.path(rows, reference.traits[group] if reference else None, seed)
                for question in questions
            ]
            for group, rows in enumerate(self.rows)
        ]
        needs = tuple(map(self.needed, questions))
        data = self.data if self.references is None else self.references.measure(paths, needs, self.kind)
        return replace(
            self,
            questions=tuple(questions),
            paths=paths,
            needs=needs,
            data=data,
            model=None,
            model_covariance=None,
        )

    def needed(self, question: Question) -> Needed:
        if self.reference is None:
            return ()
        gappy = self.reference.incomplete
        dependence = self.partners.of(question.plan) if gappy else None
        held = (c for c in (dependence.partners if dependence else ()) if c not in question.followers)
        partners = [column for column in held if column.position in gappy]
        # A follower that is missing cannot follow, and the others' moves then lack what it would undo.
        partners += [column for column in question.followers if column.kind != "category"]
        return needed_partners(question.plan, partners, self.study.evidence.rows, self.reference.holds)

    @property
    def controls(self) -> tuple[tuple[Label, ...] | None, tuple[Label, ...]]:
        """What the data's estimates hold fixed, if there are any, and the other columns of X."""
        if self.reference is None:
            return None, ()
        study, held = self.study, self.reference.held
        amounts = [
            study.columns.given_name(getattr(study.options, role), role) for role in ("exposure", "counts")
        ]
        covered = {
            *held,
            *amounts,
            *target_names(study.y),
            *(study.selection.order * (len(study.selection.order) == 1)),
        }
        sources = study.rows.table.standing_for
        others = (name for name in study.columns.given_names if name not in covered)
        return held, tuple(
            name for name in others if not (sources(name) and covered.issuperset(sources(name)))
        )

    @property
    def facts(self) -> dict[str, Any]:
        """What a result states of its rows and controls."""
        facts = self.study.facts | dict(zip(("controls", "not_controlled"), self.controls, strict=True))
        return facts if self.reference is None else facts | {"rows_used": self.study.evidence.count}

    def raw(self, question: int, group: int, output: int) -> Floats:
        """Its cells with nothing held fixed. NaN without a y that can be judged."""
        path = self.paths[group][question]
        if self.reference is None or not path.n_cells:
            return np.full(path.n_cells, np.nan)
        return raw_cells(path, self.rows[group], output, self.kind, self.study.predictor)

    def in_found_groups(self, recurring: float) -> "Answers":
        """The groups were searched for. This share of their difference recurred on rows that had no say."""
        data = [list(by_output) for by_output in self.data]
        for output, index in product(range(len(data[0])), range(len(self.questions))):
            found = {
                group: (each, cells)
                for group, by_output in enumerate(data)
                if isinstance(each := by_output[output], OutputEstimates) and (cells := each.estimates[index])
            }
            paid = of_found_groups([cells for _, cells in found.values()], recurring) if found else []
            for (group, (each, _)), cells in zip(found.items(), paid, strict=True):
                estimates = (*each.estimates[:index], cells, *each.estimates[index + 1 :])
                data[group][output] = replace(each, estimates=estimates)
        return replace(self, data=data)

    def with_model(self, study: Study) -> "Answers":
        """`study` has the same rows and columns, under any model."""
        model, covariance = model_effects(study, self.paths, self.kind)
        return replace(self, model=model, model_covariance=covariance)

    def model_errors(self, question: int, group: int, output: int, weights: Floats) -> Floats:
        """The covariance that the budget's samples give to some weighted sums of the model's cells."""
        if self.model_covariance is None:
            return np.zeros((len(weights), len(weights)))
        return weights @ self.model_covariance[group][question][..., output] @ weights.T


def ask_data(
    study: Study,
    questions: Sequence[Question],
    partners: Partners,
    kind: ContrastKind = "difference",
    *,
    joints: Joints = "none",
) -> Answers:
    """Without a target, only the paths are planned."""
    inseparable = _joint_questions(study, questions, partners, joints)
    named = {question.name for question in questions}
    questions = [_off_shared_base(question, study, partners) for question in questions]
    questions = [*questions, *(question for question in inseparable if question.name not in named)]
    rows = list(group_rows(study.evidence.rows))
    reference, leaks = None, tuple[Column, ...]()
    if study.is_judged:
        leaks = computed_from_target(study.evidence.rows, study.model_columns)
        absorbed = column_to_absorb(study)
        held = [column for column in study.controls if column not in (*leaks, absorbed)]
        reference = Reference(study, study.evidence, held, absorbed)
    obstacle = study.standing.obstacle or message("findings.needs_y")
    unasked: list[OutputEstimates | Message] = [obstacle] * len(study.predictor.outputs)
    return Answers(
        study,
        (),
        kind,
        rows,
        [],
        None if reference is None else References(reference, leaks),
        data=[unasked] * len(rows),
        confounded={} if reference is None else _confounded(reference, questions, partners),
        inseparable=tuple(question.name for question in inseparable if isinstance(question.name, Together)),
        partners=partners,
        leaks=leaks,
    ).asking(questions)


def _off_shared_base(question: Question, study: Study, partners: Partners) -> Question:
    """Against a level that a column cannot leave alone, none of its contrasts would be known."""
    if question.given or question.followers:
        return question
    shared = partners.shared.get(question.plan.column, [])
    if isinstance(question, NumberQuestion):
        return question.beyond(shared, study.evidence.rows) if shared else question
    shared = [*shared, *levels_without(question.plan.column, partners.with_gaps, study.evidence.rows)]
    if (
        not np.isin(question.marks[:1], shared).any()
        or np.isin(question.marks, shared, invert=True).sum() < 2
    ):
        return question
    return usual_question(question.plan, study.evidence.rows, with_curve=question.walked, not_base=shared)


def _joint_questions(
    study: Study, questions: Sequence[Question], partners: Partners, joints: Joints
) -> list[Question]:
    singles = {question.plan.column: question for question in questions if not question.followers}
    plans, found = [question.plan for question in singles.values()], list[Question]()
    groups = [] if joints == "none" else partners.led_groups(plans)
    for leader, *followers in groups + (partners.near_duplicates(plans) if joints == "all" else []):
        if (question := singles.get(leader)) is None:
            # A report shows no level that has too few rows.
            if not len((plan := plan_features(study, GridOptions(), [leader])[0]).grid):
                continue
            question = usual_question(plan, study.evidence.rows, with_curve=True)
        question = replace(question, followers=tuple(followers))
        found.append(
            replace(question, with_missing=False) if isinstance(question, NumberQuestion) else question
        )
    return found


def _confounded(
    reference: Reference, questions: Sequence[Question], partners: Partners
) -> dict[int, Message]:
    """A feature takes the credit for a partner's levels that the fit pooled. Follow-up may end too soon."""
    pooled = {
        term.column.position
        for group, rows in enumerate(map(Block.with_target, reference.rows))
        for term in reference.terms(group)
        if term.column.kind == "category" and term.beyond(rows.points(term.column)).mean() > MOST_POOLED
    }
    confounded: dict[int, Message] = {}
    for column, time in (reference.study.source.cut_short or {}).items():
        confounded[column.position] = message("findings.cut_short", column=column.name, time=time)
    for sets, column in product(reference.too_many, (question.plan.column for question in questions)):
        if follows_sets(column, sets, reference.samples[0]):
            confounded[column.position] = message("findings.too_many_levels", column=sets.name)
    for question in questions if pooled else ():
        dependence = partners.of(question.plan)
        for partner in (question.plan.column, *(dependence.partners if dependence else ())):
            # Another name for the absorbed levels is held fixed with them, and has no estimate itself.
            if partner.position in pooled and reference.is_absorbed([partner]) == (
                partner == question.plan.column
            ):
                reason = message("findings.too_many_levels", column=partner.name)
                confounded |= dict.fromkeys((question.plan.column.position, partner.position), reason)
    return confounded
