"""The tables of the named scenarios. Columns named z are independent of all others."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from effectlens._errors import InputError
from effectlens._types import Floats

LEVELS = ("a", "b", "c", "d", "e")
# The standard normal's quintiles, moved so that the levels differ in size.
_LEVEL_CUTS = (-1.1, -0.4, 0.3, 1.2)


def _with_independent(rng: Generator, columns: dict[str, Any], count: int = 2) -> pd.DataFrame:
    block = rng.standard_normal((len(next(iter(columns.values()))), count))
    return pd.DataFrame(columns | {f"z{k + 1}": block[:, k] for k in range(count)})


def _numbered(block: Floats) -> dict[str, Any]:
    return {f"x{k + 1}": column for k, column in enumerate(block.T)}


def _correlated(rng: Generator, rows: int, rho: float, count: int = 2) -> Floats:
    """Standard normal columns, each two with the correlation `rho`."""
    if rho <= -1 / (count - 1):
        raise InputError(f"{count} columns cannot all have the correlation {rho}. Use a higher rho.")
    factor = np.linalg.cholesky(rho + (1 - rho) * np.eye(count))
    return rng.standard_normal((rows, count)) @ factor.T


def _blurred(rng: Generator, signal: Floats, rho: float) -> Floats:
    """A signal of unit variance with enough noise to leave the correlation `rho`."""
    return rho * signal + np.sqrt(1 - rho**2) * rng.standard_normal(len(signal))


def _levels(latent: Floats) -> pd.Categorical:
    return pd.Categorical.from_codes(np.searchsorted(_LEVEL_CUTS, latent), LEVELS)


def published(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    # The published digits depend on these very calls, in this order.
    pair = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], rows)
    return _with_independent(rng, _numbered(pair), 3)


def pair(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    return _with_independent(rng, _numbered(_correlated(rng, rows, rho)))


def block(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    return _with_independent(rng, _numbered(_correlated(rng, rows, rho, 4)), 1)


def chain(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    columns = [rng.standard_normal(rows)]
    for _ in range(5):
        columns.append(_blurred(rng, columns[-1], rho))
    return _with_independent(rng, _numbered(np.column_stack(columns)), 1)


def parts_and_total(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    parts = rng.standard_normal((rows, 4))
    return _with_independent(rng, _numbered(parts) | {"total": _blurred(rng, parts.sum(axis=1) / 2, rho)}, 1)


def sizes(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    return _with_independent(rng, _numbered(np.exp(_correlated(rng, rows, rho, 3) * [0.9, 0.4, 0.4])))


def parabola(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    x1 = rng.uniform(-np.sqrt(3), np.sqrt(3), rows)
    return _with_independent(rng, {"x1": x1, "x2": _blurred(rng, (x1**2 - 1) / np.sqrt(0.8), rho)})


def ring(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    angle = rng.uniform(0, 2 * np.pi, rows)
    x1, x2 = (_blurred(rng, np.sqrt(2) * side(angle), rho) for side in (np.cos, np.sin))
    return _with_independent(rng, {"x1": x1, "x2": x2})


def two_categories(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    first, second = _correlated(rng, rows, rho).T
    return _with_independent(rng, {"c1": _levels(first), "c2": _levels(second)})


def category_and_number(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    first, second = _correlated(rng, rows, rho).T
    return _with_independent(rng, {"c1": _levels(first), "x1": second})


def counts(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    first, second, third = _correlated(rng, rows, rho, 3).T
    count = np.floor(np.exp(0.8 + 0.6 * first)).astype(int)
    columns = {"count": count, "amount": np.maximum(second, 0), "flag": (third > 0.5).astype(int)}
    return _with_independent(rng, columns)


def gaps_at_random(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    X = pair(rng, rows, rho)
    return X.assign(x1=X["x1"].mask(rng.random(rows) < 0.25), z1=X["z1"].mask(rng.random(rows) < 0.1))


def gaps_by_partner(rng: Generator, rows: int, rho: float) -> pd.DataFrame:
    X = pair(rng, rows, rho)
    return X.assign(x1=X["x1"].mask(X["x2"] + rng.standard_normal(rows) > 1))


def two_periods(rng: Generator, rows: int) -> pd.DataFrame:
    return pd.DataFrame(rng.uniform(-2 * np.pi, 2 * np.pi, (rows, 2)), columns=["x0", "x1"])


def proxy(rng: Generator, rows: int) -> pd.DataFrame:
    return pd.DataFrame(rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], rows), columns=["x0", "x1"])


def lone_proxy(rng: Generator, rows: int) -> pd.DataFrame:
    return pd.DataFrame({"x0": rng.standard_normal(rows)})


def dropped_cause(rng: Generator, X: pd.DataFrame) -> Floats:
    """The proxy's target as noise, since its cause is not in the table."""
    return _blurred(rng, X["x0"].to_numpy(), 0.95) + rng.normal(0, 0.1, len(X))


def two_groups(rng: Generator, rows: int) -> pd.DataFrame:
    X = pd.DataFrame(rng.uniform(-1, 1, (rows, 2)), columns=["x0", "x1"])
    return X.assign(x2=rng.integers(0, 2, rows))


def shifted_groups(rng: Generator, rows: int) -> pd.DataFrame:
    X = two_groups(rng, rows)
    return X.assign(x1=rng.uniform(-1, 0.5, rows) + 0.5 * X["x2"])
