"""The PDFs of a catalogue, with the columns that describe each galaxy."""

import html
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from photoz.core.errors import InputError
from photoz.core.files import PathLike
from photoz.core.quantity import Quantity
from photoz.core.sampling import uniform_draws
from photoz.core.tables import IdIndex, join_tables, take_rows
from photoz.core.threads import limit_threads, ordered_map
from photoz.interface.options import SeedOptions, ThreadOptions
from photoz.pdfs.columns import CLASS_COLUMNS, DESCRIPTIONS, Flag
from photoz.pdfs.export import plot_pdfs, to_qp, to_table
from photoz.pdfs.formats.blocks import Block, encode, stored_table
from photoz.pdfs.formats.writer import open_writer
from photoz.pdfs.shapes import Shapes

if TYPE_CHECKING:
    import astropy.table
    import matplotlib.axes
    import pandas

Rows = int | slice | Sequence[int] | np.ndarray
Method = Callable[[Shapes, ArrayLike], np.ndarray]

STREAM_ROWS = 16_384


class PDFs:
    """A redshift PDF for each galaxy, and columns such as `id`, `zbest` and `flags`.

    `pdfs["zbest"]` is a column, and `pdfs["w"] = array` adds one. `pdfs[3]`, `pdfs[:10]`,
    `pdfs[mask]` and `pdfs.lookup(ids)` are the PDFs of some galaxies. A galaxy with no PDF gives
    NaN from every method. `Model.predict` and `read_pdfs` make these.

    Attributes:
        provenance: The model, inputs, version and seed that made them.
        model: That model, if it made them in this program; else None.
    """

    def __init__(
        self,
        shapes: Shapes,
        columns: dict[str, np.ndarray],
        provenance: dict[str, Any] | None = None,
        model: Any = None,
    ) -> None:
        for name, column in columns.items():
            if len(column) != len(shapes):
                raise InputError(f"Column {name!r} has {len(column)} rows for {len(shapes)} PDFs.")
        self._shapes, self._columns = shapes, columns
        self.provenance = provenance or {}
        self.model = model

    @property
    def shapes(self) -> Any:
        """The PDFs alone, as `GridPDFs` or `MixturePDFs`."""
        return self._shapes

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """All columns by name."""
        return self.read_columns(self.names)

    @property
    def names(self) -> list[str]:
        """The names of the columns."""
        return list(self._columns)

    @property
    def quantity(self) -> Quantity:
        """What these are PDFs of: redshift, unless the model was trained with `quantity`."""
        return Quantity.recorded(self.provenance)

    @property
    def paths(self) -> list[Path]:
        """The files that the rows are read from, in order; none for PDFs in memory."""
        return []

    def __len__(self) -> int:
        return len(self._shapes)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    @overload
    def __getitem__(self, key: str) -> np.ndarray: ...  # type: ignore[overload-overlap]

    @overload
    def __getitem__(self, key: Rows) -> "PDFs": ...

    def __getitem__(self, key: str | Rows) -> "np.ndarray | PDFs":
        if isinstance(key, str):
            return self.read_columns([key])[key]
        chosen = self._select(key if isinstance(key, slice) else _row_numbers(key, len(self)))
        # A forecast must know that these may not be a fair sample of what the model was given.
        dropped = {"is_selection": True} if self.provenance and len(chosen) < len(self) else {}
        chosen.provenance = self.provenance | dropped
        return chosen

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        """Add or replace a column. For PDFs from a file it is held in memory, until `save`."""
        column = np.asarray(values)
        if not isinstance(name, str) or column.shape[:1] != (len(self),):
            raise InputError(f"A column needs a name, and a value for each of {len(self):,} rows.")
        self._columns = self._columns | {name: column}

    def _select(self, rows: slice | np.ndarray) -> "PDFs":
        columns = take_rows(self._columns, rows)
        return PDFs(self._shapes[rows], columns, self.provenance, self.model)

    def read_columns(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Some columns by name. From a file, only these are read.

        Raises:
            InputError: If one is absent. The message lists those that there are.
        """
        self._check_names(names)
        return {name: self._columns[name] for name in names}

    def _check_names(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self:
                known = ", ".join(self.names) or "none"
                raise InputError(f"The PDFs have no column {name!r}. Their columns: {known}.")

    def load(self, names: Sequence[str] | None = None) -> "PDFs":
        """These PDFs in memory, with the named columns or else all."""
        columns = self.read_columns(self.names if names is None else names)
        return PDFs(self.shapes, columns, self.provenance, self.model)

    def chunks(self, rows: int = STREAM_ROWS) -> Iterator["PDFs"]:
        """Consecutive slices, at least one. Those of a file are read only when used."""
        for start in range(0, max(len(self), 1), rows):
            yield self[start : start + rows]

    @staticmethod
    def concatenate(parts: Sequence["PDFs"]) -> "PDFs":
        """The rows of all parts, in order, with the provenance of the first.

        Raises:
            InputError: If the parts differ in their grid or their columns.
        """
        first = parts[0]
        shapes = [part.shapes for part in parts]
        columns = join_tables([part.columns for part in parts])
        return PDFs(shapes[0].concatenate(shapes), columns, first.provenance, first.model)

    def lookup(self, ids: ArrayLike) -> "PDFs":
        """The PDFs of one id or several, in the order given.

        Raises:
            InputError: If an id is in no row, or in more than one.
        """
        given = np.atleast_1d(np.asarray(ids, object)).tolist()
        if not given:
            return self[:0]
        # numpy would make floats of integers on both sides of 2**63. As text they stay exact.
        wanted = np.array(given, str if isinstance(given[0], int) and max(given) >= 2**63 else None)
        index, rows, matches = (
            IdIndex(wanted),
            np.zeros(len(wanted), int),
            np.zeros(len(wanted), int),
        )
        for number, chunk in enumerate(self.chunks()):
            asked, found = index.pairs(chunk["id"])
            rows[asked] = number * STREAM_ROWS + found
            np.add.at(matches, asked, 1)
        for place in np.flatnonzero(matches != 1)[:1]:
            raise InputError(f"The id {wanted[place]} is in {matches[place]} rows of the PDFs.")
        return self[rows]

    def pdf(self, z: ArrayLike) -> np.ndarray:
        """The probability density, per unit redshift.

        Args:
            z: One redshift; a list of m for all rows; or an array (rows, m) with each row's own.

        Returns:
            Float32: (rows,) for one redshift, and else (rows, m).

        Raises:
            InputError: If `z` has any other shape.
        """
        return self._evaluate(Shapes.pdf, z)

    def cdf(self, z: ArrayLike) -> np.ndarray:
        """The probability of a redshift below z, in the shapes of `pdf`."""
        return self._evaluate(Shapes.cdf, z)

    def quantile(self, q: ArrayLike) -> np.ndarray:
        """The redshift below which lies the share q of the probability, in the shapes of `pdf`.

        Raises:
            InputError: If a q is not from 0 to 1.
        """
        return self._evaluate(Shapes.quantile, q)

    def _evaluate(self, method: Method, at: ArrayLike) -> np.ndarray:
        return method(self.shapes, at)

    def sample(self, n: int = 1, seed: int | None = 0) -> np.ndarray:
        """Draw redshifts from each galaxy's PDF.

        Args:
            n: The number of draws for each galaxy.
            seed: With a galaxy's id, it fixes that galaxy's draws. None draws a fresh seed.

        Returns:
            Float32, (rows, n).
        """
        seed = SeedOptions.pick({"seed": seed}).seed
        draws = uniform_draws(self._ids(), seed)
        streams = draws.view(np.uint64)[:, None] + np.arange(n, dtype=np.uint64)
        return self.quantile(uniform_draws(streams.ravel(), seed).reshape(streams.shape))

    def _ids(self) -> np.ndarray:
        return self["id"] if "id" in self else np.arange(len(self))

    def summary(self) -> "pandas.DataFrame":
        """The point estimates, intervals and quality of each galaxy.

        Where another code's file lacks those that follow from the PDF, they are computed.
        """
        import pandas

        names = [*map(self.quantity.column, DESCRIPTIONS), *CLASS_COLUMNS]
        columns = self.read_columns([name for name in names if name in self])
        if not set(map(self.quantity.column, self[:0].shapes.summaries(np.empty(0)))) <= set(
            columns
        ):
            draws = np.split(
                uniform_draws(self._ids(), 0), range(STREAM_ROWS, len(self), STREAM_ROWS)
            )
            chunks = zip(self.chunks(), draws, strict=True)
            columns = join_tables([part.shapes.summaries(draw) for part, draw in chunks]) | columns
        return pandas.DataFrame({name: columns[name] for name in names if name in columns})

    def plot(self, i: Rows = 0, ax: "matplotlib.axes.Axes | None" = None) -> "matplotlib.axes.Axes":
        """Draw the PDFs of one row or a few, with their 68% intervals and `zbest`.

        Args:
            i: A row's number, or a list, slice or mask of up to 100 rows.
            ax: Where to draw. By default, on a new figure.

        Returns:
            The axes.
        """
        chosen = self[i]
        return plot_pdfs(chosen.shapes, chosen.columns, self.quantity, ax)

    def to_pandas(self) -> "pandas.DataFrame":
        """All columns, without the PDFs themselves."""
        import pandas

        columns = self.columns.items()
        return pandas.DataFrame({name: list(x) if x.ndim > 1 else x for name, x in columns})

    def to_table(self) -> "astropy.table.Table":
        """An astropy table of all columns and the PDFs, with descriptions, and the grid in meta."""
        return to_table(lambda rows: self[rows].shapes, len(self), self.columns, self.provenance)

    def to_qp(self) -> Any:
        """A `qp.Ensemble` with the columns as its `ancil`. Needs the package qp-prob."""
        return to_qp(self.shapes, self.columns)

    def save(self, path: PathLike, threads: int | None = None, *, overwrite: bool = False) -> None:
        """Write the PDFs and all columns, whole or not at all.

        Args:
            path: A .hdf5 file, which qp opens, or a .parquet or .fits table.
            threads: How many to use; by default, all that the job has.
            overwrite: Whether to replace a file that is not a PDF file of ours.

        Raises:
            InputError: If such a file or an input is in the way, or the file cannot be written.
        """
        inputs = [*self.paths, *self.provenance.get("inputs", ())]
        with (
            limit_threads(ThreadOptions(threads).threads),
            open_writer(path, self.provenance, overwrite, inputs) as file,
        ):
            for encoded in ordered_map(lambda part: part.encode(Path(path).suffix), self.chunks()):
                file.append(encoded)

    def encode(self, suffix: str) -> Block:
        """The rows as a file with this ending holds them: the part of saving that threads share."""
        table = stored_table(self.shapes, self.columns, suffix)
        return encode(table, getattr(self.shapes, "grid", None), suffix)

    def describe(self) -> str:
        """A few lines on what these PDFs are and where they came from."""
        lines = [repr(self), f"columns: {', '.join(self.names)}"]
        if "flags" in self and self.provenance:
            counts = np.zeros(len(Flag), int)
            for chunk in self.chunks(64 * STREAM_ROWS):
                flags = chunk["flags"]
                counts += [np.count_nonzero(flags & flag.value) for flag in Flag]
            named = (f"{flag.name} {count:,}" for flag, count in zip(Flag, counts, strict=True))
            lines.append(f"flagged: {', '.join(named).lower().replace('_', ' ')}")
        for name, value in self.provenance.items():
            if isinstance(value, list):
                more = f" and {len(value) - 12:,} more" if len(value) > 12 else ""
                value = ", ".join(map(str, value[:12])) + more
            lines.append(f"{name.replace('_', ' ')}: {value}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"{len(self):,} {self.quantity.name} PDFs {self[:0].shapes.describe()}"

    def _repr_html_(self) -> str:
        head = self[:5].summary().to_html(index=False, float_format="{:.3f}".format)
        return f"<p><b>{html.escape(repr(self))}</b></p>{head}"


def _row_numbers(key: Rows, length: int) -> np.ndarray:
    """The rows that an index, a list of them or a mask selects."""
    rows = np.atleast_1d(np.asarray(key))
    if rows.dtype == bool and rows.shape == (length,):
        return np.flatnonzero(rows)
    if rows.ndim > 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise IndexError(f"Select PDFs by row numbers, a slice or a mask of {length} booleans.")
    if rows.size and not -length <= rows.min() <= rows.max() < length:
        raise IndexError(f"A row is out of range for {length} PDFs. To find ids, use lookup.")
    return rows.astype(np.int64) % max(length, 1)
