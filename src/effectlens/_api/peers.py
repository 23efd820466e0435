"""Preparing several models on the same rows and columns, with the same outputs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from effectlens._api.preparing import read_rows
from effectlens._errors import InputError, about_model, listing, worded
from effectlens._messages import message
from effectlens._models.adapt import adapt
from effectlens._models.libraries import model_library
from effectlens._models.pipelines import split_pipeline
from effectlens._models.respelt import as_saved
from effectlens._problem.options import Options
from effectlens._problem.study import Rows, Study, study_of
from effectlens._types import Label

_QUANTITIES = {
    "prediction": "plain numbers",
    "probability": "probabilities",
    "log-odds": "log-odds",
    "log": "logs",
    "margin": "raw margins",
    **dict.fromkeys(("rate", "median", "quantile", "time"), "plain numbers"),
    "hazard": "relative hazards",
    "survival": "chances of survival",
    "score": "scores",
}


def prepare_peers(
    models: Mapping[Label, Any], X: Any, features: Any, options: Options, y: Any
) -> dict[Label, Study]:
    """Every study has the columns of all the models, at the same positions. Some may lack `y`."""
    classes = {}
    for name, model in models.items():
        with about_model(name):
            classes[name] = adapt(model, options.scale).classes
    numbered = [name for name, labels in classes.items() if _are_numbered(models[name], labels)]
    lead = min(models, key=numbered.__contains__)
    labels = classes[lead] or ()
    with about_model(lead):
        every = read_rows(models[lead], X, features, replace(options, peers=models), y=y, reach="curves")
    studies: dict[Label, Study] = {}
    for name in dict.fromkeys([lead, *models]):
        rows = every.for_peer(list(models).index(name))
        is_renamed = name in numbered and classes[name] != labels and len(classes[name] or ()) == len(labels)
        with about_model(name):
            if is_renamed:
                studies[name] = _with_labels(models[name], rows, features, studies[lead])
            else:
                studies[name] = study_of(models[name], rows, features, combined=False)
        _require_alike(lead, studies[lead], name, studies[name])
    return {name: studies[name] for name in models}


def _are_numbered(model: Any, classes: tuple[Label, ...] | None) -> bool:
    """Whether the model is of a kind that cannot keep the labels of its classes."""
    estimator = split_pipeline(as_saved(model))[1]
    has_no_labels = model_library(estimator) == "xgboost" or not hasattr(estimator, "classes_")
    return classes is not None and classes == tuple(range(len(classes))) and has_no_labels


def _with_labels(model: Any, rows: Rows, features: Any, lead: Study) -> Study:
    """A model of numbered classes, under the labels of the lead's."""
    labels = lead.predictor.adapter.classes or ()
    shown = [lead.predictor.class_names.get(label, label) for label in labels]
    output = None if rows.options.output is None else labels.index(lead.predictor.output_labels[0])
    rows.options = replace(rows.options, class_names=dict(enumerate(shown)), output=output)
    rows.targets = None
    study = study_of(model, rows, features, combined=False)
    note = message("compare.numbered", labels=tuple(map(str, shown)))
    averaged, evidence = replace(study.averaged, y=lead.y), replace(study.evidence, y=lead.evidence.y)
    return replace(study, averaged=averaged, evidence=evidence, notes=(*study.notes, note))


def _require_alike(name: Label, study: Study, other_name: Label, other: Study) -> None:
    names = {"first": name, "second": other_name}
    ours, theirs = study.predictor, other.predictor
    if _QUANTITIES[ours.adapter.quantity] != _QUANTITIES[theirs.adapter.quantity]:
        fix = "Compare models that predict the same thing."
        if ours.scale == "link":
            fix = worded('Their links differ, so leave out <<scale="link"|--scale link>>.')
        raise InputError(
            worded(
                "The models are on different scales: {first!r} gives {ours}, and {second!r} {theirs}. {fix}",
                ours=_QUANTITIES[ours.adapter.quantity],
                theirs=_QUANTITIES[theirs.adapter.quantity],
                fix=fix,
                **names,
            )
        )
    if ours.outputs != theirs.outputs:
        raise InputError(
            worded(
                "The models' outputs differ: {first!r} has {ours}, and {second!r} has {theirs}. Compare "
                "models of the same target, or choose an output that they share with <<output=|--class>>.",
                ours=listing(ours.adapter.classes or ours.outputs),
                theirs=listing(theirs.adapter.classes or theirs.outputs),
                **names,
            )
        )
