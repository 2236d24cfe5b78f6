"""Tables as dicts of arrays, whose chunks or tiles may give one column several types."""

from collections.abc import Sequence

import numpy as np

from photoz.core.errors import InputError

Columns = dict[str, np.ndarray]
"""Arrays by name, with one row for each galaxy."""


def row_count(table: Columns) -> int:
    """The number of rows of a table that has at least one column."""
    return len(next(iter(table.values())))


def take_rows(table: Columns, rows: slice | np.ndarray) -> Columns:
    """Some rows of every column, chosen by a slice, a mask or row numbers."""
    if isinstance(rows, np.ndarray) and rows.dtype.kind == "i":
        # On columns of a few values a row, `take` is several times faster than indexing.
        return {name: column.take(rows, axis=0) for name, column in table.items()}
    return {name: column[rows] for name, column in table.items()}


def column_types(table: Columns) -> dict[str, np.dtype]:
    """The type of each column."""
    return {name: column.dtype for name, column in table.items()}


def join_tables(parts: Sequence[Columns]) -> Columns:
    """The rows of all parts, without the silent loss of digits that numpy's promotion allows.

    Raises:
        InputError: If the parts differ in their columns, or no one type holds a column's values.
    """
    parts = [part for part in parts if part and row_count(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    types = common_types(parts)
    parts = [convert(part, types) for part in parts]
    return {name: np.concatenate([part[name] for part in parts]) for name in types}


def common_types(parts: Sequence[Columns]) -> dict[str, np.dtype]:
    """For each column, a type that suits every part. Integers never become floats.

    Raises:
        InputError: If only some of the parts have a column.
    """
    for part in parts:
        if differing := set(part) ^ set(parts[0]):
            raise InputError(f"Cannot join PDFs: only some have the column {min(differing)!r}.")
    types = {}
    for name in parts[0]:
        given = {part[name].dtype for part in parts}
        types[name] = np.result_type(*given)
        if types[name].kind == "f" and all(dtype.kind in "iu" for dtype in given):
            types[name] = np.dtype(np.uint64)
    return types


def convert(table: Columns, types: dict[str, np.dtype]) -> Columns:
    """The table in the types that `common_types` gave.

    Raises:
        InputError: If a value would change.
    """
    converted = {}
    for name, dtype in types.items():
        converted[name], exact = cast_exactly(table[name], dtype)
        if not exact.all():
            raise InputError(
                f"Column {name!r} is {dtype} in some rows, which cannot hold the "
                f"{table[name][~exact][0]} of another: give it one type in all the input files."
            )
    return converted


def cast_exactly(values: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Values in another type, and a mask of those that the type holds unchanged.

    Comparing the two arrays would not tell: numpy compares int64 with uint64 or with a float as
    floats, which lose the last digits of a 19-digit id. Text becomes a number if it is all digits.
    """
    if values.dtype == dtype:
        return values, np.ones(values.shape, bool)
    if dtype.kind in "US":
        text = values.astype(dtype.kind)
        return (cast := text.astype(dtype)), cast == text
    if values.dtype.kind in "US":
        digits = np.char.isdigit(values) & (np.char.str_len(values) < 20)
        cast, exact = cast_exactly(np.where(digits, values, "0").astype(np.uint64), dtype)
        return cast, exact & digits
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
        same = (cast.astype(values.dtype) == values) & ((cast < 0) == (values < 0))
    return cast, same | (np.isnan(cast) & np.isnan(values))


def with_nulls(values: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Mark the cells where `null` is true: as NaN, as "", or for integers by a mask.

    Integers never pass through floats, which would round a long id.
    """
    if not null.any():
        return values
    if values.dtype.kind in "fU":
        return np.where(null, "" if values.dtype.kind == "U" else np.nan, values)
    return np.ma.MaskedArray(values, null)


class IdIndex:
    """A column of ids, sorted so that other ids, of any type, can be joined to it exactly."""

    def __init__(self, ids: np.ndarray) -> None:
        self._rows = np.argsort(ids)
        self._ids = ids[self._rows]

    def locate(self, ids: np.ndarray) -> np.ndarray:
        """For each of `ids`, one row of the index that has it, or -1."""
        first, count = self._find(ids)
        return np.where(count > 0, self._rows.take(first, mode="clip"), -1)

    def pairs(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of equal ids, as rows of the index and rows of `ids`."""
        first, count = self._find(ids)
        theirs = np.repeat(np.arange(len(ids)), count)
        return self._rows[np.arange(len(theirs)) + (first + count - count.cumsum())[theirs]], theirs

    def repeated(self) -> np.ndarray:
        """A mask of the rows that share their id with another."""
        repeated = np.zeros(len(self._ids), bool)
        pairs = np.flatnonzero(self._ids[1:] == self._ids[:-1])
        repeated[self._rows[pairs]] = repeated[self._rows[pairs + 1]] = True
        return repeated

    def _find(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each id's run starts among the sorted ones, and its length."""
        ids, comparable = cast_exactly(ids, self._ids.dtype)
        first = np.searchsorted(self._ids, ids)
        return first, comparable * (np.searchsorted(self._ids, ids, "right") - first)
