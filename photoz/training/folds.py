"""Which galaxies are held out together."""

import numpy as np

from photoz.catalog.catalog import Catalog
from photoz.features.neighbors import NeighborIndex
from photoz.training.repeats import connected, first_repeat, same_id, same_photometry, unit_vectors

FIELD_CELL = np.radians(0.7)  # occupied cells of the sky that touch belong to one field
DOMINANT_SHARE, PATCHES = 0.8, 5
# A galaxy is covered if this share of its nearest neighbours lie in other folds.
COVERING_NEIGHBORS, LEAST_COVER = 48, 0.35
LEAST_COVERED_SHARE = 0.2  # with fewer covered galaxies, the groups say too little to be used


def find_groups(catalog: Catalog) -> np.ndarray:
    """The number of each galaxy's group, from 0.

    The groups are those that the user named. Failing that they are the fields on the sky, with a
    dominant one cut into strips. With no positions either, all galaxies are in group 0.
    """
    if catalog.group is not None:
        return np.unique(catalog.group, return_inverse=True)[1]
    if catalog.position is None:
        return np.zeros(len(catalog), int)
    points = unit_vectors(np.nan_to_num(catalog.position))
    fields = _fields(points)
    largest = fields == np.bincount(fields).argmax()
    if largest.mean() > DOMINANT_SHARE:
        # With one field there is no other to check against: strips of it are the next best thing.
        along = points[largest, points[largest].std(axis=0).argmax()]
        edges = np.quantile(along, np.arange(1, PATCHES) / PATCHES)
        fields[largest] = fields.max() + 1 + np.searchsorted(edges, along)
    return np.unique(fields, return_inverse=True)[1]


def assign_folds(
    catalog: Catalog, groups: np.ndarray, index: NeighborIndex, folds: int, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Divide the training galaxies into up to `folds` folds of like size.

    Repeats of one galaxy share a fold. So does a group, such as a field, as far as other folds
    have galaxies like its own: there, holding it out tests what a new field will meet. Where a
    group is alone in the photometry, as a deep field is at the faint end, holding it out would test
    an extrapolation that the final model never makes. Those galaxies get folds at random.

    Args:
        catalog: The training galaxies.
        groups: Each one's group, from `find_groups`.
        index: Their magnitudes, to find neighbours in.
        folds: The number of folds wanted.
        rng: Breaks ties.

    Returns:
        Each galaxy's fold, counted from 0, and whether groups are held out.
    """
    first = first_repeat(same_photometry(catalog), same_id(catalog, groups))
    at_random = _deal(first, folds, rng)
    if not np.ptp(groups[first]):
        return at_random, False
    by_group = _deal(groups[first], folds, rng)
    neighbors = index.search_many(index.magnitudes, COVERING_NEIGHBORS).rows
    covered = (by_group[neighbors] != by_group[:, None]).mean(axis=1)[first] >= LEAST_COVER
    if covered.mean() < LEAST_COVERED_SHARE:
        return at_random, False
    # Only the groups' own folds are used, unless too much would then be held out at once.
    spare = at_random if covered.mean() < 0.9 else at_random % (by_group.max() + 1)
    return np.unique(np.where(covered, by_group, spare), return_inverse=True)[1], True


def _deal(units: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row, the same for all the rows of a unit."""
    units = np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(units)
    order = np.lexsort([rng.random(len(sizes)), -sizes])
    fold, filled = np.empty(len(sizes), int), np.zeros(folds)
    # The large units go one by one to the emptiest fold, and the many small ones are dealt out.
    fold[order] = np.arange(len(order)) % folds
    for unit in order[:1000]:
        fold[unit] = filled.argmin()
        filled[fold[unit]] += sizes[unit]
    return fold[units]


def _fields(points: np.ndarray) -> np.ndarray:
    """A label for each unit vector, (galaxies, 3), shared by all whose cells form one patch."""
    from scipy.spatial import KDTree

    cells, cell = np.unique(np.floor(points / FIELD_CELL), axis=0, return_inverse=True)
    touching = KDTree(cells).query_pairs(1.8, output_type="ndarray")
    return connected(touching, len(cells))[cell.ravel()]
