"""Where a command's result goes: checked before the work, and written after it."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from effectlens._cli.console import emit, emit_data, tell
from effectlens._errors import InputError, with_flags

# Whatever loads pandas is imported on use, which keeps --help quick.
if TYPE_CHECKING:
    from effectlens._results.diagnosis import Diagnosis, FeatureDiagnosis
    from effectlens._results.result import Result

STANDARD_OUTPUT = "-"


def check_destination(
    path: str | None,
    inputs: Iterable[str | None] = (),
    *,
    is_report: bool = False,
    more: tuple[str, ...] = (),
) -> None:
    """Refuse a path that could not be written, or that is one of the command's `inputs`."""
    if path is None or path == STANDARD_OUTPUT:
        return
    from effectlens._results.result import REPORT_SUFFIXES, SUFFIXES

    suffixes = REPORT_SUFFIXES if is_report else (*SUFFIXES, *more)
    try:
        target = Path(path).expanduser().resolve()
        if target.is_dir() or path.endswith(("/", os.sep)):
            raise InputError(f"-o {path} is a folder. Name a file, such as result{suffixes[0]}.")
        if Path(path).suffix.lower() not in suffixes:
            raise InputError(f"Cannot tell the format of -o {path}. End it in {', '.join(suffixes)}.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
        if target.exists():
            sources = [Path(source).expanduser() for source in inputs if source]
            if any(source.exists() and source.samefile(target) for source in sources):
                raise InputError(f"-o {path} would overwrite the command's own input. Choose another name.")
            if not os.access(target, os.W_OK):
                raise InputError(f"Cannot write {path}: the file is read-only.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def as_table(result: "Result", top: int | None = None) -> str:
    """The result as it prints in Python, but without its notes. `top` is the value of --top."""
    from effectlens._results.result import as_command_text

    return as_command_text(result, top)


def explained(entry: "FeatureDiagnosis") -> str:
    """The verdict, its reason, and the checks that fired."""
    fired = [f"- {f.code}: {with_flags(f.message)}" for f in entry.findings if f.status == "warning"]
    return "\n".join([f"{entry.feature}: {entry._label}. {with_flags(entry.reason)}", *fired])


def violations(diagnosis: "Diagnosis") -> list[str]:
    several = len(diagnosis.effects.outputs) > 1
    return [
        f"[{entry.output}] " * several + f"{entry.feature}: {with_flags(finding.message)}"
        for entry in diagnosis.entries
        if (finding := entry.finding("expectation_violated")).status == "warning"
    ]


def deliver(result: "Result", path: str | None, shown: str | None = None) -> None:
    """Save to `path`, and print `shown`. With the path "-", print CSV instead."""
    if path == STANDARD_OUTPUT:
        from effectlens._results.csv_export import to_csv

        emit_data(to_csv(result.to_frame()))
        return
    if path is not None:
        result.save(path)
    if shown is not None:
        emit(shown)
    if path is not None:
        tell(f"Wrote {path}")
