"""Arithmetic over a table's columns, written as text. The text is parsed and never run."""

import ast
import datetime
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from effectlens._data.intake import as_table
from effectlens._errors import InputError, listing, unknown
from effectlens._types import Label

_FUNCTIONS: dict[str, Any] = {
    name: getattr(np, name)
    for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "sin", "cos", "tan", "floor", "ceil")
} | {"round": np.rint, "min": np.minimum, "max": np.maximum}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda column, listed: np.any([_holds(column == value) for value in listed], axis=0),
    ast.NotIn: lambda column, listed: ~_COMPARISONS[ast.In](column, listed),
}
_MATCHING = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
# A quoted label, a name in backticks, a plain name that is not the end of a number, or ^.
_TOKENS = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|(?<![\w.])([^\W\d][\w.]*)(\s*\()?|\^""")
_MOST_CHARACTERS = 2_000
_ALLOWED = (
    "Use columns, numbers, + - * / // % ^, one comparison or `in` at a time, pi, and "
    f"{', '.join(_FUNCTIONS)}. A name with spaces goes in `backticks`."
)


@dataclass(frozen=True)
class Expression:
    text: str
    # In `tree`, the name _k is columns[k].
    tree: ast.expr
    columns: tuple[Label, ...]

    def __call__(self, rows: Any) -> Any:
        table = as_table(rows)
        values = [_operand(table.series(table.position(name))) for name in self.columns]
        try:
            with np.errstate(all="ignore"):
                return np.broadcast_to(_evaluate(self.tree, values), table.n_rows).astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.text!r:.80} does arithmetic on labels or dates, or compares unlike things. Those can "
                'only be compared, as in color == "red" or day >= "2024-01-31".'
            ) from error
        except RecursionError:
            raise InputError(f"{self.text!r:.80} has too many terms.") from None

    def require_known_levels(self, rows: Any, *, whole: bool = True) -> None:
        """A misspelt level matches no row. Unless these are the `whole`, only a near miss shows."""
        table = as_table(rows)
        for name, value in self._compared_values():
            series = table.series(table.position(name))
            levels = label_levels(series)
            if levels is None and isinstance(value, str):
                if series.dtype.kind in "biuf" or pd.isna(pd.to_datetime(value, errors="coerce")):
                    raise InputError(
                        f"{self.text!r:.80} compares {name!r} with the text {value!r}, but that column holds "
                        f"{listing(series.dropna().drop_duplicates().astype(object), 3)}."
                    )
            elif levels is not None and value not in levels:
                spellings = {str(level).strip().casefold() for level in levels}
                if whole or str(value).strip().casefold() in spellings:
                    raise unknown(f"level of {name!r} in {self.text!r:.80}:", value, levels)

    def _compared_values(self) -> Iterator[tuple[Label, Any]]:
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], _MATCHING):
                for column, other in permutations([node.left, *node.comparators]):
                    for value in getattr(other, "elts", [other]):
                        if isinstance(column, ast.Name) and isinstance(value, ast.Constant):
                            yield self.columns[int(column.id[1:])], value.value


def label_levels(series: pd.Series) -> list[Any] | None:
    """None unless the column holds text."""
    is_category = isinstance(series.dtype, pd.CategoricalDtype)
    values = series.cat.categories if is_category else series.dropna()
    if pd.api.types.infer_dtype(values) not in ("string", "mixed", "mixed-integer"):
        return None
    return values.tolist() if is_category else sorted(values.unique(), key=str)


def parse_expression(text: str, names: Sequence[Label]) -> Expression:
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"An expression has {len(text):,} characters; the limit is {_MOST_CHARACTERS:,}.")
    by_text = {str(name): name for name in names}
    columns: dict[Label, int] = {}

    def spelt(token: re.Match[str]) -> str:
        label, quoted, plain, call = token.groups()
        if token[0] == "^":
            return "**"
        if plain in ("in", "not") and plain not in by_text:
            return token[0]
        if call and plain not in _FUNCTIONS:
            raise InputError(f"{text!r:.80} calls {plain!r}, which is not arithmetic. {_ALLOWED}")
        if label or call:
            return token[0]
        name = plain or quoted
        if name in by_text:
            return f"_{columns.setdefault(by_text[name], len(columns))}"
        if plain == "pi":
            return repr(np.pi)
        raise unknown(f"column in {text!r:.80}:", name, names)

    source = _TOKENS.sub(spelt, text).strip()
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"{text!r:.80} is not arithmetic. {_ALLOWED}") from None
    lists = [node.comparators[0] for node in ast.walk(tree) if _is_membership(node) and _listed(node)]
    if not all(_is_arithmetic(node) for node in ast.walk(tree) if node not in lists):
        raise InputError(f"{text!r:.80} is not arithmetic. {_ALLOWED}")
    if not columns:
        raise InputError(f"{text!r:.80} names no column. The columns are {listing(names)}.")
    return Expression(text, tree, tuple(columns))


def written(name: Label) -> str:
    """A column's name as an expression spells it."""
    return str(name) if re.fullmatch(r"[^\W\d][\w.]*", str(name)) else f"`{name}`"


def _is_membership(node: Any) -> TypeGuard[ast.Compare]:
    return isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn)


