"""Each check fires on the data that it is for, and stays quiet otherwise."""

import numpy as np
import pandas as pd
import pytest
from datasets import correlated, product, small_setup, unit_square
from hypothesis import given, settings
from hypothesis import strategies as st
from page_reading import files, first_screen, words
from sklearn.linear_model import LinearRegression, LogisticRegression

import effectlens as el
from effectlens._cli.destination import explained

N = 3000


def columns_of(**columns):
    X = pd.DataFrame(columns).assign(other=np.random.default_rng(99).normal(size=N))
    return el.diagnose(lambda X: X["other"], X)


def test_independent_columns_of_any_shape_do_not_extrapolate():
    rng = np.random.default_rng(0)
    diagnosis = columns_of(
        skewed=rng.lognormal(0, 2, N),
        counts=rng.poisson(2, N),
        rare=rng.random(N) < 0.03,
        level=rng.choice(list("abcdef"), N),
        zeros=rng.normal(size=N) * (rng.random(N) < 0.1),
        heavy=rng.standard_cauchy(N),
        two_humps=rng.normal(size=N) + 20 * rng.integers(0, 2, N),
    )
    assert all(
        diagnosis[feature].extrapolation < 0.02 and diagnosis[feature].partners == () for feature in diagnosis
    )


def dependent_tables():
    rng = np.random.default_rng(1)
    a, b, c, noise = rng.normal(size=(4, N))
    level = rng.integers(0, 4, N)
    return {
        "parabola": {"a": a, "b": a**2 + 0.2 * noise},
        "circle": {"a": np.cos(9 * a) + 0.05 * b, "b": np.sin(9 * a) + 0.05 * c},
        "sum": {"a": a, "b": b, "c": c, "total": a + b + c + 0.2 * noise},
        "product": {"a": a, "b": b, "both": a * b + 0.1 * noise},
        "nested levels": {"fine": level.astype(str), "coarse": (level // 2).astype(str)},
        "level and number": {"level": level.astype(str), "a": level + 0.2 * noise},
    }


@pytest.mark.parametrize("name", dependent_tables())
def test_dependence_without_correlation_names_its_partners(name):
    table = dependent_tables()[name]
    diagnosis = columns_of(**table)
    for feature in table:
        assert {"dependent", "extrapolation"} <= diagnosis[feature].warnings
        assert set(diagnosis[feature].partners) == set(table) - {feature}
    assert diagnosis["other"].partners == ()


def test_extrapolation_with_unequal_spread_and_bounded_supports():
    rng = np.random.default_rng(2)
    u, group = rng.random(N) + 0.05, rng.integers(0, 2, N)
    cases = [
        (u * rng.normal(size=N), u, lambda grid: np.abs(grid) > 3 * u[:, None]),
        (rng.random(N) + group / 2, group, lambda grid: np.abs(grid - group[:, None] / 2 - 0.5) > 0.5),
    ]
    for x, partner, off_data in cases:
        diagnosis = columns_of(x=x, partner=partner)
        exact = off_data(diagnosis.effects.curve("x", "pd").x).mean()
        assert diagnosis["x"].extrapolation == pytest.approx(exact, abs=0.04)


def test_groups_with_their_own_range_and_slope_are_pointed_out_on_few_rows():
    model, X, y = small_setup("shifted-groups")
    entry = el.diagnose(model, X, y=y)["x1"]
    assert entry.warnings >= {"extrapolation", "heterogeneous"}
    assert (entry.recommended, entry.group_by) == ("ale", "x2")
    assert entry.verdict != "reliable"


def test_a_model_that_misses_an_effect_is_not_called_no_effect():
    X, y = correlated(0, seed=0, n=N, term=np.square)
    entry = el.diagnose(LinearRegression().fit(X, y), X, y=y)["x1"]
    assert (entry.verdict, "model_data_disagree" in entry.warnings) == ("unreliable", True)


@pytest.mark.parametrize(
    ("factor", "verdict"),
    [(1, "reliable"), (0.6, "direction_only"), (2, "direction_only"), (-1, "unreliable")],
)
def test_the_verdict_follows_the_size(factor, verdict):
    X, y = correlated(0, seed=0, n=N)
    entry = el.diagnose(lambda X: factor * X["x1"] - 2 * X["x2"], X, y=y)["x1"]
    assert (entry.verdict, entry.size) == (verdict, pytest.approx(factor, rel=0.06))


@pytest.mark.parametrize(
    ("in_model", "in_data", "noise", "expected"),
    [
        (1, 1, 0.3, ("effect", "agrees", "reliable")),
        # The same number, in rows too noisy to confirm it.
        (1, 1, 9, ("effect", "unknown", "direction_only")),
        # Within the tolerance, but far outside a narrow interval.
        (0.83, 1, 0.3, ("effect", "same_direction", "direction_only")),
        (-1, 1, 0.3, ("effect", "differs", "unreliable")),
        (0, 1, 0.3, ("effect", "differs", "unreliable")),
        (0, 0, 0.3, ("none", "agrees", "no_effect")),
        (1, 0, 0.3, ("none", "differs", "unreliable")),
        (0, 0, 9, ("unclear", "unknown", "unreliable")),
    ],
)
def test_evidence_and_agreement_part_the_data_from_the_model(in_model, in_data, noise, expected):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (1500, 2)), columns=["a", "b"])
    errors = rng.normal(0, noise, len(X))
    y = in_data * X["a"] + X["b"] + errors - LinearRegression().fit(X, errors).predict(X)
    diagnosis = el.diagnose(lambda rows: in_model * rows["a"] + rows["b"], X, "a", y=y)
    entry, (ranked,) = diagnosis["a"], diagnosis.ranking
    assert (entry.evidence, entry.agreement, entry.verdict) == expected
    assert (ranked.evidence, ranked.agreement) == expected[:2]


