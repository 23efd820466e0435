"""What a reader of the reference must know: what it left out, and whether its rows are independent."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from effectlens._answers.answers import Answers
from effectlens._answers.data.gaps import FEW_GAPS, Needed
from effectlens._answers.data.references import OutputEstimates
from effectlens._data.grids import sorted_finite, without_far_outliers
from effectlens._data.repeats import REPEATED_SHARE
from effectlens._dependence.shared_levels import missing_with
from effectlens._messages import Message, message
from effectlens._moments import standardised
from effectlens._problem.undeclared import shortened
from effectlens._results.diagnosis import Finding
from effectlens._results.formatting import places_for, written
from effectlens._types import Label
from effectlens._yardsticks import ALIKE, ROWS_FOR_FIT, ROWS_FOR_MEAN, SMALL_SAMPLE

# A column restates the target from this rank correlation, which a rounded copy still reaches.
_SAME_ORDER = 0.999


def notes_on(answers: Answers) -> Iterator[Message]:
    if answers.reference is None:
        return
    y = answers.study.evidence.rows.y
    if y is not None and answers.study.is_in_memory and (unknown := int(np.isnan(y).all(axis=1).sum())):
        yield message("contrasts.unknown_targets", rows=unknown)
    yield from _obstacles(answers)
    if answers.leaks:
        yield message("contrasts.from_target", columns=tuple(column.name for column in answers.leaks))
    restricted: dict[Needed, list[str]] = defaultdict(list)
    for question, needed in zip(answers.questions, answers.needs, strict=True):
        restricted[needed].append(str(question.name))
    for needed, features in restricted.items():
        if needed:
            names, share = (
                tuple(column.name for column in needed),
                answers.reference.holds(needed, answers.study.rows).mean(),
            )
            yield message(
                "contrasts.known_partners", features=tuple(features), columns=names, share=float(share)
            )
    if not any(answers.reference.fitted(group) for group in range(len(answers.rows))):
        return
    yield from _open_gaps(answers)
    if far := _far_targets(answers):
        yield message("contrasts.far_targets", rows=far)
    yield from target_cautions(answers)
    if between := [str(asked.name) for asked in answers.questions if answers.is_cluster_trait(asked)]:
        yield message("contrasts.between_clusters", features=tuple(between))
    if answers.reference.structure.wanders and answers.study.rows.cluster is None:
        yield message("contrasts.wanders")
    if keys := [
        asked.name for asked in answers.questions if asked.plan.column in answers.reference.structure.restarts
    ]:
        yield message("contrasts.starts_over", features=tuple(map(str, keys)))
    if (finding := independence(answers, 0)).status == "warning":
        assert isinstance(finding.message, Message)
        yield finding.message


def _open_gaps(answers: Answers) -> Iterator[Message]:
    """No column gets the credit for them, so this also says where several clearly matter as a whole."""
    assert answers.references is not None
    reference, rows = answers.references.main, answers.study.evidence.rows.with_target()
    columns = [
        asked.plan.column
        for index, asked in enumerate(answers.questions)
        if not asked.followers
        and answers.has_open_gaps(index)
        and (asked.plan.column,) in answers.partners.groups
        if np.mean(~rows.having([asked.plan.column])) >= max(FEW_GAPS, ROWS_FOR_MEAN / rows.n_rows)
    ]
    if not columns:
        return
    yield message("contrasts.open_gaps", features=tuple(column.name for column in columns))
    if len(answers.rows) > 1 or len(answers.data[0]) > 1 or reference.on_link or answers.kind != "difference":
        return
    sets = dict.fromkeys(missing_with(column, reference.columns, rows) for column in columns)
    for shared in sets:
        is_told = any({*shared} < {*other} for other in sets)
        if len(shared) < 2 or is_told or (cells := answers.references.all_missing(shared)) is None:
            continue
        (lower,), (upper,) = cells.interval()
        if lower > 0 or upper < 0:
            numbers = {"estimate": cells.values[0], "lower": lower, "upper": upper}
            places = places_for((upper - lower) / 2, 2)
            yield message(
                "contrasts.shared_gaps",
                columns=shortened(tuple(column.name for column in shared)),
                **{name: written(value, places, minus="-") for name, value in numbers.items()},
            )


def _far_targets(answers: Answers) -> int:
    rows = answers.study.evidence.rows
    # One event in a short exposure is a huge rate of little weight.
    targets = () if rows.y is None or rows.exposure is not None else map(sorted_finite, rows.y.T)
    return sum(len(ordered) - len(without_far_outliers(ordered)) for ordered in targets)


def target_cautions(answers: Answers) -> Iterator[Message]:
    """Where the columns give the target away."""
    fitted = [
        (name, found.fit)
        for group in answers.data
        for name, found in zip(answers.study.predictor.outputs, group, strict=True)
        if isinstance(found, OutputEstimates)
    ]
    if fitted and (restating := _restating_target(answers)):
        yield message("contrasts.gives_target", columns=restating)
    elif separated := dict.fromkeys(name for name, fit in fitted if fit.is_separated):
        yield message("contrasts.separated", outputs=tuple(separated))


def _restating_target(answers: Answers) -> tuple[Label, ...]:
    """The columns that order the rows as the target does, if there are others for them to hide."""
    rows, columns = answers.study.rows.spread_out(SMALL_SAMPLE), answers.study.model_columns
    if rows.y is None or len(columns) < 2:
        return ()
    values = np.column_stack([rows.y, *map(rows.points, columns)])[~np.isnan(rows.y).all(axis=1)]
    if len(values) < ROWS_FOR_FIT:
        return ()
    # Gaps count against a column, since it hides nothing in those rows.
    ranks = pd.DataFrame(values).rank(pct=True).fillna(0.5).to_numpy()
    targets, others = np.hsplit(standardised(ranks), [rows.y.shape[1]])
    closeness = np.abs(targets.T @ others).min(axis=0) / len(ranks)
    return tuple(columns[index].name for index in np.flatnonzero(closeness > _SAME_ORDER))


def _obstacles(answers: Answers) -> Iterator[Message]:
    study = answers.study
    groups = (None,) if study.grouping is None else study.grouping.labels
    outputs, subjects = study.predictor.outputs, defaultdict[Message, dict[Label, None]](dict)
    for group, label in enumerate(groups):
        for output, name in enumerate(outputs):
            whole = answers.data[group][output]
            if isinstance(whole, Message):
                subject = name if len(outputs) > 1 else study.target or "y"
                subjects[whole][
                    subject
                    if len(groups) == 1
                    else message("contrasts.in_group", subject=subject, group=label)
                ] = None
                continue
            for index, question in enumerate(answers.questions):
                if answers.paths[group][index].n_cells and isinstance(
                    cells := answers.estimates(index, group, output), Message
                ):
                    subjects[cells][str(question.name)] = None
    never_alone = {answers.never_alone(question.plan.column) for question in answers.questions}
    if len(tied := [obstacle for obstacle in subjects if obstacle in never_alone]) > 2:
        subjects[message("contrasts.never_alone")] = {
            name: None for key in tied for name in subjects.pop(key)
        }
    everywhere = not any(isinstance(found, OutputEstimates) for group in answers.data for found in group)
    for obstacle, affected in subjects.items():
        if everywhere and len(subjects) == 1:
            yield message("contrasts.no_estimate", obstacle=obstacle)
        else:
            yield message("contrasts.no_estimate_for", subject=tuple(affected), obstacle=obstacle)


def independence(answers: Answers, output: int) -> Finding:
    """The finding `rows_not_independent`, which is the same for all features."""
    rows, reference = answers.study.rows, answers.reference
    if rows.cluster is not None or rows.time is not None:
        return _finding("declared", 0.0, ALIKE)
    if reference is None:
        skipped = message("findings.skipped", reason=answers.data[0][output])
        return Finding(
            code="rows_not_independent", status="skipped", value=None, threshold=None, message=skipped
        )
    units, found = reference.units, reference.structure
    if units.ties:
        columns = tuple(column.name for column in units.ties)
        return _finding("tied" if found.likeness else "named", found.likeness, ALIKE, columns=columns)
    if units.in_order:
        wording = "runs" if units.unshuffled is None else "runs_by_index"
        return _finding(wording, found.run, ALIKE, worth=round(float(f"{found.worth:.2g}")))
    if units.repeated:
        return _finding("repeats", units.repeated_share, REPEATED_SHARE)
    return _finding("ok", found.run, ALIKE)


def _finding(wording: str, value: float, threshold: float, **words: Any) -> Finding:
    return Finding(
        code="rows_not_independent",
        status="ok" if wording in ("ok", "declared") else "warning",
        value=float(value),
        threshold=float(threshold),
        message=message(f"findings.rows_{wording}", value=float(value), **words),
    )
