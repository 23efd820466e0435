"""What the figures draw. Artists are found by their labels, such as "_pd" and "_interval"."""

import io
import logging
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import datasets
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import effectlens as el
from effectlens._messages import catalogue
from effectlens._plots import text as plot_text
from effectlens._plots.figure import add_footer, panel_grid
from effectlens._plots.panel import draw_panel
from effectlens._plots.svg import to_svg

pytestmark = pytest.mark.filterwarnings("error")
ALL = ("pd", "ice", "ale", "marginal", "observed")


def drawn(ax, label):
    return [artist for artist in ax.get_children() if artist.get_label() == f"_{label}"]


def heights(ax, label):
    (line,) = drawn(ax, label)
    return line.get_ydata()


def ice_lines(ax):
    (lines,) = drawn(ax, "individual")
    return np.array([path.vertices[:, 1] for path in lines.get_paths()])


def words(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text) if text.get_text() and text.get_visible()]


def x_labels(ax):
    return [label.get_text() for label in ax.get_xticklabels()]


def panel(result, *args, **options):
    (ax,) = result.plot(*args, **options).axes
    return ax


def of_column(values, f=lambda x: x, name="x", **options):
    X = pd.DataFrame({name: values, "z": np.random.default_rng(1).random(len(values))})
    return el.effects(lambda X: np.asarray(f(X[name]), float) + X["z"], X, [name], **options)


@pytest.fixture(scope="module")
def square():
    X = datasets.unit_square()
    y = (datasets.product(X) + 100).rename("price")
    return el.effects(lambda X: datasets.product(X) + 100, X, y=y, methods=ALL, ice_rows=30)


@pytest.fixture(scope="module")
def classes():
    X = datasets.unit_square()
    y = pd.Series(np.array(["low", "mid", "top"])[(X["x"] * 3).astype(int)], name="grade")
    return el.effects(LogisticRegression().fit(X, y), X, y=y, methods=("pd", "ice"), ice_rows=20)


def test_without_ale_curves_keep_their_level(square):
    ax = panel(square, "x", methods=["pd", "marginal", "observed"])
    for method in ("pd", "marginal", "observed"):
        assert_allclose(heights(ax, method), square.curve("x", method).estimate)
    assert ax.get_ylabel() == "Predicted price"


@pytest.mark.parametrize("seed", range(4))
def test_curves_of_one_linear_effect_coincide_however_skewed_the_rows(seed):
    x = np.random.default_rng(seed).lognormal(0, 1, 400)
    result = el.effects(lambda X: 50 + 3 * X[:, 0], x[:, None], methods=("pd", "ale", "marginal"))
    ax = panel(result)
    lines = [drawn(ax, method)[0].get_xydata() for method in result.methods]
    zeros = np.concatenate([line[:, 0] - line[:, 1] / 3 for line in lines])
    assert np.ptp(zeros) < 1e-9
    assert zeros[0] == pytest.approx(x.clip(*np.percentile(x, [5, 95])).mean(), rel=0.05)
    assert "centred" in ax.get_ylabel()


def test_ale_alone_is_drawn_as_computed(square):
    assert_allclose(heights(panel(square, "x", methods="ale"), "ale"), square.curve("x", "ale").estimate)


@pytest.mark.parametrize(("methods", "error"), [(["pd"], "std_error"), (["pd", "ale"], "centered_error")])
def test_the_band_matches_the_centring(square, methods, error):
    curve = square.curve("x", "pd")
    outline = drawn(panel(square, "x", methods=methods), "interval")[0].get_paths()[0].vertices
    widths = [np.ptp(outline[outline[:, 0] == x, 1]) for x in curve.x]
    assert_allclose(widths, 2 * 1.96 * getattr(curve, error), rtol=1e-4, atol=1e-12)


