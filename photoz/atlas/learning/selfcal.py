"""Bringing the atlas to one survey: from its photometry alone, or with spectra too."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from photoz.atlas.learning.fitting import ascend
from photoz.atlas.learning.samples import ENOUGH, Sample
from photoz.atlas.learning.terms import Survey, mean_score
from photoz.atlas.population import GALAXY_TYPES, STAR, STAR_NODE, Atlas
from photoz.atlas.view import View
from photoz.core.errors import InputError
from photoz.core.statistics import mean

ROWS = 2000  # that the terms are found from
# However large a sample is, it counts as at most this many rows: beyond them, the atlas's own
# faults matter more than the noise.
MOST_PHOTOMETRY, MOST_SPECTRA = 800, 3000
STRANGE = 0.3  # the strangeness that halves what a target's photometry counts for
# How far the types may move at a freedom of 1, against the widths of `fit_population`'s prior.
MOVES = {"spectra": 0.15, "evolution": 0.6, "modes": 0.3, "scatter": 0.3}
TRIAL_FREEDOM, LEAST_FREEDOM, MOST_FREEDOM = 0.7, 0.4, 2.0
FREEDOM_PER_GAIN = 16
# Any sample may hold the first share of stars. In a small share, the second is what remains at
# fainter magnitudes. A sample with the third was not chosen to be galaxies, so any trend may hold.
FEWEST_STARS, FALL, UNCLEANED = 0.002, 0.3, 0.1


@dataclass(frozen=True, eq=False)
class Calibration:
    """The atlas as it was brought to a survey.

    Attributes:
        view: For the target. It alone is needed to predict.
        atlas: The atlas that the view is of, for `best_spectra` and `rest_magnitudes`.
        spectra_view: For the spectra, if there were any: with their filters, offsets and selection
            in redshift, and no stars or quasars unless they had some.
        strangeness: What the change of prior gained, in ln(likelihood) a row. Samples limited only
            in magnitude give under 0.3, and those cut in colour about 1.
        freedom: How far the types were let move: 0 if they suit the photometry as they are, 0.4
            at least with spectra, and up to 2 for a population that lies off the atlas.
    """

    view: View
    atlas: Atlas
    spectra_view: View | None
    strangeness: float
    freedom: float


def calibrate(atlas: Atlas, target: Sample, spectra: Sample | None = None) -> Calibration:
    """Fit the atlas to a survey. The same input gives the same result, on any threads.

    The target's photometry gives its offsets, error floors and scales, a change of prior and the
    classes' shares. If rows that were held out then prove that the types themselves should move,
    they do. Spectra tune the types too, and start the target's terms.

    Args:
        atlas: Usually `shipped_atlas()`.
        target: A fair sample of the survey; 20,000 rows are plenty. Its redshifts are never read.
            With no other target, give the spectra here too.
        spectra: Objects with redshifts, in the target's filters or in others.

    Raises:
        InputError: If a sample has no rows that are measured in two bands that the atlas can use,
            or the spectra have no redshifts.
    """
    if spectra is not None and spectra.redshift is None:
        raise InputError("The spectra that the atlas is tuned to need redshifts.")
    with threadpool_limits(1):
        survey = Survey(atlas, replace(target, redshift=None))
        known = None if spectra is None else Survey(atlas, spectra)
        if known:
            known.settle(trusted(known), ROWS // 2)
            survey.follow(known)
        view, strangeness = settle_photometry(survey)

        surveys = [survey, known] if known else [survey]
        freedom = min(FREEDOM_PER_GAIN * _held_out_gain(atlas, surveys), MOST_FREEDOM)
        if freedom < LEAST_FREEDOM:
            freedom = LEAST_FREEDOM if known else 0.0
        spectra_view = None
        if freedom:
            atlas = _move_types(atlas, surveys, freedom, 70)
            if known:
                spectra_view = known.settle(trusted(known), ROWS // 2)[0]
                survey.follow(known)
            view = survey.settle(trusted(survey, strangeness), ROWS)[0]
        view = _without_faint_impostors(view, survey.sample.thinned(2 * ROWS))
    return Calibration(view, atlas, spectra_view, strangeness, freedom)


def _without_faint_impostors(view: View, sample: Sample) -> View:
    """A view with fewer stars, if a sample has far more faint ones than its bright ones imply.

    Stars' counts rise more slowly than galaxies'. So if the brightest quarter, where colours tell
    them best, has almost none, those of the rest are galaxies that the atlas fits badly. The stars'
    prior is then lowered until the rest has FEWEST_STARS + b (FALL + b / UNCLEANED), for a share b
    in that quarter. A share above UNCLEANED is too many to be impostors, and stands.
    """
    if len(sample.flux) < ENOUGH:
        return view
    weights, brightness = sample.row_weights(), view.prepare(sample.flux, sample.error).brightness
    bright, faint = np.split(np.argsort(-brightness), [len(weights) // 4])
    classes = mean_score(view, sample)[1].classes
    share = mean(classes[bright, STAR], weights[bright])
    allowed = FEWEST_STARS + share * (FALL + share / UNCLEANED)
    if not allowed < mean(classes[faint, STAR], weights[faint]) < UNCLEANED:
        return view
    for change in np.arange(0, -5, -0.1):
        lowered = classes * np.exp(change * (np.arange(classes.shape[1]) == STAR))
        lowered /= lowered.sum(axis=1, keepdims=True)
        if mean(lowered[faint, STAR], weights[faint]) <= allowed:
            break
    prior = view.change.copy()
    prior[0, STAR_NODE] += change
    return replace(view, change=prior, class_shares=np.average(lowered, axis=0, weights=weights))


def trusted(survey: Survey, strangeness: float = 0.0) -> float:
    """The number of rows that a survey counts as."""
    most = MOST_PHOTOMETRY if survey.sample.redshift is None else MOST_SPECTRA
    return 1 / (1 / survey.size + (1 + (strangeness / STRANGE) ** 2) / most)


def settle_photometry(survey: Survey) -> tuple[View, float]:
    """The view that a survey's photometry gives, and the survey's strangeness.

    Cuts in colour leave a distribution that no change of prior can match, and the offsets would be
    bent to make up for it. So the more the prior had to change, the less the rows count for.
    """
    view = survey.settle(trusted(survey), ROWS)[0]
    galaxies = np.s_[:, :STAR_NODE, :GALAXY_TYPES]
    change = view.change.copy()
    change[galaxies] = 0
    sample = survey.sample.thinned(ROWS)
    changed, usual = (mean_score(x, sample)[0] for x in (view, replace(view, change=change)))
    strangeness = max(0.0, changed - usual)
    return survey.settle(trusted(survey, strangeness), ROWS)[0], strangeness


def _move_types(atlas: Atlas, surveys: list[Survey], freedom: float, steps: int) -> Atlas:
    """The atlas with its types fitted to a target and any spectra, which count for more."""
    counts = np.array([trusted(each) for each in surveys])
    counts[0] /= len(surveys)
    moves = {name: freedom * width for name, width in MOVES.items()}
    return ascend(atlas, surveys, moves, trusted=counts, steps=steps, rate=0.15)


def _held_out_gain(atlas: Atlas, surveys: list[Survey]) -> float:
    """What a brief move of the types gains on a third of the rows, for each row and colour."""
    surveys = [each for each in surveys if each.size >= ENOUGH]
    if not surveys:
        return 0.0
    thirds = [np.arange(len(each.sample.flux)) % 3 for each in surveys]
    parts = [each.part(third > 0) for each, third in zip(surveys, thirds, strict=True)]
    _move_types(atlas, parts, TRIAL_FREEDOM, 25)
    gains, weights = [], []
    for whole, part, third in zip(surveys, parts, thirds, strict=True):
        held = whole.sample.take(third == 0).thinned(ROWS // 2)
        before, after = (mean_score(each.view(), held)[0] for each in (whole, part))
        gains.append((after - before) / (len(whole.plain.bands) - 1))
        weights.append(np.sqrt(len(held.flux)))
    return float(np.average(gains, weights=weights))


def _alike(*samples: Sample) -> tuple[list[Sample], bool]:
    """Samples without redshifts, weighted to the brightnesses they share; and are there any?"""
    samples = tuple(replace(each, redshift=None).thinned(10 * ROWS) for each in samples)
    band = np.argmax(
        np.min(
            [np.mean(each.flux > 5 * np.nan_to_num(each.error), axis=0) for each in samples], axis=0
        )
    )
    bins = [
        (3 * np.log(np.nan_to_num(each.flux[:, band]).clip(1, 1e12))).astype(int)
        for each in samples
    ]
    counts = [
        np.bincount(at, each.row_weights(), 100) for at, each in zip(bins, samples, strict=True)
    ]
    counts = [each / each.sum() for each in counts]
    shared = np.min(counts, axis=0)
    if shared.sum() < 0.1:
        return list(samples), False
    return [
        replace(each, weights=each.row_weights() * shared[at] / own[at].clip(1e-30))
        for each, at, own in zip(samples, bins, counts, strict=True)
    ], True


def offsets_between(atlas: Atlas, first: Sample, second: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The magnitudes to add to one catalogue to put its colours on another's zero points.

    Each is calibrated on its own photometry, with its own prior, and the offsets are subtracted.
    A shift that all bands share hardly shows in colours, so the median offset is set to 0.

    Args:
        atlas: Usually `shipped_atlas()`.
        first: The catalogue whose zero points are kept. Its redshifts are not used.
        second: The catalogue to be moved, with the same filters in the same order.

    Returns:
        The offsets, and their covariance in mag², for every column; NaN for bands that the atlas
        cannot use. The errors grow with the difference between the two populations.

    Raises:
        InputError: If the filters differ, or a sample has no usable rows.
    """
    if list(first.filters) != list(second.filters):
        raise InputError("Offsets between two catalogues need the same filters, in the same order.")
    pair, matched = _alike(first, second)
    with threadpool_limits(1):
        (one, strange), (other, stranger) = (
            settle_photometry(Survey(atlas, each)) for each in pair
        )
    centring = np.eye(len(one.bands)) - 1 / len(one.bands)
    covariance = centring @ (one.offset_covariance + other.offset_covariance) @ centring
    # The atlas's own faults cancel only as far as the two populations are the same.
    covariance *= 1 + abs(strange - stranger) if matched else 16
    difference = other.offsets - one.offsets
    offsets, whole = np.full(len(first.filters), np.nan), np.full((len(first.filters),) * 2, np.nan)
    offsets[one.bands] = difference - np.median(difference)
    whole[np.ix_(one.bands, one.bands)] = covariance
    return offsets, whole
