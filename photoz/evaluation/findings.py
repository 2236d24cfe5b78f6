"""The parts of a report. Each is a function that adds its figures, samples and checks to a `Run`.

They are called in the order of `PARTS`, and each does nothing if the run lacks its data.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from photoz.catalog.catalog import STAR
from photoz.core.errors import InputError
from photoz.core.sampling import random_rows
from photoz.core.statistics import effective_size, mean
from photoz.core.tables import Columns, row_count, take_rows
from photoz.evaluation.forecast import weighted_spectra
from photoz.evaluation.forecast.colour_space import place, self_organising_map, tsne_map
from photoz.evaluation.forecast.model_search import find_model
from photoz.evaluation.forecast.offsets import calibrated_offsets, photometry_checks
from photoz.evaluation.forecast.stand_ins import DRAWN_ROWS, basis_of, forecast_rows, spectra_rows
from photoz.evaluation.forecast.wanted import wanted_spectra
from photoz.evaluation.forecast.weighted_spectra import WeightedSpectra, weigh_spectra
from photoz.evaluation.pdf_columns import name_of, reference_magnitude, without_stars
from photoz.evaluation.scan import Target
from photoz.evaluation.scoring import compare
from photoz.evaluation.scoring.class_scores import class_check, class_curves, measure_classes
from photoz.evaluation.scoring.metrics import headline_metrics, measure, point_metrics
from photoz.evaluation.scoring.quality_cuts import cut_curves, recommend_cuts
from photoz.evaluation.scoring.requirements import surveys_of
from photoz.evaluation.scoring.resampling import field_errors, sky_fields
from photoz.evaluation.scoring.scores import TruthSample, choose_examples, score_rows
from photoz.evaluation.sky import Sky
from photoz.evaluation.tomography.binning import Stacks
from photoz.evaluation.tomography.estimation import estimate_nz
from photoz.evaluation.verdict import reach_check
from photoz.features.locus import suspect_band
from photoz.interface.options import ReportOptions
from photoz.model.model import Model
from photoz.pdfs.columns import Flag
from photoz.pdfs.doubts import GALAXY_CUT, Check, Grade
from photoz.pdfs.pdfs import PDFs

PLOTTED_ROWS = 200_000
LEAST_MAPPED = 100  # galaxies, for the maps of colour space


@dataclass
class Run:
    """PDFs that have been scanned, and what has been found of them so far.

    Attributes:
        pdfs: The PDFs.
        others: Those to compare them with.
        model: Their model, if it is at hand.
        settings: What the user asked for.
        target: The selected galaxies.
        stacks: The sums of their tomographic bins.
        sky: Their map of the sky.
        drawn: A small sample of them with their PDFs, for the forecast, if there is a model.
        known: Those that have a true value.
        shared: Those of them that the others have too, in each file from this one on.
        labelled: The table of class scores of those that have a true class.
        metrics: The contents of metrics.json.
        plots: The further fields of `Results`.
        checks: The checks that have been made.
    """

    pdfs: PDFs
    others: list[PDFs]
    model: Model | None
    settings: ReportOptions
    target: Target
    stacks: Stacks | None
    sky: Sky | None
    drawn: PDFs | None = None
    known: TruthSample | None = None
    shared: list[TruthSample] = field(default_factory=list)
    labelled: Columns | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    plots: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)

    @cached_property
    def spectra(self) -> WeightedSpectra | None:
        """The training galaxies that stand in for the selected ones, if enough do."""
        return weigh_spectra(self.model, self.target.sample, self.target.is_selection)


def _judge(run: Run, known: TruthSample) -> tuple[dict[str, Any], dict[str, Any]]:
    """The figures of some galaxies with known values, and what the plots need of them."""
    quantity, (scores, stacked) = run.pdfs.quantity, score_rows(known)
    plotted = random_rows(len(known.rows), PLOTTED_ROWS)
    sample = take_rows(scores, plotted)
    figures = measure(scores, stacked, quantity, surveys_of(run.model, run.settings.requirements))
    del scores
    if "group" not in sample:
        sample["group"] = sky_fields(known.pdfs[known.rows[plotted]])
    headline = partial(headline_metrics, quantity=quantity)
    errors, fields = field_errors(headline, sample, figures["errors"], len(known.rows))
    curves = cut_curves(sample, quantity)
    figures |= {"errors": errors, "counting_errors": figures["errors"], "fields": fields}
    figures["cuts"] = recommend_cuts(curves, run.settings.purity)
    figures["outlier_auc"] = {curve.column: curve.area_under_roc() for curve in curves}
    examples = choose_examples(known.pdfs, known.rows[plotted], sample)
    return figures, {"scores": sample, "curves": curves, "examples": examples}


def add_measurement(run: Run) -> None:
    """The figures against the truth, which stand at the top of the metrics."""
    if run.known:
        figures, plots = _judge(run, run.known)
        run.metrics, run.plots = figures | run.metrics, run.plots | plots
        run.checks += reach_check(plots["scores"], run.target.sample, reference_magnitude(run.pdfs))


def add_forecast(run: Run) -> None:
    """The same figures of what stands in for the target; and those of the spectra alone.

    It also makes the checks of the flags, and of whether the training set can stand in at all.
    """
    model, spectra = run.model, run.spectra
    run.checks += [*run.target.checks(), weighted_spectra.spectra_check(model, spectra)]
    if not (model and run.drawn):
        return
    figures, plots = _judge(run, rows := forecast_rows(model, spectra, run.drawn))
    run.metrics["forecast"], run.plots = figures | basis_of(rows), plots | run.plots
    if not spectra:
        return
    run.plots["training"] = weighted_spectra.training_sample(spectra)
    run.metrics["members"] = weighted_spectra.member_metrics(model, spectra)
    run.metrics["training"] = {
        "rows": row_count(spectra.columns),
        "effective_size": effective_size(spectra.weights),
        "uncovered": run.target.shares[Flag.OUTSIDE],
        "scores": headline_metrics(score_rows(spectra_rows(model, spectra))[0], model.quantity),
    }


def add_offsets(run: Run) -> None:
    """Each band's zero point: what the model allows for, and what remains."""
    checks, offsets = photometry_checks(run.model, run.pdfs)
    origin, allowed = calibrated_offsets(run.model)
    run.checks += checks
    if allowed:
        bands = {band: {"offset": x, "error": error} for band, (x, error) in allowed.items()}
        run.metrics["zero_points"] = {"against": origin, "bands": bands}
    run.metrics["offsets"] = {band: each._asdict() for band, each in offsets.items()}
    if "training" in run.metrics:
        run.metrics["training"]["band_offsets"] = {band: x.offset for band, x in offsets.items()}
        run.metrics["training"]["offset_band"] = suspect_band(offsets)


