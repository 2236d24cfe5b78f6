"""Every command and every `save` replaces only an earlier output of its own kind.

release-0.1.0/ holds what that release wrote of simulated galaxies. Never rewrite it.
"""

import os
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import Table

import photoz
from photoz import InputError
from photoz.catalog.source import ingest
from photoz.cli import main
from photoz.outputs import kinds
from photoz.outputs.locks import exclusive
from photoz.outputs.saving import new_file, save_folder
from tests.pipeline.support import contents

TESTS = Path(__file__).parents[1]
RELEASED = TESTS / "outputs/release-0.1.0"

# Each command, and a file that it writes.
COMMANDS = {
    "simulate -o out --train 5 --target 5": "out/target.parquet",
    "ingest target.parquet -o out.parquet": "out.parquet",
    "reweight train.parquet target.parquet -o out.parquet": "out.parquet",
    "train train.parquet --atlas none --members knn --folds 2 -o out.h5": "out.h5",
    "predict model.h5 target.parquet -o out.hdf5": "out.hdf5",
    "predict model.h5 target.parquet -o out.parquet": "out.parquet",
    "predict model.h5 target.parquet -o out.fits": "out.fits",
    "nz pdfs.hdf5 --bins 2 -o out.fits": "out.fits",
    "init train.parquet target.parquet -o out.toml": "out.toml",
    "submit run.toml --dry-run": "output/jobs/merge.sh",
}
OTHERS = [
    ("distil model.h5 target.parquet -o out.h5", "out.h5"),
    ("predict model.h5 target.parquet --per-tile -o out", "out/target.hdf5"),
    ("predict model.h5 target.parquet --per-tile -o out", "out/tiles.json"),
    ("predict model.h5 target.parquet --shard 1/2 -o out.hdf5", "out.hdf5.shards/plan.json"),
    ("submit run.toml", "output/jobs/submitted.json"),
    ("submit run.toml", "output/jobs/train.sh"),
    ("evaluate pdfs.hdf5 -o out", "out/metrics.json"),
    ("evaluate pdfs.hdf5 -o out", "out/figures/cuts.pdf"),
    *(
        (f"{command} run.toml", f"output/{name}")
        for command in ("run", "submit", "merge")
        for name in ("model.h5", "pdfs.hdf5", "report/report.html", "nz.fits", ".stages/nz.json")
    ),
]


@pytest.fixture
def folder(tmp_path, monkeypatch, catalog_files, model_file, pdf_file):
    """A working folder with the inputs of every command."""
    for path in (*catalog_files, model_file, pdf_file):
        shutil.copy(path, tmp_path)
    config = "train = 'train.parquet'\ntarget = 'target.parquet'\n[nz]\nbins = 2"
    (tmp_path / "run.toml").write_text(config)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def put(path, content=b"mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def assert_refused(line, capsys):
    before = contents(Path.cwd())
    assert main(line.split()) == 2
    assert "overwrite" in capsys.readouterr().err
    assert contents(Path.cwd()) == before


@pytest.mark.parametrize(("line", "name"), [*COMMANDS.items(), *OTHERS])
def test_a_file_in_the_way_is_refused_and_nothing_changes(folder, line, name, capsys):
    path = put(folder / name)
    assert_refused(line, capsys)
    path.chmod(0o444)
    assert_refused(line + " --overwrite", capsys)
    path.unlink()
    path.mkdir()
    assert_refused(line + " --overwrite", capsys)


@pytest.mark.parametrize(("line", "name"), COMMANDS.items())
def test_overwrite_is_needed_once_and_a_link_is_written_through(folder, line, name):
    real = put(folder / "elsewhere/real")
    real.chmod(0o640)
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).symlink_to(real)
    assert main([*line.split(), "--overwrite"]) == 0
    assert main(line.split()) == 0
    assert (folder / name).is_symlink() and real.read_bytes() != b"mine"
    assert list(real.parent.iterdir()) == [real] and real.stat().st_mode & 0o777 == 0o640


def test_a_forgotten_output_name_loses_no_catalogue(folder, capsys):
    assert_refused("predict model.h5 -o train.parquet target.parquet", capsys)
    assert_refused("predict model.h5 target.parquet -o target.parquet --overwrite", capsys)
    os.mkfifo("pipe.hdf5")
    assert main(["predict", "model.h5", "target.parquet", "-o", "pipe.hdf5", "--overwrite"]) == 2
    assert_refused("evaluate pdfs.hdf5 -o train.parquet", capsys)


def test_every_save_takes_overwrite(model, pdfs, simulated, catalog_files, tmp_path):
    results = {
        "a.h5": photoz.load_model(model.path),
        "a.hdf5": pdfs[:5],
        "clean.parquet": ingest(catalog_files[1]),
        "weights.parquet": photoz.reweight(*simulated),
        "nz.fits": photoz.nz(pdfs, bins=2),
        "simulation/train.parquet": simulated,
    }
    for name, result in results.items():
        path, given = put(tmp_path / name), tmp_path / Path(name).parts[0]
        with pytest.raises(InputError, match="give `overwrite`"):
            result.save(given)
        assert path.read_bytes() == b"mine"
        result.save(given, overwrite=True)
        result.save(given)
        assert sum(kind.includes(path) for kind in kinds.RESULTS) == 1


