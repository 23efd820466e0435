"""The commands, as a user runs them."""

import io
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import effectlens as el
from effectlens._answers.model.curves import METHODS
from effectlens._cli import commands
from effectlens._cli.main import run

OWN = "data.csv --model model.pkl --allow-pickle"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """data.csv, and a linear model of y on a, b and code."""
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {"a": rng.uniform(-1, 1, n), "b": rng.uniform(-1, 1, n), "code": rng.integers(1, 4, n)}
    )
    frame = frame.round(3).assign(site=rng.choice(["north", "south"], n), w=rng.integers(1, 9, n))
    frame["y"] = (2 * frame["a"] - frame["b"] + rng.normal(0, 0.05, n)).round(3)
    frame.to_csv("data.csv", index=False)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(linear(frame)))
    return frame


def linear(frame):
    return LinearRegression().fit(frame[["a", "b", "code"]], frame["y"])


@pytest.fixture
def command(capsys):
    def call(line, code=0):
        returned = run(line.split())
        printed = capsys.readouterr()
        assert returned == code, printed.err
        return printed

    return call


def process(line, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "effectlens", *line.split()], **pipes | options)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--target y --sep ;", "use --header-row, --sep"),
        ("--target y --drop y", "--drop leaves out the target"),
        ("--pair a a", "--pair takes two different columns"),
        ("--together a", "as in --together a,b"),
        ("--by w --by-edges 5,2", "--by-edges must be"),
    ],
)
def test_errors_name_the_flag(command, flags, advice):
    assert advice in command(f"effects {OWN} {flags}", 2).err


def test_effects_prints_only_csv(command):
    printed = command(f"effects {OWN} --feature a --method pd --grid a -0.5,0,0.5")
    frame = pd.read_csv(io.StringIO(printed.out))
    assert frame["x"].tolist() == [-0.5, 0, 0.5]
    assert np.diff(frame["estimate"]) == pytest.approx(1, abs=0.02)
    assert "which the model does not use" in printed.err


def test_the_flags_reach_the_library(command, table):
    flags = "--pair a b --together a,b --feature code --categorical code --weights w --max-rows 200 --seed 3"
    assert command(f"effects {OWN} {flags} --bins 5 --by b --by-edges -0.5,0.5 -o e.json").out == ""
    expected = el.effects(
        linear(table),
        table,
        ["code", ("a", "b"), el.together("a", "b")],
        by={"b": [-0.5, 0.5]},
        categorical_features=["code"],
        sample_weight=table["w"],
        max_rows=200,
        random_state=3,
        bins=5,
    )
    result = el.load("e.json")
    assert result.curve("code", "pd", group="> 0.5").kind == "category"
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame())


def test_weights_and_a_dropped_group_are_no_features(command):
    command(
        "effects data.csv --target y --weights w --by site --drop site --engine predict --bins 3 -o e.json"
    )
    result = el.load("e.json")
    assert (result.columns, result.groups) == (("a", "b", "code"), ("north", "south"))


def test_the_default_model_shows_dates_through_the_tree_engine(command, table):
    days = pd.date_range("2024-01-01", periods=len(table))
    table[["a"]].assign(day=days, y=np.arange(len(table)) / 10).to_csv("days.csv", index=False)
    command("effects days.csv --target y --feature day --engine tree -o e.json")
    curve = el.load("e.json").curve("day", "pd")
    assert curve.kind == "date" and days[0] < curve.x[0] < curve.x[-1] < days[-1]
    assert curve.slope() == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1), ("bad", "good")])
def test_a_class_is_named_as_the_file_spells_it(command, table, labels):
    table[["a"]].assign(y=np.where(table["a"] > 0, labels[1], labels[0])).to_csv("c.csv", index=False)
    command(
        f"effects c.csv --target y --class {labels[0]} --scale link --engine predict --method pd -o e.json"
    )
    result = el.load("e.json")
    assert result.quantity == "log-odds" and result.curve("a", "pd").slope() < -1


