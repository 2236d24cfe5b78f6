import itertools
import json
import subprocess
import sys

import astropy.table
import h5py
import numpy as np
import polars
import pyarrow.parquet as pq
import pytest
import qp
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal

from photoz import InputError
from photoz.pdfs.export import widened
from photoz.pdfs.formats.common import CHUNK_ROWS
from photoz.pdfs.formats.writer import open_writer
from photoz.pdfs.grid import GridPDFs
from photoz.pdfs.pdfs import PDFs
from photoz.pdfs.stored import read_pdfs

IDS = {
    "signed": np.array([2**62 + 1, -1, 0, 7, 8]),
    "unsigned": np.array([2**64 - 1, 2**63, 0, 7, 8], np.uint64),
    "text": np.array(["007", "étoile ★", "", " padded ", "x" * 40]),
}


def write(path, parts):
    with open_writer(path, parts[0].provenance) as writer:
        for part in parts:
            writer.append(part.encode(path.suffix))


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("rows", [0, 1, 5])
def test_a_file_reads_back_the_same(examples, kind, path, ids, rows):
    kept = {"RA": np.arange(5.0), "good": np.arange(5) > 2, "tile": np.arange(5, dtype="u2")}
    pdfs = examples.pdfs(kind, 5, id=IDS[ids], vector=np.eye(5, 2), **kept)[:rows]
    pdfs.save(path)
    examples.assert_same(read_pdfs(path), pdfs)
    assert read_pdfs(path).provenance == pdfs.provenance
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("rows", [0, 1, 5])
def test_qp_finds_the_same_densities_and_columns(examples, kind, tmp_path, ids, rows):
    pdfs = examples.pdfs(kind, 5, id=IDS[ids])[:rows]
    pdfs.save(tmp_path / "pdfs.hdf5")
    ensemble, z = qp.read(str(tmp_path / "pdfs.hdf5")), np.linspace(0, 2, 129)
    assert ensemble.npdf == rows
    for name, column in pdfs.columns.items():
        assert_array_equal(ensemble.ancil[name], column)
    if rows:
        assert_allclose(np.atleast_2d(ensemble.pdf(z)), pdfs.pdf(z), 2e-3, 1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rows", [[0], [0, 1, 2, 3, 4]])
def test_qp_finds_the_same_means_and_medians(examples, kind, tmp_path, rows):
    pdfs = examples.pdfs(kind, 5)[rows]
    pdfs.save(tmp_path / "pdfs.hdf5")
    ensemble = qp.read(str(tmp_path / "pdfs.hdf5"))
    if kind == "grid":
        means, tolerance = np.ravel(ensemble.mean()), 2e-5
    else:  # qp's own mean of a mixture raises, and its median comes from a coarse grid
        z = np.linspace(-3, 5, 4001)
        means, tolerance = ensemble.pdf(z) @ z * 0.002, 2e-3
    assert_allclose(np.ravel(ensemble.median()), pdfs["zmedian"], atol=tolerance)
    assert_allclose(means, pdfs["zmean"], atol=2e-5)


def test_chunk_lengths_change_nothing(examples, kind, path):
    pdfs = examples.pdfs(kind, 6 * CHUNK_ROWS + 5, points=21)
    cuts = [0, 0, CHUNK_ROWS, 3 * CHUNK_ROWS, 3 * CHUNK_ROWS, None]
    cuts[2:3] = [CHUNK_ROWS] if path.suffix == ".hdf5" else range(1, 50, 3)  # odd sizes, and many
    write(path, [pdfs[start:stop] for start, stop in itertools.pairwise(cuts)])
    examples.assert_same(read_pdfs(path), pdfs)
    if path.suffix == ".hdf5":
        with h5py.File(path) as file:
            assert_array_equal(file["ancil/id"], pdfs["id"])
            stored = file["data/yvals" if kind == "grid" else "data/weights"]
            assert_array_equal(stored, next(iter(pdfs.shapes.arrays.values())))


def test_later_chunks_may_need_wider_types(examples, kind, path):
    def part(rows, name, size):
        return examples.pdfs(kind, rows, 21, id=np.full(rows, name), size=np.full(rows, size))

    parts = [part(CHUNK_ROWS, "a", 1), part(CHUNK_ROWS, "b" * 17, 2), part(5, "é", 2.5)]
    write(path, parts)
    examples.assert_same(read_pdfs(path), PDFs.concatenate(parts))
    assert list(path.parent.iterdir()) == [path]


def test_chunks_of_another_model_are_refused_and_nothing_is_left(examples, kind, path):
    with pytest.raises(InputError):
        write(path, [examples.pdfs("grid", 2), examples.pdfs(kind, 2, points=21)])
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(("kind", "limit"), [("grid", 400), ("mixture", 160)])
def test_files_are_small(examples, tmp_path, kind, limit):
    rng, rows = np.random.default_rng(0), 5000
    noise = {f"other_{i}": rng.random(rows, np.float32) for i in range(12)}
    examples.pdfs(kind, rows, points=1000, **noise).save(tmp_path / "pdfs.hdf5")
    assert (tmp_path / "pdfs.hdf5").stat().st_size < limit * rows


def test_astropy_reads_the_fits_file_with_descriptions_and_the_grid(examples, tmp_path):
    pdfs = examples.pdfs("grid", 5, id=IDS["unsigned"], small=np.arange(-2, 3, dtype="i1"))
    pdfs.save(tmp_path / "pdfs.fits")
    with fits.open(tmp_path / "pdfs.fits") as file:
        file.verify("exception")
        assert [(x.verify_checksum(), x.verify_datasum()) for x in file] == [(1, 1)] * 4
        assert_array_equal(file["GRID"].data["z"], pdfs.shapes.grid)
    table = astropy.table.Table.read(tmp_path / "pdfs.fits", "PDFS", mask_invalid=False)
    assert table["zmean"].description == "Mean of the PDF"
    for name, column in (pdfs.columns | pdfs.shapes.arrays).items():
        assert_array_equal(table[name], column)


def test_pyarrow_reads_the_parquet_file_with_descriptions_and_the_grid(examples, tmp_path):
    pdfs = examples.pdfs("grid", 5, id=IDS["text"])
    pdfs.save(tmp_path / "pdfs.parquet")
    table = pq.read_table(tmp_path / "pdfs.parquet")
    assert table.schema.field("zmean").metadata[b"description"] == b"Mean of the PDF"
    assert_array_equal(json.loads(table.schema.metadata[b"photoz"])["grid"], pdfs.shapes.grid)
    assert table["id"].to_pylist() == IDS["text"].tolist()
    assert_array_equal(table["pdf"].to_pylist(), pdfs.shapes.density)


@pytest.mark.parametrize("form", ["grid", "mixture"])
def test_another_implementation_of_parquet_reads_the_joined_row_groups(examples, tmp_path, form):
    pdfs = examples.pdfs(form, 200, points=21)
    write(path := tmp_path / "pdfs.parquet", list(pdfs.chunks(9)))
    assert pq.read_metadata(path).num_row_groups == 23
    for name, values in pdfs.shapes.arrays.items():
        assert_array_equal(polars.read_parquet(path)[name].to_numpy(), values)
    last = polars.scan_parquet(path).filter(polars.col("id") == pdfs["id"][-1]).collect()
    assert last["zmean"].to_list() == [pdfs["zmean"][-1]]


def test_our_pages_of_densities_give_back_every_float16_from_any_row(tmp_path):
    bits = np.random.default_rng(0).integers(2**16, size=(17_000, 256), dtype=np.uint16)
    shapes = GridPDFs(np.arange(256.0), bits.view(np.float16))
    PDFs(shapes, {"id": np.arange(len(bits))}).save(path := tmp_path / "pdfs.parquet")
    pq.write_table(pq.read_table(path), again := tmp_path / "saved-again.parquet")
    for rows in (slice(None), slice(8191, 8193), slice(9000, 16_500), slice(5, 5)):
        assert_array_equal(read_pdfs(path)[rows].shapes.density, shapes.density[rows])
    assert_array_equal(read_pdfs(again).shapes.density, shapes.density)


def test_every_float16_is_widened_as_numpy_widens_it():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    assert_array_equal(widened(halves), halves.astype(np.float32), strict=True)


ODD_COLUMNS = [
    {"[Fe/H]": np.ones(3)},
    {"a.b c'": np.ones(3), " padded ": np.ones(3)},
    {"ZBEST": np.ones(3)},
    {"nul\0": np.ones(3)},
    {"cube": np.ones((3, 2, 2), "f2"), "one": np.ones((3, 1), "i1")},
    {"empty": np.ones((3, 0))},
    {"quad": np.ones(3, np.longdouble)},
    {"latin": np.array([b"\xe9"] * 3)},
    {"surrogate": np.array(["\udc80"] * 3)},
]


@pytest.mark.parametrize("columns", ODD_COLUMNS, ids=lambda x: ascii(next(iter(x))))
def test_a_file_that_could_not_be_read_is_never_written(examples, path, columns):
    pdfs = examples.pdfs("mixture", 3, **columns)
    try:
        pdfs.save(path)
    except InputError as error:
        assert any(repr(name) in str(error) for name in columns)
        assert not list(path.parent.iterdir())
    else:
        found = read_pdfs(path).load()
        assert all(np.array_equal(found[name].ravel(), x.ravel()) for name, x in columns.items())


@pytest.mark.parametrize("name", ["pdfs.h5", "pdfs.hf5", "pdfs.HDF5", "pdfs.fits.gz", "pdfs"])
def test_names_that_qp_cannot_open_are_refused(examples, tmp_path, name):
    with pytest.raises(InputError, match=r"end the name in \.hdf5"):
        examples.pdfs("mixture", 1).save(tmp_path / name)


@pytest.mark.parametrize(("name", "suffix"), [("pdf", "parquet"), ("g/r", "hdf5"), ("é", "fits")])
def test_column_names_that_a_format_cannot_hold_are_refused(examples, tmp_path, name, suffix):
    with pytest.raises(InputError, match=name):
        examples.pdfs("mixture", 1, **{name: np.ones(1)}).save(tmp_path / f"pdfs.{suffix}")
    assert not list(tmp_path.iterdir())


def test_a_selection_cannot_replace_the_file_it_comes_from(examples, path):
    examples.pdfs("mixture", 5).save(path)
    with pytest.raises(InputError, match="also an input"):
        read_pdfs(path)[:2].save(path)


FILL_THE_DISK = """
import resource, sys
import photoz

path = sys.argv[1]
pdfs = photoz.read_pdfs(path).load()
size = len(open(path, "rb").read())
for limit in (10, 3000, size // 2, size - 1):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        pdfs.save(path)
    except photoz.InputError as error:
        print(error)
"""


def test_a_full_disk_is_the_users_to_mend_and_loses_nothing(examples, path):
    examples.pdfs("mixture", 3 * CHUNK_ROWS + 1).save(path)
    before = path.read_bytes()
    run = subprocess.run(
        [sys.executable, "-c", FILL_THE_DISK, path], capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.count(f"Cannot write {path}") == 4
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before
