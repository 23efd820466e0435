"""Every library's objectives, families and survival models, against that library's own predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost
from scipy import stats
from scipy.special import expit, logit
from sklearn import ensemble, linear_model, svm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, QuantileTransformer, StandardScaler

import effectlens as el

pytestmark = pytest.mark.filterwarnings("ignore")
glum = pytest.importorskip("glum")
lifelines = pytest.importorskip("lifelines")
pytest.importorskip("sksurv")
from sksurv import ensemble as survival_ensemble  # noqa: E402
from sksurv import linear_model as survival_linear  # noqa: E402
from sksurv import svm as survival_svm  # noqa: E402
from sksurv import tree as survival_tree  # noqa: E402
from sksurv.util import Surv  # noqa: E402

random, ROWS = np.random.default_rng(0), 500
X = pd.DataFrame({"x": random.uniform(-1, 1, ROWS), "z": random.integers(0, 2, ROWS)})
DESIGN = sm.add_constant(X)
# So skewed that nothing but a mean passes for one.
AMOUNT = np.exp(1 + 0.6 * X.x + 0.3 * X.z) * random.exponential(size=ROWS) + 0.2
COUNT = random.poisson(np.exp(0.5 + 0.6 * X.x))
FLAG = (random.random(ROWS) < expit(X.x)).astype(int)
GRADE = np.digitize(X.x + random.normal(size=ROWS), [-0.5, 0.5])
# Whole years, so that many events fall on the very time that is asked about.
LIFE = random.exponential(4 * np.exp(-0.8 * X.x))
TIME, EVENT = np.minimum(np.ceil(LIFE), 13.0), LIFE <= 12
TIMED, RECORDS, YEAR = X.assign(time=TIME, event=EVENT), Surv.from_arrays(EVENT, TIME), 2


def predict(model, rows):
    return model.predict(rows)


def last_class(model, rows):
    return model.predict_proba(rows)[:, -1]


@dataclass(frozen=True)
class Case:
    fit: Callable[[], Any]
    y: Any
    quantity: str = "prediction"
    # Whether the mean of y may judge it.
    judged: bool = True
    # The quantity on the link scale, and its values: from the response, or from the model. None is refused.
    link: str | None = "prediction"
    margin: Callable[[Any, Any], Any] | None = None
    response: Callable[[Any, Any], Any] = predict
    # The chance of no event up to YEAR.
    survival: Callable[[Any, Any], Any] | None = None


MEAN, LOG = {"y": AMOUNT}, {"y": AMOUNT, "link": "log"}
TYPICAL = {"y": AMOUNT, "judged": False}
MEDIAN, QUANTILE = TYPICAL | {"quantity": "median"}, TYPICAL | {"quantity": "quantile"}
CHANCE = {"y": FLAG, "quantity": "probability", "link": "log-odds", "response": last_class}
CLASSES = CHANCE | {"y": GRADE, "link": "margin"}
HAZARD = {"y": (TIME, EVENT), "quantity": "hazard", "judged": False, "link": "log"}
DURATION, RISK = HAZARD | {"quantity": "time"}, HAZARD | {"quantity": "score", "link": "score"}
UNKNOWN_LINK = {"link": None}


def estimator(model, kind, trained_on=None, **changes):
    return Case(partial(model.fit, X, kind["y"] if trained_on is None else trained_on), **kind | changes)


def scikit_learn():
    boosted = partial(ensemble.HistGradientBoostingRegressor, max_iter=15, learning_rate=0.4, max_depth=2)
    classic = partial(ensemble.GradientBoostingRegressor, n_estimators=15, learning_rate=0.4, max_depth=1)
    forest = partial(ensemble.RandomForestRegressor, 4, max_depth=2, random_state=0)
    line, tweedie = linear_model.LinearRegression, linear_model.TweedieRegressor

    def vote(*members):
        return ensemble.VotingRegressor([(str(place), member) for place, member in enumerate(members)])

    def through(transformer, kind):
        model = TransformedTargetRegressor(line(), transformer=transformer)
        return estimator(
            model, kind, link="margin", margin=lambda model, rows: model.regressor_.predict(rows)
        )

    def scores(model, rows):
        return model.decision_function(rows)

    quantile = partial(boosted, loss="quantile", quantile=0.9)
    return {
        "least squares": estimator(line(), MEAN),
        "neighbours": estimator(KNeighborsRegressor(30), MEAN),
        "poisson": estimator(linear_model.PoissonRegressor(), LOG),
        "gamma": estimator(make_pipeline(StandardScaler(), linear_model.GammaRegressor()), LOG),
        "tweedie": estimator(tweedie(power=1.5), LOG),
        "tweedie 0": estimator(tweedie(power=0), MEAN),
        "tweedie 0 log": estimator(tweedie(power=0, link="log"), LOG),
        "huber": estimator(linear_model.HuberRegressor(), TYPICAL),
        "svr": estimator(svm.SVR(), TYPICAL),
        "linear svr": estimator(svm.LinearSVR(random_state=0), TYPICAL),
        "sgd huber": estimator(linear_model.SGDRegressor(loss="huber", random_state=0), TYPICAL),
        "ransac": estimator(linear_model.RANSACRegressor(random_state=0), TYPICAL),
        "quantile": estimator(linear_model.QuantileRegressor(quantile=0.8, alpha=0), QUANTILE),
        "boosted": estimator(boosted(), MEAN),
        "boosted poisson": estimator(boosted(loss="poisson"), LOG),
        "boosted gamma": estimator(boosted(loss="gamma"), LOG),
        "boosted absolute": estimator(boosted(loss="absolute_error"), MEDIAN),
        "boosted quantile": estimator(quantile(), QUANTILE),
        "classic absolute": estimator(classic(loss="absolute_error"), MEDIAN),
        "classic huber": estimator(classic(loss="huber", alpha=0.5), TYPICAL),
        "forest": estimator(forest(), MEAN),
        "forest poisson": estimator(forest(criterion="poisson"), MEAN),
        "forest absolute": estimator(forest(criterion="absolute_error"), MEDIAN),
        "vote": estimator(vote(line(), forest()), MEAN),
        "vote of quantiles": estimator(vote(quantile(), classic(loss="quantile", alpha=0.9)), QUANTILE),
        "vote of unlike": estimator(vote(quantile(), line()), TYPICAL),
        "vote of links": estimator(vote(tweedie(power=1), line()), MEAN | UNKNOWN_LINK),
        "bag of quantiles": estimator(ensemble.BaggingRegressor(quantile(), 2, random_state=0), QUANTILE),
        "stack": estimator(ensemble.StackingRegressor([("line", line())], quantile(), cv=2), QUANTILE),
        "per target": estimator(MultiOutputRegressor(tweedie(power=1)), LOG, AMOUNT.to_frame()),
        "rescaled": through(StandardScaler(), MEAN),
        "box-cox": through(PowerTransformer("box-cox"), TYPICAL),
        "normal scores": through(QuantileTransformer(n_quantiles=50, output_distribution="normal"), TYPICAL),
        "logistic": estimator(linear_model.LogisticRegression(), CHANCE),
        "multinomial": estimator(linear_model.LogisticRegression(), CLASSES, margin=scores),
        "network": estimator(MLPClassifier((3,), solver="lbfgs", max_iter=10, random_state=0), CHANCE),
        "exponential": estimator(
            ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=5),
            CHANCE,
            link="margin",
            margin=scores,
        ),
    }


def light():
    small = {"n_estimators": 15, "learning_rate": 0.4, "num_leaves": 3, "verbose": -1, "n_jobs": 1}
    raw = {"margin": lambda model, rows: model.predict(rows, raw_score=True)}
    margin = raw | {"link": "margin"}

    def case(objective, kind, **settings):
        wrapper = lightgbm.LGBMClassifier if kind["y"] is not AMOUNT else lightgbm.LGBMRegressor
        return estimator(wrapper(objective=objective, **small, **settings), raw | kind)

    kinds = {"regression": MEAN, "l1": MEDIAN, "quantile": QUANTILE, "binary": CHANCE, "multiclass": CLASSES}
    kinds |= dict.fromkeys(("poisson", "gamma", "tweedie"), LOG)
    kinds |= dict.fromkeys(("huber", "fair", "mape"), TYPICAL)
    kinds |= {"cross_entropy": CHANCE, "multiclassova": CLASSES | {"link": "log-odds"}}
    return {objective: case(objective, kind) for objective, kind in kinds.items()} | {
        "sqrt": case("regression", TYPICAL | margin, reg_sqrt=True),
        "steep": case("binary", CHANCE | margin, sigmoid=2),
        "custom": case(lambda y, raw: (raw - y, np.ones(len(y))), MEAN | margin),
    }


def extreme():
    small = {"n_estimators": 15, "max_depth": 1, "learning_rate": 0.6, "n_jobs": 1}
    raw = {"margin": lambda model, rows: model.predict(rows, output_margin=True)}

    def case(objective, kind, trained_on=None, **settings):
        wrapper = xgboost.XGBClassifier if kind.get("response") is last_class else xgboost.XGBRegressor
        return estimator(wrapper(objective=objective, **small, **settings), raw | kind, trained_on)

    def aft(errors, distribution):
        settings = {
            "objective": "survival:aft",
            "aft_loss_distribution": errors,
            "max_depth": 1,
            "nthread": 1,
        }
        rows = xgboost.DMatrix(X, label_lower_bound=TIME, label_upper_bound=np.where(EVENT, TIME, np.inf))

        def time(model, rows):
            return model.predict(xgboost.DMatrix(rows))

        return Case(
            partial(xgboost.train, settings | {"aft_loss_distribution_scale": 1.2}, rows, 10),
            response=time,
            survival=lambda model, rows: distribution.sf(np.log(YEAR / time(model, rows)) / 1.2),
            **DURATION,
        )

    kinds = {"reg:squarederror": MEAN, "reg:absoluteerror": MEDIAN, "binary:logistic": CHANCE}
    kinds |= dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), LOG)
    kinds |= dict.fromkeys(("reg:squaredlogerror", "reg:pseudohubererror"), TYPICAL)
    kinds |= {"multi:softprob": CLASSES, "reg:logistic": {"y": FLAG, "link": "log-odds"}}
    return {objective: case(objective, kind) for objective, kind in kinds.items()} | {
        "quantile": case("reg:quantileerror", QUANTILE, quantile_alpha=0.8),
        "custom": case(lambda y, raw: (raw - y, np.ones(len(y))), MEAN | {"link": "margin"}),
        "cox": case("survival:cox", HAZARD, np.where(EVENT, TIME, -TIME)),
        "aft normal": aft("normal", stats.norm),
        "aft logistic": aft("logistic", stats.logistic),
        "aft extreme": aft("extreme", stats.gumbel_l),
    }


def cat():
    small = {"iterations": 20, "learning_rate": 0.3, "depth": 2, "thread_count": 1, "verbose": 0}
    raw = {"margin": lambda model, rows: model.predict(rows, prediction_type="RawFormulaVal")}
    logs = {"link": "log", "response": lambda model, rows: model.predict(rows, prediction_type="Exponent")}

    def case(loss, kind, trained_on=None):
        is_classifier = kind.get("response") is last_class
        wrapper = catboost.CatBoostClassifier if is_classifier else catboost.CatBoostRegressor
        return estimator(
            wrapper(loss_function=loss, allow_writing_files=False, **small), raw | kind, trained_on
        )

    def survival(model, rows):
        return stats.norm.sf(np.log(YEAR) - raw["margin"](model, rows))

    kinds = {"RMSE": MEAN, "MAE": MEDIAN, "Quantile:alpha=0.8": QUANTILE, "MultiClass": CLASSES}
    kinds |= {"LogLinQuantile": MEDIAN | logs, "LogLinQuantile:alpha=0.8": QUANTILE | logs}
    kinds |= dict.fromkeys(("Poisson", "Tweedie:variance_power=1.5"), LOG)
    kinds |= dict.fromkeys(("MAPE", "Expectile:alpha=0.8", "Huber:delta=1", "Lq:q=4", "LogCosh"), TYPICAL)
    kinds |= dict.fromkeys(("Logloss", "CrossEntropy"), CHANCE)
    bounds = np.column_stack([TIME, np.where(EVENT, TIME, -1)])
    return {loss: case(loss, kind) for loss, kind in kinds.items()} | {
        "Cox": case("Cox", HAZARD | logs, np.where(EVENT, TIME, -TIME)),
        "SurvivalAft": case("SurvivalAft", DURATION | logs | {"survival": survival}, bounds),
    }


def statsmodels():
    families, links = sm.families, sm.families.links

    def response(result, rows):
        return result.predict(rows.assign(const=1.0)[DESIGN.columns])

    def case(make, kind, *arguments, fit=None, **settings):
        linear = {"margin": lambda result, rows: rows.assign(const=1.0)[DESIGN.columns] @ result.params[:3]}
        return Case(
            lambda: make(kind["y"], DESIGN, *arguments, **settings).fit(**fit or {}),
            **kind | linear | {"response": response},
        )

    def survival(result, rows):
        """Its curve is of the events before a time, so it is read at the next one."""
        return result.predict(
            exog=rows, endog=np.full(len(rows), YEAR + 1), pred_type="surv"
        ).predicted_values

    counts, quiet, margin = LOG | {"y": COUNT}, {"disp": 0}, {"link": "margin"}
    offset, alone = {"offset": random.normal(0, 0.4, ROWS)}, {"judged": False}
    hazard = HAZARD | {"survival": survival}
    hazard["response"] = lambda result, rows: result.predict(exog=rows, pred_type="hr").predicted_values
    return {
        "ols": case(sm.OLS, MEAN),
        "robust": case(sm.RLM, TYPICAL),
        "median": case(sm.QuantReg, MEDIAN),
        "quantile": case(sm.QuantReg, QUANTILE, fit={"q": 0.8}),
        "poisson": case(sm.Poisson, counts, fit=quiet),
        "negative binomial": case(sm.GLM, counts, families.NegativeBinomial()),
        "tweedie": case(sm.GLM, LOG, families.Tweedie(var_power=1.5)),
        "gamma": case(sm.GLM, LOG, families.Gamma(links.Log())),
        "gamma inverse": case(sm.GLM, MEAN | margin, families.Gamma()),
        "gee": case(sm.GEE, counts, np.arange(ROWS) // 50, family=families.Poisson()),
        "logit": case(sm.Logit, CHANCE, fit=quiet),
        "probit": case(sm.Probit, CHANCE | margin, fit=quiet),
        "cloglog": case(sm.GLM, CHANCE | margin, families.Binomial(links.CLogLog())),
        "gaussian offset": case(sm.GLM, MEAN | alone, **offset),
        "logit offset": case(sm.Logit, CHANCE | alone, fit=quiet, **offset),
        "binomial offset": case(sm.GLM, CHANCE | alone, families.Binomial(), **offset),
        "cox": Case(lambda: sm.PHReg(TIME, X, EVENT).fit(), **hazard),
        "cox entry": Case(lambda: sm.PHReg(TIME, X, EVENT, entry=np.floor(TIME / 2) * X.z).fit(), **hazard),
    }


def generalised():
    def case(family, kind, **settings):
        model = glum.GeneralizedLinearRegressor(family=family, alpha=0, **settings)
        return estimator(model, kind, margin=lambda model, rows: model.linear_predictor(rows))

    return {family: case(family, LOG) for family in ("poisson", "gamma", "tweedie", "negative.binomial")} | {
        "normal": case("normal", MEAN),
        "normal log": case("normal", LOG, link="log"),
        "binomial": case("binomial", {"y": FLAG, "link": "log-odds"}),
        "cloglog": case("binomial", {"y": FLAG} | UNKNOWN_LINK, link="cloglog"),
    }


def life():
    def survival(model, rows):
        return model.predict_survival_function(rows, times=[YEAR]).loc[YEAR]

    def case(model, kind, response, **settings):
        fit = partial(model.fit, TIMED, "time", "event", **settings)
        return Case(fit, **kind, response=response, survival=survival)

    def partial_hazard(model, rows):
        return model.predict_partial_hazard(rows)

    def against_zeros(model, rows):
        hazards = [model.predict_cumulative_hazard(table, times=[YEAR]).iloc[0] for table in (rows, 0 * rows)]
        return hazards[0] / hazards[1]

    def median(model, rows):
        return model.predict_median(rows)

    cox = lifelines.CoxPHFitter
    return {
        "cox": case(cox(), HAZARD, partial_hazard),
        "cox strata": case(cox(), HAZARD, partial_hazard, strata="z"),
        "cox spline": case(cox(baseline_estimation_method="spline", knots=[1, 4, 11]), HAZARD, against_zeros),
        "cox pieces": case(
            cox(baseline_estimation_method="piecewise", breakpoints=[3]), HAZARD, against_zeros
        ),
        "weibull": case(lifelines.WeibullAFTFitter(), DURATION, median),
        "log-normal": case(lifelines.LogNormalAFTFitter(), DURATION, median),
        "log-logistic": case(lifelines.LogLogisticAFTFitter(), DURATION, median),
        "aalen": case(lifelines.AalenAdditiveFitter(), DURATION, median),
    }


def scikit_survival():
    def survival(model, rows):
        return [curve(YEAR) for curve in model.predict_survival_function(rows)]

    hazard = HAZARD | {"response": lambda model, rows: np.exp(model.predict(rows)), "survival": survival}
    boosted = partial(survival_ensemble.GradientBoostingSurvivalAnalysis, n_estimators=3, max_depth=1)
    by_component = partial(survival_ensemble.ComponentwiseGradientBoostingSurvivalAnalysis, n_estimators=3)
    curves = RISK | {"survival": survival}
    cases = {
        "cox": (survival_linear.CoxPHSurvivalAnalysis(), hazard),
        "coxnet": (survival_linear.CoxnetSurvivalAnalysis(alphas=[0.01], fit_baseline_model=True), hazard),
        "ridge": (survival_linear.IPCRidge(), DURATION),
        "boosted": (boosted(), hazard),
        "boosted squared": (boosted(loss="squared"), DURATION),
        "by component": (by_component(), hazard),
        "by component ipcwls": (by_component(loss="ipcwls"), DURATION),
        "tree": (survival_tree.SurvivalTree(max_depth=2), curves),
        "forest": (survival_ensemble.RandomSurvivalForest(3, max_depth=2, random_state=0), curves),
        "ranking svm": (survival_svm.FastSurvivalSVM(max_iter=3), RISK),
        "regression svm": (survival_svm.FastSurvivalSVM(rank_ratio=0, fit_intercept=True), DURATION),
    }
    return {name: estimator(model, kind, RECORDS) for name, (model, kind) in cases.items()}


class Foreign(RegressorMixin, BaseEstimator):
    """Of a library that is not known. With `link`, it names its link as interpret's models do."""

    def __init__(self, inner, link=None):
        self.inner, self.link = inner, link

    def fit(self, X, y):
        self.inner.fit(X, y)
        self.link_ = self.link
        return self

    def predict(self, X):
        return self.inner.predict(X)


