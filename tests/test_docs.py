"""Every example in the README, the docs and examples/ runs, and every link leads somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from datasets import diamonds
from lightgbm import LGBMRegressor

from effectlens._cli.main import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


COMMANDS = sorted(
    {
        line.partition(" # ")[0].strip()
        for page in PAGES
        for block in blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith("effectlens ")
    }
    # tests/cli runs the demo, and reads its page.
    - {"effectlens demo"}
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the commands name, made from a few hundred diamonds."""
    path = tmp_path_factory.mktemp("docs")
    X, y = (part[::150] for part in diamonds())
    table = X[["carat", "cut", "x"]].assign(price=y)
    for name in ("data.csv", "diamonds.csv"):
        table.to_csv(path / name, index=False)
    table.to_excel(path / "data.xlsx", index=False)
    (path / "sales").mkdir()
    table.to_parquet(path / "sales" / "part.parquet", index=False)
    model = LGBMRegressor(n_estimators=20, verbose=-1).fit(table.drop(columns="price"), y)
    model.booster_.save_model(path / "model.txt")
    model.booster_.save_model(path / "old.txt", num_iteration=10)
    return path


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_blocks(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert "el" in names


@pytest.mark.parametrize("command", COMMANDS)
def test_commands(command, folder, monkeypatch):
    monkeypatch.chdir(folder)
    arguments = shlex.split(command.partition(" > ")[0], comments=True)[1:]
    if arguments[0] == "benchmark":
        # The full runs take minutes.
        arguments += ["--seeds", "1", "--rho", "0.9"]
    arguments += ["--jobs", "1"]
    # Carat and x are near duplicates, so each example of --fail-on has something to fail on.
    assert run(arguments) == ("--fail-on" in arguments)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_examples(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
    assert all(file.stat().st_size > 10_000 for file in tmp_path.iterdir())
    assert any(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
