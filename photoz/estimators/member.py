"""What a member is given, and what it must give back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, Self, TypeVar, cast

import numpy as np

from photoz.catalog.catalog import Catalog
from photoz.core.quantity import Quantity
from photoz.core.threads import ordered_map
from photoz.features.depths import Depths
from photoz.features.neighbors import NeighborIndex, Neighbors
from photoz.features.space import FeatureSpace
from photoz.pdfs.mixture import MixturePDFs

NEIGHBORS = 48  # one search serves every member, and Q_NN
MOST_TREE_ROWS = 100_000
ATLAS_INPUTS = 4

Result = TypeVar("Result")


class AtlasFit(NamedTuple):
    """What the atlas makes of some objects.

    Attributes:
        gaussians: The weights, means and widths of each one's PDF, if it is a galaxy or a quasar,
            float32 (3, objects, Gaussians).
        classes: The probabilities of a galaxy, a star and a quasar, (objects, 3).
        unfitted: Whether no type fits it. Its PDF is then mostly the prior.
    """

    gaussians: np.ndarray
    classes: np.ndarray
    unfitted: np.ndarray

    def mixture(self) -> "Mixture":
        """The PDFs as a member would give them, with their means as the point estimates."""
        weights, means, widths = self.gaussians
        return Mixture(weights, means, widths, np.einsum("rg,rg->r", weights, means))

    def summaries(self) -> np.ndarray:
        """What other members learn from, (objects, ATLAS_INPUTS), all in ln(1 + z).

        They are the two ends of each PDF's central 90%, the log of the width of its central half,
        and last its median.
        """
        levels = np.array([0.05, 0.95, 0.25, 0.75, 0.5])
        found = np.log1p(MixturePDFs.from_components(*self.gaussians).quantile(levels).clip(0))
        found[:, 3] = np.log(found[:, 3] - found[:, 2] + 1e-3)
        return found[:, [0, 1, 3, 4]].astype(np.float32)


@dataclass(frozen=True, eq=False)
class Batch:
    """Galaxies to be given PDFs, each with at least one measured band.

    Attributes:
        galaxies: Their ids, fluxes and errors.
        quantity: What the PDFs are of.
        space: How those fluxes and errors were turned into `inputs`.
        magnitudes: The asinh magnitudes, (galaxies, bands), NaN where unobserved.
        inputs: The features, (galaxies, space.size).
        neighbors: Their nearest training galaxies. With no training set there are none, and
            Q_NN is NaN.
        atlas: What the atlas makes of them, if the model has one and needs it.
    """

    galaxies: Catalog
    quantity: Quantity
    space: FeatureSpace
    magnitudes: np.ndarray
    inputs: np.ndarray
    neighbors: Neighbors
    atlas: AtlasFit | None = None

    @classmethod
    def of(
        cls,
        galaxies: Catalog,
        quantity: Quantity,
        space: FeatureSpace,
        index: NeighborIndex | None,
        neighbors: int,
    ) -> Self:
        """Compute the galaxies' features, and find so many of their neighbours in `index`."""
        magnitudes, rows = space.magnitudes(galaxies), len(galaxies)
        if index is None:
            nobody = np.empty((rows, 0), np.float32), np.empty((rows, 0), np.int32)
            found = Neighbors(*nobody, np.full(rows, np.nan, np.float32), np.zeros(rows, bool))
        else:
            found = index.search(magnitudes, neighbors)
        return cls(galaxies, quantity, space, magnitudes, space.inputs(galaxies, magnitudes), found)

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def brightness(self) -> np.ndarray:
        """The asinh magnitude in the reference band, or its expectation where that is missing."""
        return self.inputs[:, 0] * self.space.spread[0] + self.space.centre[0]

    @cached_property
    def tree_inputs(self) -> np.ndarray:
        """The inputs, with the sums of them that trees need and any summaries of the atlas."""
        own = self.space.tree_inputs(self.inputs)
        if not self.space.atlas_inputs:
            return own
        return np.hstack([own, cast(AtlasFit, self.atlas).summaries()])


class Mixture(NamedTuple):
    """Each galaxy's PDF as Gaussians in z, float32 (galaxies, Gaussians), and a point estimate."""

    weights: np.ndarray  # each row sums to 1
    means: np.ndarray
    widths: np.ndarray
    point: np.ndarray
    disagreement: np.ndarray | float = 0.0  # the variance of `point` among a member's own parts

    def take(self, rows: np.ndarray | slice) -> "Mixture":
        """The PDFs and point estimates of some of the galaxies."""
        return Mixture(self.weights[rows], self.means[rows], self.widths[rows], self.point[rows])


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The spectroscopic galaxies. `tree_inputs` is of one observation at the target's depths."""

    quantity: Quantity
    space: FeatureSpace
    depths: Depths
    tree_inputs: np.ndarray
    redshift: np.ndarray
    weight: np.ndarray
    fold: np.ndarray
    across_fields: bool
    seed: int
    of_classes: bool = False  # `redshift` holds class codes

    @property
    def folds(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def has_atlas_redshifts(self) -> bool:
        """Whether the last of `tree_inputs` is the atlas's estimate of what is to be learnt."""
        return bool(self.space.atlas_inputs and self.quantity.growth)

    def each_fold(self, fit: Callable[[np.ndarray, int], Result]) -> list[Result]:
        """`fit(rows, seed)` without each fold in turn, and last with all of them."""

        def run(fold: int) -> Result:
            rng = np.random.default_rng([self.seed, fold])
            rows = rng.permutation(np.flatnonzero(self.fold != fold))[:MOST_TREE_ROWS]
            return fit(np.sort(rows), int(rng.integers(2**31)))

        return list(ordered_map(run, range(self.folds + 1)))


class Member(Protocol):
    """A frozen dataclass of arrays and numbers, so that a model file can hold it."""

    CHOICES: ClassVar[dict[str, tuple[float, ...]]]
    """Values to try for some of its fields; the ensemble keeps the best out of fold."""

    def predict(self, batch: Batch) -> Mixture:
        """Each galaxy's PDF, whatever the other galaxies of the batch are."""

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        """Raise InputError if the stored arrays would take a kernel out of bounds."""


Fitter = Callable[[TrainingSet], list[Member]]
"""Gives, for each fold, a member that has not seen it, and last the member to keep."""
