"""Absolute magnitudes and rest-frame colours of a catalogue's galaxies."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from photoz.atlas.passbands import named_filters
from photoz.atlas.population import REDSHIFTS, shipped_atlas
from photoz.atlas.restframe import rest_magnitudes
from photoz.atlas.view import unusable
from photoz.catalog.catalog import Catalog
from photoz.catalog.source import open_catalog
from photoz.core.errors import InputError
from photoz.core.files import PathLike
from photoz.core.progress import log
from photoz.core.tables import Columns, IdIndex, take_rows
from photoz.estimators.survey_atlas import SurveyAtlas
from photoz.evaluation.forecast.model_search import find_model
from photoz.evaluation.pdf_columns import PDFSource, name_of, open_pdfs
from photoz.interface.option_groups import Group
from photoz.interface.options import NO_COLUMN, ReadOptions
from photoz.interface.steps import THREADS, takes
from photoz.model.model import Model, load_model
from photoz.pdfs.columns import MAGNITUDE_PREFIX
from photoz.pdfs.pdfs import PDFs
from photoz.training.with_atlas.atlas_choice import is_usable
from photoz.training.with_atlas.atlas_training import self_calibrated

if TYPE_CHECKING:
    from astropy.cosmology import Cosmology
    from astropy.table import Table

INTERVAL = "zlo68", "zhi68"
SAME_MAGNITUDE = 0.02  # PDFs hold their catalogue's magnitudes more closely than this


@takes(THREADS, Group(ReadOptions, "target_", "reading the catalogue", twin=""))
def rest_frame(
    pdfs: PDFSource | None,
    catalog: Any,
    filters: str = "sdss",
    *,
    bands: str | Sequence[str] = (),
    redshift: Any = None,
    cosmology: "Cosmology | str" = "Planck18",
    model: Model | PathLike | None = None,
    **options: Any,
) -> "Table":
    """Absolute AB magnitudes and rest-frame colours, from the atlas's fit to each galaxy.

    Every object is taken for a galaxy. The atlas is that of the PDFs' model or, if there is none,
    the shipped one, calibrated on the catalogue.

    Args:
        pdfs: The catalogue's PDFs or their file, which are joined to it by id; or None.
        catalog: A `Catalog`, or anything that `read_catalog` reads.
        filters: The rest-frame filters, spelt as for `--filters`: "bessell", or "galex,sdss".
        bands: Which of their bands to give. By default, all.
        redshift: Redshifts to take as exact: a column's name, or an array with one for each row
            of the catalogue. By default they are `zbest` or, with no PDFs, the catalogue's own.
        cosmology: Any of astropy's, or the name of one that it has built in.
        model: The model or its file, if the PDFs no longer lead to it or there are none.
        **options: `threads`, and how to read the catalogue, such as `cut`. Its own filters and
            bands are `target_filters` and `target_bands`.

    Returns:
        A row for each of the catalogue's that has a PDF, or for all if there are no PDFs: `id`,
        `redshift`, `abs_mag_g` and `abs_magerr_g` for each band, `colour_g_r` and `colourerr_g_r`
        for each pair of neighbours, and the PDFs' `flags`. At `zbest`, the errors include half the
        change from `zlo68` to `zhi68`. A row with no flux, or no redshift above 0 and up to 12,
        has NaN.

    Raises:
        InputError: If a filter or the cosmology is unknown, there are no redshifts, the PDFs are
            not of this catalogue, or its photometry does not fit the atlas.
    """
    from astropy.table import Table

    wanted = named_filters(
        filters, bands.replace(",", " ").split() if isinstance(bands, str) else bands
    )
    universe, reading = _cosmology(cosmology), ReadOptions.pick(options, "target_")
    if hasattr(pdfs, "__array__"):
        raise InputError("The first argument is PDFs or None: give an array as --redshift.")
    found = None if pdfs is None else open_pdfs(pdfs)
    maker = _model(found, model)
    if isinstance(redshift, str):
        reading = replace(reading, redshift=redshift)
    elif found is not None or redshift is not None:
        reading = replace(reading, redshift=reading.redshift or NO_COLUMN)
    source = open_catalog(catalog, reading, needs=maker.needs if maker else None)
    galaxies = _with_redshifts(Catalog.concatenate(list(source.chunks())), redshift)
    atlas = (maker and maker.atlas) or _calibrated(galaxies, reading)

    predicted: Columns = {}
    if found is not None:
        galaxies, predicted = _join(galaxies, found, maker)
    best = predicted.get("zbest") if galaxies.redshift is None else galaxies.redshift
    if best is None:
        raise InputError(f"{galaxies.origin.name} has no redshifts: give its PDFs, or --redshift.")

    def absolute(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The magnitudes and then the colours, and their errors, at some redshifts."""
        photometry = atlas.filters, galaxies.flux, galaxies.flux_error
        z = np.where(z > 0, z, np.nan)
        values, errors = rest_magnitudes(atlas.population, atlas.view, *photometry, z, wanted)
        values[:, : len(wanted)] -= _distance_modulus(universe, z)[:, None]
        return values, errors

    values, errors = absolute(best)
    if galaxies.redshift is None:
        low, high = (absolute(predicted[name].clip(*REDSHIFTS[[0, -1]]))[0] for name in INTERVAL)
        errors = np.hypot(errors, (high - low) / 2)
    names = [("abs_mag", each.band) for each in wanted]
    names += [("colour", f"{blue.band}_{red.band}") for blue, red in pairwise(wanted)]
    columns = {"id": galaxies.ids, "redshift": best}
    for (kind, band), value, error in zip(names, values.T, errors.T, strict=True):
        columns |= {f"{kind}_{band}": value, f"{kind}err_{band}": error}
    columns |= {"flags": predicted["flags"]} if "flags" in predicted else {}
    return Table(columns, copy=False)


