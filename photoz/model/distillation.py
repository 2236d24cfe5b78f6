"""Teaching a small network a slower predictor's answers: for `distil`, and the atlas's shortcut."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from photoz.catalog.catalog import Catalog
from photoz.core.errors import InputError
from photoz.core.progress import progress, tracked
from photoz.core.quantity import REDSHIFT
from photoz.core.threads import ordered_map
from photoz.estimators.classes import NetworkClasses
from photoz.estimators.mdn.descent import Examples, Recipe, standardisation, train_perceptron
from photoz.estimators.mdn.perceptron import Perceptron, padded
from photoz.estimators.member import Batch
from photoz.estimators.survey_atlas import Shortcut, SurveyAtlas
from photoz.features.depths import Depths
from photoz.features.kdtree import build_tree, nearest
from photoz.features.space import FeatureSpace
from photoz.model.predictors.atlas_alone import AtlasAlone
from photoz.model.predictors.distilled import DistilledNetwork
from photoz.model.predictors.predictor import predict_batch
from photoz.pdfs.columns import CLASS_COLUMNS, Flag
from photoz.pdfs.pdfs import PDFs

# A larger training set gives the ensemble finer detail, which takes more lessons to copy.
LESSONS_A_GALAXY, LESSON_BLOCK, FEWEST_BLOCKS, MOST_BLOCKS = 30, 2000, 50, 400
LESSONS_A_STEP = 15
QUANTILES, DRAWS = 32, 4
DEGRADED_SHARE, TRAINING_SHARE = 0.15, 0.1
RECIPE = Recipe(steps=0, rate=0.007, decay=0.002, wrong_density=1e-5)
CLASS_RECIPE = RECIPE._replace(of_classes=True, hidden=(32,) * 3)
MOST_CHECKED, FEWEST_ROWS = 10_000, 20
LIMITS = {"divergence": 0.1, "zbest": 0.01, "mass_below_zero": 0.005}
SHORTCUT_BLOCKS, MOST_ANCHORS = 100, 20_000
ORDINARY_SHARE, STRAYS = 0.993, 3e-4  # of the target: within reach, and past each input's limit

Teacher = Callable[[Catalog], tuple[Batch, PDFs]]
"""Gives any galaxies' features and PDFs, with the columns of the classes if it knows them."""


class _Lessons(NamedTuple):
    """A teacher's answers, with a row for each galaxy."""

    inputs: np.ndarray  # from `padded`
    quantiles: np.ndarray  # in runs of DRAWS, each with one from every quarter of the PDF
    free: np.ndarray  # from `DistilledNetwork.free_outputs`
    classes: np.ndarray  # cumulative probabilities; no columns if there are no classes


