"""The `compare` command."""

from dataclasses import replace
from pathlib import Path

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.console import repaired
from effectlens._cli.destination import as_table, check_destination, deliver
from effectlens._cli.options import DataOptions, StudyOptions
from effectlens._errors import InputError


@click.command()
@click.option(
    "--model", "files", multiple=True, required=True, metavar="FILE", help="A saved model. Give two or more."
)
@click.option(
    "--range", "as_range", is_flag=True, help="Draw the models as their mean and range, as for folds."
)
@options.feature_option
@options.method_option("pd", "ale")
@options.language_option
@options.top_option
@options.destination_option("Also save as .html, .csv, .json, .png, .svg or .pdf; - prints CSV.")
@options.data_options(with_model=False)
@options.study_options
def compare(
    data: DataOptions,
    study: StudyOptions,
    files: tuple[str, ...],
    as_range: bool,
    features: tuple[str, ...],
    methods: tuple[str, ...],
    language: str,
    top: int,
    destination: str | None,
) -> None:
    """Rank features by how much saved models disagree, and say which model the data favour."""
    by_name = _named(files)
    check_destination(destination, (*data.files, *files), is_report=True)
    from effectlens._cli.job import load_peers
    from effectlens._results.result import as_lines

    job, models = load_peers(data, study, by_name, features)
    compared = list(models.values()) if as_range else models
    settings = {"y": job.y, "methods": methods, "language": language, "class_names": job.class_names()}
    result = job.ask(
        lambda _, X, **given: el.compare(compared, X, **given), job.entries(features), **settings
    )
    result = replace(result, data_name=data.name, notes=(*job.dataset.notes_to_share, *result.notes))
    tables = [as_table(result)]
    if result.contrasts is not None:
        table, left_out = result._table(language, top)
        footer = [left_out.in_language(language, flags=True)] if left_out else []
        tables.append("\n".join([as_lines(table), *footer]))
    deliver(result, destination, "\n\n".join(tables))


def _named(files: tuple[str, ...]) -> dict[str, str]:
    """Each file under the shortest kind of name that tells them all apart."""
    if len(files) < 2:
        raise InputError("compare needs two or more models. Give --model FILE for each.")
    for names in ([Path(file).stem for file in files], [Path(file).name for file in files], files):
        if len(set(names)) == len(files):
            return dict(zip(map(repaired, names), files, strict=True))
    raise InputError("--model names the same file twice. Give each model once.")
