"""An atlas of the user's own, from their catalogues."""

from collections.abc import Callable
from typing import Any, NamedTuple

from photoz.atlas.learning.diagnosis import diagnose
from photoz.atlas.learning.fitting import fit_population
from photoz.atlas.learning.guess import first_guess
from photoz.atlas.learning.samples import COMPLETE, Sample
from photoz.atlas.population import Atlas, load_atlas, shipped_atlas
from photoz.atlas.view import unusable
from photoz.catalog.catalog import Catalog
from photoz.catalog.source import read_catalog
from photoz.core.errors import InputError
from photoz.core.files import PathLike
from photoz.core.progress import log
from photoz.interface.option_groups import Group
from photoz.interface.options import AtlasOptions, ReadOptions
from photoz.interface.steps import READING, THREADS, takes

# The freedom of an atlas that has already been fitted. With more, a few hundred spectra spoil it.
REFITTING = 0.2


class FittedAtlas(NamedTuple):
    """What `fit_atlas` gives.

    Attributes:
        population: The atlas.
        paths: The files that it was fitted to.
    """

    population: Atlas
    paths: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n  ".join(["An atlas, fitted to:", *self.population.credits])

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the file that `photoz train --atlas` takes. It holds none of the catalogues' rows.

        Args:
            path: The file, whose name usually ends in .npz. An earlier atlas there is replaced.
            overwrite: Whether to replace a file that is not an atlas.

        Raises:
            InputError: If such a file or an input is in the way, or the file cannot be written.
        """
        self.population.save(path, overwrite=overwrite, inputs=self.paths)


@takes(Group(AtlasOptions), THREADS, READING)
def fit_atlas(*catalogs: Any, **options: Any) -> FittedAtlas:
    """Fit an atlas to catalogues with redshifts, each in any filters.

    Each catalogue gets offsets, error floors and a selection in redshift of its own, which are
    fitted and then dropped. The result does not depend on `threads`.

    Args:
        *catalogs: Each is a `Catalog`, or anything that `read_catalog` reads. Stars and quasars
            are learnt from those that have a `class_`.
        **options: `start` is "shipped", "guess" for one that has seen no data, or an atlas's file.
            `complete=True` says that the spectra are a fair sample at each magnitude, so that they
            set the prior too. `steps` is the length of the fit; 1,000 take about 30 s of one core.
            `credit` is whom the file thanks. Also `seed`, `threads`, and how to read the
            catalogues, such as `filters`; where that differs, read each with `read_catalog`.

    Returns:
        The atlas, with a method `save`.

    Raises:
        InputError: If a catalogue cannot be read, has no redshifts or no known filters, or has
            photometry that cannot be of real objects.
    """
    settings, reading = AtlasOptions.pick(options), ReadOptions.pick(options).changed()
    if not catalogs:
        raise InputError("An atlas is fitted to catalogues with redshifts: name at least one.")
    starts: dict[str, Callable[[], Atlas]] = {"shipped": shipped_atlas, "guess": first_guess}
    start = starts[settings.start]() if settings.start in starts else load_atlas(settings.start)
    found = [read_catalog(each, **reading) for each in catalogs]
    samples = [_checked_sample(each, settings) for each in found]
    freedom = 1.0 if settings.start == "guess" else REFITTING
    atlas = fit_population(
        samples, start, steps=settings.steps, freedom=freedom, seed=settings.seed
    )
    return FittedAtlas(atlas, tuple(path for each in found for path in each.origin.paths))


def _checked_sample(catalog: Catalog, settings: AtlasOptions) -> Sample:
    """A catalogue as a sample, unless it would teach the atlas nothing, or something false."""
    name, lacking = catalog.origin.name, unusable(catalog.filters)
    if catalog.redshift is None:
        raise InputError(f"{name} has no redshifts to fit to: name their column with --redshift.")
    if len(catalog.bands) - len(lacking) < 2:
        raise InputError(f"The atlas does not know the filters of {name}: give --filters.")
    for band, reason in lacking.items():
        log.warning("Band %s of %s is left out of the atlas, as %s.", band, name, reason)
    credit = settings.credit or f"{len(catalog):,} objects in {', '.join(catalog.bands)}"
    sample = Sample.of(catalog, selection=COMPLETE if settings.complete else None, credit=credit)
    if "misfit" not in catalog.origin.allowed and (findings := diagnose(shipped_atlas(), sample)):
        causes = " ".join(each.message for each in findings)
        raise InputError(f"{name}: {causes} If the photometry is right, give --allow=misfit.")
    return sample
