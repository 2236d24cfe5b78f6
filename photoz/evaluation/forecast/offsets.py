"""The zero points of the target: what a model allows for, what is left, and what is uncertain."""

import numpy as np

from photoz.evaluation.pdf_columns import magnitudes
from photoz.features.locus import LEAST_ROWS, SERIOUS_OFFSET, Offset, band_offsets, suspect_band
from photoz.features.zero_points import list_offsets
from photoz.model.model import Model
from photoz.model.survey_sample import some_magnitudes
from photoz.pdfs.doubts import Check, Grade, grade_of
from photoz.pdfs.pdfs import PDFs

USUAL_ERROR = 0.01  # of a zero point that nothing has calibrated


def photometry_checks(model: Model | None, pdfs: PDFs) -> tuple[list[Check], dict[str, Offset]]:
    """Check the unit and zero points of some PDFs' galaxies against those that a model knows.

    Returns:
        The checks; and each band's offset from the training set, if that can be measured.
    """
    if not model:
        return [_offset_check({}, None)], {}
    seen = some_magnitudes(pdfs, model.bands)
    offsets = _from_training(model, seen)
    return [_offset_check(offsets, model), *model.doubts(seen)], offsets


def _from_training(model: Model, seen: np.ndarray) -> dict[str, Offset]:
    """Each band's offset between the training set and some magnitudes, (galaxies, bands)."""
    if not model.training:
        return {}
    return band_offsets(magnitudes(model.training.columns, model.bands), seen, model.bands)


def calibrated_offsets(model: Model | None) -> tuple[str, dict[str, tuple[float, float]]]:
    """The offsets that a model found in training, and allows for.

    Returns:
        What they are measured from, in words; and for each band the magnitudes by which the target
        is fainter than that, with their error. A model that found none gives no band.
    """
    if model and (found := model.zero_points):
        pairs = zip((0 - found.offsets).tolist(), np.sqrt(np.diag(found.covariance)), strict=True)
        return "the training set", dict(zip(model.bands, pairs, strict=True))
    return (
        "the atlas",
        model.atlas.offsets() if model and model.atlas and not model.training else {},
    )


def zero_point_covariance(model: Model, pdfs: PDFs) -> np.ndarray:
    """What is uncertain of the zero points of some PDFs' catalogue, in mag², (bands, bands).

    That is what the model's own calibration left, or else 0.01 mag in each band. If a band is off
    from the training set, or from the survey that a model with none was made for, its whole offset
    is added, as nothing corrects that.
    """
    covariance = USUAL_ERROR**2 * np.eye(len(model.bands))
    if model.zero_points:
        covariance = model.zero_points.covariance.copy()
    elif model.atlas and not model.training:
        view = model.atlas.view
        covariance[np.ix_(view.bands, view.bands)] = view.offset_covariance
    offsets = _from_training(model, seen := some_magnitudes(pdfs, model.bands))
    if model.sample and not model.training:
        offsets = band_offsets(model.space.magnitudes(model.sample), seen, model.bands)
    if band := suspect_band(offsets):
        covariance[(model.bands.index(band),) * 2] += offsets[band].offset ** 2
    return covariance


def _offset_check(offsets: dict[str, Offset], model: Model | None) -> Check:
    """The check of the zero points. However it ends, its text lists all that is known of them."""
    origin, allowed = calibrated_offsets(model)
    known = ""
    if any(offset for offset, _ in allowed.values()):
        known = f"Band offsets from {origin}, which the model allows for: {list_offsets(allowed)}. "
    if known and not (model and model.training):
        return Check("offsets", Grade.UNTESTED, f"{known}Only spectra could check them.")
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
