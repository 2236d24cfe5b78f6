"""Bringing the atlas to the survey that a model is for, with or without spectra."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from photoz.atlas.learning.samples import Sample
from photoz.atlas.learning.selfcal import calibrate
from photoz.atlas.population import Atlas
from photoz.atlas.view import View, unusable
from photoz.catalog.catalog import Catalog
from photoz.catalog.needs import Needs, check_match
from photoz.core.errors import InputError
from photoz.core.progress import log
from photoz.estimators.survey_atlas import SurveyAtlas
from photoz.features.zero_points import ZeroPoints
from photoz.interface.options import ATLAS, ReadOptions
from photoz.model.distillation import learn_shortcut
from photoz.model.model import Model
from photoz.training.with_atlas.alignment import (
    SMALL,
    find_zero_points,
    named,
    on_targets_zero_points,
    through_filters,
)
from photoz.training.with_atlas.atlas_choice import guess_filters, misfit, mostly_known

# A smaller target is quick to predict anyway, and with more bands a network is a poor copy.
FEWEST_FOR_SHORTCUT, MOST_BANDS_FOR_SHORTCUT = 5000, 9
MOST_DIVERGENCE = 0.02  # nats
WEIGHT_AS_INPUT = 0.5  # of an atlas that is no member
FEWEST_FOR_ZERO_POINTS = 100


class Tuned(NamedTuple):
    """What the atlas makes of a training set and its target.

    Attributes:
        training: The training set, moved onto the target's filters and zero points.
        atlas: The atlas for the target; None if it does not apply, like the next two.
        spectra_view: The same with the spectra's own offsets and selection, if it learnt any.
        zero_points: How the two catalogues' zero points differed, if that could be measured.
    """

    training: Catalog
    atlas: SurveyAtlas | None = None
    spectra_view: View | None = None
    zero_points: ZeroPoints | None = None


def self_calibrated(atlas: Atlas, target: Catalog) -> SurveyAtlas:
    """The atlas, calibrated on a target's photometry alone.

    Raises:
        InputError: If the photometry does not fit it.
    """
    _refuse_misfit(atlas, target, _photometry(target), "")
    return _calibrated(atlas, _photometry(target), None)[0]


def tune(
    atlas: Atlas | None, training: Catalog, spectra: np.ndarray, target: Catalog | None
) -> Tuned:
    """Find the filters and zero points, tune the atlas to the spectra, and calibrate it.

    Args:
        atlas: The population, or None to do without.
        training: The whole training set, in the model's bands.
        spectra: A mask of its rows whose redshifts, or labels as stars, the atlas is to learn.
        target: A sample of the target, in the same bands.

    Raises:
        InputError: If the target is in other filters, to which the training set cannot be moved; or
            the training set fits the atlas, and the target does not.
    """
    if target:  # a filter that only one of the two names is taken for both
        pairs = zip(training.filters, target.filters, strict=True)
        training = named(training, [own if own.curve else other for own, other in pairs])
    tuned = atlas and _tuned(atlas, training, spectra, target)
    if not tuned and target:
        check_match(target.origin, target.bands, Needs.of(training))
    return tuned or Tuned(training)


def _tuned(
    atlas: Atlas, training: Catalog, spectra: np.ndarray, target: Catalog | None
) -> Tuned | None:
    def known(catalog: Catalog) -> Sample:
        return Sample.of(catalog[spectra]) if spectra.any() else _photometry(catalog)

    stated = (target or training).filters
    if spectra.any():
        training = named(training, guess_filters(atlas, known(training)))
    if not mostly_known(training.filters):
        log.info("The atlas is not used, as the bands' filters are not known: see --filters.")
        return None
    if fault := misfit(atlas, training, known(training)):
        log.warning("%s So the atlas is not used.", fault)
        return None
    filters = [own if own.curve else x for own, x in zip(stated, training.filters, strict=True)]
    if tuple(filters) != training.filters:
        if not spectra.any():
            return None
        log.info("Moving the training set into the target's filters.")
        training = through_filters(atlas, training, filters)
    sample, zero_points = _photometry(named(target or training, filters)), None
    if target:
        _refuse_misfit(atlas, target, sample, "target_")
        if min(len(training), len(target)) >= FEWEST_FOR_ZERO_POINTS:
            zero_points = find_zero_points(atlas, _photometry(training), sample)
            training = on_targets_zero_points(training, zero_points)
    if spectra.any() and (zero_points or not target):  # then the spectra's offsets hold for it
        sample = replace(sample, offset_error=SMALL)
    found = _calibrated(atlas, sample, known(training) if spectra.any() else None)
    # A guess is the atlas's own affair: the model refuses no catalogue because of it.
    return Tuned(named(training, stated), *found, zero_points)


def with_shortcut(model: Model, target: Catalog) -> Model:
    """A model whose atlas has a `Shortcut`, if the target is large enough and no harm is done.

    An error in ln(PDF) reaches the model's PDF times the atlas's weight, so the divergence goes as
    the square of that weight.
    """
    small = len(target) < FEWEST_FOR_SHORTCUT or len(target.bands) > MOST_BANDS_FOR_SHORTCUT
    if not model.atlas or small:
        return model
    quick, distances = learn_shortcut(model.atlas, model.space, target, model.settings.seed)
    model.record["shortcut"] = distances
    weight = model.record["stacking_weights"].get(ATLAS, WEIGHT_AS_INPUT)
    harmless = distances["divergence"] * weight**2 <= MOST_DIVERGENCE
    return replace(model, atlas=quick) if harmless else model


def _photometry(catalog: Catalog) -> Sample:
    return replace(Sample.of(catalog), redshift=None, classes=None)


def _refuse_misfit(atlas: Atlas, target: Catalog, sample: Sample, prefix: str) -> None:
    """`prefix` is that of the options by which the target is read."""
    if fault := misfit(atlas, target, sample):
        message = f"{fault} If the photometry is right, give --allow=misfit."
        raise InputError(ReadOptions(prefix=prefix).prefixed(message))


def _calibrated(
    atlas: Atlas, target: Sample, spectra: Sample | None
) -> tuple[SurveyAtlas, View | None]:
    for band, reason in unusable(target.filters).items():
        log.warning("Band %s is left out of the atlas, as %s.", band, reason)
    log.info("Calibrating the atlas on %s galaxies.", f"{len(target.flux):,}")
    found = calibrate(atlas, target, spectra)
    fitted = SurveyAtlas(found.atlas, tuple(target.filters), found.view, found.strangeness)
    return fitted, found.spectra_view
