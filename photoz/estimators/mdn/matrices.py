"""A float32 matrix product for the networks' small layers.

Unlike BLAS it sums each element in one fixed order, so that a galaxy's answer cannot depend on its
place in a block. It starts no threads, and at these sizes it is about as fast.
"""

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba import carray, config

from photoz.core.compiled import kernel
from photoz.core.vectors import LANES, add, load, repeat, reserve, store

# A tile's sums must fit in the processor's vector registers. NUMBA_CPU_NAME names another one.
TILE_ROWS = 8 if not config.CPU_NAME and get_host_cpu_features().get("avx512f") else 2


def round_up(count: int, multiple: int) -> int:
    """The least multiple of `multiple` that is no less than `count`."""
    return -(-count // multiple) * multiple


@kernel
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = left @ right, for float32 matrices.

    `out` must have a multiple of LANES columns, and it and `right` must be contiguous.
    """
    sums, last = carray(reserve(TILE_ROWS), (TILE_ROWS, LANES)), len(out) - 1
    for first in range(0, len(out), TILE_ROWS):
        for column in range(0, out.shape[1], LANES):
            for at in range(TILE_ROWS):
                store(sums, (at, 0), repeat(0))
            for inner in range(len(right)):
                values = load(right, (inner, column))
                for at in range(TILE_ROWS):  # a short tile repeats its last row
                    add(sums, (at, 0), left[np.uint64(min(first + at, last)), inner] * values)
            for at in range(TILE_ROWS):
                store(out, (min(first + at, last), column), load(sums, (at, 0)))


@kernel
def transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """out = matrix.T, into an array that is already there."""
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = matrix[column, row]
