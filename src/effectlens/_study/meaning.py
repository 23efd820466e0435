"""What the results will show: the model's own meaning, with `exposure` and `target_transform`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.intake import as_numbers
from effectlens._errors import InputError, worded
from effectlens._messages import Message, message
from effectlens._models.predictor import Predictor
from effectlens._models.transforms import TRANSFORMS, Recast, Transform
from effectlens._study.no_model import NO_MODEL
from effectlens._study.options import Options
from effectlens._types import Floats, Quantity

_COMPARED_ROWS = 500


def interpreted(predictor: Predictor, rows: Block, y: pd.DataFrame | None, options: Options) -> Predictor:
    """The predictor in y's units, and with the name of what it gives."""
    meaning, quantity = predictor.meaning, predictor.adapter.quantity
    is_event = meaning.kind in ("hazard", "time", "score") or quantity == "survival"
    if is_event or predictor.adapter.classes is not None:
        for option in ("exposure", "target_transform"):
            if getattr(rows if option == "exposure" else options, option) is not None:
                raise InputError(
                    worded(
                        "<<{option}=|--{flag}>> is for counts or amounts, but this model gives {what}.",
                        option=option,
                        flag=option.replace("_", "-"),
                        what="a risk or a score" if is_event else "classes",
                    )
                )
    predictor = _with_transform(predictor, rows, y, options)
    if rows.exposure is not None and predictor.transform is None:
        predictor = _without_base_score(predictor, rows, y)
    if predictor.scale == "link" and predictor.transform is not None:
        quantity = "log" if predictor.transform.is_natural_log else "margin"
    elif quantity == "prediction":
        quantity = _quantity(predictor, rows)
    return replace(predictor, adapter=replace(predictor.adapter, quantity=quantity))


def _quantity(predictor: Predictor, rows: Block) -> Quantity:
    meaning = predictor.meaning
    if meaning.kind != "mean":
        return "median" if meaning.levels == (0.5,) else meaning.kind
    if predictor.transform is not None:
        return "median"
    return "prediction" if rows.exposure is None else "rate"


def _with_transform(predictor: Predictor, rows: Block, y: pd.DataFrame | None, options: Options) -> Predictor:
    meaning, asked = predictor.meaning, TRANSFORMS.get(options.target_transform or "")
    if asked is not None and meaning.transform not in (None, asked):
        assert meaning.transform is not None
        raise InputError(
            worded(
                "This model says that it was trained on the {own} of its target, not the {asked}. Leave out "
                "<<target_transform=|--target-transform>>.",
                own=meaning.transform.name,
                asked=asked.name,
            )
        )
    if meaning.undoes and meaning.transform is not None:
        return replace(predictor, transform=meaning.transform)
    transform = asked or meaning.transform
    if transform is None or (asked is None and _is_transformed_already(predictor, rows, y, transform)):
        return predictor
    if (
        predictor.scale == "link"
        and predictor.adapter.quantity != "prediction"
        and predictor.model is not NO_MODEL
    ):
        raise InputError(
            worded('This model has a link as well as a transform. Leave out <<scale="link"|--scale link>>.')
        )
    recast = Recast(undone=transform) if predictor.scale == "response" else None
    return replace(predictor, transform=transform, recast=recast)


def some_predictions(predictor: Predictor, rows: Block) -> tuple[Block, Floats]:
    """A few rows from all over the table, and the first output for them."""
    some = rows.spread_out(_COMPARED_ROWS)
    return some, predictor(some.table.build(np.arange(some.n_rows), {}), some.n_rows)[:, 0]


def _is_transformed_already(
    predictor: Predictor, rows: Block, y: pd.DataFrame | None, transform: Transform
) -> bool:
    """Whether y is a formula's left side rather than the column in it."""
    if y is None:
        return False
    some, predicted = some_predictions(predictor, replace(rows, y=as_numbers(y, "y")))
    assert some.y is not None
    given, changed = (
        np.nansum(np.abs(own - predicted)) for own in (some.y[:, 0], transform.forward(some.y[:, 0]))
    )
    return bool(given < changed < np.inf or (given < changed and (some.y < 0).any()))


def _without_base_score(predictor: Predictor, rows: Block, y: pd.DataFrame | None) -> Predictor:
    """XGBoost does not record a `base_margin`, but the level of its predictions gives one away."""
    base = predictor.meaning.base_score
    if base is None or rows.exposure is None or rows.weights is None:
        return predictor
    some, predicted = some_predictions(predictor, rows)
    rate = np.average(np.exp(predicted) if predictor.scale == "link" else predicted, weights=some.weights)
    usual_exposure = rows.weights.sum() / (rows.weights / rows.exposure).sum()
    if y is None:
        # The intercept is the mean of what it was trained on: the rates, or with a margin the counts.
        as_rate, as_count = base, base / usual_exposure
    else:
        rates = as_numbers(y, "y")[:, 0] / rows.exposure
        known = ~np.isnan(rates)
        as_rate = as_count = (
            float(np.average(rates[known], weights=rows.weights[known])) if known.any() else 0.0
        )
    if not as_rate > 0 or abs(np.log(rate / as_rate)) <= abs(np.log(rate / base / as_count)):
        return predictor
    recast = Recast(shift=-np.log(base)) if predictor.scale == "link" else Recast(factor=1 / base)
    return replace(predictor, recast=recast)


def meaning_notes(predictor: Predictor, rows: Block, *, agrees_with_y: bool) -> list[Message]:
    """What a reader must know to take the numbers for what they are."""
    notes, transform, kind = [], predictor.transform, predictor.meaning.kind
    if rows.exposure is not None:
        notes.append(message("meaning.rates"))
        if predictor.recast is not None and transform is None:
            notes.append(message("meaning.base_margin", base=predictor.meaning.base_score))
    if transform is not None and predictor.scale == "link":
        notes += [message("meaning.on_transform", transform=transform.name)] * (transform.name != "log")
    elif transform is not None and kind == "mean":
        notes.append(message("meaning.median", transform=transform.name))
        if agrees_with_y and predictor.model is not NO_MODEL:
            notes += _mean_over_median(predictor, rows)
    if predictor.adapter.quantity == "survival":
        return [*notes, message("meaning.survival", time=predictor.survival_at)]
    if kind == "quantile" and predictor.meaning.levels != (0.5,):
        levels = tuple(f"{100 * level:g}%" for level in predictor.meaning.levels)
        notes.append(message("meaning.quantile", levels=levels))
    return [*notes, message("meaning.hazard")] if kind == "hazard" else notes


def _mean_over_median(predictor: Predictor, rows: Block) -> list[Message]:
    """Duan's smearing factor, which for a log is the mean of y over its prediction."""
    some, predicted = some_predictions(predictor, rows)
    assert some.y is not None and predictor.transform is not None
    known = ~np.isnan(some.y[:, 0])
    if known.sum() < 2 or predicted[known].sum() <= 0:
        return []
    forward, inverse = predictor.transform.forward, predictor.transform.inverse
    fitted = forward(predicted[known])
    errors = forward(some.y[known, 0]) - fitted
    errors, fitted = errors[np.isfinite(errors)], fitted[np.isfinite(errors)]
    excess = inverse(fitted[:, None] + errors).mean() / inverse(fitted).mean() - 1
    return [message("meaning.mean_is_higher", excess=float(excess))] if excess > 0.005 else []
