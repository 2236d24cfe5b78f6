"""Moving a training set onto the target's filters and zero points, before it is learnt from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from photoz.atlas.learning.samples import Sample
from photoz.atlas.learning.selfcal import MOST_PHOTOMETRY, calibrate, offsets_between
from photoz.atlas.population import STAR, Atlas
from photoz.atlas.projection import project, responses
from photoz.atlas.restframe import expected_logs
from photoz.atlas.view import unusable
from photoz.catalog.catalog import PER_MAGNITUDE, Catalog
from photoz.core.errors import InputError
from photoz.features.zero_points import ZeroPoints
from photoz.filters.curves import Filter

# Beside counting noise, an offset's variance holds the atlas's own faults. This share of those does
# not cancel in the difference between two catalogues.
UNCANCELLED = 0.5
LEAST_GAIN = 8.0  # in chi², for a band to be taken as off
LARGE, SMALL = 0.15, 0.01  # the size in magnitudes of the offset of a band that is off, and is not
BLOCK = 4096


def find_zero_points(atlas: Atlas, training: Sample, target: Sample) -> ZeroPoints:
    """Compare two catalogues' zero points, by their photometry alone.

    Each is calibrated to the atlas with a population of its own, so a difference in depth or in
    redshifts is not taken for an offset. The difference d of the two calibrations has a covariance
    C. Usually no band is off, or a few are, so each offset has a Gaussian prior P that is either
    SMALL or LARGE. Bands are made LARGE one by one, while that lowers d' (C + P)^-1 d by
    LEAST_GAIN. If none is, nothing is corrected; otherwise the offsets are their posterior mean.
    """
    measured, covariance = offsets_between(atlas, training, target)
    used = np.isfinite(measured)
    block, difference = np.ix_(used, used), measured[used]
    counting = MOST_PHOTOMETRY / (MOST_PHOTOMETRY + min(len(training.flux), len(target.flux)))
    noise = (counting + UNCANCELLED * (1 - counting)) * covariance[block] + 1e-6 * np.eye(
        used.sum()
    )
    noise += 1  # a shift that all bands share does not show in colours

    def misfit(widths: np.ndarray) -> float:
        return difference @ np.linalg.solve(noise + np.diag(widths**2), difference)

    widths = np.full(len(difference), SMALL / 4)
    while True:
        best = min((np.maximum(widths, LARGE * row) for row in np.eye(len(widths))), key=misfit)
        if misfit(best) > misfit(widths) - LEAST_GAIN:
            break
        widths = best
    prior = np.diag(widths.clip(SMALL) ** 2)
    gain = np.linalg.solve(noise + prior, prior).T
    offsets, remaining = np.zeros(len(used)), SMALL**2 * np.eye(len(used))
    offsets[used] = gain @ difference * (widths.max() == LARGE)
    remaining[block] = prior - gain @ prior
    return ZeroPoints(tuple(each.band for each in training.filters), offsets, remaining)


def on_targets_zero_points(training: Catalog, found: ZeroPoints | None) -> Catalog:
    """A catalogue on the training set's zero points, moved onto the target's."""
    if not (found and found.offsets.any()):
        return training
    return _scaled(training, np.exp(PER_MAGNITUDE * found.offsets))


def through_filters(atlas: Atlas, spectra: Catalog, filters: Sequence[Filter]) -> Catalog:
    """Objects with spectra, as another camera's bands of the same names would have seen them.

    Each flux is scaled by the ratio of the two that the atlas expects of that object, given its
    photometry and its redshift. One with no redshift, unless a star, is left as it is.

    Raises:
        InputError: If a band's two filters differ, and the atlas cannot use one of them.
    """
    pairs = zip(spectra.filters, filters, strict=True)
    changed = [n for n, (own, other) in enumerate(pairs) if own != other]
    both = [*(spectra.filters[n] for n in changed), *(filters[n] for n in changed)]
    for band, reason in unusable(both).items():
        raise InputError(f"Band {band} cannot be moved to the target's filter, as {reason}.")
    sample = Sample.of(spectra)
    fitted = calibrate(atlas, sample, sample)
    table, classes = project(fitted.atlas, responses(both))[0], sample.row_classes()
    redshift = np.where(classes == STAR, 0, np.asarray(spectra.redshift))
    factors = np.ones_like(spectra.flux)
    for kind in np.unique(classes):
        of_kind = np.flatnonzero(classes == kind)
        for rows in np.array_split(of_kind, len(of_kind) // BLOCK + 1):
            seen = spectra.flux[rows], spectra.flux_error[rows], redshift[rows]
            own, other = np.split(expected_logs(fitted.view, table, *seen, kind)[0], 2, axis=1)
            factors[rows[:, None], changed] = np.exp(np.nan_to_num(other - own))
    return named(_scaled(spectra, factors), filters)


def named(catalog: Catalog, filters: Sequence[Filter]) -> Catalog:
    """The same rows, said to be in these filters."""
    return replace(catalog, origin=replace(catalog.origin, filters=tuple(filters)))


def _scaled(catalog: Catalog, factors: np.ndarray) -> Catalog:
    factors = factors.astype(np.float32)
    return replace(catalog, flux=catalog.flux * factors, flux_error=catalog.flux_error * factors)
