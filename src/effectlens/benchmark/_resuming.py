"""Finished trials on disk, each under a name that every one of its settings goes into."""

import os
import sys
import uuid
from functools import cache
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
from joblib.hashing import NumpyHasher

from effectlens._api.loading import load
from effectlens._errors import InputError
from effectlens._results.benchmark import Benchmark, Run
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
        models = [
            (contender.label, contender.unfitted(trial.scenario, X, trial.seed))
            for contender in trial.contenders
        ]
        # Leaving out the list of rho lets a longer list reuse the runs of a shorter.
        scenario = {name: value for name, value in vars(trial.scenario).items() if name != "rho"}
        libraries = [__import__(name) for name in _LIBRARIES]
        settings = (_package_source(), libraries, scenario, trial.rho, trial.seed, X, y, models)
        try:
            digest = _CodeHasher().hash(settings)
        except (PicklingError, TypeError):
            # Nothing shows that such settings are unchanged, so they are never resumed.
            digest = uuid.uuid4().hex
        return self._folder / f"runs-{digest}.json"


def saved_runs(path: Path) -> tuple[Run, ...] | None:
    """None if the file is absent or damaged, so that the trial runs again."""
    try:
        saved = load(path)
    except InputError:
        return None
    return saved.runs if isinstance(saved, Benchmark) else None


@cache
def _package_source() -> str:
    """A checkout changes without a new version number."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return joblib.hash([file.read_bytes() for file in files])


def _version(module: str | None) -> str | None:
    """None for the user's own code, which has to be read."""
    package = (module or "").partition(".")[0]
    loaded = sys.modules.get(package)
    if package in sys.stdlib_module_names or package == "effectlens":
        return ""
    installed = {"site-packages", "dist-packages"} & set(Path(getattr(loaded, "__file__", None) or "").parts)
    return str(getattr(loaded, "__version__", "")) if installed and package != "__main__" else None


class _CodeHasher(NumpyHasher):  # type: ignore[misc]
    """joblib's hash knows code only by its name, so it would refuse a lambda and miss an edit."""

    def reducer_override(self, value: Any) -> Any:
        is_code = isinstance(value, ModuleType | type | FunctionType | CodeType)
        if not is_code or (isinstance(value, type) and value.__module__ == "builtins"):
            return NotImplemented
        # As state rather than as arguments, since code may refer to itself.
        return object, (), _code_parts(value)


def _code_parts(value: Any) -> list[Any]:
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
