"""Scoring the PDFs of the galaxies whose redshifts, or other true values, are known."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from photoz.core.quantity import Quantity
from photoz.core.tables import Columns, take_rows
from photoz.evaluation.pdf_columns import read_table, reference_magnitude
from photoz.evaluation.scan import map_chunks
from photoz.evaluation.scoring.cells import CELL, add_masses, stack_pdfs, value_cells
from photoz.evaluation.scoring.metrics import scaled_error
from photoz.evaluation.scoring.score_kernels import score_grid, score_mixtures
from photoz.pdfs.grid import GridPDFs
from photoz.pdfs.mixture import MixturePDFs
from photoz.pdfs.pdfs import PDFs
from photoz.pdfs.shapes import for_kernel

# PDFs are judged from z = 0 to RANGE times the highest true redshift, and for `nll` are mixed
# with a flat density of this share, so that one zero does not make it infinite.
RANGE = 1.25
FLAT_SHARE = 0.001
NEGLIGIBLE_MASS = 0.005
TRUNCATED_POINTS = 1000
EXAMPLES = 3


class TruthSample(NamedTuple):
    """Galaxies to score.

    Attributes:
        pdfs: PDFs, among which are theirs.
        rows: Their rows of those, rising.
        known: Their true `redshift`, any `weight`, and any `flags` and `group` for the scores. A
            value that `is_drawn` from the galaxy's own PDF cannot test that, and gets a NaN `pit`.
    """

    pdfs: PDFs
    rows: np.ndarray
    known: Columns


def flat_range(redshift: np.ndarray, quantity: Quantity) -> float:
    """The width of the flat density in `nll`, given the true values."""
    if quantity.scaling:
        return quantity.highest - quantity.lowest
    return RANGE * max(float(redshift.max()), CELL)


def floored_nll(density: np.ndarray, width: float) -> np.ndarray:
    """-ln p, for densities at the truth, mixed with a little of a flat one of this width."""
    return -np.log((1 - FLAT_SHARE) * density + FLAT_SHARE / width)


def score_shapes(shapes: GridPDFs | MixturePDFs, redshift: np.ndarray, top: float) -> Columns:
    """Each galaxy's `pit`, `nll`, `cde_loss` and `crps`, for its PDF between z = 0 and `top`.

    With p the density, F its cumulative and z the truth:

        pit = F(z)                     nll = -ln(0.999 p(z) + 0.001 / top)
        cde_loss = ∫p² - 2 p(z)        crps = ∫(F - step at z)²

    A PDF with over 0.5% of its mass outside that range is cut to it, and normalised again.
    """
    integrals = _integrals(shapes, redshift)
    inside = np.diff(shapes.cdf([0, top]))[:, 0]
    spilling = np.flatnonzero((inside < 1 - NEGLIGIBLE_MASS) & (inside > NEGLIGIBLE_MASS))
    if len(spilling):
        grid = np.linspace(0, top, TRUNCATED_POINTS)
        truncated = GridPDFs.from_density(grid, shapes[spilling].pdf(grid))
        redone = _integrals(truncated, redshift[spilling])
        resolved = np.isfinite(truncated.density[:, 0])
        integrals[:, spilling[resolved]] = redone[:, resolved]
    return _scores(integrals, top)


def score_values(shapes: MixturePDFs, values: np.ndarray, quantity: Quantity) -> Columns:
    """The same for the whole PDFs of another quantity, in its own units.

    The kernel squares widths in single precision, so it is given them in outlier limits.
    """
    unit = np.float32(quantity.outlier_limit)
    scaled = MixturePDFs(shapes.weights, shapes.means / unit, shapes.stds / unit)
    units = np.array([[1 / unit], [1], [1 / unit], [unit]], float)
    return _scores(_integrals(scaled, values / unit) * units, flat_range(values, quantity))


def _scores(integrals: np.ndarray, width: float) -> Columns:
    density, pit, square, crps = integrals
    return {
        "pit": pit.clip(0, 1),
        "nll": floored_nll(density, width),
        "cde_loss": square - 2 * density,
        "crps": crps,
    }


def _integrals(shapes: GridPDFs | MixturePDFs, redshift: np.ndarray) -> np.ndarray:
    """The density at the truth, the PIT, the integral of the squared density and the CRPS."""
    out = np.zeros((4, len(shapes)), np.float32)
    if isinstance(shapes, GridPDFs):
        start, step = shapes.grid[0], np.diff(shapes.grid).mean()
        score_grid(shapes.density.view(np.uint16), start, step, for_kernel(redshift), out)
    else:
        planes = (for_kernel(array.T) for array in shapes.arrays.values())
        score_mixtures(*planes, for_kernel(redshift), out)
    return out


def score_rows(sample: TruthSample) -> tuple[Columns, np.ndarray]:
    """Score some galaxies. Chunks of a file that hold none of them are not read.

    Returns:
        Their table of scores, whose weights have a mean of 1; and the weighted sum of their PDFs,
        as masses in the cells of `cell_edges` for redshift, or else of `value_cells`.
    """
    pdfs, rows, known = sample
    quantity, sources = pdfs.quantity, _score_columns(pdfs)
    # Single precision halves the memory, but cannot hold the square of a luminosity.
    kind = np.float32 if 1e-6 < quantity.outlier_limit < 1e6 else np.float64
    names = [*sources, "pit", "nll", "cde_loss", "crps"]
    scores = {name: np.empty(len(rows), kind) for name in names}
    scores |= {name: known[name] for name in ("flags", "group") if name in known}
    scores["redshift"] = true = known["redshift"].astype(kind, copy=False)
    if (weights := known.get("weight")) is not None:
        scores["weight"] = (weights / float(weights.mean())).astype(np.float32, copy=False)
    top = flat_range(true, quantity)

    def score_chunk(first: int, chunk: PDFs) -> np.ndarray:
        span = slice(*np.searchsorted(rows, np.array([first, first + len(chunk)], rows.dtype)))
        count = span.stop - span.start
        if not count:
            return np.zeros(1)
        stored = {quantity.column(name) for name in (*sources.values(), "zbest")}
        part = chunk.load([name for name in stored if name in chunk])
        part = part if count == len(part) else part[rows[span] - first]
        table, shapes = read_table(part, list(sources.values())), part.shapes
        weight = np.ones(count) if weights is None else scores["weight"][span]
        if quantity.scaling:
            found = score_values(shapes, true[span], quantity)
            stacked = (weight[:, None] * np.diff(shapes.cdf(value_cells(quantity)))).sum(0, float)
        else:
            found = score_shapes(shapes, true[span], top)
            stacked = stack_pdfs(shapes, weight, np.zeros(count, int), 1)[0]
        for name, values in (found | {name: table[sources[name]] for name in sources}).items():
            scores[name][span] = values
        return stacked

    stacked = reduce(add_masses, map_chunks("Scoring", pdfs, score_chunk))
    if "is_drawn" in known:
        scores["pit"][known["is_drawn"]] = np.nan
    if "q_nn" in scores and np.isnan(scores["q_nn"]).all():
        del scores["q_nn"]
    return scores, stacked


def _score_columns(pdfs: PDFs) -> dict[str, str]:
    """The columns that go into a table of scores, and their names for `read_table`."""
    optional = {"q_nn": "q_nn", "magnitude": reference_magnitude(pdfs)}
    return {name: name for name in ("zbest", "zmedian", "zmean", "zstd", "p_outlier")} | {
        name: source for name, source in optional.items() if source and source in pdfs
    }


def choose_examples(pdfs: PDFs, rows: np.ndarray, scores: Columns) -> dict[str, PDFs]:
    """A few "good" PDFs and a few "bad" ones, from low to high true values, with their scores.

    Galaxies whose value was drawn are shown only if there are no others.

    Args:
        pdfs: PDFs, among which are the scored ones.
        rows: The row there of each galaxy of `scores`.
        scores: Their table of scores.
    """
    if (real := np.isfinite(scores["pit"])).any():
        rows, scores = rows[real], take_rows(scores, real)
    error = np.abs(scaled_error(scores, pdfs.quantity))
    kinds = {
        "good": error <= np.median(error),
        "bad": error >= min(pdfs.quantity.outlier_limit, error.max()),
    }
    examples = {}
    for kind, chosen in kinds.items():
        ranked = np.flatnonzero(chosen)[np.argsort(scores["redshift"][chosen])]
        picks = np.unique(ranked[(np.linspace(0.1, 0.9, EXAMPLES) * len(ranked)).astype(int)])
        examples[kind] = PDFs(pdfs[rows[picks]].shapes, take_rows(scores, picks))
    return examples