def add_tomography(run: Run) -> None:
    """The n(z) of the bins, just as `photoz nz` gives it."""
    if not run.stacks:
        return
    known, area = run.known and run.known.known, run.settings.spectra_area
    result = estimate_nz(run.pdfs, run.stacks, run.target, run.model, run.spectra, known, area)
    # Nobody asked for n(z) here. What only makes it noisy is a note, and its section says the same.
    mild = {"nz_errors", "spectra_in_bins"}
    run.checks += [
        each._replace(grade=Grade.MINOR)
        if each.name in mild and each.text in result.warnings
        else each
        for each in result.checks
    ]
    run.plots["tomography"] = result
    run.metrics["tomography"] = result.summary() | {
        "method": next(iter(result.estimates)),
        "budget": result.budget,
    }


def add_classes(run: Run) -> None:
    """How well the classes are told apart: measured on true classes, and forecast."""
    forecast = weighted_spectra.forecast_classes(run.model, run.target.sample)
    for name, scores in {"class_forecast": forecast, "classes": run.labelled}.items():
        if scores:
            run.plots["class_curves"] = curves = class_curves(scores)
            run.metrics[name] = measure_classes(scores, curves, run.settings.purity)
    if run.target.has_classes:
        run.checks.append(class_check(run.metrics.get("classes")))


def add_stars(run: Run) -> None:
    """The selection with the likely stars and quasars, and without them.

    With a truth, the figures are measured on the plotted sample. With none, the training set is
    weighted again to what the cut leaves.
    """
    target = run.target
    if not target.has_classes:
        return
    total, flagged = target.counts["selected"], target.counts["not_galaxy"]
    stars = {"cut": GALAXY_CUT, "before": {"count": total} | _left_by(run, 0)}
    if 0 < flagged < total:
        stars["after"] = {"count": total - flagged} | _left_by(run, Flag.NOT_GALAXY.value)
    run.metrics["stars"] = stars


