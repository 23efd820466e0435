"""Timing, and printing each figure beside its target, for the speed benchmarks."""

import argparse
import os
import platform
import sys
import time

from threadpoolctl import threadpool_limits
from workload import BINS, GRID_POINTS

import effectlens as el


def curves(model, X, methods, features=None, **options):
    """The whole public call, on the standard grid and one thread."""
    standard = {"grid_resolution": GRID_POINTS, "bins": BINS, "engine": "tree", "n_jobs": 1}
    return el.effects(model, X, features, methods=methods, progress=False, **standard | options)


class Figures:
    def __init__(self, clock):
        self.clock = clock
        self.misses = 0

    def seconds(self, work, repeats=3):
        """The best of some runs."""
        runs = []
        for _ in range(repeats):
            start = self.clock()
            work()
            runs.append(self.clock() - start)
        return min(runs)

    def show(self, name, value, unit, *, least=None, most=None, aim=None, detail=""):
        met = (least is None or value >= least) and (most is None or value <= most)
        self.misses += not met
        bounds = (f"{sign} {end:,}{unit}" for sign, end in ((">=", least), ("<=", most)) if end is not None)
        target = next(bounds, "no target")
        target += f", aim {aim:,}{unit}" if aim else ""
        shown = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        print(f"{name:<52}{shown + unit:>9}  {target:<24}{'ok' if met else 'MISSED':<8}{detail}", flush=True)

    def speedup(self, name, theirs, ours, least, aim=None, scaled=""):
        detail = f"{ours:.3f} s against {theirs:.3g} s" + (f" (scaled from {scaled})" if scaled else "")
        self.show(name, theirs / ours, "x", least=least, aim=aim, detail=detail)


def run(description, sections):
    """Run the sections named on the command line, or all. Exits with 1 if a target is missed."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(by_name))
    parser.add_argument("--cpu", action="store_true", help="use CPU time where possible, for a busy machine")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(by_name):
        parser.error(f"unknown section {unknown.pop()!r}; choose from {', '.join(by_name)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, {'CPU' if arguments.cpu else 'wall-clock'} time")
    figures = Figures(time.process_time if arguments.cpu else time.perf_counter)
    with threadpool_limits(1):
        for name in arguments.sections or by_name:
            by_name[name](figures)
    sys.exit(figures.misses > 0)
