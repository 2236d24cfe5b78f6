"""Truths kept in a file of their own, joined to the photometry by id or by position.

Every truth is matched once, in one pass over the photometry, and is then looked up by row number.
So a shard of a catalogue gets the same truths as the whole of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from photoz.catalog.catalog import UNKNOWN, Catalog, Origin
from photoz.catalog.columns.conversion import Reading, read_chunk
from photoz.catalog.columns.ids import find_id, is_placeholder
from photoz.catalog.columns.layout import Layout, plan_layout
from photoz.catalog.columns.names import plain
from photoz.catalog.columns.positions import Position, find_position
from photoz.catalog.columns.truths import has_truth, split_redshifts
from photoz.catalog.formats.table import Table
from photoz.catalog.opening import open_table
from photoz.catalog.paths import list_files
from photoz.core.errors import InputError
from photoz.core.progress import log
from photoz.core.tables import Columns, IdIndex, take_rows
from photoz.interface.options import NO_COLUMN, ReadOptions

AGREEMENT = 0.01  # spectra of one galaxy that differ by more than this, over 1 + z, are dropped

Pairs = tuple[np.ndarray, np.ndarray]
"""Matches, as rows of the spectra and rows of the photometry."""


@dataclass(frozen=True)
class Spectra:
    """What a file of spectra says of the galaxies that it matches.

    Attributes:
        rows: Those galaxies' row numbers in the photometry, rising.
        truths: Their `redshift`, `stellar`, `labels` or `values`, as `Catalog` defines those.
    """

    rows: np.ndarray
    truths: Columns

    def attach(self, reading: Reading) -> Reading:
        """Only the galaxies of a chunk that have a spectrum, with its truths."""
        places = np.searchsorted(self.rows, reading.numbers).clip(max=len(self.rows) - 1)
        matched = self.rows[places] == reading.numbers
        reading = reading.take(matched)
        truths: dict = take_rows(self.truths, places[matched])
        return replace(reading, catalog=replace(reading.catalog, **truths))


def open_spectra(options: ReadOptions) -> Table:
    """The table that `--spectra` names. Raises InputError unless that is one readable file."""
    path, *others = list_files([str(options.spectra)])
    if others:
        raise InputError(f"--spectra names {len(others) + 1} files: join them into one.")
    return open_table(path, ReadOptions(), lambda table: has_truth(table, options))


def without_spectra(options: ReadOptions, table: Table) -> ReadOptions:
    """The options for the photometry alone: the spectra give whichever named truths they have.

    Args:
        options: The user's options.
        table: The spectra.
    """
    theirs: dict = dict.fromkeys(_named_truths(options, table), NO_COLUMN)
    return replace(options, redshift=None, **theirs)


def join_spectra(
    table: Table, readings: Iterable[Reading], layout: Layout, options: ReadOptions
) -> Spectra:
    """Match in one pass over the photometry: by id if both files call it the same, else by sky.

    Args:
        table: The spectra.
        readings: The photometry's chunks.
        layout: The photometry's columns.
        options: The user's options.

    Raises:
        InputError: If the files have nothing to be joined by, or nothing matches.
    """
    id_column = None if options.match == "position" else _shared_id(table, layout, options)
    spectra = _read_spectra(table, id_column, options)
    own, theirs = layout.position, find_position(table, ReadOptions())
    if id_column:
        comparable = not (own and theirs and own.doubts != theirs.doubts)
        radius = options.match_radius if comparable else np.inf
        matched, rows = _match_ids(spectra, readings, radius)
    elif own and theirs and options.match != "id":
        if spectra.position is None or {*own.doubts} & {*theirs.doubts} >= {"rad"}:
            raise InputError(f"The positions may not be degrees.{_units(table, own, theirs)}")
        matched, rows = _match_positions(spectra, readings, options.match_radius)
    else:
        raise InputError(
            f"{table.name} and the photometry share neither an id column nor positions. Name the "
            "shared column with --id, or give both files columns RA and DEC in degrees."
        )
    how = f"by {id_column}" if id_column else f"within {options.match_radius:g} arcseconds"
    if len(rows) == 0:
        hint = _units(table, own, theirs) if own and theirs and not id_column else ""
        raise InputError(
            f"No spectrum in {table.name} matches a galaxy {how}: check --match.{hint}"
        )
    log.info(f"{len(np.unique(matched)):,} of {len(spectra):,} spectra match a galaxy {how}")
    return _one_each(rows, spectra[matched])


def _units(table: Table, own: Position, theirs: Position) -> str:
    """Advice for each file whose positions have no unit, and fit radians or hours."""
    advice = ""
    if own.doubts:
        advice += (
            " The photometry's may be in radians or hours: give their unit, deg, rad or hours, as "
            f"in {own.advice(own.doubts[0])}."
        )
    if theirs.doubts:
        advice += (
            f" Those of {table.name} may be in radians or hours: if so, call its columns ra_rad "
            "and dec_rad, or ra_hours and dec."
        )
    return advice


def _named_truths(options: ReadOptions, table: Table) -> dict[str, str]:
    named = {"class_": options.class_, "quantity": options.quantity}
    return {option: name for option, name in named.items() if name and table.has(name)}


def _shared_id(table: Table, layout: Layout, options: ReadOptions) -> str | None:
    same = [c.name for c in table.columns if layout.id and plain(c.name) == plain(layout.id)]
    if same:
        return same[0]
    return find_id(table, ReadOptions()) if layout.id and options.match == "id" else None


def _read_spectra(table: Table, id_column: str | None, options: ReadOptions) -> Catalog:
    """The spectra that pass their cut, and have an id if the join needs one."""
    own = ReadOptions(id=id_column or NO_COLUMN, redshift=options.redshift, cut=options.spectra_cut)
    named: dict = _named_truths(options, table)
    if options.position == (NO_COLUMN,):
        own = replace(own, position=options.position)
    try:
        layout = plan_layout(table, replace(own, **named), bands=False)
    except InputError as error:
        raise InputError(error.args[0].replace("--cut", "--spectra-cut")) from error
    if not (layout.redshift or layout.labels or layout.values):
        raise InputError(f"{table.name} has no redshift that we know: name it with --redshift.")
    for warning in layout.warnings:
        log.warning("%s: %s.", table.name, options.prefixed(warning))
    parts = []
    for chunk in table.chunks(layout.columns):
        if id_column:
            ids = chunk[id_column]
            chunk = take_rows(chunk, ~np.ma.getmaskarray(ids) & np.asarray(ids == ids))
        parts.append(read_chunk(table, chunk, layout, 0, Origin(table.name)).catalog)
    return Catalog.concatenate(parts)


def _match_ids(spectra: Catalog, readings: Iterable[Reading], radius: float) -> Pairs:
    """Pairs with equal ids, but for ids that are placeholders or that several galaxies share.

    Positions, if both files have them, must bear most of the pairs out.
    """
    pairs, index = [], IdIndex(spectra.ids)
    for reading in readings:
        chunk = reading.catalog
        matched, galaxies = index.pairs(chunk.ids)
        usable = ~is_placeholder(chunk.ids[galaxies])
        matched, galaxies = matched[usable], galaxies[usable]
        far = np.zeros(len(matched), bool)
        if spectra.position is not None and chunk.position is not None:
            offsets = spectra.position[matched, 1] - chunk.position[galaxies, 1]
            far = np.abs(offsets) * 3600 > 10 * radius
        pairs.append((matched, reading.numbers[galaxies], far))
    matched, rows, far = map(np.concatenate, zip(*pairs, strict=True))
    alone = np.bincount(matched)[matched] == 1
    if 2 * far[alone].sum() > alone.sum():
        raise InputError(
            f"Equal ids in {spectra.origin.name} and the photometry are at different places on "
            "the sky, so they are different numberings: give --match=position."
        )
    if unused := len(np.unique(matched[~alone])) + int(is_placeholder(spectra.ids).sum()):
        log.warning(
            f"{unused:,} spectra of {spectra.origin.name} are left out, as each one's id is a "
            "placeholder or belongs to several galaxies."
        )
    return matched[alone], rows[alone]


def _match_positions(spectra: Catalog, readings: Iterable[Reading], radius: float) -> Pairs:
    """Each spectrum goes to its nearest galaxy, in whichever chunk that is."""
    from astropy.coordinates import SkyCoord, search_around_sky
    from astropy.units import arcsec

    def sky(catalog: Catalog) -> tuple[np.ndarray, SkyCoord]:
        positions = np.asarray(catalog.position)
        placed = np.flatnonzero(np.isfinite(positions[:, 0]))
        return placed, SkyCoord(*positions[placed].T, unit="deg")

    placed, targets = sky(spectra)
    pairs = []
    for reading in readings:
        galaxies, coordinates = sky(reading.catalog)
        near, found, separation, _ = search_around_sky(coordinates, targets, radius * arcsec)
        pairs.append((placed[found], reading.numbers[galaxies[near]], separation.arcsec))
    matched, rows, separations = map(np.concatenate, zip(*pairs, strict=True))
    order = np.argsort(separations, kind="stable")
    nearest = order[np.unique(matched[order], return_index=True)[1]]
    return matched[nearest], rows[nearest]


def _one_each(rows: np.ndarray, spectra: Catalog) -> Spectra:
    """One truth for each galaxy, from all of its spectra; none where those disagree.

    Redshifts agree if they span at most AGREEMENT (1 + z), with a star's taken as 0, and give their
    mid-range. So do other values. Classes agree only if all that are known are the same.
    """
    order = np.argsort(rows)
    unique, starts = np.unique(rows[order], return_index=True)

    def agreed(values: np.ndarray, tolerance: float) -> np.ndarray:
        low, high = (extreme.reduceat(values[order], starts) for extreme in (np.fmin, np.fmax))
        return np.where(high - low <= tolerance * (1 + np.abs(low)), (low + high) / 2, np.nan)

    truths = {}
    if spectra.redshift is not None:
        redshift = agreed(np.where(np.asarray(spectra.stellar), 0, spectra.redshift), AGREEMENT)
        truths["redshift"], truths["stellar"] = split_redshifts(redshift)
    if spectra.labels is not None:
        labels = agreed(np.where(spectra.labels == UNKNOWN, np.nan, spectra.labels), 0)
        truths["labels"] = np.nan_to_num(labels, nan=UNKNOWN).astype(np.int8)
    if spectra.values is not None:
        truths["values"] = agreed(spectra.values, AGREEMENT)
    return Spectra(unique, truths)
