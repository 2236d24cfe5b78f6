"""The redshift distributions of tomographic bins, and the ways in which one may be changed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from photoz.core.tables import Columns
from photoz.evaluation.scoring.cells import CELL, cell_edges, cell_of, pad_cells

REPEATS = 400
KNOTS = np.linspace(-3, 3, 13)  # as normal scores of a bin's own cumulative distribution
LEAST_MEAN = 0.2  # of what it was, for a distribution that is moved


@dataclass(frozen=True)
class Distributions:
    """One estimate of the redshift distributions of some bins, with its errors.

    Attributes:
        density: n(z) of each bin in cells of 0.01 from z = 0, (bins, cells), with unit integral.
        realisations: What it might as well have been, (repeats, bins, cells). Each is a
            distribution too, and every error and covariance comes from them.
    """

    density: np.ndarray
    realisations: np.ndarray

    @property
    def z_edges(self) -> np.ndarray:
        """The redshifts that bound the cells."""
        return cell_edges(self.density.shape[1])

    @property
    def z(self) -> np.ndarray:
        """The middle of each cell."""
        return self.z_edges[:-1] + CELL / 2

    @property
    def mean(self) -> np.ndarray:
        """The mean redshift of each bin."""
        return moments(self.density)[0]

    @property
    def width(self) -> np.ndarray:
        """The standard deviation of each bin's n(z)."""
        return moments(self.density)[1]

    @property
    def covariance(self) -> np.ndarray:
        """The covariance of the bins' means, (bins, bins)."""
        return np.atleast_2d(np.cov(moments(self.realisations)[0].T))

    @property
    def mean_error(self) -> np.ndarray:
        """The standard error of each bin's mean."""
        return np.sqrt(np.diag(self.covariance))

    @property
    def width_error(self) -> np.ndarray:
        """The standard error of each bin's width."""
        return moments(self.realisations)[1].std(axis=0, ddof=1)

    @property
    def shifts(self) -> np.ndarray:
        """Each realisation's mean less the estimate's, (repeats, bins)."""
        return moments(self.realisations)[0] - self.mean

    @property
    def stretches(self) -> np.ndarray:
        """Each realisation's width over the estimate's, (repeats, bins); 1 if that has none."""
        widths = moments(self.realisations)[1]
        return np.divide(widths, self.width, out=np.ones_like(widths), where=self.width > CELL / 10)

    def padded(self, cells: int) -> "Distributions":
        """The same, in so many cells."""
        return Distributions(pad_cells(self.density, cells), pad_cells(self.realisations, cells))


def centres(density: np.ndarray) -> np.ndarray:
    """The middle of each cell of some densities, (..., cells)."""
    return (np.arange(density.shape[-1]) + 0.5) * CELL


def moments(density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each of some densities, (..., cells)."""
    z = centres(density)
    mean = density @ z * CELL
    return mean, np.sqrt(np.maximum(density @ z**2 * CELL - mean**2, 0))


def normalised(masses: np.ndarray) -> np.ndarray:
    """Masses in cells, (..., cells), as densities of unit integral."""
    return masses / (CELL * masses.sum(-1, keepdims=True))


def moved(density: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Densities, (rows, cells), with all redshifts of each times the factor that gives it a mean.

    Unlike a shift, that takes nothing below z = 0. The last cell stays empty, for a spline to end
    on. What would pass it is dropped, and the factor is found again.
    """
    edges = cell_edges(density.shape[1])
    below = np.cumsum(np.pad(density, [(0, 0), (1, 0)]), axis=1)
    result, factors, start = density, np.ones(len(density)), moments(density)[0]
    wanted = np.maximum(means, LEAST_MEAN * start)
    for _ in range(3):
        factors = (factors * wanted / moments(result)[0]).clip(LEAST_MEAN, edges[-2] / start)
        pairs = zip(factors, below, strict=True)
        masses = np.diff([np.interp(edges[:-1] / factor, edges, row) for factor, row in pairs])
        result = normalised(pad_cells(masses.clip(0), density.shape[1]))
    return result


def knot_shares(density: np.ndarray) -> np.ndarray:
    """How each cell of each bin is shared between 13 knots, (bins, knots, cells).

    The knots lie at fixed quantiles of the bin, closely in its core and far apart in its tails.
    A factor at each knot, times these shares, is a smooth change of shape on the bin's own scale.
    """
    levels = (np.cumsum(density, axis=1) - density / 2) * CELL
    scores = ndtri(levels.clip(1e-9, 1 - 1e-9)).clip(KNOTS[0], KNOTS[-1])
    return np.maximum(1 - np.abs(scores[:, None] - KNOTS[:, None]) / (KNOTS[1] - KNOTS[0]), 0)


def at_knots(density: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The mass of each bin's density at each of its knots, (bins, knots); never quite 0."""
    return np.einsum("bkc,bc->bk", shares, density) * CELL + 1e-9


def true_distributions(known: Columns, bins: int) -> Distributions:
    """Histograms of the true `redshift` in each `bin`, with any `weight`. An empty one is NaN.

    The realisations hold counting noise: a cell of weight W, whose squared weights sum to S, is
    drawn from the gamma distribution of mean W and variance S.
    """
    cell = cell_of(known["redshift"])
    cells = int(cell.max(initial=0)) + 2
    slots = known["bin"].astype(int) * cells + cell
    weights = known.get("weight", np.ones(len(slots))).astype(float)
    total, squares = (np.bincount(slots, x, bins * cells) for x in (weights, weights**2))
    size = total**2 / np.maximum(squares, 1e-300)
    drawn = np.random.default_rng(0).gamma(
        size, squares / np.maximum(total, 1e-300), (REPEATS, len(size))
    )
    with np.errstate(invalid="ignore"):
        density = normalised(np.vstack([total, drawn]).reshape(-1, bins, cells))
    return Distributions(density[0], density[1:])
