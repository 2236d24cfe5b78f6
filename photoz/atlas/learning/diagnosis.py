"""Why a catalogue does not fit: swapped bands, Vega magnitudes, a wrong unit or wrong filters.

Each possible cause is undone in turn, a small sample is calibrated again, and the cause that
raises the likelihood most is reported, if it does so by more than any real survey's quirks would.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from photoz.atlas.learning.samples import Sample
from photoz.atlas.learning.selfcal import trusted
from photoz.atlas.learning.terms import Survey, mean_score
from photoz.atlas.population import Atlas
from photoz.atlas.view import View, see, unusable
from photoz.catalog.catalog import PER_MAGNITUDE, ZERO_POINT
from photoz.core.threads import ordered_map
from photoz.filters.curves import Filter
from photoz.filters.instruments import first_filter, known_instruments, split_band

ROWS = 200
FEWEST = 20  # rows, under which nothing is diagnosed
SUSPECTS = 5  # the worst bands, among which swaps are tried
LARGE_OFFSET = 0.7  # magnitudes; apertures alone have given 0.5
LARGE_FLOOR = 0.4
LARGE_GREY = 2.4
WORTH = 0.25  # the gain in ln(likelihood) a row that a mend must bring, in up to 8 bands


@dataclass(frozen=True)
class Finding:
    """A likely cause of a misfit.

    Attributes:
        cause: "swapped", "filters", "vega", "unit" (of all the bands), "offset" (a band's unit,
            zero point or filter) or "scatter" (a band that follows no spectrum).
        bands: The bands that it concerns.
        magnitudes: For each of them, what to add to mend it; empty if that would not.
        message: A sentence or two for the user, with the mend.
    """

    cause: str
    bands: tuple[str, ...]
    magnitudes: tuple[float, ...]
    message: str


_Mend = tuple[Finding, Sample]  # a cause, and the sample with it undone


class _Fit(NamedTuple):
    """A calibration, and the mean objective of a row under it."""

    value: float
    view: View


def diagnose(atlas: Atlas, sample: Sample) -> list[Finding]:
    """The likely causes, if a sample's photometry cannot be of real objects in its filters.

    Redshifts are used if the sample has them. Faults that `calibrate` absorbs, such as offsets of
    a few tenths of a magnitude or another camera's similar filters, are not reported.

    Args:
        atlas: Usually `shipped_atlas()`.
        sample: Of any size; 200 rows of it are used.

    Returns:
        Nothing if the sample fits, or has under 20 rows.

    Raises:
        InputError: If no row is measured in two bands that the atlas can use.
    """
    view = see(atlas, sample.filters)
    sample = sample.usable(view.bands).thinned(ROWS)
    if len(sample.flux) < FEWEST:
        return []
    measured = view.bands[(sample.flux[:, view.bands] > 0).sum(axis=0) >= FEWEST // 2]
    if len(measured) < 2:
        return []
    sample = replace(
        sample,
        filters=[sample.filters[n] for n in measured],
        flux=sample.flux[:, measured],
        error=sample.error[:, measured],
    )
    findings: list[Finding] = []
    worth = max(WORTH, WORTH * len(measured) / 8) + 10 / len(sample.flux)
    with threadpool_limits(1):
        fit = _fit(atlas, sample)
        while len(findings) < 2:
            grey = np.full(len(measured), np.median(fit.view.offsets))
            mends = _likeliest(atlas, _swaps(sample, fit.view), grey)
            mends += _likeliest(atlas, _cameras(sample), grey)
            fits = list(ordered_map(lambda mend: _fit(atlas, mend[1]), mends))
            # Another camera's curves can mimic a catalogue's quirks, so they have more to prove.
            gains = [
                each.value - fit.value - worth * (3 if finding.cause == "filters" else 1)
                for (finding, _), each in zip(mends, fits, strict=True)
            ]
            best = int(np.argmax(gains))
            if gains[best] < 0:
                break
            (finding, sample), fit = mends[best], fits[best]
            findings.append(finding)
    return findings + list(_read(sample.filters, fit.view))


def _fit(atlas: Atlas, sample: Sample) -> _Fit:
    """Calibrate a small sample, with wide room for its offsets.

    Newton's steps do not cross whole magnitudes, so the likely large offsets are tried first.
    """
    view, zero = see(atlas, sample.filters), np.zeros(len(sample.filters))

    def leap(offsets: np.ndarray, jumps: Iterable[np.ndarray]) -> np.ndarray:
        starts = [offsets, *(offsets + jump for jump in jumps)]
        values = [_rough(view, sample, each) - WORTH * (each is not offsets) for each in starts]
        return starts[int(np.argmax(values))]

    def settled(offsets: np.ndarray) -> _Fit:
        survey = Survey(atlas, replace(_shifted(sample, offsets), offset_error=0.1, grey_error=0.5))
        survey.plain = replace(survey.plain, floors=2.5 * view.floors)
        found, value = survey.settle(trusted(survey), ROWS, steps=12)
        return _Fit(value, replace(found, offsets=found.offsets + offsets))

    def mended(offsets: np.ndarray) -> np.ndarray:
        for _ in range(4):
            offsets, before = leap(offsets, _jumps(sample, offsets)), offsets
            if offsets is before:
                break
        return offsets

    offsets = mended(zero)
    fit, magnitudes = settled(offsets), _magnitudes(sample)
    moved = leap(
        offsets,
        (
            start + usual - np.median(magnitudes + start) - offsets
            for start in (zero, offsets)
            for usual in (17, 20, 23, 26)
        ),
    )
    # Quasars look like far fainter galaxies until the classes' shares have been fitted.
    if moved is not offsets and (other := settled(mended(moved))).value > fit.value + WORTH:
        return other
    return fit


def _shifted(sample: Sample, offsets: np.ndarray) -> Sample:
    """A sample with some magnitudes added to each band."""
    factors = np.exp(-PER_MAGNITUDE * offsets)
    return replace(sample, flux=sample.flux * factors, error=sample.error * factors)


def _rough(view: View, sample: Sample, offsets: np.ndarray) -> float:
    """The objective of a few rows with given offsets, wide floors and nothing fitted."""
    view = replace(view, floors=np.full(len(offsets), 0.1))
    return mean_score(view, _shifted(sample.thinned(ROWS // 4), offsets))[0]


def _likeliest(atlas: Atlas, mends: Iterable[_Mend], offsets: np.ndarray) -> list[_Mend]:
    """The two mends that look best at a glance."""
    return sorted(mends, key=lambda m: -_rough(see(atlas, m[1].filters), m[1], offsets))[:2]


def _magnitudes(sample: Sample) -> np.ndarray:
    """Each band's median magnitude."""
    return (
        ZERO_POINT - np.log([np.median(band[band > 0]) for band in sample.flux.T]) / PER_MAGNITUDE
    )


