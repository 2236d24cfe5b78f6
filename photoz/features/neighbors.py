"""The training galaxies near a galaxy in magnitude and colour, and Q_NN."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from photoz.core.compiled import kernel
from photoz.core.errors import require
from photoz.core.threads import ordered_map
from photoz.features.kdtree import Tree, build_tree, nearest
from photoz.features.space import robust_spread

BRIGHTNESS_SCALE, NOISE_SCALE = 1.25, 3.0
CACHED_VALUES = 20_000_000  # over all the trees that are kept for sets of bands
SEARCH_ROWS = 8192


class Neighbors(NamedTuple):
    """What a search finds for each galaxy.

    Attributes:
        distances: To its nearest training galaxies, (galaxies, count), nearest first.
        rows: Those galaxies' rows, in the same shape.
        q_nn: max(0, 1 - d1 / dn). d1 is the distance to the nearest, and dn that one's `reach`.
        outside: Whether Q_NN is 0, or a band is fainter than the training set goes.
    """

    distances: np.ndarray
    rows: np.ndarray
    q_nn: np.ndarray
    outside: np.ndarray


class _Subspace(NamedTuple):
    """The training set in some bands, turned by `whitening` so that distances are Euclidean."""

    whitening: np.ndarray
    tree: Tree
    reach: np.ndarray  # NaN until it is first needed


def fit_metric(magnitudes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """A covariance C of magnitudes that counts as unit distance. It uses no redshift.

    Two galaxies whose magnitudes differ by dm lie sqrt(dm' inv(C) dm) apart. Brightness and each
    colour are measured against their spread, and noisy bands count for less. A covariance serves
    any subset of bands, where a list of scaled colours would not.

    Args:
        magnitudes: The training set's, (galaxies, bands), with no gaps.
        errors: Each band's typical error, in magnitudes.

    Returns:
        C, (bands, bands), in magnitudes squared.
    """
    bands = magnitudes.shape[1]
    axes = np.vstack([np.full(bands, 1 / bands), np.diff(np.eye(bands), axis=0)])
    spread = robust_spread(magnitudes @ axes.T) * np.r_[BRIGHTNESS_SCALE, np.ones(bands - 1)]
    steps = np.linalg.inv(axes) * spread
    return steps @ steps.T + np.diag((NOISE_SCALE * errors) ** 2)


@dataclass(frozen=True, eq=False)
class NeighborIndex:
    """Training magnitudes, searched in whichever bands each query has.

    Attributes:
        magnitudes: (galaxies, bands), with no gaps.
        metric: What `fit_metric` gives.
        reach: Each galaxy's distance, in all bands, to the last of its `reach_neighbors` nearest.
            It is NaN until a search first needs it.
        reach_neighbors: How many neighbours set the scale of Q_NN.
        strays: The share of galaxies that may lie past the faint end of a band's magnitudes.
        edge: How many magnitudes past that end a galaxy must be to count as too faint.
    """

    magnitudes: np.ndarray
    metric: np.ndarray
    reach: np.ndarray
    reach_neighbors: int = 100
    strays: float = 2e-4
    edge: float = 0.05
    _subspaces: dict[bytes, _Subspace] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, magnitudes: np.ndarray, metric: np.ndarray) -> Self:
        """An index of these magnitudes, with no reach measured yet."""
        return cls(magnitudes, metric, np.full(len(magnitudes), np.nan, np.float32))

    def __post_init__(self) -> None:
        rows, bands = self.magnitudes.shape
        require(rows and self.reach.shape == (rows,), "the neighbour index")
        require((np.abs(self.magnitudes) < 1000).all(), "the training photometry")
        require(self.reach_neighbors > 0 and 0 <= self.strays < 1, "the measure of coverage")
        require(self.metric.shape == (bands, bands), "the metric")
        require(np.linalg.eigvalsh(self.metric).min() > 1e-14, "the metric")

    def __len__(self) -> int:
        return len(self.magnitudes)

    def search(self, magnitudes: np.ndarray, count: int) -> Neighbors:
        """Find galaxies' nearest training galaxies, and their Q_NN.

        Args:
            magnitudes: (galaxies, bands), NaN where unobserved. Each needs at least one band.
            count: How many neighbours to find, if the index has so many.
        """
        shape = len(magnitudes), min(count, len(self))
        distances, neighbors = np.empty(shape, np.float32), np.empty(shape, np.int32)
        reach = np.empty(len(magnitudes), np.float32)
        for bands, rows in _by_bands(magnitudes):
            space = self._subspace(bands)
            queries = _project(magnitudes[rows], bands, space.whitening)
            distances[rows], neighbors[rows] = nearest(space.tree, queries, shape[1])
            reach[rows] = self._reach(bands, space, neighbors[rows, 0])
        q_nn = np.maximum(0, 1 - distances[:, 0] / reach)
        too_faint = np.einsum("rb->r", magnitudes > self._faintest)
        return Neighbors(distances, neighbors, q_nn, too_faint | (q_nn == 0))

    def search_many(self, magnitudes: np.ndarray, count: int) -> Neighbors:
        """`search`, spread over the threads."""
        blocks = np.array_split(magnitudes, len(magnitudes) // SEARCH_ROWS + 1)
        parts = ordered_map(lambda block: self.search(block, count), blocks)
        return Neighbors(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def _faintest(self) -> np.ndarray:
        """Where each band's magnitudes end, but for a few strays. Q_NN is slow to see an edge."""
        return np.quantile(self.magnitudes, 1 - self.strays, axis=0, method="higher") + self.edge

    def _subspace(self, bands: np.ndarray) -> _Subspace:
        """The tree for the bands with these numbers, built when it is first needed."""
        if known := self._subspaces.get(bands.tobytes()):
            return known
        variances, axes = np.linalg.eigh(self.metric[np.ix_(bands, bands)])
        whitening = axes / np.sqrt(variances)
        # Boxes fit best along the principal axes, and turning to them changes no distance.
        spread = np.atleast_2d(np.cov((self.magnitudes[:, bands] @ whitening).T, ddof=0))
        whitening = np.ascontiguousarray(whitening @ np.linalg.eigh(spread)[1])
        tree = build_tree(_project(self.magnitudes, bands, whitening))
        complete = len(bands) == len(self.metric)
        reach = self.reach if complete else np.full(len(self), np.nan, np.float32)
        if len(self._subspaces) > max(8, CACHED_VALUES // self.magnitudes.size):
            self._subspaces.clear()
        self._subspaces[bands.tobytes()] = space = _Subspace(whitening, tree, reach)
        return space

    def _reach(self, bands: np.ndarray, space: _Subspace, rows: np.ndarray) -> np.ndarray:
        """The reach of some training galaxies in these bands, measured when first needed."""
        new = np.unique(rows[np.isnan(space.reach[rows])])
        if len(new):
            points = _project(self.magnitudes[new], bands, space.whitening)
            distances, _ = nearest(space.tree, points, min(self.reach_neighbors + 1, len(self)))
            space.reach[new] = np.maximum(distances[:, -1], 1e-9)
        return space.reach[rows]


def _by_bands(magnitudes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray | slice]]:
    """Each set of observed bands, with the rows that have just those."""
    missing = np.isnan(magnitudes)
    if not missing.any():
        yield np.arange(magnitudes.shape[1]), slice(None)
        return
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    patterns = packed.view(f"V{packed.shape[1]}")[:, 0]
    order = np.argsort(patterns, kind="stable")
    starts = np.flatnonzero(patterns[order][1:] != patterns[order][:-1]) + 1
    for rows in np.split(order, starts):
        yield np.flatnonzero(~missing[rows[0]]), rows


def _project(magnitudes: np.ndarray, bands: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    points = np.empty((len(magnitudes), len(bands)), np.float32)
    _multiply_rows(np.ascontiguousarray(magnitudes, np.float32), bands, whitening, points)
    return points


@kernel
def _multiply_rows(values: np.ndarray, bands: np.ndarray, by: np.ndarray, out: np.ndarray) -> None:
    """values[:, bands] @ by, a row at a time: BLAS may round a row by its place in the block."""
    for row in range(len(values)):
        for axis in range(len(bands)):
            total = 0.0
            for place in range(len(bands)):
                total += values[row, bands[place]] * by[place, axis]
            out[row, axis] = total
