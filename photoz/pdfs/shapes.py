"""What PDFs on a grid and Gaussian mixtures have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from photoz.core.errors import InputError
from photoz.core.quantity import REDSHIFT, Quantity
from photoz.pdfs.columns import QUANTILES


def for_kernel(values: ArrayLike, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Values in the one layout for which the kernels are compiled, copied only if need be."""
    return np.require(values, dtype, ["C", "W", "E"])


def as_points(at: ArrayLike, rows: int) -> np.ndarray:
    """Where to evaluate `rows` PDFs, as float32: (1, m) points for all, or (rows, m) for each.

    Raises:
        InputError: If `at` has any other shape.
    """
    points = for_kernel(np.atleast_2d(at))
    if points.ndim > 2 or len(points) not in (1, rows):
        raise InputError(
            f"Cannot evaluate {rows} PDFs at an array of shape {points.shape}: give a number, "
            f"a list, or an array of shape ({rows}, m) with each galaxy's own."
        )
    return points


class Shapes(ABC):
    """One PDF a row; a row of NaN has none. No row's answer depends on another row.

    `pdf`, `cdf` and `quantile` take a number, giving (rows,); a list of m for all rows, giving
    (rows, m); or a (rows, m) array with each row's own, giving (rows, m).
    """

    @property
    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """The two-dimensional arrays that hold the PDFs, under their column names."""

    @abstractmethod
    def with_arrays(self, *arrays: np.ndarray) -> Self:
        """Other PDFs of the same form, from arrays in the order of `arrays`."""

    @abstractmethod
    def describe(self) -> str:
        """The form of the PDFs, in a few words."""

    @abstractmethod
    def _pdf(self, z: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, (rows, m), with the densities at points that `as_points` gave."""

    @abstractmethod
    def _cdf(self, z: np.ndarray, out: np.ndarray) -> None:
        """As `_pdf`, with the cumulative probabilities."""

    @abstractmethod
    def _quantile(self, levels: np.ndarray, out: np.ndarray) -> None:
        """As `_pdf`, with the quantiles."""

    @abstractmethod
    def _summarise(self, levels: np.ndarray, out: np.ndarray) -> None:
        """Fill each row of `out` with the quantiles, then the mode, mean and deviation."""

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, rows: int | slice | np.ndarray) -> Self:
        return self.with_arrays(*(np.atleast_2d(array[rows]) for array in self.arrays.values()))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of all parts, in order.

        Raises:
            InputError: If they differ in their kind, their grid or their number of Gaussians.
        """
        first = parts[0]
        for part in parts:
            if first.describe() != part.describe():
                raise InputError(
                    f"Cannot join PDFs {first.describe()} to PDFs {part.describe()}: "
                    "predict them all with one model."
                )
        joined = (np.concatenate([part.arrays[name] for part in parts]) for name in first.arrays)
        return first.with_arrays(*joined)

    def pdf(self, z: ArrayLike) -> np.ndarray:
        """The probability density at z."""
        return self._evaluate(self._pdf, z)

    def cdf(self, z: ArrayLike) -> np.ndarray:
        """The probability of a redshift below z."""
        return self._evaluate(self._cdf, z)

    def quantile(self, q: ArrayLike) -> np.ndarray:
        """The redshift below which lies the share q of the probability.

        Raises:
            InputError: If a q is not from 0 to 1.
        """
        if not np.all(np.greater_equal(q, 0) & np.less_equal(q, 1)):
            raise InputError("A quantile must lie from 0 to 1: give 0.5 for the median.")
        return self._evaluate(self._quantile, q)

    def summaries(self, draws: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that follow from the PDF alone, each float32, (rows,).

        Args:
            draws: A uniform random number for each row, whose quantile becomes `zsample`.

        Returns:
            `zmedian`, the ends of the 68% and 95% intervals, `zsample`, `zmode`, `zmean` and
                `zstd`.
        """
        levels = np.empty((len(self), len(QUANTILES) + 1), np.float32)
        levels[:, :-1] = list(QUANTILES.values())
        levels[:, -1] = draws
        names = [*QUANTILES, "zsample", "zmode", "zmean", "zstd"]
        out = np.empty((len(levels), len(names)), np.float32)
        self._summarise(levels, out)
        return dict(zip(names, out.T.copy(), strict=True))

    def outlier_mass(self, zbest: np.ndarray, quantity: Quantity = REDSHIFT) -> np.ndarray:
        """The probability of a true value that would make `zbest`, (rows,), an outlier.

        For redshift, that is the PDF's mass where abs(zbest - z) > 0.15 (1 + z).
        """
        below = self.cdf(quantity.tolerated(zbest))
        return below[:, 0] + (1 - below[:, 1])

    def _evaluate(
        self, function: Callable[[np.ndarray, np.ndarray], None], at: ArrayLike
    ) -> np.ndarray:
        points = as_points(at, len(self))
        out = np.empty((len(self), points.shape[1]), np.float32)
        function(points, out)
        return out if np.ndim(at) else out[:, 0]
