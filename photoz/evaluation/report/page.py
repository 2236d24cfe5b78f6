"""The report's one self-contained page, and the files of its figures."""

import base64
import io
from collections.abc import Sequence
from importlib.resources import files

import jinja2
import matplotlib.style

from photoz.evaluation import verdict
from photoz.evaluation.report.sheets import draw, sheets_of
from photoz.evaluation.results import Results
from photoz.evaluation.scoring.truth import LEFT_OUT

STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#6b7280",
    "axes.titley": 1,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.4,
    "savefig.dpi": 130,
    "text.parse_math": False,
    "pdf.fonttype": 3,
}


def render(report: Results, formats: Sequence[str] = ("png", "pdf")) -> dict[str, bytes]:
    """The page, and each figure in some formats, by their paths in the report's folder.

    Args:
        report: The report.
        formats: Endings that matplotlib knows. They must include png, which the page embeds.
    """
    contents, images = {}, {}
    with matplotlib.style.context(["default", STYLE]):
        for name, sheet in sheets_of(report).items():
            figure = draw(report, name, sheet)
            for suffix in formats:
                figure.savefig(buffer := io.BytesIO(), format=suffix)
                contents[f"figures/{name}.{suffix}"] = buffer.getvalue()
            images[name] = base64.b64encode(contents[f"figures/{name}.png"]).decode()
    return contents | {"report.html": _page(report, images).encode(errors="replace")}


def _page(report: Results, images: dict[str, str]) -> str:
    quantity = report.quantity

    def number(value: float | None, form: str) -> str:
        return "–" if value is None else format(value, form)

    def in_units(value: float | None, form: str) -> str:
        """A number in the units of the quantity, which unless it is redshift may be of any size."""
        usual = not quantity.scaling or 0.02 < quantity.outlier_limit < 2
        return number(value, form if usual else form.partition(".")[0] + ".3g")

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, optimized=False
    )
    environment.filters |= {"number": number, "in_units": in_units}
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    return environment.from_string(template).render(
        metrics=report.metrics,
        figures=verdict.main_figures(report.metrics),
        summary=verdict.summary(report.metrics, quantity),
        quantity=quantity,
        bins=report.tomography and report.tomography.table(),
        budget=report.tomography and report.tomography.budget_table(),
        area=report.tomography and report.tomography.provenance["sample_variance"],
        wanted=report.wanted,
        reasons={why: text.format(quantity.name) for why, text in LEFT_OUT.items()},
        images=images,
    )