def test_ice_views(square):
    rows = square.curve("x", "ice").individual
    assert_allclose(ice_lines(panel(square, "x", methods="ice", ice="raw")), rows)
    for spelling in ("centered", "centred"):
        ax = panel(square, "x", methods="ice", ice=spelling)
        assert_allclose(ice_lines(ax), rows - rows[:, :1], atol=1e-12)
        assert "change from the first point" in ax.get_ylabel()
    ax = panel(square, "x", methods="ice", ice="derivative")
    z = datasets.unit_square()["z"].to_numpy()[square.curve("x", "ice").rows]
    assert_allclose(ice_lines(ax)[:, 5], 1 + z)
    assert "slope" in ax.get_ylabel()


def test_centred_ice_leaves_pd_at_its_level(square):
    ax = panel(square, "x", methods=["pd", "ice"])
    assert_allclose(heights(ax, "pd"), square.curve("x", "pd").estimate)
    assert_allclose(ice_lines(ax)[:, 0], heights(ax, "pd")[0])


def test_a_transformed_curve_is_not_called_a_prediction(square):
    curve = square.curve("x", "pd")
    assert "change from" in panel(curve.centered()).get_ylabel()
    assert "slope per unit" in panel(curve.derivative()).get_ylabel()


def test_groups_keep_their_gap_and_mark_where_they_have_no_data():
    X = datasets.unit_square().assign(g=np.arange(200) % 2)
    X["x"] += X["g"] / 2
    result = el.effects(lambda X: X["x"] + 10 * X["g"], X, "x", by="g", methods=("pd", "ale", "ice"))
    ax = panel(result)
    for method in ("pd", "ale"):
        for group, line in enumerate(drawn(ax, method)):
            backed = result.curve("x", method, group=group).supported
            assert not backed.all()
            assert_allclose(line.get_ydata(), np.where(backed, line.get_xdata() + 10 * group, np.nan))
    assert len({line.get_marker() for line in drawn(ax, "pd")}) == 2
    assert len(drawn(ax, "unsupported")) == 4 and len(drawn(ax, "unsupported_individual")) == 2
    assert {"g: 0", "g: 1", "No data here"} <= set(words(ax.figure))
    assert "ALE shifted" in ax.get_ylabel()


def test_classes_are_named(classes):
    ax = panel(classes, "x", methods="pd")
    assert_allclose(sum(line.get_ydata() for line in drawn(ax, "pd")), 1)
    assert {"Class: low", "Class: mid", "Class: top"} <= set(words(ax.figure))
    labels = [ax.get_ylabel().replace("\n", " ") for ax in classes.plot("x").axes]
    assert labels == [f"Probability of grade = {name}" for name in classes.outputs]


def test_a_probability_axis_stays_between_0_and_1(classes):
    for ax in classes.plot().axes:
        assert ax.get_yticks().min() >= 0 and ax.get_yticks().max() <= 1 + 1e-9


def test_targets_get_their_own_panels_and_scales():
    X = datasets.unit_square()
    result = el.effects(lambda X: np.column_stack([X["x"], 1000 * X["x"]]), X, "x")
    small, large = result.plot().axes
    assert small.get_ylabel() != large.get_ylabel()
    assert np.ptp(large.get_ylim()) == pytest.approx(1000 * np.ptp(small.get_ylim()))


def test_missing_has_a_marker_on_the_curves_centring():
    x = np.where(np.arange(200) % 5, np.linspace(0, 1, 200), np.nan)
    ax = panel(of_column(x, lambda x: x.fillna(3)))
    (marker,), (line,) = drawn(ax, "missing"), drawn(ax, "pd")
    assert marker.get_ydata()[0] - line.get_ydata()[0] == pytest.approx(3 - line.get_xdata()[0])
    assert 1 < marker.get_xdata()[0] < ax.get_xlim()[1] and marker.get_ydata()[0] < ax.get_ylim()[1]
    assert ax.get_xticks().max() <= 1 and "(missing)" in words(ax.figure)


def test_ordered_levels_keep_their_order_and_counts():
    levels = pd.Categorical(["low"] * 40 + ["mid"] * 20 + ["high", None] * 10, ["low", "mid", "high"], True)
    ax = panel(of_column(levels, lambda x: x.cat.codes))
    assert x_labels(ax) == ["low", "mid", "high", "(missing)"]
    tops = drawn(ax, "distribution")[0].get_path().vertices[1::5, 1]
    assert_allclose(tops / tops[0], [1, 0.5, 0.25, 0.25])


