"""Training a `Perceptron` by likelihood, with AdamW.

The whole step is compiled and holds no lock, so that one network trains on each core.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from photoz.core.compiled import exp, inline, kernel, single
from photoz.core.vectors import aligned_zeros
from photoz.estimators.mdn.matrices import multiply, transpose
from photoz.estimators.mdn.perceptron import (
    FREE_OUTPUTS,
    GAUSSIANS,
    LEAST_LOG_WIDTH,
    OUTPUTS,
    Perceptron,
    buffers,
    forward,
    padded_size,
)

BATCH, STEPS_A_DRAW, WARM_UP = 256, 64, 50
MOMENTUM, MEMORY = 0.9, 0.99
FREE_OUTPUT_PULL = 2.0


class Recipe(NamedTuple):
    """The settings of one training.

    Attributes:
        steps: How many batches of BATCH examples to learn from.
        rate: The learning rate, which rises over WARM_UP steps and falls linearly to 0.
        decay: Each step shrinks the weights by this share, times its learning rate.
        wrong_density: Is added to the likelihood of the standardised redshift, so that a wrong
            spectroscopic redshift pulls on nothing.
        of_classes: Whether the "redshifts" are class codes, whose probabilities are to be the
            weights of the first Gaussians.
        hidden: The units in each hidden layer.
    """

    steps: int
    rate: float
    decay: float
    wrong_density: float
    of_classes: bool = False
    hidden: tuple[int, ...] = (64,) * 6


class Examples(NamedTuple):
    """What a network learns from.

    Attributes:
        inputs: The features, as `padded` gives them.
        redshifts: (rows, draws): each row's true redshift, or several draws from its PDF.
        free: What the free outputs should be, (rows, FREE_OUTPUTS); or no columns.
    """

    inputs: np.ndarray
    redshifts: np.ndarray
    free: np.ndarray


def train_perceptron(
    draw: Callable[[int], Examples],
    inputs: int,
    redshift: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> Perceptron:
    """Train a new network to minimise the mean of -ln(p(z | inputs) + wrong_density).

    Args:
        draw: Gives as many fresh examples as it is asked for.
        inputs: The number of features, before padding.
        redshift: A sample of the redshifts, whose mean and deviation standardise them all.
        recipe: The settings.
        rng: Draws the first weights.
        advance: Is told each number of steps that are done.
    """
    centre, scale = (0.0, 1.0) if recipe.of_classes else standardisation(redshift)
    layers = _initial_layers([padded_size(inputs), *recipe.hidden, OUTPUTS], rng)
    momentum, variance = (tuple(aligned_zeros(*layer.shape) for layer in layers) for _ in range(2))
    step = np.arange(1, recipe.steps + 1)
    rates = recipe.rate * np.minimum(step / WARM_UP, 1) * (1 - step / recipe.steps)
    unbiased = rates * np.sqrt(1 - MEMORY**step) / (1 - MOMENTUM**step)
    schedule = np.column_stack([unbiased, 1 - rates * recipe.decay]).astype(np.float32)
    for start in range(0, recipe.steps, STEPS_A_DRAW):
        part = schedule[start : start + STEPS_A_DRAW]
        examples = draw(len(part) * BATCH)
        goals = _by_step((examples.redshifts - centre) / scale), _by_step(examples.free)
        floor = single(recipe.wrong_density * np.sqrt(2 * np.pi))
        _descend(
            layers, momentum, variance, examples.inputs, *goals, floor, recipe.of_classes, part
        )
        advance(len(part))
    return Perceptron(layers, centre, scale)


def standardisation(redshift: np.ndarray) -> tuple[float, float]:
    """The centre and scale of a network's redshifts: their mean and standard deviation."""
    return float(redshift.mean()), float(redshift.std()) + 1e-6


