"""With `cluster=` or `time=`, the curves' errors, the refits and the held-out score allow for it."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from dask_cases import assert_same_curves
from lightgbm import LGBMRegressor
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import effectlens as el
from effectlens._cli.main import run

SHOPS, EACH = 20, 24
WIDENING = stats.t.ppf(0.975, SHOPS - 1) / stats.norm.ppf(0.975)
ALL = ("pd", "ice", "ale", "marginal", "observed")
RNG = np.random.default_rng(0)
SHOP = np.repeat(np.arange(SHOPS), EACH)
# Every shop has each value of x and k equally often, and a z of its own.
X = pd.DataFrame(
    {
        "x": np.tile([0.0, 1, 2, 3], SHOPS * 6),
        "k": pd.Categorical(np.tile(list("uvw"), SHOPS * 8), ordered=True),
        "z": RNG.normal(size=SHOPS)[SHOP] + RNG.normal(0, 0.1, len(SHOP)),
    }
)
Y = X.z + RNG.normal(0, 0.5, len(X))


def formula(X):
    return (X.z * (1 + X.x + X.k.cat.codes)).to_numpy()


def between_shops(values):
    return pd.DataFrame(values).groupby(SHOP).mean().sem().to_numpy() * WIDENING


def test_pds_error_is_that_of_the_clusters_mean_curves():
    found = el.effects(formula, X, "x", methods=("pd", "ice"), cluster=SHOP)
    curve, ice = found.curve("x", "pd"), found.curve("x", "ice").individual
    np.testing.assert_allclose(curve.std_error, between_shops(ice))
    np.testing.assert_allclose(curve.centered_error, between_shops(ice - ice.mean(axis=1, keepdims=True)))


@pytest.mark.parametrize("feature", ["x", "k"])
def test_ales_error_is_that_of_the_clusters_own_curves(feature):
    def ale(rows, **options):
        return el.effects(formula, rows, feature, methods="ale", bins={"x": [0, 1, 2, 3]}, **options).curves[
            0
        ]

    own = [ale(rows).estimate for _, rows in X.groupby(SHOP)]
    expected = np.maximum(stats.sem(own) * WIDENING, ale(X).std_error)
    np.testing.assert_allclose(ale(X, cluster=SHOP).std_error, expected, atol=1e-12)


def test_observed_means_have_statsmodels_clustered_errors():
    curve = el.effects(formula, X, "k", y=Y, methods="observed", cluster=SHOP).curves[0]
    fit = sm.OLS(Y, pd.get_dummies(X.k, dtype=float)).fit(
        cov_type="cluster", cov_kwds={"groups": SHOP, "use_correction": False}
    )
    np.testing.assert_allclose(curve.std_error, fit.bse * np.sqrt(SHOPS / (SHOPS - 1)) * WIDENING)


def test_a_level_with_one_cluster_borrows_the_others_variance():
    rows = X.assign(k=pd.Categorical(np.where(SHOP == 0, "alone", "rest")))
    alone, rest = el.effects(formula, rows, "k", y=Y, methods="observed", cluster=SHOP).curves[0].std_error
    assert alone == pytest.approx(Y[SHOP > 0].groupby(SHOP[SHOP > 0]).mean().std(), rel=0.2)
    assert alone > 4 * rest


@pytest.mark.parametrize("role", ["cluster", "time"])
def test_copies_of_a_row_add_no_certainty_to_any_curve(role):
    rng = np.random.default_rng(1)
    once = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    once["d"] = 2 * once.a
    copies = once.loc[once.index.repeat(9)]

    def curves(rows, **options):
        features = ["a", ("a", "b"), el.together("a", "d")]
        edges = {name: [-4, -0.5, 0.5, 4] for name in "ab"}
        return el.effects(
            lambda X: X.a * X.b * X.c,
            rows,
            features,
            y=rows.c,
            methods=ALL,
            bins=edges,
            grid=edges,
            **options,
        ).curves

    for found, plain in zip(curves(copies, **{role: copies.index}), curves(once), strict=True):
        # Taken as independent, they would have a third of the error.
        assert 0.6 < np.nanmean(found.std_error) / np.nanmean(plain.std_error) < 1.6, found


def test_engines_and_dask_agree_and_only_the_errors_change():
    frame = X.assign(y=Y, w=np.random.default_rng(2).random(len(X)), shop=SHOP % 7, day=np.arange(len(X)))
    frame.loc[::11, "x"] = np.nan
    model = LGBMRegressor(n_estimators=10, verbose=-1).fit(frame[list(X)], formula(X))

    def effects(rows, **options):
        features = ["x", "z", ("x", "z")]
        return el.effects(
            model, rows, features, y=rows.y, sample_weight=rows.w, by="k", methods=ALL, **options
        )

    roles = {"cluster": "shop", "time": "day"}
    found = effects(frame, engine="tree", **roles)
    assert_same_curves(effects(frame, engine="predict", **roles), found)
    assert_same_curves(effects(dd.from_pandas(frame, npartitions=3), **roles), found)
    assert_same_curves(effects(frame), found, ignore=("std_error", "centered_error"))


def test_a_budgets_errors_say_that_they_take_rows_as_independent():
    notes = el.effects(formula, X, "z", cluster=SHOP, budget=3000).notes
    assert any("take the rows as independent" in note for note in notes)


@pytest.mark.parametrize("role", ["cluster", "time"])
def test_a_refit_gets_all_of_a_cluster_or_none(role):
    seen = []

    def fit(rows, y):
        seen.append(SHOP[rows.z.map(dict(zip(X.z, X.index, strict=True)))])
        return LinearRegression().fit(rows, y)

    numbers = X[["x", "z"]]
    model = LinearRegression().fit(numbers, Y)
    el.report(model, numbers, ["x"], y=Y, refits=2, fit=fit, n_jobs=1, **{role: SHOP})
    assert len(seen) == 3
    for shops in seen:
        assert set(np.bincount(shops, minlength=SHOPS)) == {0, EACH}


def noise(kind):
    """A table where only a row's neighbours tell its y, and the options that say who those are."""
    rng = np.random.default_rng(3)
    unit = np.repeat(np.arange(300), 2 if kind == "repeats" else 4)
    table = pd.DataFrame(rng.normal(size=(300, 4))[unit], columns=list("abcy"))
    if kind != "repeats":
        table += rng.normal(0, 0.01, table.shape)
    return table, {} if kind == "repeats" else {kind: unit}


@pytest.mark.parametrize("kind", ["cluster", "time", "repeats"])
def test_a_held_out_score_of_noise_is_not_above_zero(kind, tmp_path):
    table, roles = noise(kind)
    rows = table.drop(columns="y")
    model = KNeighborsRegressor(10, weights="distance").fit(rows, table.y)
    report = el.report(model, rows, ["a"], y=table.y, refits=2, n_jobs=1, **roles)
    assert report.score.held_out and report.score.metrics["r2"] < 0.1
    assert any(note.key == "findings.rows_repeats" for note in report.notes) == (kind == "repeats")

    table.assign(**roles).to_csv(tmp_path / "noise.csv", index=False)
    flags = [word for role in roles for word in (f"--{role}", role)]
    command = ["report", str(tmp_path / "noise.csv"), "--target", "y", "--feature", "a", *flags]
    assert run([*command, "-o", str(tmp_path / "report.json")]) == 0
    assert el.load(tmp_path / "report.json").score.metrics["r2"] < 0.1
