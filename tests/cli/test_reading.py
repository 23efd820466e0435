"""Every way of saving a table gives the clean frame, or an error that names the cause and the flag."""

import bz2
import gzip
import io
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from effectlens._errors import InputError
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.table import read_table

CLEAN = """size,price,cut,sold,day
0.25,1326,Very Good,true,2024-01-05
1.5,-2757,Café,false,2024-02-29
,18823,Café,true,2024-03-13
0.1,950,,false,2023-12-31
"""
EXPECTED = pd.DataFrame(
    {
        "size": [0.25, 1.5, np.nan, 0.1],
        "price": [1326, -2757, 18823, 950],
        "cut": pd.Categorical(["Very Good", "Café", "Café", None]),
        "sold": [True, False, True, False],
        "day": np.array(["2024-01-05", "2024-02-29", "2024-03-13", "2023-12-31"], "datetime64[us]"),
    }
)
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture
def read_column(read):
    def read_column(*cells, **options):
        frame, notes = read("n\tx\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells)), **options)
        return frame["x"], " ".join(notes)

    return read_column


def workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


SAVED = {
    "bom": (CLEAN.encode("utf-8-sig"), ""),
    "utf-16": (CLEAN.encode("utf-16"), "utf-16"),
    "utf-16 unmarked": (CLEAN.encode("utf-16-be"), "utf-16-be"),
    "cp1252": (CLEAN.encode("cp1252"), "cp1252"),
    "utf-32": (CLEAN.encode("utf-32"), "utf-32"),
    "padded with NUL": (CLEAN.replace(",", "\0\0\0,").encode("cp1252"), "cp1252"),
    "gzip": (gzip.compress(CLEAN.encode()), ""),
    "bzip2": (bz2.compress(CLEAN.encode()), ""),
    "crlf": (CLEAN.replace("\n", "\r\n"), ""),
    "cr": (CLEAN.replace("\n", "\r"), ""),
    "tabs": (CLEAN.replace(",", "\t"), "tabs"),
    "declared separator": ("sep=;\n" + CLEAN.replace(",", ";"), ""),
    "decimal comma": (GERMAN, "decimal mark"),
    "thousands points": (GERMAN.replace("1326", "1.326").replace("2757", "2.757"), "thousands"),
    "thousands spaces": (GERMAN.replace("18823", "18\u202f823"), ""),
    "thousands commas": (CLEAN.replace("18823", '"18,823"'), "thousands"),
    "full width": (CLEAN.replace("0.25", "０．２５").replace("-2757", "−２７５７"), ""),
    "accounting": (CLEAN.replace("-2757", '"($2,757.00)"'), "negative"),
    "spaces": (CLEAN.replace(",", " , ").replace("Very ", "Very\xa0"), ""),
    "split accent": (CLEAN.replace("é", "e\u0301", 1), ""),
    "title": ("Sales, 2024\n\n" + CLEAN, "line 3 as the header"),
    "padded title": ("Sales,,,,\nBy:,Ann,,,\n" + CLEAN, "line 3 as the header"),
    "group names": ("Stone,Stone,Stone,Sale,Sale\n" + CLEAN, "line 2 as the header"),
    "units": (f"{HEADER}\n(ct),USD,,,\n{BODY}", "units"),
    "no units": (f"{HEADER}\n-,-,-,-,-\n{BODY}", "units"),
    "blanks": ("".join(f",{line},\n\n,,,,,,\n" for line in CLEAN.splitlines()), ""),
    "total": (CLEAN + "Total,18342,,,\nSource: the shop\n", "line 6"),
    "repeated header": (CLEAN.replace("\n,18823", f"\n{HEADER}\n,18823"), "repeats"),
    "missing": (CLEAN.replace("\n,", "\n-,").replace(",,", ",NA,"), "as missing"),
    "booleans": (CLEAN.replace("true", "Yes").replace("false", "NO"), "true or false"),
    "date spellings": (
        CLEAN.replace("2024-01-05", "5 Jan 2024")
        .replace("2024-02-29", "令和6年2月29日")
        .replace("2024-03-13", "3/13/24 12:00 AM")
        .replace("2023-12-31", "2023/12/31"),
        "mdy",
    ),
}


def test_a_clean_file_needs_no_guess(read):
    frame, notes = read(CLEAN)
    pd.testing.assert_frame_equal(frame, EXPECTED, check_exact=True)
    assert notes == []


@pytest.mark.parametrize(("content", "note"), SAVED.values(), ids=SAVED)
def test_saved_forms_give_the_clean_frame(read, content, note):
    frame, notes = read(content)
    pd.testing.assert_frame_equal(frame, EXPECTED, check_exact=True)
    assert note in " ".join(notes)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    pd.testing.assert_frame_equal(read_table("-")[0], EXPECTED)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp932", word) for word in ("収率", "温度(℃)", "A社の製品", "ﾀﾝｸ温度", "A社")]
    + [
        ("cp1252", word)
        for word in ("Müller", "Größe", "it’s", "°C", "Montréal", "São João", "5 €", "A–B", "Škoda")
    ],
)
def test_short_legacy_files(read, encoding, word):
    assert list(read(f"{word},y\n1,2\n3,4\n".encode(encoding))[0].columns) == [word, "y"]


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        ("cp1251", ["Москва", "Казань"]),
        ("cp1252", ["Zürich", "Côte d’Ivoire"]),
        ("cp1254", ["İstanbul", "Eskişehir"]),
        ("cp932", ["東京", "ポンプ"]),
        ("euc_jp", ["東京", "ポンプ"]),
        ("gbk", ["北京", "上海"]),
        ("cp950", ["台北", "高雄"]),
        ("cp949", ["서울", "부산"]),
    ],
)
def test_a_few_late_words_among_many_numbers_show_the_encoding(read, encoding, levels):
    lines = ["BMI,city", *(f"{n}.5,other" for n in range(30_000)), *(f"1.5,{level}" for level in levels)]
    frame, notes = read("\n".join(lines).encode(encoding))
    assert frame["city"].tolist()[-2:] == levels
    assert f"which gives {levels[0]!r}" in notes[0]


