"""Joining true redshifts, classes or other values to the rows of a PDF file by id."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from photoz.catalog.catalog import STAR, UNKNOWN, Catalog
from photoz.catalog.columns.ids import is_placeholder
from photoz.catalog.source import read_truth
from photoz.core.errors import InputError
from photoz.core.quantity import Quantity
from photoz.core.sampling import uniform_draws
from photoz.core.tables import Columns, IdIndex, join_tables
from photoz.evaluation.pdf_columns import name_of
from photoz.evaluation.scan import BIN, Target
from photoz.interface.options import ReadOptions
from photoz.pdfs.columns import Flag
from photoz.pdfs.pdfs import PDFs

LEFT_OUT = {
    "no_pdf": "with no PDF",
    "cut": "removed by the cut or of zero weight",
    "repeated_id": "whose id is repeated or a placeholder",
    "unmatched": "whose id is not in the truth",
    "no_redshift": "with no true {}",
    "training": "that were in the training set",
}


def text_keys(ids: np.ndarray) -> np.ndarray:
    """A 64-bit number for each text id, so that a long id takes no more memory than a short one.

    It is the sum of the letters' codes, each times a random number that belongs to its place.
    Among ten million ids, the chance that any two get the same number is about one in 100,000.
    """
    letters = np.ascontiguousarray(ids.astype(str, copy=False))[:, None].view(np.uint32)
    factors = np.random.PCG64(0).random_raw(letters.shape[1])
    return np.einsum("rl,l->r", letters, factors)


class Truth:
    """What is known to be true of some objects, to be looked up by id.

    Attributes:
        name: What messages call the catalogue.
        paths: Its files.
        has_ids: False if its row numbers stand in for ids.
        placeholders: The rows whose id, such as -99, only says that there is none.
        columns: `redshift`, which is the true value of the quantity and NaN where that is unknown
            or the object is a star; and any `weight`, class `label` and code of a `group`.

    Raises:
        InputError: If the catalogue cannot be read, or holds no true value and no class.
    """

    def __init__(self, source: Any, options: ReadOptions, quantity: Quantity) -> None:
        if quantity.scaling:
            options = replace(options, quantity=options.quantity or quantity.name)
        elif options.quantity:
            raise InputError(
                "These are PDFs of redshift, so --truth-quantity has no use: name the column of "
                "true redshifts with --truth-redshift."
            )
        try:
            chunks, parts = read_truth(source, options), []
        except InputError as error:
            if f"no column {quantity.name}." not in error.args[0] or not quantity.scaling:
                raise
            raise InputError(f"{error.args[0]} Name the true one with --truth-quantity.") from error
        for chunk in chunks:
            self._is_text = chunk.ids.dtype.kind == "U"
            ids = {"id": self._keys(chunk.ids), "placeholder": is_placeholder(chunk.ids)}
            parts.append(_known(chunk, quantity) | ids)
        self.columns, origin = join_tables(parts), chunk.origin
        del parts
        self.name, self.paths, self.has_ids = origin.name, origin.paths, origin.has_ids
        self.index = IdIndex(self.columns.pop("id"))
        self.placeholders = np.flatnonzero(self.columns.pop("placeholder"))
        if not (np.isfinite(self.columns["redshift"]).any() or self.has_labels):
            option = "--truth-quantity" if quantity.scaling else "--truth-redshift"
            raise InputError(
                f"{self.name} has no true {quantity.name}: name its column with {option}."
            )

    def __len__(self) -> int:
        return len(self.columns["redshift"])

    @property
    def has_labels(self) -> bool:
        """Whether any object's class is known."""
        return "label" in self.columns and bool((self.columns["label"] != UNKNOWN).any())

    def locate(self, ids: np.ndarray) -> np.ndarray:
        """The row that has each id, or -1."""
        keys = self._keys(ids)
        order, rows = np.argsort(keys), np.empty(len(keys), int)
        rows[order] = self.index.locate(keys[order])  # in order, searches share the cache
        return rows

    def _keys(self, ids: np.ndarray) -> np.ndarray:
        return text_keys(ids) if self._is_text else ids


def _known(chunk: Catalog, quantity: Quantity) -> Columns:
    """The columns of `Truth`, for one chunk of its catalogue."""
    values = chunk.values if quantity.scaling else chunk.redshift
    columns = {"redshift": np.full(len(chunk), np.nan if values is None else values, np.float32)}
    if chunk.labels is not None:
        columns["label"] = chunk.labels
        columns["redshift"][chunk.labels == STAR] = np.nan
    if chunk.weight is not None:
        columns["weight"] = chunk.weight
    if chunk.group is not None:
        names, groups = np.unique(chunk.group, return_inverse=True)
        columns["group"] = (uniform_draws(names, seed=0) * 2**16).astype(np.uint16)[groups]
    return columns


@dataclass(frozen=True)
class Matches:
    """The rows of the PDFs that can be scored, and what became of the others.

    Attributes:
        rows: Those rows, rising.
        truth_rows: The truth's row for each.
        columns: For each, what `Truth.columns` holds, its `flags`, and its tomographic `bin` or -1.
            A `weight` is the product of the truth's and the selection's.
        left_out: The numbers of selected rows that cannot be scored, by the keys of LEFT_OUT.
        truth_unmatched: The number of the truth's rows that are not among the PDFs.
    """

    rows: np.ndarray
    truth_rows: np.ndarray
    columns: Columns
    left_out: dict[str, int]
    truth_unmatched: int


