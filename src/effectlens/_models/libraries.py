"""Which library a model is from, and whether it is that library's own or was altered."""

from typing import Any, Literal, TypeAlias, get_args

# scikit-learn is late, since other libraries' models inherit from its base classes.
Library: TypeAlias = Literal[
    "lightgbm", "xgboost", "catboost", "torch", "statsmodels", "lifelines", "sksurv", "sklearn", "other"
]
BOOSTERS = ("lightgbm", "xgboost", "catboost")

_ANSWERING = ("predict", "decision_function", "transform", "apply")


class Unsupported(Exception):
    """A shortcut cannot vouch for the model's own answer. The text says why, and never reaches the user
    as an error: the model is asked instead."""


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def defining_package(model: Any) -> str:
    """The package of the model's own class, whatever that inherits from."""
    return _package(type(model))


def model_name(estimator: Any) -> str:
    name = str(getattr(estimator, "__name__", type(estimator).__name__))
    return f"{defining_package(estimator)}.{name}" if name == "Booster" else name


def model_library(model: Any) -> Library:
    """The library that defines the model's class or one of its bases, found without importing any."""
    return next((library for library in get_args(Library) if library_class(model, library)), "other")


def inherits(model: Any, library: str, *names: str) -> bool:
    """Whether the model is an instance of one of that library's classes."""
    return any(_package(kind) == library and kind.__name__ in names for kind in type(model).__mro__)


def library_class(model: Any, library: str) -> str:
    """The name of the nearest of the model's classes that `library` defines, or "" if there is none."""
    defined = (kind for kind in type(model).__mro__ if _package(kind) == library)
    return next((kind.__name__ for kind in defined), "")


def require_unaltered(model: Any, library: str) -> None:
    """Comparing predictions on some rows would miss an override that changes only others."""
    official = [kind for kind in type(model).__mro__ if _package(kind) in (library, "sklearn")]
    for holder in (model, *(kind for kind in type(model).__mro__ if kind not in official)):
        for name, value in vars(holder).items():
            replaces = (holder is not model or callable(value)) and any(
                name in vars(kind) for kind in official
            )
            if replaces and any(word in name for word in _ANSWERING):
                raise Unsupported(f"{type(model).__name__} replaces the library's own {name}")
