"""From fluxes to the numbers that the members learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from photoz.catalog.catalog import ZERO_POINT, Catalog
from photoz.core.compiled import kernel
from photoz.core.errors import require
from photoz.core.statistics import ONE_SIGMA

STRAYS = 2e-4  # the share of an extra feature's values that may lie past each end of its range
POGSON = 2.5 / float(np.log(10))


def asinh_magnitudes(flux: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """AB magnitudes when bright, and linear in flux near the noise (Lupton et al. 1999).

        m = ZERO_POINT - (2.5 / ln 10) (asinh(f / 2b) + ln b)

    Args:
        flux: f, (galaxies, bands), in nJy. It may be negative, or NaN.
        noise: The softening b of each band, in the same unit.
    """
    return ZERO_POINT - POGSON * (np.arcsinh(flux / (2 * noise)) + np.log(noise))


def robust_spread(values: np.ndarray) -> np.ndarray:
    """Half the central 68% range of each column, or a stand-in where that is zero."""
    low, high = np.nanquantile(values, ONE_SIGMA, axis=0)
    spread = np.where(high > low, (high - low) / 2, np.nanstd(values, axis=0))
    return np.where(spread > 1e-6 * np.abs(high) + 1e-30, spread, 1).astype(np.float32)


def typical_noise(catalog: Catalog) -> np.ndarray:
    """Each band's median error, (bands,), in nJy.

    A band with no errors gets a twentieth of the 10th percentile of its positive fluxes, and one
    with no such flux either gets NaN.
    """
    noise = np.full(len(catalog.bands), np.nan, np.float32)
    for band, (flux, error) in enumerate(zip(catalog.flux.T, catalog.flux_error.T, strict=True)):
        if (error > 0).any():
            noise[band] = np.median(error[error > 0])
        elif (flux > 0).any():
            noise[band] = np.percentile(flux[flux > 0], 10) / 20
    return noise


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """The scalings that are fixed at training, so that no answer depends on other rows.

    The inputs are, in order: the reference magnitude, the colours of adjacent bands, the extra
    features, each band's log error, a mark for each missing band and then for each missing extra
    feature, and the share of unknown errors.

    Attributes:
        reference: The number of the band whose magnitude stands for brightness.
        noise: Each band's typical flux error, which softens its asinh magnitudes.
        mean: The training set's mean magnitude in each band.
        covariance: That of those magnitudes, (bands, bands). With `mean`, it fills in missing
            bands.
        centre: The median of the reference magnitude, of each colour and of each extra feature.
        spread: Half the central 68% range of each of those. Its input is (value - centre) / spread.
        input_limit: The largest size of any input, so that no wild value can steer a network.
        error_scale: An error's input is ln(error / noise) / error_scale.
        extra_range: Each extra feature's least and greatest usable value, (2, features). With None,
            as in the oldest models, extra features have no marks.
        atlas_inputs: How many summaries of the atlas's PDF the trees get after their other inputs.
    """

    reference: int
    noise: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    input_limit: float = 8
    error_scale: float = 0.5
    extra_range: np.ndarray | None = None
    atlas_inputs: int = 0

    @classmethod
    def fit(cls, catalog: Catalog, noise: np.ndarray) -> Self:
        """Measure the scalings on a training set, given each band's typical flux error.

        The reference band is `i` if there is one, and else that with the highest signal-to-noise.
        """
        magnitudes = asinh_magnitudes(catalog.flux, noise)
        magnitudes[:, np.isnan(magnitudes).all(axis=0)] = np.nanmedian(magnitudes)  # an empty band
        mean, covariance = _fit_gaussian(magnitudes)
        depth = ZERO_POINT - np.nanmedian(magnitudes, axis=0) - POGSON * np.log(noise)
        reference = catalog.bands.index("i") if "i" in catalog.bands else int(depth.argmax())
        values = _unscaled(_filled(magnitudes, mean, covariance), reference, catalog)
        centre = np.nanmedian(values, axis=0).astype(np.float32)
        spread, bands = robust_spread(values), len(noise)
        ends = np.nanquantile(values, [STRAYS, 1 - STRAYS], axis=0) + np.outer([-0.5, 0.5], spread)
        return cls(reference, noise, mean, covariance, centre, spread, extra_range=ends[:, bands:])

    def __post_init__(self) -> None:
        bands = len(self.noise)
        shapes = self.noise.shape, self.mean.shape, self.covariance.shape, self.spread.shape
        require(shapes == ((bands,), (bands,), (bands, bands), (self.measured,)), "the features")
        require(0 <= self.reference < bands <= self.measured, "the reference band")
        marked = self.extra_range is None or self.extra_range.shape == (2, self.measured - bands)
        require(marked, "the extra features")
        require(self.input_limit > 0 and self.error_scale > 0, "the inputs' scale")
        require((self.noise > 0).all() and (self.spread > 0).all(), "the features' scale")

    @property
    def measured(self) -> int:
        """How many of the inputs, at the start, are magnitudes, colours and extra features."""
        return len(self.centre)

    @property
    def size(self) -> int:
        """The number of inputs."""
        marks = len(self.noise) if self.extra_range is None else self.measured
        return self.measured + len(self.noise) + marks + 1

    @property
    def tree_size(self) -> int:
        """The number of columns of `tree_inputs`, and of the atlas's summaries."""
        return self.tree_inputs(np.zeros((1, self.size), np.float32)).shape[1] + self.atlas_inputs

    @property
    def error_inputs(self) -> slice:
        """Which of the inputs are the bands' log errors."""
        return slice(self.measured, self.measured + len(self.noise))

    @property
    def missing_inputs(self) -> slice:
        """Which inputs are the marks of missing values, and last the share of unknown errors."""
        return slice(self.measured + len(self.noise), self.size)

    def magnitudes(self, catalog: Catalog) -> np.ndarray:
        """Asinh magnitudes, (galaxies, bands), NaN where a band is unobserved."""
        return asinh_magnitudes(catalog.flux, self.noise)

    def filled(self, magnitudes: np.ndarray) -> np.ndarray:
        """Magnitudes with each missing one replaced by its expectation given the others."""
        return _filled(magnitudes, self.mean, self.covariance)

    def out_of_range(self, catalog: Catalog) -> np.ndarray:
        """Where an extra feature is unlike any in training, (galaxies, features).

        Such a value, which is often a marker or in another unit, is treated as missing.
        """
        if not catalog.extra or self.extra_range is None:
            return np.zeros((len(catalog), 0), bool)
        values = np.column_stack(list(catalog.extra.values()))
        return (values < self.extra_range[0]) | (values > self.extra_range[1])

    def inputs(self, catalog: Catalog, magnitudes: np.ndarray | None = None) -> np.ndarray:
        """The float32 inputs, (galaxies, size). Give the `magnitudes` if they are at hand."""
        magnitudes = self.magnitudes(catalog) if magnitudes is None else magnitudes
        missing = np.isnan(catalog.flux)
        unknown = np.isnan(catalog.flux_error)
        values = _unscaled(self.filled(magnitudes), self.reference, catalog)
        inputs = np.empty((len(catalog), self.size), np.float32)
        bands, marks = len(self.noise), inputs[:, self.missing_inputs]
        if catalog.extra and self.extra_range is not None:
            values[:, bands:][self.out_of_range(catalog)] = np.nan
            marks[:, bands:-1] = np.isnan(values[:, bands:])
        inputs[:, : self.measured] = (values - self.centre) / self.spread
        inputs[:, self.error_inputs] = np.log(catalog.flux_error / self.noise) / self.error_scale
        marks[:, :bands] = missing
        unknown_bands = np.einsum("rb->r", unknown & ~missing & (catalog.flux != 0), dtype="f4")
        inputs[:, -1] = unknown_bands / len(self.noise)
        inputs[np.isnan(inputs)] = 0
        return inputs.clip(-self.input_limit, self.input_limit, out=inputs)

    def tree_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """The inputs, and sums of them that a tree, which splits on one at a time, cannot form.

        Returns:
            (galaxies, columns): the measured inputs, the mean log error, every band's magnitude,
                the sums and differences of adjacent colours, and the wider colours from the bluest
                band. No band's own error or mark is among them.
        """
        bands = len(self.noise)
        values = (inputs[:, :bands] * self.spread[:bands]).T
        colours = values[1:]
        from_bluest = np.cumsum(colours, axis=0)
        bluest = values[0] + (from_bluest[self.reference - 1] if self.reference else 0)
        columns: list = [
            inputs[:, : self.measured].T,
            [inputs[:, self.error_inputs].mean(axis=1), bluest],
            bluest - from_bluest,
            colours[:-1] + colours[1:],
            colours[:-1] - colours[1:],
            from_bluest[2:],
        ]
        return np.ascontiguousarray(np.concatenate(columns).T)


