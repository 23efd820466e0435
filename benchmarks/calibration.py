"""How often the intervals and verdicts are right, on real columns with a known truth.

The `real-` splits have made-up truths of terms, products and rules; the `learned-` splits have another
learner's fit to the real target. `hard_rows.py` has the rows that are not independent.

Each contrast goes from the 10th to the 90th percentile; a category's levels are ranked by their true effect.
Errors are in SDs of the true mean. The model is LightGBM at its defaults. Tune on the `-tuning`
splits only: the `-held-out` ones share no table or seed with them.

Widths and signs depend on the cases as much as on the method, so the `line_` figures give a yardstick: least
squares on straight lines, spared every error but the noise.
"""

import argparse
import sys
import time
from itertools import product
from pathlib import Path

import learned_truths
import lightgbm
import numpy as np
import pandas as pd
import real_tables
from real_tables import contrast_ends, true_contrast
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import effectlens as el

FIRST_SEED = {
    "real-tuning": 300_000,
    "real-held-out": 420_000,
    "learned-tuning": 500_000,
    "learned-held-out": 620_000,
}
# By figure: the bound that it must reach, and the aim. The bound is an upper one where the aim is below it.
_SHARED = {"reliable_right": (0.94, 0.99), "wrong_no_effect": (0.01, 0.0)}
TARGETS = {
    real_tables: {"covers": (0.94, 0.95), "rmse_ratio": (0.67, 0.55), "half_width": (0.30, 0.22), **_SHARED},
    learned_truths: {
        "covers": (0.89, 0.95),
        "rmse_ratio": (0.75, 0.5),
        "half_width": (0.24, 0.18),
        **_SHARED,
    },
}
LARGE = 0.3


def source_of(split):
    return real_tables if split in real_tables.SPLITS else learned_truths


def plan(split, repeats, kinds=None):
    """More repeats never change an earlier case. Each table and kind goes through the sizes in turn."""
    pairs = list(enumerate(product(source_of(split).SPLITS[split], kinds or source_of(split).KINDS)))
    return [
        (*pair, FIRST_SEED[split] + 1001 * repeat + index)
        for repeat in range(repeats)
        for index, pair in pairs
    ]


def fitted(case):
    kind = lightgbm.LGBMClassifier if case.binary else lightgbm.LGBMRegressor
    return kind(verbose=-1, n_jobs=1).fit(case.X, case.y)


def on_curve(curve, start, end):
    if curve.kind == "category":
        levels = curve.x.tolist()
        return curve.estimate[levels.index(end)] - curve.estimate[levels.index(start)]
    return float(np.diff(np.interp([start, end], curve.x, curve.estimate))[0])


def line_errors(case, at):
    """By feature: the error that the true noise alone gives a straight line's contrast, and its SD."""
    columns = pd.get_dummies(case.X.fillna(case.X.median(numeric_only=True)), dtype=float)
    per_row = np.linalg.pinv((columns - columns.mean()) / columns.std()) / columns.std().to_numpy()[:, None]
    of_noise = dict(zip(columns, per_row * (case.y - case.mean(case.X)), strict=True))
    errors = {}
    for name, (start, end) in at.items():
        if name in of_noise:
            parts = (end - start) * of_noise[name]
        else:
            parts = of_noise[f"{name}_{end}"] - of_noise[f"{name}_{start}"]
        errors[name] = {"line_error": parts.sum(), "line_sd": np.linalg.norm(parts)}
    return errors


