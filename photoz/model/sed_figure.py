"""The figure of one object's photometry over the spectrum that the atlas expects of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from photoz.atlas import population
from photoz.atlas.restframe import best_spectra
from photoz.catalog.catalog import CLASSES, GALAXY, QUASAR, Catalog, is_sentinel
from photoz.catalog.source import Source
from photoz.core.errors import InputError
from photoz.estimators.survey_atlas import SurveyAtlas
from photoz.pdfs.columns import CLASS_COLUMNS
from photoz.pdfs.pdfs import PDFs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARGIN = 1.3  # the factor in wavelength that is shown beyond the outermost bands
TICKS = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2, 3, 4, 5)  # µm


def plot_sed(
    atlas: SurveyAtlas | None,
    predict: Callable[[Catalog], PDFs],
    source: Source,
    row: int,
    redshift: float | None,
    ax: "Axes | None",
) -> "Axes":
    """`Model.plot_sed`, given the model's atlas and its `predict_chunk`."""
    if not atlas:
        raise InputError("This model has no atlas, and so no spectra: train it with --filters.")
    one = _row(source, row)
    if not (one.flux[:, atlas.view.bands] > 0).any():
        raise InputError(f"Row {row} of {source.origin.name} has no flux to fit: choose another.")
    pdfs = predict(one)
    chances = np.nan_to_num([pdfs[name][0] for name in CLASS_COLUMNS])
    if redshift is None:
        kind, redshift = CLASSES[chances.argmax()], pdfs["zbest"][0] if "zbest" in pdfs else np.nan
    else:  # an object that is given a redshift is no star
        kind = CLASSES[QUASAR if chances[QUASAR] > chances[GALAXY] else GALAXY]
    redshift = 0.0 if kind == "star" else redshift
    if not 0 <= redshift <= atlas.view.redshifts[-1]:
        raise InputError("A spectrum needs a redshift from 0 to 12: give one as `z`.")
    return _draw(atlas, one, redshift, kind, ax)


def _row(source: Source, row: int) -> Catalog:
    """One row of a catalogue, which is read no further."""
    passed = 0
    for chunk in source.chunks():
        if 0 <= row - passed < len(chunk):
            return chunk[row - passed : row - passed + 1]
        passed += len(chunk)
    raise InputError(f"{source.origin.name} has {passed:,} rows, counted from 0, and no row {row}.")


def _draw(
    atlas: SurveyAtlas, one: Catalog, redshift: float, kind: str, ax: "Axes | None"
) -> "Axes":
    """Draw f_nu in µJy against the observed wavelength in µm, for a class given by its name."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    view, code = atlas.view, population.CLASSES.index(kind)
    best = best_spectra(atlas.population, view, one.flux, one.flux_error, np.r_[redshift], code)
    centres = np.array([atlas.filters[n].wavelength for n in view.bands]) / 1e4
    flux, error = (each[0, view.bands] / 1e3 for each in (one.flux, one.flux_error))
    wavelength, expected = best.wavelength[0] / 1e4, best.photometry[0] / 1e3
    undetected, ends = (
        is_sentinel(one)[0, view.bands],
        (centres.min() / MARGIN, centres.max() * MARGIN),
    )

    shown = (wavelength > ends[0]) & (wavelength < ends[1])
    label = "a star" if kind == "star" else f"a {kind} at z = {redshift:.3f}"
    ax.plot(wavelength[shown], best.flux[0, shown] / 1e3, linewidth=0.9, label=label)
    ax.plot(centres, expected, "s", color="C1", markersize=8, fillstyle="none", label="expected")
    measured = np.where(undetected, np.nan, flux)
    ax.errorbar(centres, measured, np.nan_to_num(error), fmt="ko", markersize=4, label="measured")
    if undetected.any():
        ax.plot(centres[undetected], view.limits[undetected] / 1e3, "kv", label="undetected")

    # An emission line's height is arbitrary, so the bands alone set the scale.
    top = np.nanmax([*expected, *flux])
    ax.set(xscale="log", xlabel="Observed wavelength (µm)", ylabel="Flux density (µJy)")
    ax.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
    ax.set_xticks([], minor=True)
    ax.set(xlim=ends, ylim=(np.nanmin([0, *(flux - 0.05 * top)]), 1.7 * top))
    ax.legend(title=f"id {one.ids[0]}", frameon=False).get_title().set_parse_math(False)
    return ax
