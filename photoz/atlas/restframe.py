"""What an object's photometry says of its spectrum, at a given redshift."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from photoz.atlas.likelihood import FLUX, VARIANCE
from photoz.atlas.population import (
    CLASS_OF_TYPE,
    COLUMNS,
    GALAXY,
    KNOTS,
    NODES,
    REDSHIFTS,
    STAR,
    STAR_NODE,
    Atlas,
    by_cell,
)
from photoz.atlas.projection import project, responses, transmission
from photoz.atlas.view import View
from photoz.catalog.catalog import PER_MAGNITUDE, ZERO_POINT
from photoz.core.threads import ordered_map
from photoz.core.vectors import aligned
from photoz.filters.curves import Filter

# The rest wavelengths in Å of the spectra that are drawn, and the width in ln λ of their lines.
WAVELENGTHS = np.geomspace(KNOTS[0], KNOTS[-1], 3000)
LINE_WIDTH = 0.003
BLOCK = 2048


@dataclass(frozen=True, eq=False)
class Spectra:
    """The spectra that the atlas expects of some objects, on the survey's zero points.

    Attributes:
        wavelength: (rows, 3000) Observed wavelengths in Å.
        flux: (rows, 3000) f_nu in nJy. Emission lines have their flux, at an arbitrary width.
        photometry: (rows, B) The same objects' fluxes in nJy in the view's bands.
    """

    wavelength: np.ndarray
    flux: np.ndarray
    photometry: np.ndarray


def best_spectra(
    atlas: Atlas,
    view: View,
    flux: np.ndarray,
    error: np.ndarray,
    redshift: np.ndarray,
    kind: int = GALAXY,
) -> Spectra:
    """The spectrum of each of a few objects at a given redshift, averaged over the types that fit.

    Args:
        atlas: The atlas that the view is of. A calibration has its own.
        view: The atlas through the survey's filters.
        flux: (rows, bands) in nJy, as for `posterior`.
        error: The same shape.
        redshift: (rows,) A row with none, or one outside 0 to 12, gives NaN. Stars need 0.
        kind: The atlas's GALAXY, QUASAR or STAR.
    """
    columns = np.broadcast_to(
        np.eye(len(COLUMNS), dtype=np.float32), (NODES, len(COLUMNS), len(COLUMNS))
    )
    others = np.concatenate([view.table, project(atlas, columns)[0]], axis=1)
    fitted = np.exp(expected_logs(view, others, flux, error, redshift, kind)[0])
    photometry, spectra = np.split(fitted, [len(view.bands)], axis=1)
    redshift = np.asarray(redshift)[:, None]
    passed = transmission(WAVELENGTHS, np.nan_to_num(redshift).clip(0))
    gains = np.exp(PER_MAGNITUDE * view.offsets)
    return Spectra(
        WAVELENGTHS * (1 + redshift),
        _drawn(spectra) * passed * np.median(gains),
        photometry * gains,
    )


def type_spectra(atlas: Atlas, redshift: float = 0.5) -> np.ndarray:
    """Each type's mean f_nu on WAVELENGTHS, (types, 3000), as it is at a redshift.

    Each is 1 at 5500 Å, and shown before any intergalactic absorption. `CLASS_OF_TYPE` says which
    rows are galaxies, quasars and stars.
    """
    nodes = [int(np.abs(REDSHIFTS - redshift).argmin()), STAR_NODE]
    amplitudes = np.concatenate([atlas.evolution[:, :, node] for node in nodes], axis=1)
    spectra = _drawn(np.exp(atlas.spectra + np.einsum("kt,ktw->tw", amplitudes, atlas.modes)))
    return spectra / spectra[:, [np.searchsorted(WAVELENGTHS, 5500)]]


def rest_magnitudes(
    atlas: Atlas,
    view: View,
    observed: Sequence[Filter],
    flux: np.ndarray,
    error: np.ndarray,
    redshift: np.ndarray,
    filters: Sequence[Filter],
) -> tuple[np.ndarray, np.ndarray]:
    """Galaxies' rest-frame AB magnitudes, and the colours between neighbouring filters.

    Each magnitude is the absolute one plus the distance modulus:

        m = 31.4 - 2.5 log10(<f_nu> / (1 + z)),

    where <f_nu> is the observed spectrum in nJy, shifted to rest and averaged through the filter.
    It is the posterior mean over types and modes, with the redshift taken as exact.

    The result is on the survey's zero points, and not the atlas's: the view's offsets hold the
    atlas's faults too, and a galaxy at rest should keep the magnitudes that were measured.

    Args:
        atlas: The atlas that the view is of. A calibration has its own.
        view: The atlas through the survey's filters.
        observed: Those filters, one for each column of the fluxes.
        flux: (rows, bands) in nJy, as for `posterior`.
        error: The same shape.
        redshift: (rows,) A row with none, or one outside 0 to 12, or no flux, gives NaN.
        filters: The rest-frame filters, all of which the atlas can use.

    Returns:
        The magnitudes and then the colours, and the errors of both: float32, (rows, 2 filters - 1).
    """
    count = len(filters)
    table = project(atlas, responses(filters)[[STAR_NODE] * NODES])[0]
    # The mean of two bands' logs is one more band, and its variance gives that of their colour:
    # Var(a - b) = 2 Var(a) + 2 Var(b) - 4 Var((a + b) / 2).
    middles = (table[:, :-1] + table[:, 1:]) / 2
    middles[:, :, FLUX] = np.sqrt(table[:, :-1, FLUX] * table[:, 1:, FLUX])
    middles[:, :, VARIANCE] /= 2
    others = aligned(np.concatenate([table, middles], axis=1))
    offsets = [_offsets_through(view, observed, each) for each in filters]
    values, errors = np.empty((2, len(flux), 2 * count - 1), np.float32)

    def fill(start: int) -> None:
        rows = slice(start, start + BLOCK)
        z = np.where((flux[rows, view.bands] > 0).any(axis=1), redshift[rows], np.nan)
        logs, variances = expected_logs(view, others, flux[rows], error[rows], z, GALAXY)
        logs = logs[:, :count] - np.log1p(z.clip(0))[:, None]
        magnitudes = ZERO_POINT - logs / PER_MAGNITUDE
        magnitudes -= np.transpose([np.interp(z, view.redshifts, each) for each in offsets])
        own, between = np.split(variances, [count], axis=1)
        of_colours = 2 * (own[:, :-1] + own[:, 1:]) - 4 * between
        values[rows] = np.c_[magnitudes, -np.diff(magnitudes)]
        errors[rows] = np.sqrt(np.c_[own, of_colours.clip(0)]) / PER_MAGNITUDE

    list(ordered_map(fill, range(0, len(flux), BLOCK)))
    return values, errors


def _offsets_through(view: View, observed: Sequence[Filter], band: Filter) -> np.ndarray:
    """The view's offsets, joined by lines in ln(λ) and averaged over a band at each redshift."""
    places = np.log([observed[n].wavelength or 1 for n in view.bands])
    order, (wavelength, throughput) = places.argsort(), band.throughput()
    shifted = np.log(wavelength) + np.log1p(view.redshifts)[:, None]
    weights = throughput * np.gradient(np.log(wavelength))
    return np.average(np.interp(shifted, places[order], view.offsets[order]), 1, weights)


