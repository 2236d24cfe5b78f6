import numpy as np
import pytest

import photoz
from photoz import InputError

QUICK = {"atlas": "none", "members": "forest,knn", "folds": 3}
FORMS = {
    "negative": lambda z: -20 - 3 * z,
    "skewed": lambda z: 10 ** (9 + 3 * z),
    "tiny": lambda z: 1e-17 * (z - 0.5),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_column_gets_calibrated_pdfs_under_its_own_name(form, simulated, tmp_path):
    training, target = ({**each, "q": FORMS[form](each["redshift"])} for each in simulated)
    del training["redshift"]
    photoz.train(training, target, quantity="q", **QUICK).save(tmp_path / "model.h5")
    photoz.load_model(tmp_path / "model.h5").predict(target).save(tmp_path / "pdfs.hdf5")
    pdfs, truth = photoz.read_pdfs(tmp_path / "pdfs.hdf5"), target["q"]
    assert pdfs.quantity.name == "q" and "zbest" not in pdfs and "q_best" in pdfs.summary()
    assert np.mean((pdfs["q_lo68"] < truth) & (truth < pdfs["q_hi68"])) == pytest.approx(
        0.68, abs=0.06
    )
    np.testing.assert_allclose(pdfs.cdf(pdfs["q_median"][:, None]), 0.5, atol=0.01)
    assert np.median(np.abs(pdfs["q_best"] - truth)) < 0.4 * np.median(
        np.abs(truth - np.median(truth))
    )
    outliers = np.abs(pdfs["q_best"] - truth) > pdfs.quantity.outlier_limit
    assert pdfs["p_outlier"].mean() == pytest.approx(outliers.mean(), abs=0.04)


@pytest.mark.parametrize("values", [lambda z: 1e43 * z, lambda z: 2.46e6 + z], ids=["huge", "fine"])
def test_values_that_a_file_could_not_hold_are_refused(values, simulated):
    with pytest.raises(InputError, match="single precision"):
        photoz.train(simulated[0] | {"q": values(simulated[0]["redshift"])}, quantity="q")
