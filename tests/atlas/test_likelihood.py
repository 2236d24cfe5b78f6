"""The kernels, against plain linear algebra and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from photoz.atlas import view as viewing
from photoz.atlas.learning import objective
from photoz.atlas.learning.freedoms import freedoms
from photoz.atlas.likelihood import TYPICAL_WEIGHT
from photoz.atlas.population import (
    CLASS_OF_TYPE,
    GALAXY,
    NODES,
    QUASAR,
    STAR,
    STAR_NODE,
    by_cell,
    shipped_atlas,
)
from photoz.atlas.projection import project, responses
from photoz.atlas.view import see
from tests.atlas.skies import DES, SIXTY, TWO, WIDE, observed

pytestmark = pytest.mark.kernels

UNPRUNED = np.array([[1e9] * 4, [-1] * 4], np.float32)


def calibrated(filters):
    """A view in which no term is at its default."""
    view, rng = see(shipped_atlas(), filters), np.random.default_rng(1)
    return replace(
        view,
        offsets=rng.normal(0, 0.03, len(filters)),
        floors=rng.uniform(0.01, 0.05, len(filters)),
        error_scales=rng.uniform(0.8, 1.3, len(filters)),
        change=rng.normal(0, 0.2, view.change.shape).astype(np.float32),
    )


def brute_force(view, flux, error, nodes=slice(None)):
    """ln(P L) of one object in each cell, from the whole covariance of its bands."""
    seen, signal = np.isfinite(flux), np.nan_to_num(flux / error, nan=-99)
    reference = view.reference if signal[view.reference] > 5 else signal.argmax()
    table = np.moveaxis(view.table[nodes].astype(float), 3, 1)  # (node, lane, band, field)
    model = table[..., 0] * 10 ** (0.4 * view.offsets)
    amplitude = flux[reference] / model[..., reference]
    model = (model * amplitude[..., None])[..., seen]
    table, observed_flux, soft = table[:, :, seen], flux[seen], view.softening * error[seen]

    root = np.hypot(model, soft)
    residual = root * (np.arcsinh(observed_flux / soft) - np.arcsinh(model / soft))
    modes, floors = model[..., None] * table[..., 1:-1], 0.4 * np.log(10) * view.floors[seen]
    own = (error * view.error_scales)[seen] ** 2 + model**2 * (table[..., -1] + floors**2)
    covariance = modes @ modes.mT + own[..., None] * np.eye(seen.sum())
    both = np.stack([residual, model], axis=-1)
    (rr, rm), (_, mm) = np.moveaxis(both.mT @ np.linalg.solve(covariance, both), (2, 3), (0, 1))
    chi = rr - rm**2 / mm  # with the brightness free
    twice = np.log(root**2 / TYPICAL_WEIGHT).sum(-1) - np.linalg.slogdet(covariance)[1] - np.log(mm)
    twice -= (view.freedom + seen.sum() - 1) * np.log1p(chi / view.freedom)

    height, knee, slope, cutoff, _ = np.moveaxis(view.prior[nodes], 1, 0)
    x, relative = np.log(amplitude) - knee, np.clip(np.log(flux[reference]) - view.pivot, -3, 3)
    change = view.change[0, nodes] + view.change[1, nodes] * relative
    return twice / 2 + height + slope * x - cutoff * x.clip(0) ** 2 + change


def awkward(filters, count):
    """Objects of which one has a negative flux, and one lacks the reference band."""
    sample = observed(filters, count)
    sample.flux[0, 0] = -sample.error[0, 0]
    sample.flux[1, see(shipped_atlas(), filters).reference] = np.nan
    return sample


@pytest.mark.parametrize("filters", [TWO, DES, SIXTY], ids=len)
def test_each_cell_has_the_likelihood_of_the_whole_covariance(filters):
    view, sample, nodes = calibrated(filters), awkward(filters, 4), np.arange(5, NODES, 36)
    for flux, error in zip(sample.flux, sample.error, strict=True):
        rows = view.prepare(*(np.tile(each, (len(nodes), 1)) for each in (flux, error)))
        expected = brute_force(view, flux, error, nodes)
        matters = expected > expected.max() - 30
        np.testing.assert_allclose(
            view.expect(rows, nodes)[0][matters], expected[matters], atol=0.03
        )


def test_a_full_scan_sums_those_cells_by_class_and_redshift(monkeypatch):
    monkeypatch.setattr(viewing, "PRUNING", UNPRUNED)
    view, sample = calibrated(DES), awkward(DES, 4)
    found = view.scan(view.prepare(sample.flux, sample.error))
    for row in range(4):
        cells = brute_force(view, sample.flux[row], sample.error[row])
        for kind in (GALAXY, QUASAR, STAR):
            own = np.where(by_cell(CLASS_OF_TYPE) == kind, cells, -np.inf)
            assert found.evidence[row, kind] == pytest.approx(logsumexp(own), abs=0.01)
            if kind != STAR:
                chances = softmax(own).sum(axis=1)[:STAR_NODE]
                assert np.abs(found.chances[row, kind, :STAR_NODE] - chances).sum() < 0.005


@pytest.mark.parametrize("filters", [TWO, DES, SIXTY], ids=len)
def test_pruning_misplaces_about_a_hundredth_of_the_probability(filters, monkeypatch):
    view, sample = see(shipped_atlas(), filters), observed(filters, 300, limits=(17, 24))
    rows = view.prepare(sample.flux, sample.error)
    pruned = view.scan(rows)
    monkeypatch.setattr(viewing, "PRUNING", UNPRUNED)
    full = view.scan(rows)
    misplaced = np.abs(pruned.chances - full.chances)[:, GALAXY, :STAR_NODE].sum(axis=1) / 2
    assert 0 < misplaced.mean() < 0.012 and misplaced.max() < 0.06
    assert np.abs(pruned.evidence - full.evidence)[:, GALAXY].max() < 0.07


@pytest.fixture
def scored(monkeypatch):
    """The summed objective of a few objects with spectra, and its gradients, with no sampling."""
    monkeypatch.setattr(viewing, "PRUNING", UNPRUNED)
    monkeypatch.setattr(objective, "DRAWS", 10**6)
    view, response = calibrated(WIDE), responses(WIDE)
    parts = [observed(WIDE, 8, limits=(18, 22), kind=kind) for kind in (GALAXY, QUASAR, STAR)]
    flux, error, redshift, classes = (
        np.concatenate([getattr(each, name) for each in parts])
        for name in ("flux", "error", "redshift", "classes")
    )
    flux[0, 0], flux[1, 2] = -error[0, 0], np.nan
    rows, truth = (
        view.prepare(flux, error),
        objective.labels(redshift, classes, 0 * redshift + 0.01),
    )

    def score(atlas, terms):
        table, prior, pull_back = project(atlas, response)
        seen = objective.adjusted(replace(view, table=table, prior=prior), terms)
        found = objective.score(seen, rows, np.ones(len(flux)), truth, 0.5, whole=True)
        by_atlas = pull_back(found.by_table, found.by_prior)
        return found.values.sum(dtype=float), by_atlas, found.by_terms.sum(axis=0)

    return score


LEEWAY = objective.leeway(len(WIDE), 0.03, 0.1, 1.0)


@pytest.mark.parametrize("name", freedoms())
def test_gradients_in_the_atlas_are_those_of_finite_differences(scored, name):
    atlas, terms, (left, right) = shipped_atlas(), np.zeros(len(LEEWAY)), freedoms()[name]
    gradient = scored(atlas, terms)[1][name]
    # Near the steepest way that a fit could go, so that rounding does not swamp the change.
    way = left.T @ gradient @ right
    way = way / np.linalg.norm(way) + np.random.default_rng(0).normal(0, way.size**-0.5, way.shape)
    step = (0.03 * left @ way @ right.T).astype(np.float32)
    up, down = (replace(atlas, **{name: getattr(atlas, name) + x}) for x in (step, -step))
    change = (scored(up, terms)[0] - scored(down, terms)[0]) / 2
    assert (gradient * step).sum() == pytest.approx(change, rel=0.02)


@pytest.mark.parametrize("section", range(7))
def test_gradients_in_a_surveys_terms_are_those_of_finite_differences(scored, section):
    atlas, step = shipped_atlas(), np.zeros(len(LEEWAY))
    gradient = scored(atlas, step)[2]
    own = np.split(np.arange(len(step)), np.cumsum([8, 8, 8, 21, 21, 64]))[section]
    size = np.random.default_rng(0).uniform(0.5, 1.5, len(own)) * (0.03 if section else 0.001)
    step[own] = size * np.sign(gradient[own])
    change = (scored(atlas, step)[0] - scored(atlas, -step)[0]) / 2
    assert gradient @ step == pytest.approx(change, rel=0.02)
