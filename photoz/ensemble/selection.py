"""The single best estimator."""

import numpy as np

from photoz.ensemble.settings import Criterion
from photoz.pdfs.columns import OUTLIER_LIMIT


def single_best(
    points: dict[str, np.ndarray], redshift: np.ndarray, weights: np.ndarray, criterion: Criterion
) -> str:
    """The best by `criterion`, among those that are nearly the best by the other two."""
    errors = (np.array(list(points.values())) - redshift) / (1 + redshift)
    low, high = np.quantile(
        errors, [0.1587, 0.8413], axis=1, weights=weights, method="inverted_cdf"
    )
    scores = {
        "sigma68": (high - low) / 2,
        "bias": np.abs(np.average(errors, axis=1, weights=weights)),
        "outliers": np.average(np.abs(errors) > OUTLIER_LIMIT, axis=1, weights=weights),
    }
    least = {name: values.min() for name, values in scores.items()}
    tolerated = {
        "sigma68": 1.2 * least["sigma68"],
        "bias": least["bias"] + 0.5 * least["sigma68"],
        "outliers": 1.2 * least["outliers"] + 0.002,
    }
    faults = sum(scores[name] > tolerated[name] for name in scores if name != criterion)
    return list(points)[np.lexsort([scores[criterion], faults])[0]]
