"""What a released version promises: the names that its user docs show, and a saved file of each result type.

Run this file to record new promises. It only ever adds to tests/compatibility/.
"""

import dataclasses
import gzip
import inspect
import re
import tempfile
from functools import cache
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import effectlens as el
from effectlens._cli.main import cli
from effectlens._results.diagnosis import CODES, VERDICTS
from effectlens._results.document import SCHEMA_VERSION

FOLDER = Path(__file__).parent / "compatibility"
SURFACE = FOLDER / "surface.txt"


@cache
def results():
    """A small result of each type, with as many fields filled as possible."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.multivariate_normal([0, 0], [[1, 0.99], [0.99, 1]], 120), columns=["a", "b"])
    y = pd.Series(X["a"] - 2 * X["b"] + rng.normal(size=120), name="収率")
    model = LinearRegression().fit(X, y)
    mixed = X.assign(
        day=pd.date_range("2024-01-01", periods=120),
        level=["u", "v", None] * 40,
        holes=X["a"].mask(X["b"] > 1),
    )

    def opposite(X):
        return X["a"] * np.where(X["level"] == "u", 3, -3) + X["b"]

    features = ["day", "level", "holes", ("a", "level"), el.together("a", "b")]
    methods = ["pd", "ice", "ale", "marginal", "observed"]
    effects = el.effects(
        opposite, mixed, features, methods=methods, y=y, by="a", grid_resolution=3, bins=3, ice_rows=2
    )
    return {
        "Curve": effects.curves[0],
        "Effects": effects,
        "Contrasts": el.contrasts(opposite, mixed, ["day", "level", "holes", features[-1]], y=y, by="a"),
        "Diagnosis": el.diagnose(model, X, "a", y=y, refits=2),
        "Importance": el.importance(model, X, y=y),
        "Interactions": el.interactions(opposite, mixed, ["a", "level"]),
        "Regions": el.regions(opposite, mixed, "a"),
        "Explanation": el.explain(opposite, mixed, [0, 2], [el.together("a", "b"), "day", "level"]),
        "WhatIf": el.what_if(
            opposite, mixed, [0, 2], ["level", "holes"], changes={"a": 2, "day": "2024-02-01"}
        ),
        "Comparison": el.compare({"line": model, "other": opposite}, mixed, ["a", "level", "holes"], y=y),
        "Report": el.report(model, X, "a", y=y),
        "Benchmark": el.benchmark.run("proxy", models=["linear"], seeds=1),
        "Rehearsal": el.benchmark.on_data(model, X, y, "a", refits=2),
    }


def _signature(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    yield f"{name}() requires {[p.name for p in parameters if p.default is p.empty]}"
    for position, parameter in enumerate(parameters):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"position {position}"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        yield f"{name}() {place}: {parameter.name}{default}"


def _class(name, kind):
    if issubclass(kind, Exception):
        yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:-2])
        return
    if kind is el.benchmark.Scenario:
        yield from _signature(name, kind)
    yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    for member, value in inspect.getmembers(kind):
        if inspect.isfunction(value) and (
            member[0] != "_" or member in ("__getitem__", "__iter__", "__len__")
        ):
            yield from _signature(f"{name}.{member}", value)
        elif member[0] != "_":
            yield f"{name}.{member}"


def _library():
    for module in (el, el.benchmark):
        for name in module.__all__:
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            yield name
            if inspect.isfunction(value):
                yield from _signature(name, value)
            elif inspect.isclass(value):
                yield from _class(name, value)
    for name, result in results().items():
        for method in (member for member in dir(result) if member.endswith("_frame")):
            yield from (f"{name}.{method}() has {column}" for column in getattr(result, method)())
    names = {
        "code": CODES,
        "verdict": VERDICTS,
        "scenario": el.benchmark.SCENARIOS,
        "model": el.benchmark.MODELS,
    }
    yield from (f"{kind} {name}" for kind, listed in names.items() for name in listed)


def _command_line():
    for name, command in cli.commands.items():
        yield f"command {name} requires {[p.name for p in command.params if p.required]}"
        for option in command.params:
            default = option.to_info_dict()["default"]
            yield from (f"command {name} {flag} = {default!r}" for flag in option.opts)
            if isinstance(option.type, click.Choice):
                yield from (
                    f"command {name} {option.opts[-1]} takes {choice}" for choice in option.type.choices
                )


def surface():
    return {*_library(), *_command_line()}


def documented(lines, root=Path(__file__).parents[1]):
    """The lines whose last name appears as code in the README, the user docs or the examples."""
    pages = [root / "README.md", *(page for page in root.glob("docs/*.md") if page.stem != "contributing")]
    code = [
        span for page in pages for span in re.findall(r"```.*?```|`[^`]+`", page.read_text("utf-8"), re.S)
    ]
    code += [example.read_text("utf-8") for example in root.glob("examples/*.py")]
    shown = {word for span in code for form in (r"[\w-]+", r"\w+") for word in re.findall(form, span)}
    subjects = {
        line: re.findall(r"[\w-]+", re.split(r" = | requires | is a ", line)[0])[-1] for line in lines
    }
    return {line for line, name in subjects.items() if name in shown or name.startswith("__")}


def recorded():
    return set(SURFACE.read_text(encoding="utf-8").splitlines()) if SURFACE.exists() else set()


def _fields(content):
    return set(re.findall(rb'"(\w+)":', content))


def record():
    """A result type that has gained fields gets one more file, named after the release."""
    SURFACE.write_text(
        "".join(f"{line}\n" for line in sorted(recorded() | documented(surface()))), encoding="utf-8"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name, result in results().items():
            kept, saved = FOLDER / f"{name}-v{SCHEMA_VERSION}.json.gz", Path(scratch) / "result.json"
            result.save(saved)
            if kept.exists() and _fields(saved.read_bytes()) - _fields(gzip.decompress(kept.read_bytes())):
                kept = FOLDER / f"{name}-v{SCHEMA_VERSION}-{el.__version__}.json.gz"
            if not kept.exists():
                kept.write_bytes(gzip.compress(saved.read_bytes(), mtime=0))


if __name__ == "__main__":
    record()
