"""The `what-if` command."""

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.console import tell
from effectlens._cli.destination import STANDARD_OUTPUT, as_table, check_destination, deliver
from effectlens._cli.options import DataOptions, StudyOptions
from effectlens._errors import InputError


@click.command("what-if")
@click.option(
    "--row",
    "rows",
    type=int,
    multiple=True,
    required=True,
    metavar="N",
    help="A row to explain; the first row of data is 0. Repeatable.",
)
@options.text_option(
    "--set",
    "settings",
    nargs=2,
    multiple=True,
    metavar="COL VALUE",
    help='Change a value; "" is missing. Repeatable.',
)
@options.feature_option
@options.destination_option("Also save as .csv, .json, .png, .svg or .pdf; - prints CSV.")
@options.data_options()
@options.study_options
def what_if(
    data: DataOptions,
    study: StudyOptions,
    rows: tuple[int, ...],
    settings: tuple[tuple[str, str], ...],
    features: tuple[str, ...],
    destination: str | None,
) -> None:
    """Show how chosen rows' predictions move when their values change."""
    check_destination(destination, data.files)
    from effectlens._cli.job import load_job, typed_like
    from effectlens._results.what_if import outcome

    job = load_job(data, study, features=[*features, *(name for name, _ in settings)])
    model, X = job.dataset.model, job.dataset.X
    changes = {}
    for given, value in settings:
        (name,) = job.features([given], "--set")
        if name in changes:
            raise InputError(f"--set names {name!r} twice. Give each column one value.")
        changes[name] = typed_like(job.dataset.in_memory.X[name], [value], "--set")[0] if value else None
    result = el.what_if(model, X, rows, job.features(features) or None, changes=changes, **job.arguments)
    outcomes = [outcome(result, row, output) for row in result.rows for output in result.outputs]
    tell([*job.dataset.notes, *result.notes, *(outcomes if destination == STANDARD_OUTPUT else ())])
    deliver(result, destination, "\n".join([*outcomes, "", as_table(result)]))
