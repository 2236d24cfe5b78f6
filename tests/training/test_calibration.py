import numpy as np
import pytest
from scipy.stats import norm

from photoz.core.quantity import REDSHIFT
from photoz.estimators.member import Mixture
from photoz.model.predictors.rendering import render
from photoz.training.calibration import fit_calibration, fit_powers
from photoz.training.stacking import single_best

pytestmark = pytest.mark.kernels

GRID, ROWS = np.linspace(0, 2, 701), 6000


@pytest.mark.parametrize("blur", [0, 0.02])
def test_rendering_is_the_plain_sum_of_gaussians(blur):
    rng = np.random.default_rng(0)
    weights, means = (
        rng.dirichlet([1] * 3, 500).astype("f4"),
        rng.uniform(-0.1, 2.2, (500, 3)).astype("f4"),
    )
    widths = np.exp(rng.uniform(np.log(0.002), 0, (500, 3))).astype("f4")
    blurred = np.hypot(widths, blur * (1 + means))
    exact = (weights * norm.pdf(GRID[:, None, None], means, blurred)).sum(axis=2).T
    peak = (weights * norm.pdf(0, 0, blurred)).max(axis=1, keepdims=True)
    assert np.abs((render(weights, means, widths, GRID, blur) - exact) / peak).max() < 0.003


def gaussians(means, width):
    means = means.astype(np.float32)[:, None]
    return Mixture(np.ones_like(means), means, np.full_like(means, width), means[:, 0])


def fitted(mixtures, truth, side):
    context = np.column_stack([np.ones(ROWS), side]).astype(np.float32)
    return fit_calibration(mixtures, context, truth, np.ones(ROWS), GRID, 0.0, REDSHIFT)[0], context


def test_the_gate_finds_which_member_is_right_for_which_galaxies():
    rng = np.random.default_rng(0)
    side = rng.choice([-1, 1], ROWS)
    truth = rng.normal(np.where(rng.random(ROWS) < 0.5 + 0.3 * side, 0.5, 1.5), 0.05)
    members = [gaussians(np.full(ROWS, mean), 0.05) for mean in (0.5, 1.5)]
    calibration, context = fitted(members, truth, side)
    np.testing.assert_allclose(calibration.shares(context)[:, 0], 0.5 + 0.3 * side, atol=0.025)


def test_the_power_is_the_ratio_of_the_claimed_variance_to_the_true_one():
    rng = np.random.default_rng(0)
    side, means = rng.choice([-1, 1], ROWS), rng.uniform(0.5, 1.5, ROWS)
    truth = rng.normal(means, 0.05 / np.sqrt(1.4 + 0.5 * side))
    calibration, _ = fitted([gaussians(means, 0.05)], truth, side)
    np.testing.assert_allclose(calibration.power, [1.4, 0.5], atol=0.1)


def test_the_median_is_kept_unless_it_is_clearly_beaten():
    errors, ones = np.random.default_rng(0).normal(0, 0.03, 1000), np.ones(1000)
    for factor, best in ((0.97, "zmedian"), (0.9, "zmean")):
        points = {"zmean": factor * errors, "zmedian": errors}
        assert single_best(points, 0 * ones, ones, "sigma68") == best
    points = {"zmean": np.r_[[1] * 20, 1.1 * errors[20:]], "zmedian": np.r_[[1] * 29, errors[29:]]}
    assert single_best(points, 0 * ones, ones, "sigma68") == "zmedian"


@pytest.mark.parametrize("criterion", ["sigma68", "bias", "outliers"])
def test_the_single_best_wins_by_its_criterion_without_failing_the_others(criterion):
    noise, rank = norm.ppf((np.arange(ROWS) + 0.5) / ROWS), np.random.default_rng(0).random(ROWS)

    def errors(width, bias, outliers):
        return np.where(rank < outliers, np.sign(noise) * 0.2, width * noise) + bias

    points = {
        "sigma68": errors(0.030, 0.005, 0.011),
        "bias": errors(0.032, 0.0, 0.011),
        "outliers": errors(0.032, 0.005, 0.010),
        "sharpest, but wild": errors(0.028, 0.05, 0.05),
    }
    assert single_best(points, np.zeros(ROWS), np.ones(ROWS), criterion) == criterion


def test_two_independent_gaussian_opinions_get_the_exponents_that_make_them_right():
    """One claims half its true variance, and the other twice its own."""
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.5, 1.5, ROWS)
    logs = [
        norm.logpdf(GRID, rng.normal(truth, 0.04)[:, None], 0.04 * claim**0.5) for claim in (0.5, 2)
    ]
    logs = np.maximum(np.array(logs, np.float32), -25)
    found, _ = fit_powers(logs, truth / GRID[1], np.ones((ROWS, 1)), np.ones(ROWS), lambda x: x)
    np.testing.assert_allclose(found[:, 0], [0.5, 2], rtol=0.08)
