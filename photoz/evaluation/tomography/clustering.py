"""Sample variance: how the clustering of galaxies in a small field changes an estimate of n(z).

Galaxies have the correlation function ξ(r) = (r / 5 Mpc)^-1.8, in comoving Mpc with h = 1. Its
integral along the line of sight, w(r) = 3.68 r ξ(r), is cut off here by exp(-r / 40 Mpc). In a
shell of thickness L at distance D, the count then has the relative variance

    σ² = mean of w(D θ) / L,      over the angles θ between all pairs of galaxies,

and shells are independent. In five fields of zCOSMOS and VVDS, σ is 0.85 to 1.35 times this for
shells of 0.02 and 0.05 in redshift.
"""

import numpy as np

from photoz.evaluation.scoring.cells import CELL
from photoz.evaluation.tomography.distributions import centres
from photoz.training.repeats import unit_vectors

LENGTH, SLOPE, PROJECTION = 5.0, 1.8, 3.68
NEAREST, FURTHEST = 0.3, 40.0  # Mpc
HUBBLE_DISTANCE, MATTER = 2998.0, 0.3
ANGLES = np.geomspace(1e-6, 2, 61)  # radians: the edges of the bins in which pairs are counted
POINTS = 600


def pair_shares(position: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """The share of the pairs of some galaxies in each bin of `ANGLES`.

    Args:
        position: Their right ascensions and declinations in degrees, (galaxies, 2).
        weights: Their weights.

    Returns:
        None unless most have a position, and one of their own.
    """
    from scipy.spatial.distance import pdist

    placed = np.flatnonzero(np.isfinite(position).all(1) & (weights > 0))
    if len(np.unique(position[placed], axis=0)) <= max(len(weights) / 2, 1):
        return None
    rows = np.random.default_rng(0).permutation(placed)[:POINTS]
    angles = pdist(unit_vectors(position[rows].astype(float))).clip(ANGLES[0], ANGLES[-1])
    pairs = np.outer(weights[rows], weights[rows])[np.triu_indices(len(rows), 1)]
    return np.histogram(angles, ANGLES, weights=pairs)[0] / pairs.sum()


def field_pair_shares(area: float, fields: float) -> np.ndarray:
    """The same for so many square degrees, in some equal round fields that lie far apart.

    Two points of a disc lie within x diameters of each other with the chance
    1 + 2 / π ((4x² - 1) acos x - x (1 + 2x²) sqrt(1 - x²)).
    """
    x = np.minimum(ANGLES / np.radians(2 * np.sqrt(area / fields / np.pi)), 1)
    within = (4 * x**2 - 1) * np.arccos(x) - x * (1 + 2 * x**2) * np.sqrt(1 - x**2)
    return np.diff(2 / np.pi * within).clip(0) / fields


def contrasts(shares: np.ndarray, z: np.ndarray) -> np.ndarray:
    """σ of the count in each cell from z = 0, given their middles and the shares of the pairs."""
    thickness = HUBBLE_DISTANCE * CELL / np.sqrt(MATTER * (1 + z) ** 3 + 1 - MATTER)
    apart = np.outer(np.cumsum(thickness) - thickness / 2, np.sqrt(ANGLES[1:] * ANGLES[:-1]))
    projected = PROJECTION * LENGTH**SLOPE * (apart + NEAREST) ** (1 - SLOPE)
    return np.sqrt(projected * np.exp(-apart / FURTHEST) @ shares / thickness)


def response(masses: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """How a bin's n(z) changes with an excess of galaxies in each cell, as modes of one bin.

    The bin's photometry is given. So an excess δ at redshift z can only move probability within
    each PDF p, by δ p(z) towards z, and sharp PDFs feel little of it.

    Args:
        masses: The PDFs of a sample of the bin, (galaxies, cells), each with a sum of 1.
        weights: Their weights, with a sum of 1.
        shares: The bin's `knot_shares`, (knots, cells).

    Returns:
        For δ = 1 in each cell, the change of the mean and at each knot: (cells, 1 + knots).
    """
    values = np.vstack([centres(masses), shares]).T
    own, stack = masses @ values, weights @ masses
    changes = stack[:, None] * values - masses.T @ (weights[:, None] * own)
    return changes / np.r_[1, weights @ own[:, 1:] + 1e-9]
