"""Results to stdout and notes to stderr, whatever the locale and whoever is still listening."""

import codecs
import errno
import io
import os
import re
import sys
from collections.abc import Iterable
from typing import TextIO

from effectlens._errors import InputError, printable, with_flags
from effectlens._messages import Message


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


def emit(shown: str) -> None:
    """Write text for people to stdout."""
    _emit(printable(shown))


def emit_data(content: str) -> None:
    """Write CSV or HTML to stdout: exactly to a file or pipe, and without escape codes to a terminal."""
    _emit(printable(content) if sys.stdout is not None and sys.stdout.isatty() else content)


def _emit(content: str) -> None:
    try:
        _write(sys.stdout, content if content.endswith("\n") else f"{content}\n")
    except OSError as error:
        if not is_closed_pipe(error):
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


def is_closed_pipe(error: OSError) -> bool:
    """A reader that has left, as `head` does, is no failure. Windows calls it an invalid argument."""
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)


def tell(sentences: str | Iterable[str], language: str = "en") -> None:
    """Write to stderr, a line each, with options named by their flags."""
    for sentence in [sentences] if isinstance(sentences, str) else sentences:
        line = (
            sentence.in_language(language, flags=True)
            if isinstance(sentence, Message)
            else with_flags(sentence)
        )
        try:
            _write(sys.stderr, f"{printable(repaired(line))}\n")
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
