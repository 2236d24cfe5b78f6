"""Judging a run: against a truth where there is one, and by a forecast from the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from photoz.core.errors import InputError, flag
from photoz.core.files import PathLike
from photoz.evaluation import verdict
from photoz.evaluation.findings import PARTS, Run
from photoz.evaluation.forecast.model_search import find_model
from photoz.evaluation.forecast.stand_ins import DRAWN_ROWS
from photoz.evaluation.pdf_columns import PDFSource, name_of, open_pdfs
from photoz.evaluation.report import Report
from photoz.evaluation.results import plain
from photoz.evaluation.scan import PDFSample, Selection, scan
from photoz.evaluation.scoring.class_scores import labelled_scores
from photoz.evaluation.scoring.compare import check_comparable, shared_samples
from photoz.evaluation.scoring.scores import TruthSample
from photoz.evaluation.scoring.truth import Join, Truth, check_joined, left_out
from photoz.evaluation.sky import SkySample
from photoz.evaluation.tomography.binning import Stacks, choose_bins, unfilled_error
from photoz.interface.options import ReadOptions, ReportOptions
from photoz.interface.steps import EVALUATE, takes
from photoz.model.model import Model
from photoz.pdfs.doubts import Check, Grade, announce, warnings_of, worst_first
from photoz.pdfs.pdfs import PDFs
from photoz.version import __version__

BIN_OPTIONS = {"edges", "bins", "bin_on"}


@takes(*EVALUATE.options)
def evaluate(
    pdfs: PDFSource,
    truth: Any = None,
    *,
    model: Model | PathLike | None = None,
    compare: Sequence[PDFSource] = (),
    **options: Any,
) -> Report:
    """Measure how good some PDFs are or, without `truth`, forecast it.

    Args:
        pdfs: `PDFs`, a file of ours or of qp's, several, or a folder of tiles.
        truth: Any catalogue with redshifts, which is joined to them by id. For PDFs of another
            quantity, it has that column; and `truth_class` names one of true classes.
        model: The model, or its file, if it has moved since the prediction.
        compare: Other PDFs of the same galaxies.
        **options: `cut` and `weight` select and weight the PDFs, by their columns or by arrays.
            `truth_cut`, `truth_weight`, `truth_id` and so on say how to read the truth. `edges`,
            `bins`, `bin_on` and `spectra_area` are as for `nz`. `purity` asks for the cuts that
            reach it, and `requirements` for a survey's. `depth` is a column for the sky map.
            `tsne`, `learning_curve` and `importance` (of each band) add slower figures.

    Returns:
        The report, to print or `save`.

    Raises:
        InputError: If a file cannot be read, no galaxy is selected, or none has a truth.
    """
    settings, reading = ReportOptions.pick(options), ReadOptions.pick(options, "truth_")
    pdfs, others = open_pdfs(pdfs), [open_pdfs(other) for other in compare]
    found, checks = find_model(pdfs, model)
    if truth is None and (unused := reading.changed("truth_")):
        raise InputError(f"{flag(min(unused))} needs true redshifts or classes: give --truth.")
    _check_possible(pdfs, others, found, checks, settings)

    run = _read(pdfs, others, found, settings, truth, reading)
    run.checks += checks
    run.metrics["provenance"] = run.metrics.get("provenance", {}) | _provenance(
        pdfs, found, settings
    )
    for part in PARTS:
        part(run)
    checks = worst_first(run.checks + verdict.score_checks(run.metrics, pdfs.quantity))
    announce(checks)
    run.metrics |= {"checks": [each._asdict() for each in checks], "warnings": warnings_of(checks)}
    return Report(plain(run.metrics), pdfs.quantity, run.target.sample, **run.plots)


def _check_possible(
    pdfs: PDFs, others: list[PDFs], model: Model | None, said: list[Check], asked: ReportOptions
) -> None:
    """Refuse, before any long work, what cannot be had of these PDFs."""
    wanted = asked.changed().keys()
    for name in sorted(wanted & {"learning_curve", "importance", "tsne"}):
        if not model:
            raise InputError(f"{flag(name)} needs a model. {said[0].text}")
        if name != "tsne" and not model.training:
            raise InputError(f"{flag(name)} trains again, and this model had no spectra: drop it.")
    for name in sorted(wanted & {"requirements", "spectra_area", *BIN_OPTIONS}):
        if pdfs.quantity.scaling:
            raise InputError(
                f"{flag(name)} is for redshifts, and {name_of(pdfs)} holds PDFs of "
                f"{pdfs.quantity.name}: drop it."
            )
    for other in others:
        check_comparable(pdfs, other)


def _read(
    pdfs: PDFs,
    others: list[PDFs],
    model: Model | None,
    settings: ReportOptions,
    source: Any,
    reading: ReadOptions,
) -> Run:
    """Scan the PDFs, and do all that needs the truth's ids. Those are large, and go on return."""
    selection, sky = Selection.of(pdfs, settings), SkySample.of(pdfs, settings.depth)
    bins = None if pdfs.quantity.scaling else choose_bins(pdfs, selection, settings)
    if bins is None and settings.changed().keys() & BIN_OPTIONS:
        raise unfilled_error(pdfs, settings)
    stacks = Stacks(pdfs, bins) if bins else None
    join = None
    if source is not None:
        join = Join(pdfs, Truth(source, reading, pdfs.quantity), bool(selection.weight))
    drawn = PDFSample(pdfs, DRAWN_ROWS) if model else None
    target = scan(pdfs, selection, [each for each in (stacks, sky, join, drawn) if each])
    run = Run(pdfs, others, model, settings, target, stacks, sky.map() if sky else None)
    run.drawn = drawn.sample() if drawn else None
    run.metrics |= {"target": target.counts, "left_out": left_out(target)}
    if join:
        _match(run, join, reading)
    return run


def _match(run: Run, join: Join, reading: ReadOptions) -> None:
    """Give a run the galaxies that its truth has a value for, and the objects that it classes."""
    pdfs, truth = run.pdfs, join.truth
    if truth.has_labels and run.target.has_classes:
        run.labelled = labelled_scores(pdfs, join.matches("label"))
    elif truth.has_labels:
        text = "The truth has classes, but these PDFs have none to test: train with --class."
        run.checks.append(Check("class_probabilities", Grade.MINOR, text))
    matches = join.matches()
    check_joined(pdfs, truth, run.target, matches, reading.cut, has_classes=bool(run.labelled))
    run.metrics["left_out"] = left_out(run.target, matches)
    run.metrics["truth"] = {"rows": len(truth), "unmatched": matches.truth_unmatched}
    run.metrics["provenance"] = {
        "truth": truth.name,
        "joined_by": "id" if truth.has_ids and "id" in pdfs else "row number",
        "truth_cut": reading.cut,
        "truth_weight": reading.weight,
    }
    if len(matches.rows):
        run.known = TruthSample(pdfs, matches.rows, matches.columns)
        run.shared = shared_samples(pdfs, matches, run.others, truth) if run.others else []


def _provenance(pdfs: PDFs, model: Model | None, settings: ReportOptions) -> dict[str, Any]:
    best = pdfs.quantity.column("zbest")
    return {
        "pdfs": name_of(pdfs),
        "form": pdfs[:0].shapes.describe(),
        "point_estimate": best if best in pdfs else f"the median, as the file has no {best}",
        "cut": settings.cut,
        "weight": settings.weight,
        "prediction": pdfs.provenance,
        "model": model and model.record | {"settings": model.settings.keywords()},
        "versions": {"photoz": __version__, "numpy": np.__version__},
    }
