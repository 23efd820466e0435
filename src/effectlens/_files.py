"""Writing a file so that a failure leaves the old one as it was."""

import os
import secrets
import shutil
from pathlib import Path

from effectlens._errors import InputError


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    # Resolving keeps a symbolic link a link.
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".effectlens-{secrets.token_hex(6)}.tmp")
    try:
        # Replacing asks only the folder's permission.
        if target.is_file() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
            raise InputError(f"Cannot write {os.fspath(path)}: the file is read-only.")
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        cause = error.strerror if target.parent.is_dir() else f"the folder {target.parent} does not exist"
        raise InputError(f"Cannot write {os.fspath(path)}: {cause}.") from error
    finally:
        if draft.exists():
            draft.unlink()
