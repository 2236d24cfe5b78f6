"""Training galaxies as the target survey would have seen them.

Errors betray a galaxy's field, and so that field's redshifts. Each field therefore keeps its own
errors only as far as the target shares them; otherwise a galaxy takes those of a target galaxy
of its brightness (a donor), with noise added wherever the donor's are larger.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from photoz.catalog.catalog import Catalog, is_sentinel
from photoz.features.kdtree import build_tree, nearest
from photoz.features.space import FeatureSpace

MOST_DONORS = 10_000
DONOR_WINDOW = 0.01  # the share of the donors, on each side in brightness, to draw from
COMPARED_ROWS, VOTERS, CLEAR_EXCESS = 3000, 48, 2.5
MOST_FIELDS, SMALLEST_FIELD = 20, 100

# Ways in which any later target may be worse: the share of each among the degraded galaxies.
SHALLOWER, NO_ERRORS, SEVERAL_BANDS_LOST = 0.1, 0.04, 0.12
MOST_SHALLOWER = 20
FEATURE_LOST = 0.3  # the chance for each extra feature of a degraded galaxy, whatever else it lost


@dataclass(frozen=True, eq=False)
class Depths:
    """Draws observations of the training galaxies with the target's errors.

    Fluxes and errors are in nJy, and (galaxies, bands).

    Attributes:
        training: The galaxies as they were observed.
        noise: The error of each of their fluxes; the band's typical one where it is not known.
        donors: A sample of the target, in order of brightness.
        places: Where each training galaxy falls in that order.
        fields: The number of each training galaxy's field.
        swap_chance: (fields, donors): the chance that a galaxy of a field, once paired with a
            donor, takes that donor's errors.
        follows_target: Whether there is a target. If not, errors are swapped but no noise is added.
        detection_limit: For each band, the signal-to-noise below which the target reports no flux.
    """

    training: Catalog
    noise: np.ndarray
    donors: Catalog
    places: np.ndarray
    fields: np.ndarray
    swap_chance: np.ndarray
    follows_target: bool
    detection_limit: np.ndarray

    @classmethod
    def fit(
        cls,
        space: FeatureSpace,
        training: Catalog,
        own_noise: np.ndarray,
        target: Catalog | None,
        groups: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """Compare each training field's errors with the target's.

        Args:
            space: The features, which give brightness.
            training: The galaxies with spectra.
            own_noise: Their typical flux error in each band.
            target: A sample of the target, in the same bands. With None, the training galaxies swap
                errors among themselves.
            groups: The number of each training galaxy's field, from 0.
            rng: Chooses the donors.
        """
        donors = training if target is None else target
        limit = _detection_limit(donors)
        donors = donors[rng.permutation(len(donors))[:MOST_DONORS]]
        donors = replace(donors, flux_error=_with_depths(donors, space.noise))
        ours, theirs = (
            space.filled(space.magnitudes(catalog))[:, space.reference]
            for catalog in (training, donors)
        )
        donors, places = donors[np.argsort(theirs)], np.searchsorted(np.sort(theirs), ours)
        noise = np.where(np.isnan(training.flux_error), own_noise, training.flux_error)
        training = replace(training, flux_error=_with_depths(training, own_noise))
        fields = _largest_fields(groups)
        chance = np.ones((fields.max() + 1, len(donors)), np.float32)
        depths = cls(training, noise, donors, places, fields, chance, target is not None, limit)
        if target is not None:
            own_excess, donor_excess = _excess_errors(space, training, donors)
            for field in range(len(chance)):
                rows = rng.permutation(np.flatnonzero(fields == field))[:COMPARED_ROWS]
                paired = donor_excess[depths._draw_donors(rows, rng)]
                chance[field] = _share_unexplained(own_excess[rows], paired, donor_excess)
        return depths

    def observe(
        self,
        rows: np.ndarray,
        rng: np.random.Generator,
        *,
        degraded: float = 0.0,
        jitter: np.ndarray | None = None,
    ) -> Catalog:
        """One random observation of some training galaxies, at the target's depths.

        A flux whose own error s is raised to s' gains Gaussian noise of variance s'^2 - s^2.

        Args:
            rows: The galaxies, which may repeat.
            rng: Draws the donors and the noise.
            degraded: The share that are made shallower still, or lose bands or errors.
            jitter: For each row, further noise in units of its errors, which do not report it.

        Returns:
            A new catalogue, with a row for each of `rows`.
        """
        seen = self.training[rows]
        flux, error, noise = seen.flux, seen.flux_error, self.noise.take(rows, axis=0)
        donors = self._draw_donors(rows, rng)
        swapped = np.flatnonzero(
            rng.random(len(rows)) < self.swap_chance[self.fields[rows], donors]
        )
        error[swapped] = self.donors.flux_error[donors[swapped]]
        wanted = np.fmax(noise, error) if self.follows_target else noise.copy()
        self._degrade(np.flatnonzero(rng.random(len(rows)) < degraded), seen, wanted, rng)
        variance = wanted**2 - noise**2
        undetected = (flux == 0) & (variance == 0)
        if jitter is not None:
            variance += (jitter[:, None] * wanted) ** 2
        flux += np.sqrt(variance) * rng.standard_normal(flux.shape, np.float32)
        undetected |= (flux < self.detection_limit * wanted) & (variance > 0)
        flux[undetected] = 0
        error[undetected | np.isnan(flux)] = np.nan
        return seen

    def lose_bands(
        self, seen: Catalog, rows: np.ndarray, rng: np.random.Generator, share: float = 1.0
    ) -> None:
        """Make observed galaxies lack the bands and features that target galaxies like them do.

        Args:
            seen: What `observe` gave. It is changed in place.
            rows: The training galaxies that it is of.
            rng: Draws the donors.
            share: The share of the rows that this is done to.
        """
        lacking = np.isnan(np.column_stack([self.donors.flux, *self.donors.extra.values()]))
        if self.follows_target and lacking.any():
            at = np.flatnonzero(rng.random(len(rows)) < share)
            lost, bands = lacking[self._draw_donors(rows[at], rng)], len(seen.bands)
            _blank(seen, at, lost[:, :bands])
            for values, gone in zip(seen.extra.values(), lost.T[bands:], strict=True):
                values[at[gone]] = np.nan

    def _draw_donors(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each of some training galaxies, a random donor of about its brightness."""
        count = len(self.donors)
        width = min(count, max(40, round(2 * DONOR_WINDOW * count)))
        first = (self.places[rows] - width // 2).clip(0, count - width)
        return first + rng.integers(width, size=len(rows))

    def _degrade(
        self, at: np.ndarray, seen: Catalog, wanted: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Make the rows `at` of an observation worse, and raise the noise `wanted` to match."""
        bands, kind = len(seen.bands), rng.random(len(at))
        shallower, lossy = at[kind < SHALLOWER], at[kind > SHALLOWER + NO_ERRORS]
        factor = MOST_SHALLOWER ** rng.random((len(shallower), 1))
        sky = self.noise[rng.integers(len(self.noise), size=len(shallower))]
        sky = sky * factor * rng.lognormal(0, 0.4, sky.shape)
        wanted[shallower] = seen.flux_error[shallower] = np.hypot(wanted[shallower], sky)
        seen.flux_error[at[(kind >= SHALLOWER) & (kind <= SHALLOWER + NO_ERRORS)]] = np.nan
        # The bluest band goes twice as often: colours on one side only can hardly stand in for it.
        lost = np.eye(bands, dtype=bool)[rng.integers(bands + 1, size=len(lossy)) % bands]
        several = rng.random((len(lossy), 1)) < SEVERAL_BANDS_LOST
        _blank(seen, lossy, lost | (several & (rng.random(lost.shape) < 0.35)))
        for values in seen.extra.values():
            values[at[rng.random(len(at)) < FEATURE_LOST]] = np.nan


def _blank(seen: Catalog, rows: np.ndarray, lost: np.ndarray) -> None:
    """Drop the bands `lost`, except from a galaxy that would have none left."""
    if lost.any():
        lost = lost & ~(lost | np.isnan(seen.flux[rows])).all(axis=1, keepdims=True)
        for values in (seen.flux, seen.flux_error):
            values[rows] = np.where(lost, np.nan, values[rows])


def _with_depths(catalog: Catalog, noise: np.ndarray) -> np.ndarray:
    """The errors, with the band's depth where there is no detection, if the band has errors."""
    has_errors = np.isfinite(catalog.flux_error).any(axis=0)
    depthless = (is_sentinel(catalog) | np.isnan(catalog.flux)) & has_errors
    return np.where(depthless, noise, catalog.flux_error)


def _detection_limit(catalog: Catalog) -> np.ndarray:
    """Magnitude catalogues cannot hold a negative flux, and some cut at one sigma."""
    ratio = np.nan_to_num(catalog.flux / catalog.flux_error, nan=np.inf).min(axis=0)
    limit = np.where(is_sentinel(catalog).any(axis=0) & (ratio < 1.2), ratio, 0)
    return np.where((catalog.flux < 0).any(), -np.inf, limit).astype(np.float32)


def _largest_fields(groups: np.ndarray) -> np.ndarray:
    """Groups large enough to have their own depth measured; the rest are pooled."""
    sizes = np.bincount(groups)
    large = (sizes >= SMALLEST_FIELD) & (np.argsort(np.argsort(-sizes)) < MOST_FIELDS)
    return np.unique(np.where(large[groups], groups, -1), return_inverse=True)[1]


def _excess_errors(space: FeatureSpace, training: Catalog, donors: Catalog) -> list[np.ndarray]:
    """ln(error) less its trend with the band's magnitude in training, beside the brightness."""
    magnitudes = [space.filled(space.magnitudes(catalog)) for catalog in (training, donors)]
    logs = [np.log(catalog.flux_error / space.noise) for catalog in (training, donors)]
    for band in np.flatnonzero(np.isfinite(logs[0]).any(axis=0)):
        known = np.flatnonzero(np.isfinite(logs[0][:, band]))
        parts = np.array_split(known[magnitudes[0][known, band].argsort()], min(12, len(known)))
        trend = np.array([np.median([magnitudes[0][p, band], logs[0][p, band]], 1) for p in parts])
        for values, log in zip(magnitudes, logs, strict=True):
            log[:, band] -= np.interp(values[:, band], *trend.T)
    shared = np.isfinite(donors.flux).any(axis=0)
    # An unknown error lies far from every known one.
    return [
        np.column_stack([values[:, space.reference] / 8, np.nan_to_num(log[:, shared], nan=-10)])
        for values, log in zip(magnitudes, logs, strict=True)
    ]


def _share_unexplained(own: np.ndarray, paired: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """For each donor, the share of errors like its own that a field does not already have.

    All three arrays are rows of `_excess_errors`: of some of the field's galaxies, of as many
    donors of the same brightness, and of all the donors. If a donor's nearest neighbours among the
    first two are n of the field's and d of the target's, the share is 1 - n / d. It is 0 unless d
    is clearly the greater, as counting noise would otherwise add needless noise.
    """
    voters = min(VOTERS, len(own))
    _, rows = nearest(build_tree(np.vstack([own, paired])), donors, voters)
    ours = (rows < len(own)).sum(axis=1)
    theirs = np.maximum(voters - ours, 1)
    return np.where(theirs > CLEAR_EXCESS * ours, 1 - ours / theirs, 0)