def measure(table, kind, seed):
    case = (real_tables if kind in real_tables.KINDS else learned_truths).draw(table, kind, seed)
    model, unit = fitted(case), case.mean(case.X).std()
    at = {name: ends for name in case.X if (ends := contrast_ends(case, name))}
    found = el.contrasts(None, case.X, list(at), y=case.y, at=at, n_jobs=1, progress=False)
    diagnosis = el.diagnose(model, case.X, y=case.y, n_jobs=1, progress=False)
    of_line = line_errors(case, at)
    for name, ends in at.items():
        contrast, entry = found.contrast(name), diagnosis[name]
        curve = diagnosis.effects.curve(name, entry.recommended)
        numbers = {
            "truth": true_contrast(case, name, *ends),
            "model": on_curve(curve, *ends),
            **{field: getattr(contrast, field) for field in ("estimate", "lower", "upper")},
            **of_line[name],
        }
        labels = {"table": table, "kind": kind, "seed": seed, "rows": len(case.X), "feature": name}
        scaled = {field: np.nan if value is None else value / unit for field, value in numbers.items()}
        yield labels | scaled | {"verdict": entry.verdict, "dependence": entry.dependence}


def figures(rows):
    """A contrast without an interval counts as not covered."""
    truth, is_reliable = rows["truth"], rows["verdict"] == "reliable"
    large, model_error = truth.abs() > LARGE, (rows["model"] - truth).abs()
    line, line_reach = truth + rows["line_error"], 1.96 * rows["line_sd"]
    return {
        "covers": truth.between(rows["lower"], rows["upper"]).mean(),
        "rmse_ratio": np.sqrt(((rows["estimate"] - truth) ** 2).mean() / (model_error**2).mean()),
        "model_rmse": np.sqrt((model_error**2).mean()),
        "half_width": (rows["upper"] - rows["lower"]).median() / 2,
        "sign_settled": np.where(truth > 0, rows["lower"] > 0, rows["upper"] < 0)[large].mean(),
        "reliable_right": (model_error <= 0.2 * truth.abs())[is_reliable].mean(),
        "close_called_reliable": is_reliable[large & (model_error <= 0.1 * truth.abs())].mean(),
        "wrong_no_effect": (rows["verdict"] == "no_effect")[truth.abs() > 0.2].mean(),
        "nothing_called_no_effect": (rows["verdict"] == "no_effect")[truth == 0].mean(),
        "line_half_width": line_reach.median(),
        "line_sign_settled": (line * np.sign(truth) > line_reach)[large].mean(),
        "contrasts": len(rows),
    }


def report(rows, wanted):
    sizes = pd.cut(
        rows["rows"], [0, 499, 1499, 5000], labels=["to 500 rows", "to 1,500 rows", "to 5,000 rows"]
    )
    groups = {
        "all": rows,
        **dict(tuple(rows.groupby("kind"))),
        **dict(tuple(rows.groupby(sizes, observed=True))),
    }
    groups["dependence to 0.75"] = rows[rows["dependence"] <= 0.75]
    groups["near duplicates"] = rows[rows["dependence"] > 0.75]
    table = pd.DataFrame({name: figures(part) for name, part in groups.items()}).T
    targets = pd.DataFrame(wanted, ["must reach", "aim"])
    print(pd.concat([targets, table]).round(3).to_string(na_rep=""))
    missed = [
        name for name, (bound, aim) in wanted.items() if (table.at["all", name] - bound) * (aim - bound) < 0
    ]
    print(f"\nMissed: {', '.join(missed) or 'none'}")
    return not missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=FIRST_SEED, default="real-held-out")
    parser.add_argument("--repeats", type=int, default=4, help="cases per table and kind of truth")
    parser.add_argument("--csv", type=Path, help="write a row per contrast")
    parser.add_argument("--blind", action="store_true", help="for a learned split: the kind never tuned on")
    args = parser.parse_args()
    cases = plan(args.split, args.repeats, [learned_truths.BLIND_KIND] if args.blind else None)
    with threadpool_limits(1):
        rows = pd.DataFrame([row for case in tqdm(cases, disable=None) for row in measure(*case)])
    if args.csv:
        rows.to_csv(args.csv, index=False)
    print(f"{args.split}: {len(cases)} cases, {time.process_time():.0f} s of CPU\n")
    return 0 if report(rows, TARGETS[source_of(args.split)]) else 1


if __name__ == "__main__":
    sys.exit(main())
