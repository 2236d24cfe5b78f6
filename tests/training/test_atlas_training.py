"""Models with the atlas, on simulations whose zero points, filters and selection are known."""

import logging
from dataclasses import replace

import numpy as np
import pytest

import photoz
from photoz.cli import main
from photoz.model import distillation
from photoz.training.with_atlas import trust

QUICK = {"members": "forest,atlas", "folds": 2, "filters": "decam"}


def blind(catalog):
    return replace(catalog, redshift=None, stellar=None)


def shifted(catalog, **magnitudes):
    factors = np.float32([10 ** (-0.4 * magnitudes.get(band, 0)) for band in catalog.bands])
    return replace(catalog, flux=catalog.flux * factors, flux_error=catalog.flux_error * factors)


def errors(pdfs, catalog):
    return (pdfs["zbest"] - catalog.redshift) / (1 + catalog.redshift)


def covered(pdfs, catalog):
    return np.mean((pdfs["zlo68"] < catalog.redshift) & (catalog.redshift < pdfs["zhi68"]))


@pytest.fixture(scope="module")
def alone(catalogs, tmp_path_factory):
    path = tmp_path_factory.mktemp("alone") / "model.h5"
    photoz.train(target=shifted(catalogs[1], g=0.08), filters="decam").save(path)
    return photoz.load_model(path)


def test_with_no_spectra_the_offsets_are_found_and_the_pdfs_are_calibrated(alone, catalogs):
    pdfs = alone.predict(shifted(catalogs[1], g=0.08))
    offset, error = alone.atlas.offsets()["g"]
    assert offset == pytest.approx(0.08, abs=3 * error) and error < 0.015
    assert f"g {offset:+.3f}" in alone.describe()
    assert abs(np.median(errors(pdfs, catalogs[1]))) < 0.006
    assert covered(pdfs, catalogs[1]) == pytest.approx(0.68, abs=0.05)
    assert np.isnan(pdfs["q_nn"]).all() and (pdfs["flags"] & 16 > 0).mean() < 0.01


def test_a_galaxy_that_no_type_fits_is_flagged_and_gets_a_wide_pdf(alone, catalogs):
    bright = catalogs[1][np.argsort(-catalogs[1]["flux_i"])[:100]]
    usual, wild = (alone.predict(x) for x in (bright, shifted(bright, r=-2, z=2)))
    assert (wild["flags"] & 4 > 0).all() and not (usual["flags"] & 4).any()
    assert np.median(wild["zstd"] / usual["zstd"]) > 2


@pytest.mark.parametrize(
    ("change", "message"),
    [({"i": 0.15}, "Band i is about"), (dict.fromkeys("grizy", 7.5), "another unit")],
)
def test_a_catalogue_unlike_the_models_own_is_doubted(alone, catalogs, caplog, change, message):
    with caplog.at_level(logging.WARNING):
        alone.predict(own := shifted(catalogs[1], g=0.08))
        assert not caplog.text
        alone.predict(shifted(own, **change))
    assert message in caplog.text


def test_the_shortcut_copies_the_atlas_and_leaves_strange_rows_to_it(alone, catalogs, monkeypatch):
    monkeypatch.setattr(distillation, "SHORTCUT_BLOCKS", 25)
    target = shifted(catalogs[1], g=0.08)
    quick = alone.distil(target)
    assert quick.record["distillation"]["share"] > 0.8
    ours, theirs = quick.predict(target), alone.predict(target)
    assert 0 < np.median(np.abs(ours["zmedian"] - theirs["zmedian"]) / theirs["zstd"]) < 0.1
    strange = shifted(target[:50], r=-2, z=2)
    np.testing.assert_array_equal(quick.predict(strange)["zbest"], alone.predict(strange)["zbest"])
    np.testing.assert_array_equal(quick.predict(target[7:99])["zbest"], ours["zbest"][7:99])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "filters='decam', or whichever is right of .*hsc"),
        ({"filters": "decam", "target_filters": "decam"}, "given twice"),
        ({"filters": "decam", "members": "knn"}, "only the atlas"),
        ({"filters": "decam", "quantity": "redshift"}, "needs a training set"),
    ],
)
def test_what_a_model_with_no_spectra_cannot_do_is_refused(catalog_files, options, message):
    with pytest.raises(photoz.InputError, match=message):
        photoz.train(target=catalog_files[1], **options)


