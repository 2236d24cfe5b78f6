"""One pass over a PDF file of any size: a selection, its counts, and a fair sample of it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from photoz.catalog.cuts import Cut, parse_cut
from photoz.core.errors import InputError
from photoz.core.progress import tracked
from photoz.core.sampling import Reservoir, uniform_draws
from photoz.core.tables import Columns
from photoz.core.threads import ordered_map
from photoz.evaluation.pdf_columns import (
    check_column,
    name_of,
    position_names,
    read_table,
    sampled_names,
)
from photoz.interface.option_groups import PerRow
from photoz.interface.options import SelectionOptions
from photoz.pdfs.columns import CLASS_COLUMNS, Flag
from photoz.pdfs.doubts import Check, flag_checks, row_checks
from photoz.pdfs.pdfs import STREAM_ROWS, PDFs
from photoz.pdfs.tally import Tally, tally_rows

Result = TypeVar("Result")

SAMPLE_ROWS = 50_000
FLAG_VALUES = 256
BIN = "tomographic bin"  # a column that a collector may add, under a name that no file has


def map_chunks(task: str, pdfs: PDFs, work: Callable[[int, PDFs], Result]) -> Iterator[Result]:
    """`work(first, chunk)` for each chunk, on threads and in order. `first` is its first row."""
    starts = range(0, max(len(pdfs), 1), STREAM_ROWS)
    results = ordered_map(lambda first: work(first, pdfs[first : first + STREAM_ROWS]), starts)
    return tracked(task, len(pdfs), results, lambda _: STREAM_ROWS)


def values_of(given: str | PerRow, table: Columns) -> np.ndarray:
    """For the rows of a table, the column that an option names or the array that it is."""
    return table[given] if isinstance(given, str) else given.values[table["row"]]


@dataclass(frozen=True)
class Selection:
    """The galaxies of a PDF file that count, and by how much."""

    cut: Cut | PerRow | None = None
    weight: str | PerRow | None = None

    @classmethod
    def of(cls, pdfs: PDFs, options: SelectionOptions) -> "Selection":
        """The user's `cut` and `weight`.

        Raises:
            InputError: If they name a column that these PDFs lack, or are arrays of another length.
        """
        for name, given in options.keywords().items():
            if isinstance(given, PerRow):
                given.check(name.replace("_", "-"), len(pdfs), name_of(pdfs))
        selection = cls(parse_cut(options.cut), options.weight or None)
        for name in selection.columns:
            is_weight = name == selection.weight
            check_column(pdfs, name, "weight" if is_weight else "cut", numeric=is_weight)
        return selection

    @property
    def columns(self) -> list[str]:
        """The columns that the cut and the weight name."""
        in_cut = self.cut.columns if isinstance(self.cut, Cut) else ()
        return [name for name in (*in_cut, self.weight) if isinstance(name, str)]

    def read(self, first: int, chunk: PDFs, names: Sequence[str] = ()) -> Columns:
        """The named columns of a chunk, `zbest`, each `row`'s number and its `selection_weight`.

        That weight is 0 if the row is cut or has no PDF.

        Args:
            first: The number of the chunk's first row among all.
            chunk: Some PDFs.
            names: Further columns to read.

        Raises:
            InputError: If a selected row's weight is negative or not finite.
        """
        table = read_table(chunk, list(dict.fromkeys(["zbest", *self.columns, *names])))
        rows = {"row": np.arange(first, first + len(chunk))}
        chosen = np.isfinite(table["zbest"])
        if self.cut:
            chosen &= (
                self.cut.mask(table) if isinstance(self.cut, Cut) else values_of(self.cut, rows)
            )
        weights = values_of(self.weight, rows | table) if self.weight else chosen
        if not np.all(np.isfinite(weights[chosen]) & (weights[chosen] >= 0)):
            raise InputError(
                f"The weight ({self.weight}) of {name_of(chunk)} holds values that are negative "
                "or missing: name another, or leave them out with --cut."
            )
        return table | rows | {"selection_weight": np.where(chosen, weights, 0).astype(float)}


class Sampler:
    """A fair sample of some columns of the rows that stream past, in bounded memory.

    Rows are drawn by their rank among those offered. So a selection has the same sample whether
    its other rows were cut here, or were never in the file.
    """

    def __init__(self, names: Sequence[str], size: int) -> None:
        self._names, self._reservoir, self._offered = names, Reservoir(size), 0

    def add(self, table: Columns, chosen: np.ndarray) -> None:
        """Offer the rows of a table that a mask chooses."""
        keys, count = np.full(len(chosen), np.inf), int(np.count_nonzero(chosen))
        keys[chosen] = uniform_draws(self._offered + np.arange(count), seed=0)
        self._reservoir.add({name: table[name] for name in self._names}, keys)
        self._offered += count

    def sample(self) -> Columns:
        """The rows that were drawn, in their order."""
        return self._reservoir.sample()


class PDFSample:
    """A collector of a fair sample of the selected galaxies, with their whole PDFs.

    The sample has the columns of `Target.sample`, under redshift's names, and any positions.
    """

    def __init__(self, pdfs: PDFs, size: int) -> None:
        self.names, self._form = position_names(pdfs), pdfs[:0].shapes
        kept = [*sampled_names(pdfs), *self.names, "flags", "selection_weight"]
        self._sampler, self._provenance = (
            Sampler([*kept, *self._form.arrays], size),
            pdfs.provenance,
        )

    def work(self, chunk: PDFs, table: Columns) -> Columns:
        """The arrays of a chunk's PDFs."""
        return chunk.shapes.arrays

    def absorb(self, table: Columns, arrays: Columns, chosen: np.ndarray | None = None) -> None:
        """Offer a chunk's selected galaxies, or those that a mask chooses."""
        self._sampler.add(
            table | arrays, table["selection_weight"] > 0 if chosen is None else chosen
        )

    def sample(self) -> PDFs:
        """The galaxies that were drawn, in their order."""
        table = dict(self._sampler.sample())
        shapes = self._form.with_arrays(*map(table.pop, self._form.arrays))
        return PDFs(shapes, table, self._provenance)


