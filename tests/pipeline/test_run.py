import json
import os

import pandas as pd
import pytest

import photoz
from photoz import InputError
from photoz.cli import main
from photoz.pipeline.config import load_config
from photoz.pipeline.run import Run
from tests.pipeline.support import assert_same_rows

UP_TO_THE_PDFS = ["train", "distil", "predict"]


@pytest.fixture
def quick(catalog_files, tiles):
    """The lines of a config that trains quickly."""
    quick = "members = ['knn']\natlas = 'none'\nfolds = 2\n"
    return f"train = '{catalog_files[0]}'\ntarget = 'tiles'\n{quick}"


def test_every_stage_runs_once(write_config, tmp_path):
    text = "members = ['knn']\natlas = 'none'\nper_tile = true\n"
    text += "[simulate]\ntrain = 600\ntarget = 900\n[nz]\nbins = 2\n"
    assert photoz.run(write_config(text)) == ["simulate", *UP_TO_THE_PDFS, "report", "nz"]
    metrics = json.loads((tmp_path / "output/report/metrics.json").read_text())
    assert 0 < metrics["sigma68"] < 0.15
    assert photoz.read_nz(tmp_path / "output/nz.fits").details["true_count"].sum() == 900
    assert photoz.run(write_config("threads = 1\n" + text)) == []
    assert photoz.run(write_config(text.replace("bins = 2", "bins = 3"))) == ["nz"]


def test_what_makes_a_stage_stale(write_config, quick, tiles, tmp_path):
    def first_stale(text=""):
        return Run(load_config(write_config(quick + text))).stale()[0]

    run = Run(load_config(write_config(quick)))
    run.update(UP_TO_THE_PDFS)
    assert first_stale() == "report"
    assert first_stale("seed = 1") == first_stale("target_cut = 'mag_i < 23'") == "train"
    assert first_stale("distil = true") == "distil"
    assert first_stale("pdfs = 'pdfs.fits'") == first_stale("target_keep = ['mag_i']") == "predict"

    os.utime(tiles[0])
    assert first_stale() == "report"
    os.truncate(tmp_path / "output/pdfs.hdf5", 5000)
    assert run.update(UP_TO_THE_PDFS) == ["predict"]
    pd.read_parquet(tiles[0])[:-1].to_parquet(tiles[0])
    assert first_stale() == "train"


def test_mending_a_tile_redoes_only_that_tile(write_config, quick, tiles, tmp_path, capsys, caplog):
    sound = tiles[3].read_bytes()
    tiles[3].write_bytes(sound[:500])
    config = write_config(quick)
    assert main(["run", str(config)]) == 2
    assert main(["status", str(config)]) == 0
    assert f"1 failed, 0 waiting\nfailed: {tiles[3]}" in capsys.readouterr().out

    tiles[3].write_bytes(sound)
    run = Run(load_config(config))
    assert "4 done" in run.describe()
    assert run.update(UP_TO_THE_PDFS) == ["predict"]
    assert "To train on a sample of them all" in caplog.text
    model = photoz.load_model(tmp_path / "output/model.h5")
    assert_same_rows(tmp_path / "output/pdfs.hdf5", model.predict(tiles))


def test_shares_need_the_model_and_the_merge_needs_the_shares(write_config, quick):
    run = Run(load_config(write_config(quick)))
    with pytest.raises(InputError, match="--train-only"):
        run.predict_share(1, 2)
    run.update(run.model_stages)
    run.predict_share(1, 2)
    with pytest.raises(InputError, match="2 of 5 shards are missing"):
        run.merge()


def test_a_large_target_is_distilled_for(write_config, model_file, tiles, monkeypatch, caplog):
    def predicts_distilled(text):
        run = Run(load_config(write_config(f"model = '{model_file}'\ntarget = 'tiles'\n{text}")))
        run.update([*run.model_stages, "predict"])
        return photoz.read_pdfs(run.config.pdf_output).provenance["distilled"]

    caplog.set_level("INFO", "photoz")
    monkeypatch.setattr("photoz.pipeline.stages.ROWS_THAT_REPAY_DISTILLING", 2000)
    assert predicts_distilled("")
    assert "`distil = false` forbids it" in caplog.text
    assert not predicts_distilled("distil = false")
    assert not predicts_distilled("target_cut = 'mag_i < 23'")


@pytest.mark.parametrize(
    "line",
    ["truth = 'absent.fits'", "pdfs = 'pdfs.h5'", "output = 'tiles'\npdfs = 'tile-0000.parquet'"],
)
def test_bad_paths_are_refused_before_training(write_config, quick, tmp_path, line):
    config = write_config(quick + line)
    before = set(tmp_path.rglob("*"))
    assert main(["run", str(config)]) == 2
    assert set(tmp_path.rglob("*")) == before
