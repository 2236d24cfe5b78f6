"""Whether the errors of n(z), and the forecast, hold on the hard cases of bench/cases.json.

    python tests/benchmarks/error_bars.py [--seeds 0 1] [--keep FOLDER]

Each case is trained with default settings on a target whose redshifts it never sees. The means of
the bins with 100 galaxies or more, and the forecast, are then compared with those redshifts.
"""

import argparse
import json
import logging
import os
import runpy
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import photoz

SHARED = Path(os.environ.get("PHOTOZ_SHARED", Path(__file__).parents[3] / "shared"))
EDGES = [0.2, 0.43, 0.63, 0.9, 1.3]
LEAST_GALAXIES = 100


def predicted(name, case, folder, seed):
    """The PDF file of one case, which is made unless the folder has it, and the true redshifts."""
    pdfs, truth = folder / f"pdfs-{seed}.hdf5", folder / "truth.parquet"
    if not pdfs.exists():
        runpy.run_path(str(SHARED / "bench/cases.py"))["write_case"](case, SHARED / "data", folder)
        spectra = folder / "train.parquet" if "train" in case else None
        unit = {"zero_point": 31.4} if name == "none_jwst" else {}
        group = {"group": "field"} if name.startswith("field") else {}
        target, filters = folder / "target.parquet", case["filters"]
        model = photoz.train(spectra, target, filters=filters, seed=seed, **unit, **group)
        model.save(folder / f"model-{seed}.h5")
        model.predict(target, **unit).save(pdfs)
    return photoz.read_pdfs(pdfs), pd.read_parquet(truth)


def measured(pdfs, truth):
    """Each bin's offset and error over 1 + z, NaN if it is too small; and the report's figures."""
    metrics = photoz.evaluate(pdfs, truth, edges=EDGES).metrics
    bins = {name: np.array(x) for name, x in metrics["tomography"].items() if name != "budget"}
    scale = np.where(bins["count"] >= LEAST_GALAXIES, 1 + bins["true_mean"], np.nan)
    return (bins["mean"] - bins["true_mean"]) / scale, bins["mean_error"] / scale, metrics


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def error_bars(seeds=(0,), keep=None):
    """Print a row for each case, and then the figures over those with spectra and those without."""
    cases = json.loads((SHARED / "bench/cases.json").read_text())
    print()
    row(
        "case",
        *(f"bin {n}" for n in range(1, len(EDGES))),
        "σ68",
        "forecast",
        "outliers",
        "forecast",
    )
    row(*["---"] * (len(EDGES) + 4))
    found = {"with spectra": [], "with none": []}
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in cases.items():
            folder = Path(keep or scratch, name)
            runs = [measured(*predicted(name, case, folder, seed)) for seed in seeds]
            offsets, errors, metrics = runs[0]
            changes = np.fmax.reduce([np.abs(each[1] / errors - 1) for each in runs])
            found["with spectra" if "train" in case else "with none"].append(
                np.array([offsets, errors, changes])[:, np.isfinite(offsets)]
            )
            pairs, both = (
                zip(1000 * offsets, 1000 * errors, strict=True),
                (metrics, metrics["forecast"]),
            )
            row(
                f"`{name}`",
                *(f"{x:+.0f} ± {error:.0f}" if np.isfinite(x) else "" for x, error in pairs),
                *(f"{each['sigma68']:.4f}" for each in both),
                *(f"{each['outlier_fraction']:.1%}" for each in both),
            )
    print()
    row(
        "cases",
        "bins",
        "rms offset",
        "median error",
        "rms pull",
        "worst pull",
        "worst change by seed",
    )
    row(*["---"] * 7)
    for title, parts in found.items():
        offsets, errors, changes = np.hstack(parts)
        pulls = np.abs(offsets / errors)
        sizes = f"{np.mean(offsets**2) ** 0.5:.4f}", f"{np.median(errors):.4f}"
        seed = f"{changes.max():.0%}" if len(seeds) > 1 else ""
        row(
            title,
            str(len(pulls)),
            *sizes,
            f"{np.mean(pulls**2) ** 0.5:.2f}",
            f"{pulls.max():.1f}",
            seed,
        )


if __name__ == "__main__":
    if not (SHARED / "bench").is_dir():
        raise SystemExit(f"No benchmark sets in {SHARED}: set PHOTOZ_SHARED to their folder.")
    logging.getLogger("photoz").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--keep", help="a folder in which to keep the models, and to find them")
    error_bars(**vars(parser.parse_args()))
