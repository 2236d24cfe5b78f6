from dataclasses import replace

import numpy as np
import pytest

import photoz
from photoz.training.repeats import without_repeats


def kept(catalog):
    return without_repeats(catalog, np.zeros(len(catalog), int))


@pytest.mark.parametrize("decimals", [2, 3, 8])
def test_distinct_galaxies_are_kept_also_if_their_redshifts_are_rounded(decimals):
    catalog = photoz.read_catalog(photoz.simulate(train=20_000, target=1)[0])
    assert kept(replace(catalog, redshift=catalog.redshift.round(decimals))).mean() > 0.999


@pytest.mark.parametrize(("copied", "copies"), [(1500, 1), (30, 1), (200, 6)])
def test_galaxies_measured_again_count_once(catalogs, copied, copies):
    rows = np.r_[0:1500, np.tile(np.arange(copied), copies)]
    repeated = replace(catalogs[0][rows], ids=np.arange(len(rows)))
    repeated.flux[1500:] *= np.random.default_rng(0).lognormal(0, 0.002, (len(rows) - 1500, 5))
    counts = np.bincount(rows[kept(repeated)])
    assert (counts > 1).sum() <= max(1, 0.01 * copied) and (counts == 0).sum() < 8


def test_of_two_rows_at_one_place_the_deeper_is_kept(catalogs):
    rows = np.r_[0:1500, 0:100]
    position = np.random.default_rng(0).random((1500, 2))[rows]
    repeated = replace(catalogs[0][rows], ids=np.arange(1600), position=position)
    repeated.flux[1500:] *= 10
    repeated.flux_error[1500:] /= 2
    assert np.flatnonzero(~kept(repeated)).tolist() == list(range(100))


def test_one_id_with_two_redshifts_is_two_galaxies(catalogs):
    assert kept(replace(catalogs[0], ids=np.arange(1500) % 750)).mean() > 0.97


def test_a_repeat_is_still_known_as_a_training_galaxy(catalogs):
    repeated = catalogs[0][np.r_[0:500, 0:50]]
    repeated.flux[500:] *= 1.01
    model = photoz.train(repeated, atlas="none", members="knn", folds=2)
    assert (model.record["rows"], model.record["repeats"]) == (500, 50)
    assert (model.predict(repeated)["flags"] & 8).all()
