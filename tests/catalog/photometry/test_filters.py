"""A catalogue's bands are filters, which go with it into clean catalogues and models."""

import numpy as np
import pytest

import photoz
from photoz.catalog.source import open_catalog
from photoz.interface.options import ReadOptions


def instruments(holder):
    return {each.instrument for each in holder.filters}


def test_a_survey_implies_its_filters_and_the_user_has_the_last_word(simulated):
    des = simulated[0] | {"COADD_OBJECT_ID": simulated[0]["id"], "EBV_SFD98": np.zeros(1500)}
    des = {
        name.replace("mag_", "MAG_AUTO_").replace("magerr_", "MAGERR_AUTO_"): x
        for name, x in des.items()
    }
    assert instruments(photoz.read_catalog(des)) == {"decam"}
    assert instruments(photoz.read_catalog(des, filters="hsc")) == {"hsc"}
    assert instruments(photoz.read_catalog(simulated[0])) == {None}


def test_bands_run_from_blue_to_red_by_their_filters(simulated):
    assert photoz.read_catalog(simulated[0], filters="decam,g=2mass.j").bands == tuple("rizyg")


def test_filters_go_with_a_clean_catalogue_and_a_model(simulated, tmp_path):
    np.savetxt(tmp_path / "g.txt", [[4000, 0], [4100, 0.5], [5400, 0.5], [5500, 0]])
    options = ReadOptions(filters=f"decam,g={tmp_path / 'g.txt'}")
    open_catalog(simulated[0], options).save(tmp_path / "clean.parquet")
    (tmp_path / "g.txt").unlink()
    photoz.train(tmp_path / "clean.parquet", atlas="none", members="knn", folds=2).save(
        tmp_path / "model.h5"
    )
    needs = photoz.load_model(tmp_path / "model.h5").needs
    assert needs.filters[0].wavelength == pytest.approx(4700, abs=50)
    assert needs.filters[0].throughput()[1].max() == 0.5
    assert open_catalog(simulated[1], needs=needs).origin.filters == needs.filters
