"""Reading XGBoost's JSON format."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.intake import as_table
from effectlens._models import links
from effectlens._models.adapter import log_odds
from effectlens._models.libraries import Unsupported, model_library, require_unaltered
from effectlens._models.links import Link
from effectlens._models.trees.ensemble import Trees, bounds_of, code_cuts
from effectlens._models.trees.reading import (
    Reading,
    as_numbers,
    is_categorical,
    is_matrix,
    label_codes,
    matrix_columns,
    rounded,
    without_frame,
)
from effectlens._models.wrappers import booster_of
from effectlens._types import Floats, Ints, Scale

_LOGISTIC = ("binary:logistic", "reg:logistic")
_LOG = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_REGRESSIONS = ("squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror")
_LINKS = {
    **dict.fromkeys(f"reg:{name}" for name in _REGRESSIONS),
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise", "binary:hinge")),
    **dict.fromkeys((*_LOGISTIC, "binary:logitraw"), links.logistic),
    **dict.fromkeys(_LOG, links.exponential),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), links.softmax),
}
# Training statistics are half of the text, and skipping them is quicker than parsing them.
_STATISTICS = re.compile(rb'"(?:loss_changes|parents|sum_hessian)":\[[^\]]*\],')
# The first ones show which rows trained the model.
_TREES_WITH_STATISTICS = 10


def _version() -> tuple[int, ...]:
    import xgboost

    return tuple(int(part) for part in re.findall(r"\d+", xgboost.__version__)[:3])


def may_misread_labels(model: Any) -> bool:
    """These versions count a pandas label's characters where they need its bytes."""
    if model_library(model) != "xgboost" or not (3, 1) <= _version() < (3, 4):
        return False
    return "c" in (booster_of(model).feature_types or ())


def non_ascii_columns(table: Any) -> list[Any]:
    """The category columns of a pandas frame that have such a label."""
    dtypes = table.dtypes.items() if isinstance(table, pd.DataFrame) else ()
    return [
        name
        for name, dtype in dtypes
        if isinstance(dtype, pd.CategoricalDtype) and not "".join(map(str, dtype.categories)).isascii()
    ]


