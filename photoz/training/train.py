"""Training, from catalogues to a model."""

import importlib
from dataclasses import replace
from typing import Any

import numpy as np
from isal import isal_zlib
from threadpoolctl import threadpool_limits

from photoz.atlas.view import View
from photoz.catalog.catalog import STAR, Catalog
from photoz.catalog.needs import Needs, conform
from photoz.catalog.source import Source, read_catalog, sample_target
from photoz.core.errors import InputError, flag
from photoz.core.files import checksum
from photoz.core.progress import log, tracked
from photoz.core.quantity import REDSHIFT, Quantity
from photoz.core.tables import row_count
from photoz.core.threads import ordered_map
from photoz.estimators.prior import PRIOR
from photoz.estimators.registry import fitter
from photoz.estimators.survey_atlas import SurveyAtlas
from photoz.features.space import FeatureSpace, typical_noise
from photoz.filters.instruments import likely_instruments
from photoz.interface.options import ATLAS, ReadOptions, TrainOptions
from photoz.interface.steps import TRAIN, takes, without_training_set
from photoz.model.model import Model
from photoz.model.predictors.atlas_alone import AtlasAlone
from photoz.model.predictors.predictor import asinh_columns, predict_batch
from photoz.model.predictors.rendering import density_at
from photoz.model.survey_sample import photometry_of
from photoz.model.validation import MOST_PDFS, ValidationTable
from photoz.pdfs.grid import GridPDFs
from photoz.training.classification import fit_classifier
from photoz.training.folds import find_groups
from photoz.training.held_out import FoldSearch
from photoz.training.repeats import without_repeats
from photoz.training.reweighting import Reweighted, open_target, reweight_to, training_set
from photoz.training.stacking import Stacked, stack_members
from photoz.training.usable import (
    FEWEST_GALAXIES,
    known_values,
    labelled_objects,
    observed_bands,
    usable_rows,
)
from photoz.training.with_atlas.atlas_choice import chosen_atlas, open_photometry
from photoz.training.with_atlas.atlas_training import self_calibrated, tune, with_shortcut
from photoz.version import __version__

BASELINE = "linear"
TABLE_BLOCK = 4096
STARLIKE = 0.6


@takes(*TRAIN.options)
def train(catalog: Any = None, target: Any = None, **options: Any) -> Model:
    """Make a model for a survey: from galaxies with known redshifts, the atlas, or both.

    Args:
        catalog: The galaxies with spectra: a `Catalog`, or anything that `read_catalog` reads. With
            None, the model is the atlas, calibrated on the target's photometry alone.
        target: The survey that the model is for; a large one is sampled. With it, the model is
            trained at the survey's depths and zero points, and every choice is weighted to it.
        **options: Those of `photoz train`: `members`, `criterion`, `folds`, `atlas`, `seed` and
            `threads`; how to read the training set, such as `bands`, `filters` and `cut`; and the
            same for the target, such as `target_cut`. With no training set, either describes the
            target.

    Returns:
        The model, which does not depend on `threads`.

    Raises:
        InputError: If a catalogue cannot be read, the two do not match, the photometry cannot be
            of real objects, or the spectra are too few and the filters unknown.
    """
    settings = TrainOptions.pick(options)
    for name in settings.learners:
        fitter(name)
    if target is None and (unused := ReadOptions.pick(options, "target_").changed("target_")):
        raise InputError(f"{flag(min(unused))} describes a target: name one with --target.")
    survey: Source | None
    with single_threaded_blas():
        if catalog is None:
            model, survey = _without_spectra(target, without_training_set(options), settings)
        else:
            model, survey = _with_spectra(catalog, target, options, settings)
    model.record["unread_tiles"] = sorted(map(str, survey.skipped)) if survey else []
    return model


def _without_spectra(
    target: Any, options: dict[str, Any], settings: TrainOptions
) -> tuple[Model, Source]:
    if target is None:
        raise InputError("Name a training set, or a survey with --target, or both.")
    if not (shipped := chosen_atlas(settings)) or ATLAS not in settings.members:
        option = "--members" if shipped else "--atlas"
        raise InputError(f"With no spectra only the atlas can give redshifts: leave out {option}.")
    survey = open_photometry(target, ReadOptions.pick(options, "target_"))
    sample = observed_bands(sample_target(survey, settings.seed))
    model = _of_atlas(self_calibrated(shipped, sample), sample, settings)
    return with_shortcut(model, sample), survey


