"""RAIL stages that take the place of FlexZBoost's. They need the extra `rail`."""

from typing import Any

import numpy as np
import tables_io
from ceci.config import StageParameter
from rail.core.common_params import SharedParams
from rail.core.enums import DistributionType
from rail.estimation.estimator import CatEstimator
from rail.estimation.informer import CatInformer

from photoz.catalog.catalog import Catalog
from photoz.catalog.columns.names import parse_name
from photoz.catalog.source import read_catalog
from photoz.interface.options import TrainOptions
from photoz.training.train import train

UNDETECTED = 99.0
COLUMN_OPTIONS = {
    name: SharedParams.copy_param(name) for name in ("bands", "err_bands", "nondetect_val")
}


class LaunchedByCeci:
    """A pipeline would start a stage with `python -m photoz`, which is our own command line."""

    @classmethod
    def generate_command(cls, *arguments: Any, **options: Any) -> str:
        command = super().generate_command(*arguments, **options)  # type: ignore[misc]
        return command.replace("-m photoz ", f"-m ceci {__name__}.", 1)


class PhotoZInformer(LaunchedByCeci, CatInformer):
    """Train a photoz ensemble."""

    name = "PhotoZInformer"
    config_options = CatInformer.config_options.copy()
    config_options.update(
        COLUMN_OPTIONS,
        redshift_col=SharedParams.copy_param("redshift_col"),
        use_weights=StageParameter(bool, False, msg="Weight the training rows by weights_column"),
        weights_column=StageParameter(str, "weight", msg="Column of training weights"),
        members=StageParameter(list, list(TrainOptions.members), msg="The ensemble's members"),
        atlas=StageParameter(str, "", msg="Your own atlas's file, or none"),
        seed=StageParameter(int, TrainOptions.seed, msg="Random number seed"),
    )

    def run(self) -> None:
        config, table = self.config, self.get_data("input")
        if config.hdf5_groupname:
            table = table[config.hdf5_groupname]
        table = tables_io.convert(table, "numpyDict")
        columns = {name: table[name] for name in ("ra", "dec") if name in table}
        columns["redshift"] = table[config.redshift_col]
        if config.use_weights:
            columns["weight"] = table[config.weights_column]
        catalog = read_table(table, config, columns)
        members, atlas = tuple(config.members), config.atlas or None
        self.model = train(catalog, members=members, atlas=atlas, seed=config.seed)
        self.add_data("model", self.model)


class PhotoZEstimator(LaunchedByCeci, CatEstimator):
    """Predict PDFs, with every photoz column in their `ancil`."""

    name = "PhotoZEstimator"
    config_options = CatEstimator.config_options.copy()
    config_options.update(COLUMN_OPTIONS)

    @classmethod
    def default_distribution_type(cls) -> DistributionType:
        return DistributionType.posterior

    def _process_chunk(self, start: int, end: int, data: Any, first: bool) -> None:
        data = tables_io.convert(data, "numpyDict")
        has_ids = self.config.id_col in data
        ids = data[self.config.id_col] if has_ids else np.arange(start, end)
        catalog = read_table(data, self.config, {"id": ids})
        self._do_chunk_output(self.model.predict(catalog).to_qp(), start, end, first, data=data)


def read_table(table: dict, config: Any, others: dict) -> Catalog:
    """The photometry that a stage's config names, with some other columns."""
    columns = {name: table[name] for name in config.err_bands}
    for name in config.bands:
        undetected = np.isclose(table[name], config.nondetect_val, atol=0.01, equal_nan=True)
        columns[name] = np.where(undetected, UNDETECTED, table[name])
    return read_catalog(
        columns | others,
        bands=band_names(config.bands),
        magnitudes=config.bands,
        errors=config.err_bands,
        weight="weight" if "weight" in others else None,
    )


def band_names(columns: list[str]) -> list[str]:
    """g for mag_g_lsst, and so on; or the columns' own names, where bands would be confused."""
    bands = [name.band for name in map(parse_name, columns) if name and name.band]
    return bands if len(set(bands)) == len(columns) else columns
