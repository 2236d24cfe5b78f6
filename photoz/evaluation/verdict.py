"""The run in plain words, and the checks that need its scores.

A check is passed only on evidence that could have failed it. So a forecast can raise a doubt about
the calibration, but cannot clear it: the PDFs were calibrated on those very galaxies.
"""

from typing import Any

import numpy as np

from photoz.core.quantity import Quantity
from photoz.core.statistics import mean
from photoz.core.tables import Columns
from photoz.pdfs.doubts import NEVER, Check, Grade, grade_of

FEW_GALAXIES = 200
MUCH_FROM_PDFS = 0.1  # the share of a forecast past which it rests on them
PIT_LIMITS = 0.03, 0.05, 0.15  # minor, a warning and serious, as are the next
COVERAGE_LIMITS = 0.04, 0.07, 0.2
FORECAST_LIMITS = 1.25, 1.25, 2
UNTESTED_LIMITS = 0.03, 0.1, NEVER


def main_figures(metrics: dict[str, Any]) -> dict[str, Any] | None:
    """The measured figures if there is a truth, else the forecast, if there is one."""
    return metrics if "bias" in metrics else metrics.get("forecast")


def summary(metrics: dict[str, Any], quantity: Quantity) -> str:
    """A few sentences on the accuracy, with where the figures come from."""
    figures, name = main_figures(metrics), quantity.name
    if figures is None:
        return f"Without a true {name} or the model, the accuracy is unknown."
    measured = figures is metrics
    basis = (
        f"Measured on {figures['count']:,} galaxies of known {name}"
        if measured
        else _forecast_basis(figures)
    )
    width = (
        f"{figures['sigma68']:.3g} in {name}"
        if quantity.scaling
        else f"{figures['sigma68']:.3f} (1+z)"
    )
    text = (
        f"{basis}: two in three errors lie in a range of ±{width}, and "
        f"{figures['outlier_fraction']:.1%} of galaxies are outliers. "
    )
    if measured:
        held = f"{figures['coverage_68']:.0%} and {figures['coverage_95']:.0%}"
        text += f"The PDFs' 68% and 95% intervals hold the truth {held} of the time."
    else:
        fair = ["the spectra are a fair sample of galaxies that look alike"] * bool(
            figures["spectra"]
        )
        honest = ["the PDFs are as wide as they should be"] * (
            figures["from_pdfs"] > MUCH_FROM_PDFS
        )
        text += f"That holds only if {', and '.join(fair + honest)}."
    if not (judged := figures.get("requirements")):
        return text
    surveys = " and ".join(dict.fromkeys(each["survey"] for each in judged))
    met = f"{sum(each['passed'] for each in judged)} of the {len(judged)}"
    return f"{text} The {'run' if measured else 'forecast'} meets {met} {surveys} requirements."


def _forecast_basis(forecast: dict[str, Any]) -> str:
    if not forecast["spectra"]:
        return "Forecast from the PDFs themselves, as no spectra stand in for the target"
    return (
        f"Forecast from {forecast['spectra']:,} training galaxies weighted to the target, and for "
        f"{forecast['from_pdfs']:.0%} from its own PDFs"
    )


def score_checks(metrics: dict[str, Any], quantity: Quantity) -> list[Check]:
    """What the measured figures show and, where there are none, what is left unchecked.

    Args:
        metrics: The contents of metrics.json so far, with or without measured figures.
        quantity: What the PDFs are of.
    """
    forecast, name = metrics.get("forecast"), quantity.name
    if "bias" not in metrics:
        text = f"Only galaxies of known {name} that were not trained on can test it: give --truth."
        untested = Check("calibration", Grade.UNTESTED, f"Whether the PDFs are calibrated. {text}")
        hidden = (
            f"Whether the spectra miss some values of {name} among galaxies that look alike. No "
            "weight mends that, and no forecast sees it."
        )
        if not (training := metrics.get("training")):
            return [untested]
        fault = _calibration(training | training["scores"], "Even on the training set, the")
        return [
            fault if fault.grade in (Grade.WARNING, Grade.SERIOUS) else untested,
            Check("selection_of_the_spectra", Grade.UNTESTED, hidden),
        ]
    checks = [_join(metrics), _calibration(metrics, "The")]
    if (size := metrics["effective_size"]) < FEW_GALAXIES:
        text = f"The figures rest on an effective sample of only {size:,.0f}."
        checks.append(Check("truth", Grade.WARNING, text))
    return checks + ([_against_forecast(metrics, forecast)] if forecast else [])


