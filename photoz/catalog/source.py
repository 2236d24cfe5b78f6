"""Opening a catalogue of any size, and reading it in pieces and chunks."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from photoz.catalog.catalog import Catalog, Origin, has_measurement
from photoz.catalog.columns.conversion import Reading, read_chunk, with_types_of
from photoz.catalog.columns.ids import id_warning
from photoz.catalog.columns.layout import Layout, check_clean_names, check_same_layout, plan_layout
from photoz.catalog.columns.positions import angle_fault
from photoz.catalog.columns.truths import has_truth
from photoz.catalog.crossmatch import Spectra, join_spectra, open_spectra, without_spectra
from photoz.catalog.formats.table import Table, UnreadableError
from photoz.catalog.needs import Needs, check_match, conform
from photoz.catalog.opening import memory_table, open_table
from photoz.catalog.paths import list_files
from photoz.catalog.photometry.request import has_photometry
from photoz.catalog.summary import describe
from photoz.core.errors import InputError
from photoz.core.files import PathLike
from photoz.core.progress import log, tracked
from photoz.core.sampling import Reservoir
from photoz.interface.option_groups import PerRow
from photoz.interface.options import ReadOptions
from photoz.interface.steps import INGEST, READING, takes
from photoz.outputs import kinds
from photoz.outputs.saving import new_file

CHUNK_ROWS = 16384
CLEAN_ROW_GROUP = 131_072
TARGET_SAMPLE = 100_000
NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Piece:
    """A unit of work: a file, or a range of its rows.

    Attributes:
        path: The file; None for a table in memory.
        start: The first row.
        stop: The row after the last; None where only reading the file would tell.
        first_row: The number of rows in earlier files, counted only where row numbers are used.
    """

    path: Path | None
    start: int = 0
    stop: int | None = None
    first_row: int = 0

    @property
    def rows(self) -> int | None:
        """The number of rows before cuts."""
        return None if self.stop is None else self.stop - self.start


class Source:
    """A catalogue whose columns have been understood, but whose rows have not been read.

    `open_catalog` makes one. It holds no open file, and can be sent to another process.

    Attributes:
        given: What the user named.
        needs: What a model needs of it, or None.
        options: How it is read.
        paths: Its files, in order; none for a table in memory.
        origin: What is known of it as a whole.
        bands: The bands of its chunks.
        has_truth: Whether those have redshifts, classes or values.
        skipped: Damaged files that a sample has left out.
    """

    def __init__(
        self, source: Any, options: ReadOptions, needs: Needs | None = None, *, bands: bool = True
    ) -> None:
        self.given, self.needs, self._with_bands = source, needs, bands
        self.skipped: set[Path | None] = set()
        self._first_path: Path | None = None
        self._doubts_positions = False
        with options.naming():
            self._understand(source, options)

    def _understand(self, source: Any, options: ReadOptions) -> None:
        """Find the files, give the first one's columns their roles, and join any spectra."""
        needs = self.needs
        names = [source] if isinstance(source, str | os.PathLike) else source
        if isinstance(names, list | tuple) and all(isinstance(n, str | os.PathLike) for n in names):
            passed_over: list[Path] = []
            self.paths, self.options = list_files(names, passed_over), options
            if passed_over:
                count = f" and {len(passed_over) - 1:,} more" * (len(passed_over) > 1)
                log.warning(
                    "Not taken for catalogues: %s%s. Name any that is.", passed_over[0], count
                )
            self._first_path, self._first = self._first_table()
        else:
            self.paths = ()
            self._first, self.options = memory_table(source, options)
        spectra = open_spectra(options) if options.spectra else None
        self._own = without_spectra(self.options, spectra) if spectra else self.options
        self._layout = plan_layout(self._first, self._own, needs, bands=self._with_bands)
        self.origin = self._origin()
        self.bands = tuple(needs.bands) if needs else self._layout.photometry.band_names
        if needs:
            check_match(self.origin, self._layout.photometry.band_names, needs)
        for warning in self._layout.warnings:
            log.warning("%s: %s.", self.origin.name, options.prefixed(warning))
        for name, given in self._arrays().items():
            rows = sum(self._open(path).count_rows() for path in self.paths or (None,))
            given.check(name, rows, self.origin.name)
        # Reading no rows tries the cut, and gives the types that every chunk must have.
        no_rows = next(self._first.chunks(self._layout.columns, 0, 0))
        self._nothing = read_chunk(self._first, no_rows, self._layout, 0, self.origin)
        self._doubts_ids = isinstance(source, Catalog)  # its reader has said so
        if self.origin.has_ids and self._with_bands and not self._doubts_ids:
            with suppress(InputError):  # a faulty row is reported when it is read
                head = self._first.head(self._layout.columns)
                self.check_ids(
                    read_chunk(self._first, head, self._layout, 0, self.origin).catalog.ids
                )
        self._spectra: Spectra | None = None
        if spectra:
            self._spectra = join_spectra(
                spectra, tracked("Matching", None, self._read()), self._layout, self.options
            )
        empty = self._finish(self._nothing).catalog
        self.has_truth = any(x is not None for x in (empty.redshift, empty.labels, empty.values))

    def pieces(self, rows_per_piece: int) -> list[Piece]:
        """Units of work in input order. A damaged file is one piece, which fails when read.

        Args:
            rows_per_piece: About how many rows a piece should have. A file that cannot be read from
                the middle, such as text, is one piece.
        """
        pieces: list[Piece] = []
        first_row, numbered = 0, bool(self._spectra or self._arrays() or not self._layout.id)
        # Text is slow to open, and opening it would not tell its rows.
        text = self._first_path if self._first.rows is None and not numbered else None
        for path in self.paths or (None,):
            if text and path and path.suffix == text.suffix:
                pieces.append(Piece(path))
                continue
            try:
                table = self._open(path)
                # Counting text means reading it, and no later file's numbers need the last's.
                rows = (
                    table.count_rows() if numbered and path not in self.paths[-1:] else table.rows
                )
            except InputError:
                pieces.append(Piece(path, first_row=first_row))
                continue
            if rows and table.seekable:
                size = max(rows_per_piece, table.smallest_piece)
                for start in range(0, rows, size):
                    pieces.append(Piece(path, start, min(start + size, rows), first_row))
            else:
                pieces.append(Piece(path, 0, rows, first_row))
            first_row += (rows or 0) * numbered
        return pieces

    def chunks(self, piece: Piece | None = None, rows: int = CHUNK_ROWS) -> Iterator[Catalog]:
        """The galaxies that pass the cut, in order. There is always one chunk, if an empty one.

        Args:
            piece: One of `pieces`, or None for the whole catalogue.
            rows: The most rows to read at a time.

        Raises:
            InputError: If a file is damaged, is unlike the first, or has a cell that is unusable.
        """
        return (reading.catalog for reading in self._read(piece, rows))

    def sample(self, count: int, seed: int = 0) -> Catalog:
        """Up to `count` galaxies in input order, each as likely as any other to be drawn.

        This reads every row. Of several files, a damaged one is left out with a warning.

        Args:
            count: The most galaxies to draw.
            seed: Fixes the draw, which does not depend on how the rows are divided between files.
        """
        rng, reservoir = np.random.default_rng(seed), Reservoir(count)
        nothing = self._finish(self._nothing).catalog
        reservoir.add(nothing.arrays, np.empty(0))
        for reading in tracked("Sampling", None, self._read(skip_damaged=len(self.paths) > 1)):
            reservoir.add(reading.catalog.arrays, rng.random(len(reading.catalog)))
        return nothing.with_arrays(reservoir.sample())

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a clean catalogue, with the same names and units whatever the survey.

        Args:
            path: A file whose name ends in .parquet.
            overwrite: Whether to replace a file that is not a clean catalogue of ours.

        Raises:
            InputError: If such a file or an input is in the way, or the file cannot be written.
        """
        from photoz.catalog.clean import write_clean

        check_clean_names(self._layout)
        if Path(path).suffix.lower() not in (".parquet", ".parq", ".pq"):
            raise InputError(f"A clean catalogue is Parquet: end {path} with .parquet.")
        with new_file(path, kinds.CLEAN, overwrite, self.origin.paths) as partial:
            write_clean(self.chunks(rows=CLEAN_ROW_GROUP), partial, self._first_path)

    def describe(self) -> str:
        """Each column's role, and each band's depth and counts. This reads every row.

        Raises:
            InputError: If a row cannot be read.
        """
        readings = tracked("Reading", None, self._read())
        return describe(
            self.origin, self._first, self._layout, self.options, readings, self.check_ids
        )

    def check_ids(self, ids: np.ndarray) -> None:
        """Warn, once, if any of these ids of the catalogue are placeholders or repeats."""
        if self.origin.has_ids and not self._doubts_ids and (warning := id_warning(ids)):
            self._doubts_ids = True
            log.warning("%s: %s.", self.origin.name, self.options.prefixed(warning))

    def _check_positions(self, reading: Reading) -> None:
        """Warn, once, if a target's rows have lost their positions to text that is no angle."""
        position, sky = reading.layout.position, reading.catalog.position
        if self._doubts_positions or not position or sky is None:
            return
        if fault := angle_fault(reading.columns, position, np.isnan(sky[:, 0])):
            self._doubts_positions = True
            log.warning(
                "%s: %s. Such rows get no position.",
                *(reading.table.name, self.options.prefixed(fault)),
            )

    def _arrays(self) -> dict[str, PerRow]:
        return {name: x for name, x in self.options.keywords().items() if isinstance(x, PerRow)}

    def _open(self, path: Path | None) -> Table:
        if path is None or path == self._first_path:
            return self._first
        return self._open_file(path)

    def _open_file(self, path: Path) -> Table:
        suits = has_photometry if self._with_bands else partial(has_truth, options=self.options)
        return open_table(path, self.options, suits)

    def _first_table(self) -> tuple[Path, Table]:
        """The first file with rows sets the layout; failing that, the first that can be read."""
        empty, faults = [], []
        for path in self.paths:
            try:
                table = self._open_file(path)
            except UnreadableError as fault:
                faults.append(fault)
                continue
            if table.rows != 0:
                return path, table
            empty.append((path, table))
        if not empty:
            raise faults[0]
        return empty[0]

    def _origin(self) -> Origin:
        others, theirs = len(self.paths) - 1, self.options.quantity
        paths = (*self.paths, *(x for x in self.options.paths() if Path(x).is_file()))
        inherited = self.given.origin.paths if isinstance(self.given, Catalog) else ()
        return Origin(
            name=self._first.name + (f" (and {others:,} more)" if others > 0 else ""),
            paths=(*inherited, *map(str, paths)),
            kind=self._layout.photometry.kind,
            dereddened=self._layout.photometry.dereddened,
            has_ids=bool(self._layout.id) and (self._first.clean or {}).get("has_ids", True),
            allowed=self.options.allow,
            filters=self._layout.photometry.filters,
            quantity=self._layout.quantity or (theirs if theirs != self._own.quantity else None),
        )

    def _read(
        self, piece: Piece | None = None, rows: int = CHUNK_ROWS, *, skip_damaged: bool = False
    ) -> Iterator[Reading]:
        """The chunks of a piece, or of every file, each beside what it was made from."""
        row = piece.first_row + piece.start if piece else 0
        for part in [piece] if piece else map(Piece, self.paths or (None,)):
            try:
                table = self._open(part.path)
                # An empty tile need not have the right columns, or types.
                if table.rows == 0:
                    yield self._finish(self._nothing)
                    continue
                with self.options.naming():
                    layout = self._layout_of(table)
                    for chunk in table.chunks(layout.columns, part.start, part.stop, rows):
                        reading = read_chunk(table, chunk, layout, row, self.origin)
                        self._check_positions(reading)
                        row += len(reading)
                        yield self._finish(reading)
            except UnreadableError as fault:
                if not skip_damaged:
                    raise
                self.skipped.add(part.path)
                log.warning("Left out of the sample: %s", fault)

    def _finish(self, reading: Reading) -> Reading:
        """A chunk with its spectra, in the first file's types and the model's order."""
        reading = self._spectra.attach(reading) if self._spectra else reading
        catalog = with_types_of(self._nothing.catalog, reading.catalog, reading.table.name)
        return replace(reading, catalog=conform(catalog, self.needs) if self.needs else catalog)

    def _layout_of(self, table: Table) -> Layout:
        """The first file's layout, unless this one has other columns. Their types may differ."""
        own, first = ([(x.name, x.width, x.unit) for x in t.columns] for t in (table, self._first))
        if own == first and table.clean == self._first.clean:
            return self._layout
        layout = plan_layout(table, self._own, self.needs, bands=self._with_bands)
        check_same_layout(self._first.name, self._layout, table.name, layout)
        return layout


