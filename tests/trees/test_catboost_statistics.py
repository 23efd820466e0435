"""CatBoost's target statistics of categories, against its own predictions."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tree_cases import assert_engines_agree, awkward_table, target

import effectlens as el
from effectlens._engines.predict import PredictEngine

X, SCORE = awkward_table(0, n=400)
X["level"] = X["level"].astype(object).fillna("none")
X["pair"] = np.where(X["tied"] > 0, "上", "下")
SCORE = SCORE + 3 * (X["level"].isin(["a", "b"]) ^ (X["grade"] == 20)) * (X["pair"] == "上")
# Labels that training never saw.
NEW = X.assign(level=X["level"].where(np.arange(len(X)) % 9 > 0, "new"))
LABELS = ["level", "grade", "pair"]
OPTIONS = {"iterations": 30, "depth": 5, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


def fitted(kind="number", labels=LABELS, **options):
    """So few trees combine columns only without the default penalty on the model's size."""
    family = CatBoostRegressor if kind == "number" else CatBoostClassifier
    model = family(
        **OPTIONS
        | {"max_ctr_complexity": 4, "model_size_reg": 0, "random_strength": 0, "cat_features": labels}
        | options
    )
    return model.fit(X.drop(columns=list(set(LABELS) - set(labels))), target(SCORE.to_numpy(), kind))


@pytest.mark.parametrize("kind", ["number", "binary", "classes"])
@pytest.mark.parametrize("complexity", [1, 4])
def test_statistics_alone_and_combined(kind, complexity):
    model = assert_engines_agree(
        fitted(kind, max_ctr_complexity=complexity), NEW, seed=complexity
    ).engine.model
    assert len(model.ensemble.columns) > X.shape[1] - 2
    assert bool(model.entangled) == (complexity > 1)


@pytest.mark.parametrize(
    "options",
    [
        {"simple_ctr": ["Buckets:TargetBorderCount=3", "Borders:TargetBorderCount=2:Prior=0.3"]},
        {"simple_ctr": ["Counter:Prior=30"], "max_ctr_complexity": 1},
        {"grow_policy": "Depthwise"},
        {"grow_policy": "Lossguide"},
    ],
    ids=["other statistics", "counters", "depthwise", "lossguide"],
)
def test_other_settings(options):
    assert_engines_agree(fitted(**options), NEW, seed=5)


def test_one_category_combined_with_numbers_never_needs_the_model():
    table = NEW.drop(columns=["grade", "pair"])
    model = assert_engines_agree(fitted(labels=["level"]), table, seed=1).engine.model
    assert not model.entangled
    assert any(statistic.conditions for statistic, _ in model.encode.statistics)


def test_only_combined_categories_go_to_the_model(monkeypatch):
    model, swept, sweep = fitted(), [], PredictEngine._sweep

    def recorded(engine, block, axes, keep):
        swept.append(axes[0].column.name)
        return sweep(engine, block, axes, keep)

    monkeypatch.setattr(PredictEngine, "_sweep", recorded)
    result = el.effects(model, X, methods="pd", engine="tree")
    assert swept == ["level", "grade"]
    assert "called for 'level', 'grade'" in result.engine_reason


def test_a_budget_still_caps_the_rows():
    assert el.effects(fitted(), X, "tied", budget=100_000).engine == "predict"


def test_after_steps():
    steps = make_column_transformer(
        (StandardScaler(), ["smooth"]), remainder="passthrough", verbose_feature_names_out=False
    )
    trees = CatBoostRegressor(
        **OPTIONS, max_ctr_complexity=4, model_size_reg=0, random_strength=0, cat_features=LABELS
    )
    model = make_pipeline(steps.set_output(transform="pandas"), trees).fit(X, SCORE)
    assert assert_engines_agree(model, X).engine.model.entangled
