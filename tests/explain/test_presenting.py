"""An explanation as tables, pictures, files, a command and a section of the report."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from lightgbm import LGBMClassifier, LGBMRegressor
from matplotlib.text import Text
from numpy.testing import assert_allclose

import effectlens as el
from effectlens._cli.main import run


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=400), "row": rng.integers(0, 9, 400), "gaps": rng.random(400)})
    X["kind"] = pd.Categorical(rng.choice(["u", "$v$"], 400))
    X.loc[::7, "gaps"] = np.nan
    y = X.a * (1 + 2 * (X.kind == "u")) + X.row / 4 + X.gaps.isna()
    return X, y, LGBMRegressor(n_estimators=30, verbose=-1).fit(X, y)


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text)]


def test_tables_and_files(data, tmp_path):
    X, _, model = data
    result = el.explain(model, X, [7, 3])
    reasons, contributions = result.reasons(2), result.contributions()
    assert reasons["feature"].tolist()[:2] == contributions.loc[7].abs().nlargest(2).index.tolist()
    assert result.reasons(4).set_index(["row", "feature"])["value"][7, "gaps"] is None
    frame = result.to_frame()
    assert list(frame) == ["row", "output", "baseline", "a", "row_", "gaps", "kind", "prediction"]
    assert_allclose(frame.iloc[:, 2:-1].sum(axis=1), model.predict(X.iloc[[7, 3]]))
    for name in ("a.json", "a.parquet"):
        result.save(tmp_path / name)
    assert el.load(tmp_path / "a.json") == result and "missing" in repr(result)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), frame)
    with pytest.raises(ValueError, match="read-only"):
        result.estimates[0] = 0


def test_a_waterfall_runs_from_the_average_to_the_prediction(data):
    X, _, model = data
    result = el.explain(model, X, 7)
    figure = result.plot(top=2, language="ja")
    bars, largest = figure.axes[0].patches, result.reasons(2)
    assert_allclose([bar.get_width() for bar in bars[:2]], largest["contribution"])
    assert bars[0].get_x() == pytest.approx(result.baseline())
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(model.predict(X.iloc[[7]])[0])
    assert {"平均", "その他の特徴量"} <= set(texts(figure)) and f"row = {X.row[7]}" in texts(result.plot())
    for wrong in ({"row": 8}, {"feature": "b"}, {"feature": "a", "row": 7}, {"top": 0}, {"language": "fr"}):
        with pytest.raises(el.InputError):
            result.plot(**wrong)


def test_a_beeswarm_and_a_feature_with_its_partner(data):
    X, _, model = data
    result = el.explain(model, X)
    ax = result.plot().axes[0]
    assert ax.get_yticklabels()[0].get_text() == "a"
    assert_allclose(np.sort(ax.collections[0].get_offsets()[:, 0]), np.sort(result.contributions()["a"]))
    assert (result.partner("a"), result.partner("kind")) == ("kind", "a")
    assert "kind: $v$" in texts(result.plot("a")) and "$v$" in texts(result.plot("kind"))
    assert sum(len(points.get_offsets()) for points in result.plot("gaps").axes[0].collections) == 400


def test_classes_and_dates(data):
    X = data[0][["a"]][:60].assign(day=pd.date_range("2024-01-01", periods=60))
    result = el.explain(lambda X: pd.DataFrame({"p": X.a * X.day.dt.day, "q": X.a}), X)
    assert len(result.plot(row=0).axes) == 2 and "day = 2024-01-01" in texts(result.plot(row=0, output="p"))
    assert texts(result.plot("day")) and texts(result.plot("a")) and result.partner("a", "q") is None
    with pytest.raises(el.InputError, match="several outputs"):
        result.contributions()


def test_shap_opens_it(data):
    shap = pytest.importorskip("shap")
    result = el.explain(data[2], data[0])
    converted = result.to_shap()
    assert_allclose(converted.values.sum(axis=1) + converted.base_values, data[2].predict(data[0]))
    shap.plots.waterfall(converted[0], show=False)
    shap.plots.beeswarm(converted, show=False)
    shap.plots.scatter(converted[:, "a"], show=False)


def test_the_command_counts_the_rows_of_the_file(data, tmp_path, capsys):
    X, y, _ = data
    labels = np.where(y > 1, "bad", "good")
    model = LGBMClassifier(n_estimators=5, verbose=-1).fit(X, labels)
    table, saved, out = (str(tmp_path / name) for name in ("data.csv", "model.txt", "out.parquet"))
    X.assign(y=[None, *labels[1:]]).to_csv(table, index=False)
    model.booster_.save_model(saved)
    command = ["explain", table, "--model", saved, "--target", "y", "-o", out]
    for flags, rows in (([], list(range(1, 400))), (["--row", "9", "--row", "2", "--top", "1"], [9, 2])):
        assert run([*command, *flags]) == 0
        written = pd.read_parquet(out)
        assert written["row"].tolist() == rows and "probability of 'good'" in capsys.readouterr().out
        assert_allclose(written["prediction"], model.predict_proba(X.iloc[rows])[:, 1])
    assert run([*command, "--row", "400"]) == 2 and "no row 400" in capsys.readouterr().err


def test_the_report_explains_means_of_rows_and_never_one(data):
    X, y = data[0].fillna({"gaps": 0.5}), data[1] + 5 * (data[0].kind == "u")
    model = smf.ols("y ~ a + row + gaps + kind", X.assign(y=y)).fit()
    report = el.report(model, X, y=y)
    every = el.explain(model, X).to_frame().sort_values("prediction", kind="stable")
    for breakdown, start in zip(report.breakdowns, (370, 190, 10), strict=True):
        means = every.iloc[start : start + 20, 2:].rename(columns={"row_": "row"}).mean()
        assert_allclose(breakdown.contributions, means[list(breakdown.features)], atol=1e-9)
        assert breakdown.prediction == pytest.approx(means["prediction"])
        assert breakdown.values["a"] not in X.a.tolist()
    assert report.breakdowns[0].values["kind"] == "u" and "A typical prediction" in report.to_html()
    assert not el.report(model, X[:60], "a").breakdowns
