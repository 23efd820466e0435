"""Finished trials on disk, each under a name that every one of its settings goes into."""

import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from effectlens._errors import InputError
from effectlens._results.benchmark import Benchmark, Run
from effectlens._results.result import load
from effectlens.benchmark._trial import Trial

_LIBRARIES = ("numpy", "scipy", "pandas", "sklearn")


class Checkpoints:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise InputError(f"Expected resume as the path of a folder, got {folder!r:.60}.")
        self._folder = Path(folder).expanduser()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep runs in the folder {os.fspath(folder)}: {error.strerror}."
            ) from error

    def path(self, trial: Trial) -> Path:
        X, y = trial.scenario.sample(trial.seed, trial.rho)
        models = [(own.label, own.unfitted(trial.scenario, X, trial.seed)) for own in trial.contenders]
        # Leaving out the list of rho lets a longer list reuse the runs of a shorter.
        scenario = {name: value for name, value in vars(trial.scenario).items() if name != "rho"}
        libraries = [__import__(name) for name in _LIBRARIES]
        settings = (_own_source(), libraries, scenario, trial.rho, trial.seed, X, y, models)
        digest = hashlib.sha256("\0".join(_describe(settings, {})).encode()).hexdigest()
        return self._folder / f"runs-{digest[:32]}.json"


def saved_runs(path: Path) -> tuple[Run, ...] | None:
    """None if the file is absent or damaged, so that the trial runs again."""
    try:
        saved = load(path)
    except InputError:
        return None
    return saved.runs if isinstance(saved, Benchmark) else None


@cache
def _own_source() -> str:
    """A checkout changes without a new version number."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _version(module: str | None) -> str | None:
    """None for the user's own code, which has to be read."""
    package = (module or "").partition(".")[0]
    loaded = sys.modules.get(package)
    if package in sys.stdlib_module_names or package == "effectlens":
        return ""
    installed = {"site-packages", "dist-packages"} & set(Path(getattr(loaded, "__file__", None) or "").parts)
    return str(getattr(loaded, "__version__", "")) if installed and package != "__main__" else None


def _describe(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    """Text that changes whenever the value would act differently.

    An unknown object ends as its repr. If that holds an address, nothing is resumed: the safe way to fail.
    """
    if value is None or isinstance(value, str | bytes | int | float):
        yield repr(value)
    elif id(value) in seen:
        yield f"again {list(seen).index(id(value))}"
    else:
        if not isinstance(value, tuple | frozenset):
            # Holding the value keeps its id from being reused.
            seen[id(value)] = value
        yield "("
        for part in _parts(value):
            yield from _describe(part, seen)
        yield ")"


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, pd.DataFrame | pd.Series):
        return [repr(pd.DataFrame(value).dtypes.to_dict()), pd.util.hash_pandas_object(value).to_numpy()]
    if isinstance(value, np.ndarray):
        return [value.shape, value.tolist() if value.dtype.kind == "O" else value.tobytes().hex()]
    if isinstance(value, ModuleType | type | FunctionType | CodeType | MethodType | partial):
        return _code_parts(value)
    state = value.get_params(deep=False) if hasattr(value, "get_params") else getattr(value, "__dict__", None)
    # An empty __dict__ may hide state in slots or in C.
    return [type(value), state if state or hasattr(value, "fit") else repr(value)]


def _code_parts(value: Any) -> list[Any]:
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, ModuleType):
        version = _version(value.__name__)
        return [value.__name__, _members(value) if version is None else version]
    name, version = f"{value.__module__}.{value.__qualname__}", _version(value.__module__)
    if isinstance(value, type):
        return [name, value.__bases__, _members(value)] if version is None else [name, version]
    body = [name, value.__code__, value.__defaults__, value.__kwdefaults__]
    body += [cell.cell_contents for cell in value.__closure__ or ()]
    if version is not None:
        return [*body, version]
    return [
        *body,
        {key: value.__globals__[key] for key in _names(value.__code__) if key in value.__globals__},
    ]


def _members(owner: Any) -> dict[str, Any]:
    """The user's functions and constants in a module or class."""
    unwrapped = {
        name: getattr(item, "__func__", getattr(item, "fget", item)) for name, item in vars(owner).items()
    }
    return {
        name: item
        for name, item in unwrapped.items()
        if isinstance(item, FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _names(code: CodeType) -> list[str]:
    inner = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)
    )
    return [*code.co_names, *inner]
