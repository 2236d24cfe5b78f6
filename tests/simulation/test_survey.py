import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.stats import ks_2samp

from photoz import InputError, read_catalog, simulate
from photoz.filters.resolve import resolve_filters
from photoz.interface.options import MOST_SIMULATED_ROWS
from photoz.simulation.survey import spectroscopic_rate


@pytest.fixture(scope="module")
def large():
    return simulate(train=100_000, target=100_000)


def depth(columns, band):
    """The magnitude at which the error is a tenth of the flux."""
    near = np.abs(columns[f"magerr_{band}"] - 0.10857) < 0.03
    magnitude, error = columns[f"mag_{band}"][near], columns[f"magerr_{band}"][near]
    return np.median(magnitude - 2.5 * np.log10(error / 0.10857))


def test_galaxies_are_distinct_across_blocks_and_sets(large):
    train, target = large
    for name in ("id", "redshift"):
        assert len(np.unique(np.concatenate([train[name], target[name]]))) > 199_990


def test_the_seed_fixes_the_galaxies_whatever_the_other_sets_size():
    first, again, other = simulate(200, 300, 1), simulate(200, 50, 1), simulate(200, 300, 2)
    np.testing.assert_equal(first[0], again[0])
    assert not np.isin(first[1]["redshift"], other[1]["redshift"]).any()


def test_threads_change_nothing():
    np.testing.assert_equal(*(tuple(simulate(10, 150_000, threads=n)) for n in (1, 3)))


@pytest.mark.parametrize(("band", "expected"), [("g", 24.7), ("r", 24.4), ("y", 21.7)])
def test_depths_are_those_of_des(large, band, expected):
    assert depth(large[1], band) == pytest.approx(expected, abs=0.15)


def test_a_deeper_survey_sees_further(large):
    _, deep = simulate(1, 20_000, depth=26)
    assert depth(deep, "g") == pytest.approx(26.9, abs=0.15)
    assert np.median(deep["mag_i"]) == pytest.approx(np.median(large[1]["mag_i"]) + 2.2, abs=0.05)
    assert np.median(deep["redshift"]) > np.median(large[1]["redshift"]) + 0.15


def test_only_the_target_is_made_shallower():
    train, target = simulate(20_000, 20_000, shallower=1)
    assert depth(train, "y") - depth(target, "y") == pytest.approx(1, abs=0.1)


def test_some_bands_are_undetected_and_say_so_in_both_columns(large):
    undetected = large[1]["mag_g"] == 99
    assert 0.0005 < undetected.mean() < 0.05
    np.testing.assert_array_equal(undetected, large[1]["magerr_g"] == 99)


def test_the_training_set_is_biased_and_its_true_weights_undo_that(large):
    train, target = large
    assert ks_2samp(train["mag_i"], target["mag_i"]).statistic > 0.3
    assert train["redshift"].mean() < target["redshift"].mean() - 0.08
    weighted = np.average(train["redshift"], weights=1 / spectroscopic_rate(train["mag_i"], 23.8))
    assert weighted == pytest.approx(target["redshift"].mean(), abs=0.005)


@pytest.mark.parametrize(
    ("options", "bands"),
    [
        ({}, "g r i z y"),
        ({"bands": 9}, "u g r i z y j h ks"),
        ({"bands": "z,G"}, "g z"),
        ({"filters": "hsc"}, "g r i z y"),
        ({"filters": "lsst,euclid"}, "u g r vis i z y euclid_y j h"),
        ({"filters": "wise,b=hst.f435w"}, "b w1 w2"),
        ({"filters": "jwst", "bands": "f444w,f090w"}, "f090w f444w"),
    ],
)
def test_the_columns_are_finite_and_read_back_through_the_same_filters(options, bands):
    _, target = simulate(1, 5000, **options)
    photometry = [f"{kind}_{band}" for band in bands.split() for kind in ("mag", "magerr")]
    assert list(target) == ["id", *photometry, "redshift"]
    assert all(np.isfinite(column).all() for column in target.values())
    catalog = read_catalog(target, filters=options.get("filters", "decam,2mass"))
    assert catalog.bands == tuple(bands.split())
    assert len({each.curve for each in catalog.filters} - {None}) == len(catalog.bands)
    assert np.isfinite(catalog.redshift).all()


def test_a_users_curve_gives_the_magnitudes_of_the_filter_that_it_copies(tmp_path):
    (g,) = resolve_filters("decam", ["g"])
    np.savetxt(tmp_path / "mine.txt", np.transpose(g.throughput()))
    _, target = simulate(1, 5000, filters=f"decam,mine={tmp_path / 'mine.txt'}")
    assert np.median(target["mag_mine"] - target["mag_g"]) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    "bad",
    [
        {"train": 0},
        {"target": MOST_SIMULATED_ROWS + 1},
        {"seed": -1},
        {"bands": 6},
        {"shallower": -1},
        {"bands": "g,q"},
        {"filters": "nowhere"},
        {"filters": "wise", "bands": "w1,w4"},
        {"depth": 40},
    ],
)
def test_bad_options_are_refused_by_name(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        simulate(**bad)


def test_files_hold_the_same_columns(simulated, tmp_path):
    for columns, path in zip(simulated, simulated.save(tmp_path / "new"), strict=True):
        table = pq.read_table(path)
        np.testing.assert_equal({name: table[name].to_numpy() for name in columns}, columns)