def foreign():
    poisson, quantile = linear_model.PoissonRegressor, partial(linear_model.QuantileRegressor, alpha=0)
    return {
        "named link": estimator(Foreign(poisson(), "log"), LOG),
        "unnamed link": estimator(Foreign(poisson()), MEAN | UNKNOWN_LINK),
        "strange link": estimator(Foreign(poisson(), "cauchit"), MEAN | UNKNOWN_LINK),
        "median": estimator(Foreign(quantile()), TYPICAL | UNKNOWN_LINK),
        "quantile": estimator(Foreign(quantile(quantile=0.9)), TYPICAL | UNKNOWN_LINK),
        "labels": estimator(Foreign(linear_model.LogisticRegression()), TYPICAL | UNKNOWN_LINK, FLAG, y=FLAG),
        "grades": estimator(
            Foreign(linear_model.LogisticRegression()), TYPICAL | UNKNOWN_LINK, GRADE, y=GRADE
        ),
    }


LIBRARIES = (scikit_learn, light, extreme, cat, statsmodels, generalised, life, scikit_survival, foreign)
CASES = {f"{library.__name__}: {name}": case for library in LIBRARIES for name, case in library().items()}
SOME, POINTS = X[:40], [-0.5, 0.5]
LINKS = {"log": np.log, "log-odds": logit, "prediction": np.asarray, "score": np.asarray}


