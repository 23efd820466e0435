"""The features among which a prediction is split."""

from collections import Counter
from dataclasses import dataclass

from effectlens._dependence.groups import dependent_groups, group_name
from effectlens._errors import InputError
from effectlens._problem.study import Study
from effectlens._types import Label


@dataclass(frozen=True)
class Player:
    name: Label
    positions: tuple[int, ...]
    # None for a column that is no feature, such as an id. It is shown only if the model responds to it.
    is_shown: bool | None


def players_of(study: Study, *, is_chosen: bool) -> list[Player]:
    """Every variable is in one. If the features were chosen, those come first, and only they are shown."""
    selection, names = study.selection, study.rows.table.names
    asked = {
        group_name(group): group for group in (*([column] for column in selection.singles), *selection.joints)
    }
    groups = [tuple(asked[name]) for name in selection.order] if is_chosen else []
    taken, n_asked = Counter(column.position for group in groups for column in group), len(groups)
    if twice := [position for position, count in taken.items() if count > 1]:
        raise InputError(
            f"{names[twice[0]]!r} is in two of the features, so its share would count twice. "
            "Name each column once, alone or in one group."
        )
    if len(taken) < len(names):
        rests = (
            tuple(column for column in group if column.position not in taken)
            for group in dependent_groups(study)
        )
        groups += filter(None, rests)
    players = [
        Player(
            group_name(group), tuple(column.position for column in group), not is_chosen or place < n_asked
        )
        for place, group in enumerate(groups)
    ]
    left = set(range(len(names))).difference(*(player.positions for player in players))
    return players + [Player(names[at], (at,), False if is_chosen else None) for at in sorted(left)]