def _instruments(filters: Sequence[Filter]) -> list[np.ndarray]:
    """For each instrument, which of the bands are its."""
    names = [each.instrument for each in filters]
    return [np.array([each == name for each in names]) for name in dict.fromkeys(names)]


def _vega_offsets(filters: Sequence[Filter]) -> list[np.ndarray]:
    """The offsets if all bands, one instrument's, or one band were in Vega magnitudes."""
    vega = np.array([each.vega or 0.0 for each in filters])
    groups = [np.ones(len(vega), bool), *_instruments(filters), *np.eye(len(vega), dtype=bool)]
    return [vega * group for group in groups if (vega * group).max() > LARGE_OFFSET]


def _jumps(sample: Sample, offsets: np.ndarray) -> Iterator[np.ndarray]:
    """Large changes to the offsets that the usual mistakes would call for."""
    yield from _vega_offsets(sample.filters)
    magnitudes = _magnitudes(sample) + offsets
    # A band or an instrument that stands out from its neighbours in wavelength.
    places = np.log([each.wavelength or 1 for each in sample.filters])
    order = places.argsort()
    for group in [*_instruments(sample.filters), *np.eye(len(offsets), dtype=bool)]:
        if len(others := order[~group[order]]):
            steps = np.interp(places[group], places[others], magnitudes[others]) - magnitudes[group]
            if abs(step := np.median(steps)) > LARGE_OFFSET:
                yield step * group


def _swaps(sample: Sample, view: View) -> Iterator[_Mend]:
    """The sample with each pair of its worst bands exchanged."""
    badness = np.hypot(view.offsets - np.median(view.offsets), 2 * view.floors)
    for one, other in combinations(sorted(np.argsort(-badness)[:SUSPECTS]), 2):
        order = np.arange(len(badness))
        order[[one, other]] = other, one
        bands = sample.filters[one].band, sample.filters[other].band
        message = (
            "Bands {} and {} seem to be swapped: the colours fit far better the other way round. "
            "Check the columns' names, and the order of --bands."
        ).format(*bands)
        swapped = replace(sample, flux=sample.flux[:, order], error=sample.error[:, order])
        yield Finding("swapped", bands, (), message), swapped


