"""`effectlens benchmark`."""

import datasets
import pandas as pd
import pytest

import effectlens as el
from effectlens._cli.main import run


def test_the_list_names_every_scenario_and_model(capsys):
    assert run(["benchmark", "--list"]) == 0
    names = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line.startswith(" ")}
    assert names == {*el.benchmark.SCENARIOS, *el.benchmark.MODELS}


def test_a_scenario_prints_four_decimals_and_writes_a_row_per_model_and_rho(tmp_path, capsys):
    flags = ["--models", "linear,true-function", "--seeds", "1", "--rho", "0.3,0.9", "--jobs", "2"]
    assert (
        run(["benchmark", *flags, "--resume", str(tmp_path / "runs"), "-o", str(tmp_path / "out.csv")]) == 0
    )
    frame, printed = pd.read_csv(tmp_path / "out.csv"), capsys.readouterr().out
    assert frame[["model", "rho"]].to_numpy().tolist() == [
        [model, rho] for model in ("linear", "true-function") for rho in (0.3, 0.9)
    ]
    for column in ("pd_slope", "extrapolation", "reference_slope", "observational_slope"):
        assert all(f"{value:.4f}" in printed for value in frame[column])
    assert len(list((tmp_path / "runs").iterdir())) == 2


def test_a_data_file_is_rehearsed(tmp_path, capsys):
    X, y = datasets.correlated(0.95, 0, n=600)
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    flags = ["--data", str(tmp_path / "data.csv"), "--target", "y", "--feature", "x2", "--refits", "2"]
    assert run(["benchmark", *flags, "-o", str(tmp_path / "out.json")]) == 0
    result = el.load(tmp_path / "out.json")
    assert 0.3 < result.recovery("x2", "pd") < result.recovery("x2", "ale") < 1.2
    assert f"{result.recovery('x2', 'pd'):.2f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sin"], "Did you mean 'sine'"),
        (["--model", "linear"], "--model needs --data"),
        (["--seed", "3"], "--seed needs --data"),
        (["sine", "--data", "data.csv"], "A scenario does not go with --data"),
        (["--data", "data.csv"], "needs --target"),
        (["sine", "--list"], "does not go with --list"),
        (["--rho", "high"], "--rho"),
        (["-o", "out.txt"], "Cannot tell the format"),
    ],
)
def test_bad_input_exits_with_one_message(arguments, words, capsys):
    assert run(["benchmark", *arguments]) == 2
    printed = capsys.readouterr()
    assert words in printed.err and not printed.out
