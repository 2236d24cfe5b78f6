"""The n(z) of tomographic bins: what `nz` gives, and the reading and writing of its file."""

import base64
import html
import io
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from photoz.core.errors import InputError, spell_options
from photoz.core.files import PathLike
from photoz.core.progress import log
from photoz.core.tables import Columns
from photoz.evaluation.tomography.binning import describe_span
from photoz.evaluation.tomography.distributions import Distributions
from photoz.outputs import kinds
from photoz.outputs.saving import new_file, write_fits
from photoz.pdfs.doubts import Check, closing_lines, warnings_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ENDINGS = (".fits", ".fit", ".fits.gz", ".sacc")
FIGURE_MARK = "photoz nz"
FIGURE = kinds.Kind(
    "a figure of n(z)", lambda path: f"Software\0{FIGURE_MARK}".encode() in path.read_bytes()[:100]
)
MOMENTS = ("mean", "mean_error", "width", "width_error")


@dataclass(frozen=True, repr=False)
class Tomography:
    """Tomographic bins, and the redshift distribution of each. `best` is the estimate to use.

    Attributes:
        edges: The bins' edges, in `zbest` or in whatever else they are on.
        counts: The number of galaxies in each bin.
        weights: The sum of their weights.
        estimates: The estimates of n(z) by name, the best first.
        budget: For each term of the best estimate's error, the standard error that it gives each
            bin's mean. They add in quadrature. A file of release 0.1.0 has none.
        true: The distributions of the true redshifts, if a truth was given.
        details: Further figures of each bin. With classes, `not_galaxy` counts its rows with flag
            16, and `shift_if_cut` is how far its mean moves without them. With a truth,
            `true_count` counts its true redshifts.
        checks: Each check's name, grade and text, the worst first.
        provenance: What it was made from, as text: `pdfs`, `cut`, `bin_on`, `sample` and so on.
        inputs: Those files, which `save` never replaces.
    """

    edges: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    estimates: dict[str, Distributions]
    budget: Columns
    true: Distributions | None
    details: Columns
    checks: list[Check]
    provenance: dict[str, Any]
    inputs: list[PathLike] = field(default_factory=list)

    @property
    def best(self) -> Distributions:
        """The estimate to use, whose realisations carry its errors."""
        return next(iter(self.estimates.values()))

    @property
    def stacked(self) -> Distributions:
        """The weighted sum of each bin's PDFs."""
        return self.estimates["stacked"]

    @property
    def direct(self) -> Distributions | None:
        """The training redshifts, weighted to each bin; None if there are none, or too few."""
        return self.estimates.get("direct")

    @property
    def warnings(self) -> list[str]:
        """What is wrong with it, if anything, the worst first."""
        return warnings_of(self.checks)

    @property
    def sample(self) -> str:
        """What its file and CosmoSIS call these galaxies."""
        return self.provenance.get("sample") or "source"

    @property
    def prior_covariance(self) -> np.ndarray:
        """The covariance of every bin's shift and then every bin's stretch, (2 bins, 2 bins)."""
        from photoz.evaluation.tomography.likelihoods import prior_covariance

        return prior_covariance(self.best)

    def with_record(
        self, checks: list[Check], provenance: dict[str, Any], inputs: list[PathLike]
    ) -> "Tomography":
        """The same distributions, with these checks and more of where they came from."""
        return replace(self, checks=checks, provenance=self.provenance | provenance, inputs=inputs)

    @property
    def _distributions(self) -> dict[str, Distributions]:
        return self.estimates | ({"true": self.true} if self.true else {})

    def summary(self) -> Columns:
        """The figures of each bin, as the file's table SUMMARY has them but in small letters."""
        columns = {
            "bin": np.arange(1, len(self.edges)),
            "zbest_low": self.edges[:-1],
            "zbest_high": self.edges[1:],
            "count": self.counts,
            "weight": self.weights,
        } | {figure: getattr(self.best, figure) for figure in MOMENTS}
        for name, each in self._distributions.items():
            columns |= {f"{name}_{figure}": getattr(each, figure) for figure in MOMENTS}
        return columns | self.details

    def table(self) -> dict[str, list[str]]:
        """The figures of each bin as text, by their titles."""
        bins = range(len(self.counts))

        def column(form: str, *values: np.ndarray) -> list[str]:
            rows = zip(*values, strict=True)
            return [form.format(*row) if np.isfinite(row).all() else "-" for row in rows]

        table = {
            "bin": [str(index + 1) for index in bins],
            self.provenance.get("bin_on", "zbest"): [describe_span(self.edges, i) for i in bins],
            "galaxies": column("{:,}", self.counts),
        }
        table["mean"] = column("{:.4f} +- {:.4f}", self.best.mean, self.best.mean_error)
        table["width"] = column("{:.3f} +- {:.3f}", self.best.width, self.best.width_error)
        for name, each in list(self.estimates.items())[1:]:
            table[name] = column("{:.4f}", each.mean)
        if self.true:
            table["with truth"] = column("{:,}", self.details["true_count"])
            table["true mean"] = column("{:.4f}", self.true.mean)
            table["true width"] = column("{:.3f}", self.true.width)
            table["mean - true"] = column("{:+.4f}", self.best.mean - self.true.mean)
        if "not_galaxy" in self.details:
            table["stars, quasars"] = column("{:,}", self.details["not_galaxy"])
            table["shift if cut"] = column("{:+.4f}", self.details["shift_if_cut"])
        return table

    def budget_table(self) -> dict[str, list[str]]:
        """The same of the errors of the means, term by term; or nothing, if they are not known."""
        errors = self.budget | {"whole": self.best.mean_error}
        cells = {name.replace("_", " "): [f"{x:.4f}" for x in row] for name, row in errors.items()}
        return {"bin": self.table()["bin"]} | cells if self.budget else {}

    def table_lines(self) -> list[str]:
        """Both tables in aligned columns, then the band offsets and what was not checked."""
        lines = _aligned(self.table())
        if self.budget:
            lines += ["The error of each mean, term by term:", *_aligned(self.budget_table())]
        if area := self.provenance.get("sample_variance"):
            lines.append(f"The sample variance is that of {area}.")
        return [*lines, *closing_lines(self.checks)]

    def describe(self) -> str:
        """Each bin's mean and width, and the priors on them."""
        from photoz.evaluation.tomography.likelihoods import independent_priors

        return "\n".join(
            [
                *self.table_lines(),
                "; CosmoSIS priors on each bin's shift and stretch, as if they were independent.",
                "; `photoz info` on the saved file gives them with their covariance.",
                independent_priors(self.best, self.sample),
            ]
        )

    __repr__ = describe

    def _png(self) -> bytes:
        from matplotlib.figure import Figure

        figure, image = Figure(figsize=(9, 3.4), layout="constrained"), io.BytesIO()
        self.plot(figure.subplots())
        figure.savefig(image, format="png", metadata={"Software": FIGURE_MARK})
        return image.getvalue()

    def _repr_html_(self) -> str:
        text = html.escape("\n".join([self.describe(), *map(spell_options, self.warnings)]))
        source = f"data:image/png;base64,{base64.b64encode(self._png()).decode()}"
        return f'<pre style="white-space: pre-wrap">{text}</pre><img alt="n(z)" src="{source}">'

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each bin's best estimate with its 68% band, and the truth if there is one."""
        from photoz.evaluation.figures.nz import plot_nz

        return plot_nz(self.best, self.true, ax)

    def cosmosis(self, path: PathLike) -> dict[str, str]:
        """The text that makes CosmoSIS load this n(z), and vary it within its errors.

        Args:
            path: Where it is saved, as CosmoSIS will find it.

        Returns:
            What to add to "params.ini", "values.ini" and "priors.ini", and the whole of a file
            that holds the covariance of the shifts and stretches, by their names.
        """
        from photoz.evaluation.tomography.likelihoods import cosmosis_files

        return cosmosis_files(self.best, self.sample, str(path), self.warnings)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a file that `read_nz` reads back whole.

        If there is a truth, the figure of `plot` goes beside it: for nz.fits, as nz.truth.png.

        Args:
            path: A name that ends in .fits, for the layout of DES two-point files, or in .sacc.
            overwrite: Whether to replace a file that is not an n(z) file of ours.

        Raises:
            InputError: If such a file or an input is in the way, or the file cannot be written.
        """
        from photoz.evaluation.tomography.likelihoods import sacc_units
        from photoz.evaluation.tomography.nz_layout import to_units

        if not (name := str(path).lower()).endswith(ENDINGS):
            raise InputError(f"Cannot write n(z) as {path}: end the name in .fits or .sacc.")
        provenance = self.provenance | {"sample": self.sample}
        units = to_units(self._distributions, self.summary(), self.budget, self.checks, provenance)
        if name.endswith(".sacc"):
            # sacc takes every extension for its own, but never looks at the primary array.
            units.writeto(whole := io.BytesIO())
            units = sacc_units(self.best, self.sample)
            units[0].data = np.frombuffer(whole.getvalue(), np.uint8)
        with new_file(path, kinds.NZ, overwrite, self.inputs) as partial:
            write_fits(units, partial, "nz")
            if self.true:
                beside = Path(str(path).removesuffix(".gz")).with_suffix(".truth.png")
                with new_file(beside, FIGURE, overwrite, self.inputs) as image:
                    image.write_bytes(self._png())
                log.info("Wrote %s.", beside)


def _aligned(table: dict[str, list[str]]) -> list[str]:
    columns = [[title, *cells] for title, cells in table.items()]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return list(map("  ".join, zip(*padded, strict=True)))


def read_nz(path: PathLike) -> Tomography:
    """Open an n(z) file, in FITS or SACC, of this release or any earlier one.

    Returns:
        All that was saved. The realisations are stored in single precision.

    Raises:
        InputError: If the file is absent or damaged, or is not an n(z) file that photoz wrote.
    """
    from astropy.io import fits

    from photoz.evaluation.tomography.nz_layout import from_units

    path = Path(path).expanduser()
    if not kinds.NZ.includes(path):
        fault = "is not an n(z) file as photoz left it" if path.exists() else "does not exist"
        raise InputError(f"{path} {fault}: name the output of `photoz nz`.")
    try:
        # Astropy only warns of a file that is cut short, or that fails its checksums.
        with warnings.catch_warnings(action="error"), fits.open(path, checksum=True) as units:
            is_sacc = units[0].data is not None
            ours = fits.HDUList.fromstring(units[0].data.tobytes()) if is_sacc else units
            estimates, summary, budget, checks, provenance = from_units(ours)
    except Exception as error:  # astropy answers damage with errors of every type
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is a damaged n(z) file ({cause}): run `photoz nz` again."
        ) from error
    edges, true = (
        np.append(summary["zbest_low"], summary["zbest_high"][-1]),
        estimates.pop("true", None),
    )
    bare = Tomography(
        edges, summary["count"], summary["weight"], estimates, budget, true, {}, checks, provenance
    )
    usual = bare.summary()
    return replace(bare, details={name: x for name, x in summary.items() if name not in usual})
