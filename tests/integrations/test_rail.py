"""The stages, run by the real RAIL."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import qp
from rail.core.data import QPHandle, TableHandle
from rail.evaluation.dist_to_point_evaluator import DistToPointEvaluator
from rail.evaluation.point_to_point_evaluator import PointToPointEvaluator

import photoz
from photoz.integrations.rail import PhotoZEstimator, PhotoZInformer

COLUMNS = {
    "bands": [f"mag_{band}_lsst" for band in "grizy"],
    "err_bands": [f"mag_err_{band}_lsst" for band in "grizy"],
}
QUICK = {"members": ["forest"], "atlas": "none"}


def rail_file(columns, path, undetected=99):
    with h5py.File(path, "w") as file:
        group = file.create_group("photometry")
        group["object_id"], group["redshift"] = columns["id"], columns["redshift"]
        for band in "grizy":
            for ours, theirs in [("mag", "mag"), ("magerr", "mag_err")]:
                values = columns[f"{ours}_{band}"]
                group[f"{theirs}_{band}_lsst"] = np.where(values == 99, undetected, values)
    return TableHandle(path.stem, path=str(path))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """RAIL writes its outputs to the working folder."""
    with contextlib.chdir(path := tmp_path_factory.mktemp("rail")):
        yield path


@pytest.fixture(scope="module")
def rail_model(simulated, folder):
    informer = PhotoZInformer.make_stage(
        name="inform", model="model.pkl", ref_band="mag_i_lsst", **QUICK, **COLUMNS
    )
    informer.inform(rail_file(simulated[0], folder / "train.hdf5"))
    return "model.pkl"


@pytest.fixture(scope="module")
def output(simulated, folder, rail_model):
    stage = PhotoZEstimator.make_stage(name="estimate", model=rail_model, chunk_size=700, **COLUMNS)
    return stage.estimate(rail_file(simulated[1], folder / "target.hdf5")).path


def test_the_stages_give_the_librarys_answers(simulated, output):
    direct = photoz.train(simulated[0], **QUICK).predict(simulated[1])
    ensemble = qp.read(output)
    for name in ("id", "zbest", "zmode", "zsample", "q_nn", "flags"):
        np.testing.assert_array_equal(ensemble.ancil[name], direct[name], name)
    np.testing.assert_allclose(ensemble.mean().ravel(), direct["zmean"], atol=1e-3)


def test_a_yaml_pipeline_runs_with_flexzboosts_config(folder, output, monkeypatch):
    stages = [
        {"name": name, "classname": stage, "aliases": {"input": table, "model": "trained"}}
        for name, stage, table in [
            ("first", "PhotoZInformer", "train"),
            ("second", "PhotoZEstimator", "target"),
        ]
    ]
    pipeline = {
        "modules": "photoz.integrations.rail",
        "stages": [stage | {"module_name": "photoz.integrations.rail"} for stage in stages],
        "inputs": {"train": "train.hdf5", "target": "target.hdf5"},
        "launcher": {"name": "mini", "interval": 0.1},
        "site": {"name": "local"},
        "config": "config.yml",
        "resume": False,
        "output_dir": "piped",
        "log_dir": "logs",
    }
    config = {
        "first": COLUMNS | QUICK | {"bumpmin": 0.02, "zmax": 3.0},
        "second": COLUMNS | {"nzbins": 301, "qp_representation": "interp"},
    }
    (folder / "pipeline.yml").write_text(json.dumps(pipeline))
    (folder / "config.yml").write_text(json.dumps(config))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run(["ceci", "pipeline.yml"], check=True)
    (piped,) = folder.glob("piped/*.hdf5")
    np.testing.assert_array_equal(qp.read(piped).ancil["zbest"], qp.read(output).ancil["zbest"])


def test_nan_can_mark_a_non_detection(simulated, folder, rail_model, output):
    assert (simulated[1]["mag_g"] == 99).any()
    stage = PhotoZEstimator.make_stage(
        name="nan", model=rail_model, nondetect_val=np.nan, **COLUMNS
    )
    ensemble = stage.estimate(rail_file(simulated[1], folder / "nan.hdf5", np.nan)).data
    np.testing.assert_array_equal(ensemble.ancil["zmean"], qp.read(output).ancil["zmean"])


def test_the_estimator_takes_a_model_trained_for_the_target(simulated, folder, model, pdfs):
    stage = PhotoZEstimator.make_stage(name="own", model=model, **COLUMNS)
    ensemble = stage.estimate(rail_file(simulated[1], folder / "own.hdf5")).data
    np.testing.assert_array_equal(ensemble.ancil["zbest"], pdfs["zbest"])


def test_columns_need_not_be_named_for_known_bands(simulated, folder):
    names = {"mag_g": "blue", "magerr_g": "dblue", "mag_i": "red", "magerr_i": "dred"}
    table = {new: simulated[0][old] for old, new in (names | {"redshift": "truth"}).items()}
    informer = PhotoZInformer.make_stage(
        name="odd",
        bands=["blue", "red"],
        err_bands=["dblue", "dred"],
        redshift_col="truth",
        hdf5_groupname="",
        members=["linear"],
    )
    assert informer.inform(table).data.bands == ("blue", "red")


def test_rails_evaluators_agree_with_ours(simulated, folder, output):
    def score(stage, metric, **config):
        evaluator = stage.make_stage(
            name=metric, metrics=[metric], hdf5_groupname="photometry", force_exact=True, **config
        )
        truth = TableHandle("truth", path=str(folder / "target.hdf5"))
        results = evaluator.evaluate(QPHandle("pdfs", path=output), truth)
        return results["summary"].data[metric][0]

    ours = photoz.evaluate(output, truth=simulated[1]).metrics
    grid = {"cdeloss": {"eval_grid": np.linspace(0, 3, 3001).tolist()}}
    cde_loss = score(DistToPointEvaluator, "cdeloss", metric_config=grid)
    nmad = score(PointToPointEvaluator, "point_stats_sigma_mad", point_estimate_key="zbest")
    assert cde_loss == pytest.approx(ours["cde_loss"], rel=0.02)
    assert nmad == pytest.approx(ours["nmad"], rel=1e-3)