def expected_logs(
    view: View,
    others: np.ndarray,
    flux: np.ndarray,
    error: np.ndarray,
    redshift: np.ndarray,
    kind: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of ln(flux / nJy) in another table's bands, (rows, those bands)."""
    known = (redshift >= 0) & (redshift <= view.redshifts[-1])
    known &= np.isfinite(flux[:, view.bands]).any(axis=1)
    place = np.interp(np.where(known, redshift, 0), view.redshifts, np.arange(STAR_NODE))
    below = np.minimum(place.astype(int), STAR_NODE - 2)
    rows, own = view.prepare(flux, error), by_cell(CLASS_OF_TYPE) == kind
    mean, square = np.zeros((2, len(flux), others.shape[1]))
    for nodes, share in ((below, below + 1 - place), (below + 1, place - below)):
        nodes = np.full_like(nodes, STAR_NODE) if kind == STAR else nodes
        logs, means, variances = view.expect(rows, nodes, others)
        logs = np.where(own[nodes], logs, -np.inf).astype(float)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        weights *= share[:, None] / weights.sum(axis=1, keepdims=True)
        mean += np.einsum("rt,rbt->rb", weights, means)
        square += np.einsum("rt,rbt->rb", weights, variances + means.astype(float) ** 2)
    mean[~known] = np.nan
    return mean, (square - mean**2).clip(0)


def _drawn(spectra: np.ndarray) -> np.ndarray:
    """Spectra on WAVELENGTHS, from their values at the knots and their lines' fluxes."""
    continuum = [np.interp(WAVELENGTHS, KNOTS, row) for row in np.eye(len(KNOTS))]
    apart = np.log(WAVELENGTHS / COLUMNS[len(KNOTS) :, None]) / LINE_WIDTH
    lines = np.exp(-0.5 * apart**2) / (LINE_WIDTH * np.sqrt(2 * np.pi))
    return spectra @ np.concatenate([continuum, lines])
