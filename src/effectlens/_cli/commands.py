"""The commands that mirror `effects`, `diagnose`, `interactions` and `regions`.

Each imports what loads NumPy and pandas only once it runs, which keeps --help quick.
"""

from itertools import chain
from typing import Any

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.console import tell
from effectlens._cli.destination import (
    STANDARD_OUTPUT,
    as_table,
    check_destination,
    deliver,
    explained,
    violations,
)
from effectlens._cli.options import DataOptions, StudyOptions
from effectlens._errors import InputError, listing

METHODS = ("pd", "ice", "ale", "marginal", "observed", "reference")
# --fail-on takes an outcome and those after it.
_FAILING_ORDER = ("reliable", "no_effect", "direction_only", "unreliable", "expectation_violated")


@click.command()
@options.feature_option
@options.pair_option
@options.together_option
@options.method_option(*METHODS)
@options.by_options
@options.destination_option("A .csv, .json, .png, .svg or .pdf file.", STANDARD_OUTPUT)
@options.setting_option("--grid", "grids", metavar="COL A,B,...", help="A feature's PD points.")
@click.option(
    "--grid-resolution", type=click.IntRange(2), default=100, metavar="N", help="PD points otherwise (100)."
)
@click.option(
    "--percentiles",
    type=click.FloatRange(0, 1),
    nargs=2,
    default=(0.05, 0.95),
    metavar="LOW HIGH",
    help="The ends of that grid (0.05 0.95).",
)
@click.option("--bins", type=click.IntRange(1), default=40, metavar="N", help="Bins for ALE (40).")
@click.option("--ice-rows", type=click.IntRange(1), default=500, metavar="N", help="ICE curves kept (500).")
@options.data_options()
@options.study_options
def effects(
    data: DataOptions,
    study: StudyOptions,
    features: tuple[str, ...],
    pairs: tuple[tuple[str, str], ...],
    joints: tuple[tuple[str, ...], ...],
    by: str | None,
    by_edges: tuple[str, ...] | None,
    grids: tuple[tuple[str, str], ...],
    destination: str,
    **settings: Any,
) -> None:
    """Compute effect curves, and print them as CSV."""
    check_destination(destination, data.files)
    from effectlens._cli.job import load_job, typed_like

    job = load_job(data, study, features=[*features, *chain(*pairs, *joints)], by=by, by_edges=by_edges)
    entries, groups = job.entries(features, joints, pairs), job.groups(by, by_edges)
    order = data.reading.date_order or "mdy"
    grid = {
        name: typed_like(job.values_of(name), options.comma_list(points), "--grid", order)
        for given, points in grids
        for name in job.features([given], "--grid")
    }
    entries = entries or job.beside_groups(groups)
    deliver(job.ask(el.effects, entries, y=job.y, by=groups, grid=grid, **settings), destination)


@click.command()
@options.feature_option
@options.refits_option
@options.tolerance_option
@options.expect_option
@click.option(
    "--fail-on",
    type=click.Choice(_FAILING_ORDER),
    help="Exit with 1 if a feature has this outcome, or one later in this list.",
)
@click.option("--explain", is_flag=True, help="Print every verdict's reason, and the checks that fired.")
@options.top_option
@options.also_saved_option
@options.data_options()
@options.study_options
def diagnose(
    data: DataOptions,
    study: StudyOptions,
    features: tuple[str, ...],
    refits: int,
    tolerance: float,
    expect: tuple[tuple[str, Any], ...],
    fail_on: str | None,
    explain: bool,
    top: int,
    destination: str | None,
) -> int:
    """Give each feature's effect, and say how far to trust the model's curve."""
    if fail_on == "expectation_violated" and not expect:
        raise InputError(f"--fail-on {fail_on} could never fail. State an expectation with --expect.")
    check_destination(destination, data.files)
    from effectlens._cli.job import load_job

    job = load_job(data, study, features=[*features, *dict(expect)])
    job.check_refits(refits)
    expected = job.expectations(expect)
    result = job.ask(
        el.diagnose, job.entries(features), y=job.y, refits=refits, tolerance=tolerance, expect=expected
    )
    several = len(result.effects.outputs) > 1
    reasons = [f"[{entry.output}] " * several + explained(entry) for entry in result.entries]
    shown = [as_table(result, top), *(reasons if explain else violations(result))]
    deliver(result, destination, "\n\n".join(shown))
    failing = () if fail_on is None else _FAILING_ORDER[_FAILING_ORDER.index(fail_on) :]
    outcomes = ((entry.feature, {entry.verdict, *entry.warnings}) for entry in result.entries)
    if failed := dict.fromkeys(feature for feature, found in outcomes if found.intersection(failing)):
        tell(f"--fail-on {fail_on} is met by {listing(failed)}.")
    return 1 if failed else 0


@click.command()
@options.feature_option
@options.pair_option
@options.also_saved_option
@options.data_options()
@options.study_options
def interactions(
    data: DataOptions,
    study: StudyOptions,
    features: tuple[str, ...],
    pairs: tuple[tuple[str, str], ...],
    destination: str | None,
) -> None:
    """Rank features and pairs by how much they interact."""
    check_destination(destination, data.files)
    from effectlens._cli.job import load_job

    job = load_job(data, study, features=[*features, *chain(*pairs)])
    result = job.ask(el.interactions, job.entries(features, pairs=pairs))
    deliver(result, destination, as_table(result))


@click.command()
@options.feature_option
@click.option(
    "--max-depth", type=click.IntRange(0), default=2, metavar="N", help="The most splits in a rule (2)."
)
@options.kind_option
@click.option("--of-model", is_flag=True, help="Search the model, even with --target.")
@options.also_saved_option
@options.data_options()
@options.study_options
def regions(
    data: DataOptions,
    study: StudyOptions,
    features: tuple[str, ...],
    of_model: bool,
    destination: str | None,
    **settings: Any,
) -> None:
    """Find groups of rows in which a feature acts differently."""
    check_destination(destination, data.files)
    from effectlens._cli.job import load_job

    job = load_job(data, study, features=features, needs_model=of_model)
    result = job.ask(el.regions, job.entries(features), y=None if of_model else job.y, **settings)
    deliver(result, destination, as_table(result))
