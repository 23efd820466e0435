"""`el.contrasts` beside DoubleML's partially linear model, on the numbers of calibration.py's held-out cases.

DoubleML gets LightGBM for both nuisance fits, and its slope is multiplied by the contrast's length. It
assumes a straight line, which most of these truths are not, so cases with a straight truth are shown apart.
"""

import sys
import time

import doubleml
import numpy as np
import pandas as pd
from calibration import FIRST_SEED, plan
from lightgbm import LGBMRegressor
from real_tables import SPLITS, Case, draw, ends_of, true_contrast
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import effectlens as el

SPLIT = "real-held-out"
FEATURES_PER_CASE = 3


def as_numbers(X):
    return pd.get_dummies(X, dtype=float).fillna(X.median(numeric_only=True))


def straight_case(table, seed):
    X, rng = draw(table, "smooth", seed).X, np.random.default_rng(seed)
    slopes = rng.normal(size=as_numbers(X).shape[1]) / as_numbers(X).std()

    def mean(rows):
        return (as_numbers(rows) @ slopes).to_numpy()

    return Case(X, mean(X) + 0.6 * mean(X).std() * rng.normal(size=len(X)), mean, binary=False)


def ours(case, at):
    found = el.contrasts(None, case.X, list(at), y=case.y, at=at, n_jobs=1, progress=False)
    return [(own.estimate, own.lower, own.upper) for own in map(found.contrast, at)]


def theirs(case, at):
    numbers, found = as_numbers(case.X), []
    for name, (start, end) in at.items():
        data = doubleml.DoubleMLData.from_arrays(numbers.drop(columns=name), case.y, numbers[name])
        learner = LGBMRegressor(verbose=-1, n_jobs=1)
        # DoubleML draws its folds from NumPy's global generator.
        np.random.seed(0)  # noqa: NPY002
        fit = doubleml.DoubleMLPLR(data, learner, learner).fit()
        found.append(np.array([fit.coef[0], *fit.confint().iloc[0]]) * (end - start))
    return found


def measure(case, truths):
    ends = {name: ends_of(case.X[name]) for name in case.X.select_dtypes(float)}
    at, unit = dict([own for own in ends.items() if own[1]][:FEATURES_PER_CASE]), case.mean(case.X).std()
    for tool, estimator in (("effectlens", ours), ("DoubleML", theirs)):
        start = time.process_time()
        found = np.array(estimator(case, at), dtype=float)
        seconds = (time.process_time() - start) / len(at)
        for name, (estimate, lower, upper) in zip(at, found, strict=True):
            truth = true_contrast(case, name, *at[name])
            errors = {"squared": ((estimate - truth) / unit) ** 2, "half_width": (upper - lower) / 2 / unit}
            yield {"truths": truths, "tool": tool, "covers": lower <= truth <= upper, "s": seconds} | errors


def main():
    cases = [(draw(*own), "of five kinds") for own in plan(SPLIT, 1)]
    tables = enumerate([*SPLITS[SPLIT]] * 2, FIRST_SEED[SPLIT])
    cases += [(straight_case(table, seed), "straight") for seed, table in tables]
    with threadpool_limits(1):
        rows = pd.DataFrame([row for case in tqdm(cases, disable=None) for row in measure(*case)])
    table = rows.groupby(["truths", "tool"], sort=False).agg(
        contrasts=("covers", "size"),
        covers=("covers", "mean"),
        rmse=("squared", lambda own: np.sqrt(own.mean())),
        median_half_width=("half_width", "median"),
        cpu_s_per_contrast=("s", "mean"),
    )
    print(table.round(3).to_string())
    return 0


if __name__ == "__main__":
    sys.exit(main())
