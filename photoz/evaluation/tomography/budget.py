"""The error budget of n(z), and the one estimate that follows from it.

The stack of a bin's PDFs has a mean m. Its spectra say that this is off by b. That is itself
uncertain by σ, from their number, their fields and their selection; and the PDFs alone are trusted
to τ. With f the share of the bin that the spectra cover, the combined mean is

    m + f t b,      where t = τ² / (τ² + σ²).

The stacked estimate has t = 0, and the direct one t = 1. docs/nz.md describes each term.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from photoz.core.tables import Columns
from photoz.evaluation.scoring.cells import CELL
from photoz.evaluation.tomography.distributions import (
    Distributions,
    at_knots,
    knot_shares,
    moments,
    moved,
    normalised,
)
from photoz.evaluation.tomography.evidence import Evidence
from photoz.evaluation.tomography.modes import (
    counting_modes,
    mean_errors,
    realise,
    shapeless_modes,
)

INHERITED = 0.7  # the least share of the spectra's errors that PDFs made from them have too
PRIOR_FIELDS = 4  # the fields that the error from their area counts as, against their scatter
# Errors that nothing measures, as shares of the PDFs' typical width.
CALIBRATION, SELECTION, UNTESTED, EXTRAPOLATION = 0.1, 0.08, 0.15, 0.7
# And as shares of a disagreement, or of a correction.
DISAGREEMENT, CORRECTION = 0.4, 0.5


@dataclass(frozen=True, eq=False)
class Budget:
    """The errors that some evidence implies, for any trust in the spectra."""

    evidence: Evidence

    @cached_property
    def _of_spectra(self) -> dict[str, np.ndarray]:
        """The modes of what the spectra say: those that make up σ."""
        known = self.evidence
        density, spectra = known.galaxies, known.residuals
        # A few outliers make up much of the variance, so what the PDFs expect of it counts too.
        noise = np.sqrt((spectra.variance + known.variance) / 2 / np.maximum(spectra.size, 1))
        measured = 1 - PRIOR_FIELDS / (PRIOR_FIELDS + np.maximum(spectra.fields - 1, 0))
        fields = [
            _scaled(known.spectra_clustering, np.sqrt(1 - measured)),
            shapeless_modes(density, np.sqrt(measured * spectra.between)),
        ]
        selection = np.hypot(SELECTION * known.widths[0], DISAGREEMENT * known.disagreements[0])
        return {
            "counting": counting_modes(density, noise),
            "sample_variance": np.concatenate(fields),
            "selection": shapeless_modes(density, selection),
        }

    @cached_property
    def _calibration(self) -> np.ndarray:
        """τ. PDFs that the spectra find far off are trusted the less."""
        known = self.evidence
        return np.hypot(CALIBRATION * known.widths[0], CORRECTION * known.residuals.bias)

    @cached_property
    def bias_error(self) -> np.ndarray:
        """σ."""
        return mean_errors(np.concatenate(list(self._of_spectra.values())))

    @cached_property
    def trust(self) -> np.ndarray:
        """t, which is 0 in a bin with no spectra."""
        prior = self._calibration**2
        return prior / (prior + self.bias_error**2 + 1e-30) * (self.evidence.residuals.size > 0)

    def terms(self, trust: np.ndarray) -> dict[str, np.ndarray]:
        """The modes of each term that applies, for an estimate that trusts the spectra so far."""
        known = self.evidence
        density, covered = known.galaxies, known.covered
        shared = covered * np.maximum(trust, INHERITED)
        terms = {name: _scaled(modes, shared) for name, modes in self._of_spectra.items()}
        own = counting_modes(density, moments(density)[1] / np.sqrt(known.size))
        beyond = np.hypot(
            (EXTRAPOLATION if known.extrapolates else UNTESTED) * known.widths[1],
            DISAGREEMENT * known.disagreements[1],
        )
        terms = {
            "counting": np.concatenate([own, terms["counting"]]),
            "sample_variance": np.concatenate([known.target_clustering, terms["sample_variance"]]),
            "zero_points": known.zero_points,
            "beyond_spectra": shapeless_modes(density, (1 - covered) * beyond),
            "selection": terms["selection"],
            "calibration": shapeless_modes(density, covered * (1 - trust) * self._calibration),
        }
        if known.galaxies is not known.stacked:
            shifts = np.abs(moments(known.stacked)[0] - moments(density)[0])
            terms["stars"] = shapeless_modes(density, CORRECTION * shifts)
        return terms

    def errors(self) -> Columns:
        """The standard error of each bin's combined mean that each term gives."""
        return {name: mean_errors(modes) for name, modes in self.terms(self.trust).items()}

    def estimates(self) -> dict[str, Distributions]:
        """The "combined" estimate, the "stacked" one and any "direct" one, each with its errors.

        If there is nothing to combine, the stack is the only one.
        """
        known = self.evidence
        stack, bias = known.galaxies, known.covered * known.residuals.bias
        means, none = moments(stack)[0], np.zeros(len(stack))
        found = {"stacked": (known.stacked, none)}
        if known.has_direct:
            found["direct"] = moved(known.histograms, means + bias), none + 1
        if self.trust.any() or stack is not known.stacked:
            reshaped = _towards(stack, known.histograms, known.covered * self.trust)
            found = {"combined": (moved(reshaped, means + self.trust * bias), self.trust)} | found
        return {
            name: realise(density, np.concatenate(list(self.terms(trust).values())))
            for name, (density, trust) in found.items()
        }


def _scaled(modes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return modes * factors[:, None]


def _towards(stack: np.ndarray, histograms: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Stacks that have gone part of the way to the histograms' shapes, but not to their spikes."""
    shares = knot_shares(stack)
    ratios = at_knots(moved(histograms, moments(stack)[0]), shares) / at_knots(stack, shares)
    factors = np.einsum("bk,bkc->bc", 1 + parts[:, None] * (ratios - 1), shares)
    return normalised(stack * factors * CELL)
