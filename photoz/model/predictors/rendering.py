"""Hundreds of Gaussians a galaxy, summed on the grid.

Each Gaussian is evaluated at 32 points, on a copy of the grid thinned to suit its width. The
copies are then interpolated onto the full grid, so a broad Gaussian costs no more than a sharp one.
"""

import numpy as np

from photoz.core.compiled import GAUSSIAN_PEAK, exp, inline, kernel, log, single
from photoz.core.quantity import REDSHIFT, Quantity
from photoz.core.vectors import (
    LANES,
    add,
    aligned_zeros,
    load,
    maximum,
    repeat,
    store,
    woven_high,
    woven_low,
)

LEVELS = 8
MARGIN = LANES  # points that each level has below zero, and at least as many past its end
TOGETHER = 4  # galaxies that take turns: a sum must leave the processor before it is added to again
NARROWEST = 0.6  # in grid steps
SPAN = 1.9  # a width is 1 to 2 times this many steps of its level
NEGLIGIBLE = 1e-7  # in probability a grid step

integer = np.int32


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
    (rows, points), count = density.shape, weights.shape[1]
    room = (points // LANES + 5) * LANES
    copies = aligned_zeros(TOGETHER * LEVELS * room)
    places = np.empty((TOGETHER, count), np.uint32)
    heights, starts, slopes = np.empty((3, TOGETHER, count), np.float32)
    lanes = load(np.arange(LANES).astype(np.float32), (0,))
    for first in range(0, rows, TOGETHER):
        for turn in range(TOGETHER):
            row, zero = min(first + turn, rows - 1), integer(turn * LEVELS * room + MARGIN)
            for at in range(count):
                extra = blur * (single(1) + growth * means[row, at])
                width = np.sqrt(widths[row, at] ** 2 + extra**2) / step
                width = min(max(width, single(NARROWEST)), single(SPAN * 2**LEVELS))
                octave = integer(integer(single(width / single(SPAN)).view(np.int32) >> 23) - 127)
                level = min(max(octave, integer(0)), integer(LEVELS - 1))
                thinning = integer(integer(127 - level) << 23).view(np.float32)
                centre = means[row, at] / step * thinning
                low = np.floor(centre) - single(LANES // 2 - 1)
                height = weights[row, at] * single(GAUSSIAN_PEAK) / width
                within = (low >= single(-MARGIN)) & (low <= single(points) * thinning + single(8))
                counts = within & (height > single(NEGLIGIBLE))
                # Scaled so that the square is a 64th of the Gaussian's exponent.
                slope = single(128**-0.5) / (width * thinning)
                slopes[turn, at] = slope if counts else single(0)
                starts[turn, at] = (low - centre) * slope if counts else single(0)
                heights[turn, at] = height / step if counts else single(0)
                place = integer(integer(level * integer(room)) + integer(low))
                places[turn, at] = zero + (place if counts else integer(0))
        for at in range(count):
            for turn in range(TOGETHER):
                pull = starts[turn, at] + lanes * slopes[turn, at]
                power = pull * pull
                bell = maximum(1 - power * (1 - power * (0.5 - power * (1 / 6))), repeat(0.6))
                for _ in range(6):
                    bell = bell * bell
                add(copies, (places[turn, at],), heights[turn, at] * bell)
        for coarse in range(LEVELS - 1, 0, -1):
            for turn in range(TOGETHER):
                _move_to_finer(copies, (turn * LEVELS + coarse) * room, room, points >> coarse)
        for turn in range(TOGETHER):
            start = turn * LEVELS * room
            if first + turn < rows:
                finest, out = copies[start + MARGIN :], density[first + turn]
                for at in range(points):
                    out[at] = max(finest[at], single(0))
            _clear(copies, start, points)


@inline
def _move_to_finer(copies: np.ndarray, start: int, room: int, points: int) -> None:
    """Add the level at `start` to the one before it, by six-point interpolation, and clear it."""
    for at in range(-LANES // 2, points + 5, LANES):
        low = start + MARGIN + at
        own = load(copies, (low,))
        near = own + load(copies, (low + 1,))
        middle = load(copies, (low - 1,)) + load(copies, (low + 2,))
        far = load(copies, (low - 2,)) + load(copies, (low + 3,))
        between = (150 / 256) * near - (25 / 256) * middle + (3 / 256) * far
        finer = start - room + MARGIN + 2 * at
        add(copies, (finer,), woven_low(own, between))
        add(copies, (finer + LANES,), woven_high(own, between))
    _clear(copies, start, points)


@inline
def _clear(copies: np.ndarray, start: int, points: int) -> None:
    """Zero all that may have been written of the level at `start`."""
    for at in range(start, start + points + 4 * LANES, LANES):
        store(copies, (at,), repeat(0))
