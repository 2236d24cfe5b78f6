"""How far the PDFs follow the members, and how far the atlas.

Out-of-fold scores tell how to pool the two for galaxies like the spectra. They cannot see that the
spectra are an unfair sample of the target. Three things can, with no redshift of the target:

- At one magnitude, a fair sample has the target's colours. The atlas's PDFs, stacked over the
  spectra and over the target, then agree whatever the atlas's faults are.
- The atlas fits one distribution of redshifts and types to the spectra, and another to the target's
  photometry. Where the two give different PDFs, the spectra's selection matters, and the members
  have learnt it. The atlas's faults also part the two, so this counts only if the stacks differ.
- Members that extrapolate part from the atlas by more on the target than on held-out spectra.

All are measured as squared Hellinger distances, 1 - integral of sqrt(p q), in bins of magnitude.
"""

from typing import NamedTuple, cast

import numpy as np

from photoz.atlas.view import View
from photoz.catalog.catalog import STAR
from photoz.core.statistics import effective_size, mean
from photoz.estimators.member import AtlasFit, Batch
from photoz.estimators.survey_atlas import fit_exactly
from photoz.model.predictors.blend import Blend
from photoz.model.predictors.ensemble import Ensemble
from photoz.model.predictors.pooling import Pooling, bounded, pool
from photoz.model.predictors.rendering import render, sharpen
from photoz.training.calibration import fit_powers
from photoz.training.held_out import OutOfFoldPDFs

MOST_BINS, BIN_ROWS = 6, 150
# Chosen on splits of training sets, each with an atlas that had not seen it. Each of the first
# three halves the trust. Fair samples differ by the last through noise alone.
MISMATCH, SELECTION, EXCESS, USUAL_SELECTION = 0.04, 0.01, 0.25, 0.003
UNFAIR = 0.004  # the mismatch of the stacks at which a selection counts for half
STACK_STEP = 0.06  # in ln(1 + z)
# Out of fold the members have learnt from fewer galaxies than they will, and the atlas was tuned to
# all of them. So the members get some of the atlas's exponent: this share of it if they had none,
# rising to the second if they had all.
HANDICAP = 0.1, 0.35
FLOOR = 1e-4  # under each density, while the exponents of their product are fitted
# The best exponents sum to 1, give or take 0.05. A few spectra, to which the atlas was tuned, would
# ask for far more.
SUM_RESTRAINT = 400.0
TILT_RESTRAINT = 10.0  # the precision of the tilt's prior
STEADYING_ROWS = 20  # a bin with few spectra takes the mean of all bins, as this many more


class TargetSample(NamedTuple):
    """A few thousand galaxies of the target, and the spectra to compare them with.

    Attributes:
        batch: The target's galaxies, with the atlas's answers.
        spectra: As many spectra, seen at the target's depths, with the same atlas's answers.
        spectra_view: The atlas as it was fitted to the spectra.
    """

    batch: Batch
    spectra: Batch
    spectra_view: View


def fit_pooling(
    out_of_fold: OutOfFoldPDFs, blend: Blend, final: Ensemble, survey: TargetSample | None
) -> Pooling:
    """Find the exponents out of fold, and the trust from the target.

    Args:
        out_of_fold: The members' PDFs of held-out galaxies, whose batches hold the atlas's.
        blend: How those members are stacked.
        final: The members that will predict.
        survey: The target. With none, the spectra are trusted wherever they cover a galaxy.
    """
    galaxies, grid, varying = out_of_fold.galaxies, out_of_fold.grid, out_of_fold.context
    logs = np.empty((2, len(varying), len(grid)), np.float32)
    logs[0] = blend.stacked(
        list(out_of_fold.mixtures.values()), varying, grid, out_of_fold.quantity
    )
    logs[1] = render(*galaxies.atlas()[:3], grid)
    magnitudes, trust = np.zeros(1), np.ones(1)
    if survey:
        members = logs[0].copy()
        sharpen(members, (varying @ blend.power).clip(*blend.power_range))
        brightness = np.concatenate([part.batch.brightness for part in galaxies.parts])
        apart = _distance(members, logs[1])
        magnitudes, trust = _trust(survey, final, brightness, apart, galaxies.weights)
    densities, logs = logs, np.log(logs + FLOOR)
    exponents, _ = fit_powers(
        logs, galaxies.redshift / grid[1], varying, galaxies.weights, bounded, SUM_RESTRAINT
    )
    ours, theirs = bounded(exponents @ varying.T).mean(axis=1)
    handicap = np.interp(ours / (ours + theirs), [0, 1], HANDICAP)
    exponents += np.outer([handicap, -handicap], exponents[1])
    powers = np.vstack([bounded(exponents @ varying.T), np.zeros(len(varying))]).astype(np.float32)
    points = np.log1p(grid, dtype=np.float32)
    pool(densities[0], densities[1], powers, points)
    truth = np.log1p(galaxies.redshift).clip(max=points[-1])
    return Pooling(
        exponents, magnitudes, trust, _tilt(densities[0], points, truth, galaxies.weights)
    )


