"""Boosted trees for the redshift and for the size of its error."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from photoz.core.errors import require
from photoz.estimators.member import Member, TrainingSet
from photoz.estimators.residuals import fit_with_residuals
from photoz.estimators.trees import Nodes, Trees

COMMON = {
    "feature_fraction": 0.6,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "max_bin": 127,
    "use_missing": False,
    "num_threads": 1,
    "force_col_wise": True,
    "verbose": -1,
}
LOCATION = {
    "objective": "huber",
    "alpha": 0.08,  # in standard deviations of the values
    "learning_rate": 0.13,
    "num_leaves": 48,
    "max_depth": 6,
    "num_iterations": 160,
    "min_data_in_leaf": 10,
}
CORRECTION = LOCATION | {
    "alpha": 0.3,
    "learning_rate": 0.1,
    "num_iterations": 70,
    "min_data_in_leaf": 20,
}
SCALE = {
    "objective": "l2",
    "learning_rate": 0.15,
    "num_leaves": 16,
    "max_depth": 4,
    "num_iterations": 40,
    "min_data_in_leaf": 40,
}


@dataclass(frozen=True, eq=False)
class Boosted:
    trees: Trees

    def __call__(self, tree_inputs: np.ndarray) -> np.ndarray:
        return self.trees.total(tree_inputs)

    def check(self, columns: int) -> None:
        self.trees.check(columns)
        require(self.trees.value.ndim == 1, "bdt")


@dataclass(frozen=True, eq=False)
class FromAtlas:
    """The atlas's median, which is the last input, and the trees' correction to it."""

    correction: Boosted

    def __call__(self, tree_inputs: np.ndarray) -> np.ndarray:
        return tree_inputs[:, -1] + self.correction(tree_inputs)

    def check(self, columns: int) -> None:
        """Raise InputError if it does not fit this many columns."""
        self.correction.check(columns)


def fit_bdt(data: TrainingSet) -> list[Member]:
    """The `Fitter` of the boosted trees.

    Steps are slow to build a smooth trend. So where the atlas gives one, they start from it.
    """

    def correct(
        inputs: np.ndarray, values: np.ndarray, weights: np.ndarray, seed: int
    ) -> FromAtlas:
        return FromAtlas(boost(CORRECTION, inputs, values - inputs[:, -1], weights, seed))

    location = correct if data.has_atlas_redshifts else partial(boost, LOCATION)
    return fit_with_residuals(data, location, partial(boost, SCALE))


def boost(
    settings: dict[str, Any], inputs: np.ndarray, values: np.ndarray, weights: np.ndarray, seed: int
) -> Boosted:
    import lightgbm

    settings = {**COMMON, **settings, "seed": seed}
    settings["alpha"] = settings.get("alpha", 1) * float(values.std()) + 1e-9
    booster = lightgbm.train(settings, lightgbm.Dataset(inputs, values, weight=weights))
    return from_lightgbm(booster)


def from_lightgbm(booster: Any) -> Boosted:
    trees = booster.dump_model()["tree_info"]
    return Boosted(Trees.flatten(_nodes(tree["tree_structure"]) for tree in trees))


def _nodes(root: dict[str, Any]) -> Nodes:
    queue, rows = [root], []
    for node in queue:
        if "leaf_value" in node:
            rows.append((-1, -1, 0, 0.0, node["leaf_value"]))
        else:
            rows.append((len(queue), len(queue) + 1, node["split_feature"], node["threshold"], 0.0))
            queue += [node["left_child"], node["right_child"]]
    return Nodes(*map(np.array, zip(*rows, strict=True)))
