"""Print our accuracy beside the peers', with default settings, as Markdown (`make accuracy`).

The folder of benchmark sets holds data/sets/NAME_{train,test}.parquet, and bench/ with the scorer,
the peers' scores and our limits. With --validate no test file is opened: a quarter of each
training file is held out instead. Choose between ideas that way.
"""

import argparse
import json
import os
import runpy
import tempfile
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from error_bars import error_bars
from sklearn.metrics import roc_auc_score

import photoz

SHARED = Path(os.environ.get("PHOTOZ_SHARED", Path(__file__).parents[3] / "shared"))
FIGURES = ("cde", "crps", "nll", "nmad", "pit_ks")
CLASSICAL = ("knn", "forest", "bdt")


@cache
def bench(name):
    path = SHARED / "bench" / name
    return json.loads(path.read_text()) if path.suffix == ".json" else runpy.run_path(str(path))


def read(name):
    train = photoz.read_catalog(SHARED / f"data/sets/{name}_train.parquet")
    if OPTIONS.validate:
        held_out = np.arange(len(train)) % 4 == 0
        return train[~held_out], train[held_out]
    return train, photoz.read_catalog(SHARED / f"data/sets/{name}_test.parquet")


def train(training, target, **settings):
    return photoz.train(training, replace(target, redshift=None), seed=OPTIONS.seed, **settings)


@cache
def default_run(name):
    training, test = read(name)
    model = train(training, test)
    return model, model.predict(test), test.redshift


def score(pdfs, truth):
    return bench("score.py")["score"](lambda rows, z: pdfs.shapes[rows].pdf(z), truth)


