"""Classes that are drawn from their own probabilities, and so are calibrated by construction."""

import numpy as np
import pytest
from sklearn import metrics as sklearn

import photoz
from photoz.catalog.cuts import Cut
from photoz.pdfs.columns import CLASS_COLUMNS
from tests.training.test_classification import objects

NAMES = np.array(["galaxy", "star", "qso"])


@pytest.fixture
def classed(make_pdfs):
    pdfs, truth = make_pdfs(form="mixture")
    rng = np.random.default_rng(1)
    shares = rng.dirichlet([0.4, 0.2, 0.1], len(pdfs)).astype(np.float32).round(3)
    label = (rng.random((len(pdfs), 1)) > shares.cumsum(1)[:, :2]).sum(1)
    for name, column in zip(CLASS_COLUMNS, shares.T, strict=True):
        pdfs[name] = column + np.float32(5e-5)
    pdfs["flags"] = (16 * (pdfs["p_galaxy"] < 0.5)).astype(np.uint8)
    truth |= {"class": NAMES[label], "redshift": np.where(label == 1, np.nan, truth["redshift"])}
    return pdfs, truth, label


def test_the_figures_are_scikit_learns(classed):
    pdfs, truth, label = classed
    report = photoz.evaluate(pdfs, truth, truth_class="class", weight="lensing")
    found, weights = report.metrics["classes"], {"sample_weight": pdfs["lensing"]}
    shares = np.column_stack([pdfs[name] for name in CLASS_COLUMNS])
    expected = sklearn.confusion_matrix(label, shares.argmax(1), **weights) / pdfs["lensing"].mean()
    np.testing.assert_allclose(found["confusion"], expected, rtol=1e-5)
    star, is_star = found["each"]["star"], label == 1
    for name, score, given in (
        ("roc_auc", sklearn.roc_auc_score, pdfs["p_star"]),
        ("average_precision", sklearn.average_precision_score, pdfs["p_star"]),
        ("purity", sklearn.precision_score, shares.argmax(1) == 1),
        ("completeness", sklearn.recall_score, shares.argmax(1) == 1),
    ):
        assert star[name] == pytest.approx(score(is_star, given, **weights), abs=1e-5), name
    np.testing.assert_allclose(
        star["reliability"]["share"], star["reliability"]["claimed"], atol=0.06
    )
    assert (found["count"], report.metrics["count"]) == (4000, (~is_star).sum())


def test_a_cut_for_a_purity_can_be_pasted_and_keeps_its_promise(classed):
    pdfs, truth, label = classed
    cuts = photoz.evaluate(pdfs, truth, truth_class="class", purity=0.8).metrics["classes"]["cuts"]
    (advice,) = (x for x in cuts if (x["class"], x["wanted_purity"]) == ("quasar", 0.8))
    picked = Cut(advice["cut"]).mask(pdfs.columns)
    assert 0.8 <= (label[picked] == 2).mean() == pytest.approx(advice["purity"])
    assert 0.2 < picked[label == 2].mean() == pytest.approx(advice["completeness"])


def test_only_true_classes_clear_the_probabilities_and_they_need_no_redshift(classed):
    pdfs, truth, _ = classed
    for classes, grade in ((truth["class"], "passed"), (truth["class"][::-1], "serious")):
        report = photoz.evaluate(pdfs, {"id": truth["id"], "type": classes}, truth_class="type")
        assert ("class_probabilities", grade) in [check[:2] for check in report.checks]
        assert "bias" not in report.metrics
    assert "classes" not in photoz.evaluate(pdfs, truth).metrics


def test_what_cutting_likely_stars_would_change_is_what_it_does_change(classed):
    pdfs, truth, _ = classed
    metrics = photoz.evaluate(pdfs, truth).metrics
    cut = metrics["stars"]["cut"]
    after = photoz.evaluate(pdfs, truth, cut=cut).metrics
    assert metrics["target"]["likely_star"] == (pdfs["p_star"] > 0.5).sum()
    assert metrics["stars"]["after"]["count"] == after["target"]["selected"]
    assert metrics["stars"]["after"]["sigma68"] == pytest.approx(after["sigma68"])
    whole, without = (
        photoz.nz(pdfs, [0.3, 0.7, 1.2], cut=x, weight="lensing") for x in (None, cut)
    )
    np.testing.assert_array_equal(whole.details["not_galaxy"], whole.counts - without.counts)
    shifts = without.stacked.mean - whole.stacked.mean
    np.testing.assert_allclose(whole.details["shift_if_cut"], shifts, atol=2e-5)
    assert "stars or quasars" in "".join(whole.warnings) and "stars" not in "".join(
        without.warnings
    )


def test_the_forecast_follows_a_cut_and_is_drawn(tmp_path):
    training, target = (objects(3000, [0.6, 0.3, 0.1], seed)[0] for seed in (0, 1))
    pdfs = photoz.train(training, class_="type", atlas="none", members="linear", folds=2).predict(
        target
    )
    for cut in (None, "p_star < 0.5"):
        report = photoz.evaluate(pdfs, target, truth_class="type", cut=cut)
        measured, forecast = report.metrics["classes"], report.metrics["class_forecast"]
        assert forecast["log_loss"] == pytest.approx(measured["log_loss"], rel=0.15)
        shares = [each["each"]["star"]["share"] for each in (forecast, measured)]
        assert shares[0] == pytest.approx(shares[1], abs=0.025)
    assert not (report.wanted["flags"] & 16).any()
    photoz.evaluate(pdfs).save(tmp_path)
    assert "Telling them apart" in (tmp_path / "report.html").read_text()
