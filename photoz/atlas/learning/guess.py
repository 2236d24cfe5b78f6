"""A first guess at the atlas, from simple physics, and how far a fit may move from it."""

from functools import cache

import numpy as np

from photoz.atlas.population import (
    CLASS_OF_TYPE,
    COLUMNS,
    GALAXY_TYPES,
    KNOTS,
    LINES,
    LOG_REDSHIFTS,
    MODES,
    QUASAR_TYPES,
    REDSHIFTS,
    SHAPES,
    STAR_NODE,
    Atlas,
)
from photoz.core.vectors import LANES

IS_LINE = np.arange(len(COLUMNS)) >= len(KNOTS)
SAME_CLASS = CLASS_OF_TYPE[:, None] == CLASS_OF_TYPE
BROAD_LINES = {
    1033: 10,
    1216: 80,
    1400: 10,
    1549: 35,
    1909: 22,
    2799: 35,
    4341: 15,
    4863: 60,
    6565: 230,
}


def _step(wavelength: float, ratio: float | np.ndarray, width: float = 0.012) -> np.ndarray:
    return 1 / ratio + (1 - 1 / ratio) * (1 + np.tanh((COLUMNS / wavelength - 1) / width / 2)) / 2


def _bump(wavelength: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * (np.log(COLUMNS / wavelength) / width) ** 2)


def _blackbody(temperature: float | np.ndarray) -> np.ndarray:
    scale = 1.4388e8 / temperature
    return (
        (4500 / COLUMNS) ** 3 * np.expm1(scale / 4500) / np.expm1(np.minimum(scale / COLUMNS, 60))
    )


def _youth() -> tuple[np.ndarray, np.ndarray]:
    """Each galaxy type's place from quiescent (0) to starburst (1), and its dust."""
    place = np.arange(GALAXY_TYPES)
    return place / (GALAXY_TYPES - 1), np.array([0.0, 0.7, 0.25])[place % 3]


def _galaxies() -> np.ndarray:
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
    lines = sum(width / at * _bump(at, 0.016) / 0.04 for at, width in BROAD_LINES.items())
    tilt = np.linspace(0.2, 1.0, QUASAR_TYPES)[:, None]
    continuum = (COLUMNS / 4500) ** tilt * np.minimum(COLUMNS / 1100, 1) ** 1.3
    continuum = continuum * (1 + 0.25 * _bump(2800, 0.2)) * (1 + (COLUMNS / 13000) ** 4) ** 0.2
    return np.log(np.where(IS_LINE, 1e-4, continuum * (1 + lines)))


def _stars() -> np.ndarray:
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


def first_guess() -> Atlas:
    arrays = {name: np.zeros(shape) for name, shape in SHAPES.items()}
    arrays["spectra"] = np.concatenate([_galaxies(), _quasars(), _stars()])
    logs = np.log(COLUMNS.clip(1000, 25000) / 4500)
    shapes = [
        0.1 * logs,
        0.4 * IS_LINE + 0.03 * (COLUMNS < 3900),
        0.15 * np.minimum(logs + 0.2, 0),
        0.06 * _bump(4500, 0.3),
    ]
    shapes += [0.03 * np.cos(n * logs) for n in range(3, MODES)]
    arrays["modes"] += np.array(shapes[:MODES])[:, None]
    arrays["scatter"] += np.log(np.where(IS_LINE, 0.25, 0.015 + 0.03 * np.log(COLUMNS / 7000) ** 2))

    u, z = LOG_REDSHIFTS, REDSHIFTS
    hubble = np.sqrt(0.3 * (1 + z) ** 3 + 0.7)
    widths = np.gradient(z)
    distance = 4283 * (np.cumsum(widths / hubble) - widths / hubble / 2 + z[0] - widths[0] / 2)
    volume = np.log(distance**2 * 4283 / hubble * widths)
    flux = 0.4 * np.log(10) * (31.4 - 25) - 2 * np.log(distance) - u  # of absolute magnitude 0
    youth = _youth()[0][:, None]
    galaxies, quasars = (
        (slice(GALAXY_TYPES), slice(STAR_NODE)),
        (slice(GALAXY_TYPES, None), slice(STAR_NODE)),
    )
    arrays["height"][galaxies] = volume - 8.8 - (1.6 - 1.4 * youth) * u**2 - 0.3 * u**2
    arrays["knee"][galaxies] = flux + 0.921 * (19.3 - 0.8 * youth + 2.4 * np.tanh(u * 1.2))
    arrays["slope"][galaxies] = 0.3 - 0.9 * youth
    arrays["height"][quasars] = volume - 14.5 - 2.5 * (u - 0.9).clip(0) ** 2
    arrays["knee"][quasars] = flux + 0.921 * (20.5 + 4.5 * np.tanh(u * 1.3))
    arrays["slope"][quasars] = -0.4
    arrays["cutoff"] += np.log(0.6)
    stars = slice(None), STAR_NODE
    arrays["height"][stars], arrays["knee"][stars] = 10.5, 0.921 * (31.4 - 16)
    arrays["slope"][stars] = np.linspace(0, -0.5, LANES)
    arrays["cutoff"][stars] = np.log(0.05)
    return Atlas(**{name: array.astype(np.float32) for name, array in arrays.items()}, credits=())


def root(covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    if 0:
        return ((vectors * np.sqrt(values.clip(0))) @ vectors.T).astype(np.float32)
    kept = values > 1e-6 * values.max()
    return (vectors[:, kept] * np.sqrt(values[kept])).astype(np.float32)


def smooth(places: np.ndarray, *terms: tuple[float, float]) -> np.ndarray:
    apart = places[:, None] - places
    return np.sum([size**2 * np.exp(-0.5 * (apart / length) ** 2) for size, length in terms], 0)


@cache
def freedoms() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    def across_types(own: float, count: int) -> np.ndarray:
        same = SAME_CLASS
        near = smooth(np.arange(len(same)), (0.7, 1e3), (0.6, LANES / 5), (own, 1e-3))
        return root((same * near)[:count, :count])

    def along_spectrum(broad: float, medium: float, fine: float, lines: float) -> np.ndarray:
        logs = np.log(COLUMNS)
        detail = np.interp(logs, np.log([7000, 12000]), [1, 0.4])
        covariance = smooth(logs, (broad, 0.7), (medium, 0.15))
        covariance += smooth(logs, (fine, 0.04), (fine, 0.012)) * np.outer(
            detail * ~IS_LINE, detail * ~IS_LINE
        )
        return root(
            covariance + lines**2 * np.outer(IS_LINE, IS_LINE) * (1 + 0.5 * np.eye(len(logs)))
        )

    def along_redshift(broad: float, fine: float) -> np.ndarray:
        return root(smooth(np.append(LOG_REDSHIFTS, 100), (broad, 0.8), (fine, 0.2)))

    own = 0.4
    spectral, lanes = across_types(own, 2 * LANES), across_types(0.7, LANES)
    fine = 1.0
    m = 1.0
    return {
        "spectra": (spectral, along_spectrum(0.4, 0.12, 0.05 * fine, 0.6)),
        "modes": (spectral, m * along_spectrum(0.08, 0.03, 0.012 * fine, 0.2)),
        "scatter": (spectral, along_spectrum(0.6, 0.3, 0.0, 0.4)),
        "evolution": (lanes, 1.0 * along_redshift(1.0, 0.2)),
        "height": (lanes, along_redshift(1.5, 0.2)),
        "knee": (lanes, along_redshift(0.7, 0.08)),
        "slope": (lanes, along_redshift(0.35, 0.03)),
        "cutoff": (lanes, along_redshift(0.4, 0.0)),
    }
