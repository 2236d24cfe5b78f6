import gzip
import shutil
from dataclasses import fields, replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import photoz
from photoz.model.file.schema import SCHEMA


@pytest.fixture
def copy(model_file, tmp_path):
    return shutil.copyfile(model_file, tmp_path / "model.h5")


@pytest.fixture(scope="module")
def forest(catalogs):
    return photoz.train(catalogs[0][:300], atlas="none", members="forest", folds=2)


def test_text_ids_and_odd_column_names_come_back(catalogs, tmp_path):
    ids = np.array([f"Gé {row}" for row in range(300)])
    catalog = replace(catalogs[0][:300], ids=ids, extra={"a/b": np.arange(300, dtype="f4")})
    photoz.train(catalog, atlas="none", members=["knn"], folds=2).save(tmp_path / "model.h5")
    model = photoz.load_model(tmp_path / "model.h5")
    np.testing.assert_array_equal(model.training.columns["id"], ids)
    assert model.needs.extra == ("a/b",)


def test_a_flipped_byte_is_refused_or_harmless(copy, model, catalogs):
    content, target, refused = copy.read_bytes(), catalogs[1][:50], 0
    expected = model.predict(target).shapes.density
    for place in np.random.default_rng(0).integers(len(content), size=25):
        copy.write_bytes(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        try:
            np.testing.assert_array_equal(
                photoz.load_model(copy).predict(target).shapes.density, expected
            )
        except photoz.InputError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("length", [0, 100, -100])
def test_a_truncated_file_is_refused(copy, length):
    copy.write_bytes(copy.read_bytes()[:length])
    with pytest.raises(photoz.InputError, match="damaged"):
        photoz.load_model(copy)


def test_a_pdf_file_is_not_a_model(pdf_file):
    with pytest.raises(photoz.InputError, match="not a photoz model"):
        photoz.load_model(pdf_file)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("predictor/members/forest/trees/child", lambda values: values + np.uint32(10**6)),
        ("predictor/members/forest/trees/child", np.zeros_like),
        ("predictor/members/forest/trees/feature", lambda values: values + np.uint16(500)),
        ("predictor/members/forest/trees/roots", lambda values: values + np.uint32(10**7)),
        ("predictor/members/network/perceptrons/0/layers/1", lambda values: values[:32]),
        ("predictor/members/network/perceptrons/0/layers/1", lambda values: values * np.nan),
        ("predictor/pooling/exponents", lambda values: values[:1]),
        ("atlas/view/table", lambda values: values[1:]),
        ("atlas/view/bands", lambda values: values + 1),
        ("atlas/population/spectra", lambda values: values[1:]),
        ("sample/flux", lambda values: values[:, 1:]),
        ("predictor/blend/gate", lambda values: values[1:]),
        ("predictor/grid", lambda values: values[::-1]),
        ("space/covariance", lambda values: values[1:]),
        ("coverage/reach", lambda values: values[1:]),
        ("training/catalog/flux", lambda values: values[:, 1:]),
        ("training/pdf_rows", lambda values: values + 10**6),
    ],
)
def test_an_array_that_would_take_a_kernel_out_of_bounds_is_refused(copy, name, change, forest):
    if "forest" in name:  # which the default model may well have dropped
        forest.save(copy)
    with h5py.File(copy, "r+") as file:
        values = change(file[name][()])
        del file[name]
        file[name] = values
    with pytest.raises(photoz.InputError, match="damaged"):
        photoz.load_model(copy)


def test_a_claim_of_a_huge_array_is_refused_without_reading_it(copy):
    with h5py.File(copy, "r+") as file:
        del file["space/noise"]
        file.create_dataset("space/noise", (10**12,), "f4", chunks=(1024,))
    with pytest.raises(photoz.InputError, match="/space/noise is malformed"):
        photoz.load_model(copy)


def test_a_newer_format_asks_for_an_upgrade(copy):
    with h5py.File(copy, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(photoz.InputError, match="Upgrade photoz"):
        photoz.load_model(copy)


def test_a_model_is_not_written_over_its_training_file(model, catalog_files):
    with pytest.raises(photoz.InputError, match="also an input"):
        model.save(catalog_files[0])


def test_the_schema_holds_every_field_of_its_classes():
    for tag, stored in SCHEMA.items():
        own = {each.name for each in fields(stored.kind) if each.init and each.compare}
        assert set(stored.fields.values()) == own, tag


def test_a_model_keeps_the_constants_that_it_was_trained_with(model, catalogs, tmp_path):
    changed = replace(model, space=replace(model.space, input_limit=1))
    changed.save(tmp_path / "model.h5")
    before, after, usual = (
        each.predict(catalogs[1][:200])["zbest"]
        for each in (changed, photoz.load_model(tmp_path / "model.h5"), model)
    )
    assert np.array_equal(before, after) and not np.array_equal(before, usual)


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["ensemble", "distilled"])
def test_models_of_format_1_still_give_the_answers_that_they_gave(name, tmp_path):
    """The files were trained on simulated galaxies by release 0.1.0. Never remake them."""
    folder = Path(__file__).with_name("version-1")
    model, then = photoz.load_model(folder / f"{name}.h5"), pd.read_csv(folder / "answers.csv")
    model.save(tmp_path / "migrated.h5")
    model = photoz.load_model(tmp_path / "migrated.h5")
    now = model.predict(then.filter(regex="^mag"))
    for column in ("zbest", "zmean", "zstd", "zspread", "q_nn"):
        np.testing.assert_allclose(now[column], then[f"{name}.{column}"], atol=2e-3)
    assert np.isfinite(model.training.pdfs.pdf(0.5)).sum() == 150


@pytest.mark.parametrize("name", ["ensemble", "atlas"])
def test_models_of_format_2_still_give_the_answers_that_they_gave(name, tmp_path):
    """The files were trained on simulated galaxies by release 0.2.0. Never remake them."""
    folder = Path(__file__).with_name("version-2")
    (tmp_path / "model.h5").write_bytes(gzip.decompress((folder / f"{name}.h5.gz").read_bytes()))
    model, then = photoz.load_model(tmp_path / "model.h5"), pd.read_csv(folder / "answers.csv")
    now = model.predict(then.filter(regex="^mag"))
    for column in ("zbest", "zmean", "zstd", "p_star"):
        np.testing.assert_allclose(now[column], then[f"{name}.{column}"], atol=2e-3)
