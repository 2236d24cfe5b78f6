"""The predictor of a model that has no members: the atlas's PDFs, as they are."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from photoz.estimators.member import AtlasFit, Batch
from photoz.features.space import FeatureSpace
from photoz.model.predictors.predictor import Estimate
from photoz.pdfs.mixture import MixturePDFs


@dataclass(frozen=True, eq=False)
class AtlasAlone:
    """A `Predictor` for a survey with few spectra or none.

    With no members to disagree, `zspread` is NaN.
    """

    best: str = "zmedian"

    neighbors = 0
    block_rows = 32_768
    needs_atlas = True

    def estimate(self, batch: Batch) -> Estimate:
        """The PDFs that the batch already holds."""
        shapes = MixturePDFs.from_components(*cast(AtlasFit, batch.atlas).gaussians)
        return Estimate(shapes, {}, np.full(len(batch), np.nan, np.float32))

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        """There are no arrays to check."""
