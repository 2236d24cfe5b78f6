"""What DES and LSST require of photometric redshifts, each by its own definitions.

DES's are its science requirements R-8 and R-23, as its science verification applied them: to
zbest - z, which is not divided by 1 + z.

LSST's limits are those of section 3.8 of its Science Book, for the galaxies with i < 25.3. They are
measured as DESC does (Schmidt et al. 2020, and the package qp): with a median and an interquartile
range, which outliers do not widen unless a quarter of all galaxies lie to one side.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from photoz.core.quantity import REDSHIFT
from photoz.core.statistics import deviation, mean, quantiles, sigma68
from photoz.core.tables import Columns
from photoz.model.model import Model

# Each survey's camera, and the filters that tell its data from others of that camera's.
SIGNATURES = {"des": ("decam", "grizy"), "lsst": ("lsst", "")}
IQR_OF_A_GAUSSIAN = 1.349
LEAST_LSST_OUTLIER = 0.06


class Requirement(NamedTuple):
    """An upper limit on the size of one of a survey's figures.

    Attributes:
        survey: "des" or "lsst".
        name: The figure's key among that survey's.
        meaning: The figure in words.
        limit: The limit.
        panel: Our own figure of the same kind, beside which it is plotted.
        label: Its name in that plot.
    """

    survey: str
    name: str
    meaning: str
    limit: float
    panel: str
    label: str


_OUTLIERS = "outlier_fraction"
REQUIREMENTS = (
    Requirement("des", "sigma68", "σ68 of zbest − z", 0.12, "sigma68", "σ68 of zbest − z"),
    Requirement(
        "des", "beyond_2_sigma", "share beyond 2 standard deviations", 0.1, _OUTLIERS, "beyond 2σ"
    ),
    Requirement(
        "des", "beyond_3_sigma", "share beyond 3 standard deviations", 0.015, _OUTLIERS, "beyond 3σ"
    ),
    Requirement(
        "lsst", "sigma_iqr", "σ of dz, from its interquartile range", 0.05, "sigma68", "σ from IQR"
    ),
    Requirement(
        "lsst", "outlier_rate", "share with |dz| over 3σ and 0.06", 0.1, _OUTLIERS, "beyond 3σ"
    ),
    Requirement("lsst", "median", "size of the median of dz", 0.003, "bias", "median"),
)


def surveys_of(model: Model | None, asked: Sequence[str]) -> list[str]:
    """The surveys to test: those asked for, or the one that the model's bands are of.

    Its camera must have taken the reference band. Of DECam's wide surveys only DES has the Y band,
    so DELVE's and the Legacy Surveys' data are not taken for it.
    """
    if asked or not model:
        return [survey for survey in dict.fromkeys(asked) if survey != "none"]
    cameras = {each.band: each.instrument for each in model.needs.filters}
    return [
        survey
        for survey, (camera, bands) in SIGNATURES.items()
        if all(cameras.get(band) == camera for band in (model.reference_band, *bands))
    ]


def survey_figures(scores: Columns, survey: str) -> dict[str, float]:
    """One survey's figures: DES's are of zbest - z, and LSST's of dz.

    Both have the mean, the standard deviation, sigma68, and the shares of galaxies further from the
    mean than 2 and 3 of each width. LSST's also have the `median`, `sigma_iqr` = IQR / 1.349, and
    the `outlier_rate`: the share with abs(dz) > max(0.06, 3 sigma_iqr).
    """
    weights, estimate, true = scores.get("weight"), scores["zbest"], scores["redshift"]
    errors = estimate - true if survey == "des" else REDSHIFT.scaled_error(estimate, true)
    bias, scatter, width = (f(errors, weights) for f in (mean, deviation, sigma68))
    distance = np.abs(errors - bias)
    figures = {"bias": bias, "scatter": scatter, "sigma68": width} | {
        f"beyond_{multiple}_{name}": mean(distance > multiple * unit, weights)
        for name, unit in (("sigma", scatter), ("sigma68", width))
        for multiple in (2, 3)
    }
    if survey == "des":
        return figures
    low, median, high = quantiles(errors, [0.25, 0.5, 0.75], weights).tolist()
    sigma = (high - low) / IQR_OF_A_GAUSSIAN
    rate = mean(np.abs(errors) > max(LEAST_LSST_OUTLIER, 3 * sigma), weights)
    return figures | {"median": median, "sigma_iqr": sigma, "outlier_rate": rate}


def requirements_of(surveys: Sequence[str]) -> list[Requirement]:
    """The requirements of some surveys."""
    return [each for each in REQUIREMENTS if each.survey in surveys]


def judge(figures: dict[str, Any], surveys: Sequence[str]) -> list[dict[str, Any]]:
    """Each requirement's value and whether it is met, given `survey_figures` under each name."""
    judged = []
    for survey, name, meaning, limit, *_ in requirements_of(surveys):
        value = abs(figures[survey][name])
        labels = {"survey": survey.upper(), "name": name, "meaning": meaning}
        judged.append(labels | {"value": value, "limit": limit, "passed": value < limit})
    return judged