def _listed(membership: ast.Compare) -> list[ast.expr]:
    return getattr(membership.comparators[0], "elts", [])


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        function = _FUNCTIONS.get(getattr(node.func, "id", ""))
        return function is not None and len(node.args) == function.nin and not node.keywords
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str) or (
            isinstance(node.value, int | float) and abs(node.value) < 1e308
        )
    if isinstance(node, ast.Compare):
        return len(node.ops) == 1 and _is_membership(node) == bool(_listed(node))
    return (
        isinstance(node, ast.BinOp | ast.UnaryOp | ast.Name | ast.Load)
        or type(node) in _OPERATORS | _COMPARISONS
    )


def _operand(series: pd.Series) -> Any:
    """Floats, so that whole numbers cannot overflow; or a series, which compares dates and ordered levels."""
    if series.dtype.kind in "biuf":
        return series.to_numpy(float, na_value=np.nan)
    series = series.reset_index(drop=True)
    present = series.dropna().iloc[:1].tolist()
    if series.dtype.kind in "Mm" or any(isinstance(value, datetime.date) for value in present):
        return series if series.dtype.kind == "m" else pd.to_datetime(series)
    if any(isinstance(value, str) for value in present) or (not present and series.dtype.kind == "O"):
        return (
            series if getattr(series.dtype, "ordered", False) else series.astype(object).where(series.notna())
        )
    return series.to_numpy(float, na_value=np.nan)


def _holds(compared: Any) -> Any:
    return compared.to_numpy(bool, na_value=False) if isinstance(compared, pd.Series) else compared


def _evaluate(node: Any, columns: Sequence[Any]) -> Any:
    if isinstance(node, ast.Name):
        return columns[int(node.id[1:])]
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else np.asarray(node.value, dtype=float)[()]
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return [_evaluate(item, columns) for item in node.elts]
    if isinstance(node, ast.Compare):
        sides = (_evaluate(side, columns) for side in (node.left, *node.comparators))
        return np.asarray(_holds(_COMPARISONS[type(node.ops[0])](*sides)), dtype=float)
    if isinstance(node, ast.Call):
        function, operands = _FUNCTIONS[node.func.id], node.args  # type: ignore[attr-defined]
    else:
        function = _OPERATORS[type(node.op)]
        operands = [node.operand] if isinstance(node, ast.UnaryOp) else [node.left, node.right]
    values = [_evaluate(operand, columns) for operand in operands]
    if any(np.asarray(value).dtype.kind != "f" and not np.all(pd.isna(value)) for value in values):
        raise TypeError("not numbers")
    return function(*(np.asarray(value, dtype=float) for value in values))
