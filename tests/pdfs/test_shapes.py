"""What must hold for both forms of PDF."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from photoz import InputError


def answers(shapes, draws):
    summaries = shapes.summaries(draws)
    outliers = shapes.outlier_mass(draws)
    return np.column_stack([*summaries.values(), outliers, shapes.pdf([0.3, 0.7])])


def test_a_row_does_not_depend_on_the_others(examples, kind):
    rng = np.random.default_rng(0)
    shapes, draws = examples.shapes(kind, 1000), rng.random(1000)
    whole = answers(shapes, draws)
    for count in (0, 1, 7, 65, 1000):
        rows = rng.permutation(1000)[:count]
        assert_array_equal(answers(shapes[rows], draws[rows]), whole[rows])


def test_a_row_without_a_pdf_gives_only_nan(examples, kind):
    shapes = examples.shapes(kind, 10)
    missing = np.isnan(
        np.c_[answers(shapes, np.full(10, 0.3)), shapes.pdf([-5, 50]), shapes.cdf(50)]
    )
    assert missing[3].all()
    assert not np.delete(missing, 3, 0).any()
    assert np.isnan([shapes.pdf(np.nan), shapes.cdf(np.nan)]).all()


def test_outlier_mass_agrees_with_a_sum_over_redshifts(examples, kind):
    shapes, z = examples.shapes(kind, 30), np.linspace(-0.99, 4.01, 50_001)
    zbest = np.linspace(0, 1.5, 30)
    outlying = abs(zbest[:, None] - z) > 0.15 * (1 + z)
    assert_allclose(shapes.outlier_mass(zbest), (shapes.pdf(z) * outlying).sum(1) * 1e-4, atol=2e-3)


def test_points_may_be_one_shared_or_each_rows_own(examples, kind):
    shapes, z = examples.shapes(kind, 3), np.array([0.3, 0.6, 0.9])
    assert_array_equal(shapes.pdf(0.6), shapes.pdf(z)[:, 1])
    assert_array_equal(shapes.pdf(z[:, None])[:, 0], shapes.pdf(z).diagonal())
    assert_allclose(shapes.cdf([-np.inf, np.inf]), [[0, 1]] * 3)
    with pytest.raises(InputError, match="shape"):
        shapes.cdf(np.ones((2, 3)))
    with pytest.raises(InputError, match="from 0 to 1"):
        shapes.quantile(68)
