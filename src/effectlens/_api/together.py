"""`effectlens.together`."""

from typing import Any

import pandas as pd

from effectlens._errors import InputError, listing, worded
from effectlens._problem.selection import as_list
from effectlens._results.together import Together


def together(*features: Any) -> Together:
    """Name features that move as one, as an entry of `features` in `effectlens.effects`.

    The joint curve is the ALE along the first feature, while each of the others moves as it does among the
    real rows. It suits near duplicates, which cannot be read one at a time.

    Parameters
    ----------
    *features : names or positions
        Two or more columns of any kind. The first gives the curve's x.

    Returns
    -------
    Together
        Also finds the curve: ``result.curve(together("carat", "x", "y", "z"), "ale")``.
    """
    members = as_list(features[0]) if len(features) == 1 else list(features)
    if not all(map(pd.api.types.is_scalar, members)) or len(members) < 2 or len(set(members)) < len(members):
        raise InputError(
            worded(
                'Expected two or more different columns, as in <<together("a", "b")|--together a,b>>; '
                "got {members}.",
                members=listing(members) or "none",
            )
        )
    return Together(tuple(members))


def refuse_pairs(features: Any) -> None:
    """For the functions that take groups, but no pairs."""
    if pairs := [entry for entry in as_list(features) if isinstance(entry, tuple)]:
        raise InputError(
            f"Pairs are for effectlens.effects. For columns that move as one, write together{pairs[0]!r:.60}."
        )
