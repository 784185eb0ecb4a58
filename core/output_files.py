"""Output files that appear under their name only when complete."""

import errno
import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from y4s.core.errors import InputError

PARTIAL_SUFFIX = ".part"
_PICTURES = (".png", ".pdf", ".svg")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse an output path now, rather than after the work is done."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Use --force (force=True in Python) to replace it.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {path.parent} is read-only.")


@contextmanager
def complete_or_absent(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Give a hidden name to write to, and move that file to `path` if the block ends well."""
    path = Path(path)
    check_writable(path, overwrite)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())  # a full network disk may say so only now
        check_writable(path, overwrite)  # another job may have taken the name meanwhile
        partial.replace(path)
    except OSError as error:
        if error.errno in _NO_ROOM and error.filename in (None, str(partial)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def check_picture_path(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in _PICTURES:
        raise InputError(f"The name of the picture, {path}, must end in {', '.join(_PICTURES)}.")
    check_writable(path, overwrite)


def picture(figure: Any, suffix: str) -> bytes:
    """Drawn in memory, since Matplotlib turns a full disk into an error of zlib's."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format=suffix[1:].lower(), dpi=150)
    return drawn.getvalue()
