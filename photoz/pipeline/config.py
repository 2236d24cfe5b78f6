"""The TOML file that describes a whole run. Its keys are the command line's options."""

import tomllib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from photoz.core.errors import InputError, flag
from photoz.core.files import PathLike, anchored
from photoz.core.progress import log
from photoz.interface.option_groups import (
    Group,
    Options,
    option,
    resolve,
    spellings,
    unknown_option,
)
from photoz.interface.options import (
    NzOptions,
    OutputOptions,
    ReadOptions,
    ReportOptions,
    SchedulerOptions,
    ShardOptions,
    SimulateOptions,
    ThreadOptions,
    TrainOptions,
)
from photoz.interface.steps import READING_BOTH, without_training_set

FORMAT_VERSION = 1

_ONE_LINE = r"\A[^\x00-\x1f]+\Z"


@dataclass(frozen=True)
class RunOptions(Options):
    """A run's files, and whether it distils."""

    format_version: int = option(FORMAT_VERSION, "The version of this file's format.")
    train: tuple[str, ...] = option(
        (), "Any galaxies with spectra: files, folders or globs.", whole=True
    )
    target: tuple[str, ...] = option(
        (), "The galaxies to predict: files, folders or globs.", whole=True
    )
    truth: tuple[str, ...] = option((), "True redshifts of the target, to score with.", whole=True)
    model: str | None = option(None, "A model file to use instead of training.")
    output: str = option("output", "The folder for all results.")
    pdfs: str | None = option(
        None,
        "The PDFs' name in it: pdfs.hdf5, or with per_tile the folder pdfs.",
        pattern=r"^\w[^/\\]*$",
    )
    distil: bool | Literal["auto"] = option(
        "auto", "Use a distilled model: true, false, or 'auto' for a large target."
    )

    def check(self) -> None:
        """Raise InputError if the PDFs would take the place of another stage's output."""
        if self.pdfs in ("nz.fits", "report", "jobs", "catalogs"):
            raise InputError(f"--pdfs is {self.pdfs}, which another stage writes: rename it.")


@dataclass(frozen=True)
class SlurmOptions(Options):
    """What each batch job asks for."""

    jobs: int = option(16, "The most jobs that predict at once.", within=(1, 1000))
    cpus: int = option(4, "Cores for each job.", within=(1, 10_000))
    memory: str = option("8G", "Memory for each job, such as 500M or 8G.", pattern=r"\A\d+[MGT]\Z")
    time: str = option("02:00:00", "Time limit: [D-]HH:MM:SS.", pattern=r"\A(\d+-)?\d+:\d\d:\d\d\Z")
    account: str | None = option(None, "The account to charge, on one line.", pattern=_ONE_LINE)
    partition: str | None = option(None, "The partition to run in, on one line.", pattern=_ONE_LINE)
    options: tuple[str, ...] = option(
        (), "Further #SBATCH lines, such as '--qos=debug'.", pattern=_ONE_LINE, whole=True
    )
    setup: tuple[str, ...] = option(
        (), "Shell lines to run first, such as 'module load X'.", whole=True
    )

    @property
    def seconds(self) -> int:
        """The time limit in seconds."""
        parts = reversed(self.time.replace("-", ":").split(":"))
        return sum(
            int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False)
        )


@dataclass(frozen=True)
class DaskOptions(SchedulerOptions):
    """Predict on Dask workers: a running scheduler's, or else ones started as SLURM jobs."""

    interface: str = option(
        "lo", "The network that those jobs use, such as ib0.", pattern=r"\A[\w.:-]+\Z"
    )


TOP_LEVEL = (
    *map(Group, (RunOptions, OutputOptions, ThreadOptions, TrainOptions, ShardOptions)),
    *READING_BOTH,
    Group(ReadOptions, "truth_", "reading the truth"),
)
SECTIONS: dict[str, type[Options]] = {
    "simulate": SimulateOptions,
    "report": ReportOptions,
    "nz": NzOptions,
    "slurm": SlurmOptions,
    "dask": DaskOptions,
}


Section = TypeVar("Section", bound=Options)


