"""The kernels that weigh an object's photometry against every type at a redshift.

Fluxes are in units of the object's flux in its reference band. A type at one redshift is a *cell*,
and the 32 cells of one redshift are a *node*, computed together as the lanes of one vector.

A cell is scaled to match the reference band, and then predicts the flux m_b in band b. Fluxes are
compared as g(f) = ln(f + sqrt(f² + s²)), which is a log where the band is well measured and linear
where it is noise. Multiplied back to units of flux by rho = sqrt(m² + s²), the residual is

    e_b = rho_b (g(f_b) - g(m_b)) = m_b (a_0 + Σ_k phi_bk a_k) + noise of variance d_b,
    d_b = sigma_b² + m_b² (scatter_b² + floor_b²).

The brightness a_0 is free, and the amplitude a_k of each mode is a unit normal. All are integrated
out in the space of the modes, so the cost is linear in the bands. With the normal equations
M = Σ_b l_b l_bᵀ / d_b + diag(0, 1, ..., 1), where l_b = m_b (1, phi_b), and with chi² the least
squares that they leave, the likelihood of n bands is a Student t of nu degrees of freedom:

    2 ln L = Σ_b ln(rho_b² / d_b) - ln det M - (nu + n - 1) ln(1 + chi² / nu) + constant.

The prior of a cell is its luminosity function at x = ln(luminosity / knee):

    ln P = height + slope x - cutoff max(x, 0)² + lean * (the object's relative brightness).

No kernel checks bounds: `View.check` does.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import carray

from photoz.atlas.population import GALAXY_TYPES, MODES, NODES, STAR, STAR_NODE, STEPS
from photoz.core import compiled
from photoz.core.compiled import inline, kernel, single
from photoz.core.vectors import (
    LANES,
    add,
    exp,
    load,
    log,
    lowest,
    maximum,
    repeat,
    reserve,
    sqrt,
    store,
    total,
)

MOST_BANDS = 64

# The fields of a table; the modes lie between these two.
FLUX, VARIANCE = 0, MODES + 1
# The fields of a prior.
HEIGHT, KNEE, SLOPE, CUTOFF, LEAN = range(5)
# The fields of a calibration: the factor on the model's flux, the floor², and the errors' scale².
GAIN, FLOOR, SCALE = range(3)
# The fields of an observation: g(f), s², and sigma², which is 0 if the band is unobserved.
VALUE, SOFTENING, NOISE = range(3)
# The fields of a summary: means over the types at the best node of the galaxies; and chi² at the
# best node of any class.
CHI, LUMINOSITY, TYPE, LEAST_CHI = range(4)

# A band's equation holds l_b, then e_b, then 1 / d_b.
UNKNOWNS = MODES + 1
RESIDUAL, WEIGHT = UNKNOWNS, UNKNOWNS + 1
SIDE = UNKNOWNS + 1
# Vectors of room on the stack.
_SQUARE, _EQUATIONS, _LOGS = SIDE * SIDE, MOST_BANDS * (SIDE + 1), 2 * (STEPS // LANES + 1)
# rho² / d is about this large. Divided by it, the product over eight bands stays within float32.
TYPICAL_WEIGHT = 256

LEVELS = 4  # a scan starts at every 16th node, and halves its stride this many times
_LANE = np.arange(LANES, dtype=np.float32)
_IS_GALAXY = (_LANE < GALAXY_TYPES).astype(np.float32)

Vector = Any


class Cells(NamedTuple):
    """What the kernels know of the atlas, in float32."""

    table: np.ndarray  # (node, band, field, lane)
    prior: np.ndarray  # (node, field, lane)
    calibration: np.ndarray  # (field, band)
    freedom: np.float32  # nu


class Rows(NamedTuple):
    """What the kernels know of the objects."""

    seen: np.ndarray  # (row, band, field)
    references: np.ndarray  # the index of each one's reference band
    brightness: np.ndarray  # ln(flux / nJy) in that band
    relative: np.ndarray  # the same, less that of the survey's typical object


class Scan(NamedTuple):
    """What a scan over redshift finds."""

    # (row, 2, node): the chance of each node, for a galaxy and for a quasar. At the stars' node,
    # the shares of the same two groups of lanes in the chance of a star.
    chances: np.ndarray
    evidence: np.ndarray  # (row, class): ln Σ P L over the class's cells
    summary: np.ndarray  # (row, field)


@inline
def _write_equations(
    cells: Cells, node: int, seen: np.ndarray, amplitude: Vector, equations: np.ndarray
) -> tuple[int, Vector]:
    """Store an equation for each observed band. Return their count, and Σ ln(rho² / d)."""
    table, calibration = cells.table, cells.calibration
    count, logs, product = 0, repeat(single(0)), repeat(single(1))
    for band in range(len(seen)):
        if not seen[band, NOISE] > 0:
            continue
        flux = load(table, (node, band, FLUX, 0)) * amplitude * calibration[GAIN, band]
        square = flux * flux
        softened = square + seen[band, SOFTENING]
        root = sqrt(softened)
        spread = load(table, (node, band, VARIANCE, 0)) + calibration[FLOOR, band]
        weight = 1 / (square * spread + seen[band, NOISE] * calibration[SCALE, band])
        store(equations, (count, 0, 0), flux)
        for mode in range(1, UNKNOWNS):
            store(equations, (count, mode, 0), flux * load(table, (node, band, mode, 0)))
        store(equations, (count, RESIDUAL, 0), root * (seen[band, VALUE] - log(flux + root)))
        store(equations, (count, WEIGHT, 0), weight)
        product = product * (1 / TYPICAL_WEIGHT) * (softened * weight)
        count += 1
        if count % 8 == 0:
            logs, product = logs + log(product), repeat(single(1))
    return count, logs + log(product)


@inline
def _sum_rows(equations: np.ndarray, count: int, first: int, last: int, normal: np.ndarray) -> None:
    """Fill some rows of the normal equations' lower triangle: as many as fit in the registers."""
    for i in range(first, last):
        for j in range(SIDE):
            store(normal, (i, j, 0), repeat(single(0 < i == j < UNKNOWNS)))
    for n in range(count):
        for i in range(first, last):
            weighted = load(equations, (n, WEIGHT, 0)) * load(equations, (n, i, 0))
            for j in range(SIDE):  # loops of a fixed length are unrolled
                if j <= i:
                    add(normal, (i, j, 0), weighted * load(equations, (n, j, 0)))


