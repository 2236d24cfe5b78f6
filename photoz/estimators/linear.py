"""Ridge regression: the baseline that the report compares the ensemble with."""

from dataclasses import dataclass

import numpy as np

from photoz.core.errors import require
from photoz.estimators.member import Member, TrainingSet
from photoz.estimators.residuals import fit_with_residuals


@dataclass(frozen=True, eq=False)
class Plane:
    """A linear function of the tree inputs x: slopes . x + intercept."""

    slopes: np.ndarray
    intercept: float

    def __call__(self, tree_inputs: np.ndarray) -> np.ndarray:
        return (tree_inputs * self.slopes).sum(axis=1) + self.intercept

    def check(self, columns: int) -> None:
        """Raise InputError unless it has a slope for each of so many columns."""
        require(self.slopes.shape == (columns,), "linear")


def fit_linear(data: TrainingSet) -> list[Member]:
    """The `Fitter` of a ridge regression of ln(1 + z), with PDFs from its residuals."""
    from sklearn.linear_model import Ridge

    def fit(inputs: np.ndarray, values: np.ndarray, weights: np.ndarray, seed: int) -> Plane:
        # With the atlas's summaries it would be no plain baseline, so they get no slope.
        plain, slopes = inputs.shape[1] - data.space.atlas_inputs, np.zeros(inputs.shape[1], "f4")
        ridge = Ridge().fit(inputs[:, :plain].astype(float), values, weights)
        slopes[:plain] = ridge.coef_
        return Plane(slopes, float(ridge.intercept_))

    return fit_with_residuals(data, fit)
