"""A table of text for people, whose exports keep users' names from being read as markup or formulas."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from effectlens._results.csv_export import as_text

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    # LaTeX's default font has other glyphs in these places.
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
)
# After the end of a row, [ and * would be read as its options; and -- is a dash.
_LATEX_SEAMS = re.compile(r"^(?=\s*[\[*])|(?<=-)(?=-)")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")
_MARKDOWN = re.compile(r"[\\`*\[\]|&~$]|<(?!\d)|(?<![^\W_])_|_(?![^\W_])")
# Such as "-1,200 to 300", which no spreadsheet can run.
_FIGURES = re.compile(r"(-?\d[\d.,]*(e[+-]\d+)?( to | vs | → |〜|\*?$| \(\w+\)$|（[\w: -]+）$))+")


class TextTable(pd.DataFrame):  # type: ignore[misc]
    @property
    def _constructor(self) -> type["TextTable"]:
        return TextTable

    def to_latex(self, *args: Any, escape: bool | None = None, **options: Any) -> Any:
        """Escaped, unless `escape=False`."""
        write = str if escape is False else _in_latex
        return self._exported("to_latex", write, args, {**options, "escape": False})

    def to_markdown(self, *args: Any, **options: Any) -> Any:
        # Or tabulate would read "0.10" as a number, and round it again.
        return self._exported("to_markdown", _in_markdown, args, {"disable_numparse": True, **options})

    def to_csv(self, *args: Any, **options: Any) -> Any:
        return self._exported("to_csv", _in_sheet, args, options)

    def to_excel(self, *args: Any, **options: Any) -> Any:
        return self._exported("to_excel", _in_workbook, args, options)

    def _exported(
        self, method: str, write: Callable[[str], str], args: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        def written(value: Any) -> Any:
            return write(value) if isinstance(value, str) else value

        plain = pd.DataFrame(self).map(written).rename(index=written, columns=written)
        plain = plain.rename_axis(index=written, columns=written)
        if options.get("columns") is not None:
            options = {**options, "columns": list(map(written, options["columns"]))}
        return getattr(plain, method)(*args, **options)


def _in_latex(text: str) -> str:
    return _LATEX_SEAMS.sub("{}", _CONTROLS.sub(" ", text).translate(_LATEX))


def _in_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _CONTROLS.sub(" ", text))


def _in_sheet(text: str) -> str:
    return text if _FIGURES.fullmatch(text) else as_text(text)


def _in_workbook(text: str) -> str:
    """A workbook's cells have types, and its writers make a formula only of what starts with =."""
    return f"'{text}" if text.startswith(("=", "{=")) else text
