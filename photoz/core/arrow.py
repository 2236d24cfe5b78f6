"""Arrow columns to and from numpy arrays. pyarrow's own conversions would import pandas."""

import numpy as np
import pyarrow as pa

from photoz.core.tables import with_nulls

UNSUPPORTED = np.dtype(object)  # the type of a column that holds neither numbers nor text


def is_list(kind: pa.DataType) -> bool:
    """Whether a column of this type has a list in each row."""
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def list_width(array: pa.Array) -> int:
    """The length of the first list in a column."""
    return next((len(row) for row in array if row.is_valid and len(row)), 0)


def longest_text(array: pa.Array) -> int:
    """The most bytes in any cell of a column of text; 0 for any other column."""
    if pa.types.is_dictionary(array.type) or numpy_type(array.type).kind != "U" or not len(array):
        return 0
    array = array.cast(pa.large_binary())
    offsets = np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, 8 * array.offset)
    return int(np.diff(offsets).max())


def to_numpy(array: pa.Array, width: int = 0) -> np.ndarray:
    """A column as an array, (rows,) or (rows, width), that may share Arrow's read-only memory.

    Empty cells are marked as `with_nulls` marks them.

    Raises:
        ValueError: If a list is neither empty nor `width` long.
    """
    if pa.types.is_fixed_size_list(array.type) and not array.null_count:
        values = to_numpy(array.flatten())
        return values.reshape(len(array), array.type.list_size, *values.shape[1:])
    if is_list(array.type):
        return _vectors(array, width)
    if pa.types.is_dictionary(array.type):
        words = array.dictionary  # polars gives views of text, which pyarrow cannot take from
        is_text = numpy_type(words.type).kind == "U"
        array = (words.cast(pa.large_string()) if is_text else words).take(array.indices)
    dtype = numpy_type(array.type)
    if dtype.kind == "U":
        text = array.cast(pa.large_string()).to_pylist()
        return np.array([item or "" for item in text] if array.null_count else text, str)
    if pa.types.is_decimal(array.type) or pa.types.is_null(array.type):
        array = array.cast(pa.from_numpy_dtype(dtype))
    if len(array) == 0:
        return np.empty(0, dtype)
    validity, data = array.buffers()
    if dtype.kind == "b":
        values = _bits(data, array)
    else:
        values = np.frombuffer(data, dtype, len(array), array.offset * dtype.itemsize)
    return with_nulls(values, ~_bits(validity, array)) if array.null_count else values


def numpy_type(kind: pa.DataType) -> np.dtype:
    """The type that `to_numpy` gives a column of this one, or `UNSUPPORTED`."""
    types = pa.types
    if types.is_dictionary(kind):
        return numpy_type(kind.value_type)
    if types.is_floating(kind):
        return np.dtype(f"f{kind.byte_width}")
    if types.is_integer(kind):
        return np.dtype(f"{'i' if types.is_signed_integer(kind) else 'u'}{kind.byte_width}")
    if types.is_decimal(kind):  # databases export their ids so
        return np.dtype(np.int64 if kind.scale == 0 else np.float64)
    if types.is_null(kind):
        return np.dtype(np.float64)
    if types.is_boolean(kind):
        return np.dtype(bool)
    return (
        np.dtype(str) if "string" in str(kind)[:12] or "binary" in str(kind)[:17] else UNSUPPORTED
    )


def _bits(buffer: pa.Buffer, array: pa.Array) -> np.ndarray:
    """One of an array's bitmaps, as a boolean for each of its rows."""
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8, offset=first)
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def _vectors(array: pa.Array, width: int) -> np.ndarray:
    """A column of lists as (rows, width), in which an empty list is a row of empty cells."""
    lengths = np.ma.filled(to_numpy(array.value_lengths()), 0)
    present = lengths > 0
    if (lengths[present] != width).any():
        raise ValueError("a vector column's length changes from row to row")
    flat = to_numpy(array.flatten()).reshape(-1, width)
    values = np.ma.masked_all((len(array), width), flat.dtype)
    values[present] = flat
    return with_nulls(values.data, np.ma.getmaskarray(values))


def to_arrow(column: np.ndarray) -> pa.Array:
    """An array as an Arrow column. Further axes become lists of fixed length."""
    if column.ndim > 1:
        values = to_arrow(column.reshape(-1, *column.shape[2:]))
        kind = pa.list_(pa.field("element", values.type, False), column.shape[1])
        return pa.FixedSizeListArray.from_arrays(values, type=kind)
    if column.dtype.kind in "iuf":
        buffers = [None, pa.py_buffer(np.ascontiguousarray(column))]
        return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), buffers)
    array = pa.array(column)
    return array.cast(pa.string()) if column.dtype.kind == "S" else array
