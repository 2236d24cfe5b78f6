import numpy as np
import pytest

from photoz.catalog.catalog import Catalog
from photoz.catalog.columns.ids import MOST_COMPARED
from photoz.catalog.source import open_catalog, read_catalog
from photoz.core.errors import InputError
from photoz.interface.options import ReadOptions
from tests.catalog.tables import galaxies, write_parquet

ARCSECOND = 1 / 3600
IDS = 2**62 + np.arange(5)
# Galaxies 1 and 4 are 0.6 arcseconds apart, and in different files.
SKY = {"ra": np.array([0, 20, 30, 40, 20.0]), "dec": np.array([0, 1, 2, 3, 1 + 0.6 * ARCSECOND])}


@pytest.fixture
def join(tmp_path):
    def joined(spectra, **options):
        columns = galaxies(5, id=IDS, z=np.full(5, 7.0), **SKY)
        paths = [
            write_parquet({n: v[rows] for n, v in columns.items()}, tmp_path / f"{name}.parquet")
            for name, rows in (("a", slice(3)), ("b", slice(3, 5)))
        ]
        path = write_parquet(spectra, tmp_path / "spectra.parquet")
        source = open_catalog(paths, ReadOptions(spectra=str(path), **options))
        assert str(path) in source.origin.paths
        catalog = Catalog.concatenate([c for p in source.pieces(2) for c in source.chunks(p)])
        np.testing.assert_array_equal(catalog.flux, read_catalog(paths).flux[catalog.ids - IDS[0]])
        return dict(zip((catalog.ids - IDS[0]).tolist(), catalog.redshift.tolist(), strict=True))

    return joined


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, str])
def test_join_by_id(join, dtype):
    spectra = {"ID": (IDS[0] + [4, 1, 9, 2]).astype(dtype), "Z": [0.4, 0.1, 0.9, 0.2]}
    assert join(spectra | {"ZWARN": [0, 0, 0, 4]}, spectra_cut="ZWARN == 0") == {1: 0.1, 4: 0.4}


def test_repeated_spectra_are_averaged_unless_they_disagree(join):
    found = join({"id": IDS[[0, 1, 0, 1, 1]], "z": [0.500, 0.3, 0.502, 0.9, -1]})
    np.testing.assert_allclose(list(found.values()), [0.501, np.nan])


def test_a_spectrum_goes_to_its_nearest_galaxy_within_the_radius(join):
    spectra = {
        "RA": [360 - 0.5 * ARCSECOND, 20, 30, np.nan],
        "DEC": [0, 1 + 0.5 * ARCSECOND, 2 + 1.5 * ARCSECOND, 0],
        "z": [0.1, 0.2, 0.3, 0.4],
    }
    assert join(spectra) == {0: 0.1, 4: 0.2}
    assert join(spectra, match_radius=2) == {0: 0.1, 2: 0.3, 4: 0.2}


def test_ids_from_another_numbering_are_noticed(join):
    spectra = {"id": IDS[:2], "ra": [30.0, 40], "dec": [2.0, 3], "z": [0.2, 0.3]}
    with pytest.raises(InputError, match="match='position'"):
        join(spectra)
    assert join(spectra, match="position") == {2: 0.2, 3: 0.3}


@pytest.mark.parametrize(
    ("spectra", "message"),
    [
        ({"z": [0.1]}, "share neither"),
        ({"id": [1], "z": [0.1]}, "No spectrum"),
        ({"id": [1], "velocity": [0.1]}, "`redshift`"),
    ],
)
def test_a_join_that_cannot_be_made_is_refused(join, spectra, message):
    with pytest.raises(InputError, match=message):
        join(spectra)


@pytest.mark.parametrize(
    ("ids", "shared"),
    [
        ([-1, -1, 7], -1),
        ([-99, 6, 7], -99),
        (["", "", "7"], ""),
        ([1237680000000000000] * 2 + [7], 1237680000000000000),
    ],
)
def test_an_id_that_identifies_nothing_gets_no_spectrum(tmp_path, caplog, ids, shared):
    spectra = {"id": [shared, None, ids[2]], "z": [0.77, 0.5, 0.3]}
    path = write_parquet(spectra, tmp_path / "spectra.parquet")
    assert read_catalog(galaxies(3, id=ids), spectra=path).redshift.tolist() == [0.3]
    assert "are left out" in caplog.text


@pytest.mark.parametrize("shared", [-1, 0])
def test_nor_does_one_that_first_appears_past_the_ids_that_are_checked(tmp_path, shared):
    ids = np.arange(1, MOST_COMPARED + 20_000)
    ids[[MOST_COMPARED + 1, -1]] = shared  # in different chunks
    path = write_parquet({"id": [shared, 7], "z": [0.77, 0.3]}, tmp_path / "spectra.parquet")
    assert read_catalog(galaxies(len(ids), id=ids), spectra=path).redshift.tolist() == [0.3]


def test_spectra_with_unreadable_positions_can_be_joined_without_them(join):
    spectra = {"id": IDS[:1], "ra": [0.0], "dec": ["(0.1)"], "z": [0.2]}
    with pytest.raises(InputError, match=r"spectra.parquet: dec holds.*position='none'"):
        join(spectra)
    assert join(spectra, position=("none",)) == {0: 0.2}


def test_rubins_radians_match_spectra_in_degrees(tmp_path):
    sky = {"ra": np.array([55.1, 55.2]), "dec": np.array([-30.1, -30.2])}
    path = write_parquet(sky | {"z": [0.1, 0.2]}, tmp_path / "spectra.parquet")
    columns = galaxies(2, **{f"coord_{name}": np.radians(x) for name, x in sky.items()})
    assert read_catalog(columns, spectra=path).redshift.tolist() == [0.1, 0.2]
