"""Bringing the atlas to the survey that a model is for, with or without spectra."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from photoz.atlas import population
from photoz.atlas.learning.samples import Sample
from photoz.atlas.learning.selfcal import calibrate
from photoz.atlas.population import Atlas
from photoz.atlas.view import unusable
from photoz.catalog.catalog import CLASSES, GALAXY, Catalog
from photoz.core.errors import InputError
from photoz.core.progress import log
from photoz.estimators.survey_atlas import SurveyAtlas
from photoz.features.space import FeatureSpace
from photoz.filters.curves import Filter
from photoz.model.distillation import learn_shortcut
from photoz.training.atlas_choice import guess_filters, is_usable, misfit

# A smaller target is quick to predict anyway, and with more bands a network is a poor copy.
FEWEST_FOR_SHORTCUT, MOST_BANDS_FOR_SHORTCUT = 5000, 9
MOST_DIVERGENCE = 0.02  # nats


def as_sample(catalog: Catalog, filters: Sequence[Filter]) -> Sample:
    """A catalogue as the atlas learns from it. One with no class is taken for a galaxy."""
    codes = np.array([population.CLASSES.index(name) for name in CLASSES])
    classes = None if catalog.labels is None else codes[catalog.labels.clip(GALAXY)]
    return Sample(
        filters, catalog.flux, catalog.flux_error, catalog.redshift, catalog.weight, classes
    )


def self_calibrated(atlas: Atlas, target: Catalog) -> SurveyAtlas:
    """The atlas, calibrated on a target's photometry alone.

    Raises:
        InputError: If the photometry does not fit it.
    """
    sample = as_sample(replace(target, redshift=None, labels=None), target.filters)
    _refuse_misfit(atlas, target, sample)
    return _calibrated(atlas, sample, None)


def tuned(atlas: Atlas, spectra: Catalog, target: Catalog | None) -> SurveyAtlas | None:
    """The atlas, tuned to spectra and calibrated on the target; None if it does not suit them.

    Raises:
        InputError: If it suits the spectra, and the target's photometry does not fit it.
    """
    filters = guess_filters(atlas, as_sample(spectra, spectra.filters))
    if not is_usable(filters):
        log.info("The atlas is not used, as the bands' filters are not known: see --filters.")
        return None
    known = as_sample(spectra, filters)
    if fault := misfit(atlas, spectra, known):
        log.warning("%s So the atlas is not used.", fault)
        return None
    sample = as_sample(replace(target or spectra, redshift=None, labels=None), filters)
    if target:
        _refuse_misfit(atlas, target, sample)
    return _calibrated(atlas, sample, known)


def with_shortcut(
    atlas: SurveyAtlas, space: FeatureSpace, target: Catalog, seed: int
) -> SurveyAtlas:
    """The atlas with a `Shortcut`, if the target is large enough and that is a close copy."""
    if len(target) < FEWEST_FOR_SHORTCUT or len(target.bands) > MOST_BANDS_FOR_SHORTCUT:
        return atlas
    quick, distances = learn_shortcut(atlas, space, target, seed)
    log.debug("The atlas's shortcut: %s", distances)
    return quick if distances["divergence"] <= MOST_DIVERGENCE else atlas


def _refuse_misfit(atlas: Atlas, target: Catalog, sample: Sample) -> None:
    if fault := misfit(atlas, target, sample):
        raise InputError(f"{fault} If the photometry is right, give --allow=misfit.")


def _calibrated(atlas: Atlas, target: Sample, spectra: Sample | None) -> SurveyAtlas:
    for band, reason in unusable(target.filters).items():
        log.warning("Band %s is left out of the atlas, as %s.", band, reason)
    log.info("Calibrating the atlas on %s galaxies.", f"{len(target.flux):,}")
    found = calibrate(atlas, target, spectra)
    return SurveyAtlas(found.atlas, tuple(target.filters), found.view, found.strangeness)
