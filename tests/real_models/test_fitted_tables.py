"""The table that a model was fitted on, which is seldom just its inputs."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import effectlens as el

random, ROWS = np.random.default_rng(0), 300
TABLE = pd.DataFrame(random.standard_normal((ROWS, 3)), columns=["x", "z", "log"])
TABLE["cyl"] = random.choice([4, 6, 8], ROWS)
TABLE["y"] = 2 * TABLE.x + TABLE.z + (TABLE.cyl == 6) + random.standard_normal(ROWS)
GAPS = TABLE.assign(z=TABLE.z.mask(TABLE.index < 10), log=TABLE.log.mask(TABLE.index % 2 == 0))


def test_a_formula_fit_leaves_out_the_rows_and_columns_that_it_did():
    fit = smf.ols("y ~ x + np.log(9 + x) + z + C(cyl)", GAPS).fit()
    result = el.effects(fit, GAPS, y=GAPS.y, methods=["pd", "observed"])
    assert result.features == ("x", "z", "cyl") and result.rows_used == ROWS - 10
    assert result.notes == (
        "Left out 10 rows with a missing value in z, for which the model gives no prediction.",
    )
    curve = result.curve("cyl", "pd")
    assert curve.kind == "category"
    assert curve.estimate == pytest.approx([fit.predict(GAPS[10:].assign(cyl=own)).mean() for own in curve.x])
    assert el.diagnose(fit, GAPS, ["x"], y=GAPS.y)["x"].verdict == "reliable"
    assert np.ptp(el.effects(fit, GAPS, "log").curve("log", "pd").estimate) < 1e-12
    with pytest.raises(el.InputError, match="Row 3 lacks a value"):
        el.what_if(fit, GAPS, 3)


def test_a_missing_label_and_a_fit_without_a_formula():
    table = TABLE.assign(cyl=TABLE.cyl.astype(str).mask(TABLE.index < 5))
    assert el.effects(smf.ols("y ~ x + cyl", table).fit(), table).rows_used == ROWS - 5
    fit = sm.OLS(GAPS.y, sm.add_constant(GAPS[["x", "z"]]), missing="drop").fit()
    result = el.effects(fit, GAPS)
    assert result.rows_used == ROWS - 10 and result.curve("z", "pd").slope() == pytest.approx(fit.params["z"])


def test_a_formula_that_fills_its_gaps_keeps_every_row():
    result = el.effects(smf.ols("y ~ x + z.fillna(0)", GAPS).fit(), GAPS)
    assert result.rows_used == ROWS and result.curve("z", "pd").n_missing == 10


def test_formulas_are_compared_on_the_columns_and_rows_of_both():
    fits = [smf.ols(formula, GAPS).fit() for formula in ("y ~ x", "y ~ x + z + C(cyl)")]
    assert set(el.compare(fits, GAPS).disagreement.keys()) == {"x", "z", "cyl"}


@pytest.mark.parametrize("last", [LinearRegression(), RandomForestRegressor(3, max_depth=3, random_state=0)])
@pytest.mark.parametrize(
    "columns",
    [
        make_column_transformer((StandardScaler(), ["x", "z"])),
        make_column_transformer(("drop", ["id"]), remainder="passthrough"),
    ],
)
def test_a_column_that_a_transformer_drops_need_not_be_there(columns, last):
    X = TABLE[["x", "z"]].reset_index(names="id")
    model = make_pipeline(columns, last).fit(X, TABLE.y)
    result, expected = (el.effects(model, own, ["z", "x"]) for own in (X[["z", "x"]], X))
    assert result.engine == expected.engine
    for own, other in zip(result.curves, expected.curves, strict=True):
        assert own.estimate == pytest.approx(other.estimate)
    with pytest.raises(el.InputError, match="needs: 'z'"):
        el.effects(model, X[["x"]])


@pytest.mark.parametrize("argument", ["y", "sample_weight", "by"])
def test_another_order_of_the_same_index_is_a_warning(argument):
    X, values = TABLE[["x", "z"]].sort_values("x"), TABLE.cyl
    with pytest.warns(UserWarning, match=f"X and {argument} have the same index labels") as caught:
        result = el.effects(lambda X: X.x, X, **{argument: values})
    assert caught[0].filename == __file__ and "different orders" in " ".join(result.notes)
    assert "orders" not in " ".join(el.effects(lambda X: X.x, X, **{argument: values.loc[X.index]}).notes)
