"""Compile the kernels and the libraries' bytecode, which each test process would otherwise do again."""

import importlib
import pkgutil

import effectlens
from effectlens._engines.tree.compiling import Kernel

LIBRARIES = ("lightgbm", "xgboost", "catboost", "statsmodels.api", "dask.dataframe", "distributed")

if __name__ == "__main__":
    modules = (module.name for module in pkgutil.walk_packages(effectlens.__path__, "effectlens."))
    for name in (*LIBRARIES, *(name for name in modules if not name.endswith("__main__"))):
        for value in list(vars(importlib.import_module(name)).values()):
            if type(value) is Kernel:
                value.dispatcher()
