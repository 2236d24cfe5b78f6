"""Which rows and bands of a training set are learnt from."""

from dataclasses import replace

import numpy as np

from photoz.catalog.catalog import CLASSES, GALAXY, STAR, UNKNOWN, Catalog, has_measurement
from photoz.catalog.needs import Needs, conform
from photoz.core.errors import InputError, flag
from photoz.core.progress import log
from photoz.core.quantity import REDSHIFT, Quantity

FEWEST_GALAXIES = 100
FEWEST_DETECTIONS = 20
FEWEST_OF_A_CLASS = 10
FEWEST_ALIKE = 20  # so many spectra cannot share one redshift by chance
LARGEST_VALUE, FINEST_SPREAD = 1e30, 3e-4  # what the float32 columns of a PDF file can hold


def usable_rows(catalog: Catalog, fewest: int, **needs: np.ndarray) -> np.ndarray:
    """A mask of the rows with a measured band, a positive weight and whatever else is needed.

    Raises:
        InputError: If they are fewer than `fewest`, saying what the others lack.
    """
    needs = {"measured band": has_measurement(catalog)} | needs
    if catalog.weight is not None:
        needs["positive weight"] = catalog.weight > 0
    usable: np.ndarray = np.all(list(needs.values()), axis=0)
    faults = [f"{(~met).sum():,} with no {need}" for need, met in needs.items() if not met.all()]
    left_out = f", leaving out {', '.join(faults)}" if faults else ""
    summary = f"{catalog.origin.name} has {usable.sum():,} usable galaxies{left_out}."
    if usable.sum() < fewest:
        raise InputError(f"{summary} {fewest} are needed: give more, or loosen any --cut.")
    if faults:
        log.info("%s", summary)
    return usable


def observed_bands(catalog: Catalog) -> Catalog:
    """The catalogue without the bands in which next to nothing was detected."""
    detected = (catalog.flux > 0).sum(axis=0) >= min(FEWEST_DETECTIONS, len(catalog) / 5)
    bands = tuple(band for band, kept in zip(catalog.bands, detected, strict=True) if kept)
    lost = ", ".join(band for band in catalog.bands if band not in bands)
    if len(bands) < 2:
        raise InputError(
            f"{catalog.origin.name} has next to no detection in {lost}, which leaves fewer than "
            "two bands: give a catalogue with more."
        )
    if lost:
        log.warning("%s has next to no detection in %s: left out.", catalog.origin.name, lost)
    for name, values in catalog.extra.items():
        if not np.isfinite(values).any():
            raise InputError(f"{catalog.origin.name} has no value in {name}: drop it from --extra.")
    return conform(catalog, replace(Needs.of(catalog), bands=bands))


def known_values(catalog: Catalog, fewest: int) -> tuple[np.ndarray, Quantity]:
    """A mask of the galaxies whose redshift, or other quantity, is known; and that quantity.

    Raises:
        InputError: If they are fewer than `fewest`, or their values cannot be learnt.
    """
    name, column = catalog.origin.name, catalog.origin.quantity
    values = catalog.values if column else catalog.redshift
    if values is None:
        raise InputError(
            f"{name} has no redshifts to train on: name their column with --redshift, or their "
            "file with --spectra. If there are no spectra, give it as --target instead."
        )
    known = np.isfinite(values) & (True if catalog.labels is None else catalog.labels != STAR)
    need = column or "galaxy redshift (missing, negative or stellar)"
    usable = usable_rows(catalog, fewest, **{need: known})
    values = values[usable]
    if len(values) >= FEWEST_ALIKE and not np.ptp(values):
        raise InputError(
            f"Every galaxy of {name} has the same {column or 'redshift'}, so nothing can be learnt "
            f"of it: name the right column with {flag('quantity' if column else 'redshift')}."
        )
    if not column:
        return usable, REDSHIFT
    size = np.quantile(np.abs(values), 0.999)
    if not 1 / LARGEST_VALUE < size < LARGEST_VALUE or values.std() < FINEST_SPREAD * size:
        raise InputError(
            f"{column} of {name} is about {size:.3g}, give or take {values.std():.3g}, which "
            "single precision cannot hold: learn its logarithm, or subtract a constant."
        )
    return usable, Quantity.fit(column, values)


def labelled_objects(catalog: Catalog) -> Catalog | None:
    """The objects whose class is known, or None if the catalogue has no classes to learn.

    A spectrum at zero redshift is a star's. With no column of classes, the other spectra count as
    galaxies.
    """
    if catalog.labels is None and (catalog.stellar is None or catalog.redshift is None):
        return None
    labels = np.full(len(catalog), UNKNOWN, np.int8) if catalog.labels is None else catalog.labels
    if catalog.stellar is not None:
        labels = np.where((labels == UNKNOWN) & catalog.stellar, STAR, labels)
    if catalog.labels is None:
        labels = np.where(np.isfinite(np.asarray(catalog.redshift)), GALAXY, labels)
    counts = np.bincount(labels[labels != UNKNOWN], minlength=len(CLASSES))
    if (counts >= FEWEST_OF_A_CLASS).sum() < 2 or counts.sum() < FEWEST_GALAXIES:
        if catalog.labels is None:
            return None
        found = ", ".join(f"{count:,} {name}" for name, count in zip(CLASSES, counts, strict=True))
        raise InputError(
            f"{catalog.origin.name} has {found}. To learn classes, give {FEWEST_GALAXIES} objects "
            f"with {FEWEST_OF_A_CLASS} each of two classes, or leave out --class."
        )
    labelled = replace(catalog, labels=labels.astype(np.int8))[labels != UNKNOWN]
    return labelled[usable_rows(labelled, FEWEST_GALAXIES)]
