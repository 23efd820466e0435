"""Reading LightGBM's text format."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from effectlens._data.intake import as_table
from effectlens._models import links
from effectlens._models.libraries import Unsupported, require_unaltered
from effectlens._models.links import Link
from effectlens._models.trees.ensemble import Trees, bounds_of, code_cuts, require
from effectlens._models.trees.reading import (
    Reading,
    as_numbers,
    is_categorical,
    is_matrix,
    label_codes,
    matrix_columns,
    without_frame,
)
from effectlens._models.trees.remembering import parsed_once
from effectlens._models.wrappers import booster_of
from effectlens._types import Floats, Ints, Scale

# LightGBM reads anything this close to 0 as 0, except in a sparse matrix.
_ZERO = float(np.float32(1e-35))
_BELOW_ZERO = float(np.nextafter(-_ZERO, -1))
_MISSING_IS_NONE, _MISSING_IS_ZERO = 0, 1
_MOST_OUTPUTS = 100_000
# Each field's text, tree by tree.
_Fields = defaultdict[str, list[str]]
_PLAIN = ("", "regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank", "rank_xendcg")
_LINKS = {
    **dict.fromkeys(_PLAIN),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy"), links.logistic),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), links.exponential),
    "multiclass": links.softmax,
    "cross_entropy_lambda": links.softplus,
}


def read_lightgbm(model: Any, scale: Scale) -> Reading:
    booster = booster_of(model)
    require_unaltered(model, "lightgbm")
    require_unaltered(booster, "lightgbm")
    if booster is not model and model.get_params().get("pred_early_stop"):
        raise Unsupported("pred_early_stop makes the number of trees depend on the row")
    text = booster.model_to_string()
    trees, objective = parsed_once(text.encode(), lambda: parse(text))
    link = Link() if scale == "link" else _link(objective)
    return Reading("LightGBM", trees, _Encoder(booster.pandas_categorical, booster is not model), link)


def _link(objective: str) -> Link:
    name, *options = objective.split() or [""]
    if name not in _LINKS:
        raise Unsupported(f"the objective {name!r} is not known")
    if "sqrt" in options:
        return Link(links.signed_square)
    return Link(_LINKS[name], next((float(text[8:]) for text in options if text.startswith("sigmoid:")), 1.0))


def parse(text: str) -> tuple[Trees, str]:
    """The trees and the objective line. Each field is joined across trees and converted once."""
    header, _, rest = text.partition("\nTree=")
    settings = dict(line.partition("=")[::2] for line in header.splitlines())
    body: _Fields = defaultdict(list)
    for line in rest.partition("\nend of trees")[0].split("\n"):
        name, _, values = line.partition("=")
        body[name].append(values)
    if "1" in body["is_linear"]:
        raise Unsupported("its leaves hold linear models")
    try:
        return _trees(body, settings), settings.get("objective", "")
    except (KeyError, ValueError, OverflowError) as error:
        raise Unsupported(f"the model's text is damaged ({error!r:.80})") from error


def _field(body: _Fields, name: str, dtype: Any = np.intp) -> Any:
    text = " ".join(body[name]).strip()
    return np.loadtxt([text], dtype, comments=None, ndmin=1) if text else np.zeros(0, dtype)


def _trees(body: _Fields, settings: dict[str, str]) -> Trees:
    """All splits come first, then all leaves."""
    n_outputs = int(settings["num_tree_per_iteration"])
    leaf_counts, value = _field(body, "num_leaves"), _field(body, "leaf_value", float)
    require(0 < n_outputs <= _MOST_OUTPUTS, "the number of outputs")
    require(((leaf_counts > 0) & (leaf_counts <= len(value))).all(), "the number of leaves")
    require(leaf_counts.sum() == len(value), "the number of leaves")
    first_split, first_leaf = bounds_of(leaf_counts - 1), bounds_of(leaf_counts)
    n_splits, trees = first_split[-1], np.arange(len(leaf_counts))
    tree = np.repeat(trees, leaf_counts - 1)

    def per_split(name: str, dtype: Any = np.intp) -> Any:
        values = _field(body, name, dtype)
        require(len(values) == n_splits, f"the length of {name}")
        return values

    def children(name: str) -> Ints:
        child = per_split(name)
        require(((child >= -leaf_counts[tree]) & (child < leaf_counts[tree] - 1)).all(), "an unknown node")
        return np.where(child >= 0, first_split[tree] + child, n_splits + first_leaf[tree] + ~child)

    def padded(values: Any, fill: Any) -> Any:
        return np.concatenate([values, np.full(len(value), fill)])

    flags, threshold = per_split("decision_type"), per_split("threshold", float)
    require(not np.isnan(threshold).any(), "a threshold that is not a number")
    categorical, default_left, missing = flags & 1 > 0, flags & 2 > 0, flags >> 2 & 3
    by_level = np.flatnonzero(categorical)
    level_nodes, level_cuts = _level_cuts(body, by_level, tree[by_level], threshold[by_level], len(trees))
    zero_left = threshold >= 0
    # Where zero stands for missing, so does all that is near it, and no threshold divides that.
    near_zero = (missing == _MISSING_IS_ZERO) & (np.abs(threshold) <= _ZERO)
    threshold = np.where(near_zero, np.where(zero_left, _ZERO, _BELOW_ZERO), threshold)
    zero_moved = np.flatnonzero(~categorical & (missing == _MISSING_IS_ZERO) & (zero_left != default_left))
    rounds = max(1, len(trees) // n_outputs)
    return Trees(
        n_columns=int(settings["max_feature_idx"]) + 1,
        base=np.zeros(n_outputs),
        roots=np.where(leaf_counts > 1, first_split[:-1], n_splits + first_leaf[:-1]),
        left=padded(children("left_child"), -1),
        right=padded(children("right_child"), -1),
        column=padded(per_split("split_feature"), 0),
        threshold=padded(np.where(categorical, np.nan, threshold), np.nan),
        missing_left=padded(
            ~categorical & np.where(missing == _MISSING_IS_NONE, zero_left, default_left), False
        ),
        leaf=n_splits + np.arange(len(value)),
        output=np.repeat(trees % n_outputs, leaf_counts),
        value=value / rounds if "average_output" in settings else value,
        leaf_rows=np.append(np.zeros(n_splits), _field(body, "leaf_count", float)),
        extra_node=np.concatenate([level_nodes, np.repeat(zero_moved, 2)]),
        extra_cut=np.concatenate([level_cuts, np.tile([_BELOW_ZERO, _ZERO], len(zero_moved))]),
    )


def _level_cuts(body: _Fields, nodes: Ints, tree: Ints, which: Floats, n_trees: int) -> tuple[Ints, Floats]:
    """Split `nodes[i]` sends left the members of the bitset number `which[i]` of its tree."""
    if not len(nodes):
        return nodes, np.zeros(0)
    counts, ends = _field(body, "num_cat"), _field(body, "cat_boundaries")
    words = _field(body, "cat_threshold", "<u4")
    require(np.array_equal(counts, np.bincount(tree, minlength=n_trees)), "the number of category splits")
    first_set, with_sets = bounds_of(counts), counts[counts > 0]
    require(np.array_equal(first_set[tree] + which, np.arange(len(nodes))), "the order of category splits")
    require(len(ends) == len(nodes) + len(with_sets), "the number of category sets")
    # Each tree's boundaries start again at 0.
    sizes = np.delete(np.diff(ends), bounds_of(with_sets + 1)[1:-1] - 1)
    require(((sizes >= 0) & (sizes <= len(words))).all() and sizes.sum() == len(words), "the category sets")
    filled = np.flatnonzero(words)
    word, bit = np.nonzero(np.unpackbits(words[filled, None].view(np.uint8), axis=1, bitorder="little"))
    starts = bounds_of(sizes)
    owner = starts.searchsorted(filled[word], "right") - 1
    owners, cuts = code_cuts(nodes[owner], (filled[word] - starts[owner]) * 32 + bit)
    # Values are truncated, so level 0 reaches down to -1.
    return owners, np.where(cuts < 0, -1.0, cuts)


@dataclass(frozen=True)
class _Encoder:
    # One list of labels for each category column of the training frame, in order.
    labels: list[list[Any]] | None
    is_wrapper: bool

    def __call__(self, table: Any, columns: Ints) -> Iterator[Floats]:
        for values in self._columns(table if self.labels else without_frame(table), columns):
            tiny = (values >= -_ZERO) & (values <= _ZERO)
            yield np.where(tiny, 0.0, values) if tiny.any() and not hasattr(table, "tocsc") else values

    def _columns(self, table: Any, columns: Ints) -> Iterator[Floats]:
        if is_matrix(table):
            # The wrapper converts objects to float64 first.
            exact = table.dtype == np.float64 or (self.is_wrapper and table.dtype == object)
            yield from matrix_columns(table, columns, np.float64 if exact else np.float32)
            return
        frame, labels = as_table(table), self._labels_by_column(table)
        for column in columns:
            series = frame.series(column)
            if column in labels and is_categorical(series):
                yield label_codes(series, labels[column], np.nan)
            else:
                yield as_numbers(series)

    def _labels_by_column(self, table: Any) -> dict[int, Any]:
        if not isinstance(table, pd.DataFrame):
            return {}
        found = {
            position: dtype.categories
            for position, dtype in enumerate(table.dtypes)
            if isinstance(dtype, pd.CategoricalDtype)
        }
        return found if self.labels is None else dict(zip(found, self.labels, strict=True))
