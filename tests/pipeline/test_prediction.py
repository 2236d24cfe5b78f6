import os
import resource
import shutil
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

import photoz
from photoz import InputError, predict_files
from photoz.cli import main
from photoz.outputs.locks import exclusive
from photoz.pdfs.formats.common import CHUNK_ROWS
from photoz.pipeline.shards.plan import load_plan
from tests.pipeline.support import PHOTOZ, assert_same_rows, saved_shards, write_tiles


@pytest.fixture
def predict(model_file, tiles, output):
    """`photoz predict` on the tiles, with further arguments."""
    arguments = ["predict", str(model_file), str(tiles[0].parent), "-o", str(output)]
    return lambda *more: main([*arguments, *more])


@pytest.mark.parametrize(
    ("threads", "shard_rows", "suffix"),
    [(1, 10**6, ".hdf5"), (3, 100, ".hdf5"), (2, 500, ".parquet"), (2, 500, ".fits")],
)
def test_rows_do_not_depend_on_the_division(model_file, tiles, pdfs, threads, shard_rows, suffix):
    output = tiles[0].parent.with_name("pdfs" + suffix)
    assert predict_files(model_file, tiles, output, threads=threads, shard_rows=shard_rows) == 2000
    assert_same_rows(output, pdfs)
    assert {path.name for path in output.parent.iterdir()} == {"tiles", output.name}


@pytest.mark.parametrize("cut", [None, "mag_i < 23.3"])
def test_tiles_larger_than_a_chunk_of_the_file(model, model_file, tmp_path, output, cut):
    _, target = photoz.simulate(train=1, target=3 * CHUNK_ROWS + 50)
    tiles = write_tiles(target, tmp_path / "tiles", [50, 3 * CHUNK_ROWS])
    predict_files(model_file, tiles, output, cut=cut)
    assert_same_rows(output, model.predict(photoz.read_catalog(target, cut=cut)))


def test_a_cut_that_no_row_passes(model_file, tiles, output):
    assert predict_files(model_file, tiles, output, cut="mag_i < -500") == 0
    assert len(photoz.read_pdfs(output)) == 0


def test_rows_without_ids_are_numbered_across_shards(predict, output):
    for share in ("2/2", "1/2"):
        assert predict("--id", "none", "--shard", share) == 0
    assert main(["merge", str(output)]) == 0
    np.testing.assert_array_equal(photoz.read_pdfs(output)["id"], np.arange(2000))


@pytest.mark.parametrize("shares", [range(3), range(1, 4), range(1, 8)])
def test_shares_merge_to_the_same_rows(predict, output, pdfs, shares):
    for share in shares:
        assert predict("--shard", f"{share}/{len(shares)}") == 0
        assert not output.exists()
    assert main(["merge", str(output)]) == 0
    assert_same_rows(output, pdfs)


@pytest.mark.parametrize("harm", ["delete", "truncate", "flip", "swap"])
def test_a_lost_shard_stops_the_merge_and_is_redone_alone(predict, output, pdfs, harm, capsys):
    predict("--shard", "1/1")
    plan = load_plan(output)
    path = plan.result(plan.shards[3].key)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink()
    others = saved_shards(output)
    if harm == "swap":
        path.write_bytes(plan.result(plan.shards[0].key).read_bytes())
    elif harm != "delete":
        path.write_bytes(content if harm == "flip" else content[:-100])

    assert main(["merge", str(output)]) == 2
    assert "tile-0003" in capsys.readouterr().err
    assert not output.exists()
    predict("--shard", "1/1")
    assert others.items() < saved_shards(output).items()
    assert main(["merge", str(output)]) == 0
    assert_same_rows(output, pdfs)


@pytest.mark.parametrize("bad", [0, 3])
def test_a_corrupt_tile_fails_alone(predict, tiles, output, pdfs, capsys, bad):
    sound = tiles[bad].read_bytes()
    tiles[bad].write_bytes(sound[:1000])
    assert predict() == 2
    assert tiles[bad].name in capsys.readouterr().err
    assert not output.exists()
    assert main(["status", str(output)]) == 0
    assert (
        f"4 done, 0 running, 1 failed, 0 waiting\nfailed: {tiles[bad]}" in capsys.readouterr().out
    )

    tiles[bad].write_bytes(sound)
    assert predict() == 0
    assert "4 of 5 shards are finished" in capsys.readouterr().err
    assert_same_rows(output, pdfs)


def test_a_changed_input_makes_its_shard_stale(predict, model, tiles, output, capsys):
    predict("--shard", "1/1")
    table = pd.read_parquet(tiles[3])
    table.assign(mag_g=table["mag_g"] + 1).to_parquet(tiles[3])
    assert main(["merge", str(output)]) == 2
    assert "tile-0003.parquet has changed" in capsys.readouterr().err
    assert predict() == 0
    assert_same_rows(output, model.predict(tiles))


def test_a_changed_setting_makes_all_shards_stale(predict, simulated, output):
    predict("--shard", "1/1")
    before = saved_shards(output)
    predict("--cut", "mag_i < 22", "--shard", "1/1")
    assert not before.keys() & saved_shards(output).keys()
    main(["merge", str(output)])
    assert len(photoz.read_pdfs(output)) == np.sum(simulated[1]["mag_i"] < 22)


