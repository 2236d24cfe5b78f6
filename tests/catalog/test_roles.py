import numpy as np
import pytest
from astropy import units
from astropy.coordinates import Angle

from photoz.catalog.needs import Needs
from photoz.catalog.source import open_catalog, read_catalog, read_truth
from photoz.core.errors import InputError
from photoz.interface.options import ReadOptions
from tests.catalog.tables import galaxies

TRUE = np.linspace(0.1, 1, 40)
BARE = galaxies(value="{b}", error=None)


@pytest.mark.parametrize(
    "columns",
    [
        galaxies(z=TRUE),
        galaxies(Z_SPEC=TRUE, Z_B=TRUE + 1, z_phot=TRUE + 1),
        galaxies(specz_redshift=TRUE, specz_redshift_err=TRUE + 1),
        BARE | {"Z": TRUE},
        BARE | {"zs": TRUE},
    ],
)
def test_the_true_redshift_is_found(columns):
    catalog = read_catalog(columns)
    assert catalog.bands == tuple("griz")
    np.testing.assert_array_equal(catalog.redshift, TRUE)
    np.testing.assert_array_equal(next(read_truth(columns)).redshift, TRUE)


@pytest.mark.parametrize("columns", [BARE, galaxies(Z_B=TRUE, photo_z=TRUE, z_cluster=TRUE)])
def test_neither_a_band_nor_an_estimate_is_taken_for_it(columns):
    assert read_catalog(columns).redshift is None
    with pytest.raises(InputError, match="no true redshift"):
        read_truth(columns)


@pytest.mark.parametrize("columns", [galaxies(z=TRUE, z_spec=TRUE + 1), BARE | {"z": TRUE}])
def test_doubt_about_z_gets_a_message(columns):
    with pytest.raises(InputError, match=r"`redshift`|redshift=.z."):
        read_catalog(columns)
    np.testing.assert_array_equal(read_catalog(columns, redshift="z").redshift, TRUE)


def test_a_photo_z_beside_the_redshift_is_pointed_out(caplog):
    read_catalog(galaxies(Z=TRUE, DNF_ZMC_SOF=TRUE))
    assert "Z is taken as the true redshift, not DNF_ZMC_SOF" in caplog.text


def test_missing_negative_and_stellar_redshifts_are_counted():
    source = open_catalog(galaxies(6, z=[0.5, np.nan, -1, 0.0003, 99, 9.99]))
    np.testing.assert_array_equal(read_catalog(source).redshift, [0.5] + [np.nan] * 5)
    assert "1 usable, 5 missing, negative or stellar" in source.describe()


@pytest.mark.parametrize("name", ["z_spec", "redshift"])
def test_redshifts_to_20_are_real(name):
    high = [9.0, 10.1, 12.3, 14.32, 20]
    catalog = read_catalog(galaxies(8, **{name: [*high, 9.9, 9.999, 20.5]}))
    np.testing.assert_array_equal(catalog.redshift, high + [np.nan] * 3)


def test_velocities_are_converted_if_anything_says_km_per_second(caplog):
    velocities = TRUE * 299_792.458
    with_unit = galaxies(z=velocities * units.km / units.s)
    for catalog in (read_catalog(galaxies(cz=velocities), redshift="cz"), read_catalog(with_unit)):
        np.testing.assert_allclose(catalog.redshift, TRUE)
    assert "km/s" in caplog.text
    with pytest.raises(InputError, match="velocities in km/s"):
        read_catalog(galaxies(z=velocities))


def test_a_flux_called_z_is_no_truth():
    fluxes = {name: 10 ** (9.56 - 0.4 * values) for name, values in BARE.items()}
    with pytest.raises(InputError, match="no true redshift"):
        read_truth(fluxes | {f"{name}_err": values / 20 for name, values in fluxes.items()})


@pytest.mark.parametrize(("first", "second"), ["12", "xy"])
def test_a_cross_matched_table_has_its_first_tables_id_and_position(first, second):
    own = {"id": np.arange(40) + 9000, "RA": 150 + TRUE, "DEC": 2 + TRUE, "z": BARE["z"]}
    theirs = {"id": np.arange(40), "RA": TRUE, "DEC": TRUE, "z": TRUE}
    columns = {band: BARE[band] for band in "gri"}
    for table, suffix in ((theirs, second), (own, first)):
        columns |= {f"{name}_{suffix}": values for name, values in table.items()}
    catalog = read_catalog(columns)
    assert (catalog.bands, catalog.ids[0]) == (tuple("griz"), 9000)
    np.testing.assert_array_equal(catalog.position[:, 0], own["RA"])
    np.testing.assert_array_equal(catalog.redshift, TRUE)


@pytest.mark.parametrize("ids", [[-1, 5, 6], ["a", "", "c"], [4, 5, 4], [*range(5000), 7]])
def test_placeholder_and_repeated_ids_are_pointed_out_once(ids, caplog):
    read_catalog(galaxies(len(ids), id=ids))
    assert caplog.text.count("placeholders or are shared") == 1


SKY = np.column_stack([55 + TRUE, -30 + TRUE])


