"""Telling that a band is off from where galaxies lie in colour, with no model of galaxies."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from photoz.core.sampling import random_rows
from photoz.core.statistics import sigma68
from photoz.features.kdtree import build_tree, nearest

NEIGHBOURS = 10
NEARBY_BANDS = 6  # that predict each one
TRAINING_ROWS = 20_000
LEAST_ROWS = 200
# An offset is reported past all three: magnitudes, widths of the locus, and standard errors.
LEAST_OFFSET, LEAST_WIDTHS, LEAST_ERRORS = 0.02, 0.4, 5
SERIOUS_OFFSET = 0.1


class Offset(NamedTuple):
    """One band's zero point in the target, against the training set's. All are in magnitudes.

    Attributes:
        offset: How much fainter the band is than its other bands imply.
        width: The scatter of single galaxies about that.
        limit: The least offset that could not be chance, or a difference of selection.
    """

    offset: float
    width: float
    limit: float


def band_offsets(
    training: np.ndarray, target: np.ndarray, bands: tuple[str, ...]
) -> dict[str, Offset]:
    """The offsets between two tables of magnitudes, (galaxies, bands).

    A selection moves galaxies along the locus of colours, and an offset moves them off it, so
    this looks only at the brighter galaxies, whose locus is thin. It takes three bands and 200
    galaxies of each table, and gives nothing with fewer.

    Args:
        training: Asinh magnitudes from blue to red, with NaN where a band is unobserved.
        target: The same of the target. A band that most of it lacks is left out.
        bands: Their names.
    """
    if not len(target):
        return {}
    seen = np.isfinite(target).sum(0) > len(target) / 2
    training, target, bands = training[:, seen], target[:, seen], tuple(compress(bands, seen))
    training, target = (table[np.isfinite(table).all(1)] for table in (training, target))
    if min(len(training), len(target)) < LEAST_ROWS or len(bands) < 3:
        return {}
    training = training[random_rows(len(training), TRAINING_ROWS)].astype(float)
    target = target[target.mean(1) <= np.median(target.mean(1))].astype(float)
    widths = max(LEAST_WIDTHS, LEAST_ERRORS / min(len(target), len(training)) ** 0.5)
    offsets = {}
    for index, band in enumerate(bands):
        residuals = _residuals(training, target, index)
        width = max(sigma68(residuals, None), 1e-3)
        offsets[band] = Offset(
            float(np.median(residuals)), width, max(LEAST_OFFSET, widths * width)
        )
    return offsets


def suspect_band(offsets: dict[str, Offset]) -> str | None:
    """The band that is off, if one is.

    One offset disturbs every band's figure, but its own most, in widths of the locus.
    """
    worst = max(offsets, key=lambda x: abs(offsets[x].offset) / offsets[x].width, default=None)
    return worst if worst and abs(offsets[worst].offset) > offsets[worst].limit else None


def _residuals(training: np.ndarray, target: np.ndarray, band: int) -> np.ndarray:
    """One band less its prediction from the others: a plane, corrected by training neighbours."""
    others = np.sort(np.argsort(np.abs(np.arange(target.shape[1]) - band))[1 : NEARBY_BANDS + 1])
    known, asked = (_features(table[:, others]) for table in (training, target))
    plane = np.linalg.lstsq(known, training[:, band], rcond=None)[0]
    _, neighbours = nearest(build_tree(known), asked, NEIGHBOURS)
    correction = np.median((training[:, band] - known @ plane)[neighbours], axis=1)
    return target[:, band] - asked @ plane - correction


def _features(magnitudes: np.ndarray) -> np.ndarray:
    """A constant, the brightness (which counts for less in a distance) and the colours."""
    return np.column_stack([np.ones(len(magnitudes)), magnitudes.mean(1) / 4, np.diff(magnitudes)])
