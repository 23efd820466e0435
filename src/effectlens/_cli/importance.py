"""The `importance` command."""

from itertools import chain

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.console import tell
from effectlens._cli.destination import check_destination, deliver
from effectlens._cli.options import DataOptions, StudyOptions


@click.command()
@options.feature_option
@options.together_option
@options.top_option
@options.level_option
@options.destination_option("Also save as .csv, .json, .png, .svg or .pdf; - prints CSV.")
@options.data_options()
@options.study_options
def importance(
    data: DataOptions,
    study: StudyOptions,
    features: tuple[str, ...],
    joints: tuple[tuple[str, ...], ...],
    top: int,
    level: float,
    destination: str | None,
) -> None:
    """Rank the features by how much they matter, with intervals."""
    check_destination(destination, data.files)
    from effectlens._cli.job import load_job

    job = load_job(data, study, features=[*features, *chain(*joints)], needs_model=False)
    entries = [
        *job.features(features),
        *(el.together(job.features(members, "--together")) for members in joints),
    ]
    result = el.importance(
        job.dataset.model, job.dataset.X, entries or None, y=job.y, level=level, **job.arguments
    )
    result = job.with_other_columns(result)
    tell([*job.dataset.notes, *result.notes])
    deliver(result, destination, result._printed(top))
