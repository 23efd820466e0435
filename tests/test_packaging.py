"""The wheel holds every file that the package reads, and a missing extra names its install command."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from effectlens._cli.main import run

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_templates_catalogues_and_type_marker(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    files = (path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    needed = {path.relative_to(ROOT / "src").as_posix() for path in files}
    assert {"effectlens/py.typed", "effectlens/_report/templates/page.css"} <= needed <= packed


@pytest.mark.parametrize(
    ("modules", "extra", "arguments"),
    [
        (["pyarrow", "pyarrow.parquet"], "parquet", ["effects", "table.parquet", "--target", "y"]),
        (["dask", "dask.dataframe", "distributed"], "dask", ["effects", ".", "--target", "y"]),
        (["lightgbm"], "lightgbm", ["benchmark", "correlated-linear"]),
        (["xgboost"], "xgboost", ["benchmark", "sine", "--models", "xgboost"]),
        (["catboost"], "catboost", ["effects", "table.parquet", "--model", "model.cbm"]),
    ],
)
def test_a_missing_extra_names_its_install_command(modules, extra, arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"x": [1, 2], "y": [3, 4]}).to_parquet("table.parquet")
    Path("model.cbm").write_bytes(b"CBM1" + bytes(20))
    for module in modules:
        monkeypatch.setitem(sys.modules, module, None)
    assert run(arguments) == 2
    assert f'pip install "effectlens[{extra}]"' in capsys.readouterr().err
