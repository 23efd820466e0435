"""Awkward tables for the tree tests, and the comparison of the tree engine with the predict engine."""

import numpy as np
import pandas as pd
from shapley_cases import assert_values_as_defined

from effectlens._api.preparing import prepare
from effectlens._data.plan import Axis
from effectlens._engines.engine import Case, Move, Step
from effectlens._engines.predict import PredictEngine
from effectlens._engines.tree.engine import TreeEngine
from effectlens._engines.tree.leaves import LeafSets
from effectlens._problem.options import Options


def awkward_table(seed, n=300, *, missing=True, categories=True):
    """Ties, zeros, integers, float32, missing values and categories, and a score that depends on all."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "smooth": rng.standard_normal(n),
            "tied": rng.integers(-4, 5, n) / 10,
            "zeros": rng.standard_normal(n) * (rng.random(n) < 0.5),
            "whole": rng.integers(-3, 40, n),
            "single": rng.random(n).astype(np.float32),
            "flag": rng.random(n) < 0.4,
            "unused": np.ones(n),
        }
    )
    score = np.sin(2 * X.smooth) + 5 * X.tied * X.flag + (X.zeros == 0) + X.whole / 20 * X.single
    if categories:
        X["level"] = pd.Categorical(rng.choice(list("dbeacf"), n), categories=list("zfdbeac"))
        X["grade"] = pd.Categorical(rng.choice([30, 10, 20], n), categories=[30, 10, 20], ordered=True)
        score += X.level.isin(["a", "d", "f"]) * (1 + X.smooth) + (X.grade == 10)
    if missing:
        for name in ["smooth", "zeros", *(["level"] if categories else [])]:
            absent = rng.random(n) < 0.15
            X.loc[absent, name] = np.nan
            score += absent * rng.normal(0, 2)
    return X, score.to_numpy(float) + rng.normal(0, 0.1, n)


def target(score, kind):
    if kind == "binary":
        return np.where(score > np.median(score), 1, 0)
    if kind == "classes":
        return np.digitize(score, np.quantile(score, [0.3, 0.7]))
    if kind == "targets":
        return np.column_stack([score, np.abs(score)])
    return np.exp(score / 3) if kind == "positive" else score


def _axis(column, study, rng, size):
    """Some of the column's own values; for numbers also thresholds and their neighbours."""
    points = np.unique(study.rows.points(column))
    if column.kind == "category":
        return Axis(column, rng.permutation(points)[:size])
    chosen = [rng.choice(points, size), [0.0]]
    if isinstance(study.engine, TreeEngine):
        ensemble = study.engine.model.ensemble
        for place in ensemble.fed_by(column.position)[:1]:
            cuts = ensemble.cuts_of(place)
            cuts = rng.permutation(cuts[(cuts >= points[0]) & (cuts <= np.nanmax(points))])[:size]
            chosen += [cuts, np.nextafter(cuts, np.inf)]
    missing = [np.nan] if np.isnan(points).any() else []
    return Axis(column, np.unique(np.append(column.snap(np.concatenate(chosen)), missing)))


def assert_engines_agree(model, X, *, seed=0, tolerance=1e-9, engine="tree", **options):
    """Every method of the seam, with random axes, groups, weights and kept rows."""
    rng, n = np.random.default_rng(seed), X.shape[0]
    weights = rng.random(n) + 0.1 if seed % 2 else None
    by = rng.integers(0, 2, n) if seed % 3 else None
    study = prepare(model, X, None, Options(engine=engine, sample_weight=weights, **options), by=by)
    fast, plain, block = study.engine, PredictEngine(study.predictor, ""), study.rows
    assert_values_as_defined(study, seed, tolerance)
    for member in getattr(fast, "members", [fast]) if not isinstance(fast, PredictEngine) else ():
        # Handing the work to the model would pass any comparison.
        if not member.entangled:
            member._plain = None

    def close(actual, expected):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)

    axes = [_axis(column, study, rng, 6) for column in study.features]
    few = [_axis(study.features[index], study, rng, 2) for index in rng.permutation(len(axes))[:3]]
    sweeps = [(axis,) for axis in axes] + [(few[0], other) for other in few[1:]]
    keep = np.flatnonzero(rng.random(n) < rng.choice([0, 0.05, 0.05, 1]))
    steps = [Step(axis, rng.integers(-1, len(axis) - 1, n)) for axis in [*axes, axes[-1]]]
    moves = [Move(axis, rng.integers(0, len(axis), n)) for axis in few]
    cases = [Case(np.arange(n), []), Case(rng.integers(0, n, n), moves), Case(np.arange(n), moves[:1])]
    for rows in (np.arange(n), np.arange(0, n, 2), rng.permutation(n)[: n // 3 + 1]):
        cases.append(Case(rows, [Move(axis, rng.integers(0, len(axis), len(rows))) for axis in few]))
    cases += [Case(np.arange(n), [Move(axis, rng.integers(0, len(axis), n))]) for axis in [*axes, axes[0]]]
    cases += [Case(np.arange(n), []), Case(np.arange(n), moves[1:]), Case(np.arange(n), moves[:1])]

    def answers(asked):
        swept = [
            part / n for found in asked.sweeps(block, sweeps, keep) for part in (found.sums, n * found.kept)
        ]
        return [
            *swept,
            *asked.steps(block, steps),
            *asked.predictions(block, cases),
            asked.predict(block, moves),
        ]

    def compare():
        for ours, theirs in zip(answers(fast), expected, strict=True):
            close(ours, theirs)

    expected = answers(plain)
    compare()
    if engine == "tree":
        for member in getattr(fast, "members", [fast]):
            member.remember()
        # The second time, all is recalled.
        compare()
        compare()
        # The form for small work.
        for member in getattr(fast, "members", [fast]):
            member._known = None
            member.evaluator = LeafSets(member.model)
        compare()
    return study
