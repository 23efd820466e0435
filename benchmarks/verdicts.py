"""How often the verdicts of `diagnose` are right, on scenarios with a known truth.

Thresholds may be set on the tuning splits only. The held-out splits share no scenario or seed with them.
"""

import argparse
import pickle
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import joblib
import pandas as pd
from tqdm import tqdm

import effectlens as el
from effectlens._executors.local import ordered_map
from effectlens.benchmark._models import Contender

# Each kind of scenario is on both sides. proxy-dropped is on neither: no table can show a missing cause.
SPLITS = {
    "tuning": (
        *("correlated-linear", "same-sign", "weak-opposed"),
        *("high-noise", "unequal-noise", "many-rows"),
        *("correlated-sine", "correlated-step", "interaction-independent", "interaction-correlated"),
        *("collinear-block", "collinear-skewed", "curved-ring"),
        *("correlated-categories", "missing-informative", "binary", "proxy", "opposite-groups"),
    ),
    "held-out": (
        *("cancelling", "weak-aligned", "negative-correlation"),
        *("low-noise", "heavy-tails", "few-rows"),
        *("correlated-square", "correlated-kinks", "interaction-threshold", "interaction-off-data"),
        *("collinear-chain", "collinear-total", "curved-parabola"),
        *("category-and-number", "counts-and-zeros", "missing-at-random", "binary-rare"),
        *("sine", "shifted-groups"),
    ),
}
FIRST_SEED = {split: 100_000 * (1 + place) for place, split in enumerate(SPLITS)}
MODELS = tuple(el.benchmark.MODELS)
# Every table gets a few of the models in turn: more tables test the reference better than more models do.
MODELS_PER_TABLE = 4
TARGETS = {"reliable_right": 0.95, "close_called_reliable": 0.75, "direction_right": 0.95}
CUT_OFFS = (0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Table:
    scenario: el.benchmark.Scenario
    rho: float | None
    seed: int
    models: tuple[str, ...]


def plan(split: str, repeats: int) -> list[Table]:
    """Filters and further repeats never change a table's seed or models."""
    scenarios = [replace(el.benchmark.SCENARIOS[name], features=None) for name in SPLITS[split]]
    cases = [(scenario, rho) for scenario in scenarios for rho in scenario.rho or [None]]
    tables = []
    for repeat in range(repeats):
        for index, (scenario, rho) in enumerate(cases):
            first = (2 * index + repeat) * MODELS_PER_TABLE
            models = tuple(MODELS[(first + k) % len(MODELS)] for k in range(MODELS_PER_TABLE))
            tables.append(Table(scenario, rho, FIRST_SEED[split] + 1000 * repeat + index, models))
    return tables


@dataclass(frozen=True)
class CachedModel:
    folder: Path
    name: str
    table: Table

    def fit(self, X, y):
        model = Contender(self.name, self.name).unfitted(self.table.scenario, X, self.table.seed)
        if self.name == "true-function":
            return model.fit(X, y)
        path = self.folder / f"{joblib.hash((model, X, y))}.pickle"
        if not path.exists():
            draft = path.with_suffix(".draft")
            draft.write_bytes(pickle.dumps(model.fit(X, y)))
            draft.replace(path)
        return pickle.loads(path.read_bytes())


def measure(table: Table, cache: Path | None) -> list[dict]:
    def cached(name):
        return lambda seed: CachedModel(cache, name, table)

    models = {name: cached(name) if cache else name for name in table.models}
    result = el.benchmark.run(
        table.scenario, models=models, seeds=[table.seed], rho=table.rho, n_jobs=1, progress=False
    )
    return [{"scenario": table.scenario.name} | row(run) for run in result.runs]


def row(run: el.benchmark.Run) -> dict:
    said, score = run.diagnosis, run.scores[run.diagnosis.recommended]
    low, high = said.size_interval or (None, None)
    return {
        **{name: getattr(run, name) for name in ("model", "rho", "seed", "feature", "correlation")},
        **{name: getattr(said, name) for name in ("verdict", "recommended", "dependence", "extrapolation")},
        "reason": said.reason.key.removeprefix("verdicts."),
        "warnings": " ".join(sorted(said.warnings)),
        **{name: getattr(score, name) for name in ("real_effect", "size", "rmse", "true_importance")},
        "estimated_size": said.size,
        "estimated_low": low,
        "estimated_high": high,
        **{
            f"{m}_size": getattr(run.scores.get(m), "size", None)
            for m in ("pd", "ale", "additive", "reference")
        },
        "reference_coverage": getattr(run.scores.get("reference"), "coverage", None),
    }


def figures(rows: pd.DataFrame) -> dict:
    """Each figure as the outcomes that it is the mean of."""
    real, flat = rows[rows["real_effect"]], rows[~rows["real_effect"]]
    error, verdict = (real["size"] - 1).abs(), real["verdict"]
    return {
        "reliable_right": error[verdict == "reliable"] <= 0.2,
        "close_called_reliable": verdict[error <= 0.1] == "reliable",
        "direction_right": real["size"][verdict == "direction_only"] > 0,
        "wrong_no_effect": verdict == "no_effect",
        "effect_invented": flat["verdict"].isin(["reliable", "direction_only"]),
        "reference_coverage": real["reference_coverage"].dropna(),
    }


def by_cut_off(rows: pd.DataFrame, cut_off: float, size: str) -> pd.DataFrame:
    """The usual advice: trust the curve unless the feature is highly correlated with another."""
    verdict = (rows["correlation"] < cut_off).map({True: "reliable", False: "direction_only"})
    return rows.assign(verdict=verdict, size=rows[size], real_effect=rows[size].notna())


def table_of(groups: dict[str, pd.DataFrame]) -> pd.DataFrame:
    def cell(outcomes):
        return f"{outcomes.mean():.1%} of {len(outcomes):4d}" if len(outcomes) else "-"

    cells = {name: {key: cell(own) for key, own in figures(rows).items()} for name, rows in groups.items()}
    return pd.DataFrame(cells).T


def report(rows: pd.DataFrame) -> bool:
    groups = {"diagnose": rows}
    groups |= {f"|r| < {cut_off}, same curve": by_cut_off(rows, cut_off, "size") for cut_off in CUT_OFFS}
    groups["|r| < 0.7, always PD"] = by_cut_off(rows, 0.7, "pd_size")
    overall = table_of(groups)
    targets = pd.DataFrame({name: f"at least {target:.0%}" for name, target in TARGETS.items()}, ["target"])
    print(pd.concat([targets, overall[list(TARGETS)]]).to_string())
    print(
        "\nreliable_right: of the real effects called reliable, those within 20% of the true size"
        "\nclose_called_reliable: of the real effects within 10%, those called reliable"
        "\ndirection_right: of the real effects called direction_only, those with the right sign"
        f"\n\nReal effects called no_effect: {overall.at['diagnose', 'wrong_no_effect']}"
        f"\nFlat truths called reliable or direction_only: {overall.at['diagnose', 'effect_invented']}"
        f"\nCoverage of the reference's 95% band: {overall.at['diagnose', 'reference_coverage']} curves"
    )
    print("\n" + pd.crosstab(rows["real_effect"], rows["verdict"]).to_string())
    for key in ("scenario", "model"):
        print("\n" + table_of(dict(tuple(rows.groupby(key, sort=False)))).to_string())
    return not any(figures(rows)[name].mean() < target for name, target in TARGETS.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="held-out")
    parser.add_argument("--scenario", action="append", help="only this scenario; repeatable")
    parser.add_argument("--model", action="append", choices=MODELS, help="only this model; repeatable")
    parser.add_argument("--repeats", type=int, default=2, help="tables per scenario and rho")
    parser.add_argument("--cache", type=Path, help="a folder of your own in which to pickle fitted models")
    parser.add_argument("--csv", type=Path, help="write a row per run and feature")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    if strangers := set(args.scenario or ()) - set(SPLITS[args.split]):
        parser.error(f"not in the {args.split} split: {', '.join(sorted(strangers))}")
    tables = [
        replace(table, models=models)
        for table in plan(args.split, args.repeats)
        if table.scenario.name in (args.scenario or SPLITS[args.split])
        and (models := tuple(name for name in table.models if name in (args.model or MODELS)))
    ]
    if not tables:
        parser.error("no table has those models; raise --repeats")
    if args.cache:
        args.cache.mkdir(parents=True, exist_ok=True)
    measured = ordered_map(lambda table: measure(table, args.cache), tables, args.jobs)
    rows = pd.DataFrame([own for part in tqdm(measured, total=len(tables), disable=None) for own in part])
    if args.csv:
        rows.to_csv(args.csv, index=False)
    fits = sum(len(table.models) for table in tables)
    print(f"{args.split}: {len(tables)} tables, {fits} models, {time.process_time():.0f} s of CPU\n")
    return 0 if report(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
