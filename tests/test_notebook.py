"""What people type in a notebook."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import photoz
from photoz import InputError


def test_a_catalogue_gives_its_columns(catalogs, simulated):
    catalog, table = catalogs[0], simulated[0]
    np.testing.assert_array_equal(catalog["redshift"], table["redshift"])
    np.testing.assert_allclose(catalog["mag_i"], table["mag_i"], atol=1e-4)
    assert len(catalog[catalog["mag_i"] < 21]) == (table["mag_i"] < 21).sum()
    with pytest.raises(InputError, match=r"no column 'z'.*redshift"):
        catalog["z"]


@pytest.mark.parametrize("stored", [False, True])
def test_a_column_can_be_added_to_pdfs(stored, pdfs, pdf_file, tmp_path):
    ours, weights = photoz.read_pdfs(pdf_file) if stored else pdfs[:], np.linspace(1, 2, len(pdfs))
    ours["w"] = weights
    assert "w" not in pdfs
    ours[::2].save(tmp_path / "half.parquet")
    np.testing.assert_array_equal(photoz.read_pdfs(tmp_path / "half.parquet")["w"], weights[::2])
    by_name, by_array = (photoz.nz(ours, bins=2, weight=each) for each in ("w", weights))
    np.testing.assert_array_equal(by_name.best.density, by_array.best.density)
    with pytest.raises(InputError, match="2,000 rows"):
        ours["w"] = weights[1:]


def test_a_catalogues_cut_and_weight_may_be_arrays(catalog_files, model_file, tmp_path):
    frame = pd.read_parquet(catalog_files[1]).assign(w=np.linspace(1, 2, 2000))
    tiles = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    frame[:700].to_parquet(tiles[0]), frame[700:].to_parquet(tiles[1])
    arrays = {"cut": frame.mag_i < 22, "weight": frame.w}
    expected = frame[arrays["cut"]]
    np.testing.assert_array_equal(photoz.read_catalog(tiles, **arrays).weight, expected.w)
    photoz.predict_files(model_file, tiles, tmp_path / "pdfs.hdf5", shard_rows=300, **arrays)
    found = photoz.read_pdfs(tmp_path / "pdfs.hdf5")
    np.testing.assert_array_equal([found["id"], found["weight"]], [expected.id, expected.w])
    with pytest.raises(InputError, match=r"array of 10 values, but .* has 2,000 rows"):
        photoz.read_catalog(tiles, cut=np.ones(10, bool))
    with pytest.raises(InputError, match="true or false"):
        photoz.read_catalog(tiles, cut=np.arange(2000))


def test_a_selection_has_one_forecast_however_it_is_made(pdfs, simulated, model, tmp_path):
    mask = pdfs["p_outlier"] < 0.01
    pdfs[mask].save(tmp_path / "good.hdf5")
    report = photoz.evaluate(pdfs, simulated[1], cut="p_outlier < 0.01").metrics
    for same in (
        photoz.evaluate(pdfs[mask]),
        photoz.evaluate(pdfs, cut=mask),
        photoz.evaluate(tmp_path / "good.hdf5", model=model),
    ):
        assert same.metrics["forecast"] == report["forecast"]
    whole = photoz.evaluate(pdfs).metrics["forecast"]
    assert report["forecast"]["outlier_fraction"] < 0.4 * whole["outlier_fraction"]
    assert report["forecast"]["sigma68"] == pytest.approx(report["sigma68"], rel=0.15)


def test_a_polars_frame_reads_as_its_columns_do(simulated, catalogs):
    frame = pl.DataFrame(simulated[0]).with_columns(pl.col("id").cast(pl.String))
    catalog = photoz.read_catalog(frame, cut=frame["mag_i"] < 22)
    expected = catalogs[0][simulated[0]["mag_i"] < 22]
    np.testing.assert_array_equal(catalog.flux, expected.flux)
    np.testing.assert_array_equal(catalog.ids, expected.ids.astype(str))


def test_reports_and_nz_display_themselves(pdfs):
    ours = pdfs[:]
    ours["<script>"] = np.ones(len(pdfs))
    page = photoz.evaluate(ours, weight="<script>")._repr_html_()
    assert "Verdict" in page and "data:image/png" in page and "&lt;script&gt;" not in page
    assert "term by term" in (shown := photoz.nz(pdfs)._repr_html_()) and "data:image/png" in shown
