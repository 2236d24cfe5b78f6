"""What the out-of-fold training results, weighted to the target, say of a run."""

from typing import Any

import numpy as np

from photoz.ensemble.model import Model
from photoz.evaluation.offsets import band_offsets
from photoz.evaluation.scores import FLAT_SHARE, RANGE, Known
from photoz.evaluation.selection import magnitudes
from photoz.evaluation.statistics import mean, point_metrics, random_rows
from photoz.evaluation.training import StandIns, uncovered_share
from photoz.neighbors.weights import effective_size
from photoz.pdfs.pdfs import PDFs
from photoz.pdfs.tables import Table, take_rows

PLOTTED_ROWS = 50_000


def forecast_rows(model: Model, stand_ins: StandIns) -> Known:
    """The stand-ins among the out-of-fold PDFs that the model keeps."""
    table = model.training
    weights = np.zeros(len(table.columns["redshift"]))
    weights[stand_ins.rows] = stand_ins.weights
    kept = table.pdfs["row"]
    rows = np.flatnonzero(weights[kept] > 0)
    pdfs = PDFs(table.pdfs.shapes, table.pdfs.columns, model.provenance)
    return Known(pdfs, rows, table.columns["redshift"][kept[rows]], weights[kept[rows]])


def member_metrics(model: Model, stand_ins: StandIns) -> dict[str, dict[str, Any]]:
    """The out-of-fold figures and the stacking weight of each member and of the baseline."""
    table = take_rows(model.training.columns, stand_ins.rows) | {"weight": stand_ins.weights}
    floor = FLAT_SHARE / (RANGE * table["redshift"].max())
    members = {}
    for name in (name.removeprefix("z_") for name in table if name.startswith("z_")):
        density = np.exp(table[f"log_density_{name}"])
        members[name] = point_metrics(table, f"z_{name}") | {
            "nll": mean(-np.log((1 - FLAT_SHARE) * density + floor), stand_ins.weights),
            "stacking_weight": model.record["stacking_weights"].get(name),
        }
    return members


def describe_training(
    model: Model, stand_ins: StandIns, target: Table
) -> tuple[Table, dict[str, Any]]:
    """A sample of the weighted training galaxies, and how well they cover the target."""
    columns = model.training.columns
    weights = np.zeros(len(columns["redshift"]))
    weights[stand_ins.rows] = stand_ins.weights
    sample = take_rows(columns | {"weight": weights}, random_rows(len(weights), PLOTTED_ROWS))
    offsets, suspect = band_offsets(
        magnitudes(sample, model.bands), magnitudes(target, model.bands), model.bands
    )
    return sample, {
        "rows": len(weights),
        "effective_size": effective_size(stand_ins.weights),
        "uncovered": uncovered_share(target),
        "band_offsets": offsets,
        "offset_band": suspect,
    }
