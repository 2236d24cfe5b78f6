"""Learning classes from labels, with the features, depths, weights and folds that redshifts use."""

from dataclasses import replace
from typing import Any

import numpy as np

from photoz.atlas.view import View
from photoz.catalog.catalog import CLASSES, Catalog
from photoz.core.progress import log
from photoz.core.quantity import REDSHIFT
from photoz.core.sampling import random_rows
from photoz.core.statistics import effective_size, mean
from photoz.estimators.classes import CLASSIFIERS
from photoz.estimators.survey_atlas import fit_exactly
from photoz.interface.options import TrainOptions
from photoz.model.classifier import Classifier, atlas_logs, calibrated, pooled_shares
from photoz.model.predictors.blend import context
from photoz.pdfs.columns import CLASS_COLUMNS
from photoz.training.calibration import fit_gate
from photoz.training.held_out import DEGRADED_WEIGHT, FoldSearch
from photoz.training.reweighting import reweight_to, training_set

MOST_JUDGED = 30_000
MOST_SHIFT = np.log(4)  # in a class's odds, from the training set to the target
MAGNITUDE_BINS = 8
DOUBT_TOLERANCE = 0.15


def fit_classifier(
    catalog: Catalog, target: Catalog | None, settings: TrainOptions, view: View | None
) -> tuple[Classifier, dict[str, Any]]:
    """Train the members as classifiers, and stack and calibrate them out of fold.

    Args:
        catalog: Objects that all have a label and a measured band.
        target: A sample of the target, which sets the depths, the weights and the classes' shares;
            or None.
        settings: The members, folds and seed.
        view: The atlas as the target sees it, if that is a member.

    Returns:
        The classifier, and a record of its classes and of each member's out-of-fold log loss.
    """
    labels, rng = np.asarray(catalog.labels), np.random.default_rng([settings.seed, 2])
    reweighted = reweight_to(replace(catalog, redshift=labels), target, rng)
    data, seen = training_set(
        replace(catalog, redshift=labels), reweighted, settings, REDSHIFT, rng
    )
    data, search = replace(data, of_classes=True), FoldSearch(data, reweighted.index)
    log.info("Training classifiers on %s objects.", f"{len(catalog):,}")
    stacked = [name for name in settings.learners if name in CLASSIFIERS] or ["linear"]
    fits = {name: CLASSIFIERS[name](data) for name in dict.fromkeys([*stacked, "linear"])}

    usual = search.draw(MOST_JUDGED, seen.__getitem__, reweighted.weights.values, rng)
    degraded = search.draw_degraded(reweighted.weights.values, rng)
    judged = usual.joined(degraded, DEGRADED_WEIGHT)
    fits = {name: usual.tune(each, np.array(0.5)) for name, each in fits.items()}
    shares = {name: judged.predict(each).weights for name, each in fits.items()}
    truth, varying = (
        judged.redshift.astype(int),
        np.concatenate([context(x.batch) for x in judged.parts]),
    )
    right = np.arange(len(truth)), truth
    gate, _ = fit_gate([shares[name][right] + 1e-4 for name in stacked], varying, judged.weights)
    blended = pooled_shares([shares[name] for name in stacked], gate, varying)
    seen_judged = Catalog.concatenate([part.batch.galaxies for part in judged.parts])
    logs = np.broadcast_to(
        atlas_logs(fit_exactly(view, seen_judged) if view else None), blended.shape
    )
    power, atlas_power, bias = _fit_calibration(blended, logs, truth, judged.weights)

    count, space = len(usual.weights), reweighted.space
    out_of_fold = calibrated(blended, power, bias + atlas_power * logs)[:count]
    magnitude = space.filled(space.magnitudes(seen_judged))[:count, space.reference]
    validation = dict(zip(CLASS_COLUMNS, out_of_fold.T.astype(np.float32), strict=True))
    validation |= {"label": truth[:count], "weight": usual.weights, "magnitude": magnitude}
    members = {name: fits[name][-1] for name in stacked}
    classifier = Classifier(
        space, reweighted.index, members, gate, power, bias, validation, atlas_power
    )
    if target is not None:
        classifier = replace(classifier, bias=bias + _shift_to_target(classifier, target, view))

    def log_loss(probabilities: np.ndarray) -> float:
        return mean(
            -np.log(np.maximum(probabilities[right[0][:count], truth[:count]], 1e-4)), usual.weights
        )

    counts = zip(CLASSES, np.bincount(labels, minlength=len(CLASSES)).tolist(), strict=True)
    return classifier, {
        "counts": {name: count for name, count in counts if count},
        "log_loss": log_loss(out_of_fold),
        "log_loss_of_guessing": log_loss(
            np.tile(usual.weights @ out_of_fold, (count, 1)) / usual.weights.sum()
        ),
        "members": {name: log_loss(each) for name, each in shares.items()},
    }


