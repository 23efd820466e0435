"""A picture's legend explains only what it draws."""

import numpy as np
import pandas as pd

import effectlens as el
from effectlens._plots.figure import panel_grid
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
