"""The one rule for output: it appears only when complete, and never replaces a file that the call reads."""

import errno
import io
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from y4s.core.errors import InputError, option

PARTIAL_SUFFIX = ".part"
_PICTURES = (".png", ".pdf", ".svg")
_DESCRIPTORS = ("/dev/fd", "/proc/self/fd")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Call(NamedTuple):
    """The existing files that a call reads, and those that it is about to replace, by device and inode."""

    inputs: dict[tuple[int, int], Path]
    outputs: dict[tuple[int, int], Path]


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


@contextmanager
def keeping_inputs(earlier: Iterable[Path] = ()) -> Iterator[None]:
    """Around a command, or a public call that reads and writes; also as its decorator.

    Inside, no file can be both read and replaced, whichever is asked for first. `earlier` counts as read.
    """
    call = _call.get() or _Call({}, {})
    token = _call.set(call)
    try:
        for path in earlier:
            as_input(path)
        yield
    finally:
        _call.reset(token)


def as_input(path: Path) -> Path:
    """Every reader of a user's file passes its path through here."""
    _note(path, is_input=True)
    return path


def inputs_so_far() -> list[Path]:
    """For a result that can save itself after its call has ended."""
    return list(call.inputs.values()) if (call := _call.get()) else []


def _note(path: Path, is_input: bool) -> None:
    if (call := _call.get()) is None or not path.is_file():
        return
    file = _identity(path)
    (call.inputs if is_input else call.outputs).setdefault(file, path.absolute())
    if file in call.inputs and file in call.outputs:
        read, written = call.inputs[file], call.outputs[file]
        other_name = f" (as {read})" * (read != written)
        raise InputError(f"{written} is an input{other_name}, and would be lost. Give another output.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def behind_links(path: Path) -> Path:
    """Where a write to `path` must go. That file need not exist yet."""
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise InputError(f"Cannot write {path}: its symbolic links run in a circle.")
    return target


def _is_stream(path: Path) -> bool:
    """An open descriptor counts too: behind /dev/stdout there may be a log, which must only grow."""
    is_descriptor = str(path) in ("/dev/stdout", "/dev/stderr") or str(path.parent) in _DESCRIPTORS
    return is_descriptor or path.is_fifo() or path.is_char_device()


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse an output path now, rather than after the work is done."""
    if _is_stream(path):
        return
    if path.exists() and not path.is_file():
        raise InputError(
            f"{path} is {'a folder' if path.is_dir() else 'no ordinary file'}; give a file name."
        )
    _note(path, is_input=False)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Use {option('force', True)} to replace it.")
    folder = behind_links(path).parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {folder} is read-only.")


def remove(path: Path) -> None:
    """Delete an earlier output. If it is a link, the file that it points to stays."""
    _note(path, is_input=False)
    if path.is_file():
        _forget(path)
    path.unlink(missing_ok=True)


def _forget(path: Path) -> None:
    """The system may give this file's inode to a new one."""
    if call := _call.get():
        call.outputs.pop(_identity(path), None)


@contextmanager
def complete_or_absent(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Give a hidden name to write to, and move that file to `path` if the block ends well.

    A link is written through. A pipe or a device stays, and is sent the finished file.
    """
    path = Path(path)
    check_writable(path, overwrite)
    is_stream, target = _is_stream(path), behind_links(path)
    folder = Path(tempfile.gettempdir()) if is_stream else target.parent
    partial = folder / f".{target.name[:50]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    try:
        yield partial
        with partial.open("rb+") as written:
            if is_stream:
                sys.stdout.flush()
                with path.open("ab") as stream:
                    shutil.copyfileobj(written, stream)
                return
            os.fsync(written.fileno())  # a full network disk may say so only now
        check_writable(path, overwrite)  # another job may have taken the name meanwhile
        if target.exists():
            shutil.copymode(target, partial)  # a private file stays private
            _forget(target)
        partial.replace(target)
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
