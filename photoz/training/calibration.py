"""Fitting a `Blend` by the likelihood of the true redshifts under out-of-fold PDFs."""

from collections.abc import Callable

import numpy as np

from photoz.core.compiled import exp, kernel, single
from photoz.core.quantity import Quantity
from photoz.estimators.member import Mixture
from photoz.model.predictors.blend import Blend, pooled, softmax
from photoz.model.predictors.rendering import density_at, render

# The prior precision of each coefficient but the constant, against the summed log likelihood.
GATE_RESTRAINT, POWER_RESTRAINT = 4.0, 100.0


def fit_calibration(
    mixtures: list[Mixture],
    context: np.ndarray,
    redshift: np.ndarray,
    weights: np.ndarray,
    grid: np.ndarray,
    blur: float,
    quantity: Quantity,
) -> tuple[Blend, float]:
    """Fit how the members are weighted, and then the power that their sum is raised to.

    Each step maximises the weighted log likelihood of the true redshifts.

    Args:
        mixtures: Each member's out-of-fold PDFs for the same galaxies.
        context: What the blend may vary with, (galaxies, columns).
        redshift: The true redshifts.
        weights: The galaxies' weights to the target.
        grid: The redshifts on which PDFs are normalised, evenly spaced from 0.
        blur: As in `Blend`. It is given, not fitted.
        quantity: What the PDFs are of.

    Returns:
        The blend, and the weighted mean of ln p(true redshift) that it reaches.
    """
    densities = [density_at(*each[:3], redshift, blur, quantity) for each in mixtures]
    gate, _ = fit_gate(densities, context, weights)
    stacked = render(*pooled(mixtures, softmax(context @ gate.T)), grid, blur, quantity)
    logs = np.log(np.maximum(stacked, 1e-9, out=stacked), out=stacked)[None]
    powers, score = fit_powers(
        logs, redshift / grid[1], context, weights, lambda x: x.clip(*Blend.power_range)
    )
    return Blend(gate, powers[0], blur), score - float(np.log(grid[1]))


def _as_counts(weights: np.ndarray) -> np.ndarray:
    """Weights that sum to their effective size, against which the restraints are set."""
    return weights * weights.sum() / (weights**2).sum()


def fit_gate(
    at_truth: list[np.ndarray], context: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Fit the members' weights a = softmax(gate c), for a galaxy whose context is c.

    The gate maximises the sum over galaxies of weight ln(sum over m of a_m p_m). A Gaussian prior
    holds it near equal and constant weights, which matters where the galaxies are few.

    Args:
        at_truth: For each member, its density p_m at each galaxy's true redshift.
        context: (galaxies, columns), of which the first is constant.
        weights: Of the galaxies.

    Returns:
        The gate, (members, columns); and that sum with the prior's term, over the sum of the
            weights.
    """
    from scipy.optimize import minimize

    densities, weights = np.column_stack(at_truth) + 1e-12, _as_counts(weights)
    shape, context = (densities.shape[1], context.shape[1]), context.astype(float)
    restraint = np.r_[0.02, np.full(shape[1] - 1, GATE_RESTRAINT)]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        gate = flat.reshape(shape)
        shares = softmax(context @ gate.T)
        total = np.einsum("rm,rm->r", shares, densities)
        slopes = shares * (1 - densities / total[:, None]) * weights[:, None]
        value = 0.5 * (restraint * gate**2).sum() - weights @ np.log(total)
        return value / weights.sum(), (
            slopes.T @ context + restraint * gate
        ).ravel() / weights.sum()

    found = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-6)
    return found.x.reshape(shape).astype(np.float32), -found.fun


def fit_powers(
    logs: np.ndarray,
    places: np.ndarray,
    context: np.ndarray,
    weights: np.ndarray,
    bounded: Callable[[np.ndarray], np.ndarray],
    sum_restraint: float = 0.0,
) -> tuple[np.ndarray, float]:
    """The exponents t_k = powers_k . context that make a product of p_k ** t_k likeliest.

    The log likelihood is concave in them, so a few steps of Newton's method find them.

    Args:
        logs: ln p_k on a uniform grid, float32 (factors, galaxies, points).
        places: Where each true redshift lies, in steps of that grid.
        context: (galaxies, columns), of which the first is constant.
        weights: Of the galaxies.
        bounded: Brings exponents, (factors, galaxies), into the range that prediction keeps to.
        sum_restraint: The precision of a prior that the exponents sum to 1.

    Returns:
        The powers, (factors, columns); and the mean log probability of the truth's grid step.
    """
    (factors, rows, points), weights = logs.shape, _as_counts(weights)
    below = places.astype(int).clip(0, points - 2)
    low, high = logs[:, np.arange(rows), below], logs[:, np.arange(rows), below + 1]
    # A redshift that no member foresaw must not blunt every other PDF.
    at_truth = np.maximum(low + (places - below).clip(0, 1) * (high - low), -8)
    constant = np.tile(np.eye(context.shape[1])[0], factors)
    restraint = np.diag(POWER_RESTRAINT * (1 - 0.9 * constant))
    restraint += sum_restraint * np.outer(constant, constant)
    start = constant / factors
    powers, total = start.copy(), np.empty(rows, np.float32)
    means, covariances = np.empty((factors, rows), "f4"), np.empty((factors, factors, rows), "f4")
    for _ in range(4):
        exponents = bounded(powers.reshape(factors, -1) @ context.T).astype(np.float32)
        _tilted_moments(logs, exponents, total, means, covariances)
        slope = ((weights * (at_truth - means)) @ context).ravel() - restraint @ (powers - start)
        curvature = np.block(
            [[context.T * (weights * x) @ context for x in row] for row in covariances]
        )
        powers += np.linalg.solve(curvature + restraint, slope)
    score = np.average((exponents * at_truth).sum(axis=0) - np.log(total), weights=weights)
    return powers.reshape(factors, -1).astype(np.float32), float(score)


@kernel
def _tilted_moments(
    logs: np.ndarray,
    exponents: np.ndarray,
    totals: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
) -> None:
    """The sum of the product of p_k ** t_k, and the means and covariances of ln p_k under it."""
    factors, rows, points = logs.shape
    tilted = np.empty(points, np.float32)
    for row in range(rows):
        tilted[:] = 0
        for k in range(factors):
            for at in range(points):
                tilted[at] += exponents[k, row] * logs[k, row, at]
        total = single(0)
        for at in range(points):
            tilted[at] = exp(tilted[at])
            total += tilted[at]
        totals[row] = total
        for k in range(factors):
            for other in range(k + 1):
                first = second = single(0)
                for at in range(points):
                    first += tilted[at] * logs[k, row, at]
                    second += tilted[at] * logs[k, row, at] * logs[other, row, at]
                means[k, row] = first / total
                covariance = second / total - means[k, row] * means[other, row]
                covariances[k, other, row] = covariances[other, k, row] = covariance
