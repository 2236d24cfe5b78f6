"""An output is written once, in place, and a later run goes on from its last sound block."""

import os
import signal
import socket

import numpy as np
import pandas as pd
import pytest

import photoz
from photoz import InputError, predict_files
from photoz.cli import main
from photoz.model.model import Model
from photoz.model.predictors.ensemble import Ensemble
from photoz.outputs import locks
from photoz.pdfs.formats import deflation
from photoz.pdfs.formats.common import CHUNK_ROWS
from photoz.pipeline.shards import batches
from photoz.pipeline.shards.drafts import Draft
from photoz.pipeline.shards.plan import load_plan
from tests.pipeline.support import assert_same_rows, in_child, write_tiles

SIZES = [5000, 0, 7, 3 * CHUNK_ROWS, 100]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(Ensemble, "block_rows", CHUNK_ROWS)


@pytest.fixture(scope="module")
def survey(quick_models, tmp_path_factory):
    """A model's file, tiles that span several of the output's chunks, and their PDFs."""
    _, target = photoz.simulate(train=1, target=sum(SIZES))
    tiles = write_tiles(target, tmp_path_factory.mktemp("survey") / "tiles", SIZES)
    return quick_models[0], tiles, photoz.load_model(quick_models[0]).predict(tiles)


@pytest.fixture
def predicted(monkeypatch):
    """The lengths of the chunks that are predicted from now on."""
    lengths, usual = [], Model.predict_chunk
    monkeypatch.setattr(Model, "predict_chunk", lambda x, y: lengths.append(len(y)) or usual(x, y))
    return lengths


def stop_after(blocks, number, *arguments, node=None):
    """Run `photoz predict`, and send it a real signal once it has written so many blocks."""

    def run():
        usual, written = Draft.append, []

        def append(draft, block):
            usual(draft, block)
            written.append(len(block))
            if len(written) == blocks:
                os.kill(os.getpid(), number)

        Draft.append = append
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if node:
            socket.gethostname = lambda: node
        return main(["predict", *map(str, arguments)])

    assert in_child(run) in (-number, 128 + number)


def unfinished_file(output):
    (path,) = load_plan(output).folder.glob(f"*.*{load_plan(output).suffix}")
    return path


@pytest.mark.parametrize("suffix", [".hdf5", ".parquet", ".fits"])
def test_a_killed_run_goes_on_in_the_same_file_to_the_same_bytes(
    survey, tmp_path, predicted, suffix, monkeypatch
):
    # At higher levels, ISA-L's bytes depend on where in memory its state happens to lie.
    monkeypatch.setattr(deflation, "LEVEL", 0)
    model, tiles, pdfs = survey
    output, at_once = tmp_path / f"pdfs{suffix}", tmp_path / f"at-once{suffix}"
    stop_after(1, signal.SIGKILL, model, *tiles, "-o", output)
    stop_after(2, signal.SIGKILL, model, *tiles, "-o", output)
    assert list(load_plan(output).states().values()) == [*["done"] * 3, "failed", "waiting"]
    inode = unfinished_file(output).stat().st_ino
    predict_files(model, tiles, output)
    assert sum(predicted) == len(pdfs) - 3 * CHUNK_ROWS and output.stat().st_ino == inode
    assert_same_rows(output, pdfs)
    predict_files(model, tiles, at_once, threads=1)
    assert output.read_bytes() == at_once.read_bytes()
    assert set(tmp_path.iterdir()) == {output, at_once}


def test_resuming_needs_no_compressor_to_repeat_itself(survey, output, predicted, monkeypatch):
    model, tiles, pdfs = survey
    for level in (0, 2):
        monkeypatch.setattr(deflation, "LEVEL", level)
        stop_after(1, signal.SIGKILL, model, *tiles, "-o", output)
    monkeypatch.setattr(deflation, "LEVEL", 1)
    predict_files(model, tiles, output)
    assert sum(predicted) == len(pdfs) - 2 * CHUNK_ROWS
    assert_same_rows(output, pdfs)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_file_of_another_node_is_copied_unless_its_job_let_go(
    survey, output, predicted, number, monkeypatch
):
    model, tiles, pdfs = survey
    stop_after(3, number, model, *tiles, "-o", output, node="elsewhere")
    monkeypatch.setattr(locks, "BEAT", 0.01)
    monkeypatch.setattr(locks, "LEASE", 0.1)
    with unfinished_file(output).open("rb") as theirs:
        predict_files(model, tiles, output)
        in_place = os.fstat(theirs.fileno()).st_ino == output.stat().st_ino
    assert in_place == (number != signal.SIGKILL)
    assert sum(predicted) == len(pdfs) - 3 * CHUNK_ROWS
    assert_same_rows(output, pdfs)


