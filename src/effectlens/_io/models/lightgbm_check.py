"""The checks that LightGBM leaves out: it crashes or loops on a text model that is cut short or edited."""

import json
from itertools import pairwise

_PER_SPLIT = ("split_feature", "threshold", "decision_type", "left_child", "right_child")


def check_lightgbm_text(text: str) -> None:
    """Raise ValueError or KeyError unless the text is whole and every index in its trees is in range."""
    body, end_of_trees, tail = text.partition("\nend of trees")
    if not end_of_trees or "\nend of parameters" not in tail:
        raise ValueError("its end is missing")
    # The Python package adds the category labels as a last line.
    if last_line := tail.partition("\nend of parameters")[2].strip():
        json.loads(last_line.removeprefix("pandas_categorical:"))
    parameters = tail.partition("\nparameters:\n")[2].partition("\nend of parameters")[0]
    if not all(line.startswith("[") and ": " in line for line in parameters.splitlines() if line):
        raise ValueError("a parameter line is broken")
    header, *trees = (_fields(block) for block in body.split("\nTree="))
    outputs = int(header["num_tree_per_iteration"])
    if outputs < 1 or outputs != int(header["num_class"]) or len(trees) % outputs:
        raise ValueError("its trees do not match its classes")
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(trees):
        raise ValueError("trees are missing")
    for position, tree in enumerate(trees):
        if not _is_sound(tree, int(header["max_feature_idx"]) + 1):
            raise ValueError(f"tree {position} is inconsistent")


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _is_sound(tree: dict[str, str], features: int) -> bool:
    leaves = int(tree["num_leaves"])
    if leaves < 1 or len([float(value) for value in tree["leaf_value"].split()]) != leaves:
        return False
    if leaves == 1:
        return True
    columns = [[float(value) for value in tree[key].split()] for key in _PER_SPLIT]
    if any(len(column) != leaves - 1 for column in columns):
        return False
    used, thresholds, kinds, left, right = columns
    used += map(int, tree.get("leaf_features", "").split())
    category_sets = int(tree["num_cat"])
    if category_sets:
        bounds = [int(bound) for bound in tree["cat_boundaries"].split()]
        if len(bounds) != category_sets + 1 or bounds[-1] != len(tree["cat_threshold"].split()):
            return False
        if any(low > high for low, high in pairwise([0, *bounds])):
            return False
    return (
        all(0 <= feature < features for feature in used)
        # Each leaf, and each node but the root, has one parent.
        and sorted(left + right) == [*range(-leaves, 0), *range(1, leaves - 1)]
        and all(0 <= index < category_sets for index, kind in zip(thresholds, kinds, strict=True) if kind % 2)
    )
