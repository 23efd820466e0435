"""Reading files: speed against pandas, growth with the file, and how soon one past a limit is refused."""

import bz2
import gzip
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from speed_figures import run
from workload import standard_data

from effectlens._io.tables.options import ReadOptions
from effectlens._io.tables.table import read_table

# In a process of its own, for its peak memory. Linux's ru_maxrss would include the parent's.
MEASURE = """
import re, sys, time
import pyarrow.parquet
from effectlens._errors import InputError
from effectlens._io.tables.table import read_table
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
clock, refused = getattr(time, sys.argv[2]), 0
start, before = clock(), peak()
try:
    read_table(sys.argv[1])
except InputError:
    refused = 1
print(clock() - start, peak() - before, peak(), refused)
"""


def measured(figures, path):
    """Seconds, megabytes added, megabytes in all, and whether the file was refused."""
    clock = "process_time" if figures.clock is time.process_time else "perf_counter"
    return [*map(float, subprocess.check_output([sys.executable, "-c", MEASURE, path, clock]).split())]


def numbers(rows):
    X, y = standard_data(rows)
    return X.assign(y=y)


def mixed(rows):
    """Twelve columns of decimals, four of whole numbers, four of words, and one of dates."""
    frame, rng = numbers(rows).iloc[:, :12].round(4), np.random.default_rng(0)
    for n in range(4):
        frame[f"count{n}"] = rng.integers(10 ** (n + 1), size=rows)
        frame[f"level{n}"] = rng.choice([f"level {k}" for k in range(5 + 10 * n)], rows)
    return frame.assign(day=np.datetime64("2020-01-01") + rng.integers(1500, size=rows))


def as_csv(make, rows, block=50_000):
    """One block of rows over and over, since writing is slow."""
    header, body = make(min(rows, block)).to_csv(index=False).encode().split(b"\n", 1)
    return header + b"\n" + body * max(rows // block, 1)


def speed(figures):
    # From 3.1 on, pandas reads a file on several threads.
    if "max_threads" in dir(pd.options.mode):
        pd.options.mode.max_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for make in (numbers, mixed):
            path.write_bytes(as_csv(make, 1_000_000))
            theirs = figures.seconds(lambda: pd.read_csv(path), 2)
            ours = figures.seconds(lambda: read_table(path, ReadOptions(for_fitting=True)), 2)
            figures.speedup(f"CSV, 1,000,000 x 21, {make.__name__}: pandas", theirs, ours, 0.5, 1)


def wide(columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(200, columns)).round(4)).add_prefix("x")


def growth(figures):
    kinds = {
        "CSV": (100_000, lambda n, path: path.write_bytes(as_csv(mixed, n))),
        "gzip": (100_000, lambda n, path: path.write_bytes(gzip.compress(as_csv(mixed, n), 1))),
        "Parquet": (100_000, lambda n, path: mixed(n).to_parquet(path)),
        "Workbook": (3_000, lambda n, path: mixed(n).to_excel(path, index=False)),
        "Columns": (2_000, lambda n, path: wide(n).to_csv(path, index=False)),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.xlsx")
        for kind, (size, write) in kinds.items():
            runs = []
            for n in (size, 10 * size):
                write(n, path)
                runs.append(measured(figures, path))
                assert not runs[-1][3]
            for at, (what, unit) in enumerate([("time", "s"), ("memory", "MB")]):
                small, large = (measures[at] for measures in runs)
                name, detail = (
                    f"{kind}, {size:,} to {10 * size:,}: {what}",
                    f"{small:.2f} to {large:.2f} {unit}",
                )
                figures.show(name, large / small, "x", most=15, aim=10, detail=detail)


def refusals(figures):
    rows = b"1.5,2.5,3.5,4.5\n" * 1_000_000
    files = {
        "gzip that expands to 6 GB": lambda: gzip.compress(rows) * 375,
        "Larger gzip that expands to 6 GB": lambda: gzip.compress(rows, 1) * 375,
        "bzip2 that expands to 6 GB": lambda: bz2.compress(rows[:1_600_000]) * 3750,
        "One line of 50 million cells": lambda: b"1," * 50_000_000,
        "100,000 columns": lambda: (",".join(map(str, range(100_000))) + "\n").encode() * 200,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        for name, make in files.items():
            path.write_bytes(make())
            seconds, _, megabytes, refused = measured(figures, path)
            assert refused
            figures.show(f"{name}: refused in", seconds, " s", most=10)
            figures.show(f"{name}: memory", megabytes, " MB", most=1000)


if __name__ == "__main__":
    run(__doc__, [speed, growth, refusals])
