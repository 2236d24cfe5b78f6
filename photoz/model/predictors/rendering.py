"""Hundreds of Gaussians a galaxy, summed on the grid.

Each Gaussian is evaluated at 32 points, on a copy of the grid thinned to suit its width. The
copies are then interpolated onto the full grid, so a broad Gaussian costs no more than a sharp one.
"""

import numpy as np

from photoz.core.compiled import exp, inline, kernel, log, single
from photoz.core.quantity import REDSHIFT, Quantity
from photoz.core.vectors import LANES, load, maximum, repeat, store

LEVELS = 8
MARGIN = 2 * LANES
NARROWEST = 0.6  # in grid steps
SPAN = 1.9  # a width is 1 to 2 times this many steps of its level
NEGLIGIBLE = 1e-7  # in probability a grid step


def render(
    weights: np.ndarray,
    means: np.ndarray,
    widths: np.ndarray,
    grid: np.ndarray,
    blur: float = 0.0,
    quantity: Quantity = REDSHIFT,
) -> np.ndarray:
    """The densities of Gaussian mixtures on a grid: the sum of weight N(z; mean, width).

    Args:
        weights: Float32, (galaxies, Gaussians).
        means: In the same shape, in redshift.
        widths: The standard deviations, likewise. One under NARROWEST steps is widened to that.
        grid: Evenly spaced redshifts that start at 0.
        blur: Each Gaussian is widened, in quadrature, by this times the error scale at its mean:
            for redshift, by blur (1 + z).
        quantity: Gives that error scale.

    Returns:
        Probability per unit redshift, float32 (galaxies, points). Any that is off the grid is lost.
    """
    density = np.empty((len(weights), len(grid)), np.float32)
    _render(weights, means, widths, single(grid[1]), single(blur), single(quantity.growth), density)
    return density


def density_at(
    weights: np.ndarray,
    means: np.ndarray,
    widths: np.ndarray,
    z: np.ndarray,
    blur: float = 0.0,
    quantity: Quantity = REDSHIFT,
) -> np.ndarray:
    """As `render`, but each galaxy's density at its own `z` alone, (galaxies,)."""
    variance = widths**2 + (blur * quantity.error_scale(means)) ** 2
    bells = np.exp(np.maximum(-0.5 * (z[:, None] - means) ** 2 / variance, -60))
    return np.einsum("rg,rg->r", weights, bells / np.sqrt(2 * np.pi * variance))


@kernel
def sharpen(density: np.ndarray, power: np.ndarray) -> None:
    """Raise each row of `density`, (galaxies, points), to its own `power`, in place.

    Densities under 1e-9 count as that. The rows are not normalised again.
    """
    for row in range(len(density)):
        exponent = power[row]
        for at in range(density.shape[1]):
            density[row, at] = exp(exponent * log(max(density[row, at], single(1e-9))))


@kernel
def _render(
    weights: np.ndarray,
    means: np.ndarray,
    widths: np.ndarray,
    step: float,
    blur: float,
    growth: float,
    density: np.ndarray,
) -> None:
    """Fill `density`. Level n is a copy of the grid that keeps every 2**n-th point.

    Each Gaussian is added to the level on which it is 2 to 4 steps wide, at LANES points about its
    mean. Its exponential is a short series for the 64th root, squared six times.
    """
    points, count = density.shape[1], weights.shape[1]
    copies = np.zeros((LEVELS, points + 2 * MARGIN), np.float32)
    between = np.empty(points + 2 * MARGIN, np.float32)
    level, first = np.empty(count, np.int32), np.empty(count, np.int32)
    height, start, slope = np.empty((3, count), np.float32)
    lanes = load(np.arange(LANES).astype(np.float32), (0,))
    for row in range(len(density)):
        for at in range(count):
            extra = blur * (single(1) + growth * means[row, at])
            width = np.sqrt(widths[row, at] ** 2 + extra**2) / step
            width = min(max(width, single(NARROWEST)), single(SPAN * 2**LEVELS))
            octave = int(single(width / single(SPAN)).view(np.int32) >> 23) - 127
            level[at] = depth = min(max(octave, 0), LEVELS - 1)
            thinning = np.int32((127 - depth) << 23).view(np.float32)
            centre = min(max(means[row, at] / step * thinning, single(-1e4)), single(1e4))
            first[at] = np.int32(np.floor(centre)) - (LANES // 2 - 1)
            # Scaled so that the square is a 64th of the Gaussian's exponent.
            slope[at] = single(128**-0.5) / (width * thinning)
            start[at] = (single(first[at]) - centre) * slope[at]
            height[at] = weights[row, at] * single((2 * np.pi) ** -0.5) / width
        for depth in range(LEVELS):
            for at in range((points >> depth) + 2 * MARGIN):
                copies[depth, at] = 0
        for at in range(count):
            if height[at] > NEGLIGIBLE and -MARGIN <= first[at] <= (points >> level[at]) + LANES:
                pull = repeat(start[at]) + lanes * repeat(slope[at])
                power = pull * pull
                bell = repeat(1) - power * (
                    repeat(1) - power * (repeat(0.5) - power * repeat(1 / 6))
                )
                bell = maximum(bell, repeat(0.6))
                for _ in range(6):
                    bell = bell * bell
                place = level[at], first[at] + MARGIN
                store(copies, place, load(copies, place) + repeat(height[at] / step) * bell)
        for depth in range(LEVELS - 1, 0, -1):
            _add_finer(copies, depth, (points >> depth) + 9, between)
        for at in range(points):
            density[row, at] = max(copies[0, MARGIN + at], single(0))


@inline
def _add_finer(copies: np.ndarray, depth: int, count: int, between: np.ndarray) -> None:
    """Add one level to the next finer, by six-point interpolation, from 4 points below zero."""
    low = MARGIN - 4
    for at in range(0, count, LANES):
        near = load(copies, (depth, low + at)) + load(copies, (depth, low + at + 1))
        middle = load(copies, (depth, low + at - 1)) + load(copies, (depth, low + at + 2))
        far = load(copies, (depth, low + at - 2)) + load(copies, (depth, low + at + 3))
        value = repeat(150 / 256) * near - repeat(25 / 256) * middle + repeat(3 / 256) * far
        store(between, (at,), value)
    coarse, fine = copies[depth, low:], copies[depth - 1, MARGIN - 8 :]
    for at in range(count):
        fine[2 * at] += coarse[at]
        fine[2 * at + 1] += between[at]