@dataclass(frozen=True)
class Config:
    """A whole run.

    Attributes:
        path: Its file.
        values: Its keys, checked, with those of a section as `nz.edges`, and with every catalogue
            and file that a reading option names made absolute.
        sections: The names of the sections that it has.
    """

    path: Path
    values: dict[str, Any]
    sections: tuple[str, ...]

    def pick(self, kind: type[Section], prefix: str = "") -> Section:
        """One group of its options."""
        return kind.pick(self.values, prefix)

    @cached_property
    def files(self) -> RunOptions:
        """Its inputs and outputs."""
        return self.pick(RunOptions)

    @property
    def slurm(self) -> SlurmOptions:
        """What each batch job asks for."""
        return self.pick(SlurmOptions, "slurm.")

    @property
    def overwrite(self) -> bool:
        """Whether outputs may replace files that are not our own of the same kind."""
        return self.pick(OutputOptions).overwrite

    @property
    def output(self) -> Path:
        """The folder for all results."""
        return self._beside(self.files.output)

    @property
    def model_file(self) -> Path:
        """The model that was named or is to be trained. A distilled copy of it may predict."""
        return self._beside(self.files.model) if self.files.model else self.output / "model.h5"

    @property
    def pdf_output(self) -> Path:
        """The PDF file, or the folder of tiles."""
        usual = "pdfs" if self.pick(ShardOptions).per_tile else "pdfs.hdf5"
        return self.output / (self.files.pdfs or usual)

    @property
    def jobs_folder(self) -> Path:
        """Where job scripts and their logs go."""
        return self.output / "jobs"

    def stamp(self, stage: str) -> Path:
        """The file that records a stage's last run."""
        return self.output / ".stages" / f"{stage}.json"

    def _beside(self, path: str) -> Path:
        return (self.path.parent / Path(path).expanduser()).resolve()


def load_config(path: PathLike) -> Config:
    """Read and check a config.

    Args:
        path: A TOML file. The paths in it are taken from its own folder.

    Returns:
        The run that it describes. No catalogue is opened.

    Raises:
        InputError: If it cannot be read, or a key is unknown or has a bad value. The message names
            the file and the key.
    """
    path = Path(path).parent.resolve() / Path(path).name
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. `photoz init` writes one."
        ) from error
    except ValueError as error:
        raise InputError(f"{path} is not a TOML config: {error}. Mend it there.") from error
    if tables.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {tables['format_version']!r}, and this photoz reads "
            f"{FORMAT_VERSION}: upgrade photoz."
        )
    sections = {name: tables.pop(name) for name in SECTIONS if isinstance(tables.get(name), dict)}
    given = tables | {f"{name}.{key}": x for name in sections for key, x in sections[name].items()}
    try:
        if not given.keys() & {"train", "model"} and "simulate" not in sections:
            given = without_training_set(given)
        config = Config(path, _checked(given, path.parent), tuple(sections))
        _check_inputs(config)
    except InputError as error:
        raise InputError(f"{path}: {error.args[0]}") from error
    if "simulate" not in sections:
        return config
    train, target = ([str(config.output / f"catalogs/{x}.parquet")] for x in ("train", "target"))
    files = {"train": train, "target": target, "truth": target}
    filters = (
        {"filters": config.values["simulate.filters"]}
        if "simulate.filters" in config.values
        else {}
    )
    return replace(config, values=filters | config.values | files)


def _checked(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The keys that differ from their defaults, in their types, with paths taken from `folder`."""
    groups = [*TOP_LEVEL, *(Group(kind, f"{name}.") for name, kind in SECTIONS.items())]
    known = spellings(groups).keys() - {"keep"}  # nothing is carried from the training set
    for key in given.keys() - known:
        if (name := key.rpartition(".")[2]) in known:
            raise InputError(f"Unknown option {flag(key)}: put {name} above the first [section].")
        raise unknown_option(key, sorted(known))
    given = resolve(given, groups)
    values: dict[str, Any] = {}
    for kind, prefix, *_ in groups:
        values |= kind.pick(given, prefix).with_paths(lambda x: anchored(x, folder)).changed(prefix)
    for name in values.keys() & {"train", "target", "truth"}:
        values[name] = [str(anchored(each, folder)) for each in values[name]]
    return values


def _check_inputs(config: Config) -> None:
    """Raise InputError unless the config names one target, and at most one source of a model."""
    files, simulates = config.files, "simulate" in config.sections
    if simulates and (files.train or files.target or files.truth):
        raise InputError("give [simulate], or train, target and truth, but not both.")
    if not (simulates or files.target):
        raise InputError('no target is named: add a line such as target = "survey.parquet".')
    if files.train and files.model:
        raise InputError('give either train = "spectra.fits" or model = "model.h5", not both.')
    if files.model and (unused := config.pick(ReadOptions).changed()):
        log.warning(
            "%s describes a training set, so with `model` it does nothing. For the target, write "
            "`target_%s`.", f"`{min(unused)}` in {config.path.name}", min(unused)
        )  # fmt: skip
    if "nz" in config.sections and not config.values.keys() & {"nz.edges", "nz.bins", "nz.bin_on"}:
        raise InputError("[nz] needs either edges or bins, or bin_on.")
