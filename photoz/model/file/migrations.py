"""From each format version of the model file to the next.

A step works on the file's parts before any class is built from them, so it names no class. The
numbers in it are those that the old release used, and must not follow later defaults.
"""

import math
from collections.abc import Callable

from photoz.model.file.storage import Part

# Version 1 tagged each part with the name of its class.
_VERSION_1_TAGS = {
    "TrainSettings": "settings",
    "FeatureSpace": "features",
    "NeighborIndex": "coverage",
    "TrainingTable": "validation",
    "Stack": "ensemble",
    "Calibration": "blend",
    "Student": "distilled",
    "WithResiduals": "residuals",
}
_VERSION_1_CONSTANTS: dict[str, dict] = {
    "needs": {"filters": ()},
    "features": {"input_limit": 8, "error_scale": 0.5, "extra_range": None, "atlas_inputs": 0},
    "knn": {"anchors": None, "pull": 0.0},
    "validation": {"repeats": None},
    "origin": {"filters": (), "quantity": None},
    "catalog": {"stellar": None, "labels": None, "values": None},
    "coverage": {"reach_neighbors": 100, "strays": 2e-4, "edge": 0.05},
    "ensemble": {"pooling": None},
    "blend": {"power_range": (0.4, 3.0)},
    "distilled": {"least_spread": 1e-3, "spread_scale": 10, "classes": None},
    "settings": {"atlas": "none"},
    "model": dict.fromkeys(("classifier", "atlas", "zero_points", "sample")),
}


def _from_version_1(part: Part) -> Part:
    """Version 2 has tags of its own, and stores the filters, the quantity and the constants."""
    tag = _VERSION_1_TAGS.get(part.tag, part.tag.lower())
    items = {k: _from_version_1(x) if isinstance(x, Part) else x for k, x in part.items.items()}
    if tag == "ensemble":
        items["blend"] = items.pop("calibration")
        items["neighbors"] = (
            1 if set(items["members"].items) <= {"network", "forest", "prior"} else 48
        )
    elif tag == "model":
        items["predictor"] = items.pop("estimator")
        items["coverage"] = items["training"].items.pop("index")
        limits = {"lowest": 0.0, "highest": math.expm1(3), "outlier_limit": 0.15, "scaling": None}
        items["quantity"] = Part("quantity", {"name": "redshift", "growth": 1.0, **limits})
    return Part(tag, items | _VERSION_1_CONSTANTS.get(tag, {}))


MIGRATIONS: dict[int, Callable[[Part], Part]] = {1: _from_version_1}
FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate(model: Part, version: int) -> Part:
    """A model that was stored in an earlier format version, as the present one would store it."""
    for step in range(version, FORMAT_VERSION):
        model = MIGRATIONS[step](model)
    return model
