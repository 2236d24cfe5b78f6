"""What `photoz ingest` prints: how a catalogue was read."""

from collections.abc import Iterable

import numpy as np

from photoz.catalog.catalog import ZERO_POINT, Catalog, Origin
from photoz.catalog.fluxes import is_unobserved
from photoz.catalog.formats.table import Arrays, Table
from photoz.catalog.layout import Layout
from photoz.catalog.options import ReadOptions

_DEPTHS = np.linspace(5, 40, 3501)
_DEREDDENED = {True: "dereddened", False: "not dereddened", None: "dereddening not stated"}


def describe(
    origin: Origin,
    layout: Layout,
    options: ReadOptions,
    chunks: Iterable[tuple[Catalog, Table, Layout, Arrays, int]],
) -> str:
    bands = layout.photometry.bands
    counts = np.zeros((len(bands), 3), int)
    depths = np.zeros((len(bands), len(_DEPTHS) - 1), int)
    read = used = redshifts = 0
    for catalog, table, own_layout, chunk, length in chunks:
        read, used = read + length, used + len(catalog)
        redshifts += 0 if catalog.redshift is None else int(np.isfinite(catalog.redshift).sum())
        for index, band in enumerate(own_layout.photometry.bands if len(catalog) else ()):
            column = catalog.bands.index(band.name)
            flux, error = catalog.flux[:, column], catalog.flux_error[:, column]
            unobserved = np.isnan(flux) & is_unobserved(table, chunk, band, own_layout.photometry)
            counts[index] += (
                (flux <= 0).sum(),
                unobserved.sum(),
                (np.isnan(flux) & ~unobserved).sum(),
            )
            depths[index] += np.histogram(
                ZERO_POINT - 2.5 * np.log10(5 * error[error > 0]), _DEPTHS
            )[0]
    rows = f"{used:,} rows" if used == read else f"{used:,} of {read:,} rows used"
    header = [
        "band",
        "column",
        "error",
        "dust",
        "5-sigma depth",
        "undetected",
        "unobserved",
        "invalid",
    ]
    lines = [
        [band.name, band.value, band.error or "-", str(band.dust or "-"), _median(depth)]
        + [f"{count:,}" for count in band_counts]
        for band, depth, band_counts in zip(bands, depths, counts, strict=True)
    ]
    roles = _aligned(_roles(layout, options, used, redshifts))
    return "\n".join([f"{origin.name}: {rows}", *roles, "", *_aligned([header, *lines])])


def _roles(layout: Layout, options: ReadOptions, rows: int, redshifts: int) -> list[list[str]]:
    photometry = layout.photometry
    quantity = "magnitudes"
    if photometry.is_flux:
        quantity = (
            f"fluxes, zero point {ZERO_POINT - 2.5 * np.log10(photometry.bands[0].scale):.4g}"
        )
    if photometry.inverse_variance:
        quantity += ", with inverse variances"
    redshift = "none found (--redshift names one)"
    if source := layout.redshift or options.spectra:
        redshift = (
            f"{source}: {redshifts:,} usable, {rows - redshifts:,} missing, negative or stellar"
        )
    roles = {
        "survey": layout.survey,
        "photometry": f"{photometry.kind or ''} {quantity}, {_DEREDDENED[photometry.dereddened]}",
        "id": layout.id or "the row number",
        "redshift": redshift,
        "position": ", ".join(layout.position),
        "weight": layout.weight,
        "group": layout.group,
        "features": ", ".join(layout.extra.values()),
        "kept": ", ".join(layout.kept.values()),
        "cut": options.cut,
    }
    return [[role, text.strip()] for role, text in roles.items() if text]


def _median(histogram: np.ndarray) -> str:
    if not histogram.any():
        return "-"
    return f"{_DEPTHS[np.searchsorted(histogram.cumsum(), histogram.sum() / 2)]:.2f}"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
