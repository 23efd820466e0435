"""The `contrasts` command."""

import numpy as np
import pandas as pd
import pytest

import effectlens as el
from effectlens._cli.main import run


@pytest.fixture(scope="module")
def houses(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("houses") / "houses.csv"
    table = pd.DataFrame({"area": rng.integers(500, 3000, 600), "heat": rng.choice(["gas", "oil"], 600)})
    table["price"] = 100 * table["area"] + 20_000 * (table["heat"] == "gas") + rng.normal(0, 5000, 600)
    table.assign(street=np.arange(600) // 10).to_csv(path, index=False)
    return ["contrasts", str(path), "--target", "price", "--cluster", "street", "--jobs", "1"]


def test_it_prints_and_saves_the_moves_asked_for(houses, tmp_path, capsys):
    saved = tmp_path / "contrasts.json"
    assert run([*houses, "--per", "area", "100", "--at", "heat", "oil,gas", "-o", str(saved)]) == 0
    found, printed = el.load(saved), capsys.readouterr().out
    assert "per 100" in printed and "gas vs oil" in printed and found.features == ("area", "heat", "street")
    for name, truth in (("area", 10_000), ("heat", 20_000)):
        own = found.contrast(name)
        assert abs(own.estimate - truth) < 3 * own.std_error < 0.1 * truth


def test_a_thousands_separator_is_not_taken_for_two_values(houses, capsys):
    assert run([*houses, "--at", "area", "800,2,000"]) == 2
    assert "write 1000 for 1,000" in capsys.readouterr().err


def test_groups_leave_the_features_in_order_of_importance(tmp_path):
    rng, path, saved = np.random.default_rng(0), tmp_path / "table.csv", tmp_path / "contrasts.json"
    table = pd.DataFrame(rng.normal(size=(400, 3)), columns=["small", "large", "y"])
    table["y"] += table["small"] + 4 * table["large"]
    table.assign(side=rng.choice(["p", "q"], 400)).to_csv(path, index=False)
    assert run(["contrasts", str(path), "--target", "y", "--by", "side", "-o", str(saved)]) == 0
    assert el.load(saved).features == ("large", "small")
