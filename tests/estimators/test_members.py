"""One contract, held on every member."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest, norm
from sklearn.ensemble import ExtraTreesRegressor

import photoz
from photoz.core.quantity import REDSHIFT
from photoz.core.threads import limit_threads
from photoz.estimators.member import NEIGHBORS, Batch
from photoz.estimators.registry import BUILT_IN, fitter
from photoz.features.neighbors import Neighbors
from photoz.interface.options import TrainOptions
from photoz.training.held_out import FoldSearch
from photoz.training.reweighting import reweight_to, training_set

photoz.register_member("extra_trees", ExtraTreesRegressor(10, min_samples_leaf=8))


@pytest.fixture(scope="module")
def world():
    """A training set, and a batch of other galaxies like it with their redshifts."""
    galaxies = photoz.read_catalog(photoz.simulate(train=2500, target=100)[0])
    training, others, rng = galaxies[:1500], galaxies[1500:], np.random.default_rng(0)
    matched = reweight_to(training, others, rng)
    data, seen = training_set(training, matched, TrainOptions(folds=2), REDSHIFT, rng)
    rows = np.flatnonzero(data.fold == 0)
    held_out = FoldSearch(data, matched.index).part(0, rows, seen[rows]).batch
    return (
        data,
        Batch.of(others, REDSHIFT, data.space, matched.index, NEIGHBORS),
        others.redshift,
        held_out,
    )


@pytest.fixture(scope="module", params=[*BUILT_IN, "extra_trees"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fits(name, world):
    return fitter(name)(world[0])


def test_pdfs_are_normalised_gaussians(fits, world):
    weights, means, widths, point, _ = fits[-1].predict(world[1])
    assert weights.shape == means.shape == widths.shape
    assert {weights.dtype, means.dtype, widths.dtype, point.dtype} == {np.dtype(np.float32)}
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-5)
    assert weights.min() >= 0 and widths.min() > 0 and np.isfinite(means).all()
    fits[-1].check(world[0].space, len(world[0].redshift))


def test_pdfs_are_informative_and_roughly_calibrated(fits, world):
    _, batch, truth, _ = world
    weights, means, widths, point, _ = fits[-1].predict(batch)
    assert np.median(np.abs(point - truth)) < 0.6 * np.median(np.abs(truth - np.median(truth)))
    pit = (weights * norm.cdf(truth[:, None], means, widths)).sum(axis=1)
    assert kstest(pit, "uniform").statistic < 0.13


def test_a_galaxys_answer_does_not_depend_on_the_others(fits, world):
    batch, rows = world[1], np.random.default_rng(0).permutation(1000)[:77]
    neighbors = Neighbors(*(values[rows] for values in batch.neighbors))
    some = Batch(
        batch.galaxies[rows],
        REDSHIFT,
        batch.space,
        batch.magnitudes[rows],
        batch.inputs[rows],
        neighbors,
    )
    for whole, part in zip(fits[-1].predict(batch)[:4], fits[-1].predict(some), strict=False):
        np.testing.assert_array_equal(whole[rows], part)


def test_fitting_again_on_other_threads_gives_the_same_member(name, fits, world):
    with limit_threads(1):
        again = fitter(name)(replace(world[0]))[-1]
    np.testing.assert_array_equal(again.predict(world[1]).means, fits[-1].predict(world[1]).means)


def test_a_held_out_member_has_not_learnt_its_folds_redshifts(name, world):
    data, _, _, held_out = world
    random = np.random.default_rng(0).uniform(0.1, 1, len(data.redshift)).astype(np.float32)
    point = fitter(name)(replace(data, redshift=random))[0].predict(held_out).point
    assert abs(np.corrcoef(point, random[data.fold == 0])[0, 1]) < 0.12


def test_weights_enter_the_fit(name, world):
    data, batch, _, _ = world
    heavy = np.arange(len(data.redshift)) % 2 == 0
    redshift, weight = np.where(heavy, 0.3, 0.9), np.where(heavy, 1.99, 0.01)
    # On two exact values, a network may shrink its Gaussians onto either and miss the other.
    redshift += np.random.default_rng(0).normal(0, 0.03, len(heavy))
    data = replace(data, redshift=redshift.astype("f4"), weight=weight.astype("f4"))
    assert np.median(fitter(name)(data)[-1].predict(batch).point) == pytest.approx(0.3, abs=0.05)
