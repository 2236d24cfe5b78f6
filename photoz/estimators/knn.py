"""The redshifts of the nearest training galaxies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from photoz.core.errors import require
from photoz.estimators.member import NEIGHBORS, Batch, Member, Mixture, TrainingSet
from photoz.estimators.smoothing import SMOOTHING_CHOICES, neighbor_weights, smoothed
from photoz.features.space import FeatureSpace

SAME_PEAK = 0.2  # in ln(1 + z): two estimates further apart are of different peaks


@dataclass(frozen=True, eq=False)
class Knn:
    """A Gaussian on each neighbour's redshift, moved as if it had this galaxy's colours.

    Redshift changes across a neighbourhood, which would widen the PDF. The atlas says by how much:
    if its median ln(1 + z) for the galaxy is d above that for a neighbour, the neighbour's is
    raised by pull d exp(-(d / SAME_PEAK)²).

    Attributes:
        redshift: Of the training galaxies.
        weight: Theirs too.
        count: How many neighbours are used.
        bandwidth: The Gaussians' width, against the gaps between the redshifts.
        resolution: The least gap that counts.
        anchors: The atlas's median ln(1 + z) for each training galaxy; None with no atlas.
        pull: From 0 to 1.
    """

    redshift: np.ndarray
    weight: np.ndarray
    count: int = NEIGHBORS
    bandwidth: float = 0.6
    resolution: float = 0.003
    anchors: np.ndarray | None = None
    pull: float = 1.0

    CHOICES: ClassVar = {"pull": (0.6, 0.8, 1.0), "count": (16, 32, NEIGHBORS), **SMOOTHING_CHOICES}

    def predict(self, batch: Batch) -> Mixture:
        """Each galaxy's PDF, with a Gaussian for each neighbour."""
        rows = batch.neighbors.rows[:, : self.count]
        samples = self.redshift.take(rows)
        if self.anchors is not None:
            apart = batch.tree_inputs[:, -1:] - self.anchors.take(rows)
            apart *= self.pull * np.exp(-np.square(apart / SAME_PEAK))
            samples = np.maximum(samples + (1 + samples) * apart, 0)
        weights = neighbor_weights(batch, self.count, self.weight)
        return smoothed(samples, weights, self.bandwidth, self.resolution)

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        """Raise InputError unless it has one value for each training galaxy."""
        arrays = (x for x in (self.redshift, self.weight, self.anchors) if x is not None)
        require(all(each.shape == (training_rows,) for each in arrays) and self.count > 0, "knn")


def fit_knn(data: TrainingSet) -> list[Member]:
    """A held-out galaxy's neighbours come from the other folds, so one member serves them all."""
    anchors = data.tree_inputs[:, -1].copy() if data.has_atlas_redshifts else None
    return [Knn(data.redshift, data.weight, anchors=anchors)] * (data.folds + 1)