@inline
def _eliminate(normal: np.ndarray) -> Vector:
    """Factorise M = L D Lᵀ in place, and return its determinant.

    1 / D is left on the diagonal and Lᵀ above it. The last row and column are the residuals', so
    the corner becomes chi².
    """
    determinant = repeat(single(1))
    for k in range(UNKNOWNS):
        pivot = maximum(load(normal, (k, k, 0)), repeat(single(1 if k else 1e-3)))
        determinant, inverse = determinant * pivot, 1 / pivot
        store(normal, (k, k, 0), inverse)
        for i in range(SIDE):
            if i > k:
                factor = load(normal, (i, k, 0)) * inverse
                store(normal, (k, i, 0), factor)
                for j in range(SIDE):
                    if k < j <= i:
                        change = factor * load(normal, (j, k, 0))
                        store(normal, (i, j, 0), load(normal, (i, j, 0)) - change)
    return determinant


@inline
def _weigh(
    cells: Cells, node: int, rows: Rows, row: int, equations: np.ndarray, normal: np.ndarray
) -> tuple[Vector, Vector, Vector, np.float32]:
    """ln(P L), chi² and x of a node's cells, and nu + n - 1. Leaves M factorised in `normal`."""
    prior, reference, zero = cells.prior, rows.references[row], repeat(single(0))
    matched = load(cells.table, (node, reference, FLUX, 0)) * cells.calibration[GAIN, reference]
    amplitude = 1 / matched
    luminosity = log(amplitude) + rows.brightness[row] - load(prior, (node, KNEE, 0))
    beyond = maximum(luminosity, zero)
    expected = (
        load(prior, (node, HEIGHT, 0))
        + load(prior, (node, SLOPE, 0)) * luminosity
        - load(prior, (node, CUTOFF, 0)) * beyond * beyond
        + load(prior, (node, LEAN, 0)) * rows.relative[row]
    )
    count, logs = _write_equations(cells, node, rows.seen[row], amplitude, equations)
    _sum_rows(equations, count, 0, SIDE - 2, normal)
    _sum_rows(equations, count, SIDE - 2, SIDE - 1, normal)
    _sum_rows(equations, count, SIDE - 1, SIDE, normal)
    determinant = _eliminate(normal)
    chi = maximum(load(normal, (RESIDUAL, RESIDUAL, 0)), zero)
    power = cells.freedom + single(count - 1)
    fit = logs - log(determinant) - power * log(1 + chi * (single(1) / cells.freedom))
    return expected + 0.5 * fit, chi, luminosity, power


