"""A picture's legend explains what it draws, and only that."""

from dataclasses import replace

import numpy as np
import pandas as pd

import effectlens as el
from effectlens._plots.figure import panel_grid
from effectlens._plots.heights import mark_overflow
from effectlens._plots.panel import draw_panel


def test_the_thick_line_is_explained_only_where_one_is_drawn():
    X = pd.DataFrame({"x": np.arange(40.0), "kind": pd.Categorical(list("ab") * 20)})
    effects = el.effects(lambda X: X["x"] + (X["kind"] == "a"), X)
    for feature, is_drawn in (("x", True), ("kind", False)):
        _, (ax,) = panel_grid(1)
        panel = draw_panel(
            ax, [effects.curve(feature, "pd"), effects.curve(feature, "ale")], recommended="pd"
        )
        assert any("Thick line" in entry for entry in panel.legend) == is_drawn


def test_a_line_that_leaves_the_panel_between_its_points_is_marked():
    X = pd.DataFrame({"x": np.arange(40.0)})
    curve = el.effects(lambda X: X["x"], X, methods="pd", grid={"x": [0, 39]}).curve("x", "pd")
    _, (ax,) = panel_grid(1)
    panel = draw_panel(ax, [curve])
    assert not mark_overflow(panel, "en")
    ax.set_ylim(-10, 20)
    assert list(mark_overflow(replace(panel, axis=replace(panel.axis, high=30)), "en")) == [
        "Runs off the chart"
    ]


def test_a_sample_keeps_its_line_when_the_last_panel_has_points_only():
    X = pd.DataFrame({"x": np.arange(40.0), "kind": list("ab") * 20})
    figure = el.effects(lambda X: X["x"] + (X["kind"] == "a"), X, methods="pd").plot(["x", "kind"])
    sample = figure.legends[0].legend_handles[0]
    assert (sample.get_linestyle(), sample.get_marker()) == ("-", "o")
