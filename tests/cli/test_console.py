"""What the command line prints: options as flags, and users' text as text."""

import errno
import io
import pickle
import sys

import numpy as np
import pandas as pd
import pytest

from effectlens._cli.main import run
from effectlens._errors import InputError, with_flags, worded
from effectlens._messages import message

RED = "\x1b[31mred\x9b2J"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.linspace(0, 1, 60)
    columns = {"grid_resolution": x, RED: np.resize(["a", RED], 60), "y": 3 * x}
    pd.DataFrame(columns).to_csv("data.csv", index=False)


EFFECTS = ["effects", "data.csv", "--target", "y", "--engine", "predict", "--method", "pd"]


def test_a_column_named_like_an_option_keeps_its_name(capsys):
    note = message("findings.heterogeneous_by", value=0.5, column="grid_resolution")
    assert note.endswith("with grid_resolution: draw the curves with by='grid_resolution'.")
    assert with_flags(note).endswith("with grid_resolution: draw the curves with --by 'grid_resolution'.")
    assert "--by 'grid_resolution'" in note.in_language("ja", flags=True)
    assert run([*EFFECTS, "--grid-resolution", "99999"]) == 2
    assert "--grid-resolution asks for 99,999" in capsys.readouterr().err


def test_an_error_keeps_both_wordings_inside_another_and_between_processes():
    inner = InputError(worded("Use <<by=|--by >>{name}.", name="<<a|b>> {c}"))
    outer = pickle.loads(pickle.dumps(InputError(worded("Failed: {error}", error=inner))))
    assert str(outer) == "Failed: Use by=<<a|b>> {c}."
    assert with_flags(outer) == "Failed: Use --by <<a|b>> {c}."


def test_escape_codes_are_shown_and_not_obeyed(capsys):
    assert run(["interactions", *EFFECTS[1:6], "-o", "\x1b[2J.csv"]) == 0
    assert run(["effects", f"{RED}.csv", "--target", "y"]) == 2
    out, err = capsys.readouterr()
    assert r"\x1b[31mred\x9b2J" in out and r"Wrote \x1b[2J.csv" in err and r"Cannot read \x1b[31m" in err
    assert not {"\x1b", "\x9b"} & set(out + err)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_csv_keeps_its_data_except_on_a_terminal(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdout", stream)
    assert run(EFFECTS) == 0
    assert (RED in stream.getvalue()) != is_terminal


@pytest.mark.parametrize("arguments", [[], ["--help"]])
@pytest.mark.parametrize(("platform", "code"), [("win32", 0), ("linux", 2)])
def test_a_closed_pipe_on_windows(monkeypatch, arguments, platform, code):
    class Closed(io.TextIOWrapper):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    with open("out", "wb") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Closed(file, encoding="utf-8"))
        patch.setattr(sys, "platform", platform)
        assert run(arguments) == code
