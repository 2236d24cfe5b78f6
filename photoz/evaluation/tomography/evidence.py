"""What is known of each tomographic bin: from its PDFs, from its spectra, and from its model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from photoz.catalog.catalog import Catalog
from photoz.core.sampling import random_rows
from photoz.core.statistics import effective_size, mean
from photoz.core.tables import Columns
from photoz.core.threads import ordered_map
from photoz.evaluation.forecast.weighted_spectra import (
    LEAST_TRAINING_ROWS,
    WeightedSpectra,
    fairness,
)
from photoz.evaluation.pdf_columns import galaxy_weights, is_outside, magnitudes, position_names
from photoz.evaluation.scoring.cells import histogram, pad_cells, stack_pdfs
from photoz.evaluation.tomography import clustering
from photoz.evaluation.tomography.binning import Stacks
from photoz.evaluation.tomography.distributions import KNOTS, centres, knot_shares, normalised
from photoz.evaluation.tomography.modes import mode_between
from photoz.model.model import Model
from photoz.pdfs.pdfs import PDFs

DEFAULT_AREA = 2.0  # square degrees, about that of COSMOS
TAIL_SHARE, SPARE_CELLS = 1e-6, 20  # the table ends so many cells after no bin has more left
SHIFTED_ROWS, LEAST_SHIFTED = 2400, 100  # of each bin: over all its shifts, and in each


class Residuals(NamedTuple):
    """What the spectra that stand in for each bin say of its PDFs; 0 where there are none.

    Attributes:
        bias: The weighted mean of z - zmean, out of fold.
        variance: The variance of the same.
        size: How many galaxies the spectra are worth.
        fields: How many equal fields they are worth.
        between: The variance of `bias` that the fields' differences imply, beyond counting noise.
    """

    bias: np.ndarray
    variance: np.ndarray
    size: np.ndarray
    fields: np.ndarray
    between: np.ndarray


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that the estimates and their errors are made from. Arrays have an entry for each bin.

    Attributes:
        stacked: The stack of the PDFs, (bins, cells).
        galaxies: The same, with each object counted by its chance of not being a star. With no
            classes, it is that very array.
        histograms: The weighted redshifts of the spectra; the stack, in a bin that has none.
        has_direct: Whether every bin has enough spectra for a direct estimate.
        extrapolates: Whether the model has only its members where the spectra end.
        size: How many galaxies the bin is worth, given their weights.
        covered: The share of them that the spectra cover.
        fairness: How far training took the spectra for a fair sample of those, from 0 to 1.
        variance: The mean variance of their PDFs.
        widths: Their mean `zstd`, (2, bins): within the spectra, and beyond them.
        disagreement: Their mean redshift by the members less that by the atlas, within the spectra.
        residuals: What the spectra say.
        spectra_clustering: The modes of the spectra's sample variance, by their positions or area.
        target_clustering: Those of the target's own.
        zero_points: Those of the zero points.
        area: What the sample variance of the spectra rests on, in words.
    """

    stacked: np.ndarray
    galaxies: np.ndarray
    histograms: np.ndarray
    has_direct: bool
    extrapolates: bool
    size: np.ndarray
    covered: np.ndarray
    fairness: np.ndarray
    variance: np.ndarray
    widths: np.ndarray
    disagreement: np.ndarray
    residuals: Residuals
    spectra_clustering: np.ndarray
    target_clustering: np.ndarray
    zero_points: np.ndarray
    area: str


