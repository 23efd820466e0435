"""How the tree engine behaves in use: threads, growth, memory, start-up and Ctrl-C."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from speed_figures import Figures, curves, run
from workload import standard_data, standard_model

import effectlens

BOTH = ("pd", "ale")
MILLION = 1_000_000
PREAMBLE = """
import os, pickle, signal, sys, threading, time
from speed_figures import curves
from workload import standard_data
model = pickle.load(open(sys.argv[1], "rb"))
"""
FIRST_RESULT = """
curves(model, standard_data(1000)[0], ("pd", "ale"))
print(time.process_time(), flush=True)
"""
WATCHED = """
import psutil
(X, y), process, done, found = standard_data(1_000_000), psutil.Process(), threading.Event(), []
sizes = [process.memory_info().rss]
def watch():
    while not done.wait(0.01):
        sizes.append(process.memory_info().rss)
threading.Thread(target=watch, daemon=True).start()
{}
done.set()
print((max(sizes) - sizes[0]) / 1e6, *found)
"""


@cache
def fitted(classifier=False):
    return standard_model(*standard_data(100_000), classifier=classifier)


def start(code, folder, *, classifier=False, package=None, **environment):
    """A new Python process that has the standard model."""
    saved = Path(folder) / "model.pickle"
    saved.write_bytes(pickle.dumps(fitted(classifier)))
    path = os.pathsep.join(str(part) for part in (package, Path(__file__).parent) if part)
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", PREAMBLE + code, saved]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=inherited | {"PYTHONPATH": path} | environment, **pipes)


def finish(process):
    """The seconds until its first line of output, that line, and its notices."""
    began = time.perf_counter()
    line = process.stdout.readline()
    seconds, notices = time.perf_counter() - began, process.communicate()[1]
    if process.returncode:
        raise RuntimeError(notices)
    return seconds, line, notices


def first_result(figures, folder, **options):
    """The seconds from the start of a process to a small result, and its notices."""
    seconds, line, notices = finish(start(FIRST_RESULT, folder, **options))
    return float(line) if figures.clock is time.process_time else seconds, notices


def threads(figures):
    model, (X, _) = fitted(), standard_data(MILLION)
    wall, results = Figures(time.perf_counter), {}
    one, two = (
        wall.seconds(lambda n=n: results.update({n: curves(model, X, BOTH, n_jobs=n)})) for n in (1, 2)
    )
    if not results[1].to_frame().equals(results[2].to_frame()):
        raise RuntimeError("One thread and two gave different numbers.")
    figures.speedup("Two threads / one, 1,000,000 rows, same numbers", one, two, 1.6)


def growth(figures):
    model, tables = fitted(), [standard_data(n_rows)[0] for n_rows in (100_000, MILLION)]
    # Ten calls on the small table, so that both runs are long enough to meet the same disturbances.
    small = figures.seconds(lambda: [curves(model, tables[0], BOTH) for _ in range(10)], 2) / 10
    large = figures.seconds(lambda: curves(model, tables[1], BOTH), 2)
    detail = f"{large:.3g} s against {small:.3g} s"
    figures.show("Time at 1,000,000 rows / at 100,000", large / small, "x", most=11, detail=detail)


def _on_a_million_rows(code):
    """The megabytes that the code adds to the table at its peak, and the numbers that it puts in `found`."""
    with tempfile.TemporaryDirectory() as folder:
        return [float(number) for number in finish(start(WATCHED.format(code), folder))[1].split()]


def memory(figures):
    (peak,) = _on_a_million_rows('curves(model, X, ("pd", "ale"), n_jobs=2)')
    figures.show("Memory beyond the table, 1,000,000 rows", peak, " MB", most=500, detail="two threads")


def contrasts(figures):
    peak, _, small, large = _on_a_million_rows(f"""
import effectlens as el
for n_rows in (10_000, 100_000, 1_000_000):
    began = time.{figures.clock.__name__}()
    el.contrasts(model, X[:n_rows], y=y[:n_rows], n_jobs=1, progress=False)
    found.append(time.{figures.clock.__name__}() - began)
""")
    detail = f"{large:.3g} s against {small:.3g} s"
    figures.show("contrasts: time at 1,000,000 rows / at 100,000", large / small, "x", most=11, detail=detail)
    figures.show("contrasts: memory beyond the table, 1,000,000 rows", peak, " MB", most=1000)


def startup(figures):
    with tempfile.TemporaryDirectory() as folder:
        runs = [first_result(figures, folder, NUMBA_CACHE_DIR=folder) for _ in range(3)]
    if ["compiling" in notices for _, notices in runs] != [True, False, False]:
        raise RuntimeError("Only the first process should say that it compiles.")
    figures.show("First result ever, compiling included", runs[0][0], " s", most=15)
    figures.show("First result of a later process", min(runs[1][0], runs[2][0]), " s", most=3)


def read_only(figures):
    """Files stand where the cache folders would go, which stops a superuser too."""
    with tempfile.TemporaryDirectory() as folder:
        package, blocked = Path(folder) / "site", Path(folder) / "file"
        source = Path(effectlens.__file__).parent
        shutil.copytree(source, package / "effectlens", ignore=shutil.ignore_patterns("__pycache__"))
        for path in (blocked, *(part.parent / "__pycache__" for part in package.rglob("__init__.py"))):
            path.touch()

        def seconds(home):
            homes = {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
            return first_result(figures, folder, package=package, **homes)[0]

        later = [seconds(folder) for _ in range(2)][1]
        figures.show("Read-only install, a later process", later, " s", most=3)
        figures.show("Read-only install and home, every process", seconds(blocked), " s", most=15)


def interrupt(figures):
    code = f"""
X = standard_data(1_000_000)[0]
# A process started in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
{FIRST_RESULT}
try:
    while True:
        curves(model, X, "pd", n_jobs=int(os.environ["THREADS"]))
except KeyboardInterrupt:
    for worker in threading.enumerate():
        if worker.name.startswith("effectlens"):
            worker.join()
    print("stopped", flush=True)
"""
    waits = []
    for count in ("1", "2"):
        with tempfile.TemporaryDirectory() as folder:
            process = start(code, folder, classifier=True, THREADS=count)
            try:
                process.stdout.readline()
                time.sleep(2)
                process.send_signal(signal.SIGINT)
                waits.append(finish(process)[0])
            finally:
                process.kill()
    figures.show("From Ctrl-C until all threads stop", max(waits), " s", most=1, detail="one and two threads")


if __name__ == "__main__":
    run(__doc__, [threads, growth, memory, contrasts, startup, read_only, interrupt])
