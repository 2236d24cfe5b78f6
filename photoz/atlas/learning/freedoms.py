"""How far a fit may move the atlas: a Gaussian-process prior on the change in each array.

Changes are smooth in wavelength and in redshift, and largely shared between neighbouring types. So
a type or a redshift that has few spectra borrows from those that have many.
"""

from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from photoz.atlas.population import CLASS_OF_TYPE, COLUMNS, IS_LINE, LOG_REDSHIFTS, TYPES
from photoz.core.vectors import LANES

SAME_CLASS = CLASS_OF_TYPE[:, None] == CLASS_OF_TYPE


def smooth(places: np.ndarray, *terms: tuple[float, float]) -> np.ndarray:
    """The covariance Σ size² exp(-(x - x')² / 2 length²), for terms of (size, length)."""
    apart = places[:, None] - places
    return np.sum([size**2 * np.exp(-0.5 * (apart / length) ** 2) for size, length in terms], 0)


def root(covariance: np.ndarray) -> np.ndarray:
    """A matrix R with R Rᵀ = covariance, whose columns are the eigenvectors that matter."""
    with threadpool_limits(1):  # the result is cached, and must not depend on who first asked
        values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-6 * values.max()
    return (vectors[:, kept] * np.sqrt(values[kept])).astype(np.float32)


def _across_types(own: float, count: int) -> np.ndarray:
    """For the first `count` types: a part for the class, one for neighbours, and each one's own."""
    near = smooth(np.arange(TYPES), (0.7, 1e3), (0.6, LANES / 5), (own, 1e-3))
    return root((SAME_CLASS * near)[:count, :count])


def _along_spectrum(broad: float, medium: float, fine: float, lines: float) -> np.ndarray:
    """For changes of these sizes over 0.7, 0.15 and under 0.05 in ln(λ), and in the lines."""
    logs = np.log(COLUMNS)
    detail = np.interp(logs, np.log([7000, 12000]), [1, 0.4]) * ~IS_LINE  # the infrared is smoother
    covariance = smooth(logs, (broad, 0.7), (medium, 0.15))
    covariance += smooth(logs, (fine, 0.04), (fine, 0.012)) * np.outer(detail, detail)
    return root(covariance + lines**2 * np.outer(IS_LINE, IS_LINE) * (1 + 0.5 * np.eye(len(logs))))


def _along_redshift(broad: float, fine: float) -> np.ndarray:
    """For changes of these sizes over 0.8 and 0.2 in ln(1 + z). The stars' node is far from all."""
    return root(smooth(np.append(LOG_REDSHIFTS, 100), (broad, 0.8), (fine, 0.2)))


@cache
def freedoms() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each of the atlas's arrays, the matrices `left` and `right` of its prior.

    The change in the array's last two axes is left @ value @ right.T, where the entries of `value`
    are independent unit normals.
    """
    types, lanes = _across_types(0.4, TYPES), _across_types(0.7, LANES)
    return {
        "spectra": (types, _along_spectrum(0.4, 0.12, 0.05, 0.6)),
        "modes": (types, _along_spectrum(0.08, 0.03, 0.012, 0.2)),
        "scatter": (types, _along_spectrum(0.6, 0.3, 0.0, 0.4)),
        "evolution": (lanes, _along_redshift(1.0, 0.2)),
        "height": (lanes, _along_redshift(1.5, 0.2)),
        "knee": (lanes, _along_redshift(0.7, 0.08)),
        "slope": (lanes, _along_redshift(0.35, 0.03)),
        "cutoff": (lanes, _along_redshift(0.4, 0.0)),
    }