def _cameras(sample: Sample) -> Iterator[_Mend]:
    """The sample with one instrument's filters replaced by another's of the same names."""
    for group in _instruments(sample.filters):
        bands = tuple(each.band for each in compress(sample.filters, group))
        for other in known_instruments().values():
            found = {band: first_filter(band, split_band(band)[1], [other]) for band in bands}
            filters = [found.get(each.band) or each for each in sample.filters]
            if all(found.values()) and filters != list(sample.filters) and not unusable(filters):
                message = (
                    f"Bands {', '.join(bands)} seem to have the wrong filters: they fit far better "
                    f"as those of {other.name}. Check --filters."
                )
                yield Finding("filters", bands, (), message), replace(sample, filters=filters)


def _read(filters: Sequence[Filter], view: View) -> Iterator[Finding]:
    """The findings that a calibration's offsets and floors amount to."""
    names, offsets = np.array([each.band for each in filters]), view.offsets

    def finding(cause: str, shifts: np.ndarray, problem: str, check: str) -> Finding:
        shifted = dict(
            zip(names[shifts != 0].tolist(), shifts[shifts != 0].round(2).tolist(), strict=True)
        )
        mend = ",".join(f"{band}={shift:g}" for band, shift in shifted.items())
        message = f"{problem}. {check}, or give --offsets {mend}."
        return Finding(cause, tuple(shifted), tuple(shifted.values()), message)

    vega = min(_vega_offsets(filters), key=lambda each: np.std(offsets - each), default=None)
    if vega is not None and np.std(offsets - vega) < 0.5 * np.std(offsets):
        problem = f"The magnitudes in {', '.join(names[vega != 0])} seem to be Vega, not AB"
        yield finding("vega", vega, problem, "Convert them")
        offsets = offsets - vega

    # The bands that are right are taken to be the largest group that agrees, and the nearest to 0.
    agreeing = np.abs(offsets - offsets[:, None]) < LARGE_OFFSET
    grey = np.median(offsets[agreeing[np.argmax(agreeing.sum(axis=1) - np.abs(offsets) / 100)]])
    if abs(grey) > LARGE_GREY:
        problem = f"All the bands seem {_too(grey)}, which suggests a wrong unit of flux"
        yield Finding(
            "unit",
            tuple(names.tolist()),
            (round(float(grey), 1),) * len(names),
            f"{problem}. Check --zero-point: it is 31.4 for nJy, 23.9 for µJy, 22.5 for "
            "nanomaggies and 8.9 for Jy. If that is right, check --filters.",
        )
    for n, name in enumerate(names.tolist()):
        if abs(offsets[n] - grey) > LARGE_OFFSET:
            problem = f"Band {name} seems {_too(offsets[n] - grey)} beside the others"
            shifts = (offsets - grey) * (names == name)
            yield finding("offset", shifts, problem, "Check its unit, zero point and filter")
        elif view.floors[n] > LARGE_FLOOR:
            message = (
                f"Band {name} scatters by {view.floors[n]:.1f} magnitudes about the spectra that "
                "fit the others. Check its filter and its column, or leave it out with --bands."
            )
            yield Finding("scatter", (name,), (), message)


def _too(offset: float) -> str:
    return f"about {abs(offset):.1f} magnitudes too {'bright' if offset > 0 else 'faint'}"


def rank_filters(
    atlas: Atlas,
    spectra: Sample,
    candidates: Sequence[Sequence[Filter]],
) -> list[tuple[int, float]]:
    """Order some guesses at a sample's filters by how well the atlas then fits it.

    All are judged in the bands that all of them can use, each with its own offsets. To learn
    whether the best fits at all, `diagnose` it.

    Args:
        atlas: Usually `shipped_atlas()`.
        spectra: The sample; its own filters are ignored. With no redshifts, little can be told.
        candidates: For each guess, a filter for each of the sample's bands.

    Returns:
        Each candidate's index, and by how much its ln(likelihood) a row is below the best's; the
        best first.

    Raises:
        InputError: If the candidates have under two usable bands in common.
    """
    lacking = {band for each in candidates for band in unusable(each)}

    def value(filters: Sequence[Filter]) -> float:
        common = [Filter(each.band) if each.band in lacking else each for each in filters]
        survey = Survey(atlas, replace(spectra, filters=common))
        return survey.settle(trusted(survey), 5 * ROWS)[1]

    with threadpool_limits(1):
        values = np.array(list(ordered_map(value, candidates)))
    return [(int(n), float(values.max() - values[n])) for n in np.argsort(-values, kind="stable")]