def open_catalog(
    source: Any, options: ReadOptions = NO_OPTIONS, *, needs: Needs | None = None
) -> Source:
    """Open a path, folder, glob, list file or HATS catalogue, a list of these, or a table.

    With `needs`, only what that model uses is read, and chunks come in the model's order.

    Args:
        source: The catalogue, as `read_catalog` takes it; or one that is already open.
        options: How to read it.
        needs: What a model needs of it, if it is a target.

    Raises:
        InputError: If it cannot be read, could be read in more than one way, or does not suit
            the model.
    """
    if isinstance(source, Source):
        if options == NO_OPTIONS and needs in (None, source.needs):
            return source
        source, options = source.given, source.options if options == NO_OPTIONS else options
    return Source(source, options, needs)


@takes(READING)
def read_catalog(source: Any, **options: Any) -> Catalog:
    """Read a whole catalogue into memory.

    Args:
        source: A file, folder, glob, list file or HATS catalogue, or a list of these; or a pandas
            or polars frame, an astropy or pyarrow Table, a structured array or a dict of arrays.
        **options: How to read it, such as `bands="g,r,i,z"` or `cut="FLAGS == 0"`. `cut` and
            `weight` may also be arrays, with a value for each row of the source.

    Returns:
        The galaxies that pass the cut, in order.

    Raises:
        InputError: If it cannot be read, or could be read in more than one way.
    """
    reading = ReadOptions.pick(options)
    if isinstance(source, Catalog) and reading == NO_OPTIONS:
        return source
    opened = open_catalog(source, reading)
    catalog = Catalog.concatenate(list(opened.chunks()))
    opened.check_ids(catalog.ids)
    return catalog


