"""Reading scikit-learn's trees, forests and both kinds of gradient boosting.

The models convert and check their own input, so they refuse here what they refuse in `predict`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from effectlens._models import links
from effectlens._models.adapter import clipped_log_odds
from effectlens._models.libraries import Unsupported, library_class, require_unaltered
from effectlens._models.links import Link
from effectlens._models.trees.ensemble import Trees, bounds_of, code_cuts
from effectlens._models.trees.reading import Reading, matrix_columns
from effectlens._types import Floats, Ints, Scale

_LIBRARY = "scikit-learn"
_LINKS = {
    "IdentityLink": Link(),
    "LogLink": Link(links.exponential),
    "LogitLink": Link(links.logistic),
    "HalfLogitLink": Link(links.logistic, 2.0),
    "MultinomialLogit": Link(links.softmax),
}


def read_sklearn(model: Any, scale: Scale) -> Reading | None:
    reader = _read_bagging if is_bagged_trees(model) else _READERS.get(family_of(model))
    if reader is None:
        return None
    require_unaltered(model, "sklearn")
    return reader(model, scale)


def family_of(model: Any) -> str:
    """The name that scikit-learn's regressor and classifier of this kind share."""
    return library_class(model, "sklearn").removesuffix("Regressor").removesuffix("Classifier")


def is_bagged_trees(model: Any) -> bool:
    return family_of(model) == "Bagging" and _READERS.get(family_of(model.estimators_[0])) is _read_tree


@dataclass(frozen=True)
class _Encoder:
    convert: Callable[[Any], Any]

    def __call__(self, table: Any, columns: Ints) -> Iterator[Floats]:
        return matrix_columns(self.convert(table), columns, np.float64)


def _read_tree(model: Any, scale: Scale) -> Reading:
    return _averaged(model, [model], partial(model._validate_X_predict, check_input=True), scale)


def _read_forest(model: Any, scale: Scale) -> Reading:
    for member in model.estimators_:
        require_unaltered(member, "sklearn")
    return _averaged(model, model.estimators_, model._validate_X_predict, scale)


def _read_bagging(model: Any, scale: Scale) -> Reading:
    for member in model.estimators_:
        require_unaltered(member, "sklearn")
        if hasattr(model, "classes_") and member.n_classes_ != model.n_classes_:
            raise Unsupported("a bagged classifier did not see every class")
    return _averaged(model, model.estimators_, partial(_as_bagging_converts, model), scale)


def _as_bagging_converts(model: Any, table: Any) -> Any:
    from sklearn.utils.validation import check_array, validate_data

    matrix = validate_data(
        model, table, accept_sparse="csr", dtype=None, ensure_all_finite=False, reset=False
    )
    finite = "allow-nan" if model.estimators_[0]._support_missing_values(matrix) else True
    return check_array(matrix, accept_sparse="csr", dtype=np.float32, ensure_all_finite=finite)


def _averaged(model: Any, members: Sequence[Any], convert: Any, scale: Scale) -> Reading:
    first = members[0]
    if any(getattr(part, "is_categorical_", None) is not None for part in (model, first)):
        raise Unsupported("its trees split on categories in a way that is not read")
    is_classifier = hasattr(model, "classes_")
    # The (target, class) of each output, as the adapter lays them out.
    if not is_classifier:
        cells = [(target, 0) for target in range(first.n_outputs_)]
    elif first.n_outputs_ == 1:
        cells = [(0, label) for label in range(model.n_classes_)]
    else:
        counts = enumerate(model.n_classes_)
        cells = [(target, label) for target, count in counts for label in range(int(count == 2), count)]
    targets, labels = np.transpose(cells)
    entries = []
    for member in members:
        leaves = np.flatnonzero(member.tree_.children_left < 0)
        values = member.tree_.value[leaves][:, targets, labels]
        leaf, output = np.nonzero(values)
        entries.append((leaves[leaf], output, values[leaf, output] / len(members)))
    link = Link(clipped_log_odds if is_classifier and scale == "link" else None)
    return Reading(_LIBRARY, _joined(model, members, entries, np.zeros(len(cells))), _Encoder(convert), link)


