import importlib.util
import json
from dataclasses import replace

import numpy as np
import pytest
import qp
from qp.metrics.point_estimate_metric_classes import PointBias, PointOutlierRate, PointSigmaIQR

import photoz
from photoz.catalog.cuts import Cut
from photoz.core.errors import InputError
from photoz.core.tables import take_rows
from photoz.evaluation.scoring.requirements import requirements_of, surveys_of
from photoz.evaluation.scoring.truth import text_keys
from photoz.filters.resolve import resolve_filters
from photoz.pdfs.pdfs import PDFs

HEADLINE = (
    *("bias", "scatter", "sigma68", "nmad", "outlier_fraction"),
    *("nll", "cde_loss", "crps", "pit_ks"),
)


def headline(metrics):
    return {name: metrics[name] for name in HEADLINE}


def with_columns(pdfs, **changes):
    return PDFs(pdfs.shapes, pdfs.columns | changes, pdfs.provenance)


def test_figures_equal_their_definitions(known):
    pdfs, truth = known
    metrics, z = photoz.evaluate(pdfs, truth, requirements="des").metrics, truth["redshift"]
    error = pdfs["zbest"] - z
    dz = error / (1 + z)
    expected = {
        "bias": dz.mean(),
        "scatter": dz.std(),
        "sigma68": np.ptp(np.percentile(dz, [15.87, 84.13])) / 2,
        "nmad": 1.4826 * np.median(np.abs(dz - np.median(dz))),
        "outlier_fraction": np.mean(np.abs(dz) > 0.15),
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    beyond = np.mean(np.abs(error - error.mean()) > 3 * error.std())
    assert metrics["des"]["beyond_3_sigma"] == pytest.approx(beyond)
    assert [each["passed"] for each in metrics["requirements"]] == [True, True, False]
    binned = metrics["binned"]["redshift"]
    assert binned["count"] == np.histogram(z.astype(np.float32), binned["edges"])[0].tolist()
    third = (z >= binned["edges"][2]) & (z < binned["edges"][3])
    assert binned["bias"][2] == pytest.approx(dz[third].mean(), abs=1e-6)
    assert binned["q_nn"][2] == pytest.approx(pdfs["q_nn"][third].mean())


def test_calibrated_pdfs_are_found_calibrated_and_shifted_ones_are_not(known):
    pdfs, truth = known
    report = photoz.evaluate(pdfs, truth)
    metrics = report.metrics
    assert metrics["pit_ks"] < 0.025
    assert metrics["coverage_68"] == pytest.approx(0.6827, abs=0.025)
    assert metrics["pull"] == pytest.approx({"mean": 0, "scatter": 1}, abs=0.15)
    assert metrics["mean_p_outlier"] == pytest.approx(metrics["outlier_fraction"], abs=0.01)
    assert 0.6 < metrics["nz"]["n_poisson"] < 1.6
    assert report.warnings == []
    shifted = photoz.evaluate(pdfs, truth | {"redshift": truth["redshift"] + 0.03})
    assert shifted.metrics["nz"]["mean_offset"] == pytest.approx(-0.03, abs=0.008)
    assert any("poorly calibrated" in text for text in shifted.warnings)


def test_figures_agree_with_the_benchmarks_scorer(known, shared, tmp_path):
    pdfs, truth = known
    spec = importlib.util.spec_from_file_location("score", shared / "bench" / "score.py")
    spec.loader.exec_module(scorer := importlib.util.module_from_spec(spec))
    pdfs.save(path := tmp_path / "pdfs.hdf5")
    expected = scorer.score_file(str(path), truth["redshift"])
    metrics = photoz.evaluate(path, truth).metrics
    assert metrics["cde_loss"] == pytest.approx(expected["cde"], abs=0.01)
    assert metrics["crps"] == pytest.approx(expected["crps"], abs=5e-5)
    for name in ("nll", "pit_ks"):
        assert metrics[name] == pytest.approx(expected[name], abs=0.002)


def test_a_placeholder_id_joins_nothing_even_if_each_file_has_it_once(make_pdfs):
    pdfs, truth = make_pdfs(count=300)
    pdfs["id"][0] = truth["id"][0] = -99
    metrics = photoz.evaluate(pdfs, truth).metrics
    assert (metrics["count"], metrics["left_out"]["repeated_id"]) == (299, 1)


def test_rows_that_cannot_be_scored_are_left_out_and_counted(make_pdfs):
    pdfs, truth = make_pdfs(count=1000)
    expected = photoz.evaluate(pdfs[40:], truth).metrics
    pdfs.shapes.density[:2] = pdfs["zbest"][:2] = np.nan
    pdfs["flags"][2:5] = 8
    pdfs["id"][5:9] = pdfs["id"][5]  # repeated among the PDFs
    truth["redshift"][9:14] = np.nan, -1, np.nan, np.nan, np.nan
    rows = np.r_[0:14, 14:20, 14:20, 40:1000]  # six are repeated, twenty absent
    shuffled = take_rows(truth, np.random.default_rng(0).permutation(rows))
    metrics = photoz.evaluate(pdfs, shuffled).metrics
    assert metrics["left_out"] == {
        "no_pdf": 2, "cut": 0, "training": 3, "repeated_id": 10, "no_redshift": 5, "unmatched": 20
    }  # fmt: skip
    assert metrics["truth"]["unmatched"] == 3
    assert (metrics["count"], headline(metrics)) == (960, headline(expected))


@pytest.mark.parametrize(
    ("ours", "theirs"), [("u8", "i8"), ("i8", "u8"), ("U", "i8"), ("i8", "U"), ("U", "U")]
)
def test_large_ids_join_exactly_across_types(make_pdfs, ours, theirs):
    pdfs, truth = make_pdfs(count=300)
    expected = headline(photoz.evaluate(pdfs, truth).metrics)
    pdfs = with_columns(pdfs, id=pdfs["id"].astype(ours))
    report = photoz.evaluate(pdfs, truth | {"id": truth["id"].astype(theirs)})
    assert headline(report.metrics) == expected


def test_text_ids_that_differ_in_one_letter_or_in_length_are_told_apart():
    ids = np.array(["a", "b", "ab", "ba", "aa", "a ", "é", "", "x" * 70, "x" * 69 + "y"])
    assert len(set(text_keys(ids))) == len(ids)
    np.testing.assert_array_equal(text_keys(ids[:3].astype("U2")), text_keys(ids)[:3])
    assert len(np.unique(text_keys(np.arange(10**5).astype(str)))) == 10**5


def test_lssts_figures_are_qps_and_outliers_cannot_hide(make_pdfs):
    pdfs, truth = make_pdfs(count=2000)
    true = truth["redshift"] * np.r_[np.full(300, 2), np.full(300, 0.3), np.ones(1400)]
    metrics = photoz.evaluate(pdfs, truth | {"redshift": true}, requirements="lsst").metrics
    theirs = {"sigma_iqr": PointSigmaIQR, "outlier_rate": PointOutlierRate, "median": PointBias}
    for name, metric in theirs.items():
        assert metrics["lsst"][name] == pytest.approx(
            metric().evaluate(pdfs["zbest"], true), abs=1e-6
        )
    pdfs["zbest"] = (truth["redshift"] + 0.01 * np.sin(np.arange(2000))).astype("f4")
    metrics = photoz.evaluate(pdfs, truth | {"redshift": true}, requirements="lsst").metrics
    (outliers,) = (each for each in metrics["requirements"] if each["name"] == "outlier_rate")
    expected = PointOutlierRate().evaluate(pdfs["zbest"], true)
    assert (outliers["value"], outliers["passed"]) == (pytest.approx(expected), False)


@pytest.mark.parametrize(
    ("filters", "asked", "shown"),
    [
        (None, (), set()),
        ("hsc", (), set()),
        ("decam", (), {"DES"}),
        ("decam,y=vista", (), set()),
        ("lsst", (), {"LSST"}),
        ("decam", ("none",), set()),
        ("hsc", ("des", "lsst"), {"DES", "LSST"}),
    ],
)
def test_only_a_surveys_own_data_meets_its_requirements(model, filters, asked, shown):
    needs = replace(model.needs, filters=resolve_filters(filters, model.bands))
    judged = requirements_of(surveys_of(replace(model, needs=needs), asked))
    assert {each.survey.upper() for each in judged} == shown


@pytest.mark.parametrize("by", ["group", "position"])
def test_fields_that_differ_widen_the_errors(make_pdfs, by):
    pdfs, truth = make_pdfs()
    field = np.arange(len(pdfs)) % 6
    truth = truth | {"redshift": truth["redshift"] + 0.02 * field, "field": field.astype(str)}
    if by == "position":
        pdfs["RA"], pdfs["DEC"] = 50.0 * field + pdfs["q_nn"], pdfs["lensing"]
    metrics = photoz.evaluate(pdfs, truth, truth_group="field" if by == "group" else None).metrics
    assert metrics["fields"] == 6
    assert metrics["errors"]["bias"] > 4 * metrics["counting_errors"]["bias"]


def test_two_runs_are_compared_without_a_truth(make_pdfs):
    pdfs, _ = make_pdfs(form="mixture")
    moved = pdfs["zbest"] + np.where(np.arange(4000) < 400, 0.5, 0.01) * (1 + pdfs["zbest"])
    other = with_columns(pdfs, zbest=moved, zstd=2 * pdfs["zstd"])[::-1][:-1]
    _, entry = photoz.evaluate(pdfs, compare=[other]).metrics["compare"]
    expected = {"count": 3999, "median_shift": 0.01, "moved_far": 399 / 3999, "width_ratio": 2}
    assert {name: entry["change"][name] for name in expected} == pytest.approx(expected, rel=1e-4)
    with pytest.raises(InputError, match="shares no galaxy"):
        photoz.evaluate(pdfs, compare=[with_columns(pdfs, id=np.arange(4000))])


def test_a_truth_without_ids_joins_only_pdfs_that_number_their_rows(make_pdfs):
    pdfs, truth = make_pdfs(count=300)
    bare, numbers = {"redshift": truth["redshift"]}, np.arange(300)
    report = photoz.evaluate(with_columns(pdfs, id=numbers)[::2], bare)
    assert report.metrics["bias"] == photoz.evaluate(pdfs[::2], truth).metrics["bias"]
    with pytest.raises(InputError, match="has no ids"):
        photoz.evaluate(with_columns(pdfs, id=numbers + 1), bare)


def test_ids_that_match_by_accident_are_suspected(make_pdfs):
    (pdfs, _), (_, truth) = make_pdfs(), make_pdfs(seed=1)
    grades = {check.name: check.grade for check in photoz.evaluate(pdfs, truth).checks}
    assert grades["join"] == "serious"


def test_tiles_threads_and_formats_give_the_same_figures(make_pdfs, tmp_path):
    pdfs, truth = make_pdfs(count=36_000, form="mixture")
    pdfs["id"][-1] = pdfs["id"][0]  # a repeat across chunks
    expected = photoz.evaluate(pdfs, truth, threads=1).metrics
    for name, rows in {"a": slice(5000), "b": slice(0), "c": slice(5000, None)}.items():
        pdfs[rows].save(tmp_path / f"{name}.parquet")
    metrics = photoz.evaluate(tmp_path, truth, threads=3).metrics
    assert metrics["left_out"]["repeated_id"] == 2
    assert metrics | {"provenance": None} == expected | {"provenance": None}


def test_weights_count_only_when_named(make_pdfs):
    pdfs, truth = make_pdfs(count=1000)
    dz = (pdfs["zbest"] - truth["redshift"]) / (1 + truth["redshift"])
    pdfs, truth = with_columns(pdfs, weight=pdfs["lensing"]), truth | {"weight": pdfs["lensing"]}
    assert photoz.evaluate(pdfs, truth).metrics["bias"] == pytest.approx(dz.mean(), abs=1e-7)
    for options in ({"weight": "weight"}, {"truth_weight": "weight"}):
        bias = photoz.evaluate(pdfs, truth, **options).metrics["bias"]
        assert bias == pytest.approx(np.average(dz, weights=pdfs["lensing"]), abs=1e-7)


def test_a_recommended_cut_can_be_pasted_and_keeps_its_promise(make_pdfs):
    pdfs, truth = make_pdfs()
    cuts = photoz.evaluate(pdfs, truth, purity=0.97).metrics["cuts"]
    (advice,) = (each for each in cuts if each["wanted_purity"] == 0.97)
    after = photoz.evaluate(pdfs, truth, cut=advice["cut"]).metrics
    assert 0.97 <= 1 - after["outlier_fraction"] == pytest.approx(advice["purity"])
    assert 0.5 < Cut(advice["cut"]).mask(pdfs.columns).mean() == pytest.approx(advice["kept"])


def test_another_codes_file_is_joined_in_order_and_compared_on_shared_galaxies(make_pdfs, tmp_path):
    pdfs, truth = make_pdfs(count=600)
    pdfs["flags"][:100] = 8
    edges = np.linspace(0, 3, 301)
    masses = np.diff(pdfs.cdf(edges)).astype(float)
    other = qp.hist.create_ensemble(bins=edges, pdfs=masses)
    other.write_to(str(path := tmp_path / "other.hdf5"))
    alone = photoz.evaluate(path, truth).metrics
    dz = (pdfs["zmedian"] - truth["redshift"]) / (1 + truth["redshift"])
    assert (alone["count"], alone["bias"]) == (600, pytest.approx(dz.mean(), abs=2e-4))
    ours, theirs = photoz.evaluate(pdfs, truth, compare=[path]).metrics["compare"]
    assert ours["count"] == theirs["count"] == 500
    assert theirs["nll"] == pytest.approx(ours["nll"], abs=0.02)
    with pytest.raises(InputError, match="only in order"):
        photoz.evaluate(path, take_rows(truth, slice(500)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cut": "zbest > 9"}, "passes the cut"),
        ({"cut": "size > 1"}, "no column 'size'"),
        ({"weight": "signed"}, "negative"),
        ({"purity": 99}, "`purity` is"),
        ({"learning_curve": True}, "needs a model"),
        ({"tsne": True}, "needs a model"),
        ({"requirements": "kids"}, "des or lsst"),
        ({"depth": "lensing"}, "no ra and dec"),
        ({"edges": [2, 3]}, "bin 1 is empty"),
        ({"truth_quantity": "redshift"}, "PDFs of redshift"),
        ({"truth": {"id": np.arange(3), "redshift": np.ones(3)}}, "not in the truth"),
    ],
)
def test_bad_input_is_refused(make_pdfs, options, message):
    pdfs, truth = make_pdfs(count=50)
    with pytest.raises(InputError, match=message):
        photoz.evaluate(
            with_columns(pdfs, signed=pdfs["lensing"] - 1), **{"truth": truth} | options
        )


def test_metrics_are_strict_json_with_gaps_for_empty_bins(make_pdfs):
    pdfs, truth = make_pdfs(count=1000)
    apart = np.abs(pdfs["zbest"] - 0.75) > 0.2
    metrics = json.loads(json.dumps(photoz.evaluate(pdfs[apart], truth).metrics, allow_nan=False))
    binned = metrics["binned"]["zbest"]
    assert 0 in binned["count"]
    assert [bias is None for bias in binned["bias"]] == [not count for count in binned["count"]]