@pytest.mark.parametrize(("encoding", "word"), [("cp932", "男"), ("cp1250", "Łódź")])
def test_a_guess_is_printed_and_can_be_overruled(read, encoding, word):
    content = f"{word},y\n1,2\n3,4\n".encode(encoding)
    frame, notes = read(content)
    assert f"{frame.columns[0]!r} (--encoding" in notes[0]
    frame, notes = read(content, encoding=encoding)
    assert (frame.columns[0], notes) == (word, [])


@pytest.mark.parametrize(
    ("content", "message", "flag", "values"),
    [
        ("x;y\n1.234;1\n2.500;2\n", "'1.234' in line 2.*--decimal", {"decimal": ","}, [1234, 2500]),
        ("x;y\n1,234;1\n2,500;2\n", "'1,234' in line 2.*--decimal", {"decimal": ","}, [1.234, 2.5]),
        ('x,y\n1.234,"1,2"\n2.500,"2,3"\n', "--decimal", {"decimal": "."}, [1.234, 2.5]),
        ("x\n01/02/2024\n", "line 2.*--date-order", {"date_order": "dmy"}, [datetime(2024, 2, 1)]),
        ("x,y\n1,1\n\n2,2\nabout 3,3\n", "'about 3' in line 5", {"skip_rows": (5,)}, [1, 2]),
        ("x,y\nlow,1\n2,2\n3,3\n4,4\n", "'low' in line 2", {"skip_rows": (2,)}, [2, 3, 4]),
        ("x\n1\n2\n3+\n", "--categorical 'x'", {"categorical": ("x",)}, ["1", "2", "3+"]),
        ("x,y\n1,1\n2,2\n3,bad\n", "--drop 'y'", {"drop": ("y",)}, [1, 2, 3]),
        ("x,y\n1,1\n2,2\n3,ND\n", "--missing 'ND'", {"missing": ("ND",)}, [1, 2, 3]),
        ("x;y\n1,5;1\n2,5;2\n3.5;3\n", "'3.5' in line 4", {"skip_rows": (4,)}, [1.5, 2.5]),
        ("x,y\n1,1\n2,2,5\n3,3\n", "Line 3 has 3 cells", {"skip_rows": (3,)}, [1, 3]),
        ("5.1,3.5,a\n4.9,3,b\n4.7,3.2,a\n", "--header-row 0", {"header_row": 0}, [5.1, 4.9, 4.7]),
    ],
)
def test_an_ambiguity_names_the_flag_that_settles_it(read, content, message, flag, values):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **flag)[0].iloc[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "empty"),
        (",,\n,,\n", {}, "empty"),
        ("x,y\n", {}, "no rows"),
        ('x,y\n1,"a\n2,b\n3,c\n', {}, "Line 2 opens a quote"),
        ('x,y\n1,"a\n2,"b"\n3,c\n', {}, "Line 2 opens a quote"),
        ("x\n2024-01-05\n2024-02-30\n2024-03-01\n", {}, "'2024-02-30' in line 3"),
        ("x\n13/01/2024\n14/01/2024\n01/15/2024\n", {}, "'01/15/2024' in line 4"),
        ("x\n2024-01-05 10:00Z\n2024-01-05 11:00\n", {}, "time zone"),
        ("x\n5%\n6%\n7\n", {}, "'7' in line 4"),
        ("収率,温度\n1,2\n".encode() + b"3,\xff\n", {"encoding": "utf-8"}, "line 3"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cut short"),
        (bytes(range(256)) * 4, {}, "binary"),
        ("<!DOCTYPE html>\n<p>Sign in</p>", {}, "HTML"),
        (b"PK\x03\x04 cut", {}, "damaged workbook"),
        (CLEAN, {"drop": ("prize",)}, "Did you mean 'price'"),
        (CLEAN, {"encoding": "klingon"}, "Unknown --encoding"),
        (CLEAN, {"header_row": 99}, "past the end"),
        (CLEAN, {"sheet": "a"}, "workbooks"),
        (CLEAN, {"sep": "ab"}, "one character"),
    ],
)
def test_unreadable_input(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("cells", "values", "note"),
    [
        (["None", "Low", "High"], ["None", "Low", "High"], "Kept 'None'"),
        (["NA", "EU", "APAC"], ["NA", "EU", "APAC"], "Kept 'NA'"),
        (["NA", "rent", "owner"], [None, "rent", "owner"], "--not-missing"),
        (["None", "1.5", "2"], [None, 1.5, 2], "'None' as missing"),
        (["F", "F", "F"], ["F", "F", "F"], ""),
        (["yes", "", "no"], [True, None, False], ""),
        (["007", "010", "123"], ["007", "010", "123"], "leading zeros"),
        (["9007199254740993", "", "1"], [9007199254740993, None, 1], ""),
        (["1" * 25, "2" * 25], ["1" * 25, "2" * 25], "too long"),
        ([str(2**53), str(2**53 + 1)], [str(2**53), str(2**53 + 1)], "too long"),
        (["Jan-24", "Sept-23"], [datetime(2024, 1, 1), datetime(2023, 9, 1)], "'Jan-24' is 2024-01"),
        (["7%", "12.3 %"], [0.07, 0.123], "fractions"),
        (["12,34,567", "1'000", "▲5", "5-", "-inf"], [1234567, 1000, -5, -5, -np.inf], ""),
        ([f"{n} kg" for n in range(12)], list(range(12)), "'kg'"),
        (["$1,234", "$12"], [1234, 12], "thousands"),
        (["1,234円", "12円", *(f"{n}円" for n in range(9))], [1234, 12, *range(9)], "thousands"),
        (["east", "Subtotal", "west"], ["east", "Subtotal", "west"], "'Subtotal' in line 3"),
        (["31/01/55", "13/02/72"], [datetime(2055, 1, 31), datetime(1972, 2, 13)], "as the year 2055"),
        (["2024/1/31(水)", "Thursday, February 1, 2024"], [datetime(2024, 1, 31), datetime(2024, 2, 1)], ""),
        (["Wed 01/31/2024", "Thu 02/01/2024"], [datetime(2024, 1, 31), datetime(2024, 2, 1)], "mdy"),
        (["2024年1月31日（水） 9時5分"], [datetime(2024, 1, 31, 9, 5)], ""),
        (["36 months", "60 months"], ["36 months", "60 months"], ""),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], ""),
        (["Ａ１", "A1", "A1"], ["A1", "A1", "A1"], "Merged"),
        (["1.1", "1.10", "1.2"], [1.1, 1.1, 1.2], "'1.1', '1.10' in 'x' as one number (--categorical"),
        (["1,1", "1,10", ""], [1.1, 1.1, None], "'1,1', '1,10' in 'x' as one number"),
        (["1E2", "10E1", "NA"], [100, 100, None], "'1E2', '10E1' in 'x' as one number"),
        (["1", "2-", "2", "3-"], [1, -2, 2, -3], "'2-' in 'x' as the number -2 (--categorical"),
        (["1", "△2"], [1, -2], "'△2' in 'x' as the number -2 (--categorical"),
        (["1", "(2)"], [1, -2], "negative in 'x' (--categorical"),
        (["Aa", "aa"], ["Aa", "aa"], "letter case"),
        (["O'Neil", "O’Neil"], ["O'Neil", "O’Neil"], "or punctuation"),
        (
            ["2024-01-05T10:00+09:00", "2024-07-05 10:00 UTC"],
            [datetime(2024, 1, 5, 1), datetime(2024, 7, 5, 10)],
            "UTC",
        ),
        (["01.02.2024", "9999-12-31"], [datetime(2024, 2, 1), datetime(9999, 12, 31)], "dmy"),
        (["1", "2", "3", "4", "5", "6", "21"], [1, 2, 3, 4, 5, 6, 21], "--skip-row 8"),
    ],
)
def test_column_values(read_column, cells, values, note):
    column, notes = read_column(*cells)
    assert [None if pd.isna(value) else value for value in column] == values
    assert note in notes


