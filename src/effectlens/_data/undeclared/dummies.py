"""Sets of 0/1 columns that are never 1 together, where chance would have made them so."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from effectlens._data.undeclared.sample import Sample
from effectlens._types import Bools, Label

# Independent columns that should overlap in k rows fail to once in e^k. Names and places are hints.
_OVERLAPS, _OVERLAPS_WITH_HINT = 7.0, 4.0
_PREFIX_END = re.compile(r"[_\[=.: -]")


@dataclass(frozen=True)
class Dummies:
    name: str
    columns: tuple[Label, ...]
    # Whether no level was dropped, so that each column is 1 less the others.
    is_complete: bool
    # What the names of these columns, and of no other, start with; or "".
    prefix: str


def find_dummies(sample: Sample, names: Sequence[Label], taken: set[Label]) -> list[Dummies]:
    """Among `names`. No set is called by a name in `taken`."""
    flags = {name: sample.whole(name) == 1 for name in names if _is_flag(sample, name)}
    by_prefix: dict[str, list[Label]] = defaultdict(list)
    for name in flags:
        for prefix in _prefixes(name):
            by_prefix[prefix].append(name)
    sets = []
    for prefix in sorted(by_prefix, key=len):
        members = [name for name in by_prefix[prefix] if name in flags]
        if len(members) > 1 and _are_exclusive([flags[name] for name in members]):
            sets.append(members)
            flags = {name: flag for name, flag in flags.items() if name not in members}
    sets += _by_values(flags)
    found = []
    for members in sorted(sets, key=lambda group: names.index(group[0])):
        prefix = max(set.intersection(*map(_prefixes, members)), key=len, default="")
        name = stem = prefix.rstrip("_[=.: -").removesuffix("[T") if sample.has_names else ""
        if not name or name in taken:
            name = next(
                numbered
                for k in range(1, len(taken) + 2)
                if (numbered := f"{stem or 'category'}_{k}") not in taken
            )
        taken = taken | {name}
        is_exclusive = sum(str(other).startswith(prefix) for other in taken - {name}) == len(members)
        covered = np.any([sample.whole(member) != 0 for member in members], axis=0).all()
        found.append(Dummies(name, tuple(members), bool(covered), prefix if is_exclusive and stem else ""))
    return found


def _prefixes(name: Label) -> set[str]:
    return {str(name)[: end.end()] for end in _PREFIX_END.finditer(str(name))}


def _is_flag(sample: Sample, name: Label) -> bool:
    if name not in sample.numbers or not ((sample.few[name] == 0) | (sample.few[name] == 1)).all():
        return False
    values = sample.whole(name)
    return bool(((values == 0) | (values == 1)).all() and not values.all())


def _are_exclusive(flags: Sequence[Bools]) -> bool:
    counts, n_rows = np.array([flag.sum() for flag in flags], dtype=float), len(flags[0])
    expected = (counts.sum() ** 2 - counts @ counts) / 2 / n_rows
    return bool(expected >= _OVERLAPS_WITH_HINT and np.any(flags, axis=0).sum() == counts.sum())


def _by_values(flags: dict[Label, Bools]) -> Iterator[list[Label]]:
    """Each set grows from its commonest column, and then sheds those that may have missed it by chance."""
    bits = {name: int.from_bytes(np.packbits(flag).tobytes()) for name, flag in flags.items() if flag.any()}
    counts, place = (
        {name: pattern.bit_count() for name, pattern in bits.items()},
        dict(zip(flags, count(), strict=False)),
    )
    left, least = sorted(bits, key=lambda name: -counts[name]), _OVERLAPS + 2 * np.log(len(bits) + 1)

    def surely_of(members: list[Label]) -> list[Label]:
        total, places, sure = (
            sum(counts[member] for member in members),
            {place[member] for member in members},
            [],
        )
        for name in members:
            overlaps = -counts[name] * np.log1p(-(total - counts[name]) / len(flags[name]))
            is_next_to = len(members) > 2 and places & {place[name] - 1, place[name] + 1}
            sure += [name] * bool(overlaps >= (_OVERLAPS_WITH_HINT if is_next_to else least))
        return members if sure == members else surely_of(sure)

    while left:
        members, union = [], 0
        for name in left:
            if not union & bits[name]:
                members.append(name)
                union |= bits[name]
        members = surely_of(members)
        left = [name for name in left[1:] if name not in members]
        if members:
            yield sorted(members, key=place.__getitem__)
