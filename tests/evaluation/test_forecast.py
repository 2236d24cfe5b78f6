import shutil

import numpy as np
import pytest

import photoz
from photoz.core.errors import InputError
from photoz.core.tables import take_rows
from photoz.evaluation.forecast.stand_ins import forecast_rows
from photoz.evaluation.scoring.metrics import headline_metrics
from photoz.evaluation.scoring.scores import score_rows
from photoz.pdfs.pdfs import PDFs


@pytest.fixture(scope="module")
def report(pdf_file, catalog_files):
    return photoz.evaluate(pdf_file, catalog_files[1])


def test_the_forecast_foretells_the_measurement_better_than_the_bare_training_set(report, model):
    measured, forecast = report.metrics["sigma68"], report.metrics["forecast"]["sigma68"]
    columns = model.training.columns
    dz = (columns["zbest"] - columns["redshift"]) / (1 + columns["redshift"])
    unweighted = np.ptp(np.percentile(dz, [15.87, 84.13])) / 2
    assert forecast == pytest.approx(measured, rel=0.2)
    assert abs(forecast - measured) < abs(unweighted - measured)


def test_without_truth_the_figures_stand_only_under_forecast(report, pdf_file):
    metrics = photoz.evaluate(pdf_file).metrics
    assert "sigma68" not in metrics
    assert metrics["forecast"] == report.metrics["forecast"]
    assert set(metrics["forecast"]["binned"]) == {"redshift", "zbest", "magnitude", "q_nn"}
    assert metrics["members"]["linear"]["nll"] > metrics["forecast"]["nll"]


def test_the_forecast_describes_the_galaxies_beyond_the_spectra_too(simulated):
    training, target = simulated
    bright = take_rows(training, training["mag_i"] < 21.3)
    model = photoz.train(bright, target, members="network,atlas", folds=2, filters="decam")
    metrics = photoz.evaluate(model.predict(target), target).metrics
    forecast, spectra = metrics["forecast"], metrics["training"]["scores"]
    assert forecast["from_pdfs"] > metrics["training"]["uncovered"] > 0.4
    assert spectra["sigma68"] < 0.7 * metrics["sigma68"]
    assert forecast["sigma68"] == pytest.approx(metrics["sigma68"], rel=0.25)
    assert forecast["pit_ks"] == pytest.approx(spectra["pit_ks"], abs=0.005)


def test_honest_pdfs_forecast_their_own_scores(known, atlas_pdfs):
    pdfs, truth = known
    pdfs = PDFs(pdfs.shapes, pdfs.columns | {"selection_weight": np.ones(len(pdfs))})
    pdfs["asinh_mag_i"] = pdfs["lensing"]
    drawn = headline_metrics(score_rows(forecast_rows(atlas_pdfs.model, None, pdfs))[0])
    measured = photoz.evaluate(pdfs, truth).metrics
    for name in ("sigma68", "outlier_fraction", "nll", "crps", "cde_loss"):
        assert drawn[name] == pytest.approx(measured[name], abs=3 * measured["errors"][name])
    assert np.isnan(drawn["pit_ks"])


def test_a_cut_applies_to_the_training_set_as_far_as_it_can(pdfs):
    tiled = PDFs(pdfs.shapes, pdfs.columns | {"tile": np.arange(len(pdfs)) % 2}, pdfs.provenance)
    report = photoz.evaluate(tiled, cut="tile == 1 and zstd < 0.1")
    assert 0.09 < report.scores["zstd"].max() < 0.1


def test_training_galaxies_are_not_scored(model, simulated):
    training, target = simulated
    both = {name: np.concatenate([training[name][:300], target[name][:200]]) for name in target}
    both["id"] = np.arange(500)
    metrics = photoz.evaluate(model.predict(both), both).metrics
    assert (metrics["left_out"]["training"], metrics["count"]) == (300, 200)


def test_a_model_is_found_beside_its_pdfs_but_never_used_if_changed(
    model_file, simulated, tmp_path
):
    before, after = tmp_path / "before", tmp_path / "after"
    before.mkdir()
    shutil.copy(model_file, before / "model.h5")
    photoz.load_model(before / "model.h5").predict(simulated[1]).save(before / "pdfs.hdf5")
    before.rename(after)
    assert "forecast" in photoz.evaluate(after / "pdfs.hdf5").metrics

    after.rename(before)
    few = {name: column[:300] for name, column in simulated[0].items()}
    photoz.train(few, atlas="none", members=("knn",)).save(before / "model.h5")
    report = photoz.evaluate(before / "pdfs.hdf5")
    assert "forecast" not in report.metrics
    assert "has changed" in report.warnings[0]
    assert photoz.nz(before / "pdfs.hdf5").direct is None
    with pytest.raises(InputError, match="checksum"):
        photoz.evaluate(before / "pdfs.hdf5", model=before / "model.h5")
    assert "forecast" in photoz.evaluate(before / "pdfs.hdf5", model=model_file).metrics


def test_more_spectra_help_and_a_band_of_noise_does_not_matter(simulated, tmp_path):
    training = simulated[0] | {"mag_y": np.random.default_rng(0).normal(22, 0.01, 1500)}
    model = photoz.train(training, atlas="none", members=("forest",), folds=3)
    report = photoz.evaluate(model.predict(training), learning_curve=True, importance=True)
    curve, importance = report.metrics["learning_curve"], report.metrics["band_importance"]
    assert [point["spectra"] for point in curve] == [300, 600, 1200]
    assert curve[0]["nll"] > curve[-1]["nll"]
    assert min(importance, key=lambda band: importance[band]["nll"]) == "y"
    report.save(tmp_path)
    assert {"learning_curve", "importance"} < {path.stem for path in tmp_path.glob("figures/*.pdf")}