MONTHS = [datetime(2023 + n // 12, n % 12 + 1, 1) for n in range(8, 16)]
CLOCK = [f"{hour}:30" for hour in range(10)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["", *(f"{month:%Y%m%d}" for month in MONTHS)], [None, *MONTHS]),
        ([f"{month:%Y%m}" for month in MONTHS], MONTHS),
        (
            [*CLOCK, "12:30 AM", "1:30:00 pm", "1 day, 2:30:00", "-"],
            [*(timedelta(hours=hour + 0.5) for hour in [*range(10), 0, 13, 26]), None],
        ),
        (["Yes", "no", "", "yes", "yes"], ["yes", "no", None, "yes", "yes"]),
    ],
)
def test_forms_that_only_a_model_fitted_here_can_take(read_column, cells, values):
    column, _ = read_column(*cells, for_fitting=True)
    assert [None if pd.isna(value) else value for value in column] == values
    assert read_column(*cells)[0].dtype != column.dtype


@pytest.mark.parametrize(
    "cells", [range(20240125, 20240135), range(200001, 200010), ["1:10", "1:20", "1:50"]]
)
def test_codes_and_ratios_are_no_times(read_column, cells):
    assert read_column(*cells, for_fitting=True)[0].tolist() == list(cells)


def test_a_word_among_times_is_reported(read_column):
    with pytest.raises(InputError, match="'late' in line 12"):
        read_column(*CLOCK, "late", for_fitting=True)