def read_xgboost(model: Any, scale: Scale) -> Reading:
    booster = booster_of(model)
    require_unaltered(model, "xgboost")
    require_unaltered(booster, "xgboost")
    *first, rest = booster.save_raw("json").split(b'"tree_param"', _TREES_WITH_STATISTICS)
    learner = json.loads(b'"tree_param"'.join([*first, _STATISTICS.sub(b"", rest)]))["learner"]
    kind, objective = learner["gradient_booster"], learner["objective"]["name"]
    if kind["name"] == "gblinear":
        raise Unsupported("the model is not a tree ensemble")
    if objective not in _LINKS:
        raise Unsupported(f"the objective {objective!r} is not known")
    forest, sizes = kind.get("gbtree", kind)["model"], learner["learner_model_param"]
    n_outputs = max(1, int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    if objective == "reg:quantileerror" and n_outputs > 1 and scale == "response" and _version() >= (3, 3):
        raise Unsupported("this version of XGBoost reorders each row's quantiles")
    count = len(forest["trees"])
    # The wrapper stops at the best round; a bare booster uses them all.
    if booster is not model and "best_iteration" in learner["attributes"]:
        count = forest["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
    weights = np.array(kind.get("weight_drop") or forest.get("weight_drop") or np.ones(count))[:count]
    base = np.broadcast_to(rounded(np.array(json.loads(sizes["base_score"]), float), np.float32), n_outputs)
    base = log_odds(base) if objective in _LOGISTIC else np.log(base) if objective in _LOG else base
    trees = _trees(
        forest["trees"][:count], forest["tree_info"][:count], weights, base, booster.num_features()
    )
    missing = math.nan if booster is model or model.missing is None else float(np.float32(model.missing))
    encode = _Encoder(_stored_labels(forest), missing)
    return Reading("XGBoost", trees, encode, Link(None if scale == "link" else _LINKS[objective]), np.float32)


def _trees(
    members: list[Any], tree_outputs: list[int], weights: Floats, base: Floats, n_columns: int
) -> Trees:
    def joined(name: str, dtype: Any = np.intp) -> Any:
        return np.fromiter(chain.from_iterable(member[name] for member in members), dtype)

    sizes = [len(member["left_children"]) for member in members]
    roots, tree = bounds_of(sizes)[:-1], np.repeat(np.arange(len(members)), sizes)
    left, right, condition = (
        joined("left_children"),
        joined("right_children"),
        joined("split_conditions", "f4"),
    )
    leaves = np.flatnonzero(left < 0)
    if any(int(member["tree_param"]["size_leaf_vector"]) > 1 for member in members):
        if all("leaf_weights" in member for member in members):
            first = bounds_of([len(member["leaf_weights"]) // len(base) for member in members])
            vectors = joined("leaf_weights", "f4").reshape(-1, len(base))[first[tree[leaves]] + right[leaves]]
        else:
            vectors = joined("base_weights", "f4").reshape(-1, len(base))[leaves]
        leaf, output, value = (
            np.repeat(leaves, len(base)),
            np.tile(np.arange(len(base)), len(leaves)),
            vectors,
        )
    else:
        leaf, output, value = leaves, np.array(tree_outputs, np.intp)[tree[leaves]], condition[leaves]

    by_level = joined("categories_nodes") + np.repeat(roots, [len(m["categories_nodes"]) for m in members])
    extra_node, extra_cut = code_cuts(np.repeat(by_level, joined("categories_sizes")), joined("categories"))
    # The listed levels go right, so those splits have their children swapped.
    swap = joined("split_type") == 1 if all("split_type" in member for member in members) else left < -1
    left, right = np.where(swap, right, left), np.where(swap, left, right)
    is_leaf = np.zeros(len(left), bool)
    is_leaf[leaves] = True
    curvatures = np.fromiter(chain.from_iterable(member.get("sum_hessian", ()) for member in members), float)[
        : len(left)
    ]
    return Trees(
        n_columns=n_columns,
        base=base,
        roots=roots,
        left=np.where(is_leaf, -1, left + roots[tree]),
        right=right + roots[tree],
        column=joined("split_indices"),
        # XGBoost goes left strictly below the threshold.
        threshold=np.where(swap, np.nan, np.nextafter(condition, np.float32(-np.inf)).astype(float)),
        missing_left=joined("default_left", bool) != swap,
        leaf=leaf,
        output=output,
        value=value.ravel() * weights[tree[leaf]],
        leaf_rows=np.pad(curvatures, (0, len(left) - len(curvatures))),
        extra_node=extra_node,
        extra_cut=extra_cut,
    )


def _stored_labels(forest: Any) -> list[list[Any]]:
    """Per column, the labels in the order of their training codes. Before version 3.1 there are none."""
    labels = []
    for column in forest.get("cats", {}).get("enc", ()):
        if "offsets" in column:
            text = bytes(byte & 0xFF for byte in column["values"])
            labels.append([text[a:b].decode(errors="replace") for a, b in pairwise(column["offsets"])])
        else:
            labels.append(column["values"])
    return labels


def _require_no_infinity(values: Any) -> Any:
    """Whether XGBoost takes it depends on its version, its interface and the kind of table."""
    with np.errstate(over="ignore"):
        if np.isinf(values.astype(np.float32)).any():
            raise Unsupported("XGBoost may refuse infinite values")
    return values


@dataclass(frozen=True)
class _Encoder:
    labels: list[list[Any]]
    missing: float

    def __call__(self, table: Any, columns: Ints) -> Iterator[Floats]:
        table = without_frame(table)
        # XGBoost refuses a value also in a column that no tree uses.
        if is_matrix(table):
            _require_no_infinity(table.tocsr().data if hasattr(table, "tocsc") else table)
            chosen = matrix_columns(table, columns, np.float32, absent=np.nan)
        else:
            frame, is_pandas = as_table(table), isinstance(table, pd.DataFrame)
            every = [self._column(frame.series(p), p, is_pandas) for p in range(len(frame.names))]
            chosen = (every[column] for column in columns)
        for values in chosen:
            yield values if math.isnan(self.missing) else np.where(values == self.missing, np.nan, values)

    def _column(self, series: pd.Series, position: int, is_pandas: bool) -> Floats:
        if not is_categorical(series):
            return _require_no_infinity(as_numbers(series, np.float32))
        if self.missing >= -1:
            raise Unsupported("its missing= value could be taken for a category")
        if not self.labels and not is_pandas:
            raise Unsupported("it stores no labels for its categories")
        labels = self.labels[position] if self.labels else series.cat.categories
        if not series.cat.categories.isin(labels).all():
            raise Unsupported("a column has labels that XGBoost did not see in training")
        return label_codes(series, labels, np.nan)
