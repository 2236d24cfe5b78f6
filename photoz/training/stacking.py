"""From fitted members to a calibrated stack, with every choice made out of fold."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from photoz.atlas.view import View
from photoz.catalog.catalog import Catalog
from photoz.core.quantity import REDSHIFT, Quantity
from photoz.core.sampling import random_rows
from photoz.core.statistics import effective_size, quantiles, sigma68
from photoz.core.threads import ordered_map
from photoz.estimators.member import NEIGHBORS, AtlasFit, Batch, Member, TrainingSet
from photoz.estimators.network import Networks
from photoz.estimators.prior import PRIOR, Prior
from photoz.features.neighbors import NeighborIndex
from photoz.interface.options import ATLAS, Criterion, TrainOptions
from photoz.model.predictors.blend import Blend, context
from photoz.model.predictors.ensemble import SUMMARY_POINTS, Ensemble
from photoz.training.held_out import DEGRADED_WEIGHT, FoldBatch, FoldSearch, HeldOut, OutOfFoldPDFs
from photoz.training.with_atlas.trust import TargetSample, fit_pooling

TUNING_ROWS, CALIBRATION_ROWS = 8_000, 30_000
TARGET_ROWS, BEYOND_GRID = 4_000, 1e-3
COMPANY = 0.3  # the weight of each other member while one is tuned
# Out of fold two networks are averaged, and in the end all of them, which widens the PDFs: the
# more so the fewer the folds. On held-out training galaxies, this much more power undoes that.
AVERAGING_POWER = 0.17
AVERAGING_ODDS = 0.5  # the average is also better than two, and earns this much more ln(weight)
# The final members learn from every field, whose spikes dilute each other. On simulated fields the
# whole blur of the held-out members leaves their PDFs too wide, and this share of it does not.
FINAL_BLUR = 0.6
# Beside the atlas, four more networks gain 0.002 in log likelihood, and take a sixth of the time.
MOST_NETWORKS = 6

Fits = dict[str, list[Member]]


@dataclass(frozen=True, eq=False)
class Stacked:
    """What `stack_members` makes.

    Attributes:
        final: The ensemble to keep.
        held_out: For each fold, an ensemble whose members and blend have not seen it.
        fits: Every member's tuned fits, those that were dropped and the baseline included.
        shares: Each member's mean weight, which is 0 for one that was dropped.
    """

    final: Ensemble
    held_out: list[Ensemble]
    fits: Fits
    shares: dict[str, float]


def stack_members(
    data: TrainingSet,
    fits: Fits,
    search: FoldSearch,
    seen: Catalog,
    weights: np.ndarray,
    settings: TrainOptions,
    target: Catalog | None,
    index: NeighborIndex,
    spectra_view: View | None,
) -> Stacked:
    """Tune the members, stack and calibrate them, and pool them with the atlas if it is a member.

    Args:
        data: The training set.
        fits: Each member, without each fold in turn and last with all.
        search: Gives held-out galaxies their neighbours, and any atlas's answers.
        seen: One observation of the training galaxies, at the target's depths.
        weights: Their weights to the target.
        settings: The user's choices.
        target: A sample of the target, if there is one.
        index: All the training galaxies' magnitudes.
        spectra_view: The atlas as it was fitted to the spectra, if it is a member.
    """
    survey, reach = None, 0.0
    if spectra_view and search.atlas:
        galaxies = (target or seen)[random_rows(len(target or seen), TARGET_ROWS)]
        batch = search.atlas.attach(Batch.of(galaxies, data.quantity, data.space, index, NEIGHBORS))
        reach = _reach(batch)
        if target:
            spectra = seen[random_rows(len(seen), TARGET_ROWS)]
            known = search.atlas.attach(Batch.of(spectra, data.quantity, data.space, None, 0))
            survey = TargetSample(batch, known, spectra_view)
    rng = np.random.default_rng([data.seed, 1])

    fits = fits | {PRIOR: [Prior.fit(data.redshift, weights)] * (data.folds + 1)}
    tuning = search.draw(TUNING_ROWS, seen.__getitem__, weights, rng)
    fits = _tune(fits, tuning, settings.learners)
    usual = search.draw(CALIBRATION_ROWS, seen.__getitem__, weights, rng)
    degraded = search.draw_degraded(weights, rng)
    stacked = {name: fits[name] for name in (*settings.learners, PRIOR)}
    out_of_fold = OutOfFoldPDFs.of(stacked, usual.joined(degraded, DEGRADED_WEIGHT), data, reach)
    if data.across_fields:
        out_of_fold = out_of_fold.with_best_blur()
    out_of_fold = out_of_fold.without_idle_members(bool(spectra_view))
    # Odd folds are judged by a calibration on the even ones, and even by odd.
    odd = out_of_fold.galaxies.folds % 2 == 1
    subsets = [rows if rows.any() else ~rows for rows in (odd, ~odd, odd | ~odd)]
    *crossed, whole = ordered_map(lambda rows: out_of_fold.fit(rows)[0], subsets)

    def ensemble(fold: int, blend: Blend) -> Ensemble:
        members = {name: fits[name][fold] for name in out_of_fold.mixtures}
        if spectra_view and isinstance(networks := members.get("network"), Networks):
            members["network"] = replace(networks, perceptrons=networks.perceptrons[:MOST_NETWORKS])
        neighbors = 1 if set(members) <= {"network", "forest", PRIOR} else NEIGHBORS
        return Ensemble(members, blend, out_of_fold.grid, neighbors)

    shares = dict.fromkeys(settings.learners, 0.0) | out_of_fold.mean_shares(whole)
    gain = 1 + AVERAGING_POWER * shares.get("network", 0) / max(data.folds - 1, 2)
    gate = whole.gate.copy()
    gate[:, 0] += [AVERAGING_ODDS * (name == "network") for name in out_of_fold.mixtures]
    final = ensemble(data.folds, Blend(gate, gain * whole.power, FINAL_BLUR * whole.blur))
    ensembles = [ensemble(fold, crossed[fold % 2]) for fold in range(data.folds)]
    if spectra_view:
        pooling = fit_pooling(out_of_fold, whole, final, survey)
        ensembles = [replace(each, pooling=pooling) for each in ensembles]
        exponents = pooling.exponents * np.array([[gain], [1]], np.float32)
        final = replace(final, pooling=replace(pooling, exponents=exponents))
        powers = pooling.powers(batch, context(batch))
        ours = float((powers[0] / powers[:2].sum(axis=0)).mean())
        shares = {name: ours * share for name, share in shares.items()} | {ATLAS: 1 - ours}
    best = single_best(
        _points(ensembles, usual),
        usual.redshift,
        usual.weights,
        settings.criterion,
        data.quantity,
    )
    *held_out, final = (replace(each, best=best) for each in [*ensembles, final])
    return Stacked(final, held_out, fits, shares)


def _reach(batch: Batch) -> float:
    """The redshift below which the atlas puts nearly all of these galaxies."""
    weights, means, widths = cast(AtlasFit, batch.atlas).gaussians.reshape(3, -1)
    return float(quantiles(means + widths, [1 - BEYOND_GRID], weights)[0])


def _tune(fits: Fits, tuning: HeldOut, stacked: tuple[str, ...]) -> Fits:
    """Each member is tuned beside the others, whose tails then need not be its own."""
    densities = {name: tuning.density(fits[name]) for name in [*stacked, PRIOR]}

    def tune(name: str) -> list[Member]:
        others = [densities[other] for other in stacked if other != name and name in stacked]
        return tuning.tune(fits[name], 0.02 * densities[PRIOR] + 1e-6 + COMPANY * sum(others))

    return dict(zip(fits, ordered_map(tune, fits), strict=True))


def _points(ensembles: list[Ensemble], usual: HeldOut) -> dict[str, np.ndarray]:
    def estimate(part: FoldBatch) -> dict[str, np.ndarray]:
        shapes, points, *_ = ensembles[part.fold].estimate(part.batch)
        summaries = shapes.summaries(np.full(len(shapes), 0.5))
        # One member's own estimate would not give way to the atlas's where the spectra end.
        points = {} if ensembles[part.fold].pooling else points
        return {name: summaries[name] for name in SUMMARY_POINTS} | points

    parts = list(ordered_map(estimate, usual.parts))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def single_best(
    points: dict[str, np.ndarray],
    redshift: np.ndarray,
    weights: np.ndarray,
    criterion: Criterion,
    quantity: Quantity = REDSHIFT,
) -> str:
    """Choose which estimate is to be `zbest`.

    It is the best by `criterion`, among those that are nearly the best by the other two. The median
    is kept unless another beats it by more than chance would. Estimates that tie on sharp PDFs
    differ much on a target's broad ones, so a seed must not choose between them.

    Args:
        points: The candidates' out-of-fold estimates, by name.
        redshift: The true redshifts.
        weights: The galaxies' weights to the target.
        criterion: "sigma68", "bias" or "outliers", each of (estimate - z) / (1 + z).
        quantity: Gives that scale, and the limit for outliers.

    Returns:
        A key of `points`.
    """
    errors = quantity.scaled_error(np.array(list(points.values())), redshift)
    scores = {
        "sigma68": np.array([sigma68(each, weights) for each in errors]),
        "bias": np.abs(np.average(errors, axis=1, weights=weights)),
        "outliers": np.average(np.abs(errors) > quantity.outlier_limit, axis=1, weights=weights),
    }
    least = {name: values.min() for name, values in scores.items()}
    chance = 2 / effective_size(weights) ** 0.5
    tolerated = {
        "sigma68": 1.2 * least["sigma68"],
        "bias": least["bias"] + 0.5 * least["sigma68"],
        "outliers": 1.2 * least["outliers"] + 0.002 + chance * least["outliers"] ** 0.5,
    }
    faults = np.sum(
        [scores[name] > tolerated[name] for name in scores if name != criterion], axis=0
    )
    is_median = np.array([name == "zmedian" for name in points])
    favoured = scores[criterion] / (1 + is_median * chance)
    return list(points)[np.lexsort([favoured, faults])[0]]
