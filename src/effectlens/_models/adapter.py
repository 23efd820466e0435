"""What every kind of model is reduced to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from effectlens._errors import InputError, worded
from effectlens._types import Floats, Label, Quantity

# Keeps the log-odds of a forest's exact 0 and 1 finite.
PROBABILITY_FLOOR = 1e-6

# Calls a function on the few rows that a model is first tried on.
Ask: TypeAlias = Callable[[Callable[[Any], Any]], Any]


@dataclass(frozen=True)
class Adapter:
    # From a table of the user's type to one row of numbers per row.
    call: Callable[[Any], Any]
    quantity: Quantity = "prediction"
    # A classifier's classes. With two, `call` may return both columns or the positive one.
    classes: tuple[Label, ...] | None = None
    # Whether the values are `clipped_log_odds` of probabilities.
    clipped: bool = False
    # For what only the model's behaviour tells: the final adapter, given this one's values on those rows.
    revise: Callable[[Ask, Floats], "Adapter"] | None = None

    def after(self, prepare: Callable[[Any], Any]) -> "Adapter":
        """For tables that go through `prepare` first."""

        def revise(ask: Ask, values: Floats) -> Adapter:
            assert self.revise is not None
            return self.revise(lambda call: ask(lambda table: call(prepare(table))), values).after(prepare)

        return replace(self, call=lambda table: self.call(prepare(table)), revise=self.revise and revise)


def on_link(predict: Callable[[Any], Any], link: str | None, model: Any) -> Adapter:
    """From a model's response and the name of its link, which is None if it is not known."""
    if link == "identity":
        return Adapter(predict)
    if link == "log":
        return Adapter(lambda table: _log(predict(table)), "log")
    if link == "logit":
        return Adapter(lambda table: _logit(predict(table)), "log-odds", clipped=True)
    unknown = f"The link of this {type(model).__name__} is not known"
    raise InputError(
        worded(
            '{cause}. Use <<scale="response"|--scale response>>, with a function that returns the link\'s '
            "values if you want those.",
            cause=f"There is no scale for the {link} link" if link else unknown,
        )
    )


def _log(response: Any) -> Any:
    if (np.asarray(response) < 0).any():
        raise ValueError("it has a log link, yet predicts negative numbers")
    return np.log(response)


def _logit(response: Any) -> Floats:
    if not are_probabilities(response):
        raise ValueError("it has a logit link, yet predicts numbers outside 0 to 1")
    return clipped_log_odds(response)


def are_probabilities(values: Any) -> bool:
    return not (np.abs(np.asarray(values, dtype=float) - 0.5) > 0.5 + PROBABILITY_FLOOR).any()


def log_odds(probability: Floats) -> Floats:
    return np.log(probability) - np.log1p(-probability)


def clipped_log_odds(probability: Any) -> Floats:
    return log_odds(np.clip(np.asarray(probability, dtype=float), PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR))


def labels_of(classes: Any) -> tuple[Label, ...]:
    return tuple(np.asarray(classes).tolist())
