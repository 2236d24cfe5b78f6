"""The training set against the target, and the ensemble's members."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from photoz.core.tables import Columns
from photoz.evaluation.figures.labels import label, labelled, needed, training_of, value_edges
from photoz.evaluation.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    axis,
    colour_bar,
    density,
    steps,
)
from photoz.evaluation.pdf_columns import without_stars
from photoz.evaluation.results import Results
from photoz.evaluation.scoring.metrics import round_edges
from photoz.pdfs.columns import MAGNITUDE_PREFIX

LEAST_PLOTTED = 5  # target galaxies in a cell or a bin; fewer leave a gap
MARKED = 200  # of the galaxies whose spectra would help most


def plot_photometry(
    report: Results, ax: Axes | None = None, *, band: str, minus: str | None = None
) -> Axes:
    """One magnitude, or the colour `band` - `minus`, before and after weighting.

    Args:
        report: The report.
        ax: Where to draw; by default, on a new figure.
        band: One of the model's bands.
        minus: Another, to subtract from it.

    Raises:
        InputError: If the report has no training set.
    """
    training, target = training_of(report), without_stars(report.target)
    ax = axis(ax, f"{band} − {minus} [mag]" if minus else f"{band} [asinh mag]", "density")

    def values(table: Columns) -> np.ndarray:
        return table[MAGNITUDE_PREFIX + band] - (table[MAGNITUDE_PREFIX + minus] if minus else 0)

    both = np.concatenate([values(target), values(training)])
    low, high = np.nanquantile(both, [0.005, 0.995])
    edges = np.linspace(low - 0.05, high + 0.05, 36)
    wanted = density(values(target), edges, target["selection_weight"])
    steps(ax, wanted, edges, filled=True, color=PALE, label="target")
    before, after = (density(values(training), edges, w) for w in (None, training["weight"]))
    steps(ax, before, edges, color=ORANGE, linestyle="--", linewidth=1.1, label="training")
    steps(ax, after, edges, color=BLUE, linewidth=1.3, label="training, weighted")
    ax.set(ylim=(0, None), yticks=[])
    return ax


def plot_weights(report: Results, ax: Axes | None = None) -> Axes:
    """The distribution of the training galaxies' weights, and where their sum comes from."""
    weights, ax = training_of(report)["weight"], axis(ax, "log10 of the weight", "density")
    weights = weights[weights > 0]
    logs = np.log10(weights).clip(-3)
    edges = np.linspace(logs.min() - 0.1, logs.max() + 0.1, 41)
    steps(ax, density(logs, edges, None), edges, filled=True, color=PALE, label="by number")
    steps(ax, density(logs, edges, weights), edges, color=BLUE, label="by weight")
    ax.set_ylim(0, 1.15 * ax.get_ylim()[1])
    ax.legend(loc="upper left", ncols=2)
    return ax


def main_colours(report: Results) -> list[tuple[str, str]]:
    """The one or two colours that say most: those on each side of the reference band."""
    made = report.metrics["provenance"]["prediction"]
    bands = [x for x in made["bands"] if np.isfinite(report.target[MAGNITUDE_PREFIX + x]).any()]
    at = bands.index(made["reference_band"]) if made["reference_band"] in bands else 1
    first = max(min(at - 1, len(bands) - 3), 0)
    return list(pairwise(bands[first : first + 3]))


def plot_colour_map(
    report: Results, ax: Axes | None = None, *, colour: tuple[str, str] | None = None
) -> Axes:
    """Spectra over their fair share, in cells of a colour against the reference magnitude.

    A cell's fair share is the share of the target that it holds. Dots are the 200 galaxies whose
    spectra would help most. `colour` is two bands, by default the first of `main_colours`.

    Raises:
        InputError: If the report has no training set, or the target has under two bands.
    """
    blue, red = colour or needed(next(iter(main_colours(report)), None), "two bands")
    ax = labelled(report, ax, "magnitude", f"{blue} − {red} [mag]")
    reference = report.metrics["provenance"]["prediction"]["reference_band"]

    def points(table: Columns) -> np.ndarray:
        x, first, second = (table[MAGNITUDE_PREFIX + band] for band in (reference, blue, red))
        return np.column_stack([x, first - second])

    ours, known = (
        x[np.isfinite(x).all(1)]
        for x in map(points, (without_stars(report.target), training_of(report)))
    )
    if not (len(ours) and len(known)):
        return ax
    limits = np.quantile(ours, [0.003, 0.997], axis=0).T + np.array([-0.1, 0.1])
    cells = int(np.clip(min(len(ours), 4 * len(known)) ** 0.5 / 4, 8, 24))
    wanted, had = (np.histogramdd(each, cells, limits)[0].T for each in (ours, known))
    # Half a spectrum is added to both, as a cell that should hold one says little by holding none.
    supply = np.log2((had + 0.5) / (wanted * len(known) / len(ours) + 0.5)).clip(-4, 4)
    unknown = wanted < min(LEAST_PLOTTED, wanted.max())
    image = ax.imshow(
        np.ma.masked_where(unknown, supply),
        cmap="RdYlBu", vmin=-4, vmax=4, origin="lower", extent=tuple(limits.flat), aspect="auto",
    )  # fmt: skip
    bar = colour_bar(ax, image, "spectra, over their fair share")
    bar.set_ticks([-4, -2, 0, 2, 4], labels=["≤ 1/16", "1/4", "1", "4", "≥ 16"])
    if report.wanted:
        x, y = points(report.wanted)[:MARKED].T
        ax.plot(x, y, ".", color="black", markersize=2.5, scalex=False, scaley=False)
    return ax


