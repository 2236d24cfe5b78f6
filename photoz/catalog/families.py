"""Grouping columns into sets of one kind of photometry, and choosing among the sets."""

from dataclasses import dataclass, replace

import numpy as np

from photoz.catalog.formats.table import Column, Table
from photoz.catalog.names import APERTURES, Name, blue_to_red, parse_name, plain
from photoz.catalog.options import ReadOptions
from photoz.catalog.surveys import Survey
from photoz.catalog.units import nanojanskys
from photoz.errors import InputError

NAME_THEM = "name the columns with --bands and --magnitudes (or --fluxes) and --errors"


@dataclass(frozen=True)
class Family:
    """Columns, by band, of one kind and quantity, all dereddened or all not."""

    kind: str
    is_flux: bool
    dereddened: bool  # by their names
    values: dict[str, str]
    errors: dict[str, str]
    inverse_variance: bool = False

    @property
    def example(self) -> str:
        return self.values[blue_to_red(self.values)[0]]


def has_photometry(table: Table) -> bool:
    names = [(parse_name(column.name), column.width) for column in table.columns]
    bands = {name.band for name, _ in names if name and name.band}
    return len(bands) > 1 or any(name and name.quantity and width for name, width in names)


def find_families(
    table: Table, options: ReadOptions, survey: Survey, wanted: tuple[str, ...]
) -> list[Family]:
    """Every set of two or more bands. `wanted` may hold bands that are not among the usual."""
    named = _named_columns(table, options, survey, wanted)
    families = _group(table, named) or _group(table, _unusual_bands(named))
    if families:
        return families
    vectors = [c for c in table.columns if c.width > 1 and _is_vector_photometry(c)]
    if vectors := [column for column in vectors if "aper" not in column.name.lower()]:
        raise InputError(
            f"{table.name}: {vectors[0].name} holds {vectors[0].width} values a row. Name all "
            "their bands, in order, with --bands, such as --bands u,g,r,i,z."
        )
    single = [column for column, name in named if name.quantity and name.role == "value"]
    found = f"only one band ({single[0]})" if single else "no magnitudes or fluxes that we know"
    raise InputError(
        f"{table.name} has {found}, and a redshift needs two or more bands. If it has them, "
        f"{NAME_THEM}. {table.listing()}"
    )


def named_family(table: Table, options: ReadOptions, bands: tuple[str, ...]) -> Family:
    """The columns that the user lists, or gives a pattern for."""

    def columns(given: tuple[str, ...]) -> dict[str, str]:
        if len(given) == 1 and "{band}" in given[0].lower():
            given = tuple(fill_pattern(given[0], band) for band in bands)
        if given and len(given) != len(bands) or not bands:
            raise InputError(
                f"{len(bands)} bands but the columns {', '.join(given) or '{band}'}: "
                "give --bands, with one column for each band in the same order."
            )
        return dict(zip(bands, map(table.scalar, given), strict=False))

    values = columns(options.magnitudes or options.fluxes)
    names = [parse_name(column, bands) for column in values.values()]
    kinds = {name.kind if name and name.band else "" for name in names}
    return Family(
        kind=options.kind or (kinds.pop() if len(kinds) == 1 else ""),
        is_flux=bool(options.fluxes),
        dereddened=all(name and name.dereddened for name in names),
        values=values,
        errors=columns(options.errors or options.inverse_variances),
        inverse_variance=bool(options.inverse_variances),
    )


def fill_pattern(pattern: str, band: str) -> str:
    return pattern.replace("{band}", band).replace("{BAND}", band.upper())


def choose_kind(
    table: Table, families: list[Family], asked: str | None, preferred: list[str]
) -> list[Family]:
    """The families of the kind asked for, else the first preferred one, else the only one."""
    kinds = {family.kind: family.example for family in families}
    with_errors = {family.kind for family in families if family.errors}
    if asked is not None:
        chosen = [kind for kind in kinds if _same_kind(kind or "plain", asked)]
    else:
        chosen = [kind for best in preferred for kind in kinds if _same_kind(kind, best)][:1]
        chosen = chosen or list(with_errors or kinds)
    if len(chosen) != 1:
        listed = ", ".join(f"{kind or 'plain'} ({kinds[kind]})" for kind in sorted(kinds)[:20])
        fault = f"no {asked} photometry" if asked else "several kinds of photometry"
        raise InputError(f"{table.name} has {fault}. Choose with --kind from: {listed}.")
    return [family for family in families if family.kind == chosen[0]]


