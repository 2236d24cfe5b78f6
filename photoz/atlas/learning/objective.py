"""What fitting, tuning and self-calibration all maximise, and its gradients.

For one object that is  w ln p(colours | brightness) + ln p(class, redshift | photometry),  where
the second part needs a spectrum. No selection on the photometry can bias the second part, and no
selection on brightness the first.

A survey differs from the atlas by its *terms*, one vector that holds in turn: each band's offset,
ln floor and ln error scale; the change in the galaxies' ln prior at some redshifts; that change's
slope with brightness; the change for each type; and the slope with brightness for each class.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from photoz.atlas import likelihood
from photoz.atlas.learning.freedoms import SAME_CLASS, root, smooth
from photoz.atlas.likelihood import Rows, Scan
from photoz.atlas.population import (
    CLASS_OF_TYPE,
    GALAXY,
    LOG_REDSHIFTS,
    NODES,
    STAR,
    STAR_NODE,
    TYPES,
    by_cell,
)
from photoz.atlas.posterior import class_chances
from photoz.atlas.view import View
from photoz.catalog.catalog import PER_MAGNITUDE
from photoz.core.vectors import LANES, aligned_zeros

WRONG = 0.005  # the density in ln(1 + z) of wrong redshifts, which are about 1% of the spectra
DRAWS = 12  # nodes that a row's gradient is taken at

_KNOTS = np.linspace(0, STAR_NODE - 1, 21)  # the nodes between which a change of prior is linear
_HATS = np.array(
    [np.interp(range(NODES), _KNOTS, row, right=0) for row in np.eye(len(_KNOTS))], np.float32
).T
_IS_GALAXY = CLASS_OF_TYPE == GALAXY


def adjusted(view: View, terms: np.ndarray) -> View:
    """A view, changed by some terms: offsets add, and floors and error scales multiply."""
    offsets, floors, scales, heights, leans, types, class_leans = _sections(terms, len(view.bands))
    change = view.change.copy()
    for part, curve, own in zip(
        change, (heights, leans), (types, class_leans[CLASS_OF_TYPE]), strict=True
    ):
        part += np.outer(_HATS @ curve, _IS_GALAXY[:LANES]) + by_cell(own)
    return replace(
        view,
        offsets=view.offsets + offsets,
        floors=view.floors * np.exp(floors),
        error_scales=view.error_scales * np.exp(scales),
        change=change,
    )


def _sections(terms: np.ndarray, bands: int) -> list[np.ndarray]:
    """The seven parts of the terms, in the order that the module's docstring gives."""
    return np.split(terms, np.cumsum([bands] * 3 + [len(_KNOTS)] * 2 + [TYPES]))


def galaxy_terms(terms: np.ndarray, bands: int, new_bands: int, brighter: float) -> np.ndarray:
    """The terms that change the galaxies' prior, for a survey of other bands and another pivot."""
    *_, heights, leans, types, class_leans = _sections(terms, bands)
    heights = heights + np.clip(brighter, -1, 1) * leans
    return np.r_[np.zeros(3 * new_bands), heights, leans, types * _IS_GALAXY, 0 * class_leans]


def leeway(bands: int, offset_error: float, grey_error: float, selection: float) -> np.ndarray:
    """The prior of the terms, as the matrix that makes them out of independent unit variates.

    Its first `bands` columns move one offset each, and the next moves them all.

    Args:
        bands: How many the survey has.
        offset_error: The width of each offset's prior, in magnitudes.
        grey_error: That of an offset that all the bands share.
        selection: That of the change in the galaxies' ln prior.
    """
    eye = np.eye(bands)
    places = np.interp(_KNOTS, range(STAR_NODE), LOG_REDSHIFTS)
    curve = selection * root(smooth(places, (1, 0.4), (0.5, 0.1)))
    # Were the types of stars free, one of them could stand in for galaxies that fit badly.
    size = np.where(_IS_GALAXY, selection, 0.4)
    types = smooth(np.arange(TYPES), (0.7, 4), (0.7, 0.1)) * np.outer(size, size)
    return block_diag(
        np.c_[offset_error * eye, np.full(bands, grey_error)],
        root(0.5**2 * eye + 0.5**2),
        root(0.15**2 * eye + 0.3**2),
        curve,
        0.4 * curve,
        root(SAME_CLASS * (types + 3.0**2 * ~_IS_GALAXY)),
        0.5 * np.eye(3)[:, GALAXY + 1 :],
    )


