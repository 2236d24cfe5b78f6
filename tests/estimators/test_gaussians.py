import numpy as np
import pytest
from scipy.stats import norm

from photoz.atlas.population import REDSHIFTS
from photoz.estimators.gaussians import fit_gaussians

pytestmark = pytest.mark.kernels


def test_densities_of_several_peaks_are_kept():
    rng = np.random.default_rng(0)
    weights, means = rng.dirichlet([0.5] * 3, 200), rng.uniform(0.3, 6, (200, 3))
    widths = rng.uniform(0.02, 0.06, (200, 3)) * (1 + means)

    def density(z, weights, means, widths):
        return (weights * norm.pdf(z[:, None, None], means, widths)).sum(axis=2).T

    found = fit_gaussians(REDSHIFTS, density(REDSHIFTS, weights, means, widths).astype("f4"))
    z = np.linspace(0, 12, 3000)
    true, ours = density(z, weights, means, widths), density(z, *found)
    divergence = np.trapezoid(true * np.log((true + 1e-12) / (ours + 1e-12)), z)
    assert np.abs(divergence).mean() < 0.01 and np.quantile(divergence, 0.95) < 0.05
