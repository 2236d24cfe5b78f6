"""A folder with one PDF file for each input."""

import os
import shutil
from pathlib import Path

import pytest
from astropy.io import fits

import photoz
from photoz import InputError, predict_files, read_pdfs
from photoz.pipeline.run import open_run
from tests.pipeline.support import assert_same_rows, contents, write_tiles

RELEASED = Path(__file__).parents[1] / "outputs/release-0.1.0"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "pdfs"


@pytest.fixture
def predict(quick_models, folder):
    def predict(tiles, model=0, **options):
        return predict_files(quick_models[model], tiles, folder, per_tile=True, **options)

    return predict


def times(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("*.hdf5")}


def test_only_lost_and_damaged_tiles_are_made_again(model_file, tiles, pdfs, folder):
    assert predict_files(model_file, tiles, folder, per_tile=True, shard_rows=100) == 2000
    assert len(read_pdfs(folder / "tile-0003.hdf5")) == 800
    before = times(folder)
    for harm, message in [
        (lambda: (folder / "tile-0003.hdf5").unlink(), "is missing"),
        (lambda: os.truncate(folder / "tile-0003.hdf5", 5000), "damaged"),
        (lambda: shutil.copy(folder / "tile-0000.hdf5", folder / "tile-0003.hdf5"), "not the tile"),
    ]:
        harm()
        with pytest.raises(InputError, match=message):
            read_pdfs(folder)
        predict_files(model_file, tiles, folder, per_tile=True)
        assert_same_rows(folder, pdfs)
        assert [name for name, x in times(folder).items() if x != before[name]] == [
            "tile-0003.hdf5"
        ]


def test_a_new_tile_keeps_the_others_and_the_users_files(predict, tiles, folder):
    predict(tiles[:3])
    (folder / "notes.txt").write_text("mine")
    shutil.copy(tiles[0], folder / "catalogue.parquet")
    before = contents(folder)
    assert predict(tiles[3]) == 800
    after = contents(folder)
    assert {name for name in after if after[name] != before.get(name)} == {
        "tiles.json",
        "tile-0003.hdf5",
    }
    assert len(read_pdfs(folder)) == 1501
    assert read_pdfs(folder).provenance["inputs"] == list(map(str, tiles[:4]))

    (folder / "tile-0004.hdf5").write_text("mine")
    with pytest.raises(InputError, match=r"tile-0004.*overwrite"):
        predict(tiles)
    assert predict(tiles, overwrite=True) == 2000


@pytest.mark.parametrize("other", [{"model": 1}, {"keep": "mag_i"}])
def test_a_folder_never_mixes_models_or_columns(predict, tiles, folder, other):
    predict(tiles[:3])
    before = contents(folder.parent)
    with pytest.raises(InputError, match=r"never mixes.*overwrite"):
        predict(tiles[2:], **other)
    assert contents(folder.parent) == before
    predict(tiles[:4], **other)
    assert len(read_pdfs(folder)) == 1501
    predict(tiles[4], overwrite=True)
    assert list(times(folder)) == ["tile-0004.hdf5"]


def test_inputs_of_one_name_are_told_apart_by_their_ids(predict, simulated, tmp_path, folder):
    north, south, west = (
        write_tiles({name: x[first:] for name, x in simulated[1].items()}, tmp_path / name, [5])[0]
        for name, first in (("north", 0), ("south", 5), ("west", 10))
    )
    predict(north)
    predict(south)
    predict([west, south, north])
    shutil.copytree(north.parent, tmp_path / "copy")
    predict(tmp_path / "copy")
    assert sorted(read_pdfs(folder)["id"]) == list(simulated[1]["id"][:15])


def test_a_selection_saved_among_the_tiles_is_not_taken_for_one(predict, tiles, folder):
    predict(tiles[0])
    read_pdfs(folder)[:3].save(folder / "three.hdf5")
    (folder / "tile-0000.hdf5").unlink()
    predict(tiles[0])
    assert [len(read_pdfs(folder / name)) for name in sorted(times(folder))] == [3, 700]
    with pytest.raises(InputError, match="move them away"):
        predict(tiles[0], model=1, overwrite=True)


def test_finished_tiles_wait_while_a_mended_one_is_predicted_alone(predict, tiles, folder, caplog):
    sound = tiles[3].read_bytes()
    tiles[3].write_bytes(b"PAR1")
    with pytest.raises(InputError, match="tile-0003"):
        predict(tiles)
    assert not folder.exists()
    tiles[3].write_bytes(sound)
    predict(tiles[3])
    caplog.set_level("INFO", "photoz")
    predict(tiles)
    assert "5 of 5 shards are finished" in caplog.text and len(read_pdfs(folder)) == 2000
    assert {path.name for path in folder.parent.iterdir()} == {"tiles", "pdfs"}


def test_a_linked_folder_and_a_linked_tile_are_written_through(predict, tiles, folder, tmp_path):
    (real := tmp_path / "scratch/real").mkdir(parents=True)
    folder.symlink_to(real)
    predict(tiles[0])
    (real / "tile-0000.hdf5").rename(moved := tmp_path / "moved.hdf5")
    (real / "tile-0000.hdf5").symlink_to(moved)
    predict(tiles[0], model=1)
    assert folder.is_symlink() and read_pdfs(moved).provenance == read_pdfs(folder).provenance
    assert list(real.parent.iterdir()) == [real]


def test_a_small_tile_is_small_however_many_there_are(predict, simulated, tmp_path, folder):
    tiles = write_tiles(simulated[1], tmp_path / "tiles", [2] * 30)
    predict(tiles[0])
    alone = (folder / "tile-0000.hdf5").stat().st_size
    shutil.rmtree(folder)
    predict(tiles)
    assert (folder / "tile-0000.hdf5").stat().st_size - 10 < alone < 35_000


def test_the_first_releases_folder_opens_and_is_ours(predict, folder):
    shutil.copytree(RELEASED / "tiles", folder)
    assert read_pdfs(folder)["id"].tolist() == [3, 4, 0, 1, 2]
    with pytest.raises(InputError, match="never mixes"):
        predict(RELEASED / "simulation/train.parquet")
    predict(RELEASED / "simulation")
    assert sorted(times(folder)) == ["target.hdf5", "train.hdf5"] and len(read_pdfs(folder)) == 5


def test_a_run_reads_only_its_own_tiles_and_deletes_no_other(quick_models, tiles, write_config):
    def run(model, count):
        names = [str(tile) for tile in tiles[:count]]
        text = f"model = '{quick_models[model]}'\ntarget = {names}\nper_tile = true\n[nz]\nbins = 1"
        with open_run(write_config(text)) as whole:
            whole.update(["distil", "predict", "nz"])
            counted = fits.getdata(whole.config.output / "nz.fits", "SUMMARY")["COUNT"].sum()
            return counted, len(photoz.read_pdfs(whole.config.pdf_output))

    assert run(0, 5) == (2000, 2000)
    assert run(1, 4) == (1501, 1501)
    assert run(1, 1) == (700, 1501)
    with pytest.raises(InputError, match="never mixes"):
        run(0, 1)