def test_swapped_bands_are_refused_by_name(catalogs):
    order = [0, 2, 1, 3, 4]
    target = catalogs[1]
    target = replace(target, flux=target.flux[:, order], flux_error=target.flux_error[:, order])
    with pytest.raises(photoz.InputError, match="r and i seem to be swapped"):
        photoz.train(target=target, filters="decam")


def test_a_config_with_no_training_set_runs(catalog_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--filters", "decam", "--cut", "id % 2 == 0"]
    assert main(["init", str(catalog_files[1]), *options]) == 0
    assert main(["run", "photoz.toml"]) == 0
    assert len(photoz.read_pdfs("output/pdfs.hdf5")) == 1000
    assert "allows for" in (tmp_path / "output/report/report.html").read_text()


def test_one_spectrum_is_enough(catalogs):
    model = photoz.train(catalogs[0][:1], blind(catalogs[1][:500]), filters="decam")
    assert covered(model.predict(catalogs[1]), catalogs[1]) == pytest.approx(0.68, abs=0.07)


def test_the_instrument_is_guessed_and_matched_spectra_are_trusted(model):
    assert {each.instrument for each in model.atlas.filters} == {"decam"}
    assert not model.zero_points.offsets.any()
    assert model.predictor.pooling.trust.mean() > 0.6


def test_a_zero_point_is_corrected(catalogs):
    target = shifted(catalogs[1], r=0.06)
    model = photoz.train(catalogs[0], blind(target), **QUICK)
    np.testing.assert_allclose(model.zero_points.offsets, [0, -0.06, 0, 0, 0], atol=0.015)
    assert abs(np.median(errors(model.predict(target), target))) < 0.005
    assert (model.predict(catalogs[0])["flags"] & 8 > 0).all()


def test_spectra_that_lack_some_redshifts_give_way_to_the_atlas(catalogs):
    training, target = catalogs
    training = training[(training.redshift < 0.3) | (training.redshift > 0.55)]
    model = photoz.train(training, blind(target), **QUICK)
    missed = target[(target.redshift > 0.35) & (target.redshift < 0.5)]
    opinions = {
        name: np.log(shapes.pdf(missed.redshift[:, None]) + 1e-3).mean()
        for name, shapes in model.opinions(missed).items()
    }
    assert opinions["model"] > opinions["atlas"] - 0.15 > opinions["members"] + 0.5


def test_stacks_tell_a_selection_in_redshift_from_one_in_brightness(model, catalogs):
    def mismatch(spectra):
        batches = model._batch(catalogs[1][::2]), model._batch(spectra)
        edges = np.quantile(batches[0].brightness, [0.25, 0.5, 0.75])
        distances, counts = trust._mismatch(*batches, edges, model.predictor.grid)
        return np.average(distances, weights=counts)

    others = catalogs[1][1::2]
    brighter = others.flux[:, 2] > np.median(others.flux[:, 2])
    assert abs(mismatch(others)) < trust.UNFAIR > abs(mismatch(others[brighter]))
    assert mismatch(others[others.redshift > 0.5]) > 5 * trust.UNFAIR


def test_another_cameras_spectra_are_moved_and_its_catalogue_is_refused():
    theirs = photoz.simulate(train=1500, target=1, filters="sdss")[0]
    ours = photoz.simulate(train=1, target=1500, filters="hsc", seed=1)[1]
    bands = {"bands": "g,r,i,z", "members": "linear", "folds": 2}
    model = photoz.train(theirs, ours, filters="sdss", target_filters="hsc", **bands)
    assert {each.instrument for each in model.needs.filters} == {"hsc"}
    # Unmoved, the two would differ by a colour term of about 0.1 in g - r, and in i - z.
    assert np.abs(model.zero_points.offsets).max() < 0.03
    with pytest.raises(photoz.InputError, match="but the model is for"):
        model.predict(theirs, filters="sdss")
    assert len(model.predict(theirs, filters="sdss", allow="filters")) == 1500
