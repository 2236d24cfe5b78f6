"""Finding and reading the same columns in the PDFs of any code, and of any quantity.

Within `photoz.evaluation`, a table always has the names of redshift's columns. For PDFs of
`log_mass`, its `zbest` is the file's `log_mass_best`, and its `redshift` is the true mass.
"""

from collections.abc import Sequence

import numpy as np

from photoz.core.errors import InputError, flag
from photoz.core.files import PathLike
from photoz.core.tables import Columns, take_rows
from photoz.pdfs.columns import CLASS_COLUMNS, MAGNITUDE_PREFIX, QUANTILES, Flag
from photoz.pdfs.pdfs import PDFs
from photoz.pdfs.stored import read_pdfs

PDFSource = PDFs | PathLike | Sequence[PathLike]

OUR_COLUMNS = ("zlo68", "zhi68", "zspread", "p_outlier", "q_nn", "flags", *CLASS_COLUMNS)
DERIVED = {*QUANTILES, "zbest", "zmode", "zmean", "zstd", "p_outlier"}


def open_pdfs(source: PDFSource) -> PDFs:
    """PDFs as they are, or those of a file, several files or a folder of tiles."""
    return source if isinstance(source, PDFs) else read_pdfs(source)


def name_of(pdfs: PDFs) -> str:
    """What to call these PDFs in a message."""
    paths = pdfs.paths
    if not paths:
        return "the PDFs in memory"
    return str(paths[0]) + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")


def magnitude_names(pdfs: PDFs) -> list[str]:
    """The columns of the model's magnitudes, in its order. Another code's file has none."""
    names = [MAGNITUDE_PREFIX + band for band in pdfs.provenance.get("bands", ())]
    return names if all(name in pdfs for name in names) else []


def reference_magnitude(pdfs: PDFs) -> str | None:
    """The column of the magnitude that stands for a galaxy's brightness, if there is one."""
    name = MAGNITUDE_PREFIX + pdfs.provenance.get("reference_band", "")
    return name if name in pdfs else None


def position_names(pdfs: PDFs) -> list[str]:
    """The columns of right ascension and declination, in whatever letter case; or none."""
    spelt = {name.lower(): name for name in pdfs.names}
    names = [spelt[name] for name in ("ra", "dec") if name in spelt]
    return names if len(names) == 2 and all(_is_numeric(pdfs[:0][x]) for x in names) else []


def magnitudes(table: Columns, bands: Sequence[str]) -> np.ndarray:
    """The asinh magnitudes in a table, (rows, bands)."""
    return np.column_stack([table[MAGNITUDE_PREFIX + band] for band in bands])


def without_stars(sample: Columns) -> Columns:
    """A sample without the objects that are more likely than not stars, unless all of them are."""
    kept = ~(sample.get("p_star", np.zeros(1)) > 0.5)
    return sample if kept.all() or not kept.any() else take_rows(sample, kept)


def galaxy_weights(sample: Columns) -> np.ndarray:
    """Each object's `selection_weight`, times its chance of not being a star."""
    return sample["selection_weight"] * (1 - np.nan_to_num(sample.get("p_star", 0))).clip(1e-6)


def is_outside(sample: Columns) -> np.ndarray:
    """A mask of the galaxies with flag 4."""
    return sample["flags"] & Flag.OUTSIDE.value > 0


def sampled_names(pdfs: PDFs) -> list[str]:
    """The columns that a sample of these PDFs holds. Q_NN marks a file as one of ours."""
    ours = [name for name in OUR_COLUMNS if "q_nn" in pdfs and pdfs.quantity.column(name) in pdfs]
    return ["zbest", "zmean", "zstd", *ours, *magnitude_names(pdfs)]


def read_table(chunk: PDFs, names: Sequence[str]) -> Columns:
    """Some columns of a chunk. Those that another code leaves out are taken from its PDFs.

    Args:
        chunk: Few enough PDFs to hold in memory.
        names: The columns, with the summaries under redshift's names. Where the file has no
            `zbest`, or a NaN in it, that is the PDF's median.
    """
    quantity = chunk.quantity
    if all(quantity.column(name) in chunk for name in DERIVED):
        stored = chunk.read_columns([quantity.column(name) for name in names])
        return {name: stored[quantity.column(name)] for name in names}
    shapes, best = chunk.shapes, quantity.column("zbest")
    table = shapes.summaries(np.full(len(chunk), 0.5))
    own = chunk[best].astype(np.float32) if best in chunk else table["zmedian"]
    table["zbest"] = np.where(np.isfinite(own + table["zmedian"]), own, table["zmedian"])
    table["p_outlier"] = shapes.outlier_mass(table["zbest"], quantity)
    stored = chunk.read_columns([name for name in names if name not in DERIVED])
    return {name: (table | stored)[name] for name in names}


def check_column(pdfs: PDFs, name: str, option: str, *, numeric: bool = True) -> None:
    """Raise InputError unless the column that an option names can be had of these PDFs.

    Args:
        pdfs: The PDFs.
        name: The column, as the file spells it.
        option: The option's keyword, for the message.
        numeric: Whether it must hold one number a row.
    """
    quantity = pdfs.quantity
    if quantity.column(name) != name:
        raise InputError(
            f"{name_of(pdfs)} holds PDFs of {quantity.name}, so {flag(option)} cannot use {name}: "
            f"write {quantity.column(name)}."
        )
    if name not in pdfs and name not in DERIVED:
        raise InputError(
            f"There is no column {name!r} in {name_of(pdfs)}, which is what {flag(option)} "
            "describes. `photoz predict --keep` carries a column through. The columns: "
            f"{', '.join(pdfs.names) or 'none'}."
        )
    if numeric and name in pdfs and not _is_numeric(pdfs[:0][name]):
        raise InputError(f"{flag(option)} is {name}, which is not one number a row: name another.")


def _is_numeric(column: np.ndarray) -> bool:
    return column.dtype.kind in "biuf" and column.ndim == 1
