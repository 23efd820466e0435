"""Ordinary models and the whole report against release 0.2.0, which is taken from the git history."""

import json
import pickle
import tempfile
from pathlib import Path

import pandas as pd
from calibration import plan, source_of
from lightgbm import LGBMClassifier
from ordinary import table
from release import OURS, installed_release, process_seconds, python
from speed_figures import run
from workload import TREES, standard_data, standard_model

# The least gains of `effects`, `contrasts`, `diagnose` and `report`. The aim is three times each.
GAINS = {
    ("ridge", "ames"): (30, 4, 4, 4),
    ("forest", "ames"): (1, 3, 3, 3),
    ("lightgbm", "ames"): (1, 1.5, 1.5, 2),
    ("formula", "diamonds"): (15, 1, 1, 1),
}
CALLS = ("effects", "contrasts", "diagnose", "report")
TIMED = f"""
import sys, time
import effectlens as el
from ordinary import fitted
# Compiles or loads the kernels.
model, X, y = fitted("lightgbm", "SaratogaHouses")
el.report(model, X, y=y, engine="tree", progress=False).to_html()
(model, X, y), clock, times = fitted(*sys.argv[1:3]), getattr(time, sys.argv[3]), []
for call in {CALLS}:
    start = clock()
    result = getattr(el, call)(model, X, y=None if call == "effects" else y, n_jobs=1, progress=False)
    if call == "report":
        result.to_html()
    times.append(clock() - start)
print(times)
"""
CONTRASTS = """
import pickle, sys, time
import effectlens as el
with open(sys.argv[1], "rb") as file:
    cases, clock = pickle.load(file), getattr(time, sys.argv[2])
# The first pass compiles or loads the kernels.
for _ in range(2):
    start = clock()
    for X, y in cases:
        el.contrasts(None, X, y=y, n_jobs=1, progress=False)
print(clock() - start)
"""
DIAGNOSE = """
import pickle, sys, time
import effectlens as el
with open(sys.argv[1], "rb") as file:
    model, X, y = pickle.load(file)
# Compiles or loads the kernels.
el.diagnose(model, X[:500], 0, y=y[:500], engine="tree", progress=False)
clock = getattr(time, sys.argv[2])
start = clock()
el.diagnose(model, X, y=y, n_jobs=1, progress=False)
print(clock() - start)
"""
# Runs a command. Linux's ru_maxrss would include the parent's.
PEAK = """
import atexit, re
from effectlens._cli.main import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def ordinary(figures):
    for case, gains in GAINS.items():
        theirs, ours = (
            json.loads(python(package, "-c", TIMED, *case, figures.clock.__name__).stdout)
            for package in (installed_release(), OURS)
        )
        for call, old, new, gain in zip(CALLS, theirs, ours, gains, strict=True):
            figures.speedup(
                f"{call}, {' on '.join(case)} / 0.2.0", old, new, gain, 3 * gain if gain > 1 else None
            )


def small(figures):
    """A case of each held-out table and kind of `calibration.py`, with every feature and no model."""
    by_split = []
    for split in ("real-held-out", "learned-held-out"):
        cases = [source_of(split).draw(*case) for case in plan(split, 1)]
        with tempfile.TemporaryDirectory() as folder:
            (saved := Path(folder, "cases.pickle")).write_bytes(
                pickle.dumps([(case.X, case.y) for case in cases])
            )
            arguments = ("-c", CONTRASTS, saved, figures.clock.__name__)
            old, new = (float(python(package, *arguments).stdout) for package in (installed_release(), OURS))
        detail = f"{new / len(cases):.2f} s a table against {old / len(cases):.2f} s"
        figures.show(f"Time of contrasts, {split} / 0.2.0", new / old, "x", most=2, aim=1, detail=detail)
        by_split.append((old, new))
    old, new = map(sum, zip(*by_split, strict=True))
    figures.show("Time of contrasts, both sets / 0.2.0", new / old, "x", most=2, aim=1)


def _large_cases():
    X, y = standard_data(100_000)
    yield "100,000 x 20", standard_model(X, y), X, y
    X, y = standard_data(10_000)
    # Nine more tables like it, which have no effect.
    wide = pd.concat([standard_data(10_000, seed)[0].add_suffix(f"_{seed}") for seed in range(10)], axis=1)
    yield "10,000 x 200", standard_model(wide, y), wide, y
    model = LGBMClassifier(n_estimators=TREES // 30, learning_rate=0.05, n_jobs=1, verbose=-1)
    classes = pd.qcut(y, 30, labels=False)
    yield "10,000 x 20, 30 classes", model.fit(X, classes), X, classes


def large(figures):
    for name, *case in _large_cases():
        with tempfile.TemporaryDirectory() as folder:
            (saved := Path(folder, "case.pickle")).write_bytes(pickle.dumps(case))
            arguments = ("-c", DIAGNOSE, saved, figures.clock.__name__)
            times = [float(python(package, *arguments).stdout) for package in (installed_release(), OURS)]
        figures.speedup(f"diagnose, {name} / 0.2.0", *times, 1)


def _report_command(name, folder):
    X, y = table(name)
    X.join(y).to_csv(path := Path(folder, f"{name}.csv"), index=False)
    return "-m", "effectlens", "report", path, "--target", y.name, "-o", Path(folder, "report.html")


def report(figures):
    with tempfile.TemporaryDirectory() as folder:
        command = _report_command("diamonds", folder)
        # The first run may compile the kernels.
        times = [
            min(process_seconds(figures, package, *command)[0] for _ in range(2))
            for package in (installed_release(), OURS)
        ]
    figures.speedup("Diamonds from CSV to report, whole process / 0.2.0", *times, 1.3, 3)


def memory(figures):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("SaratogaHouses", "ames", "diamonds"):
            arguments = ("-c", PEAK, *_report_command(name, folder)[2:])
            # The first run may compile the kernels.
            old, new = (
                min(int(python(package, *arguments).stdout.split()[-1]) for _ in range(2)) / 1000
                for package in (installed_release(), OURS)
            )
            detail = f"{new:.0f} MB against {old:.0f} MB"
            figures.show(f"Peak memory of a report, {name} / 0.2.0", new / old, "x", most=1, detail=detail)


def first_run(figures):
    """With an empty cache of kernels, against the next run."""
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "the demo": ("-m", "effectlens", "demo", "-o", Path(folder, "demo.html")),
            "a report on 1,728 rows": _report_command("SaratogaHouses", folder),
        }
        for number, (name, command) in enumerate(commands.items()):
            (first, said), (later, repeated) = (
                process_seconds(figures, OURS, *command, NUMBA_CACHE_DIR=f"{folder}/{number}")
                for _ in range(2)
            )
            if (said + repeated).count("compiling") > 1:
                raise RuntimeError("The message about compiling should appear once at most.")
            detail = f"{first:.3g} s against {later:.3g} s"
            figures.show(
                f"First run of {name} / a later one", first / later, "x", most=2, aim=1.2, detail=detail
            )


if __name__ == "__main__":
    run(__doc__, [ordinary, small, large, report, memory, first_run])