def test_a_hundred_levels_are_sorted_and_all_named():
    ax = panel(of_column([f"n{i % 100}" for i in range(300)], lambda x: -x.str[1:].astype(int), methods="pd"))
    assert x_labels(ax) == [f"n{i}" for i in range(99, -1, -1)]
    assert_allclose(np.diff(heights(ax, "pd")), 1)
    ax.figure.draw_without_rendering()
    assert np.diff([label.get_window_extent().x0 for label in ax.get_xticklabels()]).min() > 9


@pytest.mark.parametrize(
    ("values", "f", "expected"),
    [
        (np.arange(50) % 2 == 0, lambda x: x, {"False", "True"}),
        (np.arange(50) % 2, lambda x: x, {"0", "1"}),
        (np.arange(1990, 2024), lambda x: x, {"2000", "2010"}),
        (pd.date_range("2020-01-01", "2026-01-01", 60), lambda x: x.dt.year, {"2022", "2024"}),
        (pd.date_range("2020-01-01", periods=13, freq="h"), lambda x: x.dt.hour, {"06:00"}),
        (pd.to_timedelta(np.arange(60) * 10, "min"), lambda x: x.dt.seconds, {"x (hours)", "8"}),
        (np.full(50, 7.5), lambda x: x, {"7.5"}),
        (np.full(50, np.nan), lambda x: x.isna(), {"No values to draw", "(missing)"}),
    ],
)
def test_kinds_of_column(values, f, expected):
    result = of_column(values, f, methods=ALL, y=np.ones(len(values)), ice_rows=5)
    assert expected <= set(words(result.plot()))
    for curve in result.curves:
        ax = panel(curve, ice="derivative")
        assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all()


def test_nan_estimates_leave_gaps(square):
    curve = square.curve("x", "pd")
    holed = replace(curve, estimate=np.where(np.arange(100) % 10, curve.estimate, np.nan))
    assert_allclose(heights(panel(holed), "pd"), holed.estimate)
    assert "No values to draw" in words(replace(curve, estimate=curve.estimate * np.nan).plot())


@pytest.mark.parametrize("method", ["pd", "ale", "marginal"])
@pytest.mark.parametrize("decimals", [1, 6])
def test_outliers_do_not_hide_the_bulk(method, decimals):
    x = np.append(np.random.default_rng(0).random(300).round(decimals), [-500, 9000])
    result = of_column(x, methods=method)
    for ax in (panel(result), panel(result.curves[0])):
        low, high = ax.get_xlim()
        assert -1 < low < 0.11 and 0.89 < high < 2


@pytest.mark.parametrize("share", [0.94, 0.96])
@pytest.mark.parametrize("method", ["ale", "marginal"])
def test_a_column_of_mostly_zeros_shows_the_rest(share, method):
    rng = np.random.default_rng(0)
    x = np.where(np.arange(1000) < share * 1000, 0, rng.random(1000))
    assert panel(of_column(x, methods=method)).get_xlim()[1] > 0.9


def test_a_chosen_grid_is_shown_whole():
    assert panel(of_column(np.linspace(0, 1, 50), grid={"x": [0, 1, 50]})).get_xlim()[1] > 50


def test_panels_share_a_scale_unless_most_would_be_flat():
    X = np.random.default_rng(0).random((60, 6))
    result = el.effects(lambda X: X @ [20, 10, 1, 1, 1, 1], X, methods="ale", bins=5)
    assert len({ax.get_ylim() for ax in result.plot([0, 1, 2]).axes}) == 1
    figure = result.plot()
    assert len({ax.get_ylim() for ax in figure.axes}) == 2
    assert sum("magnified" in word for word in words(figure)) == 4
    assert len(figure.legends) == 1 and not any(ax.get_legend() for ax in figure.axes)


