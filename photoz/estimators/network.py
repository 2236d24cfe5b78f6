"""Mixture-density networks, trained on many random observations of the training galaxies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from photoz.core.errors import require
from photoz.core.progress import progress
from photoz.core.threads import ordered_map
from photoz.estimators.mdn.descent import BATCH, Examples, Recipe, train_perceptron
from photoz.estimators.mdn.matrices import round_up
from photoz.estimators.mdn.perceptron import Perceptron, padded, padded_size, run
from photoz.estimators.member import Batch, Member, Mixture, TrainingSet
from photoz.features.space import FeatureSpace

DEGRADED_SHARE = 0.52
# The scatter put on each ln(error). At one flux a larger error means a larger galaxy, which is a
# clue to its redshift. Networks may read errors closely only if they learn from the target's own,
# and if the spectra are not known to lie in separate fields, which an error would betray.
ERROR_JITTER, CLOSE_ERROR_JITTER = 0.2, 0.05
RATE, WRONG_DENSITY = 0.007, 0.002
FINAL_PAIRS = 3
USUAL_ROWS = 20_000
POOL_SHARE, POOL_VALUES, POOL_BLOCK = 1.5, 80_000_000, 16_384


class Style(NamedTuple):
    """How firmly a network is kept from fitting its training set's noise.

    Attributes:
        steps: Those of its training, for USUAL_ROWS galaxies.
        decay: Its weight decay, for as many.
        jitter: The most noise that is added to its examples, in units of their errors.
    """

    steps: int
    decay: float
    jitter: float


# How much restraint suits a catalogue is not known beforehand, so each fold trains one of each.
BOLD, WARY = Style(10_000, 0.018, 2.3), Style(8_800, 0.035, 2.9)
# Stars lie on a thin locus, which as much jitter would smear.
CLASS_STYLES = Style(6_000, 0.05, 0.8), Style(5_000, 0.1, 1.6)


@dataclass(frozen=True, eq=False)
class Networks:
    """A `Member` whose PDF is a weighted mean of several networks' PDFs.

    Attributes:
        perceptrons: Bold and wary networks, by turns.
        wariness: The weight of the wary ones together.
    """

    perceptrons: tuple[Perceptron, ...]
    wariness: float = 0.5

    CHOICES: ClassVar[dict] = {"wariness": (0.15, 0.33, 0.5, 0.67, 0.85)}

    def predict(self, batch: Batch) -> Mixture:
        weights, means, widths, _ = run(self.perceptrons, batch.inputs)
        shares = np.resize(
            np.array([1 - self.wariness, self.wariness], "f4"), len(self.perceptrons)
        )
        shares /= shares.sum()
        points = np.einsum("rpg,rpg->rp", weights, means)
        point = (points * shares).sum(axis=1)
        disagreement = (np.square(points - point[:, None]) * shares).sum(axis=1)
        weights *= shares[:, None]
        weights, means, widths = (each.reshape(len(batch), -1) for each in (weights, means, widths))
        return Mixture(weights, means, widths, point, disagreement)

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        require(self.perceptrons and 0 < self.wariness < 1, "network")
        for perceptron in self.perceptrons:
            perceptron.check(space.size)


def fit_networks(data: TrainingSet) -> list[Member]:
    """The `Fitter` of the networks: a bold and a wary one for each fold.

    The folds' networks together are the final member. If each has missed whole fields, FINAL_PAIRS
    more pairs learn from every galaxy, and those are the final member.
    """
    pairs = data.folds + (FINAL_PAIRS if data.across_fields else 0)
    jobs = [(fold, style) for fold in range(pairs) for style in _styles(data)]
    pool = _observations(data)
    with progress("Training networks", sum(_recipe(data, job[1]).steps for job in jobs)) as advance:
        nets = tuple(ordered_map(lambda job: _train(data, pool, *job, advance), jobs))
    held_out = [nets[2 * fold : 2 * fold + 2] for fold in range(data.folds)]
    return [Networks(group) for group in [*held_out, nets[2 * data.folds :] or nets]]


def _styles(data: TrainingSet) -> tuple[Style, Style]:
    return CLASS_STYLES if data.of_classes else (BOLD, WARY)


def _recipe(data: TrainingSet, style: Style) -> Recipe:
    """A style's recipe for this training set: a larger one gets more steps and less decay."""
    size = len(data.redshift) / USUAL_ROWS
    steps = style.steps * size ** (0.65 if size < 1 else 0.4)
    return Recipe(
        round(max(steps, 100)), RATE, style.decay / size**0.6, WRONG_DENSITY, data.of_classes
    )


class _Pool(NamedTuple):
    """Random observations of the training galaxies `rows`, for all the networks to draw from."""

    rows: np.ndarray
    jitter: np.ndarray
    inputs: np.ndarray


def _observations(data: TrainingSet) -> _Pool:
    """Observe each galaxy in proportion to its weight, with jitter, and often degraded."""
    columns, (bold, wary) = padded_size(data.space.size), _styles(data)
    wanted = min(_recipe(data, bold).steps * BATCH * POOL_SHARE, POOL_VALUES / columns)
    count = round_up(int(wanted), POOL_BLOCK)
    shares = np.cumsum(data.weight + 1e-3, dtype=float)  # no fold may be left with nothing
    rows = np.searchsorted(shares, np.linspace(0, shares[-1], count, endpoint=False))
    pool = _Pool(rows, np.empty(count, np.float32), np.empty((count, columns), np.float32))
    closely = data.depths.follows_target and not data.across_fields
    scatter = CLOSE_ERROR_JITTER if closely else ERROR_JITTER

    def fill(start: int) -> None:
        rng, at = np.random.default_rng([data.seed, start]), slice(start, start + POOL_BLOCK)
        pool.jitter[at] = jitter = wary.jitter * rng.random(POOL_BLOCK, np.float32)
        seen = data.depths.observe(rows[at], rng, degraded=DEGRADED_SHARE, jitter=jitter)
        data.depths.lose_bands(seen, rows[at], rng, share=0.9)
        seen.flux_error[:] *= np.exp(scatter * rng.standard_normal(seen.flux.shape, np.float32))
        # A network is told how much jitter it got, and at none gives PDFs that are not widened.
        pool.inputs[at] = padded(data.space.inputs(seen), jitter)

    list(ordered_map(fill, range(0, count, POOL_BLOCK)))
    return pool


def _train(
    data: TrainingSet, pool: _Pool, fold: int, style: Style, advance: Callable[[int], None]
) -> Perceptron:
    """Train a network on the pool's galaxies of other folds, within its style's jitter."""
    rng = np.random.default_rng([data.seed, fold, _styles(data).index(style), 1])
    usable = (data.fold[pool.rows] != fold) & (pool.jitter <= style.jitter)
    order, used = rng.permutation(np.flatnonzero(usable)), 0

    def draw(count: int) -> Examples:
        nonlocal used
        chosen = order.take(np.arange(used, used + count) % len(order))
        used += count
        redshifts = data.redshift.take(pool.rows.take(chosen))[:, None]
        return Examples(pool.inputs.take(chosen, axis=0), redshifts, np.empty((count, 0)))

    recipe = _recipe(data, style)
    return train_perceptron(draw, data.space.size, data.redshift, recipe, rng, advance)
