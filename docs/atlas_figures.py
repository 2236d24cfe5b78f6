"""`python docs/atlas_figures.py` draws the two figures of atlas.md."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

import photoz
from photoz.atlas.population import CLASS_OF_TYPE, GALAXY, QUASAR, STAR, shipped_atlas
from photoz.atlas.restframe import WAVELENGTHS, type_spectra
from photoz.evaluation.figures import style

# Each class's title, the step between the types that are shown, and its wavelengths in µm.
PANELS = {
    GALAXY: ("Galaxies, every third type", 3, (0.1, 3)),
    QUASAR: ("Quasars", 1, (0.1, 1)),
    STAR: ("Stars, every fourth type", 4, (0.33, 1)),
}
TICKS = 0.1, 0.2, 0.4, 0.6, 1, 2, 3


def draw_types() -> Figure:
    """Some of the shipped atlas's spectra, spread out in height."""
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    axes, spectra = figure.subplots(1, 3, width_ratios=(2, 1.2, 1)), type_spectra(shipped_atlas())
    for ax, (kind, (title, step, ends)) in zip(axes, PANELS.items(), strict=True):
        shown = (1e4 * ends[0] <= WAVELENGTHS) & (1e4 * ends[1] >= WAVELENGTHS)
        own = spectra[kind == CLASS_OF_TYPE][::step, shown]
        for n, colour in enumerate(colormaps["viridis"](np.linspace(0, 0.85, len(own)))):
            ax.plot(WAVELENGTHS[shown] / 1e4, np.log10(own[n]) + 0.4 * n, color=colour, lw=0.9)
        style.axis(ax, "Rest wavelength (µm)", "log₁₀ flux density + a constant" * (kind == GALAXY))
        ax.set(title=title, xscale="log")
        ax.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
        ax.set_xticks([], minor=True)
        ax.set_xlim(ends)
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def draw_galaxy() -> Figure:
    """One simulated galaxy near z = 1, in the bands of Rubin and Euclid."""
    target = photoz.simulate(train=1, target=2000, filters="lsst,euclid").target
    row = int(np.flatnonzero((np.abs(target["redshift"] - 1) < 0.1) & (target["mag_i"] < 23))[0])
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    photoz.train(target=target, filters="lsst,euclid").plot_sed(target, row, ax=figure.subplots())
    return figure


if __name__ == "__main__":
    for name, draw in {"atlas_types": draw_types, "atlas_sed": draw_galaxy}.items():
        draw().savefig(Path(__file__).with_name("images") / f"{name}.png", dpi=110)
