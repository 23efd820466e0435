"""Sizes past which a file is refused at once, rather than left to exhaust memory."""

from effectlens._limits import require_within

LINE_BYTES = 10_000_000
COLUMNS = 25_000
# Cells that a file implies without holding them: the ends of short lines, and a sheet's empty area.
ABSENT_CELLS = 20_000_000
SHEET_CELLS = 100_000_000
PARQUET_BYTES = 4_000_000_000
# Any compressed file may expand to the first, and none past the second.
SAFE_BYTES, _EXPANDED_BYTES = 250_000_000, 2_000_000_000
_EXPANSION = 100


def most_expanded(compressed: int) -> int:
    return min(max(_EXPANSION * compressed, SAFE_BYTES), _EXPANDED_BYTES)


def require_few_columns(count: int, where: str) -> None:
    fix = "Save only the columns that you need, or pass the table to effectlens in Python."
    require_within(COLUMNS, count, f"{where} has {{}} columns", fix)