def _unscaled(magnitudes: np.ndarray, reference: int, catalog: Catalog) -> np.ndarray:
    """The reference magnitude, the colours of adjacent bands and the extra features, as columns."""
    colours = magnitudes[:, :-1] - magnitudes[:, 1:]
    return np.column_stack([magnitudes[:, reference], colours, *catalog.extra.values()])


def _fit_gaussian(magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of magnitudes with gaps, by filling the gaps and refitting."""
    mean = np.nanmedian(magnitudes, axis=0).astype(float)
    ridge = 1e-3 * np.eye(len(mean))
    covariance = 1 + 100 * ridge
    for _ in range(4):
        filled = _filled(magnitudes, mean, covariance)
        colours = filled - np.median(filled, axis=1, keepdims=True)
        pulls = np.abs(colours - np.median(colours, axis=0)).max(axis=1)
        usual = filled[pulls <= np.quantile(pulls, 0.99)]
        mean, covariance = usual.mean(axis=0, dtype=float), np.cov(usual.T, ddof=0) + ridge
    return mean, covariance


def _filled(magnitudes: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    filled = np.array(magnitudes, np.float32, order="C")
    _condition(filled, mean, covariance)
    return filled


@kernel
def _condition(values: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> None:
    """Fill each NaN of `values`, (galaxies, bands), with its mean under a Gaussian.

    For missing bands u and known bands k, that is mean_u + C_uk inv(C_kk) (m_k - mean_k). Taking in
    one known band at a time gives the same, with no matrix to invert.
    """
    bands = len(mean)
    expected, remaining, gain = np.empty(bands), np.empty((bands, bands)), np.empty(bands)
    for row in values:
        gaps = 0
        for band in range(bands):
            gaps += np.isnan(row[band])
        if not gaps:
            continue
        for band in range(bands):
            expected[band] = mean[band]
            for other in range(bands):
                remaining[band, other] = covariance[band, other]
        for known in range(bands):
            if np.isnan(row[known]):
                continue
            surprise, variance = row[known] - expected[known], remaining[known, known]
            for band in range(bands):
                gain[band] = remaining[band, known] / variance
            for band in range(bands):
                expected[band] += gain[band] * surprise
                for other in range(bands):
                    remaining[band, other] -= gain[band] * gain[other] * variance
        for band in range(bands):
            if np.isnan(row[band]):
                row[band] = expected[band]
