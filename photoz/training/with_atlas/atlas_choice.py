"""Whether the atlas applies to a catalogue, and through which filters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from photoz.atlas.learning.diagnosis import diagnose, rank_filters
from photoz.atlas.learning.samples import Sample
from photoz.atlas.population import Atlas, load_atlas, shipped_atlas
from photoz.atlas.view import unusable
from photoz.catalog.catalog import Catalog
from photoz.catalog.source import Source, open_catalog
from photoz.core.errors import InputError, flag
from photoz.core.progress import log
from photoz.filters.curves import Filter
from photoz.filters.instruments import likely_instruments
from photoz.filters.resolve import resolve_filters
from photoz.interface.options import NO_ATLAS, NO_COLUMN, ReadOptions, TrainOptions

FEWEST_BANDS = 2
FEWEST_TO_GUESS = 20  # spectra, from which to tell one instrument from another


def chosen_atlas(settings: TrainOptions) -> Atlas | None:
    """The atlas that the settings ask for. Raises InputError if its file cannot be read."""
    if settings.atlas == NO_ATLAS:
        return None
    return load_atlas(settings.atlas) if settings.atlas else shipped_atlas()


def open_photometry(target: Any, options: ReadOptions) -> Source:
    """Open a target that the atlas alone is to predict. Any redshifts in it are left unread.

    Raises:
        InputError: If it cannot be read, an option needs spectra, or its filters are not known.
    """
    for name in {"quantity", "class_", "extra", "spectra"} & options.changed().keys():
        raise InputError(f"{flag(name)} needs a training set to learn from: name one.")
    source = open_catalog(target, replace(options, redshift=NO_COLUMN, prefix=""))
    filters = source.origin.filters
    if not is_usable(filters) or (not options.filters and len(_guessable(filters)) > 1):
        raise unknown_filters(source.origin.name, filters)
    return source


def unknown_filters(name: str, filters: Sequence[Filter]) -> InputError:
    """The error that asks for a catalogue's filters, and lists the likely ones."""
    bands = list(unusable(filters)) or [each.band for each in filters]
    likely = likely_instruments(bands)
    advice = (
        f"Give --filters={likely[0]}, or whichever is right of {', '.join(likely)}"
        if likely
        else f"Name each one's filter or a file of its curve, as in --filters={bands[0]}=hsc.g"
    )
    return InputError(
        f"With few spectra or none, redshifts come from the atlas, which needs to know the filters "
        f"of {', '.join(bands)} in {name}. {advice}. `photoz filters` lists all that are known."
    )


def is_usable(filters: Sequence[Filter]) -> bool:
    """Whether the atlas can use enough of these bands to see a colour."""
    return len(filters) - len(unusable(filters)) >= FEWEST_BANDS


def mostly_known(filters: Sequence[Filter]) -> bool:
    """Whether the atlas can use these bands, and no more of them only wait to be named."""
    return is_usable(filters) and len(_guessable(filters)) <= len(filters) - len(unusable(filters))


def guess_filters(atlas: Atlas, spectra: Sample) -> tuple[Filter, ...]:
    """The sample's filters, with those that have no curve taken from the instruments that fit best.

    Each round settles the bands of the instruments that have the most of those that are left.
    """
    filters = tuple(spectra.filters)
    while (
        len(bands := _guessable(filters)) >= FEWEST_BANDS and len(spectra.flux) >= FEWEST_TO_GUESS
    ):
        found = {
            name: {each.band: each for each in resolve_filters(name, bands) if each.curve}
            for name in likely_instruments(bands)
        }
        first = next(iter(found.values())).keys()
        names = [name for name, own in found.items() if own.keys() == first]
        candidates = [tuple(found[name].get(x.band, x) for x in filters) for name in names]
        if not is_usable(candidates[0]):
            break
        best = rank_filters(atlas, spectra, candidates)[0][0] if names[1:] else 0
        filters = candidates[best]
        log.info(
            "No filters are named for %s. Of %s, the spectra fit %s best. --filters names them.",
            *(", ".join(first), ", ".join(names), names[best]),
        )
    return filters


def misfit(atlas: Atlas, catalog: Catalog, sample: Sample) -> str | None:
    """Why a catalogue's photometry cannot be of real objects, unless the user has accepted that."""
    if "misfit" in catalog.origin.allowed or not (findings := diagnose(atlas, sample)):
        return None
    return f"{catalog.origin.name} does not fit the atlas. {' '.join(x.message for x in findings)}"


def _guessable(filters: Sequence[Filter]) -> list[str]:
    """The bands with no curve that some known instrument has."""
    return [each.band for each in filters if not each.curve and likely_instruments([each.band])]