def _join(metrics: dict[str, Any]) -> Check:
    enough = metrics["effective_size"] >= FEW_GALAXIES
    if enough and metrics["correlation"] < 0.1 and metrics["coverage_68"] < 0.5:
        text = "The estimates are unrelated to the truth: do the files share ids?"
        return Check("join", Grade.SERIOUS, text)
    if repeats := metrics["left_out"]["repeated_id"]:
        return Check(
            "join", Grade.WARNING, f"{repeats:,} rows have a repeated id, and are left out."
        )
    return Check("join", Grade.PASSED, "No galaxy that is scored shares its id with another.")


def _calibration(figures: dict[str, Any], opening: str) -> Check:
    """The PIT and the 68% intervals, each against a limit and against counting noise."""
    root, distance, held = (
        figures["effective_size"] ** 0.5,
        figures["pit_ks"],
        figures["coverage_68"],
    )
    gap = abs(held - 0.6827)
    # Chance alone passes each of these one time in a hundred.
    grades = [
        grade_of(distance * (distance > 1.63 / root), *PIT_LIMITS),
        grade_of(gap * (gap > 1.2 / root), *COVERAGE_LIMITS),
    ]
    grade = min(grades, key=list(Grade).index)
    found = f"the PIT is {distance:.3f} from uniform, and the 68% intervals hold {held:.0%}."
    if grade is not Grade.PASSED:
        how = "slightly miscalibrated" if grade is Grade.MINOR else "poorly calibrated"
        return Check("calibration", grade, f"{opening} PDFs are {how}: {found}")
    if 1.63 / root > 2 * PIT_LIMITS[1]:
        text = f"The galaxies are too few to show that the PDFs are calibrated, but {found}"
        return Check("calibration", Grade.UNTESTED, text)
    return Check("calibration", grade, f"{opening} PDFs are calibrated: {found}")


def _against_forecast(metrics: dict[str, Any], forecast: dict[str, Any]) -> Check:
    """Whether sigma68 and the outliers are as forecast. Outliers may be twice as far from it."""

    def excess(name: str) -> float:
        errors = [each.get("counting_errors", each["errors"])[name] for each in (metrics, forecast)]
        least = metrics[name] - 3 * float(np.hypot(*errors))
        return least / max(forecast[name], 0.002 * (name != "sigma68"), 1e-300)

    grade = grade_of(
        max(excess("sigma68"), max(excess("outlier_fraction"), 0) ** (1 / 3)), *FORECAST_LIMITS
    )
    text = (
        f"σ68 is {metrics['sigma68']:.3g} and {metrics['outlier_fraction']:.1%} are outliers, "
        f"where the forecast was {forecast['sigma68']:.3g} and "
        f"{forecast['outlier_fraction']:.1%}"
    )
    if grade is not Grade.PASSED:
        text += ": the galaxies of the truth differ from the target or from what the model knows"
    elif metrics["effective_size"] < FEW_GALAXIES:
        grade = Grade.UNTESTED
    return Check("forecast", grade, f"{text}.")


def reach_check(scores: Columns, target: Columns, magnitude: str | None) -> list[Check]:
    """Whether the scored galaxies reach as faint as the target, if there is a magnitude.

    Args:
        scores: A sample of the scored galaxies, with their reference `magnitude`.
        target: A sample of all selected ones.
        magnitude: That magnitude's column in it, or None.
    """
    if not (magnitude and np.isfinite(scores["magnitude"]).any()):
        return []
    faintest = float(np.nanquantile(scores["magnitude"], 0.99))
    share = mean(target[magnitude] > faintest, target["selection_weight"])
    grade = grade_of(share, *UNTESTED_LIMITS)
    if grade is Grade.PASSED:
        return [Check("truth", grade, "The galaxies that are scored reach as faint as the target.")]
    text = (
        f"The truth ends at about magnitude {faintest:.1f}, and {share:.0%} of the target is "
        "fainter. The measured figures say nothing of those galaxies."
    )
    return [Check("truth", grade, text)]


def further_lines(metrics: dict[str, Any], quantity: Quantity) -> list[str]:
    """For a printout: the likely stars and what cutting them changes, and how other runs differ."""
    lines, best, counts = [], quantity.column("zbest"), metrics["target"]
    if stars := metrics.get("stars"):
        text = (
            f"Likely stars: {counts['likely_star']:,}. Likely quasars: {counts['likely_quasar']:,}."
        )
        before, after = stars["before"], stars.get("after", {})
        if "mean" in after:
            means = f"from {before['mean']:.4g} to {after['mean']:.4g}"
            text += f" The cut {stars['cut']} leaves {after['count']:,} rows, and takes the mean"
            text += f" {quantity.name} {means}."
        lines.append(text)
    for entry in metrics.get("compare", ()):
        if change := entry.get("change"):
            lines.append(
                f"In {entry['file']}, {best} differs by {change['median_shift']:+.2g} ± "
                f"{change['sigma68']:.2g}{' (1+z)' * bool(quantity.growth)}, and in "
                f"{change['moved_far']:.1%} of the galaxies by more than an outlier does."
            )
    return lines
