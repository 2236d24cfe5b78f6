"""The training set's redshifts, heavily smoothed: the floor under every PDF."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from photoz.core.errors import require
from photoz.estimators.member import Batch, Mixture
from photoz.features.space import FeatureSpace

PRIOR = "prior"
QUANTILES, FLAT_PARTS, FLAT_SHARE = 8, 4, 0.25


@dataclass(frozen=True, eq=False)
class Prior:
    """A `Member` that gives every galaxy the same broad PDF, so that no redshift is ruled out.

    Attributes:
        gaussians: Their weights, means and widths in z, (3, Gaussians).
    """

    gaussians: np.ndarray

    CHOICES: ClassVar[dict] = {}

    @classmethod
    def fit(cls, redshift: np.ndarray, weights: np.ndarray) -> Self:
        """Smooth the weighted redshifts of a training set.

        Three quarters of the probability lies in Gaussians at evenly spaced quantiles. The rest is
        spread about evenly from the least redshift to the greatest.
        """
        levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
        middle = np.quantile(redshift, levels, weights=weights, method="inverted_cdf")
        low, span = redshift.min(), np.ptp(redshift) + 1e-3
        flat = low + span * (np.arange(FLAT_PARTS) + 0.5) / FLAT_PARTS
        counts = [QUANTILES, FLAT_PARTS]
        shares = np.repeat(np.array([1 - FLAT_SHARE, FLAT_SHARE]) / counts, counts)
        widths = np.repeat([0.35 * middle.std() + 1e-3, 0.55 * span / FLAT_PARTS], counts)
        return cls(np.array([shares, np.r_[middle, flat], widths], np.float32))

    def predict(self, batch: Batch) -> Mixture:
        weights, means, widths = np.repeat(self.gaussians[:, None], len(batch), axis=1)
        mean = np.full(len(batch), self.gaussians[0] @ self.gaussians[1])
        return Mixture(weights, means, widths, mean)

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        require(self.gaussians.ndim == 2 and len(self.gaussians) == 3, "the prior")
