"""Time photoz beside its peers, and every feature at three sizes. Prints Markdown tables.

Run it on idle cores. Times are wall times, and a command's include its start-up.
"""

import argparse
import contextlib
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import photoz
from photoz.catalog.catalog import ZERO_POINT
from photoz.catalog.source import open_catalog
from photoz.core.threads import thread_count
from photoz.simulation.survey import simulate

SHARED = Path(os.environ.get("PHOTOZ_SHARED", Path(__file__).parents[3] / "shared")).absolute()
PHOTOZ = Path(sys.executable).with_name("photoz")
DES_TRAIN, DES_TEST = (SHARED / f"data/sets/des_dr2_{part}.parquet" for part in ("train", "test"))
THREADS = thread_count()
DECAM = "--filters decam"
MEDIUM_BANDS = (
    427,
    445,
    464,
    484,
    505,
    527,
    550,
    574,
    598,
    624,
    651,
    679,
    709,
    738,
    767,
    797,
    827,
    856,
)
THIRTY_BANDS = [f"ia{x}" for x in MEDIUM_BANDS] + ["rc", "ks", "w1", *"bgvrizyjh"]

# A child's peak memory starts from its parent's, so a small parent runs and measures it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def output_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode == 2:
        raise photoz.InputError(done.stderr)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def measure(*command):
    seconds, peak = map(float, output_of(sys.executable, "-c", MEASURE, *command).split())
    return Cost(seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024))


def run(arguments):
    return measure(PHOTOZ, *arguments.split())


def print_table(heading, rows):
    for row in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(row), "|")
    print(flush=True)


def write_distinct(source, rows, path):
    """Write galaxies drawn from `source`, each flux perturbed by its own error."""
    catalog, rng = photoz.read_catalog(source), np.random.default_rng(0)

    def block(start):
        ids = np.arange(start, min(start + 100_000, rows))
        drawn = catalog[rng.integers(len(catalog), size=len(ids))]
        flux = drawn.flux + drawn.flux_error * rng.standard_normal(drawn.flux.shape, np.float32)
        with np.errstate(all="ignore"):
            magnitudes = np.where(flux > 0, ZERO_POINT - 2.5 * np.log10(flux), 99)
            errors = np.where(flux > 0, 1.0857 * drawn.flux_error / flux, 99)
        columns = {"id": ids, "redshift": drawn.redshift}
        for band, magnitude, error in zip(catalog.bands, magnitudes.T, errors.T, strict=True):
            columns |= {f"mag_{band}": magnitude, f"magerr_{band}": error}
        return pa.table(columns)

    with pq.ParquetWriter(path, block(0).schema, use_dictionary=False) as writer:
        for start in range(0, rows, 100_000):
            writer.write_table(block(start))


def peer(environment, name, rows):
    command = [environment / "bin/python", SHARED / "bench/peers.py", name, DES_TRAIN, DES_TEST]
    printed = output_of(*command, "peer.hdf5", "--zmax", 2, "--rows", rows)
    return json.loads(printed.splitlines()[-1])


def bpz(environment, rows):
    """BPZ's rows a second."""
    filters = ",".join(f"decamDR1-{band}" for band in "grizY")
    command = [environment / "bin/python", SHARED / "bench/bpz_peer.py", DES_TEST, "peer.hdf5"]
    printed = output_of(*command, "--filters", filters, "--zmax", 3, "--rows", rows)
    return json.loads(printed.splitlines()[-1])["rows_per_s"]


