"""A small mixture-density network: its forward pass, and its outputs as Gaussians.

Each layer's last unit is fixed at 1, so that the next layer's last row of weights is its bias.
The outputs are the Gaussians' log weights, means and log widths, then two free values.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from photoz.core.compiled import exp, inline, kernel, single
from photoz.core.errors import require
from photoz.core.vectors import LANES, aligned_zeros
from photoz.estimators.mdn.matrices import multiply, round_up

GAUSSIANS, FREE_OUTPUTS = 10, 2
OUTPUTS = 3 * GAUSSIANS + FREE_OUTPUTS
LEAST_LOG_WIDTH, MOST_LOG_WIDTH = single(-7), single(3)
BLOCK_ROWS = 64


@dataclass(frozen=True, eq=False)
class Perceptron:
    """A trained network. Its Gaussians are in the standardised redshift, (z - centre) / scale.

    Attributes:
        layers: Float32 weights, each (units in, units out).
        centre: The mean of the training redshifts.
        scale: Their standard deviation.
    """

    layers: tuple[np.ndarray, ...]
    centre: float
    scale: float

    def check(self, inputs: int) -> None:
        """Raise InputError unless the layers lead from so many inputs to OUTPUTS."""
        rows, columns = zip(*(layer.shape for layer in self.layers), strict=True)
        require((*rows, OUTPUTS) == (padded_size(inputs), *columns), "a network")
        require(all(count and count % LANES == 0 for count in columns), "a network")
        require(all(layer.dtype == np.float32 for layer in self.layers), "a network")


def run(perceptrons: Sequence[Perceptron], inputs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Run some networks on the same galaxies.

    Args:
        perceptrons: The networks.
        inputs: The features, (rows, features), not yet padded.

    Returns:
        The Gaussians' weights, means and widths in z, each (rows, perceptrons, GAUSSIANS); and the
            free outputs, (rows, perceptrons, FREE_OUTPUTS).
    """
    wide = padded(inputs)
    gaussians = np.empty((3, len(wide), len(perceptrons), GAUSSIANS), np.float32)
    free = np.empty((len(wide), len(perceptrons), FREE_OUTPUTS), np.float32)
    for place, each in enumerate(perceptrons):
        _run(each.layers, single(each.centre), single(each.scale), wide, gaussians, free, place)
    return tuple(values[: len(inputs)] for values in (*gaussians, free))


def padded_size(inputs: int) -> int:
    """The number of columns that `padded` makes of so many features."""
    return round_up(inputs + 2, 4)


def padded(inputs: np.ndarray, jitter: np.ndarray | float = 0.0) -> np.ndarray:
    """Whole blocks of rows: the inputs, how much jitter they were given, and the fixed 1."""
    rows, columns = inputs.shape
    wide = np.zeros((round_up(rows, BLOCK_ROWS), padded_size(columns)), np.float32)
    wide[:rows, :columns], wide[:rows, -2], wide[:, -1] = inputs, jitter, 1
    return wide


@kernel
def buffers(layers: tuple[np.ndarray, ...], rows: int) -> list[np.ndarray]:
    """A matrix of zeros, (rows, units out), for each layer."""
    return [aligned_zeros(rows, layer.shape[1]) for layer in layers]


@inline
def forward(
    layers: tuple[np.ndarray, ...],
    inputs: np.ndarray,
    units: list[np.ndarray],
    slopes: list[np.ndarray] | None,
) -> None:
    """Fill each layer's `units` and, for training, the `slopes` of their activations.

    A hidden unit is SiLU(a) = a / (1 + exp(-a)) of its weighted sum a. The last layer has no
    activation. Both lists come from `buffers`, and `inputs` from `padded`.
    """
    multiply(inputs, layers[0], units[0])
    for depth in range(len(layers) - 1):
        values = units[depth].reshape(-1)
        slope = values if slopes is None else slopes[depth].reshape(-1)
        for at in range(len(values)):
            gate = single(1) / (single(1) + exp(min(-values[at], single(30))))
            values[at] = value = values[at] * gate
            if slopes is not None:
                slope[at] = gate + value * (single(1) - gate)
        width = layers[depth].shape[1]
        for at in range(width - 1, len(values), width):
            slope[at] = 0
            values[at] = 1
        multiply(units[depth], layers[depth + 1], units[depth + 1])


@kernel
def _run(
    layers: tuple[np.ndarray, ...],
    centre: float,
    scale: float,
    inputs: np.ndarray,
    gaussians: np.ndarray,
    free: np.ndarray,
    place: int,
) -> None:
    """Fill the column `place` of what `run` returns, a block of rows at a time."""
    units = buffers(layers, BLOCK_ROWS)
    outputs, powers = units[-1], np.empty_like(units[-1])
    for start in range(0, len(inputs), BLOCK_ROWS):
        forward(layers, inputs[start : start + BLOCK_ROWS], units, None)
        _exponentiate(outputs, powers)
        for row in range(BLOCK_ROWS):
            total, galaxy, column = single(0), np.uint64(start + row), np.uint64(place)
            for at in range(GAUSSIANS):
                total += powers[row, at]
            for at in range(GAUSSIANS):
                gaussians[0, galaxy, column, at] = powers[row, at] / total
                gaussians[1, galaxy, column, at] = centre + scale * outputs[row, GAUSSIANS + at]
                gaussians[2, galaxy, column, at] = scale * powers[row, 2 * GAUSSIANS + at]
            for at in range(FREE_OUTPUTS):
                free[galaxy, column, at] = outputs[row, 3 * GAUSSIANS + at]


@inline
def _exponentiate(outputs: np.ndarray, powers: np.ndarray) -> None:
    """Undo the logarithms of the weights and widths, once they are in a safe range."""
    for row in range(len(outputs)):
        top = outputs[row, 0]
        for at in range(GAUSSIANS):
            top = max(top, outputs[row, at])
        for at in range(GAUSSIANS):
            outputs[row, at] -= top
            width = outputs[row, 2 * GAUSSIANS + at]
            outputs[row, 2 * GAUSSIANS + at] = min(max(width, LEAST_LOG_WIDTH), MOST_LOG_WIDTH)
    flat, raised = outputs.reshape(-1), powers.reshape(-1)
    for at in range(len(flat)):
        raised[at] = exp(flat[at])
