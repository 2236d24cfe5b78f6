import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from photoz import InputError
from photoz.pdfs.pdfs import PDFs


@pytest.fixture
def some(examples, kind):
    return examples.pdfs(kind, 12, ra=np.arange(12.0))


@pytest.mark.parametrize("rows", [2, -1, slice(2, 9, 3), [5, 0, 5], [], np.arange(12) % 2 == 0])
def test_rows_are_selected_as_in_numpy(some, rows):
    assert_array_equal(some[rows]["id"], np.atleast_1d(some["id"][rows]))
    assert_array_equal(some[rows].pdf(0.5), np.atleast_1d(some.pdf(0.5)[rows]))


@pytest.mark.parametrize("rows", [12, -13, [0.5], np.ones(5, bool)])
def test_a_bad_selection_is_refused(some, rows):
    with pytest.raises(IndexError):
        some[rows]


def test_an_unknown_column_lists_the_known(some):
    with pytest.raises(InputError, match=r"no column 'zbset'.*zbest"):
        some["zbset"]


@pytest.mark.parametrize(
    "ids",
    [[2**60 + 1, -4, 2**60], np.array([2**64 - 1, 3, 2**64 - 2], "u8"), ["b", "é", "longer"]],
)
def test_lookup_is_exact_and_keeps_the_order_given(examples, ids):
    ids = np.array(ids)
    pdfs = examples.pdfs("mixture", 3, id=ids)
    examples.assert_same(pdfs.lookup(ids[[2, 1, 2]].tolist()), pdfs[[2, 1, 2]])
    examples.assert_same(pdfs.lookup(ids[2]), pdfs[2])
    examples.assert_same(pdfs.lookup(ids[:0]), pdfs[:0])


def test_lookup_refuses_missing_and_repeated_ids(examples):
    pdfs = examples.pdfs("mixture", 3, id=np.array([5, 6, 5]))
    with pytest.raises(InputError, match="id 7 is in 0 rows"):
        pdfs.lookup([6, 7])
    with pytest.raises(InputError, match="id 5 is in 2 rows"):
        pdfs.lookup(5)


def test_samples_follow_the_pdf_and_belong_to_the_galaxy(some):
    samples = some.sample(3000)
    assert kstest(some.cdf(samples)[:3].ravel(), "uniform").pvalue > 0.001
    assert abs(np.corrcoef(samples[:2])[0, 1]) < 0.06
    assert_array_equal(some[5].sample(10)[0], samples[5, :10])
    assert not np.isin(some[5].sample(10, seed=1), samples[5, :10]).any()


def test_chunks_join_up_again(some, examples):
    examples.assert_same(PDFs.concatenate(list(some.chunks(5))), some)
    assert [len(chunk) for chunk in some[:0].chunks()] == [0]


def test_joining_loses_no_digits_and_mixes_no_forms(examples):
    def with_ids(*ids, dtype):
        return examples.pdfs("mixture", len(ids), id=np.array(ids, dtype))

    large = with_ids(2**64 - 1, dtype="u8")
    joined = PDFs.concatenate([with_ids(2**60 + 1, dtype="i8"), large])
    assert joined["id"].tolist() == [2**60 + 1, 2**64 - 1]
    with pytest.raises(InputError, match="cannot hold the -1"):
        PDFs.concatenate([with_ids(-1, dtype="i8"), large])
    with pytest.raises(InputError, match="one model"):
        PDFs.concatenate([examples.pdfs("grid", 2), examples.pdfs("grid", 2, points=301)])


def test_summary_computes_what_the_columns_lack(some):
    assert list(some.summary()) == [
        *("id", "zbest", "zmode", "zmean", "zmedian", "zstd"),
        *("zlo68", "zhi68", "zlo95", "zhi95", "zsample", "flags"),
    ]
    computed = some.load(["id"]).summary()
    assert computed.equals(some.summary()[list(computed)])
    assert "zsample" in computed


def test_conversions_keep_the_columns_and_the_pdfs(some):
    assert_array_equal(some.to_pandas()["id"], some["id"], strict=True)
    table = some.to_table()
    assert table["zmean"].description == "Mean of the PDF"
    for name, array in some.shapes.arrays.items():
        assert_array_equal(table[name], array)
    if "pdf" in table.colnames:
        assert_array_equal(table.meta["grid"], some.shapes.grid)
    ensemble, z = some.to_qp(), np.linspace(0, 2, 33)
    assert_allclose(ensemble.pdf(z)[:3], some.pdf(z)[:3], 3e-5, 1e-6)
    assert_array_equal(ensemble.ancil["ra"], some["ra"])


def test_the_plot_shows_the_densities_and_keeps_ids_as_text(examples, kind):
    pdfs = examples.pdfs(kind, 4, id=np.array([r"$\oops$", "b", "c", "d"]))
    ax = pdfs.plot([0, 3], Figure().subplots())
    z, density = ax.lines[0].get_data()
    assert_array_equal(density, pdfs.pdf(z)[0])
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == [r"id $\oops$", "id d: no PDF"]
    ax.figure.draw_without_rendering()


def test_descriptions_count_flags_and_escape_markup(examples, kind):
    pdfs = examples.pdfs(kind, 20, id=np.full(20, "<script>"))
    assert "no band 2, missing band 0" in pdfs.describe()
    assert "bands: g, r" in pdfs.describe()
    assert "20 redshift PDFs" in pdfs._repr_html_()
    assert "&lt;script&gt;" in pdfs._repr_html_()
