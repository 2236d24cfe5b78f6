"""Units of flux, as files spell them."""

from photoz.catalog.catalog import ZERO_POINT

NANOMAGGY = 10 ** (0.4 * (ZERO_POINT - 22.5))

_NANOJANSKYS = {
    **dict.fromkeys(("njy", "nanojansky"), 1.0),
    **dict.fromkeys(("ujy", "µjy", "microjy", "microjansky"), 1e3),
    **dict.fromkeys(("mjy", "millijansky"), 1e6),
    **dict.fromkeys(("jy", "jansky", "janskys"), 1e9),
    **dict.fromkeys(("nmgy", "nanomaggy", "nanomaggie", "nanomaggies"), NANOMAGGY),
    **dict.fromkeys(("mgy", "maggy", "maggies"), 1e9 * NANOMAGGY),
}


def nanojanskys(unit: str) -> float | None:
    """The size of a unit in nJy, or None if it is not one of flux density."""
    unit = unit.strip()
    if unit.lower() in _NANOJANSKYS and unit != "MJy":
        return _NANOJANSKYS[unit.lower()]
    if "Jy" not in unit and "Hz" not in unit:
        return None
    from astropy import units

    parsed = units.Unit(unit, parse_strict="silent")
    return float(parsed.to(units.nJy)) if parsed.is_equivalent(units.nJy) else None
