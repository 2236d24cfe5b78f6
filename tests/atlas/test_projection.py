from dataclasses import replace

import numpy as np
import pytest
from speclite.filters import load_filter

from photoz import InputError
from photoz.atlas.likelihood import FLUX
from photoz.atlas.passbands import named_filters
from photoz.atlas.population import COLUMNS, KNOTS, REDSHIFTS, STAR_NODE, shipped_atlas
from photoz.atlas.projection import project, responses, transmission
from photoz.atlas.view import see, unusable
from photoz.filters.curves import Filter
from photoz.filters.resolve import resolve_filters
from tests.atlas.skies import DES

FILTERS = named_filters("galex,decam,2mass,wise", ["nuv", "u", "g", "z", "j", "w1"])


@pytest.mark.parametrize(
    ("kind", "node"), [(0, 10), (14, 90), (27, 150), (20, 185), (30, 160), (50, STAR_NODE)]
)
def test_fluxes_agree_with_speclites_own_integral(kind, node):
    atlas = replace(shipped_atlas(), evolution=0 * shipped_atlas().evolution)
    found = project(atlas, responses(FILTERS))[0][node, :, FLUX, kind % 32]

    redshift, observed = np.append(REDSHIFTS, 0)[node], np.geomspace(1000, 60_000, 40_000)
    rest, values = observed / (1 + redshift), np.exp(atlas.spectra[kind].astype(float))
    f_nu = np.interp(rest, KNOTS, values[: len(KNOTS)]) * transmission(rest, redshift)
    for line, flux in zip(COLUMNS[len(KNOTS) :], values[len(KNOTS) :], strict=True):
        f_nu += (
            flux * np.exp(-0.5 * (np.log(rest / line) / 5e-4) ** 2) / (5e-4 * np.sqrt(2 * np.pi))
        )
    expected = [
        curve.get_ab_maggies(f_nu / observed**2, observed)
        / curve.get_ab_maggies(observed**-2, observed)
        for curve in (load_filter(each.curve) for each in FILTERS)
    ]
    np.testing.assert_allclose(found, expected, rtol=0.01, atol=1e-3 * max(expected))


def test_the_forest_dims_the_light_below_lyman_alpha_and_ends_it_in_the_young_universe():
    rest = np.array([800.0, 1100, 1250])
    np.testing.assert_allclose(transmission(rest, 0.0), 1)
    # Inoue et al.'s depth for Lyman alpha, at the redshift where 1100 Å meets it.
    forest = np.exp(-2.354e-3 * (4 * 1100 / 1215.67) ** 3.7)
    np.testing.assert_allclose(transmission(rest, 3.0)[1:], [forest, 1])
    assert transmission(rest, 3.0)[0] < 0.4 and transmission(rest, 7.0)[:2].max() < 0.01


def test_bands_that_the_atlas_cannot_use_are_named_and_left_out():
    filters = (Filter("q"), *DES[:2], *resolve_filters("wise", ["w3"]))
    assert see(shipped_atlas(), filters).bands.tolist() == [1, 2]
    assert {band: why[:9] for band, why in unusable(filters).items()} == {
        "q": "it has no",
        "w3": "it lies a",
    }
    with pytest.raises(InputError, match="none of the bands"):
        see(shipped_atlas(), filters[:1])
    with pytest.raises(InputError, match="up to 64 bands"):
        see(shipped_atlas(), DES * 13)
