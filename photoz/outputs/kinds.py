"""The kinds of file that photoz writes, and how each is known again.

A file is known by what it holds, never by its name or by a record kept elsewhere, so one that was
copied, moved or written by release 0.1.0 is still known. To add a kind, add a line at the end.
"""

import base64
import json
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

HEAD_BYTES, MARK_BYTES = 1 << 16, 1 << 13
PARQUET_MARK = "photoz.output"  # a key of the footer, which a table read from it does not inherit
SOURCE_KEY = "photoz.source"  # of a clean catalogue's footer: its first input, relative to itself
FITS_MARK = "PHOTOZ"  # a keyword of the primary header
HDF5 = rb"\x89HDF\r\n"


class Kind(NamedTuple):
    """One kind of output.

    Attributes:
        name: What messages call it, such as "a model".
        test: Whether the file at a path is one of ours. It may raise on any other file.
        files: For a folder, the names in it that are written as a rule, and so are checked before
            any long work. It may be given others too.
    """

    name: str
    test: Callable[[Path], object]
    files: tuple[str, ...] = ()

    def includes(self, path: Path) -> bool:
        """Whether photoz wrote the file at a path, as this kind of output."""
        try:
            return path.is_file() and bool(self.test(path))
        except Exception:  # the parsers answer a file of another format with errors of every type
            return False


def kind_of(path: Path) -> Kind | None:
    """The kind of result that a file is, or None if photoz did not write it."""
    return next((kind for kind in RESULTS if kind.includes(path)), None)


def marked_kind(path: Path) -> Kind | None:
    """As `kind_of`, but cheap enough to ask of every tile of a survey.

    Only a file that has our name near its start, or in its Parquet footer, is looked into.
    """
    with suppress(OSError), path.open("rb") as file:
        if (text := file.read(MARK_BYTES)).startswith(b"PAR1"):
            end = file.seek(-8, os.SEEK_END)
            file.seek(end - int.from_bytes(file.read(4), "little"))
            text = file.read()
        return kind_of(path) if b"photoz" in text else None
    return None


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _begins(pattern: bytes) -> Callable[[Path], object]:
    """A test of a file's first bytes, which a file that is cut short or damaged still passes."""
    return lambda path: re.match(pattern, _head(path), re.DOTALL)


def _has_keys(*keys: str) -> Callable[[Path], object]:
    """A test for a JSON object that has all these keys."""
    return lambda path: _head(path)[:1] == b"{" and set(keys) <= set(json.loads(path.read_bytes()))


def _fits(mark: str, path: Path) -> bool:
    """Whether a FITS file has our mark. Release 0.1.0 named itself in n(z) alone, with no mark."""
    if (head := _head(path)).startswith(b"\x1f\x8b"):
        head = zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)  # gzip
    cards = re.match(rb"SIMPLE  =.{71}(?:.{80})*?END {77}", head, re.DOTALL)
    if not (cards and b"CREATOR = 'photoz " in cards[0]):
        return False
    found = re.search(rf"{FITS_MARK} *= '([^']*?) *'".encode(), cards[0])
    return mark == (found[1].decode() if found else "nz")


def _parquet(mark: str, unmarked: Callable[[Any], object]) -> Callable[[Path], object]:
    """A test for our mark in a Parquet file. `unmarked` knows the files of release 0.1.0."""

    def test(path: Path) -> object:
        if _head(path)[:4] != b"PAR1":
            return False
        import pyarrow.parquet as pq

        with pq.ParquetFile(path) as file:
            found = file.metadata.metadata.get(PARQUET_MARK.encode())
            return found == mark.encode() if found else unmarked(file)

    return test


def _written_as(file: Any, key: bytes | None, compression: str, dictionary: bool) -> bool:
    """Whether a Parquet file has just this key, and its first column is stored in this way.

    A table that a user reads from our file keeps the key, but is saved with other settings.
    """
    if set(file.metadata.metadata) - {b"ARROW:schema"} != ({key} if key else set()):
        return False
    if not file.metadata.num_rows:
        return bool(key)
    first = file.metadata.row_group(0).column(0)
    return (first.compression, first.has_dictionary_page) == (compression, dictionary)


