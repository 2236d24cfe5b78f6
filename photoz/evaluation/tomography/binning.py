"""Dividing the selected galaxies into tomographic bins, and summing the PDFs of each."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from photoz.core.errors import InputError
from photoz.core.tables import Columns
from photoz.evaluation.pdf_columns import check_column, galaxy_weights, name_of, sampled_names
from photoz.evaluation.scan import (
    BIN,
    FlagWeights,
    PDFSample,
    Sampler,
    Selection,
    map_chunks,
    values_of,
)
from photoz.evaluation.scoring.cells import add_masses, stack_pdfs
from photoz.interface.option_groups import PerRow
from photoz.interface.options import MOST_BINS, BinOptions
from photoz.pdfs.columns import DESCRIPTIONS, MAGNITUDE_PREFIX, Flag
from photoz.pdfs.pdfs import PDFs

DEFAULT_BINS = 4
LARGEST_NUMBER = 10**6  # of a bin
EDGE_ROWS = 1_000_000  # edges of equal weight are exact up to so many galaxies
SAMPLED_ROWS, DRAWN_ROWS = 200_000, 6000  # over all bins: without their PDFs, and with them
LEAST_DRAWN = 200  # of each bin
UNLIKELY_STAR = 1e-3  # a lesser chance is taken for none


@dataclass(frozen=True)
class Bins:
    """Tomographic bins.

    Attributes:
        on: The column of the PDFs that they divide, or an array with a value for each row.
        edges: Their rising edges. A bin holds its lower edge, and the last its upper one too.
            Bins that the user numbered have edges half way between the numbers.
    """

    on: str | PerRow
    edges: np.ndarray

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def is_ours(self) -> bool:
        """Whether the column is one that a model computes, and so has for its training galaxies."""
        if not isinstance(self.on, str):
            return False
        return self.on in DESCRIPTIONS.keys() - {"id"} or self.on.startswith(MAGNITUDE_PREFIX)

    def of(self, table: Columns) -> np.ndarray:
        """The bin of each row of a table, counted from 0; or -1."""
        values = values_of(self.on, table).astype(float)
        labels = np.searchsorted(self.edges[:-1], values, side="right") - 1
        return np.where(values <= self.edges[-1], labels, -1)


def describe_span(edges: np.ndarray, index: int) -> str:
    """The values in one bin: its edges, or its number if the bins are numbered."""
    if np.all(np.diff(edges) == 1) and edges[0] % 1 == 0.5:
        return f"{edges[index] + 0.5:g}"
    form = ".3f" if 0.01 < np.abs(edges).max() < 1000 else ".4g"
    return f"{edges[index]:{form}} to {edges[index + 1]:{form}}"


def choose_bins(pdfs: PDFs, selection: Selection, options: BinOptions) -> Bins | None:
    """The bins that the options ask for. Without edges, this reads one column of the whole file.

    With neither edges nor a number of bins, a column of whole numbers holds the bins themselves,
    and a negative number or NaN is in none.

    Returns:
        None if the selected galaxies have too few distinct values to fill the bins.

    Raises:
        InputError: If the column is absent, is not numeric, or holds too many bin numbers.
    """
    on = options.bin_on
    if isinstance(on, str):
        check_column(pdfs, on, "bin_on")
    if options.edges:
        return Bins(on, np.array(options.edges))
    sample, ends, whole = _survey_column(pdfs, selection, on)
    if whole and not options.bins and on != "zbest":
        first, last = ends["natural"], ends["highest"]
        if last - first >= MOST_BINS or last > LARGEST_NUMBER:
            raise InputError(
                f"--bin-on is {on}, whose whole numbers run from {first:g} to {last:g}: too many "
                "or too large to be bins. Give --edges or --bins, or leave some out with --cut."
            )
        return Bins(on, np.arange(first - 0.5, last + 1)) if first <= last else None
    count = options.bins or DEFAULT_BINS
    values, rank = np.unique(sample["value"], return_inverse=True)
    if len(values) < count:
        return None
    totals = np.bincount(rank, sample["selection_weight"])
    shares = (np.cumsum(totals) - totals / 2) / totals.sum()
    starts = np.searchsorted(shares, np.arange(1, count) / count)
    # A value that many galaxies share must not leave a bin with none.
    starts = np.maximum.accumulate((starts - np.arange(1, count)).clip(0, len(values) - count))
    inner = values[starts + np.arange(1, count)]
    return Bins(on, np.r_[ends["lowest"], inner, np.nextafter(ends["highest"], np.inf)])


def unfilled_error(pdfs: PDFs, options: BinOptions) -> InputError:
    """The error for options of which `choose_bins` could make no bins."""
    return InputError(
        f"Too few galaxies of {name_of(pdfs)} are selected, or have usable values of "
        f"{options.bin_on}, to fill the bins: ask for fewer with --bins, or loosen the cut."
    )


def _survey_column(
    pdfs: PDFs, selection: Selection, on: str | PerRow
) -> tuple[Columns, dict[str, float], bool]:
    """A sample of the selected galaxies' finite values, their extremes, and if all are whole."""
    names = [on] if isinstance(on, str) else []
    sampler, whole = Sampler(["value", "selection_weight"], EDGE_ROWS), True
    ends = {"lowest": np.inf, "natural": np.inf, "highest": -np.inf}  # natural: not negative
    for table in map_chunks("Choosing edges", pdfs, partial(selection.read, names=names)):
        values = values_of(on, table).astype(float)
        chosen = (table["selection_weight"] > 0) & np.isfinite(values)
        sampler.add(table | {"value": values}, chosen)
        values = values[chosen]
        whole &= not (values % 1).any()
        ends["lowest"] = values.min(initial=ends["lowest"])
        ends["natural"] = values[values >= 0].min(initial=ends["natural"])
        ends["highest"] = values.max(initial=ends["highest"])
    return sampler.sample(), ends, whole


