"""Errors of n(z) as sums of independent modes, and the realisations that follow from them.

A mode is one standard deviation of one cause, as an array of (bins, 1 + knots). For each bin it
holds the shift of the mean, and then the relative change of n(z) at each knot of `knot_shares`.
A term of the error budget is several modes, (modes, bins, 1 + knots).
"""

import numpy as np

from photoz.evaluation.tomography.distributions import (
    KNOTS,
    REPEATS,
    Distributions,
    at_knots,
    centres,
    knot_shares,
    moments,
    moved,
    normalised,
)

COHERENCE = 0.4  # errors of no known shape are correlated by exp(-gap in redshift / this)
STRETCH = 1.0  # and leave a bin's width this many times as uncertain as its mean
LEAST_WIDTH = 0.003  # a cell's own


def mean_errors(modes: np.ndarray) -> np.ndarray:
    """The standard error of each bin's mean that some modes give."""
    return np.linalg.norm(modes[..., 0], axis=0)


def counting_modes(density: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Poisson noise at each knot of each bin, of the size that gives their means these errors."""
    shares, bins = knot_shares(density), len(density)
    masses = at_knots(density, shares)
    gaps = at_knots(density * (centres(density) - moments(density)[0][:, None]), shares) / masses
    shifts = np.sqrt(masses) * gaps
    own = np.concatenate([shifts[..., None], np.eye(len(KNOTS)) / np.sqrt(masses[:, None])], axis=2)
    own *= (errors / np.linalg.norm(shifts, axis=1).clip(1e-9))[:, None, None]
    return np.einsum("bkv,bc->bkcv", own, np.eye(bins)).reshape(-1, bins, 1 + len(KNOTS))


def shapeless_modes(density: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """A shift and a stretch of each bin, for an error of which only the size is known.

    A Gaussian that is stretched by 1 + s changes by s (u² - 1) at u standard deviations.
    """
    means, widths = moments(density)
    correlation = np.exp(-np.abs(means - means[:, None]) / COHERENCE)
    shifts = np.linalg.cholesky(correlation + 1e-9 * np.eye(len(means))).T * errors
    modes = np.zeros((2, *shifts.shape, 1 + len(KNOTS)))
    modes[0, ..., 0] = shifts
    modes[1, ..., 1:] = (STRETCH * shifts / widths.clip(LEAST_WIDTH))[..., None] * (KNOTS**2 - 1)
    return np.concatenate(modes)


def mode_between(before: np.ndarray, after: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The mode that turns some densities, (bins, cells), into others, given the knots' shares."""
    first, second = at_knots(before, shares), at_knots(after, shares)
    shifts = moments(after)[0] - moments(before)[0]
    return np.column_stack([shifts, 2 * (second - first) / (second + first)])


def realise(density: np.ndarray, modes: np.ndarray) -> Distributions:
    """An estimate, with realisations in which every mode is drawn from a unit Gaussian.

    The change at a knot becomes a log-normal factor of the same variance, so no cell is negative.
    Each realisation is then moved to its drawn mean. Those are adjusted to have just the modes'
    covariance, so that the errors of the means hold no noise of the drawing.
    """
    draws = np.random.default_rng(0).standard_normal((REPEATS, len(modes)))
    drawn = np.tensordot(draws - draws.mean(0), modes, 1)
    found, wanted = (
        np.linalg.cholesky(x.T @ x + 1e-16 * np.eye(len(density)))
        for x in (drawn[..., 0] / np.sqrt(REPEATS - 1), modes[..., 0])
    )
    means = moments(density)[0][:, None] + wanted @ np.linalg.solve(found, drawn[..., 0].T)
    variance = (modes[..., 1:] ** 2).sum(0) + 1e-12
    factors = np.exp(drawn[..., 1:] * np.sqrt(np.log1p(variance) / variance)) / np.sqrt(
        1 + variance
    )
    realisations = [
        moved(normalised(factors[:, index] @ shares * density[index]), means[index])
        for index, shares in enumerate(knot_shares(density))
    ]
    return Distributions(density, np.stack(realisations, axis=1))
