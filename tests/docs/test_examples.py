"""Every `python` and `bash` block of the manual runs, in page order, on the simulated files."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


def examples(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [token for token in tokens if token.type == "fence" and token.info in ("python", "bash")]


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(page)]


@pytest.fixture
def folder(catalog_files, model_file, pdf_file, tmp_path, monkeypatch):
    for path in (*catalog_files, model_file, pdf_file):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    yield
    plt.close("all")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page):
    namespace = {"__name__": "example"}
    for block in examples(page):
        if block.info == "python":
            # Padded, so that a traceback points at the line of the page.
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), namespace)
        else:
            shell = ["bash", "-euo", "pipefail", "-c", block.content]
            result = subprocess.run(shell, capture_output=True, text=True)
            assert result.returncode == 0, f"{block.content}\n{result.stderr}"


def test_the_references_are_current():
    """If not, run `python docs/references.py`."""
    for path, text in runpy.run_path(ROOT / "docs/references.py")["pages"]().items():
        assert path.read_text(encoding="utf-8") == text


def test_the_methods_figure_can_be_drawn(simulated, pdfs):
    draw = runpy.run_path(ROOT / "docs/method_figure.py")["draw"]
    claimed, held = draw(*simulated, pdfs, {"knn": pdfs}).axes[2].lines[0].get_data()
    assert abs(claimed - held).max() < 0.1