class Stacks:
    """A collector of all that n(z) needs of each bin. It adds the column BIN to each table.

    Attributes:
        bins: The bins.
        sums: The weighted sums of their PDFs, (2, bins, cells): as they are, and with each object
            counted by its chance of not being a star.
        each: Each bin's counts and weights.
        total: Those of all bins together.
        drawn: A small sample of each bin, with its PDFs.
    """

    def __init__(self, pdfs: PDFs, bins: Bins) -> None:
        count, parts = len(bins), max(len(bins), 4)
        self.bins, self.sums = bins, np.zeros((2, count, 1))
        self.each, self.total = [FlagWeights() for _ in range(count)], FlagWeights()
        self.drawn = [PDFSample(pdfs, max(DRAWN_ROWS // parts, LEAST_DRAWN)) for _ in range(count)]
        self.names = [*self.drawn[0].names, *([bins.on] if isinstance(bins.on, str) else [])]
        self._name, kept = name_of(pdfs), [*sampled_names(pdfs), "flags", "selection_weight"]
        self._means = np.zeros((2, count))  # the sums of zmean, of all and of likely galaxies
        wanted = 0 if bins.is_ours else count
        self._samplers = [Sampler(kept, SAMPLED_ROWS // parts) for _ in range(wanted)]

    def work(self, chunk: PDFs, table: Columns) -> tuple[np.ndarray, Columns]:
        """The sums of one chunk, and the arrays of its PDFs."""
        table[BIN] = labels = np.where(table["selection_weight"] > 0, self.bins.of(table), -1)

        def stack(weights: np.ndarray, least: float) -> np.ndarray:
            rows = np.flatnonzero((labels >= 0) & (weights > least * table["selection_weight"]))
            return stack_pdfs(chunk.shapes[rows], weights[rows], labels[rows], len(self.bins))

        whole = stack(table["selection_weight"], 0)
        stars = stack(table["selection_weight"] - galaxy_weights(table), UNLIKELY_STAR)
        return np.stack([whole, add_masses(whole, -stars).clip(0)]), chunk.shapes.arrays

    def absorb(self, table: Columns, result: tuple[np.ndarray, Columns]) -> None:
        """Add a chunk to the sums, the counts and the samples."""
        self.sums, labels = add_masses(self.sums, result[0]), table[BIN]
        self.total.add(table, labels >= 0)
        for index, (counts, drawn) in enumerate(zip(self.each, self.drawn, strict=True)):
            counts.add(table, labels == index)
            drawn.absorb(table, result[1], labels == index)
        for index, sampler in enumerate(self._samplers):
            sampler.add(table, labels == index)
        terms = table["selection_weight"] * table["zmean"]
        is_galaxy = table["flags"] & Flag.NOT_GALAXY.value == 0
        for total, rows in zip(self._means, (labels >= 0, (labels >= 0) & is_galaxy), strict=True):
            total += np.bincount(labels[rows], terms[rows], len(total))

    def samples(self) -> list[Columns]:
        """A large sample of each bin. They are kept only for a column that is not ours."""
        return [sampler.sample() for sampler in self._samplers]

    def shift_without_stars(self) -> np.ndarray:
        """How far each bin's stacked mean would move if the rows with flag 16 were cut."""
        weights = np.array([each.weight for each in self.each])
        left = np.array([1 - each.shares(Flag)[Flag.NOT_GALAXY] for each in self.each])
        return (self._means[1] / np.where(left > 0, left, np.nan) - self._means[0]) / weights

    def check_filled(self) -> None:
        """Raise InputError if a bin is empty."""
        for index, counts in enumerate(self.each):
            if not counts.weight:
                span = describe_span(self.bins.edges, index)
                raise InputError(
                    f"No selected galaxy of {self._name} has {self.bins.on} "
                    f"{'from' if ' to ' in span else '='} {span}, so bin {index + 1} is empty: "
                    "give other --edges, or change --cut."
                )
