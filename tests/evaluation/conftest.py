"""PDFs from which the true redshifts were drawn, so that they are calibrated by construction."""

import numpy as np
import pytest

import photoz
from photoz.pdfs.grid import GridPDFs
from photoz.pdfs.mixture import MixturePDFs
from photoz.pdfs.pdfs import PDFs

GRID = np.linspace(0, 3, 751)


def calibrated(count=4000, form="grid", seed=0):
    """PDFs with a main peak and a second one of varying weight, and their truth."""
    rng = np.random.default_rng(seed)
    centre = rng.uniform(0.3, 1.2, count)
    second = rng.beta(0.4, 6, count)
    weights = np.column_stack([1 - second, second])
    means = np.column_stack([centre, centre + 0.7])
    stds = np.column_stack([rng.uniform(0.02, 0.07, count), np.full(count, 0.1)])
    peak = (np.arange(count), (rng.random(count) < second).astype(int))
    redshift = rng.normal(means[peak], stds[peak])
    shapes = MixturePDFs.from_components(weights, means, stds)
    if form == "grid":
        shapes = GridPDFs.from_density(GRID, shapes.pdf(GRID))
    columns = shapes.summaries(rng.random(count))
    columns |= {
        "id": 2**60 + rng.permutation(count),
        "zbest": columns["zmode"],
        "p_outlier": shapes.outlier_mass(columns["zmode"]),
        "q_nn": rng.random(count, np.float32),
        "flags": np.zeros(count, np.uint8),
        "lensing": rng.uniform(0.2, 2, count),
    }
    return PDFs(shapes, columns), {"id": columns["id"].copy(), "redshift": redshift}


@pytest.fixture(scope="session")
def make_pdfs():
    return calibrated


@pytest.fixture(params=["grid", "mixture"])
def known(request):
    return calibrated(form=request.param)


@pytest.fixture(scope="session")
def atlas_pdfs(simulated):
    """The simulated target's PDFs from a model that had no spectra."""
    return photoz.train(target=simulated[1], filters="decam").predict(simulated[1])
