"""Models that are additive on their link give their own predictions from one pass over the rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tree_cases import assert_engines_agree, awkward_table, target

import effectlens as el
from effectlens._engines.linear import LinearEngine

X, SCORE = awkward_table(1, missing=False)
X = X.drop(columns=["unused", "grade"]).astype({"level": object, "single": float})
DATA = X.assign(**{kind: target(SCORE, kind) for kind in ("real", "binary", "classes", "positive")})
DATA["counts"] = DATA["positive"].round()
TERMS = " ~ bs(smooth, df=4) + tied + I(tied**2) + np.cos(zeros) + center(whole) + single + flag + C(level)"
GAMMA = sm.families.Gamma(sm.families.links.Log())
FITS = {
    "ols": lambda: smf.ols("real" + TERMS, DATA),
    "logit": lambda: smf.logit("binary ~ smooth + tied + whole + level", DATA),
    "probit": lambda: smf.probit("binary ~ smooth + tied + whole + level", DATA),
    "gamma": lambda: smf.glm("positive" + TERMS, DATA, family=GAMMA),
    "poisson": lambda: smf.poisson("counts" + TERMS, DATA),
    "quantile": lambda: smf.quantreg("real" + TERMS, DATA),
    "mixed": lambda: smf.mixedlm("real ~ smooth + tied + whole", DATA, groups=DATA["level"]),
}


def linear_engine(model, table=X, **options):
    engine = assert_engines_agree(model, table, engine="auto", **options).engine
    assert isinstance(engine, LinearEngine)
    return engine


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scale", ["response", "link"])
@pytest.mark.parametrize(("seed", "kind"), list(enumerate(FITS)))
def test_formulas(seed, kind, scale):
    assert not linear_engine(FITS[kind]().fit(), seed=seed, scale=scale).entangled


def test_several_classes():
    linear_engine(smf.mnlogit("classes ~ smooth + tied + whole", DATA).fit(disp=0))


@pytest.mark.parametrize("with_constant", [False, True])
def test_results_without_a_formula(with_constant):
    numbers = X[["smooth", "tied", "whole"]]
    fitted = sm.GLM(DATA["positive"], sm.add_constant(numbers), GAMMA).fit()
    linear_engine(fitted, sm.add_constant(numbers) if with_constant else numbers)


def test_only_the_columns_of_an_interaction_need_the_model():
    engine = linear_engine(smf.ols("real ~ smooth * level + I(tied * whole) + zeros + single", DATA).fit())
    assert "called for 'smooth', 'tied', 'whole', 'level'" in engine.reason.replace(" and", ",")


@pytest.mark.parametrize("term", ["I(smooth - smooth.mean())", "I(whole / whole.max())"])
def test_a_term_that_looks_at_other_rows_is_not_trusted(term):
    with pytest.warns(UserWarning, match="other rows|batch"):
        found = el.effects(smf.ols(f"real ~ {term} + tied", DATA).fit(), X, "tied", grid_resolution=3)
    assert "linear" not in found.engine_reason


def encoded(last):
    steps = make_column_transformer((OneHotEncoder(), ["level"]), remainder=StandardScaler())
    return make_pipeline(steps, last)


@pytest.mark.parametrize("scale", ["response", "link"])
def test_a_transformed_target(scale):
    logs = {"func": np.log, "inverse_func": np.exp}
    outside = TransformedTargetRegressor(encoded(Ridge()), **logs)
    for model in (outside, encoded(TransformedTargetRegressor(Ridge(), **logs))):
        linear_engine(model.fit(X, DATA["positive"]), scale=scale)
    linear_engine(encoded(Ridge()).fit(X, SCORE / 3), target_transform="log", scale=scale, seed=1)


def test_interactions_after_a_link_equal_the_plain_ones():
    model = encoded(PoissonRegressor(alpha=0.01)).fit(X, DATA["positive"])
    fast, plain = (el.interactions(model, X[:60], engine=engine).to_frame() for engine in ("auto", "predict"))
    assert fast["h_raw"].tolist() == pytest.approx(plain["h_raw"].tolist(), abs=1e-9)


def test_a_huge_value_costs_the_other_terms_no_digits():
    numbers = X[["smooth", "tied"]].copy()
    model = Ridge().fit(numbers, SCORE)
    numbers.loc[7, "smooth"] = 1e15
    fast, plain = (
        el.effects(model, numbers, "smooth", methods="ice", engine=engine).curve("smooth", "ice").individual
        for engine in ("auto", "predict")
    )
    np.testing.assert_allclose(fast, plain, atol=1e-12)


@pytest.mark.parametrize("last", [Ridge(), RandomForestRegressor(5, max_depth=4, random_state=0)])
def test_the_steps_do_not_run_once_per_question(last, monkeypatch):
    table = pd.concat([X, X[["smooth", "whole"]].add_prefix("near_") + SCORE[:, None] / 9], axis=1)
    model, calls, transform = encoded(last).fit(table, SCORE), [], OneHotEncoder.transform
    monkeypatch.setattr(OneHotEncoder, "transform", lambda self, X: calls.append(1) or transform(self, X))
    together = [el.together(name, "near_" + name) for name in ("smooth", "whole")]
    el.contrasts(model, table, [*table.columns, *together], y=SCORE, kind="difference")
    assert len(calls) <= 12
