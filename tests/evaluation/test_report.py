import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import matplotlib.image
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import photoz
from photoz.core.errors import InputError
from photoz.evaluation.figures.accuracy import plot_pit, plot_trend
from photoz.evaluation.report.sheets import draw, sheets_of
from photoz.pdfs.pdfs import PDFs

MARKUP = "<img src=x onerror=alert(1)>$\\x$"

# Runs in a page of the test's own, and looks into the report through a frame.
INSPECTOR = """<iframe src="report.html" width="1100" onload="
  const page = this.contentDocument, images = [...page.images];
  document.body.textContent = JSON.stringify({
    widths: images.map(image => image.naturalWidth),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
    text: encodeURIComponent(page.body.innerText),
  })"></iframe>"""


@pytest.fixture(scope="module")
def folder(pdfs, catalog_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    path = folder / f"{MARKUP}.hdf5"
    PDFs(pdfs.shapes, pdfs.columns | {MARKUP: np.ones(len(pdfs))}, pdfs.provenance).save(path)
    photoz.evaluate(
        path, catalog_files[1], weight=MARKUP, compare=[pdfs], requirements="des,lsst"
    ).save(folder)
    return folder


def test_each_figure_is_saved_twice_and_the_page_is_light(folder):
    images = sorted(folder.glob("figures/*.png"))
    assert len(images) == 12
    for path in images:
        assert matplotlib.image.imread(path).std() > 0.05
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert (folder / "report.html").stat().st_size < 1_500_000
    assert json.loads((folder / "metrics.json").read_text())["count"] == 2000


def test_a_browser_shows_every_figure_and_markup_as_text(folder, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("no chromium on PATH")
    (folder / "inspector.html").write_text(INSPECTOR)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--allow-file-access-from-files", f"--user-data-dir={tmp_path}", "--dump-dom"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = [browser, *flags, (folder / "inspector.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout
    seen = json.loads(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1])
    assert len(seen["widths"]) == 12
    assert min(seen["widths"]) > 1000
    assert not seen["overflows"]
    assert not seen["fetched"]
    text = unquote(seen["text"])
    assert f"{MARKUP}.hdf5, weighted by {MARKUP}" in text
    assert all(
        title in text
        for title in ("Verdict", "Band offsets", "Side by side", "Tomographic n(z)", "Provenance")
    )


def test_a_report_with_nothing_to_score_says_so_and_leaves_no_old_figure(make_pdfs, tmp_path):
    pdfs, truth = make_pdfs(count=1)
    photoz.evaluate(pdfs, truth).save(tmp_path)
    (tmp_path / "figures" / "mine.png").touch()
    report = photoz.evaluate(pdfs)
    report.save(tmp_path)
    assert "accuracy is unknown" in (tmp_path / "report.html").read_text()
    assert {path.stem for path in tmp_path.glob("figures/*")} == {"target", "q_nn", "mine"}
    with pytest.raises(InputError, match="true redshifts"):
        plot_pit(report, Figure().add_subplot())


def test_a_figure_draws_on_the_users_axis_with_gaps_for_empty_bins(make_pdfs):
    pdfs, truth = make_pdfs()
    report = photoz.evaluate(pdfs[np.abs(pdfs["zbest"] - 0.75) > 0.2], truth)
    ax = Figure().add_subplot()
    assert plot_trend(report, ax, metric="sigma68", against="zbest") is ax
    (line,) = (line for line in ax.lines if line.get_label() == "σ68 of dz")
    assert np.isnan(line.get_ydata()).any()
    assert np.nanmin(line.get_ydata()) > 0.01


def test_no_panel_of_a_forecast_is_labelled_true(pdfs):
    report = photoz.evaluate(pdfs)
    figures = [draw(report, name, sheet) for name, sheet in sheets_of(report).items()]
    texts = {text.get_text() for figure in figures for text in figure.findobj(Text)}
    assert "i [asinh mag]" in texts and "forecast" in texts
    assert not [text for text in texts if "true" in text.lower()]


def test_a_model_without_spectra_gets_a_whole_report(atlas_pdfs, simulated, tmp_path):
    for truth in (simulated[1], None):
        report = photoz.evaluate(atlas_pdfs, truth)
        report.save(tmp_path)
        page = (tmp_path / "report.html").read_text()
        assert "Target less the atlas" in page and "term by term" in page
        assert "Band offsets from the atlas" in report.describe()
        assert (
            len(report.wanted["id"]) == 500 and "q_nn" not in report.metrics["forecast"]["binned"]
        )
    assert "from the PDFs themselves" in page and "training galax" not in page.lower()
    assert report.metrics["forecast"]["pit_ks"] is None
    drawn = {path.stem for path in tmp_path.glob("figures/*")}
    assert {"trends", "nz", "som"} < drawn and not drawn & {"calibration", "q_nn", "members"}
