"""The `benchmark` command: a named scenario, or a rehearsal on the user's own table."""

from collections.abc import Collection

import click
from click.core import ParameterSource

import effectlens as el
from effectlens._cli import options
from effectlens._cli.console import emit
from effectlens._cli.destination import as_table, check_destination, deliver
from effectlens._cli.options import DataOptions, StudyOptions
from effectlens._errors import InputError

_DEFAULT_SCENARIO = "correlated-linear"
_FOR_SCENARIOS = ("scenario", "seeds", "models", "strengths", "resume")
_FOR_BOTH = ("features", "destination", "jobs", "progress", "scheduler")


def _numbers(argument: str) -> tuple[float, ...]:
    return tuple(map(float, options.comma_list(argument)))


@click.command()
@click.argument("scenario", required=False)
@click.option("--list", "listed", is_flag=True, help="List the scenarios and models.")
@click.option("--seeds", type=click.IntRange(1), default=5, metavar="N", help="Repeats of a scenario (5).")
@click.option(
    "--models",
    type=options.comma_list,
    multiple=True,
    metavar="NAME,NAME,...",
    help="Models from --list, in place of the scenario's own.",
)
@click.option("--rho", "strengths", type=_numbers, metavar="A,B,...", help="Other strengths of dependence.")
@click.option("--resume", metavar="FOLDER", help="Keep finished runs there, and reuse them.")
@options.feature_option
@options.also_saved_option
@options.data_options(click.option("--data", "source", metavar="DATA", help="Rehearse on this table."))
@click.option("--refits", type=click.IntRange(1), default=5, metavar="N", help="Simulated targets (5).")
@options.study_options
def benchmark(
    scenario: str | None,
    listed: bool,
    seeds: int,
    models: tuple[tuple[str, ...], ...],
    strengths: tuple[float, ...] | None,
    resume: str | None,
    features: tuple[str, ...],
    refits: int,
    destination: str | None,
    data: DataOptions,
    study: StudyOptions,
) -> None:
    """Score the curves where the truth is known.

    SCENARIO is correlated-linear unless named. With --data and --target, measure instead how much the curves
    would shrink on your own columns. --jobs, --scheduler and --no-progress apply to both.
    """
    if listed:
        _refuse(_given().keys() - {"listed"}, "does not go with --list")
        emit(_catalogue())
        return
    check_destination(destination, data.files)
    if data.source is not None:
        _refuse(_FOR_SCENARIOS, "does not go with --data")
        _rehearse(data, study, features, refits, destination)
        return
    hint = "needs --data. A scenario takes --models and --seeds"
    _refuse(_given().keys() - {*_FOR_SCENARIOS, *_FOR_BOTH}, hint)
    from effectlens._cli.cluster import connected

    context = click.get_current_context()
    result = el.benchmark.run(
        scenario or _DEFAULT_SCENARIO,
        models=[name for names in models for name in names] if models else None,
        seeds=seeds,
        rho=strengths,
        features=list(features) or None,
        resume=resume,
        n_jobs=study.jobs,
        client=context.with_resource(connected(data.scheduler, study.jobs)) if data.scheduler else None,
        progress="auto" if study.progress else False,
    )
    deliver(result, destination, repr(result))


def _rehearse(
    data: DataOptions, study: StudyOptions, features: tuple[str, ...], refits: int, destination: str | None
) -> None:
    if data.target is None:
        raise InputError("--data needs --target, the column to simulate.")
    from effectlens._cli.job import load_job

    job = load_job(data, study, features=features)
    job.check_refits(refits)
    result = job.ask(el.benchmark.on_data, job.entries(features), y=job.y, refits=refits)
    deliver(result, destination, as_table(result))


def _given() -> dict[str | None, str]:
    """The parameters on the command line, with the way that each is written."""
    context = click.get_current_context()
    return {
        parameter.name: parameter.opts[-1] if isinstance(parameter, click.Option) else "A scenario"
        for parameter in context.command.params
        if context.get_parameter_source(str(parameter.name)) is ParameterSource.COMMANDLINE
    }


def _refuse(names: Collection[str | None], reason: str) -> None:
    """A flag that would be ignored is a mistake."""
    if flags := [flag for name, flag in _given().items() if name in names]:
        raise click.UsageError(f"{flags[0]} {reason}.", click.get_current_context())


def _catalogue() -> str:
    scenarios = {name: scenario.description for name, scenario in el.benchmark.SCENARIOS.items()}
    width = max(map(len, scenarios)) + 2
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"  {name:{width}}{description}" for name, description in entries.items())])
        for title, entries in (("Scenarios", scenarios), ("Models", el.benchmark.MODELS))
    )
