"""Weighted statistics of photo-z errors. Weights of None mean equal weights.

`Scores` is a table with one row for each galaxy of known redshift: `redshift`, the PDF file's
summary columns, the scores `pit`, `nll`, `cde_loss` and `crps`, and `weight` if there is one.
"""

from collections.abc import Callable, Sequence

import numpy as np

from photoz.pdfs.columns import OUTLIER_LIMIT
from photoz.pdfs.tables import take_rows

Scores = dict[str, np.ndarray]

BOOTSTRAP_ROWS = 10_000
BOOTSTRAP_REPEATS = 100


def random_rows(total: int, count: int) -> np.ndarray:
    """At most `count` of `total` rows, in order, the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(total, min(total, count), replace=False))


def mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    """The weighted mean, summed in double precision."""
    if weights is None:
        return float(values.mean(dtype=float))
    return float((values * weights).sum(dtype=float) / weights.sum(dtype=float))


def deviation(values: np.ndarray, weights: np.ndarray | None) -> float:
    """The weighted standard deviation."""
    return mean((values - mean(values, weights)) ** 2, weights) ** 0.5


def quantiles(
    values: np.ndarray, levels: Sequence[float] | np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Weighted quantiles, which are numpy's when the weights are equal."""
    if weights is None:
        ordered = np.sort(values)  # numpy sorts faster than it selects several ranks
        ranks = np.asarray(levels) * (len(values) - 1)
        low, high = ordered[np.floor(ranks).astype(int)], ordered[np.ceil(ranks).astype(int)]
        return low + (high - low) * (ranks % 1)
    ordered, below = _cumulative(values, weights)
    return np.interp(below[0] + np.asarray(levels) * (below[-1] - below[0]), below, ordered)


def _cumulative(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The values in order, and the share of the weight below the middle of each."""
    if weights is None:
        return np.sort(values), np.linspace(0.5 / len(values), 1 - 0.5 / len(values), len(values))
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    del order  # these arrays set the peak of memory, so few are held at once
    below = weights.astype(float)
    total = np.cumsum(below, out=below)[-1]
    weights /= 2
    below -= weights
    below /= total
    return values, below


def sigma68(values: np.ndarray, weights: np.ndarray | None) -> float:
    """Half the range that holds the central 68.26%."""
    low, high = quantiles(values, [0.1587, 0.8413], weights)
    return float(high - low) / 2


def scaled_error(scores: Scores, estimate: str = "zbest") -> np.ndarray:
    """dz = (estimate - z) / (1 + z)."""
    return (scores[estimate] - scores["redshift"]) / (1 + scores["redshift"])


def pull(scores: Scores) -> np.ndarray:
    """The error of the PDF's mean, in units of the PDF's standard deviation."""
    return (scores["zmean"] - scores["redshift"]) / np.maximum(scores["zstd"], 1e-6)


def point_metrics(scores: Scores, estimate: str = "zbest") -> dict[str, float]:
    """The figures of one column of point estimates."""
    dz, weights = scaled_error(scores, estimate), scores.get("weight")
    low, median, high = quantiles(dz, [0.1587, 0.5, 0.8413], weights).tolist()
    return {
        "bias": mean(dz, weights),
        "median_bias": median,
        "scatter": deviation(dz, weights),
        "sigma68": (high - low) / 2,
        "nmad": 1.4826 * float(quantiles(np.abs(dz - median), [0.5], weights)[0]),
        "outlier_fraction": mean(np.abs(dz) > OUTLIER_LIMIT, weights),
    }


def pdf_metrics(scores: Scores) -> dict[str, float]:
    """The figures of the whole PDFs."""
    weights = scores.get("weight")
    pit, below = _cumulative(scores["pit"], weights)
    below -= pit
    off_centre = np.abs(scores["pit"] - 0.5)
    return {
        **{name: mean(scores[name], weights) for name in ("nll", "cde_loss", "crps")},
        "pit_ks": float(max(below.max(), -below.min())),
        "coverage_68": mean(off_centre <= 0.6827 / 2, weights),
        "coverage_95": mean(off_centre <= 0.95 / 2, weights),
    }


def headline_metrics(scores: Scores) -> dict[str, float]:
    """The figures of `zbest` and of the PDFs together."""
    return point_metrics(scores) | pdf_metrics(scores)


def bootstrap_errors(
    metrics: Callable[[Scores], dict[str, float]], scores: Scores
) -> dict[str, float]:
    """The standard error of each figure, from resampling galaxies.

    So that the cost is fixed, a large table is resampled in smaller draws, each from all of its
    rows, and the errors are scaled by the root of the sizes (the m-out-of-n bootstrap).
    """
    total = len(scores["redshift"])
    size = min(total, BOOTSTRAP_ROWS)
    draws = np.random.default_rng(0).integers(total, size=(BOOTSTRAP_REPEATS, size))
    repeats = [metrics(take_rows(scores, rows)) for rows in draws]
    scale = (size / total) ** 0.5 if total > 1 else np.nan
    return {name: scale * float(np.std([r[name] for r in repeats], ddof=1)) for name in repeats[0]}
