"""A catalogue as the atlas learns from it, and what its photometry says of its depth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from photoz.atlas.population import CLASSES, FROM_LABEL, GALAXY, STAR
from photoz.atlas.view import GOOD_SIGNAL, View
from photoz.catalog.catalog import UNKNOWN, Catalog
from photoz.core.errors import InputError
from photoz.core.sampling import weighted_rows
from photoz.filters.curves import Filter

_PER_ROW = ("redshift", "weights", "classes", "redshift_error")
COMPLETE = 0.05  # the `selection` of spectra that are a fair sample at each magnitude
ENOUGH = 100  # rows, to tell the shape of a distribution


@dataclass(frozen=True, eq=False)
class Sample:
    """Objects seen through some filters, with or without spectra.

    Attributes:
        filters: One for each column of the fluxes. Those that the atlas cannot use are ignored.
        flux: (rows, bands) in nJy; NaN if unobserved.
        error: The same shape; NaN if unknown. A flux of 0 with no error is a non-detection.
        redshift: (rows,) Known redshifts, or None. Rows with NaN are ignored, unless stars.
        weights: (rows,) How much each row counts, in any unit; or None for all alike.
        classes: (rows,) The atlas's GALAXY, QUASAR or STAR, to go with `redshift`; None means all
            galaxies. These are not the codes of `Catalog.labels`, which `Sample.of` translates.
        redshift_error: (rows,) The redshifts' errors in ln(1 + z), or None if they are exact.
        offset_error: The size to expect of each band's offset, in magnitudes. The prior has heavy
            tails, so that much larger ones are still found.
        grey_error: The same, for an offset that all bands share.
        selection: How far the ln prior of redshift and type may differ from a complete sample's.
            By default 0.6 with no spectra, and 1.5 with them. See also COMPLETE.
        importance: Against other samples' of the same size, in `fit_population`.
        credit: Whom to thank. A fitted atlas keeps it.
    """

    filters: Sequence[Filter]
    flux: np.ndarray
    error: np.ndarray
    redshift: np.ndarray | None = None
    weights: np.ndarray | None = None
    classes: np.ndarray | None = None
    redshift_error: np.ndarray | None = None
    offset_error: float = 0.03
    grey_error: float = 0.15
    selection: float | None = None
    importance: float = 1.0
    credit: str = ""

    def __post_init__(self) -> None:
        shape = (len(self.flux), len(self.filters))
        given = [each for name in _PER_ROW if (each := getattr(self, name)) is not None]
        if {np.shape(self.flux), np.shape(self.error)} != {shape} or any(
            np.shape(each) != shape[:1] for each in given
        ):
            raise InputError(
                f"A sample of {shape[0]} rows and {shape[1]} filters needs fluxes and errors of "
                f"shape {shape}, and one redshift, weight or class for each row."
            )
        if self.weights is not None and not ((self.weights >= 0) & (self.weights < np.inf)).all():
            raise InputError("A sample's weights must be finite, and 0 or more.")
        if self.classes is not None and not np.isin(self.classes, range(len(CLASSES))).all():
            raise InputError(f"A sample's classes must be 0, 1 or 2, for {', '.join(CLASSES)}.")

    @staticmethod
    def of(catalog: Catalog, **settings: Any) -> "Sample":
        """A catalogue as a sample, with its filters, redshifts, weights and classes.

        A row with no label is a star if its redshift is a star's, and else a galaxy.

        Args:
            catalog: The rows.
            **settings: Any of the attributes from `redshift_error` on.
        """
        classes = np.full(len(catalog), GALAXY)
        if catalog.stellar is not None:
            classes[catalog.stellar] = STAR
        if catalog.labels is not None:
            classes = np.where(catalog.labels == UNKNOWN, classes, FROM_LABEL[catalog.labels])
        photometry = catalog.filters, catalog.flux, catalog.flux_error
        return Sample(*photometry, catalog.redshift, catalog.weight, classes, **settings)

    def row_weights(self) -> np.ndarray:
        """The weights, given or not."""
        return np.ones(len(self.flux)) if self.weights is None else self.weights

    def row_classes(self) -> np.ndarray:
        """The classes, given or not."""
        return np.full(len(self.flux), GALAXY) if self.classes is None else self.classes.astype(int)

    def take(self, rows: np.ndarray) -> "Sample":
        """Some of the rows."""
        names = [name for name in ("flux", "error", *_PER_ROW) if getattr(self, name) is not None]
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def usable(self, bands: np.ndarray) -> "Sample":
        """The rows that can teach anything in these bands.

        Raises:
            InputError: If there are none.
        """
        flux = self.flux[:, bands]
        kept = (np.isfinite(flux).sum(axis=1) > 1) & (flux > 0).any(axis=1)
        kept &= self.row_weights() > 0
        if self.redshift is not None:
            kept &= ((self.redshift >= 0) & (self.redshift < np.inf)) | (self.row_classes() == STAR)
        if not kept.any():
            names = ", ".join(self.filters[n].band for n in bands)
            raise InputError(
                f"The atlas needs objects measured in two or more of its bands ({names})"
                f"{'' if self.redshift is None else ', with redshifts'}, and there are none."
            )
        return self.take(np.flatnonzero(kept))

    def thinned(self, most: int) -> "Sample":
        """A fair draw of at most so many rows, the same every time. Repeats become weights."""
        if len(self.flux) <= most:
            return self
        rows, counts = weighted_rows(self.row_weights(), most)
        return replace(self.take(rows), weights=counts)


def sized_up(view: View, sample: Sample) -> View:
    """A view with the depths, padding, reference band and pivot that a sample suggests.

    The likelihood is conditional on the flux in the reference band, so the best one is that in
    which the sample was selected: the well-measured band whose counts end most sharply.
    """
    columns = zip(sample.flux[:, view.bands].T, sample.error[:, view.bands].T, strict=True)
    depths, limits, padding, good, tails, middles = np.array([_band(*each) for each in columns]).T
    candidates = good >= 0.9 * good.max()
    reference = view.reference
    if not candidates[reference] or len(sample.flux) >= ENOUGH:
        reference = int(np.where(candidates, tails, np.inf).argmin())
    pivot = float(np.log(middles[reference])) if middles[reference] else view.pivot
    return replace(
        view, depths=depths, limits=limits, padding=padding, reference=reference, pivot=pivot
    )


def _band(flux: np.ndarray, error: np.ndarray) -> tuple[float, ...]:
    """A band's depth, limit and padding; its share of good fluxes; its faint tail; its median."""
    positive = (flux > 0) & (flux < np.inf)
    if not positive.any():
        return 0, 0, 0, 0, 1e30, 0
    faintest, faint, middle = np.quantile(flux[positive], [0.02, 0.25, 0.5])
    known = (error > 0) & (error < np.inf)
    if (known & (flux <= middle)).any():
        depth = np.median(error[known & (flux <= middle)])
    else:  # only a band with non-detections reaches down to its noise
        depth = faintest / (3 if (flux == 0).any() else 15)
    # Padded errors show as a pile of objects at the same, smallest, relative error.
    padding, relative = 0.0, error[known & positive] / flux[known & positive]
    if len(relative) >= ENOUGH:
        least, next_least = np.quantile(relative, [0.02, 0.1])
        padding = least if next_least < 1.1 * least < 0.13 else 0.0
    good = float(np.mean(flux > GOOD_SIGNAL * np.where(known, error, depth)))
    return depth, np.hypot(depth, faintest / 2), padding, good, faint / faintest, middle
