"""Dividing `budget=` between the stages of a call.

Every stage is declared before the first one starts, so that a refusal comes early and names the right
number. Without a budget, or with the tree engine, nothing here has any effect.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

import numpy as np

from effectlens._engines.predict import PredictEngine
from effectlens._errors import InputError
from effectlens._messages import Message, message
from effectlens._meter import current_meter
from effectlens._problem.study import Study
from effectlens._sampling import row_keys, sample_rows
from effectlens._types import Ints, Label
from effectlens._yardsticks import ROWS_FOR_AVERAGE

# Within a stage: how many more rows it may pass.
_LEFT: ContextVar[Callable[[], int] | None] = ContextVar("left", default=None)


def is_limited(study: Study) -> bool:
    return study.options.budget is not None and isinstance(study.engine, PredictEngine)


class Stage:
    """A part of a call's work, to be run under `with`.

    It gets the `least` rows that it needs, and a `share` of what no stage needs or an earlier one has left.
    """

    def __init__(self, study: Study, share: float, least: Callable[[], int] = lambda: 0) -> None:
        self._study = study
        if is_limited(study):
            current_meter().claims[self] = least(), share

    def __enter__(self) -> None:
        self._running = _until(self.draw() if is_limited(self._study) else None)
        self._running.__enter__()

    def __exit__(self, *_: object) -> None:
        self._running.__exit__(None, None, None)

    def split(self, names: Sequence[Label]) -> dict[Label, "Stage"]:
        """Equal stages in its place."""
        least, share = current_meter().claims.pop(self, (0, 0.0))
        return {name: Stage(self._study, share / len(names), lambda: least // len(names)) for name in names}

    def draw(self) -> int:
        """Its rows. A second time there are none."""
        meter, budget = current_meter(), int(self._study.options.budget or 0)
        if (needed := meter.rows + sum(least for least, _ in meter.claims.values())) > budget:
            raise InputError(message("budget.too_small", budget=budget, least=needed))
        meter.limit, shares = budget, sum(share for _, share in meter.claims.values())
        least, share = meter.claims.pop(self, (0, 0.0))
        return least + int((budget - needed) * (share and min(share / shares, 1)))


def part(share: float) -> AbstractContextManager[None]:
    """This share of what the enclosing stage has left."""
    left = _LEFT.get()
    return _until(left and int(share * left() + 1e-6))


def at_most(rows: int | None) -> AbstractContextManager[None]:
    """For one piece of work that runs beside others, whose rows must not count against it."""
    return _leaving(None if rows is None else lambda: rows)


def allowance(study: Study, least: int) -> int:
    """The most rows that the next piece of work may pass. Outside a stage, it is the call's only one."""
    if (left := _LEFT.get()) is None:
        return Stage(study, 1, lambda: least).draw()
    if left() < least:
        raise InputError(message("budget.part_too_small", left=left(), least=least))
    return left()


def require_rows(study: Study, rows: int) -> float:
    """For work that needs so many. Returns how many it may have, which without a budget is any number."""
    return allowance(study, rows) if is_limited(study) else math.inf


def paid_for(study: Study, rows: Ints) -> Ints:
    """As many of these rows as can be predicted."""
    most = allowance(study, 0) if is_limited(study) else None
    return rows[sample_rows(study.rows.ids[rows], most, study.options.random_state)]


def most_repeats(study: Study, fixed: int, each: int) -> int | None:
    """How often every row can make `each` predictions, after `fixed` ones. None is any number of times."""
    return (allowance(study, 0) // study.rows.n_rows - fixed) // each if is_limited(study) else None


def affordable(study: Study, per_row: int, fewest: int) -> tuple[Study, list[Message]]:
    """The study on as many of its rows as the budget pays for, and a note if those are not all."""
    n_rows = study.rows.n_rows
    if (
        not is_limited(study)
        or (count := allowance(study, per_row * min(fewest, n_rows)) // per_row) >= n_rows
    ):
        return study, []
    note = message("budget.sampled", budget=study.options.budget, rows=count, total=n_rows)
    return study.sampled(count), [note]


def rationed_in_memory(study: Study) -> Study:
    """A budget picks single rows, which it can do only among those in memory."""
    return study.sampled(None) if is_limited(study) else study


def repeats_and_rows(
    study: Study, passes: int, each: int, fewest: int, most: int
) -> tuple[int, Ints, list[Message]]:
    """In every pass, a row makes one prediction and `each` more for every repeat. Repeats are cut first."""
    n_rows = study.rows.n_rows
    if not is_limited(study):
        return most, np.arange(n_rows), []
    rows = allowance(study, passes * (1 + each * fewest) * min(n_rows, ROWS_FOR_AVERAGE)) // passes
    repeats = int(np.clip((rows // n_rows - 1) // each, fewest, most))
    paid = sample_rows(study.rows.ids, rows // (1 + each * repeats), study.options.random_state)
    note = message("budget.sampled", budget=study.options.budget, rows=len(paid), total=n_rows)
    return repeats, paid, [note] * (len(paid) < n_rows)


def predictable(study: Study) -> Study:
    """The study on a sample whose own predictions are known already, or can be paid for."""
    engine, rows, seed = study.engine, study.rows, study.options.random_state
    if not is_limited(study) or not isinstance(engine, PredictEngine) or engine.memo is None:
        return study
    unknown = ~engine.memo.knows(rows)[row_keys(rows.ids, seed).argsort()]
    return study.sampled(int((unknown.cumsum() <= allowance(study, 0)).sum()))


@contextmanager
def charging(rows: int) -> Iterator[None]:
    """Count at least `rows` as passed: the meter cannot watch Dask's workers."""
    meter = current_meter()
    before = meter.rows
    yield
    meter.rows = max(meter.rows, before + rows)


def _until(rows: int | None) -> AbstractContextManager[None]:
    meter = current_meter()
    end = meter.rows + (rows or 0)
    return _leaving(None if rows is None else lambda: end - meter.rows)


@contextmanager
def _leaving(left: Callable[[], int] | None) -> Iterator[None]:
    token = _LEFT.set(left)
    try:
        yield
    finally:
        _LEFT.reset(token)
