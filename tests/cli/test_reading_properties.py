"""Seeded property tests of the table reader."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effectlens._errors import InputError
from effectlens._io.tables.options import ReadOptions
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
