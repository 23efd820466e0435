"""The default importance on real columns with an additive truth, whose terms have known SDs.

Each table gains a category of 80 levels, which matters in a third of the cases. Rankings are compared by
their rank correlation with the true one, over the same entries; a peer's group is the sum of its columns.
"""

from itertools import product

import lightgbm
import numpy as np
import pandas as pd
import real_tables
from scipy.stats import spearmanr
from sklearn.inspection import permutation_importance
from speed_figures import run

import effectlens as el


def draw(table, seed):
    rng = np.random.default_rng(seed)
    X = real_tables.draw(table, "stepped", seed).X
    X["many"] = pd.Categorical(rng.choice(80, len(X), p=rng.dirichlet(np.full(80, 3))))
    terms = pd.DataFrame({name: real_tables.term(X[name], rng) * (rng.random() < 0.6) for name in X})
    terms["many"] *= seed % 2
    mean = terms.sum(axis=1)
    return X, mean + rng.choice([0.3, 0.6, 1.2]) * (mean.std() or 1) * rng.standard_t(8, len(X)), terms


def measure(table, seed, with_peers=True):
    """A row per entry of the ranking."""
    X, y, terms = draw(table, seed)
    ranking = el.importance(None, X, y=y, n_jobs=1, progress=False).ranking
    names = [list(entry.features) for entry in ranking]
    rows = pd.DataFrame([vars(entry) for entry in ranking]).astype(
        {"estimate": float, "lower": float, "upper": float}
    )
    rows = rows.assign(truth=[terms[some].sum(axis=1).std(ddof=0) for some in names], case=seed)
    if with_peers:
        model = lightgbm.LGBMRegressor(verbose=-1, n_jobs=1).fit(X, y)
        some = X.iloc[:500]
        shap = pd.DataFrame(model.predict(some, pred_contrib=True)[:, :-1], columns=X.columns)
        shuffled = permutation_importance(model, some, y[:500], n_repeats=3, random_state=0).importances_mean
        rows["shap"] = [shap[some].sum(axis=1).abs().mean() for some in names]
        rows["permutation"] = [pd.Series(shuffled, X.columns)[some].sum() for some in names]
    return rows


def calibration(figures, split="real-held-out", repeats=6):
    cases = enumerate(product(range(repeats), real_tables.SPLITS[split]))
    rows = pd.concat(measure(table, 800_000 + 7 * index + repeat) for index, (repeat, table) in cases)
    is_null, covers = rows["truth"] == 0, rows["truth"].between(rows["lower"], rows["upper"])
    detail = f"{covers[~is_null].mean():.1%} of the {(~is_null).sum()} that have an effect"
    figures.show("Intervals that cover", 100 * covers.mean(), "%", least=90, aim=95, detail=detail)
    for name, nulls in (
        ("features", is_null),
        ("categories of 80 levels", is_null & (rows["features"] == ("many",))),
    ):
        share = 100 * (rows["p_value"][nulls] < 0.05).mean()
        figures.show(f"Idle {name} with p < 0.05", share, "%", most=7, detail=f"of {nulls.sum()}")
    likeness = {
        name: np.nanmean(
            [spearmanr(case[name].fillna(0), case["truth"])[0] for _, case in rows.groupby("case")]
        )
        for name in ("estimate", "shap", "permutation")
    }
    for peer in ("shap", "permutation"):
        detail = f"{likeness['estimate']:.3f} against {likeness[peer]:.3f}"
        figures.show(
            f"Rank correlation over that of {peer}",
            likeness["estimate"] / likeness[peer],
            "x",
            least=1,
            detail=detail,
        )
    return rows


if __name__ == "__main__":
    run(__doc__, [calibration])