def gather_evidence(
    stacks: Stacks,
    model: Model | None,
    by_bin: Sequence[WeightedSpectra | None],
    covariance: np.ndarray | None,
    area: float | None,
) -> Evidence:
    """The evidence of some bins. This predicts a few thousand of their galaxies again.

    Args:
        stacks: The bins' sums and samples, after the scan.
        model: The model, if it is at hand.
        by_bin: The spectra that stand in for each bin, or None.
        covariance: That of the model's zero points, in mag².
        area: The square degrees that the spectra cover, if the user said.
    """
    samples = [each.sample() for each in stacks.drawn]
    counts = [
        histogram(x.columns["redshift"][x.rows], x.weights) if x else np.zeros(1) for x in by_bin
    ]
    stacked, galaxies = normalised(_trimmed(stacks.sums, max(map(len, counts))))
    galaxies = galaxies if np.any(galaxies != stacked) else stacked
    histograms = [
        normalised(pad_cells(each, len(stack))) if each.any() else stack
        for each, stack in zip(counts, galaxies, strict=True)
    ]
    residuals = Residuals(*np.array([_residuals(each) for each in by_bin]).T)
    pairs, sources = zip(
        *(_spectra_pairs(model, x, n, area) for x, n in zip(by_bin, residuals.fields, strict=True)),
        strict=True,
    )
    shares, covered, fair, variance, *widths = np.array(
        [_moments(model, x.columns, bool(y)) for x, y in zip(samples, by_bin, strict=True)]
    ).T
    of_spectra, of_target = _clustering_modes(galaxies, samples, pairs)
    return Evidence(
        stacked=stacked,
        galaxies=galaxies,
        histograms=np.array(histograms),
        has_direct=all(each and len(each.rows) >= LEAST_TRAINING_ROWS for each in by_bin),
        extrapolates=bool(model and model.training and "trust" not in model.record),
        size=shares * [each.tally["rows"] for each in stacks.each],
        covered=covered,
        fairness=fair,
        variance=variance,
        widths=np.array(widths),
        disagreement=np.array(list(ordered_map(partial(_disagreement, model), samples))),
        residuals=residuals,
        spectra_clustering=of_spectra,
        target_clustering=of_target,
        zero_points=_zero_point_modes(galaxies, samples, model, covariance),
        area=max(sources, key=len),
    )


def _trimmed(sums: np.ndarray, least_cells: int) -> np.ndarray:
    """The sums without their empty tail, but for some room into which a bin can be moved."""
    left = np.cumsum(sums[0, :, ::-1], axis=1)[:, ::-1]
    cells = max(int((left > TAIL_SHARE * left[:, :1]).any(0).sum()), least_cells)
    return pad_cells(sums[..., :cells], cells + SPARE_CELLS)


def _moments(model: Model | None, sample: Columns, has_spectra: bool) -> list[float]:
    """One bin's entries of `Evidence` from `size` to `widths`; the first, for each of its rows."""
    weights, widths = galaxy_weights(sample), sample["zstd"].astype(float)
    covered = ~is_outside(sample) & has_spectra
    return [
        effective_size(weights) / len(weights),
        mean(covered, weights),
        mean(fairness(model, sample), weights * covered + 1e-30),
        mean(widths**2, weights * covered + 1e-30),
        *(mean(widths, weights * part + 1e-30) for part in (covered, ~covered)),
    ]


def _residuals(spectra: WeightedSpectra | None) -> list[float]:
    """One bin's entries of `Residuals`."""
    if not spectra:
        return [0] * len(Residuals._fields)
    columns, rows, weights = spectra
    weights, errors = weights / weights.sum(), (columns["redshift"] - columns["zmean"])[rows]
    bias = mean(errors, weights)
    terms = weights * (errors - bias)
    shares, sums = (np.bincount(columns["group"][rows], x) for x in (weights, terms))
    fields = effective_size(shares)
    between = sums @ sums * fields / max(fields - 1, 0.1) - terms @ terms
    variance = mean((errors - bias) ** 2, weights)
    return [bias, variance, effective_size(weights), fields, max(between, 0)]


def _in_cells(shapes: Any, weights: np.ndarray, labels: np.ndarray, like: np.ndarray) -> np.ndarray:
    """The sum of the PDFs with each label as a density, in the cells of the densities `like`."""
    masses = stack_pdfs(shapes, weights, labels, labels.max() + 1)[:, : like.shape[-1]]
    return normalised(pad_cells(masses, like.shape[-1]) + 1e-300)