@pytest.mark.parametrize("scatter", [0, 0.3])
def test_a_member_is_never_no_effect_when_its_group_has_one(scatter):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"minutes": rng.normal(size=N), "other": rng.normal(size=N)})
    X["charge"] = X["minutes"] + scatter * rng.normal(size=N)
    diagnosis = el.diagnose(lambda rows: rows["charge"], X, y=X["charge"] + rng.normal(0, 0.2, N))
    assert (diagnosis["minutes"].evidence, diagnosis["minutes"].verdict) == ("unclear", "unreliable")
    assert diagnosis["other"].verdict == "no_effect"
    (joint,) = (entry for entry in diagnosis.ranking if len(entry.features) == 2)
    assert (joint.evidence, joint.agreement) == ("effect", "agrees")


def test_a_verdict_without_the_data_says_so_wherever_it_is_shown():
    X, _ = correlated(0, seed=0, n=300)
    report = el.report(lambda rows: rows["x1"], X, "x1")
    entry, page = report.diagnosis["x1"], report.to_html()
    assert (entry.evidence, entry.agreement, entry.verdict) == ("unclear", "unknown", "reliable")
    shown = [repr(report), repr(entry), explained(entry), words(page).partition("verdict on")[2][:60]]
    shown += [files(page)["effects.csv"].to_csv(), report.to_frame().to_csv()]
    assert all("model only" in text for text in shown)
    assert "model only" in first_screen(page) and "Unclear" not in first_screen(page)


def test_an_effect_that_the_data_lack_is_unreliable():
    X, y = correlated(0, seed=0, n=N)
    assert el.diagnose(lambda X: X["x1"] - 2 * X["x2"] + X["z2"], X, y=y)["z2"].verdict == "unreliable"


def test_effects_in_the_tail_or_in_being_missing_are_not_overlooked():
    X, y = correlated(0, seed=0, n=N, term=lambda x: 8.0 * (x > 2))
    X.loc[:299, "z1"] = np.nan

    def model(X):
        return 8.0 * (X["x1"] > 2) - 2 * X["x2"] + 3 * X["z1"].isna()

    diagnosis = el.diagnose(model, X, y=y + 3 * X["z1"].isna())
    assert diagnosis["x1"].recommended == "ale"
    assert "no_effect" not in (diagnosis["x1"].verdict, diagnosis["z1"].verdict)


