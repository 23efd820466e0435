"""What the model's columns show that `derived`, `one_hot` and `missing` did not say, and the notes on it."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from effectlens._data.block import Block
from effectlens._data.undeclared.dummies import Dummies, find_dummies
from effectlens._data.undeclared.relations import Relation, find_relations
from effectlens._data.undeclared.sample import Sample
from effectlens._messages import Message, curve_note, message
from effectlens._problem.selection import Columns, choose_features
from effectlens._types import Label
from effectlens._yardsticks import ROWS_FOR_FIT

# The search pairs every column with every other.
_MOST_COLUMNS, _MOST_SPARE = 400, 50
_LONGEST_LIST = 6


@dataclass(frozen=True)
class Undeclared:
    dummies: tuple[Dummies, ...] = ()
    relations: tuple[Relation, ...] = ()

    @cached_property
    def families(self) -> dict[tuple[Label, ...], tuple[Relation, ...]]:
        """The relations by their sources."""
        families: dict[tuple[Label, ...], tuple[Relation, ...]] = defaultdict(tuple)
        for relation in self.relations:
            families[relation.sources] += (relation,)
        return dict(families)

    def tied_to(self, name: Label) -> tuple[Label, ...]:
        """The columns that cannot stay as they are when this one moves."""
        sets = [dummies.columns for dummies in self.dummies] + [
            (*relation.sources, relation.column) for relation in self.relations
        ]
        return tuple(dict.fromkeys(other for tied in sets if name in tied for other in tied if other != name))

    def followers(self, name: Label) -> tuple[Label, ...]:
        """The columns that this one alone decides."""
        return tuple(relation.column for relation in self.families.get((name,), ()) if not relation.is_circle)

    def is_on_circle(self, name: Label) -> bool:
        """A sine or cosine, which cannot lead: each of its values is met twice in a turn."""
        waves = (
            relation.column
            for relation in self.relations
            if (relation.formula or "").startswith(("sin(", "cos("))
        )
        return name in waves or any(
            relation.is_circle and name in (relation.column, *relation.sources) for relation in self.relations
        )

    def never_moves_alone(self, name: Label) -> bool:
        """A dummy does, among the rows of its own level and of the dropped one."""
        return any(dummies.is_complete and name in dummies.columns for dummies in self.dummies) or any(
            name in (relation.column, *relation.sources) for relation in self.relations
        )

    def notes(self, features: Iterable[Label]) -> Iterator[Message]:
        asked = set(features)
        yield from (_dummies_note(dummies) for dummies in self.dummies if asked & set(dummies.columns))
        for sources, relations in self.families.items():
            if asked & {*sources, *(relation.column for relation in relations)}:
                yield from _relation_notes(sources, relations)


def find_undeclared(rows: Block, columns: Columns, features: Any) -> tuple[Undeclared, Sample | None]:
    """With the columns that were searched: of a very wide table, the `features` and the first others."""
    table, first = rows.table, list[Label]()
    if features is not None and len(table.names) > _MOST_COLUMNS:
        first = [column.name for column in choose_features(columns, features, None, combined=True)[0].columns]
    candidates = (name for name in dict.fromkeys([*first, *table.names]) if columns.is_plain(name))
    plain = set(islice(candidates, _MOST_COLUMNS))
    series = {name: table.series(place) for place, name in enumerate(table.names) if name in plain}
    if rows.n_rows < ROWS_FOR_FIT or not series:
        return Undeclared(), None
    names, spare = list(series), columns.spare_numbers(rows.positions, _MOST_SPARE)
    sample = Sample(series | spare, columns.categorical, has_names=table.has_names)
    dummies = find_dummies(sample, names, {*columns.given_names, *table.names})
    relations = find_relations(
        sample, names, list(spare), (name for found in dummies for name in found.columns)
    )
    return Undeclared(tuple(dummies), tuple(relations)), sample


def spike_note(key: str, name: Label, code: float) -> Message:
    words = {"spelt": repr(name), "word": shlex.quote(str(name))}
    return message(f"undeclared.{key}", feature=name, code=str(code), **words)


def _dummies_note(dummies: Dummies) -> Message:
    columns, python = dummies.columns, repr(list(dummies.columns))
    listed = ",".join(f'"{name}"' if "," in str(name) else str(name) for name in columns)
    if len(columns) > _LONGEST_LIST and dummies.prefix:
        python, listed = f"[c for c in X.columns if c.startswith({dummies.prefix!r})]", f"{dummies.prefix}*"
    return curve_note(
        "undeclared.dummies",
        columns=shortened(columns),
        python=f"one_hot={{{dummies.name!r}: {python}}}",
        flags=shlex.join(["--one-hot", dummies.name, listed]),
    )


def _relation_notes(sources: tuple[Label, ...], relations: tuple[Relation, ...]) -> Iterator[Message]:
    if known := {relation.column: relation.formula for relation in relations if relation.formula}:
        flags = " ".join(shlex.join(["--derive", str(name), formula]) for name, formula in known.items())
        yield curve_note(
            "undeclared.derived",
            columns=tuple(known),
            sources=sources,
            python=f"derived={known}",
            flags=flags,
        )
    for relation in (relation for relation in relations if relation.is_circle):
        yield curve_note("undeclared.circle", columns=(*sources, relation.column))
    if others := tuple(
        relation.column for relation in relations if not relation.formula and not relation.is_circle
    ):
        group = (*sources, *others)
        yield curve_note(
            "undeclared.decided",
            columns=shortened(others),
            source=sources[0],
            python=f"el.together({', '.join(map(repr, group))})",
            flags=shlex.join(["--together", ",".join(map(str, group))]),
        )


def shortened(names: tuple[Label, ...]) -> tuple[Label, ...]:
    return names if len(names) <= _LONGEST_LIST else (*names[:2], "…", names[-1])
