"""An option has one name and one meaning in the command, the config and Python."""

import inspect
import threading
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest

import photoz
from photoz import InputError
from photoz.cli import main
from photoz.interface.steps import STEPS
from photoz.pipeline.run import open_run

QUICK = {"atlas": "none", "members": "knn", "folds": 2}


def test_the_three_ways_give_the_same_pdfs(catalog_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, target = map(str, catalog_files)
    options = QUICK | {"bands": "g,r,i,z", "cut": "mag_i<23", "target_cut": "mag_i<22.5", "seed": 4}
    expected = photoz.train(train, target, **options).predict(target, cut="mag_i<22.5")
    assert 0 < len(expected) < 2000 and expected.provenance["bands"] == list("griz")

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert main(["train", train, "--target", target, "-o", "model.h5", *flags]) == 0
    assert main(["predict", "model.h5", target, "-o", "pdfs.hdf5", "--target-cut=mag_i<22.5"]) == 0
    keys = options | {"train": train, "target": target}
    (tmp_path / "a.toml").write_text("\n".join(f"{key} = {x!r}" for key, x in keys.items()))
    with open_run("a.toml") as run:
        run.update(["train", "distil", "predict"])
    for path in ("pdfs.hdf5", "output/pdfs.hdf5"):
        np.testing.assert_array_equal(
            photoz.read_pdfs(path).shapes.density, expected.shapes.density
        )


@pytest.mark.parametrize("step", [x for x in STEPS if x.name != "distil"], ids=lambda x: x.name)
def test_a_function_lists_its_steps_inputs_and_options(step):
    keywords = inspect.signature(resolve_name(step.function)).parameters
    names = [prefix + name for kind, prefix, *_ in step.options for name in kind.declared()]
    assert {*names, *(each.name for each in step.inputs)} <= set(keywords)


def test_a_misspelt_option_is_the_same_error_everywhere(model, pdfs, tmp_path, capsys):
    message = "Unknown option `cutt`: did you mean `cut`?"
    (tmp_path / "a.toml").write_text("cutt = 'a < 1'")
    for call in (
        lambda: photoz.train("a", cutt=1),
        lambda: photoz.reweight("a", "b", cutt=1),
        lambda: photoz.read_catalog("a", cutt=1),
        lambda: photoz.predict_files("a", "b", "c", cutt=1),
        lambda: model.predict("a", cutt=1),
        lambda: model.distil("a", cutt=1),
        lambda: photoz.evaluate(pdfs, cutt=1),
        lambda: photoz.nz(pdfs, cutt=1),
        lambda: photoz.run(tmp_path / "a.toml"),
    ):
        with pytest.raises(InputError) as raised:
            call()
        assert str(raised.value).endswith(message)
    assert main(["train", "a", "-o", "b", "--cutt", "a<1"]) == 2
    assert capsys.readouterr().err.endswith("Unknown option --cutt: did you mean --cut?\n")


def test_advice_names_the_option_as_this_user_gives_it(catalog_files, tmp_path, capsys):
    train, target = catalog_files
    pd.read_parquet(target).drop(columns=["mag_y", "magerr_y"]).to_parquet(
        short := tmp_path / "a.parquet"
    )
    with pytest.raises(InputError, match="give target_allow='missing-bands' to") as raised:
        photoz.train(train, short)
    assert "--" not in str(raised.value).replace(str(short), "")
    assert main(["train", str(train), "--target", str(short), "-o", str(tmp_path / "m.h5")]) == 2
    assert "give --target-allow missing-bands to" in capsys.readouterr().err
    assert photoz.train(train, short, target_allow="missing-bands", **QUICK).bands == tuple("grizy")


def test_in_a_report_cut_is_the_pdfs_and_truth_cut_the_truths(
    pdf_file, catalog_files, pdfs, simulated
):
    report = photoz.evaluate(pdf_file, catalog_files[1], cut="zbest < 0.6", truth_cut="mag_i < 22")
    both = (pdfs["zbest"] < 0.6) & (simulated[1]["mag_i"] < 22)
    assert report.metrics["count"] == both.sum()
    with pytest.raises(InputError, match="`truth_cut` needs true redshifts"):
        photoz.evaluate(pdf_file, truth_cut="mag_i < 22")


def test_a_seed_may_be_a_numpy_integer_or_none(catalogs, pdfs, tmp_path):
    photoz.train(catalogs[0], seed=np.int64(3), **QUICK).save(tmp_path / "model.h5")
    assert photoz.load_model(tmp_path / "model.h5").settings.seed == 3
    assert isinstance(photoz.train(catalogs[0], seed=None, **QUICK).settings.seed, int)
    np.testing.assert_array_equal(pdfs.sample(seed=np.uint8(3)), pdfs.sample(seed=3))
    assert not np.array_equal(pdfs.sample(seed=None), pdfs.sample(seed=None))
    first, second = (photoz.simulate(5, 5, None).train["redshift"] for _ in range(2))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    "options",
    [
        {"seed": 1.5},
        {"seed": -1},
        {"folds": "many"},
        {"criterion": "best"},
        {"bands": 5},
        {"cut": 1},
    ],
    ids=str,
)
def test_a_value_of_the_wrong_kind_is_refused_by_name(options):
    with pytest.raises(InputError, match=f"^`{next(iter(options))}` is .*: give "):
        photoz.train("absent.fits", **options)


def test_one_thread_is_obeyed_in_every_step(catalog_files, model_file, tmp_path, monkeypatch):
    def refuse(thread):
        assert thread.name == "lock", "A thread was started."  # that one only sleeps

    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    monkeypatch.setattr(threading.Thread, "start", refuse)
    train, target = catalog_files
    with pytest.raises(AssertionError):
        photoz.reweight(train, target)
    photoz.reweight(train, target, threads=1)
    pdfs = photoz.train(train, target, threads=1, **QUICK).predict(target, threads=1)
    pdfs.save(tmp_path / "a.hdf5", threads=1)
    photoz.predict_files(model_file, target, tmp_path / "b.hdf5", threads=1)
    photoz.evaluate(pdfs, target, importance=True, threads=1)
    photoz.nz(pdfs, cut="p_outlier < 0.3", threads=1)
