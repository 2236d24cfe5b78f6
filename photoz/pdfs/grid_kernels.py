"""Compiled loops over PDFs on a grid, whose densities come as the bits of float16 numbers.

Throughout, `bits` is uint16, (rows, points), and point j lies at z = start + j step. Arrays of
redshifts or levels are (rows, m), or (1, m) if all rows share them. Results go into `out`, and are
NaN for a row with no PDF.

A cell is the interval between two points, and its mass is the sum of their densities. Masses are
summed in blocks, which vectorises where a running sum over all cells would not. The many casts keep
numba from widening to 64 bits.
"""

import numpy as np

from photoz.core.compiled import inline, kernel, single

PEAK_BITS = 7  # of mantissa, kept at the peak; one less each time the density halves
TAIL_BITS = 2  # but never fewer than these, which leave the low byte of a float16 empty
FAINTEST = 2.0**-12  # lower densities are stored as 0

BLOCK = 32
HALF_NAN = 0x7E00
HALF_SHIFT = 13  # float32 has this many more bits of mantissa than float16,
HALF_BIAS = 112  # and its exponent is offset by this much more

integer = np.int32


@kernel
def round_density(density: np.ndarray, step: float, bits: np.ndarray) -> None:
    """Normalise each row and keep only the digits that matter, so that it compresses well.

    Args:
        density: Float32, (rows, points), in any scale. Negative values count as 0.
        step: The grid's step in redshift.
        bits: Gets the densities, scaled to a trapezoid integral of 1 with the last point at 0. A
            row whose mass is not positive and finite becomes NaN.
    """
    last = density.shape[1] - 1
    for row in range(len(density)):
        total, peak = single(0), integer(0)
        for point in range(last):
            value = density[row, point]
            total += single(0) if value < 0 else value
            peak = max(peak, single(value).view(np.int32))
        total -= single(0.5) * max(density[row, 0], single(0))
        if not 0 < total < np.inf:
            for point in range(last + 1):
                bits[row, point] = HALF_NAN
            continue
        scale = single(1 / (total * step))
        top = integer(single(integer(peak).view(np.float32) * scale).view(np.int32) >> 23)
        for point in range(last):
            bits[row, point] = _rounded_half(density[row, point] * scale, top)
        bits[row, last] = 0  # qp's mean is right only if the density ends at 0


@inline
def _rounded_half(value: float, top: int) -> np.int32:
    """The bits of a rounded density, in a row whose peak has the exponent `top`."""
    word = single(value).view(np.int32)
    halvings = integer(top - integer(word >> 23))
    dropped = integer(min(integer(halvings + 23 - PEAK_BITS), integer(23 - TAIL_BITS)) & 31)
    unit = integer(integer(1) << dropped)
    word = integer(integer(word + integer(unit >> 1)) & integer(-unit))
    half = integer(integer(word >> HALF_SHIFT) - integer(HALF_BIAS << 10))
    return half if value >= single(FAINTEST) else integer(0)


@inline
def widen(half: int) -> np.float32:
    """The value of a float16 that is finite, without its sign, from its bits."""
    return integer(integer(half & 0x7FFF) << HALF_SHIFT).view(np.float32) * single(2.0**HALF_BIAS)


@inline
def single_bits(half: int) -> np.int32:
    """The bits of the float32 that equals any float16, given by its bits."""
    special = integer(0x7F800000) if half & 0x7C00 == 0x7C00 else integer(0)  # NaN and infinity
    return integer(single(widen(half)).view(np.int32) | special | integer((half & 0x8000) << 16))


