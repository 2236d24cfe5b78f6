"""The galaxies that are scored for a forecast, in place of a target whose truth is not known.

They are the weighted spectra as far as those cover the target. For the rest, and wholly for a model
with no spectra, they are the target's own galaxies, each with a value drawn from its PDF.
"""

from typing import Any, cast

import numpy as np

from photoz.core.statistics import effective_size
from photoz.core.tables import Columns, join_tables
from photoz.evaluation.forecast.weighted_spectra import WeightedSpectra, fairness, out_of_fold_pdfs
from photoz.evaluation.pdf_columns import galaxy_weights, is_outside
from photoz.evaluation.scoring.scores import TruthSample
from photoz.model.model import Model
from photoz.model.validation import ValidationTable
from photoz.pdfs.columns import MAGNITUDE_PREFIX
from photoz.pdfs.grid import GridPDFs
from photoz.pdfs.pdfs import PDFs

DRAWN_ROWS = 10_000  # of the target
# How many spectra the PDFs count as where both stand in: without the atlas, and with it.
MEMBERS_WORTH, POOLED_WORTH = 100, 500
GOLDEN = (5**0.5 - 1) / 2


def spectra_rows(model: Model, spectra: WeightedSpectra) -> TruthSample:
    """The weighted spectra that keep their out-of-fold PDFs."""
    table = cast(ValidationTable, model.training)  # or there would be no spectra
    pdfs, kept = out_of_fold_pdfs(model, table), table.pdf_rows
    weights = np.bincount(spectra.rows, spectra.weights, len(table.catalog))[kept]
    rows = np.flatnonzero(weights > 0)
    known = {name: spectra.columns[name][kept[rows]] for name in ("redshift", "group")}
    columns = {model.quantity.column(name): values for name, values in pdfs.columns.items()}
    renamed = PDFs(pdfs.shapes, columns, model.provenance)
    return TruthSample(renamed, rows, known | {"weight": weights[rows]})


def forecast_rows(model: Model, spectra: WeightedSpectra | None, sample: PDFs) -> TruthSample:
    """Galaxies that stand in for a whole selection. Those whose value `is_drawn` are its own.

    Few spectra cannot count the outliers, and unfair ones mislead. So of what they cover, spectra
    that are worth n galaxies take their `fairness` times n / (n + what the PDFs are worth).

    Args:
        model: The model.
        spectra: Its training galaxies, weighted to the selection; or None.
        sample: A `PDFSample` of the selection.
    """
    table, quantity = sample.columns, model.quantity
    weights = galaxy_weights(table) / galaxy_weights(table).sum()
    size = effective_size(spectra.weights) if spectra else 0
    share = size / (size + (POOLED_WORTH if "trust" in model.record else MEMBERS_WORTH))
    taken = weights * ~is_outside(table) * fairness(model, table) * share
    # Levels that are evenly spread over PDFs of like width leave little noise of the drawing.
    levels = (0.5 + GOLDEN * table["p_outlier"].argsort(kind="stable").argsort()) % 1
    known: Columns = {
        "redshift": sample.quantile(levels.clip(1e-6, 1 - 1e-6)[:, None])[:, 0].astype(float),
        "weight": weights - taken,
        "is_drawn": np.ones(len(sample), bool),
        "group": np.zeros(len(sample), int),
    }
    names = ["zbest", "q_nn", MAGNITUDE_PREFIX + model.reference_band]
    columns = {quantity.column(name): table[name] for name in names}
    pdfs = PDFs(sample.shapes, columns, model.provenance)
    if spectra and taken.any():
        theirs, rows, real = spectra_rows(model, spectra)
        real["weight"] *= taken.sum() / real["weight"].sum()
        known["group"] = np.resize(real["group"], len(sample))  # so that no field is added
        known = join_tables([real | {"is_drawn": np.zeros(len(rows), bool)}, known])
        pdfs = _joined(theirs[rows].load(list(columns)), pdfs)
    return TruthSample(pdfs, np.arange(len(pdfs)), known)


def _joined(first: PDFs, second: PDFs) -> PDFs:
    """The rows of both, in the form of the first. A distilled model's PDFs have another."""
    shapes: Any = second.shapes
    if shapes.describe() != first.shapes.describe():
        shapes = GridPDFs.from_density(first.shapes.grid, shapes.pdf(first.shapes.grid))
    return PDFs.concatenate(
        [PDFs(first.shapes, first.columns, second.provenance), PDFs(shapes, second.columns)]
    )


def basis_of(rows: TruthSample) -> dict[str, float]:
    """The number of `spectra` among a forecast's galaxies, and its weight that is `from_pdfs`."""
    drawn, weights = rows.known["is_drawn"], rows.known["weight"]
    return {"spectra": int((~drawn).sum()), "from_pdfs": float(weights @ drawn / weights.sum())}
