"""What the results will show: the model's own meaning, with `exposure` and `target_transform`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from effectlens._data.block import Block
from effectlens._data.intake import as_numbers
from effectlens._errors import InputError, worded
from effectlens._messages import Message, message
from effectlens._models.base_margin import FirstRound
from effectlens._models.pipelines import split_pipeline
from effectlens._models.predictor import Predictor
from effectlens._models.respelt import as_saved
from effectlens._models.survival import follow_up
from effectlens._models.transforms import TRANSFORMS, Recast, Transform
from effectlens._problem.no_model import NO_MODEL
from effectlens._problem.options import Options
from effectlens._types import Floats, Quantity

_COMPARED_ROWS = 500


def interpreted(predictor: Predictor, rows: Block, y: pd.DataFrame | None, options: Options) -> Predictor:
    """The predictor in y's units, and with the name of what it gives."""
    meaning, quantity = predictor.meaning, predictor.adapter.quantity
    is_event = meaning.is_risk_or_score or quantity == "survival"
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
    # With y, its values tell labels from a mean that happens to be 0 or 1.
    is_suspect = predictor.may_give_labels and y is None
    if is_suspect and set(some_predictions(predictor, rows)[1]) == {0, 1}:
        predictor = replace(predictor, meaning=replace(meaning, kind="labels"))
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
    if meaning.levels == (0.5,):
        return "median"
    if meaning.kind in ("quantile", "hazard", "time", "score"):
        return meaning.kind
    if predictor.transform is not None:
        return "median"
    return "prediction" if rows.exposure is None else "rate"


def _with_transform(predictor: Predictor, rows: Block, y: pd.DataFrame | None, options: Options) -> Predictor:
    meaning, asked = predictor.meaning, TRANSFORMS.get(options.target_transform or "")
    if asked is not None and meaning.transform not in (None, asked):
        assert meaning.transform is not None
        raise InputError(
            worded(
                "This model says that it was trained on the {trained} of its target, not the {asked}. "
                "Leave out <<target_transform=|--target-transform>>.",
                trained=meaning.transform.name,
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
        np.nansum(np.abs(target - predicted)) for target in (some.y[:, 0], transform.forward(some.y[:, 0]))
    )
    return bool(given < changed < np.inf or (given < changed and (some.y < 0).any()))


def _without_base_score(predictor: Predictor, rows: Block, y: pd.DataFrame | None) -> Predictor:
    """XGBoost adds its intercept to predictions even if it was trained with a `base_margin` instead."""
    base = predictor.meaning.base_score
    if base is None or np.isclose(base, 1) or not _had_margin(predictor, base, rows, y):
        return predictor
    recast = Recast(shift=-np.log(base)) if predictor.scale == "link" else Recast(factor=1 / base)
    return replace(predictor, recast=recast)


def _had_margin(predictor: Predictor, base: float, rows: Block, y: pd.DataFrame | None) -> bool:
    assert rows.exposure is not None and rows.weights is not None
    first = FirstRound.of(split_pipeline(as_saved(predictor.model))[1], base)
    if first and (had_margin := first.margin_by_cover(rows.exposure)) is not None:
        return had_margin
    rates = np.zeros(rows.n_rows) if y is None else as_numbers(y, "y")[:, 0] / rows.exposure
    if (rates > 0).any():
        known = ~np.isnan(rates)
        some, predicted = some_predictions(predictor, rows)
        rate = np.average(np.exp(predicted) if predictor.scale == "link" else predicted, weights=some.weights)
        excess = np.log(rate / np.average(rates[known], weights=rows.weights[known]))
        return bool(abs(excess - np.log(base)) < abs(excess))
    if first and (had_margin := first.margin_by_step(rows.exposure)) is not None:
        return had_margin
    raise InputError(
        worded(
            "XGBoost does not record whether it was trained with a base_margin, and these rows do not tell. "
            "The rates differ by a factor of {base:.3g} between the two. Pass the counts as <<y=|--target>>.",
            base=base,
        )
    )


def meaning_notes(predictor: Predictor, rows: Block, *, agrees_with_y: bool) -> list[Message]:
    """What a reader must know to take the numbers for what they are."""
    notes, transform, kind = [], predictor.transform, predictor.meaning.kind
    if rows.exposure is not None:
        notes.append(message("meaning.rates"))
        if predictor.recast is not None and transform is None:
            notes.append(message("meaning.base_margin", base=predictor.meaning.base_score))
    if transform is not None and predictor.scale == "link":
        notes += [message("meaning.on_transform", transform=transform.name)] * (transform.name != "log")
    elif transform is not None and kind != "quantile":
        notes.append(message("meaning.median", transform=transform.name))
        if agrees_with_y and predictor.model is not NO_MODEL:
            notes += _mean_over_median(predictor, rows)
    if predictor.survival_at is not None:
        key = "survival" if predictor.adapter.quantity == "survival" else "mean_time"
        is_unchecked = rows.y is None and follow_up(split_pipeline(predictor.model)[1]) is None
        notes.append(message(f"meaning.{key}", time=predictor.survival_at))
        return notes + [message("meaning.no_follow_up")] * is_unchecked
    if kind == "quantile" and predictor.meaning.levels != (0.5,):
        levels = tuple(f"{100 * level:g}%" for level in predictor.meaning.levels)
        notes.append(message("meaning.quantile", levels=levels))
    return [*notes, message(f"meaning.{kind}")] if kind in ("hazard", "typical", "labels") else notes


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
