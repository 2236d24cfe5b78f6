"""From rest-frame spectra to the tables that the likelihood reads, and gradients back again.

A band's flux is linear in a spectrum's columns, so each filter is one matrix, its *response*, and
the table for all types, modes and redshifts is one product of matrices.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from photoz.atlas.likelihood import CUTOFF, FLUX, HEIGHT, KNEE, LEAN, SLOPE, VARIANCE
from photoz.atlas.population import COLUMNS, KNOTS, MODES, NODES, REDSHIFTS, STAR_NODE, Atlas
from photoz.core.vectors import LANES, aligned_zeros
from photoz.filters.curves import Filter

FINE_STEP = 0.002  # in ln(wavelength)
FAINTEST = 1e-5  # is added to every flux, so that a band beyond the Lyman limit has a log
FOREST_SCATTER = 0.3  # between sight lines, as a share of a band's optical depth
# Each line's wavelength in Å, and its depth against Lyman alpha's. The last stands for the rest.
LYMAN_SERIES = {1215.67: 1.0, 1025.72: 0.278, 972.54: 0.133, 949.74: 0.078, 930.0: 0.2}
MODE_FIELDS = slice(FLUX + 1, VARIANCE)
PRIOR_FIELDS = {"height": HEIGHT, "knee": KNEE, "slope": SLOPE, "cutoff": CUTOFF}

Gradients = dict[str, np.ndarray]


def transmission(rest: np.ndarray, redshift: np.ndarray) -> np.ndarray:
    """The mean share of light that passes the intergalactic medium, exp(-tau).

    Each Lyman line adds the forest's depth of Inoue et al. (2014, arXiv:1402.0677, table 2):

        tau = strength * max(0.0169 x^1.2, 2.354e-3 x^3.7, 1.026e-4 x^5.5),  x = observed / line.

    Damped systems are left out. Below the Lyman limit a rough power law of our own adds
    0.025 ((1 + z)^3.3 - (observed / 911.8 Å)^3.3), and the types' spectra learn the remainder.

    Args:
        rest: Rest wavelengths in Å.
        redshift: Of the source, in a shape that broadcasts with `rest`.
    """
    observed = rest * (1 + redshift)
    depth = np.zeros(observed.shape)
    for line, strength in LYMAN_SERIES.items():
        x = observed / line
        forest = np.maximum(np.maximum(0.0169 * x**1.2, 2.354e-3 * x**3.7), 1.026e-4 * x**5.5)
        depth += strength * forest * (rest < line) * (x > 1)
    depth += 0.025 * ((1 + redshift) ** 3.3 - (observed / 911.8).clip(1) ** 3.3).clip(0)
    return np.exp(-depth.clip(0, 30))


@lru_cache(maxsize=256)
def _response(band: Filter) -> np.ndarray:
    """One filter's part of `responses`, (node, column)."""
    # The share of the photons in each fine step of wavelength. Steps are averaged and not sampled,
    # so that a narrow or jagged curve keeps its weight.
    wavelength, throughput = band.throughput()
    logs = np.log(wavelength)
    dense = np.linspace(logs[0], logs[-1], 20_000)
    passed = np.cumsum(np.interp(dense, logs, throughput))
    passed /= passed[-1]
    first, last = np.interp([1e-4, 1 - 1e-4], passed, dense)
    edges = np.arange(first - FINE_STEP, last + 2 * FINE_STEP, FINE_STEP)
    shares, centres = np.diff(np.interp(edges, dense, passed)), (edges[1:] + edges[:-1]) / 2
    shares /= shares.sum()

    redshift = np.append(REDSHIFTS, 0)[:, None]
    rest = np.exp(centres) / (1 + redshift)
    weights = np.broadcast_to(shares, rest.shape).copy()
    absorbed = rest < max(LYMAN_SERIES)
    weights[absorbed] *= transmission(
        rest[absorbed], np.broadcast_to(redshift, rest.shape)[absorbed]
    )
    # Each step's weight is parted between the two knots around its rest wavelength.
    place = np.interp(rest, KNOTS, np.arange(len(KNOTS)))
    below = place.astype(int)
    cells = (below + len(COLUMNS) * np.arange(NODES)[:, None]).ravel()
    upper = (weights * (place - below)).ravel()
    size = NODES * len(COLUMNS)
    response = np.bincount(cells, weights.ravel() - upper, size)
    response += np.bincount(cells + 1, upper, size)
    response = response.reshape(NODES, -1)
    lines = np.log(COLUMNS[len(KNOTS) :] * (1 + redshift))
    response[:, len(KNOTS) :] = np.interp(lines, centres, shares / FINE_STEP, left=0, right=0)
    return response.astype(np.float32)


