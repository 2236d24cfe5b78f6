"""The atlas as an estimator: calibrated to one survey, and quick on its ordinary galaxies."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from photoz.atlas.population import FROM_LABEL, Atlas
from photoz.atlas.posterior import posterior
from photoz.atlas.view import View
from photoz.catalog.catalog import CLASSES, GALAXY, QUASAR, STAR, Catalog
from photoz.core.errors import require
from photoz.estimators.classes import NetworkClasses
from photoz.estimators.gaussians import fit_gaussians
from photoz.estimators.mdn.perceptron import GAUSSIANS, Perceptron, run
from photoz.estimators.member import AtlasFit, Batch
from photoz.features.kdtree import Tree, build_tree, nearest
from photoz.features.space import FeatureSpace
from photoz.features.zero_points import list_offsets
from photoz.filters.curves import Filter

BLOCK = 512  # rows whose densities stay in the cache
SURELY_A_GALAXY = 0.97


@dataclass(frozen=True, eq=False)
class Shortcut:
    """Two small networks that have learnt the atlas's answers for a survey's ordinary galaxies.

    A network cannot be trusted away from its lessons. So it answers only for an object that lies
    beside one of them, with errors and bands like theirs, and that it takes for a galaxy.

    Attributes:
        perceptron: Gives the PDFs.
        classes: Gives the classes' probabilities.
        anchors: The brightness and colours of galaxies that they learnt, as inputs, (rows, bands).
        reach: How far from the nearest anchor they may be used.
        limits: The least and the greatest of each further input that they learnt, (2, inputs).
    """

    perceptron: Perceptron
    classes: NetworkClasses
    anchors: np.ndarray
    reach: float
    limits: np.ndarray

    @cached_property
    def _tree(self) -> Tree:
        return build_tree(self.anchors)

    def fit(self, batch: Batch) -> tuple[AtlasFit, np.ndarray]:
        """The networks' answers for every row, and a mask of the rows for which they hold."""
        near, further = np.split(batch.inputs, [self.anchors.shape[1]], axis=1)
        gaussians = np.stack([each[:, 0] for each in run([self.perceptron], batch.inputs)[:3]])
        classes = self.classes.predict(batch).weights
        ordinary = nearest(self._tree, near, 1, enough=self.reach)[0][:, 0] <= self.reach
        ordinary &= ~np.einsum("ri->r", (further < self.limits[0]) | (further > self.limits[1]))
        ordinary &= classes[:, GALAXY] > SURELY_A_GALAXY
        return AtlasFit(gaussians, classes, np.zeros(len(batch), bool)), ordinary

    def check(self, space: FeatureSpace) -> None:
        """Raise InputError if the stored arrays would take a kernel out of bounds."""
        bands = len(space.noise)
        require(self.anchors.shape[1:] == (bands,) and len(self.anchors), "the shortcut")
        require(self.limits.shape == (2, space.size - bands), "the shortcut")
        self.perceptron.check(space.size)
        self.classes.check(space, 0)


@dataclass(frozen=True, eq=False)
class SurveyAtlas:
    """The atlas, calibrated to the survey that a model is for.

    Attributes:
        population: The atlas, with any change that the survey's photometry and spectra made to it.
        filters: Each of the model's bands' filter, as named or as found to fit the spectra best.
        view: That population through those filters, with the survey's offsets and prior.
        strangeness: How unlike a magnitude-limited sample the survey is: under 0.3 if it is one,
            and about 1 if it is cut in colour.
        shortcut: What answers for ordinary galaxies, if the survey was large enough to learn it.
    """

    population: Atlas
    filters: tuple[Filter, ...]
    view: View
    strangeness: float
    shortcut: Shortcut | None = None

    def attach(self, batch: Batch) -> Batch:
        """A batch, with what the atlas makes of its galaxies."""
        if not self.shortcut:
            return replace(batch, atlas=fit_exactly(self.view, batch.galaxies))
        fit, ordinary = self.shortcut.fit(batch)
        if len(rows := np.flatnonzero(~ordinary)):
            exact = fit_exactly(self.view, batch.galaxies[rows])
            fit.gaussians[:, rows], fit.classes[rows], fit.unfitted[rows] = exact
        return replace(batch, atlas=fit)

    def offsets(self) -> dict[str, tuple[float, float]]:
        """How much fainter than the atlas each band is, against the others; and the error."""
        view = self.view
        pairs = zip(np.median(view.offsets) - view.offsets, view.colour_errors, strict=True)
        bands = (self.filters[n].band for n in view.bands)
        return {band: (float(x), float(e)) for band, (x, e) in zip(bands, pairs, strict=True)}

    def describe(self) -> str:
        """Two lines: the filters and the classes' shares, and the offsets."""
        used = [self.filters[n] for n in self.view.bands]
        instruments = ", ".join(dict.fromkeys(x.instrument or str(x.curve) for x in used))
        shares = self.view.class_shares[FROM_LABEL]
        return (
            f"Atlas through the filters of {instruments}, with {shares[STAR]:.1%} stars and "
            f"{shares[QUASAR]:.1%} quasars in the target\n"
            f"Zero points of the target less the atlas's: {list_offsets(self.offsets())}"
        )

    def check(self, space: FeatureSpace) -> None:
        """Raise InputError if the stored arrays would take a kernel out of bounds."""
        require(len(self.filters) == len(space.noise), "the atlas's list of filters")
        self.population.check()
        self.view.check(len(self.filters))
        if self.shortcut:
            self.shortcut.check(space)


def fit_exactly(view: View, objects: Catalog) -> AtlasFit:
    """Weigh each object against every class, type and redshift of a view."""
    count = len(objects)
    fit = AtlasFit(
        np.empty((3, count, GAUSSIANS), np.float32),
        np.empty((count, len(CLASSES)), np.float32),
        np.empty(count, bool),
    )
    for start in range(0, count, BLOCK):
        rows = slice(start, start + BLOCK)
        found = posterior(view, objects.flux[rows], objects.flux_error[rows])
        fit.classes[rows], fit.unfitted[rows] = found.classes[:, FROM_LABEL], found.unfitted
        galaxy, quasar = fit.classes[rows, GALAXY], fit.classes[rows, QUASAR]
        density = found.quasar - found.galaxy
        density *= (quasar / (galaxy + quasar))[:, None]
        density += found.galaxy
        fit.gaussians[:, rows] = fit_gaussians(found.redshifts, density)
    return fit
