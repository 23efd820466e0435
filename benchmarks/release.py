"""Release 0.1.0 beside the present code, and timing either in a process of its own."""

import io
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import effectlens

COMMIT = "b2ed6fc"
# All that it needs and the present code does not.
OWN_DEPENDENCY = "charset_normalizer"
ROOT = Path(__file__).resolve().parents[1]
OURS = Path(effectlens.__file__).parents[1]


def installed_release():
    """The folder to import it from. It shares this environment's libraries, so only effectlens differs."""
    folder = ROOT / "build" / "effectlens-0.1.0"
    if not (folder / "src").exists():
        archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT, "src"], capture_output=True)
        if archive.returncode:
            sys.exit(f"Release 0.1.0 is commit {COMMIT}, which this checkout lacks. Clone the whole history.")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    if not (folder / "src" / OWN_DEPENDENCY).exists():
        install = ("install", "--quiet", "--no-deps", "--target", folder / "src", OWN_DEPENDENCY)
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder / "src"


def python(package, *arguments):
    """Run Python on one thread with the effectlens in that folder. Returns what it printed."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    environment = os.environ | threads | {"PYTHONPATH": str(package)}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def process_seconds(figures, package, *arguments):
    clock = (lambda: sum(os.times()[2:4])) if figures.clock is time.process_time else figures.clock
    start = clock()
    python(package, *arguments)
    return clock() - start
