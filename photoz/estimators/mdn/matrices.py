"""A float32 matrix product for the networks' small layers.

Unlike BLAS it sums each element in one fixed order, so that a galaxy's answer cannot depend on its
place in a block. It starts no threads, and at these sizes it is about as fast.
"""

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba import config

from photoz.core.compiled import kernel
from photoz.core.vectors import LANES, load, repeat, store

# A tile's sums must fit in the processor's vector registers. NUMBA_CPU_NAME names another one.
TILE_ROWS = 4 if not config.CPU_NAME and get_host_cpu_features().get("avx512f") else 2


def round_up(count: int, multiple: int) -> int:
    """The least multiple of `multiple` that is no less than `count`."""
    return -(-count // multiple) * multiple


@kernel
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = left @ right, for float32 matrices.

    `out` must be whole tiles of TILE_ROWS by LANES, and it and `right` must be contiguous.
    """
    for row in range(0, out.shape[0], TILE_ROWS):
        for column in range(0, out.shape[1], LANES):
            first = second = third = fourth = repeat(0)
            for inner in range(len(right)):
                values = load(right, (inner, column))
                first = first + repeat(left[row, inner]) * values
                second = second + repeat(left[row + 1, inner]) * values
                if TILE_ROWS == 4:
                    third = third + repeat(left[row + 2, inner]) * values
                    fourth = fourth + repeat(left[row + 3, inner]) * values
            store(out, (row, column), first)
            store(out, (row + 1, column), second)
            if TILE_ROWS == 4:
                store(out, (row + 2, column), third)
                store(out, (row + 3, column), fourth)


@kernel
def transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    """out = matrix.T, into an array that is already there."""
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = matrix[column, row]