def _read_boosting(model: Any, scale: Scale) -> Reading:
    from sklearn.utils.validation import validate_data

    if model.init not in (None, "zero"):
        raise Unsupported("its init estimator can give each row another start")
    n_outputs, members = model.estimators_.shape[1], model.estimators_.ravel().tolist()
    entries = []
    for index, member in enumerate(members):
        leaves = np.flatnonzero(member.tree_.children_left < 0)
        values = model.learning_rate * member.tree_.value[leaves, 0, 0]
        entries.append((leaves, np.full(len(leaves), index % n_outputs), values))
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    convert = partial(validate_data, model, dtype=np.float32, accept_sparse="csr", reset=False)
    return Reading(_LIBRARY, _joined(model, members, entries, base), _Encoder(convert), _link(model, scale))


def _joined(model: Any, members: Sequence[Any], entries: Sequence[Any], base: Floats) -> Trees:
    """`entries` holds each tree's leaves, outputs and values."""
    sizes = [member.tree_.node_count for member in members]
    roots = bounds_of(sizes)[:-1]
    shift = np.repeat(roots, sizes)

    def joined(name: str) -> Any:
        return np.concatenate([getattr(member.tree_, name) for member in members])

    leaves, outputs, values = zip(*entries, strict=True)
    left, column = joined("children_left"), joined("feature")
    if hasattr(model, "estimators_features_"):
        # Each bagged tree numbers its own choice of the columns.
        column = np.array(model.estimators_features_)[np.repeat(np.arange(len(sizes)), sizes), column.clip(0)]
    return Trees(
        n_columns=model.n_features_in_,
        base=base,
        roots=roots,
        left=np.where(left < 0, -1, left + shift),
        right=joined("children_right") + shift,
        column=column,
        threshold=joined("threshold"),
        missing_left=joined("missing_go_to_left") > 0,
        leaf=np.concatenate([nodes + root for nodes, root in zip(leaves, roots, strict=True)]),
        output=np.concatenate(outputs),
        value=np.concatenate(values),
        leaf_rows=joined("n_node_samples"),
    )


def _link(model: Any, scale: Scale) -> Link:
    name = type(model._loss.link).__name__
    if name not in _LINKS:
        raise Unsupported(f"the link {name} is not known")
    return Link() if scale == "link" else _LINKS[name]


def _read_histogram_boosting(model: Any, scale: Scale) -> Reading:
    members = [member for iteration in model._predictors for member in iteration]
    sizes = [len(member.nodes) for member in members]
    roots = bounds_of(sizes)[:-1]
    # Joining structured arrays as they are would compare their fields anew for each.
    nodes = np.frombuffer(b"".join(member.nodes.tobytes() for member in members), members[0].nodes.dtype)
    tree = np.repeat(np.arange(len(members)), sizes)
    is_leaf = nodes["is_leaf"] > 0
    leaves, by_level = np.flatnonzero(is_leaf), np.flatnonzero(~is_leaf & (nodes["is_categorical"] > 0))
    level_sets = [member.raw_left_cat_bitsets for member in members]
    own_set = bounds_of([len(sets) for sets in level_sets])[tree[by_level]] + nodes["bitset_idx"][by_level]
    words = np.concatenate(level_sets)[own_set].astype("<u4")
    split, code = np.nonzero(np.unpackbits(words.view(np.uint8), axis=1, bitorder="little"))
    extra_node, extra_cut = code_cuts(by_level[split], code)
    trees = Trees(
        n_columns=model.n_features_in_,
        base=model._baseline_prediction.ravel(),
        roots=roots,
        left=np.where(is_leaf, -1, nodes["left"] + roots[tree]),
        right=nodes["right"] + roots[tree],
        column=nodes["feature_idx"].astype(np.intp),
        threshold=np.where(nodes["is_categorical"], np.nan, nodes["num_threshold"]),
        missing_left=nodes["missing_go_to_left"] > 0,
        leaf=leaves,
        output=tree[leaves] % model.n_trees_per_iteration_,
        value=nodes["value"][leaves],
        leaf_rows=nodes["count"].astype(float),
        extra_node=extra_node,
        extra_cut=extra_cut,
    )
    # The model moves its category columns to the front.
    inputs = None if model.is_categorical_ is None else np.argsort(~model.is_categorical_, kind="stable")
    encode = _Encoder(partial(model._preprocess_X, reset=False))
    return Reading(_LIBRARY, trees, encode, _link(model, scale), inputs=inputs)


_READERS = {
    "DecisionTree": _read_tree,
    "ExtraTree": _read_tree,
    "RandomForest": _read_forest,
    "ExtraTrees": _read_forest,
    "GradientBoosting": _read_boosting,
    "HistGradientBoosting": _read_histogram_boosting,
}
