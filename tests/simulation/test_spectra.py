import numpy as np
import pytest
from speclite.filters import load_filter

from photoz.simulation.spectra import (
    REDSHIFTS,
    WAVELENGTH,
    band_fluxes,
    components,
    dust_transmission,
)

OLD, YOUNG, LINES = range(3)


def colour(blue, red):
    """For the two stellar components, on the grid of redshift and reddening."""
    first, second = (band_fluxes(f"decamDR1-{band}")[:LINES] for band in (blue, red))
    return -2.5 * np.log10(first / second)


@pytest.mark.parametrize("component", [OLD, YOUNG])
@pytest.mark.parametrize("step", [30, 300])
def test_colours_agree_with_speclites_own_integral(component, step):
    wavelength = WAVELENGTH * (1 + REDSHIFTS[step])
    f_lambda = components()[component] * dust_transmission()[10] / wavelength**2
    g, i = (load_filter(f"decamDR1-{band}").get_ab_magnitude(f_lambda, wavelength) for band in "gi")
    assert colour("g", "i")[component, step, 10] == pytest.approx(g - i, abs=0.002)


@pytest.mark.parametrize(("blue", "red", "edge"), [("g", "r", 5600), ("r", "i", 7100)])
def test_the_break_reddens_old_galaxies_as_it_crosses_from_one_filter_to_the_next(blue, red, edge):
    crossing = edge / 4000 - 1
    before, during = np.interp([crossing - 0.35, crossing], REDSHIFTS, colour(blue, red)[OLD, :, 0])
    assert during > before + 0.6


def test_dust_dims_and_reddens():
    young_g, young_i = (band_fluxes(f"decamDR1-{band}")[YOUNG, 100] for band in "gi")
    assert np.all(np.diff(young_i) < 0)
    assert np.all(np.diff(young_g / young_i) < 0)


def test_h_alpha_is_brightest_in_z_when_it_lies_in_that_filter():
    redshift = REDSHIFTS[band_fluxes("decamDR1-z")[LINES, :, 0].argmax()]
    assert 8500 < 6565 * (1 + redshift) < 10000
