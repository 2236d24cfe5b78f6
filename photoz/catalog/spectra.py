"""Redshifts kept in a file of their own, joined to the photometry by id or by position."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photoz.catalog.catalog import Catalog, Origin
from photoz.catalog.formats.table import Table, take_rows
from photoz.catalog.inputs import list_files
from photoz.catalog.layout import Layout, convert, plan_layout, select_rows
from photoz.catalog.names import plain
from photoz.catalog.options import NO_COLUMN, ReadOptions
from photoz.catalog.roles import find_id, has_redshift
from photoz.catalog.tables import open_table
from photoz.errors import InputError
from photoz.progress import log

AGREEMENT = 0.01  # spectra of one galaxy that differ by more than this, over 1 + z, are dropped


@dataclass(frozen=True)
class Spectra:
    """One redshift for each matched galaxy, sorted by the photometry's id."""

    ids: np.ndarray
    redshift: np.ndarray

    def lookup(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these galaxies have a spectrum, and those galaxies' redshifts."""
        rows = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        matched = self.ids[rows] == ids
        return matched, self.redshift[rows[matched]]


def join_spectra(chunks: Iterable[Catalog], layout: Layout, options: ReadOptions) -> Spectra:
    """Match in one pass over the photometry: by id if both files call it the same, else by sky."""
    paths = list_files([str(options.spectra)])
    if len(paths) > 1:
        raise InputError(f"--spectra names {len(paths)} files: join them into one.")
    table = open_table(Path(paths[0]), None, has_redshift)
    id_column = None if options.match == "position" else _shared_id(table, layout, options)
    spectra = _read_spectra(table, id_column, options)
    if id_column:
        rows, ids = _match_ids(spectra, chunks, options.match_radius, table.name)
    elif spectra.position is not None and layout.position and options.match != "id":
        rows, ids = _match_positions(spectra, chunks, options.match_radius)
    else:
        raise InputError(
            f"{table.name} and the photometry share neither an id column nor positions. Name the "
            "shared column with --id, or give both files columns RA and DEC in degrees."
        )
    how = f"by {id_column}" if id_column else f"within {options.match_radius:g} arcseconds"
    if len(rows) == 0 or spectra.redshift is None:
        raise InputError(f"No spectrum in {table.name} matches a galaxy {how}: check --match.")
    log.info("%s of %s spectra match a galaxy %s", f"{len(rows):,}", f"{len(spectra):,}", how)
    return _one_each(ids, spectra.redshift[rows])


def _shared_id(table: Table, layout: Layout, options: ReadOptions) -> str | None:
    same = [c.name for c in table.columns if layout.id and plain(c.name) == plain(layout.id)]
    if same:
        return same[0]
    return find_id(table, ReadOptions()) if layout.id and options.match == "id" else None


def _read_spectra(table: Table, id_column: str | None, options: ReadOptions) -> Catalog:
    own = ReadOptions(id=id_column or NO_COLUMN, redshift=options.redshift, cut=options.spectra_cut)
    layout = plan_layout(table, own, bands=False)
    if not layout.redshift:
        raise InputError(f"{table.name} has no redshift that we know: name it with --redshift.")
    parts = []
    for chunk in table.chunks(layout.columns):
        numbers = np.arange(len(chunk[layout.redshift]))
        passed = select_rows(table, chunk, layout, numbers)
        parts.append(convert(table, take_rows(chunk, passed), layout, numbers[passed], Origin()))
    return Catalog.concatenate(parts)


def _match_ids(
    spectra: Catalog, chunks: Iterable[Catalog], radius: float, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the spectra, and their galaxies' ids. Positions, if any, must bear the ids out."""
    rows, ids, far = [], [], 0
    for chunk in chunks:
        same_type = chunk.ids.dtype.kind == spectra.ids.dtype.kind
        theirs, ours = (c.ids if same_type else c.ids.astype(str) for c in (spectra, chunk))
        matched = np.flatnonzero(np.isin(theirs, ours))
        order = np.argsort(ours)
        galaxies = order[np.searchsorted(ours, theirs[matched], sorter=order)]
        rows.append(matched)
        ids.append(chunk.ids[galaxies])
        if spectra.position is not None and chunk.position is not None:
            offsets = np.abs(spectra.position[matched, 1] - chunk.position[galaxies, 1])
            far += int((offsets * 3600 > 10 * radius).sum())
    if far > sum(map(len, rows)) / 2:
        raise InputError(
            f"Equal ids in {name} and the photometry are at different places on the sky, so they "
            "are different numberings: give --match position."
        )
    return np.concatenate(rows), np.concatenate(ids)


def _match_positions(
    spectra: Catalog, chunks: Iterable[Catalog], radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each spectrum goes to its nearest galaxy, in whichever chunk that is."""
    from astropy.coordinates import SkyCoord, search_around_sky
    from astropy.units import arcsec

    def sky(catalog: Catalog) -> tuple[np.ndarray, SkyCoord]:
        positions = np.asarray(catalog.position)
        placed = np.flatnonzero(np.isfinite(positions[:, 0]))
        return placed, SkyCoord(*positions[placed].T, unit="deg")

    placed, targets = sky(spectra)
    pairs = []
    for chunk in chunks:
        galaxies, coordinates = sky(chunk)
        near, found, separation, _ = search_around_sky(coordinates, targets, radius * arcsec)
        pairs.append((placed[found], chunk.ids[galaxies[near]], separation.arcsec))
    rows, ids, separations = map(np.concatenate, zip(*pairs, strict=True))
    order = np.argsort(separations, kind="stable")
    nearest = order[np.unique(rows[order], return_index=True)[1]]
    return rows[nearest], ids[nearest]


def _one_each(ids: np.ndarray, redshift: np.ndarray) -> Spectra:
    order = np.argsort(ids)
    unique, starts = np.unique(ids[order], return_index=True)
    low, high = (extreme.reduceat(redshift[order], starts) for extreme in (np.fmin, np.fmax))
    return Spectra(unique, np.where(high - low <= AGREEMENT * (1 + low), (low + high) / 2, np.nan))
