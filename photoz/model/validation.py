"""The training galaxies and their out-of-fold results, which forecasts and n(z) are made from.

The same table tells which galaxies of a target were trained on, by their photometry.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from isal import isal_zlib

from photoz.catalog.catalog import Catalog
from photoz.core.compiled import kernel
from photoz.core.errors import require
from photoz.core.tables import take_rows
from photoz.pdfs.grid import GridPDFs
from photoz.pdfs.pdfs import PDFs

MOST_PDFS = 50_000
# A file may round magnitudes, but with fewer bands a looser match would happen by chance.
TOLERANCES = np.array([0, 0, 4e-6, 1e-4, 6e-4], np.float32)


class TrainingFluxes(NamedTuple):
    """Training fluxes in the order of their sums, and a sieve that spares most rows the search."""

    totals: np.ndarray
    flux: np.ndarray
    sieve: np.ndarray  # true at the `_slots` of any fluxes that could match

    @classmethod
    def of(cls, flux: np.ndarray) -> "TrainingFluxes":
        """Index the training galaxies' fluxes, (galaxies, bands), NaN where unobserved."""
        totals, sieve = _totals(flux), np.zeros(1 << (32 * len(flux)).bit_length(), bool)
        for factors in product([1 - 1.01 * TOLERANCES[-1], 1 + 1.01 * TOLERANCES[-1]], repeat=2):
            sieve[_slots(flux[:, [0, -1]] * np.array(factors, np.float32), len(sieve))] = True
        order = np.argsort(totals)
        return cls(totals[order], np.ascontiguousarray(flux[order], np.float32), sieve)

    def include(self, flux: np.ndarray) -> np.ndarray:
        """A mask of the rows of `flux` that are a training galaxy's, in two or more bands.

        The same bands must be observed, and each must agree within the entry of TOLERANCES for
        their number. Ids play no part, as two files seldom share them.
        """
        possible = self.sieve.take(_slots(flux, len(self.sieve)))
        flux, found = flux[possible], np.zeros(possible.sum(), bool)
        _find(self.totals, self.flux, _totals(flux), np.ascontiguousarray(flux), TOLERANCES, found)
        possible[possible] = found
        return possible


def _slots(flux: np.ndarray, count: int) -> np.ndarray:
    """A hash below `count` of the bluest and reddest flux, to 8 bits: coarser than a tolerance."""
    blue, red = (np.fmax(flux[:, at], 0, dtype=np.float32).view(np.uint32) for at in (0, -1))
    # The sign bit is dropped, as fmax may leave a zero negative.
    blue, red = (bits >> 15 & np.uint32(0xFFFF) for bits in (blue, red))
    return (blue * np.uint32(40_503) + red) & np.uint32(count - 1)


def _totals(flux: np.ndarray) -> np.ndarray:
    """Each row's sum of positive fluxes, which nearly equal rows nearly share."""
    return np.einsum("rb->r", np.fmax(flux, 0))


@kernel
def _find(
    known_totals: np.ndarray,
    known: np.ndarray,
    totals: np.ndarray,
    flux: np.ndarray,
    tolerances: np.ndarray,
    found: np.ndarray,
) -> None:
    """Set `found` for each row of `flux` that matches one of the `known` of about its total."""
    for row in range(len(flux)):
        measured = 0
        for band in range(flux.shape[1]):
            measured += abs(flux[row, band]) > 0
        if measured < 2:
            continue
        tolerance = tolerances[min(measured, len(tolerances) - 1)]
        lowest, highest = totals[row] * (1 - tolerance), totals[row] * (1 + tolerance)
        at, span = 0, len(known)
        while span > 1:
            at += span // 2 * (known_totals[at + span // 2 - 1] < lowest)
            span -= span // 2
        while at < len(known) and known_totals[at] <= highest and not found[row]:
            alike = True
            for band in range(flux.shape[1]):
                ours, theirs = known[at, band], flux[row, band]
                alike &= (abs(ours - theirs) <= tolerance * abs(ours)) | (
                    np.isnan(ours) & np.isnan(theirs)
                )
            found[row] = alike
            at += 1


@dataclass(frozen=True, eq=False)
class ValidationTable:
    """What a model's folds predicted for the training galaxies that they had not seen.

    Attributes:
        catalog: The training galaxies.
        columns: For the same rows, the columns of a PDF file, and also `redshift`, `weight` (to the
            target), `fold`, `group`, and each member's `z_<name>` and `log_density_<name>`.
        pdf_rows: The rows that keep their PDFs, at most MOST_PDFS.
        grid: The redshifts of those PDFs' densities.
        deflated: The float16 densities, left compressed until a forecast wants them.
        repeats: The fluxes of further rows of the same galaxies, which were not trained on.
    """

    catalog: Catalog
    columns: dict[str, np.ndarray]
    pdf_rows: np.ndarray
    grid: np.ndarray
    deflated: np.ndarray
    repeats: np.ndarray | None = None

    def __post_init__(self) -> None:
        rows = len(self.catalog)
        require(all(column.shape == (rows,) for column in self.columns.values()), "the table")
        require(len(self.pdf_rows) <= MOST_PDFS, "the table")
        require(0 <= self.pdf_rows.min() <= self.pdf_rows.max() < rows, "the table")

    @cached_property
    def pdfs(self) -> PDFs:
        """The out-of-fold PDFs, with `columns` and each one's `row` of the table.

        These and `columns` are of the quantity's working value, which for redshift is itself.
        """
        shape = len(self.pdf_rows), len(self.grid)
        packed = isal_zlib.decompressobj().decompress(self.deflated.data, 2 * shape[0] * shape[1])
        shapes = GridPDFs(self.grid, np.frombuffer(packed, np.float16).reshape(shape))
        return PDFs(shapes, take_rows(self.columns, self.pdf_rows) | {"row": self.pdf_rows})

    @cached_property
    def fluxes(self) -> TrainingFluxes:
        """The fluxes, sorted for telling the training galaxies among a target's."""
        return TrainingFluxes.of(
            np.vstack([x for x in (self.catalog.flux, self.repeats) if x is not None])
        )
