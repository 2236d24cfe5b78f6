"""Drawing objects from the atlas, through any filters."""

from dataclasses import dataclass

import numpy as np

from photoz.atlas.likelihood import FLUX, VARIANCE
from photoz.atlas.population import CLASS_OF_TYPE, GALAXY, MODES, NODES, STAR, STAR_NODE, by_cell
from photoz.atlas.view import View
from photoz.catalog.catalog import PER_MAGNITUDE, ZERO_POINT
from photoz.core.errors import InputError
from photoz.core.vectors import LANES

BRIGHTEST, FAINTEST = 10.0, 32.0
STEP = 0.1  # magnitudes between which the prior is taken as constant
WIDEST = 4.0  # the Student t's factor on an object's scatter is cut here
BLOCK = 16_384


@dataclass(frozen=True, eq=False)
class Mock:
    """Simulated objects, before any noise.

    Attributes:
        redshift: (rows,) It is 0 for stars.
        types: (rows,) Each one's index among the atlas's types.
        flux: (rows, B) The true fluxes in nJy, in the view's bands.
    """

    redshift: np.ndarray
    types: np.ndarray
    flux: np.ndarray


class Simulator:
    """Draws one class of objects as a view expects them, with its offsets, floors and prior.

    Making one takes a few hundredths of a second. It can then serve many threads at once.

    Args:
        view: From `see`, for the population as it is; or calibrated, for that of a survey.
        band: Which of the view's bands the magnitudes are in; by default its reference band.
        kind: The atlas's GALAXY, QUASAR or STAR.
    """

    def __init__(self, view: View, band: int | None = None, kind: int = GALAXY) -> None:
        self._band = view.reference if band is None else band
        if not 0 <= self._band < len(view.bands):
            raise InputError(f"band is {band}: give a number under {len(view.bands)}.")
        self._view, self._edges = view, np.arange(BRIGHTEST, FAINTEST + STEP / 2, STEP)
        own = by_cell(CLASS_OF_TYPE) == kind
        self._nodes, self._lanes = np.nonzero(own)
        self._types = self._lanes + LANES * (kind == STAR)
        middles = PER_MAGNITUDE * (ZERO_POINT - self._edges[1:] + STEP / 2)
        rows = view.colourless(np.full(len(middles) * NODES, self._band), middles.repeat(NODES))
        logs = view.expect(rows, np.tile(np.arange(NODES), len(middles)))[0]
        logs = logs.reshape(-1, NODES, LANES)[:, own].astype(float)
        top = logs.max(axis=1, keepdims=True)
        cumulative = np.exp(logs - top).cumsum(axis=1)
        self._counts = np.r_[0, np.cumsum(np.exp(top[:, 0] - top.max()) * cumulative[:, -1])]
        # One rising table for all magnitudes: step n's cumulative chances run from n to n + 1.
        self._cumulative = (cumulative / cumulative[:, -1:] + np.arange(len(logs))[:, None]).ravel()
        table = view.table[self._nodes, :, :, self._lanes]
        self._levels = np.float32(np.log(table[:, :, FLUX]) + PER_MAGNITUDE * view.offsets)
        self._modes = np.ascontiguousarray(table[:, :, FLUX + 1 : VARIANCE])
        self._scatter = np.float32(
            np.sqrt(table[:, :, VARIANCE] + (PER_MAGNITUDE * view.floors) ** 2)
        )

    def magnitudes(
        self, count: int, bright: float, faint: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Magnitudes between two limits, with the atlas's number counts.

        A calibrated view's counts mean little, as its prior is fitted at each brightness apart.

        Raises:
            InputError: If the limits are not in order, or not within 10 to 32.
        """
        if not BRIGHTEST <= bright < faint <= FAINTEST:
            raise InputError(
                f"The magnitude limits are {bright:g} and {faint:g}: give a brighter and a "
                f"fainter one, between {BRIGHTEST:g} and {FAINTEST:g}."
            )
        low, high = np.interp([bright, faint], self._edges, self._counts)
        return np.interp(rng.uniform(low, high, count), self._counts, self._edges)

    def draw(self, magnitudes: np.ndarray, rng: np.random.Generator) -> Mock:
        """One object for each true AB magnitude. Past 10 or 32, colours stay as they are there.

        Raises:
            InputError: If a magnitude is not finite.
        """
        if not np.isfinite(magnitudes).all():
            raise InputError("The magnitudes to simulate must all be finite.")
        count = len(magnitudes)
        flux = np.empty((count, len(self._view.bands)), np.float32)
        mock = Mock(np.empty(count), np.empty(count, np.int8), flux)
        for start in range(0, count, BLOCK):
            rows = slice(start, start + BLOCK)
            mock.redshift[rows], mock.types[rows], flux[rows] = self._block(magnitudes[rows], rng)
        return mock

    def _block(self, magnitudes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The redshifts, types and fluxes of a few objects: a cell for each, then its scatter."""
        count, view = len(magnitudes), self._view
        steps = ((magnitudes - BRIGHTEST) // STEP).clip(0, len(self._edges) - 2)
        marks = steps + rng.random(count).clip(1e-9, 1 - 1e-9)
        order = marks.argsort()  # a search in order stays in the cache
        cells = np.empty(count, int)
        cells[order] = np.searchsorted(self._cumulative, marks[order]) % len(self._nodes)
        # A triangle about each node, as PDFs are linear between nodes.
        nodes = self._nodes[cells]
        places = nodes + rng.triangular(-1, 0, 1, count)
        redshift = np.interp(places, np.arange(-1, STAR_NODE), np.r_[0, view.redshifts])

        amplitudes = rng.standard_normal((count, MODES), np.float32)
        logs = np.einsum("rbk,rk->rb", self._modes.take(cells, axis=0), amplitudes)
        logs += self._scatter.take(cells, axis=0) * rng.standard_normal(logs.shape, np.float32)
        spread = np.sqrt(view.freedom / rng.chisquare(view.freedom, (count, 1))).clip(0, WIDEST)
        logs = logs * np.float32(spread) + self._levels.take(cells, axis=0)
        logs += (PER_MAGNITUDE * (ZERO_POINT - magnitudes) - logs[:, self._band]).astype(
            np.float32
        )[:, None]
        return redshift * (nodes != STAR_NODE), self._types[cells], np.exp(logs)
