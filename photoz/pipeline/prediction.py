"""Predict from files to a file: all at once, on Dask, or a share at a time and then a merge."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from photoz.core.errors import InputError
from photoz.core.files import PathLike, changed_files, writing
from photoz.core.progress import log, progress
from photoz.evaluation.forecast.model_search import find_model
from photoz.evaluation.forecast.offsets import photometry_checks
from photoz.interface.options import SchedulerOptions, ShareOptions
from photoz.interface.steps import PREDICT, takes
from photoz.model.model import Model
from photoz.outputs import kinds
from photoz.outputs.locks import PREFIX, Lock, exclusive
from photoz.outputs.saving import put_in_place, work_folder
from photoz.pdfs.doubts import Check, announce, prediction_checks
from photoz.pdfs.stored import read_pdfs
from photoz.pdfs.tally import Tally, describe_tally, lack_of_pdfs
from photoz.pipeline.shards.job import Job, check_prediction_output, prepare_job
from photoz.pipeline.shards.plan import WHOLE, Plan, Shard, load_plan, size_of
from photoz.pipeline.shards.streaming import make_files
from photoz.pipeline.shards.tiles import add_tiles, finish_moves

MOST_NAMED = 5
CHECKED_TILES = 32
BYTES_WORTH_KEEPING = 50_000_000


@takes(*PREDICT.options)
def predict_files(
    model: PathLike,
    catalog: PathLike | list[PathLike],
    output: PathLike,
    *,
    client: Any = None,
    **options: Any,
) -> int:
    """Write the PDFs of a catalogue of any size, in flat memory.

    Called again after a kill, it goes on where it stopped. It logs how many rows got no PDF and
    each flag, and raises the doubts that `evaluate` would of those and of band offsets.

    Args:
        model: A model's file.
        catalog: A file, folder, glob, list file or HATS catalogue, or a list of these.
        output: The file to write, ending in .hdf5, .parquet or .fits; with `per_tile`, a folder.
        client: A `distributed.Client`, whose workers are to make the shards.
        **options: Those of `photoz predict`, such as `per_tile`, `keep`, `cut` and `overwrite`.

    Returns:
        The number of rows, which is 0 for one `shard`, as only a merge writes the output.

    Raises:
        InputError: If an input cannot be read, no row gets a PDF, the output cannot be written, or
            another run is writing it.
    """
    share, scheduler = ShareOptions.pick(options), SchedulerOptions.pick(options).scheduler
    if share.shard and (scheduler or client):
        raise InputError("Give --shard or --scheduler, not both.")
    job = prepare_job(model, catalog, output, options)
    if share.shard:
        predict_share(job, *share.share)
        return 0
    if not scheduler:
        return predict_all(job, client)
    from photoz.pipeline.clusters.dask import connect

    with connect(scheduler) as client:
        return predict_all(job, client)


def predict_all(job: Job, client: Any = None, then: Callable[[], None] = lambda: None) -> int:
    """Make what is missing of an output, and put it in place.

    Args:
        job: What to predict.
        client: A Dask client to make the shards on. With none, they are written straight into the
            output's file.
        then: Is called once the output is in place, before the record of that is deleted.

    Returns:
        The number of rows.
    """
    plan = job.plan
    job.check_output()
    with _holding(plan.output, plan.overwrite) as lock:
        try:
            plan.save()
            missing = plan.missing()
            if (done := len(plan.shards) - len(missing)) or plan.partials():
                log.info("Resuming: %d of %d shards are finished.", done, len(plan.shards))
            if client is not None:
                from photoz.pipeline.clusters.dask import run_on_dask

                run_on_dask(client, job, missing)
                _check_complete(plan)
            elif plan.per_tile:
                _raise_failures(_predict(job, missing), len(missing))
            if not plan.per_tile:
                _write_whole(plan, job)
        except InputError:
            # A small run that fails leaves nothing behind.
            saved = sum(map(size_of, plan.folder.rglob("*")))
            if len(plan.shards) == 1 and saved < BYTES_WORTH_KEEPING:
                lock.check()
                plan.remove()
            raise
        return _publish(plan, lock, then, job.model)


def predict_share(job: Job, share: int, shares: int) -> None:
    """Make what is missing of one of several shares of the shards, for `merge` to join.

    This takes no lock: any number of jobs may run at once, even on the same shards.

    Raises:
        InputError: If a file is in the output's way or, once the others are made, a shard failed.
    """
    job.check_output()
    job.plan.save()
    shards = job.plan.share(share, shares)
    missing = job.plan.missing(shards)
    _raise_failures(_predict(job, missing), len(missing))
    log.info("Share %d/%d: made %d of its %d shards.", share, shares, len(missing), len(shards))


def merge(plan: Plan, then: Callable[[], None] = lambda: None) -> int:
    """Join the shards into the output, as `predict_all` does, but predict nothing.

    Raises:
        InputError: If a shard is missing, damaged or of an input that has changed.
    """
    check_prediction_output(plan.output, plan.per_tile, plan.overwrite, plan.inputs)
    with _holding(plan.output, plan.overwrite) as lock:
        _check_complete(plan)
        if not plan.per_tile:
            _write_whole(plan, None)
        return _publish(plan, lock, then)


def confirm_merged(output: Path) -> None:
    """Say that an output with no shards to merge is whole, and what it was made from.

    Raises:
        InputError: If it holds no PDFs, or its model or an input has changed since. Then the jobs
            that were to renew it have never begun, and a script must not go on with the old rows.
    """
    pdfs = read_pdfs(output)
    written = max(path.stat().st_mtime for path in pdfs.paths)
    model, inputs = pdfs.provenance.get("model_path"), pdfs.provenance.get("inputs", ())
    stale = [x for x in inputs if Path(x).is_file() and Path(x).stat().st_mtime > written]
    if model and Path(model).is_file():
        stale += changed_files({model: pdfs.provenance["model_checksum"]})
    if stale:
        raise InputError(
            f"{output} has no shards to merge, and {stale[0]} has changed since it was made: "
            "run `photoz predict --shard` first."
        )
    rows = f"{len(pdfs):,}"
    log.warning("Nothing is new: %s is already merged, with %s rows from %s.", output, rows, model)


def tidy_up(output: Path) -> None:
    """Remove the work folder of an output that is in place, if a kill left one."""
    folder = work_folder(output)
    if not (folder.is_dir() and output.exists()):
        return
    with suppress(InputError):
        plan = load_plan(output)
        seal = plan.seal(WHOLE)
        in_place = seal and not (folder / seal["name"]).exists()
        if in_place or (plan.per_tile and len(plan.in_folder()) == len(plan.shards)):
            with _holding(output, plan.overwrite):
                plan.remove()
            return
    seal_path = folder / f"{WHOLE}.done"
    files = (path for path in folder.rglob("*") if path.is_file() and path != seal_path)
    if all(path.name.startswith(PREFIX) for path in files):
        with _holding(output, overwrite=False):
            seal_path.unlink(missing_ok=True)


@contextmanager
def _holding(output: Path, overwrite: bool) -> Iterator[Lock]:
    """Be the one run that writes an output. Its work folder goes at the end, if that is empty."""
    folder = work_folder(output)
    try:
        with exclusive(folder, output) as lock, writing(output):
            finish_moves(output, overwrite)
            yield lock
    finally:
        for each in (folder / "unfinished", folder):
            with suppress(OSError):
                each.rmdir()


def _predict(job: Job, shards: Sequence[Shard]) -> dict[Shard, str]:
    """Make a file for each of these shards. Returns the failures."""
    with progress("Predicting", _total_rows(shards)) as advance:
        return make_files(job.plan, job, shards, advance)


def _write_whole(plan: Plan, job: Job | None) -> None:
    """Finish the output's own file. If a shard fails, those after it are saved for the next run."""
    if plan.seal(WHOLE):
        return
    with progress("Predicting" if job else "Merging", _total_rows(plan.shards)) as advance:
        failures = make_files(plan, job, [None], advance)
    if failures and job:
        failures |= _predict(job, [shard for shard in plan.missing() if shard not in failures])
    _raise_failures(failures, len(plan.shards))


