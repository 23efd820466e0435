"""A model as a checked function from rows to the chosen outputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from effectlens._blas import threads_for
from effectlens._errors import InputError, ModelError, listing, unknown, worded
from effectlens._meter import current_meter
from effectlens._models.adapt import adapt, adapt_to_survival
from effectlens._models.adapter import Adapter, are_probabilities
from effectlens._models.libraries import model_library
from effectlens._models.links import exponential, logistic
from effectlens._models.meaning import Meaning, meaning_of
from effectlens._models.pipelines import split_pipeline
from effectlens._models.respelt import as_saved
from effectlens._models.transforms import Recast, Transform
from effectlens._types import Floats, Label, Quantity, Scale

SINGLE_OUTPUT = "prediction"


@dataclass(frozen=True)
class Predictor:
    model: Any
    scale: Scale
    adapter: Adapter
    n_raw_outputs: int
    # The model's labels of the outputs kept, and their columns in what the adapter returns.
    output_labels: tuple[Label, ...]
    columns: tuple[int, ...]
    # Set when the model gives the positive class alone and the user chose the other.
    complement: bool = False
    class_names: Mapping[Label, Label] = field(default_factory=dict)
    meaning: Meaning = field(default_factory=Meaning)
    # What was done to y for training, and what is done to the adapter's values for the results.
    transform: Transform | None = None
    recast: Recast | None = None
    survival_at: float | None = None
    # Whether a model of an unknown kind gave only 0 and 1 when it was first tried.
    may_give_labels: bool = False

    @property
    def back(self) -> Transform | None:
        """The transform that the outputs have been taken back from."""
        return self.transform if self.scale == "response" else None

    @property
    def footing(self) -> Quantity:
        """How the outputs stand to the mean of a block's y, which is on a transform's scale if they are."""
        return "prediction" if self.transform is not None else self.adapter.quantity

    @property
    def to_mean(self) -> Callable[[Floats], Floats] | None:
        return {"log-odds": logistic, "log": exponential}.get(self.footing)

    def as_mean(self, outputs: Floats) -> Floats:
        return outputs if self.to_mean is None else self.to_mean(outputs)

    @property
    def outputs(self) -> tuple[Label, ...]:
        """As results name them."""
        return tuple(self.class_names.get(label, label) for label in self.output_labels)

    def __call__(self, table: Any, n_rows: int) -> Floats:
        """Rows x outputs. A ModelError's text continues a sentence that says what was being tried."""
        values = _as_matrix(_run(self.adapter.call, table, n_rows), n_rows)
        if values.shape[1] != self.n_raw_outputs:
            raise ModelError(
                f"the model returned {values.shape[1]} outputs, but {self.n_raw_outputs} before."
            )
        values = self.select(values)
        if self.recast is not None:
            finite, values = np.isfinite(values).all(), self.recast(values)
            if finite and not np.isfinite(values).all():
                raise ModelError(
                    worded(
                        "the model's predictions are far too large for logs. If they are in the target's own "
                        "units, leave out <<target_transform=|--target-transform>>."
                    )
                )
        if not np.isfinite(values).all():
            faulty = int((~np.isfinite(values)).any(axis=1).sum())
            raise ModelError(
                worded(
                    "the model returned NaN or infinity for {faulty} of {rows} rows. If it cannot handle "
                    "missing values, fill or drop them; if it cannot handle this value, choose others with "
                    "<<grid=|--grid>>.",
                    faulty=faulty,
                    rows=n_rows,
                )
            )
        return values

    def select(self, raw: Floats) -> Floats:
        """The chosen outputs from an array whose last axis holds all of the adapter's."""
        values = raw if self.columns == tuple(range(raw.shape[-1])) else raw[..., self.columns]
        if self.complement:
            return 1 - values if self.adapter.quantity == "probability" else -values
        return values


def chosen_outputs(predictor: Predictor, values: Any) -> Floats:
    """`predictor.select`, also where `values` has only the positive class of the adapter's two."""
    if (values.shape[-1], predictor.n_raw_outputs) == (1, 2):
        return values if predictor.columns == (1,) else 1 - values
    return predictor.select(values)


def _run(call: Callable[[Any], Any], table: Any, n_rows: int) -> Any:
    with current_meter().predicting(n_rows), threads_for("model"):
        try:
            return call(table)
        except Exception as error:
            raise ModelError(f"the model raised {type(error).__name__}: {error}") from error


