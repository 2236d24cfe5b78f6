"""Files that may be gzipped."""

import gzip
from io import BufferedIOBase
from pathlib import Path
from typing import TextIO


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_text(path: Path) -> TextIO:
    """UTF-8 with or without a byte-order mark, and with any line ends."""
    if is_compressed(path):
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")


def open_bytes(path: Path) -> BufferedIOBase:
    return gzip.open(path) if is_compressed(path) else path.open("rb")