def test_a_full_disk_loses_nothing(predict, model_file, tiles, pdf_file, output):
    def limit_file_size():
        size = pdf_file.stat().st_size // 2
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    output.write_bytes(earlier := pdf_file.read_bytes())
    command = [*PHOTOZ, "predict", model_file, *tiles, "-o", output]
    full = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
    assert full.returncode == 2
    assert f"Cannot write {output}: " in full.stderr and "Traceback" not in full.stderr
    assert output.read_bytes() == earlier
    assert predict() == 0
    assert_same_rows(output, pdf_file)


def test_a_second_run_on_one_output_is_refused(predict, model_file, tiles, output):
    predict("--shard", "1/2")
    before = saved_shards(output)
    with (
        exclusive(load_plan(output).folder, output),
        pytest.raises(InputError, match="Another run"),
    ):
        predict_files(model_file, tiles, output, cut="mag_i < 22")
    assert saved_shards(output) == before


@pytest.mark.parametrize("options", [[], ["--per-tile"]])
def test_merging_again_succeeds_until_an_input_changes(predict, output, tiles, options):
    assert main(["merge", str(output)]) == 2
    predict("--shard", "1/1", *options)
    assert [main(["merge", str(output)]) for _ in range(2)] == [0, 0]
    os.utime(tiles[0], (time.time() + 5,) * 2)
    assert main(["merge", str(output)]) == 2


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_outputs_may_lie_among_their_inputs(quick_models, tiles, pattern):
    folder = tiles[0].parent
    source, model = folder / pattern, shutil.copy(quick_models[0], folder)
    lines = [
        ["predict", model, source, "-o", folder / "pdfs.parquet", "--shard", "1/2"],
        *(["predict", model, source, "-o", folder / f"pdfs.{x}"] for x in ("parquet", "fits")),
        ["predict", model, source, "-o", folder / "each.parquet", "--per-tile"],
        ["ingest", source, "-o", folder / "clean.parquet"],
        ["reweight", source, source, "-o", folder / "weights.parquet"],
    ]
    assert not any(main(list(map(str, line))) for line in 2 * lines)
    assert len(photoz.read_pdfs(folder / "pdfs.fits")) == len(photoz.read_catalog(source)) == 2000
    assert main(["info", str(folder)]) == 0
    photoz.read_pdfs(each := folder / "each.parquet").save(each / "all.parquet")
    assert len(photoz.read_pdfs(each)) == 2000
    for tile in tiles:
        tile.unlink()
    assert len(photoz.read_catalog(source)) == 2000  # the clean catalogue, now that it is alone


WAYS = {
    "at once": ["predict"],
    "per tile": ["predict --per-tile"],
    "merged": ["predict --shard 1/2", "predict --shard 2/2", "merge"],
}


def predict_in_a_way(way, model_file, columns, output, *more):
    """The exit status of the last command."""
    tiles = write_tiles(columns, output.with_name("other"), [50, 150])
    for name, *options in map(str.split, WAYS[way]):
        files = [model_file, *tiles, "-o"] if name == "predict" else []
        status = main([name, *map(str, [*files, output]), *options, *more])
    return status


def changed(simulated, change):
    columns = {name: x[:200].copy() for name, x in simulated[1].items()}
    return columns | {name: change(x) for name, x in columns.items() if name.startswith("mag_")}


@pytest.mark.parametrize("way", WAYS)
def test_the_last_line_counts_the_flags(way, model_file, simulated, output, capsys):
    columns = changed(simulated, lambda x: np.where(np.arange(200) % 20, x, np.nan))
    columns["mag_g"][:3] = np.nan
    assert predict_in_a_way(way, model_file, columns, output) == 0
    outside = np.count_nonzero(photoz.read_pdfs(output)["flags"] & 4)
    counts = f"10 with no PDF. Flags: 10 no band (1), 12 missing band (2), {outside} outside (4),"
    said = capsys.readouterr().err
    assert f"200 rows, {counts}" in said.splitlines()[-1] and "lie outside" not in said


@pytest.mark.parametrize("way", WAYS)
def test_a_run_in_which_no_row_gets_a_pdf_is_an_error(way, model_file, simulated, output, capsys):
    assert predict_in_a_way(way, model_file, changed(simulated, lambda x: x * np.nan), output) == 2
    assert "None of the 200 rows got a PDF" in capsys.readouterr().err
    assert [path.name for path in output.parent.iterdir()] == ["other"]


@pytest.mark.parametrize("way", WAYS)
def test_most_rows_outside_is_a_warning_that_quiet_keeps(
    way, model_file, simulated, output, capsys
):
    assert predict_in_a_way(way, model_file, changed(simulated, lambda x: x - 9), output, "-q") == 0
    assert "lie outside the training set" in capsys.readouterr().err


def test_in_memory_both_are_warnings(model, simulated, caplog):
    assert len(model.predict(changed(simulated, lambda x: x * np.nan))) == 200
    model.predict(changed(simulated, lambda x: x - 9))
    assert "None of the 200 rows" in caplog.text and "lie outside" in caplog.text
