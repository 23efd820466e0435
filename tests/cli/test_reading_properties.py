"""Seeded property tests of the table reader."""

import random
from contextlib import suppress

import numpy as np
import pandas as pd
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


COLUMNS = [
    lambda rng: repr(rng.gauss(0, 10 ** rng.randint(-9, 9))),
    lambda rng: f"{rng.uniform(1, 99):.3f}",
    lambda rng: f"{rng.randint(0, 10**6)}.0",
    lambda rng: rng.choice([repr(rng.random())] * 9 + ["NA"]),
    lambda rng: rng.choice([repr(rng.random())] * 9 + [""]),
    lambda rng: rng.choice(["1.1", "1.2", "2.5"]),
    lambda rng: str(rng.randint(-(10**6), 10**6)),
    lambda rng: rng.choice(["1", "2", ""]),
    lambda rng: rng.choice(["Good", "東京", '"a,b;c"', '"5"" disk"', "", "NA"]),
    lambda rng: rng.choice(["true", "false"]),
    lambda rng: rng.choice(["a b", ' "c,d;e"', "f"]),
    lambda rng: f"2024-01-{rng.randint(1, 31):02} 0{rng.randint(0, 9)}:05",
]
ODD_CELLS = ["", " ", "NA", "nan", "-", "inf", "1e999", "True", "x", "1.10", "1.000", "1e3", "+5", "-0", "#"]
ODD_CELLS += ["-07", " 007", '"007"', '"1,5"', "5 ", "\u00a05", "１", "1_0", "0x1", "1e", "9" * 17, "9" * 25]
ODD_CELLS += ['"a\nb"', '"a', 'a"b']


def outcome(path, **options):
    try:
        return read_table(path, ReadOptions(**options))
    except InputError as error:
        return pd.DataFrame(), str(error)


@pytest.mark.parametrize("seed", range(60))
def test_a_long_file_reads_as_it_does_row_by_row(path, seed):
    rng = random.Random(seed)
    makers, separator = rng.choices(COLUMNS, k=rng.randint(2, 4)), rng.choice(",,;\t")
    rows = [[make(rng) for make in makers] for _ in range(rng.choice([80, 1200, 1200]))]
    header = [f"c{at}" for at in range(len(makers))]
    # Mostly between the first and last rows, from which the quick way learns what to expect.
    for at in rng.sample(range(len(rows) // 10, len(rows) // 6), rng.randint(0, 2)):
        if rng.random() < 0.8:
            rows[at][rng.randrange(len(makers))] = rng.choice(ODD_CELLS)
        else:
            rows[at] = rng.choice([[], [""] * len(makers), rows[at][:-1], [*rows[at], "1"], header[:]])
    text = rng.choice(["", "Title\n\n"]) + "\n".join(map(separator.join, [header, *rows]))
    path.write_bytes((text + rng.choice(["", "\n", "\n\n", "\nTotal\n"])).encode())
    options = rng.choice([{}, {"for_fitting": True}, {"categorical": ("c0",)}, {"not_missing": ("NA",)}])
    frame, notes = outcome(path, **options)
    # A row to skip, even one past the end, takes the file row by row.
    expected, expected_notes = outcome(path, skip_rows=(10**9,), **options)
    assert notes == expected_notes
    pd.testing.assert_frame_equal(frame, expected, check_exact=True)


def test_a_file_of_many_megabytes_keeps_every_value(path):
    rng, n = np.random.default_rng(0), 70_000
    frame = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "n": rng.integers(9999, size=n)})
    frame["site"] = pd.Categorical(np.sort(rng.choice(["east, " * 3 + "1", "north", "west" * 100], n)))
    frame["code"] = frame["n"].astype(str).mask(frame.index == n - 2000, "007").astype("category")
    # Words at both ends, and whole megabytes of what pandas would take for numbers.
    lots = np.where(np.abs(frame.index - n / 2) < n / 2 - 1100, "0", "lot ")
    frame["lot"] = (lots + frame["n"].astype(str)).astype("category")
    frame.to_csv(path, index=False)
    assert path.stat().st_size > 12.5e6
    found = read_table(path, ReadOptions(categorical=("lot",)))[0]
    pd.testing.assert_frame_equal(found, frame, check_exact=True)
