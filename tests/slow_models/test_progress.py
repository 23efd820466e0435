"""One bar covers a whole call."""

import re
import threading

import numpy as np
import pandas as pd

import effectlens as el

X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))


def product(X):
    return (X.a * X.b + X.c).to_numpy()


def test_one_bar_runs_through_all_the_stages_of_a_report(capsys):
    el.report(product, X, y=product(X), progress=True)
    shown = capsys.readouterr().err
    shares = [int(share) for share in re.findall(r"(\d+)%\|", shown)]
    assert shown.count("\n") == 1
    assert shares == sorted(shares) and shares[-1] == 100
    assert "Computing curves" in shown and "Measuring interactions" in shown


class Watched:
    """A stream that tells when some text has been written to it."""

    def __init__(self, text):
        self.text, self.seen = text, threading.Event()

    def write(self, written):
        if self.text in written:
            self.seen.set()

    def flush(self):
        pass

    def isatty(self):
        return True


def test_the_bar_moves_while_the_model_is_busy_and_names_the_budget(monkeypatch):
    monkeypatch.setattr("sys.stderr", stream := Watched("budget="))

    def slow(X):
        # Until the hint shows, a row takes 2 ms, which makes three minutes in all.
        stream.seen.wait(0.002 * len(X))
        return product(X)

    el.effects(slow, X, progress=True)
    assert stream.seen.is_set()
