"""The name of a group of features that move as one."""

from dataclasses import dataclass

from effectlens._messages import message
from effectlens._results.frozen import Frozen
from effectlens._types import Label

# From this share of a feature's variance that the others explain, they double its interval.
NEAR_DUPLICATE = 0.75


@dataclass(frozen=True, eq=False, repr=False)
class Together(Frozen):
    """What `effectlens.together` returns, and the `feature` of a joint curve. The first member leads."""

    members: tuple[Label, ...]

    def __hash__(self) -> int:
        return hash((Together, self.members))

    def __repr__(self) -> str:
        return f"together({', '.join(map(repr, self.members))})"

    def __str__(self) -> str:
        return message("pairs.together", leader=self.members[0], followers=self.members[1:])


def members_of(feature: Label) -> tuple[Label, ...]:
    return feature.members if isinstance(feature, Together) else (feature,)
