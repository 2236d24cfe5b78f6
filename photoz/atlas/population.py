"""The atlas's grids and parameters, and its file.

The atlas has 64 *types* of spectrum: 28 of galaxies, 4 of quasars and 32 of stars. They are weighed
at 258 *nodes*: 257 redshifts, and one more for the stars. At each node 32 types are the *lanes* of
one vector, and one type at one node is a *cell*.

The atlas numbers its classes galaxy, quasar, star, in the order of its types. That is NOT the order
of `Catalog.labels` and of the PDF files' columns, which is galaxy, star, quasar. Cross between the
two only by `FROM_LABEL`.
"""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cache
from importlib.resources import files
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from photoz.catalog import catalog
from photoz.core.errors import InputError, require
from photoz.core.files import PathLike
from photoz.core.vectors import LANES
from photoz.outputs import kinds
from photoz.outputs.saving import new_file

FORMAT = 1

QUASAR_TYPES = 4
GALAXY_TYPES = LANES - QUASAR_TYPES
TYPES = 2 * LANES
CLASSES = ("galaxy", "quasar", "star")
GALAXY, QUASAR, STAR = range(3)
# FROM_LABEL[labels] is in the atlas's codes; probabilities[:, FROM_LABEL] is in the catalogue's.
FROM_LABEL = np.array([CLASSES.index(name) for name in catalog.CLASSES])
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
COLUMNS = np.concatenate([KNOTS, list(LINES)])  # the wavelength of each number in a spectrum
IS_LINE = np.arange(len(COLUMNS)) >= len(KNOTS)


def by_cell(values: np.ndarray) -> np.ndarray:
    """One value for each of the 64 types, laid out as (node, lane)."""
    return values.reshape(2, LANES)[(np.arange(NODES) == STAR_NODE).astype(int)]


@dataclass(frozen=True, eq=False)
class Atlas:
    """The population of galaxies, quasars and stars, in the rest frame. Arrays are float32.

    An object of type t has the spectrum

        ln f_nu = x + knee + spectra[t] + Σ_k (evolution[k] + a_k) modes[k, t],

    in nJy, where each amplitude a_k is a unit normal and x is ln(luminosity / the knee's). The
    number of such objects in a cell, for each unit of x, is

        ln N = height + slope x - exp(cutoff) max(x, 0)².

    Attributes:
        spectra: (type, column) ln f_nu at the KNOTS, and then ln ∫ f_nu dln(λ) of the LINES.
        modes: (mode, type, column) The smooth ways in which a type's members differ.
        scatter: (type, column) ln of the further relative scatter, which is each band's own.
        evolution: (mode, lane, node) The mean amplitude of each mode.
        height: (lane, node) With the next three, the luminosity function of each cell.
        knee: (lane, node) It includes the distance.
        slope: (lane, node)
        cutoff: (lane, node)
        credits: The surveys that it was fitted to.
    """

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

    def check(self) -> None:
        """Raise InputError unless every array has its shape, and is finite."""
        for name, array in self.arrays().items():
            require(
                np.shape(array) == SHAPES[name] and np.isfinite(array).all(), f"The atlas's {name}"
            )

    def save(
        self, path: PathLike, *, overwrite: bool = False, inputs: Iterable[PathLike] = ()
    ) -> None:
        """Write the atlas as a .npz file of plain arrays.

        Args:
            path: The file.
            overwrite: Whether to replace a file that is not an atlas.
            inputs: The files that it was fitted to, which are never replaced.

        Raises:
            InputError: If such a file is in the way, or the file cannot be written.
        """
        about = json.dumps({"format": FORMAT, "credits": self.credits})
        with new_file(path, kinds.ATLAS, overwrite, inputs) as partial, partial.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, about=about, **self.arrays())


SHAPES = {
    "spectra": (TYPES, len(COLUMNS)),
    "modes": (MODES, TYPES, len(COLUMNS)),
    "scatter": (TYPES, len(COLUMNS)),
    "evolution": (MODES, LANES, NODES),
    **dict.fromkeys(("height", "knee", "slope", "cutoff"), (LANES, NODES)),
}


def load_atlas(path: PathLike) -> Atlas:
    """Read a file that `Atlas.save` wrote.

    Raises:
        InputError: If the file is missing or damaged, is no atlas, or is of another format.
    """
    if not kinds.ATLAS.includes(Path(path)):
        fault = "is not an atlas" if Path(path).exists() else "does not exist"
        raise InputError(f"{path} {fault}: give a file that photoz.fit_atlas made.")
    try:
        with np.load(path, allow_pickle=False) as file:
            about = json.loads(str(file["about"]))
            if about["format"] != FORMAT:
                raise InputError(f"it has format {about['format']}, and this release has {FORMAT}")
            arrays = {name: file[name].astype(np.float32) for name in SHAPES}
        atlas = Atlas(**arrays, credits=tuple(about["credits"]))
        atlas.check()
    except (OSError, EOFError, KeyError, TypeError, ValueError, BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as an atlas: {error}. Fit it again.") from error
    for array in arrays.values():
        array.flags.writeable = False  # the shipped atlas is shared by every caller
    return atlas


@cache
def shipped_atlas() -> Atlas:
    """The atlas that comes with the package."""
    return load_atlas(str(files(__package__) / "atlas.npz"))
