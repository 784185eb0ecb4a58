"""Cache files that end in a checksum, so that a damaged one counts as absent."""

import secrets
import zlib
from pathlib import Path

_SEAL_BYTES = 4


def _seal(path: Path, content: bytes) -> bytes:
    """It covers the name too, against a whole file in the wrong place."""
    return zlib.crc32(content, zlib.crc32(path.name.encode())).to_bytes(_SEAL_BYTES)


def write_sealed(path: Path, content: bytes) -> None:
    """Other processes see the file complete or not at all."""
    partial = path.with_name(f"{path.name}.{secrets.token_hex(8)}.part")
    try:
        partial.write_bytes(content + _seal(path, content))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_sealed(path: Path) -> bytes | None:
    """None if the file is missing, unreadable or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content, seal = stored[:-_SEAL_BYTES], stored[-_SEAL_BYTES:]
    return content if seal == _seal(path, content) else None
