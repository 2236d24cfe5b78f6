"""One set of graded doubts, and no check passed that could not have failed."""

import logging

import numpy as np
import pandas as pd
import pytest

import photoz
from photoz.features.locus import band_offsets, suspect_band
from photoz.pdfs.columns import Flag
from photoz.pdfs.doubts import flag_checks


def grades(result):
    return {check.name: check.grade for check in result.checks}


def test_only_a_truth_clears_the_calibration(pdfs, simulated, make_pdfs):
    forecast, measured = photoz.evaluate(pdfs), photoz.evaluate(pdfs, simulated[1])
    assert forecast.metrics["forecast"]["pit_ks"] < 0.05
    assert grades(forecast)["calibration"] == grades(forecast)["nz_means"] == "untested"
    assert "Not checked" in forecast.describe() and "Band offsets" in forecast.describe()
    assert grades(measured)["forecast"] == "passed"
    assert grades(photoz.evaluate(*make_pdfs()))["calibration"] == "passed"


def test_a_truth_that_is_small_or_bright_clears_little(make_pdfs, pdfs, simulated):
    assert grades(photoz.evaluate(*make_pdfs(count=100)))["calibration"] == "untested"
    bright = photoz.evaluate(pdfs, simulated[1], truth_cut="mag_i < 22")
    assert grades(bright)["truth"] == "warning" and "is fainter" in "".join(bright.warnings)


def test_pdfs_that_are_too_wide_are_caught(make_pdfs):
    pdfs, truth = make_pdfs(form="mixture")
    pdfs.shapes.stds[:] *= 1.3
    assert grades(photoz.evaluate(pdfs, truth))["calibration"] == "warning"


@pytest.mark.parametrize(
    ("share", "grade"), [(0.01, "passed"), (0.03, "minor"), (0.1, "warning"), (0.3, "serious")]
)
def test_a_doubt_is_graded_by_its_size_in_the_worst_bin(share, grade):
    bins = [{Flag.OUTSIDE: 0.0}, {Flag.OUTSIDE: share}]
    coverage, stars = flag_checks({Flag.OUTSIDE: 0.005}, bins)
    assert (coverage.grade, stars.grade) == (grade, "untested")
    assert ("bin 2" in coverage.text) == (grade != "passed")


@pytest.fixture
def faulty(simulated, tmp_path):
    """A target with an offset in r, a tenth of it far too faint, and a tenth with no band."""
    frame, bands = pd.DataFrame(simulated[1]), [f"mag_{band}" for band in "grizy"]
    frame["mag_r"] += 0.2 * (frame["mag_r"] < 90)
    frame.loc[:199, bands] += 3 * (frame.loc[:199, bands] < 90)
    frame.loc[1800:, bands] = np.nan
    frame.drop(columns="redshift").to_parquet(tmp_path / "faulty.parquet")
    return tmp_path / "faulty.parquet"


def counts(caplog):
    said = [each.message for each in caplog.records if each.levelno == logging.WARNING]
    caplog.clear()
    return [sum(words in text for text in said) for words in ("Band r", "lie outside", "no PDF")]


def test_three_steps_raise_the_same_doubts_once_each(model_file, faulty, caplog):
    photoz.predict_files(model_file, faulty, output := faulty.with_name("pdfs.hdf5"))
    assert counts(caplog) == [1, 1, 1]
    report = photoz.evaluate(output)
    assert counts(caplog) == [1, 1, 1] and report.warnings[0].startswith("Band r")
    assert report.metrics["training"]["offset_band"] == "r"
    photoz.nz(output)
    assert counts(caplog) == [1, 1, 1]


def test_a_run_does_not_repeat_them_at_each_stage(model_file, faulty, caplog):
    config = faulty.with_name("run.toml")
    config.write_text(f"model = '{model_file}'\ntarget = '{faulty}'\n[nz]\nbins = 1\n")
    assert photoz.run(config)[-3:] == ["predict", "report", "nz"]
    assert counts(caplog) == [1, 1, 1]


def test_a_cut_on_colour_is_not_taken_for_an_offset(pdfs):
    blue = pdfs["asinh_mag_g"] - pdfs["asinh_mag_r"] < 0.8
    assert grades(photoz.nz(pdfs, bins=1, cut=blue))["offsets"] == "passed"
    assert grades(photoz.nz(pdfs[blue], bins=1))["offsets"] == "untested"


@pytest.mark.parametrize("band", [None, "g", "r", "i", "y"])
def test_a_band_offset_is_told_from_a_biased_selection(simulated, band):
    bands = tuple("grizy")
    training, target = (np.column_stack([table[f"mag_{b}"] for b in bands]) for table in simulated)
    training, target = (np.where(table < 90, table, np.nan) for table in (training, target))
    offsets = band_offsets(training, target + [0.2 * (b == band) for b in bands], bands)
    assert suspect_band(offsets) == band
    assert band is None or offsets[band].offset == pytest.approx(0.2, abs=0.06)
