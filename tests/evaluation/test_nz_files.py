"""nz-0.1.0.fits.gz is what that release wrote of simulated galaxies. Never rewrite it."""

import configparser
import io
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
import sacc
from astropy.io import fits

import photoz
from photoz import InputError
from photoz.cli import main
from photoz.evaluation.tomography.distributions import Distributions
from photoz.evaluation.tomography.likelihoods import cosmosis_files, prior_covariance, sacc_units

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def tomography(pdf_file, catalog_files):
    cut = "flags == 0 or 'é' == \"\\n\""
    return photoz.nz(pdf_file, [0.3, 0.6, 0.9, 1.2], cut=cut, truth=catalog_files[1])


def test_the_file_has_the_layout_of_des_two_point_files(tomography, tmp_path):
    tomography.save(tmp_path / "nz.fits")
    with fits.open(tmp_path / "nz.fits") as units:
        units.verify("exception")
        header, table = units[1].header, units[1].data
        assert (header["EXTNAME"], header["NZDATA"], header["NBIN"]) == ("NZ_SOURCE", True, 3)
        assert table.names == ["Z_LOW", "Z_MID", "Z_HIGH", "BIN1", "BIN2", "BIN3"]
        assert table["Z_LOW"][0] == 0
        np.testing.assert_array_equal(table["Z_LOW"][1:], table["Z_HIGH"][:-1])
        mass = table["BIN2"] * (table["Z_HIGH"] - table["Z_LOW"])
        assert mass.min() >= 0
        assert mass.sum() == pytest.approx(1)
        assert mass @ table["Z_MID"] == pytest.approx(tomography.best.mean[1])
        assert units["SUMMARY"].data["STACKED_MEAN"] == pytest.approx(tomography.stacked.mean)
        np.testing.assert_array_equal(units["SUMMARY"].data["MEAN"], tomography.best.mean)
        np.testing.assert_array_equal(
            units["SUMMARY"].data["MEAN_ERROR"], tomography.best.mean_error
        )
        np.testing.assert_array_equal(units["COV_DIRECT"].data, tomography.direct.covariance)
        budget = units["BUDGET"].data
        assert list(budget["TERM"]) == list(tomography.budget)
        whole = [np.linalg.norm(budget[f"BIN{number}"]) for number in (1, 2, 3)]
        assert whole == pytest.approx(units["SUMMARY"].data["MEAN_ERROR"], rel=0.01)


def test_an_input_is_never_overwritten(make_pdfs, tmp_path):
    make_pdfs(count=100)[0].save(path := tmp_path / "pdfs.fits")
    with pytest.raises(InputError, match="also an input"):
        photoz.nz(path, bins=2).save(path)


@pytest.mark.parametrize("name", ["nz.fits", "nz.fits.gz", "nz.sacc"])
def test_a_file_is_read_back_whole(tomography, tmp_path, name):
    tomography.save(tmp_path / name)
    found = photoz.read_nz(tmp_path / name)
    assert (found.checks, [*found.estimates]) == (tomography.checks, [*tomography.estimates])
    assert found.provenance == {key: x for key, x in tomography.provenance.items() if x}
    assert found.describe() == tomography.describe()
    for column, values in tomography.summary().items():
        np.testing.assert_allclose(found.summary()[column], values, rtol=1e-5, err_msg=column)
    np.testing.assert_array_equal(found.true.density, tomography.true.density)
    np.testing.assert_allclose(found.best.realisations, tomography.best.realisations, atol=1e-6)
    found.save(tmp_path / name)


@pytest.mark.parametrize(
    ("path", "methods", "warnings"),
    [
        (HERE / "nz-0.1.0.fits.gz", ["stacked", "direct"], 4),
        (HERE.parent / "outputs/release-0.1.0/nz.fits.gz", ["stacked"], 2),
    ],
)
def test_a_file_of_the_first_release_is_read_whole(path, methods, warnings, tmp_path):
    found, summary = photoz.read_nz(path), fits.getdata(path, "SUMMARY")
    assert list(found.estimates) == methods and "term by term" not in found.describe()
    np.testing.assert_array_equal(found.best.density[0], fits.getdata(path, "NZ_SOURCE")["BIN1"])
    for column in summary.names:
        np.testing.assert_allclose(found.summary()[column.lower()], summary[column], rtol=1e-5)
    assert len(found.warnings) == warnings and all(text[-1] == "." for text in found.warnings)
    assert "  " not in "".join(found.warnings) and found.provenance["pdfs"] == "pdfs.hdf5"
    found.save(tmp_path / "again.sacc")
    assert photoz.read_nz(tmp_path / "again.sacc").warnings == found.warnings


def test_a_truth_adds_a_figure_that_replaces_only_its_like(tomography, tmp_path):
    (figure := tmp_path / "nz.truth.png").write_bytes(b"mine")
    with pytest.raises(InputError, match="overwrite"):
        tomography.save(tmp_path / "nz.fits")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]
    tomography.save(tmp_path / "nz.fits", overwrite=True)
    tomography.save(tmp_path / "nz.fits.gz")
    assert matplotlib.image.imread(figure).std() > 0.05