def test_ranks_swap_when_pd_is_shrunk_off_the_data():
    X, _ = correlated(0.99, seed=0, n=N)
    diagnosis = el.diagnose(lambda X: np.clip(X["x1"] - X["x2"], -0.4, 0.4) + 0.5 * X["z1"], X)
    assert [feature for feature in ("x1", "z1", "z2") if "rank_swap" in diagnosis[feature].warnings] == [
        "x1",
        "z1",
    ]
    assert diagnosis["x1"].verdict == "direction_only"


def test_ale_that_depends_on_the_bins_is_flagged():
    X, _ = correlated(0.999, seed=0, n=N)
    entry = el.diagnose(lambda X: np.tanh(30 * (X["x1"] - X["x2"])), X)["x1"]
    assert "bin_sensitive" in entry.warnings
    assert "about 5 per bin" in el.diagnose(product, unit_square())["x"].finding("bin_sensitive").message


def test_several_classes_get_a_verdict_each():
    X, y = correlated(0, seed=0, n=1500)
    y = pd.qcut(y, 3, labels=["low", "mid", "top"])
    diagnosis = el.diagnose(LogisticRegression().fit(X, y), X, y=y)
    assert len(diagnosis.to_frame()) == 15
    assert (
        diagnosis.feature("x2", output="top").slopes["reference"]
        < 0
        < diagnosis.feature("x2", output="low").slopes["pd"]
    )
    assert diagnosis["z1"].verdict == "no_effect"
    noise = [diagnosis.feature(name, output=band) for name in ("z1", "z2", "z3") for band in ("low", "top")]
    assert {entry.verdict for entry in noise} == {"no_effect"}


def test_the_result_ranks_prints_plots_and_survives_a_file(tmp_path):
    X, y = correlated(0.9, seed=0, n=600)
    diagnosis = el.diagnose(LinearRegression().fit(X, y), X, y=y, refits=2)
    assert diagnosis.features[:2] == ("x2", "x1")
    assert diagnosis[0] is diagnosis["x1"]
    assert "verdict" in repr(diagnosis)
    assert "<table" in diagnosis._repr_html_()
    assert len(diagnosis.findings_frame()) == 5 * 11
    assert [ax.get_title() for ax in diagnosis.plot().axes][:2] == ["x2", "x1"]
    diagnosis.save(tmp_path / "d.json")
    assert el.load(tmp_path / "d.json") == diagnosis
    with pytest.raises(el.InputError, match="Did you mean 'x1'"):
        diagnosis["X1"]


@pytest.mark.filterwarnings("error")
@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 10, 45, 300]), st.booleans())
def test_any_table_gets_a_whole_diagnosis(seed, n, constant_model):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.2, rng.choice([np.nan, np.inf], n), rng.normal(size=n)),
            "k": rng.poisson(0.3, n),
            "level": rng.choice(np.array(["a", "b", "c", None]), n, p=[0.9, 0.05, 0.01, 0.04]),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, n), unit="D"),
            "same": 1.0,
            "empty": np.nan,
        }
    )

    def model(X):
        return 3 + (not constant_model) * (np.tanh(X["x"].fillna(0)) + X["k"] * (X["level"] == "a"))

    y = model(X) + rng.normal(size=n) * rng.integers(0, 2)
    diagnosis = el.diagnose(model, X, list(X), y=y, sample_weight=rng.random(n) + 0.01)
    assert diagnosis["same"].verdict == diagnosis["empty"].verdict == "no_effect"
    for entry in diagnosis.entries:
        assert np.isfinite(entry.importance)
        for finding in entry.findings:
            assert (finding.value is None) == (finding.status == "skipped")
            assert "nan" not in finding.message
            assert finding.message.in_language("ja") != finding.message
        assert entry.reason.in_language("ja") != entry.reason
