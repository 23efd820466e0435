"""The `what-if` command."""

from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.console import tell
from effectlens._cli.destination import STANDARD_OUTPUT, as_table, check_destination, deliver
from effectlens._cli.options import DataOptions, StudyOptions
from effectlens._cli.rows import row_option, rows_in_file

if TYPE_CHECKING:
    from effectlens._results.what_if import WhatIf


@click.command("what-if")
@row_option(required=True)
@options.setting_option("--set", "settings", metavar="COL VALUE", help='Change a value; "" is missing.')
@options.feature_option
@options.together_option
@options.also_saved_option
@options.data_options()
@options.study_options
def what_if(
    data: DataOptions,
    study: StudyOptions,
    rows: tuple[int, ...],
    settings: tuple[tuple[str, str], ...],
    features: tuple[str, ...],
    joints: tuple[tuple[str, ...], ...],
    destination: str | None,
) -> None:
    """Show how chosen rows' predictions move when their values change."""
    check_destination(destination, data.files)
    from effectlens._cli.job import load_job, typed_like
    from effectlens._results.what_if import outcome

    job = load_job(data, study, features=[*features, *chain(*joints), *(name for name, _ in settings)])
    order = data.reading.date_order
    changes = {
        name: typed_like(job.values_of(name), [value], "--set", order)[0] if value else None
        for name, value in job.by_feature("--set", settings, "Give each column one value.").items()
    }
    # A file's whole numbers are read as integers, which could hold neither 30.5 nor a gap.
    loose = [
        name
        for name, value in changes.items()
        if job.values_of(name).dtype.kind in "iu" and not _is_whole(value)
    ]
    if loose:
        job = replace(job, dataset=replace(job.dataset, X=job.dataset.X.astype(dict.fromkeys(loose, float))))
    in_file = rows_in_file(job.dataset.kept_rows, rows)
    asked = {"rows": list(in_file) or rows, "changes": changes, "class_names": job.class_names()}
    result = job.ask(el.what_if, job.entries(features, joints), **asked)
    result = _renumbered(result, in_file) if in_file else result
    outcomes = [outcome(result, row, output) for row in result.rows for output in result.outputs]
    tell(outcomes if destination == STANDARD_OUTPUT else ())
    deliver(result, destination, "\n".join([*outcomes, "", as_table(result)]))


def _is_whole(value: float | None) -> bool:
    return value is not None and value.is_integer()


def _renumbered(result: "WhatIf", in_file: dict[int, int]) -> "WhatIf":
    import numpy as np

    curves = tuple(
        replace(curve, rows=np.array([in_file[curve.rows[0]]]))
        for curve in result.curves
        if curve.rows is not None
    )
    return replace(result, rows=tuple(in_file[row] for row in result.rows), curves=curves)
