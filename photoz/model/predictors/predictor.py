"""What every kind of model must do, and the columns that follow from its answer."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from photoz.core.quantity import Quantity
from photoz.core.sampling import uniform_draws
from photoz.estimators.member import Batch
from photoz.features.space import FeatureSpace
from photoz.pdfs.columns import CLASS_COLUMNS, DESCRIPTIONS, MAGNITUDE_PREFIX, Flag
from photoz.pdfs.mixture import MixturePDFs
from photoz.pdfs.pdfs import PDFs
from photoz.pdfs.shapes import Shapes

MAGNITUDE_STEP = 1 / 1024
_LOWER_EDGES = np.array([0, 0.003, 0.015, 0.05, 0.11, 0.19, 0.29, 0.395])
QUANTILE_EDGES = np.r_[_LOWER_EDGES, 0.5, 1 - _LOWER_EDGES[::-1]]


class Estimate(NamedTuple):
    """A predictor's answer for a batch of galaxies.

    Attributes:
        shapes: The PDFs.
        points: Point estimates that do not follow from the PDFs, by name.
        spread: How far the predictor's own parts disagree, which becomes `zspread`.
        columns: Any further columns for the PDF file. `flags` adds to the usual flags.
    """

    shapes: Shapes
    points: dict[str, np.ndarray]
    spread: np.ndarray
    columns: Mapping[str, np.ndarray] = {}


class Predictor(Protocol):
    """A frozen dataclass of arrays and numbers that turns fluxes and errors into PDFs."""

    @property
    def best(self) -> str:
        """What `zbest` is: one of its `Estimate.points`, or a summary such as "zmedian"."""

    @property
    def neighbors(self) -> int:
        """How many training neighbours it needs of each galaxy. Q_NN alone needs one."""

    @property
    def block_rows(self) -> int:
        """The size of batch that it is quickest on."""

    @property
    def needs_atlas(self) -> bool:
        """Whether its batches must hold what the atlas makes of their galaxies."""

    def estimate(self, batch: Batch) -> Estimate:
        """Each galaxy's PDF, whatever the other galaxies of the batch are."""

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        """Raise InputError if the stored arrays would take a kernel out of bounds."""


def predict_batch(predictor: Predictor, batch: Batch, seed: int) -> PDFs:
    """A batch's PDFs with their summaries and flags, the same in prediction and out of fold."""
    shapes, points, spread, further = predictor.estimate(batch)
    ids, neighbors = batch.galaxies.ids, batch.neighbors
    columns = shapes.summaries(uniform_draws(ids, seed))
    zbest = np.maximum((points | columns)[predictor.best], batch.quantity.lowest)
    missing = np.einsum("rb->r", batch.inputs[:, batch.space.missing_inputs][:, :-1]) > 0
    outside = neighbors.outside | batch.space.out_of_range(batch.galaxies).any(axis=1)
    if batch.atlas:
        outside |= batch.atlas.unfitted
        further = dict(zip(CLASS_COLUMNS, batch.atlas.classes.T, strict=True)) | dict(further)
    flags = missing * np.uint8(Flag.MISSING_BAND) | outside * np.uint8(Flag.OUTSIDE)
    columns |= {"id": ids, "zbest": zbest, "zspread": spread, "q_nn": neighbors.q_nn}
    columns |= {**further, "flags": flags | further.get("flags", 0)}
    columns["p_outlier"] = shapes.outlier_mass(zbest, batch.quantity)
    return PDFs(shapes, {name: columns[name] for name in (*DESCRIPTIONS, *further)})


def asinh_columns(bands: tuple[str, ...], magnitudes: np.ndarray) -> dict[str, np.ndarray]:
    """The columns asinh_mag_<band>, rounded, as the last bits are not worth their room."""
    rounded = np.rint(np.ascontiguousarray(magnitudes.T) / MAGNITUDE_STEP) * MAGNITUDE_STEP
    return {MAGNITUDE_PREFIX + band: values for band, values in zip(bands, rounded, strict=True)}


def in_own_units(pdfs: PDFs, quantity: Quantity, seed: int) -> PDFs:
    """PDFs of a quantity's working value, as PDFs of the quantity itself.

    No uniform grid can hold every range, so each PDF becomes a Gaussian for each of a fixed set of
    its quantile bins. Their overlap makes it smooth, and widens it by about 2%. The columns keep
    their redshift names. PDFs of redshift are returned as they are.
    """
    if not quantity.scaling:
        return pdfs
    weights = np.diff(QUANTILE_EDGES)
    levels = QUANTILE_EDGES[:-1] + np.outer([0.25, 0.75], weights)
    low, high = np.split(quantity.from_working(pdfs.shapes.quantile(levels.ravel())), 2, axis=1)
    widths = np.maximum(high - low, 1e-5 * np.abs(high))
    shapes = MixturePDFs.from_components(
        np.broadcast_to(weights, low.shape), (low + high) / 2, widths
    )
    columns = pdfs.columns | shapes.summaries(uniform_draws(pdfs["id"], seed))
    columns["zspread"] = (pdfs["zspread"] * quantity.stretch(pdfs["zbest"])).astype(np.float32)
    columns["zbest"] = quantity.from_working(pdfs["zbest"]).astype(np.float32)
    columns["p_outlier"] = shapes.outlier_mass(columns["zbest"], quantity)
    return PDFs(shapes, columns)
