"""Seeded property tests of the table reader."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effectlens._errors import InputError
from effectlens._io.tables.cells import parse_plain
from effectlens._io.tables.options import ReadOptions, float_or_none
from effectlens._io.tables.table import read_table

QUICK = settings(max_examples=150, deadline=None, derandomize=True, database=None)
PIECES = [
    *',;\t\n\r" .-%(e\0',
    *("1", "007", "1.234", "1,5", "1e999", "9" * 20, "NA", "yes", "no", "Total", "x", "収率", "１", "²"),
    *("2024-01-05", "01/02/03", "T25:00", " 10:00Z", "0001-01-01T00:00+09:00"),
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


@QUICK
@given(
    values=st.lists(st.floats(allow_nan=False), min_size=1, max_size=4),
    style=st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp932"]),
)
def test_floats_round_trip_exactly(path, values, style, encoding):
    separator, decimal = style
    rows = [f"{value!r}{separator}0.5".replace(".", decimal) for value in values]
    path.write_bytes("\n".join([f"収率{separator}y", *rows]).encode(encoding))
    assert read_table(path)[0]["収率"].tolist() == values


@QUICK
@given(
    content=st.binary() | st.lists(st.sampled_from(PIECES), max_size=60).map("".join).map(str.encode),
    header=st.sampled_from([b"", b"a,b\n", b"a\n"]),
    header_row=st.sampled_from([None, 0, 2]),
)
def test_any_bytes_give_a_table_or_an_input_error(path, content, header, header_row):
    path.write_bytes(header + content)
    with suppress(InputError):
        frame, _ = read_table(path, ReadOptions(header_row=header_row))
        assert not frame.empty
        assert frame.columns.is_unique


ODD_CELLS = ["", "1e3", "1E+3", "+5", "-0", "5.", ".5", "1e999", "1e-999", "9" * 17, "0." + "3" * 40]
ODD_CELLS += ["1e", "1e+", "e1", ".", "-", "+-1", "1-2", "1.2.3"]


@pytest.mark.parametrize("cell", ODD_CELLS)
def test_a_long_column_converts_as_python_does(cell):
    rng = np.random.default_rng(0)
    cells = [cell, *map(repr, (rng.normal(size=5000) * 10.0 ** rng.integers(-30, 9, 5000)).tolist()), cell]
    found = parse_plain("\0".join(cells))
    if cell and float_or_none(cell) is None:
        assert found is None
    else:
        np.testing.assert_array_equal(found, [float(text or "nan") for text in cells])


@pytest.mark.parametrize("gap", ["NA", "null", "\\N", "n/a"])
def test_runs_of_gaps_keep_their_rows(path, gap):
    path.write_text("n,x\n" + f"1,{gap}\n2,{gap}\n3,{gap}\n4,0.5\n5,{gap}\n" * 9000)
    frame, notes = read_table(path)
    np.testing.assert_array_equal(frame["x"], [np.nan, np.nan, np.nan, 0.5, np.nan] * 9000)
    assert notes == [f"Took {gap!r} as missing in 'x'."]


def test_a_file_of_many_megabytes_keeps_every_value(path):
    rng, n = np.random.default_rng(0), 70_000
    frame = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "n": rng.integers(9999, size=n)})
    frame["site"] = pd.Categorical(np.sort(rng.choice(["east, " * 3 + "1", "north", "west" * 100], n)))
    frame["code"] = frame["n"].astype(str).mask(frame.index == n - 2000, "007").astype("category")
    # Words at both ends, and whole megabytes of what look like numbers.
    lots = np.where(np.abs(frame.index - n / 2) < n / 2 - 1100, "0", "lot ")
    frame["lot"] = (lots + frame["n"].astype(str)).astype("category")
    frame.to_csv(path, index=False)
    assert path.stat().st_size > 12.5e6
    found = read_table(path, ReadOptions(categorical=("lot",)))[0]
    pd.testing.assert_frame_equal(found, frame, check_exact=True)
