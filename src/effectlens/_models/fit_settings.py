"""Settings that shaped a fitted model but are not among its parameters: given to `fit`, or lost in a file."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from effectlens._models.libraries import BOOSTERS, inherits, model_library
from effectlens._models.wrappers import booster_of

_LIGHTGBM_ROUNDS = (
    *("n_estimators", "num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees"),
    *("num_round", "num_rounds", "nrounds", "num_boost_round", "max_iter"),
)
_LIGHTGBM_STOPPING = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
# Other names of what is set anew, and what needs an evaluation set or a file.
_CATBOOST_DROPPED = (
    *("n_estimators", "num_boost_round", "num_trees", "eta", "random_state"),
    *("verbose", "verbose_eval", "silent", "save_snapshot"),
    *("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model", "best_model_min_trees"),
)


def rounds_used(model: Any) -> int | None:
    """The boosting rounds that a model predicts with. None for any but a fitted booster."""
    library, booster = model_library(model), booster_of(model)
    if library == "catboost":
        return model.tree_count_ if model.is_fitted() else None
    if library not in BOOSTERS or booster is model:
        return None
    if library == "lightgbm":
        return int(booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration())
    best = booster.attr("best_iteration")
    return int(booster.num_boosted_rounds()) if best is None else int(best) + 1


def boosters_in(model: Any) -> Iterator[Any]:
    """The fitted boosters in a model, however scikit-learn wraps them."""
    if isinstance(model, list | tuple):
        for part in model:
            yield from boosters_in(part)
    elif rounds_used(model) is not None:
        yield model
    elif model_library(model) == "sklearn":
        for name, part in getattr(model, "__dict__", {}).items():
            # Beside fitted copies, a wrapper keeps its template, which the user may have fitted too.
            is_template = name in ("estimator", "estimators", "regressor") and hasattr(model, "get_params")
            if not is_template and not name.startswith("_"):
                yield from boosters_in(part)


def lost_its_settings(booster: Any) -> bool:
    """XGBoost's files keep few. Only loading one makes a wrapper's `base_score` and `booster` explicit."""
    if model_library(booster) != "xgboost":
        return False
    return booster.n_estimators is None and booster.base_score is not None and booster.booster is not None


def carried_over(fitted: Any) -> dict[str, Any]:
    """Parameters under which a plain `fit(X, y)` gives this kind of model again."""
    library, rounds = model_library(fitted), rounds_used(fitted)
    if rounds is not None and library == "lightgbm":
        return _lightgbm_settings(fitted, rounds)
    if rounds is not None and library == "xgboost":
        return _xgboost_settings(fitted, rounds)
    if inherits(fitted, "sklearn", "BaseHistGradientBoosting") and hasattr(fitted, "do_early_stopping_"):
        # "auto" goes by the number of rows, and a refit has fewer.
        stopped_by_size = fitted.early_stopping == "auto" and fitted.do_early_stopping_
        return {"early_stopping": False, "max_iter": fitted.n_iter_} if stopped_by_size else {}
    if inherits(fitted, "sklearn", "BaseGradientBoosting") and fitted.n_iter_no_change is None:
        # A monitor may have stopped it.
        return {"n_estimators": getattr(fitted, "n_estimators_", fitted.n_estimators)}
    return {}


def _lightgbm_settings(fitted: Any, rounds: int) -> dict[str, Any]:
    given = fitted.get_params()
    settings: dict[str, Any] = {name: rounds for name in _LIGHTGBM_ROUNDS if name in given}
    settings |= {name: 0 for name in _LIGHTGBM_STOPPING if name in given}
    declared = fitted.booster_.params.get("categorical_column")
    return settings | ({"categorical_column": declared} if declared else {})


def declared_categories(model: Any) -> dict[str, Any]:
    """As an argument of LightGBM's `fit`, where they also overrule the columns' dtypes."""
    declared = model.get_params().get("categorical_column") if model_library(model) == "lightgbm" else None
    return {"categorical_feature": declared} if isinstance(declared, list) else {}


def _xgboost_settings(fitted: Any, rounds: int) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    # A forest has one round, and its n_estimators counts trees.
    is_forest = inherits(fitted, "xgboost", "XGBRFRegressor", "XGBRFClassifier")
    if not is_forest:
        callbacks = [
            call for call in fitted.callbacks or () if not inherits(call, "xgboost", "EarlyStopping")
        ]
        settings = {"n_estimators": rounds, "early_stopping_rounds": None, "callbacks": callbacks or None}
    if "c" in (fitted.get_booster().feature_types or ()):
        settings["enable_categorical"] = True
    if lost_its_settings(fitted):
        in_file, given = _held_by_file(fitted.get_booster()), fitted.get_params()
        if is_forest:
            in_file["n_estimators"] = in_file.pop("num_parallel_tree")
        # The loaded intercept was estimated from all the rows.
        settings["base_score"] = None
        settings |= {name: value for name, value in in_file.items() if given.get(name) is None}
    return settings


def _held_by_file(booster: Any) -> dict[str, Any]:
    """Every parameter of XGBoost's objective, and what its trees show of the others."""
    learner = json.loads(booster.save_raw("json"))["learner"]
    groups = [group for group in learner["objective"].values() if isinstance(group, dict)]
    settings = {name: _xgboost_value(text) for group in groups for name, text in group.items()}
    ensemble = learner["gradient_booster"]
    model = ensemble.get("gbtree", ensemble)["model"]
    if not (trees := model.get("trees")):
        return settings
    parallel = int(model["gbtree_model_param"]["num_parallel_tree"])
    settings |= {"num_parallel_tree": parallel, "max_depth": max(1, *map(_depth, trees))}
    if int(trees[0]["tree_param"]["size_leaf_vector"]) > 1:
        settings["multi_strategy"] = "multi_output_tree"
    elif rate := _rate_per_tree(trees):
        settings["learning_rate"] = float(f"{rate * parallel:.4g}")
    return settings


