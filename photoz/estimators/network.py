"""Mixture-density networks, trained on endless fresh observations of the training galaxies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from photoz.errors import require
from photoz.estimators.descent import Examples, Recipe, train_perceptron
from photoz.estimators.perceptron import Perceptron, padded
from photoz.estimators.protocol import Batch, Member, Mixture, TrainingSet
from photoz.neighbors.features import FeatureSpace
from photoz.progress import progress
from photoz.threads import ordered_map

MISHAPS = 0.45
ERROR_JITTER = 0.2  # in ln(error)
RATE, WRONG_DENSITY = 0.007, 0.002
FINAL_PAIRS = 3


class Style(NamedTuple):
    steps: float
    decay: float
    jitter: float


# How much restraint suits a catalogue is not known beforehand, so each fold trains one of each.
BOLD, WARY = Style(1.0, 0.035, 1.1), Style(0.8, 0.07, 1.4)


@dataclass(frozen=True, eq=False)
class Networks:
    """Bold and wary networks by turns; the wary ones together have the weight `wariness`."""

    perceptrons: tuple[Perceptron, ...]
    wariness: float = 0.5

    CHOICES: ClassVar[dict] = {"wariness": (0.15, 0.33, 0.5, 0.67, 0.85)}

    def predict(self, batch: Batch) -> Mixture:
        inputs = padded(batch.inputs)
        parts = [perceptron(inputs)[:3] for perceptron in self.perceptrons]
        weights, means, widths = (np.stack(a, 1)[: len(batch)] for a in zip(*parts, strict=True))
        shares = np.resize(np.array([1 - self.wariness, self.wariness], "f4"), len(parts))
        shares /= shares.sum()
        points = np.einsum("rpg,rpg->rp", weights, means)
        point = (points * shares).sum(axis=1)
        disagreement = (np.square(points - point[:, None]) * shares).sum(axis=1)
        weights *= shares[:, None]
        flat = (values.reshape(len(batch), -1) for values in (weights, means, widths))
        return Mixture(next(flat), next(flat), next(flat), point, disagreement)

    def check(self, space: FeatureSpace, training_rows: int) -> None:
        require(self.perceptrons and 0 < self.wariness < 1, "network")
        for perceptron in self.perceptrons:
            perceptron.check(space.size)


def fit_networks(data: TrainingSet) -> list[Member]:
    """The folds' networks together are the final member, unless each has missed whole fields."""
    pairs = data.folds + (FINAL_PAIRS if data.across_fields else 0)
    jobs = [(fold, style) for fold in range(pairs) for style in (BOLD, WARY)]
    with progress("Training networks", sum(_recipe(data, job[1]).steps for job in jobs)) as advance:
        nets = tuple(ordered_map(lambda job: _train(data, *job, advance), jobs, data.threads))
    held_out = [nets[2 * fold : 2 * fold + 2] for fold in range(data.folds)]
    return [Networks(group) for group in [*held_out, nets[2 * data.folds :] or nets]]


def _recipe(data: TrainingSet, style: Style) -> Recipe:
    size = len(data.redshift) / 20_000
    steps = 9000 * style.steps * size ** (0.8 if size < 1 else 0.4)
    return Recipe(round(max(steps, 100)), RATE, style.decay / size**0.5, WRONG_DENSITY)


def _train(
    data: TrainingSet, fold: int, style: Style, advance: Callable[[int], None]
) -> Perceptron:
    rng = np.random.default_rng([data.seed, fold, style == WARY])
    rows = np.flatnonzero(data.fold != fold)
    # Each galaxy holds tickets in proportion to its weight; a draw is then one random integer.
    shares = data.weight[rows].cumsum(dtype=float)
    tickets = rows[np.searchsorted(shares, np.linspace(0, shares[-1], 8 * len(rows), False))]

    def draw(count: int) -> Examples:
        chosen = tickets[rng.integers(len(tickets), size=count)]
        # The network is told how much jitter it got, and at none gives PDFs that are not widened.
        jitter = 2 * style.jitter * rng.random(count, np.float32)
        seen = data.conditions.observe(chosen, rng, mishaps=MISHAPS, jitter=jitter)
        data.conditions.lose_bands(seen, chosen, rng, share=0.9)
        seen.flux_error[:] *= np.exp(ERROR_JITTER * rng.standard_normal(seen.flux.shape, "f4"))
        return Examples(
            padded(data.space.inputs(seen), jitter),
            data.redshift[chosen, None],
            np.empty((count, 0)),
        )

    recipe = _recipe(data, style)
    return train_perceptron(draw, data.space.size, data.redshift, recipe, rng, advance)
