"""How the members are weighted for each galaxy, and how their sum is then sharpened."""

from dataclasses import dataclass

import numpy as np

from photoz.core.quantity import Quantity
from photoz.estimators.member import Batch, Mixture
from photoz.features.space import FeatureSpace
from photoz.model.predictors.rendering import render, sharpen


def context(batch: Batch) -> np.ndarray:
    """What a blend may vary with, (galaxies, context_size).

    The columns are a constant, the brightness and its square, Q_NN, the depth, a mark for each
    missing band or feature, and the share of unknown errors. Each is scaled to about unit size.
    """
    inputs, space = batch.inputs, batch.space
    brightness = inputs[:, 0].clip(-2.5, 2.5)
    depth = inputs[:, space.error_inputs].mean(axis=1) / 2
    varying = [brightness, brightness**2 / 2, 2 * batch.neighbors.q_nn - 1, depth]
    return np.column_stack([np.ones_like(depth), *varying, inputs[:, space.missing_inputs]])


def context_size(space: FeatureSpace) -> int:
    """The number of columns of `context`."""
    return 5 + space.size - space.missing_inputs.start


@dataclass(frozen=True, eq=False)
class Blend:
    """The rule that makes one PDF of the members' PDFs p_m, for a galaxy whose context is c.

        p(z) is proportional to (sum over m of w_m p_m(z)) ** t,
        with w = softmax(gate c) and t = power . c

    Attributes:
        gate: (members, context_size).
        power: (context_size,). An exponent t above 1 narrows a PDF, and one below 1 widens it.
        blur: Each p_m is first convolved with a Gaussian of this width, times 1 + z.
        power_range: The least and the greatest t.
    """

    gate: np.ndarray
    power: np.ndarray
    blur: float
    power_range: tuple[float, float] = (0.4, 3.0)

    def shares(self, context: np.ndarray) -> np.ndarray:
        """Each member's weight w, (galaxies, members)."""
        return softmax(np.einsum("rc,mc->rm", context, self.gate))

    def stacked(
        self, mixtures: list[Mixture], context: np.ndarray, grid: np.ndarray, quantity: Quantity
    ) -> np.ndarray:
        """The weighted sum of the members' densities on the grid, (galaxies, points)."""
        return render(*pooled(mixtures, self.shares(context)), grid, self.blur, quantity)

    def density(
        self, mixtures: list[Mixture], context: np.ndarray, grid: np.ndarray, quantity: Quantity
    ) -> np.ndarray:
        """The blended densities on the grid, (galaxies, points), not yet normalised."""
        density = self.stacked(mixtures, context, grid, quantity)
        sharpen(density, np.einsum("rc,c->r", context, self.power).clip(*self.power_range))
        return density


def softmax(scores: np.ndarray) -> np.ndarray:
    """exp(scores), with each row scaled to sum to 1."""
    raised = np.exp(scores.clip(-40, 40))
    return raised / np.einsum("rm->r", raised)[:, None]


def pooled(
    mixtures: list[Mixture], shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the members' Gaussians, as one mixture.

    Args:
        mixtures: Each member's PDFs for the same galaxies.
        shares: The members' weights, (galaxies, members).

    Returns:
        The weights, means and widths, each (galaxies, all the members' Gaussians).
    """
    weights = [
        each.weights * share[:, None] for each, share in zip(mixtures, shares.T, strict=True)
    ]
    means, widths = [each.means for each in mixtures], [each.widths for each in mixtures]
    return np.hstack(weights), np.hstack(means), np.hstack(widths)
