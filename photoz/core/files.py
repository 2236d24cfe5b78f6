"""Paths, failures to read or write, and telling whether a file has changed."""

import glob
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from photoz.core.errors import InputError

PathLike = str | os.PathLike[str]

MOST_BYTES_TO_READ = 64 * 2**20
STATUS_MARK = "-"  # no checksum holds one


class _WriteError(InputError):
    """A failure to write, with the system's reason."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Report a full disk or an unwritable folder, within a block, as the user's to mend.

    Raises:
        InputError: In place of any OSError. It names `path`, whichever file the system named.
    """
    try:
        yield
    except (OSError, _WriteError) as error:
        if isinstance(error, _WriteError):  # to name the user's output, not a file made for it
            reason = error.reason
        else:
            reason = os.strerror(error.errno) if error.errno else str(error)
        message = f"Cannot write {path}: {reason}. Free some space or choose another folder."
        raise _WriteError(message, reason) from error


def checksum(path: PathLike) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def anchored(path: PathLike, folder: Path) -> Path:
    """A path or a glob pattern, taken as relative to a folder whose own name is no pattern."""
    path = Path(path).expanduser()
    if (folder / path).exists() or glob.escape(str(path)) == str(path):
        return folder / path
    return Path(glob.escape(str(folder))) / path


def fingerprints(paths: Iterable[PathLike]) -> dict[str, str]:
    """A string for each file that changes whenever the file does.

    Small inputs go by their contents. A survey is too large to read for this, so it goes by sizes
    and times, among them the time of the last change of status, which no copy can preserve.

    Returns:
        The strings, by each file's resolved path.

    Raises:
        InputError: If a file cannot be read.
    """
    files = [Path(path).resolve() for path in paths]
    with _reading():
        small = sum(path.stat().st_size for path in files) <= MOST_BYTES_TO_READ
        return {str(path): checksum(path) if small else _status(path) for path in files}


def changed_files(recorded: dict[str, str]) -> list[str]:
    """The files whose `fingerprints` are no longer those recorded.

    Raises:
        InputError: If one of them is gone, or cannot be read.
    """
    with _reading():
        return [
            path
            for path, then in recorded.items()
            if then != (_status(Path(path)) if STATUS_MARK in then else checksum(path))
        ]


def file_state(path: Path) -> tuple[int, int, int]:
    """A file's size, and the times in ns of the last change to its contents and to its status.

    Renaming a file changes the last of these, so one that may be moved goes by the first two.
    """
    state = path.stat()
    return state.st_size, state.st_mtime_ns, state.st_ctime_ns


def has_state(path: Path, state: Sequence[int]) -> bool:
    """Whether a file exists, with the first two values that `file_state` once gave."""
    try:
        return file_state(path)[:2] == tuple(state)
    except OSError:
        return False


def _status(path: Path) -> str:
    return STATUS_MARK.join(map(str, file_state(path)))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path."
        ) from error


def digest(*values: object) -> str:
    """A short name that stands for these values."""
    text = json.dumps(values, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
