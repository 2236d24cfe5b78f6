"""Chunks as HDF5's filters `shuffle` and `deflate` store them, made outside h5py and its lock.

Shuffling sets the values' bytes apart by significance, into planes: all the first bytes, then all
the second ones. Deflating then makes one zlib stream of those planes.

ISA-L, which deflates them, finds slightly other matches at a few addresses of its own state. So the
same values now and then give another stream, and nothing may rely on compressing them again.
"""

import struct

import numpy as np
from isal import isal_zlib

from photoz.core.compiled import kernel

LEVEL = 1
SAMPLE = 256
NOISY = 140  # distinct values among so many bytes; random ones have about 162
MOST_STORED = 65_535  # bytes in one of deflate's uncompressed blocks
ZLIB_START, ZLIB_END = b"\x78\x01", b"\x03\x00"  # a header, and an empty last block


def deflate(values: np.ndarray) -> bytes:
    """An array as one chunk.

    The low bytes of a float32 are often noise. They are stored as they are, as trying to compress
    them would take most of the time and save nothing.
    """
    flat = values.ravel()
    planes = np.empty((flat.itemsize, flat.size), np.uint8)
    if flat.itemsize in (2, 4):  # whole words vectorise, and a transpose does not
        words = np.require(flat.view(f"<u{flat.itemsize}"), requirements=["A", "W"])
        if (noisy := split_words(words, planes)) and flat.itemsize == 4:
            return _partly_stored(planes, noisy)
    else:
        planes[:] = flat.view(np.uint8).reshape(flat.size, -1).T
    return isal_zlib.compress(planes.data, LEVEL)


def _partly_stored(planes: np.ndarray, noisy: int) -> bytes:
    """A zlib stream (RFC 1950 and 1951) that holds, uncompressed, each plane whose bit is set."""
    compressor, pieces = isal_zlib.compressobj(LEVEL, wbits=-15), [ZLIB_START]
    for number, plane in enumerate(planes):
        if not noisy >> number & 1:
            # A full flush ends on a whole byte, and nothing after it refers back.
            pieces += [compressor.compress(plane.data), compressor.flush(isal_zlib.Z_FULL_FLUSH)]
            continue
        for start in range(0, len(plane), MOST_STORED):
            stored = plane.data[start : start + MOST_STORED]
            pieces += [struct.pack("<BHH", 0, len(stored), len(stored) ^ 0xFFFF), stored]
    return b"".join([*pieces, ZLIB_END, isal_zlib.adler32(planes.data).to_bytes(4)])


@kernel
def split_words(words: np.ndarray, planes: np.ndarray) -> int:
    """Fill a plane for each byte of the words. Returns a bit for each one that looks like noise."""
    noisy = 0
    for byte in range(len(planes)):
        plane, shift = planes[byte], np.uint32(8 * byte)
        for at in range(len(words)):
            plane[at] = np.uint8(words[at] >> shift)
        seen = np.zeros(256, np.uint8)
        for at in range(min(len(words), SAMPLE)):
            seen[plane[at]] = 1
        noisy |= (seen.sum() > NOISY) << byte
    return noisy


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
