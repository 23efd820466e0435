"""Arithmetic over a table's columns, written as text. The text is parsed and never run."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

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
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
# A quoted label, a name in backticks, a plain name that is not the end of a number, or ^.
_TOKENS = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|(?<![\w.])([^\W\d][\w.]*)(\s*\()?|\^""")
_MOST_CHARACTERS = 2_000
_ALLOWED = (
    "Use columns, numbers, + - * / // % ^, one comparison at a time, pi, and "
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
                f"{self.text!r:.80} does arithmetic on labels or dates. Those can only be compared, as in "
                'color == "red".'
            ) from error
        except RecursionError:
            raise InputError(f"{self.text!r:.80} has too many terms.") from None


def parse_expression(text: str, names: Sequence[Label]) -> Expression:
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"An expression has {len(text):,} characters; the limit is {_MOST_CHARACTERS:,}.")
    by_text = {str(name): name for name in names}
    columns: dict[Label, int] = {}

    def spelt(token: re.Match[str]) -> str:
        label, quoted, plain, call = token.groups()
        if token[0] == "^":
            return "**"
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
    if not all(map(_is_arithmetic, ast.walk(tree))):
        raise InputError(f"{text!r:.80} is not arithmetic. {_ALLOWED}")
    if not columns:
        raise InputError(f"{text!r:.80} names no column. The columns are {listing(names)}.")
    return Expression(text, tree, tuple(columns))


def written(name: Label) -> str:
    """A column's name as an expression spells it."""
    return str(name) if re.fullmatch(r"[^\W\d][\w.]*", str(name)) else f"`{name}`"


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        function = _FUNCTIONS.get(getattr(node.func, "id", ""))
        return function is not None and len(node.args) == function.nin and not node.keywords
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str) or (
            isinstance(node.value, int | float) and abs(node.value) < 1e308
        )
    if isinstance(node, ast.Compare):
        return len(node.ops) == 1
    return isinstance(node, ast.BinOp | ast.UnaryOp | ast.Name | ast.Load) or type(node) in _OPERATORS


def _operand(series: pd.Series) -> Any:
    """Floats, so that whole numbers cannot overflow; or labels, for comparing."""
    present = series.dropna().iloc[:1].tolist()
    is_text = any(isinstance(value, str) for value in present) or (not present and series.dtype.kind == "O")
    if is_text or series.dtype.kind in "Mm":
        return series.astype(object).to_numpy(na_value=None)
    return series.to_numpy(float, na_value=np.nan)


def _evaluate(node: Any, columns: Sequence[Any]) -> Any:
    if isinstance(node, ast.Name):
        return columns[int(node.id[1:])]
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else np.asarray(node.value, dtype=float)
    if isinstance(node, ast.Compare):
        sides = (_evaluate(side, columns) for side in (node.left, *node.comparators))
        return np.asarray(_OPERATORS[type(node.ops[0])](*sides), dtype=float)
    if isinstance(node, ast.Call):
        function, operands = _FUNCTIONS[node.func.id], node.args  # type: ignore[attr-defined]
    else:
        function = _OPERATORS[type(node.op)]
        operands = [node.operand] if isinstance(node, ast.UnaryOp) else [node.left, node.right]
    values = [_evaluate(operand, columns) for operand in operands]
    if any(np.asarray(value).dtype.kind != "f" and not np.all(pd.isna(value)) for value in values):
        raise TypeError("not numbers")
    return function(*(np.asarray(value, dtype=float) for value in values))
