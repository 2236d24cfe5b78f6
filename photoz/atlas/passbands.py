"""Filters that a user names with no catalogue to go by: to simulate in, or for the rest frame."""

from collections.abc import Sequence

from photoz.atlas.view import unusable
from photoz.core.errors import InputError
from photoz.filters.curves import Filter
from photoz.filters.instruments import instruments_called
from photoz.filters.resolve import resolve_filters

VARIANTS = {"r2", "i1", "i2", "ustar"}  # second filters for one band, taken only if named


def named_filters(asked: str, bands: Sequence[str] = ()) -> tuple[Filter, ...]:
    """The filters of a value of `--filters`, from blue to red.

    Args:
        asked: Instruments and `band=...` items, parted by commas.
        bands: The bands that are wanted. By default, all that the atlas can use.

    Raises:
        InputError: If a filter is unknown, or a band has none that the atlas can use.
    """
    filters = resolve_filters(asked, list(dict.fromkeys(map(str.lower, bands or _bands_of(asked)))))
    for band, reason in unusable(filters).items():
        raise InputError(
            f"The atlas cannot give band {band}, as {reason}: check --filters and --bands."
        )
    if not filters:
        raise InputError(f"--filters is {asked!r}: name an instrument, such as sdss.")
    return tuple(sorted(filters, key=lambda each: each.wavelength or 0))


def _bands_of(asked: str) -> list[str]:
    """Every band that a value of `--filters` gives, so named that the same value reads it back.

    Where two instruments spell a band alike, the second's takes its name too, as vista_y does.
    """
    items = [item.partition("=") for item in asked.split(",")]
    own = [name.strip().lower() for name, equals, _ in items if equals]
    named = [x for name, equals, _ in items if not equals for x in instruments_called(name.strip())]
    bands: list[str] = []
    spelt: set[str] = set()
    for instrument in {each.name: each for each in named}.values():
        skipped = VARIANTS | unusable(instrument.filters).keys()
        for band in (each.band for each in instrument.filters if each.band not in skipped):
            bands.append(f"{instrument.name}_{band}" if band in spelt else band)
        spelt |= instrument.spellings.keys()
    return list(dict.fromkeys([*bands, *own]))