@inline
def _shares(weights: Vector) -> tuple[float, Vector, Vector]:
    """The highest of some ln weights; and the weights over it, of the galaxies and the quasars."""
    top = -lowest(0 - weights)
    shares = exp(weights - top)
    return top, shares * load(_IS_GALAXY, (0,)), shares * (1 - load(_IS_GALAXY, (0,)))


@inline
def _midpoint(
    before: float, left: float, right: float, after: float, worth: float, straight: float
) -> tuple[np.float32, bool]:
    """Interpolate ln(chance) between the middle two of four nodes; and must it be computed?

    It must if either is above `worth`, unless the curve bends by less than `straight`.
    """
    first, second = before - left - left + right, after - right - right + left
    smooth = max(abs(first), abs(second)) < straight
    cubic = (first + second) * single(1 / 16) if smooth else single(0)
    return (left + right) * single(0.5) - cubic, (max(left, right) > worth) & (not smooth)


@inline
def _normalise(logs: np.ndarray, kind: int, chances: np.ndarray, row: int) -> float:
    """Store a class's ln weights as chances that sum to 1, and return ln of their sum."""
    last = logs[kind, STEPS]
    highest, sums = repeat(last), repeat(single(0))
    for node in range(0, STEPS, LANES):
        highest = maximum(highest, load(logs, (kind, node)))
    top = -lowest(0 - highest)
    for node in range(0, STEPS, LANES):
        store(logs, (kind, node), exp(load(logs, (kind, node)) - top))
        sums = sums + load(logs, (kind, node))
    last = compiled.exp(max(last - top, single(-50)))
    mass = total(sums) + last
    for node in range(0, STEPS, LANES):
        store(chances, (row, kind, node), load(logs, (kind, node)) * (single(1) / mass))
    chances[row, kind, STEPS] = last / mass
    return top + compiled.log(mass)


@kernel
def scan(cells: Cells, rows: Rows, pruning: np.ndarray, found: Scan) -> None:
    """Fill `found` for every row, going from coarse to fine in redshift.

    `pruning` is (2, LEVELS). At each halving, a node is interpolated if its neighbours are further
    below the best than the first row says, or bend by less than the second row.
    """
    equations = carray(reserve(_EQUATIONS), (MOST_BANDS, SIDE + 1, LANES))
    normal = carray(reserve(_SQUARE), (SIDE, SIDE, LANES))
    logs = carray(reserve(_LOGS), (2, STEPS + LANES))
    queue, summary = np.empty(NODES, np.int64), found.summary
    for row in range(len(rows.seen)):
        best_galaxy = best = single(-np.inf)
        stride, waiting = 1 << LEVELS, 1
        queue[0] = STAR_NODE
        for node in range(0, STEPS + 1, stride):
            queue[waiting] = node
            waiting += 1
        for level in range(LEVELS + 1):
            for n in range(waiting):
                node = queue[n]
                weights, chi, luminosity, _ = _weigh(cells, node, rows, row, equations, normal)
                top, galaxies, quasars = _shares(weights)
                galaxy, quasar = total(galaxies), total(quasars)
                logs[0, node], logs[1, node] = (
                    top + compiled.log(galaxy),
                    top + compiled.log(quasar),
                )
                if top > best:
                    best = top
                    summary[row, LEAST_CHI] = total((galaxies + quasars) * chi) / (galaxy + quasar)
                if node != STAR_NODE and logs[0, node] > best_galaxy:
                    best_galaxy = logs[0, node]
                    summary[row, CHI] = total(galaxies * chi) / galaxy
                    summary[row, LUMINOSITY] = total(galaxies * luminosity) / galaxy
                    summary[row, TYPE] = total(galaxies * load(_LANE, (0,))) / galaxy
            if level < LEVELS:
                stride, waiting = stride >> 1, 0
                margin, straight = pruning[0, level], pruning[1, level]
                for node in range(stride, STEPS, 2 * stride):
                    # Past either end the far neighbour is the near one again, which bends.
                    left, right, wanted = node - stride, node + stride, False
                    before, after = max(left - 2 * stride, 0), min(right + 2 * stride, STEPS)
                    for kind in range(2):
                        logs[kind, node], needed = _midpoint(
                            logs[kind, before],
                            logs[kind, left],
                            logs[kind, right],
                            logs[kind, after],
                            (best if kind else best_galaxy) - margin,
                            straight,
                        )
                        wanted |= needed
                    queue[waiting] = node
                    waiting += wanted
        top = max(logs[0, STAR_NODE], logs[1, STAR_NODE])
        stars = compiled.exp(logs[0, STAR_NODE] - top), compiled.exp(logs[1, STAR_NODE] - top)
        found.evidence[row, STAR] = top + compiled.log(stars[0] + stars[1])
        for kind in range(2):
            found.chances[row, kind, STAR_NODE] = stars[kind] / (stars[0] + stars[1])
            found.evidence[row, kind] = _normalise(logs, kind, found.chances, row)


