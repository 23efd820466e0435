"""`regions(..., y=y)`: groups that the data show, and none that only a model or luck does."""

import re

import dask.dataframe as dd
import for_whom
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from page_reading import first_screen

import effectlens as el
from effectlens._cli.main import run


def opposite(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, n), "idle": rng.normal(size=n), "side": rng.integers(0, 2, n)})
    return X, (5 * X["x"] * (2 * X["side"] - 1) + rng.normal(size=n)).rename("y")


@pytest.mark.parametrize("seed", range(3))
def test_opposite_slopes_are_found_from_200_rows(seed):
    X, y = opposite(200, seed)
    found = el.regions(lambda X: 5 * X["x"], X, y=y)
    assert [region.rule for region in found["x"]] == ["side = 0", "side = 1"] and found.p_value("x") < 0.001
    for region, slope in zip(found["x"], (-5, 5), strict=True):
        contrast, length = region.contrast, region.contrast.end - region.contrast.start
        assert contrast.estimate == pytest.approx(slope * length, abs=3 * contrast.std_error)
        assert contrast.model == pytest.approx(5 * length)
    assert [region.rule for region in found["idle"]] == ["all rows"] and found["idle"][0].contrast.p_value


def test_an_overfitted_model_finds_no_groups():
    for seed in range(4):
        X, y, *_ = for_whom.trial(seed, gap=0, rows=1000)
        model = LGBMRegressor(n_estimators=50, min_child_samples=2, verbose=-1).fit(X, y)
        assert len(el.regions(model, X, ["treated"], y=y)["treated"]) == 1


def test_a_group_among_real_columns_is_found_with_intervals_that_cover():
    covered = []
    for seed in range(4):
        X, y, effect, name = for_whom.trial(seed, gap=1)
        found = el.regions(None, X, ["treated"], y=y)["treated"]
        assert found[0].split_features[0] == name
        covered += [
            r.contrast.lower < effect[for_whom.rows_of(r, X)].mean() < r.contrast.upper for r in found
        ]
    assert np.mean(covered) >= 0.75


def test_levels_ratios_and_two_splits():
    rng, n = np.random.default_rng(0), 4000
    X = pd.DataFrame(
        {
            "plan": rng.choice(list("pqr"), n),
            "town": rng.choice(list("uvwz"), n),
            "age": rng.uniform(20, 80, n),
        }
    )
    base = np.exp(X["age"] / 30 + 0.5 * (X["plan"] == "q"))
    y = rng.poisson(base)
    assert el.regions(None, X, ["plan"], y=y)["plan"][0].split_features[0] == "age"
    assert len(el.regions(None, X, ["plan"], y=y, kind="ratio")["plan"]) == 1
    gains = (X["plan"] == "r") * X["town"].isin(["u", "w"]) * (1 + 2 * (X["age"] > 50))
    found = el.regions(None, X, ["plan"], y=gains + rng.normal(size=n), max_depth=2)["plan"]
    assert {"age", "town"} in [set(region.split_features) for region in found]
    assert max(abs(region.contrast.estimate) for region in found) == pytest.approx(3, abs=0.3)


def test_slopes_that_vary_by_cluster_are_no_groups():
    reported = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        shop = np.repeat(np.arange(40), 50)
        X = pd.DataFrame({"x": rng.normal(size=2000), "size": rng.normal(size=40)[shop]})
        y = X["x"] * rng.normal(1, 1, 40)[shop] + rng.normal(size=2000)
        reported.append(len(el.regions(None, X, ["x"], y=y, cluster=shop)["x"]) > 1)
    assert sum(reported) <= 1


def test_by_takes_the_regions_on_any_rows(tmp_path):
    X, y = opposite(600)
    X = X.assign(side=(X["side"] + X["idle"].abs() % 1).astype("float32").mask(X.index % 20 == 0))
    el.regions(None, X, ["x"], y=y, max_depth=1).save(tmp_path / "found.json")
    regions = el.load(tmp_path / "found.json")["x"]
    found = el.contrasts(None, X, ["x"], y=y, by=regions)
    assert found.groups == tuple(region.rule for region in regions)
    for region in regions:
        assert found.contrast("x", group=region.rule).estimate == pytest.approx(region.contrast.estimate)
    for table in (X, dd.from_pandas(X, npartitions=2)):
        curves = el.effects(lambda X: X["x"], table, ["x"], methods="pd", by=regions).curves
        assert [curve.n_rows / 600 for curve in curves] == pytest.approx([region.share for region in regions])
    with pytest.raises(el.InputError, match="overlap"):
        el.effects(lambda X: X["x"], X, by=regions * 2)


def test_too_few_rows_are_refused():
    X, y = opposite(40)
    with pytest.raises(el.InputError, match="too few to split"):
        el.regions(None, X, y=y)


def test_the_command_prints_rules_with_their_numbers(tmp_path, capsys):
    X, y = opposite(400)
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    assert run(f"regions {tmp_path}/t.csv --target y --feature x -o {tmp_path}/r.png".split()) == 0
    printed = capsys.readouterr().out
    assert "side = 1" in printed and "95% interval" in printed and "<0.001" in printed


def test_neither_a_confounding_product_nor_a_negative_amount_makes_groups():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"u": rng.normal(size=1000), "z": rng.integers(0, 2, 1000)})
        X["x"] = X["u"] * X["z"] + rng.normal(size=1000)
        y = X["x"] + 2 * X["u"] * X["z"] + rng.normal(size=1000)
        assert len(el.regions(None, X, ["x"], y=y)["x"]) == 1
        amounts = (np.exp(0.3 * X["x"] + X["z"]) * rng.gamma(9, size=1000)).mask(X.index == 0, -1)
        assert len(el.regions(None, X, ["x"], y=amounts, kind="ratio")["x"]) == 1


def test_a_rule_on_zoned_dates_applies_and_an_untested_feature_says_so():
    X, y = opposite(400)
    days = pd.to_timedelta(X.pop("side") * 400 + X.index % 300, "D")
    X["day"] = (pd.Timestamp("2020-01-01") + days).dt.tz_localize("Europe/Paris")
    regions = el.regions(None, X, ["x"], y=y, max_depth=1)["x"]
    assert len(el.contrasts(None, X, ["x"], y=y, by=regions).groups) == 2
    alone = el.regions(None, X[["x"]], y=y)
    assert np.isnan(alone.p_value("x")) and "nothing was tested" in repr(alone)


def test_the_report_tells_the_clearest_difference_and_a_reversed_sign():
    rng, n = np.random.default_rng(0), 3000
    X = pd.DataFrame(
        {"hour": rng.integers(0, 24, n), "working": rng.integers(0, 2, n), "price": rng.normal(size=n)}
    )
    X["class"] = X["price"] + 0.7 * rng.normal(size=n)

    def demand(X):
        rush, noon = (
            sum(np.exp(-((X["hour"] - peak) ** 2) / 4) for peak in peaks) for peaks in ((8, 17), (12,))
        )
        return 10 + np.where(X["working"], 6 * rush, 4 * noon - 3) - X["price"] + 2 * X["class"]

    report = el.report(demand, X, y=demand(X) + rng.normal(size=n))
    screen = first_screen(page := report.to_html())
    assert (
        report.for_whom.features in (("hour",), ("working",))
        and 'href="#for-whom"' in page
        and 'id="for-whom"' in page
    )
    assert re.search(r"working = 0: .*peak.* 12\b.*working = 1: .*peak.* 8 and 17", screen)
    assert "the rows differ the other way" in screen