def test_what_is_no_nz_file_is_refused(tomography, pdfs, tmp_path):
    pdfs[:5].save(tmp_path / "pdfs.fits")
    tomography.save(cut := tmp_path / "cut.fits")
    cut.write_bytes(cut.read_bytes()[:20_000])
    for name, message in {"no": "not exist", "pdfs": "not an n.z. file", "cut": "damaged"}.items():
        with pytest.raises(InputError, match=message):
            photoz.read_nz(tmp_path / f"{name}.fits")
    with pytest.raises(InputError, match=r"\.fits or \.sacc"):
        tomography.save(tmp_path / "nz.txt")


# Two Gaussian bins, whose realisations have shifts and stretches of this covariance.
ERRORS = np.array([0.01, 0.02, 0.05, 0.03])
CORRELATION = np.array([[1, 0.5, 0.6, 0], [0.5, 1, 0, -0.4], [0.6, 0, 1, 0], [0, -0.4, 0, 1]])


@pytest.fixture(scope="module")
def gaussians():
    draws = np.random.default_rng(0).normal(size=(400, 4))
    draws = draws @ np.linalg.inv(np.linalg.cholesky(np.cov(draws.T))).T
    draws = np.vstack([np.zeros(4), draws @ np.linalg.cholesky(CORRELATION).T * ERRORS])
    means, widths = (draws[:, :2] + [0.6, 1.1])[..., None], 0.1 * (1 + draws[:, 2:, None])
    density = np.exp(-(((np.arange(200) + 0.5) / 100 - means) ** 2) / (2 * widths**2))
    density /= 0.01 * density.sum(-1, keepdims=True)
    return Distributions(density[0], density[1:])


def test_the_priors_are_the_shifts_and_stretches_of_the_realisations(gaussians):
    expected = CORRELATION * np.outer(ERRORS, ERRORS)
    np.testing.assert_allclose(prior_covariance(gaussians), expected, atol=1e-7)


def test_the_cosmosis_text_names_each_parameter_in_the_order_of_the_covariance(gaussians):
    files = cosmosis_files(gaussians, "lens", "a\n[b].fits", ["two\nlines"])
    params, values, priors = (configparser.ConfigParser() for _ in range(3))
    for parser, text in zip((params, values, priors), files.values(), strict=False):
        parser.read_string(text)
    loader, mixer, stretcher, shifter = (params[name] for name in params.sections())
    assert (loader["nz_file"], loader["data_sets"]) == ("a [b].fits", "lens")
    section, names = shifter["bias_section"], ["bias_1", "bias_2", "width_1", "width_2"]
    assert mixer["output_parameters"].split() == [f"{section}/{name}" for name in names]
    assert (shifter["mode"], shifter["sample"], stretcher["bias_section"]) == (
        "additive",
        "nz_lens",
        section,
    )
    assert mixer["mean"] == "0.0 0.0 1.0 1.0"
    for each in mixer["uncorrelated_parameters"].split():
        drawn, name = each.split("/")
        assert (priors[drawn][name], values[drawn][name]) == ("gaussian 0.0 1.0", "-5.0 0.0 5.0")
    covariance = np.loadtxt(io.StringIO(files[mixer["covariance"]]))
    np.testing.assert_allclose(covariance, prior_covariance(gaussians), rtol=1e-8)


def test_saccs_uncertainty_has_its_order_and_its_sign(gaussians, tmp_path):
    sacc_units(gaussians, "lens").writeto(tmp_path / "nz.sacc")
    (found,) = sacc.Sacc.load_fits(str(tmp_path / "nz.sacc")).tracer_uncertainties.values()
    assert (found.tracer_names, found.mean.tolist()) == (["lens_0", "lens_1"], [0, 1, 0, 1])
    covariance = found.linear_transformation @ found.linear_transformation.T
    assert np.sqrt(np.diag(covariance)) == pytest.approx([0.01, 0.05, 0.02, 0.03], rel=1e-3)
    assert covariance[0, 1] == pytest.approx(-0.6 * 0.01 * 0.05, rel=1e-3)


def test_the_command_writes_what_sacc_reads_and_prints_the_priors(pdf_file, tmp_path, capsys):
    path = str(tmp_path / "lens.sacc")
    assert main(["nz", str(pdf_file), "--bins", "2", "--sample", "lens", "-o", path]) == 0
    best, tracers = photoz.read_nz(path).best, sacc.Sacc.load_fits(path).tracers
    assert list(tracers) == ["lens_0", "lens_1"]
    assert np.average(tracers["lens_1"].z, weights=tracers["lens_1"].nz) == pytest.approx(
        best.mean[1]
    )
    assert (
        f"[nz_lens_errors]\nbias_1 = gaussian 0.0 {best.mean_error[0]:.4g}"
        in capsys.readouterr().err
    )
    assert main(["info", path]) == 0
    assert "[load_nz_sacc_lens]" in capsys.readouterr().out
