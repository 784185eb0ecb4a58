"""A trained tagger's file: a NumPy archive of plain arrays, with a format number and its detector's name."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from y4s.core.errors import InputError, did_you_mean
from y4s.core.output_files import as_input

Arrays: TypeAlias = dict[str, NDArray[Any]]
Loaded = TypeVar("Loaded")

MAX_FILE_BYTES = 50_000_000  # unpacked too


def save(path: Path, about: dict[str, Any], arrays: Arrays) -> None:
    members: dict[str, Any] = {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)} | arrays
    with path.open("wb") as file:
        np.savez_compressed(file, **members)


def load(
    name: str | Path,
    shipped: Mapping[str, Path],
    format: int,
    command: str,
    parse: Callable[[dict[str, Any], Arrays, str], Loaded],
) -> Loaded:
    """What `parse` makes of the description, the arrays and the hash of a file of `y4s tagger <command>`."""
    path = shipped.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(
            f"The tagger '{name}' is neither a file nor one of {', '.join(shipped)}."
            + did_you_mean(str(name), shipped)
        )
    if as_input(path).stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit for a tagger file, {MAX_FILE_BYTES:,} bytes.")
    try:
        content = path.read_bytes()
        if (
            sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
            > MAX_FILE_BYTES
        ):
            raise ValueError(f"it unpacks to more than {MAX_FILE_BYTES:,} bytes")
        stored = dict(np.load(io.BytesIO(content), allow_pickle=False))
        about = json.loads(stored.pop("about").tobytes())
        if (maker := about.get("command", "train")) != command:
            raise InputError(f"{path} is a file of `y4s tagger {maker}`; these events need `{command}`.")
        if about["format"] not in range(1, format + 1):
            raise InputError(f"{path} has tagger format {about['format']}; this y4s reads up to {format}.")
        if not (isinstance(about["detector"], str) and isinstance(about["detector_id"], str)):
            raise ValueError("it does not name its detector")
        return parse(about, stored, hashlib.sha256(content).hexdigest()[:12])
    except (InputError, PermissionError):
        raise
    except Exception as error:  # zipfile, zlib and NumPy raise a dozen kinds for a damaged archive
        raise InputError(f"{path} is damaged, or no file of `y4s tagger {command}`: {error}") from None
