"""CatBoost's target statistics (CTRs), as further columns for its trees to split on.

A statistic is looked up by a row's labels in some category columns, and by the outcomes of some ordinary
splits. Below those splits the outcomes are known, so a column here has them fixed and depends only on labels.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from effectlens._models.libraries import Unsupported
from effectlens._types import Floats, Ints

_MULTIPLIER = np.uint64(0x4906BA494954CB65)
# A split's kind, its feature among those of that kind, and its border or label.
Condition: TypeAlias = tuple[str, int, float]


def condition_of(split: Mapping[str, Any]) -> Condition:
    """Of an ordinary split, or of an element of a statistic that repeats one."""
    if "float_feature_index" in split:
        return "FloatFeature", split["float_feature_index"], float(np.float32(split["border"]))
    return "OneHotFeature", split["cat_feature_index"], split["value"] % 2**32


@dataclass(frozen=True, eq=False)
class Statistic:
    # Places in the model's input.
    label_columns: tuple[int, ...]
    conditions: tuple[Condition, ...]
    # The hashes that training saw, and the statistic for each. One more, at -1, is for all others.
    known: pd.Index
    values: Floats


# A statistic, and the outcome of each of its conditions.
FixedStatistic: TypeAlias = tuple[Statistic, tuple[bool, ...]]


def statistic_splits(exported: Mapping[str, Any]) -> dict[int, Statistic]:
    """By `split_index`, which counts numbers' borders, one-hot labels, then the statistics' borders."""
    features = exported["features_info"]
    labels = features.get("categorical_features", ())
    index = sum(len(entry["borders"] or ()) for entry in features.get("float_features", ()))
    index += sum(len(entry.get("values", ())) for entry in labels)
    places = {entry["feature_index"]: entry["flat_feature_index"] for entry in labels}
    tables = {name: _table(table) for name, table in exported.get("ctr_data", {}).items()}
    found: dict[int, Statistic] = {}
    for entry in features.get("ctrs", ()):
        by_label = [element["combination_element"] == "cat_feature_value" for element in entry["elements"]]
        elements = list(zip(entry["elements"], by_label, strict=True))
        known, counts, rows = tables[entry["identifier"]]
        statistic = Statistic(
            tuple(places[element["cat_feature_index"]] for element, is_label in elements if is_label),
            tuple(condition_of(element) for element, is_label in elements if not is_label),
            known,
            _values(entry, counts, rows),
        )
        found |= dict.fromkeys(range(index, index := index + len(entry["borders"])), statistic)
    return found


def _table(table: Mapping[str, Any]) -> tuple[pd.Index, Ints, int]:
    """The hashes, their counts, and what counters are divided by."""
    cells, stride = table["hash_map"], table["hash_stride"]
    known = pd.Index(np.array(list(map(int, cells[::stride])), np.uint64))
    counts = np.array([cells[place::stride] for place in range(1, stride)]).T
    # The export can list an empty slot of the hash table.
    real = known != 2**64 - 1
    return known[real], counts[real], table["counter_denominator"]


def _values(entry: Mapping[str, Any], counts: Ints, rows: int) -> Floats:
    kind, border = entry["ctr_type"], entry["target_border_idx"]
    # A last row is for the hashes that training never saw.
    counts = np.pad(counts, ((0, 1), (0, 0)))
    if kind in ("Counter", "FeatureFreq"):
        hits, total = counts[:, 0], np.full(len(counts), rows)
    elif kind in ("Borders", "Buckets"):
        hits = counts[:, border] if kind == "Buckets" else counts[:, border + 1 :].sum(axis=1)
        total = counts.sum(axis=1)
    else:
        raise Unsupported(f"it has target statistics of the kind {kind}")
    hits, total = hits.astype(np.float32), total.astype(np.float32)
    names = ("prior_numerator", "prior_denomerator", "shift", "scale")
    above, below, shift, scale = (np.float32(entry[name]) for name in names)
    return (((hits + above) / (total + below) + shift) * scale).astype(float)


def _mixed(hashes: Any, more: Any) -> Any:
    return _MULTIPLIER * (hashes + _MULTIPLIER * more)


class StatisticColumns:
    """The statistics of some rows. `labels` has, by input column, each row's code and each code's hash."""

    def __init__(self, labels: Mapping[int, tuple[Ints, Ints]]) -> None:
        self._labels = labels
        self._combined: dict[tuple[int, ...], tuple[Ints, Any]] = {}

    def _combination(self, columns: tuple[int, ...]) -> tuple[Ints, Any]:
        """Each row's code among the combinations of labels that occur, and each code's hash."""
        if columns not in self._combined:
            hashes = np.uint64(0)
            for codes, label_hashes in map(self._labels.__getitem__, columns):
                # CatBoost widens a label's hash as a signed number.
                hashes = _mixed(hashes, label_hashes.astype(np.int32).astype(np.uint64)[codes])
            self._combined[columns] = pd.factorize(hashes)
        return self._combined[columns]

    def of(self, statistic: Statistic, outcomes: Sequence[bool]) -> Floats:
        codes, hashes = self._combination(statistic.label_columns)
        for outcome in outcomes:
            hashes = _mixed(hashes, np.array([outcome], np.uint64))
        return statistic.values[statistic.known.get_indexer(hashes)][codes]


def of_labels(statistic: Statistic, outcomes: Sequence[bool], hashes: Mapping[int, Floats]) -> Floats:
    """For rows that have these hashes of labels, by input column."""
    labels = {at: (np.arange(len(hashes[at])), hashes[at].astype(np.int64)) for at in statistic.label_columns}
    return StatisticColumns(labels).of(statistic, outcomes)


def with_conditions_first(tree: Mapping[str, Any], statistics: Mapping[int, Statistic]) -> dict[str, Any]:
    """The same symmetric tree with its ordinary splits nearest the root, and all that its statistics need."""
    splits = list(tree["splits"] or ())
    values = np.reshape(tree["leaf_values"], (*[2] * len(splits), -1))
    by_statistic = [split["split_type"] == "OnlineCtr" for split in splits]
    held = {condition_of(split) for split, is_one in zip(splits, by_statistic, strict=True) if not is_one}
    for kind, feature, value in dict.fromkeys(_needed(splits, statistics)):
        if (kind, feature, value) not in held:
            names = (
                ("float_feature_index", "border")
                if kind == "FloatFeature"
                else ("cat_feature_index", "value")
            )
            splits.append({"split_type": kind, names[0]: feature, names[1]: value})
            by_statistic.append(False)
            values = np.stack([values, values])
    # The last split is at the root, and is the first axis of the values.
    order = np.argsort(np.logical_not(by_statistic), kind="stable")
    values = values.transpose(*(len(splits) - 1 - order[::-1]), len(splits))
    return {"splits": [splits[place] for place in order], "leaf_values": values.ravel()}


def _needed(splits: Sequence[Mapping[str, Any]], statistics: Mapping[int, Statistic]) -> Iterator[Condition]:
    for split in splits:
        if split["split_type"] == "OnlineCtr":
            yield from statistics[split["split_index"]].conditions


def fix_statistics(
    roots: Ints, left: Ints, split_of: Ints, splits: Sequence[Any], statistics: Mapping[int, Statistic]
) -> tuple[Ints, Ints, list[FixedStatistic]]:
    """The nodes that split on a statistic, each one's column among the fixed statistics, and those.

    A node's children are `left`, where its condition is false, and the next.
    """
    by_split = [statistics[s["split_index"]] if s["split_type"] == "OnlineCtr" else None for s in splits]
    conditions = [
        None if statistic else condition_of(s) for s, statistic in zip(splits, by_split, strict=True)
    ]
    children, split_at = left.tolist(), split_of.tolist()
    nodes, columns, fixed = [], [], dict[FixedStatistic, int]()
    waiting: list[tuple[int, dict[Any, bool]]] = [(root, {}) for root in roots.tolist()]
    while waiting:
        node, outcomes = waiting.pop()
        if (child := children[node]) < 0:
            continue
        statistic, condition = by_split[split_at[node]], conditions[split_at[node]]
        if statistic is None:
            waiting += [(child, outcomes | {condition: False}), (child + 1, outcomes | {condition: True})]
            continue
        if not all(condition in outcomes for condition in statistic.conditions):
            raise Unsupported("one of its target statistics (CTRs) depends on a split in another branch")
        nodes.append(node)
        key = statistic, tuple(outcomes[condition] for condition in statistic.conditions)
        columns.append(fixed.setdefault(key, len(fixed)))
        waiting += [(child, outcomes), (child + 1, outcomes)]
    return np.array(nodes, np.intp), np.array(columns, np.intp), list(fixed)