def distil(
    teacher: Teacher, training: Catalog, sample: Catalog, seed: int
) -> tuple[DistilledNetwork, dict[str, float]]:
    """Teach a network an ensemble's answers.

    Args:
        teacher: The model to copy.
        training: The galaxies that the teacher learnt from.
        sample: A fair sample of the target.
        seed: Fixes every random choice.

    Returns:
        The network, and its distances from the teacher on target rows that it did not learn from.

    Raises:
        InputError: If the sample is too small.
    """
    checked, learnt = _split(sample, seed)
    batch, theirs = teacher(checked)
    blocks = np.clip(LESSONS_A_GALAXY * len(training) // LESSON_BLOCK, FEWEST_BLOCKS, MOST_BLOCKS)
    sources = [training, *[learnt] * round(1 / TRAINING_SHARE - 1)]
    student = _teach(teacher, batch.space, sources, np.asarray(training.redshift), blocks, seed)
    return student, _distances(theirs, predict_batch(student, replace(batch, atlas=None), 0), batch)


def learn_shortcut(
    atlas: SurveyAtlas, space: FeatureSpace, sample: Catalog, seed: int
) -> tuple[SurveyAtlas, dict[str, float]]:
    """Teach a `Shortcut` the atlas's answers on a fair sample of a survey.

    Returns:
        The atlas with it; and its distances from the atlas without it, on rows that it did not
        learn from, with the share of those that took the shortcut.

    Raises:
        InputError: If the sample is too small.
    """

    def answer(galaxies: Catalog, by: SurveyAtlas) -> tuple[Batch, PDFs]:
        batch = by.attach(Batch.of(galaxies, REDSHIFT, space, None, 0))
        return batch, predict_batch(AtlasAlone(), batch, seed)

    exact, (checked, learnt) = replace(atlas, shortcut=None), _split(sample, seed)
    (_, theirs), (known, pdfs) = ordered_map(
        lambda galaxies: answer(galaxies, exact), [checked, learnt[:MOST_ANCHORS]]
    )
    student = _teach(
        lambda galaxies: answer(galaxies, exact),
        space,
        [learnt],
        pdfs["zsample"],
        SHORTCUT_BLOCKS,
        seed,
    )
    anchors, further = np.split(known.inputs, [len(space.noise)], axis=1)
    apart = nearest(build_tree(anchors), anchors, 2)[0][:, 1]
    reach = float(np.quantile(apart, ORDINARY_SHARE))
    limits = np.quantile(further, [STRAYS, 1 - STRAYS], axis=0).astype(np.float32)
    # A galaxy with no company taught the networks little, and one that no type fits nothing.
    usable = (apart <= reach) & (pdfs["flags"] & Flag.OUTSIDE.value == 0)
    classes = cast(NetworkClasses, student.classes)
    shortcut = Shortcut(student.perceptron, classes, anchors[usable], reach, limits)
    quick = replace(atlas, shortcut=shortcut)
    batch, ours = answer(checked, quick)
    return quick, _distances(theirs, ours, batch) | {"share": float(shortcut.fit(batch)[1].mean())}


def check_copy(distances: dict[str, float], sample: Catalog) -> None:
    """Refuse a copy that is too far from its teacher.

    Args:
        distances: What `distil` or `learn_shortcut` measured.
        sample: The sample of the target that they were measured on, which the message names.

    Raises:
        InputError: If a distance is past its entry in LIMITS.
    """
    for name, limit in LIMITS.items():
        if not distances[name] <= limit:
            raise InputError(
                f"The distilled model would be a poor copy on {sample.origin.name} ({name} is "
                f"{distances[name]:.3g}, above {limit}): predict with the full model."
            )


def _split(sample: Catalog, seed: int) -> tuple[Catalog, Catalog]:
    """The galaxies to check a copy on, and the others, in random order."""
    if len(sample) < FEWEST_ROWS:
        raise InputError(
            f"{sample.origin.name} has only {len(sample)} usable galaxies, too few to check a "
            "distilled model on: give more, or predict with the full model."
        )
    order = np.random.default_rng(seed).permutation(len(sample))
    checked, learnt = np.split(order, [min(MOST_CHECKED, len(sample) // 5)])
    return sample[checked], sample[learnt]


def _teach(
    teacher: Teacher,
    space: FeatureSpace,
    sources: Sequence[Catalog],
    redshift: np.ndarray,
    blocks: int,
    seed: int,
) -> DistilledNetwork:
    """Train the networks on so many blocks of lessons. `redshift` sets their outputs' scale."""
    lessons = _lessons(teacher, space, sources, standardisation(redshift), blocks, seed)
    steps = len(lessons.inputs) // LESSONS_A_STEP
    recipes = [RECIPE, CLASS_RECIPE][: 1 + bool(lessons.classes.size)]

    def learn(recipe: Recipe) -> Perceptron:
        rng = np.random.default_rng([seed, 2, recipe.of_classes])

        def draw(count: int) -> Examples:
            rows = rng.integers(len(lessons.inputs), size=count)
            inputs = lessons.inputs.take(rows, 0)
            if recipe.of_classes:
                past = lessons.classes.take(rows, 0)[:, :-1] < rng.random((count, 1))
                return Examples(inputs, past.sum(axis=1, keepdims=True), np.empty((count, 0)))
            # One quantile from each quarter of the PDF: far less noisy than four free draws.
            runs = rows * (QUANTILES // DRAWS) + rng.integers(QUANTILES // DRAWS, size=count)
            draws = lessons.quantiles.reshape(-1, DRAWS).take(runs, 0)
            return Examples(inputs, draws, lessons.free.take(rows, 0))

        recipe = recipe._replace(steps=steps)
        return train_perceptron(draw, space.size, redshift, recipe, rng, advance)

    with progress("Teaching a quick network", len(recipes) * steps) as advance:
        perceptron, *classes = ordered_map(learn, recipes)
    return DistilledNetwork(perceptron, classes=NetworkClasses(tuple(classes)) if classes else None)


def _lessons(
    teacher: Teacher,
    space: FeatureSpace,
    sources: Sequence[Catalog],
    scaling: tuple[float, float],
    blocks: int,
    seed: int,
) -> _Lessons:
    """The teacher's answers on jittered copies of each source by turns. The last is the target."""
    rng = np.random.default_rng([seed, 0])
    depths = {
        catalog: Depths.fit(
            space, catalog, space.noise, sources[-1], np.zeros(len(catalog), int), rng
        )
        for catalog in dict.fromkeys(sources)
    }

    def teach(block: int) -> _Lessons:
        rng = np.random.default_rng([seed, 1, block])
        source = depths[sources[block % len(sources)]]
        rows = rng.integers(len(source.training), size=LESSON_BLOCK)
        seen = source.observe(
            rows, rng, degraded=DEGRADED_SHARE, jitter=rng.random(len(rows), np.float32)
        )
        seen.flux[:] *= rng.lognormal(0, 0.05, (len(rows), 1)) * rng.lognormal(
            0, 0.005, seen.flux.shape
        )
        seen.flux_error[:] *= rng.lognormal(0, 0.07, seen.flux.shape)
        batch, pdfs = teacher(seen)
        order = np.arange(QUANTILES).reshape(DRAWS, -1).T.ravel()
        classes = [pdfs[name] for name in CLASS_COLUMNS if name in pdfs.columns]
        return _Lessons(
            padded(batch.inputs)[: len(rows)],
            pdfs.shapes.quantile((order + rng.random((len(rows), 1))) / QUANTILES),
            DistilledNetwork.free_outputs(pdfs, *scaling),
            np.reshape(classes, (len(classes), len(rows))).T.cumsum(axis=1),
        )

    parts = tracked("Preparing lessons", blocks, ordered_map(teach, range(blocks)), lambda _: 1)
    return _Lessons(*map(np.concatenate, zip(*parts, strict=True)))


def _distances(theirs: PDFs, ours: PDFs, batch: Batch) -> dict[str, float]:
    """How far a copy's answers, `ours`, are from its teacher's on the same galaxies.

    `divergence` is Kullback and Leibler's, the mean of ln(p_teacher / p_copy) over draws from the
    teacher's PDFs, in nats. `zbest` is the 68th percentile of the change in that over 1 + z, and
    `zspread` the median relative change. `mass_below_zero` is the copy's mean probability of z < 0.
    """
    levels = (np.arange(QUANTILES) + np.random.default_rng(0).random((len(batch), 1))) / QUANTILES
    draws = theirs.shapes.quantile(levels)
    ratio = (theirs.shapes.pdf(draws) + 1e-4) / (ours.shapes.pdf(draws) + 1e-4)
    miss = batch.quantity.scaled_error(ours["zbest"], theirs["zbest"])
    spread = np.abs(ours["zspread"] - theirs["zspread"]) / (theirs["zspread"] + 1e-3)
    return {
        "divergence": float(np.log(ratio).mean()),
        "zbest": float(np.quantile(np.abs(miss), 0.6827)),
        "zspread": float(np.median(np.nan_to_num(spread))),
        "mass_below_zero": float(ours.shapes.cdf(0.0).mean()),
        "rows": len(batch),
    }
