"""Opening the inputs of a stage."""

from typing import Any

from photoz.catalog.matching import Needs
from photoz.catalog.options import ReadOptions
from photoz.catalog.source import Source, open_catalog


def open_target(target: Any, options: ReadOptions, training: Source) -> Source:
    """Open a target for the bands and the kind of photometry that a training set has."""
    origin = training.origin
    needs = Needs(training.bands, training.options.extra, origin.kind, origin.dereddened)
    return open_catalog(target, options, needs=needs)
