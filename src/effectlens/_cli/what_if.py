"""The `what-if` command."""

from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.console import tell
from effectlens._cli.destination import STANDARD_OUTPUT, as_table, check_destination, deliver
from effectlens._cli.options import DataOptions, StudyOptions
from effectlens._cli.rows import row_option, rows_in_file
from effectlens._errors import InputError

if TYPE_CHECKING:
    from effectlens._results.what_if import WhatIf


@click.command("what-if")
@row_option(required=True)
@options.text_option(
    "--set",
    "settings",
    nargs=2,
    multiple=True,
    metavar="COL VALUE",
    help='Change a value; "" is missing. Repeatable.',
)
@options.feature_option
@options.together_option
@options.destination_option("Also save as .csv, .json, .png, .svg or .pdf; - prints CSV.")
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
    model, X = job.dataset.model, job.dataset.X
    changes = {}
    for given, value in settings:
        (name,) = job.features([given], "--set")
        if name in changes:
            raise InputError(f"--set names {name!r} twice. Give each column one value.")
        column = job.values_of(name)
        changes[name] = typed_like(column, [value], "--set", data.reading.date_order)[0] if value else None
    # A file's whole numbers are read as integers, which could hold neither 30.5 nor a gap.
    loose = [
        name
        for name, value in changes.items()
        if job.values_of(name).dtype.kind in "iu" and not _is_whole(value)
    ]
    X = X.astype(dict.fromkeys(loose, float)) if loose else X
    in_file = rows_in_file(job.dataset.kept_rows, rows)
    settled: dict[str, Any] = {"changes": changes, "class_names": job.class_names(), **job.arguments}
    entries = [*job.features(features), *(el.together(job.features(group, "--together")) for group in joints)]
    result = el.what_if(model, X, list(in_file) or rows, entries or None, **settled)
    result = _renumbered(result, in_file) if in_file else result
    outcomes = [outcome(result, row, output) for row in result.rows for output in result.outputs]
    tell([*job.dataset.notes, *result.notes, *(outcomes if destination == STANDARD_OUTPUT else ())])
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
