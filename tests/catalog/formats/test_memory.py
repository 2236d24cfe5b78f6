import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import QTable, Table
from astropy.utils.masked import Masked

from photoz.catalog.source import read_catalog
from photoz.core.errors import InputError
from tests.catalog.tables import assert_reads_as, galaxies, magnitudes

CONTAINERS = {
    "dict": dict,
    "lists": lambda columns: {name: values.tolist() for name, values in columns.items()},
    "DataFrame": pd.DataFrame,
    "indexed DataFrame": lambda columns: pd.DataFrame(columns).set_index("id"),
    "nullable DataFrame": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "astropy": Table,
    "pyarrow": lambda columns: pa.concat_tables([pa.table(columns)[:9], pa.table(columns)[9:]]),
    "structured": lambda columns: Table(columns).as_array(),
    "big-endian": lambda cs: {n: v.astype(v.dtype.newbyteorder(">")) for n, v in cs.items()},
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "ids", [np.arange(40).astype(np.uint64) + 2**63, np.arange(40).astype(str)]
)
def test_every_container_reads_the_same(container, ids):
    catalog = read_catalog(CONTAINERS[container](galaxies(id=ids)))
    assert_reads_as(catalog, *magnitudes())
    assert catalog.ids.tolist() == ids.tolist()


def test_quantities_and_their_masks():
    table = QTable({"g": Masked([1.0, 2.0] * units.uJy, [True, False]), "r": [3, 4] * units.nJy})
    table["ra"], table["dec"] = [np.pi, 0] * units.rad, [0, -np.pi / 4] * units.rad
    table["place"] = SkyCoord([1, 2], [3, 4], unit="deg")
    catalog = read_catalog(table)
    np.testing.assert_array_equal(catalog.flux, [[np.nan, 3], [2000, 4]])
    np.testing.assert_allclose(catalog.position, [[180, 0], [0, -45]])


def test_the_input_is_left_as_it_was():
    columns = {
        name: np.float32([-99, 5]) for name in ("flux_g", "flux_r", "fluxerr_g", "fluxerr_r")
    }
    read_catalog(columns, zero_point=31.4)
    assert all(values.tolist() == [-99, 5] for values in columns.values())


@pytest.mark.parametrize(
    "table", [np.ones((3, 4)), None, {"mag_g": [22], "mag_r": [21, 20]}, {"mag_g": 22}, {}, []]
)
def test_what_is_not_a_table_is_refused(table):
    with pytest.raises(InputError):
        read_catalog(table)


def test_polars_categories_are_text():
    import polars

    frame = polars.DataFrame(galaxies(2, field=["deep", "wide"]))
    frame = frame.with_columns(polars.col("field").cast(polars.Categorical))
    assert read_catalog(frame, keep="field")["field"].tolist() == ["deep", "wide"]
