"""The atlas as one survey sees it: plain arrays that alone suffice for prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from photoz.atlas import likelihood
from photoz.atlas.likelihood import FLUX, HEIGHT, LEAN, MOST_BANDS, VARIANCE, Cells, Rows, Scan
from photoz.atlas.population import CLASSES, MODES, NODES, REDSHIFTS, Atlas
from photoz.atlas.projection import project, responses
from photoz.catalog.catalog import PER_MAGNITUDE, ZERO_POINT
from photoz.core.errors import InputError, require
from photoz.core.vectors import LANES, aligned
from photoz.filters.curves import Filter

SHORTEST, LONGEST = 1000.0, 50_000.0  # the effective wavelengths in Å that the atlas covers
USUAL_REFERENCE = 8000.0  # Å
GOOD_SIGNAL = 5.0  # below this signal-to-noise ratio, an object's best band is its reference
LEAN_REACH = 3.0  # in ln(flux) about the pivot; beyond it the change of prior stays as it is
BRIGHTNESS_STEP = 0.2  # in ln(flux), between the brightnesses at which the prior is summed
# For each halving of a scan's stride: how far in ln(chance) below the best a node can still
# matter, and the second difference under which a cubic does as well as computing it.
PRUNING = np.array([[13, 9, 7, 5], [0, 0.3, 0.4, 0.5]], np.float32)


@dataclass(frozen=True, eq=False)
class View:
    """The atlas through a survey's filters, with that survey's calibration.

    Every field is an array or a number. `B` counts the bands that the atlas can use.

    Attributes:
        bands: (B,) Which columns of the survey's fluxes those are.
        table: (node, B, field, lane) Each cell's flux, modes and variance in each band.
        prior: (node, field, lane) Each cell's luminosity function.
        offsets: (B,) Magnitudes to add to the survey's, to bring them onto the atlas.
        offset_covariance: (B, B) Their covariance, in mag². PDFs widen by it.
        floors: (B,) Scatter in magnitudes that the errors do not include.
        error_scales: (B,) Factors on the errors.
        padding: (B,) The share of the flux that the catalogue has already added to its errors.
            It is taken out again, and `floors` holds what is really needed.
        depths: (B,) The error in nJy of a flux that has none; 0 if there was no sample to tell.
        limits: (B,) The error in nJy of a non-detection that has none; 0 likewise.
        reference: Which of the B bands gives an object's brightness.
        pivot: ln(flux / nJy) of the survey's typical object in that band.
        change: (2, node, lane) What is added to ln(prior) at the pivot, and its slope with
            ln(flux). It includes the classes' shares.
        class_shares: (3,) The shares of galaxies, quasars and stars in the calibrating sample,
            or NaN. For the record only.
        redshifts: The redshift of each node but the stars'.
        freedom: The degrees of freedom of the likelihood's Student t.
        softening: Fluxes are compared as logs above this many times their error.
    """

    bands: np.ndarray
    table: np.ndarray
    prior: np.ndarray
    offsets: np.ndarray
    offset_covariance: np.ndarray
    floors: np.ndarray
    error_scales: np.ndarray
    padding: np.ndarray
    depths: np.ndarray
    limits: np.ndarray
    reference: int
    pivot: float = float(PER_MAGNITUDE * (ZERO_POINT - 22))
    change: np.ndarray = field(default_factory=lambda: np.zeros((2, NODES, LANES), np.float32))
    class_shares: np.ndarray = field(default_factory=lambda: np.full(len(CLASSES), np.nan))
    redshifts: np.ndarray = field(default_factory=REDSHIFTS.copy)
    freedom: float = 5.0
    softening: float = 4.0

    def check(self, columns: int) -> None:
        """Check a stored view, for a survey with this many bands, before a kernel relies on it.

        Raises:
            InputError: If an array has the wrong shape or an impossible value.
        """
        count = np.size(self.bands)
        require(
            np.shape(self.bands) == (count,)
            and 0 <= self.reference < count <= MOST_BANDS
            and self.bands.dtype.kind in "iu"
            and ((self.bands >= 0) & (self.bands < columns)).all(),
            "The atlas's list of bands",
        )
        shapes = {
            "table": (NODES, count, MODES + 2, LANES),
            "prior": (NODES, LEAN + 1, LANES),
            "change": (2, NODES, LANES),
            "offset_covariance": (count, count),
            "redshifts": REDSHIFTS.shape,
            **dict.fromkeys(PER_BAND, (count,)),
            **dict.fromkeys(("pivot", "freedom", "softening"), ()),
        }
        for name, shape in shapes.items():
            value = getattr(self, name)
            require(np.shape(value) == shape and np.isfinite(value).all(), f"The atlas's {name}")
        positive = self.table[:, :, FLUX], self.error_scales, np.diff(self.redshifts, prepend=0)
        require(
            min(self.freedom - 2, self.softening, *map(np.min, positive)) > 0
            and self.table[:, :, VARIANCE].min() >= 0,
            "The atlas's calibration",
        )

    @property
    def colour_errors(self) -> np.ndarray:
        """(B,) The error of each offset against their mean, which alone says little of redshift."""
        covariance = self.offset_covariance
        variances = np.diag(covariance) - 2 * covariance.mean(axis=0) + covariance.mean()
        return np.sqrt(variances.clip(0))

    @cached_property
    def cells(self) -> Cells:
        """The arrays that the kernels read."""
        prior = aligned(self.prior.copy())
        prior[:, HEIGHT] += self.change[0]
        prior[:, LEAN] += self.change[1]
        floors = PER_MAGNITUDE * np.hypot(self.floors, self.colour_errors)
        calibration = [np.exp(PER_MAGNITUDE * self.offsets), floors**2, self.error_scales**2]
        return Cells(
            aligned(self.table), prior, np.array(calibration, np.float32), np.float32(self.freedom)
        )

    def prepare(self, flux: np.ndarray, error: np.ndarray) -> Rows:
        """The survey's fluxes and errors, in nJy and (rows, all its bands), as kernels take them.

        Padding is taken out of the errors, and an unknown error becomes the band's depth or limit.
        Each row is then divided by its flux in the reference band or, where that is noisy or
        missing, in its best band.
        """
        flux, error = (np.asarray(each, np.float32)[:, self.bands] for each in (flux, error))
        with np.errstate(all="ignore"):  # whatever is not finite ends as unobserved
            size = np.abs(flux)
            padded = np.minimum((np.float32(self.padding) * flux / error) ** 2, 0.9)
            assumed = np.where(self.depths > 0, np.float32(self.depths), 0.03 * size)
            assumed = np.where(flux == 0, np.float32(self.limits), assumed)
            error = np.maximum(
                np.where(error > 0, error * np.sqrt(1 - padded), assumed), 1e-4 * size
            )
        observed = (error > 0) & (error < np.inf)
        flux = np.where(observed, flux, 0)
        error = np.where(observed, error, np.float32(np.exp(self.pivot)))
        ratio = np.where(observed, flux / error, -np.inf)
        good = ratio[:, self.reference] > GOOD_SIGNAL
        references = np.where(good | ~observed.any(axis=1), self.reference, ratio.argmax(axis=1))
        at = np.arange(len(flux)), references
        unit = np.maximum(flux[at], error[at])[:, None]
        with np.errstate(over="ignore"):
            flux, error = (flux / unit).clip(-1e6, 1e6), (error / unit).clip(1e-6, 1e6)
        soft = np.float32(self.softening) * error
        seen = np.arcsinh(flux / soft) + np.log(soft), soft**2, error**2 * observed
        return self._rows(np.stack(seen, axis=2), references, np.log(unit[:, 0]))

    def colourless(self, references: np.ndarray, brightness: np.ndarray) -> Rows:
        """Objects seen in one band alone, with no error. Their posterior is the prior.

        Args:
            references: (rows,) Which of the B bands each is seen in.
            brightness: (rows,) Its ln(flux / nJy) there.
        """
        seen = np.zeros((len(references), len(self.bands), 3), np.float32)
        seen[np.arange(len(seen)), references] = np.log(2), 1e-8, 1e-8
        return self._rows(seen, references, brightness)

    def bracket(self, rows: Rows) -> tuple[Rows, np.ndarray, np.ndarray]:
        """A few colourless objects between which the rows' priors can be interpolated.

        Returns:
            Those objects; the index among them of the one below and the one above each row's
            brightness, (rows, 2); and the weight of each, (rows, 2).
        """
        below, part = np.divmod(rows.brightness / np.float32(BRIGHTNESS_STEP), 1)
        keys = (below.astype(int)[:, None] + [0, 1]) * len(self.bands) + rows.references[:, None]
        keys, places = np.unique(keys, return_inverse=True)
        steps, references = np.divmod(keys, len(self.bands))
        others = self.colourless(references, steps * BRIGHTNESS_STEP)
        return others, places.reshape(-1, 2), np.stack([1 - part, part], axis=1)

    def _rows(self, seen: np.ndarray, references: np.ndarray, brightness: np.ndarray) -> Rows:
        relative = (brightness - self.pivot).clip(-LEAN_REACH, LEAN_REACH)
        return Rows(
            np.ascontiguousarray(seen, np.float32),
            np.ascontiguousarray(references, np.int64),
            np.ascontiguousarray(brightness, np.float32),
            np.ascontiguousarray(relative, np.float32),
        )

    def scan(self, rows: Rows) -> Scan:
        """Weigh each row against every class, type and redshift."""
        shapes = (2, NODES), (len(CLASSES),), (4,)
        found = Scan(*(np.empty((len(rows.seen), *shape), np.float32) for shape in shapes))
        likelihood.scan(self.cells, rows, PRUNING, found)
        return found

    def expect(
        self, rows: Rows, nodes: np.ndarray, others: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weigh each row at one node, and say what each type then expects in other bands.

        Args:
            rows: The objects, from `prepare`.
            nodes: (rows,) The node of each.
            others: The table of the other bands, from `project`; by default there are none.

        Returns:
            Each cell's ln(P L), (rows, lane); and the mean and the variance of ln(flux / nJy),
            both (rows, other band, lane).
        """
        others = aligned(self.table[:, :0] if others is None else others)
        logs = np.empty((len(nodes), LANES), np.float32)
        means, variances = np.empty((2, len(nodes), others.shape[1], LANES), np.float32)
        likelihood.expect(self.cells, rows, nodes, others, logs, means, variances)
        return logs, means, variances


