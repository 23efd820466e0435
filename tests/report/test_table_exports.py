"""Users' text stays text in whatever a table of contrasts is exported to."""

import io

import numpy as np
import pandas as pd
import pytest

import effectlens as el

NAMES = [r"[a_b] & \input{x} 5% $#~^", "=1+1 | <b>--\n*"]


@pytest.fixture(scope="module")
def table():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=NAMES)
    return el.contrasts(None, X, y=X.iloc[:, 1] - 2000 * X.iloc[:, 0] + np.sin(np.arange(200))).table()


def test_latex(table):
    lines = table.to_latex(index=False).splitlines()
    assert r"95\% interval" in lines[2] and r"\textless{}0.001" in lines[4]
    assert lines[4].startswith(
        r"{}[a\_b] \& \textbackslash{}input\{x\} 5\% \$\#\textasciitilde{}\textasciicircum{} & "
    )
    assert lines[5].startswith(r"=1+1 \textbar{} \textless{}b\textgreater{}-{}- * & ")
    assert table.to_latex(escape=True) == table.to_latex() != table.to_latex(escape=False)
    assert r"a\_b" in table.set_index("feature").head(1).to_latex(columns=["95% interval"])


def test_csv_guards_formulas_and_leaves_figures(table):
    read = pd.read_csv(io.StringIO(table.to_csv(index=False)), dtype=str)
    assert read["feature"].tolist() == [NAMES[0], f"'{NAMES[1]}"]
    assert read.iloc[:, 1:].to_numpy().tolist() == table.iloc[:, 1:].to_numpy().tolist()


def test_a_workbook_has_no_formula(table, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    table.to_excel(tmp_path / "table.xlsx", index=False)
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "table.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s"}


def test_markdown_and_html(table):
    assert "<b>" not in table.to_html()
    pytest.importorskip("tabulate")
    assert r"=1+1 \| \<b>-- \*" in table.to_markdown()
