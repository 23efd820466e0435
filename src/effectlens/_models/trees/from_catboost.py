"""Reading CatBoost's JSON format."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.intake import as_table
from effectlens._models.boosters import catboost_link
from effectlens._models.libraries import Unsupported, require_unaltered
from effectlens._models.links import Link
from effectlens._models.trees.catboost_statistics import (
    FixedStatistic,
    StatisticColumns,
    fix_statistics,
    of_labels,
    statistic_splits,
    with_conditions_first,
)
from effectlens._models.trees.ensemble import Trees, bounds_of
from effectlens._models.trees.reading import (
    Combination,
    Reading,
    as_numbers,
    is_categorical,
    is_matrix,
    matrix_columns,
    rounded,
    without_frame,
)
from effectlens._models.trees.remembering import parsed_once
from effectlens._types import Floats, Ints, Scale

# CatBoost's own cost grows with the depth of a symmetric tree, and the walk's with its leaves.
_MOST_LEAVES = 4_000_000
# With target statistics. As JSON, and parsed, they take many times as much.
_MOST_BYTES = 40_000_000


def _saved(model: Any, form: str, pool: Any = None) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        model.save_model(str(path), format=form, pool=pool)
        return path.read_bytes()


def read_catboost(model: Any, scale: Scale) -> Reading:
    require_unaltered(model, "catboost")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unsupported("it has text or embedding features")
    if model.get_tree_leaf_counts().sum() > _MOST_LEAVES:
        raise Unsupported(f"it has more than {_MOST_LEAVES:,} leaves")
    saved = _saved(model, "cbm")
    if len(saved) > _MOST_BYTES and b"static_provider_v1" in saved:
        raise Unsupported(f"its target statistics of categories (CTRs) take over {_MOST_BYTES // 10**6} MB")
    trees, statistics, hashes = parsed_once(saved, lambda: (*_trees(model), dict[str, int]()))
    n_inputs, combined = len(model.feature_names_), [statistic.label_columns for statistic, _ in statistics]
    return Reading(
        "CatBoost",
        trees,
        _Encoder(n_inputs, tuple(model.get_cat_feature_indices()), statistics, hashes),
        Link() if scale == "link" else Link(catboost_link(model)),
        inputs=np.array([*range(n_inputs), *(columns[0] for columns in combined)]),
        combinations={
            column: Combination(statistic.label_columns, partial(of_labels, statistic, outcomes))
            for column, (statistic, outcomes) in enumerate(statistics, n_inputs)
            if len(statistic.label_columns) > 1
        },
    )


def _trees(model: Any) -> tuple[Trees, list[FixedStatistic]]:
    """The trees' columns are the model's input, and then those statistics."""
    exported = json.loads(_saved(model, "json"))
    features = exported["features_info"]
    factor, bias = exported["scale_and_bias"]
    n_outputs = len(model.get_leaf_values()) // int(model.get_tree_leaf_counts().sum())
    unfold = _symmetric if "oblivious_trees" in exported else _nested
    members, statistics = exported.get("oblivious_trees") or exported["trees"], statistic_splits(exported)
    is_conditional = any(statistic.conditions for statistic in statistics.values())
    if is_conditional and unfold is _symmetric:
        members = [with_conditions_first(member, statistics) for member in members]
    roots, left, right, splits, split_of, values, weights = unfold(members)
    column, cut, by_label, missing_left = (part[split_of] for part in _conditions(splits, features))
    leaves, matches = np.flatnonzero(left < 0), np.flatnonzero(by_label & (left >= 0))
    fixed: list[FixedStatistic] = []
    if statistics:
        nodes, places, fixed = fix_statistics(roots, left, split_of, splits, statistics)
        column[nodes] = len(model.feature_names_) + places
    leaf_rows = np.zeros(len(left))
    leaf_rows[leaves] = weights if len(weights) == len(leaves) else 0
    trees = Trees(
        n_columns=len(model.feature_names_) + len(fixed),
        base=np.broadcast_to(np.array(bias or 0, float), n_outputs),
        roots=roots,
        # A true condition goes right, and two cuts around a label's hash send it left.
        left=np.where(by_label, right, left),
        right=np.where(by_label, left, right),
        column=column,
        threshold=cut,
        missing_left=missing_left,
        leaf=np.repeat(leaves, n_outputs),
        output=np.tile(np.arange(n_outputs), len(leaves)),
        value=factor * values,
        leaf_rows=leaf_rows,
        extra_node=matches,
        extra_cut=cut[matches] - 1,
        symmetric=unfold is _symmetric and not is_conditional,
    )
    return trees, fixed


def _conditions(splits: list[Any], features: Any) -> tuple[Any, ...]:
    """Per split: its column, its cut, whether that is a label's hash, and whether missing goes left.

    One more entry, at -1, is for leaves.
    """
    numbers = {entry["feature_index"]: entry for entry in features.get("float_features", ())}
    labels = {entry["feature_index"]: entry for entry in features.get("categorical_features", ())}
    rows = []
    for split in splits:
        if split["split_type"] == "FloatFeature":
            feature = numbers[split["float_feature_index"]]
            missing_left = feature["nan_value_treatment"] != "AsTrue"
            rows.append((feature["flat_feature_index"], split["border"], False, missing_left))
        elif split["split_type"] == "OneHotFeature":
            column = labels[split["cat_feature_index"]]["flat_feature_index"]
            rows.append((column, split["value"] % 2**32, True, False))
        elif split["split_type"] == "OnlineCtr":
            # Its column depends on the node.
            rows.append((0, split["border"], False, False))
        else:
            raise Unsupported(f"it has splits of the kind {split['split_type']}")
    column, cut, by_label, left = map(np.array, zip(*rows, (0, 0.0, False, False), strict=True))
    return column, np.where(by_label, cut, rounded(cut, np.float32)), by_label, left


def _symmetric(members: list[Any]) -> tuple[Any, ...]:
    """Roots, left and right children, the splits, each node's split, and the leaves' values and weights.

    Split d gives bit d of the leaf's index, so with the last split at the root the leaves are in order.
    """
    by_tree = [member["splits"] or [] for member in members]
    depths = np.array([len(splits) for splits in by_tree])
    sizes = 2 ** (depths + 1) - 1
    roots, tree = bounds_of(sizes)[:-1], np.repeat(np.arange(len(members)), sizes)
    place = np.arange(len(tree)) - roots[tree]
    level = np.frexp(place + 1)[1] - 1
    is_leaf = level == depths[tree]
    left = roots[tree] + 2 * place + 1
    split_of = np.where(is_leaf, -1, bounds_of(depths)[tree + 1] - 1 - level)
    values = np.fromiter(chain.from_iterable(member["leaf_values"] for member in members), float)
    weights = np.fromiter(chain.from_iterable(member.get("leaf_weights", ()) for member in members), float)
    return roots, np.where(is_leaf, -1, left), left + 1, list(chain(*by_tree)), split_of, values, weights


def _nested(members: list[Any]) -> tuple[Any, ...]:
    """The same, for trees grown by depth or by loss."""
    left: list[int] = []
    splits: list[Any] = []
    roots, split_of, values, weights = [], [], [], []
    for member in members:
        roots.append(len(left))
        queue = [member]
        for node in queue:
            if "split" in node:
                left.append(roots[-1] + len(queue))
                split_of.append(len(splits))
                splits.append(node["split"])
                queue += [node["left"], node["right"]]
            else:
                left.append(-1)
                split_of.append(-1)
                values.append(node["value"])
                weights.append(node.get("weight", 0))
    children = np.array(left)
    return np.array(roots), children, children + 1, splits, np.array(split_of), np.ravel(values), weights


@dataclass(frozen=True)
class _Encoder:
    n_inputs: int
    label_columns: tuple[int, ...]
    statistics: list[FixedStatistic]
    # CatBoost compares hashes of the labels' text, and tells them only for labels that it is shown.
    hashes: dict[str, int]

    def __call__(self, table: Any, columns: Ints) -> Iterator[Floats]:
        table = without_frame(table)
        if is_matrix(table) and not self.label_columns:
            yield from matrix_columns(table, columns, np.float32)
            return
        frame = as_table(table)
        # CatBoost refuses a missing label also in a column that no tree uses.
        texts = {position: _label_texts(frame.series(position)) for position in self.label_columns}
        wanted = set(texts) if self.statistics else set(texts).intersection(columns)
        self.hashes.update(
            _hashes({text for at in wanted for text in texts[at][1] if text not in self.hashes})
        )
        labels = {at: (texts[at][0], np.array([self.hashes[text] for text in texts[at][1]])) for at in wanted}
        statistics = StatisticColumns(labels)
        for column in columns:
            if column >= self.n_inputs:
                yield statistics.of(*self.statistics[column - self.n_inputs])
            elif column in labels:
                codes, hashes = labels[column]
                yield hashes.astype(float)[codes]
            else:
                yield as_numbers(frame.series(column).infer_objects(), np.float32)


def _hashes(labels: set[str]) -> dict[str, int]:
    """Any model's export tells them, and that of the user's model may be large."""
    from catboost import CatBoost, Pool

    if not labels:
        return {}
    options = {"iterations": 1, "depth": 1, "thread_count": 1, "allow_writing_files": False, "silent": True}
    model = CatBoost(options).fit(Pool([["a"], ["b"]], [0, 1], cat_features=[0], thread_count=1))
    pool = Pool(np.array(sorted(labels), object)[:, None], cat_features=[0], thread_count=1)
    shown = json.loads(_saved(model, "json", pool))["features_info"]["cat_features_hash"]
    return {entry["value"]: entry["hash"] % 2**32 for entry in shown}


def _label_texts(series: pd.Series) -> tuple[Ints, list[str]]:
    codes, labels = (
        (series.cat.codes, series.cat.categories) if is_categorical(series) else series.factorize()
    )
    kind = pd.api.types.infer_dtype(series if series.dtype == object else labels)
    if (codes < 0).any() or kind not in ("string", "integer", "boolean"):
        raise Unsupported("CatBoost takes only text and whole numbers as labels")
    return np.asarray(codes), [str(int(label) if kind == "boolean" else label) for label in labels.tolist()]
