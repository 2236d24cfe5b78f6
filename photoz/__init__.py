"""Photometric redshifts with calibrated PDFs, from a catalogue to a report."""

from importlib import import_module
from typing import TYPE_CHECKING

from photoz.core.errors import InputError
from photoz.version import __version__

# Loaded on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Catalog": "catalog.catalog",
    "Model": "model.model",
    "PDFs": "pdfs.pdfs",
    "PhotoZRegressor": "integrations.sklearn",
    "evaluate": "evaluation.evaluate",
    "fit_atlas": "atlas.learning.own_atlas",
    "load_model": "model.model",
    "nz": "evaluation.tomography.estimation",
    "predict_files": "pipeline.prediction",
    "read_catalog": "catalog.source",
    "read_nz": "evaluation.nz_file",
    "read_pdfs": "pdfs.stored",
    "register_member": "estimators.registry",
    "rest_frame": "evaluation.absolute_magnitudes",
    "reweight": "training.reweighting",
    "run": "pipeline.run",
    "simulate": "simulation.survey",
    "train": "training.train",
}

__all__ = ["InputError", "__version__", *_HOMES]

if TYPE_CHECKING:
    from photoz.atlas.learning.own_atlas import fit_atlas as fit_atlas
    from photoz.catalog.catalog import Catalog as Catalog
    from photoz.catalog.source import read_catalog as read_catalog
    from photoz.estimators.registry import register_member as register_member
    from photoz.evaluation.absolute_magnitudes import rest_frame as rest_frame
    from photoz.evaluation.evaluate import evaluate as evaluate
    from photoz.evaluation.nz_file import read_nz as read_nz
    from photoz.evaluation.tomography.estimation import nz as nz
    from photoz.integrations.sklearn import PhotoZRegressor as PhotoZRegressor
    from photoz.model.model import Model as Model
    from photoz.model.model import load_model as load_model
    from photoz.pdfs.pdfs import PDFs as PDFs
    from photoz.pdfs.stored import read_pdfs as read_pdfs
    from photoz.pipeline.prediction import predict_files as predict_files
    from photoz.pipeline.run import run as run
    from photoz.simulation.survey import simulate as simulate
    from photoz.training.reweighting import reweight as reweight
    from photoz.training.train import train as train
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'photoz' has no attribute {name!r}")
        return getattr(import_module(f"photoz.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
