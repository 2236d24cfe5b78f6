"""A `Catalog` as the columns of a clean catalogue."""

from photoz.catalog.catalog import Catalog
from photoz.catalog.fluxes import to_magnitudes
from photoz.catalog.formats.table import Arrays


def clean_columns(catalog: Catalog) -> Arrays:
    """Everything that the catalogue holds. Its own columns displace kept ones of the same name."""
    columns = {"id": catalog.ids}
    for index, band in enumerate(catalog.bands):
        columns[f"flux_{band}"] = catalog.flux[:, index]
        columns[f"fluxerr_{band}"] = catalog.flux_error[:, index]
    optional = {"redshift": catalog.redshift, "weight": catalog.weight, "group": catalog.group}
    if catalog.position is not None:
        optional |= {"ra": catalog.position[:, 0], "dec": catalog.position[:, 1]}
    columns |= {name: values for name, values in optional.items() if values is not None}
    carried = catalog.extra | catalog.kept
    return columns | {name: values for name, values in carried.items() if name not in columns}


def magnitude_columns(catalog: Catalog) -> Arrays:
    magnitudes, errors = to_magnitudes(catalog.flux, catalog.flux_error)
    columns = {}
    for index, band in enumerate(catalog.bands):
        columns[f"mag_{band}"] = magnitudes[:, index]
        columns[f"magerr_{band}"] = errors[:, index]
    return columns


def clean_record(catalog: Catalog) -> dict:
    """What a clean catalogue says of itself."""
    origin = catalog.origin
    return {
        "bands": list(catalog.bands),
        "kind": origin.kind,
        "dereddened": origin.dereddened,
        "has_ids": origin.has_ids,
    }
