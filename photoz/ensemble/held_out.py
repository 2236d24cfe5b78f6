"""Training galaxies as seen by members that did not learn from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from photoz.catalog.catalog import Catalog
from photoz.ensemble.answers import make_batch
from photoz.ensemble.rendering import density_at
from photoz.estimators.protocol import NEIGHBORS, Batch, Member, Mixture, TrainingSet
from photoz.neighbors.index import NeighborIndex


class Part(NamedTuple):
    """Galaxies of one fold. Their neighbours are all in other folds."""

    fold: int
    rows: np.ndarray
    batch: Batch


class FoldSearch:
    def __init__(self, data: TrainingSet, index: NeighborIndex) -> None:
        self.data = data
        self.others = [np.flatnonzero(data.fold != fold).astype("i4") for fold in range(data.folds)]
        self.count = min(NEIGHBORS, *map(len, self.others))
        self.indexes = [NeighborIndex.of(index.magnitudes[at], index.metric) for at in self.others]

    def part(self, fold: int, rows: np.ndarray, seen: Catalog) -> Part:
        """`seen` is an observation of the training galaxies `rows`, which are all in `fold`."""
        batch = make_batch(self.data.space, self.indexes[fold], seen, self.count)
        neighbors = batch.neighbors._replace(rows=self.others[fold].take(batch.neighbors.rows))
        return Part(fold, rows, replace(batch, neighbors=neighbors))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The galaxies on which choices are made, with their weights to the target."""

    parts: Sequence[Part]
    redshift: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[Part], redshift: np.ndarray, weights: np.ndarray) -> Self:
        rows = np.concatenate([part.rows for part in parts])
        return cls(parts, redshift[rows], weights[rows])

    @property
    def folds(self) -> np.ndarray:
        return np.concatenate([np.full(len(part.rows), part.fold) for part in self.parts])

    def joined(self, other: "HeldOut", share: float) -> "HeldOut":
        """These galaxies and the others, which together weigh `share` of what these do."""
        weights = other.weights * share * self.weights.sum() / other.weights.sum()
        redshift = np.r_[self.redshift, other.redshift]
        return HeldOut([*self.parts, *other.parts], redshift, np.r_[self.weights, weights])

    def predict(self, fits: list[Member]) -> Mixture:
        mixtures = [fits[part.fold].predict(part.batch)[:4] for part in self.parts]
        return Mixture(*map(np.concatenate, zip(*mixtures, strict=True)))

    def density(self, fits: list[Member]) -> np.ndarray:
        return density_at(*self.predict(fits)[:3], self.redshift)

    def tune(self, fits: list[Any], background: np.ndarray) -> list[Member]:
        """Try each of a member's choices in turn, by its likelihood on top of `background`."""

        def score(trial: list[Member]) -> float:
            return self.weights @ np.log(self.density(trial) + background)

        for name, values in fits[0].CHOICES.items():
            fits = max(([replace(fit, **{name: v}) for fit in fits] for v in values), key=score)
        return fits
