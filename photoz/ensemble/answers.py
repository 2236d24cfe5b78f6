"""Every output column of a batch of galaxies, the same in prediction and out of fold."""

import numpy as np

from photoz.catalog.catalog import Catalog
from photoz.ensemble.stack import Stack
from photoz.ensemble.student import Student
from photoz.estimators.protocol import Batch
from photoz.neighbors.features import FeatureSpace
from photoz.neighbors.index import NeighborIndex
from photoz.pdfs.columns import DESCRIPTIONS, MAGNITUDE_PREFIX, Flag
from photoz.pdfs.draws import uniform_draws
from photoz.pdfs.pdfs import PDFs

MAGNITUDE_STEP = 1 / 1024


def make_batch(space: FeatureSpace, index: NeighborIndex, catalog: Catalog, count: int) -> Batch:
    """Features and `count` neighbours of galaxies that each have at least one band."""
    magnitudes = space.magnitudes(catalog)
    return Batch(space, space.inputs(catalog), index.search(magnitudes, count))


def answer(estimator: Stack | Student, batch: Batch, ids: np.ndarray, seed: int) -> PDFs:
    shapes, points, spread = estimator.estimate(batch)
    columns = shapes.summaries(uniform_draws(ids, seed))
    zbest = np.maximum((points | columns)[estimator.best], 0)
    q_nn, outside = batch.neighbors.q_nn, batch.neighbors.outside
    missing = np.einsum("rb->r", batch.inputs[:, batch.space.missing_inputs][:, :-1]) > 0
    flags = missing * np.uint8(Flag.MISSING_BAND) | outside * np.uint8(Flag.OUTSIDE)
    columns |= {"id": ids, "zbest": zbest, "zspread": spread, "q_nn": q_nn, "flags": flags}
    columns["p_outlier"] = shapes.outlier_mass(zbest)
    return PDFs(shapes, {name: columns[name] for name in DESCRIPTIONS})


def magnitude_columns(bands: tuple[str, ...], magnitudes: np.ndarray) -> dict[str, np.ndarray]:
    """Rounded, as the last bits would cost more room in a file than they are worth."""
    rounded = np.rint(np.ascontiguousarray(magnitudes.T) / MAGNITUDE_STEP) * MAGNITUDE_STEP
    return {MAGNITUDE_PREFIX + band: values for band, values in zip(bands, rounded, strict=True)}
