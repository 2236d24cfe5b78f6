"""Writing a clean catalogue: the same names and units, whatever the survey."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from photoz.catalog.catalog import Catalog, clean_columns, clean_record, magnitude_columns
from photoz.catalog.formats.parquet import CLEAN_KEY
from photoz.outputs.kinds import SOURCE_KEY
from photoz.outputs.saving import write_parquet


def write_clean(chunks: Iterable[Catalog], path: Path, source: Path | None) -> None:
    """Stream one or more chunks into a Parquet file that reads back unchanged.

    Args:
        chunks: Chunks of one source, in order. Each becomes a row group.
        path: The file, which appears only once it is whole.
        source: The first file that they come from. It is recorded, so that a folder that holds
            both does not give each galaxy twice.

    Raises:
        InputError: If a chunk cannot be read, or the file cannot be written.
    """
    notes = {}
    if source:
        notes[SOURCE_KEY] = os.fsencode(os.path.relpath(source.resolve(), path.resolve().parent))
    write_parquet(map(_table, chunks), path, "clean", notes=notes)


def _table(catalog: Catalog) -> pa.Table:
    magnitudes = magnitude_columns(catalog)
    columns = {"id": catalog.ids} | magnitudes | clean_columns(catalog) | magnitudes
    return pa.table(columns, metadata={CLEAN_KEY: json.dumps(clean_record(catalog))})
