"""The atlas's grids and parameters, and its file."""

import json
from dataclasses import dataclass, fields
from functools import cache
from importlib.resources import files
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from photoz.core.errors import InputError, require
from photoz.core.vectors import LANES

FORMAT = 1

# At each redshift, one vector holds the types of galaxies and then those of quasars.
# One more vector, at rest, holds the types of stars.
QUASAR_TYPES = 4
GALAXY_TYPES = LANES - QUASAR_TYPES
TYPES = 2 * LANES
CLASSES = ("galaxy", "quasar", "star")
GALAXY, QUASAR, STAR = range(3)
CLASS_OF_TYPE = np.repeat([GALAXY, QUASAR, STAR], [GALAXY_TYPES, QUASAR_TYPES, LANES])
MODES = 4

# Steps in ln(1 + z) grow from 0.004 at z = 0, where PDFs are narrowest, to 0.02 at z = 12.
STEPS = 256
LOG_REDSHIFTS = 0.002 + 0.65 * np.expm1(np.arange(STEPS + 1) / 160)
REDSHIFTS = np.expm1(LOG_REDSHIFTS)
STAR_NODE = STEPS + 1
NODES = STEPS + 2

# A spectrum is f_nu, linear between these rest wavelengths in Å, plus narrow emission lines.
_EDGES = (600, 900, 3000, 7000, 11000, 25000, 60000)
_COUNTS = (6, 80, 85, 22, 20, 14)
KNOTS = np.concatenate(
    [np.geomspace(_EDGES[n], _EDGES[n + 1], size, endpoint=False) for n, size in enumerate(_COUNTS)]
    + [_EDGES[-1:]]
)
# Each line's wavelength, and its strength against H alpha in a typical star-forming galaxy.
LINES = {
    1216.5: 0.5, 1549: 0.04, 1909: 0.05, 3728: 0.7, 3870: 0.07, 4103: 0.05, 4342: 0.11,
    4863: 0.27, 4960: 0.2, 5008: 0.6, 5877: 0.04, 6565: 1.0, 6585: 0.2, 6725: 0.25,
    9071: 0.07, 9533: 0.17, 10833: 0.07, 12822: 0.07, 18756: 0.14, 32900: 0.5, 40520: 0.04,
}  # fmt: skip
COLUMNS = np.concatenate([KNOTS, list(LINES)])


def by_cell(values: np.ndarray) -> np.ndarray:
    """One value for each type, laid out as (node, lane)."""
    return values.reshape(2, LANES)[(np.arange(NODES) == STAR_NODE).astype(int)]


@dataclass(frozen=True, eq=False)
class Atlas:
    """The population."""

    spectra: np.ndarray
    modes: np.ndarray
    scatter: np.ndarray
    evolution: np.ndarray
    height: np.ndarray
    knee: np.ndarray
    slope: np.ndarray
    cutoff: np.ndarray
    credits: tuple[str, ...] = ()

    def arrays(self) -> dict[str, np.ndarray]:
        """The parameters by name."""
        return {each.name: getattr(self, each.name) for each in fields(self)[:-1]}

    def save(self, path: str | Path) -> None:
        """Write the atlas as a .npz file of plain arrays."""
        about = json.dumps({"format": FORMAT, "credits": self.credits})
        with Path(path).open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, about=about, **self.arrays())


SHAPES = {
    "spectra": (TYPES, len(COLUMNS)),
    "modes": (MODES, TYPES, len(COLUMNS)),
    "scatter": (TYPES, len(COLUMNS)),
    "evolution": (MODES, LANES, NODES),
    **dict.fromkeys(("height", "knee", "slope", "cutoff"), (LANES, NODES)),
}


def load_atlas(path: str | Path) -> Atlas:
    """Read a file that `Atlas.save` wrote.

    Raises:
        InputError: If the file is no atlas, or one of another format.
    """
    try:
        with np.load(path, allow_pickle=False) as file:
            about = json.loads(str(file["about"]))
            if about["format"] != FORMAT:
                raise InputError(f"it has format {about['format']}, and this release has {FORMAT}")
            arrays = {name: file[name].astype(np.float32) for name in SHAPES}
        for name, array in arrays.items():
            require(array.shape == SHAPES[name] and np.isfinite(array).all(), name)
            array.flags.writeable = False
        return Atlas(**arrays, credits=tuple(about["credits"]))
    except (OSError, EOFError, KeyError, TypeError, ValueError, BadZipFile) as error:
        raise InputError(f"{path} cannot be read as an atlas: {error}. Fit it again.") from error


@cache
def shipped_atlas() -> Atlas:
    """The atlas that comes with the package."""
    return load_atlas(str(files(__package__) / "atlas.npz"))