def responses(filters: Sequence[Filter]) -> np.ndarray:
    """The matrices that turn a rest-frame spectrum into a band's flux, (node, band, column).

    `response[node, band] @ spectrum` is the mean that defines an AB magnitude,

        ∫ f_nu(λ / (1 + z)) exp(-tau) T(λ) dln(λ) / ∫ T(λ) dln(λ),

    where T is the throughput. Beyond its first and last knots a spectrum is taken as flat.
    """
    return np.stack([_response(each) for each in filters], axis=1)


def project(
    atlas: Atlas, response: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray, np.ndarray], Gradients]]:
    """An atlas through some filters.

    With <g> the mean of g over a type's photons in a band, the table's fields are

        FLUX      the type's flux, times exp(Σ_k evolution_k phi_k);
        the modes phi_k = <modes_k>, the change in ln(flux) for a unit of amplitude;
        VARIANCE  <exp(scatter)>² + (FOREST_SCATTER tau)², in ln(flux).

    Args:
        atlas: The population.
        response: From `responses`, (node, band, column).

    Returns:
        The table, (node, band, field, lane); the prior, (node, field, lane); and a function that
        turns gradients in those two, with the flux as its log, into gradients in each of the
        atlas's arrays. That function overwrites its first argument.
    """
    bands = response.shape[1]
    factors = np.concatenate(
        [np.ones_like(atlas.spectra)[None], atlas.modes, np.exp(atlas.scatter)[None]]
    )
    flux = np.exp(atlas.spectra)
    weighted = factors * flux
    parts = (slice(STAR_NODE), slice(LANES)), (slice(STAR_NODE, None), slice(LANES, None))
    table = aligned_zeros(NODES, bands, MODES + 2, LANES)
    for nodes, types in parts:
        np.matmul(
            response[nodes].reshape(-1, len(COLUMNS)),
            weighted[:, types].reshape(-1, len(COLUMNS)).T,
            out=table[nodes].reshape(-1, (MODES + 2) * LANES),
        )
    mean = table[:, :, FLUX] + np.float32(FAINTEST)
    table /= mean[:, :, None]
    modes, scatter = table[:, :, MODE_FIELDS], table[:, :, VARIANCE].copy()
    evolution = np.ascontiguousarray(atlas.evolution.transpose(2, 0, 1))
    table[:, :, FLUX] = mean * np.exp(np.einsum("nbkt,nkt->nbt", modes, evolution))
    depth = -np.log(response[:, :, : len(KNOTS)].sum(axis=2, keepdims=True).clip(0.05, 1))
    table[:, :, VARIANCE] = scatter**2 + (FOREST_SCATTER * depth) ** 2

    prior = aligned_zeros(NODES, LEAN + 1, LANES)
    for name, field in PRIOR_FIELDS.items():
        prior[:, field] = getattr(atlas, name).T
    prior[:, CUTOFF] = np.exp(prior[:, CUTOFF])

    def pull_back(by_table: np.ndarray, by_prior: np.ndarray) -> Gradients:
        # The chain rule, through the steps above from the last to the first.
        by_level = by_table[:, :, FLUX]
        gradients = {name: by_prior[:, field].T for name, field in PRIOR_FIELDS.items()}
        gradients["cutoff"] = gradients["cutoff"] * prior[:, CUTOFF].T
        gradients["evolution"] = np.einsum("nbkt,nbt->nkt", modes, by_level).transpose(1, 2, 0)
        by_table[:, :, MODE_FIELDS] += by_level[:, :, None] * evolution[:, None]
        by_table[:, :, VARIANCE] *= 2 * scatter
        by_level -= np.einsum("nbkt,nbkt->nbt", by_table[:, :, MODE_FIELDS], modes)
        by_level -= by_table[:, :, VARIANCE] * scatter
        by_table /= mean[:, :, None]
        by_weighted = np.empty_like(weighted)
        for nodes, types in parts:
            by_product = by_table[nodes].reshape(-1, (MODES + 2) * LANES)
            summed = by_product.T @ response[nodes].reshape(-1, len(COLUMNS))
            by_weighted[:, types] = summed.reshape(MODES + 2, LANES, -1)
        gradients["spectra"] = (by_weighted * weighted).sum(axis=0)
        gradients["modes"] = by_weighted[MODE_FIELDS] * flux
        gradients["scatter"] = by_weighted[VARIANCE] * weighted[VARIANCE]
        return gradients

    return table, prior, pull_back