def _fit_calibration(
    shares: np.ndarray, atlas: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """The two powers and the biases that make the true classes likeliest.

    `shares` are the members' probabilities, and `atlas` the logs of the atlas's, or zeros. A class
    that no object has gets no probability.
    """
    from scipy.optimize import minimize

    absent = np.where(np.bincount(truth, minlength=len(CLASSES)), 0, -40)
    start = np.array([0.5, 0.5] if atlas.any() else [1, 0])

    def loss(values: np.ndarray) -> float:
        powers = start + values[:2]
        found = calibrated(shares, powers[0], values[2:] + absent + powers[1] * atlas)
        right = found[np.arange(len(truth)), truth]
        return mean(-np.log(right + 1e-5), weights) + 10 * values @ values / effective_size(weights)

    found = minimize(loss, np.zeros(2 + len(CLASSES)), method="L-BFGS-B").x
    power, atlas_power = (start + found[:2]).tolist()
    return power, atlas_power, (found[2:] + absent).astype(np.float32)


def _shift_to_target(classifier: Classifier, target: Catalog, view: View | None) -> np.ndarray:
    """ln r for each class, where the target has r times the training set's share of it.

    Stars are far commoner in one field than in another, and look the same in both. Spectra are also
    chosen by brightness, which changes the shares without any such shift. So r maximises the
    likelihood of the target's photometry at fixed brightness m:

        sum over objects of ln(sum of r p(class | photometry)) - ln(sum of r p(class | m))
    """
    from scipy.optimize import minimize

    known, space, sample = (
        classifier.validation,
        classifier.space,
        target[random_rows(len(target), MOST_JUDGED)],
    )
    edges = np.quantile(known["magnitude"], np.arange(1, MAGNITUDE_BINS) / MAGNITUDE_BINS)
    ours = np.searchsorted(edges, known["magnitude"])
    theirs = np.searchsorted(edges, space.filled(space.magnitudes(sample))[:, space.reference])
    by_bin = np.column_stack([np.bincount(ours, known[x], MAGNITUDE_BINS) for x in CLASS_COLUMNS])
    probabilities = classifier.probabilities(sample, fit_exactly(view, sample) if view else None)

    def loss(shift: np.ndarray) -> float:
        ratio = probabilities @ np.exp(shift) / (by_bin[theirs] @ np.exp(shift) + 1e-9)
        return 2e-3 * shift @ shift - mean(np.log(ratio), sample.weight)

    bounds = [(-MOST_SHIFT / 2, MOST_SHIFT / 2)] * len(CLASSES)
    shift = minimize(loss, np.zeros(len(CLASSES)), bounds=bounds).x.astype(np.float32)

    # Photometry that is off, as by a zero point, also changes the probabilities, and a shift would
    # then add to the harm. It must leave the target as sure of its classes as the training set is.
    def entropy(shares: np.ndarray, weights: np.ndarray | None) -> float:
        return mean(-(shares * np.log(shares + 1e-9)).sum(axis=1), weights)

    theirs_shifted = entropy(calibrated(probabilities, 1, shift), sample.weight)
    weights = (
        np.exp(shift)[known["label"]]
        * (
            np.bincount(theirs, minlength=MAGNITUDE_BINS) / np.maximum(by_bin @ np.exp(shift), 1e-9)
        )[ours]
    )
    ours_shifted = entropy(
        calibrated(np.column_stack([known[x] for x in CLASS_COLUMNS]), 1, shift), weights
    )
    return shift * (abs(theirs_shifted - ours_shifted) < DOUBT_TOLERANCE * ours_shifted + 0.01)
