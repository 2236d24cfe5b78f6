"""The training set, selected and weighted to stand in for the target."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from photoz.core.quantity import Quantity
from photoz.core.sampling import random_rows
from photoz.core.statistics import effective_size, mean
from photoz.core.tables import Columns, row_count, take_rows
from photoz.evaluation.pdf_columns import galaxy_weights, is_outside, magnitudes
from photoz.evaluation.scoring.metrics import point_metrics
from photoz.evaluation.scoring.scores import flat_range, floored_nll
from photoz.features.weights import density_ratio
from photoz.model.model import Model
from photoz.model.predictors.predictor import in_own_units
from photoz.model.validation import ValidationTable
from photoz.pdfs.columns import CLASS_COLUMNS
from photoz.pdfs.doubts import Check, Grade, grade_of
from photoz.pdfs.pdfs import PDFs

LEAST_TRAINING_ROWS = 20
RAKED_LEVELS, RAKING_PASSES, MOST_RAKED = (0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1), 3, 2
RAKED_PROBABILITIES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
PLOTTED_ROWS = 50_000


class WeightedSpectra(NamedTuple):
    """Training galaxies, weighted to a selection of the target.

    Attributes:
        columns: The out-of-fold results of all training galaxies, in the quantity's own units.
        rows: The rows of those that stand in for the selection.
        weights: Their weights, which are positive.
    """

    columns: Columns
    rows: np.ndarray
    weights: np.ndarray


def out_of_fold_pdfs(model: Model, table: ValidationTable) -> PDFs:
    """The PDFs that a model keeps of its training galaxies, in the quantity's own units."""
    return in_own_units(table.pdfs, model.quantity, model.settings.seed)


def out_of_fold_columns(model: Model, table: ValidationTable) -> Columns:
    """The columns of a model's table, in the quantity's own units.

    For anything but redshift the summaries come from the PDFs, so they are NaN in the rows of a
    very large training set that keep none.
    """
    quantity, columns = model.quantity, dict(table.columns)
    if not quantity.scaling:
        return columns
    for name, values in out_of_fold_pdfs(model, table).columns.items():
        if name == "p_outlier" or quantity.column(name) != name:
            columns[name] = np.full(len(table.catalog), np.nan, np.float32)
            columns[name][table.pdf_rows] = values
    for name in table.columns:
        if name.startswith("z_"):
            columns[name] = quantity.from_working(columns[name])
        elif name.startswith("log_density_"):
            columns[name] = columns[name] - np.log(quantity.stretch(table.columns["redshift"]))
    return columns | {"redshift": np.asarray(table.catalog.values)}


def weigh_spectra(
    model: Model | None, sample: Columns, is_selection: bool
) -> WeightedSpectra | None:
    """The training galaxies that stand in for a sample of the target.

    They are weighted to its photometry and, if it is a selection, to what its PDFs say. That takes
    only the selected rows, and not the rule that chose them. A star has no redshift, so each object
    counts by its chance of not being one.

    Returns:
        None if the model had no spectra, or under 20 of them are like the sample.
    """
    if not (model and model.training and model.coverage):
        return None
    columns = out_of_fold_columns(model, model.training)
    wanted = galaxy_weights(sample)
    weights = density_ratio(
        model.coverage,
        magnitudes(sample, model.bands),
        training_weights=model.training.catalog.weight,
        target_weights=wanted,
    ).values * np.isfinite(columns["zbest"])
    if is_selection:
        ours, theirs = (_qualities(table, model.quantity) for table in (columns, sample))
        margins = [_quantile_bins(*pair) for pair in zip(ours, theirs, strict=True)]
        weights = raked(weights, margins, wanted)
    rows = np.flatnonzero(weights > 0)
    return (
        WeightedSpectra(columns, rows, weights[rows]) if len(rows) >= LEAST_TRAINING_ROWS else None
    )


def fairness(model: Model | None, sample: Columns) -> np.ndarray:
    """How far training took the spectra for a fair sample of each galaxy's like, from 0 to 1.

    Only a model that pools its members with the atlas can tell. For any other it is 1.
    """
    if not (model and (found := model.record.get("trust"))):
        return np.ones(row_count(sample))
    return np.interp(_brightness(model, sample), found["magnitudes"], found["trust"])


def _brightness(model: Model, sample: Columns) -> np.ndarray:
    return model.space.filled(magnitudes(sample, model.bands))[:, model.space.reference]


def _qualities(table: Columns, quantity: Quantity) -> list[np.ndarray]:
    """What a quality cut may have been made on.

    A cut such as `p_outlier < 0.1` picks among galaxies of like photometry, so the training set
    must be cut likewise. The cut itself may be unknown, as when a mask made it, but it shows in the
    distributions of these.
    """
    widths = np.array([table["zhi68"] - table["zlo68"], table["zstd"]])
    widths /= quantity.error_scale(table["zbest"])
    outside = is_outside(table).astype(int)
    return [outside, table["q_nn"], table["zbest"], table["zstd"], *widths, table["p_outlier"]]


