"""Arrays saved as they lie in memory: NumPy's .npy and Arrow's Feather. Both are streamed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from photoz.catalog.formats.memory import MemoryTable, with_names
from photoz.catalog.formats.streams import FREE_BYTES, MOST_EXPANSION
from photoz.catalog.formats.table import Table, arrow_values, describe_field
from photoz.core.arrow import is_list, list_width
from photoz.core.errors import InputError
from photoz.core.tables import Columns


def open_npy(path: Path, names: tuple[str, ...]) -> dict[str, Table]:
    """A structured array, or a plain one of (rows, columns) whose columns have these names."""
    return {"": NpyTable(path, names)}


def open_feather(path: Path) -> dict[str, Table]:
    """The one table of a Feather file."""
    return {"": FeatherTable(path)}


class NpyTable(Table):
    """A .npy file. It is mapped afresh for each chunk, so that memory stays flat."""

    def __init__(self, path: Path, names: tuple[str, ...]) -> None:
        self.path, self._names = path, names
        mapped = self._map()
        super().__init__(str(path), mapped.columns, mapped.rows)

    def _map(self) -> MemoryTable:
        try:
            array = np.load(self.path, mmap_mode="r", allow_pickle=False)
        except ValueError as error:
            if "object" not in str(error):
                raise
            raise InputError(
                f"{self.path} holds pickled Python objects, which could run code. Save it with "
                "only numbers and fixed-width text, or as Parquet."
            ) from error
        named = with_names(array, self._names, str(self.path)) if self._names else array
        return MemoryTable(named, str(self.path))

    def _read(self, names: list[str], start: int, stop: int | None, rows: int) -> Iterator[Columns]:
        stop = self.count_rows() if stop is None else stop
        for first in range(start, stop, rows):
            chunk = next(self._map().chunks(names, first, min(first + rows, stop), rows))
            yield {name: values.copy() for name, values in chunk.items()}


class FeatherTable(Table):
    """An Arrow IPC file. Only the wanted columns of the wanted batches are decoded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if _unpacked_size(path) > FREE_BYTES + MOST_EXPANSION * path.stat().st_size:
            raise InputError(
                f"{path} expands to over {MOST_EXPANSION} times its size, which is the limit for "
                "a Feather file. If it is a catalogue, save it uncompressed, or as Parquet."
            )
        with pa.OSFile(str(path)) as file:
            schema = pa.ipc.open_file(file).schema
        lists = [index for index, field in enumerate(schema) if is_list(field.type)]
        first = next(self._batches(lists), None) if lists else None
        widths = {name: list_width(first[name]) for name in first.schema.names} if first else {}
        self._edges = np.cumsum([0, *map(len, self._batches([0]))])
        columns = [describe_field(field, widths.get(field.name, 0)) for field in schema]
        super().__init__(str(path), columns, int(self._edges[-1]))

    def _batches(self, fields: list[int], first: int = 0) -> Iterator[pa.RecordBatch]:
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        with pa.OSFile(str(self.path)) as file:
            reader = pa.ipc.open_file(file, options=options)
            yield from map(reader.get_batch, range(first, reader.num_record_batches))

    def _read(self, names: list[str], start: int, stop: int | None, rows: int) -> Iterator[Columns]:
        stop = self.count_rows() if stop is None else stop
        columns = list(map(self.find, names))
        first = int(np.searchsorted(self._edges, start, "right")) - 1
        batches = self._batches(sorted(map(self.columns.index, columns)), first)
        for edge, batch in zip(self._edges[first:].tolist(), batches, strict=False):
            end = min(stop - edge, len(batch))
            for row in range(max(start - edge, 0), end, rows):
                part = batch.slice(row, min(rows, end - row))
                yield {x.name: arrow_values(part[x.name], x) for x in columns}
            if edge + len(batch) >= stop:
                return


def _unpacked_size(path: Path) -> float:
    """The bytes that a Feather file's compressed buffers say they hold.

    pyarrow allocates that much for a batch without a way to ask first. So this follows the
    FlatBuffers tables of Arrow's File.fbs and Message.fbs, whose fields go by their numbers.
    """
    data = np.asarray(np.memmap(path, np.uint8, "r"))

    def number(at: int, kind: str = "<i4") -> int:
        return int(np.frombuffer(data, kind, 1, at)[0])

    def child(table: int, field: int) -> int:
        """Where the table or vector in a field of a table begins, or 0 if it is absent."""
        slots, slot = table - number(table), 4 + 2 * field
        place = number(slots + slot, "<u2") if slot < number(slots, "<u2") else 0
        return place and table + place + number(table + place)

    def structs(vector: int, words: int) -> np.ndarray:
        count = vector and number(vector)
        return np.frombuffer(data, "<i8", count * words, vector + 4).reshape(count, words)

    start = len(data) - 10 - number(len(data) - 10)
    footer, total = start + number(start), 0.0
    for field, is_dictionary in ((2, True), (3, False)):
        for offset, length, _ in structs(child(footer, field), 3).tolist():
            start = offset + (8 if number(offset) == -1 else 4)  # old files have no marker
            batch = child(start + number(start), 2)
            batch = child(batch, 1) if is_dictionary else batch
            if child(batch, 3):  # it is compressed, so each buffer begins with its full size
                buffers = structs(child(batch, 2), 2)
                places = offset + (length & 0xFFFFFFFF) + buffers[buffers[:, 1] > 0, :1]
                total += data[places + np.arange(8)].view("<i8").clip(0).sum(dtype=float)
    return total
