from dataclasses import replace

import numpy as np
import pytest

from photoz.atlas.learning.diagnosis import diagnose, rank_filters
from photoz.atlas.passbands import named_filters
from photoz.atlas.population import QUASAR, STAR, shipped_atlas
from tests.atlas.skies import DES, TWO, WIDE, observed


def findings(sample):
    return diagnose(shipped_atlas(), replace(sample, redshift=None, classes=None))


@pytest.mark.parametrize(
    "options",
    [{"offsets": [0.2, -0.1, 0, 0.1, 0.3]}, {"kind": STAR}, {"kind": QUASAR}, {"filters": TWO}],
    ids=str,
)
def test_nothing_is_said_of_what_a_real_survey_may_hold(options):
    assert findings(observed(**{"filters": DES, "count": 100} | options)) == []


def test_swapped_bands_are_named():
    sample, order = observed(DES, 100), [0, 2, 1, 3, 4]
    (found,) = findings(replace(sample, flux=sample.flux[:, order], error=sample.error[:, order]))
    assert (found.cause, found.bands) == ("swapped", ("r", "i"))
    assert "r and i seem to be swapped" in found.message


def test_vega_magnitudes_are_named_with_the_offsets_that_mend_them():
    vega = [each.vega or 0 for each in WIDE]
    (found,) = findings(observed(WIDE, 100, limits=(18, 21), offsets=vega))
    assert (found.cause, found.bands) == ("vega", ("j", "h", "ks"))
    assert "--offsets j=0.89,h=1.36,ks=1.83" in found.message


def test_a_wrong_unit_of_all_the_bands_is_named():
    (found,) = findings(observed(DES, 100, offsets=7.5))
    assert found.cause == "unit" and found.magnitudes[0] == pytest.approx(7.5, abs=1.5)
    assert "--zero-point" in found.message


def test_a_wrong_unit_of_one_band_is_named():
    (found,) = findings(observed(DES, 100, offsets=[0, 0, 0, -2.5, 0]))
    assert (found.cause, found.bands) == ("offset", ("z",))
    assert found.magnitudes[0] == pytest.approx(-2.5, abs=0.15)


def test_with_redshifts_another_cameras_filters_are_named():
    right, wrong = (named_filters(camera, "ugriz") for camera in ("sdss", "decam"))
    sample = observed(right, 100, limits=(18, 21), depth=27)
    assert rank_filters(shipped_atlas(), sample, [wrong, right])[0][0] == 1
    (found,) = diagnose(shipped_atlas(), replace(sample, filters=wrong))
    assert found.cause == "filters" and "those of sdss" in found.message


def test_without_them_a_band_whose_filter_is_far_off_is_named():
    sample = observed(named_filters("decam,g=sdss.u", "grizy"), 100, limits=(18, 21))
    (found,) = findings(replace(sample, filters=DES))
    assert found.bands == ("g",) and "filter" in found.message


def test_a_band_of_noise_is_named():
    sample = observed(WIDE, 100, limits=(18, 21))
    sample.flux[:, 4] *= np.random.default_rng(0).lognormal(0, 1, 100)
    assert [(each.cause, each.bands) for each in findings(sample)] == [("scatter", ("z",))]
