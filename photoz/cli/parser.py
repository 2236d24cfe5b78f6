"""The commands and their arguments. Nothing heavy is imported, so that --help is instant."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from photoz.cli.options import add_options, add_read_options, add_target_options, share
from photoz.ensemble.settings import TrainSettings
from photoz.pipeline.settings import (
    NzSettings,
    PredictSettings,
    ReportSettings,
    Selection,
    SimulateSettings,
)
from photoz.version import __version__

EXAMPLE = """example:
  photoz train spectra.fits --target survey.parquet -o model.h5
  photoz predict model.h5 survey.parquet -o pdfs.hdf5
  photoz evaluate pdfs.hdf5 -o report

`photoz COMMAND --help` describes each command."""
CATALOG = "a file, a folder, a glob in quotes, a list file or a HATS catalogue"
QUIET = "Print only warnings and errors."
SHARD = "Predict only share I of N, for `photoz merge` to join. I counts from 1 or from 0."


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"photoz: error: {message}. See `{self.prog} --help`.\n")

    def add_path(self, name: str, description: str, **settings: Any) -> None:
        self.add_argument(name, metavar=name.strip("-").upper(), help=description, **settings)

    def add_output(self, metavar: str, description: str, **settings: Any) -> None:
        settings = settings or {"required": True}
        self.add_argument(
            "-o", "--output", type=Path, metavar=metavar, help=description, **settings
        )

    def add_threads(self) -> None:
        description = "Threads to use. Default: the batch job's cores, or else the machine's."
        self.add_argument("--threads", type=int, metavar="N", help=description)

    def add_flag(self, name: str, description: str) -> None:
        self.add_argument(name, action="store_true", help=description)


def build_parser() -> Parser:
    parser = Parser(
        prog="photoz",
        description="Photometric redshifts with calibrated PDFs, from a catalogue to a report.",
        epilog=EXAMPLE,
    )
    parser.add_argument("--version", action="version", version=f"photoz {__version__}")
    parser.add_argument("-q", "--quiet", action="store_true", help=QUIET)
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )

    def add(name: str, usage: str, summary: str, example: str) -> Parser:
        command = commands.add_parser(
            name,
            prog=f"photoz {name}",
            usage=f"%(prog)s {usage} [options]",
            help=summary,
            description=summary,
            epilog=f"example:\n  photoz {name} {example}",
        )
        command.add_argument(
            "-q", "--quiet", action="store_true", default=argparse.SUPPRESS, help=QUIET
        )
        return command

    _add_whole_runs(add)
    _add_catalogs(add)
    _add_models(add)
    _add_results(add)
    _add_clusters(add)
    return parser


Add = Callable[[str, str, str, str], Parser]


def _add_whole_runs(add: Add) -> None:
    init = add(
        "init",
        "TRAIN TARGET",
        "Write a commented config for your files.",
        "spectra.fits survey.parquet",
    )
    init.add_path("train", "The galaxies with spectra.")
    init.add_path("target", f"The galaxies to predict: {CATALOG}.")
    init.add_output(
        "CONFIG.toml",
        "The config to write. Default: photoz.toml.",
        default=Path("photoz.toml"),
    )
    init.add_flag("--force", "Replace the config if it exists.")
    add_read_options(init, "the training set")
    add_target_options(init)

    run = add("run", "CONFIG", "Run every stage of a config that is out of date.", "photoz.toml")
    run.add_path("config", "A TOML file, such as `photoz init` writes.")
    part = run.add_mutually_exclusive_group()
    part.add_argument("--train-only", action="store_true", help="Stop once the model is ready.")
    part.add_argument("--shard", type=share, metavar="I/N", help=SHARD)
    run.add_threads()


def _add_catalogs(add: Add) -> None:
    simulate = add(
        "simulate", "-o DIR", "Simulate a training set and a target.", "-o example --target 100000"
    )
    simulate.add_output("DIR", "The folder for train.parquet and target.parquet.")
    add_options(simulate, SimulateSettings)

    ingest = add(
        "ingest", "CATALOG...", "Say how a catalogue is read.", "gold.fits -o clean.parquet"
    )
    ingest.add_path("catalog", f"The galaxies: {CATALOG}.", nargs="+")
    ingest.add_output("CLEAN.parquet", "Also write it with standard names and units.", default=None)
    add_read_options(ingest, "the catalogue")

    reweight = add(
        "reweight",
        "TRAIN TARGET -o WEIGHTS.parquet",
        "Weight a training set to match a target.",
        "spectra.fits survey.parquet -o weights.parquet",
    )
    reweight.add_path("train", "The galaxies with spectra.")
    reweight.add_path("target", f"The galaxies to match: {CATALOG}.", nargs="+")
    reweight.add_output("WEIGHTS.parquet", "The file of ids and weights, which have a mean of 1.")
    _add_seed(reweight)
    reweight.add_threads()
    add_read_options(reweight, "the training set")
    add_target_options(reweight)


def _add_models(add: Add) -> None:
    train = add(
        "train",
        "TRAIN [--target TARGET] -o MODEL.h5",
        "Train a model.",
        "spectra.fits --target survey.parquet -o model.h5",
    )
    train.add_path("train", "The galaxies with spectra.")
    train.add_path("--target", f"The galaxies that the model is for: {CATALOG}.")
    train.add_output("MODEL.h5", "The model file to write.")
    add_options(train, TrainSettings)
    train.add_threads()
    add_read_options(train, "the training set")
    add_target_options(train)

    distil = add(
        "distil",
        "MODEL TARGET -o FAST.h5",
        "Make a fast copy of a model for a large target.",
        "model.h5 tiles/ -o fast.h5",
    )
    distil.add_path("model", "A model file.")
    distil.add_path("target", f"The galaxies that the copy is for: {CATALOG}.", nargs="+")
    distil.add_output("FAST.h5", "The model file to write.")
    _add_seed(distil)
    distil.add_threads()
    add_read_options(distil, "the target")

    predict = add(
        "predict",
        "MODEL CATALOG... -o PDFS.hdf5",
        "Predict PDFs. Run again after a kill, it resumes.",
        "model.h5 'tiles/*.fits' --keep RA,DEC -o pdfs.hdf5",
    )
    predict.add_path("model", "A model file.")
    predict.add_path("catalog", f"The galaxies: {CATALOG}.", nargs="+")
    predict.add_output("PDFS.hdf5", "The file to write: .hdf5, .parquet or .fits.")
    predict.add_threads()
    add_options(predict, PredictSettings)
    part = predict.add_mutually_exclusive_group()
    part.add_argument("--shard", type=share, metavar="I/N", help=SHARD)
    part.add_argument(
        "--scheduler", metavar="ADDRESS", help="Predict on this Dask scheduler's workers."
    )
    add_read_options(predict, "the catalogue")


def _add_results(add: Add) -> None:
    evaluate = add(
        "evaluate",
        "PDFS [--truth CATALOG] -o DIR",
        "Write a report on how far to trust the PDFs.",
        "pdfs.hdf5 --truth spectra.fits -o report",
    )
    _add_pdfs(evaluate)
    evaluate.add_path("--truth", "True redshifts, joined by id. Without them, it forecasts.")
    evaluate.add_output("DIR", "The folder for metrics.json, report.html and the figures.")
    evaluate.add_argument(
        "--compare",
        nargs="+",
        default=[],
        metavar="PDFS",
        help="Other PDF files to score beside it.",
    )
    add_options(evaluate, ReportSettings)
    add_options(evaluate, Selection, "pdf_")
    add_read_options(evaluate, "the truth (without one, --weight and --cut are of the PDF file)")

    nz = add(
        "nz",
        "PDFS --edges Z,Z,... -o NZ.fits",
        "Estimate n(z) in tomographic bins.",
        "pdfs.hdf5 --edges 0.2,0.43,0.63,0.9,1.3 -o nz.fits",
    )
    _add_pdfs(nz)
    nz.add_output("NZ.fits", "The file to write, in the layout that CosmoSIS reads.")
    add_options(nz, NzSettings)

    info = add("info", "FILE", "Describe a model or a PDF file.", "model.h5")
    info.add_path("file", "A model, a PDF file or a folder of tiles.", type=Path)


def _add_clusters(add: Add) -> None:
    submit = add(
        "submit",
        "CONFIG",
        "Submit what is missing of a run as SLURM jobs.",
        "photoz.toml --dry-run",
    )
    submit.add_path("config", "A TOML file, with the jobs' needs under [slurm].")
    submit.add_flag("--dry-run", "Write the job scripts, and submit nothing.")

    status = add(
        "status", "RUN", "Show the done, running and failed parts of a run.", "photoz.toml"
    )
    status.add_path("run", "A config, or the output named to `photoz predict`.", type=Path)

    merge = add("merge", "RUN", "Check and join the shards that --shard made.", "pdfs.hdf5")
    merge.add_path(
        "run",
        "The output named to `photoz predict`; or a config, to also finish its run.",
        type=Path,
    )
    merge.add_threads()


def _add_seed(command: Parser) -> None:
    command.add_argument("--seed", type=int, default=0, metavar="N", help="The random seed.")


def _add_pdfs(command: Parser) -> None:
    command.add_path("pdfs", "A PDF file, several, or a folder of tiles.", nargs="+")
    command.add_path("--model", "The model file, if it has moved since the prediction.")
    command.add_threads()