PER_BAND = ("bands", "offsets", "floors", "error_scales", "padding", "depths", "limits")


def unusable(filters: Sequence[Filter]) -> dict[str, str]:
    """The bands that the atlas cannot use, each with the reason."""
    return {each.band: reason for each in filters if (reason := _obstacle(each))}


def _obstacle(band: Filter) -> str | None:
    if band.curve is None or band.wavelength is None:
        return "it has no filter curve"
    if not SHORTEST <= band.wavelength <= LONGEST:
        return f"it lies at {band.wavelength / 1e4:.2g} µm, and the atlas covers 0.1 to 5 µm"
    return None


def see(atlas: Atlas, filters: Sequence[Filter]) -> View:
    """The atlas through some filters, uncalibrated: it takes their photometry at its word.

    Args:
        atlas: The population.
        filters: One for each of a survey's bands. Those that are `unusable` are left out.

    Raises:
        InputError: If none of the filters is usable, or more than MOST_BANDS are.
    """
    bands = [n for n, each in enumerate(filters) if not _obstacle(each)]
    if not bands:
        reasons = "; ".join(f"{band}, as {reason}" for band, reason in unusable(filters).items())
        raise InputError(f"The atlas can use none of the bands ({reasons}): give --filters.")
    if len(bands) > MOST_BANDS:
        raise InputError(
            f"The atlas takes up to {MOST_BANDS} bands, not {len(bands)}: choose with --bands."
        )
    table, prior, _ = project(atlas, responses([filters[n] for n in bands]))
    wavelengths = np.array([filters[n].wavelength for n in bands])
    count = len(bands)
    return View(
        np.array(bands),
        table,
        prior,
        offsets=np.zeros(count),
        offset_covariance=np.zeros((count, count)),
        floors=np.full(count, 0.02),
        error_scales=np.ones(count),
        padding=np.zeros(count),
        depths=np.zeros(count),
        limits=np.zeros(count),
        reference=int(np.abs(np.log(wavelengths / USUAL_REFERENCE)).argmin()),
    )
