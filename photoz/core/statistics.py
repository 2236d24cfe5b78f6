"""Weighted statistics of one array. Weights of None mean equal weights."""

from collections.abc import Sequence

import numpy as np

ONE_SIGMA = 0.1587, 0.8413  # the quantiles that lie one deviation from a Gaussian's mean


def mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    """The weighted mean, sum(w x) / sum(w), summed in double precision."""
    if weights is None:
        return float(values.mean(dtype=float))
    return float((values * weights).sum(dtype=float) / weights.sum(dtype=float))


def deviation(values: np.ndarray, weights: np.ndarray | None) -> float:
    """The weighted standard deviation, sqrt(sum(w (x - mean)^2) / sum(w))."""
    return mean((values - mean(values, weights)) ** 2, weights) ** 0.5


def quantiles(
    values: np.ndarray, levels: Sequence[float] | np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Weighted quantiles, which are numpy's when the weights are equal.

    Each value stands at the middle of its own weight. Level 0 is the least value, level 1 the
    greatest, and others are interpolated linearly between those that stand on either side.

    Args:
        values: Finite numbers, (rows,), at least one.
        levels: The shares of the weight, from 0 to 1, that are to lie below the answers.
        weights: Floats, (rows,), or None.

    Returns:
        One value for each level.
    """
    if weights is None:
        ordered = np.sort(values)  # numpy sorts faster than it selects several ranks
        ranks = np.asarray(levels) * (len(values) - 1)
        low, high = ordered[np.floor(ranks).astype(int)], ordered[np.ceil(ranks).astype(int)]
        return low + (high - low) * (ranks % 1)
    ordered, below = cumulative_shares(values, weights)
    return np.interp(below[0] + np.asarray(levels) * (below[-1] - below[0]), below, ordered)


def cumulative_shares(
    values: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The values in order, and the share of the weight below the middle of each."""
    if weights is None:
        return np.sort(values), np.linspace(0.5 / len(values), 1 - 0.5 / len(values), len(values))
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    del order  # these arrays set the peak of memory, so few are held at once
    below = weights.astype(float)
    total = np.cumsum(below, out=below)[-1]
    weights /= 2
    below -= weights
    below /= total
    return values, below


def sigma68(values: np.ndarray, weights: np.ndarray | None) -> float:
    """Half the range that holds the central 68.26%: a deviation that outliers do not inflate."""
    low, high = quantiles(values, ONE_SIGMA, weights)
    return float(high - low) / 2


def effective_size(weights: np.ndarray) -> float:
    """(sum of w)^2 / sum of w^2: as many equal weights would give a mean the same noise."""
    return float(weights.sum() ** 2 / (weights**2).sum())
