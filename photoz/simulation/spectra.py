"""Model galaxy spectra, and their fluxes through real filter curves.

A galaxy is a sum of three components (old stars, young stars and emission lines) behind one
screen of dust. Spectra are f_nu against rest-frame wavelength in Angstroms, 1 at 5500.
"""

from functools import cache

import numpy as np
from scipy.special import expit
from speclite.filters import load_filter

WAVELENGTH = np.geomspace(700, 25000, 2000)
REDSHIFTS = np.linspace(0, 3, 1001)
REDDENINGS = np.linspace(0, 0.5, 26)  # E(B-V)

# Equivalent widths on the young continuum: [O II], H beta, [O III] twice, H alpha with [N II].
LINES = {3727: 60, 4861: 20, 4959: 15, 5007: 45, 6565: 130}
LINE_WIDTH = 0.003  # of the wavelength: resolved by the grid, and far narrower than a filter


def blackbody(temperature: float) -> np.ndarray:
    """Planck's law."""
    scale = 1.4388e8 / temperature
    return (5500 / WAVELENGTH) ** 3 * np.expm1(scale / 5500) / np.expm1(scale / WAVELENGTH)


def spectral_break(wavelength: float, ratio: float) -> np.ndarray:
    """A smooth step, `ratio` times fainter on its blue side."""
    return 1 / ratio + (1 - 1 / ratio) * expit((WAVELENGTH / wavelength - 1) / 0.008)


def components() -> np.ndarray:
    """The spectra of old stars, of young stars, and of the lines that young stars excite."""
    old = blackbody(4800) * spectral_break(4000, 1.7) * spectral_break(2900, 1.6)
    young = (WAVELENGTH / 5500) ** 0.2 * spectral_break(3700, 1.6) * spectral_break(912, 100)
    lines = np.zeros_like(WAVELENGTH)
    for centre, equivalent_width in LINES.items():
        width = LINE_WIDTH * centre
        profile = np.exp(-0.5 * ((WAVELENGTH - centre) / width) ** 2) / (width * np.sqrt(2 * np.pi))
        lines += equivalent_width * profile * young
    return np.stack([old, young, lines])


def dust_transmission() -> np.ndarray:
    """The light that escapes at each of REDDENINGS, by Charlot & Fall's (2000) power law."""
    attenuation = 4.05 * np.outer(REDDENINGS, (WAVELENGTH / 5500) ** -0.7)
    return 10 ** (-0.4 * attenuation)


@cache
def band_fluxes(filter_name: str) -> np.ndarray:
    """Mean f_nu through a speclite filter, with shape (component, redshift, reddening)."""
    curve = load_filter(filter_name)
    observed = np.outer(1 + REDSHIFTS, WAVELENGTH)
    response = np.interp(observed, curve.wavelength, curve.response, left=0, right=0)
    # On a grid even in ln(wavelength), a plain weighted mean is the photon-counting AB flux.
    response /= response.sum(axis=1, keepdims=True)
    spectra = components()[:, :, None] * dust_transmission().T
    return (response @ spectra).astype(np.float32)
