"""`photoz.rest_frame` and `Model.plot_sed`."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Planck18
from matplotlib.figure import Figure

import photoz
from photoz import InputError
from photoz.atlas.likelihood import FLUX, VARIANCE
from photoz.atlas.passbands import named_filters
from photoz.atlas.population import GALAXY_TYPES, NODES, REDSHIFTS, STAR_NODE, shipped_atlas
from photoz.atlas.projection import project, responses
from photoz.atlas.restframe import rest_magnitudes
from photoz.atlas.view import see
from photoz.filters.curves import Filter
from tests.atlas.skies import DES

SDSS = named_filters("sdss")


@pytest.fixture(scope="module")
def target(simulated):
    return photoz.read_catalog(simulated.target, filters="decam")[:400]


@pytest.fixture(scope="module")
def alone(target):
    """A model that is the atlas alone."""
    return photoz.train(target=target)


def test_errors_are_the_scatter_about_the_truth():
    rng, node, view = np.random.default_rng(0), 70, see(shipped_atlas(), DES)
    at_rest = project(shipped_atlas(), responses(SDSS)[[STAR_NODE] * NODES])[0]
    rows = view.colourless(np.array([view.reference]), np.log([1e4]))
    chances = np.exp(view.expect(rows, np.array([node]))[0][0, :GALAXY_TYPES].astype(float))
    types = rng.choice(GALAXY_TYPES, 1000, p=chances / chances.sum())
    table = np.moveaxis(np.concatenate([view.table, at_rest], axis=1)[node], 2, 0)[types]
    logs = np.einsum("rbk,rk->rb", table[:, :, FLUX + 1 : VARIANCE], rng.normal(size=(1000, 4)))
    logs += rng.normal(np.log(table[:, :, FLUX]), np.sqrt(table[:, :, VARIANCE]))
    flux, rest = np.hsplit(1e4 * np.exp(logs - logs[:, [view.reference]]), 2)
    flux, error, z = rng.normal(flux, 300), np.full(flux.shape, 300), np.full(1000, REDSHIFTS[node])
    truth = 31.4 - 2.5 * np.log10(rest / (1 + z[:, None]))
    values, errors = rest_magnitudes(shipped_atlas(), view, DES, flux, error, z, SDSS)
    pulls = (values - np.c_[truth, -np.diff(truth)]) / errors
    assert np.abs(np.median(pulls, axis=0)).max() < 0.2
    assert pulls.std(axis=0) == pytest.approx(0.9, abs=0.25)


@pytest.mark.parametrize("offset", [0, 0.1])
def test_a_band_that_is_redshifted_onto_an_observed_one_needs_no_k_correction(target, offset):
    wavelength, throughput = DES[2].throughput()
    curve = zip(wavelength / 1.6, throughput, strict=True)
    blue = Filter("blue", curve="mine", wavelength=DES[2].wavelength / 1.6, samples=tuple(curve))
    near = target[np.abs(target.redshift - 0.6) < 0.05]
    view = replace(see(shipped_atlas(), DES), offsets=offset * np.linspace(0, 1, 5))
    photometry = near.flux, near.flux_error, np.full(len(near), 0.6)
    found = rest_magnitudes(shipped_atlas(), view, DES, *photometry, [blue])[0][:, 0]
    assert np.median(found - near["mag_i"]) == pytest.approx(2.5 * np.log10(1.6), abs=0.015)


def test_a_catalogue_alone_gives_magnitudes_in_any_cosmology(target):
    other, some = FlatLambdaCDM(100, 0.3), target[:19]
    usual, scaled = (
        photoz.rest_frame(None, some, "bessell", bands="B,V", cosmology=x)
        for x in ("Planck18", other)
    )
    assert " ".join(usual.colnames) == (
        "id redshift abs_mag_b abs_magerr_b abs_mag_v abs_magerr_v colour_b_v colourerr_b_v"
    )
    change = (Planck18.distmod(some.redshift) - other.distmod(some.redshift)).value
    np.testing.assert_allclose(scaled["abs_mag_b"] - usual["abs_mag_b"], change, atol=1e-3)
    np.testing.assert_allclose(
        usual["colour_b_v"], usual["abs_mag_b"] - usual["abs_mag_v"], atol=1e-5
    )
    assert (
        -22 < np.median(usual["abs_mag_v"]) < -19.5 and 0.3 < np.median(usual["colour_b_v"]) < 0.8
    )


def test_at_zbest_the_errors_hold_those_of_the_redshift(alone, target):
    pdfs = alone.predict(target)
    found, exact = (photoz.rest_frame(pdfs, target, redshift=z) for z in (None, "redshift"))
    np.testing.assert_array_equal(found["redshift"], pdfs["zbest"])
    within = np.abs(found["abs_mag_r"] - exact["abs_mag_r"]) < found["abs_magerr_r"]
    assert within.mean() == pytest.approx(0.7, abs=0.08)


def test_pdfs_are_joined_by_id_and_must_be_of_the_catalogue(alone, target, tmp_path):
    alone.save(tmp_path / "model.h5")
    pdfs = alone.predict(target)
    pdfs[np.arange(398, 0, -2)].save(tmp_path / "pdfs.hdf5")
    whole, part = (photoz.rest_frame(each, target[:300]) for each in (pdfs, tmp_path / "pdfs.hdf5"))
    np.testing.assert_array_equal(part["id"], target.ids[2:300:2])
    np.testing.assert_allclose(part["abs_mag_g"], whole["abs_mag_g"][2::2], atol=1e-3)
    with pytest.raises(InputError, match="other magnitudes"):
        photoz.rest_frame(pdfs, replace(target[::-1], ids=target.ids))
    with pytest.raises(InputError, match="no id in common"):
        photoz.rest_frame(pdfs[:5], target[5:])


def test_a_row_with_no_flux_or_no_redshift_in_range_has_nan(alone, target):
    some = replace(target[:6], flux=target.flux[:6] * np.r_[1, 1, 1, 1, np.nan, 1][:, None])
    found = photoz.rest_frame(None, some, model=alone, redshift=[np.nan, 0, -1, 13, 0.5, 0.5])
    for name in found.colnames[2:]:
        assert np.isfinite(found[name]).tolist() == [False] * 5 + [True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_filters": None}, "target_filters='decam'"),
        ({"filters": "wise", "bands": "w4"}, "band w4"),
        ({"cosmology": "Planck"}, "Planck18"),
        ({"redshift": [0.5, 0.6]}, "each of the 19"),
        ({"redshift": "none"}, "no redshifts"),
    ],
)
def test_bad_options_are_refused(simulated, options, message):
    few = {name: column[:19] for name, column in simulated.target.items()}
    with pytest.raises(InputError, match=message):
        photoz.rest_frame(None, few, **{"target_filters": "decam"} | options)


def test_the_drawn_spectrum_passes_through_the_photometry(alone, target):
    row = int(target["mag_i"].argmin())
    ax = alone.plot_sed(target, row, ax=Figure().subplots())
    (wavelength, spectrum), (_, expected), (_, measured) = (x.get_data() for x in ax.lines[:3])
    np.testing.assert_allclose(measured, target.flux[row] / 1e3)
    through = [
        np.average(spectrum, weights=np.interp(1e4 * wavelength, *x.throughput(), 0, 0))
        for x in DES
    ]
    np.testing.assert_allclose([through, expected], [measured] * 2, rtol=0.05)
    assert f"z = {alone.predict(target)['zbest'][row]:.3f}" in ax.lines[0].get_label()


def test_what_has_no_spectrum_is_refused(alone, target):
    with pytest.raises(InputError, match="no row 400"):
        alone.plot_sed(target, 400)
    with pytest.raises(InputError, match="from 0 to 12"):
        alone.plot_sed(target, z=20)
    with pytest.raises(InputError, match="no atlas"):
        photoz.train(target, atlas="none", members="linear", folds=2).plot_sed(target)
