"""Weights that make the training set look like the target, from photometry alone.

The first pass is the neighbour-count density ratio of Lima et al. (2008). Counts are smoothed and
fall short in steep gradients. So, until each magnitude and colour matches the target to within
counting noise, the weights are raked to those distributions and the pass is repeated.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from photoz.core.errors import InputError
from photoz.core.statistics import effective_size
from photoz.features.neighbors import NeighborIndex

NEIGHBORS = 32
MOST_ANCHORS = 20_000
MOST_PASSES, MOST_BINS, MOST_RAKED = 4, 32, 1.5


@dataclass(frozen=True, eq=False)
class Weights:
    """A weight for each training galaxy, with mean 1.

    `uncovered` is the share of the target that lies outside the training set, which no weight
    can mend. Weights mend selection by photometry, not spectra that fail at some redshifts.
    """

    values: np.ndarray
    uncovered: float

    @property
    def effective_size(self) -> float:
        """(sum of w)^2 / sum of w^2: how many unweighted galaxies these are worth."""
        return effective_size(self.values)


def density_ratio(
    training: NeighborIndex,
    target: np.ndarray,
    *,
    training_weights: np.ndarray | None = None,
    target_weights: np.ndarray | None = None,
) -> Weights:
    """Weigh training galaxies by the target's density over their own, in magnitude and colour.

    Target galaxies that lie outside the training set are counted as uncovered, and left out.

    Args:
        training: The training galaxies' magnitudes.
        target: The target's asinh magnitudes, (galaxies, bands), NaN where unobserved.
        training_weights: Weights to start from, such as the user's; by default equal.
        target_weights: How much each target galaxy counts; by default equal.

    Raises:
        InputError: If no target galaxy has both a band and a positive weight.
    """
    weights = np.ones(len(training)) if training_weights is None else training_weights.astype(float)
    wanted = np.ones(len(target)) if target_weights is None else target_weights.astype(float)
    usable = ~np.isnan(target).all(axis=1) & (wanted > 0)
    target, wanted = target[usable], wanted[usable]
    if not len(target):
        raise InputError("The target has no galaxy with a usable band and a positive weight.")
    covered = ~training.search_many(target, 1).outside
    uncovered = float(np.average(~covered, weights=wanted))
    if covered.any():
        weights = _match(training, weights, target[covered], wanted[covered])
    return Weights(weights / weights.mean(), uncovered)


def _match(
    training: NeighborIndex,
    weights: np.ndarray,
    target: np.ndarray,
    wanted: np.ndarray,
) -> np.ndarray:
    """The training `weights`, changed until the weighted sample matches the `wanted` target.

    Both samples are counted at the same anchors: training galaxies, few enough to fill. Each galaxy
    adds its weight to its nearest anchors. A pass multiplies a training galaxy's weight by the
    mean, over its anchors, of the target's count over the training set's.
    """
    count = min(len(training), MOST_ANCHORS, max(4 * NEIGHBORS, 2 * len(target)))
    chosen = np.random.default_rng(0).permutation(len(training))[:count]
    anchors = NeighborIndex(training.magnitudes[chosen], training.metric, np.ones(count, "f4"))
    neighbors = min(NEIGHBORS, max(1, count // 8))
    # A band that the target lacks says nothing of its selection.
    seen = np.where(np.isnan(target).mean(axis=0) > 0.5, np.nan, training.magnitudes)
    seen = training.magnitudes if np.isnan(seen).all() else seen
    near_training = anchors.search_many(seen, neighbors).rows
    near_target = anchors.search_many(target, neighbors).rows

    def counts(near: np.ndarray, mass: np.ndarray) -> np.ndarray:
        return np.bincount(near.ravel(), np.repeat(mass / mass.sum(), neighbors), count)

    goal = counts(near_target, wanted)
    noise = (1 / effective_size(weights) + 1 / effective_size(wanted)) ** 0.5
    margins = list(_margins(seen, target, wanted, bins=int(np.clip(0.5 / noise, 3, MOST_BINS))))
    for _ in range(MOST_PASSES):
        ratio = goal / np.maximum(counts(near_training, weights), 1e-300)
        weights = weights * ratio[near_training].mean(axis=1)
        unraked = weights
        for margin in margins:
            if margin.distance(weights) > 0.7 * noise:
                weights = margin.raked(weights)
        if weights is unraked:
            break
    return weights


class _Margin(NamedTuple):
    """One magnitude or colour: each training galaxy's bin, and the target's share in each bin."""

    bins: np.ndarray
    goal: np.ndarray

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """The weighted training set's share in each bin."""
        return np.bincount(self.bins, weights, len(self.goal)) / weights.sum()

    def distance(self, weights: np.ndarray) -> float:
        """The Kolmogorov-Smirnov distance between the weighted training set and the target."""
        return float(np.abs((self.shares(weights) - self.goal).cumsum()).max())

    def raked(self, weights: np.ndarray) -> np.ndarray:
        """The weights, each multiplied by its bin's share of the target over its share of them."""
        # Smoothed, as raking to every bin's counting noise would only scatter the weights.
        goal, shares = (
            np.convolve(each, [1, 2, 1], "same") for each in (self.goal, self.shares(weights))
        )
        ratio = goal / np.maximum(shares, 1e-300)
        return weights * ratio.clip(1 / MOST_RAKED, MOST_RAKED)[self.bins]


def _margins(
    training: np.ndarray, target: np.ndarray, wanted: np.ndarray, bins: int
) -> Iterator[_Margin]:
    """A margin for each colour and magnitude, in bins that hold equal numbers of the target."""
    axes = (np.hstack([np.diff(magnitudes), magnitudes]).T for magnitudes in (training, target))
    for ours, theirs in zip(*axes, strict=True):
        # Where many galaxies lack the value, those that have it are not a fair sample.
        if (known := ~np.isnan(theirs)).mean() > 0.9 and not np.isnan(ours).any():
            edges = np.quantile(theirs[known], np.arange(1, bins) / bins)
            goal = np.bincount(np.searchsorted(edges, theirs[known]), wanted[known], bins)
            yield _Margin(np.searchsorted(edges, ours), goal / goal.sum())
