"""Training galaxies as seen by members that did not learn from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, cast

import numpy as np

from photoz.catalog.catalog import Catalog
from photoz.core.quantity import Quantity
from photoz.core.threads import ordered_map
from photoz.estimators.member import NEIGHBORS, AtlasFit, Batch, Member, Mixture, TrainingSet
from photoz.estimators.prior import PRIOR
from photoz.estimators.survey_atlas import SurveyAtlas
from photoz.features.neighbors import NeighborIndex
from photoz.model.predictors.blend import Blend, context
from photoz.model.predictors.rendering import density_at
from photoz.training.calibration import fit_calibration, fit_gate

DEGRADED_ROWS, DEGRADED_WEIGHT = 6_000, 0.1


class FoldBatch(NamedTuple):
    """Galaxies of one fold. Their neighbours are all in other folds."""

    fold: int
    rows: np.ndarray
    batch: Batch


class FoldSearch:
    """Makes batches of training galaxies whose neighbours all lie in other folds.

    Otherwise a galaxy would be its own nearest neighbour, and every member that uses neighbours
    would look perfect.

    Args:
        data: The training set.
        index: All its magnitudes. Each fold gets an index of the others'.
        atlas: If given, each batch gets its answers too.
    """

    def __init__(
        self, data: TrainingSet, index: NeighborIndex, atlas: SurveyAtlas | None = None
    ) -> None:
        self.data, self.atlas = data, atlas
        self.others = [np.flatnonzero(data.fold != fold).astype("i4") for fold in range(data.folds)]
        self.count = min(NEIGHBORS, *map(len, self.others))
        self.indexes = [NeighborIndex.of(index.magnitudes[at], index.metric) for at in self.others]

    def part(self, fold: int, rows: np.ndarray, seen: Catalog) -> FoldBatch:
        """A batch of the training galaxies `rows`, which are all in `fold`.

        `seen` is an observation of them. The neighbours' rows are those of the whole training set.
        """
        batch = Batch.of(seen, self.data.quantity, self.data.space, self.indexes[fold], self.count)
        neighbors = batch.neighbors._replace(rows=self.others[fold].take(batch.neighbors.rows))
        batch = replace(batch, neighbors=neighbors)
        return FoldBatch(fold, rows, self.atlas.attach(batch) if self.atlas else batch)

    def draw(
        self,
        count: int,
        observe: Callable[[np.ndarray], Catalog],
        weights: np.ndarray,
        rng: np.random.Generator,
    ) -> "HeldOut":
        """Choose training galaxies at random to judge the members on.

        Args:
            count: The most to choose.
            observe: Gives the photometry of the galaxies in some rows.
            weights: Every training galaxy's weight to the target.
            rng: Makes the choice.
        """
        rows, folds = rng.permutation(len(weights))[:count], self.data.fold
        by_fold = {fold: rows[folds[rows] == fold] for fold in np.unique(folds[rows])}
        jobs = [(fold, at, observe(at)) for fold, at in by_fold.items()]
        parts = list(ordered_map(lambda job: self.part(*job), jobs))
        return HeldOut.of(parts, self.data.redshift, weights + 1e-9)

    def draw_degraded(self, weights: np.ndarray, rng: np.random.Generator) -> "HeldOut":
        """Training galaxies that are shallower, or have lost bands or errors."""
        observe = partial(self.data.depths.observe, rng=rng, degraded=1)
        return self.draw(DEGRADED_ROWS, observe, weights, rng)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The galaxies on which choices are made.

    Where a method takes `fits`, those are one member's, fitted without each fold in turn.

    Attributes:
        parts: The galaxies, fold by fold. Every array here follows that order.
        redshift: Their true redshifts.
        weights: Their weights to the target.
    """

    parts: Sequence[FoldBatch]
    redshift: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[FoldBatch], redshift: np.ndarray, weights: np.ndarray) -> Self:
        """The galaxies of these parts, given the whole training set's redshifts and weights."""
        rows = np.concatenate([part.rows for part in parts])
        return cls(parts, redshift[rows], weights[rows])

    @property
    def folds(self) -> np.ndarray:
        """Each galaxy's fold."""
        return np.concatenate([np.full(len(part.rows), part.fold) for part in self.parts])

    def joined(self, other: "HeldOut", share: float) -> "HeldOut":
        """These galaxies and the others, which together weigh `share` of what these do."""
        weights = other.weights * share * self.weights.sum() / other.weights.sum()
        redshift = np.r_[self.redshift, other.redshift]
        return HeldOut([*self.parts, *other.parts], redshift, np.r_[self.weights, weights])

    def predict(self, fits: list[Member]) -> Mixture:
        """Each galaxy's PDF, from the fit that has not seen it."""
        mixtures = [fits[part.fold].predict(part.batch)[:4] for part in self.parts]
        return Mixture(*map(np.concatenate, zip(*mixtures, strict=True)))

    def atlas(self) -> Mixture:
        """The atlas's PDFs, which the batches must hold."""
        mixtures = [cast(AtlasFit, part.batch.atlas).mixture()[:4] for part in self.parts]
        return Mixture(*map(np.concatenate, zip(*mixtures, strict=True)))

    def density(self, fits: list[Member]) -> np.ndarray:
        """The density of each of those PDFs at the true redshift, (galaxies,)."""
        return density_at(*self.predict(fits)[:3], self.redshift)

    def tune(self, fits: list[Any], background: np.ndarray) -> list[Member]:
        """The fits with the best of each of their `CHOICES`, which are tried one after another.

        The best maximises the sum of weight ln(p(true redshift) + background). `background` stands
        for what other members will add, so that this one need not cover every outlier.
        """

        def score(trial: list[Member]) -> float:
            return self.weights @ np.log(self.density(trial) + background)

        for name, values in fits[0].CHOICES.items():
            fits = max(([replace(fit, **{name: v}) for fit in fits] for v in values), key=score)
        return fits


