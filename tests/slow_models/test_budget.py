"""`budget=` is a hard cap, a refusal names the least that works, and the errors cover the sampling."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from counting import Counted
from sklearn.ensemble import RandomForestRegressor

import effectlens as el
from effectlens._cli.main import run


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    X["b"] = X.a + 0.4 * X.b
    return X.assign(
        c=X.c.mask(rng.random(n_rows) < 0.1),
        k=pd.Categorical(rng.choice(list("uvw"), n_rows, p=[0.7, 0.28, 0.02])),
    )


def formula(X):
    return (20 + np.sin(X.a) + np.tanh(X.b * X.c.fillna(1)) + (X.k == "v") * np.cos(X.b)).to_numpy()


X = table(600)
Y = formula(X) + np.random.default_rng(1).normal(size=len(X))
WEIGHTS = np.random.default_rng(2).exponential(size=len(X))
ALL = ("pd", "ice", "ale", "marginal", "observed")
CALLS = {
    "effects": lambda model, **own: el.effects(model, X, y=Y, methods=ALL, sample_weight=WEIGHTS, **own),
    "pairs": lambda model, **own: el.effects(model, X, [("b", "c"), el.together("a", "b")], by="k", **own),
    "contrasts": lambda model, **own: el.contrasts(model, X, kind="ratio", by="k", **own),
    "interactions": lambda model, **own: el.interactions(model, X, **own),
    "regions": lambda model, **own: el.regions(model, X, **own),
    "what_if": lambda model, **own: el.what_if(model, X, [0, 1], **own),
    "compare": lambda model, **own: el.compare([model, lambda X: 1.1 * model(X)], X, ["b"], y=Y, **own),
    "diagnose": lambda model, **own: el.diagnose(
        model, X, ["b", "k"], y=Y, refits=2, fit=lambda X, y: model, expect={"b": "flat"}, **own
    ),
    "report": lambda model, **own: el.report(model, X, y=Y, by="k", **own),
}


def least_of(call):
    with pytest.raises(el.InputError, match="budget=1 is too small") as refusal:
        call(formula, budget=1)
    return int(re.search(r"would do is (\d+)", str(refusal.value))[1])


@pytest.mark.parametrize("name", CALLS)
def test_the_least_budget_is_enough_and_is_kept(name):
    least = least_of(CALLS[name])
    with pytest.raises(el.InputError, match=f"would do is {least}"):
        CALLS[name](formula, budget=least - 1)
    CALLS[name](model := Counted(formula), budget=least)
    assert model.rows <= least


def test_a_budget_that_pays_for_everything_changes_nothing():
    exact, paid = (CALLS["effects"](formula, budget=budget) for budget in (None, 10**6))
    assert paid.notes == exact.notes
    for own, other in zip(paid.curves, exact.curves, strict=True):
        assert own.budget_error is None
        np.testing.assert_allclose(own.estimate, other.estimate, atol=1e-12)


def test_the_tree_engine_needs_no_budget():
    numbers = X[["a", "b"]]
    forest = RandomForestRegressor(3, max_depth=3, random_state=0).fit(numbers, Y)
    assert el.effects(forest, numbers, budget=1).notes == ()


def test_rows_go_where_curves_are_not_parallel_and_none_goes_twice():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)), columns=["alone", "u", "v"])
    model = Counted(lambda X: (np.sin(X.alone) + np.sin(X.u * X.v)).to_numpy())
    found = el.effects(model, rows, budget=30_000)
    passed = pd.concat(model.batches)
    moved = {name: (~passed[name].isin(rows[name])).sum() for name in rows}
    assert moved["alone"] < moved["u"] / 3
    # The model is first tried on a few rows in several batches.
    assert model.repeats < 40
    shape = found.curve("alone", "pd").estimate - np.sin(found.curve("alone", "pd").x)
    assert np.ptp(shape) < 1e-9
    assert any("budget=30000" in note for note in found.notes)


def test_the_other_rows_make_a_linear_interaction_exact():
    rows = pd.DataFrame(np.random.default_rng(0).uniform(size=(3000, 2)), columns=["x", "z"])
    curve = el.effects(lambda X: X.x * X.z, rows, "x", methods="pd", budget=3000).curve("x", "pd")
    # A plain sample of 300 rows would be off by 0.017.
    assert curve.slope() == pytest.approx(rows.z.mean(), abs=5e-4)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_budget_errors_have_the_size_of_the_real_ones(weights):
    def answers(**own):
        curves = el.effects(formula, X, ["b", "k"], sample_weight=weights, **own).curves
        own["budget"] = own.get("budget") and 1000
        return curves, el.contrasts(formula, X, ["b", "k"], sample_weight=weights, **own).entries

    exact_curves, exact_contrasts = answers()
    exact = {(own.feature, own.start, own.end): own.model for own in exact_contrasts}
    of_curves, of_contrasts = [], []
    for seed in range(8):
        curves, contrasts = answers(budget=4000, random_state=seed)
        for own, other in zip(curves, exact_curves, strict=True):
            miss = own.estimate - other.estimate
            miss -= miss.mean() * (own.method == "pd")
            of_curves.append([np.mean(miss**2), np.mean(own.budget_error**2)])
            assert (own.centered_error >= own.budget_error).all()
            np.testing.assert_array_equal(own.count, other.count)
        of_contrasts += [
            [(own.model - exact[own.feature, own.start, own.end]) ** 2, own.model_error**2]
            for own in contrasts
            if own.move not in ("leg", "tail")
        ]
    for squares in (of_curves, of_contrasts):
        real, stated = np.sqrt(np.mean(squares, axis=0))
        assert 0.6 < real / stated < 1.4


def test_a_dask_frame_keeps_the_budget_and_gives_the_local_curves():
    local = el.effects(formula, X, budget=8000)
    found = el.effects(model := Counted(formula), dd.from_pandas(X, npartitions=3), budget=8000)
    assert model.rows <= 8000
    for own, other in zip(found.curves, local.curves, strict=True):
        np.testing.assert_allclose(own.estimate, other.estimate, atol=1e-9)


@pytest.mark.parametrize("budget", [0, 2.5, "1000", True])
def test_a_budget_is_a_positive_whole_number(budget):
    with pytest.raises(el.InputError, match="budget"):
        el.effects(formula, X, budget=budget)


def test_the_command_line_names_its_flag(tmp_path, capsys):
    X.assign(y=Y).to_csv(tmp_path / "data.csv", index=False)
    command = ["effects", str(tmp_path / "data.csv"), "--target", "y", "--engine", "predict", "--budget"]
    assert run([*command, "10"]) == 2
    least = re.search(r"--budget 10 is too small.*would do is (\d+)", capsys.readouterr().err)[1]
    assert run([*command, least]) == 0
    assert f"--budget {least}" in "".join(capsys.readouterr())
