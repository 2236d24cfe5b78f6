"""Tell whether files or settings have changed since something was made from them."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from photoz.errors import InputError
from photoz.files import PathLike, checksum

MOST_BYTES_TO_READ = 64 * 2**20


def fingerprints(paths: Iterable[PathLike]) -> dict[str, str]:
    """A string for each file that changes whenever the file does.

    Small inputs go by their contents. A survey is too large to read for this, so it goes by sizes
    and times, among them the time of the last change of status, which no copy can preserve.
    """
    try:
        states = {path: path.stat() for path in (Path(path).resolve() for path in paths)}
        if sum(state.st_size for state in states.values()) <= MOST_BYTES_TO_READ:
            return {str(path): checksum(path) for path in states}
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path."
        ) from error
    return {
        str(path): f"{state.st_size}-{state.st_mtime_ns}-{state.st_ctime_ns}"
        for path, state in states.items()
    }


def digest(*values: object) -> str:
    """A short name that stands for these values."""
    text = json.dumps(values, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
