"""One small network that stands in for the whole ensemble."""

from dataclasses import dataclass

import numpy as np

from photoz.ensemble.stack import Estimate
from photoz.estimators.perceptron import Perceptron, run
from photoz.estimators.protocol import Batch
from photoz.neighbors.features import FeatureSpace
from photoz.pdfs.mixture import MixturePDFs

LEAST_SPREAD, SPREAD_SCALE = 1e-3, 10


@dataclass(frozen=True, eq=False)
class Student:
    """Its free outputs are the ensemble's `zbest` and `zspread`, as `free_outputs` scales them."""

    perceptron: Perceptron

    best = "distilled"
    neighbors = 1
    block_rows = 16_384

    def estimate(self, batch: Batch) -> Estimate:
        *gaussians, free = (values[:, 0] for values in run([self.perceptron], batch.inputs))
        best, spread = np.ascontiguousarray(free.T)
        points = {self.best: np.maximum(best * self.perceptron.scale + self.perceptron.centre, 0)}
        spread = np.maximum(np.exp(np.minimum(spread * SPREAD_SCALE - 4, 2)) - LEAST_SPREAD, 0)
        return Estimate(MixturePDFs.from_components(*gaussians), points, spread)

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        self.perceptron.check(space.size)


def free_outputs(best: np.ndarray, spread: np.ndarray, centre: float, scale: float) -> np.ndarray:
    """What the student must answer, for `estimate` to give back `best` and `spread`."""
    scaled_spread = (np.log(spread + LEAST_SPREAD) + 4) / SPREAD_SCALE
    return np.column_stack([(best - centre) / scale, scaled_spread])
