"""The command line reaches what the options do."""

import pickle
import re
import shlex

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import effectlens as el
from effectlens._cli import options
from effectlens._cli.main import run
from effectlens._models.transforms import TRANSFORMS

random, ROWS = np.random.default_rng(0), 1500
X = pd.DataFrame({"x": random.standard_normal(ROWS).round(2), "hour": random.integers(0, 24, ROWS)})
YEARS, GRADE = (0.3 * np.exp(-0.4 * X.x)).round(3), random.integers(0, 3, ROWS)
POLICIES = X.assign(
    years=YEARS + random.random(ROWS), price=np.exp(5 + 0.4 * X.x + random.normal(0, 0.2, ROWS))
)
POLICIES["claims"] = random.poisson(POLICIES.years * np.exp(0.5 * X.x))
BUILT = X.assign(x2=X.x**2, sin=np.sin(X.hour * np.pi / 12), g_b=GRADE == 1, g_c=GRADE == 2)
BUILT["income"] = np.where(random.random(ROWS) < 0.1, -999, random.integers(0, 50, ROWS))
BUILT["y"] = BUILT.eval("x - x2 + 2 * g_b + 5 * g_c") + BUILT.sin + random.normal(0, 0.3, ROWS)
DECLARED = "--derive x2 x^2 --derive sin 'sin(2*pi*hour/24)' --one-hot g 'g_*' --missing-code income -999"
OPTIONS = {
    "derived": {"x2": "x^2", "sin": "sin(2*pi*hour/24)"},
    "one_hot": {"g": ["g_b", "g_c"]},
    "missing": {"income": -999},
}
LINEAR = LinearRegression().fit(BUILT.drop(columns=["hour", "y"]), BUILT.y)
SAVED = "--model model.pkl --allow-pickle"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line, table, model=LINEAR, code=0):
        table.to_csv("data.csv", index=False)
        (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
        name, *flags = shlex.split(line)
        returned = run([name, "data.csv", *flags, "-o", "out.json"])
        printed = capsys.readouterr().err
        assert returned == code, printed
        return (None if code else el.load("out.json")), " ".join(printed.split())

    return call


def test_the_choices_are_the_transforms():
    assert tuple(TRANSFORMS) == options.TRANSFORMS


def test_its_own_model_fits_rates(command):
    table = POLICIES.drop(columns="price")
    found, notes = command("contrasts --target claims --exposure years --per x 1 --kind ratio", table)
    ratio = found.contrast("x")
    assert found.quantity == "rate" and "years" not in {own.feature for own in found.entries}
    assert ratio.lower < np.exp(0.5) < ratio.upper and ratio.model == pytest.approx(np.exp(0.5), rel=0.1)
    assert "Poisson loss" in notes and "deviance" in notes
    assert "Poisson loss" in command("effects --target claims --task regression --feature x", table)[1]


def test_its_own_model_fits_logs(command):
    line = "contrasts --target price --target-transform log --at x 0,1 --feature x"
    found, notes = command(line, POLICIES[["x", "hour", "price"]])
    money = found.contrast("x")
    assert money.lower < np.exp(5.4) - np.exp(5) < money.upper and "median" in notes
    assert money.model == pytest.approx(money.estimate, rel=0.15)


@pytest.mark.parametrize("lacking", [[], ["x2", "sin"]])
def test_engineered_columns_give_what_the_options_give(command, lacking):
    found, notes = command(f"effects {SAVED} --target y {DECLARED}", BUILT.drop(columns=lacking))
    expected = el.effects(LINEAR, BUILT, **OPTIONS)
    assert found.features == expected.features and "Left out" not in notes
    for own, other in zip(found.curves, expected.curves, strict=True):
        assert own.estimate == pytest.approx(other.estimate) and own.missing == pytest.approx(other.missing)


def test_a_set_of_dummies_is_a_feature_to_every_flag(command):
    model = f"{SAVED} --drop y {DECLARED}"
    found, _ = command(f"contrasts {model} --at g g_b,g_c --feature g", BUILT)
    assert found.contrast("g").model == pytest.approx(3, abs=0.1)
    found, _ = command(f"effects {model} --by g --order g 'g_c,g_b,(baseline)'", BUILT)
    assert found.groups == ("g_c", "g_b", "(baseline)") and "g" not in found.features
    assert set(command(f"effects {model} --by hour", BUILT)[0].features) == {"x", "g", "income"}
    changed = command(f"what-if {model} --row 0 --set g g_c --set x 1", BUILT)[0].predictions["changed"]
    assert changed[0] == pytest.approx(BUILT.sin[0] + 5, abs=0.1)


def test_the_flags_that_notes_show_can_be_pasted(command):
    notes = command("effects --target y --method marginal", BUILT)[1]
    flags = re.findall(r"pass (--.*?)\.(?: |$)", notes)
    assert len(flags) == 4
    found, notes = command(f"effects --target y --method marginal {' '.join(flags)}", BUILT)
    assert set(found.features) == {"x", "hour", "g", "income"} and "pass --" not in notes


def test_saved_models_are_compared_on_their_variables(command):
    trees = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(
        BUILT[["x", "hour", "g_b", "g_c"]], BUILT.y
    )
    trees.booster_.save_model("trees.txt")
    found, _ = command(f"compare {SAVED} --model trees.txt --drop y {DECLARED}", BUILT.drop(columns="x2"))
    assert set(found.disagreement.keys()) == {"x", "hour", "g", "income"}


def test_a_column_that_the_model_drops_need_not_be_in_the_file(command):
    columns = make_column_transformer(("passthrough", ["x"]))
    model = make_pipeline(columns, LinearRegression()).fit(X, 2 * X.x)
    assert command(f"effects {SAVED}", X[["x"]], model)[0].curve("x", "pd").slope() == pytest.approx(2)


def test_times_and_events(command):
    life = random.exponential(np.exp(-0.8 * X.x))
    table = X.assign(time=np.minimum(life, 1), died=np.where(life < 1, "yes", "no"))
    model = xgboost.XGBRegressor(objective="survival:cox", max_depth=1, n_estimators=30)
    model.fit(X, np.where(life < 1, life, -1))
    report, _ = command(f"report {SAVED} --target time --event died --feature x", table, model)
    assert report.score.metrics["concordance"] > 0.65 and report.diagnosis["x"].model_only
    assert "no survival function" in command(f"effects {SAVED} --survival-at 1", table, model, code=2)[1]


@pytest.mark.parametrize(
    ("flags", "change", "cause"),
    [
        ("--exposure hour", {"hour": 0}, "exposure is 0 at row"),
        ("--exposure y", {}, "is the target"),
        ("--exposure huor", {}, "Did you mean 'hour'"),
        ("--exposure x2 --task classification", {}, "not for classes"),
        ("--target-transform log", {"y": 0}, "0 at row 7, which has no log. For one with zeros"),
        ("--derive x2 x^2", {"x2": 9}, "--derive does not reproduce 'x2' in 1 row(s). At row 7"),
        ("--derive new y*2", {}, "names the target"),
        ("--derive new 'open(x)'", {}, "not arithmetic"),
        ("--derive x2 x^2 --derive x2 x*x", {}, "twice"),
        ("--derive new x^3 --feature new", {}, "Ask for 'x'"),
        ("--one-hot g g_b,g_c", {"g_b": True, "g_c": True}, "are 1 together at row 7"),
        ("--one-hot g 'h_*'", {}, "Unknown --one-hot"),
        ("--missing-code income many", {}, "expected a number"),
        ("--event g_b", {}, "no --model"),
        (f"{SAVED} --event hour", {}, "Expected 1 for an event"),
    ],
)
def test_bad_input_is_named(command, flags, change, cause):
    table = BUILT[:40].assign(y=1 + BUILT.y.abs())
    table.loc[7, list(change)] = list(change.values())
    assert cause in command(f"effects --target y {flags}", table, code=2)[1]
