"""Several PDF files of the same galaxies: their scores side by side, and what changed."""

from functools import partial
from typing import Any

import numpy as np

from photoz.core.errors import InputError
from photoz.core.sampling import random_rows
from photoz.core.statistics import mean, quantiles
from photoz.core.tables import Columns, IdIndex, join_tables, take_rows
from photoz.evaluation.pdf_columns import is_outside, name_of, read_table, sampled_names
from photoz.evaluation.scan import Selection, map_chunks, scan
from photoz.evaluation.scoring.metrics import headline_metrics, point_metrics
from photoz.evaluation.scoring.resampling import bootstrap_errors
from photoz.evaluation.scoring.scores import TruthSample, score_rows
from photoz.evaluation.scoring.truth import Join, Matches, Truth
from photoz.model.model import Model
from photoz.pdfs.pdfs import PDFs

COMPARED_ROWS = 1_000_000


def check_comparable(pdfs: PDFs, other: PDFs) -> None:
    """Raise InputError unless two sets of PDFs are of one quantity, and can be joined."""
    ours, theirs = pdfs.quantity, other.quantity
    if (ours.name, bool(ours.scaling)) != (theirs.name, bool(theirs.scaling)):
        raise InputError(
            f"{name_of(other)} holds PDFs of {theirs.name}, and {name_of(pdfs)} of {ours.name}: "
            "give --compare a file of the same quantity."
        )


def scored_figures(known: TruthSample, like: PDFs) -> dict[str, Any]:
    """The headline figures of some galaxies, with their errors, by the outlier limit of `like`."""
    headline = partial(headline_metrics, quantity=like.quantity)
    scores, _ = score_rows(known)
    return (
        {"count": len(known.rows)}
        | headline(scores)
        | {"errors": bootstrap_errors(headline, scores)}
    )


def shared_samples(
    pdfs: PDFs, matches: Matches, others: list[PDFs], truth: Truth
) -> list[TruthSample]:
    """For each file, the galaxies that all of them can be scored on; of over a million, a sample.

    The first file's cut and weights hold for all.

    Raises:
        InputError: If there is no such galaxy.
    """
    chosen = random_rows(len(matches.rows), COMPARED_ROWS)
    truth_rows, rows = matches.truth_rows[chosen], [matches.rows[chosen]]
    for other in others:
        scan(other, Selection(), [join := Join(other, truth)])
        rows.append(join.scored_rows(truth_rows))
        if not np.all(np.array(rows) >= 0, axis=0).any():
            raise InputError(
                f"{name_of(other)} shares no scored galaxy with {name_of(pdfs)}: check its ids."
            )
    shared = np.flatnonzero(np.all(np.array(rows) >= 0, axis=0))
    known: Columns = {
        x: matches.columns[x][chosen] for x in ("redshift", "weight") if x in matches.columns
    }
    samples = []
    for each, own in zip([pdfs, *others], rows, strict=True):
        order = shared[np.argsort(own[shared])]
        samples.append(TruthSample(each, own[order], take_rows(known, order)))
    return samples


def same_galaxies(pdfs: PDFs, sample: Columns, other: PDFs) -> tuple[Columns, Columns] | None:
    """A sample of one file, and the same galaxies in another, row for row.

    They are joined by id, or in order if either has no ids. A galaxy is left out if the other file
    lacks it, has no PDF of it, or has its id twice. This reads the other file in flat memory.

    Returns:
        Both tables, with the first's weights; or None if they cannot be joined, or share nothing.
    """
    key = "id" if "id" in pdfs and "id" in other else "row"
    if key == "row" and len(pdfs) != len(other):
        return None
    index = IdIndex(pdfs[sample["row"]]["id"] if key == "id" else sample["row"])

    def find(first: int, chunk: PDFs) -> Columns:
        found = index.locate(chunk["id"] if key == "id" else first + np.arange(len(chunk)))
        rows = np.flatnonzero(found >= 0)
        return read_table(chunk[rows], sampled_names(other)) | {
            "found": found[rows],
            "row": first + rows,
        }

    theirs = join_tables(list(map_chunks("Comparing", other, find)))
    found = theirs.pop("found")
    usable = (np.bincount(found)[found] == 1) & ~index.repeated()[found]
    usable &= np.isfinite(theirs["zbest"])
    if not usable.any():
        return None
    ours = take_rows(sample, found[usable])
    return ours, take_rows(theirs, usable) | {"selection_weight": ours["selection_weight"]}


def describe_change(ours: Columns, theirs: Columns, pdfs: PDFs) -> dict[str, Any]:
    """How the second of two tables from `same_galaxies` differs from the first, which `pdfs` gave.

    Its `zbest` is scored as if the first's were the truth.

    Returns:
        The `mean_shift` of the PDFs' means; the `median_shift` and `sigma68` of the change in
        `zbest`, over 1 + z, and the share that `moved_far` enough to be outliers; the median
        `width_ratio` of `zstd`; and the `outside_change` in the share with flag 4.
    """
    weights = ours["selection_weight"]
    points = {"zbest": theirs["zbest"].astype(float), "redshift": ours["zbest"].astype(float)}
    moved = point_metrics(points | {"weight": weights}, pdfs.quantity)
    ratios = theirs["zstd"] / np.maximum(ours["zstd"], 1e-38).astype(float)
    change = {
        "count": len(weights),
        "mean_shift": mean(theirs["zmean"] - ours["zmean"], weights),
        "median_shift": moved["median_bias"],
        "sigma68": moved["sigma68"],
        "moved_far": moved["outlier_fraction"],
        "width_ratio": float(quantiles(ratios, [0.5], weights)[0]),
    }
    if "flags" not in theirs:
        return change
    before, after = (mean(is_outside(x), weights) for x in (ours, theirs))
    return change | {"outside_change": after - before}


def changed_settings(ours: Model, theirs: Model) -> dict[str, list]:
    """How two models were made differently: each thing that differs, with its two values."""

    def record(model: Model) -> dict[str, Any]:
        kept = {name: model.record.get(name) for name in ("version", "rows", "weighted")}
        return (
            {"bands": model.bands, "distilled": model.distilled} | kept | model.settings.keywords()
        )

    before, after = record(ours), record(theirs)
    return {name: [value, after[name]] for name, value in before.items() if value != after[name]}