def plot_q_nn(report: Results, ax: Axes | None = None) -> Axes:
    """The distribution of Q_NN in the target and, if known, in the weighted training set."""
    target = without_stars(report.target)
    q_nn = needed(target.get("q_nn"), "PDFs from a model that had spectra")
    edges, ax = np.linspace(0, 1, 26), labelled(report, ax, "q_nn", "density")
    heights = density(q_nn, edges, target["selection_weight"])
    steps(ax, heights, edges, filled=True, color=PALE, label="target")
    if report.training:
        heights = density(report.training["q_nn"], edges, report.training["weight"])
        steps(ax, heights, edges, color=BLUE, label="training,\nweighted")
    ax.set(xlim=(0, 1), ylim=(0, None))
    ax.legend(loc="upper left")
    return ax


def plot_target(report: Results, ax: Axes | None = None, *, column: str = "zbest") -> Axes:
    """The distribution of `zbest` or `zstd` in the target.

    Args:
        report: The report.
        ax: Where to draw; by default, on a new figure.
        column: "zbest" or "zstd", whatever the quantity is.
    """
    values, ax = report.target[column], labelled(report, ax, column, "density")
    widest = 1.05 * float(np.quantile(values, 0.998)) or 1
    edges = value_edges(report, 50, values) if column == "zbest" else np.linspace(0, widest, 51)
    steps(ax, density(values, edges, report.target["selection_weight"]), edges, color=BLUE)
    ax.set_ylim(0, None)
    return ax


def plot_members(report: Results, ax: Axes | None = None, *, metric: str = "sigma68") -> Axes:
    """An out-of-fold figure, or the `stacking_weight`, of each member and of the ensemble.

    Args:
        report: The report.
        ax: Where to draw; by default, on a new figure.
        metric: "stacking_weight", "nll", or a figure of the point estimates such as "sigma68".

    Raises:
        InputError: If the report has no training set.
    """
    training_of(report)
    rows = report.metrics["members"] | {"ensemble": report.metrics["training"]["scores"]}
    ax = labelled(
        report, ax, "stacking weight [share]" if metric == "stacking_weight" else metric, ""
    )
    colours = [{"ensemble": ORANGE, "linear": GREY}.get(name, BLUE) for name in rows]
    ax.barh(range(len(rows)), [row.get(metric) or 0 for row in rows.values()], 0.6, color=colours)
    ax.set_yticks(range(len(rows)), labels=rows, parse_math=False)
    ax.invert_yaxis()
    return ax


def plot_error_budget(report: Results, ax: Axes | None = None) -> Axes:
    """The members' disagreement, which more spectra would mend, against the rest of the error.

    The first is `zspread`, and the second is sqrt(zstd^2 - zspread^2). Each is a median over the
    target, in bins of the reference magnitude.
    """
    band = report.metrics["provenance"]["prediction"]["reference_band"]
    target, ax = (
        report.target,
        labelled(report, ax, "magnitude", f"median error in {label(report, 'value')}"),
    )
    magnitude, epistemic = target[MAGNITUDE_PREFIX + band], target["zspread"]
    if not np.isfinite(magnitude).any():
        return ax
    aleatoric = np.sqrt(
        np.maximum(target["zstd"].astype(float) ** 2 - epistemic.astype(float) ** 2, 0)
    )
    edges = round_edges(magnitude)
    labels = np.digitize(magnitude, edges)
    bins = [np.flatnonzero(labels == each) for each in range(1, len(edges))]
    centres, *errors = (
        [np.median(values[rows]) if len(rows) >= LEAST_PLOTTED else np.nan for rows in bins]
        for values in (magnitude, aleatoric, epistemic)
    )
    ax.plot(centres, errors[0], "o-", markersize=3, color=BLUE, label="aleatoric")
    ax.plot(centres, errors[1], "s--", markersize=3, color=ORANGE, label="epistemic")
    ax.set_ylim(0, None)
    ax.legend(loc="upper left")
    return ax


def plot_learning_curve(
    report: Results, ax: Axes | None = None, *, metric: str = "sigma68"
) -> Axes:
    """A figure against the number of spectra trained on.

    Args:
        report: The report.
        ax: Where to draw; by default, on a new figure.
        metric: "sigma68", "outlier_fraction" or "nll".

    Raises:
        InputError: If the report was made without `learning_curve`.
    """
    curve = needed(report.metrics.get("learning_curve"), "--learning-curve")
    ax = labelled(report, ax, "spectra trained on", metric)
    sizes = [point["spectra"] for point in curve]
    ax.plot(np.log2(sizes), [point[metric] for point in curve], "o-", color=BLUE)
    ax.set_xticks(np.log2(sizes), labels=[f"{size:,}" for size in sizes])
    return ax


def plot_importance(report: Results, ax: Axes | None = None, *, metric: str = "sigma68") -> Axes:
    """How much a figure rises when each band is unobserved.

    Args:
        report: The report.
        ax: Where to draw; by default, on a new figure.
        metric: "sigma68", "outlier_fraction" or "nll".

    Raises:
        InputError: If the report was made without `importance`.
    """
    bands = needed(report.metrics.get("band_importance"), "--importance")
    ax = axis(ax, "band left out", f"rise in {label(report, metric)}")
    ax.bar(range(len(bands)), [band[metric] for band in bands.values()], 0.6, color=BLUE)
    ax.set_xticks(range(len(bands)), labels=bands, parse_math=False)
    return ax
