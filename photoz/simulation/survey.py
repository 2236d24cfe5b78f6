"""Observe galaxies of the atlas as a survey would, and choose a biased spectroscopic sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from photoz.atlas.mocks import Simulator
from photoz.atlas.population import shipped_atlas
from photoz.atlas.view import see
from photoz.catalog.catalog import PER_MAGNITUDE, ZERO_POINT, to_magnitudes
from photoz.core.files import PathLike
from photoz.core.tables import Columns, row_count, take_rows
from photoz.core.threads import ordered_map
from photoz.interface.options import SimulateOptions
from photoz.interface.steps import SIMULATE, takes
from photoz.outputs import kinds
from photoz.outputs.saving import check_output, new_file, write_parquet
from photoz.simulation.imaging import Imaging, plan_imaging

# Magnitudes in the band of selection, less its depth. For DES they are i = 17.5, 23.3 and 21.3.
BRIGHTEST, FAINTEST, SPECTRA_END = -6.3, -0.5, -2.5
COUNT_SLOPE = 0.33  # log10 of the number counts, per magnitude
NEAREST = 0.005  # a lower redshift might be read as a star's
DEPTH_SCATTER = 0.15  # magnitudes, from one place on the sky to another
CALIBRATION_ERROR = 0.01
UNDETECTED = 99
BATCH_ROWS = 16_384  # drawn at a time, so that the working arrays stay in the cache
BLOCK_ROWS = 4 * BATCH_ROWS  # that a thread fills, from a seed of their own


class Simulation(NamedTuple):
    """A training set and its target, each a dict of arrays."""

    train: Columns
    target: Columns

    def describe(self) -> str:
        """The number of galaxies in each."""
        return "Simulated {:,} galaxies with spectra, and {:,} more.".format(*map(row_count, self))

    def save(self, folder: PathLike, *, overwrite: bool = False) -> tuple[Path, Path]:
        """Write train.parquet and target.parquet, and return their paths.

        Args:
            folder: Where to write them. Other files in it are left alone.
            overwrite: Whether to replace a file that is not a simulated catalogue of ours.

        Raises:
            InputError: If such a file or an input is in the way, or the file cannot be written.
        """
        check_output(folder, kinds.SIMULATION, overwrite)
        paths = Path(folder, "train.parquet"), Path(folder, "target.parquet")
        with (
            new_file(paths[0], kinds.SIMULATION, overwrite) as train,
            new_file(paths[1], kinds.SIMULATION, overwrite) as target,
        ):
            for columns, path in zip(self, (train, target), strict=True):
                write_parquet([pa.table(columns)], path, "simulation", 65536)
        return paths


@takes(*SIMULATE.options)
def simulate(
    train: int = SimulateOptions.train,
    target: int = SimulateOptions.target,
    seed: int | None = SimulateOptions.seed,
    **options: Any,
) -> Simulation:
    """Simulate a training set, biased to bright galaxies, and the survey that it came from.

    The galaxies are drawn from the atlas, so photo-z that use the atlas do better on them than on
    real ones.

    Args:
        train: Rows in the training set.
        target: Rows in the target.
        seed: The same seed gives the same galaxies. None draws a fresh one.
        **options: By default the bands are DECam's grizY, and `bands=9` adds u, J, H and Ks.
            `filters`, such as "lsst,euclid", gives all the bands of other instruments, or those
            that `bands` names. `depth` is the 10σ magnitude in the band nearest to i. `shallower`
            is the magnitudes by which the target's imaging is shallower than the training set's.

    Returns:
        Two dicts of arrays: `id`, `mag_<band>`, `magerr_<band>` and `redshift`. An undetected
        band is 99 in both of its columns.

    Raises:
        InputError: If an option is out of range, or a band has no filter that the atlas can use.
    """
    asked = SimulateOptions.pick(options | {"train": train, "target": target, "seed": seed})
    imaging = plan_imaging(asked)
    view = see(shipped_atlas(), imaging.filters)
    galaxies = Simulator(replace(view, floors=0 * view.floors), imaging.selected)
    spectra = partial(take_spectra, galaxies, imaging)
    survey = partial(observe, galaxies, imaging, asked.shallower)
    return Simulation(
        collect(spectra, imaging, (asked.seed, 0), 0, asked.train),
        collect(survey, imaging, (asked.seed, 1), asked.train, asked.target),
    )


def observe(
    galaxies: Simulator, imaging: Imaging, shallower: float, rng: np.random.Generator
) -> Columns:
    """One batch of galaxies: `redshift`, and noisy `mag` and `magerr` of shape (rows, bands)."""
    # The atlas was fitted at each brightness apart, so its own counts are only a guess.
    span = 10 ** (COUNT_SLOPE * (FAINTEST - BRIGHTEST)) - 1
    relative = BRIGHTEST + np.log10(1 + span * rng.random(BATCH_ROWS)) / COUNT_SLOPE
    true = galaxies.draw(imaging.depths[imaging.selected] + relative, rng)

    sky = 0.1 * np.exp(PER_MAGNITUDE * (ZERO_POINT - imaging.depths + shallower))
    local = np.exp(PER_MAGNITUDE * DEPTH_SCATTER * rng.standard_normal((BATCH_ROWS, 1), np.float32))
    error = np.sqrt((local * sky.astype(np.float32)) ** 2 + (CALIBRATION_ERROR * true.flux) ** 2)
    flux = true.flux + error * rng.standard_normal(error.shape, np.float32)
    magnitudes, errors = (np.where(flux > error, x, UNDETECTED) for x in to_magnitudes(flux, error))
    return {"mag": magnitudes, "magerr": errors, "redshift": true.redshift.clip(NEAREST)}


def spectroscopic_rate(magnitude: np.ndarray, depth: float) -> np.ndarray:
    """The chance of a spectrum at an observed magnitude. Never 0, so weights can undo it."""
    return 0.12 + 0.88 * expit((depth + SPECTRA_END - magnitude) / 0.4)


def take_spectra(galaxies: Simulator, imaging: Imaging, rng: np.random.Generator) -> Columns:
    """Those of one batch that a spectroscopic survey would choose."""
    batch, band = observe(galaxies, imaging, 0, rng), imaging.selected
    rate = spectroscopic_rate(batch["mag"][:, band], imaging.depths[band])
    return take_rows(batch, rng.random(BATCH_ROWS) < rate)


def collect(
    draw: Callable[[np.random.Generator], Columns],
    imaging: Imaging,
    seed: tuple[int, int],
    first_id: int,
    count: int,
) -> Columns:
    """A table of `count` rows, filled in place from the batches that `draw` makes."""
    photometry = np.empty((len(imaging.filters), 2, count), np.float32)
    redshift = np.empty(count)

    def fill(start: int) -> None:
        rng, end = np.random.default_rng([*seed, start]), min(start + BLOCK_ROWS, count)
        while start < end:
            batch = take_rows(draw(rng), slice(end - start))
            rows = slice(start, start + row_count(batch))
            photometry[:, 0, rows], photometry[:, 1, rows] = batch["mag"].T, batch["magerr"].T
            redshift[rows], start = batch["redshift"], rows.stop

    list(ordered_map(fill, range(0, count, BLOCK_ROWS)))
    table = {"id": np.arange(first_id, first_id + count)}
    for each, (magnitudes, errors) in zip(imaging.filters, photometry, strict=True):
        table |= {f"mag_{each.band}": magnitudes, f"magerr_{each.band}": errors}
    return table | {"redshift": redshift}
