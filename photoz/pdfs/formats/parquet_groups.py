"""Parquet row groups that are encoded apart, on any thread, and later joined into one file.

pyarrow writes a file on one thread, and cannot go on with one that was never closed. So it writes
each block as a file of its own, in memory, whose pages are copied into the output. Only the offsets
in the block's footer then have to change. The pages of the PDFs themselves are made here, and
those of densities are read here too. pyarrow would spend twice as long on them, mostly on where
each row's list begins.

Footers and page headers are the structs of the format's parquet.thrift, whose fields have numbers,
in Thrift's compact protocol.
"""

import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from photoz.core.compiled import kernel
from photoz.core.tables import Columns
from photoz.pdfs.formats.deflation import split_words
from photoz.pdfs.grid_kernels import HALF_BIAS, HALF_SHIFT, single_bits
from photoz.pdfs.shapes import for_kernel

MAGIC = b"PAR1"
VALUES_IN_PAGE = 2**21  # 8 MB: smaller pages take longer to compress, and more room

_I16, _I32, _I64, _BINARY, _LIST, _STRUCT = 4, 5, 6, 8, 9, 12  # Thrift's types
_FIXED_SIZES = {1: 0, 2: 0, 3: 1, 7: 8}  # of its others: true, false, a byte, a double
_FLOAT, _RLE, _BYTE_STREAM_SPLIT, _ZSTD, _DATA_PAGE = 4, 3, 9, 6, 0  # Parquet's enums

# What to find in a footer: fields by their numbers, and under 0 the name to find each by.
_OFFSET = {0: "offset"}
_COLUMNS = {0: "columns", 2: _OFFSET, 3: {9: _OFFSET, 10: _OFFSET, 11: _OFFSET}}
_WANTED = {3: {0: "rows"}, 4: {0: "groups", 1: _COLUMNS, 2: {0: "bytes"}}}


class RowGroup(NamedTuple):
    """A row group, as if it were the first of a file.

    Attributes:
        pages: Its data.
        description: What the file's footer is to say of it.
        offsets: The places in that of the numbers that are offsets in the file, as uint32.
    """

    pages: bytes
    description: bytes
    offsets: bytes

    def moved(self, shift: int) -> bytes:
        """Its description, if its pages lie `shift` bytes further on."""
        pieces, done = [], 0
        for start in np.frombuffer(self.offsets, "<u4").tolist():
            doubled, stop = _read_number(self.description, start)
            pieces += [self.description[done:start], _number(doubled and doubled + 2 * shift)]
            done = stop
        return b"".join([*pieces, self.description[done:]])


def split_file(content: bytes) -> tuple[bytes, bytes]:
    """A Parquet file's pages, and its footer."""
    start = len(content) - 8 - struct.unpack("<I", content[-8:-4])[0]
    return content[len(MAGIC) : start], content[start:-8]


def row_group(content: bytes, rows: int, lists: Columns) -> RowGroup:
    """The one row group of a Parquet file, ready to be moved into another.

    Args:
        content: The file.
        rows: The number of its rows.
        lists: Further columns to add to it, each (rows, width) and float16 or float32.
    """
    pages, footer = split_file(content)
    found = _find(footer)
    start, stop = found["columns"][0]
    count, _, start = _read_list(footer, start)
    columns, size = footer[start:stop], _read_number(footer, found["bytes"][0][0])[0] // 2
    offsets = [place - start for place, _ in found["offset"]]
    for column, values in lists.items():
        added, unpacked = _list_pages(values)
        first = _integer(len(MAGIC) + len(pages))
        names = (_number(len(name)) + name for name in (column.encode(), b"list", b"element"))
        metadata = _struct(
            (1, _I32, _integer(_FLOAT)),
            (2, _LIST, _list(2, _I32) + _integer(_RLE) + _integer(_BYTE_STREAM_SPLIT)),
            (3, _LIST, _list(3, _BINARY) + b"".join(names)),
            (4, _I32, _integer(_ZSTD)),
            (5, _I64, _integer(values.size)),
            (6, _I64, _integer(unpacked)),
            (7, _I64, _integer(sum(map(len, added)))),
            (9, _I64, first),
        )
        columns += _struct((2, _I64, _integer(0)), (3, _STRUCT, metadata))
        offsets.append(len(columns) - len(first) - 2)  # only the ends of two structs follow it
        pages, count, size = b"".join([pages, *added]), count + 1, size + unpacked
    head = _list(count, _STRUCT)
    fields = (1, _LIST, head + columns), (2, _I64, _integer(size)), (3, _I64, _integer(rows))
    return RowGroup(
        pages, _struct(*fields), (np.array(offsets) + 1 + len(head)).astype("<u4").tobytes()
    )


