"""One sheet of an Excel or OpenDocument workbook, as rows of cells."""

import io
import re
import zipfile
from typing import IO, Any

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from effectlens._errors import InputError, listing, unknown
from effectlens._io.notes import note, quoted
from effectlens._io.tables.limits import ABSENT_CELLS, SHEET_CELLS, most_expanded
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.rows import Rows
from effectlens._limits import require_within

_STEP_BYTES = 1 << 22
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]+)"[^>/]*>')


def is_workbook(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheet(content: bytes, options: ReadOptions, notes: list[str]) -> Rows:
    try:
        _check_extent(content)
        cells = _chosen_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), options.sheet, notes)
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except PasswordError as error:
        raise InputError("The workbook has a password. Save a copy without one.") from error
    except BaseException as error:  # A panic in calamine's Rust code is not an Exception.
        raise InputError(
            f"The file is a damaged workbook, or an archive that is no workbook ({error}). "
            "Save it again as .xlsx or CSV, or unpack it."
        ) from error
    decimal = options.decimal or "."
    rows = ((number, [_text(cell, decimal) for cell in row]) for number, row in enumerate(cells, 1))
    return Rows(rows, None)


def _chosen_sheet(workbook: CalamineWorkbook, wanted: str | None, notes: list[str]) -> list[list[Any]]:
    names = workbook.sheet_names
    if wanted is not None:
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        name = wanted if wanted in names else by_position.get(wanted)
        if name is None:
            raise unknown("--sheet", wanted, names)
        return _cells(workbook, name)
    visible = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    sheets = {name: _cells(workbook, name) for name in visible}
    sizes = {name: sum(len(row) - row.count("") for row in rows) for name, rows in sheets.items()}
    if not any(sizes.values()):
        raise InputError(f"No visible sheet has any cells. Choose with --sheet among {listing(names)}.")
    # A cover or notes sheet is far smaller than the data; sheets of like size are a real choice.
    tables = [name for name in visible if 5 * sizes[name] >= max(sizes.values())]
    if len(tables) > 1:
        raise InputError(f"The workbook has several tables: {listing(tables)}. Choose one with --sheet NAME.")
    if others := [name for name in names if name != tables[0] and sizes.get(name) != 0]:
        notes.append(note("sheet", sheet=tables[0], others=quoted(others)))
    return sheets[tables[0]]


def _cells(workbook: CalamineWorkbook, name: str) -> list[list[Any]]:
    return workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)


def _check_extent(content: bytes) -> None:
    """calamine allocates a sheet's whole rectangle, so a stray cell in a far corner would exhaust memory."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size, limit = sum(part.file_size for part in archive.infolist()), most_expanded(len(content))
        require_within(
            limit // 10**6, size // 10**6, "The workbook expands to {} MB", "Save the table as CSV."
        )
        for part in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                with archive.open(part) as sheet:
                    _check_sheet(sheet)


def _check_sheet(sheet: IO[bytes]) -> None:
    rows = columns = filled = 0
    rest = b""
    while step := sheet.read(_STEP_BYTES):
        piece = rest + step
        # A tag may be cut in two.
        rest = piece[piece.rfind(b">") + 1 :][-1000:]
        if cells := _FILLED_CELL.findall(piece):
            letters, numbers = map(set, zip(*cells, strict=True))
            rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_column_number, letters))
            filled += len(cells)
        # A table may be sparse, but not as empty as a stray cell makes it.
        if rows * columns > (limit := min(ABSENT_CELLS + 20 * filled, SHEET_CELLS)):
            raise InputError(
                f"A sheet reaches row {rows:,} and column {columns:,}, which is over {limit:,} "
                "cells. Delete stray cells far from the table, or save the table as CSV."
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _text(cell: object, decimal: str) -> str:
    """Stored values become text that reads back exactly, so that they and typed-in text share one path."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).replace("\0", "").replace("\r\n", "\n")
