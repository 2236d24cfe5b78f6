"""From what the user names to a list of files: globs, folders, list files and HATS catalogues."""

import csv
import glob
import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from photoz.catalog.formats.table import reading
from photoz.core.errors import InputError
from photoz.core.files import PathLike
from photoz.interface.options import ReadOptions
from photoz.outputs import kinds

_FORMATS = {
    "Parquet": "parquet|parq|pq",
    "FITS": "fits?|fts|ldac",
    "HDF5": "hdf5?|h5",
    "Feather": "feather|arrow",
    "NumPy": "npy",
    "text": "csv|tsv|ecsv|vot|votable|xml|tbl|ipac|txt|dat|asc|ascii|cat|tab|mrt",
}
# What lies beside tiles, and is never one.
_NOTES = re.compile(
    r"(?i)(readme|licen[cs]e|notes?|log|manifest|md5sums?|checksums?)(\.\w+)?"
    r"|.*\.(md|log|json|ya?ml|toml|py|sh|sql|png|pdf|html|md5|sha\d+|crc|properties)"
    r"|wanted_spectra\.csv|.*\.(sacc|ini)"
)
_LIST_SUFFIXES = (".txt", ".list", ".lst", ".lis", "")
_HATS_PROPERTIES = ("hats.properties", "properties")


def list_files(
    names: Iterable[PathLike], passed_over: list[Path] | None = None
) -> tuple[Path, ...]:
    """Every file, in the order given, and by name within a glob or a folder.

    Args:
        names: Files, folders, globs, list files and HATS catalogues.
        passed_over: A list to gain the files of a folder that are neither catalogues nor notes.

    Raises:
        InputError: If a name gives no file, a file comes twice, or a folder mixes formats.
    """
    others = [] if passed_over is None else passed_over
    paths = [path for name in names for path in _expand(Path(name).expanduser(), others)]
    if not paths:
        raise InputError("No catalogue was given: name a file, a folder or a glob.")
    path, count = Counter(path.resolve() for path in paths).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} is among the inputs twice, and so would its galaxies be.")
    return tuple(paths)


def _expand(path: Path, passed_over: list[Path], *, lists: bool = True) -> list[Path]:
    if path.is_dir():
        return _folder(path, passed_over)
    if path.is_file():
        return (lists and _listed(path, passed_over)) or [path]
    if path.exists():
        raise InputError(f"{path} is not a regular file: save the catalogue, and name that file.")
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (may be absolute)
    matches = [name for name in matches if ".shards/" not in f"{name}/"] or matches
    if not matches:
        raise InputError(f"{path} does not exist: check the name.")
    files = [file for x in matches for file in _expand(Path(x), passed_over, lists=False)]
    return _without_results(files)


def _without_results(paths: list[Path]) -> list[Path]:
    """Some files, but for the results that photoz has written among its inputs.

    A clean catalogue is such a result if it lies among the files that it was made from. If there
    is nothing but results, as when PDF files hold the truth, they are all kept.
    """

    def is_result(path: Path) -> bool:
        if (kind := kinds.marked_kind(path)) is not kinds.CLEAN:
            return kind not in (None, kinds.SIMULATION)
        import pyarrow.parquet as pq

        source = pq.read_metadata(path).metadata.get(kinds.SOURCE_KEY.encode())
        return bool(source) and (path.resolve().parent / os.fsdecode(source)).resolve() in places()

    places = cache(lambda: {path.resolve() for path in paths})
    return [path for path in paths if not is_result(path)] or paths


def _format(name: str) -> str | None:
    for label, suffixes in _FORMATS.items():
        if re.search(rf"\.({suffixes})(\.gz)?$", name, re.IGNORECASE):
            return label
    return None


def _listed(path: Path, passed_over: list[Path]) -> list[Path]:
    """The files that a list names, one a line, relative to itself; none if it is not a list."""
    if path.suffix.lower() not in _LIST_SUFFIXES:
        return []
    with reading(str(path)), path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line.strip() for line in iter(lambda: file.readline(4096), ""))
        names = (line for line in lines if line and not line.startswith("#"))
        first = next(names, "")
        if not _format(first) or re.match(r"[-+.\d]+[\s,]", first):
            return []
        return [
            f
            for name in (first, *names)
            for f in _expand(path.parent / name, passed_over, lists=False)
        ]


