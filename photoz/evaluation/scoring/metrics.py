"""From a table of scores to the figures of metrics.json.

A table of scores has a row for each galaxy: its true `redshift`, its point estimates, the `pit`,
`nll`, `cde_loss` and `crps` of its PDF, and perhaps a `weight`, `q_nn` and `magnitude`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from photoz.core.quantity import REDSHIFT, Quantity
from photoz.core.statistics import (
    ONE_SIGMA,
    cumulative_shares,
    deviation,
    effective_size,
    mean,
    quantiles,
    sigma68,
)
from photoz.core.tables import Columns, row_count, take_rows
from photoz.core.threads import ordered_map
from photoz.evaluation.scoring.cells import CELL, cell_edges, histogram, pad_cells, value_cells
from photoz.evaluation.scoring.requirements import judge, requirements_of, survey_figures
from photoz.evaluation.scoring.resampling import bootstrap_errors

AXES = ("redshift", "zbest", "magnitude", "q_nn")
CELLS_PER_POISSON_BIN = 5
TREND_BINS = 14


def public_name(name: str, quantity: Quantity) -> str:
    """A column of the scores as metrics.json calls it: for log_mass, `log_mass_true` and so on."""
    return (
        f"{quantity.name}_true"
        if quantity.scaling and name == "redshift"
        else quantity.column(name)
    )


def measure(
    scores: Columns, stacked: np.ndarray, quantity: Quantity, surveys: Sequence[str]
) -> dict[str, Any]:
    """Every figure of one set of galaxies.

    Args:
        scores: Their scores, from `score_rows`. To leave room for sorting the others, `zmean`,
            `zstd` and `p_outlier` are taken out of it once they are used.
        stacked: The sum of their PDFs, from the same.
        quantity: What the PDFs are of. Only redshift has `nz` and the surveys' figures.
        surveys: Those whose requirements are tested.
    """
    weights, count = scores.get("weight"), row_count(scores)
    headline = partial(headline_metrics, quantity=quantity)
    axes = [axis for axis in AXES if axis in scores and np.isfinite(scores[axis]).any()]
    claimed: dict[str, Any] = {
        "pull": _pull_moments(testable(scores)),
        "mean_p_outlier": mean(scores["p_outlier"], weights),
    }
    if quantity.scaling:
        claimed["distribution"] = _value_distribution(scores, stacked, quantity)
    del scores["zmean"], scores["zstd"], scores["p_outlier"]
    figures: dict[str, Any] = {
        "count": count,
        "effective_size": count if weights is None else effective_size(weights),
        **headline(scores),
        "errors": bootstrap_errors(headline, scores),
        quantity.column("zmedian"): point_metrics(scores, quantity, "zmedian"),
        "correlation": _correlation(scores),
        **claimed,
        "binned": {public_name(x, quantity): binned(scores, x, quantity, surveys) for x in axes},
    }
    if quantity.scaling:
        return figures
    figures |= {survey: survey_figures(scores, survey) for survey in ("des", "lsst")}
    figures["nz"] = _redshift_distribution(scores, stacked)
    return figures | {"requirements": judge(figures, surveys)}


def scaled_error(scores: Columns, quantity: Quantity, estimate: str = "zbest") -> np.ndarray:
    """dz = (estimate - z) / (1 + z) for redshift, and the plain difference for anything else."""
    return quantity.scaled_error(scores[estimate], scores["redshift"])


def testable(scores: Columns) -> Columns:
    """The galaxies that can test their PDFs' calibration: all but those that a forecast drew."""
    real = np.isfinite(scores["pit"])
    return scores if real.all() else take_rows(scores, real)


def pull(scores: Columns) -> np.ndarray:
    """The error of the PDF's mean, in units of the PDF's standard deviation."""
    least = 1e-5 * float(scores["zstd"].mean(dtype=float)) or 1e-6
    return (scores["zmean"] - scores["redshift"]) / np.maximum(scores["zstd"], least)


def point_metrics(
    scores: Columns, quantity: Quantity = REDSHIFT, estimate: str = "zbest"
) -> dict[str, float]:
    """The figures of one column of point estimates. docs/report.md defines each.

    Args:
        scores: A table with the true `redshift`, the estimates and any `weight`.
        quantity: Gives the scale of the errors and the outlier limit.
        estimate: The column of estimates.
    """
    dz, weights = scaled_error(scores, quantity, estimate), scores.get("weight")
    median = float(quantiles(dz, [0.5], weights)[0])
    return {
        "bias": mean(dz, weights),
        "median_bias": median,
        "scatter": deviation(dz, weights),
        "sigma68": sigma68(dz, weights),
        "nmad": 1.4826 * float(quantiles(np.abs(dz - median), [0.5], weights)[0]),
        "outlier_fraction": mean(np.abs(dz) > quantity.outlier_limit, weights),
    }