def assert_curve(model, quantity, expected, **options):
    result = el.effects(model, SOME, ["x"], methods="pd", grid={"x": POINTS}, **options)
    # The last class, if there are several.
    values = [np.asarray(expected(SOME.assign(x=x))).reshape(len(SOME), -1)[:, -1].mean() for x in POINTS]
    assert result.quantity == quantity
    assert result.curves[-1].estimate == pytest.approx(values, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_a_model_is_read_as_its_library_predicts(name):
    case = CASES[name]
    model = case.fit()
    response = partial(case.response, model)
    assert_curve(model, case.quantity, response)

    if case.link is None:
        with pytest.raises(el.InputError, match="link"):
            el.effects(model, SOME, scale="link")
    else:
        on_link = (
            partial(case.margin, model) if case.margin else lambda rows: LINKS[case.link](response(rows))
        )
        # A quantile keeps its name on an identity link.
        assert_curve(model, case.quantity if case.link == "prediction" else case.link, on_link, scale="link")

    notes = el.effects(model, X, ["z"], methods="pd", y=case.y, engine="predict").notes
    refusals = ("no estimate from the data", "gives labels", "not on one scale", "exposure or offset")
    assert any(words in note for note in notes for words in refusals) != case.judged, notes

    if case.survival is None:
        with pytest.raises(el.InputError, match="no survival function"):
            el.effects(model, SOME, survival_at=YEAR)
    else:
        assert_curve(model, "survival", partial(case.survival, model), survival_at=YEAR)
        # The boosters do not record their follow-up, so y has to tell.
        y = case.y if name.startswith(("extreme", "cat")) else None
        with pytest.raises(el.InputError, match="past the follow-up"):
            el.effects(model, X, y=y, survival_at=TIME.max() + 1)


@pytest.mark.parametrize("role", ["cluster", "time"])
def test_errors_that_rows_share_do_not_make_a_mean_pass_for_a_quantile(role):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(20), 100)
    X = pd.DataFrame({"x": rng.normal(size=2000)})
    # Two groups lie high by chance. Row by row, that looks like the skew that parts a mean from a median.
    y = 2 * X["x"] + 4.0 * np.isin(group, (4, 13)) + rng.normal(size=2000) - 0.14
    found = el.contrasts(lambda rows: 2 * rows["x"], X, y=y, per={"x": 1}, **{role: group}).contrast("x")
    assert found.lower < 2 < found.upper
