"""The importance that needs no loss: how far the target moves with each entry."""

from dataclasses import replace

from effectlens._analysis.importance.entries import named_entries
from effectlens._answers.contrasts import ask_both
from effectlens._answers.importance import EffectSizes, grouped_sizes, trades_stage
from effectlens._answers.notes import notes_on
from effectlens._messages.several import merged_notes
from effectlens._problem.study import Study
from effectlens._questions.asking import questions_of
from effectlens._results.importance import Importance


def effect_importance(study: Study, level: float, *, grouped: bool) -> Importance:
    entries = named_entries(study)
    # A group's members each have their own number too.
    members = [column.name for entry in entries if len(entry) > 1 for column in entry]
    study = study.about([*study.selection.order, *members]) if members else study
    of_trades = trades_stage(study)
    answers = ask_both(
        study, questions_of(study, {}, {}), "difference", joints="groups" if grouped else "none"
    )
    with of_trades:
        found = (
            grouped_sizes(answers, level) if grouped else EffectSizes(answers, entries, level)
        ).importance()
    return replace(found, notes=merged_notes((*study.notes, *notes_on(answers))))