def _cosmology(given: Any) -> "Cosmology":
    from astropy import cosmology

    if hasattr(given, "distmod"):
        return given
    if not isinstance(given, str) or given not in cosmology.available:
        raise InputError(
            f"--cosmology is {given!r}: give one of astropy's, such as FlatLambdaCDM(70, 0.3), or "
            f"one of the names {', '.join(cosmology.available)}."
        )
    return getattr(cosmology, given)


def _distance_modulus(cosmology: "Cosmology", redshift: np.ndarray) -> np.ndarray:
    """The distance modulus to 1e-4, by interpolation: astropy may integrate for each redshift."""
    grid = np.geomspace(1e-5, REDSHIFTS[-1], 600)
    return np.interp(np.log(redshift), np.log(grid), cosmology.distmod(grid).value, left=np.nan)


def _model(pdfs: PDFs | None, given: Model | PathLike | None) -> Model | None:
    """The model that is given, or else that of the PDFs if it can be found."""
    if pdfs is None:
        return given if isinstance(given, Model | None) else load_model(given)
    model, checks = find_model(pdfs, given)
    for check in checks:
        log.warning("%s", check.text)
    return model


def _with_redshifts(galaxies: Catalog, given: Any) -> Catalog:
    """The catalogue with an array of redshifts as its own, if one is given."""
    if given is None or isinstance(given, str):
        return galaxies
    try:
        values: np.ndarray = np.ma.filled(np.ma.asarray(given, float), np.nan)
        return replace(galaxies, redshift=np.broadcast_to(values, len(galaxies)).copy())
    except (TypeError, ValueError):
        raise InputError(
            f"--redshift must be a column's name, or a number for each of the {len(galaxies):,} "
            f"rows that were read of {galaxies.origin.name}."
        ) from None


def _calibrated(galaxies: Catalog, reading: ReadOptions) -> SurveyAtlas:
    """The shipped atlas, calibrated on a catalogue whose filters must then be known."""
    lacking = unusable(galaxies.filters)
    mostly = 2 * len(lacking) > len(galaxies.bands) and not reading.filters
    if mostly or not is_usable(galaxies.filters):
        raise InputError(
            f"The filters in which {galaxies.origin.name} was observed are not known for "
            f"{', '.join(lacking) or 'two bands'}: name them, as in --target-filters=decam."
        )
    with reading.naming():
        return self_calibrated(shipped_atlas(), galaxies)


def _join(galaxies: Catalog, pdfs: PDFs, model: Model | None) -> tuple[Catalog, Columns]:
    """The galaxies that have a PDF, and its columns for each of them."""
    names = ["id", *(["flags"] if "flags" in pdfs else [])]
    names += ["zbest", *INTERVAL] if galaxies.redshift is None else []
    magnitudes = [MAGNITUDE_PREFIX + band for band in model.bands] if model else []
    columns, both = (
        pdfs.read_columns(names + magnitudes),
        f"{galaxies.origin.name} and {name_of(pdfs)}",
    )
    if not np.array_equal(columns["id"], galaxies.ids):
        theirs, ours = IdIndex(columns["id"]).pairs(galaxies.ids) if len(pdfs) else np.empty((2, 0))
        if not 0 < len(ours) == len(np.unique(ours)) == len(np.unique(theirs)):
            fault = "repeat an id" if len(ours) else "have no id in common"
            raise InputError(f"{both} {fault}: give the catalogue that was predicted, or its --id.")
        galaxies, columns = galaxies[ours], take_rows(columns, theirs)
    if model:
        # Row numbers match those of any catalogue, so ids alone prove nothing.
        apart = np.abs(model.space.magnitudes(galaxies).T - [columns[name] for name in magnitudes])
        if 2 * (apart > SAME_MAGNITUDE).any(axis=0).sum() > len(galaxies):
            raise InputError(
                f"{both} have other magnitudes for the same ids: give the catalogue that was "
                "predicted, with the options that it was read with then."
            )
    return galaxies, columns
