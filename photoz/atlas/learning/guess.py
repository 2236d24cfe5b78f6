"""A first guess at the atlas, from simple physics.

It need only be near enough for a fit to start from. Spectra are f_nu on `COLUMNS`, in Å, and about
1 at 4500 Å.
"""

import numpy as np

from photoz.atlas.population import (
    COLUMNS,
    GALAXY_TYPES,
    IS_LINE,
    KNOTS,
    LINES,
    LOG_REDSHIFTS,
    QUASAR_TYPES,
    REDSHIFTS,
    SHAPES,
    STAR_NODE,
    Atlas,
)
from photoz.catalog.catalog import PER_MAGNITUDE, ZERO_POINT
from photoz.core.vectors import LANES

# A quasar's broad lines: the wavelength and the equivalent width, both in Å.
BROAD_LINES = {
    1033: 10, 1216: 80, 1400: 10, 1549: 35, 1909: 22, 2799: 35, 4341: 15, 4863: 60, 6565: 230,
}  # fmt: skip
HUBBLE_DISTANCE = 4283  # Mpc, for H0 = 70


def _step(wavelength: float, ratio: float | np.ndarray, width: float = 0.012) -> np.ndarray:
    """A break: 1 on its red side and 1 / ratio on its blue, with a width in ln(λ)."""
    return 1 / ratio + (1 - 1 / ratio) * (1 + np.tanh((COLUMNS / wavelength - 1) / width / 2)) / 2


def _bump(wavelength: float, width: float) -> np.ndarray:
    """A Gaussian in ln(λ), with a peak of 1."""
    return np.exp(-0.5 * (np.log(COLUMNS / wavelength) / width) ** 2)


def _blackbody(temperature: float | np.ndarray) -> np.ndarray:
    """Planck's law at a temperature in K."""
    scale = 1.4388e8 / temperature
    return (
        (4500 / COLUMNS) ** 3 * np.expm1(scale / 4500) / np.expm1(np.minimum(scale / COLUMNS, 60))
    )


def _youth() -> tuple[np.ndarray, np.ndarray]:
    """Each galaxy type's place from quiescent (0) to starburst (1), and its dust."""
    place = np.arange(GALAXY_TYPES)
    return place / (GALAXY_TYPES - 1), np.array([0.0, 0.7, 0.25])[place % 3]


def _galaxies() -> np.ndarray:
    """ln f_nu of the galaxies: old stars, young stars and their lines, behind a screen of dust."""
    youth, dust = (each[:, None] for each in _youth())
    share = 0.004 + 0.99 * youth**2
    old = (0.85 * _blackbody(4700) + 0.02 * _blackbody(2900)) * _step(3980, 1.55) * _step(2900, 1.8)
    young = _step(3750, 1.7 - 0.6 * youth**4) / (1 + (COLUMNS / 22000) ** 2) * _step(912, 30)
    young = young * (COLUMNS / 4500) ** (0.3 - 0.4 * youth**2)
    lines = np.zeros(len(COLUMNS))
    lines[IS_LINE] = list(LINES.values())
    strength = 0.022 * share * np.exp(2.0 * youth**4) * lines
    flux = np.where(IS_LINE, strength, (1 - share) * old + share * young)
    return np.log(flux) - dust * ((COLUMNS.clip(1000) / 4500) ** -0.8 - 1)


def _quasars() -> np.ndarray:
    """ln f_nu of the quasars: power laws from blue to red, with broad lines and hot dust."""
    lines = sum(width / at * _bump(at, 0.016) / 0.04 for at, width in BROAD_LINES.items())
    tilt = np.linspace(0.2, 1.0, QUASAR_TYPES)[:, None]
    continuum = (COLUMNS / 4500) ** tilt * np.minimum(COLUMNS / 1100, 1) ** 1.3
    continuum = continuum * (1 + 0.25 * _bump(2800, 0.2)) * (1 + (COLUMNS / 13000) ** 4) ** 0.2
    return np.log(np.where(IS_LINE, 1e-4, continuum * (1 + lines)))


