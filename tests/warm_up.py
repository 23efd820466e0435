"""Compile the kernels and the libraries' bytecode, which each test process would otherwise do again."""

import importlib
import pkgutil

import effectlens

LIBRARIES = ("lightgbm", "xgboost", "catboost", "statsmodels.api", "dask.dataframe", "distributed")

if __name__ == "__main__":
    own = (module.name for module in pkgutil.walk_packages(effectlens.__path__, "effectlens."))
    for name in (*LIBRARIES, *(name for name in own if not name.endswith("__main__"))):
        importlib.import_module(name)
