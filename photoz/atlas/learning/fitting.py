"""Fitting the atlas's own parameters to catalogues, by stochastic gradient ascent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from photoz.atlas.learning.freedoms import freedoms
from photoz.atlas.learning.samples import Sample
from photoz.atlas.learning.terms import Survey
from photoz.atlas.population import Atlas
from photoz.core.errors import InputError
from photoz.core.progress import progress
from photoz.core.threads import ordered_map

COLOURS = 0.3  # the weight of the colours' likelihood against that of the known redshifts
TRUST = 0.2  # what a row counts for against the priors: less than 1, as no model is exact
TOGETHER = 2  # batches in a step, whatever the threads


class _Change:
    """A change to one of the atlas's arrays, left @ value @ right.T, moved by Adam.

    Each entry of `value` has a unit normal prior. `left` and `right` hold the eigenvectors of the
    prior covariance, so Adam scales broad and fine changes each by their own gradients.
    """

    def __init__(self, start: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        self.start, self.left, self.right = start, left, right
        shape = (*start.shape[:-2], left.shape[1], right.shape[1])
        self.value, self.mean, self.square = np.zeros((3, *shape), np.float32)
        self.steps = 0

    def climb(self, gradient: np.ndarray, trusted: float, rate: float) -> np.ndarray:
        """Take one step, given the mean gradient of a row, and return the changed array."""
        gradient = self.left.T @ gradient @ self.right - self.value / np.float32(trusted)
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += max(0.01, 1 / self.steps) * (gradient**2 - self.square)
        self.value += np.float32(rate) * self.mean / (np.sqrt(self.square) + 1e-12)
        return self.start + self.left @ self.value @ self.right.T


def ascend(
    start: Atlas,
    surveys: Sequence[Survey],
    freedom: Mapping[str, float],
    *,
    trusted: np.ndarray,
    steps: int,
    rate: float,
    seed: int = 0,
    advance: Callable[[int], None] = lambda steps: None,
) -> Atlas:
    """Move an atlas, and the surveys' terms with it, towards the highest posterior.

    Args:
        start: Where the atlas starts, and the centre of its prior.
        surveys: The catalogues.
        freedom: For each array that may move, a factor on the width of its prior.
        trusted: The number of rows that each survey is to count as.
        steps: How many steps to take. The rate falls to nearly nothing over them.
        rate: The size of the first steps, in widths of the prior.
        seed: Of the random batches.
        advance: Called with 1 after each step.
    """
    changes = {
        name: _Change(getattr(start, name), np.float32(freedom[name]) * left, right)
        for name, (left, right) in freedoms().items()
        if freedom.get(name)
    }
    atlas, owed, rng = start, np.zeros(len(surveys)), np.random.default_rng(seed)
    for step in range(steps):
        chosen = []
        for _ in range(TOGETHER):
            owed += trusted / trusted.sum()
            chosen.append(int(owed.argmax()))
            owed[chosen[-1]] -= 1
        # The colours count in full at first, while few redshifts are within reach.
        colours = max(COLOURS, 1 - 5 * (1 - COLOURS) * step / steps)
        jobs = [
            (surveys[n], atlas, colours, own)
            for n, own in zip(chosen, rng.spawn(TOGETHER), strict=True)
        ]
        results = list(ordered_map(lambda job: Survey.batch(*job), jobs))
        pace = min(1, (step + 1) / 10) * (0.01 + np.cos(np.pi / 2 * step / steps) ** 2)
        for n, (_, scores) in zip(chosen, results, strict=True):
            surveys[n].nudge(scores, trusted[n], 0.1 * pace)
        moved = {
            name: change.climb(
                np.mean([by[name] for by, _ in results], axis=0), trusted.sum(), rate * pace
            )
            for name, change in changes.items()
        }
        atlas = replace(start, **moved, credits=start.credits)
        advance(1)
    for each in surveys:
        each.look_through(atlas)
    return atlas


def fit_population(
    samples: Sequence[Sample], start: Atlas, *, steps: int, freedom: float = 1.0, seed: int = 0
) -> Atlas:
    """Fit an atlas to samples with redshifts. The same input gives the same atlas.

    Each sample gets its own offsets, error floors and selection in redshift, which are fitted and
    then dropped. So that the atlas's zero points and prior mean something, give the best
    calibrated samples a small `offset_error`, and complete ones a small `selection`.

    Args:
        samples: The catalogues, in any filters.
        start: The atlas to start from, which holds wherever the samples say nothing.
        steps: Steps of 512 rows each. A thousand take about 30 seconds of one core.
        freedom: A factor on the widths of the prior, which suit a start from `first_guess`.
        seed: Of the order in which rows are drawn.

    Returns:
        The atlas, with the samples' credits. `Atlas.save` stores it.

    Raises:
        InputError: If no sample has redshifts, or one has no usable rows.
    """
    if all(each.redshift is None for each in samples):
        raise InputError("An atlas is fitted to redshifts: give at least one sample with them.")
    with threadpool_limits(1), progress("Fitting the atlas", steps) as advance:
        surveys = [Survey(start, each) for each in samples]
        # By the root of its size, so that a large catalogue does not drown the others.
        shares = np.array([np.sqrt(each.size) * each.sample.importance for each in surveys])
        atlas = ascend(
            start,
            surveys,
            dict.fromkeys(freedoms(), freedom),
            trusted=TRUST * sum(each.size for each in surveys) * shares / shares.sum(),
            steps=steps,
            rate=0.08,
            seed=seed,
            advance=advance,
        )
    credits = [*start.credits, *(each.credit for each in samples if each.credit)]
    return replace(atlas, credits=tuple(dict.fromkeys(credits)))
