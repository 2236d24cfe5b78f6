"""PDFs as astropy tables, qp ensembles and plots."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from photoz.core.compiled import kernel
from photoz.core.errors import InputError
from photoz.core.quantity import Quantity
from photoz.core.tables import Columns
from photoz.core.threads import ordered_map
from photoz.pdfs.columns import QUANTILES, describe_column
from photoz.pdfs.grid import GridPDFs
from photoz.pdfs.grid_kernels import single_bits
from photoz.pdfs.mixture import MixturePDFs
from photoz.pdfs.shapes import Shapes, for_kernel

if TYPE_CHECKING:
    import astropy.table
    from matplotlib.axes import Axes


ROWS_AT_ONCE = 16_384  # as in the row groups of a saved Parquet file
MAX_CURVES = 100
MAX_LABELS = 10


def described_table(columns: Columns, quantity: Quantity) -> "astropy.table.Table":
    """An astropy table that shares these arrays, with a description of each column."""
    import astropy.table

    descriptions = [describe_column(name, quantity) for name in columns]
    return astropy.table.Table(columns, descriptions=descriptions, copy=False)


def to_table(
    read: Callable[[slice], Shapes], rows: int, columns: Columns, provenance: dict[str, Any]
) -> "astropy.table.Table":
    """An astropy table of the columns, and of the PDFs as float32.

    Args:
        read: Gives the PDFs of some rows. It is called on several threads, for a few at a time.
        rows: How many there are.
        columns: The other columns, which are copied.
        provenance: Goes into the table's `meta`, as does the `grid` if there is one.
    """
    form = read(slice(0))
    arrays = {name: np.empty((rows, x.shape[1]), np.float32) for name, x in form.arrays.items()}

    def fill(start: int) -> None:
        span = slice(start, start + ROWS_AT_ONCE)
        for name, values in read(span).arrays.items():
            widened(values, arrays[name][span])

    deque(ordered_map(fill, range(0, rows, ROWS_AT_ONCE)), maxlen=0)
    copies = {name: x.copy() for name, x in columns.items()}
    table = described_table(copies | arrays, Quantity.recorded(provenance))
    table.meta.update(provenance)
    if isinstance(form, GridPDFs):
        table.meta["grid"] = form.grid.tolist()
    return table


def widened(values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """An array with float16 made float32, and other types as they are; or in a contiguous `out`."""
    if values.dtype == np.float16:
        out = np.empty(values.shape, np.float32) if out is None else out
        _widen(for_kernel(values, np.float16).reshape(-1).view(np.uint16), out.reshape(-1))
    elif out is not None:
        out[:] = values
    return values if out is None else out


@kernel
def _widen(halves: np.ndarray, out: np.ndarray) -> None:
    """As numpy's conversion, from the bits of each float16, but several times as fast."""
    words = out.view(np.int32)
    for at in range(len(halves)):
        words[at] = single_bits(halves[at])


def import_qp(purpose: str) -> Any:
    """The package qp. Raises InputError, which says that `purpose` needs it, if it is absent."""
    try:
        import qp
    except ImportError as error:
        raise InputError(f"{purpose} needs qp: pip install qp-prob") from error
    return qp


def to_qp(shapes: GridPDFs | MixturePDFs, columns: Columns) -> Any:
    """A `qp.Ensemble` of the kind `interp` or `mixmod`, with the columns as its `ancil`."""
    qp = import_qp("to_qp")
    if isinstance(shapes, GridPDFs):
        kind, data = qp.interp, {"xvals": shapes.grid, "yvals": shapes.density.astype(float)}
    else:
        kind, arrays = qp.mixmod, shapes.for_qp().arrays
        data = {name.removeprefix("pdf_"): x.astype(float) for name, x in arrays.items()}
    return qp.Ensemble(kind, data | {"warn": False}, ancil=columns or None)


def plot_pdfs(shapes: Shapes, columns: Columns, quantity: Quantity, ax: "Axes | None") -> "Axes":
    """Draw each density, shade its central 68% and mark `zbest` with a dashed line.

    Args:
        shapes: At most MAX_CURVES PDFs.
        columns: Theirs. `id` labels the curves, if it is there.
        quantity: What they are PDFs of.
        ax: Where to draw. By default, on a new figure.

    Returns:
        The axes.

    Raises:
        InputError: If there are too many PDFs.
    """
    if len(shapes) > MAX_CURVES:
        raise InputError(f"Cannot plot {len(shapes):,} PDFs: choose at most {MAX_CURVES}.")
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    limits = shapes.quantile([0.001, QUANTILES["zlo68"], QUANTILES["zhi68"], 0.999])
    for row, (start, low, high, stop) in enumerate(limits):
        z = np.linspace(
            max(start - 0.1 * (stop - start), quantity.lowest), stop + 0.1 * (stop - start), 1000
        )
        density = shapes[row].pdf(z)[0]
        name = f"id {columns['id'][row]}" if "id" in columns else f"PDF {row + 1}"
        (line,) = ax.plot(z, density, label=f"{name}: no PDF" if np.isnan(low) else name)
        colour = line.get_color()
        ax.fill_between(z, density, where=(z >= low) & (z <= high), color=colour, alpha=0.25, lw=0)
        if (best := quantity.column("zbest")) in columns:
            ax.axvline(columns[best][row], color=colour, linestyle="--", linewidth=1)
    ax.set_xlabel(quantity.name if quantity.scaling else "Redshift z", parse_math=False)
    ax.set_ylabel("Probability density" + " p(z)" * (not quantity.scaling))
    ax.set_ylim(bottom=0, auto=None)
    if 0 < len(shapes) <= MAX_LABELS:
        for label in ax.legend(frameon=False).get_texts():
            label.set_parse_math(False)
    return ax
