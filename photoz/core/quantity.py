"""What a model predicts, and the scale on which its errors are judged."""

from dataclasses import dataclass

import numpy as np

from photoz.core.statistics import ONE_SIGMA

SUMMARIES = (
    "zbest", "zmode", "zmean", "zmedian", "zstd", "zlo68", "zhi68", "zlo95", "zhi95", "zsample",
    "zspread",
)  # fmt: skip


@dataclass(frozen=True)
class Quantity:
    """A number y that a model gives PDFs of.

    Attributes:
        name: Its name in messages and figures.
        lowest: The least value that a point estimate may take.
        highest: The greatest value that a regression may give.
        growth: g in the error scale 1 + g y. It is 1 for redshift, as a spectral feature that is
            placed to a given precision fixes z to that precision times 1 + z. It is 0 for a
            quantity whose errors do not grow with it.
        outlier_limit: The error, in units of that scale, beyond which an estimate is an outlier.
        scaling: For anything but redshift, (c, s, a, b): the members learn the working value
            w = a + b asinh((y - c) / s), which lies between about 0.2 and 1.2 as redshifts do.
    """

    name: str
    lowest: float
    highest: float
    growth: float
    outlier_limit: float
    scaling: tuple[float, float, float, float] | None = None

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> "Quantity":
        """The quantity of which these finite values, of any sign and size, are a sample.

        Its scaling is linear, unless a logarithm-like one makes the values much more Gaussian, as
        it does masses. An outlier is off by half the values' spread, to one digit.
        """
        low, under, over, middle, high = np.quantile(values, [1e-3, *ONE_SIGMA, 0.5, 0.999])
        spread = (over - under) / 2 or values.std() or 1.0
        bulk = values.clip(low, high)

        def likelihood(centre: float, softening: float) -> float:
            """The mean log density of the values, if their asinh is Gaussian."""
            deviation = np.arcsinh((bulk - centre) / softening).std() + 1e-300
            return -np.log(deviation) - np.log(np.hypot(bulk - centre, softening)).mean()

        linear = middle, 100 * max(high - low, spread)
        bent = [(0, s) for s in np.quantile(np.abs(bulk), [0.02, 0.2]) if s] + [(middle, spread)]
        centre, softening = max([linear, *bent], key=lambda x: likelihood(*x) + 0.1 * (x is linear))
        first, last = np.arcsinh((np.array([low, high]) - centre) / softening)
        slope = 1 / (last - first or spread / softening)
        scaling = tuple(map(float, (centre, softening, 0.2 - slope * first, slope)))
        lowest, highest = cls(name, 0, 0, 0, 0, scaling).from_working(np.array([0, 1.4])).tolist()  # type: ignore[arg-type]
        return cls(name, lowest, highest, 0.0, float(f"{spread / 2:.1g}"), scaling)  # type: ignore[arg-type]

    @classmethod
    def recorded(cls, provenance: dict) -> "Quantity":
        """The quantity that the provenance of some PDFs names: redshift, if it names none."""
        stored = provenance.get("quantity")
        return cls(**stored | {"scaling": tuple(stored["scaling"])}) if stored else REDSHIFT

    @property
    def working(self) -> "Quantity":
        """The quantity w that the members learn. Redshift is its own."""
        return Quantity(self.name, 0.0, 1.4, 0.0, 0.1) if self.scaling else self

    def to_working(self, values: np.ndarray) -> np.ndarray:
        """w for each y. Strays are drawn in to the ends of the range."""
        if not self.scaling:
            return values
        centre, softening, offset, slope = self.scaling
        return (offset + slope * np.arcsinh((values - centre) / softening)).clip(0.02, 1.38)

    def from_working(self, working: np.ndarray) -> np.ndarray:
        """y for each w."""
        if not self.scaling:
            return working
        centre, softening, offset, slope = self.scaling
        return centre + softening * np.sinh((working.astype(float) - offset) / slope)

    def stretch(self, working: np.ndarray) -> np.ndarray:
        """dy / dw at each w."""
        return (self.from_working(working + 1e-3) - self.from_working(working - 1e-3)) / 2e-3

    def column(self, name: str) -> str:
        """What a PDF file calls a column: for log_mass, `zbest` is `log_mass_best`."""
        return f"{self.name}_{name[1:]}" if self.scaling and name in SUMMARIES else name

    def error_scale(self, values: np.ndarray) -> np.ndarray:
        """1 + g y, by which errors at these values are divided."""
        return 1 + self.growth * values

    def scaled_error(self, estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """(estimate - truth) / (1 + g truth): for redshift, the usual dz."""
        return (estimate - truth) / self.error_scale(truth)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """t = ln(1 + g y) / g, in which errors have one size at every y. If g is 0, t = y."""
        return np.log1p(self.growth * values) / self.growth if self.growth else values

    def inverse(self, transformed: np.ndarray) -> np.ndarray:
        """The y of each t, held within the quantity's range."""
        held = transformed.clip(*self.transform(np.array([self.lowest, self.highest])).tolist())
        return (np.exp(self.growth * held) - 1) / self.growth if self.growth else held

    def tolerated(self, estimate: np.ndarray) -> np.ndarray:
        """The least and greatest truth, (rows, 2), for which each estimate is no outlier."""
        limits = self.outlier_limit, -self.outlier_limit
        return np.column_stack([(estimate - each) / (1 + self.growth * each) for each in limits])


REDSHIFT = Quantity("redshift", 0.0, 20.0, growth=1.0, outlier_limit=0.15)
