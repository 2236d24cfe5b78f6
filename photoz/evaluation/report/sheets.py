"""Which panels stand together on a sheet, and the laying out of each sheet."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from photoz.evaluation.figures import accuracy, maps, quality, runs, stars, training
from photoz.evaluation.figures.labels import figures_of
from photoz.evaluation.figures.style import GREY
from photoz.evaluation.results import Results
from photoz.evaluation.scoring.metrics import public_name
from photoz.evaluation.verdict import main_figures

Plot = Callable[..., Any]

TRENDS = ("bias", "sigma68", "outlier_fraction", "q_nn")
STUDIED = ("sigma68", "outlier_fraction", "nll")
PHOTOMETRY_COLUMNS = 5
WIDTH = 10.0  # inches, as are all lengths here


class Sheet(NamedTuple):
    """One figure of the report.

    Attributes:
        rows: Its panels, as functions of a report and an axis.
        height: That of one panel.
        gap: The space between two panels of a row.
        is_forecast: Whether to mark it as one.
    """

    rows: list[list[Plot]]
    height: float = 2.3
    gap: float = 0.85
    is_forecast: bool = False


def _each(plot: Plot, option: str, values: Iterable) -> list[Plot]:
    return [partial(plot, **{option: value}) for value in values]


def sheets_of(report: Results) -> dict[str, Sheet]:
    """The sheets that a report has the data for, by the names of their files."""
    metrics, figures = report.metrics, main_figures(report.metrics)
    sheets: dict[str, Sheet] = {}
    if figures:
        sheets |= _accuracy_sheets(report, figures["binned"])
    else:
        sheets["target"] = Sheet([_each(training.plot_target, "column", ("zbest", "zstd"))])
    if report.changes:
        plots = runs.plot_change, runs.plot_shift, runs.plot_both
        sheets["changes"] = Sheet(
            [[partial(x, file=n) for x in plots] for n in report.changes], gap=1.15
        )
    if report.tomography:
        sheets["nz"] = Sheet([[accuracy.plot_tomography]], 2.8)
    if report.class_curves:
        curves = [stars.plot_class_roc, stars.plot_class_precision, stars.plot_confusion]
        trends = _each(stars.plot_class_trend, "metric", ("purity", "completeness"))
        sheets["classes"] = Sheet(
            [curves, [stars.plot_reliability, *trends]], 2.2, 0.7, "classes" not in metrics
        )
    if report.sky:
        depths: list[Plot] = [partial(maps.plot_sky, show="depth"), maps.plot_depth]
        sheets["sky"] = Sheet([[maps.plot_sky, *depths * ("depth" in report.sky.cells)]], gap=1.05)
    if "q_nn" in report.target:
        errors = _each(partial(accuracy.plot_trend, against="q_nn"), "metric", TRENDS[1:3])
        errors = errors if figures and "q_nn" in figures["binned"] else []
        sheets["q_nn"] = Sheet(
            [[training.plot_q_nn, *errors]], 2.0, is_forecast=bool(errors) and "bias" not in metrics
        )
    if report.training:
        sheets |= _training_sheets(report)
    if "som" in metrics:
        shown = [x for x in metrics["som"] if "q_nn" in report.target or x.startswith("target")]
        sheets["som"] = Sheet([_each(maps.plot_som, "show", shown)], 2.3, 0.4)
    if report.tsne:
        sheets["tsne"] = Sheet([_each(maps.plot_tsne, "show", ("spectra", "zbest"))], 3.6, 0.3)
    return sheets


def _accuracy_sheets(report: Results, binned: dict[str, Any]) -> dict[str, Sheet]:
    axes = [x for x in accuracy.TREND_AXES if public_name(x, report.quantity) in binned]
    trends = [
        _each(partial(accuracy.plot_trend, metric=metric, shared=True), "against", axes)
        for metric in TRENDS
        if metric in next(iter(binned.values()))
    ]
    cuts = _each(quality.plot_cuts, "metric", ("outlier_fraction", "scatter"))
    sheets = {
        "trends": Sheet(trends, 1.45, 0.12),
        "redshifts": Sheet([[accuracy.plot_redshifts, accuracy.plot_stacked]], 3.4, 1.3),
        "calibration": Sheet([[accuracy.plot_pit, accuracy.plot_coverage, accuracy.plot_pull]]),
        "examples": Sheet([_each(accuracy.plot_examples, "kind", ("good", "bad"))]),
        "cuts": Sheet([cuts, [quality.plot_roc, quality.plot_precision]]),
    }
    if "bias" not in report.metrics and not report.metrics["forecast"]["spectra"]:
        # Values that were drawn from the PDFs cannot test them.
        del sheets["calibration"]
        sheets["redshifts"] = Sheet([[accuracy.plot_redshifts, training.plot_target]], 3.4, 1.3)
    return {
        name: x._replace(is_forecast="bias" not in report.metrics) for name, x in sheets.items()
    }


def _training_sheets(report: Results) -> dict[str, Sheet]:
    made = report.metrics["provenance"]["prediction"]
    panels: list[Plot] = [partial(training.plot_photometry, band=made["reference_band"])]
    panels += [
        partial(training.plot_photometry, band=x, minus=y) for x, y in pairwise(made["bands"])
    ]
    starts = range(0, len(panels), PHOTOMETRY_COLUMNS)
    colours = _each(training.plot_colour_map, "colour", training.main_colours(report)[:1])
    members = _each(training.plot_members, "metric", ("sigma68", "stacking_weight"))
    sheets = {
        "photometry": Sheet([panels[at : at + PHOTOMETRY_COLUMNS] for at in starts], 1.7, 0.3),
        "weights": Sheet([[*colours, training.plot_weights]], 3.0, 1.4),
        "members": Sheet([[*members, training.plot_error_budget]], 2.0),
    }
    if "learning_curve" in report.metrics:
        sheets["learning_curve"] = Sheet([_each(training.plot_learning_curve, "metric", STUDIED)])
    if "band_importance" in report.metrics:
        sheets["importance"] = Sheet([_each(training.plot_importance, "metric", STUDIED)])
    return sheets


def draw(report: Results, name: str, sheet: Sheet) -> Figure:
    """Draw one sheet. Margins are fixed: matplotlib's layout engines would double the time.

    Args:
        report: The report.
        name: The sheet's name. "trends" shares its axes, and "photometry" its legend.
        sheet: Its panels, from `sheets_of`.
    """
    rows, columns, joined = len(sheet.rows), len(sheet.rows[0]), name == "trends"
    down = 0.2 if joined else 0.8 if name == "classes" else 0.6
    left, right, bottom, top = 0.85, 0.3, 0.5, 0.4
    has_keys = joined and bool(figures_of(report).get("requirements"))
    right += 1.45 * has_keys
    height = rows * (sheet.height + down) - down + bottom + top
    wide = (WIDTH - left - right + sheet.gap) / columns - sheet.gap
    figure = Figure(figsize=(WIDTH, height))
    grid = figure.add_gridspec(
        rows, columns, left=left / WIDTH, right=1 - right / WIDTH, bottom=bottom / height,
        top=1 - top / height, wspace=sheet.gap / wide, hspace=down / sheet.height,
    )  # fmt: skip
    sharing: dict = {"sharex": "col", "sharey": "row"} if joined else {}
    table = grid.subplots(squeeze=False, **sharing)
    for axes, plots in zip(table, sheet.rows, strict=True):
        for ax, plot in zip(axes, plots, strict=False):
            if ax.get_xscale() == "linear":  # a panel above may have set it, and shares it
                ax.locator_params(nbins=10 if columns == 1 else 5 if columns < 4 else 4, axis="x")
            ax.locator_params(nbins=4 if joined else 5, axis="y")
            plot(report, ax)
        for unused in axes[len(plots) :]:
            unused.remove()
    if joined:
        for ax in table[:-1].flat:
            ax.set_xlabel("")
        for ax in table[:, -1]:
            if len(ax.get_legend_handles_labels()[0]) > 1:
                ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    if name in ("trends", "photometry"):
        for ax in table[:, 1:].flat:
            ax.set_ylabel("")
        figure.align_ylabels()
    if name == "photometry":
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="upper center", ncols=3)
    if sheet.is_forecast:
        figure.text(0.005, 1 - 0.16 / height, "forecast", color=GREY)
    return figure
