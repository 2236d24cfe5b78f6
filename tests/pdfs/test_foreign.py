"""Files that qp itself writes, of known Gaussians."""

import numpy as np
import pytest
import qp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from photoz.pdfs.stored import read_pdfs

pytestmark = pytest.mark.filterwarnings("ignore")

MEANS, STDS = np.array([[0.5], [1.0], [1.4]]), np.array([[0.08], [0.1], [0.15]])
GRID, LOG_GRID = np.linspace(0, 3, 301), np.geomspace(1, 4, 301) - 1
LEVELS = np.linspace(0.001, 0.999, 400)
TRUE = norm(MEANS, STDS)


def packed(packing):
    codes, peaks = qp.packing_utils.pack_array(
        qp.packing_utils.PackingType(packing), TRUE.pdf(GRID)
    )
    data = {"xvals": GRID, "ypacked": codes, "ymax": peaks, "packing_type": packing}
    return qp.Ensemble(qp.packed_interp, data)


def irregular():
    z = MEANS + STDS * np.linspace(-5, 5, 101)
    return qp.interp_irregular.create_ensemble(z, TRUE.pdf(z))


ENSEMBLES = {
    "interp": lambda: qp.interp.create_ensemble(GRID, TRUE.pdf(GRID)),
    "interp, uneven": lambda: qp.interp.create_ensemble(LOG_GRID, TRUE.pdf(LOG_GRID)),
    "interp_irregular": irregular,
    "hist": lambda: qp.hist.create_ensemble(GRID, np.diff(TRUE.cdf(GRID))),
    "hist, uneven": lambda: qp.hist.create_ensemble(
        LOG_GRID, np.diff(TRUE.cdf(LOG_GRID)) / np.diff(LOG_GRID)
    ),
    "quant": lambda: qp.quant.create_ensemble(LEVELS, TRUE.ppf(LEVELS)),
    "packed, linear": lambda: packed(0),
    "packed, log": lambda: packed(1),
    "mixmod": lambda: qp.mixmod.create_ensemble(
        MEANS * [1, 2], STDS * [1, 0], np.tile([2.0, 0], (3, 1))
    ),
    "norm": lambda: qp.stats.norm.create_ensemble({"loc": MEANS, "scale": STDS}),
    "skewnorm": lambda: qp.stats.skewnorm.create_ensemble(
        {"a": 0 * MEANS, "loc": MEANS, "scale": STDS}
    ),
    "spline": lambda: qp.convert(ENSEMBLES["interp"](), "spline", xvals=GRID, method="xy"),
    "sparse": lambda: qp.convert(ENSEMBLES["interp"](), "sparse", xvals=GRID, nvals=150),
}


@pytest.mark.parametrize("name", ENSEMBLES)
def test_every_kind_of_ensemble_is_read(tmp_path, name):
    ensemble = ENSEMBLES[name]()
    ensemble.set_ancil({"zmode": MEANS, "id": np.array(["a", "b", "c"])})
    ensemble.write_to(str(tmp_path / "other.hdf5"))
    pdfs = read_pdfs(tmp_path / "other.hdf5")
    assert_allclose(pdfs.cdf(GRID), TRUE.cdf(GRID), atol=0.004)
    assert_allclose(pdfs.lookup("c").pdf(1.4), TRUE.pdf(1.4)[2], 0.02)
    assert_allclose(pdfs.summary()["zstd"], STDS[:, 0], 0.02)
    assert_array_equal(pdfs["zmode"], MEANS[:, 0])


def test_a_uniform_grid_is_kept_and_empty_rows_have_no_pdf(tmp_path, path):
    density = TRUE.pdf(GRID) * [[1], [0], [np.nan]]
    qp.interp.create_ensemble(GRID, density).write_to(str(tmp_path / "other.hdf5"))
    read_pdfs(tmp_path / "other.hdf5").save(path)
    pdfs = read_pdfs(path)
    assert pdfs.names == []
    assert_array_equal(pdfs.shapes.grid, GRID)
    assert_allclose(pdfs.pdf(GRID)[0], density[0], 1e-3, 1e-7)
    assert np.isnan(pdfs.summary()[1:]).all(axis=None)


def test_single_gaussians_survive_every_format(tmp_path, path):
    ENSEMBLES["norm"]().write_to(str(tmp_path / "other.hdf5"))
    read_pdfs(tmp_path / "other.hdf5").save(path)
    assert_allclose(read_pdfs(path).quantile(0.5), MEANS[:, 0], 1e-5)