@pytest.mark.parametrize("unit", ["k", "万", "万円"])
def test_a_bare_number_among_scaled_ones_is_reported(read_column, unit):
    with pytest.raises(InputError, match="'800' in line 14"):
        read_column(*(f"{n}{unit}" for n in range(1, 13)), "800")


def test_flags_for_missing_values_and_codes(read_column):
    assert read_column("NA", "a", not_missing=("NA",))[0].tolist() == ["NA", "a"]
    assert read_column("-999.0", "1.5", missing=("-999",))[0].isna().tolist() == [True, False]
    assert read_column("10", "2", categorical=("x",))[0].cat.categories.tolist() == [2, 10]


def test_one_column_settles_the_date_order_of_another(read):
    assert read("a,b\n01/02/2024,31/01/2024\n")[0]["a"][0] == datetime(2024, 2, 1)


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        (",x,x\n0,1,2\n1,3,4\n", ["Unnamed: 0", "x", "x.1"], 2),
        ('"x","y"\n"1",5,a\n"2",6,b\n"3",8,a\n', ["Unnamed: 0", "x", "y"], 3),
        ("land,2021,2022\na,1.5,2\nb,3,4\n", ["land", "2021", "2022"], 2),
        ("x\n1,5\n2,25\n", ["x"], 2),
        ("By,Ann\nSite,Kobe\n\nx,y\n1,2\n3,4\n5,6\n7,9\n", ["x", "y"], 4),
        ("Weight, kg;Height, m\n1,5;2,5\n3,5;4,5\n", ["Weight, kg", "Height, m"], 2),
        ("a,b\nred,big\nblue,small\n", ["a", "b"], 2),
        ("sex,n\nTotal,3\nmale,1\nfemale,2\nTotal,4\n", ["sex", "n"], 4),
    ],
)
def test_headers(read, content, names, rows):
    frame, _ = read(content)
    assert (list(frame.columns), len(frame)) == (names, rows)


