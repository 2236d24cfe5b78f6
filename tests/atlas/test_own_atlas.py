"""The atlas's file, and fitting one."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import photoz
from photoz import InputError
from photoz.atlas import population
from photoz.atlas.learning.guess import first_guess
from photoz.atlas.learning.samples import Sample
from photoz.atlas.population import load_atlas, shipped_atlas
from photoz.atlas.posterior import posterior
from photoz.atlas.view import see

SHIPPED = Path(population.__file__).with_name("atlas.npz")


def test_the_shipped_file_is_small_and_thanks_each_catalogue_of_its_recipe():
    sources = runpy.run_path(Path(__file__).parents[2] / "tools/fit_atlas.py")["SOURCES"]
    assert shipped_atlas().credits == tuple(each.credit for each in sources.values())
    assert SHIPPED.stat().st_size < 2_000_000


def test_a_catalogues_classes_become_the_atlass():
    table = {"mag_g": np.full(5, 21.0), "mag_r": np.full(5, 20.0)}
    table |= {
        "type": np.array(["star", "qso", "galaxy", "", ""]),
        "redshift": np.r_[0, 2, 1, 0, 1.0],
    }
    names = np.array(population.CLASSES)[
        Sample.of(photoz.read_catalog(table, class_="type")).classes
    ]
    assert names.tolist() == ["star", "quasar", "galaxy", "star", "galaxy"]


def test_a_fit_learns_from_a_first_guess_and_its_file_keeps_it(simulated, tmp_path):
    fitted = photoz.fit_atlas(
        simulated.train, filters="decam", start="guess", steps=25, credit="Me", allow="misfit"
    )
    fitted.save(tmp_path / "mine.npz")
    loaded, others = (
        load_atlas(tmp_path / "mine.npz"),
        photoz.read_catalog(simulated.target, filters="decam"),
    )
    np.testing.assert_equal(loaded.arrays(), fitted.population.arrays())
    assert loaded.credits == ("Me",)

    def scatter(atlas):
        found = posterior(see(atlas, others.filters), others.flux, others.flux_error)
        return np.median(np.abs(found.redshifts[found.galaxy.argmax(axis=1)] - others.redshift))

    assert scatter(loaded) < 0.7 * scatter(first_guess())


def test_a_fit_does_not_depend_on_the_threads(simulated):
    options = {"filters": "decam", "steps": 3, "allow": "misfit"}
    first, second = (photoz.fit_atlas(*simulated, threads=n, **options).population for n in (1, 2))
    np.testing.assert_equal(first.arrays(), second.arrays())
    assert not np.array_equal(first.spectra, shipped_atlas().spectra)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filters": None}, "does not know the filters"),
        ({"redshift": "none"}, "no redshifts"),
        ({"offsets": "g=3"}, "Band g seems about 3"),
        ({"start": "absent.npz"}, "does not exist"),
        ({"steps": 0}, "steps"),
    ],
)
def test_what_would_spoil_a_fit_is_refused(simulated, options, message):
    with pytest.raises(InputError, match=message):
        photoz.fit_atlas(simulated.train, **{"filters": "decam"} | options)


def test_only_an_atlas_is_replaced(tmp_path):
    np.savez(tmp_path / "mine.npz", spectra=np.ones(3))
    with pytest.raises(InputError, match="not an atlas"):
        shipped_atlas().save(tmp_path / "mine.npz")
    with pytest.raises(InputError, match="not an atlas"):
        load_atlas(tmp_path / "mine.npz")
    with pytest.raises(InputError, match="also an input"):
        shipped_atlas().save(tmp_path / "mine.npz", overwrite=True, inputs=[tmp_path / "mine.npz"])
    shipped_atlas().save(tmp_path / "mine.npz", overwrite=True)
    first_guess().save(tmp_path / "mine.npz")
    assert load_atlas(tmp_path / "mine.npz").credits == ()


def test_a_damaged_atlas_is_refused(tmp_path):
    whole, path = SHIPPED.read_bytes(), tmp_path / "atlas.npz"
    for content in (whole[:300_000], whole[:9000] + bytes(50) + whole[9050:]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="cannot be read as an atlas"):
            load_atlas(path)
    for knee in (shipped_atlas().knee[:5], shipped_atlas().knee * np.nan):
        replace(shipped_atlas(), knee=knee).save(path)
        with pytest.raises(InputError, match="knee is malformed"):
            load_atlas(path)
