"""What a figure needs of a report: its parts, and the names and scales of its axes."""

from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import FixedLocator, LogLocator

from photoz.core.errors import InputError
from photoz.core.tables import Columns
from photoz.evaluation.figures.style import VERMILION, axis, colour_bar
from photoz.evaluation.results import Results
from photoz.evaluation.scoring.metrics import spans_decades
from photoz.evaluation.verdict import main_figures

Part = TypeVar("Part")


def needed(part: Part | None, what: str) -> Part:
    """A part of a report. Raises InputError, saying what it takes, if the report has none."""
    if part is None:
        raise InputError(f"This figure needs {what}.")
    return part


def figures_of(report: Results) -> dict[str, Any]:
    """The measured or else the forecast figures."""
    return needed(
        main_figures(report.metrics), "true redshifts or a model: give --truth or --model"
    )


def scores_of(report: Results) -> Columns:
    """The galaxies that those are of."""
    return needed(report.scores, "true redshifts or a model: give --truth or --model")


def training_of(report: Results) -> Columns:
    """The weighted training galaxies."""
    return needed(report.training, "the training set: give --model")


def label(report: Results, name: str) -> str:
    """What a figure calls a column or a metric. A name that is not known stands for itself.

    In a forecast the known values are the training set's or were drawn, and are never called true.
    """
    quantity, measured = report.quantity, "bias" in report.metrics
    band = report.metrics["provenance"]["prediction"].get("reference_band", "reference")
    value, error = (quantity.name, "error") if quantity.scaling else ("z", "dz")
    has_spectra = report.metrics.get("forecast", {}).get("spectra")
    known = f"{'true' if measured else 'training' if has_spectra else 'drawn'} {value}"
    forecast = f"{value} {'of spectra, or ' if has_spectra else ''}drawn from PDFs"
    whole = (known if quantity.scaling else "true redshift z") if measured else forecast
    return {
        "value": value if quantity.scaling else "redshift z",
        "known": known,
        "redshift": whole,
        "zbest": quantity.column("zbest") if quantity.scaling else "photometric redshift zbest",
        "magnitude": f"{band} [asinh mag]",
        "q_nn": "training coverage Q_NN",
        "bias": f"bias, mean {error}",
        "scatter": f"scatter of {error}",
        "sigma68": f"σ68 of {error}",
        "outlier_fraction": "outliers [share]",
        "nll": f"−ln p({known})",
        "count": "galaxies a bin",
    }.get(name, quantity.column(name))


def labelled(report: Results, ax: Axes | None, x: str, y: str) -> Axes:
    """`axis`, for columns of a report. A quantity that spans decades gets a scale to suit.

    Args:
        report: The report.
        ax: An axis, or None for a new one.
        x: The name of a column or a metric, for `label`; or the label itself.
        y: The same.
    """
    ax, quantity = axis(ax, label(report, x), label(report, y)), report.quantity
    for name, set_scale, ticks in ((x, ax.set_xscale, ax.xaxis), (y, ax.set_yscale, ax.yaxis)):
        if name in ("value", "redshift", "zbest") and quantity.scaling and spans_decades(quantity):
            set_scale("asinh", linear_width=quantity.scaling[1], subs=None)
            powers = 10.0 ** np.arange(np.ceil(np.log10(2 * quantity.scaling[1])), 31)
            ticks.set_major_locator(FixedLocator([*-powers[::-1], 0, *powers]))
            ticks.set_major_formatter("{x:.0e}")
    return ax


def value_edges(report: Results, cells: int, *samples: np.ndarray) -> np.ndarray:
    """Edges over nearly all of some values of the quantity, evenly spaced on its axis."""
    quantity = report.quantity
    ends = np.array([np.quantile(each.astype(float), [0.001, 0.999]) for each in samples])
    low, high = quantity.to_working(np.array([ends.min(), ends.max()]))
    if not quantity.scaling:
        return np.linspace(0, 1.05 * max(high, 0.01), cells + 1)
    ends = np.array([low, high]) + np.array([-1, 1]) * (0.03 * (high - low) + 1e-3)
    if spans_decades(quantity):
        return quantity.from_working(np.linspace(ends[0], ends[1], cells + 1))
    low, high = quantity.from_working(ends)
    return np.linspace(low, high, cells + 1)


def draw_pairs(
    report: Results, ax: Axes, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> None:
    """Draw the density of two values of the quantity for each galaxy, with the outlier limit.

    Args:
        report: The report, for its quantity.
        ax: Where to draw.
        x: The values from which the limit is measured, such as the true ones.
        y: The others.
        weights: Each galaxy's, or None.
    """
    quantity, edges = (
        report.quantity,
        value_edges(report, int(np.clip(len(x) ** 0.5, 30, 120)), x, y),
    )
    weights = None if weights is None else weights / weights.mean()
    counts = np.histogram2d(y, x, edges, weights=weights)[0]
    norm = LogNorm(1, max(counts.max(), 3), clip=True)
    image = ax.pcolormesh(edges, edges, np.ma.masked_equal(counts, 0), norm=norm, rasterized=True)
    colour_bar(ax, image, "galaxies a cell", format="%g", ticks=LogLocator(subs=(1, 3)))
    ax.plot(edges, edges, color="white", linewidth=0.6)
    for sign, name in ((1, "outlier limit"), (-1, None)):
        limit = edges + sign * quantity.outlier_limit * quantity.error_scale(edges)
        ax.plot(edges, limit, color=VERMILION, linestyle="--", linewidth=1, label=name)
    ax.set(xlim=edges[[0, -1]], ylim=edges[[0, -1]])
    ax.legend(loc="upper left", frameon=True)
