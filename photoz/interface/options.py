"""Every option of the steps, with its type, default and description."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from photoz.core.errors import InputError
from photoz.interface.option_groups import Options, PerRow, option

NO_COLUMN = NO_ATLAS = "none"
ATLAS = "atlas"  # as a member
POSITION_UNITS = ("deg", "rad", "hours")
MOST_SIMULATED_ROWS = 20_000_000
MOST_BINS = 100
_CURVE_FILES = r"(?<==)([^,]*/[^,]*|[^,]+\.(txt|dat|csv|tsv|asc|par|res|pb|filter|ecsv))(?=,|$)"

Criterion = Literal["sigma68", "bias", "outliers"]
Allowance = Literal["missing-bands", "kind", "dereddening", "filters", "misfit"]


@dataclass(frozen=True)
class ThreadOptions(Options):
    """How much of the machine to use. No result depends on it."""

    threads: int | None = option(
        None, "Threads to use. Default: the batch job's cores, or else all.", within=(1, 10_000)
    )


@dataclass(frozen=True)
class OutputOptions(Options):
    """What an output may replace. An earlier output of its own kind needs no option."""

    overwrite: bool = option(False, "Replace a file that photoz did not write, or of another kind.")


@dataclass(frozen=True)
class SeedOptions(Options):
    """The seed. In Python, None draws a fresh one."""

    seed: int = option(0, "Fixes every random choice.", within=(0, 2**63 - 1), seed=True)


@dataclass(frozen=True)
class ReadOptions(Options):
    """How to read a catalogue. An array for `cut` or `weight` has a value for each of its rows."""

    bands: tuple[str, ...] = option((), "Bands to use; for vector columns, their names in order.")
    survey: str | dict | None = option(None, "A known survey, or its TOML file.", path=r".+\.toml$")
    filters: str | None = option(
        None,
        "The bands' instruments, or files of their curves: decam, or hsc,vista,u=u.txt.",
        path=_CURVE_FILES,
    )
    redshift: str | None = option(None, "Column of true redshifts, or 'none'.")
    class_: str | None = option(None, "Column of true classes: galaxy, star or quasar (or qso).")
    quantity: str | None = option(None, "Column to learn in place of redshift, such as a mass.")
    weight: str | PerRow | None = option(None, "Column of weights.")
    cut: str | PerRow | None = option(None, "Rows to use, such as 'FLAGS == 0 and mag_i < 23.5'.")
    group: str | None = option(None, "Column whose equal values share a fold, such as a field.")
    keep: tuple[str, ...] = option((), "Columns to carry through to the output.")
    id: str | None = option(None, "Column of ids, or 'none' to number the rows.")
    extra: tuple[str, ...] = option((), "Columns to use as further features, such as a size.")
    position: tuple[str, ...] = option(
        (), "Columns of right ascension and declination, and any unit: RA,DEC,rad; or 'none'."
    )
    kind: str | None = option(None, "Kind of photometry to use, such as auto or cmodel.")
    magnitudes: tuple[str, ...] = option((), "Magnitude columns, one a band, or 'MAG_{band}'.")
    fluxes: tuple[str, ...] = option((), "Flux columns, one a band, or 'FLUX_{band}'.")
    errors: tuple[str, ...] = option((), "Their error columns, one a band, or 'ERR_{band}'.")
    inverse_variances: tuple[str, ...] = option((), "Their inverse variances, instead of errors.")
    zero_point: float | None = option(
        None, "AB magnitude of a flux of 1: 31.4 for nJy.", within=(-60, 60)
    )
    extinction: str | None = option(
        None, "Dust to remove: 'A_{band}' or an E(B-V) column; or 'applied' already; or 'none'."
    )
    offsets: str | dict | None = option(
        None, "Magnitudes to add to bands, as from Vega to AB: g=0.05,j=0.91."
    )
    undetected: str | float | tuple[float, ...] | None = option(
        None, "Further values that mark a non-detection, such as -9999 or nan."
    )
    names: tuple[str, ...] = option((), "The name of each column, for a file with no header.")
    table: str | None = option(None, "FITS extension or HDF5 group, if the file has several.")
    spectra: str | None = option(None, "Separate file of redshifts to join to the rows.", path=".+")
    spectra_cut: str | None = option(None, "Rows of the spectra to use, such as 'ZWARN == 0'.")
    match: Literal["id", "position"] | None = option(None, "What to join the spectra by.")
    match_radius: float = option(
        1.0, "Largest separation of a match, in arcseconds.", within=(1e-6, 3600)
    )
    allow: tuple[Allowance, ...] = option(
        (),
        "What to accept that is otherwise refused: misfit (to the atlas); missing-bands; or kind, "
        "dereddening or filters (unlike the model's).",
    )

    def check(self) -> None:
        object.__setattr__(self, "bands", tuple(band.lower() for band in self.bands))
        if len(set(self.bands)) < len(self.bands) or "" in self.bands:
            raise InputError(f"--bands is {','.join(self.bands)}: name each band once.")
        lone = len(self.position) == 1 and self.position != (NO_COLUMN,)
        if lone or self.position[2:] not in ((), *zip(POSITION_UNITS)):
            raise InputError(
                "--position takes two columns, such as RA,DEC, and then perhaps their unit: "
                f"{', '.join(POSITION_UNITS)}."
            )
        if self.magnitudes and self.fluxes:
            raise InputError("Give --magnitudes or --fluxes, not both.")
        if self.errors and self.inverse_variances:
            raise InputError("Give --errors or --inverse-variances, not both.")
        if not self.spectra and (self.spectra_cut or self.match or self.match_radius != 1):
            raise InputError("--spectra-cut, --match and --match-radius need --spectra: give it.")
        # Both are kept as text, which a config holds and which, unlike NaN, equals itself.
        offsets = ",".join(f"{band}={value!r}" for band, value in self.band_offsets.items())
        object.__setattr__(self, "offsets", offsets or None)
        object.__setattr__(self, "undetected", ",".join(map(repr, self.markers)) or None)

    @property
    def band_offsets(self) -> dict[str, float]:
        """`offsets` as magnitudes by band."""
        given = self.offsets or {}
        pairs = given.items() if isinstance(given, dict) else [x.split("=") for x in _items(given)]
        with suppress(TypeError, ValueError):
            offsets = {str(band).strip().lower(): float(value) for band, value in pairs}
            if len(offsets) == len(pairs) and all(abs(x) < 20 for x in offsets.values()):
                return offsets
        raise InputError(
            f"--offsets is {str(given)[:200]}: give each band once, with its magnitudes (under "
            "20), as in g=0.05,j=0.91."
        )

    @property
    def markers(self) -> tuple[float, ...]:
        """`undetected` as numbers."""
        given = () if self.undetected is None else self.undetected
        try:
            return tuple(map(float, given if isinstance(given, tuple) else _items(str(given))))
        except ValueError:
            raise InputError(f"--undetected is {given}: give numbers, or nan.") from None


def _items(text: str) -> list[str]:
    return [item for item in text.split(",") if item.strip()]


@dataclass(frozen=True)
class TrainOptions(SeedOptions):
    """The choices that a user may make in training."""

    members: tuple[str, ...] = option(
        ("knn", "forest", "bdt", "network", ATLAS),
        "The estimators to combine: any of knn, forest, bdt, network, linear and atlas.",
    )
    criterion: Criterion = option("sigma68", "What zbest should minimise.")
    folds: int = option(5, "The number of cross-validation folds.", within=(2, 20))
    atlas: str | None = option(
        None,
        "Your own atlas's file, or 'none' to learn from spectra alone.",
        path=r"\A(?!none\Z).+",
    )

    def check(self) -> None:
        object.__setattr__(self, "members", tuple(dict.fromkeys(self.members)))
        if not self.members:
            raise InputError("--members is empty: name at least one, such as network.")
        if self.atlas == NO_ATLAS and not self.learners:
            raise InputError("--members=atlas needs an atlas: leave out --atlas=none.")

    @property
    def learners(self) -> tuple[str, ...]:
        """The members that are trained on spectra: all but the atlas."""
        return tuple(name for name in self.members if name != ATLAS)


@dataclass(frozen=True)
class AtlasOptions(SeedOptions):
    """How `fit_atlas` fits."""

    start: str = option("shipped", "The atlas to start from: shipped, guess, or a file.")
    complete: bool = option(False, "Whether the spectra are a fair sample at each magnitude.")
    steps: int = option(1000, "Steps of 512 rows each.", within=(1, 1_000_000))
    credit: str | None = option(None, "Whom the atlas's file thanks for the catalogues.")


@dataclass(frozen=True)
class SimulateOptions(SeedOptions):
    """The size, bands and depth of a simulated survey."""

    train: int = option(10_000, "Galaxies with spectra.", within=(1, MOST_SIMULATED_ROWS))
    target: int = option(50_000, "Galaxies of the survey.", within=(1, MOST_SIMULATED_ROWS))
    filters: str | None = option(
        None,
        "Instruments or curves to observe through: lsst,euclid. Default: DECam.",
        path=_CURVE_FILES,
    )
    bands: int | tuple[str, ...] | None = option(
        None, "5 for grizY, 9 to add u, J, H and Ks, or names. Default: 5, or all of the filters'."
    )
    depth: float | None = option(
        None,
        "The 10σ magnitude in the band nearest to i. The others move with it.",
        within=(17, 32),
    )
    shallower: float = option(
        0.0, "Magnitudes by which the survey is shallower than the spectra.", within=(0, 3)
    )

    def check(self) -> None:
        if isinstance(self.bands, int) and self.bands not in (5, 9):
            raise InputError(f"--bands is {self.bands}: give 5, 9, or names such as g,r,i.")


@dataclass(frozen=True)
class ShardOptions(Options):
    """How a prediction is divided."""

    per_tile: bool = option(False, "Write a folder with one PDF file for each input file.")
    shard_rows: int = option(
        262_144, "Divide larger files into shards of about this many rows.", within=(100, 10**18)
    )


@dataclass(frozen=True)
class ShareOptions(Options):
    """Which part of a prediction one batch job makes."""

    shard: str | None = option(
        None, "Predict only share I/N, such as 3/16, for `photoz merge`. I counts from 1 or from 0."
    )

    def check(self) -> None:
        if self.shard and not 0 <= self.share[0] <= self.share[1] > 0:
            raise InputError(f"--shard is {self.shard!r}: give I/N with I up to N, such as 3/16.")

    @property
    def share(self) -> tuple[int, int]:
        """I and N."""
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", self.shard or "")
        return (int(match[1]), int(match[2])) if match else (0, 0)


@dataclass(frozen=True)
class SchedulerOptions(Options):
    """Where to find Dask workers."""

    scheduler: str | None = option(None, "The address of a Dask scheduler to predict on.")


@dataclass(frozen=True)
class SelectionOptions(Options):
    """Which galaxies of a PDF file count, and by how much. An array has a value for each row."""

    weight: str | PerRow | None = option(None, "Column of the PDFs to weight by.")
    cut: str | PerRow | None = option(None, "Rows of the PDFs to use, such as 'p_outlier < 0.1'.")


@dataclass(frozen=True)
class BinOptions(SelectionOptions):
    """How the selected galaxies are divided into tomographic bins."""

    edges: tuple[float, ...] | None = option(None, "The edges of the tomographic bins.")
    bins: int | None = option(
        None,
        "A number of bins of equal weight, in place of edges. Default: 4.",
        within=(1, MOST_BINS),
    )
    bin_on: str | PerRow = option(
        "zbest", "Column to bin on. With no edges or bins, whole numbers are taken as the bins."
    )
    spectra_area: float | None = option(
        None,
        "Square degrees that the training spectra cover, for their sample variance. Default: from "
        "their positions, or else 2.",
        within=(1e-4, 41_253),
    )

    def __post_init__(self) -> None:
        given: Any = self.bin_on
        if hasattr(given, "filled"):  # a masked row is in no bin, where 0 would be in one
            object.__setattr__(self, "bin_on", given.astype(float).filled(float("nan")))
        super().__post_init__()

    def check(self) -> None:
        if (edges := self.edges) is None:
            return
        if self.bins:
            raise InputError("Give --edges or --bins, not both.")
        rising = all(-1e30 < low < high < 1e30 for low, high in pairwise(edges))
        if not (rising and 2 <= len(edges) <= MOST_BINS + 1):
            raise InputError(
                f"--edges is {str(edges)[:200]}: give 2 to {MOST_BINS + 1} rising values, such "
                "as 0.2,0.43,0.63,0.9,1.3."
            )


@dataclass(frozen=True)
class ReportOptions(BinOptions):
    """What the report holds."""

    purity: float | None = option(
        None,
        "Suggest the cuts that leave this share free of outliers, or of other classes.",
        within=(1e-6, 0.999999),
    )
    requirements: tuple[Literal["des", "lsst", "none"], ...] = option(
        (), "Surveys whose requirements to test: des, lsst or none. Default: the data's own."
    )
    depth: str | None = option(None, "Column of the PDFs to map on the sky in place of `depth`.")
    tsne: bool = option(False, "Also map the target and the spectra with t-SNE, which is slow.")
    learning_curve: bool = option(False, "Show whether more spectra would help, by training again.")
    importance: bool = option(False, "Show each band's importance.")


@dataclass(frozen=True)
class NzOptions(BinOptions):
    """The tomographic bins."""

    sample: str = option(
        "source",
        "The sample's name in the file and in CosmoSIS, in small letters and digits, such as lens.",
        pattern=r"\A(?!(combined|stacked|direct|true)\Z)[a-z][a-z0-9]{0,19}\Z",
    )