def _folder(folder: Path, passed_over: list[Path]) -> list[Path]:
    """The catalogues under a folder. They must all be text, or all of one other format."""
    everything = _walk(folder)
    paths = _without_results(known := [path for path in everything if _format(path.name)])
    results = set(known) - set(paths)
    everything = [path for path in everything if path not in results]
    tables = [path for path in paths if not _NOTES.fullmatch(path.name)]
    if len({path.suffix for path in tables}) > 1:
        tables = list(filter(_has_rows_of_numbers, tables))
    paths, taken = tables or paths, set(tables or paths)
    passed_over += [x for x in everything if x not in taken and not _NOTES.fullmatch(x.name)]
    if len({_format(path.name) for path in paths}) > 1:
        globs = sorted({f"'{folder / '**/*'}{path.suffix}'" for path in paths})
        raise InputError(
            f"{folder} holds files of several formats, which may be the same galaxies. Name those "
            f"to read with one or more globs: {' '.join(globs)}."
        )
    if not paths:
        raise InputError(f"{folder} holds no catalogue: name the files, or give a glob.")
    return paths


def _has_rows_of_numbers(path: Path) -> bool:
    """Whether a file is a table, and not notes that share a suffix with plain-text tables."""
    if not re.search(r"\.(txt|dat|asc|ascii)$", path.name, re.IGNORECASE):
        return True
    with reading(str(path)), path.open(encoding="utf-8", errors="replace") as file:
        lines = [line for line in file.read(1 << 20).splitlines() if not line.startswith("#")]
    return any(len(re.findall(r"(?<![\w.:])\d+[.,]\d", line)) > 1 for line in lines[:100])


def _walk(folder: Path) -> list[Path]:
    """Every file under a folder that is not hidden; or only the tiles, of a HATS catalogue."""
    with reading(str(folder)):
        if (folder / "collection.properties").is_file():
            name = _properties(folder / "collection.properties")["hats_primary_table_url"]
            return _walk(folder / name)
        for name in _HATS_PROPERTIES:
            if (folder / name).is_file():
                return _hats_leaves(folder, _properties(folder / name))
        entries = sorted(path for path in folder.iterdir() if path.name[0] not in "._")
    entries = [path for path in entries if path.suffix != ".shards"]  # a prediction's work folder
    return [file for path in entries for file in (_walk(path) if path.is_dir() else [path])]


def _properties(path: Path) -> dict[str, str]:
    pairs = re.findall(r"^\s*(\w+)\s*[=:]\s*(.*?)\s*$", path.read_text(), re.MULTILINE)
    return {key: value.replace("\\", "") for key, value in pairs}


def _hats_leaves(folder: Path, properties: dict[str, str]) -> list[Path]:
    """The tiles of a HATS catalogue. Margins and indexes repeat its rows, so they have none."""
    if properties.get("dataproduct_type") in ("margin", "index", "association"):
        return []
    suffix = properties.get("hats_npix_suffix", ".parquet")
    if (folder / "partition_info.csv").is_file():
        with (folder / "partition_info.csv").open() as file:
            pixels = [(int(row["Norder"]), int(row["Npix"])) for row in csv.DictReader(file)]
    else:
        found = (path.as_posix() for path in folder.glob("dataset/Norder=*/Dir=*/Npix=*"))
        numbers = (re.findall(r"(?:Norder|Npix)=(\d+)", path)[-2:] for path in found)
        pixels = sorted({(int(order), int(pixel)) for order, pixel in numbers})
    leaves = [
        folder / f"dataset/Norder={order}/Dir={pixel // 10000 * 10000}/Npix={pixel}{suffix}"
        for order, pixel in pixels
    ]
    return [file for leaf in leaves for file in (_walk(leaf) if leaf.is_dir() else [leaf])]


def catalog_files(names: Iterable[PathLike], options: ReadOptions) -> list[Path]:
    """Every file that reading a catalogue opens: its own, and those that its options name.

    Args:
        names: The catalogue, as `list_files` takes it.
        options: Its options, which may name spectra, a survey's file and filter curves.

    Raises:
        InputError: If one of them does not exist.
    """
    named = [[path] for path in options.paths()]
    return [path for group in (names, *named) for path in list_files(group)]