def pdf_metrics(scores: Columns) -> dict[str, float]:
    """The figures of the whole PDFs.

    Three are the means of the galaxies' scores. `pit_ks` is the largest gap between the cumulative
    distribution of the PIT and a uniform one, and the coverages are the shares of the PIT within
    the central 68.27% and 95%.
    """
    figures = {x: mean(scores[x], scores.get("weight")) for x in ("nll", "cde_loss", "crps")}
    if not row_count(scores := testable(scores)):
        return figures | dict.fromkeys(("pit_ks", "coverage_68", "coverage_95"), np.nan)
    weights = scores.get("weight")
    pit, below = cumulative_shares(scores["pit"], weights)
    below -= pit
    off_centre = np.abs(scores["pit"] - 0.5)
    return figures | {
        "pit_ks": float(max(below.max(), -below.min())),
        "coverage_68": mean(off_centre <= 0.6827 / 2, weights),
        "coverage_95": mean(off_centre <= 0.95 / 2, weights),
    }


def headline_metrics(scores: Columns, quantity: Quantity = REDSHIFT) -> dict[str, float]:
    """The figures of `zbest` and of the PDFs together."""
    return point_metrics(scores, quantity) | pdf_metrics(scores)


def _pull_moments(scores: Columns) -> dict[str, float]:
    if not row_count(scores):
        return {"mean": np.nan, "scatter": np.nan}
    values, weights = pull(scores), scores.get("weight")
    return {"mean": mean(values, weights), "scatter": deviation(values, weights)}


def _correlation(scores: Columns) -> float:
    """Pearson's, of `zbest` and the truth."""
    weights, photometric, true = scores.get("weight"), scores["zbest"], scores["redshift"]
    spread = deviation(photometric, weights) * deviation(true, weights)
    products = (photometric - mean(photometric, weights)) * (true - mean(true, weights))
    return mean(products, weights) / spread if spread else np.nan


def _redshift_distribution(scores: Columns, stacked: np.ndarray) -> dict[str, Any]:
    """The stacked PDFs against the histogram of true redshifts, both as counts of galaxies."""
    weights = scores.get("weight")
    true = histogram(scores["redshift"], weights)
    bins = -(-max(len(true), len(stacked)) // CELLS_PER_POISSON_BIN)
    cells = bins * CELLS_PER_POISSON_BIN
    true, stacked = (pad_cells(masses / masses.sum(), cells) for masses in (true, stacked))
    edges = cell_edges(cells)
    true_counts, stacked_counts = (
        row_count(scores) * shares.reshape(bins, -1).sum(1) for shares in (true, stacked)
    )
    filled = true_counts > 0
    squares = (stacked_counts - true_counts)[filled] ** 2 / true_counts[filled]
    return {
        "mean_offset": float(stacked @ (edges[:-1] + CELL / 2)) - mean(scores["redshift"], weights),
        "ks": float(np.abs(np.cumsum(stacked - true)).max()),
        "n_poisson": float(np.sqrt(squares.mean())),
        "edges": edges[::CELLS_PER_POISSON_BIN],
        "true": true_counts,
        "stacked": stacked_counts,
    }


def _value_distribution(scores: Columns, stacked: np.ndarray, quantity: Quantity) -> dict[str, Any]:
    """The same for another quantity. As the weights have a mean of 1, their sums are counts."""
    weights, edges = scores.get("weight"), value_cells(quantity)
    true = np.histogram(scores["redshift"], edges, weights=weights)[0]
    return {
        "mean_offset": mean(scores["zmean"] - scores["redshift"], weights),
        "ks": float(np.abs(np.cumsum(stacked - true)).max()) / row_count(scores),
        "edges": edges,
        "true": true,
        "stacked": stacked,
    }


def spans_decades(quantity: Quantity) -> bool:
    """Whether a quantity is best binned and drawn on a scale like a logarithm's, as masses are."""
    if not quantity.scaling:
        return False
    centre, softening = quantity.scaling[:2]
    return centre == 0 and quantity.highest - quantity.lowest > 30 * softening


def round_edges(values: np.ndarray, quantity: Quantity = REDSHIFT) -> np.ndarray:
    """Round bin edges over the bulk of the values. The outer bins reach out to hold them all.

    The values of a quantity that spans decades get edges that are even in its working value.
    """
    values = values[np.isfinite(values)]
    low, high = ends = quantiles(values, [0.002, 0.998], None).astype(float)
    if spans_decades(quantity) and np.ptp(working := quantity.to_working(ends)):
        edges = quantity.from_working(np.linspace(working[0], working[1], TREND_BINS + 1))
    else:
        rough = (high - low or abs(high) or 1) / TREND_BINS
        steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 2.5, 5, 10])
        step = steps[np.abs(np.log(steps / rough)).argmin()]
        first = np.floor(low / step)
        multiples = np.arange(first, max(np.ceil(high / step), first + 1) + 1)
        edges = np.array([float(f"{edge:.10g}") for edge in multiples * step])
    edges[0], edges[-1] = min(edges[0], float(values.min())), max(edges[-1], float(values.max()))
    return edges


