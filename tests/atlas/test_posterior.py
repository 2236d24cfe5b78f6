"""On objects that are drawn from the atlas, its probabilities must be the true ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.stats import kstest

from photoz.atlas.learning.samples import sized_up
from photoz.atlas.population import GALAXY, QUASAR, STAR, shipped_atlas
from photoz.atlas.posterior import posterior
from photoz.atlas.view import see
from tests.atlas.skies import DES, SIXTY, TWO, WIDE, observed


def weigh(sample):
    return posterior(see(shipped_atlas(), sample.filters), sample.flux, sample.error)


def pit_distance(found, truth, kind="galaxy"):
    below = cumulative_trapezoid(getattr(found, kind), found.redshifts, initial=0)
    np.testing.assert_allclose(below[:, -1], 1, atol=1e-3)
    pit = [np.interp(z, found.redshifts, row) for z, row in zip(truth, below, strict=True)]
    return kstest(pit, "uniform").statistic


def log_density(found, truth):
    pairs = zip(truth, found.galaxy, strict=True)
    return np.mean([np.log(np.interp(z, found.redshifts, row) + 1e-3) for z, row in pairs])


def test_pdfs_are_calibrated_in_2_to_60_bands_and_sharpen_with_each():
    samples = [observed(filters, 1000) for filters in (TWO, DES, SIXTY)]
    results = [(weigh(each), each.redshift) for each in samples]
    # In 60 bands a PDF is hardly wider than a step of the grid, and errs on the wide side.
    np.testing.assert_array_less([pit_distance(*each) for each in results], [0.05, 0.05, 0.1])
    assert np.diff([log_density(*each) for each in results]).min() > 0.5
    assert max(found.unfitted.mean() for found, _ in results) < 0.01


def test_pdfs_stay_calibrated_with_negative_fluxes_and_missing_bands():
    sample = observed(WIDE, 1000, limits=(22, 24), depth=[22, 23, 24.5, 25, 23, 21, 21, 21])
    sample.flux[np.random.default_rng(0).random(sample.flux.shape) < 0.25] = np.nan
    assert (sample.flux < 0).any(axis=1).mean() > 0.1
    assert pit_distance(weigh(sample), sample.redshift) < 0.06


def test_a_non_detection_says_more_than_a_missing_band():
    sample = observed(DES, 4000, limits=(23.5, 24.5), depth=24.5)
    faint = sample.flux[:, 0] < 2 * sample.error[:, 0]
    sample.flux[faint, 0], sample.error[faint, 0] = 0, np.nan
    view, dropouts = sized_up(see(shipped_atlas(), DES), sample), sample.take(faint)
    undetected, unobserved = (
        log_density(posterior(view, flux, dropouts.error), dropouts.redshift)
        for flux in (dropouts.flux, dropouts.flux * [np.nan, 1, 1, 1, 1])
    )
    assert faint.sum() > 100 and undetected > unobserved + 0.1


def test_a_missing_band_is_as_if_the_survey_had_none():
    sample = observed(DES, 50)
    fewer = replace(sample, filters=DES[1:], flux=sample.flux[:, 1:], error=sample.error[:, 1:])
    sample.flux[:, 0] = np.nan
    np.testing.assert_allclose(weigh(sample).galaxy, weigh(fewer).galaxy, rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("kind", [GALAXY, QUASAR, STAR])
def test_each_class_is_known_in_good_photometry(kind):
    sample = observed(WIDE, 400, limits=(18, 20), kind=kind)
    found = weigh(sample)
    assert (found.classes.argmax(axis=1) == kind).mean() > 0.8
    if kind == QUASAR:
        assert pit_distance(found, sample.redshift, "quasar") < 0.1


def test_an_object_that_no_type_fits_gets_a_wide_pdf():
    sample = observed(DES, 50, limits=(19, 20))
    usual, odd = weigh(sample), weigh(replace(sample, flux=sample.flux * [1, 10, 1, 10, 1]))
    assert odd.unfitted.all() and not usual.unfitted.any()
    assert log_density(odd, sample.redshift) > 0  # as the prior at that brightness gives


def test_any_numbers_give_finite_answers_that_depend_on_no_other_row():
    values = np.array([0, -1e30, 1e30, 1e-30, 5, -5, np.nan, np.inf], np.float32)
    flux, error = np.random.default_rng(0).choice(values, (2, 300, 5))
    view = see(shipped_atlas(), DES)
    found, some = posterior(view, flux, error), posterior(view, flux[::-7], error[::-7])
    for name in ("galaxy", "quasar", "classes"):
        assert np.isfinite(getattr(found, name)).all()
        np.testing.assert_array_equal(getattr(found, name)[::-7], getattr(some, name))