def ending(empty_footer: bytes, descriptions: Sequence[bytes], rows: int) -> list[bytes]:
    """What follows the pages of a file: the footer of one with no rows, given these row groups."""
    found = _find(empty_footer)
    (count,), (groups,) = found["rows"], found["groups"]
    pieces = [
        empty_footer[: count[0]] + _integer(rows) + empty_footer[count[1] : groups[0]],
        _list(len(descriptions), _STRUCT),
        *descriptions,
        empty_footer[groups[1] :],
    ]
    return [*pieces, struct.pack("<I", sum(map(len, pieces))) + MAGIC]


def _list_pages(column: np.ndarray) -> tuple[list[bytes], int]:
    """The headers and pages of a column of lists of float32, and their size if not compressed."""
    pieces, unpacked, width = [], 0, column.shape[1]
    step = max(VALUES_IN_PAGE // width, 1)
    for start in range(0, len(column), step):
        values = for_kernel(column[start : start + step], column.dtype)
        levels = _levels(*values.shape)
        page = np.empty(len(levels) + 4 * values.size, np.uint8)
        page[: len(levels)] = np.frombuffer(levels, np.uint8)
        planes = page[len(levels) :].reshape(4, -1)
        if values.dtype == np.float16:
            _split_halves(values.reshape(-1).view(np.uint16), *planes)
        else:
            split_words(values.reshape(-1).view(np.uint32), planes)
        packed = pa.compress(page, "zstd").to_pybytes()
        checksum = int.from_bytes(crc32(packed).to_bytes(4), signed=True)
        contents = values.size, _BYTE_STREAM_SPLIT, _RLE, _RLE
        header = _struct(
            *_small_integers(_DATA_PAGE, len(page), len(packed), checksum),
            (5, _STRUCT, _struct(*_small_integers(*contents))),
        )
        pieces += [header, packed]
        unpacked += len(header) + len(page)
    return pieces, unpacked


def read_densities(pages: bytes, first: int, out: np.ndarray) -> None:
    """Decode what `_list_pages` made of float16, unpacking only the pages with the wanted rows.

    Args:
        pages: One row group's column `pdf`.
        first: The first of its rows that is wanted.
        out: Float16, (rows, points) and contiguous, to be filled.

    Raises:
        ValueError: If a page fails its checksum, or is not laid out as ours are.
    """
    halves, at = out.reshape(-1).view(np.uint16), 0
    place = -first * out.shape[1]  # of the page's first value, in `halves`
    while place < len(halves):
        numbers = []
        for field in range(8):  # each follows a byte, and the fifth also that of the inner struct
            doubled, at = _read_number(pages, at + 1 + (field == 4))
            numbers.append(doubled >> 1 ^ -(doubled & 1))
        _, size, length, checksum, count, *_ = numbers
        packed, at = memoryview(pages)[at + 2 : at + 2 + length], at + 2 + length
        if crc32(packed) != checksum % 2**32 or not 0 < 4 * count < size:
            raise ValueError("a page of densities fails its checksum")
        if place + count > 0:
            page = np.frombuffer(pa.decompress(packed, size, "zstd"), np.uint8)
            rows = count // out.shape[1]
            if rows * out.shape[1] != count or size - 4 * count != len(_levels(rows, out.shape[1])):
                raise ValueError("a page of densities has a damaged header")
            low, high = max(-place, 0), min(count, len(halves) - place)
            planes = page[-4 * count :].reshape(4, -1)[1:, low:high]
            _join_halves(*planes, halves[place + low : place + high])
        place += count


def _levels(rows: int, width: int) -> bytes:
    """What comes before a page's values: where each row's list begins, and that none is empty."""
    repetition = (_run(1, 0) + _run(width - 1, 1)) * rows
    return b"".join(struct.pack("<I", len(x)) + x for x in (repetition, _run(rows * width, 1)))


@kernel
def _split_halves(
    halves: np.ndarray, lowest: np.ndarray, low: np.ndarray, high: np.ndarray, highest: np.ndarray
) -> None:
    """Set apart the four bytes of each value as a float32, from its bits as a float16."""
    for at in range(len(halves)):
        word = single_bits(halves[at])
        lowest[at], low[at], high[at], highest[at] = 0, word >> 8, word >> 16, word >> 24


@kernel
def _join_halves(
    low: np.ndarray, high: np.ndarray, highest: np.ndarray, halves: np.ndarray
) -> None:
    """Undo `_split_halves`. The lowest byte of such a float32 is always 0."""
    for at in range(len(halves)):
        sign = np.int32(highest[at] & 128)
        word = np.int32((highest[at] & 127) << 24 | high[at] << 16 | low[at] << 8)
        scaled = np.float32(word.view(np.float32) * np.float32(2.0**-HALF_BIAS)).view(np.int32)
        halves[at] = np.int32(scaled >> HALF_SHIFT) & np.int32(0x7FFF) | np.int32(sign << 8)


def _run(length: int, level: int) -> bytes:
    """A run of equal levels, in Parquet's run-length encoding."""
    return _number(2 * length) + bytes([level])


def _find(footer: bytes) -> dict[str, list[tuple[int, int]]]:
    """Where each of the values in _WANTED starts and stops, by its name."""
    found = defaultdict(list)

    def skip(at: int, kind: int, wanted: dict[int, Any]) -> int:
        if kind in (_I16, _I32, _I64):
            while footer[at] > 127:
                at += 1
            return at + 1
        if kind == _STRUCT:
            number = 0
            while head := footer[at]:
                at, number = at + 1, number + (head >> 4)
                if head < 16:  # the field's number follows, as it is far from the last
                    doubled, at = _read_number(footer, at)
                    number = doubled // 2
                inner = wanted.get(number, {})
                start, at = at, skip(at, head & 15, inner)
                if 0 in inner:
                    found[inner[0]].append((start, at))
            return at + 1
        if kind == _LIST:
            count, kind, at = _read_list(footer, at)
            for _ in range(count):
                at = skip(at, kind, wanted)
            return at
        return sum(_read_number(footer, at)) if kind == _BINARY else at + _FIXED_SIZES[kind]

    skip(0, _STRUCT, _WANTED)
    return found


def _read_list(data: bytes, at: int) -> tuple[int, int, int]:
    """A list's length, the type of its items, and where they start."""
    count, kind = divmod(data[at], 16)
    count, at = _read_number(data, at + 1) if count == 15 else (count, at + 1)
    return count, kind, at


def _read_number(data: bytes, at: int) -> tuple[int, int]:
    """A number stored seven bits to a byte, and where it ends. An integer n is stored as 2n."""
    value = shift = 0
    while data[at] > 127:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _number(value >> 7)


def _integer(value: int) -> bytes:
    """A signed integer of any width, in Thrift's zigzag code."""
    return _number(2 * value if value >= 0 else -2 * value - 1)


def _list(count: int, kind: int) -> bytes:
    """What comes before the items of a list."""
    return bytes([count << 4 | kind]) if count < 15 else bytes([0xF0 | kind]) + _number(count)


def _small_integers(*values: int) -> list[tuple[int, int, bytes]]:
    """The first fields of a struct, if all are 32-bit integers."""
    return [(number, _I32, _integer(value)) for number, value in enumerate(values, 1)]


def _struct(*fields: tuple[int, int, bytes]) -> bytes:
    """A struct of some fields, each a number, a type and an encoded value, in rising order."""
    pieces, last = [], 0
    for number, kind, value in fields:
        pieces += [bytes([number - last << 4 | kind]), value]
        last = number
    return b"".join([*pieces, b"\0"])
