"""Files that would exhaust memory, and a mistyped target, are refused at once."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from effectlens._errors import InputError
from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.table import read_table
from effectlens._io.tables.target import check_target_early

TABLE = pd.DataFrame({"温度": [1.5, 2.5, 4.0], "unit price": [3, 4, 6]})


def names(count):
    return ",".join(f"c{n}" for n in range(count)).encode() + b"\n"


def swollen_workbook():
    content = io.BytesIO()
    archive = zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/sharedStrings.xml", "w") as part:
        for _ in range(260):
            part.write(b" " * 10**6)
    return content.getvalue()


def swollen_parquet():
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    content, nothing = io.BytesIO(), arrow.nulls(10**6)
    parquet.write_table(arrow.table({"x": arrow.chunked_array([nothing] * 501)}), content)
    return content.getvalue()


def wide_parquet():
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    content = io.BytesIO()
    parquet.write_table(arrow.table(dict.fromkeys(map(str, range(25_001)), arrow.array([1]))), content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gzip.compress(b"1,2\n" * 10**6) * 1500, "expands to over [\\d,]+ MB.*Unpack it"),
        (lambda: b"x,y\n" + b"1," * 6_000_000, "Line 2 is longer than the limit of 10 MB. Save"),
        (lambda: b"x,y\n" + (b'"' + b"a" * 999 + b'\n",') * 11_000, "Line 2 is longer"),
        (lambda: names(25_001) * 3, "25,001 columns, and the limit is 25,000. Save only"),
        (lambda: names(20_000) + b"1\n" * 5000, "lack over 20,000,000"),
        (swollen_workbook, "expands to 260 MB, and the limit is 250. Save the table as CSV"),
        (swollen_parquet, "expands to 4,008 MB.*folder"),
        (wide_parquet, "25,001 columns"),
    ],
)
def test_a_refusal_names_the_limit_and_the_way_round(tmp_path, make, message):
    (tmp_path / "table").write_bytes(make())
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "table", ReadOptions(header_row=1))


def test_a_mistyped_target_is_refused_before_the_heavy_imports(tmp_path):
    (tmp_path / "data.csv").write_text("size,price\n" + "1.5,2\n" * 300_000)
    code = (
        "import sys; from effectlens._cli.main import run; run('report data.csv --target prize'.split()); "
        "print([name for name in ('numpy', 'pandas') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout == "[]\n" and "Did you mean 'price'?" in done.stderr


@pytest.mark.parametrize(
    "save",
    [
        lambda path: path.write_bytes(("Title\n\n" + TABLE.to_csv(sep=";")).encode("cp932")),
        lambda path: path.write_bytes((TABLE.to_csv() + "3,1.5,2\n" * 70_000).encode("utf-16")),
        lambda path: TABLE.to_csv(path, compression="xz"),
        lambda path: TABLE.set_index("温度").to_parquet(path),
        lambda path: TABLE.assign(温度=np.arange(3)).set_index("温度").to_parquet(path),
        lambda path: TABLE.to_excel(path),
    ],
)
def test_the_early_check_knows_the_names_of_the_full_reading(tmp_path, save):
    save(path := tmp_path / "table.xlsx")
    for name in [*read_table(path)[0], "unit_price"]:
        check_target_early(str(path), name, ReadOptions())
    with pytest.raises(InputError, match="Did you mean 'unit price'"):
        check_target_early(str(path), "unit prize", ReadOptions())
