import json
import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest

import photoz
from photoz.cli import main
from photoz.cli.parser import build_parser

COMMANDS = re.findall(r"(?m)^    (\w+)", build_parser().format_help())


def command(*arguments):
    return main([str(argument) for argument in arguments])


def imported_by(*arguments):
    """The modules that a command loads in a fresh process."""
    line = [sys.executable, "-X", "importtime", "-m", "photoz", *arguments]
    log = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"(?m)\| +([\w.]+)$", log))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_an_example_that_parses(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    example = capsys.readouterr().out.partition("\nexample:\n")[2]
    assert build_parser().parse_args(shlex.split(example)[1:]).step.name == name


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"photoz {photoz.__version__}\n"


def test_help_loads_nothing_heavy():
    modules = imported_by("--help")
    assert "argparse" in modules and not modules & {"numpy", "pydantic", "rich"}


def test_predict_loads_nothing_that_it_does_not_need(model_file, catalog_files, tmp_path):
    modules = imported_by("predict", model_file, catalog_files[1], "-o", tmp_path / "pdfs.hdf5")
    heavy = {"astropy", "dask", "jax", "lightgbm", "matplotlib", "pandas", "pydantic", "sklearn"}
    assert "h5py" in modules and not modules & heavy


def test_from_a_simulation_to_nz(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for line in [
        "simulate -o . --train 600 --target 900 --seed 1",
        "ingest target.parquet -o clean.parquet",
        "reweight train.parquet target.parquet -o weights.parquet --target-cut mag_i<23.5",
        "train --target clean.parquet train.parquet -o model.h5 --members knn --bands g,r,i,z"
        " --atlas none",
        "predict model.h5 target.parquet -o pdfs.hdf5 --threads 2 --keep mag_i",
        "evaluate pdfs.hdf5 --truth target.parquet -o report --cut mag_i<23",
        "nz pdfs.hdf5 --edges 0.2,0.6,1.3 -o nz.fits",
        "info model.h5",
        "info pdfs.hdf5",
        *(f"info {name}" for name in ("nz.fits", "clean.parquet", "weights.parquet", "report")),
    ]:
        assert main(line.split()) == 0, line

    weights = pd.read_parquet("weights.parquet")
    assert list(weights) == ["id", "weight"] and weights["weight"].mean() == pytest.approx(1)
    assert photoz.load_model("model.h5").bands == ("g", "r", "i", "z")
    metrics = json.loads((tmp_path / "report/metrics.json").read_text())
    assert metrics["sigma68"] < 0.15 and metrics["provenance"]["cut"] == "mag_i<23"
    printed = capsys.readouterr()
    assert "900 redshift PDFs" in printed.out
    for what in ("an n(z) file of 2 bins", "a clean catalogue", "a table of training", "a report"):
        assert f" is {what}" in printed.out
    assert "Wrote nz.fits" in printed.err and "\x1b" not in printed.err


def test_info_goes_by_what_a_file_holds(model_file, simulated, pdfs, tmp_path, capsys):
    pd.DataFrame(simulated[1]).to_parquet(tmp_path / "survey.parquet")
    (tmp_path / "model.hdf5").write_bytes(model_file.read_bytes())
    photoz.nz(pdfs, bins=2).save(nz := tmp_path / "nz.fits")
    nz.write_bytes(nz.read_bytes()[:9000] + b"x" + nz.read_bytes()[9001:])
    statuses = [command("info", tmp_path / x) for x in ("survey.parquet", "model.hdf5", "nz.fits")]
    printed = capsys.readouterr()
    assert statuses == [0, 0, 2] and "is a damaged n(z) file" in printed.err
    assert "is a catalogue, with the bands g, r, i, z, y" in printed.out and "Model" in printed.out


def test_info_says_which_option_a_sound_catalogue_needs(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("flux_g,flux_r,fluxerr_g,fluxerr_r\n5,6,1,1\n")
    assert command("info", tmp_path / "a.csv") == 0
    assert "--zero-point" in (said := capsys.readouterr().out) and "damaged" not in said


@pytest.mark.parametrize("line", ["--quiet simulate", "simulate -q"])
def test_quiet(line, tmp_path, capsys):
    assert command(*line.split(), "-o", tmp_path, "--train", 5, "--target", 5) == 0
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("ingest absent.fits", "absent.fits"),
        ("ingest empty.csv", "empty.csv"),
        ("train train.parquet -o train.parquet", "also an input"),
        ("train train.parquet -o new.h5 --members magic", "magic"),
        ("train train.parquet -o new.h5 --target-cut mag_i<22", "--target"),
        ("train train.parquet -o new.h5 --cut mag_i<10", "galaxies"),
        ("reweight train.parquet train.parquet -o weights.csv", ".parquet"),
        ("distil model.h5 train.parquet -o model.h5", "also an input"),
        ("predict empty.csv train.parquet -o new.hdf5", "empty.csv"),
        ("predict model.h5 train.parquet -o train.parquet", "also an input"),
        ("predict model.h5 train.parquet -o new.h5", ".hdf5"),
        ("predict model.h5 train.parquet -o empty.csv/new.hdf5", "empty.csv"),
        ("predict model.h5 train.parquet -o new.hdf5 --threads 0", "threads"),
        ("predict model.h5 train.parquet -o new.hdf5 --threads 0 --shard 1/2", "threads"),
        ("predict model.h5 train.parquet -o new.hdf5 --cut nothing<1", "nothing"),
        ("evaluate absent.hdf5 -o report", "absent.hdf5"),
        ("nz train.parquet --bins 2 -o nz.fits", "train.parquet"),
        ("info empty.csv", "empty.csv"),
        ("predict train.parquet model.h5 -o new.hdf5", "is a simulated catalogue, not a model"),
        ("ingest model.h5", "model.h5 is a model, not a catalogue"),
        ("run a.toml --shard 3/2", "--shard is '3/2'"),
        ("nz a -o b --edges x", "--edges is 'x'"),
        ("info a b", "Unexpected argument b"),
        ("run absent.toml", "absent.toml"),
        ("run train.parquet", "not a TOML"),
        ("merge new.hdf5", "no shards"),
        ("status new.hdf5", "no shards"),
    ],
)
def test_bad_input_gives_one_message_and_changes_nothing(
    line, named, model_file, catalog_files, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    files = {"model.h5": model_file.read_bytes(), "train.parquet": catalog_files[0].read_bytes()}
    files["empty.csv"] = b""
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert main(["--quiet", *line.split()]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith("photoz: error: ") and named in message
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


@pytest.mark.parametrize("line", ["", "predict"])
def test_bad_arguments_give_one_line(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert len(capsys.readouterr().err.splitlines()) == 1
