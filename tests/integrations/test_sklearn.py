import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from photoz import InputError, PhotoZRegressor


def features(columns):
    """The i magnitude and four colours, and the redshifts, of the galaxies seen in every band."""
    magnitudes = np.column_stack([columns[f"mag_{band}"] for band in "grizy"])
    seen = (magnitudes < 99).all(axis=1)
    return np.c_[magnitudes[:, 2], -np.diff(magnitudes)][seen], columns["redshift"][seen]


@parametrize_with_checks([PhotoZRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_pdfs_are_calibrated_on_new_galaxies(simulated):
    X, z = features(simulated[0])
    regressor = PhotoZRegressor().fit(X[:1000], z[:1000])
    pdfs = regressor.predict_pdfs(X[1000:])
    covered = (pdfs["zlo68"] < z[1000:]) & (z[1000:] < pdfs["zhi68"])
    assert covered.mean() == pytest.approx(0.68, abs=0.07)
    np.testing.assert_allclose(regressor.predict(X[1000:]), pdfs["zbest"], atol=1e-3)


def test_it_beats_ridge_in_a_cross_validated_pipeline(simulated):
    X, z = features(simulated[0])
    ours, ridge = (
        cross_val_score(make_pipeline(RobustScaler(), regressor), X, z, cv=2).mean()
        for regressor in (PhotoZRegressor(["forest"]), Ridge())
    )
    assert ours > ridge + 0.05


def test_a_grid_search_finds_the_better_member(simulated):
    X, z = features(simulated[0])
    search = GridSearchCV(PhotoZRegressor(), {"members": [["linear"], ["forest"]]}, cv=2).fit(X, z)
    assert search.best_params_ == {"members": ["forest"]}


def test_rows_of_no_weight_do_not_count(simulated):
    X, z = features(simulated[0])
    wrong = np.arange(len(z)) % 2 == 0
    weighted = PhotoZRegressor(["knn"]).fit(X, np.where(wrong, 3.0, z), sample_weight=~wrong)
    clean = PhotoZRegressor(["knn"]).fit(X[~wrong], z[~wrong])
    np.testing.assert_array_equal(weighted.predict(X), clean.predict(X))


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_bad_weights_are_refused(weight):
    with pytest.raises(InputError, match="sample_weight"):
        PhotoZRegressor().fit(np.eye(3), [0.1, 0.2, 0.3], sample_weight=[1, 1, weight])