def _initial_layers(sizes: list[int], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Random layers, whose first answer is broad Gaussians spread over the redshifts' range."""
    layers = tuple(map(aligned_zeros, sizes[:-1], sizes[1:]))
    for layer in layers:
        layer[:] = rng.normal(0, len(layer) ** -0.5, layer.shape)
    last = layers[-1]
    last *= 0.1
    last[-1, GAUSSIANS : 2 * GAUSSIANS] = np.linspace(-1.5, 1.5, GAUSSIANS)
    last[-1, 2 * GAUSSIANS : 3 * GAUSSIANS] = -0.7
    return layers


def _by_step(values: np.ndarray) -> np.ndarray:
    """(rows, columns) as (steps, columns, BATCH), which is how the gradients read them."""
    shaped = values.reshape(len(values) // BATCH, BATCH, values.shape[1])
    return np.ascontiguousarray(shaped.transpose(0, 2, 1), np.float32)


@inline
def loss_gradient(
    outputs: np.ndarray, draws: np.ndarray, free: np.ndarray, floor: float, gradient: np.ndarray
) -> None:
    """The gradient of the mean over draws of -ln(p + floor), and of a Huber loss on free outputs.

    Here p is the sum over Gaussians of w exp(-u^2 / 2) / s, with w the softmax of the log weights,
    s the width and u = (z - mean) / s. If r is one Gaussian's term over p + floor, the gradient is
    w p / (p + floor) - r for its log weight, -r u / s for its mean, and r (1 - u^2) for its log
    width. Arrays have one column a galaxy, so that every inner loop is a long one.

    Args:
        outputs: The network's, (OUTPUTS, rows).
        draws: Standardised redshifts, (draws, rows).
        free: What the free outputs should be, (FREE_OUTPUTS or 0, rows).
        floor: The recipe's `wrong_density`, times sqrt(2 pi).
        gradient: Gets the answer, in the shape of `outputs`.
    """
    rows, count, each = outputs.shape[1], GAUSSIANS, single(1 / len(draws))
    weight, sharpness, pull, share = np.empty((4, count, rows), np.float32)
    top, total = np.full(rows, -np.inf, np.float32), np.zeros(rows, np.float32)
    gradient.fill(0)
    for at in range(count):
        for row in range(rows):
            top[row] = max(top[row], outputs[at, row])
    for at in range(count):
        for row in range(rows):
            weight[at, row] = exp(max(outputs[at, row] - top[row], single(-20)))
            total[row] += weight[at, row]
        for row in range(rows):
            sharpness[at, row] = exp(-max(outputs[2 * count + at, row], LEAST_LOG_WIDTH))
    for at in range(count):
        for row in range(rows):
            weight[at, row] /= total[row]
    for draw in range(len(draws)):
        total.fill(floor)
        for at in range(count):
            for row in range(rows):
                pull[at, row] = (draws[draw, row] - outputs[count + at, row]) * sharpness[at, row]
            for row in range(rows):
                bell = exp(max(single(-0.5) * pull[at, row] ** 2, single(-30)))
                share[at, row] = weight[at, row] * sharpness[at, row] * bell
                total[row] += share[at, row]
        for at in range(count):
            for row in range(rows):
                share[at, row] *= each / total[row]
                explained = each - each * floor / total[row]
                gradient[at, row] += weight[at, row] * explained - share[at, row]
            for row in range(rows):
                gradient[count + at, row] -= share[at, row] * pull[at, row] * sharpness[at, row]
            for row in range(rows):
                gradient[2 * count + at, row] += share[at, row] * (single(1) - pull[at, row] ** 2)
    for at in range(len(free)):
        for row in range(rows):
            miss = single(10) * (outputs[OUTPUTS - FREE_OUTPUTS + at, row] - free[at, row])
            gradient[OUTPUTS - FREE_OUTPUTS + at, row] = FREE_OUTPUT_PULL * min(max(miss, -1), 1)


@inline
def class_gradient(outputs: np.ndarray, labels: np.ndarray, gradient: np.ndarray) -> None:
    """The gradient of -ln(weight of the true class), with the arrays laid out as above."""
    gradient.fill(0)
    for row in range(len(labels)):
        top, total = outputs[0, row], single(0)
        for at in range(GAUSSIANS):
            top = max(top, outputs[at, row])
        for at in range(GAUSSIANS):
            gradient[at, row] = exp(max(outputs[at, row] - top, single(-20)))
            total += gradient[at, row]
        for at in range(GAUSSIANS):
            gradient[at, row] = gradient[at, row] / total - single(at == labels[row])


@kernel
def _descend(
    layers: tuple[np.ndarray, ...],
    momentum: tuple[np.ndarray, ...],
    variance: tuple[np.ndarray, ...],
    inputs: np.ndarray,
    draws: np.ndarray,
    free: np.ndarray,
    floor: float,
    of_classes: bool,
    schedule: np.ndarray,
) -> None:
    """Take a step for each row of `schedule`: run a batch forward, and its errors back."""
    units, slopes, errors = buffers(layers, BATCH), buffers(layers, BATCH), buffers(layers, BATCH)
    outputs, output_errors = aligned_zeros(OUTPUTS, BATCH), aligned_zeros(OUTPUTS, BATCH)
    gradients = [aligned_zeros(layer.shape[0], layer.shape[1]) for layer in layers]
    for step in range(len(schedule)):
        batch = inputs[step * BATCH : (step + 1) * BATCH]
        forward(layers, batch, units, slopes)
        transpose(units[-1], outputs)
        if of_classes:
            class_gradient(outputs, draws[step, 0], output_errors)
        else:
            loss_gradient(outputs, draws[step], free[step], floor, output_errors)
        transpose(output_errors, errors[-1])
        for depth in range(len(layers) - 1, -1, -1):
            layer, gradient = layers[depth], gradients[depth]
            if depth:
                turned = gradient.reshape(layer.shape[1], layer.shape[0])
                transpose(layer, turned)
                multiply(errors[depth], turned, errors[depth - 1])
                error, slope = errors[depth - 1].reshape(-1), slopes[depth - 1].reshape(-1)
                for at in range(len(error)):
                    error[at] *= slope[at]
            multiply((units[depth - 1] if depth else batch).T, errors[depth], gradient)
            _adam(layer, gradient, momentum[depth], variance[depth], schedule[step])


@inline
def _adam(
    layer: np.ndarray,
    gradient: np.ndarray,
    momentum: np.ndarray,
    variance: np.ndarray,
    schedule: np.ndarray,
) -> None:
    """One step of AdamW, in place: weights = kept weights - rate momentum / sqrt(variance).

    `schedule` holds the rate, with Adam's correction for its start, and the share that is kept.
    """
    rate, kept = schedule[0], schedule[1]
    weights, slope = layer.reshape(-1), gradient.reshape(-1)
    first, second = momentum.reshape(-1), variance.reshape(-1)
    for at in range(len(weights)):
        first[at] = single(MOMENTUM) * first[at] + single(1 - MOMENTUM) * slope[at]
        square = slope[at] * slope[at] + single(1e-8)
        second[at] = single(MEMORY) * second[at] + single(1 - MEMORY) * square
        weights[at] = kept * weights[at] - rate * first[at] / np.sqrt(second[at])
