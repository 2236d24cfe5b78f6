"""The members, stacked: from a batch of galaxies to their PDFs."""

from dataclasses import dataclass, replace

import numpy as np

from photoz.core.errors import require
from photoz.estimators.member import Batch, Member
from photoz.estimators.prior import PRIOR
from photoz.features.space import FeatureSpace
from photoz.interface.options import ATLAS
from photoz.model.predictors.blend import Blend, context, context_size
from photoz.model.predictors.pooling import Pooling, pool
from photoz.model.predictors.predictor import Estimate
from photoz.model.predictors.rendering import render
from photoz.pdfs.columns import Flag
from photoz.pdfs.grid import GridPDFs

SUMMARY_POINTS = ("zmedian", "zmode", "zmean")
MOST_BEYOND = 0.5  # with more of the atlas's PDF past the end of the grid, a galaxy gets flag 4
GRID_ROWS = 512  # rows on the grid at once, whose densities then stay in the cache


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The `Predictor` that training on spectra makes.

    Attributes:
        members: The estimators that earned their time, and the prior, by name.
        blend: How their PDFs become one.
        grid: The redshifts at which densities are given.
        neighbors: How many training neighbours the members use.
        best: The single best estimator: a member, or a summary of the PDF.
        pooling: How the atlas's PDF joins theirs, if it is a member.
    """

    members: dict[str, Member]
    blend: Blend
    grid: np.ndarray
    neighbors: int
    best: str = "zmedian"
    pooling: Pooling | None = None

    block_rows = 8192  # with fewer, threads wait on the GIL
    needs_atlas = True

    def estimate(self, batch: Batch) -> Estimate:
        """The members' PDFs, stacked, and then pooled with the atlas's or else sharpened."""
        mixtures = {name: member.predict(batch) for name, member in self.members.items()}
        varying, stacked, columns = context(batch), list(mixtures.values()), {}
        shares = dict(zip(mixtures, self.blend.shares(varying).T, strict=True))
        del mixtures[PRIOR]
        total = np.sum([shares[name] for name in mixtures], axis=0)
        shares = {name: shares[name] / total for name in mixtures}
        if self.pooling and batch.atlas:
            mixtures[ATLAS] = atlas = batch.atlas.mixture()
            powers = self.pooling.powers(batch, varying)
            logs = np.log1p(self.grid, dtype=np.float32)
            ours, theirs = powers[:2] / powers[:2].sum(axis=0)
            shares = {name: ours * share for name, share in shares.items()} | {ATLAS: theirs}
            beyond = np.einsum("rg,rg->r", atlas.weights, atlas.means > self.grid[-1])
            columns["flags"] = (beyond > MOST_BEYOND) * np.uint8(Flag.OUTSIDE)

        def on_grid(rows: slice) -> GridPDFs:
            parts = [each.take(rows) for each in stacked], varying[rows], self.grid, batch.quantity
            if ATLAS not in mixtures:
                return GridPDFs.from_density(self.grid, self.blend.density(*parts))
            density = self.blend.stacked(*parts)
            pool(density, render(*atlas.take(rows)[:3], self.grid), powers[:, rows].copy(), logs)
            return GridPDFs.from_density(self.grid, density)

        starts = range(0, max(len(batch), 1), GRID_ROWS)
        shapes = GridPDFs.concatenate([on_grid(slice(at, at + GRID_ROWS)) for at in starts])
        voices = [(shares[name], each) for name, each in mixtures.items()]
        mean = sum(share * each.point for share, each in voices)
        variance = sum(
            share * ((each.point - mean) ** 2 + each.disagreement) for share, each in voices
        )
        points = {name: each.point for name, each in mixtures.items()}
        return Estimate(shapes, points, np.sqrt(variance), columns)

    def without_atlas(self) -> "Ensemble":
        """The members alone."""
        return replace(self, pooling=None)

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        size = context_size(space)
        shapes = self.blend.gate.shape, self.blend.power.shape
        require(shapes == ((len(self.members), size), (size,)), "the blend")
        require(self.neighbors > 0 and len(self.blend.power_range) == 2, "the ensemble")
        require(PRIOR in self.members and len(self.members) > 1, "the list of members")
        require(self.best in {*self.members, *SUMMARY_POINTS} - {PRIOR}, "the best estimator")
        require(GridPDFs(self.grid, np.empty((0, len(self.grid)))).grid[0] == 0, "the grid")
        if self.pooling:
            self.pooling.check(size)
        for member in self.members.values():
            member.check(space, training_rows)
