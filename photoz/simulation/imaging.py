"""The bands of a simulated survey, and how deep it goes in each."""

from typing import NamedTuple

import numpy as np

from photoz.atlas.passbands import named_filters
from photoz.core.errors import InputError
from photoz.filters.curves import Filter
from photoz.interface.options import SimulateOptions

USUAL_FILTERS = "decam,2mass"
USUAL_BANDS = {5: "g r i z y", 9: "u g r i z y j h ks"}
I_BAND = 7800.0  # Å

# A depth is the magnitude at which the signal-to-noise ratio is 10. DECam's grizY are those of
# DES DR2 (Abbott et al. 2021), and its companions in the infrared are made to match them.
BAND_DEPTHS = {
    "decam2014-u": 23.8, "decamDR1-g": 24.7, "decamDR1-r": 24.4, "decamDR1-i": 23.8,
    "decamDR1-z": 23.1, "decamDR1-Y": 21.7, "twomass-J": 22.0, "twomass-H": 21.6,
    "twomass-Ks": 21.4,
}  # fmt: skip
# The rest are round figures for all of an instrument's bands, and stand for no one survey.
INSTRUMENT_DEPTHS = {
    "sdss": 21.0, "panstarrs": 22.0, "bass": 23.0, "hsc": 25.0, "suprimecam": 25.0, "lsst": 25.5,
    "roman": 26.0, "hst": 26.5, "jwst": 27.5, "vista": 22.0, "ukidss": 22.0, "galex": 22.0,
    "wise": 20.0,
}  # fmt: skip
USUAL_DEPTH = 24.0


class Imaging(NamedTuple):
    """What a simulated survey observes.

    Attributes:
        filters: Its bands, from blue to red.
        depths: The magnitude in each at which the signal-to-noise ratio is 10.
        selected: The index of the band nearest to i, in which galaxies and spectra are chosen.
    """

    filters: tuple[Filter, ...]
    depths: np.ndarray
    selected: int


def plan_imaging(options: SimulateOptions) -> Imaging:
    """The survey that `--filters`, `--bands` and `--depth` describe.

    Raises:
        InputError: If a filter is unknown, or a band has none that the atlas can use.
    """
    bands = options.bands or (() if options.filters else 5)
    names = USUAL_BANDS[bands].split() if isinstance(bands, int) else bands
    if not options.filters and not set(map(str.lower, names)) <= set(USUAL_BANDS[9].split()):
        raise InputError(
            f"--bands is {','.join(names)}: give 5, 9, or some of {USUAL_BANDS[9]}; or --filters."
        )
    filters = named_filters(options.filters or USUAL_FILTERS, names)
    depths = np.array([_depth(each) for each in filters])
    selected = int(np.argmin([abs(np.log((x.wavelength or 1) / I_BAND)) for x in filters]))
    shift = 0 if options.depth is None else options.depth - depths[selected]
    return Imaging(filters, depths + shift, selected)


def _depth(band: Filter) -> float:
    usual = INSTRUMENT_DEPTHS.get(band.instrument or "", USUAL_DEPTH)
    return BAND_DEPTHS.get(band.curve or "", usual)
