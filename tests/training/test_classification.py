"""Classes that are Gaussian clouds of colour, so that the right probabilities are known."""

import numpy as np
import pytest
from scipy.special import softmax

import photoz
from photoz.pdfs.columns import CLASS_COLUMNS

CENTRES, WIDTH = np.array([[0.8, 0.4], [0.3, 0.1], [0.1, 0.6]]), 0.2


def objects(count, shares, seed):
    """A table, each row's class, and its true probabilities."""
    rng = np.random.default_rng(seed)
    label = rng.choice(3, count, p=shares)
    colours, r = rng.normal(CENTRES[label], WIDTH), rng.uniform(18, 22, count)
    table = {"mag_g": r + colours[:, 0], "mag_r": r, "mag_i": r - colours[:, 1]}
    table |= {f"magerr_{band}": np.full(count, 0.01) for band in "gri"}
    table["redshift"] = np.where(label == 1, 0, rng.uniform(0.1, 1, count))
    table["type"] = np.array(["GALAXY", "STAR", "QSO"])[label]
    squares = (((colours[:, None] - CENTRES) / WIDTH) ** 2).sum(axis=2)
    return table, label, softmax(np.log(np.add(shares, 1e-30)) - squares / 2, axis=1)


def probabilities(pdfs):
    return np.column_stack([pdfs[name] for name in CLASS_COLUMNS])


def log_loss(shares, label):
    return -np.log(shares[np.arange(len(label)), label]).mean()


@pytest.mark.parametrize("member", ["knn", "forest", "bdt", "network", "linear"])
def test_each_member_comes_near_the_true_probabilities(member, tmp_path):
    training, (target, label, best) = (
        objects(1500, [0.6, 0.3, 0.1], 0)[0],
        objects(3000, [0.6, 0.3, 0.1], 1),
    )
    photoz.train(training, class_="type", atlas="none", members=member, folds=2).save(
        tmp_path / "model.h5"
    )
    model = photoz.load_model(tmp_path / "model.h5")
    pdfs = model.predict(target)
    np.testing.assert_allclose(probabilities(pdfs).sum(axis=1), 1, atol=1e-3)
    assert log_loss(probabilities(pdfs), label) < log_loss(best, label) + 0.05
    np.testing.assert_array_equal(pdfs["flags"] & 16 > 0, pdfs["p_galaxy"] < 0.5)
    some = model.predict({name: values[7:40] for name, values in target.items()})
    np.testing.assert_array_equal(some["p_star"], pdfs["p_star"][7:40])


def test_the_shares_follow_a_target_with_more_stars():
    training, (target, label, _) = (
        objects(2000, [0.7, 0.2, 0.1], 0)[0],
        objects(4000, [0.45, 0.45, 0.1], 1),
    )
    pdfs = photoz.train(
        training, target, class_="type", atlas="none", members="network", folds=2
    ).predict(target)
    assert pdfs["p_star"].mean() == pytest.approx((label == 1).mean(), abs=0.03)


def test_spectra_at_zero_redshift_teach_stars_unless_they_are_failures():
    training, label, _ = objects(1500, [0.7, 0.3, 0], 0)
    pdfs = photoz.train(training, atlas="none", members="linear", folds=2).predict(training)
    assert np.mean((pdfs["p_star"] > 0.5) == (label == 1)) > 0.88
    failures = training | {"redshift": np.random.default_rng(0).permutation(training["redshift"])}
    assert np.isnan(
        photoz.train(failures, atlas="none", members="linear", folds=2).predict(training)["p_star"]
    ).all()


def test_one_class_alone_is_refused():
    with pytest.raises(photoz.InputError, match="two classes"):
        photoz.train(
            objects(300, [1, 0, 0], 0)[0], class_="type", atlas="none", members="knn", folds=2
        )