NEGLIGIBLE_GAIN = 0.003  # in mean log likelihood, from all the dropped members together
BLURS = (0.0, 0.003, 0.006, 0.01, 0.015, 0.025)
FEWEST_POINTS, MOST_POINTS, STEPS_A_WIDTH = 541, 1001, 4


@dataclass(frozen=True, eq=False)
class OutOfFoldPDFs:
    """Each member's PDFs for the same held-out galaxies, and the grid and blur to blend on."""

    galaxies: HeldOut
    mixtures: dict[str, Mixture]
    context: np.ndarray
    grid: np.ndarray
    quantity: Quantity
    blur: float = 0.0

    @classmethod
    def of(
        cls, fits: dict[str, list[Member]], galaxies: HeldOut, data: TrainingSet, reach: float
    ) -> Self:
        """Predict with each fold's members. The grid goes at least to the redshift `reach`."""
        mixtures = list(ordered_map(galaxies.predict, fits.values()))
        varying = np.concatenate([context(part.batch) for part in galaxies.parts])
        grid = _choose_grid(data.redshift, mixtures, reach)
        return cls(galaxies, dict(zip(fits, mixtures, strict=True)), varying, grid, data.quantity)

    def fit(self, rows: np.ndarray | slice = slice(None)) -> tuple[Blend, float]:
        """The calibration that suits these rows, and its mean log likelihood on them."""
        mixtures = [each.take(rows) for each in self.mixtures.values()]
        truth = self.galaxies.redshift[rows], self.galaxies.weights[rows]
        return fit_calibration(
            mixtures, self.context[rows], *truth, self.grid, self.blur, self.quantity
        )

    def mean_shares(self, calibration: Blend) -> dict[str, float]:
        """Each member's mean weight in a blend, over galaxies like the target's."""
        means = np.average(calibration.shares(self.context), axis=0, weights=self.galaxies.weights)
        return dict(zip(self.mixtures, means.tolist(), strict=True))

    def with_best_blur(self) -> Self:
        """These PDFs with whichever of BLURS gives the highest likelihood, once calibrated.

        A blur smooths away the spikes of a training field's redshifts. It also widens each PDF, and
        the calibration's power then restores the width without the spikes.
        """
        trials = [replace(self, blur=blur) for blur in BLURS]
        return trials[np.argmax(list(ordered_map(lambda trial: trial.fit()[1], trials)))]

    def without_idle_members(self, beside_atlas: bool) -> Self:
        """Drop the members that are not worth their time, the least useful first.

        The networks stay, as the few that are held out understate what all of them give.
        """
        truth = self.galaxies.redshift
        kept = {
            name: density_at(*each[:3], truth, self.blur, self.quantity)
            for name, each in self.mixtures.items()
        }

        atlas = [density_at(*self.galaxies.atlas()[:3], truth)] if beside_atlas else []

        def score(without: str | None = None) -> float:
            densities = [density for name, density in kept.items() if name != without] + atlas
            return fit_gate(densities, self.context, self.galaxies.weights)[1]

        best = score()
        while len(kept) > 2:
            reached, idlest = max((score(name), name) for name in kept.keys() - {PRIOR, "network"})
            if reached < best - NEGLIGIBLE_GAIN:
                break
            del kept[idlest]
        return replace(self, mixtures={name: self.mixtures[name] for name in kept})


def _choose_grid(redshift: np.ndarray, mixtures: list[Mixture], reach: float) -> np.ndarray:
    """Wide enough for all but stray redshifts, and fine enough for the sharpest PDFs."""
    top = 1.06 * max(min(redshift.max(), 1.6 * np.quantile(redshift, 0.999)), reach) + 0.01
    spreads = (
        np.einsum("rg,rg->r", each.weights, np.abs(each.means - each.point[:, None]) + each.widths)
        for each in mixtures
    )
    sharpest = min(np.quantile(spread, 0.05) for spread in spreads)
    points = np.clip(STEPS_A_WIDTH * top / sharpest, FEWEST_POINTS, MOST_POINTS)
    return np.linspace(0, round(float(top), 3), int(points))