@pytest.mark.parametrize("harm", ["flip the file", "cut the file", "cut the journal"])
def test_what_a_crash_spoilt_is_predicted_again(survey, output, predicted, harm):
    model, tiles, pdfs = survey
    stop_after(3, signal.SIGKILL, model, *tiles, "-o", output)
    journal = load_plan(output).partials()["whole"][0]
    content = bytearray(
        (path := journal if "journal" in harm else unfinished_file(output)).read_bytes()
    )
    content[-900] ^= 1
    path.write_bytes(content if "flip" in harm else content[:-900])
    predict_files(model, tiles, output)
    assert sum(predicted) == len(pdfs) - 2 * CHUNK_ROWS
    assert_same_rows(output, pdfs)


@pytest.mark.parametrize("options", [{"per_tile": True}, {"shard": "1/1"}])
def test_a_tile_or_a_shard_goes_on_from_its_last_block(survey, output, predicted, options):
    model, tiles, pdfs = survey
    flag = "--per-tile" if "per_tile" in options else "--shard=1/1"
    stop_after(2, signal.SIGKILL, model, tiles[3], "-o", output, flag)
    predict_files(model, tiles[3], output, **options)
    assert sum(predicted) == CHUNK_ROWS
    assert "per_tile" in options or main(["merge", str(output)]) == 0
    assert_same_rows(output, pdfs[5007:-100])


def test_text_with_a_cut_is_resumed_and_each_row_compressed_once(survey, output, monkeypatch):
    model, tiles, _ = survey
    table = pd.read_parquet(tiles[0].parent)
    table["id"] = [f"galaxy-{row:0{20 if row > 9000 else 5}d}" for row in range(len(table))]
    parts = [output.with_name(f"{name}.csv") for name in "ab"]
    table[:9001].to_csv(parts[0], index=False), table[9001:].to_csv(parts[1], index=False)
    expected = photoz.load_model(model).predict(parts, cut="mag_i < 23.5")
    stop_after(1, signal.SIGKILL, model, *parts, "-o", output, "--cut", "mag_i < 23.5")
    lengths, usual = [], batches.encode
    monkeypatch.setattr(
        batches, "encode", lambda x, *y: lengths.append(len(x["id"])) or usual(x, *y)
    )
    predict_files(model, parts, output, cut="mag_i < 23.5")
    assert sum(lengths) == len(expected) - CHUNK_ROWS
    assert_same_rows(output, expected)


@pytest.mark.parametrize("suffix", [".hdf5", ".parquet", ".fits"])
@pytest.mark.parametrize("cut", [None, "mag_i < 23.5"])
def test_a_merge_copies_the_blocks_that_fit(survey, tmp_path, monkeypatch, suffix, cut):
    (model, tiles, pdfs), output = survey, tmp_path / f"pdfs{suffix}"
    predict_files(model, tiles, output, shard="1/1", cut=cut)
    lengths, usual = [], batches.encode
    monkeypatch.setattr(
        batches, "encode", lambda x, *y: lengths.append(len(x["id"])) or usual(x, *y)
    )
    assert main(["merge", str(output)]) == 0
    assert cut or sum(lengths) <= len(pdfs) - 3 * CHUNK_ROWS
    chosen = photoz.read_catalog(tiles, cut=cut).ids
    assert_same_rows(output, pdfs[np.isin(pdfs["id"], chosen)])


def test_a_mended_tile_is_all_that_is_predicted_again(survey, tmp_path, output, predicted):
    model, tiles, pdfs = survey
    tiles = [*tiles[:2], tmp_path / "copy.parquet", *tiles[3:]]
    tiles[2].write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"copy\.parquet"):
        predict_files(model, tiles, output)
    tiles[2].write_bytes(survey[1][2].read_bytes())
    predict_files(model, tiles, output)
    assert sum(predicted) == len(pdfs)
    assert_same_rows(output, pdfs)


def test_rows_of_a_tile_that_has_changed_since_the_kill_are_not_used(survey, tmp_path, output):
    model, tiles, _ = survey
    tiles = [*tiles[:2], tmp_path / "copy.parquet", *tiles[3:]]
    (table := pd.read_parquet(survey[1][2])).to_parquet(tiles[2])
    stop_after(3, signal.SIGKILL, model, *tiles, "-o", output)
    table.assign(mag_g=table["mag_g"] + 1).to_parquet(tiles[2])
    predict_files(model, tiles, output)
    assert_same_rows(output, photoz.load_model(model).predict(tiles))
