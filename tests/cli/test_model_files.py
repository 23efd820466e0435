"""A saved model on a saved table predicts exactly what it did on its training frame."""

import gzip
import pickle
import re

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from effectlens._errors import InputError
from effectlens._io.dataset import load_dataset, prepare_dataset
from effectlens._io.models import load_model, match_model
from effectlens._io.tables.options import ReadOptions

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")
catboost = pytest.importorskip("catboost")

ROWS = 300
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "net size": rng.normal(size=ROWS),
        "rooms": rng.integers(1, 4, ROWS),
        "stars": pd.Categorical(rng.integers(1, 4, ROWS), ordered=True),
        "shop": pd.Categorical(rng.choice([30, 10, 20], ROWS), [30, 10, 20]),
        "grade": pd.Categorical(
            rng.choice(["low", "mid", "high"], ROWS), ["low", "mid", "high"], ordered=True
        ),
        "owner": pd.Categorical(rng.choice(["yes", "no"], ROWS)),
        "zone": pd.Categorical(rng.choice(["01", "02", "NA"], ROWS)),
        "new": rng.random(ROWS) > 0.5,
    }
)
CATEGORIES = list(X.select_dtypes("category"))
y = X["net size"] + X["rooms"] + X["new"] + sum(X[name].cat.codes for name in CATEGORIES)


def fit_lightgbm(features=X, target=y, kind=lightgbm.LGBMRegressor, **options):
    model = kind(n_estimators=30, learning_rate=0.3, min_data_per_group=5, verbose=-1, n_jobs=1)
    return model.fit(features, target, **options)


def fit_xgboost(features=X):
    return xgboost.XGBRegressor(n_estimators=20, enable_categorical=True, n_jobs=1).fit(features, y)


def fit_catboost(features=X, target=y, kind=catboost.CatBoostRegressor, **options):
    categories = [name for name in CATEGORIES if name in features]
    model = kind(iterations=30, depth=4, verbose=0, allow_writing_files=False, thread_count=1, **options)
    return model.fit(features, target, cat_features=categories)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Per format, the file's content and the predictions before saving."""
    folder = tmp_path_factory.mktemp("models")
    light, extreme, cat = fit_lightgbm(), fit_xgboost(), fit_catboost()
    light.booster_.save_model(folder / "lightgbm")
    extreme.save_model(folder / "xgboost.json")
    extreme.save_model(folder / "xgboost.ubj")
    cat.save_model(str(folder / "catboost.cbm"))
    cat.save_model(str(folder / "catboost.json"), "json", pool=catboost.Pool(X, y, cat_features=CATEGORIES))
    boosting = HistGradientBoostingRegressor(max_iter=20).fit(X, y)
    joblib.dump(boosting, folder / "joblib", compress=3)
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    prepare = make_column_transformer((encoder, ["grade", "owner", "zone"]), remainder="passthrough")
    pipeline = make_pipeline(prepare, LinearRegression()).fit(X, y)
    (folder / "pickle").write_bytes(pickle.dumps(pipeline))
    models = {"lightgbm": light, "xgboost": extreme, "catboost": cat, "joblib": boosting, "pickle": pipeline}
    return {file.name: (file.read_bytes(), models[file.stem].predict(X)) for file in folder.iterdir()}


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (tmp_path / "model.bin").write_bytes(content)
        return load_model(tmp_path / "model.bin", **options)

    return load


@pytest.fixture
def through_csv(tmp_path):
    def through_csv(frame, model, **options):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return load_dataset(tmp_path / "table.csv", ReadOptions(), model=model, **options)

    return through_csv


def predict(model, frame):
    if isinstance(model, xgboost.Booster):
        return model.inplace_predict(frame)
    return model.predict(frame)


FORMATS = ["lightgbm", "xgboost.json", "xgboost.ubj", "catboost.cbm", "catboost.json", "joblib", "pickle"]


@pytest.mark.parametrize("name", FORMATS)
def test_predictions_survive_saving(saved, load, through_csv, name):
    content, expected = saved[name]
    model = load(content, allow_pickle=True)
    # Without some levels, so that codes taken from this table alone would be wrong.
    rows = ((X["shop"] != 10) & (X["grade"] != "low")).to_numpy()
    dataset = through_csv(X[rows].iloc[:, ::-1].assign(extra="a"), model)
    assert list(dataset.X.columns) == list(X.columns[::-1])
    np.testing.assert_allclose(predict(model, dataset.X[X.columns]), expected[rows], rtol=1e-12)
    assert not any("never saw" in note for note in dataset.notes)


@pytest.mark.parametrize("name", FORMATS)
def test_unseen_levels_are_told(saved, load, through_csv, name):
    model = load(saved[name][0], allow_pickle=True)
    dataset = through_csv(X.assign(zone=["07", *X["zone"][1:]]), model)
    assert any("'07'" in note and "never saw" in note for note in dataset.notes)
    assert np.isfinite(predict(model, dataset.X)).all()


@pytest.mark.parametrize("name", FORMATS)
def test_a_truncated_file_gets_one_quiet_error(saved, load, capfd, name):
    content = saved[name][0]
    for length in [*np.linspace(1, len(content) - 30, 12).astype(int), len(content) - 8]:
        with pytest.raises(InputError, match=r"model\.bin"):
            load(content[:length], allow_pickle=True)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rb"left_child=\d+", b"left_child=0"),
        (rb"split_feature=\d+", b"split_feature=99"),
        (rb"label_index", b"x"),
    ],
)
def test_an_edited_lightgbm_file_is_refused_quietly(saved, load, capfd, old, new):
    with pytest.raises(InputError, match="damaged"):
        load(re.sub(old, new, saved["lightgbm"][0], count=1))
    assert capfd.readouterr() == ("", "")


