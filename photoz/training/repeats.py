"""Galaxies that stand more than once in a training set.

A repeat in another fold lets a member be judged on a galaxy that it has learnt, so its PDFs look
better than they are and are made too narrow. Each function here gives pairs of rows, (pairs, 2).
"""

import numpy as np

from photoz.catalog.catalog import Catalog
from photoz.features.neighbors import NeighborIndex, fit_metric
from photoz.features.space import FeatureSpace, typical_noise

SAME_PLACE = np.radians(0.5 / 3600)
AGREEMENT = 0.01  # two spectra of one galaxy differ by less than this, over 1 + z
TWIN_REDSHIFT = 5e-4  # the same, where little else says that they are of one galaxy
NEIGHBORS, FAR_NEIGHBORS = 32, 8
CLOSENESS = (0.03, 0.1, 0.2, 0.4, 0.7)  # distances, over that of the last of the neighbours
EXCESS = 4  # times as many equal redshifts as chance gives


def without_repeats(catalog: Catalog, groups: np.ndarray) -> np.ndarray:
    """A mask that keeps one row, the best measured, of each galaxy.

    Two rows are of one galaxy if their redshifts agree, and they have the same photometry, id or
    place on the sky, or photometry so alike that the agreement cannot be chance.

    Args:
        catalog: Galaxies that all have a redshift.
        groups: Each one's group, within which ids are compared.
    """
    redshift = np.asarray(catalog.redshift)
    pairs = np.concatenate(
        [same_photometry(catalog), same_id(catalog, groups), _same_place(catalog)]
    )
    ours, theirs = redshift[pairs.T]
    pairs = pairs[np.abs(ours - theirs) <= AGREEMENT * (1 + ours)]
    galaxy = connected(np.concatenate([pairs, _twins(catalog)]), len(catalog))
    noise = np.nan_to_num(catalog.flux_error / typical_noise(catalog), nan=1e3).sum(axis=1)
    order = np.argsort(noise, kind="stable")
    return np.isin(np.arange(len(catalog)), order[np.unique(galaxy[order], return_index=True)[1]])


def same_photometry(catalog: Catalog) -> np.ndarray:
    """Each row, paired with the first whose fluxes are the same bit for bit: maybe itself."""
    return _equal(np.ascontiguousarray(catalog.flux).view(f"V{catalog.flux[0].nbytes}")[:, 0])


def same_id(catalog: Catalog, groups: np.ndarray) -> np.ndarray:
    """Each row, paired with the first that has its id and group: maybe itself.

    The group must agree too, as each survey of a compilation may count from 0.
    """
    ids = catalog.ids if catalog.origin.has_ids else np.arange(len(catalog))
    return _equal(np.unique(ids, return_inverse=True)[1] * (groups.max() + 1) + groups)


def first_repeat(*pairs: np.ndarray) -> np.ndarray:
    """For each row, the first that a chain of pairs links it to. Every row must be in a pair."""
    return _equal(connected(np.concatenate(pairs), len(pairs[0])))[:, 1]


def connected(pairs: np.ndarray, count: int) -> np.ndarray:
    """A label for each of `count` things, shared by all that a chain of pairs links."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def unit_vectors(position: np.ndarray) -> np.ndarray:
    """Right ascensions and declinations in degrees, (rows, 2), as unit vectors, (rows, 3)."""
    longitude, latitude = np.radians(position).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def _equal(keys: np.ndarray) -> np.ndarray:
    """Each row, beside the first that has its key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.column_stack([np.arange(len(keys)), first[inverse]])


def _same_place(catalog: Catalog) -> np.ndarray:
    """The pairs of rows that lie within SAME_PLACE of each other on the sky."""
    from scipy.spatial import KDTree

    if catalog.position is None:
        return np.empty((0, 2), int)
    placed = np.flatnonzero(np.isfinite(catalog.position).all(axis=1))
    points = unit_vectors(catalog.position[placed])
    # Positions that many rows share are a field's centre, or rounded, and not a galaxy's.
    distances, nearest = KDTree(points).query(points, 6, distance_upper_bound=SAME_PLACE)
    rows, ranks = np.nonzero(np.isfinite(distances) & np.isinf(distances[:, -1:]))
    return placed[np.column_stack([rows, nearest[rows, ranks]])]


def _twins(catalog: Catalog) -> np.ndarray:
    """Close neighbours in photometry with one redshift, where that is far too common for chance.

    Chance is measured on the same galaxies' farther neighbours, so it allows for rounded redshifts,
    clusters and tight colour-redshift relations.
    """
    space = FeatureSpace.fit(catalog, typical_noise(catalog))
    magnitudes, redshift = space.filled(space.magnitudes(catalog)), np.asarray(catalog.redshift)
    index = NeighborIndex.of(magnitudes, fit_metric(magnitudes, np.zeros(len(catalog.bands))))
    index.reach[:] = 1  # Q_NN is not wanted
    distances, rows, *_ = index.search_many(magnitudes, NEIGHBORS)
    alike = np.abs(redshift[rows] - redshift[:, None]) <= TWIN_REDSHIFT * (1 + redshift[:, None])
    chance = max(alike[:, -FAR_NEIGHBORS:].mean(), 1 / len(catalog))
    shell = np.digitize(distances / (distances[:, -1:] + 1e-12), CLOSENESS)
    shell[rows == np.arange(len(rows))[:, None]] = len(CLOSENESS)
    pairs, equal = (
        np.bincount(x, minlength=len(CLOSENESS) + 1) for x in (shell.ravel(), shell[alike])
    )
    # Each pair is counted from both of its ends.
    allowed = EXCESS * chance * pairs
    suspect = np.append((equal > allowed + 5 * np.sqrt(allowed + 1))[:-1], False)
    ours, ranks = np.nonzero(alike & suspect[shell])
    return np.column_stack([ours, rows[ours, ranks]])