def _quantile_bins(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both in bins of the quantiles of `theirs`. The first bin and the last lie beyond those."""
    edges = np.r_[np.nextafter(float(theirs.min()), -np.inf), np.quantile(theirs, RAKED_LEVELS)]
    return np.searchsorted(edges, ours), np.searchsorted(edges, theirs)


def raked(
    weights: np.ndarray, margins: Iterable[tuple[np.ndarray, np.ndarray]], wanted: np.ndarray
) -> np.ndarray:
    """Weights under which training galaxies are distributed as a sample is, in several columns.

    For each column in turn, the weight in each bin is scaled towards the sample's share there, by
    at most a factor of 2. A bin in which the sample has nothing gets no weight.

    Args:
        weights: The training galaxies' weights so far.
        margins: For each column, the bin of each training galaxy and of each row of the sample.
        wanted: The sample's weights.
    """
    goals = [
        (ours, np.bincount(theirs, wanted, ours.max() + 1) / wanted.sum())
        for ours, theirs in margins
    ]
    for bins, goal in goals * RAKING_PASSES:
        shares = np.bincount(bins, weights, len(goal)) / max(weights.sum(), 1e-300)
        weights = weights * (goal / np.maximum(shares, goal / MOST_RAKED + 1e-300))[bins]
    return weights


def size_check(weights: Sequence[np.ndarray], in_bins: bool = False) -> Check:
    """Whether enough spectra stand in, given their weights to the target or to each bin."""
    sizes = [effective_size(each) if len(each) else 0 for each in weights]
    where = f"bin {np.argmin(sizes) + 1}, which has the fewest" if in_bins else "the target"
    text = f"Weighted to {where}, the training set is worth {min(sizes):,.0f} galaxies"
    # A bin is asked only for its mean and width, which take fewer than outliers do.
    grade = grade_of(-min(sizes), *((-100, -100, -30) if in_bins else (-500, -500, -100)))
    if grade is not Grade.PASSED:
        text += ", so what is inferred from it is noisy"
    return Check("spectra_in_bins" if in_bins else "spectra", grade, f"{text}.")


def spectra_check(model: Model | None, spectra: WeightedSpectra | None) -> Check:
    """Whether the training set can stand in for the target, given what `weigh_spectra` found."""
    if spectra:
        return size_check([spectra.weights])
    if model and model.training:
        text = "Too few training galaxies are like those selected to stand in for them."
        return Check("spectra", Grade.SERIOUS, text)
    reason = "The model is the atlas alone" if model else "The model is not at hand"
    return Check(
        "spectra", Grade.UNTESTED, f"{reason}, so no training set stands in for the target."
    )


def forecast_classes(model: Model | None, sample: Columns) -> Columns | None:
    """A table of class scores that stands in for a sample of the target; None with no classifier.

    The classifier's out-of-fold results are weighted until their magnitudes and probabilities are
    distributed as the sample's, which follows any cut and the target's own share of stars.
    """
    if not (model and model.classifier and "p_galaxy" in sample):
        return None
    known = model.classifier.validation
    margins = [_quantile_bins(known["magnitude"], _brightness(model, sample))] + [
        (
            np.digitize(known[name], RAKED_PROBABILITIES),
            np.digitize(sample[name], RAKED_PROBABILITIES),
        )
        for name in CLASS_COLUMNS
    ]
    weights = raked(known["weight"].astype(float), margins, sample["selection_weight"])
    enough = np.count_nonzero(weights) >= LEAST_TRAINING_ROWS
    return take_rows(known | {"weight": weights}, weights > 0) if enough else None


def member_metrics(model: Model, spectra: WeightedSpectra) -> dict[str, dict[str, Any]]:
    """The out-of-fold figures and the stacking weight of each member and of the baseline.

    Returns:
        For each by name: its `point_metrics`, its `nll`, and its `stacking_weight`, which is None
        for a baseline that is not stacked.
    """
    table = take_rows(spectra.columns, spectra.rows) | {"weight": spectra.weights}
    width, members = flat_range(table["redshift"], model.quantity), {}
    for name in (name.removeprefix("z_") for name in table if name.startswith("z_")):
        nll = floored_nll(np.exp(table[f"log_density_{name}"]), width)
        members[name] = point_metrics(table, model.quantity, f"z_{name}") | {
            "nll": mean(nll, spectra.weights),
            "stacking_weight": model.record["stacking_weights"].get(name),
        }
    return members


def training_sample(spectra: WeightedSpectra) -> Columns:
    """Up to 50,000 training galaxies for the figures, with their `weight`, which may be 0."""
    total = row_count(spectra.columns)
    weights = np.bincount(spectra.rows, spectra.weights, total)
    return take_rows(spectra.columns | {"weight": weights}, random_rows(total, PLOTTED_ROWS))