def binned(
    scores: Columns, axis: str, quantity: Quantity, surveys: Sequence[str]
) -> dict[str, Any]:
    """Each figure as a list over bins of one column of the scores. An empty bin has NaNs.

    Args:
        scores: The table of scores.
        axis: The column, whose edges come from `round_edges`.
        quantity: What the PDFs are of.
        surveys: Those whose own figures are added, under names such as `lsst_outlier_rate`.

    Returns:
        The `edges`; and for each bin its `count`, its mean `centre`, every headline figure, and
        the `counting_errors` of those that are plotted.
    """
    values = scores[axis]
    edges = round_edges(values, quantity if axis in ("redshift", "zbest") else REDSHIFT)
    tops = np.append(edges[1:-1], np.inf)

    def in_bin(index: int) -> dict[str, float]:
        rows = np.flatnonzero((values >= edges[index]) & (values < tops[index]))
        return _bin_metrics(scores, rows, axis, quantity, surveys) if len(rows) else {"count": 0}

    bins = list(ordered_map(in_bin, range(len(tops))))
    names = max(bins, key=len)
    return {"edges": edges} | {name: [each.get(name, np.nan) for each in bins] for name in names}


def _bin_metrics(
    scores: Columns, rows: np.ndarray, axis: str, quantity: Quantity, surveys: Sequence[str]
) -> dict[str, float]:
    weight = {"weight": scores["weight"][rows]} if "weight" in scores else {}

    def only(*names: str) -> Columns:
        """A few columns at a time, since one bin may hold nearly every galaxy."""
        return {name: scores[name][rows] for name in names if name in scores} | weight

    of_median = point_metrics(only("redshift", "zmedian"), quantity, "zmedian")
    figures = {"count": len(rows), "centre": mean(scores[axis][rows], weight.get("weight"))}
    figures |= pdf_metrics(only("pit", "nll", "cde_loss", "crps"))
    figures |= {f"{quantity.column('zmedian')}_{name}": x for name, x in of_median.items()}
    points = only("redshift", "zbest", "q_nn")
    figures |= point_metrics(points, quantity) | counting_errors(points, quantity)
    figures |= {"q_nn": mean(points["q_nn"], points.get("weight"))} if "q_nn" in points else {}
    theirs = {survey: survey_figures(points, survey) for survey in surveys}
    return figures | {
        f"{each.survey}_{each.name}": theirs[each.survey][each.name]
        for each in requirements_of(surveys)
    }


def counting_errors(scores: Columns, quantity: Quantity) -> dict[str, float]:
    """Standard errors of the plotted figures from closed forms, as a bin is not worth a bootstrap.

    With n the effective size, a mean's is the deviation over sqrt(n), and a share p's is
    sqrt(p (1 - p) / n). A quantile's is how far it moves when its level moves by that much.
    """
    dz, weights = scaled_error(scores, quantity), scores.get("weight")
    size = len(dz) if weights is None else effective_size(weights)
    scatter, root = deviation(dz, weights), size**0.5
    squares = ((dz - mean(dz, weights)) / (scatter or 1)) ** 2
    # Half an outlier is added, so that a bin with none has an error too.
    share = (size * mean(np.abs(dz) > quantity.outlier_limit, weights) + 0.5) / (size + 1)
    tail = ONE_SIGMA[0]
    levels = np.add.outer(ONE_SIGMA, np.array([-1, 1]) * (tail * (1 - tail)) ** 0.5 / root)
    low, high = np.diff(quantiles(dz, levels.clip(0, 1).ravel(), weights).astype(float))[::2] / 2
    errors = {
        "bias": scatter / root,
        "scatter": scatter * deviation(squares, weights) / (2 * root),
        # The two quantiles have a correlation of tail / (1 - tail).
        "sigma68": (low**2 + high**2 - 2 * low * high * tail / (1 - tail)) ** 0.5 / 2,
        "outlier_fraction": (share * (1 - share)) ** 0.5 / root,
    } | ({"q_nn": deviation(scores["q_nn"], weights) / root} if "q_nn" in scores else {})
    return {f"{name}_error": float(error) for name, error in errors.items()}
