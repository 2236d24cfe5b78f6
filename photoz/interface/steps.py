"""Each step's inputs, options, output and function.

A step's command, its stage in a config and its function's keywords all come from here. To add an
option, declare it in `options.py`; the function then finds it with `Options.pick`.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, NamedTuple, TypeVar, cast

from photoz.interface.option_groups import Group, resolve, spellings
from photoz.interface.options import (
    NzOptions,
    OutputOptions,
    ReadOptions,
    ReportOptions,
    SchedulerOptions,
    SeedOptions,
    ShardOptions,
    ShareOptions,
    SimulateOptions,
    ThreadOptions,
    TrainOptions,
)
from photoz.outputs import kinds

Function = TypeVar("Function", bound=Callable[..., Any])

A_CATALOG = "a file, a folder, a glob in quotes, a list file or a HATS catalogue"


class Input(NamedTuple):
    """Files that a step reads.

    Attributes:
        name: The parameter of the step's function that takes them.
        holds: What is in them.
        usage: How the command takes them: "NAME" by position, "--name NAME" after a flag, with
            "..." at the end if there may be several, and in brackets if it may be left out.
        description: One line of help.
        prefix: For a catalogue, the prefix of the options by which it is read.
    """

    name: str
    holds: Literal["catalog", "model", "pdfs", "config", "any"]
    usage: str
    description: str
    prefix: str = ""


class Output(NamedTuple):
    """What a step writes: the name that its usage shows, one line of help, and its kind.

    The kind says what may be replaced. It is None if the step's function checks that itself.
    """

    usage: str
    description: str
    kind: kinds.Kind | None = None
    required: bool = True
    default: str | None = None


@dataclass(frozen=True)
class Step:
    """One thing that photoz does.

    `function`, as "module:name", takes the inputs and options as keywords. If there is an
    output, it either takes `output` too and writes that itself, or returns a result with the
    methods `save(path, overwrite=...)` and `describe()`.
    """

    name: str
    summary: str
    example: str
    function: str
    inputs: tuple[Input, ...]
    output: Output | None
    options: tuple[Group, ...]

    @property
    def flags(self) -> tuple[Group, ...]:
        """The command's options: the function's, and `--overwrite` for the saving of its result."""
        return (OVERWRITE, *self.options) if self.output and self.output.kind else self.options


def takes(*groups: Group) -> Callable[[Function], Function]:
    """Give a function of `**options` the keywords of these groups.

    A misspelt keyword is then refused before any work, `help` and tab completion list the right
    ones, and everything that the function does obeys `threads`.
    """

    def decorate(function: Function) -> Function:
        own = inspect.signature(function)
        named = {name: each for name, each in own.parameters.items() if name != "options"}

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            from photoz.core.threads import limit_threads

            inputs = {name: keywords.pop(name) for name in named if name in keywords}
            options = resolve(keywords, groups)
            given = own.bind(*arguments, **inputs).arguments | options
            with limit_threads(ThreadOptions.pick(given).threads):
                return function(*arguments, **inputs, **options)

        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [
            inspect.Parameter(group.prefix + name, keyword, default=each.default)
            for group in groups
            for name, each in group.kind.declared().items()
            if group.prefix + name not in named
        ]
        checked.__signature__ = own.replace(parameters=[*named.values(), *added])  # type: ignore[attr-defined]
        return cast(Function, checked)

    return decorate


THREADS = Group(ThreadOptions)
OVERWRITE = Group(OutputOptions)
READING = Group(ReadOptions, title="reading the catalogue", twin="target_")
READING_BOTH = (
    Group(ReadOptions, title="reading the training set"),
    Group(ReadOptions, "target_", "reading the target"),
)


def without_training_set(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options in which each plain reading option has become its `target_` twin.

    Raises:
        InputError: If one is given under both names.
    """
    group = Group(ReadOptions, "target_", twin="")
    reading = {name: x for name, x in options.items() if name in spellings([group])}
    return {name: x for name, x in options.items() if name not in reading} | resolve(
        reading, [group]
    )


_MODEL = Input("model", "model", "MODEL", "A model file.")
_PDFS = (
    Input("pdfs", "pdfs", "PDFS...", "A PDF file, several, or a folder of tiles."),
    Input("model", "model", "--model MODEL", "The model, if it has moved since the prediction."),
)

