"""Input past a limit is refused by name, under a cap on memory and on time."""

import gzip
import subprocess
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits

from photoz.catalog.source import read_catalog
from photoz.core.errors import InputError
from tests.catalog.tables import galaxies, write

ENDINGS = ("parquet", "same.parquet", "csv", "ecsv", "hdf5")
CAPPED = """
import resource, sys
from photoz import InputError, read_catalog
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    try:
        print(path, len(read_catalog(path)), "rows")
    except InputError as error:
        print(error)
"""


def write_bomb(path, head, block, tail=b""):
    """A gzip file in which a block is repeated to 20 GB."""
    body = gzip.compress(block * (20_000_000 // len(block)))
    path.write_bytes(gzip.compress(head) + body * 1000 + gzip.compress(tail))
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_bombs_and_long_ids_are_refused_within_caps(tmp_path):
    table = fits.BinTableHDU.from_columns([fits.Column(f"mag_{b}", "E") for b in "gr"]).header
    table["NAXIS2"] = 2_500_000_000
    head = (fits.PrimaryHDU().header.tostring() + table.tostring()).encode()
    ecsv = write(galaxies(1), tmp_path, "a.ecsv").read_bytes()
    ids = ["x" * 1_000_000] + ["a"] * 19_999
    magnitudes = {"mag_g": np.full(20_000, 22.0), "mag_r": np.full(20_000, 21.0)}
    pq.write_table(pa.table(magnitudes | {"id": ids}), tmp_path / "ids.parquet")
    same = pa.DictionaryArray.from_arrays(np.zeros(20_000, int), ids[:1])
    table = pa.table(magnitudes | {"id": same})
    pq.write_table(table, tmp_path / "ids.same.parquet", store_schema=False)
    rows = "".join(f"{x},22,21\n" for x in ids)
    (tmp_path / "ids.csv").write_text(f"id,mag_g,mag_r\n{rows}")
    (tmp_path / "ids.ecsv").write_bytes(ecsv + rows.encode())
    with h5py.File(tmp_path / "ids.hdf5", "w") as file:
        file.update(magnitudes | {"id": np.array(ids, object)})
    zeros = pa.record_batch(dict.fromkeys(magnitudes, np.zeros(4_000_000)))
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(tmp_path / "a.feather", zeros.schema, options=options) as file:
        file.write(zeros)
    expected = {
        tmp_path / "a.feather": "200 times",
        write_bomb(
            tmp_path / "rows.csv.gz", b"g,r,note\n", b"22.5,21.5," + b"x" * 500 + b"\n"
        ): 200,
        write_bomb(tmp_path / "line.csv.gz", b"g,r\n22,21\n", b"1"): "2,000,000 characters",
        write_bomb(tmp_path / "notes.csv.gz", b"", b"# a\n"): "25,000 lines",
        write_bomb(tmp_path / "a.fits.gz", head, b"\0"): "200 times",
        write_bomb(tmp_path / "a.ecsv.gz", ecsv, b"1 1 1 1 1 1 1 1\n"): "200 times",
        write_bomb(tmp_path / "a.vot.gz", b"<VOTABLE>", b" "): "200 times",
        **{tmp_path / f"ids.{end}": "1,000 characters" for end in ENDINGS},
    }
    done = subprocess.run([sys.executable, "-c", CAPPED, *expected], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for (path, limit), line in zip(expected.items(), done.stdout.splitlines(), strict=True):
        assert str(path) in line and "limit" in line and str(limit) in line


def test_an_id_may_have_200_characters():
    assert read_catalog(galaxies(2, id=["x" * 200, "a"])).ids.tolist() == ["x" * 200, "a"]
    with pytest.raises(InputError, match="limit of 200 characters"):
        read_catalog(galaxies(2, id=["x" * 201, "a"]))
