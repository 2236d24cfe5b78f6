"""Classes, stars and other quantities, by every way into a catalogue and out of it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import photoz
from photoz.catalog.needs import Needs
from photoz.catalog.source import open_catalog, read_catalog, read_truth
from photoz.cli import main
from photoz.core.errors import InputError
from photoz.interface.options import ReadOptions
from photoz.pipeline.config import load_config
from tests.catalog.tables import galaxies, write_parquet

TRUTHS = {
    "Type": np.array(["GALAXY", "gal", "Star ", "QSO", "AGN", ""]),
    "logM": np.array([-3.5, 0, 1e12, -99, -99.9, nan]),
    "z": np.array([0.5, -1, -0.0004, 2, 0, nan]),
}
LABELS, VALUES = [0, 0, 1, 2, 2, -1], [-3.5, 0, 1e12, nan, nan, nan]
STELLAR = [False, False, True, False, True, False]


def test_labels_and_stars_survive_a_clean_catalogue(tmp_path):
    catalog = read_catalog(galaxies(6, **TRUTHS), class_="type")
    open_catalog(catalog).save(tmp_path / "clean.parquet")
    for each in (catalog, read_catalog(tmp_path / "clean.parquet"), read_catalog(catalog, id="id")):
        assert (each.labels.dtype, each.labels.tolist()) == (np.int8, LABELS)
        assert each["class"].tolist() == ["galaxy", "galaxy", "star", "quasar", "quasar", ""]
        assert each.stellar.tolist() == each["stellar"].tolist() == STELLAR
        assert_array_equal(each.redshift, [0.5, nan, nan, 2, nan, nan])
    assert read_catalog(galaxies()).stellar is read_catalog(galaxies()).labels is None


def test_a_quantity_needs_no_redshift_and_survives_a_clean_catalogue(tmp_path):
    catalog = read_catalog(galaxies(6, **TRUTHS, zspec=TRUTHS["z"]), quantity="logm")
    open_catalog(catalog).save(tmp_path / "clean.parquet")
    for each in (catalog, read_catalog(tmp_path / "clean.parquet")):
        assert (each.origin.quantity, each.redshift) == ("logm", None)
        assert_array_equal(each.values, VALUES)
        assert_array_equal(each["logm"], VALUES)


def test_the_quantity_is_never_a_band():
    catalog = read_catalog(galaxies(), quantity="mag_z")
    assert catalog.bands == tuple("gri")
    assert_array_equal(catalog.values, galaxies()["mag_z"])


@pytest.mark.parametrize("labels", [["star", "comet"], [0, 1]])
def test_an_unknown_class_is_refused(labels):
    with pytest.raises(InputError, match=r"holds '(comet|0)'.*galaxy, star or quasar"):
        read_catalog(galaxies(2, kind=labels), class_="kind")


def test_a_truth_needs_neither_photometry_nor_redshifts():
    columns = {"Type": TRUTHS["Type"], "logM": TRUTHS["logM"]}
    assert next(read_truth(columns, ReadOptions(class_="Type"))).labels.tolist() == LABELS
    assert_array_equal(next(read_truth(columns, ReadOptions(quantity="logM"))).values, VALUES)


def test_both_may_come_from_the_spectra(tmp_path):
    path = write_parquet(TRUTHS | {"id": [0, 1, 2, 3, 4, 4]}, tmp_path / "spectra.parquet")
    photometry = galaxies(9, id=np.arange(9), size=np.arange(9.0))
    catalog = read_catalog(photometry, spectra=path, class_="Type")
    assert (catalog.labels.tolist(), catalog.stellar.tolist()) == (LABELS[:5], STELLAR[:5])
    assert_array_equal(read_catalog(photometry, spectra=path, quantity="logM")["logM"], VALUES[:5])
    assert_array_equal(read_catalog(photometry, spectra=path, quantity="size")["size"], range(5))


def test_class_has_one_name_in_a_command_a_config_and_python(tmp_path, capsys):
    path = write_parquet(galaxies(6, **TRUTHS), tmp_path / "a.parquet")
    assert read_catalog(path, **{"class": "Type"}).labels.tolist() == LABELS
    for option in ("--class", "--target-class"):
        assert main(["ingest", str(path), option, "Type"]) == 0
        assert ["class", "Type"] in map(str.split, capsys.readouterr().out.splitlines())
    config = tmp_path / "a.toml"
    flags = ["--class=Type", "--target-class=Type", f"--output={config}"]
    assert main(["init", str(path), str(path), *flags]) == 0
    assert '\nclass = "Type"' in config.read_text()
    for prefix in ("", "target_"):
        assert load_config(config).pick(ReadOptions, prefix).class_ == "Type"


def test_they_are_stored_with_a_model(catalogs, tmp_path):
    labels, values = np.zeros(300, np.int8), np.full(300, -2.5)
    catalog = replace(catalogs[0][:300], labels=labels, values=values)
    model = photoz.train(catalogs[0][:300], atlas="none", members="knn", folds=2)
    replace(model, training=replace(model.training, catalog=catalog)).save(tmp_path / "model.h5")
    stored = photoz.load_model(tmp_path / "model.h5").training.catalog
    for name in ("labels", "values", "stellar"):
        assert_array_equal(getattr(stored, name), getattr(catalog, name), strict=True)


def test_a_prediction_gets_whatever_positions_there_are(tmp_path):
    for name, sky in enumerate([{"RA": [10, 400], "DEC": [5, 5]}, {}, {"ra": ["a"] * 2, "dec": 1}]):
        pd.DataFrame(galaxies(2, **sky)).to_csv(tmp_path / f"{name}.csv", index=False)
    catalog = read_catalog(open_catalog(tmp_path, needs=Needs(("g", "r"))))
    assert_array_equal(catalog.position, [[10, 5]] + [[nan, nan]] * 5)