def _with_spectra(
    catalog: Any, target: Any, options: dict[str, Any], settings: TrainOptions
) -> tuple[Model, Source | None]:
    whole, shipped = (
        read_catalog(catalog, **ReadOptions.pick(options).changed()),
        chosen_atlas(settings),
    )
    could_do_alone = shipped and ATLAS in settings.members and whole.values is None
    fewest = 1 if could_do_alone else FEWEST_GALAXIES
    known, quantity = known_values(whole, fewest)
    given = observed_bands(whole[known]) if known.sum() >= FEWEST_GALAXIES else whole[known]
    if quantity.scaling:
        given = replace(given, redshift=quantity.to_working(np.asarray(given.values)))
    distinct = without_repeats(given, find_groups(given))
    used = known.copy()
    used[known] = usable_rows(
        given, fewest, **{"galaxy of their own (repeats count once)": distinct}
    )
    survey = None if target is None else open_target(target, options, given)
    sample = sample_target(survey, settings.seed) if survey else None

    labelled_stars = np.zeros_like(used) if whole.labels is None else whole.labels == STAR
    taught = (used | labelled_stars) & (whole.values is None)
    tuned = tune(shipped, conform(whole, Needs.of(given)), taught, sample)
    spectra = tuned.training[used]
    if quantity.scaling:
        spectra = replace(spectra, redshift=quantity.to_working(np.asarray(spectra.values)))
    if len(spectra) >= FEWEST_GALAXIES and settings.learners:
        model = fit_model(spectra, sample, settings, quantity, tuned.atlas, tuned.spectra_view)
        # The galaxies that were trained on are known by their fluxes as the file has them.
        moved = not np.array_equal(spectra.flux, given.flux[distinct], equal_nan=True)
        repeats = given.flux[moved | ~distinct]
        model.training = model.training and replace(model.training, repeats=repeats)
    elif tuned.atlas and tuned.spectra_view:
        model = _of_atlas(tuned.atlas, sample or spectra, settings)
    else:
        raise InputError(
            f"{whole.origin.name} has {len(spectra):,} usable galaxies, and no atlas applies to "
            f"it. Give {FEWEST_GALAXIES} or more, with --members that learn from them; or name "
            f"the bands' --filters (likely: {', '.join(likely_instruments(spectra.bands))})."
        )
    model = with_shortcut(replace(model, zero_points=tuned.zero_points), sample or spectra)
    _add_classifier(model, tuned.training, sample)
    model.record.update(
        rows=len(spectra),
        repeats=len(given) - len(spectra),
        training_files={path: checksum(path) for path in whole.origin.paths},
        rows_left_out=len(whole) - len(given),
    )
    return model, survey


def _of_atlas(atlas: SurveyAtlas, target: Catalog, settings: TrainOptions) -> Model:
    """The model that is the atlas alone."""
    space = FeatureSpace.fit(target, np.nan_to_num(typical_noise(target), nan=1))
    record = {
        "version": __version__,
        "rows": 0,
        "training_files": {},
        "weighted": False,
        "best_estimator": AtlasAlone.best,
        "stacking_weights": {ATLAS: 1.0},
    }
    parts = space, AtlasAlone(), None, None, settings, record
    return Model(Needs.of(target), REDSHIFT, *parts, atlas=atlas, sample=photometry_of(target))


def _add_classifier(model: Model, catalog: Catalog, target: Catalog | None) -> None:
    """Give a model a classifier, if its training set has labels or stars' spectra."""
    if not (labelled := labelled_objects(catalog)):
        return
    view = model.atlas.view if model.atlas and ATLAS in model.settings.members else None
    classifier, record = fit_classifier(labelled, target, model.settings, view)
    # A redshift of 0 also marks a failed spectrum, and those look much like the other galaxies.
    if catalog.labels is None and record["log_loss"] > STARLIKE * record["log_loss_of_guessing"]:
        log.info("The spectra at zero redshift do not look like stars, so they are left out.")
    else:
        model.classifier, model.record["classes"] = classifier, record


def single_threaded_blas() -> threadpool_limits:
    """Within this, BLAS starts no threads, so no sum's order depends on the machine's cores."""
    importlib.import_module("scipy.linalg")  # which has a BLAS of its own
    return threadpool_limits(1)


