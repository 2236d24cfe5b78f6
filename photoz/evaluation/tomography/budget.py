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

INHERITED = 0.7  # the share of the spectra's errors that PDFs which follow them have too
# What an expected variance counts as, against the one that is found among so many.
PRIOR_SPECTRA, PRIOR_FIELDS = 300, 4
# Errors that nothing measures, as shares of the PDFs' mean width. PDFs are off by the first if fair
# spectra calibrated them, by the second if none did, and by the third if members extrapolate.
CALIBRATED, UNTESTED, EXTRAPOLATED = 0.1, 0.15, 0.7
# The spectra's selection, if they seem fair and if they do not; and if no atlas can tell.
FAIR, UNFAIR, UNKNOWN = 0.06, 0.4, 0.1
DISAGREEMENT, CORRECTION = 0.25, 0.5  # the shares of a dissent and of a shift that are errors
LEAST_UNTESTED = 0.006  # in 1 + z: however sharp, no untested PDFs are nearer than this


@dataclass(frozen=True, eq=False)
class Budget:
    """The errors that some evidence implies, for any weight t of the spectra."""

    evidence: Evidence

    @cached_property
    def _of_spectra(self) -> dict[str, np.ndarray]:
        """The modes of what the spectra say: those that make up σ."""
        known = self.evidence
        density, spectra = known.galaxies, known.residuals
        # Outliers make up much of the variance, and the PDFs know them better than few spectra do.
        variance = spectra.size * spectra.variance + PRIOR_SPECTRA * known.variance
        noise = np.sqrt(variance / (spectra.size + PRIOR_SPECTRA) / np.maximum(spectra.size, 1))
        measured = 1 - PRIOR_FIELDS / (PRIOR_FIELDS + np.maximum(spectra.fields - 1, 0))
        fields = [
            _scaled(known.spectra_clustering, np.sqrt(1 - measured)),
            shapeless_modes(density, np.sqrt(measured * spectra.between)),
        ]
        usual = UNKNOWN if known.extrapolates else UNFAIR + (FAIR - UNFAIR) * known.fairness
        selection = np.hypot(usual * known.widths[0], self._dissent)
        return {
            "counting": counting_modes(density, noise),
            "sample_variance": np.concatenate(fields),
            "selection": shapeless_modes(density, selection),
        }

    @cached_property
    def _dissent(self) -> np.ndarray:
        """The error that the members' disagreement with the atlas implies. It levels off."""
        width = self.evidence.widths[0].clip(1e-9)
        return DISAGREEMENT * width * np.tanh(self.evidence.disagreement / width)

    @cached_property
    def _calibration(self) -> np.ndarray:
        """τ. PDFs that the spectra find far off are trusted the less."""
        known = self.evidence
        untested = self._untested(known.widths[0])
        usual = untested + (CALIBRATED * known.widths[0] - untested) * known.fairness
        excess = np.maximum(known.residuals.bias**2 - self.bias_error**2, 0)
        return np.hypot(usual, CORRECTION * np.sqrt(excess))

    def _untested(self, widths: np.ndarray) -> np.ndarray:
        """The error of PDFs of these widths that no spectra have a say in."""
        known = self.evidence
        share = EXTRAPOLATED if known.extrapolates else UNTESTED
        return np.hypot(share * widths, LEAST_UNTESTED * (1 + moments(known.galaxies)[0]))

    @cached_property
    def bias_error(self) -> np.ndarray:
        """σ."""
        return mean_errors(np.concatenate(list(self._of_spectra.values())))

    @cached_property
    def weight(self) -> np.ndarray:
        """t, which is 0 in a bin with no spectra."""
        prior = self._calibration**2
        return prior / (prior + self.bias_error**2 + 1e-30) * (self.evidence.residuals.size > 0)

    def terms(self, weight: np.ndarray) -> dict[str, np.ndarray]:
        """The modes of each term, for an estimate that gives the spectra this weight."""
        known = self.evidence
        density, covered = known.galaxies, known.covered
        shared = covered * np.maximum(weight, INHERITED * known.fairness)
        terms = {name: _scaled(modes, shared) for name, modes in self._of_spectra.items()}
        own = counting_modes(density, moments(density)[1] / np.sqrt(known.size))
        # In a bin with too few spectra to test them, the members still shape the PDFs.
        beyond = np.hypot(self._untested(known.widths[1]), self._dissent * (covered == 0))
        terms = {
            "counting": np.concatenate([own, terms["counting"]]),
            "sample_variance": np.concatenate([known.target_clustering, terms["sample_variance"]]),
            "zero_points": known.zero_points,
            "beyond_spectra": shapeless_modes(density, (1 - covered) * beyond),
            "selection": terms["selection"],
            "calibration": shapeless_modes(density, covered * (1 - weight) * self._calibration),
        }
        if known.galaxies is not known.stacked:
            shifts = np.abs(moments(known.stacked)[0] - moments(density)[0])
            terms["stars"] = shapeless_modes(density, CORRECTION * shifts)
        return terms

    def errors(self) -> Columns:
        """The standard error of each bin's combined mean that each term gives."""
        return {name: mean_errors(modes) for name, modes in self.terms(self.weight).items()}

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
        if self.weight.any() or stack is not known.stacked:
            reshaped = _towards(stack, known.histograms, known.covered * self.weight)
            found = {"combined": (moved(reshaped, means + self.weight * bias), self.weight)} | found
        return {
            name: realise(density, np.concatenate(list(self.terms(weight).values())))
            for name, (density, weight) in found.items()
        }


def _scaled(modes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return modes * factors[:, None]


def _towards(stack: np.ndarray, histograms: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Stacks that have gone part of the way to the histograms' shapes, but not to their spikes."""
    shares = knot_shares(stack)
    ratios = at_knots(moved(histograms, moments(stack)[0]), shares) / at_knots(stack, shares)
    factors = np.einsum("bk,bkc->bc", 1 + parts[:, None] * (ratios - 1), shares)
    return normalised(stack * factors)
