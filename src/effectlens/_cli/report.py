"""The commands that write the HTML report."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import effectlens as el
from effectlens._cli import options
from effectlens._cli.console import emit_data
from effectlens._cli.destination import STANDARD_OUTPUT, as_table, check_destination, deliver, violations
from effectlens._cli.options import DataOptions, StudyOptions

if TYPE_CHECKING:
    from effectlens._io.dataset import Dataset
    from effectlens._results.report import Report

# In place of scikit-learn's s1 to s6.
_DIABETES_NAMES = {
    "bp": "blood_pressure",
    "s1": "cholesterol",
    "s2": "ldl",
    "s3": "hdl",
    "s4": "cholesterol_to_hdl",
    "s5": "log_triglycerides",
    "s6": "blood_sugar",
    "target": "progression",
}


@click.command()
@options.destination_option(
    "The page (report.html); - prints it. Or .json, to load in Python.", "report.html"
)
@options.language_option
@options.refits_option
@options.tolerance_option
@options.expect_option
@options.feature_option
@options.by_options
@options.top_option
@options.data_options()
@options.study_options
def report(
    data: DataOptions,
    study: StudyOptions,
    destination: str,
    refits: int,
    expect: tuple[tuple[str, Any], ...],
    features: tuple[str, ...],
    by: str | None,
    by_edges: tuple[str, ...] | None,
    top: int | None,
    **settings: Any,
) -> None:
    """Write a report as one HTML file that works offline."""
    check_destination(destination, data.files, is_report=True)
    from effectlens._cli.job import load_job

    job = load_job(data, study, features=[*features, *dict(expect)], by=by, by_edges=by_edges)
    job.check_refits(refits)
    entries, groups, expected = job.entries(features), job.groups(by, by_edges), job.expectations(expect)
    result = job.ask(
        el.report,
        entries,
        y=job.y,
        by=groups,
        refits=refits,
        expect=expected,
        class_names=job.class_names(),
        **settings,
    )
    _publish(result, job.dataset, destination, data.name, top, fitted_here=data.model is None)


@click.command()
@options.destination_option("The page (effectlens-demo.html).", "effectlens-demo.html")
@options.language_option
def demo(destination: str, language: str) -> None:
    """Write a report on scikit-learn's diabetes data, offline."""
    check_destination(destination, is_report=True)
    from sklearn.datasets import load_diabetes

    from effectlens._cli.job import Job
    from effectlens._io.dataset import prepare_dataset

    frame = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=_DIABETES_NAMES)
    frame["sex"] = frame["sex"].astype(int).astype("category")
    job = Job(prepare_dataset(frame, target="progression", task="regression"), StudyOptions())
    result = job.ask(el.report, (), y=job.y, language=language)
    _publish(result, job.dataset, destination, "diabetes (scikit-learn)", None, fitted_here=True)


def _publish(
    result: "Report",
    dataset: "Dataset",
    destination: str,
    name: str | None,
    top: int | None,
    *,
    fitted_here: bool,
) -> None:
    score = result.score
    if fitted_here and dataset.score is not None:
        score = dataset.score
    elif fitted_here and score is not None and not score.held_out:
        score = replace(score, held_out=False)

    result = replace(result, score=score, data_name=name, notes=(*dataset.notes_to_share, *result.notes))
    if destination == STANDARD_OUTPUT:
        emit_data(result.to_html())
    else:
        deliver(result, destination, "\n\n".join([as_table(result, top), *violations(result.diagnosis)]))