def test_many_features_keep_the_largest_and_say_so():
    X = pd.DataFrame(np.tile([[0.0], [1.0]], (10, 30))).add_prefix("f")
    figure = el.effects(lambda X: X @ np.arange(30), X, methods="pd").plot()
    assert [ax.get_title() for ax in figure.axes] == list(X.columns[6:])
    assert "24 of 30" in figure.texts[0].get_text()


def test_ax_takes_one_panel(square):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert square.plot("x", ax=left) is figure
    assert drawn(left, "pd") and left.get_legend() and len(figure.axes) == 2
    with pytest.raises(el.InputError, match="one panel"):
        square.plot(ax=right)
    assert not right.lines


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"features": "xx"}, "Did you mean 'x'"),
        ({"features": []}, "no curve"),
        ({"methods": "shap"}, "no 'shap' curves"),
        ({"ice": "centre"}, "Unknown ice"),
        ({"language": "fr"}, "Unknown language"),
        ({"output": "other"}, "Unknown output"),
        ({"features": "x", "ax": [1, 2]}, "one matplotlib Axes"),
    ],
)
def test_bad_options(square, options, cause):
    with pytest.raises(el.InputError, match=cause):
        square.plot(**options)


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_any_name_stays_readable_text(suffix, caplog, monkeypatch):
    # Without the system's fonts, which would hide a broken fallback.
    monkeypatch.setattr(plot_text, "_fallback_families", lambda: ("DejaVu Sans", "IPAexGothic"))
    name, levels = "温度 $\\bad{$\x00\n<b>", ["北海道", "$\\no$", "_x"]
    by = pd.Series(np.repeat(["$\\a$", "東"], 30), name="_組")
    figure = of_column(levels * 20, lambda x: x.str.len(), name, by=by).plot(language="ja")
    with caplog.at_level(logging.WARNING):
        pickle.loads(pickle.dumps(figure)).savefig(io.BytesIO(), format=suffix)
    assert not caplog.records
    expected = {"温度 $\\bad{$\ufffd <b>", *levels, "_組：$\\a$", "部分依存（PD）"}
    assert expected <= set(words(figure))


@pytest.mark.parametrize("name", ["a long question " * 20 + "end", "とても長い列の名前" * 20 + "end"])
def test_long_names_stay_inside_the_figure(name):
    figure = of_column([f"{name}{i % 6}" for i in range(30)], lambda x: x.str[-1], name).plot()
    figure.draw_without_rendering()
    box = figure.get_tightbbox()
    assert box.x0 >= 0 and box.y0 >= 0 and box.x1 <= figure.get_figwidth()
    assert len(set(x_labels(figure.axes[0]))) == 6 and figure.axes[0].get_xlabel().endswith("end")


