"""The stages of a config: which step each one is, with what inputs, options and output."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from photoz.catalog.paths import catalog_files, list_files
from photoz.catalog.source import Source, open_catalog
from photoz.core.errors import InputError
from photoz.core.progress import log
from photoz.interface.options import (
    NzOptions,
    ReadOptions,
    ReportOptions,
    ShardOptions,
    SimulateOptions,
    TrainOptions,
)
from photoz.interface.steps import DISTIL, EVALUATE, NZ, PREDICT, SIMULATE, TRAIN, Step
from photoz.model.model import load_model
from photoz.outputs import kinds
from photoz.outputs.saving import check_output, check_replaceable
from photoz.pdfs.formats.choice import SUFFIXES
from photoz.pipeline.config import Config
from photoz.pipeline.perform import perform
from photoz.pipeline.prediction import predict_all
from photoz.pipeline.shards.job import Job, check_prediction_output, pdf_suffix, prepare_job
from photoz.pipeline.shards.tile_names import usual_names
from photoz.pipeline.stamps import recorded

# Distilling takes about 20 s on two cores, and saves over 4 microseconds a row.
ROWS_THAT_REPAY_DISTILLING = 5_000_000


class Stage(NamedTuple):
    """A step as a config calls it.

    Attributes:
        step: What is done.
        arguments: Its inputs, and those of its options that are not at their defaults.
        output: The file or folder that it writes.
    """

    step: Step
    arguments: dict[str, Any]
    output: Path


class Made(NamedTuple):
    """A stage's outputs, and the damaged tiles that it did without."""

    outputs: Iterable[Path]
    skipped: Iterable[Any] = ()


def stages_of(config: Config) -> dict[str, Stage]:
    """The stages that a config asks for, in order.

    Which model predicts depends on what `distil` last did, so ask again after running that.
    """
    files, folder, settings = config.files, config.output, config.pick(TrainOptions)
    target = config.pick(ReadOptions, "target_")
    sampling = replace(target, keep=())  # columns that are only carried through change no model
    distilled = recorded(config.stamp("distil"), "outputs") if files.distil else []
    model = distilled[0] if distilled else config.model_file
    pdfs = _own_tiles(config) or config.pdf_output
    # A weight that is named for the target holds also for its report and its n(z).
    results: dict[str, Any] = {"pdfs": pdfs, "model": model, "weight": target.weight and "weight"}

    stages = {}
    if "simulate" in config.sections:
        size = config.pick(SimulateOptions, "simulate.").changed()
        stages["simulate"] = Stage(SIMULATE, size, folder / "catalogs")
    if not files.model:
        given = {"catalog": files.train or None, "target": files.target} | settings.changed()
        given |= config.pick(ReadOptions).changed() | sampling.changed("target_")
        stages["train"] = Stage(TRAIN, given, config.model_file)
    if files.distil:
        given = {"model": config.model_file, "target": files.target, "seed": settings.seed}
        stages["distil"] = Stage(DISTIL, given | sampling.changed(), folder / "distilled.h5")
    given = {"model": model, "catalog": files.target} | config.pick(ShardOptions).changed()
    stages["predict"] = Stage(PREDICT, given | target.changed(), config.pdf_output)
    if files.truth and files.truth == files.target:  # then it is read as the target is
        results |= replace(sampling, weight=None).changed("truth_")
    if files.truth:
        results |= {"truth": files.truth} | config.pick(ReadOptions, "truth_").changed("truth_")
    given = results | config.pick(ReportOptions, "report.").changed()
    stages["report"] = Stage(EVALUATE, given, folder / "report")
    if "nz" in config.sections:
        given = results | config.pick(NzOptions, "nz.").changed()
        stages["nz"] = Stage(NZ, given, folder / "nz.fits")
    return stages


def make(config: Config, stage: Stage, record: Callable[..., None]) -> None:
    """Run a stage.

    Args:
        config: The run.
        stage: One of its stages.
        record: Is called once the outputs are in place, with their paths and, from a stage that
            samples the target, the damaged tiles that it did without.

    Raises:
        InputError: If an input is at fault, or the output may not or cannot be written.
    """
    if stage.step is DISTIL:
        record(*_distil(config, stage))
    elif stage.step is PREDICT:
        job, client = job_of(config), None
        with ExitStack() as workers:
            if "dask" in config.sections and job.plan.missing():
                from photoz.pipeline.clusters.dask import configured_client

                client = workers.enter_context(configured_client(config))
            predict_all(job, client, lambda: record(job.plan.outputs))
    else:
        result = perform(
            stage.step, stage.arguments | {"overwrite": config.overwrite}, stage.output
        )
        record(_outputs_of(stage), result.record["unread_tiles"] if stage.step is TRAIN else ())


