"""Small tables with known contents, and writers for every format."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Table

BANDS = tuple("griz")


def magnitudes(rows=40, seed=0):
    """(rows, 4) magnitudes and errors."""
    generator = np.random.default_rng(seed)
    values = generator.uniform(19, 24, (rows, 4)).round(4)
    return values, generator.uniform(0.01, 0.3, (rows, 4)).round(4)


def by_band(pattern, values, bands=BANDS):
    return {pattern.format(b=b, B=b.upper()): values[:, i] for i, b in enumerate(bands)}


def galaxies(rows=40, seed=0, value="mag_{b}", error="magerr_{b}", **others):
    values, errors = magnitudes(rows, seed)
    return by_band(value, values) | (by_band(error, errors) if error else {}) | others


def as_magnitudes(catalog):
    """The catalogue's magnitudes and errors, worked out apart from the package."""
    flux = catalog.flux.astype(float)
    return 31.4 - 2.5 * np.log10(flux), 2.5 / np.log(10) * catalog.flux_error / flux


def assert_reads_as(catalog, values, errors):
    found, found_errors = as_magnitudes(catalog)
    np.testing.assert_allclose(found, values, atol=1e-5)
    np.testing.assert_allclose(found_errors, errors, rtol=1e-5)


def assert_same(first, second):
    assert first.bands == second.bands
    assert first.ids.dtype.kind == second.ids.dtype.kind
    for name in ("ids", "flux", "flux_error", "redshift", "position", "weight", "group"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), err_msg=name)


def write_parquet(columns, path, **options):
    arrays = {name: list(v) if np.ndim(v) > 1 else v for name, v in columns.items()}
    pq.write_table(pa.table(arrays), path, **options)
    return path


def _write_group(columns, path):
    with h5py.File(path, "w") as file:
        for name, values in columns.items():
            text = values.dtype.kind == "U"
            file[f"photometry/{name}"] = values.astype(object) if text else values


def _write_gzipped_fits(columns, path):
    with gzip.open(path, "wb") as file:
        Table(columns).write(file, format="fits")


def _astropy(format, **options):
    return lambda columns, path: Table(columns).write(path, format=format, **options)


WRITERS = {
    "a.parquet": lambda columns, path: write_parquet(columns, path, row_group_size=7),
    "a.fits": _astropy("fits"),
    "a.fits.gz": _write_gzipped_fits,
    "group.hdf5": _write_group,
    "compound.hdf5": _astropy("hdf5", path="data", serialize_meta=True),
    "a.csv": lambda columns, path: pd.DataFrame(columns).to_csv(path, index=False),
    "a.csv.gz": lambda columns, path: pd.DataFrame(columns).to_csv(path),
    "a.tsv": _astropy("ascii.tab"),
    "basic.txt": _astropy("ascii.basic"),
    "commented.txt": _astropy("ascii.commented_header"),
    "a.ecsv": _astropy("ascii.ecsv"),
    "a.vot": _astropy("votable"),
    "a.tbl": _astropy("ascii.ipac"),
}


def write(columns, folder, name):
    WRITERS[name](columns, folder / name)
    return folder / name