@pytest.mark.parametrize(
    ("names", "values", "options"),
    [
        ("coord_ra coord_dec", SKY, {}),
        ("coord_ra coord_dec", np.radians(SKY), {}),
        ("ra_rad dec_rad", np.radians(SKY), {}),
        ("ra dec", np.radians(SKY), {"position": "ra,dec,rad"}),
        ("RA_hours Dec", SKY / [15, 1], {}),
        ("RA(h) Dec(deg)", SKY / [15, 1], {}),
        ("a d", SKY / [15, 1], {"position": "a,d,hours"}),
        ("RAJ2000 DEJ2000", Angle(SKY / [15, 1], "deg").to_string(sep=":", precision=4), {}),
    ],
)
def test_positions_come_out_in_degrees(names, values, options):
    columns = galaxies(**dict(zip(names.split(), values.T, strict=True)))
    np.testing.assert_allclose(read_catalog(columns, **options).position, SKY, atol=1e-6)


def test_positions_that_may_not_be_degrees_are_pointed_out_or_refused(caplog):
    read_catalog(galaxies(2, ra=[0.1, 0.2], dec=[0.1, 0.2]))
    assert "fit radians" in caplog.text
    with pytest.raises(InputError, match="fit radians"):
        read_catalog(galaxies(ra=TRUE, dec=TRUE))
    with pytest.raises(InputError, match="fit hours"):
        read_catalog(galaxies(ra=np.linspace(0, 24, 40), dec=np.linspace(-60, 20, 40)))
    with pytest.raises(InputError, match="later ones do not"):
        read_catalog(galaxies(2000, coord_ra=np.linspace(0, 8, 2000), coord_dec=np.ones(2000)))


@pytest.mark.parametrize("text", ["(27.5)", "27.5-"])
def test_positions_that_are_no_angles_are_refused_unless_others_serve(text):
    columns = galaxies(2, ra=[53.1, 53.2], dec=[text] * 2)
    with pytest.raises(InputError, match=r"dec holds .?27.5., which is no angle"):
        read_catalog(columns)
    assert read_catalog(columns, position="none").position is None
    assert read_catalog(columns | {"radeg": [53, 54], "decdeg": [-27, -28]}).position[0, 1] == -27


def test_a_target_is_warned_once_of_positions_that_are_no_angles(caplog):
    columns = galaxies(2000, ra=np.full(2000, 53.1), dec=["0.5"] * 1500 + ["(0.5)"] * 500)
    chunks = open_catalog(columns, needs=Needs(tuple("griz"))).chunks(rows=100)
    assert sum(np.isnan(chunk.position[:, 0]).sum() for chunk in chunks) == 500
    assert caplog.text.count("dec holds (0.5), which is no angle") == 1


def test_radians_are_told_from_their_crowding_and_degrees_from_later_rows():
    field = np.random.default_rng(0).uniform([150, 2], [150.2, 2.2], (1000, 2))
    stripe = np.column_stack([np.linspace(0, 50, 20_000), np.resize([-1, 0.3, 1], 20_000)])
    for sky, given in ((field, np.radians(field)), (stripe, stripe)):
        catalog = read_catalog(galaxies(len(sky), ra=given[:, 0], dec=given[:, 1]))
        np.testing.assert_allclose(catalog.position, sky)


def test_truth_needs_no_photometry_but_can_be_cut_on_it():
    (truth,) = read_truth({"id": [4, 5], "z": [0.1, 0.2], "w": [1, 2]}, ReadOptions(weight="w"))
    assert (truth.ids.tolist(), truth.weight.tolist()) == ([4, 5], [1, 2])
    columns = galaxies(value="MAG_AUTO_{B}", error=None, z=TRUE)
    (bright,) = read_truth(columns, ReadOptions(cut="mag_i < 21"))
    np.testing.assert_array_equal(bright.redshift, TRUE[columns["MAG_AUTO_I"] < 21])


def test_ids_that_repeat_between_bricks_are_not_used():
    catalog = read_catalog(galaxies(2, BRICKID=[1, 2], OBJID=[7, 7]))
    assert (catalog.ids.tolist(), catalog.origin.has_ids) == ([0, 1], False)


def test_weights_are_used_only_when_named_and_must_be_usable():
    assert read_catalog(galaxies(weight=TRUE)).weight is None
    with pytest.raises(InputError, match=r"holds -1.*cut=.isfinite"):
        read_catalog(galaxies(2, weight=[1, -1]), weight="weight")


def test_features_lose_their_sentinels_and_kept_columns_do_not():
    catalog = read_catalog(galaxies(3, T=[0.5, -9.999e9, np.inf]), extra="t", keep="t")
    np.testing.assert_array_equal(catalog.extra["t"], [0.5, np.nan, np.nan])
    np.testing.assert_array_equal(catalog.kept["t"], [0.5, -9.999e9, np.inf])


def test_a_misspelt_column_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean FLAGS_GOLD"):
        read_catalog(galaxies(FLAGS_GOLD=TRUE), cut="FLAG_GOLD == 0")
