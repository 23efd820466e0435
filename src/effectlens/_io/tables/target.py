"""Refusing a mistyped target from the first rows alone. Nothing here loads pandas."""

import os
from collections.abc import Sequence
from contextlib import suppress

from effectlens._errors import InputError, unknown
from effectlens._io.tables.delimited import split_text
from effectlens._io.tables.encoding import as_utf8
from effectlens._io.tables.header import column_names, read_heading
from effectlens._io.tables.labels import find_column
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.source import read_bytes
from effectlens._io.tables.workbook import is_workbook, read_sheet

_FIRST_BYTES = 1_000_000


def require_target(target: str, names: Sequence[str]) -> None:
    if find_column(target, names) is None:
        raise InputError(
            f"{unknown('--target column', target, names)} If these are not the table's names, "
            "use --header-row, --sep, --encoding or --sheet."
        )


def check_target_early(source: str, target: str, options: ReadOptions) -> None:
    """Whatever cannot be told quickly, and every other fault of the file, is left to the full reading."""
    # A pipe can be read only once, and what an unnamed column is called depends on every row.
    if (
        source == "-"
        or not os.path.isfile(path := os.path.expanduser(source))
        or target.startswith("Unnamed")
    ):
        return
    names = None
    with suppress(InputError):
        start = read_bytes(path, _FIRST_BYTES)
        if start.startswith(b"PAR1"):
            names = _parquet_names(path)
        elif len(start) < _FIRST_BYTES:
            names = _names(start, options)
        elif not is_workbook(start) and not find_column(target, _names(_whole_lines(start), options)):
            # Later lines can change the guess of the encoding.
            names = _names(read_bytes(path), options)
    if names:
        require_target(target, names)


def _whole_lines(start: bytes) -> bytes:
    end = start.rfind(b"\n") + 1
    # In UTF-16 a line ends in two bytes.
    return start[: end + start.startswith(b"\0", end)]


def _names(content: bytes, options: ReadOptions) -> list[str]:
    if is_workbook(content):
        rows = read_sheet(content, options, [])
    else:
        rows = split_text(as_utf8(content, options.encoding, []), options.separator, [])
    heading = read_heading(rows, options, [])
    filled = {at for _, cells in heading.head for at, cell in enumerate(cells) if cell.strip()}
    is_filled = [at in filled for at in range(len(heading.names))]
    return list(column_names(heading.names, is_filled, [])) if heading.head else []


def _parquet_names(path: str) -> list[str]:
    try:
        from pyarrow.parquet import read_schema

        schema = read_schema(path)
        # A named range index is no column of the file.
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        ranges = [str(index["name"]) for index in indexes if isinstance(index, dict) and index["name"]]
    except Exception:  # Arrow and the pandas metadata each fail in many ways.
        return []
    return [*ranges, *schema.names]