def test_yes_and_no_keep_their_words_and_give_the_numbers_of_true_and_false(command, table):
    def effects(no, yes, flags=""):
        words = table[["a", "b"]].gt(0).map(lambda value: yes if value else no)
        words.assign(c=table["y"]).to_csv("c.csv", index=False)
        command(f"effects c.csv --target b --feature a --method pd --engine tree -o e.json {flags}")
        return el.load("e.json").curves[0]

    plain, worded = effects("false", "true"), effects("いいえ", "はい")
    assert (worded.x.tolist(), worded.output) == (["いいえ", "はい"], "はい")
    assert worded.estimate == pytest.approx(plain.estimate)
    in_words, in_booleans = (effects(*own, "--task regression") for own in (("No", "Yes"), ("false", "true")))
    assert in_words.estimate == pytest.approx(in_booleans.estimate)


def test_fail_on_takes_that_verdict_or_a_worse_one(command, table):
    assert "reliable" in command(f"diagnose {OWN} --target y --feature a --fail-on direction_only").out
    table.assign(y=-table["y"]).to_csv("data.csv", index=False)
    for verdict in ("unreliable", "direction_only"):
        printed = command(
            f"diagnose {OWN} --target y --feature a --fail-on {verdict} --refits 2 -o d.json", 1
        )
        assert "unreliable" in printed.out and "met by 'a'" in printed.err
    # A copy fitted to the opposite target is plainly another model.
    assert any("fit=" in note for note in el.load("d.json").notes)
    table.to_csv("data.csv", index=False)
    command(f"diagnose {OWN} --target y --feature a --refits 2 -o d.json")
    assert el.load("d.json").n_refits == 2


def test_interactions_and_regions_find_opposite_groups(command, table):
    table.assign(y=np.where(table["site"] == "north", 5, -5) * table["a"]).to_csv("data.csv", index=False)
    pairs = pd.read_csv(io.StringIO(command("interactions data.csv --target y --pair a site -o -").out))
    assert pairs.loc[0, ["feature", "feature2"]].tolist() == ["a", "site"]
    printed = command("regions data.csv --target y --feature a --max-depth 1")
    assert "site = north" in printed.out and "Fitted" not in printed.out


def test_a_report_says_where_its_score_comes_from(command, table):
    table.to_csv("data.csv", sep=";", index=False)
    command("report data.csv --target y --feature a --language ja -o fitted.json")
    fitted = el.load("fitted.json")
    assert (fitted.score.held_out, fitted.score.rows, fitted.data_name) == (True, 300, "data.csv")
    page = fitted.to_html()
    assert "セミコロン" in page and "semicolons" not in page and "--sep" not in page
    assert "If these 300 rows trained the model" in command(f"report {OWN} --target y --feature a -o -").out
    table.head(10).to_csv("data.csv", index=False)
    assert "These 10 rows trained the model" in command("report data.csv --target y --feature a -o -").out


def test_a_report_names_a_boosters_classes_in_the_tables_words(command, table):
    lightgbm = pytest.importorskip("lightgbm")
    codes = np.digitize(table["a"] + table["b"], [-0.3, 0.3])
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(table[["a", "b"]], codes)
    model.booster_.save_model("model.txt")
    table.assign(y=np.array(["low", "mid", "top"])[codes]).to_csv("data.csv", index=False)
    command("report data.csv --model model.txt --target y --engine predict -o r.json")
    report = el.load("r.json")
    assert report.diagnosis.effects.curve("a", "pd", output="top").slope() > 0
    assert list(report.diagnosis.reference_explained) == ["low", "mid", "top"]
    assert (report.interactions.outputs, report.model_name) == (("low", "mid", "top"), "lightgbm.Booster")


