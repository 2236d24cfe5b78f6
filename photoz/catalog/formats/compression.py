"""Files that may be gzipped."""

import gzip
from io import BufferedIOBase
from pathlib import Path


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> BufferedIOBase:
    return gzip.open(path) if is_compressed(path) else path.open("rb")
