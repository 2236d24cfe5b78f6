"""`photoz nz`: the redshift distribution of each tomographic bin, and how far to trust it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from photoz.core.errors import InputError, flag
from photoz.core.files import PathLike
from photoz.core.tables import Columns, take_rows
from photoz.evaluation.forecast.model_search import find_model
from photoz.evaluation.forecast.offsets import photometry_checks, zero_point_covariance
from photoz.evaluation.forecast.weighted_spectra import (
    WeightedSpectra,
    size_check,
    spectra_check,
    weigh_spectra,
)
from photoz.evaluation.nz_file import Tomography
from photoz.evaluation.pdf_columns import PDFSource, name_of, open_pdfs
from photoz.evaluation.scan import Collector, Selection, Target, scan
from photoz.evaluation.scoring.truth import Join, Truth, check_joined
from photoz.evaluation.tomography.binning import Stacks, choose_bins, unfilled_error
from photoz.evaluation.tomography.budget import Budget
from photoz.evaluation.tomography.distributions import (
    Distributions,
    true_distributions,
)
from photoz.evaluation.tomography.evidence import gather_evidence
from photoz.interface.options import NzOptions, ReadOptions
from photoz.interface.steps import NZ, takes
from photoz.model.model import Model
from photoz.pdfs.doubts import Check, Grade, announce, grade_of, worst_first
from photoz.pdfs.pdfs import PDFs

FEWEST_SPECTRA = 5  # that can say anything of a bin
LEAST_TRUE_ROWS = 20
SERIOUS_OFFSET = 0.02  # of a bin's mean, in units of 1 + z


@takes(*NZ.options)
def nz(
    pdfs: PDFSource,
    edges: Sequence[float] | None = None,
    *,
    model: Model | PathLike | None = None,
    truth: Any = None,
    **options: Any,
) -> Tomography:
    """Bin galaxies, and estimate each bin's n(z) and its errors from their PDFs and any spectra.

    Args:
        pdfs: `PDFs`, a file of ours or of qp's, several, or a folder of tiles.
        edges: The bins' edges, rising.
        model: The model, or its file, if it has moved since the prediction.
        truth: Any catalogue with redshifts, joined by id, to test the result. It changes nothing.
        **options: `bins` is a number of bins of equal weight, in place of edges: four by default.
            `bin_on` is what to bin on, in place of `zbest`; if it holds whole numbers, they can be
            the bins. `cut` and `weight` select and weight the PDFs. Each of these three may be a
            column or an array. `sample` names the result, `spectra_area` is the square degrees
            that the spectra cover, and `truth_cut`, `truth_id` and so on say how to read the truth.

    Returns:
        The bins and their distributions, to plot or `save`.

    Raises:
        InputError: If a file cannot be read, the PDFs are not of redshift, or a bin is empty.
    """
    settings, reading = (
        NzOptions.pick(options | {"edges": edges}),
        ReadOptions.pick(options, "truth_"),
    )
    pdfs = open_pdfs(pdfs)
    if pdfs.quantity.scaling:
        raise InputError(
            f"{name_of(pdfs)} holds PDFs of {pdfs.quantity.name}, and n(z) needs PDFs of redshift: "
            "train a model without --quantity."
        )
    if truth is None and (unused := reading.changed("truth_")):
        raise InputError(f"{flag(min(unused))} needs true redshifts: give --truth.")
    selection = Selection.of(pdfs, settings)
    found, checks = find_model(pdfs, model)
    if (bins := choose_bins(pdfs, selection, settings)) is None:
        raise unfilled_error(pdfs, settings)
    stacks = Stacks(pdfs, bins)
    collectors: list[Collector] = [stacks]
    if truth is not None:
        join = Join(pdfs, Truth(truth, reading, pdfs.quantity), bool(selection.weight))
        collectors.append(join)
    target = scan(pdfs, selection, collectors)

    provenance = {
        "pdfs": name_of(pdfs),
        "model_checksum": found.checksum if found else None,
        "cut": str(settings.cut or ""),
        "weight": str(settings.weight or ""),
        "sample": settings.sample,
    }
    models = pdfs.provenance.get("model_path"), found.path if found else None
    inputs = [*pdfs.paths, *pdfs.provenance.get("inputs", ()), *filter(None, models)]
    known = None
    if truth is not None:
        matches = join.matches()
        # A run gives its report's truth here too, and that may hold classes alone.
        check_joined(
            pdfs, join.truth, target, matches, reading.cut, has_classes=join.truth.has_labels
        )
        known, provenance["truth"] = matches.columns, join.truth.name
        inputs += join.truth.paths
    spectra = weigh_spectra(found, target.sample, target.is_selection)
    checks += [spectra_check(found, spectra), *photometry_checks(found, pdfs)[0]]
    result = estimate_nz(pdfs, stacks, target, found, spectra, known, settings.spectra_area)
    checks = worst_first([*checks, *target.checks([stacks.total, *stacks.each]), *result.checks])
    announce(checks)
    return result.with_record(checks, provenance, inputs)


def estimate_nz(
    pdfs: PDFs,
    stacks: Stacks,
    target: Target,
    model: Model | None,
    spectra: WeightedSpectra | None,
    known: Columns | None,
    area: float | None,
) -> Tomography:
    """From a scan to n(z), for `nz` and for the report alike.

    Args:
        pdfs: The PDFs.
        stacks: The bins' sums, after the scan.
        target: All selected galaxies, in a bin or not.
        model: The model, if it is at hand.
        spectra: Its training galaxies, weighted to those.
        known: The `columns` of the galaxies that matched a truth, if there is one.
        area: The square degrees that the spectra cover, if the user said.

    Returns:
        The result, with only the checks that concern n(z) itself.

    Raises:
        InputError: If a bin is empty, or there is an area but no spectra.
    """
    stacks.check_filled()
    if area and not (model and model.training):
        raise InputError("--spectra-area describes a training set, and none is at hand: drop it.")
    by_bin = _spectra_by_bin(stacks, model, spectra)
    covariance = zero_point_covariance(model, pdfs) if model else None
    budget = Budget(gather_evidence(stacks, model, by_bin, covariance, area))
    estimates, checks = budget.estimates(), _budget_checks(budget, model, by_bin)
    if not stacks.bins.is_ours:
        text = (
            f"The bins are on {stacks.bins.on}, which the model did not compute. Their n(z) is "
            "right only if that depends on redshift through the model's bands alone."
        )
        checks.append(Check("bins", Grade.MINOR, text))

    counts = np.array([each.tally["rows"] for each in stacks.each])
    weights = np.array([each.weight for each in stacks.each])
    details, true = {}, None
    if target.has_classes:
        details["not_galaxy"] = np.array([each.tally["NOT_GALAXY"] for each in stacks.each])
        details["shift_if_cut"] = stacks.shift_without_stars()
    if known is not None:
        known = {name: known[name] for name in ("bin", "redshift", "weight") if name in known}
        known = take_rows(known, known["bin"] >= 0)
        true = true_distributions(known, len(counts))
        cells = max(len(true.z), len(estimates["stacked"].z))
        true, estimates = true.padded(cells), {x: y.padded(cells) for x, y in estimates.items()}
        details["true_count"] = np.bincount(known["bin"], minlength=len(counts))
    best = next(iter(estimates.values()))
    checks.append(_truth_check(best, true, details.get("true_count", 0 * counts), counts))
    record = {"bin_on": str(stacks.bins.on), "sample_variance": budget.evidence.area}
    return Tomography(
        stacks.bins.edges,
        counts,
        weights,
        estimates,
        budget.errors(),
        true,
        details,
        checks,
        record,
    )


def _spectra_by_bin(
    stacks: Stacks, model: Model | None, spectra: WeightedSpectra | None
) -> list[WeightedSpectra | None]:
    """The training galaxies that stand in for each bin, or None where hardly any do.

    If the model computes the column, they are binned by their own out-of-fold values, as the
    target is. If not, each bin is a selection like any other, and they are weighted to it.
    """
    if not spectra:
        return [None] * len(stacks.bins)
    if not stacks.bins.is_ours:
        return [weigh_spectra(model, sample, True) for sample in stacks.samples()]
    columns, rows, weights = spectra
    labels = stacks.bins.of(columns)[rows]
    masks = (labels == index for index in range(len(stacks.bins)))
    return [
        WeightedSpectra(columns, rows[mask], weights[mask])
        if mask.sum() >= FEWEST_SPECTRA
        else None
        for mask in masks
    ]


def _budget_checks(
    budget: Budget, model: Model | None, by_bin: list[WeightedSpectra | None]
) -> list[Check]:
    """What is doubtful of the estimates and their errors."""
    known = budget.evidence
    if not model:
        text = (
            "With no model, there is no direct estimate of n(z), and its errors are a guess from "
            "the PDFs' widths."
        )
        return [Check("nz_errors", Grade.WARNING, text)]
    checks, parts = [], budget.errors()
    shares = parts["beyond_spectra"] ** 2 / sum(each**2 for each in parts.values())
    if shares.max() > 0.5:
        worst = int(shares.argmax())
        lack = f"Spectra cover only {known.covered[worst]:.0%} of bin {worst + 1}"
        lack = lack if model.training else "No spectra test the bins"
        basis = "a guess" if known.extrapolates else "taken from the atlas's record elsewhere"
        text = f"{lack}, so most of the error of n(z) there is {basis}."
        grade = Grade.WARNING if known.extrapolates else Grade.MINOR
        checks.append(Check("nz_errors", grade, text))
    if not model.training:
        return checks
    checks.append(size_check([x.weights if x else np.empty(0) for x in by_bin], in_bins=True))
    bias = known.residuals.bias
    if len(unlike := np.flatnonzero(np.abs(bias) > 3 * budget.bias_error)):
        gaps = ", ".join(f"{bias[index]:+.4f} in bin {index + 1}" for index in unlike)
        text = (
            f"The PDFs seem biased: the spectra's mean redshift less theirs is {gaps}. The "
            "combined estimate of n(z) corrects that, but a stack of the PDFs does not."
        )
        checks.append(Check("nz_estimates", Grade.WARNING, text))
    elif known.has_direct:
        text = "In every bin, the stacked and the direct mean agree to three standard errors."
        checks.append(Check("nz_estimates", Grade.PASSED, text))
    else:
        text = "A bin has too few spectra for a direct estimate of n(z) to test the stacked one."
        checks.append(Check("nz_estimates", Grade.UNTESTED, text))
    return checks


def _truth_check(
    best: Distributions, true: Distributions | None, true_counts: np.ndarray, counts: np.ndarray
) -> Check:
    """Whether the bins' means are the true ones, to three standard errors."""
    name, tested = "nz_means", true_counts >= LEAST_TRUE_ROWS
    if true is None or not tested.any():
        text = (
            f"To test the means of n(z) takes {LEAST_TRUE_ROWS} true redshifts a bin: give --truth."
        )
        return Check(name, Grade.UNTESTED, text)
    offsets = np.where(tested, best.mean - true.mean, 0)
    pulls = np.abs(offsets) / (np.hypot(best.mean_error, np.nan_to_num(true.mean_error)) + 1e-9)
    worst, share = int(pulls.argmax()), true_counts.sum() / counts.sum()
    text = (
        f"The errors of n(z) {'do not cover' if pulls[worst] > 3 else 'cover'} the true means: the "
        f"worst, of bin {worst + 1}, is off by {offsets[worst]:+.4f}, or {pulls[worst]:.1f} "
        "standard errors."
    )
    if share < 0.9:
        text += f" The truth has {share:.1%} of these galaxies, and may not be a fair sample."
    if pulls[worst] > 3:
        size = np.abs(offsets / (1 + best.mean))[pulls > 3].max()
        return Check(name, grade_of(size, 0, 0, SERIOUS_OFFSET), text)
    if not tested.all():
        text += f" Bin {tested.argmin() + 1} has too few true redshifts to test."
    return Check(name, Grade.PASSED if tested.all() else Grade.UNTESTED, text)
