"""Weights that make the training set look like the target, from photometry alone.

The first pass is the neighbour-count density ratio of Lima et al. (2008). Counts are smoothed and
fall short in steep gradients, so the pass is repeated on the weighted training set until that
matches the target to within counting noise.
"""

from dataclasses import dataclass

import numpy as np

from photoz.errors import InputError
from photoz.neighbors.index import NeighborIndex

NEIGHBORS = 32
MOST_ANCHORS = 20_000
MOST_PASSES = 30


@dataclass(frozen=True, eq=False)
class Weights:
    """A weight for each training galaxy, with mean 1.

    `uncovered` is the share of the target that lies outside the training set (Q_NN = 0), which no
    weight can mend. Weights mend selection by photometry, not spectra that fail at some redshifts.
    """

    values: np.ndarray
    uncovered: float

    @property
    def effective_size(self) -> float:
        return effective_size(self.values)


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())


def density_ratio(
    training: NeighborIndex,
    target: np.ndarray,
    *,
    training_weights: np.ndarray | None = None,
    target_weights: np.ndarray | None = None,
    threads: int | None = None,
) -> Weights:
    """Weigh the galaxies of `training` to the magnitudes `target`, which may have gaps."""
    weights = np.ones(len(training)) if training_weights is None else training_weights.astype(float)
    wanted = np.ones(len(target)) if target_weights is None else target_weights.astype(float)
    usable = ~np.isnan(target).all(axis=1) & (wanted > 0)
    target, wanted = target[usable], wanted[usable]
    if not len(target):
        raise InputError("The target has no galaxy with a usable band and a positive weight.")
    covered = training.search_many(target, 1, threads).q_nn > 0
    uncovered = float(np.average(~covered, weights=wanted))
    if covered.any():
        weights = _match(training, weights, target[covered], wanted[covered], threads)
    return Weights(weights / weights.mean(), uncovered)


def _match(
    training: NeighborIndex,
    weights: np.ndarray,
    target: np.ndarray,
    wanted: np.ndarray,
    threads: int | None,
) -> np.ndarray:
    """Both samples are counted at the same anchors: training galaxies, few enough to fill."""
    count = min(len(training), MOST_ANCHORS, max(4 * NEIGHBORS, 2 * len(target)))
    chosen = np.random.default_rng(0).permutation(len(training))[:count]
    anchors = NeighborIndex(training.magnitudes[chosen], training.metric, np.ones(count, "f4"))
    neighbors = min(NEIGHBORS, max(1, count // 8))
    # A band that the target lacks says nothing of its selection.
    seen = np.where(np.isnan(target).mean(axis=0) > 0.5, np.nan, training.magnitudes)
    seen = training.magnitudes if np.isnan(seen).all() else seen
    near_training = anchors.search_many(seen, neighbors, threads).rows
    near_target = anchors.search_many(target, neighbors, threads).rows

    def counts(near: np.ndarray, mass: np.ndarray) -> np.ndarray:
        return np.bincount(near.ravel(), np.repeat(mass / mass.sum(), neighbors), count)

    goal = counts(near_target, wanted)
    mismatch = _Mismatch(seen, target, wanted)
    best, least = weights, np.inf
    for _ in range(MOST_PASSES):
        ratio = goal / np.maximum(counts(near_training, weights), 1e-300)
        weights = weights * ratio[near_training].mean(axis=1)
        distance = mismatch(weights)
        if distance > 0.97 * least:
            break
        best, least = weights, distance
        if distance < 0.5 / np.sqrt(min(effective_size(weights), effective_size(wanted))):
            break
    return best


class _Mismatch:
    """The KS distance of weighted training from target, in the mean over magnitudes and colours."""

    LEVELS = np.linspace(0, 1, 65)[1:-1]

    def __init__(self, training: np.ndarray, target: np.ndarray, wanted: np.ndarray) -> None:
        self.bins, self.goals = [], []
        for ours, theirs in zip(self._axes(training), self._axes(target), strict=True):
            known = ~np.isnan(theirs)
            if known.any() and not np.isnan(ours).any():
                edges = np.quantile(theirs[known], self.LEVELS)
                self.bins.append(np.searchsorted(edges, ours))
                self.goals.append(self._cdf(np.searchsorted(edges, theirs[known]), wanted[known]))

    @staticmethod
    def _axes(magnitudes: np.ndarray) -> np.ndarray:
        return np.hstack([magnitudes, np.diff(magnitudes)]).T

    def _cdf(self, bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(bins, weights, len(self.LEVELS) + 1).cumsum() / weights.sum()

    def __call__(self, weights: np.ndarray) -> float:
        pairs = zip(self.bins, self.goals, strict=True)
        return float(np.mean([np.abs(self._cdf(at, weights) - goal).max() for at, goal in pairs]))