def labels(redshift: np.ndarray, classes: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """What to multiply a scan's chances by, to sum to the density of known classes and redshifts.

    The density is in ln(1 + z), and smoothed by `widths`. For a star it is the chance of a star.

    Args:
        redshift: (rows,) The known redshifts.
        classes: (rows,) The known classes, in the atlas's codes.
        widths: (rows,) The redshifts' errors in ln(1 + z).

    Returns:
        A triangle of unit area about each redshift, (rows, 2, node).
    """
    grid = LOG_REDSHIFTS.astype(np.float32)
    known = np.log1p(redshift).astype(np.float32).clip(grid[0], grid[-1])[:, None]
    reach = np.maximum(np.gradient(grid), (np.sqrt(6) * widths).astype(np.float32)[:, None])
    triangles = (1 - np.abs(grid - known) / reach).clip(0) / reach
    truth = np.zeros((len(known), 2, NODES), np.float32)
    stars = classes == STAR
    truth[~stars, classes[~stars], :STAR_NODE] = triangles[~stars]
    truth[stars, :, STAR_NODE] = 1
    return truth


class Score(NamedTuple):
    """The objective of some rows. Gradients are of its weighted sum."""

    values: np.ndarray  # (rows,), unweighted
    classes: np.ndarray  # (rows, 3): the probabilities of the classes
    by_terms: np.ndarray  # (rows, terms)
    by_table: np.ndarray  # shaped as the view's table, if it was asked for; else empty
    by_prior: np.ndarray  # likewise


def score(
    view: View,
    rows: Rows,
    weights: np.ndarray,
    truth: np.ndarray | None = None,
    colours: float = 1.0,
    whole: bool = False,
) -> Score:
    """The objective of some rows, and its gradients.

    Args:
        view: The atlas with the survey's terms.
        rows: The objects.
        weights: Of the rows.
        truth: What `labels` gave, if there are spectra.
        colours: The weight w of the colours' likelihood.
        whole: Whether to differentiate in the table and the prior too.
    """
    cells = view.cells
    by_table, by_prior = (aligned_zeros(len(x) * whole, *x.shape[1:]) for x in cells[:2])
    chain = (
        np.full(len(view.bands), PER_MAGNITUDE),
        2 * (PER_MAGNITUDE * view.floors) ** 2,
        2 * view.error_scales**2,
    )

    def differentiate(rows: Rows, pulls: np.ndarray) -> np.ndarray:
        by_band = np.zeros((len(pulls), *cells.calibration.shape), np.float32)
        by_lane = np.zeros((len(pulls), 2, LANES), np.float32)
        likelihood.differentiate(cells, rows, pulls, DRAWS, by_band, by_lane, by_table, by_prior)
        by_own = (by_band * np.array(chain, np.float32)).reshape(len(pulls), -1)
        by_height, by_type = pulls[:, GALAXY] @ _HATS, by_lane.reshape(len(pulls), -1)
        by_class = by_type @ np.eye(3, dtype=np.float32)[CLASS_OF_TYPE]
        relative = rows.relative[:, None]
        return np.hstack([by_own, by_height, by_height * relative, by_type, by_class * relative])

    chances, classes, evidence = _joint(view.scan(rows))
    weights = weights.astype(np.float32)
    pulls, values = chances * (colours * weights)[:, None, None], colours * evidence
    if truth is not None:
        matched = truth * chances
        hit = matched.sum(axis=(1, 2), keepdims=True)
        pulls += (matched - hit * chances) * (weights[:, None, None] / (hit + WRONG))
        values += np.log(hit.ravel() + WRONG)
    by_terms = differentiate(rows, pulls)

    # The colours are conditional on brightness, so the count of objects as bright is divided out.
    others, places, parts = view.bracket(rows)
    expected, _, counts = _joint(view.scan(others))
    values -= colours * (counts[places] * parts).sum(axis=1)
    parts = parts * (colours * weights)[:, None]
    loads = (np.bincount(places.ravel(), parts.ravel()) + 1e-6).astype(np.float32)
    by_other = differentiate(others, -loads[:, None, None] * expected) / loads[:, None]
    by_terms += np.einsum("rn,rnt->rt", parts, by_other[places])
    return Score(values, classes, by_terms, by_table, by_prior)


def _joint(found: Scan) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A scan's chances times those of their classes; the classes' own; and the ln evidence."""
    classes, evidence = class_chances(found.evidence)
    chances = found.chances * classes[:, :STAR, None]
    chances[:, :, STAR_NODE] = found.chances[:, :, STAR_NODE] * classes[:, STAR, None]
    return chances, classes, evidence
