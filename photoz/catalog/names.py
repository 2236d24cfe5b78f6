"""One rule that takes a photometric column's name apart, whatever the survey or letter case."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

# Rough central wavelengths in nm, used only to put bands in order.
_WAVELENGTHS = {
    "fuv": 153, "nuv": 231, "u": 360, "b": 440, "g": 480, "v": 550, "r": 630, "vis": 720,
    "i": 770, "i1": 770, "i2": 770, "z": 900, "y": 1000, "j": 1250, "h": 1650, "ks": 2150,
    "k": 2200, "w1": 3400, "ch1": 3600, "ch2": 4500, "w2": 4600, "ch3": 5800, "ch4": 8000,
    "w3": 12000, "w4": 22000,
}  # fmt: skip
# Filters named for their wavelength: F814W, J0378, NB816, IA427, H158.
_NUMBERED = re.compile(r"(?:f|j|nb|n|ia|ib|r|z|y|h|k|w)(\d{3,4})(?:w|m|n|lp)?")

# These words are found even when run together with others, as in gKronMagErr.
_KEYWORDS = re.compile(
    r"(image(?!rr)|magnif|magnitude|mag|flux|error|err|ivar|sigma|dereddened|dered|corrected|extinction)"
)
_QUANTITIES = {"mag": "mag", "magnitude": "mag", "flux": "flux"}
_LETTERS = {"m": "mag", "f": "flux"}
_ERRORS = {"err", "error", "e", "d", "sig", "sigma", "unc", "uncertainty"}
_DEREDDENED = {"dered", "dereddened", "corrected", "extcorr", "unred"}
_IDLE = {"lsst", "obs", "ab"}  # RAIL calls every survey's magnitudes mag_g_lsst
_NOT_PHOTOMETRY = re.compile(
    r"lim|flag|depth|frac|snr|isnull|apcorr|^(abs|absolute|rest|min|max|std|npt|zp|zero|inst|asinh)$"
)
# Kinds that can stand with no word for the quantity, as in g_auto.
_APERTURES = {"auto", "iso", "isocor", "aper", "petro", "kron", "psf", "model", "cmodel", "total"}
# These tell sets of columns apart, but say nothing of how the light was measured.
_INSTRUMENTS = {"des", "decam", "sdss", "hsc", "ps1", "cfht", "vista", "euclid", "roman", "forced"}


@dataclass(frozen=True)
class Name:
    """`SOF_CM_MAG_ERR_G` is band g, kind sof_cm, quantity mag, role error."""

    band: str | None
    kind: str
    quantity: str | None  # mag, flux, or None where the name does not say
    role: str  # value, error or ivar
    dereddened: bool


def parse_name(name: str, bands: Collection[str] = ()) -> Name | None:
    """What a name says, or None if it is not photometry. `bands` adds to the usual ones."""
    words = _words(name, bands)
    found = [word for word in words if word in bands or _is_band(word)]
    if len(found) > 1:  # a colour
        return None
    band = found[0] if found else None
    words = [word for word in words if word != band and word not in _IDLE]
    spellings = _QUANTITIES if _QUANTITIES.keys() & words else _LETTERS
    quantities = [word for word in words if word in spellings]
    quantity = spellings[quantities[-1]] if quantities else None  # g_psfflux_mag is a magnitude
    errors = [word for word in words if word in _ERRORS]
    kind = [word for word in words if word not in {*quantities, *errors, *_DEREDDENED, "ivar"}]
    if any(map(_NOT_PHOTOMETRY.search, kind)):
        return None
    if not quantity and kind and kind[0] not in _APERTURES | _INSTRUMENTS:
        return None
    role = "ivar" if "ivar" in words else "error" if errors else "value"
    return Name(band, "_".join(kind), quantity, role, not _DEREDDENED.isdisjoint(words))


def method_of(kind: str) -> str:
    """A kind as training sets and targets are compared: HSC_cModel and cmodel are the same."""
    return "".join(word for word in plain(kind).split("_") if word not in _INSTRUMENTS)


def unusual_bands(names: Iterable[str]) -> set[str]:
    """Words such as blue in mag_blue and magerr_blue, where they outnumber the usual bands."""
    values: dict[str, str] = {}
    errors: dict[str, str] = {}
    for name in names:
        words = _split(name)
        others = [word for word in words if not _KEYWORDS.fullmatch(word)]
        if len(others) == 1 and _QUANTITIES.keys() & words:
            (values if len(words) == 2 else errors)[others[0]] = name
    paired = values.keys() & errors.keys()
    usual = {word for word in paired if any(map(_is_band, _words(values[word], ())))}
    return paired - usual if 2 * len(usual) < len(paired) and not paired & _APERTURES else set()


def plain(name: str) -> str:
    """A name in lower case, with one underscore between its words and no unit in brackets."""
    name = re.sub(r"\s*[(\[][a-z][^)\]]*[)\]]\s*$", "", name.lower())
    return re.sub(r"[^a-z0-9]+", "_", name).strip("_")


def _is_band(word: str) -> bool:
    return word in _WAVELENGTHS or bool(_NUMBERED.fullmatch(word))


def blue_to_red(bands: Iterable[str]) -> tuple[str, ...]:
    """Bands in order of wavelength; unknown ones come last, by name."""
    return tuple(sorted(bands, key=lambda band: (_wavelength(band), band)))


def _wavelength(band: str) -> float:
    if not (numbered := _NUMBERED.fullmatch(band)):
        return _WAVELENGTHS.get(band, float("inf"))
    number = int(numbered[1])
    return number * 10 if number < 220 else number  # F160W is at 1600 nm


def _split(name: str) -> list[str]:
    return [word for word in _KEYWORDS.sub(r"_\1_", plain(name)).split("_") if word]


def _words(name: str, bands: Collection[str]) -> list[str]:
    words = _split(name)
    for band in bands:  # a band that the user names may have several words, as hsc_g has
        parts = band.split("_")
        for start in range(len(words) if len(parts) > 1 else 0):
            if words[start : start + len(parts)] == parts:
                words[start : start + len(parts)] = [band]
    words = [part for word in words for part in (word if word in ("dm", "em", "df") else [word])]
    if not words or any(word in bands or _is_band(word) for word in words):
        return words
    # The band may be run into the first word: eg, or gkron and ksaper before a quantity.
    first, rest = words[0], words[1:]
    if first[0] in "ed" and (first[1:] in bands or _is_band(first[1:])):
        return [first[0], first[1:], *rest]
    if first not in _APERTURES and not _KEYWORDS.fullmatch(first) and {"mag", "flux"} & set(rest):
        for band in ("ks", *"ugrizyjhk"):
            if first.startswith(band):
                return [band, first.removeprefix(band), *rest]
    return words
