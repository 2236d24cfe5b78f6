"""One catalogue's terms, and the search for them."""

from copy import copy
from dataclasses import replace

import numpy as np

from photoz.atlas.learning.objective import Score, adjusted, galaxy_terms, labels, leeway, score
from photoz.atlas.learning.samples import Sample, sized_up
from photoz.atlas.population import CLASS_OF_TYPE, Atlas, by_cell
from photoz.atlas.projection import Gradients, project, responses
from photoz.atlas.view import PER_BAND, View, see
from photoz.core.statistics import effective_size
from photoz.core.threads import ordered_map

TAILS = 4  # the degrees of freedom of the offsets' prior, a Student t
MOST_ROWS = 100_000
BATCH = 256
BANDS_AT_ONCE = 14  # in one batch of a fit, whose cost is mostly in making their tables
BLOCK = 500  # rows that a thread scores at a time


class Survey:
    """A sample, with the terms by which it differs from an atlas (see `objective`).

    The terms are `leeway @ state`, where each entry of `state` has a prior of unit width. They
    move by Newton steps, with the covariance of the rows' gradients as the curvature.

    Attributes:
        sample: The rows that are of use.
        size: Their effective number, given their weights.
        plain: The view before any terms.
        state: What the terms are made from.
    """

    def __init__(self, atlas: Atlas, sample: Sample) -> None:
        view = see(atlas, sample.filters)
        sample = sample.usable(view.bands).thinned(MOST_ROWS)
        self.plain = sized_up(view, sample)
        selection = 0.6 if sample.redshift is None else 1.5
        if sample.redshift is not None:
            self.plain.change[0] -= 40 * by_cell(~np.isin(CLASS_OF_TYPE, sample.row_classes()))
        selection = selection if sample.selection is None else sample.selection
        matrix = leeway(len(view.bands), sample.offset_error, sample.grey_error, selection)
        self._shared = np.zeros(len(matrix))  # these terms, and the last column, are for `follow`
        self.leeway = np.c_[matrix, self._shared]
        self.state = np.zeros(self.leeway.shape[1])
        self._response = responses([sample.filters[n] for n in view.bands])
        self._hold(sample)

    def terms(self) -> np.ndarray:
        """The present terms."""
        return self.leeway @ self.state + 0.5 * self._shared

    def view(self) -> View:
        """The view with the present terms."""
        return adjusted(self.plain, self.terms())

    def look_through(self, atlas: Atlas) -> None:
        """Keep the terms, but take another atlas."""
        table, prior, _ = project(atlas, self._response)
        self.plain = replace(self.plain, table=table, prior=prior)

    def follow(self, other: "Survey") -> None:
        """Start again from what spectra taught another survey, before any terms of one's own.

        Offsets and floors carry over in the filters that the two share. The other's change of
        prior may be the population's or only its selection's, so the photometry is left to say
        how much of it holds here: half, give or take 0.4.
        """
        theirs, count = other.view(), len(self.plain.bands)
        curves = [replace(other.sample.filters[n], band="") for n in theirs.bands]
        offsets, floors = self.plain.offsets.copy(), self.plain.floors.copy()
        for place, n in enumerate(self.plain.bands):
            if (curve := replace(self.sample.filters[n], band="")) in curves:
                offsets[place] = theirs.offsets[curves.index(curve)]
                floors[place] = theirs.floors[curves.index(curve)]
        self._shared = galaxy_terms(
            other.terms(), len(theirs.bands), count, self.plain.pivot - theirs.pivot
        )
        self.plain = replace(self.plain, offsets=offsets, floors=floors)
        self.leeway[:, -1] = 0.4 * self._shared
        self.state = np.zeros_like(self.state)

    def part(self, rows: np.ndarray) -> "Survey":
        """A copy with the same terms, that sees only some of the rows."""
        other = copy(self)
        other._hold(self.sample.take(rows))
        return other

    def _hold(self, sample: Sample) -> None:
        """Take a sample as one's own, and forget the curvature that earlier batches gave."""
        weights = _shares(sample)
        self.sample, self.size = sample, effective_size(weights)
        self._cumulative = np.cumsum(weights)
        self._information = np.zeros((len(self.state),) * 2)  # for one row
        self._batches = 0

    def _newton(
        self, gradient: np.ndarray, information: np.ndarray
    ) -> tuple[np.ndarray, float, np.ndarray]:
        """The step for a log likelihood with these derivatives; its gain; and the curvature."""
        precision = np.ones(len(self.state))
        offsets = slice(len(self.plain.bands) + 1)
        precision[offsets] = (TAILS + 1) / (TAILS + self.state[offsets] ** 2)
        gradient = gradient - precision * self.state
        curvature = information + np.diag(precision)
        step = np.linalg.solve(curvature, gradient)
        return step / max(1, np.abs(step).max() / 2), step @ gradient / 2, curvature

    def _penalty(self) -> float:
        """-ln of the terms' prior."""
        offsets, others = np.split(self.state**2, [len(self.plain.bands) + 1])
        return float((TAILS + 1) * np.log1p(offsets / TAILS).sum() + others.sum()) / 2

    def settle(self, trusted: float, rows: int, steps: int = 25) -> tuple[View, float]:
        """Find the best terms for the atlas as it is.

        Args:
            trusted: The number of rows that the whole sample is to count as, against the prior.
            rows: The most rows to use.
            steps: The most steps to take.

        Returns:
            The view, with its offsets' covariance and its classes' shares; and the mean
            objective of a row, less its share of the terms' penalty.
        """
        sample = self.sample.thinned(rows)
        value, found = self._try(sample, trusted)
        weights, length = _shares(sample), 1.0
        for _ in range(steps):
            scores = found.by_terms @ self.leeway
            mean = weights @ scores
            information = ((scores - mean).T * weights) @ (scores - mean)
            step, gain, curvature = self._newton(trusted * mean, trusted * information)
            if gain < 0.05 or length < 0.02:
                break
            start, self.state = self.state, self.state + length * step
            tried = self._try(sample, trusted)
            if tried[0] > value:
                (value, found), length = tried, min(1.0, 1.5 * length)
            else:
                self.state, length = start, length / 3
        offsets = self.leeway[: len(self.plain.bands)]
        covariance = offsets @ np.linalg.solve(curvature, offsets.T)
        view = replace(
            self.view(), offset_covariance=covariance, class_shares=weights @ found.classes
        )
        return view, value

    def _try(self, sample: Sample, trusted: float) -> tuple[float, Score]:
        """A row's mean objective at the present terms, less its share of their penalty."""
        value, found = mean_score(self.view(), sample)
        return value - self._penalty() / trusted, found

    def batch(
        self, atlas: Atlas, colours: float, rng: np.random.Generator
    ) -> tuple[Gradients, np.ndarray]:
        """For a random batch: the mean gradient in the atlas, and each row's in the state.

        Args:
            atlas: Where the gradient is taken.
            colours: The weight of the colours' likelihood, if the sample has redshifts.
            rng: Draws the rows and, of a survey with many bands, the bands.
        """
        view = self.view()
        count = len(view.bands)
        order = rng.random(count)
        order[view.reference] = -1
        shown = np.sort(order.argsort()[:BANDS_AT_ONCE])
        table, prior, pull_back = project(atlas, self._response[:, shown])
        view = replace(
            view,
            table=table,
            prior=prior,
            reference=int(np.searchsorted(shown, view.reference)),
            offset_covariance=view.offset_covariance[np.ix_(shown, shown)],
            **{name: getattr(view, name)[shown] for name in PER_BAND},
        )
        sample = self.sample.take(np.searchsorted(self._cumulative[:-1], rng.random(BATCH)))
        found = _score(view, sample, 1 / BATCH, colours, whole=True)
        terms = np.r_[(count * np.arange(3)[:, None] + shown).ravel(), 3 * count : len(self.leeway)]
        scores = BATCH * found.by_terms @ self.leeway[terms]
        return pull_back(found.by_table, found.by_prior), scores

    def nudge(self, scores: np.ndarray, trusted: float, share: float) -> None:
        """Take a share of the Newton step that a batch's gradients suggest."""
        self._batches += 1
        change = scores.T @ scores / len(scores) - self._information
        self._information += max(0.1, 1 / self._batches) * change
        step, _, _ = self._newton(trusted * scores.mean(axis=0), trusted * self._information)
        self.state = self.state + share * step


def mean_score(view: View, sample: Sample) -> tuple[float, Score]:
    """The weighted mean objective of a sample, and its rows' own unweighted scores."""
    blocks = np.array_split(np.arange(len(sample.flux)), -(-len(sample.flux) // BLOCK))
    parts = ordered_map(lambda rows: _score(view, sample.take(rows)), blocks)
    found = Score(*map(np.concatenate, zip(*parts, strict=True)))
    return float(_shares(sample) @ found.values), found


def _shares(sample: Sample) -> np.ndarray:
    """The rows' weights, with a sum of 1."""
    return sample.row_weights() / sample.row_weights().sum(dtype=float)


def _score(
    view: View, sample: Sample, weight: float = 1.0, colours: float = 1.0, whole: bool = False
) -> Score:
    """`score` of a sample's rows, which all have the same weight."""
    count, truth = len(sample.flux), None
    if sample.redshift is not None:
        widths = np.zeros(count) if sample.redshift_error is None else sample.redshift_error
        truth = labels(np.nan_to_num(sample.redshift).clip(0), sample.row_classes(), widths)
    rows = view.prepare(sample.flux, sample.error)
    return score(
        view, rows, np.full(count, weight), truth, 1.0 if truth is None else colours, whole
    )