class Collector(Protocol):
    """Something that is gathered from every chunk during a scan."""

    @property
    def names(self) -> Sequence[str]:
        """The columns that it needs, beyond those of a sample."""

    def work(self, chunk: PDFs, table: Columns) -> Any:
        """Do the slow part, on any thread. Columns added to `table` reach the later collectors."""

    def absorb(self, table: Columns, result: Any) -> None:
        """Take in what `work` returned. Chunks come one at a time, and in order."""


class FlagWeights:
    """The number of some galaxies, and their weight with each flag.

    Attributes:
        tally: Their number as "rows", and the number with each flag by its name.
    """

    def __init__(self) -> None:
        self.tally: Tally = Counter()
        self._weights = np.zeros(FLAG_VALUES)

    def add(self, table: Columns, chosen: np.ndarray) -> None:
        """Count the rows of a table that a mask chooses."""
        flags = table["flags"][chosen].astype(np.uint8)
        self.tally.update(tally_rows(table["zbest"][chosen, None], flags))
        self._weights += np.bincount(flags, table["selection_weight"][chosen], FLAG_VALUES)

    @property
    def weight(self) -> float:
        """The weight of them all."""
        return float(self._weights.sum())

    def shares(self, flags: Iterable[Flag]) -> dict[Flag, float]:
        """The share of that weight that has each of some flags."""
        values, total = np.arange(FLAG_VALUES), self.weight or 1
        return {x: float(self._weights[values & x.value > 0].sum()) / total for x in flags}


