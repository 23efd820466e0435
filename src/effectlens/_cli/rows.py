"""`--row`, which counts the rows of the file, where the functions count those of X."""

from typing import Any

import click

from effectlens._cli.options import Decorator
from effectlens._errors import InputError


def row_option(*, required: bool) -> Decorator:
    help = f"A row to explain{'' if required else ' (all)'}; the first row of data is 0. Repeatable."
    return click.option("--row", "rows", type=int, multiple=True, required=required, metavar="N", help=help)


def rows_in_file(kept: Any, rows: tuple[int, ...]) -> dict[int, int]:
    """Each row's position in the file by its position in X. Empty if no row was left out."""
    if kept is None or kept.all():
        return {}
    in_file = {}
    for row in rows:
        if not -len(kept) <= row < len(kept):
            raise InputError(f"There is no row {row}: the table's positions run from 0 to {len(kept) - 1}.")
        if not kept.iloc[row]:
            raise InputError(
                f"Row {row} has no target, so it was left out. To explain it, give --model, and name that "
                "column with --drop instead of --target."
            )
        in_file[int(kept.iloc[:row].sum())] = row % len(kept)
    return in_file