def _as_matrix(returned: Any, n_rows: int) -> Floats:
    try:
        if hasattr(returned, "detach"):
            returned = returned.detach().cpu().numpy()
        if isinstance(returned, pd.Series | pd.DataFrame):
            returned = returned.to_numpy(dtype=float, na_value=np.nan)
        values = np.asarray(returned, dtype=float)
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"the model returned something other than numbers ({error}). For a classifier, pass the "
            "model itself or its predict_proba."
        ) from error
    if n_rows == 1 and values.ndim < 2:
        # Models often squeeze the answer for one row.
        values = values.reshape(1, -1)
    if values.ndim not in (1, 2) or len(values) != n_rows or (n_rows and not values.size):
        raise ModelError(
            f"the model returned the wrong length: shape {values.shape} for {n_rows} rows. "
            "Expected one number, or one row of numbers, per row."
        )
    return values.reshape(n_rows, -1)


def probe(
    model: Any,
    scale: Scale,
    table: Any,
    n_rows: int,
    target_names: tuple[Label, ...],
    survival_at: float | None = None,
    *,
    as_time: bool = False,
) -> Predictor:
    """Learn the model's outputs from one small call."""
    adapter = (
        adapt(model, scale) if survival_at is None else adapt_to_survival(model, survival_at, as_time=as_time)
    )
    returned = _run(adapter.call, table, n_rows)
    values = _as_matrix(returned, n_rows)
    if adapter.revise is not None:
        adapter = adapter.revise(lambda call: _run(call, table, n_rows), values)
    if adapter.quantity == "probability" and not are_probabilities(values):
        raise ModelError(
            f"the model's probabilities run from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}, not "
            "within 0 to 1. Pass a function that returns its probabilities, or its scores."
        )
    width = values.shape[1]
    labels = adapter.classes
    if labels is None or (width != len(labels) and (width, len(labels)) != (1, 2)):
        adapter = replace(adapter, classes=None)
        labels = tuple(returned.columns) if hasattr(returned, "columns") else tuple(range(width))
        if adapter.quantity in ("probability", "log-odds") and _is_one_distribution(returned, width):
            adapter = replace(adapter, classes=labels)
        elif width == 1:
            labels = (SINGLE_OUTPUT,)
        elif len(target_names) == width and labels == tuple(range(width)):
            labels = target_names
    is_binary = adapter.classes is not None and len(labels) == 2
    labels, columns = (labels[1:], (width - 1,)) if is_binary else (labels, tuple(range(width)))
    estimator = split_pipeline(as_saved(model))[1]
    is_classifier = adapter.classes is not None or hasattr(estimator, "predict_proba")
    # Of classifiers, only statsmodels' have more to say than their adapter.
    meaning = Meaning() if is_classifier and model_library(estimator) != "statsmodels" else meaning_of(model)
    return Predictor(
        model,
        scale,
        adapter,
        width,
        labels,
        columns,
        meaning=meaning,
        survival_at=survival_at,
        may_give_labels=meaning.kind == "unknown" and bool(np.isin(values, (0, 1)).all()),
    )


def _is_one_distribution(returned: Any, width: int) -> bool:
    return width > 1 and bool(np.allclose(np.asarray(returned, dtype=float).sum(axis=1), 1))


def with_class_names(predictor: Predictor, names: Mapping[Label, Label] | None) -> Predictor:
    if names is None:
        return predictor
    classes = predictor.adapter.classes or predictor.output_labels
    if not isinstance(names, Mapping) or len({names.get(label, label) for label in classes}) < len(classes):
        raise InputError(f"Expected class_names as {{class: name}}, each name once; got {names!r:.60}.")
    if strangers := [label for label in names if label not in classes]:
        raise unknown("class in class_names", strangers[0], classes)
    return replace(predictor, class_names=dict(names))


def choose_output(predictor: Predictor, output: Label) -> Predictor:
    if output is None:
        return predictor
    classes = predictor.adapter.classes
    labels = predictor.output_labels if classes is None else classes
    if not pd.api.types.is_scalar(output):
        raise InputError(f"Expected output as one of {listing(labels)}, or None for all; got {output!r:.60}.")
    if output in labels:
        index = labels.index(output)
    elif classes is None and isinstance(output, int | np.integer) and 0 <= output < len(labels):
        index = int(output)
    else:
        raise unknown("output", output, labels)
    if predictor.n_raw_outputs < len(labels):
        return replace(predictor, output_labels=(labels[index],), complement=index == 0)
    return replace(predictor, output_labels=(labels[index],), columns=(index,))
