"""Sizes past which a call is refused at once, rather than left to exhaust memory."""

from effectlens._errors import InputError, Worded, with_flags, worded

GRID_POINTS = 10_000
CLASSES = 100
BINS = 2_000
PAIR_CELLS = 250_000
GROUPS = 1_000
AT_VALUES = 200
# Numbers held in memory, at 8 bytes each.
ICE_VALUES = 250_000_000
CONTRIBUTIONS = 100_000_000
CURVE_POINTS = 20_000_000
# Numbers in one saved result, and the size of a file that `load` opens, which holds that many.
SAVED_VALUES = 50_000_000
SAVED_BYTES = 2_000_000_000


def require_within(limit: int, size: int, what: str, fix: str) -> None:
    """`what` has a {} for the size."""
    if size > limit:
        count = f"{size:,}"
        asked = Worded(what.replace("{}", count, 1), with_flags(what).replace("{}", count, 1))
        raise InputError(
            worded("{asked}, and the limit is {limit:,}. {fix}", asked=asked, limit=limit, fix=fix)
        )
