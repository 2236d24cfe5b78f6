"""The few thousand galaxies of its target that a model keeps, to know that survey's photometry."""

import numpy as np

from photoz.catalog.catalog import ZERO_POINT, Catalog
from photoz.core.sampling import random_rows
from photoz.features.space import POGSON, FeatureSpace

KEPT_ROWS = 4000


def photometry_of(target: Catalog) -> Catalog:
    """The fluxes and errors of a fair part of a sample, with no ids or anything else of it."""
    rows = random_rows(len(target), KEPT_ROWS)
    return Catalog(np.arange(len(rows)), target.bands, target.flux[rows], target.flux_error[rows])


def observe(magnitudes: np.ndarray, space: FeatureSpace, sample: Catalog) -> Catalog:
    """Galaxies with these asinh magnitudes, each with the errors of a sample galaxy as bright.

    Args:
        magnitudes: (galaxies, bands), NaN where unobserved.
        space: What made them.
        sample: Galaxies of the same survey.
    """
    scaled = (ZERO_POINT - magnitudes.astype(float)) / POGSON - np.log(space.noise)
    flux = (2 * space.noise * np.sinh(scaled)).astype(np.float32)
    error = np.full_like(flux, np.nan)
    for band, (known, errors) in enumerate(zip(sample.flux.T, sample.flux_error.T, strict=True)):
        if len(rows := np.flatnonzero(np.isfinite(errors))):
            rows = rows[known[rows].argsort()]
            places = np.searchsorted(known[rows], flux[:, band]).clip(max=len(rows) - 1)
            error[:, band] = errors[rows[places]]
    # Rounding hides the exact 0 that marks a non-detection.
    undetected = (np.abs(flux) < 2e-3 * space.noise) & (sample.flux == 0).any(axis=0)
    flux[undetected] = 0
    error[undetected | np.isnan(flux)] = np.nan
    return Catalog(np.arange(len(flux)), sample.bands, flux, error)
