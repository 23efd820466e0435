"""The `contrasts` command."""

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
@options.setting_option("--at", metavar="COL A,B,...", help="Set later values against the first.")
@options.setting_option("--per", metavar="COL STEP", help="The change per step of that size.")
@options.kind_option
@options.level_option
@options.by_options
@options.top_option
@options.also_saved_option
@options.data_options()
@options.study_options
def contrasts(
    data: DataOptions,
    study: StudyOptions,
    features: tuple[str, ...],
    joints: tuple[tuple[str, ...], ...],
    at: tuple[tuple[str, str], ...],
    per: tuple[tuple[str, str], ...],
    by: str | None,
    by_edges: tuple[str, ...] | None,
    top: int,
    destination: str | None,
    **settings: Any,
) -> None:
    """Print each feature's effect as one number, with its interval."""
    check_destination(destination, data.files)
    from effectlens._cli.job import load_job, typed_like

    named = [*features, *chain(*joints), *(name for name, _ in (*at, *per))]
    job = load_job(data, study, features=named, by=by, by_edges=by_edges, needs_model=False)
    entries, groups = job.entries(features, joints), job.groups(by, by_edges)
    fix, points, steps = "Give it once, as in --at {name} A,B,C.", {}, {}
    for name, text in job.by_feature("--at", at, fix).items():
        points[name] = typed_like(
            job.values_of(name), options.comma_list(text), "--at", data.reading.date_order
        )
    for name, text in job.by_feature("--per", per, fix).items():
        column = job.values_of(name)
        steps[name] = typed_like(column, [text], "--per")[0] if column.dtype.kind in "iuf" else text
    entries = entries or job.beside_groups(groups)
    result = job.ask(el.contrasts, entries, y=job.y, by=groups, at=points, per=steps, **settings)
    deliver(result, destination, as_table(result, top))
