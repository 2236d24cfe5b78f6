"""PDFs as densities on a uniform grid of redshifts."""

from typing import Self

import numpy as np

from photoz.core.errors import InputError
from photoz.pdfs import grid_kernels
from photoz.pdfs.shapes import Shapes, for_kernel

MAX_GRID_POINTS = 20_000


def is_uniform(grid: np.ndarray) -> bool:
    """Whether points rise in equal steps, allowing for their having been stored as float32."""
    steps = np.diff(grid)
    return bool(steps.min() > 0 and steps.max() - steps.min() < 0.01 * steps.min())


class GridPDFs(Shapes):
    """Densities at the points of a uniform grid.

    As in qp, each row is normalised by the trapezoid rule when used, and both the density and the
    cumulative probability are linear between the points.

    Args:
        grid: The redshifts, (points,).
        density: Probability per unit redshift, (rows, points). It is held as float16.

    Raises:
        InputError: If the shapes do not fit, or the grid is not uniform or has too many points.
    """

    NAMES = ("pdf",)

    def __init__(self, grid: np.ndarray, density: np.ndarray) -> None:
        self.grid = np.asarray(grid, np.float64)
        self.density = for_kernel(density, np.float16)
        if self.grid.ndim != 1 or self.density.shape[1:] != self.grid.shape:
            raise InputError(
                f"Densities of shape {self.density.shape} do not fit a grid of {self.grid.shape}."
            )
        if not (2 <= len(self.grid) <= MAX_GRID_POINTS and is_uniform(self.grid)):
            raise InputError(f"A grid must rise in equal steps, in 2 to {MAX_GRID_POINTS} points.")

    @classmethod
    def from_density(cls, grid: np.ndarray, density: np.ndarray) -> Self:
        """Normalise and round densities as a file holds them.

        Args:
            grid: The redshifts, (points,).
            density: (rows, points), in any scale. A row with no mass, or a NaN, gets no PDF.
        """
        pdfs = cls(grid, np.empty(np.shape(density), np.float16))
        bits, _, step = pdfs._for_kernel()
        grid_kernels.round_density(for_kernel(density), step, bits)
        return pdfs

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return dict.fromkeys(self.NAMES, self.density)

    def with_arrays(self, *arrays: np.ndarray) -> Self:
        return type(self)(self.grid, *arrays)

    def describe(self) -> str:
        return f"on {len(self.grid)} points from z = {self.grid[0]:.7g} to {self.grid[-1]:.7g}"

    def _for_kernel(self) -> tuple[np.ndarray, float, float]:
        """The densities' bits (numba has no float16), the first redshift and the step."""
        step = (self.grid[-1] - self.grid[0]) / (len(self.grid) - 1)
        return self.density.view(np.uint16), self.grid[0], step

    def _pdf(self, z: np.ndarray, out: np.ndarray) -> None:
        grid_kernels.pdf(*self._for_kernel(), z, out)

    def _cdf(self, z: np.ndarray, out: np.ndarray) -> None:
        grid_kernels.cdf(*self._for_kernel(), z, out)

    def _quantile(self, levels: np.ndarray, out: np.ndarray) -> None:
        grid_kernels.summarise(*self._for_kernel(), levels, out, False)

    def _summarise(self, levels: np.ndarray, out: np.ndarray) -> None:
        grid_kernels.summarise(*self._for_kernel(), levels, out, True)
