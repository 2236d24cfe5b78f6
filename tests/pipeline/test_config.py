import re
from pathlib import Path

import pytest

from photoz import InputError
from photoz.catalog.paths import list_files
from photoz.cli import main
from photoz.pipeline.config import load_config
from photoz.pipeline.stages import stages_of

HERE = Path(__file__).parent
FILES = 'train = "a.fits"\ntarget = "b.fits"\n'


def test_a_config_of_the_first_format_opens():
    config = load_config(HERE / "configs/version-1.toml")
    assert config.files.train == (str(HERE / "configs/spectra.fits"),)
    stages = stages_of(config)
    assert list(stages) == ["train", "predict", "report", "nz"]
    assert stages["predict"].output == HERE / "configs/results/gold.parquet"
    training = stages["train"].arguments
    assert (training["members"], training["seed"]) == (("knn", "forest"), 3)
    assert (training["cut"], training["target_cut"]) == ("ZWARN == 0", "FLAGS == 0")
    assert stages["predict"].arguments["keep"] == ("RA", "DEC")
    assert stages["report"].arguments["truth_redshift"] == "Z_SPEC"
    assert stages["nz"].arguments["edges"] == (0.2, 0.5, 1)
    assert config.slurm.seconds == 86400 + 7200 + 180 + 4


@pytest.mark.parametrize("path", sorted(HERE.parents[1].glob("pipelines/*.toml")), ids=str)
def test_the_ready_configs_open(path):
    assert load_config(path).files.target


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FILES + "membres = ['knn']", "Unknown option `membres`: did you mean `members`?"),
        (FILES + "target-cut = 'a < 1'", "did you mean `target_cut`?"),
        (FILES + "keep = ['RA']", "did you mean `target_keep`?"),
        (FILES + "[slurm]\nacount = 'x'", "`slurm.acount`: did you mean `slurm.account`?"),
        (FILES + "[slurm]\nmembers = ['knn']", "put members above the first [section]"),
        (FILES + "edges = [0, 1]", "did you mean `nz.edges`?"),
        (FILES + "seed = 'one'", "`seed` is 'one'"),
        (FILES + "distil = 'never'", "`distil` is 'never'"),
        (FILES + "target_bands = 'g,g'", "`target_bands` is g,g: name each band once"),
        (FILES + '[slurm]\naccount = "a\\nb"', "slurm.account"),
        (FILES + "[nz]", "either edges or bins"),
        (FILES + "model = 'model.h5'", "either train"),
        (FILES + "format_version = 2", "upgrade photoz"),
        ("train = 'a.fits'", "no target"),
        ("train = a.fits", "line 1"),
    ],
)
def test_a_fault_is_named(write_config, text, message):
    with pytest.raises(InputError, match=r"photoz\.toml.*" + re.escape(message)):
        load_config(write_config(text))


def test_a_config_saved_on_windows(write_config):
    plain = load_config(write_config(FILES + "bands = ['g', 'r']"))
    assert (
        load_config(write_config("\ufeff" + FILES.replace("\n", "\r\n") + "bands = 'g,r'")) == plain
    )


def test_a_pattern_in_a_folder_whose_name_looks_like_one(tmp_path):
    folder = tmp_path / "run [1]"
    folder.mkdir()
    (folder / "a.fits").touch()
    (folder / "photoz.toml").write_text("train = 'a.fits'\ntarget = '*.fits'")
    config = load_config(folder / "photoz.toml")
    assert list_files(config.files.train) == list_files(config.files.target) == (folder / "a.fits",)


def test_init_writes_a_config_whose_comments_can_be_switched_on(
    catalog_files, tmp_path, monkeypatch
):
    monkeypatch.chdir(catalog_files[0].parent)
    path = tmp_path / "run" / "photoz.toml"
    command = ["init", "train.parquet", "target.parquet", "-o", str(path), "--bands", "g,r,i"]
    assert main(command) == 0
    config = load_config(path)
    assert [Path(*x).resolve() for x in (config.files.train, config.files.truth)] == list(
        catalog_files
    )
    assert config.values["bands"] == ("g", "r", "i")

    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text()))
    assert load_config(path).slurm.account == "my-project"


def test_a_training_sets_key_beside_a_model_is_pointed_out(write_config, caplog):
    load_config(write_config("model = 'm.h5'\ntarget = 'b.fits'\ncut = 'mag_i < 20'"))
    assert "write `target_cut`" in caplog.text
