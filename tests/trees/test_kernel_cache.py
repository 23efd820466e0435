"""Compiled kernels are reused until anything that they inline changes."""

import os
import subprocess
import sys

FILES = {
    "__init__.py": "",
    "numbers.py": "OFFSET = 100\n",
    "inner.py": "from effectlens._engines.tree.compiling import inlined\n"
    "@inlined\ndef scaled(x):\n    return 2 * x\n",
    "outer.py": "from numba import int64\nfrom effectlens._engines.tree.compiling import kernel\n"
    "from upgraded.inner import scaled\nfrom upgraded.numbers import OFFSET\n"
    "@kernel(int64)\ndef run(x):\n    return scaled(x) + OFFSET\n",
}
SCRIPT = """
import pathlib, sys
from effectlens._engines.tree import compiling

def after(name, old, new):
    file = pathlib.Path("upgraded", name)
    file.write_text(file.read_text().replace(old, new))
    for module in [module for module in sys.modules if module.startswith("upgraded")]:
        del sys.modules[module]
    compiling._fingerprint.cache_clear()
    from upgraded.outer import run
    print(run(1), len(run.dispatcher().stats.cache_hits))

after("inner.py", "", "")
after("inner.py", "", "")
after("inner.py", "2 * x", "3 * x")
after("numbers.py", "100", "200")
"""


def test_a_change_to_an_inlined_function_or_constant_compiles_again(tmp_path):
    (tmp_path / "upgraded").mkdir()
    for name, source in FILES.items():
        (tmp_path / "upgraded" / name).write_text(source)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-B", "-c", SCRIPT]
    done = subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["102 0", "102 1", "103 0", "203 0"]


SMALL_WORK = """
import sys, numpy as np, effectlens as el
from sklearn.ensemble import RandomForestRegressor
X = np.random.default_rng(0).normal(size=(300, 4))
found = el.effects(RandomForestRegressor(20).fit(X, X[:, 0]), X)
print(found.engine, "numba" in sys.modules)
"""


def test_small_work_on_trees_needs_no_compiler():
    done = subprocess.run([sys.executable, "-c", SMALL_WORK], check=True, capture_output=True, text=True)
    assert done.stdout == "tree False\n"