def _same_kind(first: str, second: str) -> bool:
    return plain(first).replace("_", "") == plain(second).replace("_", "")


def _is_vector_photometry(column: Column) -> bool:
    name = parse_name(column.name)
    return bool(name and name.quantity and not name.band)


def _named_columns(
    table: Table, options: ReadOptions, survey: Survey, wanted: tuple[str, ...]
) -> list[tuple[str, Name]]:
    taken = (options.redshift, options.id, options.weight, options.group, *options.position)
    taken_columns = {table.find(name).name for name in taken if name and table.has(name)}
    named: list[tuple[str, Name]] = []
    for column in table.columns:
        name = parse_name(column.name, wanted)
        if not name or column.name in taken_columns or column.dtype.kind in "bO":
            continue
        name = replace(name, kind=name.kind or survey.unnamed_kind)
        if not name.quantity and nanojanskys(column.unit):
            name = replace(name, quantity="flux")
        if not column.width:
            named.append((column.name, name))
        elif not name.band and name.quantity:
            bands = options.bands if len(options.bands) == column.width else survey.vector_bands
            for index, band in enumerate(bands if len(bands) == column.width else ()):
                named.append((f"{column.name}[{index}]", replace(name, band=band)))
    return named


def _unusual_bands(named: list[tuple[str, Name]]) -> list[tuple[str, Name]]:
    """In mag_blue and magerr_blue the other word is a band, unless it is an aperture's name."""
    kinds = {name.kind for _, name in named if name.role != "value" and name.quantity}
    if any(kind.split("_")[0] in APERTURES for kind in kinds):
        return []
    return [
        (column, replace(name, band=name.kind, kind=""))
        for column, name in named
        if not name.band and name.kind in kinds and name.kind.isalnum()
    ]


def _group(table: Table, named: list[tuple[str, Name]]) -> list[Family]:
    groups: dict[Name, dict[str, list[str]]] = {}
    for column, name in named:
        if name.band:
            groups.setdefault(replace(name, band=None), {}).setdefault(name.band, []).append(column)
    families = []
    for name, found in groups.items():
        bare = not (name.quantity or name.kind in APERTURES - {"model"} or name.dereddened)
        if name.role != "value" or len(found.keys() & set("gri") if bare else found) < 2:
            continue
        role, errors = _errors_of(name, groups)
        values = _one_each(table, found)
        if bare:
            values = _without_impostors(table, values, errors)
        errors_by_band = _one_each(table, errors)
        is_flux = name.quantity == "flux"
        families.append(
            Family(name.kind, is_flux, name.dereddened, values, errors_by_band, role == "ivar")
        )
    return families


def _errors_of(name: Name, groups: dict[Name, dict[str, list[str]]]) -> tuple[str, dict]:
    """The best-matching errors. Dust leaves those of magnitudes as they are, but not of fluxes."""
    states = [name.dereddened] if name.quantity == "flux" else [name.dereddened, False]
    for dereddened in states:
        for quantity in (name.quantity or "mag", None):
            for role in ("error", "ivar"):
                if errors := groups.get(Name(None, name.kind, quantity, role, dereddened)):
                    return role, errors
    return "error", {}


def _one_each(table: Table, found: dict[str, list[str]]) -> dict[str, str]:
    """One column a band. Beside g, r and i, z is a band and Z is not."""
    lower = sum(columns[0].islower() for columns in found.values()) > len(found) / 2
    chosen = {}
    for band, columns in found.items():
        if {column.strip() for column in columns} == {"z", "Z"}:
            columns = [column for column in columns if column.islower() == lower]
        if len(columns) > 1:
            raise InputError(
                f"{table.name}: both {columns[0]} and {columns[1]} could be band {band}. "
                f"Rename one, or {NAME_THEM}."
            )
        chosen[band] = columns[0]
    return chosen


def _without_impostors(table: Table, values: dict[str, str], errors: dict) -> dict[str, str]:
    """Single letters also name coordinates (x, y; l, b), and z the redshift."""
    impostors = {"b", "v", *(["y"] if table.has("x") else [])} - set(errors)
    if "z" in values:
        head = table.numbers(table.head([values["z"]]), values["z"])
        head = head[(head > -1) & (head < 90)]
        if len(head) and np.median(head) < 8:
            raise InputError(
                f"{table.name}: column {values['z']} is named like a band but holds small "
                f"numbers. If it is the redshift, give --redshift {values['z']}; else {NAME_THEM}."
            )
    return {band: column for band, column in values.items() if band not in impostors}
