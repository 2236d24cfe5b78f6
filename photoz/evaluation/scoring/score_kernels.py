"""Compiled loops that score PDFs against true redshifts, and that add PDFs up.

Grid densities come as the bits of float16 numbers. A scoring kernel fills `out`, (4, rows), with
the density at the true redshift, the PIT, the integral of the squared density, and the CRPS.
"""

import numpy as np

from photoz.core.compiled import GAUSSIAN_PEAK, exp, inline, kernel, single, tail_over_density
from photoz.pdfs.grid_kernels import widen

STACKED_DEVIATIONS = 4.5  # deviations from its mean, beyond which a Gaussian is not stacked


@inline
def _gaussian(x: float) -> tuple[float, float]:
    """The standard normal density and CDF, in float32."""
    x = np.minimum(np.maximum(x, single(-10)), single(10))  # or products are denormal and slow
    density = single(GAUSSIAN_PEAK) * exp(single(-0.5) * x * x)
    tail = density * tail_over_density(abs(x))
    return density, (tail if x < 0 else single(1) - tail)


@inline
def _gaussian_terms(offset: float, std: float) -> tuple[float, float, float]:
    """For a Gaussian at `offset` from a point: its density there, CDF, and mean distance."""
    density, below = _gaussian(-offset / std)
    return density / std, below, single(2) * std * density + offset * (single(1) - below - below)


@kernel
def score_mixtures(
    weights: np.ndarray, means: np.ndarray, stds: np.ndarray, redshift: np.ndarray, out: np.ndarray
) -> None:
    """Closed forms. CRPS = E|X - z| - E|X - X'| / 2; mixtures are (Gaussians, rows)."""
    for first in range(len(weights)):
        for row in range(len(redshift)):
            weight, offset = weights[first, row], means[first, row] - redshift[row]
            density, below, distance = _gaussian_terms(offset, stds[first, row])
            out[0, row] += weight * density
            out[1, row] += weight * below
            out[3, row] += weight * distance
        for second in range(first + 1):
            orders = single(1 if first == second else 2)
            for row in range(len(redshift)):
                weight = orders * weights[first, row] * weights[second, row]
                one, other = stds[first, row], stds[second, row]
                density, _, distance = _gaussian_terms(
                    means[first, row] - means[second, row], np.sqrt(one * one + other * other)
                )
                out[2, row] += weight * density
                out[3, row] -= single(0.5) * weight * distance


@inline
def _sum_cells(bits: np.ndarray, start: int, stop: int, mass: np.float32) -> tuple[np.float32, ...]:
    """Carry twice the running mass over some cells, with the sums of it and of its square."""
    total = squares = single(0)
    for cell in range(np.uint64(start), np.uint64(stop)):
        mass += widen(bits[cell]) + widen(bits[cell + np.uint64(1)])
        total += mass
        squares += mass * mass
    return mass, total, squares


@kernel
def score_grid(
    bits: np.ndarray, start: float, step: float, redshift: np.ndarray, out: np.ndarray
) -> None:
    """Integrals, in grid steps, of a density that is linear between the points.

    CRPS is the integral of CDF^2, less twice that of the CDF above z, plus the length above z.
    Those are trapezoid sums with their Euler-Maclaurin ends.
    """
    last = bits.shape[1] - 1
    for row in range(len(bits)):
        values, position = bits[row], (redshift[row] - start) / step
        inside = min(max(position, 0), last)
        home = min(int(inside), last - 1)
        part, left, right = inside - home, widen(values[home]), widen(values[home + 1])
        before, _, low_squares = _sum_cells(values, 0, home, single(0))
        mass, total, high_squares = _sum_cells(values, home, last, before)
        square = single(0)
        for cell in range(last):
            one, other = widen(values[cell]), widen(values[cell + 1])
            square += one * one + one * other + other * other
        end = widen(values[last])
        above = total + (before - mass) / 2 + (left - end) / 6
        above -= part * (before + part * (left + part * (right - left) / 3))
        squared = (low_squares + high_squares) / mass**2 - 0.5 - end / (3 * mass)
        density = left + part * (right - left) if inside == position else 0.0
        out[0, row] = 2 * density / (mass * step)
        out[1, row] = (before + part * (2 * left + part * (right - left))) / mass
        out[2, row] = 4 * square / (3 * mass**2 * step)
        out[3, row] = (squared - 2 * above / mass + last - inside + abs(position - inside)) * step


@kernel
def stack_grid(bits: np.ndarray, labels: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Add each row, normalised to its weight, to the row of `sums` that its label names."""
    last = bits.shape[1] - 1
    for row in range(len(bits)):
        total = single(-0.5) * (widen(bits[row, 0]) + widen(bits[row, last]))
        for point in range(last + 1):
            total += widen(bits[row, point])
        scale, stack = weights[row] / total, sums[labels[row]]
        for point in range(last + 1):
            stack[point] += scale * widen(bits[row, point])


@kernel
def stack_mixtures(
    weights: np.ndarray,
    means: np.ndarray,
    stds: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each Gaussian's mass in each cell to `sums`. Means and deviations are in cells."""
    cells = sums.shape[1]
    below = np.empty(cells + 16, np.float32)
    for row in range(len(weights)):
        for k in range(weights.shape[1]):
            weight, mean, std = weights[row, k], means[row, k], stds[row, k]
            low = int(min(max(mean - STACKED_DEVIATIONS * std, 0), cells))
            count = int(min(max(mean + STACKED_DEVIATIONS * std + 1, 0), cells)) - low
            origin, sharpness = single(low) - mean, single(1) / std
            for edge in range((count + 16) // 16 * 16):  # whole vectors only
                below[edge] = _gaussian((origin + single(np.int32(edge))) * sharpness)[1]
            stack = sums[labels[row], low:]
            for cell in range(count):
                stack[cell] += weight * (below[cell + 1] - below[cell])