@inline
def _scratch(points: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for one row's cells, in whole blocks, and for the mass before each block."""
    blocks = (points + BLOCK - 2) // BLOCK
    return np.zeros(blocks * BLOCK, np.float32), np.zeros(blocks + 1, np.float32)


@inline
def _accumulate(bits: np.ndarray, row: int, cells: np.ndarray, before: np.ndarray) -> np.float32:
    """Fill in the cells' masses and the mass before each block. Give the total, or else NaN."""
    for cell in range(bits.shape[1] - 1):
        cells[cell] = widen(bits[row, cell]) + widen(bits[row, cell + 1])
    total = single(0)
    length = len(cells) // (len(before) - 1)  # BLOCK, but a constant is unrolled, not vectorised
    for block in range(len(before) - 1):
        mass = single(0)
        for cell in range(length):
            mass += cells[np.uint64(block * length + cell)]
        total += mass
        before[block + 1] = total
    return total if total > 0 and bits[row, 0] & HALF_NAN != HALF_NAN else single(np.nan)


@inline
def _position_of(mass: float, cells: np.ndarray, before: np.ndarray) -> float:
    """Where, in steps from the first point, the running sum of the cells reaches `mass`."""
    block = 0
    for later in range(1, len(before) - 1):
        block += before[later] < mass
    left = mass - before[block]
    position = float(block * BLOCK)
    for cell in range(block * BLOCK, (block + 1) * BLOCK):
        here = cells[np.uint64(cell)]
        if left <= here:
            return cell + left / here
        left -= here
        if here > 0:
            position = cell + 1.0
    return position


@inline
def _mode(bits: np.ndarray, row: int) -> float:
    """The middle of the highest plateau, in steps: its first point would be biased low."""
    best = integer(0)
    for point in range(bits.shape[1]):
        best = max(best, integer(integer(integer(bits[row, point]) << 16) | integer(point)))
    first = last = best & 0xFFFF
    while first > 0 and bits[row, first - 1] == bits[row, last]:
        first -= 1
    return (first + last) / 2


@inline
def _moments(cells: np.ndarray, total: float, centre: float) -> tuple[float, float]:
    """The mean and deviation, in steps. Sums about a `centre` near the mean keep their digits."""
    first, second, shift = single(0), single(0), single(0.5 - centre)
    for cell in range(len(cells)):
        offset = single(integer(cell)) + shift
        first += cells[cell] * offset
        second += cells[cell] * offset * offset
    mean = float(first / total)
    # Sharing each point between two cells added a quarter of a step squared.
    return centre + mean, np.sqrt(max(float(second / total) - mean * mean - 0.25, 0.0))


@kernel
def summarise(
    bits: np.ndarray, start: float, step: float, levels: np.ndarray, out: np.ndarray, moments: bool
) -> None:
    """Fill each row of `out` with its quantiles and then, if `moments`, three more numbers.

    Those are the mode, the mean and the standard deviation. All are in redshift, and `out` is
    (rows, m) or (rows, m + 3) for m `levels`.
    """
    cells, before = _scratch(bits.shape[1])
    count = levels.shape[1]
    for row in range(len(bits)):
        total = _accumulate(bits, row, cells, before)
        if np.isnan(total):
            for column in range(out.shape[1]):
                out[row, column] = np.nan
            continue
        for column in range(count):
            mass = max(levels[min(row, len(levels) - 1), column] * total, single(1e-30))
            out[row, column] = start + step * _position_of(mass, cells, before)
        if moments:
            mode = _mode(bits, row)
            mean, deviation = _moments(cells, total, mode)
            out[row, count] = start + step * mode
            out[row, count + 1] = start + step * mean
            out[row, count + 2] = step * deviation


@kernel
def cdf(bits: np.ndarray, start: float, step: float, z: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, (rows, m), with the probability below each z.

    It is the trapezoid sum at each point, linear between points, 0 below the grid and 1 above it.
    """
    cells, before = _scratch(bits.shape[1])
    for row in range(len(bits)):
        total = _accumulate(bits, row, cells, before)
        reached, mass = 0, single(0)  # rising redshifts carry on from the last one's sum
        for column in range(z.shape[1]):
            position = (z[min(row, len(z) - 1), column] - start) / step
            if np.isnan(position + total):
                out[row, column] = np.nan
                continue
            position = min(max(position, 0.0), len(cells))
            cell = min(int(position), len(cells) - 1)
            if cell < reached or cell // BLOCK != reached // BLOCK:
                reached, mass = cell // BLOCK * BLOCK, before[cell // BLOCK]
            while reached < cell:
                mass += cells[np.uint64(reached)]
                reached += 1
            out[row, column] = min((mass + (position - cell) * cells[cell]) / total, 1.0)


@kernel
def pdf(bits: np.ndarray, start: float, step: float, z: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, (rows, m), with the density at each z, per unit redshift.

    It is linear between points and 0 off the grid, and is divided by the row's trapezoid integral.
    """
    cells, before = _scratch(bits.shape[1])
    last = bits.shape[1] - 1
    for row in range(len(bits)):
        scale = 2 / (_accumulate(bits, row, cells, before) * step)
        for column in range(z.shape[1]):
            position = (z[min(row, len(z) - 1), column] - start) / step
            density = np.nan if np.isnan(position) else 0.0
            if -1e-6 < position / last < 1 + 1e-6:  # float32 may put an end just outside
                position = min(max(position, 0.0), last)
                cell = min(int(position), last - 1)
                low, high = widen(bits[row, cell]), widen(bits[row, cell + 1])
                density = low + (position - cell) * (high - low)
            out[row, column] = density * scale
