"""How far the PDFs follow the members, and how far the atlas.

Out-of-fold scores tell how to pool the two for galaxies like the spectra. They cannot see that the
spectra are an unfair sample of the target. Two things can, with no redshift of the target:

- The atlas fits one distribution of redshifts and types to the spectra, and another to the target's
  photometry. Where the two give different PDFs, the spectra's selection matters, and the members
  have learnt it.
- Members that extrapolate part from the atlas by more on the target than on held-out spectra.

Both are measured as squared Hellinger distances, 1 - integral of sqrt(p q), in bins of magnitude.
"""

from typing import NamedTuple, cast

import numpy as np

from photoz.atlas.view import View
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
# Chosen on splits of training sets, each with an atlas that had not seen it. Either of the first
# two halves the trust. Fair samples differ by the third through noise alone.
SELECTION, EXCESS, USUAL_SELECTION = 0.01, 0.25, 0.003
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
    """A few thousand galaxies of the target, and the atlas as it was fitted to the spectra."""

    batch: Batch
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
    pool(densities[0], densities[1], powers, Pooling.sharpness, points)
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
    trust = 1 / (1 + (selection / SELECTION) ** 2 + (excess / EXCESS) ** 2)
    return on_target(batch.brightness)[rows > 0], trust[rows > 0]


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The squared Hellinger distance between each pair of rows, in any normalisation."""
    norms = np.sqrt(first.sum(axis=1) * second.sum(axis=1)) + 1e-20
    return 1 - np.sqrt(first * second).sum(axis=1) / norms
