"""PDFs as sums of a few Gaussians in redshift."""

from typing import Self

import numpy as np

from photoz.core.errors import InputError
from photoz.pdfs import mixture_kernels
from photoz.pdfs.shapes import Shapes, for_kernel


class MixturePDFs(Shapes):
    """PDFs p(z) = sum over k of weights[k] N(z; means[k], stds[k]), with N a Gaussian.

    The three arrays are float32, (rows, Gaussians), and each row's weights sum to 1. As in qp, the
    Gaussians are not cut at z = 0.

    Raises:
        InputError: If the arrays are not all of one such shape.
    """

    NAMES = ("pdf_weights", "pdf_means", "pdf_stds")

    def __init__(self, weights: np.ndarray, means: np.ndarray, stds: np.ndarray) -> None:
        self.weights, self.means, self.stds = map(for_kernel, (weights, means, stds))
        shape = self.weights.shape
        if len(shape) != 2 or not shape[1] or not shape == self.means.shape == self.stds.shape:
            raise InputError("Weights, means and stds must each have the shape (rows, Gaussians).")

    @classmethod
    def from_components(cls, weights: np.ndarray, means: np.ndarray, stds: np.ndarray) -> Self:
        """Normalise and round mixtures as a file holds them. An invalid row has no PDF."""
        pdfs = cls(*(np.array(array, np.float32, order="C") for array in (weights, means, stds)))
        mixture_kernels.round_components(*pdfs.arrays.values())
        return pdfs

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return dict(zip(self.NAMES, (self.weights, self.means, self.stds), strict=True))

    def with_arrays(self, *arrays: np.ndarray) -> Self:
        return type(self)(*arrays)

    def blanked(self, mean: float, std: float) -> Self:
        """These mixtures, with the given means and deviations wherever the weights are NaN."""
        blank = np.isnan(self.weights)
        if not blank.any():
            return self
        means, stds = np.where(blank, mean, self.means), np.where(blank, std, self.stds)
        return self.with_arrays(self.weights, means, stds)

    def for_qp(self) -> Self:
        """These mixtures, with finite means and deviations in the rows that have no PDF.

        One NaN mean would make qp's quantiles NaN in every row; NaN weights do not.
        """
        return self.blanked(0.0, 0.001)

    def describe(self) -> str:
        count = self.weights.shape[1]
        return f"as mixtures of {count} Gaussians" if count > 1 else "as single Gaussians"

    def _pdf(self, z: np.ndarray, out: np.ndarray) -> None:
        mixture_kernels.evaluate(*self.arrays.values(), z, out, False)

    def _cdf(self, z: np.ndarray, out: np.ndarray) -> None:
        mixture_kernels.evaluate(*self.arrays.values(), z, out, True)

    def _quantile(self, levels: np.ndarray, out: np.ndarray) -> None:
        mixture_kernels.summarise(*self.arrays.values(), levels, out, False)

    def _summarise(self, levels: np.ndarray, out: np.ndarray) -> None:
        mixture_kernels.summarise(*self.arrays.values(), levels, out, True)
