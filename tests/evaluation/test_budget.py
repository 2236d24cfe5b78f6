"""Each term of the error of n(z), against what it claims to describe."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import photoz
from photoz.evaluation.tomography import clustering
from photoz.evaluation.tomography.distributions import (
    centres,
    knot_shares,
    moments,
    moved,
    normalised,
)
from photoz.evaluation.tomography.modes import counting_modes, realise, shapeless_modes
from photoz.features.zero_points import ZeroPoints
from photoz.pdfs.columns import CLASS_COLUMNS
from photoz.pdfs.pdfs import PDFs

EDGES = [0.3, 0.6, 0.9, 1.2]
Z = centres(np.empty(200))
GAUSSIANS = normalised(norm.pdf(Z, [[0.5], [0.9]], [[0.08], [0.12]]))


def with_table(pdfs, position=None, **columns):
    """The same PDFs, from a model that keeps other out-of-fold results."""
    model, table = copy(pdfs.model), pdfs.model.training
    catalog = replace(table.catalog, position=position)
    model.training = replace(table, catalog=catalog, columns=table.columns | columns)
    return PDFs(pdfs.shapes, pdfs.columns, pdfs.provenance, model)


@pytest.fixture(scope="module")
def usual(pdfs):
    return photoz.nz(pdfs, EDGES)


def test_realisations_are_distributions_that_carry_every_term(usual, atlas_pdfs):
    alone = photoz.nz(atlas_pdfs, EDGES)
    for result in (usual, alone):
        for each in result.estimates.values():
            assert each.realisations.min() >= 0
            np.testing.assert_allclose(0.01 * each.realisations.sum(-1), 1)
            assert np.abs(each.shifts.mean(0)).max() < 2e-4
        whole = np.linalg.norm(list(result.budget.values()), axis=0)
        assert result.best.mean_error == pytest.approx(whole, rel=0.01)
    assert alone.direct is None and not alone.budget["selection"].any()
    assert min(*alone.budget["beyond_spectra"], *alone.budget["zero_points"]) > 5e-4


def test_counting_modes_scatter_as_histograms_of_so_many_galaxies_do():
    rng, count = np.random.default_rng(0), 2000
    counted = normalised(rng.multinomial(count, 0.01 * GAUSSIANS, (2000, 2)).astype(float))
    means, widths = moments(counted)
    found = realise(GAUSSIANS, counting_modes(GAUSSIANS, moments(GAUSSIANS)[1] / count**0.5))
    assert found.mean_error == pytest.approx(means.std(0), rel=0.05)
    assert found.width_error == pytest.approx(widths.std(0), rel=0.15)
    assert abs(np.corrcoef(found.shifts.T)[0, 1]) < 0.01


def test_an_error_of_no_known_shape_moves_neighbouring_bins_together():
    found = realise(GAUSSIANS, shapeless_modes(GAUSSIANS, errors := np.array([0.01, 0.02])))
    assert found.mean_error == pytest.approx(errors, rel=0.01)
    assert np.corrcoef(found.shifts.T)[0, 1] == pytest.approx(np.exp(-1), abs=0.01)
    assert (found.width_error > 0.8 * errors).all()


def test_a_distribution_is_moved_without_leaving_its_range():
    near_zero = normalised(np.exp(-Z / 0.05))[None]
    found = moved(np.vstack([GAUSSIANS, near_zero]), np.array([0.45, 1.5, 0.03]))
    assert moments(found)[0] == pytest.approx([0.45, 1.5, 0.03], abs=5e-4)
    assert found.min() >= 0 and not found[:, -1].any()


def test_the_response_to_clustering_is_that_of_a_changed_prior():
    rng = np.random.default_rng(0)
    masses = 0.01 * normalised(norm.pdf(Z, rng.uniform(0.5, 0.8, (300, 1)), 0.07))
    excess, weights = 0.01 * rng.standard_normal(len(Z)), np.full(300, 1 / 300)
    before, after = (weights @ normalised(masses * (1 + x)) for x in (0, excess))
    response = clustering.response(masses, weights, knot_shares(before[None])[0])
    assert excess @ response[:, 0] == pytest.approx(
        moments(after)[0] - moments(before)[0], rel=0.05
    )


def test_an_area_gives_the_contrasts_of_the_positions_that_fill_it():
    rng = np.random.default_rng(0)
    position = rng.uniform(0, 1, (900, 2)) + np.outer(np.arange(900) % 3, [40, 0])
    shares = clustering.pair_shares(position, np.ones(900)), clustering.field_pair_shares(3, 3)
    by_position, by_area = (clustering.contrasts(each, Z) for each in shares)
    np.testing.assert_allclose(by_position, by_area, rtol=0.05)
    assert clustering.pair_shares(0 * position, np.ones(900)) is None


def test_the_contrasts_are_those_of_real_fields(shared):
    fields = photoz.read_catalog(shared / "data/surveys/vvds_wide.parquet", group="field")
    for name in np.unique(fields.group):
        field = fields[(fields.group == name) & (fields.redshift > 0.2) & (fields.redshift < 1)]
        counts, z = np.histogram(field.redshift, 40, (0.2, 1))[0], np.arange(0.21, 1, 0.02)
        smooth = np.exp(np.polyval(np.polyfit(z, np.log(counts + 1), 2), z))
        smooth *= counts.sum() / smooth.sum()
        excess = np.mean((counts / smooth - 1) ** 2 - 1 / smooth)
        shares = clustering.pair_shares(field.position, np.ones(len(field)))
        expected = np.mean(clustering.contrasts(shares, Z)[20:100] ** 2) / 2
        assert excess**0.5 == pytest.approx(expected**0.5, rel=0.3)


def test_sample_variance_follows_the_area_the_positions_and_the_fields(pdfs, usual):
    rng, table = np.random.default_rng(0), pdfs.model.training.columns
    count, error = len(table["redshift"]), usual.budget["sample_variance"]
    assert "assumed to cover 2 square degrees" in usual.describe()
    assert (photoz.nz(pdfs, EDGES, spectra_area=500).budget["sample_variance"] < error / 3).all()
    tiny = photoz.nz(with_table(pdfs, rng.uniform(0, 0.1, (count, 2))), EDGES)
    assert (tiny.budget["sample_variance"] > 1.3 * error).all() and "positions" in tiny.describe()
    group, offsets = np.arange(count) % 20, np.linspace(-0.17, 0.17, 20)
    fields = with_table(pdfs, group=group, redshift=table["redshift"] + 0.17 + offsets[group])
    found = photoz.nz(fields, EDGES).budget["sample_variance"]
    assert found == pytest.approx([offsets.std() / 20**0.5] * 3, rel=0.4)


def test_the_zero_points_term_is_what_such_an_offset_does(pdfs, catalogs):
    model, target, shift = copy(pdfs.model), catalogs[1], np.array([0, 0.03, 0, 0, 0])
    model.zero_points = ZeroPoints(model.bands, 0 * shift, np.outer(shift, shift))
    found = photoz.nz(PDFs(pdfs.shapes, pdfs.columns, pdfs.provenance, model), EDGES)
    shifted = model.predict(replace(target, flux=target.flux * np.float32(10 ** (0.4 * shift))))
    labels = np.digitize(pdfs["zbest"], EDGES)
    changes = [np.mean((shifted["zmean"] - pdfs["zmean"])[labels == n]) for n in (1, 2, 3)]
    # The term is from galaxies with borrowed errors, whose far outliers add noise of about 0.002.
    assert np.abs(changes).max() > 0.006
    assert found.budget["zero_points"] == pytest.approx(np.abs(changes), rel=0.25, abs=0.004)


def test_a_band_that_is_off_widens_the_errors_with_no_spectra_too(atlas_pdfs, simulated):
    target = simulated[1] | {"mag_r": simulated[1]["mag_r"] + 0.1 * (simulated[1]["mag_r"] < 90)}
    fair, off = (photoz.nz(x, EDGES) for x in (atlas_pdfs, atlas_pdfs.model.predict(target)))
    assert off.budget["zero_points"].max() > 3 * fair.budget["zero_points"].max()


def test_unfair_spectra_move_the_estimate_and_the_forecast_less(pdfs):
    moves, drawn = [], []
    for trust in (1, 0):
        biased = with_table(pdfs, redshift=pdfs.model.training.columns["redshift"] + 0.02)
        biased.model.record = pdfs.model.record | {"trust": {"magnitudes": [0], "trust": [trust]}}
        report = photoz.evaluate(biased, edges=EDGES)
        means = [each.mean[1] for each in report.tomography.estimates.values()]
        moves.append((means[0] - means[1]) / (means[2] - means[1]))
        drawn.append(report.metrics["forecast"]["from_pdfs"])
    assert 0 < moves[1] < 0.7 * moves[0] < 0.7 and drawn[0] < 0.5 < 0.999 < drawn[1]


def test_the_estimate_follows_the_spectra_smoothly_and_never_becomes_their_comb(pdfs, usual):
    redshift = pdfs.model.training.columns["redshift"]
    results = [photoz.nz(with_table(pdfs, redshift=redshift + x), EDGES) for x in (0.01, 0.15)]
    slight, strong = (each.best.mean - usual.best.mean for each in results)
    assert slight.min() > -0.001 and slight.max() < 0.012
    assert strong[:2] == pytest.approx([0.15] * 2, rel=0.2)
    assert "biased" in "".join(results[1].warnings) and "biased" not in "".join(usual.warnings)
    roughness = {x: np.abs(np.diff(y.density, 2)).sum() for x, y in results[1].estimates.items()}
    assert roughness["combined"] < 2 * roughness["stacked"] < roughness["direct"] / 3


def test_stars_and_a_few_quasars_spoil_no_estimate(pdfs, usual):
    """Stars whose PDFs lie far off fill a bin, and a few of its spectra have such PDFs too."""
    table = pdfs.model.training.columns
    is_quasar = np.arange(len(table["zmean"])) % 200 == 0
    far = {name: np.where(is_quasar, 2.5, table[name]) for name in ("zmean", "redshift")}
    galaxies = with_table(pdfs, **far)
    stars = galaxies[np.resize(np.flatnonzero(pdfs["zmean"] > 0.9), 1000)]
    stars["zbest"] = np.full(len(stars), 0.4, np.float32)
    for part, shares in ((galaxies, (1, 0, 0)), (stars, (0, 1, 0))):
        for name, share in zip(CLASS_COLUMNS, shares, strict=True):
            part[name] = np.full(len(part), share, np.float32)
    found = photoz.nz(PDFs.concatenate([galaxies, stars]), EDGES)
    assert found.stacked.mean[0] > usual.stacked.mean[0] + 0.2
    for name in ("combined", "direct"):
        assert found.estimates[name].mean == pytest.approx(usual.estimates[name].mean, abs=0.015)
    assert found.budget["stars"][0] > 0.05 > 1e-4 > found.budget["stars"][1]