def _left_by(run: Run, flags: int) -> dict[str, float]:
    """Some figures of the selected objects that have none of these flags."""
    sample = take_rows(run.target.sample, run.target.sample["flags"] & flags == 0)
    if not row_count(sample):
        return {}
    weights = sample["selection_weight"]
    figures = {
        "mean": mean(sample["zmean"], weights),
        "expected_stars": mean(sample["p_star"], weights),
    }
    if run.labelled and (kept := run.labelled["p_galaxy"] >= 0.5 * bool(flags)).any():
        is_star = run.labelled["label"][kept] == STAR
        figures["true_stars"] = mean(is_star, run.labelled["weight"][kept])
    if run.known:
        scores = take_rows(run.plots["scores"], run.plots["scores"]["flags"] & flags == 0)
    elif run.model and run.drawn and (left := run.drawn["flags"] & flags == 0).any():
        spectra = weigh_spectra(run.model, sample, True) if flags else run.spectra
        drawn = run.drawn.load()  # with every row, so that each draws the same value as before
        drawn["selection_weight"] = drawn["selection_weight"] * left
        pdfs, _, known = forecast_rows(run.model, spectra, drawn)
        scores = known | {"zbest": pdfs[pdfs.quantity.column("zbest")]}
    else:
        return figures
    return figures | (point_metrics(scores, run.pdfs.quantity) if row_count(scores) else {})


def add_sky(run: Run) -> None:
    """The mean photo-z against the depth."""
    if run.sky:
        run.plots["sky"], run.metrics["sky"] = run.sky, run.sky.figures()


def add_gaps(run: Run) -> None:
    """Where in colour space spectra are lacking, and the galaxies to observe."""
    model, sample = run.model, without_stars(run.target.sample)
    if not model or row_count(sample) < LEAST_MAPPED:
        return
    training = (
        weighted_spectra.out_of_fold_columns(model, model.training) if model.training else None
    )
    points = place(model, sample, training)
    run.metrics["som"], cells = self_organising_map(points, sample, training)
    run.plots["wanted"] = wanted_spectra(run.pdfs, sample, points, cells)
    run.plots["tsne"] = tsne_map(points, sample) if run.settings.tsne else None


def add_changes(run: Run) -> None:
    """Each file's scores or else its forecast, and how each other file differs from this one.

    Raises:
        InputError: If a file shares no galaxy with this one, and no truth joins them either.
    """
    if not run.others:
        return
    scored = [compare.scored_figures(each, run.pdfs) for each in run.shared]
    run.metrics["compare"] = entries = scored or [{} for _ in range(len(run.others) + 1)]
    entries[0]["file"], run.plots["changes"] = name_of(run.pdfs), {}
    if not run.known and "forecast" in run.metrics:
        forecast = run.metrics["forecast"]
        entries[0]["forecast"] = {name: forecast[name] for name in forecast["errors"]}
        entries[0]["forecast"]["errors"] = forecast["counting_errors"]
    for number, other in enumerate(run.others, 2):
        entry = entries[number - 1]
        entry["file"] = name_of(other)
        if not (pair := compare.same_galaxies(run.pdfs, run.target.sample, other)):
            if run.known:
                continue
            raise InputError(
                f"{name_of(other)} shares no galaxy with {name_of(run.pdfs)}: give --compare PDFs "
                "of the same catalogue, with its ids or else all of its rows in order."
            )
        (ours, theirs), model = pair, find_model(other, None)[0]
        entry["change"] = compare.describe_change(ours, theirs, run.pdfs)
        if model and run.model:
            entry["change"]["settings"] = compare.changed_settings(run.model, model)
        both = {"before": ours["zbest"], "after": theirs["zbest"]}
        run.plots["changes"][number] = both | {"weight": ours["selection_weight"]}
        if model and not run.known:
            spectra = weigh_spectra(model, theirs, run.target.is_selection)
            few = take_rows(theirs, random_rows(row_count(theirs), DRAWN_ROWS))
            drawn = PDFs(other[few["row"]].shapes, few)
            entry["forecast"] = compare.scored_figures(
                forecast_rows(model, spectra, drawn), run.pdfs
            )


def add_studies(run: Run) -> None:
    """The learning curve and the bands' importance, if they are asked for."""
    asked, model = run.settings, run.model
    if not (
        (asked.learning_curve or asked.importance) and model and model.training and run.spectra
    ):
        return
    from photoz.evaluation.forecast.studies import Study

    study = Study(model, model.training.catalog, run.spectra)
    run.metrics |= {"learning_curve": study.learning_curve()} if asked.learning_curve else {}
    run.metrics |= {"band_importance": study.band_importance()} if asked.importance else {}


PARTS: tuple[Callable[[Run], None], ...] = (
    add_measurement,
    add_forecast,
    add_offsets,
    add_tomography,
    add_classes,
    add_stars,
    add_sky,
    add_gaps,
    add_changes,
    add_studies,
)