SIMULATE = Step(
    "simulate",
    "Simulate a training set and a target.",
    "-o example --target 100000",
    "photoz.simulation.survey:simulate",
    (),
    Output("DIR", "The folder for train.parquet and target.parquet.", kinds.SIMULATION),
    (Group(SimulateOptions), THREADS),
)
INGEST = Step(
    "ingest",
    "Say how a catalogue is read.",
    "gold.fits -o clean.parquet",
    "photoz.catalog.source:ingest",
    (Input("source", "catalog", "CATALOG...", f"The galaxies: {A_CATALOG}."),),
    Output(
        "CLEAN.parquet", "Also write it with standard names and units.", kinds.CLEAN, required=False
    ),
    (READING, THREADS),
)
REWEIGHT = Step(
    "reweight",
    "Weight a training set to match a target.",
    "spectra.fits survey.parquet -o weights.parquet",
    "photoz.training.reweighting:reweight",
    (
        Input("train", "catalog", "TRAIN", "The galaxies with spectra."),
        Input("target", "catalog", "TARGET...", f"The galaxies to match: {A_CATALOG}.", "target_"),
    ),
    Output(
        "WEIGHTS.parquet", "The file of ids and weights, which have a mean of 1.", kinds.WEIGHTS
    ),
    (Group(SeedOptions), THREADS, *READING_BOTH),
)
TRAIN = Step(
    "train",
    "Train a model, with spectra or without.",
    "spectra.fits --target survey.parquet -o model.h5",
    "photoz.training.train:train",
    (
        Input("catalog", "catalog", "[TRAIN...]", "The galaxies with spectra, if there are any."),
        Input(
            "target",
            "catalog",
            "--target TARGET",
            f"The galaxies that the model is for: {A_CATALOG}.",
            "target_",
        ),
    ),
    Output("MODEL.h5", "The model file to write.", kinds.MODEL),
    (Group(TrainOptions), THREADS, *READING_BOTH),
)
DISTIL = Step(
    "distil",
    "Make a fast copy of a model for a large target.",
    "model.h5 tiles/ -o fast.h5",
    "photoz.model.model:distil_file",
    (
        _MODEL,
        Input("target", "catalog", "TARGET...", f"The galaxies to be predicted: {A_CATALOG}."),
    ),
    Output("FAST.h5", "The model file to write.", kinds.MODEL),
    (Group(SeedOptions), THREADS, READING),
)
PREDICT = Step(
    "predict",
    "Predict PDFs. Run again after a kill, it resumes.",
    "model.h5 'tiles/*.fits' --keep MAG_I -o pdfs.hdf5",
    "photoz.pipeline.prediction:predict_files",
    (_MODEL, Input("catalog", "catalog", "CATALOG...", f"The galaxies: {A_CATALOG}.")),
    Output("PDFS.hdf5", "The file to write: .hdf5, .parquet or .fits."),
    (
        OVERWRITE,
        THREADS,
        Group(ShardOptions),
        Group(ShareOptions),
        Group(SchedulerOptions),
        READING,
    ),
)
EVALUATE = Step(
    "evaluate",
    "Write a report on how far to trust the PDFs.",
    "pdfs.hdf5 --truth spectra.fits -o report",
    "photoz.evaluation.evaluate:evaluate",
    (
        *_PDFS,
        Input(
            "truth",
            "catalog",
            "--truth CATALOG",
            "True redshifts or classes, joined by id. Without them, the report is a forecast.",
            "truth_",
        ),
        Input("compare", "pdfs", "--compare PDFS...", "Other PDF files of the same galaxies."),
    ),
    Output("DIR", "The folder for metrics.json, report.html and the figures.", kinds.REPORT),
    (Group(ReportOptions), THREADS, Group(ReadOptions, "truth_", "reading the truth", twin="")),
)
NZ = Step(
    "nz",
    "Estimate n(z) in tomographic bins.",
    "pdfs.hdf5 --edges 0.2,0.43,0.63,0.9,1.3 -o nz.fits",
    "photoz.evaluation.tomography.estimation:nz",
    (
        *_PDFS,
        Input(
            "truth", "catalog", "--truth CATALOG", "True redshifts to test each bin on.", "truth_"
        ),
    ),
    Output("NZ.fits", "The file to write: .fits, as DES lays it out, or .sacc.", kinds.NZ),
    (Group(NzOptions), THREADS, Group(ReadOptions, "truth_", "reading the truth")),
)

STEPS = SIMULATE, INGEST, REWEIGHT, TRAIN, DISTIL, PREDICT, EVALUATE, NZ
