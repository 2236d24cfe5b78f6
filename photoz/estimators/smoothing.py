"""From weighted samples of redshift to a smooth PDF."""

import numpy as np

from photoz.core.compiled import exp, kernel, log, single
from photoz.estimators.member import Batch, Mixture

SMOOTHING_CHOICES = {
    "bandwidth": (0.2, 0.3, 0.45, 0.6, 0.8, 1.1),
    "resolution": (0.0003, 0.001, 0.003, 0.01),
}


def smoothed(
    samples: np.ndarray, weights: np.ndarray, bandwidth: float, resolution: float
) -> Mixture:
    """A Gaussian on each sample, wider where a galaxy's samples are spread or one stands alone.

    Sample i gets the width bandwidth sqrt(g_i G). Its gap g_i is the geometric mean of abs(z_i -
    z_j) + resolution over four other samples j, and G is the geometric mean of all the galaxy's
    gaps.

    Args:
        samples: Redshifts, (galaxies, samples).
        weights: In the same shape, and in any scale.
        bandwidth: The width in units of the gaps.
        resolution: The least gap, in redshift.

    Returns:
        The mixtures, whose point estimates are the weighted means of the samples.
    """
    samples = np.ascontiguousarray(samples, np.float32)
    weights = np.array(weights, np.float32, order="C")
    widths, mean = np.empty_like(samples), np.empty(len(samples), np.float32)
    _smooth(samples, weights, single(bandwidth), single(resolution), widths, mean)
    return Mixture(weights, samples, widths, mean)


def neighbor_weights(batch: Batch, count: int, training_weight: np.ndarray) -> np.ndarray:
    """The weights of a batch's nearest `count` neighbours, (galaxies, count).

    A neighbour at the distance d gets 1.1 - (d / D)^2, where D is that of the last of them, times
    its own `training_weight`.
    """
    distances = batch.neighbors.distances[:, :count]
    nearness = 1.1 - np.square(distances / (distances[:, -1:] + single(1e-12)))
    return nearness * training_weight.take(batch.neighbors.rows[:, :count])


@kernel
def _smooth(
    samples: np.ndarray,
    weights: np.ndarray,
    bandwidth: float,
    resolution: float,
    widths: np.ndarray,
    mean: np.ndarray,
) -> None:
    # The geometric mean of a few gaps measures spread with no sort, and ignores a far second peak.
    count = samples.shape[1]
    stride = np.uint64(count // 9 + 1)
    ring = np.empty(2 * count + 8, np.float32)
    for row in range(len(samples)):
        for start in range(0, len(ring), count):
            for at in range(min(count, len(ring) - start)):
                ring[np.uint64(start + at)] = samples[row, at]
        total = weighted = spread = single(0)
        for at in range(count):
            sample, place, product = samples[row, at], np.uint64(at), single(1)
            for _ in range(4):
                place += stride
                product *= abs(sample - ring[place]) + resolution
            widths[row, at] = gap = single(0.25) * log(product)
            total += weights[row, at]
            weighted += weights[row, at] * sample
            spread += gap
        spread /= single(count)
        mean[row] = weighted / total
        for at in range(count):
            widths[row, at] = bandwidth * exp(single(0.5) * (widths[row, at] + spread))
            weights[row, at] /= total
