"""What a printed table or a plot leads with, and the sentence on what it leaves out."""

import sys
from collections import defaultdict
from collections.abc import Sequence

from effectlens._messages import Message, message
from effectlens._results.contrasts import Contrast, Contrasts, leading, precedence
from effectlens._results.importance import TOP
from effectlens._results.together import Together
from effectlens._types import Label

# The `top` that leaves nothing out, not even a level.
EVERY = sys.maxsize
# Of a category's levels, or of a group's members.
FEW = 3
_MOST_NAMED = 5
# A joint move stands out from this many times its members' own, and this share of the largest of all.
_BEYOND_MEMBERS, _OF_LARGEST = 2.0, 0.5


def top_contrasts(result: Contrasts, top: int | None) -> tuple[list[Contrast], Message | None]:
    """Features that were asked for by name keep all their rows."""
    if top == EVERY or (top is None and not result.ranking):
        return list(result.entries), None
    ranking, top = result.ranking or tuple((name,) for name in result.features), top or TOP
    shown = {name for entry in ranking[:top] for name in _speakers(entry, result.features)}
    whole = set(result.chosen) if result.ranking else shown
    shown |= {*whole, *(telling_joints(result) if result.ranking else ())}
    by_subject: dict[tuple[Label, Label], list[Contrast]] = defaultdict(list)
    for contrast in result.entries:
        if contrast.feature in shown:
            by_subject[contrast.feature, contrast.output].append(contrast)
    kept = [
        c for (name, _), moves in by_subject.items() for c in (moves if name in whole else _telling(moves))
    ]
    rest = [entry for entry in ranking[top:] if shown.isdisjoint(_speakers(entry, result.features))]
    levels = sum(map(len, by_subject.values())) - len(kept)
    grouped = {name for entry in ranking[:top] if len(entry) > 1 for name in entry}
    members = len(grouped.intersection(result.features) - shown)
    ranked = {name for entry in ranking for name in _speakers(entry, result.features)}
    joints = sum(isinstance(name, Together) for name in set(result.features) - ranked - shown)
    return kept, left_out(rest, levels=levels, members=members, joints=joints)


def _speakers(entry: Sequence[Label], features: Sequence[Label]) -> list[Label]:
    """A group's joint move, or its largest members if it has none."""
    joints: list[Label] = [
        name for name in features if isinstance(name, Together) and set(name.members) >= set(entry)
    ]
    alone = [name for name in features if name in entry]
    return joints[-1:] if joints and len(entry) > 1 else alone[:FEW]


def _telling(moves: Sequence[Contrast]) -> list[Contrast]:
    """A category's leading level, and the next ones that matter."""
    if moves[0].move != "level":
        return list(moves)
    ordered = sorted(moves, key=precedence, reverse=True)
    levels = list(dict.fromkeys(contrast.end for contrast in ordered))
    if len(levels) > FEW:
        levels = levels[: len({contrast.end for contrast in ordered if precedence(contrast)[0]}) or 1][:FEW]
    return sorted((c for c in moves if c.end in levels), key=lambda contrast: levels.index(contrast.end))


def telling_joints(result: Contrasts) -> list[Together]:
    """Near duplicates that are ranked apart and each look small, though their joint contrast is large."""
    by_feature: dict[Label, list[Contrast]] = defaultdict(list)
    for contrast in result.entries:
        by_feature[contrast.feature].append(contrast)
    leads = {name: leading(moves) for name, moves in by_feature.items()}
    sizes = {name: precedence(lead)[0] for name, lead in leads.items()}
    ranked = {name for entry in result.ranking for name in _speakers(entry, result.features)}
    least = _OF_LARGEST * max((sizes[name] for name in ranked), default=0.0)
    return [
        name
        for name, size in sizes.items()
        if isinstance(name, Together) and name not in ranked and name.members[0] in result.columns
        if size > max(least, _BEYOND_MEMBERS * max(sizes.get(member, 0.0) for member in name.members))
    ]


def left_out(entries: Sequence[Sequence[Label]], **counts: int) -> Message | None:
    """`entries` are those below the top, and `counts` go by the words for them in top.toml."""
    names = [message("top.group", leader=entry[0]) if entry[1:] else str(entry[0]) for entry in entries]
    shown = (*names[:_MOST_NAMED], *["…"] * (len(names) > _MOST_NAMED))
    parts = [message("top.entries", count=len(names), names=shown)] * bool(names)
    parts += [message(f"top.{kind}", count=count) for kind, count in counts.items() if count]
    return message("top.left_out", parts=tuple(parts)) if parts else None