def test_the_demo_is_in_real_units(command, tmp_path):
    printed = command("demo")
    assert "bmi" in printed.out and "verdict" in printed.out
    assert "What progression depends on" in (tmp_path / "effectlens-demo.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("effects", "Missing argument"),
        ("efects data.csv", "No such command"),
        ("effects absent.csv --target y", "Cannot read absent.csv"),
        ("effects data.csv", "--target"),
        ("effects data.csv --target y --feature sit", "Did you mean 'site'"),
        ("effects data.csv --target y --method shap", "--method"),
        ("effects data.csv --target y --max-rows 0", "--max-rows"),
        ("effects data.csv --target y --by-edges 1", "needs --by"),
        ("effects data.csv --target y --weights a", "negative"),
        ("effects data.csv --target y --weights site", "does not hold numbers"),
        ("effects data.csv --model model.pkl", "--allow-pickle"),
        (f"effects {OWN} --by a --by-edges x", "--by-edges expects"),
        (f"effects {OWN} --method observed", "--target"),
        (f"diagnose {OWN} --refits 3", "--target"),
        (f"diagnose {OWN} --target y --refits 1", "--refits 5"),
        # The table is absent too, so these are refused before it is read.
        ("report absent.csv -o absent/report.html", "does not exist"),
        ("report absent.csv -o report.docx", ".html"),
        ("diagnose absent.csv -o .", "is a folder"),
        ("effects data.csv --target y -o ./data.csv", "own input"),
    ],
)
def test_bad_input_gets_one_message(command, line, cause):
    printed = command(line, 2)
    assert printed.out == ""
    assert printed.err.startswith("Error: ") and printed.err.count("\n") == 1 and cause in printed.err


@pytest.mark.parametrize(("failure", "code"), [(KeyboardInterrupt, 130), (ZeroDivisionError, 2)])
def test_a_run_that_stops_leaves_the_old_file(command, tmp_path, monkeypatch, failure, code):
    def fail(*_):
        raise failure

    (tmp_path / "report.html").write_text("old")
    monkeypatch.delenv("EFFECTLENS_DEBUG", raising=False)
    monkeypatch.setattr(el.Report, "to_html", fail)
    assert "Traceback" not in command(f"report {OWN} --feature a", code).err
    assert (tmp_path / "report.html").read_text() == "old"
    assert sorted(os.listdir()) == ["data.csv", "model.pkl", "report.html"]


def test_a_closed_pipe_is_quiet():
    with process(f"effects {OWN} --method ice") as running:
        running.stdout.close()
        assert b"Error" not in running.stderr.read()
        assert running.wait() == 0


def test_japanese_under_an_ascii_locale(table):
    content = table[["a", "y"]].set_axis(["温度", "収率"], axis=1).to_csv(index=False).encode("cp932")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    line = "effects - --target 収率 --feature 温度 --engine predict --method ale"
    with process(line, stdin=subprocess.PIPE, env=ascii_only) as running:
        out, err = running.communicate(content)
    assert running.returncode == 0, err
    assert out.decode().splitlines()[1].startswith("温度,") and "'収率'" in err.decode()


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from effectlens._cli.main import run; run(['report', '--help']); run(['--version']); "
        "print([name for name in ('numpy', 'pandas', 'jinja2') if name in sys.modules])"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--language" in printed and printed.endswith(f"effectlens {el.__version__}\n[]\n")


def test_every_method_has_its_flag():
    assert (*METHODS, "reference") == commands.METHODS


def test_load_knows_every_result_in_a_new_process(table):
    el.diagnose(linear(table), table, "a").save("d.json")
    code = f"import pickle; print(type(pickle.loads({pickle.dumps(el.load)!r})('d.json')).__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "Diagnosis"


def test_a_spreadsheets_day_numbers_are_pointed_out(command, table):
    table.assign(sold=45_000 + table.index, salary=30_000 + 99 * table.index).to_csv("data.csv", index=False)
    assert "Kept 'sold' as numbers" in command(f"effects {OWN} --feature a").err


def test_a_category_takes_the_order_that_is_typed(command, table):
    sizes = np.array(["small", "big,very", "mid"])[np.arange(len(table)) % 3]
    table.assign(size=sizes).to_csv("c.csv", index=False)
    command("""effects c.csv --target y --feature size --order size small,mid,"big,very" -o e.json""")
    assert list(el.load("e.json").curve("size", "ale").x) == ["small", "mid", "big,very"]
