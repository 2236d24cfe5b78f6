"""A few Gaussians in place of a tabulated density, so that no grid limits its range or detail."""

import numpy as np

from photoz.core.compiled import exp, kernel, single
from photoz.estimators.mdn.perceptron import GAUSSIANS

# The Gaussians start on the parts between these quantiles. The outer parts are small, so that a
# far, faint second peak gets a Gaussian of its own.
_STARTS = np.array([0.002, 0.02, 0.1, 0.28, 0.5, 0.72, 0.9, 0.98, 0.998, 2], np.float32)
ITERATIONS = 9
NEGLIGIBLE = 2e-6  # a point with less of the probability is passed over


def fit_gaussians(points: np.ndarray, density: np.ndarray) -> np.ndarray:
    """Mixtures q that are near to densities p, by expectation-maximisation of the sum of p ln q.

    Args:
        points: (points,) Rising redshifts, in steps of any size.
        density: (rows, points) Each row is linear in between, and integrates to 1.

    Returns:
        The weights, means and widths, float32 (3, rows, GAUSSIANS).
    """
    found = np.empty((3, len(density), GAUSSIANS), np.float32)
    steps = np.gradient(points)
    steps[[0, -1]] /= 2
    _fit(points.astype(np.float32), steps.astype(np.float32), density, found)
    return found


@kernel
def _fit(points: np.ndarray, steps: np.ndarray, density: np.ndarray, found: np.ndarray) -> None:
    z, mass, own, total = np.empty((4, len(points)), np.float32)
    shares = np.empty((GAUSSIANS, len(points)), np.float32)
    for row in range(len(density)):
        count = 0
        for at in range(len(points)):
            # Each point stands for a triangle, whose variance is a sixth of its step squared.
            z[count], own[count] = points[at], steps[at] * steps[at] / single(6)
            mass[count] = density[row, at] * steps[at]
            count += mass[count] > NEGLIGIBLE
        for part in range(GAUSSIANS):
            below, low, high = single(0), _STARTS[part - 1] * single(part > 0), _STARTS[part]
            for at in range(count):
                overlap = min(below + mass[at], high) - max(below, low)
                shares[part, at] = max(overlap, single(0)) + single(1e-9) * mass[at]
                below += mass[at]
        total[:count] = 1
        for iteration in range(ITERATIONS + 1):
            for part in range(GAUSSIANS):
                weight = first = second = single(1e-30)
                for at in range(count):
                    shares[part, at] *= total[at]
                    weight += shares[part, at]
                    first += shares[part, at] * z[at]
                mean = first / weight
                for at in range(count):
                    second += shares[part, at] * ((z[at] - mean) * (z[at] - mean) + own[at])
                found[0, row, part], found[1, row, part] = weight, mean
                found[2, row, part] = np.sqrt(second / weight)
            if iteration == ITERATIONS:
                break
            total[:count] = 1e-20
            for part in range(GAUSSIANS):
                mean, sharpness = found[1, row, part], single(1) / found[2, row, part]
                height = found[0, row, part] * sharpness
                for at in range(count):
                    pull = (z[at] - mean) * sharpness
                    shares[part, at] = height * exp(max(single(-0.5) * pull * pull, single(-30)))
                    total[at] += shares[part, at]
            for at in range(count):
                total[at] = mass[at] / total[at]
