"""The sky, colour space, and the galaxies whose spectra are wanted."""

import csv
import io

import numpy as np
import pytest

import photoz
from photoz.core.tables import join_tables, take_rows
from photoz.evaluation.forecast.colour_space import Points, cell_quantiles
from photoz.evaluation.forecast.wanted import as_csv, most_helpful
from photoz.evaluation.report.sheets import draw, sheets_of


@pytest.mark.parametrize("slope", [0, 0.1])
def test_a_trend_with_depth_is_measured_across_ra_zero(make_pdfs, slope):
    pdfs, _ = make_pdfs(count=12_000, form="mixture")
    rng = np.random.default_rng(1)
    east = rng.uniform(-5, 5, len(pdfs))
    pdfs["RA"], pdfs["DEC"] = east % 360, rng.uniform(-35, -30, len(pdfs))
    pdfs["RA"][:5] = np.nan
    # Each galaxy's own depth goes with its redshift, which must not pass for a trend on the sky.
    pdfs["limit"] = 24 + 0.1 * east + 0.2 * pdfs["zbest"]
    pdfs["zbest"] = (pdfs["zbest"] + slope * 0.1 * east).astype(np.float32)
    report = photoz.evaluate(pdfs, depth="limit")
    sky = report.metrics["sky"]
    assert sky["slope"] == pytest.approx(slope, abs=3 * sky["slope_error"])
    assert sky["slope_error"] < 0.015 and 40 < sky["cells"] < 120
    assert np.ptp(report.sky.cells["column"]) < 20
    assert len(draw(report, "sky", sheets_of(report)["sky"]).axes) == 5
    assert "slope" not in photoz.evaluate(pdfs).metrics["sky"]


def test_pdfs_with_positions_have_the_depth_of_the_reference_band(model, simulated):
    target = take_rows(simulated[1], slice(300)) | {"ra": np.ones(300), "dec": np.ones(300)}
    ten_sigma = target["mag_i"] - 2.5 * np.log10(10 * target["magerr_i"] / 1.0857)
    np.testing.assert_allclose(model.predict(target)["depth"], ten_sigma, atol=0.02)


def test_the_quantiles_of_cells_are_numpys():
    rng = np.random.default_rng(0)
    cells, values = rng.choice([0, 1, 3], 200), np.r_[np.nan, rng.random(199)]
    found = cell_quantiles(cells, values, 5)
    for cell in (0, 1, 3):
        assert found[cell] == np.nanquantile(values[cells == cell], 0.5, method="nearest")
    assert np.isnan(found[[2, 4]]).all()


def test_the_choice_goes_first_where_there_are_no_spectra_and_then_moves_on():
    rng = np.random.default_rng(0)
    clouds = np.repeat([[0, 0], [10, 0], [0, 10]], 300, axis=0)
    target = (clouds + rng.normal(size=clouds.shape)).astype(np.float32)
    rows, figures = most_helpful(Points(target, target[:300:2] + 0.01), np.ones(900), 40)
    assert np.bincount(rows // 300) == pytest.approx([0, 20, 20], abs=3)
    assert len(set(rows)) == 40 and (np.diff(figures["gain"]) <= 0).all()


def test_200_wanted_spectra_beat_200_random_ones_and_the_map_shows_the_gap():
    training, survey = photoz.simulate(train=2000, target=8000, seed=1)
    bright = take_rows(training, training["mag_i"] < 21.5)
    pool, fresh = take_rows(survey, slice(4000)), take_rows(survey, slice(4000, None))
    quick = {"atlas": "none", "members": "forest", "folds": 2}
    report = photoz.evaluate(photoz.train(bright, pool, **quick).predict(pool))

    def error_with(rows):
        model = photoz.train(join_tables([bright, take_rows(pool, rows)]), pool, **quick)
        return np.abs(model.predict(fresh)["zbest"] - fresh["redshift"]).mean()

    rows, rng = report.wanted["row"][:200], np.random.default_rng(0)
    np.testing.assert_array_equal(pool["id"][rows], report.wanted["id"][:200])
    assert error_with(rows) < min(error_with(rng.permutation(4000)[:200]) for _ in range(2))
    som = {name: np.array(x, float).ravel() for name, x in report.metrics["som"].items()}
    assert (som["target"].sum(), som["spectra"].sum()) == (4000, len(bright["id"]))
    assert np.median(som["spectra"][report.wanted["som_cell"][:50]]) == 0
    filled = som["spectra"] >= 10
    assert np.corrcoef(som["target_median"][filled], som["spectra_median"][filled])[0, 1] > 0.9


def test_tsne_places_both_samples(model, simulated, monkeypatch):
    monkeypatch.setattr("photoz.evaluation.forecast.colour_space.TSNE_ROWS", 60)
    report = photoz.evaluate(model.predict(take_rows(simulated[1], slice(150))), tsne=True)
    assert np.bincount(report.tsne["has_spectrum"]).tolist() == [60, 60]
    assert draw(report, "tsne", sheets_of(report)["tsne"]).axes[0].lines


def test_the_list_keeps_long_ids_and_runs_no_formula():
    table = {"big": np.array([2**63 + 1] * 2, np.uint64), "id": np.array(["=1+1", 'a,"b"\n'])}
    rows = list(csv.reader(io.StringIO(as_csv(table).decode())))
    assert rows == [["big", "id"], [str(2**63 + 1), "'=1+1"], [str(2**63 + 1), 'a,"b"\n']]
