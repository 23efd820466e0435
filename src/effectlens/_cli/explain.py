"""The `explain` command."""

from dataclasses import replace
from itertools import chain

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.destination import as_table, check_destination, deliver
from effectlens._cli.options import DataOptions, StudyOptions
from effectlens._cli.rows import row_option, rows_in_file

_PRINTED_ROWS = 20


@click.command()
@row_option(required=False)
@click.option(
    "--top", type=click.IntRange(1), default=3, metavar="N", help="Reasons to print for each row (3)."
)
@options.feature_option
@options.together_option
@options.destination_option("Also save as .csv, .parquet, .json, .png, .svg or .pdf; - prints CSV.")
@options.data_options()
@options.study_options
def explain(
    data: DataOptions,
    study: StudyOptions,
    rows: tuple[int, ...],
    top: int,
    features: tuple[str, ...],
    joints: tuple[tuple[str, ...], ...],
    destination: str | None,
) -> None:
    """Print the main reasons for each row's prediction (Shapley values)."""
    check_destination(destination, data.files, more=(".parquet",))
    import numpy as np

    from effectlens._cli.job import load_job
    from effectlens._results.result import as_lines

    job = load_job(data, study, features=[*features, *chain(*joints)])
    dataset, kept = job.dataset, job.dataset.kept_rows
    asked = list(rows_in_file(kept, rows)) or rows or None
    result = job.ask(el.explain, job.entries(features, joints), rows=asked, class_names=job.class_names())
    result = replace(result, target=None if dataset.y is None else dataset.y.name)
    if kept is not None:
        in_file, sample = np.flatnonzero(kept), result.background_rows
        result = replace(
            result, rows=in_file[result.rows], background_rows=None if sample is None else in_file[sample]
        )

    printed = len(rows) or _PRINTED_ROWS
    shown = [result.headline, as_lines(result.listed_reasons(top, printed))]
    if printed < len(result.rows):
        shown += [
            f"Those are the first {printed} rows. Choose others with --row, or save them all with -o.",
            "",
            as_table(result),
        ]
    deliver(result, destination, "\n".join(shown))
