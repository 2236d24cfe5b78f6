"""HDF5's standard shuffle and deflate filters, done by isal: faster, and without the GIL."""

import numpy as np
from isal import isal_zlib

LEVEL = 1


def deflate(values: np.ndarray) -> bytes:
    """Compress an array as one HDF5 chunk."""
    flat = values.ravel()
    planes = np.empty((flat.itemsize, flat.size), np.uint8)
    if flat.itemsize == 2:  # the densities: whole words vectorise, and a transpose does not
        planes[0] = flat.view("<u2")
        np.right_shift(flat.view("<u2"), 8, out=planes[1], casting="unsafe")
    else:
        planes[:] = flat.view(np.uint8).reshape(flat.size, -1).T
    return isal_zlib.compress(planes.data, LEVEL)


def inflate(chunk: bytes, rows: int, first: int, out: np.ndarray) -> None:
    """Fill the contiguous `out` from a chunk of `rows` rows, starting at its row `first`."""
    flat, width = out.reshape(-1), out[0].size
    raw = isal_zlib.decompress(chunk, bufsize=rows * width * out.itemsize + 1)
    planes = np.frombuffer(raw, np.uint8).reshape(out.itemsize, rows * width)
    planes = planes[:, first * width : first * width + flat.size]
    if out.itemsize == 2:
        words = flat.view("<u2")
        np.left_shift(planes[1], 8, out=words, dtype=np.uint16)
        words |= planes[0]
    else:
        for byte, plane in enumerate(planes):
            flat.view(np.uint8)[byte :: out.itemsize] = plane