@inline
def _substitute_forward(normal: np.ndarray, line: np.ndarray) -> Vector:
    """Turn (l, e) into (D⁻¹ L⁻¹ l, e - l·a), where a is the best fit. Return lᵀ M⁻¹ l."""
    leverage = repeat(single(0))
    for k in range(UNKNOWNS):
        value = load(line, (k, 0))
        for i in range(SIDE):
            if i > k:
                store(line, (i, 0), load(line, (i, 0)) - load(normal, (k, i, 0)) * value)
        store(line, (k, 0), value * load(normal, (k, k, 0)))
        leverage = leverage + value * load(line, (k, 0))
    return leverage


@inline
def _substitute_back(normal: np.ndarray, line: np.ndarray) -> None:
    """Multiply by L⁻ᵀ, which completes the product with M⁻¹."""
    for k in range(UNKNOWNS - 1, -1, -1):
        for i in range(UNKNOWNS):
            if i > k:
                change = load(normal, (k, i, 0)) * load(line, (i, 0))
                store(line, (k, 0), load(line, (k, 0)) - change)


@kernel
def differentiate(
    cells: Cells,
    rows: Rows,
    pulls: np.ndarray,
    draws: int,
    by_band: np.ndarray,
    by_type: np.ndarray,
    by_table: np.ndarray,
    by_prior: np.ndarray,
) -> None:
    """Add up the gradient of Σ pulls * ln(Σ P L over a node's galaxies, or over its quasars).

    `pulls` is shaped as a scan's chances. Nodes that pull weakly are sampled, without bias, so
    that a row costs about `draws` nodes.

    by_band (row, field, band) takes the gradient in ln gain, floor² and scale², and by_type
    (row, 2, lane) that in each type's ln prior. by_table and by_prior take the gradient in those
    arrays, with the flux as its log, unless they are empty.
    """
    equations = carray(reserve(_EQUATIONS), (MOST_BANDS, SIDE + 1, LANES))
    normal = carray(reserve(_SQUARE), (SIDE, SIDE, LANES))
    line, fitted = carray(reserve(SIDE), (SIDE, LANES)), carray(reserve(SIDE), (SIDE, LANES))
    sums = np.zeros((3, rows.seen.shape[1], LANES), np.float32)
    zero, whole = repeat(single(0)), len(by_table) > 0
    for row in range(len(rows.seen)):
        seen, reference, step = rows.seen[row], rows.references[row], single(1e-20)
        for node in range(NODES):
            step += (abs(pulls[row, 0, node]) + abs(pulls[row, 1, node])) / single(draws)
        passed = single(row * 0.618034 % 1)
        for node in range(NODES):
            size = min(single(1), (abs(pulls[row, 0, node]) + abs(pulls[row, 1, node])) / step)
            passed += size
            if passed < 1:
                continue
            passed -= single(1)
            weights, chi, luminosity, power = _weigh(cells, node, rows, row, equations, normal)
            _, galaxies, quasars = _shares(weights)
            pull = galaxies / total(galaxies) * (pulls[row, 0, node] / size)
            pull = pull + quasars / total(quasars) * (pulls[row, 1, node] / size)
            add(by_type, (row, int(node == STAR_NODE), 0), pull)

            beyond = maximum(luminosity, zero)
            slope, cutoff = (
                load(cells.prior, (node, SLOPE, 0)),
                load(cells.prior, (node, CUTOFF, 0)),
            )
            by_reference = pull * (2 * cutoff * beyond - slope)
            if whole:
                add(by_prior, (node, HEIGHT, 0), pull)
                add(by_prior, (node, KNEE, 0), by_reference)
                add(by_prior, (node, SLOPE, 0), pull * luminosity)
                add(by_prior, (node, CUTOFF, 0), 0 - pull * beyond * beyond)
                for k in range(UNKNOWNS):
                    store(fitted, (k, 0), load(normal, (k, RESIDUAL, 0)))
                _substitute_back(normal, fitted)

            tension, count = power / (cells.freedom + chi), 0
            for band in range(len(seen)):
                if not seen[band, NOISE] > 0:
                    continue
                for k in range(SIDE):
                    store(line, (k, 0), load(equations, (count, k, 0)))
                flux, residual = load(line, (0, 0)), load(line, (RESIDUAL, 0))
                weight = load(equations, (count, WEIGHT, 0))
                count += 1
                leverage = weight * _substitute_forward(normal, line)
                left = load(line, (RESIDUAL, 0))
                force = tension * weight * left  # -∂ ln L / ∂e
                by_variance = 0.5 * pull * weight * (force * left + leverage - 1)
                by_spread = by_variance * flux * flux
                spread = (
                    load(cells.table, (node, band, VARIANCE, 0)) + cells.calibration[FLOOR, band]
                )
                by_root = flux * flux / (flux * flux + seen[band, SOFTENING])  # ∂ ln rho / ∂ ln m
                moved = force * (residual - left + flux - by_root * residual)
                by_flux = 2 * by_spread * spread + pull * (moved + by_root - leverage)
                by_reference = by_reference - by_flux
                add(sums, (GAIN, band, 0), by_flux)
                add(sums, (FLOOR, band, 0), by_spread)
                add(sums, (SCALE, band, 0), by_variance * seen[band, NOISE])
                if whole:
                    _substitute_back(normal, line)
                    add(by_table, (node, band, FLUX, 0), by_flux)
                    add(by_table, (node, band, VARIANCE, 0), by_spread)
                    for mode in range(1, UNKNOWNS):
                        by_mode = force * load(fitted, (mode, 0)) - weight * load(line, (mode, 0))
                        add(by_table, (node, band, mode, 0), pull * flux * by_mode)
            add(sums, (GAIN, reference, 0), by_reference)
            if whole:
                add(by_table, (node, reference, FLUX, 0), by_reference)
        for field in range(3):
            for band in range(len(seen)):
                by_band[row, field, band] = total(load(sums, (field, band, 0)))
                store(sums, (field, band, 0), zero)


