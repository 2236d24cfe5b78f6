"""What the whole training must achieve, on simulations whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

import photoz

QUICK = {"atlas": "none", "members": ["knn"], "folds": 2}


def pit_distance(pdfs, truth):
    return kstest(pdfs.cdf(truth[:, None])[:, 0], "uniform").statistic


def nll(pdfs, truth):
    return -np.log(pdfs.pdf(truth[:, None]) + 1e-3).mean()


def test_the_ensemble_is_calibrated_on_a_target_unlike_its_training_set(pdfs, catalogs):
    truth = catalogs[1].redshift
    assert pit_distance(pdfs, truth) < 0.06
    assert ((pdfs["zlo68"] < truth) & (truth < pdfs["zhi68"])).mean() == pytest.approx(
        0.68, abs=0.06
    )
    outliers = np.abs(pdfs["zbest"] - truth) > 0.15 * (1 + truth)
    assert pdfs["p_outlier"].mean() == pytest.approx(outliers.mean(), rel=0.35)


def test_the_ensemble_beats_the_ridge_baseline(pdfs, catalogs):
    ridge = photoz.train(*catalogs, atlas="none", members=["linear"]).predict(catalogs[1])
    assert nll(pdfs, catalogs[1].redshift) < nll(ridge, catalogs[1].redshift) - 0.1


def test_weights_bring_the_mean_redshift_to_the_targets(catalogs):
    training, target = catalogs
    weights = photoz.reweight(replace(training, redshift=None), replace(target, redshift=None))
    before = training.redshift.mean() - target.redshift.mean()
    after = np.average(training.redshift, weights=weights.values) - target.redshift.mean()
    assert abs(after) < 0.25 * abs(before)


def test_the_targets_redshifts_are_never_used(catalogs):
    training, target = catalogs
    targets = target, replace(target, redshift=target.redshift[::-1])
    first, second = (photoz.train(training, each, **QUICK).predict(target) for each in targets)
    np.testing.assert_array_equal(first.shapes.density, second.shapes.density)


@pytest.mark.parametrize("band", range(5))
def test_an_unobserved_band_leaves_the_pdfs_calibrated(model, band):
    target = photoz.read_catalog(photoz.simulate(train=3000, target=100, seed=1)[0])
    lacking = replace(target, flux=np.where(np.arange(5) == band, np.nan, target.flux))
    assert pit_distance(model.predict(lacking), target.redshift) < 0.06


def test_an_undetected_band_is_an_upper_limit_and_not_a_gap(model):
    target = photoz.simulate(train=1, target=200_000, seed=1).target
    faint = {name: column[target["mag_g"] > 26.5] for name, column in target.items()}
    undetected, unobserved = (
        nll(model.predict(faint | {"mag_g": np.full_like(faint["mag_g"], mark)}), faint["redshift"])
        for mark in (99, -99)
    )
    assert undetected < unobserved - 0.05


def test_depth_does_not_print_itself_onto_the_redshifts():
    galaxies = photoz.read_catalog(photoz.simulate(train=8000, target=100)[0])
    training, deep = galaxies[:2000], galaxies[2000:]
    errors = np.nan_to_num(deep.flux_error, nan=1000)
    noise = errors * np.random.default_rng(0).normal(0, 15**0.5, errors.shape).astype(np.float32)
    shallow = replace(deep, flux=deep.flux + noise, flux_error=4 * errors)
    model = photoz.train(
        training, photoz.Catalog.concatenate([deep, shallow]), folds=3, atlas="none"
    )
    first, second = model.predict(deep), model.predict(shallow)
    assert abs(first["zmean"].mean() - second["zmean"].mean()) < 0.012
    assert pit_distance(second, deep.redshift) < 0.04


def test_a_new_field_does_not_get_the_training_fields_spikes():
    galaxies = photoz.read_catalog(photoz.simulate(train=84_000, target=100)[0])
    survey, pool = galaxies[:4000], galaxies[4000:]
    rng, fields = np.random.default_rng(0), np.arange(len(pool)) % 3
    # Each field has galaxies only on its own walls, 0.003 thick and 0.08 apart.
    rows = np.flatnonzero((pool.redshift / 0.08 + fields / 3) % 1 < 0.04)
    training, fields = pool[rows], fields[rows]
    position = 30.0 * fields[:, None] + rng.random((len(rows), 2))

    def judge(**known):
        pdfs = photoz.train(replace(training, **known), survey, folds=3, atlas="none").predict(
            survey
        )
        z = np.arange(0.16, 0.88, 0.001)
        stacked = pdfs.pdf(z).mean(axis=0)
        ripple = 2 * abs(np.mean(stacked * np.exp(2j * np.pi * z / (0.08 / 3)))) / stacked.mean()
        return ripple, nll(pdfs, survey.redshift), pit_distance(pdfs, survey.redshift)

    naive = judge()
    for aware in judge(group=fields), judge(position=position):
        assert aware[0] < 0.05 < naive[0] / 3
        assert aware[1] < naive[1]
        assert aware[2] < 0.04


def test_extra_features_are_learnt_from(catalogs):
    training, target = (
        replace(each, extra={"size/arcsec": each.redshift.astype("f4")}) for each in catalogs
    )
    pdfs = photoz.train(training, atlas="none", members=["linear"], folds=2).predict(target)
    assert np.median(np.abs(pdfs["zbest"] - target.redshift)) < 0.02


def test_two_bands_without_errors_and_the_fewest_galaxies_are_enough(simulated):
    columns = {name: simulated[0][name][:100] for name in ("mag_g", "mag_r", "redshift")}
    assert np.isfinite(photoz.train(columns, simulated[1]).predict(simulated[1])["zbest"]).all()


def test_rows_with_no_redshift_are_left_out_and_counted(simulated):
    redshift = simulated[0]["redshift"].copy()
    redshift[:3] = np.nan, -1, 1e-4
    record = photoz.train(simulated[0] | {"redshift": redshift}, **QUICK).record
    assert (record["rows"], record["rows_left_out"]) == (1497, 3)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda catalog: catalog[:99], {"atlas": "none"}, "100 are needed"),
        (lambda catalog: replace(catalog, redshift=None), {}, "`redshift`"),
        (
            lambda catalog: replace(catalog, ids=catalog.ids * 0),
            {"atlas": "none"},
            "repeats one galaxy",
        ),
        (lambda catalog: catalog, {"members": ["svm"]}, "no member 'svm'"),
        (lambda catalog: catalog, {"fold": 3}, "Unknown option `fold`"),
        (lambda catalog: catalog, {"criterion": "nmad"}, "give sigma68 or bias or outliers"),
    ],
)
def test_bad_input_is_refused_with_its_cause(catalogs, change, settings, message):
    with pytest.raises(photoz.InputError, match=message):
        photoz.train(change(catalogs[0]), **settings)


def test_a_missing_or_wild_extra_feature_is_flagged_and_done_without(catalogs):
    rng = np.random.default_rng(0)
    training, target = (
        replace(each, extra={"x": rng.normal(each.redshift, 0.02).astype("f4")})
        for each in catalogs
    )
    model = photoz.train(training[:800], atlas="none", members="network", folds=2)
    target.extra["x"][:600], target.extra["x"][600:1200] = np.nan, 999
    pdfs = model.predict(target)
    assert (pdfs["flags"][:1200] & 2).all() and (pdfs["flags"][600:1200] & 4).all()
    held = (pdfs["zlo68"] < target.redshift) & (target.redshift < pdfs["zhi68"])
    assert 0.58 < held[:1200].mean() < 0.8
    assert np.median(pdfs["zstd"][1200:]) < 0.5 * np.median(pdfs["zstd"][:1200])


def test_a_bright_field_beside_a_deep_one_does_no_harm(catalogs):
    training, target = catalogs
    fields = training["mag_i"] > 21.2
    plain, grouped = (
        photoz.train(each, target, atlas="none", members="forest,knn").predict(target)
        for each in (training, replace(training, group=fields))
    )
    assert nll(grouped, target.redshift) < nll(plain, target.redshift) + 0.02


def test_a_group_of_one_galaxy_does_no_harm(catalogs):
    model = photoz.train(
        replace(catalogs[0][:300], group=np.arange(300) == 0), atlas="none", members="bdt"
    )
    assert np.bincount(model.training.columns["fold"]).tolist() == [60] * 5


def test_spectra_that_all_share_one_redshift_are_refused(catalogs):
    with pytest.raises(photoz.InputError, match="same redshift"):
        photoz.train(replace(catalogs[0], redshift=np.full(1500, 0.5)))


def test_weights_that_cover_little_of_the_target_come_with_a_warning(simulated, caplog):
    fainter = {name: x + 4 * name.startswith("mag_") * (x < 90) for name, x in simulated[1].items()}
    photoz.reweight(simulated[0], fainter)
    assert [each.levelname for each in caplog.records if "outside" in each.message] == ["WARNING"]
