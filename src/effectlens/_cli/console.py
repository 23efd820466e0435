"""Results to stdout and notes to stderr, whatever the locale and whoever is still listening."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterable
from typing import TextIO

from effectlens._errors import InputError
from effectlens._messages import Message

# The library names its keyword arguments; here the reader has flags.
_FLAGS = (
    (r"max_rows=None", "--max-rows all"),
    (r"max_rows(?= )", "--max-rows"),
    (r"random_state=(\d+)", r"--seed \1"),
    (r'(engine|scale)="(\w+)"', r"--\1 \2"),
    (r"refits=(\d+)", r"--refits \1"),
    (r"by=('[^']*')", r"--by \1"),
    (r"y=(?=[.)）])", "--target"),
    (r"(refits|by|grid)=(?=[.)）])", r"--\1"),
    (r"methods=(?=[.)）])", "--method"),
    (r"output=(?=[.)）])", "--class"),
    (r"el\.regions", "effectlens regions"),
    (r"Put a tuple in features", "Use --pair"),
    (r"Name it in features", "Name it with --feature"),
    (r"The edges of by=", "--by-edges"),
    (r"A tuple in features is a pair of", "--pair takes"),
    (r"(?:effectlens\.)?together\(\.\.\.\)", "--together"),
    (r'together\("a", "b"\)', "--together a,b"),
    (r"grid_resolution", "--grid-resolution"),
)


def use_unicode() -> None:
    """A file or pipe gets UTF-8 results, as `-o` writes them; so does a terminal that claims to be ASCII."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_ascii = codecs.lookup(stream.encoding).name == "ascii"
            is_data = stream is sys.stdout and not stream.isatty()
            stream.reconfigure(encoding="utf-8" if is_ascii or is_data else None, errors="backslashreplace")


def repaired(argument: str) -> str:
    """Under an ASCII locale, Python hands over the bytes of UTF-8 arguments as lone surrogates."""
    return re.sub(
        "[\udc80-\udcff]+",
        lambda found: found[0].encode("utf-8", "surrogateescape").decode("utf-8", "replace"),
        argument,
    )


def with_flags(sentence: str) -> str:
    for keyword, flag in _FLAGS:
        sentence = re.sub(rf"(?<![A-Za-z_'-]){keyword}", flag, sentence)
    return re.sub(
        r"el\.together\(('.*?')\)", lambda found: "--together " + found[1].replace("', '", ","), sentence
    )


def emit(result: str) -> None:
    """Write to stdout. A reader that has left, as `head` does, is no failure."""
    try:
        _write(sys.stdout, result if result.endswith("\n") else f"{result}\n")
    except BrokenPipeError:
        pass
    except OSError as error:
        raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


def tell(sentences: str | Iterable[str], language: str = "en") -> None:
    """Write to stderr, a line each."""
    for sentence in [sentences] if isinstance(sentences, str) else sentences:
        line = sentence.in_language(language) if isinstance(sentence, Message) else sentence
        try:
            _write(sys.stderr, f"{with_flags(repaired(line))}\n")
        except OSError:
            return


def _write(stream: TextIO | None, content: str) -> None:
    if stream is None:
        return
    try:
        stream.write(content)
        stream.flush()
    except OSError:
        # Or Python would fail on the same stream again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise
