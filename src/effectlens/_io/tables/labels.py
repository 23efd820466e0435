"""Spellings of names, levels, booleans and missing values."""

import unicodedata
from collections.abc import Iterable, Sequence

from effectlens._errors import unknown

_INVISIBLE = str.maketrans({"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})

# Written by programs for "no value", and missing in any column.
MISSING_MARKERS = frozenset(
    {"", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NaT", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# Missing among numbers, dates and booleans, but possibly a level among words: None, Low, High.
_MISSING_WORDS = frozenset(
    {marker.casefold() for marker in MISSING_MARKERS}
    | {"none", "nil", "missing", "n.a.", "n.a", "-nan", "(null)", "(blank)", "#nv", "k.a.", "欠損", "欠測"}
    | {"-", "--", "---", "–", "—", "―", "−", "‐", "ー", ".", "..", "...", "?"}
)
_BOOLEAN_PAIRS = {
    "true": "false",
    "yes": "no",
    "t": "f",
    "y": "n",
    "wahr": "falsch",
    "vrai": "faux",
    "verdadero": "falso",
    "はい": "いいえ",
}
BOOLEAN_WORDS = dict.fromkeys(_BOOLEAN_PAIRS, True) | dict.fromkeys(_BOOLEAN_PAIRS.values(), False)


def tidy(text: str) -> str:
    """Without the differences that nobody can see."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()


def narrow(text: str) -> str:
    """With full-width letters and digits as plain ones."""
    if text.isascii():
        return text
    # NFKC would also turn 10² into 102.
    return unicodedata.normalize("NFC", "".join(map(_narrow_character, text)))


def _narrow_character(character: str) -> str:
    is_width_form = "\uff00" <= character <= "\uffef" or character == "\u3000"
    return unicodedata.normalize("NFKC", character) if is_width_form else character


def means_missing(label: str) -> bool:
    """Whether a label stands for no value in a column that is not text."""
    return narrow(label).casefold() in _MISSING_WORDS


def parse_booleans(labels: Sequence[str]) -> list[bool] | None:
    if len(labels) > 4 * len(BOOLEAN_WORDS):
        return None
    words = [narrow(label).casefold() for label in labels]
    seen = set(words)
    # A column of only F, or only N, is more likely a sex or a direction.
    has_pair = any(yes in seen and no in seen for yes, no in _BOOLEAN_PAIRS.items())
    if seen <= BOOLEAN_WORDS.keys() and (has_pair or seen <= {"true", "false"}):
        return [BOOLEAN_WORDS[word] for word in words]
    return None


def name_key(name: str) -> str:
    """Equal for names that differ only in spaces, width, or LightGBM's underscores for spaces."""
    return "_".join(narrow(tidy(name)).replace("_", " ").split())


def find_column(wanted: str, names: Sequence[str]) -> str | None:
    if wanted in names:
        return wanted
    key = name_key(wanted)
    alike = [name for name in names if name_key(name) == key]
    return alike[0] if len(alike) == 1 else None


def find_columns(wanted: Iterable[str], names: Sequence[str], flag: str) -> list[str]:
    found = []
    for name in wanted:
        column = find_column(name, names)
        if column is None:
            raise unknown(f"{flag} column", name, names)
        found.append(column)
    return found
