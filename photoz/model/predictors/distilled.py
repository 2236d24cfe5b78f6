"""One small network that stands in for a whole ensemble."""

from dataclasses import dataclass

import numpy as np

from photoz.estimators.classes import NetworkClasses
from photoz.estimators.mdn.perceptron import Perceptron, run
from photoz.estimators.member import Batch
from photoz.features.space import FeatureSpace
from photoz.model.predictors.predictor import Estimate
from photoz.pdfs.columns import CLASS_COLUMNS
from photoz.pdfs.mixture import MixturePDFs
from photoz.pdfs.pdfs import PDFs


@dataclass(frozen=True, eq=False)
class DistilledNetwork:
    """A `Predictor` whose PDFs are a few Gaussians.

    The network's two free outputs are the ensemble's `zbest`, standardised as its redshifts are,
    and (ln(zspread + least_spread) + 4) / spread_scale. A second, smaller network has learnt
    the classes' probabilities, if the model that was copied gave any.
    """

    perceptron: Perceptron
    least_spread: float = 1e-3
    spread_scale: float = 10
    classes: NetworkClasses | None = None

    best = "distilled"
    neighbors = 1
    block_rows = 32_768
    needs_atlas = False

    def estimate(self, batch: Batch) -> Estimate:
        *gaussians, free = (values[:, 0] for values in run([self.perceptron], batch.inputs))
        best, spread = np.ascontiguousarray(free.T)
        points = {self.best: best * self.perceptron.scale + self.perceptron.centre}
        spread = np.exp(np.minimum(spread * self.spread_scale - 4, 2)) - self.least_spread
        shares = self.classes.predict(batch).weights.T if self.classes else ()
        classes = dict(zip(CLASS_COLUMNS, shares, strict=False))
        shapes = MixturePDFs.from_components(*gaussians)
        return Estimate(shapes, points, np.maximum(spread, 0), classes)

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        self.perceptron.check(space.size)
        if self.classes:
            self.classes.check(space, training_rows)

    @classmethod
    def free_outputs(cls, pdfs: PDFs, centre: float, scale: float) -> np.ndarray:
        """What the network must answer, (galaxies, 2), to give these PDFs' zbest and zspread."""
        spread = (np.log(np.nan_to_num(pdfs["zspread"]) + cls.least_spread) + 4) / cls.spread_scale
        return np.column_stack([(pdfs["zbest"] - centre) / scale, spread])
