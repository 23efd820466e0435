"""The named scenarios."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from effectlens.benchmark import _tables as tables
from effectlens.benchmark._scenario import Scenario

_MODELS = ("lightgbm", "linear", "true-function")
_STRONG, _MODERATE = (0.5, 0.9, 0.99), (0.3, 0.8, 0.95)


def _far_from(partner: str) -> Callable[[float, pd.DataFrame, float], Any]:
    """More than three conditional standard deviations from where a normal pair has its rows."""
    return lambda value, X, rho: np.abs(X[partner].to_numpy() - rho * value) > 3 * np.sqrt(1 - rho**2)


_PAIR_OFF_DATA = {"x1": _far_from("x2"), "x2": _far_from("x1")}


def _scenario(name: str, description: str, draw: Any, function: Any, **settings: Any) -> Scenario:
    defaults: dict[str, Any] = {"rho": _STRONG, "models": _MODELS}
    return Scenario(name=name, description=description, draw=draw, function=function, **defaults | settings)


def _pair(name: str, description: str, function: Any, **settings: Any) -> Scenario:
    return _scenario(name, description, tables.pair, function, off_data=_PAIR_OFF_DATA, **settings)


def _small(name: str, description: str, draw: Any, function: Any, noise: Any = 0.1) -> Scenario:
    settings = {"rows": 1000, "held_out": 0.2, "rho": (), "models": ("forest", "linear", "true-function")}
    return _scenario(name, description, draw, function, noise=noise, **settings)


def _linear(X: pd.DataFrame) -> Any:
    return X.x1 - 2 * X.x2 + 0.7 * X.z1


def _by_level(column: pd.Series, *values: float) -> Any:
    return np.array(values)[column.cat.codes]


def _chance(log_odds: Any) -> Any:
    return (1 + np.tanh(log_odds / 2)) / 2


def _opposite_slopes(X: pd.DataFrame) -> Any:
    return X.x0 - 5 * X.x1 + 10 * X.x1 * X.x2


_PUBLISHED = _scenario(
    "correlated-linear",
    "The published experiment: y = x1 - 2 x2, with x1 and x2 correlated",
    tables.published,
    lambda X: X.x1 - 2 * X.x2,
    rows=5000,
    rho=(0, 0.3, 0.6, 0.9, 0.95, 0.99),
    features=("x1",),
    models=("lightgbm", "linear"),
    closed_forms={
        ("x1", "pd"): lambda x, rho: x,
        ("x1", "ale"): lambda x, rho: x,
        ("x1", "marginal"): lambda x, rho: (1 - 2 * rho) * x,
    },
    off_data=_PAIR_OFF_DATA,
)

_COEFFICIENTS = (
    _pair("same-sign", "Partners that push the same way", lambda X: X.x1 + 2 * X.x2 + 0.7 * X.z1),
    _pair("cancelling", "Partners that nearly cancel", lambda X: X.x1 - 1.3 * X.x2 + 0.6 * X.z1),
    _pair(
        "weak-opposed",
        "A weak feature against a partner ten times as strong",
        lambda X: 0.3 * X.x1 - 3 * X.x2 + 0.5 * X.z1,
    ),
    _pair(
        "weak-aligned",
        "A weak feature along with a partner six times as strong",
        lambda X: 0.5 * X.x1 + 3 * X.x2 - 0.3 * X.z1,
        rho=_MODERATE,
    ),
    _pair(
        "negative-correlation",
        "Negatively correlated partners of the same sign",
        lambda X: 1.5 * X.x1 + X.x2 + 0.7 * X.z1,
        rho=(-0.6, -0.9, -0.98),
    ),
)

_NOISE_AND_SIZE = (
    _pair("low-noise", "Linear effects, noise of SD 0.1", _linear, noise=0.1),
    _pair("high-noise", "Linear effects, noise of SD 4", _linear, noise=4.0, rho=_MODERATE),
    _pair(
        "heavy-tails",
        "Linear effects, noise from Student's t with 3 degrees of freedom",
        _linear,
        noise=lambda rng, X: rng.standard_t(3, len(X)),
        rho=_MODERATE,
    ),
    _pair(
        "unequal-noise",
        "Linear effects, noise that grows with x1",
        _linear,
        noise=lambda rng, X: np.exp(0.6 * X.x1) * rng.standard_normal(len(X)),
        rho=_MODERATE,
    ),
    _pair("few-rows", "Linear effects, 300 rows", _linear, rows=300, rho=_MODERATE),
    _pair("many-rows", "Linear effects, 10,000 rows", _linear, rows=10_000, rho=(0.9, 0.99)),
)

_SHAPES = (
    _pair(
        "correlated-sine",
        "A sine beside a linear partner",
        lambda X: np.sin(2 * X.x1) - 2 * X.x2 + 0.5 * X.z1**2,
    ),
    _pair(
        "correlated-square",
        "A parabola beside a saturating partner",
        lambda X: X.x1**2 - 2 * np.tanh(X.x2) + np.sin(2 * X.z1),
    ),
    _pair(
        "correlated-step",
        "A step beside a linear partner",
        lambda X: 2.0 * (X.x1 > 0.3) - 2 * X.x2 + 1.0 * (X.z1 > -0.5),
    ),
    _pair(
        "correlated-kinks",
        "A hinge beside a plateau between two steps",
        lambda X: 2 * np.maximum(X.x1, 0) - 1.5 * (np.abs(X.x2 - 0.2) < 0.7) + np.abs(X.z1),
        rho=_MODERATE,
    ),
)

_INTERACTIONS = (
    _pair(
        "interaction-independent",
        "The slope of x1 depends on an independent feature",
        lambda X: _linear(X) + 2 * X.x1 * X.z1,
    ),
    _pair(
        "interaction-correlated",
        "The product of the two correlated features",
        lambda X: _linear(X) + X.x1 * X.x2,
    ),
    _pair(
        "interaction-threshold",
        "The slope of x1 triples where its partner is positive",
        lambda X: X.x1 * (0.5 + (X.x2 > 0)) - X.x2 + X.z1 * (1 + 0.5 * X.z2),
        rho=_MODERATE,
    ),
    _pair(
        "interaction-off-data",
        "An interaction that vanishes where the partners agree",
        lambda X: X.x1 + X.x2 - 0.7 * X.x1 * (X.x1 - X.x2) ** 2 + 0.7 * X.z1,
        rho=_MODERATE,
    ),
)

_DEPENDENCE = (
    _scenario(
        "collinear-block",
        "Four equally correlated columns, one without effect",
        tables.block,
        lambda X: X.x1 - 2 * X.x2 + 1.5 * X.x3 + 0.7 * X.z1,
    ),
    _scenario(
        "collinear-chain",
        "Six columns, each correlated with the one before",
        tables.chain,
        lambda X: X.x1 - X.x2 + 2 * np.tanh(X.x4) + 0.5 * X.x6 + 0.5 * X.z1,
        rho=(0.6, 0.95),
    ),
    _scenario(
        "collinear-total",
        "Four parts and their total; no pair correlates above 0.5",
        tables.parts_and_total,
        lambda X: X.x1 + 0.5 * X.x2 - X.x3 - 2 * X.total + 0.7 * X.z1,
        rho=(0.9, 0.99),
    ),
    _scenario(
        "collinear-skewed",
        "Three skewed sizes that grow together",
        tables.sizes,
        lambda X: 3 * np.sqrt(X.x1) - 2 * X.x2 + 2 * np.log(X.x3) + 0.5 * X.z1,
        rho=(0.7, 0.97),
    ),
    _scenario(
        "curved-parabola",
        "x2 follows the square of x1, with no correlation",
        tables.parabola,
        lambda X: X.x1 + X.x1**2 - 2 * X.x2 + 0.7 * X.z1,
    ),
    _scenario(
        "curved-ring",
        "x1 and x2 lie on a ring, with no correlation",
        tables.ring,
        lambda X: X.x1**2 + X.x2 + 0.5 * X.x2**2 + 0.7 * X.z1,
        rho=(0.9, 0.99),
    ),
)

_KINDS = (
    _scenario(
        "correlated-categories",
        "Two dependent categories of five levels",
        tables.two_categories,
        lambda X: _by_level(X.c1, -1, 0, -0.5, 1, 1.5) + _by_level(X.c2, 2, 1.5, 0, -1, -3) + 0.7 * X.z1,
    ),
    _scenario(
        "category-and-number",
        "A category that follows a number",
        tables.category_and_number,
        lambda X: _by_level(X.c1, -1.5, -0.5, 0.5, 0, 1.5) - 2 * X.x1 + 0.7 * X.z1,
    ),
    _scenario(
        "counts-and-zeros",
        "A count, an amount that is often zero, and a flag, all dependent",
        tables.counts,
        lambda X: 1.5 * np.log1p(X["count"]) - 2 * X.amount + X.flag + 0.5 * X.z1,
        rho=(0.5, 0.95),
    ),
    _scenario(
        "missing-at-random",
        "A quarter of x1 is missing, and there its partner carries its effect",
        tables.gaps_at_random,
        lambda X: X.x1.fillna(X.x2) - 2 * X.x2 + 0.7 * X.z1.fillna(0),
    ),
    _scenario(
        "missing-informative",
        "x1 is missing where its partner is high, and being missing has an effect",
        tables.gaps_by_partner,
        lambda X: X.x1.fillna(-1.5) - 2 * X.x2 + 0.7 * X.z1,
        rho=_MODERATE,
    ),
    _pair("binary", "A binary target, linear in the log-odds", lambda X: _chance(_linear(X)), binary=True),
    _pair(
        "binary-rare",
        "A binary target with about one event in ten rows, and a curved effect",
        lambda X: _chance(-3 + 1.5 * X.x1 - X.x2 + 0.4 * X.z1**2),
        binary=True,
        rows=4000,
        rho=_MODERATE,
    ),
)

_SMALL = (
    _small(
        "sine", "A sine that a linear model misses", tables.two_periods, lambda X: 10 * np.sin(X.x0) + X.x1
    ),
    _small("proxy", "x0 has no effect, but follows x1, which has", tables.proxy, lambda X: X.x1),
    _small(
        "proxy-dropped",
        "The same with x1 left out of the table",
        tables.lone_proxy,
        lambda X: 0 * X.x0,
        tables.dropped_cause,
    ),
    _small("opposite-groups", "Slopes of -5 and +5 in two groups", tables.two_groups, _opposite_slopes),
    _small(
        "shifted-groups",
        "The same, with another range in each group",
        tables.shifted_groups,
        _opposite_slopes,
    ),
)

_ALL = (
    _PUBLISHED,
    *_COEFFICIENTS,
    *_NOISE_AND_SIZE,
    *_SHAPES,
    *_INTERACTIONS,
    *_DEPENDENCE,
    *_KINDS,
    *_SMALL,
)
SCENARIOS: Mapping[str, Scenario] = MappingProxyType({scenario.name: scenario for scenario in _ALL})
