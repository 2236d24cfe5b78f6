"""Photometric redshifts with calibrated PDFs, from a catalogue to a report."""

from importlib import import_module
from typing import Any

from photoz.errors import InputError
from photoz.version import __version__

# Loaded on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Catalog": "photoz.catalog.catalog",
}

__all__ = ["Catalog", "InputError", "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'photoz' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
