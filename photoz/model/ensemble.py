"""The members, stacked: from a batch of galaxies to their PDFs."""

from dataclasses import dataclass

import numpy as np

from photoz.core.errors import require
from photoz.estimators.member import Batch, Member
from photoz.estimators.prior import PRIOR
from photoz.features.space import FeatureSpace
from photoz.model.blend import Blend, context, context_size
from photoz.model.predictor import Estimate
from photoz.pdfs.grid import GridPDFs

SUMMARY_POINTS = ("zmedian", "zmode", "zmean")


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The `Predictor` that training on spectra makes.

    Attributes:
        members: The estimators that earned their time, and the prior, by name.
        blend: How their PDFs become one.
        grid: The redshifts at which densities are given.
        neighbors: How many training neighbours the members use.
        best: The single best estimator: a member, or a summary of the PDF.
    """

    members: dict[str, Member]
    blend: Blend
    grid: np.ndarray
    neighbors: int
    best: str = "zmedian"

    block_rows = 4096  # fewer, and threads wait on the GIL; more, and memory is remapped each time
    needs_atlas = True

    def estimate(self, batch: Batch) -> Estimate:
        mixtures = {name: member.predict(batch) for name, member in self.members.items()}
        varying = context(batch)
        density = self.blend.density(list(mixtures.values()), varying, self.grid, batch.quantity)
        shares = dict(zip(mixtures, self.blend.shares(varying).T, strict=True))
        del mixtures[PRIOR]
        total = np.sum([shares[name] for name in mixtures], axis=0)
        voices = [(shares[name] / total, each) for name, each in mixtures.items()]
        mean = sum(share * each.point for share, each in voices)
        variance = sum(
            share * ((each.point - mean) ** 2 + each.disagreement) for share, each in voices
        )
        points = {name: each.point for name, each in mixtures.items()}
        return Estimate(GridPDFs.from_density(self.grid, density), points, np.sqrt(variance))

    def without_atlas(self) -> "Ensemble":
        """The members alone."""
        return self

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        size = context_size(space)
        shapes = self.blend.gate.shape, self.blend.power.shape
        require(shapes == ((len(self.members), size), (size,)), "the blend")
        require(self.neighbors > 0 and len(self.blend.power_range) == 2, "the ensemble")
        require(PRIOR in self.members and len(self.members) > 1, "the list of members")
        require(self.best in {*self.members, *SUMMARY_POINTS} - {PRIOR}, "the best estimator")
        require(GridPDFs(self.grid, np.empty((0, len(self.grid)))).grid[0] == 0, "the grid")
        for member in self.members.values():
            member.check(space, training_rows)
