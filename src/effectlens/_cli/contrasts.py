"""The `contrasts` command."""

from itertools import chain
from typing import Any

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.console import tell
from effectlens._cli.destination import as_table, check_destination, deliver
from effectlens._cli.options import DataOptions, StudyOptions
from effectlens._errors import InputError


@click.command()
@options.feature_option
@options.together_option
@options.text_option(
    "--at",
    nargs=2,
    multiple=True,
    metavar="COL A,B,...",
    help="Set later values against the first. Repeatable.",
)
@options.text_option(
    "--per", nargs=2, multiple=True, metavar="COL STEP", help="The change per step of that size. Repeatable."
)
@options.kind_option
@options.level_option
@options.by_options
@options.top_option
@options.destination_option("Also save as .csv, .json, .png, .svg or .pdf; - prints CSV.")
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
    X = job.dataset.X
    entries = [
        *job.features(features),
        *(el.together(job.features(members, "--together")) for members in joints),
    ]
    groups = job.groups(by, by_edges)
    entries = entries or [*(job.beside_groups(groups) or ())]
    asked: dict[str, dict[str, Any]] = {"at": {}, "per": {}}
    for option, pairs in (("at", at), ("per", per)):
        for given, text in pairs:
            (name,) = job.features([given], f"--{option}")
            if name in asked[option]:
                raise InputError(f"--{option} names {name!r} twice. Give it once, as in --at {name} A,B,C.")
            if option == "at":
                asked[option][name] = typed_like(
                    job.values_of(name), options.comma_list(text), "--at", data.reading.date_order
                )
            else:
                is_number = job.values_of(name).dtype.kind in "iuf"
                asked[option][name] = (
                    typed_like(job.values_of(name), [text], "--per")[0] if is_number else text
                )
    arguments = {"y": job.y, "by": groups, **asked, **settings, **job.arguments}
    result = job.with_other_columns(el.contrasts(job.dataset.model, X, entries or None, **arguments))
    tell([*job.dataset.notes, *result.notes])
    deliver(result, destination, as_table(result, top))