class Join:
    """A collector that notes, beside each row of the truth, the row of the PDFs that it matched.

    PDFs with no ids are matched in order.

    Raises:
        InputError: If they have no ids, and another number of rows than the truth.
    """

    def __init__(self, pdfs: PDFs, truth: Truth, weighted: bool = False) -> None:
        if "id" not in pdfs and len(pdfs) != len(truth):
            raise InputError(
                f"{name_of(pdfs)} has no ids, so its {len(pdfs):,} rows can be joined only in "
                f"order, but {truth.name} has {len(truth):,}: give the catalogue that it was made "
                "from."
            )
        self.names = ["id"] * ("id" in pdfs)
        self.truth, self._weighted = truth, weighted or "weight" in truth.columns
        self._rows: np.ndarray = np.full(
            len(truth), -1, np.int32 if len(pdfs) < 2**31 else np.int64
        )
        self._weights = np.zeros(len(truth), np.float32)
        self._noted = {
            "flags": np.zeros(len(truth), np.uint8),
            "bin": np.full(len(truth), -1, "i1"),
        }
        self._repeated = truth.index.repeated()
        self._repeated[truth.placeholders] = bool(self.names)
        self._selected = Counter[str]()

    def work(self, chunk: PDFs, table: Columns) -> np.ndarray:
        """The truth's row for each row of a chunk, or -1."""
        return self.truth.locate(table["id"]) if self.names else table["row"]

    def absorb(self, table: Columns, found: np.ndarray) -> None:
        """Note a chunk's matches."""
        weights, rows = table["selection_weight"], np.flatnonzero(found >= 0)
        hits = found[rows]
        earlier = self._rows[hits] >= 0
        self._rows[hits] = table["row"][rows]
        self._repeated[hits[earlier | (self._rows[hits] != table["row"][rows])]] = True
        self._weights[hits] = weights[rows]
        self._noted["flags"][hits] = table["flags"][rows]
        self._noted["bin"][hits] = table[BIN][rows] if BIN in table else -1
        matched, selected = (int(np.count_nonzero(each)) for each in (weights[rows], weights))
        self._selected.update(matched=matched, unmatched=selected - matched)

    def scored_rows(self, truth_rows: np.ndarray) -> np.ndarray:
        """After the scan: the row that can be scored against each of these, or -1."""
        trained = self._noted["flags"][truth_rows] & Flag.TRAINING.value > 0
        good = (self._weights[truth_rows] > 0) & ~self._repeated[truth_rows] & ~trained
        return np.where(good, self._rows[truth_rows], -1)

    def matches(self, of: str = "redshift") -> Matches:
        """After the scan: the rows that can be scored on their "redshift", or on their "label".

        A row is left out if it was cut, its id is repeated in either file, the truth does not know
        that of it, it was trained on, or its weight is zero.
        """
        truth = self.truth.columns
        good = (self._weights > 0) & ~self._repeated
        left_out = {
            "unmatched": self._selected["unmatched"],
            "repeated_id": self._selected["matched"] - int(np.count_nonzero(good)),
        }
        weights = self._weights * truth["weight"] if "weight" in truth else self._weights
        faults = {
            "no_redshift": truth[of] == UNKNOWN if of == "label" else ~np.isfinite(truth[of]),
            "training": self._noted["flags"] & Flag.TRAINING.value > 0,
            "cut": ~(np.isfinite(weights) & (weights > 0)),
        }
        for reason, faulty in faults.items():
            left_out[reason] = int(np.count_nonzero(good & faulty))
            good &= ~faulty
        scored = np.flatnonzero(good).astype(np.min_scalar_type(-len(good)))
        scored = scored[np.argsort(self._rows[scored])]
        columns = {name: values[scored] for name, values in (truth | self._noted).items()}
        columns |= (
            {"weight": weights[scored].astype(np.float32, copy=False)} if self._weighted else {}
        )
        unmatched = int(np.count_nonzero((self._rows < 0) & ~self._repeated))
        return Matches(self._rows[scored], scored, columns, left_out, unmatched)


def check_joined(
    pdfs: PDFs, truth: Truth, target: Target, matches: Matches, cut: Any, has_classes: bool = False
) -> None:
    """Raise InputError if no row can be scored, or row numbers were wrongly taken for ids.

    `cut` is the truth's own. With one, rows of the PDFs are expected to be unmatched.
    `has_classes` says that some rows can be scored on their class, if not on their value.
    """
    if not (len(matches.rows) or has_classes):
        raise InputError(
            f"No row of {name_of(pdfs)} can be scored against {truth.name}: there are "
            f"{left_out_text(left_out(target, matches), pdfs.quantity.name)}. Check the ids "
            "(--truth-id), or leave out --truth."
        )
    if matches.left_out["unmatched"] and not truth.has_ids and not cut:
        raise InputError(
            f"{truth.name} has no ids, and its row numbers are not the ids of {name_of(pdfs)}: "
            "name its ids with --truth-id, or give the catalogue that the PDFs were made from."
        )


def left_out(target: Target, matches: Matches | None = None) -> dict[str, int]:
    """How many rows are in no figure, for each of the reasons in LEFT_OUT."""
    unmatched = matches.left_out if matches else {}
    return {reason: target.counts.get(reason, 0) + unmatched.get(reason, 0) for reason in LEFT_OUT}


def left_out_text(counts: dict[str, int], quantity: str) -> str:
    """Those counts as a phrase, which is empty if no row is left out."""
    reasons = {reason: text.format(quantity) for reason, text in LEFT_OUT.items()}
    return "; ".join(f"{count:,} {reasons[why]}" for why, count in counts.items() if count)
