"""Reports on PDFs of anything but redshift."""

import json
import re

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from astropy.table import Table

import photoz
from photoz import InputError
from photoz.core.tables import take_rows

FORMS = {"negative": lambda z: -20 - 3 * z, "huge": lambda z: 10 ** (22 + 3 * z)}


@pytest.fixture(scope="module", params=FORMS)
def run(request, simulated):
    near = (take_rows(each, each["redshift"] < 1.4) for each in simulated)  # or the tail overflows
    training, target = ({**each, "mass": FORMS[request.param](each["redshift"])} for each in near)
    model = photoz.train(training, target, quantity="mass", atlas="none", members="forest", folds=3)
    return model.predict(target), target


def test_the_figures_are_in_the_quantitys_own_units(run):
    pdfs, target = run
    metrics, true = photoz.evaluate(pdfs, target).metrics, target["mass"]
    error, quantity = pdfs["mass_best"] - true, pdfs.quantity
    assert metrics["sigma68"] == pytest.approx(
        np.ptp(np.percentile(error, [15.87, 84.13])) / 2, rel=1e-4
    )
    assert metrics["scatter"] == pytest.approx(error.std(), rel=1e-4)
    assert metrics["outlier_fraction"] == np.mean(np.abs(error) > quantity.outlier_limit)
    draws, others = (pdfs.sample(200, seed).astype(float) for seed in (0, 1))
    crps = np.abs(draws - true[:, None]).mean() - np.abs(draws - others).mean() / 2
    assert metrics["crps"] == pytest.approx(crps, rel=0.05)
    scaled = type(pdfs.shapes)(
        pdfs.shapes.weights,
        *(x / quantity.outlier_limit for x in (pdfs.shapes.means, pdfs.shapes.stds)),
    )
    density = (
        scaled.pdf(true[:, None] / quantity.outlier_limit).astype(float) / quantity.outlier_limit
    )
    floor = 0.001 / (quantity.highest - quantity.lowest)
    assert metrics["nll"] == pytest.approx(-np.log(0.999 * density + floor).mean(), abs=0.01)
    forecast = metrics["forecast"]
    assert forecast["sigma68"] == pytest.approx(metrics["sigma68"], rel=0.25)
    for other in (forecast, metrics["members"]["forest"]):
        assert other["nll"] == pytest.approx(metrics["nll"], abs=0.2)
    assert metrics["members"]["forest"]["sigma68"] == pytest.approx(forecast["sigma68"], rel=0.5)
    assert min(metrics["binned"]["mass_true"]["count"][3:-3]) > 10


def test_a_cut_has_the_files_names_and_a_forecast_of_its_own(run):
    pdfs, target = run
    cut = f"mass_std < {np.median(pdfs['mass_std'])}"
    metrics = photoz.evaluate(pdfs, target, cut=cut).metrics
    assert metrics["forecast"]["sigma68"] == pytest.approx(metrics["sigma68"], rel=0.25)
    assert set(metrics["outlier_auc"]) == {"p_outlier", "mass_std", "q_nn"}
    with pytest.raises(InputError, match="write mass_std"):
        photoz.evaluate(pdfs, cut="zstd < 1")


def test_the_page_never_speaks_of_redshift(run, tmp_path):
    pdfs, target = run
    photoz.evaluate(pdfs, target, compare=[pdfs]).save(tmp_path)
    page = re.sub(r'base64,[^"]*', "", (tmp_path / "report.html").read_text())
    assert "mass_best" in page and not re.search(r"redshift|zbest|n\(z\)|\bdz\b|1 ?\+ ?z", page)
    assert not {"nz", "des", "tomography"} & set(
        json.loads((tmp_path / "metrics.json").read_text())
    )


def test_what_needs_redshifts_is_refused(run, pdfs):
    ours, target = run
    for call, message in (
        (lambda: photoz.nz(ours), "needs PDFs of redshift"),
        (lambda: photoz.evaluate(ours, requirements="des"), "is for redshifts"),
        (lambda: photoz.evaluate(ours, compare=[pdfs]), "the same quantity"),
        (
            lambda: photoz.evaluate(ours, {x: target[x] for x in ("id", "redshift")}),
            "truth_quantity",
        ),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_files_describe_the_quantitys_columns(run, tmp_path):
    pdfs = run[0][:5]
    for suffix in ("hdf5", "parquet", "fits"):
        pdfs.save(tmp_path / f"pdfs.{suffix}")
    with h5py.File(tmp_path / "pdfs.hdf5") as file:
        described = [file["ancil/mass_median"].attrs["description"].decode()]
    field = pq.read_schema(tmp_path / "pdfs.parquet").field("mass_median")
    tables = Table.read(tmp_path / "pdfs.fits", "PDFS"), pdfs.to_table()
    described += [
        field.metadata[b"description"].decode(),
        *(x["mass_median"].description for x in tables),
    ]
    assert described == ["Median of the PDF"] * 4
    assert f"{pdfs.quantity.outlier_limit:g} from" in tables[1]["p_outlier"].description
    assert not [x for x in tables[1].itercols() if "edshift" in x.description]
