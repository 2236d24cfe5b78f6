"""Galaxies in memory, in one set of units, whatever file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

ZERO_POINT = 31.4  # the AB magnitude of 1 nJy


@dataclass(frozen=True)
class Origin:
    """What is known of a catalogue beyond its rows. None means that the file does not say."""

    name: str = "the table"
    paths: tuple[str, ...] = ()
    kind: str | None = None
    dereddened: bool | None = None
    has_ids: bool = False
    allowed: tuple[str, ...] = ()  # differences from a model's training set that the user accepts


@dataclass(frozen=True, eq=False)
class Catalog:
    """Rows of galaxies, with float32 fluxes and errors in nJy, one column a band.

    An unobserved or invalid band has a NaN flux. An undetected one has its measured flux, or a
    flux of 0 and a NaN error where the file gave only a sentinel. Any other NaN error is unknown.
    """

    ids: np.ndarray
    bands: tuple[str, ...]
    flux: np.ndarray
    flux_error: np.ndarray
    redshift: np.ndarray | None = None
    weight: np.ndarray | None = None
    group: np.ndarray | None = None
    position: np.ndarray | None = None
    extra: dict[str, np.ndarray] = field(default_factory=dict)
    kept: dict[str, np.ndarray] = field(default_factory=dict)
    origin: Origin = Origin()

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | np.ndarray) -> "Catalog":
        numbered = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"

        def pick(values: np.ndarray) -> np.ndarray:
            # On short rows `take` is several times faster than indexing.
            return values.take(rows, axis=0) if numbered else values[rows]  # type: ignore[arg-type]

        changes: dict = {}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                changes[name] = pick(value)
            elif isinstance(value, dict):
                changes[name] = {key: pick(column) for key, column in value.items()}
        return replace(self, **changes)

    @staticmethod
    def concatenate(parts: Sequence["Catalog"]) -> "Catalog":
        """The rows of one or more chunks of the same source, in order."""
        changes: dict = {}
        for name, value in vars(parts[0]).items():
            values = [getattr(part, name) for part in parts]
            if isinstance(value, np.ndarray):
                changes[name] = np.concatenate(values)
            elif isinstance(value, dict):
                changes[name] = {key: np.concatenate([v[key] for v in values]) for key in value}
        return replace(parts[0], **changes)
