import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

import photoz


def test_a_users_member_is_saved_without_pickle_and_loads_only_once_registered(catalogs, tmp_path):
    path, target = tmp_path / "model.h5", catalogs[1][:200]
    photoz.register_member("mine", ExtraTreesRegressor(10, min_samples_leaf=3))
    model = photoz.train(catalogs[0], atlas="none", members=["mine"], folds=2)
    model.save(path)
    again = photoz.load_model(path).predict(target)
    np.testing.assert_array_equal(again["zmean"], model.predict(target)["zmean"])

    fresh = [sys.executable, "-m", "photoz", "info", path]
    assert "register_member('mine'" in subprocess.run(fresh, capture_output=True, text=True).stderr
    photoz.register_member("mine", Ridge())
    with pytest.raises(photoz.InputError, match="does not answer as"):
        photoz.load_model(path)


@pytest.mark.parametrize("name", ["knn", "prior", "zmean", "a/b"])
def test_a_taken_or_odd_name_is_refused(name):
    with pytest.raises(photoz.InputError, match="cannot name"):
        photoz.register_member(name, Ridge())
