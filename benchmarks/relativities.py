"""Relativities from policies with an exposure, against the Poisson GLM that made them.

python benchmarks/relativities.py [--seeds 40] [--first-seed 0] [--rows 20000]
"""

import argparse
import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import effectlens as el

AREAS = {"A": 0.0, "B": 0.1, "C": 0.25, "D": 0.5, "E": -0.2}
# Each relativity, with its term in the GLM and its true log.
TRUTH = {
    **{("area", level): (f"area[T.{level}]", value) for level, value in AREAS.items() if value},
    ("fuel", "petrol"): ("fuel[T.petrol]", -0.15),
    ("age", None): ("I(age / 10)", -0.2),
    ("power", None): ("power", 0.08),
    ("bonus", None): ("I(bonus / 10)", 0.15),
}
ASKED = {
    "at": {"area": list(AREAS), "fuel": ["diesel", "petrol"]},
    "per": {"age": 10, "power": 1, "bonus": 10},
}
# The claims a year, and the variance of each policy's own hidden factor.
PORTFOLIOS = {"10% a year": (0.1, 0.0), "50% a year": (0.5, 0.0), "50%, overdispersed": (0.5, 1.0)}


def policies(seed, rows, frequency, heterogeneity):
    """Young drivers have shorter policies and a higher bonus class, and strong cars burn diesel."""
    rng = np.random.default_rng(seed)
    age, power = rng.integers(18, 81, rows), rng.poisson(3, rows) + 4
    table = pd.DataFrame(
        {
            "area": rng.choice(list(AREAS), rows, p=[0.35, 0.25, 0.2, 0.15, 0.05]),
            "fuel": np.where(rng.random(rows) < 0.3 + 0.05 * (power - 4), "diesel", "petrol"),
            "age": age,
            "power": power,
            "bonus": 50 + rng.gamma(2, 12 - age / 10).round(),
            "years": np.clip(rng.uniform(0, 1, rows) + age / 200, 0.02, 1),
        }
    )
    log = (
        table.area.map(AREAS)
        - 0.15 * (table.fuel == "petrol")
        - 0.02 * age
        + 0.08 * power
        + 0.015 * table.bonus
    )
    rate = frequency * np.exp(log) / np.exp(log).mean()
    hidden = rng.gamma(1 / heterogeneity, heterogeneity, rows) if heterogeneity else 1
    return table.assign(claims=rng.poisson(table.years * rate * hidden))


def intervals(table, *, robust):
    """For each relativity, the logs of our interval and of the GLM's."""
    formula = "claims ~ area + fuel + I(age / 10) + power + I(bonus / 10)"
    glm = smf.glm(formula, table, family=sm.families.Poisson(), exposure=table.years)
    theirs = glm.fit(cov_type="HC0" if robust else "nonrobust").conf_int()
    X = table.drop(columns=["claims", "years"])
    found = el.contrasts(None, X, y=table.claims, exposure=table.years, kind="ratio", progress=False, **ASKED)
    for (feature, level), (term, _) in TRUTH.items():
        ours = found.contrast(feature, to=level)
        yield np.log([ours.lower, ours.upper]), theirs.loc[term].to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=20_000)
    args, missed = parser.parse_args(), False
    truth = np.array([value for _, value in TRUTH.values()])
    for name, (frequency, heterogeneity) in PORTFOLIOS.items():
        seeds = range(args.first_seed, args.first_seed + args.seeds)
        tables = (policies(seed, args.rows, frequency, heterogeneity) for seed in seeds)
        # Seeds x relativities x (ours, the GLM's) x ends.
        ends = np.array([list(intervals(table, robust=heterogeneity > 0)) for table in tables])
        covered = (ends[..., 0] < truth[:, None]) & (truth[:, None] < ends[..., 1])
        widths = np.diff(ends)[..., 0].mean(axis=0)
        ratios, (ours, theirs) = widths[:, 0] / widths[:, 1], covered.mean(axis=(0, 1))
        misses = ours < 0.9 or ratios.max() > 1.3
        missed |= misses
        print(
            f"{name}: coverage {ours:.1%} (target >= 90%; the GLM's {theirs:.1%}), width {ratios.mean():.2f} "
            f"times the GLM's, at most {ratios.max():.2f} (target <= 1.3){'   MISSED' * bool(misses)}"
        )
        for (term, _), share, ratio in zip(TRUTH.values(), covered[..., 0].mean(axis=0), ratios, strict=True):
            print(f"  {term:16} {share:4.0%} {ratio:5.2f}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