def _stars() -> np.ndarray:
    """ln f_nu of the stars: black bodies from 25,000 K to 2,500 K, with breaks."""
    temperature = 1e4 / np.interp(np.arange(LANES), [0, 4, LANES - 1], [0.4, 1.3, 4.0])[:, None]
    balmer = 1 + 1.6 * np.exp(-0.5 * (np.log(temperature / 8500) / 0.3) ** 2)
    metals = 1 + 1.0 / (1 + (temperature / 5500) ** 8)
    flux = (
        _blackbody(temperature)
        * _step(3750, balmer)
        * _step(3950, metals, 0.03)
        * _step(2800, metals**2, 0.05)
    )
    flux = flux / flux[:, [np.searchsorted(KNOTS, 7500)]]
    return np.log(np.where(IS_LINE, 1e-7, flux + 1e-5))


def _modes() -> np.ndarray:
    """(mode, column): a tilt, the lines' strength, the ultraviolet's slope, and a blue bump."""
    logs = np.log(COLUMNS.clip(1000, 25000) / 4500)
    lines = 0.4 * IS_LINE + 0.03 * (COLUMNS < 3900)
    return np.array([0.1 * logs, lines, 0.15 * np.minimum(logs + 0.2, 0), 0.06 * _bump(4500, 0.3)])


def _geometry() -> tuple[np.ndarray, np.ndarray]:
    """At each redshift: ln(the node's volume in Mpc³ a steradian), and ln(flux / nJy) of M = 0.

    The universe is flat, with a matter density of 0.3. A fit moves far from both results, so the
    atlas assumes no cosmology.
    """
    widths = np.gradient(REDSHIFTS)
    steps = HUBBLE_DISTANCE * widths / np.sqrt(0.3 * (1 + REDSHIFTS) ** 3 + 0.7)
    distance = np.cumsum(steps) - steps / 2 + HUBBLE_DISTANCE * (REDSHIFTS[0] - widths[0] / 2)
    flux = PER_MAGNITUDE * (ZERO_POINT - 25) - 2 * np.log(distance) - LOG_REDSHIFTS
    return np.log(distance**2 * steps), flux


def first_guess() -> Atlas:
    """An atlas that has seen no data.

    Its counts are the comoving volume times a luminosity function that was brighter and rarer in
    the past. That of young galaxies is the steepest.
    """
    arrays = {name: np.zeros(shape) for name, shape in SHAPES.items()}
    arrays["spectra"] = np.concatenate([_galaxies(), _quasars(), _stars()])
    arrays["modes"] += _modes()[:, None]
    arrays["scatter"] += np.log(np.where(IS_LINE, 0.25, 0.015 + 0.03 * np.log(COLUMNS / 7000) ** 2))

    height, knee, slope, cutoff = (arrays[name] for name in ("height", "knee", "slope", "cutoff"))
    u, youth, (volume, flux) = LOG_REDSHIFTS, _youth()[0][:, None], _geometry()
    galaxies, quasars = np.s_[:GALAXY_TYPES, :STAR_NODE], np.s_[GALAXY_TYPES:, :STAR_NODE]
    height[galaxies] = volume - 8.8 - (1.9 - 1.4 * youth) * u**2
    knee[galaxies] = flux + PER_MAGNITUDE * (19.3 - 0.8 * youth + 2.4 * np.tanh(u * 1.2))
    slope[galaxies] = 0.3 - 0.9 * youth
    height[quasars] = volume - 14.5 - 2.5 * (u - 0.9).clip(0) ** 2
    knee[quasars] = flux + PER_MAGNITUDE * (20.5 + 4.5 * np.tanh(u * 1.3))
    slope[quasars] = -0.4
    cutoff += np.log(0.6)
    stars = np.s_[:, STAR_NODE]
    height[stars], knee[stars] = 10.5, PER_MAGNITUDE * (ZERO_POINT - 16)
    slope[stars], cutoff[stars] = np.linspace(0, -0.5, LANES), np.log(0.05)
    return Atlas(**{name: array.astype(np.float32) for name, array in arrays.items()}, credits=())
