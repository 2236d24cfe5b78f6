"""PDF files as Parquet tables.

Each row's densities, or each of its mixture's arrays, are a list of fixed length. The header is in
the schema's metadata, and each column's description in that of its field.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from photoz.core.arrow import to_arrow, to_numpy
from photoz.core.errors import InputError
from photoz.core.tables import Columns, row_count
from photoz.outputs.kinds import PARQUET_MARK
from photoz.pdfs.columns import describe_column
from photoz.pdfs.export import widened
from photoz.pdfs.formats.common import SHAPE_COLUMNS, Header, Reader, Sink, to_stored
from photoz.pdfs.formats.parquet_groups import (
    MAGIC,
    RowGroup,
    ending,
    read_densities,
    row_group,
    split_file,
)
from photoz.pdfs.grid import GridPDFs
from photoz.pdfs.shapes import Shapes

HEADER_KEY = b"photoz"


class ParquetSink(Sink):
    """A block is one row group, and its parts are those of a `RowGroup`."""

    @staticmethod
    def check_columns(form: Columns) -> None:
        for name, column in form.items():
            if column.dtype.kind == "f" and column.itemsize > 8:
                raise InputError(f"Parquet cannot hold {name!r} as {column.dtype}: convert it.")

    @staticmethod
    def encode(table: Columns) -> list[bytes]:
        others = dict(table)
        lists = {name: others.pop(name) for name in _own_columns(list(table))}
        return list(row_group(_whole_file(others), row_count(table), lists))

    @staticmethod
    def decode(parts: Sequence[bytes], form: Columns, rows: int) -> Columns:
        footer = split_file(_whole_file(form, Header(None, {})))[1]
        content = b"".join([MAGIC, parts[0], *ending(footer, parts[1:2], rows)])
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        columns = {}
        for name, empty in form.items():
            values = table[name].combine_chunks()
            for _ in empty.shape[1:]:
                values = values.flatten()
            stored = to_stored(to_numpy(values)).astype(empty.dtype)
            columns[name] = stored.reshape(rows, *empty.shape[1:])
        return columns

    def __init__(self, file: Any, form: Columns, header: Header) -> None:
        self._file, self._rows = file, 0
        self._empty_footer = split_file(_whole_file(form, header))[1]
        self._groups: list[bytes] = []
        file.write(MAGIC)

    def append(self, parts: Sequence[bytes], rows: int) -> None:
        self._groups.append(RowGroup(*parts).moved(self._file.tell() - len(MAGIC)))
        self._file.write(parts[0])
        self._rows += rows

    def finish(self) -> None:
        for piece in ending(self._empty_footer, self._groups, self._rows):
            self._file.write(piece)


def _own_columns(names: list[str]) -> list[str]:
    """The columns whose pages we make ourselves: the PDFs', if they follow some others."""
    shapes = [name for name in names if name in SHAPE_COLUMNS]
    return shapes if names[1:][-len(shapes) :] == shapes else []


def _whole_file(table: Columns, header: Header | None = None) -> bytes:
    """A Parquet file as pyarrow writes it, in memory.

    Args:
        table: The rows, which become one row group. With a header, only their types are used.
        header: If given, the file has no rows, and its footer has all that the output's is to have.
    """
    # Few readers of Parquet know float16.
    arrays = {name: to_arrow(widened(column)) for name, column in table.items()}
    fields = [
        pa.field(
            name,
            array.type,
            False,
            header and {"description": describe_column(name, header.quantity)},
        )
        for name, array in arrays.items()
    ]
    schema = pa.schema(fields, header and {HEADER_KEY: header.to_json()})
    leaves = {name: name + ".list.element" * (x.ndim - 1) for name, x in table.items()}
    content = pa.BufferOutputStream()
    with pq.ParquetWriter(
        content,
        schema,
        compression="zstd",
        use_dictionary=False,
        # As HDF5's shuffle does, this sets apart the low bytes, which rounding has left empty.
        use_byte_stream_split=[leaves[name] for name, x in table.items() if x.dtype.kind == "f"],
        write_statistics=[name for name in table if name not in SHAPE_COLUMNS],
        write_page_checksum=True,
        write_page_index=False,  # which would hold more offsets
        store_schema=bool(header),
    ) as writer:
        if header:
            writer.add_key_value_metadata({PARQUET_MARK: "pdfs"})
        else:
            writer.write_table(
                pa.Table.from_arrays([*arrays.values()], schema=schema), row_count(table)
            )
    return content.getvalue().to_pybytes()


class ParquetReader(Reader):
    """Reads our own files, a row group at a time, and verifies each page's checksum."""

    def _inspect(self) -> None:
        self._metadata = metadata = pq.read_metadata(self._place)
        if HEADER_KEY not in (metadata.metadata or {}):
            raise ValueError("it is a table with no header of ours")
        self.header = Header.from_json(metadata.metadata[HEADER_KEY], self.path)
        self.names = metadata.schema.to_arrow_schema().names
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self._starts = np.cumsum([0, *sizes])
        self.rows = sum(sizes)
        # A file of release 0.1.0, or one that another program has saved again, has no mark.
        is_marked = PARQUET_MARK.encode() in metadata.metadata
        is_ours = is_marked and metadata.created_by.startswith("parquet-cpp-arrow")
        self._has_own_pages = is_ours and _own_columns(self.names) == ["pdf"]

    def _groups(self, start: int, stop: int) -> range:
        """The row groups that hold a range of rows."""
        first = int(np.searchsorted(self._starts, start, "right")) - 1
        return range(first, int(np.searchsorted(self._starts, stop)) if stop > start else first)

    def _shapes(self, start: int, stop: int) -> Shapes:
        if self.header.grid is None or not self._has_own_pages:
            return super()._shapes(start, stop)
        densities = np.empty((stop - start, len(self.header.grid)), np.float16)
        with self._place.open("rb") as file:
            for group in self._groups(start, stop):
                column = self._metadata.row_group(group).column(self._metadata.num_columns - 1)
                first, last = (self._starts[group : group + 2] - start).tolist()
                file.seek(column.data_page_offset)
                pages = file.read(column.total_compressed_size)
                read_densities(pages, max(-first, 0), densities[max(first, 0) : last])
        return GridPDFs(self.header.grid, densities)

    def _read(self, names: Sequence[str], start: int, stop: int) -> Columns:
        groups = self._groups(start, stop)
        with pq.ParquetFile(
            self._place, metadata=self._metadata, page_checksum_verification=True
        ) as file:
            table = file.read_row_groups(groups, list(names), use_threads=False)
        table = table.slice(start - self._starts[groups.start], stop - start)
        return {name: to_numpy(table[name].combine_chunks()).copy() for name in names}