@kernel
def expect(
    cells: Cells,
    rows: Rows,
    nodes: np.ndarray,
    others: np.ndarray,
    logs: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> None:
    """At one node for each row, give each cell's ln(P L) and what it expects in other bands.

    `others` is a table of those bands. `logs` is (row, lane). `means` and `variances`, of
    ln(flux / nJy), are (row, other band, lane).
    """
    equations = carray(reserve(_EQUATIONS), (MOST_BANDS, SIDE + 1, LANES))
    normal = carray(reserve(_SQUARE), (SIDE, SIDE, LANES))
    line = carray(reserve(SIDE), (SIDE, LANES))
    for row in range(len(nodes)):
        node = nodes[row]
        weights, chi, luminosity, power = _weigh(cells, node, rows, row, equations, normal)
        store(logs, (row, 0), weights)
        level = luminosity + load(cells.prior, (node, KNEE, 0))
        for band in range(others.shape[1]):
            store(line, (0, 0), repeat(single(1)))
            for mode in range(1, UNKNOWNS):
                store(line, (mode, 0), load(others, (node, band, mode, 0)))
            store(line, (RESIDUAL, 0), repeat(single(0)))
            variance = _substitute_forward(normal, line) + load(others, (node, band, VARIANCE, 0))
            mean = level + log(load(others, (node, band, FLUX, 0))) - load(line, (RESIDUAL, 0))
            store(means, (row, band, 0), mean)
            store(variances, (row, band, 0), variance * (cells.freedom + chi) / (power - 2))
