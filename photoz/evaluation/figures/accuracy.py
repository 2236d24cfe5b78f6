"""Point estimates and PDFs against the true values or, in a forecast, those of its stand-ins."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from photoz.core.errors import InputError
from photoz.core.statistics import effective_size
from photoz.core.tables import Columns, row_count
from photoz.evaluation.figures.labels import (
    draw_pairs,
    figures_of,
    label,
    labelled,
    needed,
    scores_of,
    value_edges,
)
from photoz.evaluation.figures.style import (
    BLUE,
    COLOURS,
    GREY,
    ORANGE,
    PALE,
    band,
    density,
    guide,
    steps,
)
from photoz.evaluation.results import Results
from photoz.evaluation.scoring.metrics import public_name, pull, spans_decades, testable
from photoz.evaluation.scoring.requirements import Requirement, requirements_of

LEAST_PLOTTED = 10  # galaxies in a bin; fewer leave a gap
IN_VIEW = 0.93  # on shared axes, the share of the galaxies whose bins set the scale
TREND_AXES = ("redshift", "zbest", "magnitude")


def plot_trend(
    report: Results,
    ax: Axes | None = None,
    *,
    metric: str = "sigma68",
    against: str = "redshift",
    shared: bool = False,
) -> Axes:
    """A figure in bins, with a band of one standard error and the requirements that are like it.

    A survey's own figure is a thin line, and its limit a dashed one of the same colour.

    Args:
        report: The report.
        ax: Where to draw.
        metric: Any figure of `metrics["binned"]`, such as bias, outlier_fraction, q_nn or count.
        against: "redshift" (the true value), "zbest", "magnitude" or "q_nn".
        shared: Whether to take one scale for the first three of those, which the few galaxies in
            the extreme bins do not set. A triangle marks a point that lies beyond it.

    Raises:
        InputError: If the report has no such figure in such bins.
    """
    binned = _binned(report, against)
    if metric not in binned:
        raise InputError(f"This report has no {metric!r} in bins of {against!r}.")
    ax = labelled(report, ax, against, "mean Q_NN" if metric == "q_nn" else metric)
    centres = np.array(binned["centre"], float)
    if metric == "count":
        ax.vlines(centres, 0, binned["count"], color=PALE, linewidth=7)
        ax.set_ylim(0, None)
        return ax
    values, errors = _series(binned, metric), _series(binned, f"{metric}_error")
    band(ax, centres, values - errors, values + errors, BLUE)
    ax.plot(centres, values, "o-", color=BLUE, markersize=2.5, label=label(report, metric))
    theirs = _requirements(report, metric)
    for each, colour in zip(theirs, COLOURS[1:], strict=False):
        name = f"{each.survey.upper()}: {each.label}"
        ax.plot(
            centres, _series(binned, f"{each.survey}_{each.name}"), color=colour, lw=1, label=name
        )
        for limit in (each.limit, -each.limit) if metric == "bias" else (each.limit,):
            ax.axhline(limit, color=colour, linewidth=0.8, linestyle="--")
    if theirs:
        ax.plot([], [], color=GREY, linewidth=0.8, linestyle="--", label="the limit")
    if "bias" in metric:
        ax.axhline(0, color=GREY, linewidth=0.6)
    elif metric not in ("nll", "cde_loss"):
        ax.set_ylim(0, 1 if metric == "q_nn" else None)
    if shared and metric != "q_nn":
        top = _shared_top(report, metric, theirs)
        ax.set_ylim(-top if "bias" in metric else 0, top)
        for sign, marker in ((1, "^"), (-1, "v")):
            beyond = centres[sign * values > top]
            ax.plot(beyond, np.full(len(beyond), 0.95 * sign * top), marker, color=BLUE, ms=4)
    return ax


def _binned(report: Results, against: str) -> dict[str, Any]:
    return figures_of(report)["binned"].get(public_name(against, report.quantity), {})


def _series(binned: dict[str, Any], name: str) -> np.ndarray:
    """One figure in each bin; NaN where there is none, or the galaxies are too few."""
    values = np.array(binned.get(name, np.nan), float)
    return np.where(np.array(binned["count"]) >= LEAST_PLOTTED, values, np.nan)


def _requirements(report: Results, metric: str) -> list[Requirement]:
    surveys = [each["survey"].lower() for each in figures_of(report).get("requirements", ())]
    return [each for each in requirements_of(surveys) if each.panel == metric]


def _shared_top(report: Results, metric: str, theirs: list[Requirement]) -> float:
    """The end of an axis that shows every limit, and the bins of most galaxies in each panel."""
    tops = [each.limit for each in theirs]
    for binned in filter(None, (_binned(report, against) for against in TREND_AXES)):
        sizes = np.abs(_series(binned, metric)) + _series(binned, f"{metric}_error")
        if (seen := np.isfinite(sizes)).any():
            counts = np.array(binned["count"])[seen]
            tops.append(np.quantile(sizes[seen], IN_VIEW, weights=counts, method="inverted_cdf"))
    return 1.25 * max(tops, default=0) or 1


def plot_redshifts(report: Results, ax: Axes | None = None) -> Axes:
    """The density of `zbest` against the true value, on a logarithmic scale."""
    scores, ax = scores_of(report), labelled(report, ax, "redshift", "zbest")
    draw_pairs(report, ax, scores["redshift"], scores["zbest"], scores.get("weight"))
    return ax


def plot_stacked(report: Results, ax: Axes | None = None) -> Axes:
    """The sum of the PDFs against the distribution of the true values."""
    figures, quantity = figures_of(report), report.quantity
    edges, true, stacked = (
        np.array(figures["distribution" if quantity.scaling else "nz"][name], float)
        for name in ("edges", "true", "stacked")
    )
    unit = (
        f"galaxies per unit {quantity.name}" if quantity.scaling else "n(z) [galaxies per unit z]"
    )
    widths = 1 if spans_decades(quantity) else np.diff(edges)
    ax = labelled(report, ax, "value", "count" if spans_decades(quantity) else unit)
    steps(
        ax,
        true / widths,
        edges,
        filled=True,
        color=PALE,
        label=label(report, "known" if "bias" in report.metrics else "redshift"),
    )
    steps(ax, stacked / widths, edges, color=BLUE, label="stacked PDFs")
    both = np.cumsum(true + stacked)
    first, last = np.searchsorted(
        both, np.array([0.001 * bool(quantity.scaling), 0.999]) * both[-1]
    )
    ax.set(xlim=(edges[first], edges[last + 1]), ylim=(0, None))
    ax.legend(loc="best")
    return ax


def plot_tomography(report: Results, ax: Axes | None = None) -> Axes:
    """The n(z) of the tomographic bins with their bands, and any truth."""
    return needed(report.tomography, "PDFs of redshift, enough to fill the bins").plot(ax)


def plot_pit(report: Results, ax: Axes | None = None) -> Axes:
    """The distribution of each PDF's mass below its true value; flat if calibrated.

    A U shape means that the PDFs are too narrow, a hump that they are too wide, and a slope that
    they are biased. The grey band is twice the counting noise of one bar.
    """
    scores, edges = _tests_of(report), np.linspace(0, 1, 26)
    ax = labelled(report, ax, f"PIT, probability below the {label(report, 'known')}", "density")
    heights = density(scores["pit"], edges, scores.get("weight"))
    noise = 2 * (len(heights) / _size(scores)) ** 0.5
    ax.fill_between([0, 1], 1 - noise, 1 + noise, color=PALE, linewidth=0)
    steps(ax, heights, edges, color=BLUE)
    ax.set(xlim=(0, 1), ylim=(0, max(1.6, 1.1 * heights.max())))
    return ax


def _tests_of(report: Results) -> Columns:
    scores = testable(scores_of(report))
    return needed(scores if row_count(scores) else None, "true redshifts or spectra: give --truth")


def _size(scores: Columns) -> float:
    return effective_size(scores["weight"]) if "weight" in scores else len(scores["pit"])


def plot_coverage(report: Results, ax: Axes | None = None) -> Axes:
    """How often central intervals hold the true value, less how often they claim to.

    Above zero the PDFs are too wide, and below it too narrow. For an interval that claims a share
    p of n galaxies, the counting noise is sqrt(p (1 - p) / n).
    """
    scores, edges = _tests_of(report), np.linspace(0, 1, 51)
    ax = labelled(report, ax, "central interval [%]", "held − claimed [% points]")
    held = np.cumsum(density(np.abs(2 * scores["pit"] - 1), edges, scores.get("weight"))) / 50
    noise = 200 * np.sqrt(edges * (1 - edges) / _size(scores))
    excess = 100 * (np.append(0, held) - edges)
    ax.fill_between(100 * edges, -noise, noise, color=PALE, label="counting noise, 2σ")
    ax.plot(100 * edges, excess, color=BLUE)
    reach = max(5, 1.2 * np.abs(excess).max())
    ax.set(xlim=(0, 100), ylim=(-reach, reach))
    ax.legend(loc="lower left" if excess.sum() > 0 else "upper left")
    return ax


def plot_pull(report: Results, ax: Axes | None = None) -> Axes:
    """The errors in units of each PDF's own width.

    That is (zmean - z) / zstd. It has a mean of 0 and a deviation of 1 if the PDFs are right, but
    is Gaussian only if they are.
    """
    scores, edges = _tests_of(report), np.linspace(-5, 5, 51)
    ax = labelled(report, ax, "pull, error of the mean / PDF's width", "density")
    steps(ax, density(pull(scores), edges, scores.get("weight")), edges, color=BLUE)
    guide(ax, edges, np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi), "unit\nGaussian")
    ax.set(xlim=(-5, 5), ylim=(0, None))
    ax.legend(loc="upper right")
    return ax


def plot_examples(report: Results, ax: Axes | None = None, *, kind: str = "good") -> Axes:
    """A few "good" or "bad" PDFs, each with its true value (star) and `zbest` (dot).

    Args:
        report: The report.
        ax: Where to draw; by default, on a new figure.
        kind: "good" ones have an error under the median, and "bad" ones are outliers.

    Raises:
        InputError: If the report has neither a truth nor a forecast.
    """
    scores_of(report)
    pdfs, ax = report.examples[kind], labelled(report, ax, "value", "PDF, scaled to its peak")
    z = value_edges(report, 600, pdfs.quantile([0.005, 0.995]).ravel(), pdfs["redshift"])
    colour = BLUE if kind == "good" else ORANGE
    for row, curve in enumerate(pdfs.pdf(z) * np.gradient(z)):  # per length of the axis
        heights = row + 0.9 * curve / (curve.max() or 1)
        ax.fill_between(z, row, heights, color=colour, alpha=0.6, linewidth=0)
    rows, best = np.arange(len(pdfs)) + 0.1, report.quantity.column("zbest")
    ax.plot(pdfs["zbest"], rows, "o", color="black", mfc="white", markersize=5, label=best)
    ax.plot(pdfs["redshift"], rows, "*", color="black", markersize=8, label=label(report, "known"))
    ax.set(xlim=z[[0, -1]], ylim=(0, len(pdfs) + 0.4), yticks=[])
    ax.set_title({"good": "good: better than the median", "bad": "bad: outliers"}[kind], y=1)
    ax.legend(loc="upper left", ncols=2)
    return ax
