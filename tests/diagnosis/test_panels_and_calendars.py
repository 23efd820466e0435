"""What a date or a number for very many people must hold fixed, and what it cannot answer itself."""

import numpy as np
import pandas as pd
import pytest
from hard_rows import crossed_table, slope
from scipy.special import expit

import effectlens as el

QUIET = {"n_jobs": 1, "progress": False}


def shop_days(days=730):
    """Promotions fall mostly on weekends, which sell 15 more. A promotion adds 5, and so do 250 days."""
    rng, dates = np.random.default_rng(0), pd.date_range("2022-01-03", periods=days)
    is_weekend = dates.day_of_week >= 5
    X = pd.DataFrame({"date": dates, "promotion": rng.binomial(1, 0.1 + 0.5 * is_weekend)})
    return X, 15 * is_weekend + 5 * X["promotion"] + 0.02 * np.arange(days) + 3 * rng.normal(size=days)


@pytest.mark.parametrize("form", ["as it is", "python dates", "with gaps", "shuffled"])
def test_a_date_holds_its_weekday_fixed(form):
    X, y = shop_days()
    if form == "python dates":
        X["date"] = X["date"].dt.date
    elif form == "with gaps":
        X.loc[::50, "date"] = pd.NaT
    elif form == "shuffled":
        X = X.sample(frac=1, random_state=0)
    found = slope(X.reset_index(drop=True), y[X.index].to_numpy(), "promotion")
    assert found.lower < 5 < found.upper < found.lower + 2.5


def test_a_dates_own_rise_is_that_of_the_same_weekday():
    X, y = shop_days()
    monday, saturday = X["date"][[70, 572]]
    found = el.contrasts(None, X, ["date"], y=y, at={"date": [monday, saturday]}, **QUIET).contrast("date")
    assert found.estimate == pytest.approx(0.02 * 502, abs=2.5)


def test_a_weekend_column_keeps_its_effect_and_the_other_weekdays_stay_held():
    X, y = shop_days()
    weekday, sale = X["date"].dt.day_of_week, np.random.default_rng(1).random(len(X))
    X["weekend"], X["sale"] = (weekday >= 5) * 1, (sale < 0.1 + 0.5 * (weekday == 4)) * 1
    X.loc[::200, "date"] = pd.NaT
    y = y + 10 * (weekday == 4)
    weekend, sale = (slope(X, y, name) for name in ("weekend", "sale"))
    assert weekend.lower < 15 - 10 / 5 < weekend.upper < weekend.lower + 4
    assert sale.lower < 0 < sale.upper < sale.lower + 3


@pytest.mark.parametrize("days", [70, 200, 730])
def test_a_dates_importance_has_its_weekdays(days):
    X, y = shop_days(days)
    effect = 15 * (X["date"].dt.day_of_week >= 5) + 0.02 * np.arange(days)
    found = el.importance(None, X, y=y, **QUIET).entry("date")
    assert found.estimate == pytest.approx(effect.std(), rel=0.2)


def test_a_placeholder_date_leaves_a_season_in_the_dates_curve():
    rng, dates = np.random.default_rng(0), pd.Series(pd.date_range("2021", "2024", periods=3000))
    y, ends = 3 * (dates.dt.month == 12) + rng.normal(size=3000), ["2022-03-15", "2022-12-15"]
    dates[0] = pd.Timestamp("1900-01-01")
    found = el.contrasts(None, dates.to_frame("date"), y=y, at={"date": ends}, **QUIET).contrast("date")
    assert found.estimate == pytest.approx(3, abs=0.5)


def test_the_number_of_absorbed_people_has_no_estimate_of_its_own():
    X, y = crossed_table(np.random.default_rng(0), 1500, 40, 8000)
    found = el.contrasts(None, X, y=y, **QUIET)
    assert found.contrast("user").estimate is None
    assert any("user has too many levels" in note for note in found.notes)


def test_a_feature_that_follows_a_second_number_without_heights_has_no_estimate():
    rng = np.random.default_rng(0)
    X, y = crossed_table(rng, 3000, 2500, 18_000)
    X["z"] = rng.normal(size=len(X))
    found = el.contrasts(None, X, ["x", "z"], y=y + X["z"], per={"x": 1, "z": 1}, **QUIET)
    assert found.contrast("x").estimate is None
    assert found.contrast("z").estimate == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("kind", [int, str])
def test_before_and_after_is_as_precise_as_a_paired_test(kind):
    rng, (person, after) = np.random.default_rng(0), np.divmod(np.arange(600), 2)
    y = 3 * rng.normal(size=300)[person] + 0.2 * after + 0.5 * rng.normal(size=600)
    found = slope(pd.DataFrame({"person": person.astype(kind), "after": after}), y, "after")
    changes = y[1::2] - y[::2]
    assert found.estimate == pytest.approx(changes.mean(), abs=0.01)
    assert found.std_error == pytest.approx(changes.std() / np.sqrt(300), rel=0.2)


def test_absorbed_levels_give_a_difference_of_chances_and_no_odds_ratio():
    rng, customer = np.random.default_rng(0), np.repeat(np.arange(1500), 6)
    own = rng.normal(size=1500)[customer]
    X = pd.DataFrame({"customer": customer, "treated": rng.binomial(1, expit(own))})
    y = rng.binomial(1, expit(own + 0.3 * X["treated"]))
    found = el.contrasts(None, X, ["treated"], y=y, kind="odds_ratio", **QUIET)
    assert found.contrast("treated").estimate is None
    assert any("A difference or a ratio has an estimate" in note for note in found.notes)
    difference = slope(X, y, "treated")
    assert difference.lower < (expit(own + 0.3) - expit(own)).mean() < difference.upper


def test_a_stores_number_gets_the_importance_of_the_stores_and_their_size_only_its_own():
    rng = np.random.default_rng(0)
    store = rng.integers(100, size=4000)
    y, size = rng.normal(size=100)[store] + rng.normal(size=4000), rng.normal(size=100)[store]
    of_number, of_name, of_size = (
        el.importance(None, pd.DataFrame({"c": values}), y=y, **QUIET).entry("c")
        for values in (store, store.astype(str), size)
    )
    assert of_number.estimate == pytest.approx(of_name.estimate, rel=0.1)
    assert of_size.upper < 0.6 < of_number.lower


def test_a_trait_of_shops_with_heights_shows_its_interaction():
    rng = np.random.default_rng(0)
    shop = rng.integers(80, size=4000)
    X = pd.DataFrame({"size": rng.normal(size=80)[shop], "promotion": rng.choice([-1.0, 1.0], 4000)})
    y = X["size"] * X["promotion"] + rng.normal(size=80)[shop] + 0.3 * rng.normal(size=4000)
    size = el.diagnose(lambda rows: 0.01 * rows["promotion"], X, y=y, **QUIET)["size"]
    assert (size.evidence, size.agreement) == ("effect", "differs")
    assert "interaction that the model has missed" in str(size.reason)


def test_over_a_hundred_named_series_are_no_one_long_series():
    rng = np.random.default_rng(0)
    country, heights = np.repeat(np.arange(140), 12), 10 * rng.normal(size=140)
    X = pd.DataFrame({"country": country.astype(str), "year": np.tile(np.arange(12), 140)})
    y = heights[country] + X["year"] + rng.normal(size=(140, 12)).cumsum(axis=1).ravel()
    found = el.importance(None, X, y=y, **QUIET).entry("country")
    assert found.lower > 0.8 * heights.std() and found.p_value < 0.001