def test_plotting_leaves_matplotlib_as_it_was(square, tmp_path):
    square.save(tmp_path / "result.json")
    script = """
import sys, matplotlib, effectlens
state = lambda: dict(dict.items(matplotlib.rcParams))
before = state()
from effectlens._plots.svg import to_svg
figure = effectlens.load(sys.argv[1]).plot("x", language="ja")
assert figure._repr_png_()[0].startswith(b"\\x89PNG")
to_svg(figure, "a")
assert state() == before
assert not {"matplotlib.pyplot", "matplotlib_fontja"} & set(sys.modules)
figure.show()
from matplotlib import pyplot
assert pyplot.gcf() is figure
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "result.json"], check=True)


def test_catalogues_have_the_same_keys():
    assert catalogue("en", "plots").keys() == catalogue("ja", "plots").keys()


def test_a_joint_curve_is_titled_and_runs_along_its_leader():
    joint = el.together("x", "z")
    ax = panel(el.effects(datasets.product, datasets.unit_square(), [joint], methods="ale"))
    assert (ax.get_title(), ax.get_xlabel()) == (str(joint), "x")


def diagnosis_figure(square):
    pd_curve, ale = square.curve("x", "pd"), square.curve("x", "ale")
    reference = replace(ale, method="reference", estimate=ale.estimate + 7, std_error=ale.std_error * 0 + 0.1)
    figure, (ax,) = panel_grid(1)
    result = draw_panel(
        ax,
        [pd_curve, square.curve("x", "ice"), ale, reference],
        square.distribution("x"),
        subtitle="a <note>",
        recommended="ale",
        off_data=(pd_curve.x, np.where(pd_curve.x > 0.7, 0.8, 0)),
        refits=[replace(ale, estimate=ale.estimate + 3)],
    )
    add_footer(figure, result.legend)
    return figure


def test_extras_for_a_diagnosis(square):
    figure = diagnosis_figure(square)
    (ax,) = figure.axes
    assert_allclose(heights(ax, "reference"), heights(ax, "ale"), atol=1e-9)
    assert_allclose(heights(ax, "refit"), heights(ax, "ale"), atol=1e-9)
    assert drawn(ax, "ale")[0].get_linewidth() > 2 * drawn(ax, "pd")[0].get_linewidth()
    assert drawn(ax, "off_data")[0].get_path().get_extents().x0 == pytest.approx(0.7, abs=0.01)
    assert {"What the data support", "Over 60% of PD off the data", "a <note>"} <= set(words(figure))


def test_svg_is_small_repeatable_and_self_contained(square):
    with mpl.rc_context({"svg.fonttype": "path"}):
        svg = to_svg(diagnosis_figure(square), "one", label='"x"')
    assert svg == to_svg(diagnosis_figure(square), "one", label='"x"')
    assert svg.startswith("<svg") and len(svg) < 60_000 and "<style" not in svg
    ids = re.findall(r' id="([^"]+)"', svg)
    assert len(ids) == len(set(ids))
    assert not any(name in to_svg(diagnosis_figure(square), "two") for name in ids[:2])
    assert set(re.findall(r'(?:url\(|href=")#([\w-]+)', svg)) == set(ids)
    assert "a <note>" in ElementTree.fromstring(svg).itertext()


def test_large_offsets_keep_their_ticks_apart_and_their_heights():
    X = pd.DataFrame({"x": np.linspace(-3, 3, 61), "z": np.arange(61.0) % 7}) + 1e12
    figure = el.effects(lambda X: X["x"], X, ["x", ("x", "z")], methods="pd").plot()
    figure.draw_without_rendering()
    for ax in figure.axes[:2]:
        labels = ax.get_xticklabels()
        assert len(labels) > 2
        assert not any(a.get_window_extent().x1 > b.get_window_extent().x0 for a, b in pairwise(labels[::2]))
        numbers = [label.get_text().replace("\N{MINUS SIGN}", "-").replace(",", "") for label in labels]
        offset = float(ax.xaxis.get_offset_text().get_text())
        assert [offset + float(number) for number in numbers] == list(ax.get_xticks())
        assert np.ptp(ax.get_ylim()) < 20


def test_the_groups_of_a_pair_share_one_colour_scale():
    X = datasets.unit_square().assign(kind=["a", "b"] * 100)
    result = el.effects(lambda X: X["x"] + 5 * (X["kind"] == "b"), X, [("x", "z")], methods="pd", by="kind")
    first, second = result.plot().axes[:2]
    assert first.collections[0].get_clim() == second.collections[0].get_clim()
    assert second.get_title().endswith("kind: b")


def test_one_observed_row_has_an_interval_that_stays_a_probability():
    X = pd.DataFrame({"x": np.r_[np.zeros(50), np.ones(50), 2.0]})
    y = np.arange(101) % 2
    result = el.effects(LogisticRegression().fit(X, y), X, y=y, methods="observed", categorical_features="x")
    assert heights(panel(result), "interval")[-3:-1].tolist() == [0, 1]


def test_long_levels_that_differ_in_the_middle_stay_apart():
    X = pd.DataFrame({"kind": [f"One_and_Half_Story_{n}_Finished_All_Ages" for n in range(15)] * 3})
    labels = x_labels(panel(el.effects(lambda X: np.zeros(len(X)), X)))
    assert len(set(labels)) == 15


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0, 5e6, "2,000,000"),
        (-3e3, 3e3, "\N{MINUS SIGN}2,000"),
        (0, 5e-9, "2e\N{MINUS SIGN}09"),
        (0, 5e15, "2e+15"),
        (0, 5e-4, "0.0002"),
    ],
)
def test_ticks_state_whole_values(low, high, expected):
    ax = panel(of_column(np.linspace(low, high, 50), methods="pd"))
    assert expected in x_labels(ax) and not ax.xaxis.get_offset_text().get_text()


def test_svg_leaves_users_text_alone():
    name = 'x="1.23456" xlink: M 1; <g>'
    svg = to_svg(of_column(np.arange(9.0), name=name).plot(), "a", label=name)
    root = ElementTree.fromstring(svg)
    assert name in root.itertext() and root.get("aria-label") == name


def test_a_page_is_the_same_from_three_threads():
    report = el.report(datasets.product, datasets.unit_square(), "x")
    settings = dict(dict.items(mpl.rcParams))
    with ThreadPoolExecutor(3) as pool:
        pages = set(pool.map(lambda own: own.to_html(), [replace(report) for _ in range(3)]))
    assert pages == {report.to_html()} and dict(dict.items(mpl.rcParams)) == settings


def test_calls_on_one_axis_share_it():
    ax = Figure().subplots()
    (own,) = ax.plot([0, 1], [0, 1])
    of_column(np.arange(10.0), methods="pd").plot(ax=ax, label="$old$")
    of_column(np.arange(20.0, 30), methods="pd").plot(ax=ax, label="new")
    of_column(np.arange(10.0), methods="pd").curves[0].plot(ax=ax, label="red", color="red")
    colors = [line.get_color() for line in drawn(ax, "pd")]
    assert len(set(colors)) == len(colors) == 3 and colors[2] == "#ff0000" and own in ax.lines
    assert ax.get_xlim()[0] < 0 and ax.get_xlim()[1] > 29 and ax.get_ylim()[0] < 0 and ax.get_ylim()[1] > 29
    legend = [entry.get_text() for entry in ax.get_legend().get_texts()]
    assert legend == ["$old$", "new", "red", "95% interval, model held fixed"]
    ax.clear()
    of_column(np.arange(10.0), methods="pd").plot(ax=ax)
    assert len(drawn(ax, "pd")) == 1


def test_overlaid_levels_line_up():
    ax = Figure().subplots()
    for levels in ("ab", "bc"):
        of_column(list(levels) * 5, lambda x: x.map(ord), methods="pd").plot(ax=ax)
    assert x_labels(ax) == ["a", "b", "c"]
    assert [line.get_xdata().round().tolist() for line in drawn(ax, "pd")] == [[0, 1], [1, 2]]


def test_a_ratio_is_right_where_the_axis_cuts_a_long_tail():
    X = pd.DataFrame({"x": np.append(np.linspace(0, 1, 399), 12)})
    model = LogisticRegression().fit(X, np.random.default_rng(0).random(400) < X["x"])
    result = el.effects(model, X, methods="ale", scale="link")
    curve, ax = result.curve("x", "ale"), panel(result, units="ratio")
    assert ax.get_ylim()[1] < 2 * np.exp(np.interp(ax.get_xlim()[1], curve.x, curve.estimate))


@pytest.mark.parametrize("method", ["pd", "ale"])
def test_log_odds_as_ratios_and_percent(method, square, classes):
    X = pd.DataFrame({"x": np.arange(100) % 2, "z": np.linspace(0, 1, 100)})
    model = LogisticRegression().fit(X, X["x"] + 2 * X["z"] > 1.2)
    result = el.effects(model, X, "x", methods=method, scale="link")
    expected = np.exp(model.coef_[0, 0] * np.array([-0.5, 0.5]))
    assert_allclose(heights(panel(result, units="ratio"), method), expected)
    ax = panel(result, units="percent")
    assert_allclose(heights(ax, method), 100 * (expected - 1))
    assert ax.get_ylabel().startswith("Odds of")
    with pytest.raises(el.InputError, match='scale="link"'):
        square.plot(units="ratio")
    with pytest.raises(el.InputError, match="one colour"):
        classes.plot("x", methods="pd", color="red")
