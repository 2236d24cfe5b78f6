"""The training set as the target would have seen it, and its weights to the target."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from photoz.catalog.catalog import Catalog, in_blocks
from photoz.catalog.needs import TrainingNeeds
from photoz.catalog.source import Source, open_catalog, read_catalog, sample_target
from photoz.core.errors import InputError
from photoz.core.files import PathLike
from photoz.core.quantity import Quantity
from photoz.core.threads import ordered_map
from photoz.estimators.member import ATLAS_INPUTS, Batch, TrainingSet
from photoz.estimators.survey_atlas import SurveyAtlas
from photoz.features.depths import Depths
from photoz.features.neighbors import NeighborIndex, fit_metric
from photoz.features.space import POGSON, FeatureSpace, typical_noise
from photoz.features.weights import Weights, density_ratio
from photoz.interface.options import ReadOptions, SeedOptions, TrainOptions
from photoz.interface.steps import REWEIGHT, takes
from photoz.outputs import kinds
from photoz.outputs.saving import new_file, write_parquet
from photoz.pdfs.columns import Flag
from photoz.pdfs.doubts import announce, flag_checks
from photoz.training.folds import assign_folds, find_groups
from photoz.training.usable import FEWEST_GALAXIES, observed_bands, usable_rows

BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Reweighted:
    """`seen` is one observation of the training galaxies at the target's depths."""

    space: FeatureSpace
    groups: np.ndarray
    depths: Depths
    seen: Catalog
    index: NeighborIndex
    weights: Weights


@dataclass(frozen=True, eq=False)
class TrainingWeights(Weights):
    """Weights, beside the `ids` of their galaxies and the `paths` that those were read from."""

    ids: np.ndarray
    paths: tuple[str, ...]

    def describe(self) -> str:
        """How much the weighted training set is worth, and what it leaves uncovered."""
        return (
            f"The effective sample size is {self.effective_size:,.0f} of {len(self.values):,}, and "
            f"no training galaxy covers {self.uncovered:.1%} of the target.\n"
            "Weights mend selection by photometry only, not spectra that fail at some redshifts."
        )

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the columns `id` and `weight`.

        Args:
            path: A file whose name ends in .parquet.
            overwrite: Whether to replace a file that is not a table of weights of ours.

        Raises:
            InputError: If such a file or an input is in the way, or the file cannot be written.
        """
        import pyarrow as pa

        if Path(path).suffix != ".parquet":
            raise InputError(f"The weights are written as Parquet: end {path} with .parquet.")
        with new_file(path, kinds.WEIGHTS, overwrite, self.paths) as partial:
            write_parquet([pa.table({"id": self.ids, "weight": self.values})], partial, "weights")


@takes(*REWEIGHT.options)
def reweight(train: Any, target: Any, **options: Any) -> TrainingWeights:
    """Weigh a training set to a target, by photometry alone.

    Args:
        train: A `Catalog`, or anything that `read_catalog` reads. It needs no redshifts.
        target: The same; a large one is sampled.
        **options: `seed`, which fixes that sample and any noise added to reach the target's depth;
            `threads`; and how to read the two, such as `cut` and `target_cut`.

    Returns:
        A weight for each row of `train` that passes the cut, 0 where it has no usable band, with
        the effective sample size and the share of the target that the training set does not cover.

    Raises:
        InputError: If a catalogue cannot be read, or the two do not match.
    """
    seed = SeedOptions.pick(options).seed
    whole = read_catalog(train, **ReadOptions.pick(options).changed())
    usable = usable_rows(whole, FEWEST_GALAXIES)
    catalog = observed_bands(whole[usable])
    sample = sample_target(open_target(target, options, catalog), seed)
    weights = reweight_to(catalog, sample, np.random.default_rng(seed)).weights
    announce(flag_checks({Flag.OUTSIDE: weights.uncovered}))
    values = np.zeros(len(usable))
    values[usable] = weights.values / usable.mean()
    return TrainingWeights(values, weights.uncovered, whole.ids, whole.origin.paths)


def open_target(target: Any, options: Mapping[str, Any], training: Catalog) -> Source:
    """Open a target, by the `target_` options, for the photometry that a training set has."""
    needs = TrainingNeeds.of(training)
    return open_catalog(target, ReadOptions.pick(options, "target_"), needs=needs)


def reweight_to(training: Catalog, target: Catalog | None, rng: np.random.Generator) -> Reweighted:
    """Observe the training galaxies at the target's depths, and weight them to its photometry."""
    own_noise = typical_noise(training)
    has_errors = target is not None and np.isfinite(target.flux_error).any()
    noise = np.fmax(own_noise, typical_noise(target)) if target and has_errors else own_noise
    space, groups = FeatureSpace.fit(training, noise), find_groups(training)
    depths = Depths.fit(space, training, own_noise, target, groups, rng)
    seen = depths.observe(np.arange(len(training)), rng)
    magnitudes = space.filled(space.magnitudes(seen))
    errors = np.nanmedian(POGSON * noise / np.hypot(seen.flux, 2 * noise), axis=0)
    index = NeighborIndex.of(magnitudes, fit_metric(magnitudes, errors))
    if target is None:
        given = np.ones(len(training)) if training.weight is None else training.weight
        weights = Weights(given / given.mean(), 0.0)
    else:
        weights = density_ratio(
            index,
            space.magnitudes(target),
            training_weights=training.weight,
            target_weights=target.weight,
        )
    return Reweighted(space, groups, depths, seen, index, weights)


def training_set(
    catalog: Catalog,
    reweighted: Reweighted,
    settings: TrainOptions,
    quantity: Quantity,
    rng: np.random.Generator,
    atlas: SurveyAtlas | None = None,
) -> tuple[TrainingSet, Catalog]:
    """Also the observation that its inputs come from, which lacks the bands the target lacks."""
    reweighted.index.search_many(reweighted.index.magnitudes, 1)  # measures every reach
    fold, across_fields = assign_folds(
        catalog, reweighted.groups, reweighted.index, settings.folds, rng
    )
    if not fold.any():
        raise InputError(
            f"Every row of {catalog.origin.name} repeats one galaxy, by its id or its photometry: "
            "name the right column with --id."
        )
    rows = np.arange(len(catalog))
    seen = reweighted.seen[rows]
    reweighted.depths.lose_bands(seen, rows, rng)
    weight = (
        np.ones(len(rows)) if catalog.weight is None else catalog.weight / catalog.weight.mean()
    )
    space = replace(reweighted.space, atlas_inputs=ATLAS_INPUTS if atlas else 0)

    def tree_inputs(galaxies: Catalog) -> np.ndarray:
        batch = Batch.of(galaxies, quantity, space, None, 0)
        return (atlas.attach(batch) if atlas else batch).tree_inputs

    return TrainingSet(
        quantity,
        space,
        reweighted.depths,
        np.concatenate(list(ordered_map(tree_inputs, in_blocks([seen], BLOCK)))),
        np.asarray(catalog.redshift, np.float32),
        weight.astype(np.float32),
        fold,
        across_fields=across_fields,
        seed=settings.seed,
    ), seen
