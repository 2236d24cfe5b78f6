"""The model file's format: the tag and item names under which each class is stored.

Those tags and names are the format, and Python's names are not. To rename a field, write it here
as `stored=field`. To change what is stored, add a step to `migrations.py`, and a fixture.
"""

import io
from typing import Any, NamedTuple

import h5py
import numpy as np

from photoz.atlas.population import Atlas
from photoz.atlas.view import View
from photoz.catalog.catalog import Catalog, Origin
from photoz.catalog.needs import Needs
from photoz.core.errors import InputError, require
from photoz.core.quantity import Quantity
from photoz.estimators.bdt import Boosted, FromAtlas
from photoz.estimators.classes import ForestClasses, NeighborClasses, NetworkClasses, ScoredClasses
from photoz.estimators.forest import Forest
from photoz.estimators.knn import Knn
from photoz.estimators.linear import Plane
from photoz.estimators.mdn.perceptron import Perceptron
from photoz.estimators.network import Networks
from photoz.estimators.prior import Prior
from photoz.estimators.registry import Refitted, UnregisteredError
from photoz.estimators.residuals import WithResiduals
from photoz.estimators.survey_atlas import Shortcut, SurveyAtlas
from photoz.estimators.trees import Trees
from photoz.features.neighbors import NeighborIndex
from photoz.features.space import FeatureSpace
from photoz.features.zero_points import ZeroPoints
from photoz.filters.curves import Filter
from photoz.interface.options import TrainOptions
from photoz.model.classifier import Classifier
from photoz.model.file.migrations import FORMAT_VERSION, migrate
from photoz.model.file.storage import Part, read_part, write_part
from photoz.model.predictors.atlas_alone import AtlasAlone
from photoz.model.predictors.blend import Blend
from photoz.model.predictors.distilled import DistilledNetwork
from photoz.model.predictors.ensemble import Ensemble
from photoz.model.predictors.pooling import Pooling
from photoz.model.validation import ValidationTable
from photoz.version import __version__

FORMAT = "photoz model"


class Stored(NamedTuple):
    """A class, and the names of its stored items with spaces between them."""

    kind: type
    names: str

    @property
    def fields(self) -> dict[str, str]:
        """The field that each stored name stands for."""
        return {name.split("=")[0]: name.split("=")[-1] for name in self.names.split()}


SCHEMA = {
    "needs": Stored(Needs, "bands extra kind dereddened filters"),
    "filter": Stored(Filter, "band instrument curve wavelength dust vega samples"),
    "quantity": Stored(Quantity, "name lowest highest growth outlier_limit scaling"),
    "settings": Stored(TrainOptions, "members criterion folds seed atlas"),
    "features": Stored(
        FeatureSpace,
        "reference noise mean covariance centre spread input_limit error_scale extra_range "
        "atlas_inputs",
    ),
    "coverage": Stored(NeighborIndex, "magnitudes metric reach reach_neighbors strays edge"),
    "validation": Stored(ValidationTable, "catalog columns pdf_rows grid deflated repeats"),
    "catalog": Stored(
        Catalog,
        "ids bands flux flux_error redshift weight group position extra kept origin "
        "stellar labels values",
    ),
    "origin": Stored(Origin, "name paths kind dereddened has_ids allowed filters quantity"),
    "ensemble": Stored(Ensemble, "members blend grid neighbors best pooling"),
    "pooling": Stored(Pooling, "exponents magnitudes trust tilt outside fallback"),
    "blend": Stored(Blend, "gate power blur power_range"),
    "distilled": Stored(DistilledNetwork, "perceptron least_spread spread_scale classes"),
    "atlas alone": Stored(AtlasAlone, "best"),
    "survey atlas": Stored(SurveyAtlas, "population filters view strangeness shortcut"),
    "population": Stored(Atlas, "spectra modes scatter evolution height knee slope cutoff credits"),
    "view": Stored(
        View,
        "bands table prior offsets offset_covariance floors error_scales padding depths limits "
        "reference pivot change class_shares redshifts freedom softening",
    ),
    "shortcut": Stored(Shortcut, "perceptron classes anchors reach limits"),
    "zero points": Stored(ZeroPoints, "bands offsets covariance"),
    "classifier": Stored(Classifier, "space index members gate power bias validation atlas_power"),
    "neighbor classes": Stored(NeighborClasses, "labels weight count"),
    "forest classes": Stored(ForestClasses, "trees"),
    "scored classes": Stored(ScoredClasses, "scores"),
    "network classes": Stored(NetworkClasses, "perceptrons"),
    "prior": Stored(Prior, "gaussians"),
    "knn": Stored(Knn, "redshift weight count bandwidth resolution anchors pull"),
    "forest": Stored(Forest, "trees bandwidth resolution"),
    "networks": Stored(Networks, "perceptrons wariness"),
    "residuals": Stored(WithResiduals, "location log_scale residuals weight bandwidth resolution"),
    "boosted": Stored(Boosted, "trees"),
    "from atlas": Stored(FromAtlas, "correction"),
    "plane": Stored(Plane, "slopes intercept"),
    "refitted": Stored(Refitted, "name inputs values weights seed answers"),
    "trees": Stored(Trees, "roots child feature threshold value"),
    "perceptron": Stored(Perceptron, "layers centre scale"),
}


def encode(top: Stored, model: object) -> bytes:
    """The bytes of a model's file. `top` says how the model itself is stored."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver=("v110", "v110")) as file:  # its metadata have checksums
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, photoz_version=__version__)
        write_part(file, _taken_apart(model, SCHEMA | {"model": top}))
    return buffer.getvalue()


def decode(top: Stored, content: bytes, name: str) -> Any:
    """The model in the bytes of the file `name`, of any format version up to ours."""
    try:
        with h5py.File(io.BytesIO(content)) as file:
            require(file.attrs.get("format") == FORMAT, "its header")
            version, writer = file.attrs["format_version"], file.attrs["photoz_version"]
            if version <= FORMAT_VERSION:
                part = migrate(read_part(file, len(content)), version)
                require(part.tag == "model", "its top level")
                return _assembled(part, SCHEMA | {"model": top})
    except UnregisteredError:
        raise
    except Exception as error:  # a damaged file can break any of the parts in any way
        raise InputError(
            f"{name} is damaged, or is not a photoz model ({error}): copy or train it again."
        ) from error
    raise InputError(
        f"{name} has format version {version}, from photoz {writer}; this photoz reads up to "
        f"version {FORMAT_VERSION}. Upgrade photoz."
    )


def _taken_apart(value: Any, schema: dict[str, Stored]) -> Any:
    """An object as a `Part`. A dict or a tuple becomes one only if JSON cannot hold it."""
    for tag, stored in schema.items():
        if type(value) is stored.kind:
            fields = stored.fields.items()
            return Part(tag, {name: _taken_apart(getattr(value, x), schema) for name, x in fields})
    if isinstance(value, dict | tuple):
        named = value.items() if isinstance(value, dict) else enumerate(value)
        items = {str(name): _taken_apart(item, schema) for name, item in named}
        if any(isinstance(item, Part | np.ndarray) for item in items.values()):
            return Part("dict" if isinstance(value, dict) else "tuple", items)
    return value


def _assembled(value: Any, schema: dict[str, Stored]) -> Any:
    if not isinstance(value, Part):
        return value
    items = {name: _assembled(item, schema) for name, item in value.items.items()}
    if value.tag in ("dict", "tuple"):
        return items if value.tag == "dict" else tuple(items.values())
    stored = schema[value.tag]
    return stored.kind(**{field: items[name] for name, field in stored.fields.items()})
