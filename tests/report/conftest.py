from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import effectlens as el

HOSTILE = ['<img src=x onerror="window.hacked=1">', "$\\frac{a$ </script>&amp;", "=1+1 {low}"]


def plant(X):
    return 3 * X["speed"] + 2 * (X["grade"] == "high") + np.where(X["line"] == "A", 4, -4) * X["tilt"]


@pytest.fixture(scope="session")
def plant_report():
    """Two clear effects, two that cancel in the mean, and a useless column, all far from any threshold."""
    rng, n = np.random.default_rng(0), 1500
    X = pd.DataFrame(
        {
            "speed": rng.uniform(0, 10, n),
            "grade": rng.choice(["low", "high"], n),
            "line": rng.choice(["A", "B"], n),
            "tilt": rng.uniform(-2, 2, n),
            "dust": rng.normal(size=n),
        }
    )
    return el.report(plant, X, y=(plant(X) + rng.normal(0, 0.3, n)).rename("output"), by="line")


@pytest.fixture(scope="session")
def plant_page(plant_report):
    return plant_report.to_html()


@pytest.fixture(scope="session")
def hostile_report():
    """Names, levels and a target that are markup, TeX, formulas and format fields."""
    rng, n = np.random.default_rng(0), 300
    first, second, third = HOSTILE
    X = pd.DataFrame({first: rng.normal(size=n), second: rng.choice(HOSTILE, n), third: rng.normal(size=n)})

    def model(X):
        return X[first] * (1 + 3 * (X[second] == first)) - X[third]

    return el.report(model, X, y=(model(X) + rng.normal(0, 0.1, n)).rename(f"</title>{first}"), by=second)


@pytest.fixture(scope="session")
def hostile_page(hostile_report):
    return replace(hostile_report, language="ja").to_html()