@takes(*INGEST.options)
def ingest(source: Any, **options: Any) -> Source:
    """Open a catalogue, to describe it or to save it clean.

    Args:
        source: The catalogue, as `read_catalog` takes it.
        **options: How to read it.

    Raises:
        InputError: If it cannot be read, or could be read in more than one way.
    """
    return open_catalog(source, ReadOptions.pick(options))


def sample_target(target: Source, seed: int) -> Catalog:
    """A fair sample of a target's galaxies that have a measured band, to train or distil for.

    Args:
        target: The open catalogue, of which up to TARGET_SAMPLE galaxies are drawn.
        seed: Fixes the draw.

    Raises:
        InputError: If no galaxy of the sample has a measured band.
    """
    sample = target.sample(TARGET_SAMPLE, seed)
    usable = has_measurement(sample)
    if not usable.any():
        raise InputError(
            f"{sample.origin.name} has no galaxy with a measured band: check the file and any cut."
        )
    return sample[usable]


def read_truth(source: Any, options: ReadOptions = NO_OPTIONS) -> Iterator[Catalog]:
    """Chunks with ids, any redshifts, and any named class, quantity or weight; no bands.

    Args:
        source: The catalogue, as `read_catalog` takes it. It need have no photometry.
        options: How to read it.

    Raises:
        InputError: If it cannot be read, or has none of those truths.
    """
    if isinstance(source, Source):
        source, options = source.given, source.options if options == NO_OPTIONS else options
    opened = Source(source, options, bands=False)
    if not opened.has_truth:
        message = f"{opened.origin.name} has no true redshift: name it with --redshift."
        raise InputError(options.prefixed(message))
    return opened.chunks()
