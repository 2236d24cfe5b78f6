"""The members again, as classifiers of galaxies, stars and quasars.

A classifier gives its probabilities as a PDF of the class code, with one narrow Gaussian on each
code. The folds, tuning and stacking that serve redshifts then serve classes unchanged.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from photoz.catalog.catalog import CLASSES
from photoz.core.errors import require
from photoz.estimators.bdt import boost
from photoz.estimators.forest import grow_trees
from photoz.estimators.linear import Plane
from photoz.estimators.mdn.perceptron import Perceptron, run
from photoz.estimators.member import NEIGHBORS, Batch, Fitter, Member, Mixture, TrainingSet
from photoz.estimators.network import Networks, fit_networks
from photoz.estimators.residuals import Fit, Regression
from photoz.estimators.smoothing import neighbor_weights
from photoz.estimators.trees import Trees
from photoz.features.space import FeatureSpace

CODES = np.arange(len(CLASSES), dtype=np.float32)
SPIKE_WIDTH = 0.05
SMALLEST_LEAF = 3
BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.06,
    "num_leaves": 24,
    "max_depth": 6,
    "num_iterations": 150,
    "min_data_in_leaf": 10,
    "lambda_l2": 1,
}


def spikes(shares: np.ndarray) -> Mixture:
    """The PDF of the class code, from shares (galaxies, classes) that need not sum to 1."""
    shares = shares.astype(np.float32) + np.float32(1e-9)
    shares /= np.einsum("rc->r", shares)[:, None]
    codes = np.tile(CODES, (len(shares), 1))
    return Mixture(shares, codes, np.full_like(codes, SPIKE_WIDTH), CODES[shares.argmax(axis=1)])


@dataclass(frozen=True, eq=False)
class NeighborClasses:
    """The classes of the nearest `count` training objects, weighted by nearness."""

    labels: np.ndarray
    weight: np.ndarray
    count: int = NEIGHBORS

    CHOICES: ClassVar[dict] = {"count": (6, 12, 24, NEIGHBORS)}

    def predict(self, batch: Batch) -> Mixture:
        is_class = self.labels.take(batch.neighbors.rows[:, : self.count, None]) == CODES
        return spikes(
            np.einsum("rn,rnc->rc", neighbor_weights(batch, self.count, self.weight), is_class)
        )

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        require(
            self.labels.shape == self.weight.shape == (training_rows,) and self.count > 0, "knn"
        )


@dataclass(frozen=True, eq=False)
class ForestClasses:
    """Randomised trees whose leaves hold the share of each class."""

    trees: Trees

    CHOICES: ClassVar[dict] = {}

    def predict(self, batch: Batch) -> Mixture:
        leaves = self.trees.gather(batch.tree_inputs).reshape(len(batch), -1, len(CODES))
        return spikes(np.einsum("rtc->rc", leaves))

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        self.trees.check(space.tree_size)
        require(self.trees.value.shape[1:] == CODES.shape, "forest")


@dataclass(frozen=True, eq=False)
class ScoredClasses:
    """A regression of the log odds of each class against the rest; None for one that was absent."""

    scores: tuple[Regression | None, ...]

    CHOICES: ClassVar[dict] = {}

    def predict(self, batch: Batch) -> Mixture:
        never = np.full(len(batch), -30, np.float32)
        odds = np.column_stack([each(batch.tree_inputs) if each else never for each in self.scores])
        return spikes(1 / (1 + np.exp(-odds.clip(-30, 30))))

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        require(len(self.scores) == len(CODES), "the classes")
        for each in filter(None, self.scores):
            each.check(space.tree_size)


@dataclass(frozen=True, eq=False)
class NetworkClasses:
    """Networks whose first Gaussians' weights are the classes' probabilities, averaged."""

    perceptrons: tuple[Perceptron, ...]

    CHOICES: ClassVar[dict] = {}

    def predict(self, batch: Batch) -> Mixture:
        return spikes(
            np.einsum("rpc->rc", run(self.perceptrons, batch.inputs)[0][..., : len(CODES)])
        )

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        Networks(self.perceptrons).check(space, training_rows)


def _fit_neighbors(data: TrainingSet) -> list[Member]:
    return [NeighborClasses(data.redshift, data.weight)] * (data.folds + 1)


def _fit_forest(data: TrainingSet) -> list[Member]:
    is_class = (data.redshift[:, None] == CODES).astype(float)
    forests = grow_trees(data, is_class, SMALLEST_LEAF, lambda tree, *_: tree.value[..., 0])
    return [ForestClasses(trees) for trees in forests]


def _fit_networks(data: TrainingSet) -> list[Member]:
    return [NetworkClasses(each.perceptrons) for each in fit_networks(data)]  # type: ignore[attr-defined]


def _fit_scores(fit: Fit, data: TrainingSet) -> list[Member]:
    """Fit a regression of each class against the rest, once for each fold and once for all."""

    def fit_each_class(rows: np.ndarray, seed: int) -> Member:
        inputs, weight = data.tree_inputs[rows], data.weight[rows]
        goals = [(data.redshift[rows] == code).astype(np.float32) for code in CODES]
        return ScoredClasses(
            tuple(fit(inputs, x, weight, seed) if np.ptp(x) else None for x in goals)
        )

    return data.each_fold(fit_each_class)


def _logistic(inputs: np.ndarray, is_class: np.ndarray, weights: np.ndarray, seed: int) -> Plane:
    from sklearn.linear_model import LogisticRegression

    fit = LogisticRegression(solver="newton-cholesky").fit(inputs.astype(float), is_class, weights)
    return Plane(fit.coef_[0].astype(np.float32), float(fit.intercept_[0]))


CLASSIFIERS: dict[str, Fitter] = {
    "knn": _fit_neighbors,
    "forest": _fit_forest,
    "bdt": partial(_fit_scores, partial(boost, BOOSTING)),
    "network": _fit_networks,
    "linear": partial(_fit_scores, _logistic),
}
