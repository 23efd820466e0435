"""Release 0.2.0 beside the present code, and timing either in a process of its own."""

import io
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import effectlens

COMMIT = "bf7ebb8"
ROOT = Path(__file__).resolve().parents[1]
OURS = Path(effectlens.__file__).parents[1]


def installed_release():
    """The folder to import it from. It shares this environment's libraries, so only effectlens differs."""
    folder = ROOT / "build" / "effectlens-0.2.0"
    if not (folder / "src").exists():
        archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, "src"], capture_output=True)
        if archive.returncode:
            sys.exit(f"Release 0.2.0 is commit {COMMIT}, which this checkout lacks. Clone the whole history.")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return folder / "src"


def python(package, *arguments, **variables):
    """Run Python on one thread with the effectlens in that folder. Returns the ended process."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    environment = (
        os.environ | threads | {"PYTHONPATH": f"{package}{os.pathsep}{ROOT / 'benchmarks'}"} | variables
    )
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done


def process_seconds(figures, package, *arguments, **variables):
    """And what it wrote to stderr."""
    clock = (lambda: sum(os.times()[2:4])) if figures.clock is time.process_time else figures.clock
    start = clock()
    notices = python(package, *arguments, **variables).stderr
    return clock() - start, notices
