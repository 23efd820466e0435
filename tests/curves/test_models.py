"""Every kind of model, its outputs and scales, and models that fail."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from datasets import product, unit_square
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    VotingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC, OneClassSVM
from sklearn.tree import DecisionTreeRegressor

import effectlens as el

X = unit_square()
NOISY = product(X) + np.random.default_rng(1).normal(0, 0.5, 200)
HIGH = (NOISY > 0.7).astype(int)
GRID = {"x": [0.2, 0.8]}


def by_hand(predict):
    return [np.mean(predict(X.assign(x=value)), axis=0) for value in GRID["x"]]


def pd_of(model, **options):
    return el.effects(model, X, "x", methods="pd", grid=GRID, **options).curve("x", "pd")


def classifiers():
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier

    return [
        LogisticRegression(),
        GaussianNB(),
        HistGradientBoostingClassifier(max_iter=10),
        make_pipeline(StandardScaler(), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
        LGBMClassifier(n_estimators=10, verbose=-1),
        CatBoostClassifier(iterations=10, verbose=0, allow_writing_files=False),
    ]


@pytest.mark.parametrize("model", classifiers(), ids=lambda model: type(model).__name__)
def test_binary_classifiers_give_the_labelled_positive_class(model):
    model.fit(X, np.where(HIGH, "yes", "no"))
    curve, link = pd_of(model), pd_of(model, scale="link")
    assert (curve.output, curve.quantity, link.quantity) == ("yes", "probability", "log-odds")
    assert_allclose(curve.estimate, by_hand(lambda X: model.predict_proba(X)[:, 1]))
    assert_allclose(link.estimate, by_hand(lambda X: logit(model.predict_proba(X)[:, 1])))
    assert_allclose(pd_of(model, output="no").estimate, 1 - curve.estimate)
    assert_allclose(pd_of(model, output="no", scale="link").estimate, -link.estimate)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_bare_boosters_equal_their_wrappers(n_classes):
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    y = pd.qcut(NOISY, n_classes, labels=False)
    lightgbm, xgboost = (
        LGBMClassifier(n_estimators=5, verbose=-1).fit(X, y),
        XGBClassifier(n_estimators=5).fit(X, y),
    )
    for wrapper, booster in ((lightgbm, lightgbm.booster_), (xgboost, xgboost.get_booster())):
        expected = by_hand(lambda X, wrapper=wrapper: wrapper.predict_proba(X)[:, 1])
        for model in (wrapper, booster):
            assert_allclose(pd_of(model, output=1).estimate, expected, rtol=1e-5)


def test_a_classifier_without_probabilities_is_never_drawn_as_labels():
    model = LinearSVC().fit(X, HIGH)
    with pytest.raises(el.ModelError, match='scale="link"'):
        pd_of(model)
    assert pd_of(model, scale="link").quantity == "margin"


def test_a_forests_log_odds_stay_finite_and_say_so():
    result = el.effects(RandomForestClassifier(5, random_state=0).fit(X, HIGH), X, "x", scale="link")
    assert np.isfinite(result.curve("x", "pd").estimate).all()
    assert "log-odds" in result.notes[0]


def test_three_classes_and_their_observed_shares():
    y = pd.qcut(NOISY, 3, labels=["low", "mid", "top"])
    result = el.effects(LogisticRegression().fit(X, y), X, "x", methods=["pd", "observed"], y=y)
    assert result.outputs == ("low", "mid", "top")
    for method in result.methods:
        assert_allclose(sum(result.curve("x", method, output=label).estimate for label in result.outputs), 1)
    with pytest.raises(el.InputError, match="several outputs"):
        result.curve("x", "pd")
    with pytest.raises(el.InputError, match="does not know"):
        el.effects(LogisticRegression().fit(X, y), X, y=HIGH)


def test_two_targets():
    y = pd.DataFrame({"up": 2 * X["x"], "down": -X["x"]})
    model = LinearRegression().fit(X, y)
    assert el.effects(model, X).outputs == (0, 1)
    result = el.effects(model, X, y=y)
    assert [result.curve("x", "ale", output=name).slope() for name in y] == pytest.approx([2, -1])
    assert pd_of(model, output=1).slope() == pytest.approx(-1)


def test_a_classifier_of_two_targets():
    model = RandomForestClassifier(5, random_state=0).fit(X, np.column_stack([HIGH, X["z"] > 0.5]))
    result = el.effects(model, X, "x", grid=GRID)
    assert result.outputs == ("0: 1", "1: 1")
    assert_allclose(result.curves[0].estimate, by_hand(lambda X: model.predict_proba(X)[0][:, 1]))


@pytest.mark.parametrize(
    "model", [PoissonRegressor(), HistGradientBoostingRegressor(loss="poisson", max_iter=5)]
)
def test_log_links(model):
    model.fit(X, np.exp(NOISY))
    curve = pd_of(model, scale="link")
    assert curve.quantity == "log"
    assert_allclose(curve.estimate, by_hand(lambda X: np.log(model.predict(X))))


def test_statsmodels_results():
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    data = X.assign(y=NOISY, high=HIGH)
    ols = smf.ols("y ~ x + I(z ** 2)", data).fit()
    assert pd_of(ols).slope() == pytest.approx(ols.params["x"])
    for result in (
        smf.logit("high ~ x + z", data).fit(disp=0),
        sm.GLM(HIGH, X[["z", "x"]], sm.families.Binomial()).fit(),
    ):
        assert (pd_of(result).quantity, pd_of(result, scale="link").quantity) == ("probability", "log-odds")
        assert pd_of(result, scale="link").slope() == pytest.approx(result.params["x"])


def test_statsmodels_needs_no_constant_and_drops_a_formulas_target():
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    for rows, prepend in ((X, True), (X, False), (X.to_numpy(), True)):
        with_constant = sm.add_constant(rows, prepend=prepend)
        result = sm.Logit(HIGH, with_constant).fit(disp=0)
        expected = el.effects(result, with_constant, int(prepend)).to_frame()["estimate"]
        assert_allclose(el.effects(result, rows, 0).to_frame()["estimate"], expected)
    data = X.assign(y=NOISY)
    assert el.effects(smf.ols("np.exp(y) ~ x * z", data).fit(), data).features == ("x", "z")


def test_statsmodels_classes_keep_their_labels():
    import statsmodels.api as sm
    import statsmodels.formula.api as smf
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    grade = np.digitize(NOISY, [0.4, 1.0]) + 1
    for kind, y in ((sm.MNLogit, grade), (OrderedModel, grade), (sm.MNLogit, np.array(list(" abc"))[grade])):
        result = kind(y, X).fit(disp=0)
        assert_allclose(pd_of(result, y=y, output=min(y)).estimate, np.array(by_hand(result.predict))[:, 0])
    for y, predicted in ((np.where(HIGH, "yes", "no"), "no"), (HIGH == 1, False)):
        result = smf.glm("y ~ x + z", X.assign(y=y), family=sm.families.Binomial()).fit()
        curve = pd_of(result, y=y)
        assert curve.output == predicted
        assert curve.slope() < 0


@pytest.mark.parametrize("wrapper", [OneVsRestClassifier, ClassifierChain])
def test_two_labels_per_row_are_two_outputs(wrapper):
    labels = np.column_stack([HIGH, X["z"] > 0.5])
    model = wrapper(LogisticRegression()).fit(X, labels)
    result = el.effects(model, X, "x", methods="pd", grid=GRID, y=labels)
    assert_allclose(np.transpose([curve.estimate for curve in result.curves]), by_hand(model.predict_proba))


def test_numbers_that_the_model_reads_as_categories_get_only_codes_that_occur():
    from catboost import CatBoostRegressor
    from lightgbm import LGBMRegressor

    rows = X.assign(code=np.arange(200) % 25 * 7)
    encoding = make_column_transformer((make_pipeline(SimpleImputer(), OneHotEncoder()), ["code"]))
    for model in (
        make_pipeline(encoding, LinearRegression()).fit(rows, NOISY),
        HistGradientBoostingRegressor(max_iter=2, categorical_features=["code"]).fit(rows, NOISY),
        LGBMRegressor(n_estimators=2, verbose=-1).fit(rows, NOISY, categorical_feature=["code"]),
        CatBoostRegressor(2, cat_features=["code"], verbose=0, allow_writing_files=False).fit(rows, NOISY),
    ):
        single, pair = el.effects(
            model, rows, ["code", ("x", "code")], methods="pd", grid_resolution=9
        ).curves
        assert len(single.x) == 9
        assert {*single.x, *pair.x[1]} <= set(rows["code"])


def test_a_wrapper_around_lightgbm_finds_names_with_spaces():
    from lightgbm import LGBMRegressor

    rows = X.rename(columns={"x": "the x"})
    model = VotingRegressor([("trees", LGBMRegressor(n_estimators=3, verbose=-1))]).fit(rows, NOISY)
    reordered, given = (
        el.effects(model, table, "the x", methods="ale") for table in (rows.iloc[:, ::-1], rows)
    )
    assert_allclose(reordered.curves[0].estimate, given.curves[0].estimate)


@pytest.mark.parametrize("engine", ["tree", "predict"])
def test_an_xgboost_booster_with_names_takes_an_array(engine):
    import xgboost

    model = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, NOISY), 3)
    frame, array = (el.effects(model, rows, 0, methods="ale", engine=engine) for rows in (X, X.to_numpy()))
    assert_allclose(array.curves[0].estimate, frame.curves[0].estimate)


def test_the_link_scale_of_an_outlier_detector_is_its_score():
    model = OneClassSVM().fit(X)
    assert_allclose(pd_of(model, scale="link").estimate, by_hand(model.decision_function))


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: StandardScaler().fit_transform(rows[["x"]]),
        lambda rows: product(rows).sort_values(),
        lambda rows: product(rows) + np.random.default_rng(len(rows)).normal(0, 0.1, len(rows)),
        lambda rows: pd.get_dummies(rows["z"] > 0.5, drop_first=True).sum(axis=1),
    ],
)
def test_a_model_whose_answer_depends_on_the_batch_is_reported(model):
    with pytest.warns(UserWarning, match="changes with the rows beside it"):
        assert "may be wrong" in el.effects(model, X).notes[0]


def test_the_link_scale_undoes_a_modules_last_sigmoid():
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.Sigmoid()).double()
    curve = pd_of(module, scale="link")
    assert (curve.quantity, curve.slope()) == ("log-odds", pytest.approx(module[0].weight[0, 0].item()))


def test_a_torch_module_runs_in_evaluation_mode_and_is_restored():
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(2, 1))
    assert pd_of(module).slope() == pytest.approx(module[1].weight[0, 0].item(), abs=1e-6)
    assert module.training
    assert module[0].training


def test_a_modules_output_leaves_its_device_before_it_is_widened():
    torch = pytest.importorskip("torch")

    class OnAppleGpu(torch.Tensor):
        def double(self):
            raise TypeError("the MPS framework doesn't support float64")

        def cpu(self):
            return torch.tensor(self.tolist())

    module = torch.nn.Linear(2, 1)
    module.register_forward_hook(lambda module, given, output: output.as_subclass(OnAppleGpu))
    assert pd_of(module).slope() == pytest.approx(module.weight[0, 0].item(), abs=1e-6)


def test_a_tree_averages_over_the_rows_given():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.integers(0, 2, 400)})
    rows["z"] = np.where(rng.random(400) < 0.9, rows["x"], 1 - rows["x"])
    model = DecisionTreeRegressor().fit(rows, product(rows))
    assert_allclose(el.effects(model, rows).curve("x", "pd").estimate, [0, 1 + rows["z"].mean()])


@pytest.mark.parametrize("model", [GradientBoostingRegressor(), HistGradientBoostingRegressor()])
def test_boosting_includes_its_baseline(model):
    assert pd_of(model.fit(X, 100 + X["x"])).estimate.mean() == pytest.approx(100.5, abs=0.05)


def raises_high(X):
    if (X["x"] > 0.99).any():
        raise RuntimeError("too high")
    return X["x"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (LinearRegression(), r"'x' = 0\.\d+.*not fitted"),
        (make_pipeline(StandardScaler(), LinearRegression()), r"'x' = 0\.\d+.*not fitted"),
        (raises_high, r"'x' = 2\.0: .*RuntimeError: too high"),
        (lambda X: X["x"].where(X["x"] != 2), r"'x' = 2\.0: .*NaN"),
        (lambda X: X["x"][1:], r"'x' = 0\.\d+.*wrong length"),
        (lambda X: ["label"] * len(X), r"'x' = 0\.\d+.*other than numbers"),
    ],
)
def test_a_failing_model_names_the_feature_and_value(model, cause):
    with pytest.raises(el.ModelError, match=cause):
        el.effects(model, X, "x", grid={"x": [0.1, 0.5, 2, 3]})


def test_unfitted_boosters():
    from catboost import CatBoostRegressor
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    for model in (LGBMRegressor(), XGBRegressor(), CatBoostRegressor()):
        with pytest.raises(el.ModelError, match="not fitted"):
            el.effects(model, X)


def test_batches_stay_capped_whatever_the_grid():
    sizes = []

    def recording(X):
        sizes.append(len(X))
        return X["x"]

    el.effects(recording, unit_square(3000), "x", methods="pd", grid_resolution=1000)
    assert sum(sizes) < 3000 * 1000 + 50
    assert max(sizes) <= 100_000


def test_one_target_for_two_outputs_gets_a_note():
    result = el.effects(lambda X: X.to_numpy(), X, y=NOISY, methods="observed")
    assert "serves all 2 outputs" in result.notes[0]


def test_the_link_of_a_module_is_its_last_operation_even_if_that_is_no_layer():
    torch = pytest.importorskip("torch")

    class Ending(torch.nn.Linear):
        def forward(self, rows):
            return self.end(super().forward(rows)).squeeze(1)

    module = Ending(2, 1).double().requires_grad_(False)
    for module.end, quantity in ((torch.exp, "log"), (torch.sigmoid, "log-odds"), (torch.clone, "margin")):
        curve = pd_of(module, scale="link")
        assert (curve.quantity, curve.slope()) == (quantity, pytest.approx(module.weight[0, 0].item()))
    module.end = torch.nn.functional.softplus
    with pytest.raises(el.InputError, match="softplus"):
        pd_of(module, scale="link")


@pytest.mark.parametrize("scale", ["response", "link"])
def test_several_labels_are_told_from_two_classes_by_behaviour(scale):
    inner = OneVsRestClassifier(LogisticRegression()).fit(X, np.column_stack([HIGH, X["z"] > 0.5]))
    methods = {name: getattr(inner, name) for name in ("classes_", "predict", "predict_proba")}
    assert el.effects(SimpleNamespace(**methods), X, "x", scale=scale).outputs == (0, 1)


def test_what_a_model_claims_is_checked_against_what_it_returns():
    with pytest.raises(el.ModelError, match="not within 0 to 1"):
        pd_of(SimpleNamespace(predict_proba=lambda rows: 100 * rows["x"]))
    with pytest.raises(el.ModelError, match="log link, yet"):
        pd_of(SimpleNamespace(link_="log", predict=lambda rows: np.log(rows["x"])), scale="link")