def _raise_failures(failures: dict[Shard, str], shards: int) -> None:
    if failures:
        heading = [f"{len(failures)} of {shards} shards failed. The others are kept."] * (
            shards > 1
        )
        raise InputError("\n".join([*heading, *list(failures.values())[:MOST_NAMED]]))


def _check_complete(plan: Plan) -> None:
    """Raise InputError unless every shard is made, and from the inputs as they now are."""
    if changed := changed_files(plan.inputs):
        raise InputError(f"{changed[0]} has changed since the shards were made: run them again.")
    if missing := plan.missing():
        heading = (
            f"Cannot merge {plan.output}: {len(missing)} of {len(plan.shards)} shards are missing. "
            "Mend any fault below, and run the shards again."
        )
        reasons = (f"{shard.name}: {plan.reason(shard)}" for shard in missing[:MOST_NAMED])
        raise InputError("\n".join([heading, *reasons]))


def _publish(plan: Plan, lock: Lock, then: Callable[[], None], model: Model | None = None) -> int:
    """Put the finished file or tiles in the output's place, and say what they hold."""
    lock.check()
    current = plan.in_folder() if plan.per_tile else {}
    keys = [x.key for x in plan.shards if x.key not in current] if plan.per_tile else [WHOLE]
    seals = {key: seal for key in keys if (seal := plan.seal(key))}
    if len(seals) < len(keys):
        raise InputError(f"Another run has removed shards of {plan.output}: run this one again.")
    tally: Tally = Counter()
    for facts in (current | seals).values():
        tally.update(facts["tally"])
    if lack := lack_of_pdfs(tally):
        plan.remove()
        raise InputError(lack)
    if plan.per_tile:
        add_tiles(plan, seals)
    elif (finished := plan.folder / seals[WHOLE]["name"]).exists():
        put_in_place(finished, plan.output, kinds.PDFS, plan.overwrite)
    then()
    plan.remove()
    _announce_doubts(plan, tally, model)
    log.info("Wrote %s: %s", plan.output, describe_tally(tally))
    return tally["rows"]


def _announce_doubts(plan: Plan, tally: Tally, model: Model | None) -> None:
    """Check a finished output. Of many tiles, a few are enough to show a band offset."""
    outputs = plan.outputs
    checks: list[Check] = []
    with suppress(InputError):  # the output is whole, whatever has become of it or its model since
        pdfs = read_pdfs(outputs[:: len(outputs) // CHECKED_TILES + 1])
        model = model or find_model(pdfs, None)[0]
        checks = photometry_checks(model, pdfs)[0]
    announce([*prediction_checks(tally, has_spectra=not model or bool(model.training)), *checks])


def _total_rows(shards: Sequence[Shard]) -> int | None:
    counts = [shard.rows for shard in shards if shard.rows is not None]
    return sum(counts) if len(counts) == len(shards) else None
