from dataclasses import replace

import numpy as np
import pytest

from photoz import InputError
from photoz.atlas.learning.selfcal import calibrate, offsets_between
from photoz.atlas.population import STAR, shipped_atlas
from photoz.core.threads import limit_threads
from tests.atlas.skies import DES, observed

OFFSETS = np.array([0.08, -0.05, 0, 0.03, -0.1])


def centred(offsets):
    return offsets - offsets.mean()


@pytest.fixture(scope="module")
def view():
    return calibrate(shipped_atlas(), observed(DES, 1500, offsets=OFFSETS)).view


def test_known_offsets_are_found_from_photometry_alone_within_their_errors(view):
    assert view.colour_errors.max() < 0.015
    assert (np.abs(centred(view.offsets - OFFSETS)) < 3 * view.colour_errors).all()
    assert view.error_scales == pytest.approx(1, abs=0.15) and view.class_shares[0] > 0.98


def test_a_few_rows_give_larger_errors_that_are_as_true(view):
    pulls = []
    for seed in range(6):
        offsets = np.random.default_rng(seed).normal(0, 0.03, 5)
        few = calibrate(shipped_atlas(), observed(DES, 40, offsets=offsets, seed=seed)).view
        assert few.colour_errors.mean() > 2 * view.colour_errors.mean()
        pulls.append(centred(few.offsets - offsets) / few.colour_errors)
    assert 0.6 < np.std(pulls) < 1.4


def test_errors_that_are_too_small_and_a_share_of_stars_are_found():
    galaxies, stars = observed(DES, 700), observed(DES, 300, kind=STAR)
    flux, error = np.r_[galaxies.flux, stars.flux], np.r_[galaxies.error, stars.error] / 1.5
    mixed = replace(galaxies, flux=flux, error=error, redshift=None, classes=None)
    found = calibrate(shipped_atlas(), mixed).view
    assert found.class_shares[STAR] == pytest.approx(0.3, abs=0.05)
    assert found.error_scales.mean() == pytest.approx(1.5, abs=0.2)


def test_stars_that_are_few_and_only_faint_are_taken_for_galaxies():
    def share(count, limits):
        galaxies, stars = observed(DES, 700), observed(DES, count, kind=STAR, limits=limits)
        flux, error = np.r_[galaxies.flux, stars.flux], np.r_[galaxies.error, stars.error]
        mixed = replace(galaxies, flux=flux, error=error, redshift=None, classes=None)
        return calibrate(shipped_atlas(), mixed).view.class_shares[STAR]

    assert share(40, (22.6, 23)) < 0.02 < 0.035 < share(40, (20, 23))
    assert share(300, (22.6, 23)) == pytest.approx(0.3, abs=0.05)


def test_neither_threads_nor_the_targets_redshifts_matter():
    sample, views = observed(DES, 520), []
    for threads in (1, 3):
        sample = replace(sample, redshift=sample.redshift[::-1])
        with limit_threads(threads):
            views.append(calibrate(shipped_atlas(), sample).view)
    np.testing.assert_array_equal(views[0].offsets, views[1].offsets)
    np.testing.assert_array_equal(views[0].change, views[1].change)


def test_the_offsets_between_two_catalogues_are_found():
    pair = observed(DES, 800), observed(DES, 800, offsets=OFFSETS, seed=1)
    offsets, covariance = offsets_between(shipped_atlas(), *pair)
    errors = np.sqrt(np.diag(covariance))
    assert errors.max() < 0.03 and (np.abs(centred(offsets - OFFSETS)) < 2.5 * errors).all()


def test_a_sample_with_no_colours_is_refused():
    sample = observed(DES, 30)
    sample.flux[:, 1:] = np.nan
    with pytest.raises(InputError, match="two or more"):
        calibrate(shipped_atlas(), sample)