def test_lightgbm_text_with_windows_line_ends_and_gzip(saved, load):
    content, expected = saved["lightgbm"]
    np.testing.assert_array_equal(load(gzip.compress(content.replace(b"\n", b"\r\n"))).predict(X), expected)


@pytest.mark.parametrize("content", [b"x,y\n1,2\n", b'{"learner": 1}', b"[1]", b"PK\x03\x04"])
def test_other_files_are_named_as_such(load, content):
    with pytest.raises(InputError, match="not a model file"):
        load(content)


def test_pickles_need_the_flag_and_a_model(saved, load):
    for name in ("pickle", "joblib"):
        with pytest.raises(InputError, match="--allow-pickle"):
            load(saved[name][0])
    with pytest.raises(InputError, match="holds a dict"):
        load(pickle.dumps({}), allow_pickle=True)


def test_skops_names_the_types_to_trust(saved, load):
    import skops.io

    content = skops.io.dumps(load(saved["joblib"][0], allow_pickle=True))
    with pytest.raises(InputError, match="--trust") as refusal:
        load(content)
    model = load(content, trust=re.findall(r"--trust (\S+)", str(refusal.value)))
    np.testing.assert_array_equal(model.predict(X), saved["joblib"][1])


@pytest.mark.parametrize(
    ("kind", "loss", "target"),
    [(catboost.CatBoostClassifier, "Logloss", y > 7), (catboost.CatBoostRegressor, "Poisson", y.abs() / 5)],
)
def test_the_loss_chooses_the_catboost_class(tmp_path, kind, loss, target):
    model = fit_catboost(X[["rooms"]], target, kind, loss_function=loss)
    model.save_model(str(tmp_path / "model"))
    loaded = load_model(tmp_path / "model")
    assert type(loaded) is kind
    np.testing.assert_array_equal(loaded.predict(X[["rooms"]]), model.predict(X[["rooms"]]))


def test_catboost_gets_missing_categories_as_it_was_trained(through_csv):
    grades = X["grade"].astype(object).where(X["grade"] != "mid")
    filled = X.assign(grade=grades.fillna("missing"))
    model = fit_catboost(filled)
    dataset = through_csv(X.assign(grade=grades), model)
    np.testing.assert_array_equal(model.predict(dataset.X), model.predict(filled))


def test_an_early_stopped_xgboost_wrapper_keeps_its_best_round(tmp_path):
    model = xgboost.XGBRegressor(early_stopping_rounds=3, enable_categorical=True, n_jobs=1)
    model.fit(X, y, eval_set=[(X, y[::-1])], verbose=False).save_model(tmp_path / "model.json")
    np.testing.assert_array_equal(predict(load_model(tmp_path / "model.json"), X), model.predict(X))


@pytest.mark.parametrize("fit", [fit_lightgbm, fit_xgboost, fit_catboost])
def test_japanese_levels(through_csv, fit):
    frame = X.assign(
        zone=pd.Categorical(X["zone"].astype(str).map({"01": "東京", "02": "大阪府", "NA": "京都"}))
    )
    model = fit(frame)
    np.testing.assert_array_equal(model.predict(through_csv(frame, model).X), model.predict(frame))


def test_lightgbm_integers_declared_categorical_stay_numbers(through_csv):
    frame = X[["rooms", "shop", "stars"]]
    model = fit_lightgbm(frame, categorical_feature=["rooms", "shop"]).booster_
    np.testing.assert_array_equal(model.predict(through_csv(frame, model).X), model.predict(frame))


def test_unseen_codes_and_letters_are_not_taken_for_others():
    frame = X[["rooms"]].assign(mark=pd.Categorical(rng.choice(["A", "F"], ROWS)))
    model = fit_lightgbm(frame, categorical_feature=["rooms", "mark"]).booster_
    matched, notes = match_model(pd.DataFrame({"rooms": [1, 9], "mark": ["A", "N"]}), model)
    assert matched["mark"].isna().tolist() == [False, True]
    assert "9 in 'rooms'" in notes[0]
    assert "'N' in 'mark'" in notes[1]


def test_a_model_without_names_takes_columns_by_position(through_csv):
    frame = X[["net size", "rooms"]]
    model = fit_lightgbm(frame.to_numpy()).booster_
    assert list(through_csv(frame.assign(id=range(ROWS)), model).X.columns) == list(frame.columns)
    with pytest.raises(InputError, match="takes 2 column"):
        through_csv(frame.assign(y=y), model)


def test_a_table_that_does_not_fit(saved, load):
    model = load(saved["xgboost.json"][0])
    for frame, message in [
        (X.drop(columns="shop"), "needs the column.*'shop'"),
        (X.assign(rooms="many"), "numbers in 'rooms'"),
        (X.assign(zone="north"), "knows only '01'"),
    ]:
        with pytest.raises(InputError, match=message):
            match_model(frame, model)


def test_the_target_takes_the_classes_of_the_model(through_csv):
    answers = np.where(y > 7, "yes", "no")
    wrapper = fit_lightgbm(X, answers, lightgbm.LGBMClassifier)
    assert through_csv(X.assign(y=answers), wrapper, target="y").y.tolist() == answers.tolist()
    dataset = prepare_dataset(X.assign(y=np.where(y > 7, "good", "bad")), target="y", model=wrapper.booster_)
    assert (dataset.task, dataset.y.tolist()) == ("classification", (y > 7).astype(int).tolist())
    assert "1 = 'good'" in dataset.notes[-1]
    with pytest.raises(InputError, match="model's classes"):
        prepare_dataset(X.assign(y=y), target="y", model=wrapper)