def test_only_spellings_that_may_be_codes_are_pointed_out(read_column):
    assert read_column("1", "1.0", "-0.0", "0.0", "1e-3", "2.5")[1].count("one number") == 0
    assert read_column("1.1", "1.10", categorical=("x",))[0].tolist() == ["1.1", "1.10"]


@pytest.mark.parametrize(
    ("last", "is_data"),
    [
        ("Average,7,0.5", True),
        ("Average,4,0.9", True),
        ("Average,13,0.9", True),
        ("Total,7,0.9", True),
        ("平均,7,0.5", True),
        ("Average,4.33,0.2", False),
        ("Mean,4,20%", False),
        ("Total,13,0.6", False),
        ("Total,13,0.25", False),
        ("合計,１３,", False),
        ("Total,,", False),
    ],
)
def test_a_last_row_is_a_total_only_if_its_numbers_are(read, last, is_data):
    frame, notes = read(f"grade,n,rate\nGood,1,0.1\nBad,3,0.2\nGood,9,0.3\n{last}\n")
    assert len(frame) == 3 + is_data
    assert notes[0].startswith("Kept line 5" if is_data else "Left out line 5")


def test_a_short_last_line_is_told(read):
    assert "line 5" in read(CLEAN[:-18])[1][0]


def test_line_numbers_hold_in_a_long_file(read):
    lines = ["x,note", '0,"two\nlines"', *(f"{n},a" for n in range(3000))]
    lines[2500] = "oops,a"
    with pytest.raises(InputError, match="'oops' in line 2502"):
        read("\n".join(lines))


def test_a_workbook_gives_the_clean_frame(read):
    rows = [
        [None, "Sales"],
        [],
        [None, *EXPECTED.columns],
        [None, 0.25, 1326, "Very Good", True, date(2024, 1, 5)],
        [None, "１．５", "-2757", "Café ", False, datetime(2024, 2, 29)],
        [None, "#N/A", 18823.0, "Café", True, "2024/3/13"],
        [None, 0.1, 950, None, False, date(2023, 12, 31)],
    ]
    frame, notes = read(workbook(About=[["Made by Ann"]], Data=rows))
    pd.testing.assert_frame_equal(frame, EXPECTED, check_exact=True)
    assert "sheet 'Data'" in notes[0]


def test_the_choice_of_sheet(read):
    content = workbook(A=[["x"], [1.234]], B=[["x"], [2.345]])
    with pytest.raises(InputError, match=r"'A', 'B'.*--sheet"):
        read(content)
    assert read(content, sheet="A")[0]["x"].tolist() == [1.234]
    assert read(content, sheet="2", decimal=",")[0]["x"].tolist() == [2.345]