def side_by_side(peers, million):
    """Whole commands, trained on real DES galaxies, as ratios to peers and to each other."""
    for rows in (100, 500, million, 10 * million):
        write_distinct(DES_TEST, rows, f"{rows}.parquet")
    costs, ratios = [], []

    def note(what, cost, row_bytes=""):
        costs.append([what, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}", row_bytes])
        return cost

    def predict(model, rows, threads=THREADS):
        cost = run(f"predict {model}.h5 {rows}.parquet -o out.hdf5 --threads {threads}")
        row_bytes = Path("out.hdf5").stat().st_size / rows
        Path("out.hdf5").unlink()
        return note(f"`predict`, {model}, {rows:,} rows, {threads=}", cost, f"{row_bytes:.0f}")

    def compare(what, unit, ours, theirs, target):
        figures = [f"{x:,.{0 if x > 50 else 3}f}" for x in (ours, theirs)]
        ratios.append([f"{what} ({unit})", *figures, f"{ours / theirs:.2f}", target])

    run("train 500.parquet --target 100.parquet -o small.h5")  # compiles the kernels, if need be
    command = "train", DES_TRAIN, "--target", DES_TEST, "-o", "ensemble.h5"
    training = note("`train`", measure(PHOTOZ, *command)).seconds
    note("`distil`", run(f"distil ensemble.h5 {million}.parquet -o distilled.h5"))
    numpy = min(measure(sys.executable, "-c", "import numpy").seconds for _ in range(5))
    usage = min(run("--help").seconds for _ in range(5))
    tiny = min(run(f"predict ensemble.h5 100.parquet -o {i}.hdf5").seconds for i in range(5))
    compare("`--help` against importing numpy", "s", usage, numpy, "at most 3")
    compare("`predict` on 100 rows against importing numpy", "s", tiny, numpy, "at most 15")
    full, full_ten, fast, fast_ten = (
        predict(model, rows)
        for model in ("ensemble", "distilled")
        for rows in (million, 10 * million)
    )
    for model, one, ten in (("ensemble", full, full_ten), ("distilled", fast, fast_ten)):
        what = f"memory, {model}, ten times the rows"
        compare(what, "MB", ten.megabytes, one.megabytes, "at most 1.2")
    alone = note(
        "`train`, no spectra", run(f"train --target {million}.parquet {DECAM} -o atlas.h5")
    )
    atlas, atlas_ten = (predict("atlas", rows) for rows in (million, 10 * million))
    what = "memory, atlas, ten times the rows"
    compare(what, "MB", atlas_ten.megabytes, atlas.megabytes, "at most 1.2")
    alone, atlas_speed = alone.seconds, million / atlas.seconds
    simulate(1, million // 5, filters="suprimecam,vista", bands=THIRTY_BANDS).save(".")
    command = "train --target target.parquet --filters suprimecam,vista -o wide.h5"
    note("`train`, no spectra, 30 bands", run(command))
    Path("target.parquet").rename(f"{million // 5}.parquet")
    predict("wide", million // 5)
    full_speed, fast_speed = million / full.seconds, 10 * million / fast_ten.seconds
    serial_speed = million / predict("ensemble", million, threads=1).seconds
    compare(f"{THREADS} threads against one", "rows/s", full_speed, serial_speed, "1.8 with two")
    serial_speed = 10 * million / predict("ensemble", 10 * million, threads=1).seconds
    long_speed, tenfold = 10 * million / full_ten.seconds, "the same on ten times the rows"
    compare(tenfold, "rows/s", long_speed, serial_speed, "1.8 with two")
    if peers:
        flexzboost, gpz = peer(peers, "flexzboost", million // 20), peer(peers, "gpz", million)
        compare("`train` against FlexZBoost", "s", training, flexzboost["train_s"], "at most 0.6")
        compare("ensemble against FlexZBoost", "rows/s", full_speed, flexzboost["rows_per_s"], "60")
        compare(tenfold, "rows/s", long_speed, flexzboost["rows_per_s"], "60")
        compare("distilled against GPz", "rows/s", fast_speed, gpz["rows_per_s"], "20")
        limit = "at most 0.33"
        compare("`train`, no spectra, against FlexZBoost", "s", alone, flexzboost["train_s"], limit)
        compare("atlas against BPZ", "rows/s", atlas_speed, bpz(peers, million // 20), "100")
    print_table(["what", "ours", "against", "ratio", "target"], ratios)
    print_table(["command", "seconds", "peak MB", "bytes a row"], costs)


def features():
    """Each feature as a library call and as a command, on the files in this folder."""
    train, target = "train.parquet", "target.parquet"

    def load():
        return photoz.load_model("model.h5")

    def pdfs():
        return photoz.read_pdfs("pdfs.hdf5")

    def predict(model, output):
        command = f"predict {model} {target} -o command-{output}"
        return lambda: photoz.predict_files(model, target, output), command

    return {
        "ingest": (
            lambda: open_catalog(target).save("clean.parquet"),
            f"ingest {target} -o clean.parquet",
        ),
        "reweight": (
            lambda: photoz.reweight(photoz.read_catalog(train), photoz.read_catalog(target)),
            f"reweight {train} {target} -o weights.parquet",
        ),
        "train": (
            lambda: photoz.train(train, target).save("model.h5"),
            f"train {train} --target {target} -o model.h5",
        ),
        "distil": (
            lambda: load().distil(target).save("fast.h5"),
            f"distil model.h5 {target} -o fast.h5",
        ),
        "predict to HDF5": predict("model.h5", "pdfs.hdf5"),
        "predict to Parquet": predict("model.h5", "pdfs.parquet"),
        "predict to FITS": predict("model.h5", "pdfs.fits"),
        "predict, distilled": predict("fast.h5", "fast.hdf5"),
        "evaluate": (
            lambda: photoz.evaluate("pdfs.hdf5", target).save("report"),
            f"evaluate pdfs.hdf5 --truth {target} -o report",
        ),
        "nz": (
            lambda: photoz.nz("pdfs.hdf5", bins=2).save("nz.fits"),
            "nz pdfs.hdf5 --bins 2 -o nz.fits",
        ),
        "PDFs.summary": (lambda: pdfs().summary(), None),
        "PDFs.pdf, 100 points": (lambda: pdfs().pdf(np.linspace(0, 2, 100)), None),
        "PDFs.cdf, 100 points": (lambda: pdfs().cdf(np.linspace(0, 2, 100)), None),
        "PDFs.quantile": (lambda: pdfs().quantile([0.05, 0.95]), None),
        "PDFs.sample, 10": (lambda: pdfs().sample(10), None),
        "PDFs.lookup, 100 ids": (lambda: pdfs().lookup(pdfs()[-100:]["id"]).load(), None),
        "PDFs.to_table": (lambda: pdfs().to_table(), None),
    }


def wide(bands, sizes, complete):
    """Seconds for every feature. There is one training galaxy for ten of the target."""
    cells = defaultdict(list)
    for rows in sizes:
        first = rows == sizes[0]
        simulate(max(rows // 10, 200), rows, bands=bands).save(".")
        for name, (call, command) in features().items():
            library = complete or name not in ("train", "distil")
            shell = command and (complete or first or name != "distil")
            cells[name] += [
                seconds_for(call, warm_up=first) if library else "",
                seconds_for(partial(run, command)) if shell else "",
            ]
    heading = [f"{way}, {rows:,} rows" for rows in sizes for way in ("library", "command")]
    print_table([f"seconds, {bands} bands", *heading], [[name, *x] for name, x in cells.items()])


def seconds_for(function, warm_up=False):
    """The time of a call, after a first one that imports its libraries if `warm_up`."""
    try:
        if warm_up:
            function()
        start = time.perf_counter()
        cost = function()
    except photoz.InputError as error:
        print(error, file=sys.stderr)
        return "refused"
    return f"{cost.seconds if isinstance(cost, Cost) else time.perf_counter() - start:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", choices=["ratios", "wide"], help="print only these tables")
    add("--peers", type=Path, help="a virtual environment with RAIL's estimators, to time them")
    add("--rows", type=int, default=1_000_000, help="target rows for the ratios")
    add("--sizes", type=int, nargs="+", default=[100, 20_000, 200_000], help="for the wide table")
    add("--bands", type=int, nargs="+", default=[5, 9], choices=[5, 9], help="for the wide table")
    add("--complete", action="store_true", help="fill the slow cells of train and distil too")
    given = parser.parse_args()
    logging.getLogger("photoz").setLevel(logging.ERROR)
    peers = given.peers and given.peers.absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if given.only != "wide":
            if DES_TRAIN.exists():
                side_by_side(peers, given.rows)
            else:
                print(f"No ratios, as there is no {DES_TRAIN}: set PHOTOZ_SHARED.\n")
        if given.only != "ratios":
            for bands in given.bands:
                wide(bands, given.sizes, given.complete)


if __name__ == "__main__":
    main()
