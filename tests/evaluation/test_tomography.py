from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure

import photoz
from photoz.core.errors import InputError

EDGES = [0.3, 0.6, 0.9, 1.2]


def in_bins(zbest, edges=EDGES):
    return [(zbest >= low) & (zbest < high) for low, high in pairwise(edges)]


def test_stacks_have_the_moments_of_their_weighted_and_cut_pdfs(known):
    pdfs, _ = known
    result = photoz.nz(pdfs, np.add(EDGES, 1e-4), weight="lensing", cut="p_outlier < 0.1")
    assert result.direct is None and result.best is result.stacked
    for index, rows in enumerate(in_bins(pdfs["zbest"], result.edges)):
        chosen = pdfs[rows & (pdfs["p_outlier"] < 0.1)]
        weights, means = chosen["lensing"], chosen["zmean"]
        mean = np.average(means, weights=weights)
        variance = np.average(chosen["zstd"] ** 2 + (means - mean) ** 2, weights=weights)
        noise = variance**0.5 * np.linalg.norm(weights) / weights.sum()
        assert result.counts[index] == len(chosen)
        assert result.weights[index] == pytest.approx(weights.sum())
        assert result.stacked.mean[index] == pytest.approx(mean, abs=1e-4)
        assert result.stacked.width[index] == pytest.approx(variance**0.5, abs=2e-4)
        assert result.budget["counting"][index] == pytest.approx(noise, rel=0.01)


def test_equal_bins_hold_every_galaxy_that_has_a_pdf(make_pdfs):
    pdfs, _ = make_pdfs(count=3003, form="mixture")
    pdfs.shapes.weights[:3] = pdfs.shapes.means[:3] = pdfs["zbest"][:3] = np.nan
    counts = photoz.nz(pdfs, bins=5).counts
    assert counts.sum() == 3000
    assert counts == pytest.approx([600] * 5, abs=1)
    weights = photoz.nz(pdfs, bins=3, weight="lensing").weights
    assert weights == pytest.approx([weights.mean()] * 3, abs=3)


def test_bins_may_be_on_any_column_or_be_the_users_own_numbers(make_pdfs):
    pdfs, _ = make_pdfs(count=3000, form="mixture")
    result = photoz.nz(pdfs, [0.5, 1, 2], bin_on="lensing")
    np.testing.assert_array_equal(result.counts, np.histogram(pdfs["lensing"], [0.5, 1, 2])[0])
    assert photoz.nz(pdfs, bin_on="lensing").counts.tolist() == [750] * 4
    pdfs["tomo"] = numbers = np.digitize(pdfs["lensing"], [0.5, 1]) - 1
    gaps = np.where(numbers < 0, np.nan, numbers + 1)
    for same in ("tomo", numbers, gaps, np.ma.masked_less(numbers, 0)):
        np.testing.assert_array_equal(
            photoz.nz(pdfs, bin_on=same).best.density, result.best.density
        )
    assert photoz.nz(pdfs, bin_on="tomo").table()["tomo"] == ["0", "1"]


def test_equal_bins_are_all_filled_where_many_galaxies_share_a_value(make_pdfs):
    pdfs, _ = make_pdfs(count=100, form="mixture")
    values = np.r_[np.zeros(97), 0.1, 0.2, 0.3]
    assert photoz.nz(pdfs, bin_on=values).counts.tolist() == [97, 1, 1, 1]
    assert photoz.nz(pdfs, bin_on=-values).counts.tolist() == [1, 1, 1, 97]


