"""The few thousand galaxies of its target that a model keeps, to know that survey's photometry."""

import numpy as np

from photoz.catalog.catalog import ZERO_POINT, Catalog
from photoz.core.sampling import random_rows
from photoz.features.locus import LEAST_ROWS, SERIOUS_OFFSET, band_offsets, suspect_band
from photoz.features.space import POGSON, FeatureSpace
from photoz.pdfs.columns import MAGNITUDE_PREFIX, Flag
from photoz.pdfs.doubts import Check, Grade, grade_of
from photoz.pdfs.pdfs import PDFs

KEPT_ROWS = 4000
BLOCKS, BLOCK_ROWS = 32, 128  # of a PDF file, that are compared with them
USUAL_RANGE = 0.02, 0.99  # the quantiles of their brightness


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


def some_magnitudes(pdfs: PDFs, bands: tuple[str, ...]) -> np.ndarray:
    """The asinh magnitudes, (galaxies, bands), of a few blocks of rows spread through some PDFs.

    A cut on colour or on `zbest` moves galaxies off the locus as an offset would. So PDFs that are
    a selection give no rows, and nor do a few.
    """
    if pdfs.provenance.get("is_selection") or len(pdfs) < LEAST_ROWS:
        return np.empty((0, len(bands)))
    starts = np.linspace(0, max(len(pdfs) - BLOCK_ROWS, 0), BLOCKS).astype(int)
    rows = np.unique(np.add.outer(starts, np.arange(min(BLOCK_ROWS, len(pdfs)))))
    names = [MAGNITUDE_PREFIX + band for band in bands]
    table = pdfs[rows].read_columns(["flags", *names])
    galaxies = table["flags"] & (Flag.NOT_GALAXY | Flag.NO_BAND).value == 0
    # A wrong unit can make stars of them all.
    galaxies |= (galaxies.sum() < LEAST_ROWS) & (table["flags"] & Flag.NO_BAND.value == 0)
    return np.column_stack([table[name] for name in names])[galaxies]


def unlike_sample(theirs: np.ndarray, space: FeatureSpace, sample: Catalog) -> list[Check]:
    """A doubt, if what `some_magnitudes` gave has another unit or zero point than a sample."""
    ours = space.magnitudes(sample)
    if min(len(theirs), len(ours)) < LEAST_ROWS:
        return []
    advice = "If so, the PDFs are wrong. Mend it with {}, or train with this one as the target."
    known = space.filled(ours)[:, space.reference]
    middle = np.median(space.filled(theirs)[:, space.reference])
    brightest, faintest = np.quantile(known, USUAL_RANGE)
    if not brightest - 1 < middle < faintest + 0.3:
        text = (
            f"The catalogue is far {'brighter' if middle < brightest else 'fainter'} than the one "
            "that the model was calibrated for, as if its fluxes were in another unit."
        )
        return [Check("unit", Grade.SERIOUS, f"{text} {advice.format('--zero-point')}")]
    if not (band := suspect_band(offsets := band_offsets(ours, theirs, sample.bands))):
        return []
    offset = offsets[band].offset
    text = (
        f"Band {band} is about {abs(offset):.2f} mag {'fainter' if offset > 0 else 'brighter'} "
        "than in the catalogue that the model was calibrated for, as if its zero point differed."
    )
    grade = grade_of(abs(offset), 0, 0, SERIOUS_OFFSET)
    return [Check("offsets", grade, f"{text} {advice.format('--offsets')}")]