def row(*cells):
    print(
        "|",
        " | ".join(f"{c:.4f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def against(scores, limits):
    """Our figures, each marked if it is over its limit."""
    return [
        f"{scores[name]:.4f}"
        + (f" (over {limits[name]})" if scores[name] > limits.get(name, 9) else "")
        for name in FIGURES
    ]


def best_peers(name):
    peers = {k: v for k, v in bench("baseline.json")[name].items() if not k.startswith("trial")}
    best = [min((scores[figure], peer) for peer, scores in peers.items()) for figure in FIGURES]
    return [f"{value:.4f} {peer}" for value, peer in best]


def sets():
    header("set", "code", *FIGURES)
    for name in OPTIONS.sets:
        limits = {} if OPTIONS.validate else bench("targets.json")["sets"][name]
        row(name, "photoz", *against(score(*default_run(name)[1:]), limits))
        row("", "best peer", *best_peers(name))
        for peer in bench("baseline.json")[name].keys() & {"flexzboost_tuned", "pzflow"}:
            row("", peer, *against(bench("baseline.json")[name][peer], {}))


def classical():
    header("set, with knn, forest and bdt alone", *FIGURES)
    for name in OPTIONS.sets:
        training, test = read(name)
        pdfs = train(training, test, members=CLASSICAL).predict(test)
        peers = {k: float(x.split()[0]) for k, x in zip(FIGURES, best_peers(name), strict=True)}
        row(name, *against(score(pdfs, test.redshift), peers))


def hard_cases():
    """No spectra, or spectra unlike the target. With --validate there is nothing to print."""
    header("case", "code", *FIGURES)
    for name, case in {} if OPTIONS.validate else bench("cases.json").items():
        with tempfile.TemporaryDirectory() as folder:
            bench("cases.py")["write_case"](case, SHARED / "data", Path(folder))
            files = {path.stem: pd.read_parquet(path) for path in Path(folder).iterdir()}
        unit = {"zero_point": 31.4} if files["target"].filter(like="flux").size else {}
        group = {"group": "field"} if "field" in files.get("train", ()) else {}
        options = {"filters": case["filters"], "seed": OPTIONS.seed, **unit, **group}
        pdfs = photoz.train(files.get("train"), files["target"], **options).predict(
            files["target"], **unit
        )
        scores = score(pdfs, files["truth"]["redshift"].to_numpy(float))
        row(name, "photoz", *against(scores, bench("hard_targets.json")[name]))
        for peer, theirs in bench("hard_baseline.json")[name].items():
            if not peer.startswith("trial"):
                row("", peer, *against(theirs, {}))


def survey(name):
    return pd.read_parquet(SHARED / f"data/surveys/{name}.parquet")


def classes():
    sdss, vvds = survey("sdss_classes"), survey("vvds_wide")
    header("tested on", "labels", "log loss", "area under the ROC curve for stars")
    for name, table, tested, filters in [
        ("sdss_classes, odd ids", sdss, sdss["id"] % 2 == 1, "sdss"),
        ("vvds_wide, F22", vvds, vvds["field"] == "F22", "bessell"),
    ]:
        test = photoz.read_catalog(table[tested], class_="class")
        target = table[tested].filter(regex="^(id|mag)")
        for training, labels in [(table[~tested], {"class_": "class"}), (None, {})]:
            model = photoz.train(training, target, filters=filters, seed=OPTIONS.seed, **labels)
            pdfs = model.predict(target)
            shares = np.column_stack([pdfs[f"p_{x}"] for x in ("galaxy", "star", "quasar")])
            known = (test.labels >= 0) & np.isfinite(shares[:, 0])
            loss = -np.log(shares[known, test.labels[known]]).mean()
            area = roc_auc_score(test.labels[known] == 1, shares[known, 1])
            row(name, "the other rows'" if labels else "none", float(loss), float(area))


def masses():
    table = survey("zcosmos")
    training, test = table[table["id"] % 2 == 0], table[table["id"] % 2 == 1]
    test = test[np.isfinite(test["log_mass"])]
    target = test.filter(regex="^(id|mag)")
    pdfs = photoz.train(training, target, quantity="log_mass", seed=OPTIONS.seed).predict(target)
    truth, errors = test["log_mass"], pdfs["log_mass_best"] - test["log_mass"]
    inside = (pdfs["log_mass_lo68"] < truth) & (truth < pdfs["log_mass_hi68"])
    header("zcosmos, even ids to odd", "NMAD, dex", "68% covers")
    row("log_mass", float(1.4826 * (errors - errors.median()).abs().median()), inside.mean())


def no_target():
    training, test = read("des_dr2")
    header("des_dr2", *FIGURES)
    pdfs = photoz.train(training, seed=OPTIONS.seed).predict(test)
    row("trained with no target", *against(score(pdfs, test.redshift), {}))


def weights():
    training, test = read("des_biased")
    found = photoz.reweight(training, test)

    def distance(ours, theirs):
        order = np.argsort(ours)
        cdf = np.searchsorted(np.sort(theirs), ours[order], "right") / len(theirs)
        return float(np.abs(found.values[order].cumsum() / len(ours) - cdf).max())

    header(
        "des_biased", "mean z, less the target's", "KS in z", "worst KS in a band", "effective size"
    )
    offset = float(np.average(training.redshift, weights=found.values) - test.redshift.mean())
    bands = max(map(distance, training.flux.T, test.flux.T))
    row(
        "weighted",
        offset,
        distance(training.redshift, test.redshift),
        bands,
        round(found.effective_size),
    )


def missing_bands():
    training, test = read("des_dr2")
    header("des_dr2, unobserved", "nll", "pit_ks", "nll of a model without the band")
    for at, band in enumerate(test.bands):
        lacking = replace(test, flux=np.where(np.arange(len(test.bands)) == at, np.nan, test.flux))
        ours = score(default_run("des_dr2")[0].predict(lacking), test.redshift)
        others = photoz.read_catalog(training, bands=tuple(b for b in test.bands if b != band))
        theirs = score(train(others, test).predict(test), test.redshift)
        row(band, ours["nll"], ours["pit_ks"], theirs["nll"])


def forecast():
    _, pdfs, truth = default_run("des_biased")
    measured = photoz.evaluate(pdfs, read("des_biased")[1]).metrics["sigma68"]
    header("des_biased", "forecast", "measured")
    row("sigma68", photoz.evaluate(pdfs).metrics["forecast"]["sigma68"], measured)
    edges = [0.2, 0.43, 0.63, 0.9, 1.3]
    found, labels = photoz.nz(pdfs, edges), np.digitize(pdfs["zbest"], edges)
    true = np.array([truth[labels == each].mean() for each in range(1, len(edges))])
    header("mean of n(z) less the truth, over 1 + z", *(f"{a} to {b}" for a, b in pairwise(edges)))
    row("combined", *((found.best.mean - true) / (1 + true)))
    row("stacked", *((found.stacked.mean - true) / (1 + true)))
    row("direct", *((found.direct.mean - true) / (1 + true)))
    row("standard error", *(found.best.mean_error / (1 + true)))


def depth():
    (training, deep), (_, shallow) = read("hsc"), read("hsc_shallow")
    model = train(training, photoz.Catalog.concatenate([deep, shallow]))
    header("one target of two depths", "mean of zmean, less the true mean", "nll")
    for name, half in {"hsc": deep, "hsc_shallow": shallow}.items():
        pdfs = model.predict(half)
        row(
            name,
            float(pdfs["zmean"].mean() - half.redshift.mean()),
            score(pdfs, half.redshift)["nll"],
        )


def calibration():
    header(
        "worst fifth in magnitude or zbest",
        "68% covers",
        "95% covers",
        "mean p_outlier",
        "outliers",
    )
    for name in OPTIONS.sets:
        model, pdfs, truth = default_run(name)
        orders = [np.argsort(pdfs[by]) for by in (f"asinh_mag_{model.reference_band}", "zbest")]
        parts = [part for order in orders for part in np.array_split(order, 5)]
        worst = []
        for level, ideal in {68: 0.6827, 95: 0.95}.items():
            inside = (pdfs[f"zlo{level}"] < truth) & (truth < pdfs[f"zhi{level}"])
            covered = np.array([inside[part].mean() for part in parts])
            worst.append(f"{covered[np.abs(covered - ideal).argmax()]:.3f}")
        outliers = np.abs(pdfs["zbest"] - truth) > 0.15 * (1 + truth)
        row(name, *worst, float(pdfs["p_outlier"].mean()), float(outliers.mean()))


def distilled():
    (model, pdfs, truth), test = default_run("des_dr2"), read("des_dr2")[1]
    header("des_dr2", *FIGURES)
    row("ensemble", *against(score(pdfs, truth), {}))
    fast = model.distil(replace(test, redshift=None))
    row("distilled", *against(score(fast.predict(test), truth), {}))


TABLES = (
    sets,
    calibration,
    classical,
    hard_cases,
    classes,
    masses,
    no_target,
    weights,
    forecast,
    error_bars,
    missing_bands,
    depth,
    distilled,
)

if __name__ == "__main__":
    if not (SHARED / "bench").is_dir():
        raise SystemExit(f"No benchmark sets in {SHARED}: set PHOTOZ_SHARED to their folder.")
    by_name = {table.__name__: table for table in TABLES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=by_name, default=list(by_name))
    parser.add_argument("--sets", nargs="+", default=list(bench("targets.json")["sets"]))
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    OPTIONS = parser.parse_args()
    for name in OPTIONS.tables:
        by_name[name]()