def test_the_truth_is_binned_as_the_pdfs_are_and_tests_them(make_pdfs):
    pdfs, truth = make_pdfs(form="mixture")
    some = {name: values[::-2] for name, values in truth.items()}
    result = photoz.nz(pdfs, EDGES, truth=some, weight="lensing")
    for index, rows in enumerate(in_bins(pdfs["zbest"][::-2])):
        true, weights = some["redshift"][rows], pdfs["lensing"][::-2][rows]
        mean = np.average(true, weights=weights)
        noise = np.linalg.norm(weights * (true - mean)) / weights.sum()
        assert result.details["true_count"][index] == rows.sum()
        assert result.true.mean[index] == pytest.approx(mean, abs=4e-4)
        assert result.true.mean_error[index] == pytest.approx(noise, rel=0.15)
    np.testing.assert_array_equal(
        result.best.density[:, :150], photoz.nz(pdfs, EDGES, weight="lensing").best.density[:, :150]
    )
    assert "true mean" in result.describe() and len(result.plot(Figure().add_subplot()).lines) == 6
    shifted = truth | {"redshift": truth["redshift"] + 0.1}
    for known, grade in ((None, "untested"), (some, "passed"), (shifted, "serious")):
        checks = photoz.nz(pdfs, EDGES, truth=known).checks
        assert [each.grade for each in checks if each.name == "nz_means"] == [grade]


def test_tiles_and_threads_change_nothing(make_pdfs, tmp_path):
    pdfs, _ = make_pdfs(count=20_000)
    pdfs[:7000].save(tmp_path / "a.hdf5")
    pdfs[7000:].save(tmp_path / "b.hdf5")
    whole, tiled = photoz.nz(pdfs, EDGES, threads=1), photoz.nz(tmp_path, EDGES, threads=3)
    np.testing.assert_array_equal(whole.stacked.realisations, tiled.stacked.realisations)


@pytest.fixture(scope="module")
def tomography(pdf_file):
    return photoz.nz(pdf_file, EDGES, cut="flags == 0 or 'é' == \"\\n\"")


def test_every_estimate_finds_the_true_means(tomography, pdfs, simulated):
    for index, rows in enumerate(in_bins(pdfs["zbest"])):
        true = simulated[1]["redshift"][rows & (pdfs["flags"] == 0)].mean()
        for each in tomography.estimates.values():
            assert abs(each.mean[index] - true) < 3 * each.mean_error[index] < 0.15
    assert list(tomography.estimates) == ["combined", "stacked", "direct"]
    ax = tomography.plot(Figure().add_subplot())
    assert len(ax.lines) == len(ax.collections) == 3


def test_bins_that_the_training_set_lacks_get_the_true_means_too(pdfs, simulated):
    target = simulated[1]
    colour = np.digitize(target["mag_r"] - target["mag_i"], [0.4, 0.7])
    for numbers in (colour, np.digitize(pdfs["zmean"], EDGES) % 4 - 1):
        result = photoz.nz(pdfs, bin_on=numbers, truth=target)
        errors = np.hypot(result.direct.mean_error, result.true.mean_error)
        assert (np.abs(result.direct.mean - result.true.mean) < 3 * errors).all()
        # A bin's width rests on its few galaxies beyond z = 2.
        assert result.direct.width == pytest.approx(result.true.width, rel=0.4)
        assert errors.max() < 0.05 and any(each.name == "bins" for each in result.checks)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": [0.5]}, "rising"),
        ({"edges": [0.9, 0.5]}, "rising"),
        ({"edges": [0, np.nan]}, "rising"),
        ({"edges": [0, 2, 3]}, "from 2.000 to 3.000"),
        ({"edges": EDGES, "bins": 2}, "not both"),
        ({"bins": 0}, "1 to 100"),
        ({"cut": "zbest > 9"}, "Too few"),
        ({"bin_on": "size"}, "no column 'size'"),
        ({"bin_on": "id"}, "too large to be bins"),
        ({"bin_on": np.arange(50) % 2 * 2}, "bin 2 is empty"),
        ({"bin_on": np.full(50, -1)}, "Too few"),
        ({"bin_on": np.ones(5)}, "50 rows"),
        ({"sample": "lens_1"}, "small letters"),
        ({"spectra_area": 3}, "none is at hand"),
        ({"truth_id": "id"}, "needs true redshifts"),
    ],
)
def test_bad_bins_are_refused(make_pdfs, options, message):
    with pytest.raises(InputError, match=message):
        photoz.nz(make_pdfs(count=50)[0], **options)