def _outputs_of(stage: Stage) -> list[Path]:
    """The files by which to tell that a stage's output is still as it was made."""
    if stage.step is EVALUATE:
        return [stage.output / "report.html", stage.output / "metrics.json"]
    if stage.step is SIMULATE:
        return [stage.output / name for name in sorted(kinds.SIMULATION.files)]
    return [stage.output]


def job_of(config: Config) -> Job:
    """The shards of a config's prediction. The tiles that it made last time are its to replace."""
    _, given, output = stages_of(config)["predict"]
    given, earlier = given | {"overwrite": config.overwrite}, _own_tiles(config)
    return prepare_job(given["model"], given["catalog"], output, given, (x.name for x in earlier))


def _own_tiles(config: Config) -> list[Path]:
    """The tiles that a config's last prediction made. Their folder may hold others too."""
    if not config.pick(ShardOptions).per_tile:
        return []
    made = recorded(config.stamp("predict"), "outputs")
    return [path for path in made if path.suffix in SUFFIXES and path.is_file()]


def _distil(config: Config, stage: Stage) -> Made:
    """Distil if the config insists, or if that is left to us and both pays and works."""
    model, automatic = load_model(config.model_file), config.files.distil == "auto"
    if model.distilled or (automatic and not model.training):  # the atlas has its own shortcut
        return Made([])
    reading = replace(config.pick(ReadOptions, "target_"), keep=())
    target = open_catalog(config.files.target, reading, needs=model.needs)
    if automatic and not _has_rows(target, ROWS_THAT_REPAY_DISTILLING):
        log.info("The target is too small to repay distilling, so the ensemble predicts it.")
        return Made([], target.skipped)
    check_output(stage.output, kinds.MODEL, config.overwrite)
    if automatic:
        log.info("The target is large enough to repay distilling. `distil = false` forbids it.")
    try:
        copy = model.distil(target, stage.arguments["seed"])
    except InputError as error:
        if not automatic:
            raise
        log.warning("Predicting with the full ensemble instead: %s", error)
        return Made([], target.skipped)
    copy.save(stage.output, overwrite=config.overwrite)
    log.info("Wrote %s.", stage.output)
    return Made([stage.output], target.skipped)


def _has_rows(source: Source, enough: int) -> bool:
    """Whether so many rows pass the cut. Files are read only if that is the way to tell."""
    rows = 0
    for piece in source.pieces(enough):
        if piece.rows is not None and not source.options.cut:
            rows += piece.rows
        else:
            try:
                for chunk in source.chunks(piece):
                    if (rows := rows + len(chunk)) >= enough:
                        return True
            except InputError:  # The prediction will name it.
                source.skipped.add(piece.path)
    return rows >= enough


def run_inputs(config: Config) -> list[Path]:
    """The files that a run reads, and no stage may replace. Raises InputError if one is absent."""
    inputs = [config.path]
    if config.files.model:
        inputs.append(config.model_file)
        if not config.model_file.is_file():
            raise InputError(f"{config.model_file} does not exist: check `model` in {config.path}.")
    for name, prefix in (("train", ""), ("target", "target_"), ("truth", "truth_")):
        if (names := config.values.get(name)) and "simulate" not in config.sections:
            inputs += catalog_files(names, config.pick(ReadOptions, prefix))
    return inputs


def check_stage(config: Config, stage: Stage, inputs: list[Path]) -> None:
    """Raise InputError if a stage's output could not be saved. Nothing is opened or changed.

    Args:
        config: The run.
        stage: One of its stages, whose own inputs need not exist yet.
        inputs: What `run_inputs` gave.
    """
    step, _, output = stage
    if step is PREDICT:
        per_tile = config.pick(ShardOptions).per_tile
        check_prediction_output(output, per_tile, config.overwrite, inputs)
        if per_tile and output.is_dir() and "simulate" not in config.sections:
            for name in usual_names(list_files(config.files.target), pdf_suffix(output)):
                if not kinds.PDFS.includes(output / name):
                    check_replaceable(output / name, kinds.PDFS, config.overwrite)
    elif step is DISTIL and config.files.distil == "auto":  # it may well write nothing
        check_output(output, kinds.MODEL, True, inputs)
    elif step.output and step.output.kind:
        check_output(output, step.output.kind, config.overwrite, inputs)