def _xgboost_value(text: str) -> Any:
    # XGBoost before 3.0 may write a list in round brackets.
    return text if text[:1].isalpha() else json.loads(text.replace("(", "[").replace(")", "]"))


def _depth(tree: dict[str, Any]) -> int:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    level, depth = np.array([0]), 0
    while len(level := level[left[level] >= 0]):
        level, depth = np.append(left[level], right[level]), depth + 1
    return depth


def _rate_per_tree(trees: list[dict[str, Any]]) -> float | None:
    """A node's weight is -G / (H + 1), its children's gradients G add up, and a leaf is scaled by the rate.

    That takes the default penalty, so the refit is checked closely afterwards.
    """
    twigs: list[tuple[float, float, float]] = []
    for tree in trees:
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        weights, values = np.array(tree["base_weights"]), np.array(tree["split_conditions"])
        mass, is_leaf = np.array(tree["sum_hessian"]) + 1, left < 0
        # The exact method scales only a leaf's value. The others scale its weight, and may replace its value.
        factors = values[is_leaf & (weights != 0)] / weights[is_leaf & (weights != 0)]
        leaves = values if np.allclose(factors, factors[:1], rtol=1e-4) else weights
        at = np.flatnonzero(~is_leaf & is_leaf[left] & is_leaf[right] & (weights != 0))
        rates = ((mass * leaves)[left[at]] + (mass * leaves)[right[at]]) / (mass * weights)[at]
        twigs += zip(
            rates, abs(weights[at]), np.maximum(abs(leaves[left[at]]), abs(leaves[right[at]])), strict=True
        )
    if not twigs:
        return None
    rates, parents, children = np.transpose(twigs)
    # max_delta_step cuts the largest weights short.
    is_whole = (parents < parents.max()) & (children < children.max())
    return float(np.median(rates[is_whole] if is_whole.any() else rates))


def catboost_copy(fitted: Any, seed: int) -> Any:
    """Not by `clone`, which fails for any parameter that CatBoost's constructor copies."""
    settings = fitted.get_params()
    if fitted.is_fitted():
        # The automatic rate depends on the number of rounds, and on whether there was an evaluation set.
        found = {"iterations": fitted.tree_count_, "learning_rate": fitted.get_all_params()["learning_rate"]}
        columns = {
            "cat_features": fitted.get_cat_feature_indices(),
            "text_features": fitted.get_text_feature_indices(),
            "embedding_features": fitted.get_embedding_feature_indices(),
        }
        settings = {name: value for name, value in settings.items() if name not in _CATBOOST_DROPPED}
        settings |= found | {name: positions for name, positions in columns.items() if positions}
    for name in ("random_state", "verbose", "verbose_eval", "silent"):
        settings.pop(name, None)
    settings |= {"random_seed": seed, "allow_writing_files": False, "logging_level": "Silent"}
    is_plain = not inherits(fitted, "catboost", "CatBoostClassifier", "CatBoostRegressor", "CatBoostRanker")
    return type(fitted)(settings) if is_plain else type(fitted)(**settings)
