"""A target must hold what the model was trained on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from photoz.catalog.catalog import Catalog, Origin
from photoz.core.errors import InputError
from photoz.filters.curves import Filter


@dataclass(frozen=True)
class Needs:
    """What a model needs of a target.

    Attributes:
        bands: Its bands, in its order.
        extra: Its further features' columns.
        kind: Its training set's kind of photometry; None if that did not say.
        dereddened: Whether its training set was dereddened; None if that did not say.
        filters: Its bands' filters. A model of format 1 has none.
    """

    bands: tuple[str, ...]
    extra: tuple[str, ...] = ()
    kind: str | None = None
    dereddened: bool | None = None
    filters: tuple[Filter, ...] = ()

    @classmethod
    def of(cls, training: Catalog) -> Self:
        """What a model that is trained on this catalogue will need."""
        origin = training.origin
        return cls(
            training.bands, tuple(training.extra), origin.kind, origin.dereddened, training.filters
        )


class TrainingNeeds(Needs):
    """What a training set needs of its target. That may be in other filters, as it can be moved."""


def check_match(origin: Origin, bands: tuple[str, ...], needs: Needs) -> None:
    """Raise InputError if photometry is unlike the model's, and the user has not allowed that.

    A kind or a state of dereddening that either side leaves unsaid is no difference.

    Args:
        origin: What is known of the target.
        bands: The bands that the target has columns for.
        needs: What the model needs.
    """
    missing = [band for band in needs.bands if band not in bands]
    if missing and ("missing-bands" not in origin.allowed or len(missing) == len(needs.bands)):
        raise InputError(
            f"{origin.name} has no column for band {', '.join(missing)}, which the model needs. "
            "Name the columns with --magnitudes or --fluxes, train on fewer bands, or give "
            "--allow=missing-bands to treat the band as unobserved."
        )
    if _differ(origin.kind, needs.kind) and "kind" not in origin.allowed:
        raise InputError(
            f"{origin.name} has {origin.kind} photometry, but the model was trained on "
            f"{needs.kind}, so colours differ. Use the same kind in both, or give --allow=kind."
        )
    if _differ(origin.dereddened, needs.dereddened) and "dereddening" not in origin.allowed:
        target, training = ("is", "was not") if origin.dereddened else ("is not", "was")
        raise InputError(
            f"{origin.name} {target} dereddened, but the training set {training}. Treat both "
            "alike with --extinction, or give --allow=dereddening."
        )
    theirs = {each.band: each for each in origin.filters if each.curve}
    other = [x for x in needs.filters if x.curve and theirs.get(x.band, x).curve != x.curve]
    if other and not isinstance(needs, TrainingNeeds) and "filters" not in origin.allowed:
        own, given = other[0], theirs[other[0].band]
        raise InputError(
            f"{origin.name} has band {own.band} in the filter {given.curve}, but the model is for "
            f"{own.curve}, so colours differ. Train with this catalogue as the target, and the "
            "filters of both named, to move the spectra into its filters; or give --allow=filters."
        )


def conform(catalog: Catalog, needs: Needs) -> Catalog:
    """The catalogue with the model's bands and extra features, in the model's order.

    A band that is missing, and is allowed to be, is unobserved in every row.

    Raises:
        InputError: If it lacks one of them, or its photometry is unlike the model's.
    """
    check_match(catalog.origin, catalog.bands, needs)
    if catalog.bands == tuple(needs.bands) and tuple(catalog.extra) == tuple(needs.extra):
        return catalog
    extra = {name.lower(): column for name, column in catalog.extra.items()}
    if missing := [name for name in needs.extra if name.lower() not in extra]:
        raise InputError(
            f"{catalog.origin.name} was read without {', '.join(missing)}, which the model uses "
            f"as a feature: read it with --extra={','.join(needs.extra)}."
        )
    return replace(
        catalog,
        bands=tuple(needs.bands),
        flux=_select(catalog.flux, catalog.bands, needs.bands),
        flux_error=_select(catalog.flux_error, catalog.bands, needs.bands),
        extra={name: extra[name.lower()] for name in needs.extra},
    )


def _differ(first: object, second: object) -> bool:
    return first is not None and second is not None and first != second


def _select(values: np.ndarray, bands: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    selected = np.full((len(values), len(wanted)), np.nan, np.float32)
    for index, band in enumerate(wanted):
        if band in bands:
            selected[:, index] = values[:, bands.index(band)]
    return selected
