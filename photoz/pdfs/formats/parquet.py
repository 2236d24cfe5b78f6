"""PDF files as Parquet tables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from photoz.pdfs.columns import describe_column
from photoz.pdfs.formats.base import SHAPE_COLUMNS, Header, Reader
from photoz.pdfs.tables import Table

HEADER_KEY = b"photoz"
BLOCKS_IN_GROUP = 4


class ParquetSink:
    def __init__(self, path: Path, empty: Table, header: Header) -> None:
        fields = [
            pa.field(name, _to_arrow(x).type, False, {"description": describe_column(name)})
            for name, x in empty.items()
        ]
        self._schema = pa.schema(fields, {HEADER_KEY: header.to_json()})
        self._waiting: list[pa.RecordBatch] = []
        self._writer = pq.ParquetWriter(
            path,
            self._schema,
            compression="zstd",
            use_dictionary=[f"{name}.list.element" for name in empty if name == "pdf"],
            write_statistics=[name for name in empty if name not in SHAPE_COLUMNS],
            write_page_checksum=True,
        )

    def write(self, block: Table) -> None:
        arrays = [_to_arrow(block[name]) for name in self._schema.names]
        self._waiting.append(pa.record_batch(arrays, schema=self._schema))
        if len(self._waiting) == BLOCKS_IN_GROUP:
            self._flush()

    def _flush(self) -> None:
        batches, self._waiting = self._waiting, []
        if batches:
            self._writer.write_table(pa.Table.from_batches(batches))

    def close(self) -> None:
        with self._writer:
            self._flush()


def _to_arrow(column: np.ndarray) -> pa.Array:
    if column.ndim > 1:
        values = _to_arrow(column.reshape(-1, *column.shape[2:]))
        kind = pa.list_(pa.field("element", values.type, False), column.shape[1])
        return pa.FixedSizeListArray.from_arrays(values, type=kind)
    if column.dtype == np.float16:  # which few readers of Parquet know
        column = column.astype(np.float32)
    array = pa.array(column)
    return array.cast(pa.string()) if column.dtype.kind == "S" else array


def _from_arrow(array: pa.Array) -> np.ndarray:
    if pa.types.is_fixed_size_list(array.type):
        values = _from_arrow(array.flatten())
        return values.reshape(len(array), array.type.list_size, *values.shape[1:])
    values = array.to_numpy(zero_copy_only=False, writable=True)
    return values.astype(str) if values.dtype == object else values


class ParquetReader(Reader):
    def _inspect(self) -> None:
        self._metadata = metadata = pq.read_metadata(self._place)
        self.header = Header.from_json(metadata.metadata[HEADER_KEY], self.path)
        self.names = metadata.schema.to_arrow_schema().names
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self._starts = np.cumsum([0, *sizes])
        self.rows = sum(sizes)

    def _read(self, names: Sequence[str], start: int, stop: int) -> Table:
        first = int(np.searchsorted(self._starts, start, "right")) - 1
        groups = range(first, int(np.searchsorted(self._starts, stop)) if stop > start else first)
        with pq.ParquetFile(
            self._place, metadata=self._metadata, page_checksum_verification=True
        ) as file:
            table = file.read_row_groups(groups, list(names), use_threads=False)
        table = table.slice(start - self._starts[first], stop - start)
        return {name: _from_arrow(table[name].combine_chunks()) for name in names}
