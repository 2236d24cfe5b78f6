"""Samples that are drawn from the atlas, so that the truth of every object is known."""

import numpy as np

from photoz.atlas.learning.samples import Sample
from photoz.atlas.mocks import Simulator
from photoz.atlas.passbands import named_filters
from photoz.atlas.population import GALAXY, shipped_atlas
from photoz.atlas.view import see

DES = named_filters("decam", "grizy")
WIDE = named_filters("sdss,2mass")
TWO = named_filters("decam", "gi")
SIXTY = named_filters("suprimecam,jwst,galex,irac,euclid,decam,wise")[:60]


def to_flux(magnitudes):
    return 10 ** (0.4 * (31.4 - np.asarray(magnitudes, float)))


def observed(filters, count, *, limits=(20, 23), depth=24, offsets=0, kind=GALAXY, seed=0):
    """A sample with its redshifts, whose magnitudes need `offsets` added to be the atlas's."""
    rng, simulator = (
        np.random.default_rng(seed),
        Simulator(see(shipped_atlas(), filters), kind=kind),
    )
    mock = simulator.draw(simulator.magnitudes(count, *limits, rng), rng)
    error = np.full(mock.flux.shape, to_flux(depth) / 10)
    gain = 10 ** (0.4 * np.asarray(offsets))
    photometry = rng.normal(mock.flux, error) * gain, error * gain
    photometry = (each.astype(np.float32) for each in photometry)
    return Sample(filters, *photometry, mock.redshift, classes=np.full(count, kind))
