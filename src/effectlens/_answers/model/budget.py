"""Dividing `budget=` between the stages of a call.

Every stage makes its claim before the first one starts, so that a refusal comes early and names the right
number. Without a budget, or with the tree engine, nothing here has any effect.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from effectlens._engines.predict import PredictEngine
from effectlens._errors import InputError
from effectlens._messages import Message, message
from effectlens._meter import current_meter
from effectlens._problem.study import Study
from effectlens._sampling import row_keys, sample_rows

# Within a stage: how many more rows it may pass.
_LEFT: ContextVar[Callable[[], int] | None] = ContextVar("left", default=None)


def is_limited(study: Study) -> bool:
    return study.options.budget is not None and isinstance(study.engine, PredictEngine)


def claim(study: Study, name: object, least: int, share: float) -> None:
    """The stage needs `least` rows, and gets a share of what no stage needs or an earlier one has left."""
    if is_limited(study):
        current_meter().claims[name] = least, share


@contextmanager
def stage(study: Study, name: object) -> Iterator[None]:
    """For a stage that has made its claim."""
    with _until(_draw(study, name) if is_limited(study) else None):
        yield


@contextmanager
def part(share: float) -> Iterator[None]:
    """This share of what the enclosing stage has left."""
    left = _LEFT.get()
    with _until(left and int(share * left() + 1e-6)):
        yield


@contextmanager
def at_most(rows: int | None) -> Iterator[None]:
    """For one piece of work that runs beside others, whose rows must not count against it."""
    with _leaving(None if rows is None else lambda: rows):
        yield


def allowance(study: Study, least: int) -> int:
    """The most rows that the next piece of work may pass. Outside a stage, it is the call's only one."""
    if (left := _LEFT.get()) is None:
        claim(study, "all", least, 1)
        return _draw(study, "all")
    if left() < least:
        raise InputError(message("budget.part_too_small", left=left(), least=least))
    return left()


def affordable(study: Study, per_row: int, fewest: int) -> tuple[Study, list[Message]]:
    """The study on as many of its rows as the budget pays for, and a note if those are not all."""
    n_rows = study.rows.n_rows
    if (
        not is_limited(study)
        or (count := allowance(study, per_row * min(fewest, n_rows)) // per_row) >= n_rows
    ):
        return study, []
    note = message("budget.sampled", budget=study.options.budget, rows=count, total=n_rows)
    return study.on_rows(sample_rows(study.rows.ids, count, study.options.random_state)), [note]


def predictable(study: Study) -> Study:
    """The study on a sample whose own predictions are known already, or can be paid for."""
    engine, rows, seed = study.engine, study.rows, study.options.random_state
    if not is_limited(study) or not isinstance(engine, PredictEngine) or engine.memo is None:
        return study
    unknown = ~engine.memo.knows(rows)[row_keys(rows.ids, seed).argsort()]
    return study.on_rows(sample_rows(rows.ids, int((unknown.cumsum() <= allowance(study, 0)).sum()), seed))


@contextmanager
def charging(rows: int) -> Iterator[None]:
    """Count at least `rows` as passed: the meter cannot watch Dask's workers."""
    meter = current_meter()
    before = meter.rows
    yield
    meter.rows = max(meter.rows, before + rows)


def _draw(study: Study, name: object) -> int:
    meter, budget = current_meter(), int(study.options.budget or 0)
    leasts, shares = zip(*meter.claims.values(), strict=True)
    if (needed := meter.rows + sum(leasts)) > budget:
        raise InputError(message("budget.too_small", budget=budget, least=needed))
    meter.limit = budget
    least, share = meter.claims.pop(name)
    return least + int((budget - needed) * min(share / sum(shares), 1))


@contextmanager
def _until(rows: int | None) -> Iterator[None]:
    meter = current_meter()
    end = meter.rows + (rows or 0)
    with _leaving(None if rows is None else lambda: end - meter.rows):
        yield


@contextmanager
def _leaving(left: Callable[[], int] | None) -> Iterator[None]:
    token = _LEFT.set(left)
    try:
        yield
    finally:
        _LEFT.reset(token)