def _spectra_pairs(
    model: Model | None, spectra: WeightedSpectra | None, fields: float, area: float | None
) -> tuple[np.ndarray | None, str]:
    """The `pair_shares` of a bin's spectra, and where they came from in words.

    Args:
        model: Their model.
        spectra: Those of one bin.
        fields: How many fields they are worth.
        area: The square degrees that the user gave, if any.
    """
    if not (spectra and model and model.training):
        return None, ""
    if not area and (position := model.training.catalog.position) is not None:
        shares = clustering.pair_shares(position[spectra.rows], spectra.weights)
        if shares is not None:
            return shares, "the spectra's positions"
    assumed = f"spectra that are assumed to cover {DEFAULT_AREA:g} square degrees (--spectra-area)"
    shares = clustering.field_pair_shares(area or DEFAULT_AREA, max(fields, 1))
    return shares, f"spectra that cover {area:g} square degrees" if area else assumed


def _clustering_modes(
    density: np.ndarray, samples: Sequence[PDFs], pairs: Sequence[np.ndarray | None]
) -> np.ndarray:
    """The sample variance of the spectra, and that of the target if it has positions.

    Args:
        density: The bins' n(z).
        samples: A sample of each.
        pairs: The `pair_shares` of each one's spectra, or None.

    Returns:
        For each of the two, a mode for each cell: (2, cells, bins, 1 + knots).
    """
    z, modes = centres(density), []
    for sample, theirs, shares in zip(samples, pairs, knot_shares(density), strict=True):
        weights, count = galaxy_weights(sample.columns), len(sample)
        masses = _in_cells(sample.shapes, np.ones(count), np.arange(count), density)
        masses /= masses.sum(1, keepdims=True)
        response = clustering.response(masses, weights / weights.sum(), shares)
        position = [sample[name] for name in position_names(sample)]
        ours = clustering.pair_shares(np.column_stack(position), weights) if position else None
        sizes = [0 * z if x is None else clustering.contrasts(x, z) for x in (theirs, ours)]
        modes.append(np.array(sizes)[..., None] * response)
    return np.stack(modes, axis=2)


def _disagreement(model: Model | None, sample: PDFs) -> float:
    """One bin's entry of `Evidence`, which is 0 unless the model has members and the atlas."""
    sample = sample[~is_outside(sample.columns)]
    if not (model and model.atlas and model.training and len(sample)):
        return 0
    opinions = model.opinions(model.observe(magnitudes(sample.columns, model.bands)))
    # A distilled model has no members, and shows their pull only in its own PDFs.
    pair = opinions.get("members", opinions["model"]), opinions["atlas"]
    members, atlas = (each.summaries(np.full(len(sample), 0.5))["zmean"] for each in pair)
    return mean(members - atlas, galaxy_weights(sample.columns))


def _zero_point_modes(
    density: np.ndarray, samples: Sequence[PDFs], model: Model | None, covariance: np.ndarray | None
) -> np.ndarray:
    """How the bins' stacks change when the same galaxies are predicted with shifted bands.

    Args:
        density: The bins' n(z).
        samples: A sample of each.
        model: What predicts.
        covariance: That of the zero points, in mag². Each principal axis gives a mode.
    """
    if not model or covariance is None:
        return np.zeros((0, len(density), 1 + len(KNOTS)))
    most = max(SHIFTED_ROWS // len(covariance), LEAST_SHIFTED)
    parts = [each[random_rows(len(each), most)] for each in samples]
    table = PDFs.concatenate(parts).columns
    labels = np.repeat(np.arange(len(parts)), [len(each) for each in parts])
    galaxies = model.observe(magnitudes(table, model.bands))
    variances, axes = np.linalg.eigh(covariance)
    shifts = (axes * np.sqrt(variances.clip(0))).T

    def stack(shift: np.ndarray) -> np.ndarray:
        shapes = model.predict_chunk(_brightened(galaxies, shift)).shapes
        return _in_cells(shapes, galaxy_weights(table), labels, density)

    before, *afters = ordered_map(stack, [0 * shifts[0], *shifts])
    return np.array([mode_between(before, after, knot_shares(density)) for after in afters])


def _brightened(galaxies: Catalog, shifts: np.ndarray) -> Catalog:
    factors = (10 ** (0.4 * shifts)).astype(np.float32)
    return replace(galaxies, flux=galaxies.flux * factors, flux_error=galaxies.flux_error * factors)
