"""`python docs/method_figure.py` draws the figure of method.md, from the simulated survey."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import photoz
from photoz.evaluation.figures import style

MEMBERS = {"knn": style.ORANGE, "forest": style.GREEN, "network": style.PURPLE}


def draw(train: dict, target: dict, stack: photoz.PDFs, members: dict[str, photoz.PDFs]) -> Figure:
    """The three panels, given the target's PDFs from the whole model and from members alone."""
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    left, middle, right = figure.subplots(1, 3)

    style.axis(left, "i magnitude", "Share per magnitude")
    edges, weights = np.linspace(18, 24.5, 27), photoz.reweight(train, target).values
    for catalog, weight, look in (
        (target, None, {"label": "target", "color": style.PALE, "filled": True}),
        (train, None, {"label": "spectra", "color": style.ORANGE, "linestyle": "--"}),
        (train, weights, {"label": "spectra, weighted", "color": style.BLUE}),
    ):
        style.steps(left, style.density(catalog["mag_i"], edges, weight), edges, **look)

    # A galaxy whose PDF is wide, but not among the widest.
    row = int(np.argsort(stack["zstd"])[int(0.9 * len(stack))])
    z, truth = np.linspace(0, 1.6, 400), target["redshift"]
    style.axis(middle, "Redshift", "p(z)")
    for name, pdfs in members.items():
        middle.plot(z, pdfs[row].pdf(z)[0], color=MEMBERS[name], linewidth=1, label=name)
    middle.plot(z, stack[row].pdf(z)[0], color=style.BLUE, linewidth=2.5, label="stack")
    middle.axvline(truth[row], color=style.GREY, linestyle=":", label="truth")

    style.axis(right, "Probability of the central interval", "Share that holds the truth")
    needed = np.abs(2 * stack.cdf(truth[:, None])[:, 0] - 1)
    right.plot(np.sort(needed), np.linspace(0, 1, len(needed)), color=style.BLUE, label="stack")
    style.guide(right, [0, 1], [0, 1], "ideal")

    for ax in figure.axes:
        ax.legend(frameon=False)
        ax.set_ylim(bottom=0)
        ax.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    train, target = photoz.simulate(train=5000, target=10_000)
    stack, *alone = (
        photoz.train(train, target, members=names, atlas="none").predict(target)
        for names in (list(MEMBERS), *MEMBERS)
    )
    figure = draw(train, target, stack, dict(zip(MEMBERS, alone, strict=True)))
    figure.savefig(Path(__file__).with_name("images") / "method.png", dpi=110)