@pytest.mark.parametrize(
    ("pattern", "kind"),
    [
        ("model/version-1/*.h5", kinds.MODEL),
        ("pdfs/version-1/*.*", kinds.PDFS),
        ("outputs/release-0.1.0/tiles/*.hdf5", kinds.PDFS),
        ("outputs/release-0.1.0/nz.fits.gz", kinds.NZ),
        ("outputs/release-0.1.0/clean.parquet", kinds.CLEAN),
        ("outputs/release-0.1.0/weights.parquet", kinds.WEIGHTS),
        ("outputs/release-0.1.0/simulation/*", kinds.SIMULATION),
        ("outputs/release-0.1.0/report/**/*.*", kinds.REPORT),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_the_first_release_wrote_files_that_are_known_as_one_kind(pattern, kind):
    found = [[each for each in kinds.RESULTS if each.includes(x)] for x in TESTS.glob(pattern)]
    assert found and all(each == [kind] for each in found)


def test_the_first_releases_config_and_scripts_are_replaced_unless_edited(folder, capsys):
    shutil.copy(RELEASED / "photoz.toml", folder)
    shutil.copytree(RELEASED / "jobs", folder / "output/jobs")
    assert_refused("init train.parquet target.parquet --bands g,r,i", capsys)
    assert main(["init", "train.parquet", "target.parquet"]) == 0
    assert main(["init", "train.parquet", "target.parquet", "--bands", "g,r,i"]) == 0
    assert main(["submit", "photoz.toml", "--dry-run"]) == 0
    for name in ("photoz.toml", "output/jobs/train.sh"):
        put(folder / name, (folder / name).read_bytes() + b"# my note\n")
    assert_refused("init train.parquet target.parquet --bands g,r,i", capsys)
    assert_refused("submit photoz.toml --dry-run", capsys)
    assert main(["init", "train.parquet", "target.parquet", "--force"]) == 0


def test_a_table_that_a_user_made_from_ours_is_theirs(simulated, catalog_files, pdfs, tmp_path):
    ingest(catalog_files[1]).save(tmp_path / "clean.parquet")
    pdfs[:5].save(tmp_path / "pdfs.parquet")
    pdfs[:5].save(tmp_path / "pdfs.fits")
    for path in (catalog_files[0], tmp_path / "clean.parquet", tmp_path / "pdfs.parquet"):
        pq.write_table(pq.read_table(path), tmp_path / f"mine-{path.name}")
    pd.DataFrame(simulated[0]).to_parquet(tmp_path / "mine-frame.parquet")
    pq.write_table(pa.table({"id": [1, 2], "weight": [1.0, 2.0]}), tmp_path / "mine-w.parquet")
    Table.read(tmp_path / "pdfs.fits", "PDFS").write(tmp_path / "mine.fits")
    fits.PrimaryHDU().writeto(tmp_path / "mine-image.fits")
    assert [kinds.kind_of(path) for path in tmp_path.glob("mine*")] == [None] * 7


def test_a_report_replaces_the_first_releases_and_keeps_the_users_files(pdfs, tmp_path):
    shutil.copytree(RELEASED / "report", tmp_path, dirs_exist_ok=True)
    mine = [put(tmp_path / name) for name in ("notes.txt", "figures/importance.png")]
    report = photoz.evaluate(pdfs)
    report.save(tmp_path)
    assert not list(tmp_path.glob("figures/target.*")) and (tmp_path / "figures/cuts.png").exists()
    assert [path.read_bytes() for path in mine] == [b"mine"] * 2


def test_a_folder_may_hold_files_of_any_format(tmp_path):
    save_folder(tmp_path, {"a.csv": b"1", "b.csv": b"2", "c.csv": b"3"}, kinds.REPORT)
    put(tmp_path / "c.csv")
    save_folder(tmp_path, {"a.csv": b"4"}, kinds.REPORT)
    assert {x.name: x.read_bytes() for x in tmp_path.glob("*.csv")} == {
        "a.csv": b"4",
        "c.csv": b"mine",
    }
    with pytest.raises(InputError, match="overwrite"):
        save_folder(tmp_path, {"a.csv": b"5", "c.csv": b"6"}, kinds.REPORT)
    assert (tmp_path / "a.csv").read_bytes() == b"4"


def test_two_runs_cannot_mix_their_files_in_one_folder(tmp_path):
    with exclusive(tmp_path, tmp_path), pytest.raises(InputError, match="Another run"):
        save_folder(tmp_path, {"a.csv": b"1"}, kinds.REPORT)


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with pytest.raises(InputError), new_file(tmp_path / "a.h5", kinds.MODEL) as partial:
        partial.write_bytes(b"ours")
        put(tmp_path / "a.h5")
    assert contents(tmp_path) == {"a.h5": b"mine"}


def test_a_protected_output_that_is_up_to_date_stops_no_run(folder):
    text = "train = 'train.parquet'\ntarget = 'target.parquet'\n"
    text += "members = ['knn']\natlas = 'none'\ndistil = false\n"
    put(folder / "run.toml", text.encode() + b"overwrite = true")
    put(folder / "output/model.h5")
    assert main(["run", "run.toml", "--train-only"]) == 0
    put(folder / "run.toml", text.encode())
    (folder / "output/model.h5").chmod(0o444)
    assert main(["run", "run.toml", "--train-only"]) == 0
