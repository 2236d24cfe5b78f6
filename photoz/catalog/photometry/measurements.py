"""The columns that may hold a band's light, each paired with its error."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from photoz.catalog.catalog import ZERO_POINT
from photoz.catalog.columns.names import Name, parse_name, parse_names
from photoz.catalog.formats.table import Column, Table
from photoz.core.errors import InputError

PLAUSIBLE_MAGNITUDES = (6, 38)
NANOMAGGY = 10 ** (0.4 * (ZERO_POINT - 22.5))

_LEADING_NUMBER = re.compile(r"\W*?(-?\d*\.?\d+([eE][-+]?\d+)?)")
_NANOJANSKYS = {
    **dict.fromkeys(("njy", "nanojansky"), 1.0),
    **dict.fromkeys(("ujy", "µjy", "μjy", "microjy", "microjansky"), 1e3),
    **dict.fromkeys(("mjy", "millijansky"), 1e6),
    **dict.fromkeys(("jy", "jansky", "janskys"), 1e9),
    **dict.fromkeys(("nmgy", "nanomaggy", "nanomaggie", "nanomaggies"), NANOMAGGY),
    **dict.fromkeys(("mgy", "maggy", "maggies"), 1e9 * NANOMAGGY),
}


@dataclass(frozen=True)
class Measurement:
    """A column of magnitudes or fluxes.

    Attributes:
        value: The column, as the file spells it.
        name: What its name says.
        error: The column of its errors, if it has one.
        is_inverse_variance: Whether that column holds inverse variances.
        is_flux: Whether it is a flux: by its name, its unit or, failing those, its values.
    """

    value: str
    name: Name
    error: str | None = None
    is_inverse_variance: bool = False
    is_flux: bool = False


def photometric_names(
    table: Table, bands: Collection[str], taken: Collection[str], vector_bands: Sequence[Sequence]
) -> dict[str, Name]:
    """What each column's name says, with each element of a vector as a column, `MAG[2]`.

    Args:
        table: The table.
        bands: Unusual words to take for bands.
        taken: Columns that have another role.
        vector_bands: Lists of bands. The first that is as long as a vector names its elements.
    """
    usable = [x for x in table.columns if not x.width and x.dtype.kind not in "bO"]
    names = parse_names((column.name for column in usable), bands)
    for column in usable:
        if name := names.get(column.name):
            unit = column.unit or name.unit
            quantity = name.quantity or ("flux" if nanojanskys(unit) else None)
            names[column.name] = replace(name, quantity=quantity, unit=unit)
    for column, name in band_vectors(table).items():
        order = next((order for order in vector_bands if len(order) == column.width), ())
        for index, band in enumerate(order):
            element = replace(name, words=(*name.words, band), band=band, unit=column.unit)
            names[f"{column.name}[{index}]"] = element
    return {column: name for column, name in names.items() if column not in taken}


def band_vectors(table: Table) -> dict[Column, Name]:
    """Columns with an element for each band. SExtractor's have one for each aperture."""
    names = {column: parse_name(column.name) for column in table.columns if column.width > 1}
    return {
        column: name
        for column, name in names.items()
        if name and name.quantity and not name.band and name.words != ("aper",)
    }


def pair_errors(names: Mapping[str, Name]) -> list[Measurement]:
    """Each column of values, with the error column that has the same words.

    Of several such errors it takes one that names its quantity, then one with the value's
    dereddening and unit, then one that is spelt as most errors are.

    Args:
        names: What each column's name says, from `photometric_names`.
    """
    errors = {column: name for column, name in names.items() if name.role != "value"}
    forms = Counter(name.form for name in errors.values() if name.band != "z")
    by_words: dict[frozenset, list[str]] = {}
    for column, name in errors.items():
        # On its own z_err is a redshift's, and r_e is a radius.
        if name.quantity or forms[name.form] > (name.form == "* e"):
            by_words.setdefault(frozenset(name.words), []).append(column)

    def paired(column: str, name: Name) -> Measurement:
        def merit(error: str) -> tuple:
            theirs = errors[error]
            alike = theirs.dereddened == name.dereddened, theirs.unit == name.unit
            same_case = sum(min(column.count(x), error.count(x)) for x in set(column))
            return bool(theirs.quantity), *alike, theirs.role, forms[theirs.form], same_case

        suited = [x for x in by_words.get(frozenset(name.words), ()) if _suits(errors[x], name)]
        suited = [x for x in suited if is_element(x) == is_element(column)]
        error = max(sorted(suited), key=merit, default=None)
        inverse = bool(error and errors[error].role == "ivar")
        return Measurement(column, name, error, inverse, name.quantity == "flux")

    return [paired(column, name) for column, name in names.items() if name.role == "value"]


def is_element(column: str) -> bool:
    """Whether a name is that of a vector's element, such as `MAG[2]`."""
    return column.endswith("]") and column[-2:-1].isdigit()


def _suits(error: Name, value: Name) -> bool:
    """Dust leaves the errors of magnitudes as they are, but not those of fluxes."""
    if value.quantity == "flux":
        return error.quantity != "mag" and error.dereddened == value.dereddened
    return error.quantity != "flux" and error.dereddened <= value.dereddened


def first_values(table: Table, column: str) -> np.ndarray:
    """A column's first rows, without empty cells and what may be markers: 0, 99, -99 and below.

    Text such as `<22.5` counts by the number that it starts with. So a column with faulty cells
    still gets its role, and is then refused by name, where it would otherwise be passed over.
    """
    try:
        values = table.numbers(table.head([column]), column)
    except InputError:
        cells = table.head([column])[column].astype(str).tolist()
        values = np.array([float(x[1]) for x in map(_LEADING_NUMBER.match, cells) if x])
    return values[np.isfinite(values) & (values > -90) & (values != 0) & (np.abs(values - 99) > 1)]


def holds_magnitudes(table: Table, column: str) -> bool | None:
    """Whether a column's first rows are like apparent magnitudes; None if they are all empty.

    They are if four fifths of them, markers aside, lie within PLAUSIBLE_MAGNITUDES. Fluxes span far
    more than that, whatever their unit.
    """
    values = first_values(table, column)
    if len(values) == 0:
        return None
    brightest, faintest = PLAUSIBLE_MAGNITUDES
    return bool(np.mean((values > brightest) & (values < faintest + 1)) > 0.8)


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
