"""Redshift PDFs, class probabilities and summaries, from a view of the atlas."""

from dataclasses import dataclass
from math import lgamma

import numpy as np

from photoz.atlas.likelihood import CHI, LEAST_CHI, LUMINOSITY, NOISE, TYPE, TYPICAL_WEIGHT
from photoz.atlas.population import GALAXY, QUASAR, STAR_NODE
from photoz.atlas.view import View
from photoz.core.compiled import kernel, single

# An object whose `misfit` is above this is fitted by no type: over half of its PDF is the prior.
NO_FIT = 20.0
FEATURES = (
    "mean", "width", "mode", "low", "median", "high",  # of ln(1 + z); low and high hold 68%
    "luminosity", "type", "evidence", "log_misfit", "log_galaxy_odds",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Posterior:
    """What the atlas makes of some objects. Arrays are float32, with one row for each object.

    Attributes:
        redshifts: (257,) The grid of the PDFs, from 0.002 to 12. A PDF is linear in between.
        galaxy: (rows, 257) The density in redshift, if the object is a galaxy.
        quasar: (rows, 257) The same, if it is a quasar. It is coarse where that is very unlikely.
        classes: (rows, 3) The probabilities of a galaxy, a quasar and a star.
        evidence: ln of the density of the object's colours, in ln(flux), given its brightness.
        misfit: chi² / (colours + 1) of the best fit of any class. It is usually under 1.
        features: (rows, len(FEATURES)) Finite summaries of the galaxy's fit, for other learners.
    """

    redshifts: np.ndarray
    galaxy: np.ndarray
    quasar: np.ndarray
    classes: np.ndarray
    evidence: np.ndarray
    misfit: np.ndarray
    features: np.ndarray

    @property
    def unfitted(self) -> np.ndarray:
        """Whether no type fits each object. Such an object's PDFs are wide."""
        return self.misfit > NO_FIT


def posterior(view: View, flux: np.ndarray, error: np.ndarray) -> Posterior:
    """Weigh objects against the atlas, on the calling thread. No row depends on another.

    An object with one band gets the prior at its brightness, and one with none that of the
    survey's typical object. The result takes 4 kB a row, so give a few thousand rows at a time.

    Args:
        view: The atlas through the survey's filters.
        flux: (rows, bands) in nJy, with a column for each of those filters; NaN if unobserved.
        error: The same shape; NaN if unknown. A flux of 0 with no error is a non-detection.
    """
    rows = view.prepare(flux, error)
    found = view.scan(rows)
    others, places, weights = view.bracket(rows)
    expected = view.scan(others)
    classes, evidence = class_chances(found.evidence)
    bands = np.count_nonzero(rows.seen[:, :, NOISE], axis=1).clip(1)
    evidence += _normalisation(view)[bands - 1]
    evidence -= (class_chances(expected.evidence)[1][places] * weights).sum(axis=1)

    misfit, galaxy_misfit = found.summary[:, [LEAST_CHI, CHI]].T / bands.astype(np.float32)
    densities = np.empty((2, len(bands), STAR_NODE), np.float32)
    features = np.empty((len(bands), len(FEATURES)), np.float32)
    steps = np.diff(view.redshifts)
    widths = np.float32((np.r_[0, steps] + np.r_[steps, 0]) / 2)  # of the trapezoidal rule
    nearest = np.ascontiguousarray(places[:, 0])
    for kind, own in ((GALAXY, galaxy_misfit), (QUASAR, misfit)):
        doubt = 1 - 1 / (1 + (own.clip(0, 1e6) / np.float32(NO_FIT)) ** 3)
        _widen(found.chances, expected.chances, kind, nearest, doubt, 1 / widths, densities[kind])
    _summarise(densities[GALAXY], widths, np.float32(np.log1p(view.redshifts)), features)
    odds = np.log(classes[:, GALAXY] / classes[:, GALAXY + 1 :].sum(axis=1))
    rest = *found.summary[:, [LUMINOSITY, TYPE]].T, evidence, np.log(galaxy_misfit + 0.01), odds
    features[:, -len(rest) :] = np.stack(rest, axis=1)
    return Posterior(
        view.redshifts, densities[GALAXY], densities[QUASAR], classes, evidence, misfit, features
    )


def class_chances(evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes' probabilities from their ln evidences, (rows, 3), and the whole ln evidence."""
    top = evidence.max(axis=1, keepdims=True)
    shares = np.exp((evidence - top).clip(-25))
    mass = shares.sum(axis=1, keepdims=True)
    return shares / mass, (top + np.log(mass))[:, 0]


def _normalisation(view: View) -> np.ndarray:
    """The constant that the kernel leaves out of ln L, for each number of colours."""
    half, scale = view.freedom / 2, np.log(TYPICAL_WEIGHT / (view.freedom * np.pi)) / 2
    return np.array(
        [lgamma(half + n / 2) - lgamma(half) + n * scale for n in range(len(view.bands))],
        np.float32,
    )


@kernel
def _widen(
    chances: np.ndarray,
    priors: np.ndarray,
    kind: int,
    nearest: np.ndarray,
    doubt: np.ndarray,
    scale: np.ndarray,
    densities: np.ndarray,
) -> None:
    """Mix a share `doubt` of the prior into each row's chances, and turn them into densities."""
    for row in range(len(doubt)):
        own, prior, share = chances[row, kind], priors[nearest[row], kind], doubt[row]
        for node in range(STAR_NODE):
            densities[row, node] = ((single(1) - share) * own[node] + share * prior[node]) * scale[
                node
            ]


@kernel
def _summarise(
    densities: np.ndarray, widths: np.ndarray, grid: np.ndarray, features: np.ndarray
) -> None:
    """Fill in the first six features."""
    for row in range(len(densities)):
        mean = square = peak = passed = single(0)
        wanted = 0
        for node in range(STAR_NODE):
            mass = densities[row, node] * widths[node]
            mean += mass * grid[node]
            square += mass * grid[node] * grid[node]
            if densities[row, node] > peak:
                peak, features[row, 2] = densities[row, node], grid[node]
            passed += mass
            while wanted < 3 and passed > 0.16 + 0.34 * wanted:
                step = grid[max(node, 1)] - grid[max(node, 1) - 1]
                excess = (passed - 0.16 - 0.34 * wanted) / mass
                features[row, 3 + wanted] = grid[node] + (0.5 - excess) * step
                wanted += 1
        features[row, 0], features[row, 1] = mean, np.sqrt(np.maximum(square - mean * mean, 0))
