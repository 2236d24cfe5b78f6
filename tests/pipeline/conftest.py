import pytest

import photoz
from tests.pipeline.support import write_tiles


@pytest.fixture
def tiles(simulated, tmp_path):
    """The target as five files, one of them empty and one of a single row."""
    return write_tiles(simulated[1], tmp_path / "tiles", [700, 0, 1, 800, 499])


@pytest.fixture(scope="session")
def quick_models(catalog_files, tmp_path_factory):
    """The files of two different models, which are quick to load and to run."""
    paths = [tmp_path_factory.mktemp("quick") / "model.h5" for _ in range(2)]
    for path, bright in zip(paths, (21.5, 21.6), strict=True):
        photoz.train(
            catalog_files[0], atlas="none", members="linear", folds=2, cut=f"mag_i < {bright}"
        ).save(path)
    return paths


@pytest.fixture
def output(tmp_path):
    return tmp_path / "pdfs.hdf5"


@pytest.fixture
def write_config(tmp_path):
    """Write a config beside the tiles, and return its path."""

    def write(text):
        (tmp_path / "photoz.toml").write_text(text)
        return tmp_path / "photoz.toml"

    return write
