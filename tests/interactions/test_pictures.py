import io

import datasets
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import effectlens as el

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def words(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def awkward():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "温度": rng.random(300),
            "$a_b$": rng.choice(np.array(["晴れ", "$雨^", None]), 300),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 300), "D"),
            "same": 1,
        }
    )


def flipping(X):
    return X["温度"] * np.where(X["$a_b$"] == "晴れ", 1, -1)


@pytest.mark.parametrize("method", ["pd", "ale"])
def test_empty_cells_are_blank(method):
    X = datasets.unit_square().assign(z=lambda X: X["x"] ** 3 + 0.1 * X["z"])
    curve = el.effects(datasets.product, X, [("x", "z")], methods=method).curves[0]
    ax = Figure().add_subplot()
    curve.plot(ax=ax)
    blank = np.ma.getmaskarray(ax.collections[0].get_array()).T
    assert blank.any() and np.array_equal(
        blank, (curve.count if method == "pd" else curve.count[1:, 1:]) == 0
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "z")


def test_pairs_of_every_kind_are_labelled():
    features = [("$a_b$", "day"), ("same", "温度"), el.together("温度", "day")]
    shown = words(el.effects(flipping, awkward(), features).plot(language="ja"))
    assert all(part in shown for part in ("$a_b$ × day", "$雨^", "空白：データなし", "連動"))


def test_regions_show_their_rules():
    result = el.regions(flipping, awkward())
    shown = words(result.plot())
    assert "$a_b$ = 晴れ" in shown and "One region only: day, same." in shown
    ax = Figure(layout="constrained").add_subplot()
    assert "または欠損" in words(result.plot("温度", ax=ax, language="ja"))
    assert "No split holds" in words(result.plot("same"))
    with pytest.raises(el.InputError, match="2 panels"):
        result.plot(ax=ax)


def test_interactions_are_ranked():
    result = el.interactions(flipping, awkward())
    ax = Figure(layout="constrained").add_subplot()
    result.plot(3, ax=ax)
    assert ax.get_yticklabels()[0].get_text() == "温度 × $a_b$"
    assert [bar.get_width() for bar in ax.patches] == [result.strength(*pair) for pair in result.top_pairs(3)]
    assert "計測したペアはありません" in words(
        el.interactions(flipping, awkward(), "day").plot(language="ja")
    )