def _tilt(density: np.ndarray, points: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """The g for which densities times exp(g x) make the true x likeliest, by Newton's method."""
    tilt, weights = 0.0, weights * effective_size(weights) / weights.sum()
    for _ in range(3):
        moments = np.exp(np.float32(tilt) * points) * points ** np.arange(3, dtype="f4")[:, None]
        total, first, second = moments @ density.T
        slope = weights @ (truth - first / total) - TILT_RESTRAINT * tilt
        tilt += slope / (weights @ (second / total - (first / total) ** 2) + TILT_RESTRAINT)
    return float(tilt)


def _trust(
    survey: TargetSample,
    final: Ensemble,
    brightness: np.ndarray,
    apart: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's mean magnitude and its trust, from held-out spectra's magnitudes and distances."""
    batch = survey.batch
    members = final.estimate(batch).shapes.pdf(final.grid)
    atlas, selected = (
        render(*fit.mixture()[:3], final.grid)
        for fit in (cast(AtlasFit, batch.atlas), fit_exactly(survey.spectra_view, batch.galaxies))
    )
    count = int(np.clip(len(batch) // BIN_ROWS, 1, MOST_BINS))
    edges = np.quantile(batch.brightness, np.arange(1, count) / count)
    theirs, ours = np.searchsorted(edges, batch.brightness), np.searchsorted(edges, brightness)
    rows, weights = np.bincount(theirs, minlength=count), weights / weights.mean()

    def on_target(values: np.ndarray) -> np.ndarray:
        return np.bincount(theirs, values, count) / rows.clip(1)

    held_out = np.bincount(ours, weights * apart, count) + STEADYING_ROWS * mean(apart, weights)
    held_out /= np.bincount(ours, weights, count) + STEADYING_ROWS
    excess = (on_target(_distance(members, atlas)) / held_out - 1).clip(0)
    selection = (on_target(_distance(atlas, selected)) - USUAL_SELECTION).clip(0)
    mismatch, counts = _mismatch(batch, survey.spectra, edges, final.grid)
    # A selection can hide in one bin's colours, so all bins judge. Few spectra prove no fairness.
    unfair = max(mean(mismatch, counts + 1e-9), 0) + 0.5 / (counts + 1e-9)
    selection /= 1 + (UNFAIR / unfair) ** 2
    doubts = mismatch.clip(0) / MISMATCH, selection / SELECTION, excess / EXCESS
    trust = 1 / (1 + np.square(doubts).sum(axis=0))
    return on_target(batch.brightness)[rows > 0], trust[rows > 0]


def _mismatch(
    target: Batch, spectra: Batch, edges: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far apart two samples' stacks of the atlas's PDFs are, in each bin of magnitude.

    For stacks p and q, with variances u and v from counting, the distance is the sum over redshift
    of ((p - q)² - u - v) / (4 (p + q)). It is 0 on average for two draws from one population.

    Returns:
        That distance, or 0 in a bin that a sample lacks; and 1 / (1 / n + 1 / m), for the samples'
            numbers n and m in the bin. The distance's noise is about a half over that count.
    """
    steps = (np.log1p(grid) / STACK_STEP).astype(int)
    starts = np.flatnonzero(np.diff(steps, prepend=-1))
    stacks, variances, sizes = [], [], []
    for batch in (target, spectra):
        fit = cast(AtlasFit, batch.atlas)
        chances = np.add.reduceat(render(*fit.mixture()[:3], grid), starts, axis=1) * grid[1]
        given = 1 if batch.galaxies.weight is None else batch.galaxies.weight
        in_bin = np.searchsorted(edges, batch.brightness) == np.arange(len(edges) + 1)[:, None]
        weights = in_bin * given * (fit.classes[:, STAR] < 0.5)
        weights = weights / (weights.sum(axis=1, keepdims=True) + 1e-30)
        stacks.append(weights @ chances)
        sizes.append(1 / (np.square(weights).sum(axis=1) + ~weights.any(axis=1) * 1e9))
        variances.append((weights @ chances**2 - stacks[-1] ** 2) / sizes[-1][:, None])
    excess = (stacks[0] - stacks[1]) ** 2 - variances[0] - variances[1]
    distance = (excess / (stacks[0] + stacks[1] + 2e-3)).sum(axis=1) / 4
    counts = 1 / (1 / sizes[0] + 1 / sizes[1])
    return np.where(counts >= STEADYING_ROWS, distance, 0), counts


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The squared Hellinger distance between each pair of rows, in any normalisation."""
    norms = np.sqrt(first.sum(axis=1) * second.sum(axis=1)) + 1e-20
    return 1 - np.sqrt(first * second).sum(axis=1) / norms