def _unmarked_simulation(file: Any) -> bool:
    """Whether a Parquet file has the columns, ids and storage of release 0.1.0's `simulate`."""
    columns = " ".join(f"{field.name}:{field.type}" for field in file.schema_arrow)
    bands = "|".join(
        "".join(f"mag_{band}:float magerr_{band}:float " for band in survey.split())
        for survey in ("g r i z y", "u g r i z y j h ks")
    )
    if not re.fullmatch(f"id:int64 ({bands})redshift:double", columns):
        return False
    ids = file.read(["id"], use_threads=False)["id"]
    numbered = ids[-1].as_py() - ids[0].as_py() + 1 == len(ids)
    return numbered and _written_as(file, None, "SNAPPY", False)


def _unmarked_weights(file: Any) -> bool:
    """Whether a Parquet file is as release 0.1.0's `reweight` wrote one, with a mean of 1."""
    if file.schema_arrow.names != ["id", "weight"] or not _written_as(file, None, "SNAPPY", True):
        return False
    return abs(file.read(["weight"], use_threads=False)["weight"].to_numpy().mean() - 1) < 1e-6


def _unmarked_fits_pdfs(path: Path) -> bool:
    """Whether a FITS file has just the extensions of release 0.1.0's PDFs."""
    if not re.match(rb"SIMPLE  =.*EXTNAME = 'PDFS    '", _head(path), re.DOTALL):
        return False
    from astropy.io import fits

    with fits.open(path) as file:
        return [unit.name for unit in file if unit.name != "GRID"] == ["PRIMARY", "PDFS", "PHOTOZ"]


def _is_pdfs(path: Path) -> object:
    """Whether a file holds our PDFs, in any of the three formats."""
    return (
        _begins(HDF5 + rb'.{0,2000}photoz\x00.{12}\{"format_version"')(path)
        or _parquet("pdfs", lambda file: _written_as(file, b"photoz", "ZSTD", False))(path)
        or _fits("pdfs", path)
        or _unmarked_fits_pdfs(path)
    )


def _is_of_report(path: Path) -> object:
    """Know a report's file where its folder has no list of them, as in release 0.1.0."""
    if path.suffix == ".json":
        return json.loads(path.read_bytes())["provenance"]["versions"]["photoz"]
    if path.suffix == ".html":
        return _begins(rb"\s*<!doctype html>.{0,2000}<title>Photo-z report: ")(path)
    # The page holds a copy of each PNG, and the PDF of the same name is 720 points wide.
    image, page = path.with_suffix(".png"), path.parents[1] / "report.html"
    shown = b'base64,%b"' % base64.b64encode(image.read_bytes()) in page.read_bytes()
    return shown and (path == image or b"/MediaBox [ 0 0 720 " in path.read_bytes())


_FIGURES = "redshifts trends calibration examples cuts photometry weights q_nn members"
_REPORT_FILES = (
    "report.html",
    "metrics.json",
    *(f"figures/{name}.{suffix}" for name in _FIGURES.split() for suffix in ("png", "pdf")),
)

MODEL = Kind("a model", _begins(HDF5 + rb".{0,4000}\x00{7}photoz model\x00"))
PDFS = Kind("a PDF file", _is_pdfs)
NZ = Kind("an n(z) file", lambda path: _fits("nz", path))
CLEAN = Kind(
    "a clean catalogue",
    _parquet("clean", lambda file: _written_as(file, b"photoz.catalog", "SNAPPY", False)),
)
WEIGHTS = Kind("a table of training weights", _parquet("weights", _unmarked_weights))
SIMULATION = Kind(
    "a simulated catalogue",
    _parquet("simulation", _unmarked_simulation),
    ("train.parquet", "target.parquet"),
)
REPORT = Kind("part of a report", _is_of_report, _REPORT_FILES)
ATLAS = Kind("an atlas", _begins(rb"PK\x03\x04.{26}about\.npy.{0,20000}spectra\.npy"))
RESULTS = MODEL, PDFS, NZ, CLEAN, WEIGHTS, SIMULATION, REPORT, ATLAS

# What a run keeps for its own use.
FILE_LIST = Kind("a list of a folder's files", _has_keys("photoz_files"))
TILE_LIST = Kind("a list of tiles", _has_keys("photoz_tiles"))
PLAN = Kind("a plan of shards", _has_keys("shards", "inputs", "version"))
STAMP = Kind("a stage's record", _has_keys("settings", "inputs", "outputs"))
JOB_LIST = Kind("a list of jobs", _begins(rb'\{("(train|predict|merge)": "\w+"(, )?)+\}\s*\Z'))
JOB_SCRIPT = Kind("a job script", _begins(rb"#!/bin/bash\n#SBATCH --job-name=photoz-.* -m photoz "))
