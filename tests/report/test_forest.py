"""The forest plot of contrasts."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import effectlens as el
from effectlens._plots.forest import Estimates, draw_forest
from effectlens._plots.style import DATA


def model(X):
    return 10 + X["x"] * (1 + (X["shop"] == "b")) + 2 * (X["kind"] == "q")


def contrasts(shops="ab", **options):
    rng, n = np.random.default_rng(0), 600
    X = pd.DataFrame(
        {"x": rng.random(n), "kind": rng.choice(list("pq"), n), "shop": rng.choice(list(shops), n)}
    )
    return el.contrasts(model, X, ["x", "kind"], y=model(X) + rng.normal(0, 0.3, n), **options)


def drawn(ax, label):
    return [line.get_xdata() for line in ax.lines if line.get_label() == label]


@pytest.mark.parametrize(("kind", "scale"), [("difference", "linear"), ("ratio", "log")])
def test_each_row_has_its_estimate_interval_and_model_in_the_tables_order(kind, scale):
    result = contrasts(kind=kind)
    (ax,), rows = result.plot().axes, [result.contrast(name) for name in result.features]
    assert [label.get_text().split(":")[0] for label in ax.get_yticklabels()] == list(result.features)
    assert np.array_equal(
        drawn(ax, "_estimate"), [[own.estimate for own in rows], [own.model for own in rows]]
    )
    assert np.allclose(
        drawn(ax, "_interval")[0].reshape(-1, 3)[:, :2], [(own.lower, own.upper) for own in rows]
    )
    assert ax.get_xscale() == scale


def test_a_few_groups_share_a_row_and_many_get_one_each():
    result = contrasts(by="shop")
    figure = result.plot("x")
    expected = [result.contrast("x", group=group).estimate for group in ("a", "b", ("a", "b"))]
    assert np.ravel(drawn(figure.axes[0], "_estimate")[::2]).tolist() == expected
    names = [own.get_text() for own in figure.legends[0].texts]
    assert names[:3] == ["shop: a", "shop: b", "shop: b vs a"]
    many = contrasts("abcd", by="shop")
    assert len(many.plot("x").axes[0].get_yticks()) == sum(own.feature == "x" for own in many.entries)


@pytest.mark.parametrize("low", [-15_000, -32_000, -55_000, -110_000])
def test_large_numbers_beside_long_names_do_not_collide(low):
    figure = Figure((3.6, 1.2), layout="constrained")
    series = Estimates.exact("data", DATA, np.array([low, -0.7 * low]))
    draw_forest(ax := figure.add_subplot(), ["hot water/steam vs air", "oil"], [series], "en")
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels() if label.get_text()]
    assert len(boxes) > 1 and all(one.x1 < other.x0 for one, other in pairwise(boxes))
