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

# How much higher the target is in the rows that a join missed.
UNMATCHED = 1.5
# From a uniform number, the year and the site: the rows that lack each of three columns.
GAPS = {
    "join": lambda luck, year, site: [luck < 0.3] * 3,
    "dropping out": lambda luck, year, site: [luck < 0.15, luck < 0.25, luck < 0.35],
    "later columns": lambda luck, year, site: [year < 2012, year < 2013, year < 2015],
    "sites": lambda luck, year, site: [site == "A", np.isin(site, ["A", "B"]), site == "C"],
}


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


def with_gaps(pattern, seed, rows=2000):
    """The terms are those of the known values."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["slope", "bend", "whole"])
    X["kind"], X["site"] = rng.choice(list("pqr"), rows), rng.choice(list("ABCDEFGH"), rows)
    X["year"], luck = rng.integers(2010, 2020, rows), rng.random(rows)
    terms = {"slope": 0.5 * X["slope"], "bend": 0.25 * X["bend"] ** 2, "kind": 0.5 * (X["kind"] == "p")}
    for name, lacking in zip(terms, GAPS[pattern](luck, X["year"], X["site"]), strict=True):
        terms[name] = (terms[name] - terms[name][~lacking].mean()) * ~lacking
        X[name] = X[name].mask(lacking)
    y = sum(terms.values()) + X["whole"] + UNMATCHED * (pattern == "join") * X["slope"].isna()
    return X, y + rng.standard_t(8, rows), terms


def gaps(figures, seeds=range(900_000, 900_040)):
    covers, of_join = [], []
    for pattern, seed in product(GAPS, seeds):
        X, y, terms = with_gaps(pattern, seed)
        found = el.importance(None, X, y=y, n_jobs=1, progress=False)
        covers += [found.entry(name).lower <= terms[name].std() <= found.entry(name).upper for name in terms]
        notes = (note.values for note in found.notes if pattern == "join" and "lower" in note.values)
        of_join += [float(note["lower"]) <= UNMATCHED <= float(note["upper"]) for note in notes]
    for name, each in (("Beside gaps that others tell", covers), ("What a missed join does", of_join)):
        figures.show(f"{name}: covers", 100 * np.mean(each), "%", least=88, aim=95, detail=f"of {len(each)}")


if __name__ == "__main__":
    run(__doc__, [calibration, gaps])
