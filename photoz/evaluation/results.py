"""The result of an evaluation: its figures as numbers, and the samples that the plots show."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from photoz.core.quantity import Quantity
from photoz.core.tables import Columns
from photoz.evaluation.nz_file import Tomography
from photoz.evaluation.scoring.class_scores import ClassCurve
from photoz.evaluation.scoring.quality_cuts import CutCurve
from photoz.evaluation.sky import Sky
from photoz.interface.option_groups import PerRow
from photoz.pdfs.pdfs import PDFs


@dataclass(frozen=True, repr=False)
class Results:
    """All that an evaluation found. What the run has no data for is None, or empty.

    Attributes:
        metrics: The contents of metrics.json. The rest, whose size is bounded, is for the figures.
        quantity: What the PDFs are of. The tables below have redshift's names whatever that is.
        target: A fair sample of the selected galaxies.
        scores: A fair sample of those with a truth, or else of the galaxies of the forecast.
        curves: What cuts on each quality column do to those.
        examples: A few "good" and "bad" PDFs of them.
        training: The training galaxies, with their weights to the target.
        tomography: The n(z) of tomographic bins, as `photoz.nz` gives it.
        class_curves: What cuts on each class's probability pick, measured or else forecast.
        sky: The mean `zbest` and the depth, in cells of the sky.
        wanted: The galaxies whose spectra would help most, the best first.
        tsne: The target and the training set on the plane of t-SNE.
        changes: For each file that is compared, by its number from 2, the `zbest` of the same
            galaxies `before` and `after`, with their `weight`.
    """

    metrics: dict[str, Any]
    quantity: Quantity
    target: Columns
    scores: Columns | None = None
    curves: list[CutCurve] = field(default_factory=list)
    examples: dict[str, PDFs] = field(default_factory=dict)
    training: Columns | None = None
    tomography: Tomography | None = None
    class_curves: list[ClassCurve] = field(default_factory=list)
    sky: Sky | None = None
    wanted: Columns | None = None
    tsne: Columns | None = None
    changes: dict[int, Columns] = field(default_factory=dict)


def plain(value: Any) -> Any:
    """A value as strict JSON holds it: no numpy types, and None for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, PerRow | str):
        return str(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