def test_typed_text_never_rescales_a_stored_number(read):
    content = workbook(A=[["x"], [1.234], ["2,5"]])
    with pytest.raises(InputError, match="--decimal ,"):
        read(content)
    assert read(content, decimal=",")[0]["x"].tolist() == [1.234, 2.5]


def test_a_cell_in_a_far_corner(read):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active["A1"] = book.active["XFD10000"] = "x"
    content = io.BytesIO()
    book.save(content)
    with pytest.raises(InputError, match="row 10,000 and column 16,384"):
        read(content.getvalue())


def test_parquet_keeps_its_types(read):
    pytest.importorskip("pyarrow")
    typed = EXPECTED.assign(
        grade=pd.Categorical(["low", "high", "low", None], ["low", "high"], ordered=True),
        code=pd.Categorical([3, 1, 3, 2], ordered=True),
        small=np.float32(0.1),
    )
    saved = typed.assign(cut=typed["cut"].astype(object), price=[Decimal(n) for n in typed["price"]])
    frame, _ = read(saved.set_index("size").to_parquet())
    pd.testing.assert_frame_equal(frame, typed.astype({"price": float}), check_exact=True)
    assert list(read(saved.rename_axis("__null_dask_index__").to_parquet(index=True))[0]) == list(saved)
    with pytest.raises(InputError, match="cut short"):
        read(saved.to_parquet()[:-20])
    with pytest.raises(InputError, match="--drop 'tags'"):
        read(pd.DataFrame({"tags": [[1], [2]]}).to_parquet())


def test_parquet_holds_the_timestamps_of_spark(read):
    pytest.importorskip("pyarrow")
    saved = pd.DataFrame({"until": np.array(["9999-12-31", "1500-01-01", "2024-01-05T10:00:00.5"], "M8[us]")})
    pd.testing.assert_frame_equal(read(saved.to_parquet(use_deprecated_int96_timestamps=True))[0], saved)


def test_an_order_that_parquet_has_lost_is_told(read):
    pytest.importorskip("pyarrow")
    rank = pd.Categorical([1, 3, 2], [3, 2, 1], ordered=True)
    frame, notes = read(pd.DataFrame({"rank": rank, "text": rank.rename_categories(str)}).to_parquet())
    assert frame["text"].cat.categories.tolist() == ["3", "2", "1"]
    assert frame["rank"].tolist() == [1, 3, 2]
    assert len(notes) == 1 and "levels of 'rank' as ordered" in notes[0]


def test_a_file_without_dictionary_pages_has_no_order_to_trust(read):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    written = pd.DataFrame({"grade": pd.Categorical(["C", "A", "B"], ordered=True)})
    without_record = arrow.Table.from_pandas(written).replace_schema_metadata()
    parquet.write_table(without_record, sink := arrow.BufferOutputStream(), use_dictionary=False)
    for content in (written.to_parquet(use_dictionary=False), sink.getvalue().to_pybytes()):
        frame, notes = read(content)
        assert frame["grade"].tolist() == ["C", "A", "B"] and frame["grade"].cat.codes.tolist() == [2, 0, 1]
        assert "levels of 'grade' as ordered" in notes[0]


def test_parquet_takes_other_spellings_of_missing(read):
    pytest.importorskip("pyarrow")
    saved = pd.DataFrame(
        {
            "whole": [-999, 1],
            "nullable": pd.array([-999, 1], "Int64"),
            "small": np.array([-99.9, 1], "float32"),
            "text": ["ND", "a"],
            "level": pd.Categorical(["ND", "a"]),
        }
    ).to_parquet()
    frame, _ = read(saved, missing=("-999", "-99.9", "ND"))
    assert frame.isna().to_numpy().tolist() == [[True] * 5, [False] * 5]
    with pytest.raises(InputError, match="--skip-row"):
        read(saved, skip_rows=(2,))


def test_parquet_without_its_library(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"effectlens\[parquet\]"):
        read(b"PAR1\0PAR1")
