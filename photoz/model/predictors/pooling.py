"""How the members' PDF and the atlas's become one."""

from dataclasses import dataclass

import numpy as np

from photoz.core.compiled import exp, kernel, log, single
from photoz.core.errors import require
from photoz.estimators.member import Batch


@dataclass(frozen=True, eq=False)
class Pooling:
    """A mean of the members' stacked PDF m and the atlas's PDF a, halfway to a geometric one.

        p(z) is proportional to (s sqrt(m) + t sqrt(a)) ** (2 (s + t)) * (1 + z) ** (trust * tilt),
        with (s, t) = trust * (exponents c) + (1 - trust) * fallback

    Where the two agree this is nearly m ** s * a ** t, and as sharp. Unlike that product, it keeps
    a peak that only one of them has, so neither can rule out the true redshift.

    Here c is the galaxy's context, as in `Blend`. The exponents are right where the spectra are a
    fair sample of the target, and the trust, from 0 to 1, says how far they are.

    Attributes:
        exponents: (2, context_size).
        magnitudes: Rising magnitudes in the reference band.
        trust: The trust at each of them. It is linear in between, and constant beyond.
        tilt: Takes out what bias the mean redshift is left with, mostly by the far tails.
        outside: A factor on the trust, for a galaxy outside the training set.
        fallback: The exponents with no trust.
    """

    exponents: np.ndarray
    magnitudes: np.ndarray
    trust: np.ndarray
    tilt: float = 0.0
    outside: float = 0.3
    fallback: tuple[float, float] = (0.04, 0.92)

    def powers(self, batch: Batch, context: np.ndarray) -> np.ndarray:
        """Each galaxy's s, t and tilt, float32 (3, galaxies)."""
        trust = np.interp(batch.brightness, self.magnitudes, self.trust)
        trust[batch.neighbors.outside] *= self.outside
        powers = bounded(np.einsum("kc,rc->kr", self.exponents, context))
        powers = trust * powers + np.outer(self.fallback, 1 - trust)
        return np.vstack([powers, trust * self.tilt]).astype(np.float32)

    def check(self, context_size: int) -> None:
        """Raise InputError if the stored arrays do not fit each other."""
        require(self.exponents.shape == (2, context_size), "the pooling")
        require(self.magnitudes.shape == self.trust.shape == (self.trust.size,), "the trust")
        require(self.trust.size and len(self.fallback) == 2, "the trust")


def bounded(powers: np.ndarray) -> np.ndarray:
    """Pairs of exponents, (2, galaxies), with neither below 0 and their sum from 0.5 to 2.5."""
    total = powers.sum(axis=0).clip(0.5, 2.5)
    first = powers[0].clip(0, total)
    return np.stack([first, total - first])


@kernel
def pool(members: np.ndarray, atlas: np.ndarray, powers: np.ndarray, logs: np.ndarray) -> None:
    """Turn the members' densities, (galaxies, points), into the unnormalised p.

    `logs` is ln(1 + z) at each point.
    """
    for row in range(len(members)):
        total = powers[0, row] + powers[1, row]
        first, second = powers[0, row] / total, powers[1, row] / total
        power, tilt = single(2) * total, powers[2, row]
        for at in range(members.shape[1]):
            mean = first * np.sqrt(members[row, at]) + second * np.sqrt(atlas[row, at])
            members[row, at] = exp(power * log(max(mean, single(3e-5))) + tilt * logs[at])
