"""A model without trees: the rows that it is passed, and what `budget=` costs in accuracy."""

import re
import warnings
from functools import cache

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from speed_figures import run
from workload import standard_data

import effectlens as el

ROWS, SEEDS = 5_000, 10
# What release 0.1.0 passes to this model.
PASSED_BY_0_1_0 = {"diagnose": 6_310_037, "report": 10_982_047}
X, Y = standard_data(ROWS)


@cache
def network():
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=100, random_state=0).fit(X, Y)


def counted(function, **options):
    """The result, and the rows that it took."""
    sizes = []

    def model(rows):
        sizes.append(len(rows))
        return network().predict(rows)

    return function(model, X, progress=False, n_jobs=1, **options), sum(sizes)


@cache
def exact():
    return counted(el.effects)


def misses(method, found):
    """Features x points: the distances from the exact centred curves, and their stated errors."""
    pairs = [(found.curve(name, method), exact()[0].curve(name, method)) for name in X]
    gaps, errors = zip(
        *((own.estimate - other.estimate, own.budget_error) for own, other in pairs), strict=True
    )
    gaps = np.array(gaps)
    return gaps - gaps.mean(axis=1, keepdims=True) * (method == "pd"), np.array(errors)


def least_budget(function, **options):
    try:
        counted(function, budget=1, **options)
    except el.InputError as refusal:
        return int(re.search(r"would do is (\d+)", str(refusal))[1])


def budget(figures):
    unit = network().predict(X).std()
    for name, rows in (("A twentieth", exact()[1] // 20), ("The least", least_budget(el.effects))):
        results, passed = zip(
            *(counted(el.effects, budget=rows, random_state=s) for s in range(SEEDS)), strict=True
        )
        detail = f"{max(passed):,} of {rows:,}; the exact curves take {exact()[1]:,}"
        figures.show(f"{name}: rows passed, over the budget", max(passed) / rows, "", most=1, detail=detail)
        for method in ("pd", "ale"):
            gaps, errors = np.stack([misses(method, found) for found in results], axis=1)
            sizes = 100 * np.sqrt(np.mean(gaps**2, axis=2)) / unit
            most, detail = 1 if name == "A twentieth" else 10, f"median {np.median(sizes):.2f}%"
            figures.show(
                f"{name}: {method}'s worst error, of the SD", sizes.max(), "%", most=most, detail=detail
            )
            covered = 100 * np.mean(np.abs(gaps) < 1.96 * errors + 1e-12)
            figures.show(f"{name}: {method} within 1.96 budget_error", covered, "%", least=90)


def contrasts(figures):
    def entries(**options):
        found, passed = counted(el.contrasts, at=dict.fromkeys(X, (-1, 1)), **options)
        return found.to_frame(), passed

    truth, cost = entries()
    found = [entries(budget=cost // 5, random_state=seed)[0] for seed in range(SEEDS)]
    covered = 100 * np.mean(
        [(own.model - truth.model).abs() < 1.96 * own.model_error + 1e-12 for own in found]
    )
    figures.show(
        "A fifth: contrasts within 1.96 model_error", covered, "%", least=90, detail=f"of {cost:,} rows"
    )


def rows(figures):
    for name, before in PASSED_BY_0_1_0.items():
        passed = counted(getattr(el, name), y=Y)[1]
        detail = (
            f"{passed:,} against {before:,}; the least budget is {least_budget(getattr(el, name), y=Y):,}"
        )
        figures.show(
            f"Rows that {name} passes, of 0.1.0's", 100 * passed / before, "%", most=33.3, detail=detail
        )


if __name__ == "__main__":
    run(__doc__, [budget, contrasts, rows])