@dataclass(frozen=True)
class Target:
    """The selected galaxies of a PDF file.

    Attributes:
        counts: The numbers of `rows`, of those with `no_pdf`, `cut` and `selected`; and of the
            selected that have a `missing_band` or lie `outside`. With classes, also of those that
            are `not_galaxy`, a `likely_star` and a `likely_quasar`.
        shares: The share of their weight that has each flag, of the flags that the PDFs can have.
        sample: A fair sample, with our own columns, each galaxy's `row` and its
            `selection_weight`. It has no `q_nn` or `p_star` if those are all NaN.
        is_selection: Whether some of the model's PDFs were dropped, by a cut or beforehand.
    """

    counts: dict[str, int]
    shares: dict[Flag, float]
    sample: Columns
    is_selection: bool

    @property
    def has_classes(self) -> bool:
        """Whether the PDFs say which objects are stars and quasars."""
        return Flag.NOT_GALAXY in self.shares

    def checks(self, parts: Sequence[FlagWeights] = ()) -> list[Check]:
        """What the counts say of the run; or, given those of all bins and then of each, of them."""
        whole, *bins = [each.shares(self.shares) for each in parts] or [self.shares]
        rows = Counter({"rows": self.counts["rows"], "no PDF": self.counts["no_pdf"]})
        return [*row_checks(rows), *flag_checks(whole, bins, has_spectra="q_nn" in self.sample)]


def scan(pdfs: PDFs, selection: Selection, collectors: Sequence[Collector] = ()) -> Target:
    """Read a PDF file once, in flat memory, counting and sampling the selected galaxies.

    Args:
        pdfs: The PDFs.
        selection: Which of them count.
        collectors: Each is given every chunk, with its table from `Selection.read`. The table's
            `flags` are 0 for another code's file, whose own mean other things.

    Raises:
        InputError: If no galaxy is selected.
    """
    sampled = sampled_names(pdfs)
    names = [*sampled, *(name for each in collectors for name in each.names)]

    def read(first: int, chunk: PDFs) -> tuple[Columns, list]:
        table = selection.read(first, chunk, names)
        table |= {} if "flags" in sampled else {"flags": np.zeros(len(chunk), np.uint8)}
        return table, [each.work(chunk, table) for each in collectors]

    flagged, counts = FlagWeights(), Counter({"rows": len(pdfs), "no_pdf": 0, "cut": 0})
    sampler = Sampler([*sampled, "flags", "row", "selection_weight"], SAMPLE_ROWS)
    for table, results in map_chunks("Reading", pdfs, read):
        selected, has_pdf = table["selection_weight"] > 0, np.isfinite(table["zbest"])
        sampler.add(table, selected)
        flagged.add(table, selected)
        kinds = {"no_pdf": ~has_pdf, "cut": has_pdf & ~selected, "selected": selected}
        for name in [x for x in ("p_star", "p_quasar") if x in sampled]:
            kinds[f"likely_{name[2:]}"] = selected & (table[name] > 0.5)
        counts.update({name: int(np.count_nonzero(rows)) for name, rows in kinds.items()})
        for each, result in zip(collectors, results, strict=True):
            each.absorb(table, result)
    if not counts["selected"]:
        raise InputError(
            f"None of the {len(pdfs):,} rows of {name_of(pdfs)} has a PDF"
            + (" and passes the cut and weight: loosen them." if counts["cut"] else ".")
        )
    sample = {
        name: values
        for name, values in sampler.sample().items()
        if name not in ("q_nn", *CLASS_COLUMNS) or np.isfinite(values).any()
    }
    counted = [Flag.MISSING_BAND, Flag.OUTSIDE] + [Flag.NOT_GALAXY] * ("p_galaxy" in sample)
    counts.update({str(x.name).lower(): flagged.tally[str(x.name)] for x in counted})
    if "p_galaxy" not in sample:  # none is likely, as none is known
        del counts["likely_star"], counts["likely_quasar"]
    possible = counted if "flags" in sampled else []
    is_selection = bool(counts["cut"] or pdfs.provenance.get("is_selection"))
    return Target(dict(counts), flagged.shares(possible), sample, is_selection)
