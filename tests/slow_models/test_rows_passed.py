"""Without a budget, a diagnosis and a report share their predictions, and stay exact."""

import numpy as np
import pandas as pd
import pytest
from counting import Counted

import effectlens as el

# The model is first tried on a few rows in several batches, and on 500 against y.
TRIAL_ROWS = 550


def table(n_rows=1000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    X["b"] += X["a"]
    X["d"] = X["d"].mask(rng.random(n_rows) < 0.1)
    return X.assign(k=pd.Categorical(rng.choice(list("uvw"), n_rows)), n=rng.integers(0, 5, n_rows))


def formula(X):
    return (np.sin(X.a) + X.b * X.c + X.d.fillna(2) + (X.k == "v") * X.n).to_numpy()


def test_a_diagnosis_predicts_each_row_once_and_its_curves_are_those_of_effects():
    X, model = table(), Counted(formula)
    found = el.diagnose(model, X, y=formula(X) + np.random.default_rng(1).normal(size=len(X))).effects
    # A row that trades its level for the importance is one that a curve has had.
    assert model.repeats <= TRIAL_ROWS + len(X)
    # 0.1.0 made 63 passes for each number.
    assert model.rows <= 21 * X.size
    grid = {name: found.curve(name, "pd").x for name in "abcdn"}
    plain = el.effects(formula, X, methods=("pd", "ale", "marginal"), grid=grid)
    for curve in plain.curves:
        np.testing.assert_allclose(
            found.curve(curve.feature, curve.method).estimate, curve.estimate, atol=1e-12
        )


@pytest.mark.parametrize("values", [[1, "1", 2], [None, np.nan, "x"], [[0], [1], [2]]], ids=repr)
def test_rows_that_only_look_alike_get_their_own_predictions(values):
    rng = np.random.default_rng(0)
    picks = rng.integers(0, 3, 300)
    X = pd.DataFrame({"n": rng.integers(0, 4, 300), "o": pd.Series([values[i] for i in picks], dtype=object)})

    def model(X):
        return X.n.to_numpy() * np.array([1.0 + list(map(repr, values)).index(repr(v)) for v in X.o])

    curve = el.diagnose(model, X, "n").effects.curve("n", "pd")
    np.testing.assert_allclose(curve.estimate, curve.x * (1 + picks).mean())
