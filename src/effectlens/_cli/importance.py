"""The `importance` command."""

from itertools import chain
from typing import Any

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.destination import as_table, check_destination, deliver
from effectlens._cli.options import DataOptions, StudyOptions


@click.command()
@options.feature_option
@options.together_option
@click.option(
    "--method",
    type=click.Choice(["effect", "permutation", "conditional", "drop"], case_sensitive=False),
    default="effect",
    help="How far the target moves (the default), or a rise in loss.",
)
@click.option(
    "--loss",
    type=click.Choice(["squared_error", "absolute_error", "log_loss", "poisson"]),
    help="For a rise in loss. By default the one that suits the model.",
)
@click.option(
    "--refits",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Score each row by one of N refits that did not see it (5 if the rows trained the model).",
)
@options.top_option
@options.level_option
@options.also_saved_option
@options.data_options()
@options.study_options
def importance(
    data: DataOptions,
    study: StudyOptions,
    features: tuple[str, ...],
    joints: tuple[tuple[str, ...], ...],
    method: Any,
    loss: str | None,
    refits: int,
    top: int,
    level: float,
    destination: str | None,
) -> None:
    """Rank the features by how much they matter, with intervals."""
    check_destination(destination, data.files)
    from effectlens._cli.job import load_job
    from effectlens._data.units import FOLDS

    job = load_job(data, study, features=[*features, *chain(*joints)], needs_model=method != "effect")
    entries = job.entries(features, joints)
    if method != "effect":
        refits = refits or FOLDS * (data.model is None or method == "drop")
        job.check_refits(refits)
    result = job.ask(el.importance, entries, y=job.y, method=method, loss=loss, refits=refits, level=level)
    deliver(result, destination, as_table(result, top))
