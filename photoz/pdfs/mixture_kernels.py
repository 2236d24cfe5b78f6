"""Compiled loops over Gaussian mixtures.

Throughout, `weights`, `means` and `stds` are float32, (rows, Gaussians). Arrays of redshifts or
levels are (rows, m), or (1, m) if all rows share them. Results go into `out`.

Rows are copied into blocks of LANES, and the inner loops run across a block, so that they
vectorise. A short block is padded, and a lane that has converged stands still: every row meets the
same instructions wherever it is, and gets the same bits.
"""

from typing import Any

import numpy as np

from photoz.core.compiled import GAUSSIAN_PEAK, inline, kernel, log, single, tail_over_density
from photoz.core.vectors import LANES, by_sign, exp, load, maximum, repeat, store

WEIGHT_UNIT = 2.0**-15
MEAN_BITS = 15  # of mantissa
STD_BITS = 7

WEIGHT, MEAN, SHARPNESS = range(3)  # the planes of a block; sharpness is 1 / deviation
REACH = 6.0  # quantiles are sought within this many deviations of a Gaussian


@inline
def _rounded(value: float, bits: int) -> np.float32:
    """The nearest float32 that has only so many bits of mantissa."""
    unit = 1 << (23 - bits)
    return np.int32((single(value).view(np.int32) + unit // 2) & -unit).view(np.float32)


@kernel
def round_components(weights: np.ndarray, means: np.ndarray, stds: np.ndarray) -> None:
    """Round in place to the digits that matter, leaving weights that sum to exactly 1.

    A row becomes NaN if it has a negative weight or none that is positive, a deviation that is not
    positive, or a value that is not finite.
    """
    for row in range(len(weights)):
        total, largest, valid = 0.0, 0, True
        for k in range(weights.shape[1]):
            weight = weights[row, k]
            total += weight
            largest = k if weight > weights[row, largest] else largest
            valid &= (weight >= 0) & (0 < stds[row, k] < np.inf) & (abs(means[row, k]) < np.inf)
        if not (valid and 0 < total < np.inf):
            for k in range(weights.shape[1]):
                weights[row, k] = means[row, k] = stds[row, k] = np.nan
            continue
        scale, left = 1 / (total * WEIGHT_UNIT), 1.0
        for k in range(weights.shape[1]):
            weights[row, k] = np.rint(weights[row, k] * scale) * WEIGHT_UNIT
            left -= weights[row, k]
            means[row, k] = _rounded(means[row, k], MEAN_BITS)
            stds[row, k] = _rounded(stds[row, k], STD_BITS)
        weights[row, largest] += left


@inline
def _load(
    weights: np.ndarray, means: np.ndarray, stds: np.ndarray, first: int, block: np.ndarray
) -> None:
    """Copy LANES rows from `first` on into `block`, (3, Gaussians, LANES), repeating the last."""
    for lane in range(LANES):
        row = min(first + lane, len(weights) - 1)
        for k in range(weights.shape[1]):
            block[WEIGHT, k, lane] = weights[row, k]
            block[MEAN, k, lane] = means[row, k]
            block[SHARPNESS, k, lane] = single(1) / stds[row, k]


@inline
def _load_column(values: np.ndarray, first: int, column: int, lanes: np.ndarray) -> None:
    """As `_load`, for one column of `values`."""
    for lane in range(LANES):
        lanes[lane] = values[min(first + lane, len(values) - 1), column]


@inline
def _store_column(lanes: np.ndarray, first: int, column: int, out: np.ndarray) -> None:
    """Undo `_load_column`, leaving out the repeats."""
    for lane in range(min(LANES, len(out) - first)):
        out[first + lane, column] = lanes[lane]


@inline
def _lanes() -> np.ndarray:
    return np.zeros(LANES, np.float32)


@kernel
def _density_and_mass(block: np.ndarray, z: np.ndarray, pdf: np.ndarray, cdf: np.ndarray) -> None:
    """Fill in each lane's density and cumulative probability at its own z."""
    here, density, mass = load(z, (0,)), repeat(0), repeat(0)
    for k in range(block.shape[1]):
        weight, sharpness = load(block, (WEIGHT, k, 0)), load(block, (SHARPNESS, k, 0))
        pull = (here - load(block, (MEAN, k, 0))) * sharpness
        height = weight * GAUSSIAN_PEAK * _bell(pull)
        tail = height * tail_over_density(maximum(0 - pull, pull))
        density = density + height * sharpness
        mass = mass + by_sign(pull, weight - tail, tail)
    store(pdf, (0,), density)
    store(cdf, (0,), mass)


@inline
def _bell(pull: Any) -> Any:
    """exp(-pull**2 / 2) of a vector, and 0 far out, where products would be denormal and slow."""
    power = maximum(repeat(-50), -0.5 * pull * pull)
    return by_sign(power + 50, exp(power), 0 * power)  # a NaN stays one


@kernel
def evaluate(
    weights: np.ndarray,
    means: np.ndarray,
    stds: np.ndarray,
    z: np.ndarray,
    out: np.ndarray,
    cumulative: bool,
) -> None:
    """Fill `out`, (rows, m), with the density at each z or, if `cumulative`, the mass below it.

    With u = (z - mean) / std, those are the sums over the Gaussians of weight phi(u) / std and of
    weight Phi(u), where phi and Phi are a unit Gaussian's density and cumulative probability.
    """
    block = np.zeros((3, weights.shape[1], LANES), np.float32)
    points, pdf, cdf = _lanes(), _lanes(), _lanes()
    for first in range(0, len(weights), LANES):
        _load(weights, means, stds, first, block)
        for column in range(z.shape[1]):
            _load_column(z, first, column, points)
            _density_and_mass(block, points, pdf, cdf)
            _store_column(cdf if cumulative else pdf, first, column, out)


@kernel
def _solve(block: np.ndarray, level: np.ndarray, z: np.ndarray) -> None:
    """Find quantiles by Newton's method, bisecting wherever it leaves the bracket or dawdles."""
    low, high, tolerance, pdf, cdf = _lanes(), _lanes(), _lanes(), _lanes(), _lanes()
    _bracket(block, level, z, low, high, tolerance)
    for iteration in range(64):
        _density_and_mass(block, z, pdf, cdf)
        trusted = iteration < 12 or iteration % 2 == 0
        moving = np.int32(0)
        for lane in range(LANES):
            here, excess, enough = z[lane], cdf[lane] - level[lane], tolerance[lane]
            below = here if excess < 0 else low[lane]
            above = high[lane] if excess < 0 else here
            newton = here - excess / pdf[lane]
            inside = (newton >= below) & (newton <= above) & trusted
            there = newton if inside else single(0.5) * (below + above)
            onward = abs(there - here) > (enough if inside else single(0.01) * enough)
            z[lane] = there if enough > 0 else here
            low[lane], high[lane] = below, above
            tolerance[lane] = enough if onward else single(0)
            moving = np.int32(moving + (onward & (enough > 0)))
        if not moving:
            break


@inline
def _bracket(
    block: np.ndarray,
    level: np.ndarray,
    z: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tolerance: np.ndarray,
) -> None:
    """Start from the mean of the Gaussians' own quantiles, taking each for a logistic."""
    for lane in range(LANES):
        z[lane], low[lane], high[lane], tolerance[lane] = 0, np.inf, -np.inf, np.inf
    for k in range(block.shape[1]):
        for lane in range(LANES):
            mean, std = block[MEAN, k, lane], single(1) / block[SHARPNESS, k, lane]
            odds = (level[lane] + single(1e-4)) / (single(1.0001) - level[lane])
            z[lane] += block[WEIGHT, k, lane] * (mean + std * single(0.55) * log(odds))
            low[lane] = min(low[lane], mean - single(REACH) * std)
            high[lane] = max(high[lane], mean + single(REACH) * std)
            tolerance[lane] = min(tolerance[lane], single(0.01) * std)


@kernel
def _climb(block: np.ndarray, z: np.ndarray, steps: int, mode: np.ndarray, top: np.ndarray) -> None:
    """Take Newton steps up the density from z, noting in `mode` and `top` the highest point met."""
    here, best, highest = load(z, (0,)), load(mode, (0,)), load(top, (0,))
    for _ in range(steps):
        pdf = slope = stiffness = spread = repeat(0)
        for k in range(block.shape[1]):
            sharpness = load(block, (SHARPNESS, k, 0))
            pull = (load(block, (MEAN, k, 0)) - here) * sharpness
            height = load(block, (WEIGHT, k, 0)) * sharpness * _bell(pull)
            steep = height * sharpness
            pdf, slope = pdf + height, slope + steep * pull
            stiffness = stiffness + steep * sharpness
            spread = spread + steep * sharpness * pull * pull
        best, highest = by_sign(pdf - highest, here, best), maximum(pdf, highest)
        # The curvature of the log density, held away from 0 on a flat top.
        curvature = stiffness - spread + slope * slope / pdf
        here = here + slope / maximum(curvature, 0.3 * stiffness)
    store(mode, (0,), best)
    store(top, (0,), highest)


@inline
def _find_mode(block: np.ndarray, mode: np.ndarray) -> None:
    """Climb a little from every mean, and then on from the best."""
    z, top = _lanes(), _lanes()
    for k in range(block.shape[1]):
        for lane in range(LANES):
            z[lane] = block[MEAN, k, lane]
        _climb(block, z, 2, mode, top)
    for lane in range(LANES):
        z[lane] = mode[lane]
    _climb(block, z, 6, mode, top)
    for lane in range(LANES):
        mode[lane] = mode[lane] if top[lane] > 0 else np.nan


@inline
def _moments(block: np.ndarray, lane: int) -> tuple[float, float]:
    """One row's mean, sum(w mean), and deviation, sqrt(sum(w (std^2 + offset^2)))."""
    mean = variance = 0.0
    for k in range(block.shape[1]):
        mean += block[WEIGHT, k, lane] * block[MEAN, k, lane]
    for k in range(block.shape[1]):
        # In double precision, as the square of a luminosity would overflow.
        offset, std = block[MEAN, k, lane] - mean, 1.0 / block[SHARPNESS, k, lane]
        variance += block[WEIGHT, k, lane] * (offset * offset + std * std)
    return mean, np.sqrt(variance)


@kernel
def summarise(
    weights: np.ndarray,
    means: np.ndarray,
    stds: np.ndarray,
    levels: np.ndarray,
    out: np.ndarray,
    moments: bool,
) -> None:
    """Fill each row of `out` with its quantiles and then, if `moments`, three more numbers.

    Those are the mode, the mean and the standard deviation. All are in redshift, and `out` is
    (rows, m) or (rows, m + 3) for m `levels`.
    """
    block = np.zeros((3, weights.shape[1], LANES), np.float32)
    level, z, count = _lanes(), _lanes(), levels.shape[1]
    for first in range(0, len(weights), LANES):
        _load(weights, means, stds, first, block)
        for column in range(count):
            _load_column(levels, first, column, level)
            _solve(block, level, z)
            _store_column(z, first, column, out)
        if moments:
            _find_mode(block, z)
            _store_column(z, first, count, out)
            for lane in range(min(LANES, len(out) - first)):
                out[first + lane, count + 1], out[first + lane, count + 2] = _moments(block, lane)
