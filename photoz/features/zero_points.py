"""How a target's zero points differ from its training set's."""

from dataclasses import dataclass

import numpy as np

from photoz.core.errors import require


@dataclass(frozen=True, eq=False)
class ZeroPoints:
    """The offsets between two catalogues of the same bands.

    Attributes:
        bands: Their names.
        offsets: (bands,) Magnitudes to add to the target's to put them on the training set's zero
            points; 0 where none could be told from a difference of population.
        covariance: (bands, bands) What remains uncertain of them, in mag².
    """

    bands: tuple[str, ...]
    offsets: np.ndarray
    covariance: np.ndarray

    def __post_init__(self) -> None:
        count = len(self.bands)
        require((*self.offsets.shape, *self.covariance.shape) == (count,) * 3, "the zero points")

    def describe(self) -> str:
        """One line, with each band's offset and its error."""
        errors = np.sqrt(np.diag(self.covariance))
        listed = list_offsets(
            dict(zip(self.bands, zip(-self.offsets, errors, strict=True), strict=True))
        )
        outcome = "corrected" if self.offsets.any() else "none stands out"
        return f"Zero points of the target less the training set's ({outcome}): {listed}"


def list_offsets(offsets: dict[str, tuple[float, float]]) -> str:
    """Each band's offset and its error, as text."""
    return (
        ", ".join(f"{band} {x + 0:+.3f} ± {error:.3f}" for band, (x, error) in offsets.items())
        + " mag"
    )
