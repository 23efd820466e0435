"""PD and ALE of the standard workload from Parquet, on workers of 1 GB each.

    python benchmarks/dask_scale.py            # up to 20 million rows; needs 4 GB of disk
    python benchmarks/dask_scale.py --small    # up to 2 million

Exits with 1 if a worker died, rows went missing, or time grew faster than the rows.
"""

import argparse
import os
import platform
import resource
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
from distributed import Client
from workload import BINS, GRID_POINTS, N_FEATURES, standard_data, standard_model

import effectlens as el
from effectlens._dask.cluster import local_cluster
from effectlens._executors.local import available_cores

FILE_ROWS = 250_000
MEMORY_LIMIT = 10**9
TRAINING_ROWS = 50_000
# Time per row on the largest table, against the smallest.
MOST_GROWTH = 1.25


def write_files(folder, count):
    paths = [str(folder / f"part-{number:03}.parquet") for number in range(count)]
    for number, path in enumerate(paths):
        X, y = standard_data(FILE_ROWS, seed=number + 1)
        X.assign(y=y).to_parquet(path, index=False, use_dictionary=False)
    return paths


def usage():
    """Of the calling process: its id, CPU seconds and peak resident bytes."""
    status = Path("/proc/self/status")
    if status.exists():
        # On Linux ru_maxrss starts from the parent's peak.
        peak = 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return os.getpid(), time.process_time(), peak


def curves(model, paths):
    frame = dd.read_parquet(paths)
    return el.effects(model, frame.drop(columns="y"), grid_resolution=GRID_POINTS, bins=BINS, progress=False)


def measure(model, paths, workers):
    """On new workers, so that each peak is this run's own. Their imports are not timed."""
    with local_cluster(workers, memory_limit=MEMORY_LIMIT) as cluster, Client(cluster) as client:
        sample = standard_data(100)[0]
        client.run(lambda: el.effects(model, sample, "x0", n_jobs=1).rows_used)
        before, own, start = client.run(usage), time.process_time(), time.perf_counter()
        result = curves(model, paths)
        wall, own, after = time.perf_counter() - start, time.process_time() - own, client.run(usage)
    rows = FILE_ROWS * len(paths)
    survived = before.keys() == after.keys()
    cpu = own + sum(after[name][1] - before[name][1] for name in after if name in before)
    peak = max(peak for _, _, peak in after.values())
    print(
        f"{rows:>12,} {workers:>8} {wall:>8.1f} {cpu:>8.1f} {1e6 * wall / rows:>12.2f} {peak / 1e6:>14.0f}"
        + ("" if survived else "  a worker died"),
        flush=True,
    )
    counted = {int(curve.count.sum()) for curve in result.curves}
    return wall, cpu, survived and counted == {rows} and result.engine == "tree"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true", help="up to 2 million rows instead of 20")
    counts = (2, 4, 8) if parser.parse_args().small else (10, 20, 40, 80)
    model = standard_model(*standard_data(TRAINING_ROWS))
    # Compiles the kernels, which is no part of any run.
    el.effects(model, standard_data(100)[0], "x0")
    print(f"{platform.platform()}, {available_cores()} cores, load {os.getloadavg()[0]:.1f}")
    print(f"{N_FEATURES} features, PD at {GRID_POINTS} points and ALE with {BINS} bins; 1 thread per worker")
    with tempfile.TemporaryDirectory(prefix="effectlens-scale-") as folder:
        paths = write_files(Path(folder), counts[-1])
        print("        rows  workers   wall s    CPU s  s / million  worker peak MB")
        runs = [measure(model, paths[:count], 2) for count in counts]
        alone = measure(model, paths[: counts[1]], 1)
    growth, cpu_growth = (runs[-1][at] / counts[-1] / (runs[0][at] / counts[0]) for at in (0, 1))
    print(f"Time per row, largest table against smallest: {growth:.2f} (CPU {cpu_growth:.2f})")
    print(f"Two workers against one: {alone[0] / runs[1][0]:.2f} times as fast")
    print(
        f"Peak of this process, with the scheduler: {usage()[2] / 1e6:.0f} MB; load {os.getloadavg()[0]:.1f}"
    )
    return 0 if all(sound for _, _, sound in (*runs, alone)) and growth <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
