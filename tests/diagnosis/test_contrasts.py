"""`el.contrasts` against closed forms and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.signal import lfilter
from scipy.special import expit

import effectlens as el

N = 3000


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.fixture
def X(rng):
    a = rng.normal(size=N)
    kind = pd.Categorical(rng.choice(list("pqr"), N, p=[0.3, 0.5, 0.2]))
    return pd.DataFrame({"a": a, "b": 0.6 * a + 0.8 * rng.normal(size=N), "kind": kind})


def line(X):
    return 0.5 * X["a"] - 0.3 * X["b"] + 0.4 * (X["kind"] == "p")


def assert_like(contrast, estimate, error, widest=1.25):
    assert contrast.estimate == pytest.approx(estimate, abs=0.7 * error)
    assert 0.9 < contrast.std_error / error < widest


def test_the_usual_moves_of_a_known_function(X):
    found = el.contrasts(line, X)
    a = found.contrast("a")
    assert (a.start, a.end) == pytest.approx(X["a"].quantile([0.05, 0.95]).tolist(), abs=0.01)
    assert (a.model, a.estimate, a.lower) == (pytest.approx(0.5 * (a.end - a.start)), None, None)
    levels = [found.contrast("kind", to=level) for level in "pr"]
    assert [(own.start, own.model) for own in levels] == [("q", pytest.approx(0.4)), ("q", 0)]


def test_chosen_values_and_steps(X):
    found = el.contrasts(lambda X: X["a"] ** 2 + 3 * X["b"], X, at={"a": [1, -0.5, 2]}, per={"b": 0.1})
    assert [found.contrast("a", to=end).model for end in (-0.5, 2)] == pytest.approx([-0.75, 3])
    assert found.contrast("b").model == pytest.approx(0.3)


def test_a_linear_truth_is_known_about_as_well_as_by_regression(X, rng):
    y = line(X) + rng.normal(size=N)
    theirs = smf.ols("y ~ a + b + C(kind, Treatment('q'))", X.assign(y=y)).fit()
    ours = el.contrasts(None, X, y=y, per={"a": 1})
    assert_like(ours.contrast("a"), theirs.params["a"], theirs.bse["a"])
    assert_like(ours.contrast("kind", to="p"), theirs.params.iloc[1], theirs.bse.iloc[1], 1.1)
    assert ours.contrast("a").model is None


@pytest.mark.parametrize("kind", ["ratio", "odds_ratio"])
def test_ratios_equal_a_glms(X, rng, kind):
    family = sm.families.Poisson() if kind == "ratio" else sm.families.Binomial()
    mean = family.link.inverse(line(X))
    widths = []
    for _ in range(5):
        y = rng.poisson(mean) if kind == "ratio" else (rng.random(N) < mean) * 1
        theirs = smf.glm("y ~ a + b + C(kind, Treatment('q'))", X.assign(y=y), family=family).fit()
        found = el.contrasts(lambda X: family.link.inverse(line(X)), X, y=y, kind=kind, at={"a": [-1, 1]})
        level, error = found.contrast("kind", to="p"), theirs.bse.iloc[1]
        assert np.log(level.estimate) == pytest.approx(theirs.params.iloc[1], abs=0.7 * error)
        widths.append(level.std_error / level.estimate / error)
    # Now and then, nearby rows hint at a bias by luck.
    assert 0.95 < min(widths) <= sorted(widths)[-2] < 1.25
    assert (level.model, found.contrast("a").model) == pytest.approx(np.exp([0.4, 1]))
    assert level.lower * level.upper == pytest.approx(level.estimate**2)


def test_robustness_is_cinelli_and_hazletts_for_a_linear_truth(X, rng):
    X = X.assign(kind=X["kind"] == "p")
    y = 0.5 * X["a"] + 0.4 * X["kind"] + rng.normal(size=N)
    theirs = smf.ols("y ~ kind + a + b", X.assign(y=y)).fit()
    f = theirs.tvalues.iloc[1] / np.sqrt(theirs.df_resid)
    ours = el.contrasts(None, X, "kind", y=y).contrast("kind")
    assert ours.robustness == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2, rel=0.05)


def test_the_level_sets_the_interval_and_agrees_with_the_p_value(X, rng):
    y = 0.03 * X["a"] + rng.normal(size=N)
    usual = el.contrasts(None, X, "a", y=y).contrast("a")
    touching = el.contrasts(None, X, "a", y=y, level=1 - usual.p_value).contrast("a")
    assert touching.estimate == usual.estimate
    assert min(abs(touching.lower), abs(touching.upper)) == pytest.approx(0, abs=1e-6)


def test_groups_and_their_difference(X, rng):
    def truth(X):
        return X["a"] * np.where(X["kind"] == "p", 2, 1)

    found = el.contrasts(truth, X, "a", y=truth(X) + rng.normal(size=N), by="kind", per={"a": 1})
    for group, slope in (("p", 2), ("q", 1), (("q", "p"), 1), (("p", "r"), -1)):
        own = found.contrast("a", group=group)
        assert own.model == pytest.approx(slope)
        assert abs(own.estimate - slope) < 3 * own.std_error < 0.25


def test_a_curve_that_turns_gets_a_contrast_for_each_leg(X, rng):
    found = el.contrasts(None, X, "a", y=X["a"] ** 2 + rng.normal(size=N))
    down, up = (entry for entry in found.entries if entry.move == "leg")
    assert down.end == up.start == pytest.approx(0, abs=0.4)
    for leg in (down, up):
        assert leg.estimate == pytest.approx(leg.end**2 - leg.start**2, abs=3 * leg.std_error)


def test_values_too_close_to_show_a_jump_get_a_note(X, rng):
    y = (X["a"] > 0) + rng.normal(size=N)
    close, apart = (el.contrasts(None, X, "a", y=y, at={"a": [-gap, gap]}) for gap in (0.05, 1))
    assert "miss most of a jump" in close.notes[0] and not apart.notes
    assert apart.contrast("a").estimate == pytest.approx(1, abs=3 * apart.contrast("a").std_error)


def test_missing_is_set_against_present(X, rng):
    X["a"] = X["a"].mask(rng.random(N) < 0.2)
    found = el.contrasts(lambda X: X["a"].fillna(2), X, "a", y=X["a"].fillna(2) + rng.normal(size=N))
    own = found.contrast("a", to="missing")
    assert own.model == pytest.approx(2 - X["a"].mean())
    assert abs(own.estimate - own.model) < 3 * own.std_error < 0.25


def test_rows_without_a_target_are_counted_in_a_note(X):
    found = el.contrasts(None, X, "a", y=line(X).mask(np.arange(N) < 70), per={"a": 1})
    assert found.notes == ("Rows without a target are left out of the data's estimates: 70.",)
    assert found.contrast("a").estimate == pytest.approx(0.5, abs=0.01)


def test_dates_go_by_days(X, rng):
    days = rng.integers(0, 1000, N)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    found = el.contrasts(None, X, "day", y=days / 100 + rng.normal(size=N), per={"day": "30 days"})
    assert found.contrast("day").estimate == pytest.approx(0.3, abs=0.01)


def test_duplicates_get_a_wide_interval_each_and_a_tight_one_together(X, rng):
    X["b"] = 2 * X["a"]
    found = el.contrasts(None, X, y=X["a"] + rng.normal(size=N))
    a = found.contrast("a")
    assert a.lower < 0 and a.upper > a.end - a.start
    joint = found.contrast(a.together)
    assert set(a.together.members) == {"a", "b"}
    assert abs(joint.estimate - (a.end - a.start)) < 3 * joint.std_error < 0.35


@pytest.mark.parametrize(
    ("restate", "is_noted"),
    [
        (lambda y: np.exp(-y), True),
        (lambda y: y.round(1), True),
        (lambda y: y + np.sin(np.arange(N)), False),
        (lambda y: y.where(np.arange(N) % 2 == 0), False),
    ],
)
def test_a_column_that_restates_the_target_gets_a_note(X, rng, restate, is_noted):
    y = X["a"] + rng.normal(size=N)
    notes = el.contrasts(None, X.assign(late=restate(y)), "a", y=y).notes
    assert any("almost exactly from late" in note for note in notes) == is_noted


@pytest.mark.parametrize(("rows", "log_ratio"), [(60, -4.6), (60, -6), (5, -4), (60, 4)])
def test_a_small_level_with_a_far_rate_gets_the_ratio_of_a_poisson_regression(X, rng, rows, log_ratio):
    X = X[["a"]].assign(flag=(np.arange(N) < rows) * 1)
    y = rng.poisson(np.exp(5 + 0.5 * X["a"] + log_ratio * X["flag"]))
    theirs = smf.poisson("y ~ a + flag", X.assign(y=y)).fit(disp=False)
    found = el.contrasts(None, X, "flag", y=y, kind="ratio").contrast("flag")
    assert abs(np.log(found.estimate) - theirs.params["flag"]) < theirs.bse["flag"]


def test_clusters_give_the_sandwich_of_a_regression(rng):
    shop = np.repeat(np.arange(100), 20)
    X = pd.DataFrame({"flag": rng.integers(0, 2, 100)[shop], "a": rng.normal(size=2000)})
    y = X["flag"] + X["a"] + rng.normal(size=100)[shop] + rng.normal(size=2000)
    theirs = smf.ols("y ~ flag + a", X.assign(y=y)).fit(cov_type="cluster", cov_kwds={"groups": shop})
    found = el.contrasts(None, X.assign(shop=shop), y=y, cluster="shop")
    assert set(found.features) == {"flag", "a", "shop"}
    assert_like(found.contrast("flag"), theirs.params["flag"], theirs.bse["flag"])


def test_rows_that_run_in_time_are_noticed_and_time_widens_the_interval(rng):
    a, noise = lfilter([0.44], [1, -0.9], rng.normal(size=(2, N)))
    X = pd.DataFrame({"a": a})
    finding = el.diagnose(lambda X: X["a"], X, y=a + noise)["a"].finding("rows_not_independent")
    assert finding.status == "warning" and "time=" in finding.message
    plain, timed = (el.contrasts(None, X, y=a + noise, per={"a": 1}, time=t) for t in (None, np.arange(N)))
    assert finding.message in plain.notes and not timed.notes
    # The long-run variance of a slope between two such series.
    assert timed.contrast("a").std_error == pytest.approx(np.sqrt(1.81 / 0.19 / N), rel=0.45)


def test_copies_of_rows_add_no_evidence(X, rng):
    X, y = X[:600], line(X[:600]) + rng.normal(size=600)
    once, thrice = (el.contrasts(None, pd.concat([X] * k), "a", y=np.tile(y, k)) for k in (1, 3))
    assert thrice.contrast("a").std_error == pytest.approx(once.contrast("a").std_error, rel=0.25)
    assert any("cluster=" in note for note in thrice.notes) and not once.notes


def test_a_sample_keeps_every_rare_event(rng):
    X = pd.DataFrame({"flag": rng.integers(0, 2, 60_000), "a": rng.normal(size=60_000)})
    y = (rng.random(len(X)) < expit(X["flag"] - 6)) * 1
    whole, sampled = (el.contrasts(None, X, "flag", y=y, max_rows=n).contrast("flag") for n in (None, 5000))
    assert_like(sampled, whole.estimate, whole.std_error)


def test_it_is_repeatable_and_ignores_units(X, rng):
    y = line(X) + rng.normal(size=N)
    first, second = (el.contrasts(None, X, y=y, n_jobs=jobs).to_frame() for jobs in (1, 2))
    pd.testing.assert_frame_equal(first, second)
    scaled = el.contrasts(None, X.assign(a=1e6 * X["a"] + 5), y=1000 * y + 7).to_frame()
    np.testing.assert_allclose(scaled[["lower", "upper"]] / 1000, first[["lower", "upper"]], atol=0.01)


def test_the_reference_curve_of_effects_rises_by_the_contrast(X, rng):
    y = line(X) + rng.normal(size=N)
    curve = el.effects(line, X, "a", methods="reference", y=y).curve("a", "reference")
    own = el.contrasts(None, X, "a", y=y, at={"a": curve.x[[4, -5]]}).contrast("a")
    assert own.estimate == pytest.approx(curve.estimate[-5] - curve.estimate[4], abs=1e-6)
    assert (curve.simultaneous_upper > curve.estimate + 1.96 * curve.std_error).all()


def test_a_saved_result_prints_the_same_table(X, rng, tmp_path):
    found = el.contrasts(line, X, ["a", "b"], y=line(X) + rng.normal(size=N), by="kind")
    found.save(tmp_path / "contrasts.json")
    assert repr(el.load(tmp_path / "contrasts.json")) == repr(found)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"at": {"a": [0]}}, "two or more different values"),
        ({"at": {"a": [0, 50]}}, "say nothing of 50"),
        ({"at": {"kind": ["p", "z"]}}, "'z'"),
        ({"at": {"typo": [0, 1]}}, "typo"),
        ({"features": "b", "per": {"a": 1}}, "not among the features"),
        ({"per": {"kind": 1}}, "no step"),
        ({"per": {"a": 0}}, "other than 0"),
        ({"kind": "odds_ratio"}, "Odds need classes or shares"),
        ({"kind": "percent"}, "percent"),
        ({"level": 95}, "between 0 and 1"),
        ({"features": [("a", "b")]}, "use by="),
        ({"cluster": np.arange(5)}, "cluster"),
        ({"model": None}, "y"),
    ],
)
def test_bad_input_names_its_cause(X, options, cause):
    with pytest.raises(el.InputError, match=cause):
        el.contrasts(**{"model": line, "X": X} | options)


@pytest.mark.parametrize("ends", [None, [0.3, 1.5], [1, 8]])
def test_a_slope_is_that_of_least_squares_on_the_rows_between_its_ends(ends):
    X = pd.DataFrame({"x": np.random.default_rng(0).lognormal(0, 0.8, 3000)})
    found = el.contrasts(lambda X: np.log(X["x"]), X, per={"x": 1}, at=ends and {"x": ends}).contrast("x")
    x = X["x"][X["x"].between(found.start, found.end)]
    assert found.model == pytest.approx(np.polyfit(x, np.log(x), 1)[0], rel=0.01)