def fit_model(
    catalog: Catalog,
    target: Catalog | None,
    settings: TrainOptions,
    quantity: Quantity = REDSHIFT,
    atlas: SurveyAtlas | None = None,
    spectra_view: View | None = None,
) -> Model:
    """Train on galaxies that are all usable, whose `redshift` is the quantity's working value."""
    fitters = {name: fitter(name) for name in (*settings.learners, BASELINE)}
    with single_threaded_blas():
        rng = np.random.default_rng(settings.seed)
        reweighted = reweight_to(catalog, target, rng)
        data, seen = training_set(catalog, reweighted, settings, quantity.working, rng, atlas)
        fits = {}
        for name, fit in fitters.items():
            log.info("Training %s on %s galaxies.", name, f"{len(catalog):,}")
            fits[name] = fit(data)
        log.info("Stacking and calibrating, out of fold.")
        search, weights = FoldSearch(data, reweighted.index, atlas), reweighted.weights
        view = spectra_view if ATLAS in settings.members else None
        stacked = stack_members(
            data, fits, search, seen, weights.values, settings, target, reweighted.index, view
        )
        table = _table(catalog, reweighted, seen, stacked, search, rng)
    record = {
        "version": __version__,
        "rows": len(catalog),
        "groups": int(reweighted.groups.max()) + 1,
        "weighted": target is not None,
        "effective_size": weights.effective_size,
        "uncovered": weights.uncovered,
        "best_estimator": stacked.final.best,
        "stacking_weights": stacked.shares,
    }
    if pooling := stacked.final.pooling:  # a distilled copy keeps only this of it
        record["trust"] = {x: getattr(pooling, x).tolist() for x in ("magnitudes", "trust")}
    parts = data.space, stacked.final, reweighted.index, table
    return Model(
        Needs.of(catalog),
        quantity,
        *parts,
        settings,
        record,
        atlas=atlas,
        sample=photometry_of(target or catalog),
    )


def _table(
    catalog: Catalog,
    reweighted: Reweighted,
    seen: Catalog,
    stacked: Stacked,
    search: FoldSearch,
    rng: np.random.Generator,
) -> ValidationTable:
    data = search.data
    keeps_pdf = rng.permutation(len(catalog)) < MOST_PDFS

    def judge(rows: np.ndarray) -> tuple[dict[str, np.ndarray], Any]:
        fold, _, batch = search.part(data.fold[rows[0]], rows, seen[rows])
        pdfs = predict_batch(stacked.held_out[fold], batch, data.seed)
        columns = pdfs.columns
        mixtures = {
            name: stacked.fits[name][fold].predict(batch) for name in stacked.fits.keys() - {PRIOR}
        }
        if batch.atlas and stacked.final.pooling:
            mixtures[ATLAS] = batch.atlas.mixture()
        for name, mixture in mixtures.items():
            columns[f"z_{name}"] = mixture.point
            columns[f"log_density_{name}"] = np.log(density_at(*mixture[:3], data.redshift[rows]))
        return columns, pdfs.shapes[keeps_pdf[rows]]

    by_fold = [np.flatnonzero(data.fold == fold) for fold in range(data.folds)]
    blocks = [
        part for rows in by_fold for part in np.array_split(rows, len(rows) // TABLE_BLOCK + 1)
    ]
    judged = ordered_map(judge, blocks)
    results = tracked("Predicting out of fold", len(catalog), judged, lambda x: row_count(x[0]))
    parts, shapes = zip(*results, strict=True)
    rows = np.concatenate(blocks)
    order = np.argsort(rows)
    columns = {
        name: np.concatenate([part[name] for part in parts])[order] for name in sorted(parts[0])
    }
    columns |= asinh_columns(catalog.bands, reweighted.space.magnitudes(seen))
    known = {
        "redshift": np.asarray(catalog.redshift),
        "group": reweighted.groups,
        "fold": data.fold,
    }
    columns |= known | {"weight": reweighted.weights.values}
    packed = np.frombuffer(isal_zlib.compress(GridPDFs.concatenate(shapes).density.data, 1), "u1")
    plain = replace(catalog, kept={})
    return ValidationTable(plain, columns, rows[keeps_pdf[rows]], stacked.final.grid, packed)
