"""The commands: every step, and those that work on a config or on a run's shards.

Each function imports only what it needs, to start quickly.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from photoz.core.errors import InputError
from photoz.core.progress import log
from photoz.interface.option_groups import Group, Options, option
from photoz.interface.options import ShareOptions
from photoz.interface.steps import (
    A_CATALOG,
    OVERWRITE,
    READING_BOTH,
    STEPS,
    THREADS,
    Input,
    Output,
    Step,
)


@dataclass(frozen=True)
class _InitOptions(Options):
    force: bool = option(False, "The same as --overwrite.")


@dataclass(frozen=True)
class _PartOptions(ShareOptions):
    train_only: bool = option(False, "Stop once the model is ready.")

    def check(self) -> None:
        super().check()
        if self.shard and self.train_only:
            raise InputError("Give --shard or --train-only, not both.")


@dataclass(frozen=True)
class _SubmitOptions(Options):
    dry_run: bool = option(False, "Write the job scripts, and submit nothing.")


def run(config: str, threads: int | None = None, overwrite: bool = False, **options: Any) -> None:
    """Run a config's stale stages; or those up to the model, or one share of its prediction."""
    from photoz.pipeline.run import open_run

    part = _PartOptions.pick(options)
    with open_run(config, threads, overwrite) as whole:
        if part.shard:
            whole.predict_share(*part.share)
        else:
            whole.update(whole.model_stages if part.train_only else None)


def filters() -> None:
    """Print the known instruments and their bands."""
    from photoz.filters.instruments import describe_instruments

    print(describe_instruments())


def submit(config: str, dry_run: bool = False, overwrite: bool = False) -> None:
    """Submit a config's stale stages to SLURM or, in a dry run, print their scripts' names."""
    from photoz.pipeline.clusters import slurm
    from photoz.pipeline.run import open_run

    with open_run(config, overwrite=overwrite) as whole:
        if not whole.stale():
            log.info("Everything is up to date, so there is nothing to submit.")
        elif dry_run:
            print(*slurm.write_scripts(whole).values(), sep="\n")
        else:
            slurm.submit(whole)


def status(run: str) -> None:
    """Print the state of a config's stages and jobs, or of an output's shards."""
    from photoz.pipeline.clusters.slurm import describe_jobs
    from photoz.pipeline.run import open_run
    from photoz.pipeline.shards.plan import has_plan, load_plan

    path = Path(run).absolute()
    if path.suffix == ".toml":
        with open_run(path) as whole:
            print(whole.describe(), *describe_jobs(whole.config), sep="\n")
    elif path.exists() and not has_plan(path):
        print(f"{run} has no unmerged shards.")
    else:
        print(load_plan(path).describe())


def merge(run: str, threads: int | None = None, overwrite: bool = False) -> None:
    """Join an output's shards or, for a config, do that and run the stages that follow."""
    from photoz.core.threads import limit_threads
    from photoz.pipeline import prediction
    from photoz.pipeline.run import open_run
    from photoz.pipeline.shards.plan import has_plan, load_plan

    if run.endswith(".toml"):
        with open_run(run, threads, overwrite) as whole:
            whole.merge()
    elif not has_plan(output := Path(run).absolute()) and output.exists():
        prediction.tidy_up(output)
        prediction.confirm_merged(output)
    else:
        with limit_threads(threads):
            prediction.merge(load_plan(output, overwrite))


_RUN = Input("run", "config", "RUN", "A config, or the output that was named to `photoz predict`.")
COMMANDS = (
    Step(
        "init",
        "Write a commented config for your files.",
        "spectra.fits survey.parquet",
        "photoz.pipeline.template:write_config",
        (
            Input("train", "catalog", "[TRAIN]", "The galaxies with spectra, if there are any."),
            Input("target", "catalog", "TARGET", f"The galaxies to predict: {A_CATALOG}."),
        ),
        Output(
            "CONFIG.toml", "The config to write. Default: photoz.toml.", None, False, "photoz.toml"
        ),
        (OVERWRITE, Group(_InitOptions), *READING_BOTH),
    ),
    Step(
        "run",
        "Run every stage of a config that is out of date.",
        "photoz.toml",
        f"{__name__}:run",
        (Input("config", "config", "CONFIG", "A TOML file, such as `photoz init` writes."),),
        None,
        (Group(_PartOptions), OVERWRITE, THREADS),
    ),
    *STEPS,
    Step(
        "info",
        "Say what a file is, and describe a model or PDFs.",
        "model.h5",
        "photoz.cli.info:info",
        (Input("file", "any", "FILE", "Any output or catalogue, or a folder of tiles."),),
        None,
        (),
    ),
    Step(
        "filters",
        "List the known instruments and their bands.",
        "",
        f"{__name__}:filters",
        (),
        None,
        (),
    ),
    Step(
        "submit",
        "Submit what is missing of a run as SLURM jobs.",
        "photoz.toml --dry-run",
        f"{__name__}:submit",
        (Input("config", "config", "CONFIG", "A TOML file, with the jobs' needs under [slurm]."),),
        None,
        (Group(_SubmitOptions), OVERWRITE),
    ),
    Step(
        "status",
        "Show the done, running and failed parts of a run.",
        "photoz.toml",
        f"{__name__}:status",
        (_RUN,),
        None,
        (),
    ),
    Step(
        "merge",
        "Check and join the shards that --shard made, and finish a config's run.",
        "pdfs.hdf5",
        f"{__name__}:merge",
        (_RUN,),
        None,
        (OVERWRITE, THREADS),
    ),
)
