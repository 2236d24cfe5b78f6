"""Looking for a band whose zero point differs between the training set and the target."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from photoz.core.sampling import random_rows
from photoz.core.statistics import sigma68
from photoz.evaluation.pdf_columns import magnitude_names, magnitudes
from photoz.features.kdtree import build_tree, nearest
from photoz.features.zero_points import list_offsets
from photoz.model.model import Model
from photoz.pdfs.columns import Flag
from photoz.pdfs.doubts import Check, Grade, grade_of
from photoz.pdfs.pdfs import PDFs

NEIGHBOURS = 10
NEARBY_BANDS = 6  # that predict each one
BLOCKS, BLOCK_ROWS = 32, 128  # of the target
TRAINING_ROWS = 20_000
LEAST_ROWS = 200
# An offset is reported past all three: magnitudes, widths of the locus, and standard errors.
LEAST_OFFSET, LEAST_WIDTHS, LEAST_ERRORS = 0.02, 0.4, 5
SERIOUS_OFFSET = 0.1
USUAL_ERROR = 0.01  # of a zero point that nothing has calibrated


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


def measure_offsets(model: Model | None, pdfs: PDFs) -> dict[str, Offset]:
    """The offset of each band of the galaxies of some PDFs; none, if they cannot be measured.

    A cut on colour or on `zbest` moves galaxies off the locus as an offset would. So no cut applies
    here, and PDFs that are already a selection have no offsets. Only a few blocks of rows, spread
    through the file, are read.
    """
    if (
        not (model and model.training)
        or pdfs.provenance.get("is_selection")
        or len(pdfs) < LEAST_ROWS
    ):
        return {}
    starts = np.linspace(0, max(len(pdfs) - BLOCK_ROWS, 0), BLOCKS).astype(int)
    rows = np.unique(np.add.outer(starts, np.arange(min(BLOCK_ROWS, len(pdfs)))))
    sample = pdfs[rows].read_columns(["flags", *magnitude_names(pdfs)])
    galaxies = sample["flags"] & (Flag.NOT_GALAXY | Flag.NO_BAND).value == 0
    training, target = (magnitudes(x, model.bands) for x in (model.training.columns, sample))
    return band_offsets(training, target[galaxies], model.bands)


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


def calibrated_offsets(model: Model | None) -> tuple[str, dict[str, tuple[float, float]]]:
    """The offsets that a model found in training, and allows for.

    Returns:
        What they are measured from, in words; and for each band the magnitudes by which the target
        is fainter than that, with their error. A model that found none gives no band.
    """
    if model and (found := model.zero_points):
        pairs = zip((0 - found.offsets).tolist(), np.sqrt(np.diag(found.covariance)), strict=True)
        return "the training set", dict(zip(model.bands, pairs, strict=True))
    onto = model.atlas.offsets() if model and model.atlas and not model.training else {}
    return "the atlas", {band: (0 - offset, error) for band, (offset, error) in onto.items()}


def zero_point_covariance(model: Model, offsets: dict[str, Offset]) -> np.ndarray:
    """What is uncertain of the target's zero points, in mag², (bands, bands).

    That is what the model's own calibration left, or else 0.01 mag in each band. If a band is off
    by `measure_offsets` too, its whole offset is added, as nothing corrects that.
    """
    covariance = USUAL_ERROR**2 * np.eye(len(model.bands))
    if model.zero_points:
        covariance = model.zero_points.covariance.copy()
    elif model.atlas and not model.training:
        view = model.atlas.view
        covariance[np.ix_(view.bands, view.bands)] = view.offset_covariance
    if band := suspect_band(offsets):
        covariance[(model.bands.index(band),) * 2] += offsets[band].offset ** 2
    return covariance


def offset_check(offsets: dict[str, Offset], model: Model | None) -> Check:
    """The check of the zero points. However it ends, its text lists all that is known of them."""
    origin, allowed = calibrated_offsets(model)
    known = ""
    if any(offset for offset, _ in allowed.values()):
        known = f"Band offsets from {origin}, which the model allows for: {list_offsets(allowed)}. "
    if not offsets:
        text = (
            f"To look for {'any other' if known else 'band offsets'} takes the model's training "
            f"set, three bands, and the PDFs of {LEAST_ROWS} galaxies or more from which none were "
            "picked out."
        )
        return Check("offsets", Grade.UNTESTED, known + text)
    listed = ", ".join(f"{band} {each.offset:+.3f}" for band, each in offsets.items())
    listed = (
        f"{known}{'What remains' if known else 'Band offsets from the training set'}: {listed} mag."
    )
    if not (band := suspect_band(offsets)):
        limits = [each.limit for each in offsets.values()]
        text = f"One of {min(limits):.2f} to {max(limits):.2f} mag, by its band, would stand out."
        return Check("offsets", Grade.PASSED, f"{listed} {text}")
    offset = offsets[band].offset
    text = (
        f"Band {band} is about {abs(offset):.2f} mag {'fainter' if offset > 0 else 'brighter'} in "
        "the target than the training set leads one to expect. That biases the PDFs and widens "
        "the errors of n(z), and no forecast holds it: check zero points, dereddening, the kind of "
        "magnitude and any cut on colour."
    )
    return Check("offsets", grade_of(abs(offset), 0, 0, SERIOUS_OFFSET), f"{text} {listed}")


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
