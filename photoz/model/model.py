"""A trained model: prediction, and its file."""

import hashlib
import html
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from photoz.catalog.catalog import GALAXY, ZERO_POINT, Catalog, has_measurement, in_blocks
from photoz.catalog.needs import Needs, conform
from photoz.catalog.source import open_catalog, sample_target
from photoz.core.errors import InputError, require
from photoz.core.files import PathLike
from photoz.core.progress import tracked
from photoz.core.quantity import Quantity
from photoz.core.threads import limit_threads, ordered_map
from photoz.estimators.member import ATLAS_INPUTS, Batch
from photoz.estimators.survey_atlas import SurveyAtlas
from photoz.features.neighbors import NeighborIndex
from photoz.features.space import FeatureSpace
from photoz.features.zero_points import ZeroPoints
from photoz.interface.options import ReadOptions, SeedOptions, TrainOptions
from photoz.interface.steps import DISTIL, READING, takes
from photoz.model.classifier import Classifier
from photoz.model.distillation import check_copy, distil, learn_shortcut
from photoz.model.file.schema import Stored, decode, encode
from photoz.model.predictors.atlas_alone import AtlasAlone
from photoz.model.predictors.distilled import DistilledNetwork
from photoz.model.predictors.ensemble import Ensemble
from photoz.model.predictors.predictor import Predictor, asinh_columns, in_own_units, predict_batch
from photoz.model.record import describe_record
from photoz.model.sed_figure import plot_sed
from photoz.model.survey_sample import observe, some_magnitudes, unlike_sample
from photoz.model.validation import ValidationTable
from photoz.outputs import kinds
from photoz.outputs.saving import new_file
from photoz.pdfs.columns import CLASS_COLUMNS, Flag
from photoz.pdfs.doubts import Check, announce, prediction_checks
from photoz.pdfs.pdfs import PDFs
from photoz.pdfs.shapes import Shapes
from photoz.pdfs.tally import tally_rows
from photoz.version import __version__


@dataclass(eq=False, repr=False)
class Model:
    """What `train` and `load_model` give.

    Attributes:
        needs: The bands, extra features and kind of photometry that a target must have.
        quantity: What it predicts.
        space: How it turns fluxes and errors into features.
        predictor: What makes the PDFs: an ensemble, the atlas alone, or a distilled network.
        coverage: The training galaxies' magnitudes, from which Q_NN and flag 4 come.
        training: The training galaxies and their out-of-fold results. This and `coverage` are
            None if it has no members.
        settings: The options that it was trained with.
        record: What it was made from and how well that went, as plain values.
        classifier: What gives `p_galaxy`, `p_star` and `p_quasar`, if it learnt from labels.
        atlas: The atlas as it was calibrated to the target, if one applied.
        zero_points: How the target's zero points differ from the training set's, if that was
            measured. The training galaxies were moved onto the target's.
        sample: The photometry of a few thousand galaxies of the target.
        path: Its file, or None until it has one.
        checksum: The SHA-256 of that file.
    """

    needs: Needs
    quantity: Quantity
    space: FeatureSpace
    predictor: Predictor
    coverage: NeighborIndex | None
    training: ValidationTable | None
    settings: TrainOptions
    record: dict[str, Any]
    classifier: Classifier | None = None
    atlas: SurveyAtlas | None = None
    zero_points: ZeroPoints | None = None
    sample: Catalog | None = None
    path: Path | None = field(default=None, init=False)
    checksum: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        bands, rows = len(self.bands), len(self.coverage or ())
        require(len(self.space.noise) == bands, "a band")
        require(self.space.measured == bands + len(self.needs.extra), "the list of features")
        require(not self.coverage or self.coverage.magnitudes.shape[1] == bands, "the coverage")
        require(not self.training or self.training.catalog.flux.shape == (rows, bands), "the table")
        require(not self.sample or self.sample.flux.shape[1] == bands, "the target's sample")
        require(self.atlas or not isinstance(self.predictor, AtlasAlone), "the atlas")
        require(self.space.atlas_inputs == ATLAS_INPUTS * bool(self.atlas and rows), "the features")
        self.predictor.check(self.space, rows)
        if self.atlas:
            self.atlas.check(self.space)

    @property
    def bands(self) -> tuple[str, ...]:
        """The names of its bands, from blue to red."""
        return self.needs.bands

    @property
    def reference_band(self) -> str:
        """The band whose magnitude stands for a galaxy's brightness."""
        return self.bands[self.space.reference]

    @property
    def distilled(self) -> bool:
        """Whether it is a fast copy of another model."""
        return "distillation" in self.record

    @property
    def block_rows(self) -> int:
        """The length of chunk that `predict_chunk` is quickest on."""
        return self.predictor.block_rows

    @property
    def provenance(self) -> dict[str, Any]:
        """What a PDF file records of the model that made it."""
        return {
            "model_path": self.path and str(self.path),
            "model_checksum": self.checksum,
            "bands": list(self.bands),
            "reference_band": self.reference_band,
            "distilled": self.distilled,
            "seed": self.settings.seed,
            "version": __version__,
        } | ({"quantity": asdict(self.quantity)} if self.quantity.scaling else {})

    @takes(READING)
    def predict(self, catalog: Any, threads: int | None = None, **options: Any) -> PDFs:
        """Give each galaxy of a catalogue a PDF, in memory. `predict_files` streams to a file.

        Args:
            catalog: A `Catalog`, or anything that `read_catalog` reads.
            threads: How many to use; by default, all that the job has.
            **options: How to read it, such as `cut="FLAGS == 0"` or `keep="RA,DEC"`.

        Returns:
            A row for each galaxy that passes the cut, in order.

        Raises:
            InputError: If it cannot be read, or lacks the photometry that the model needs.
        """
        source = open_catalog(catalog, ReadOptions.pick(options), needs=self.needs)
        pdfs = self.predict_chunks(source.chunks())
        pdfs.provenance["inputs"] = list(source.origin.paths)
        tally = tally_rows(next(iter(pdfs.shapes.arrays.values())), pdfs["flags"])
        doubts = self.doubts(some_magnitudes(pdfs, self.bands))
        announce([*prediction_checks(tally, has_spectra=bool(self.training)), *doubts])
        return pdfs

    def doubts(self, magnitudes: np.ndarray) -> list[Check]:
        """Any doubt that some asinh magnitudes have the unit and zero points of its target."""
        return unlike_sample(magnitudes, self.space, self.sample) if self.sample else []

    def predict_chunks(self, chunks: Iterable[Catalog], threads: int | None = None) -> PDFs:
        """`predict`, for one or more catalogues that have been read."""
        with limit_threads(threads):
            parts = ordered_map(self.predict_chunk, in_blocks(chunks, self.block_rows))
            return PDFs.concatenate(list(tracked("Predicting", None, parts)))

    def predict_chunk(self, catalog: Catalog) -> PDFs:
        """`predict`, on this thread and all at once. No row's answer depends on the others."""
        catalog = conform(catalog, self.needs)
        usable = has_measurement(catalog)
        batch, pdfs = self._answer(self._without_empty_rows(catalog, usable))
        pdfs = _with_classes(in_own_units(pdfs, self.quantity, self.settings.seed))
        pdfs = pdfs if len(catalog) else pdfs[:0]
        columns = {self.quantity.column(name): x for name, x in pdfs.columns.items()}
        if self.training:
            columns["flags"] |= self.training.fluxes.include(catalog.flux) * np.uint8(Flag.TRAINING)
        if not usable.all():
            _blank(pdfs, np.flatnonzero(~usable), catalog)
        as_given = batch.galaxies.flux is catalog.flux
        magnitudes = batch.magnitudes if as_given else self.space.magnitudes(catalog)
        columns |= asinh_columns(self.bands, magnitudes)
        columns = _with_carried(columns, catalog, self.space.reference)
        return PDFs(pdfs.shapes, columns, self.provenance, self)

    @takes(*DISTIL.options)
    def distil(
        self, target: Any, seed: int | None = 0, threads: int | None = None, **options: Any
    ) -> "Model":
        """Make a much faster model that has learnt this one's PDFs on the target's photometry.

        Args:
            target: A `Catalog`, or anything that `read_catalog` reads; a large one is sampled.
            seed: Fixes every random choice. None draws a fresh one.
            threads: How many to use; by default, all that the job has.
            **options: How to read the target.

        Raises:
            InputError: If this model is already distilled, or the copy would be a poor one.
        """
        if self.distilled:
            raise InputError("This model is already distilled: distil the one that it came from.")
        seed = SeedOptions.pick({"seed": seed}).seed
        sample = sample_target(
            open_catalog(target, ReadOptions.pick(options), needs=self.needs), seed
        )
        if self.training:
            predictor, distances = distil(self._answer, self.training.catalog, sample, seed)
            copy = replace(self, predictor=predictor)
        else:
            atlas, distances = learn_shortcut(
                cast(SurveyAtlas, self.atlas), self.space, sample, seed
            )
            copy = replace(self, atlas=atlas)
        check_copy(distances, sample)
        copy.record = self.record | {"distillation": distances}
        return copy

    def observe(self, magnitudes: np.ndarray) -> Catalog:
        """Galaxies to predict again, from the `asinh_mag_*` columns of their PDFs.

        Args:
            magnitudes: (galaxies, bands).

        Returns:
            Their fluxes, with errors that are typical of the target. Further features are missing.
        """
        sample = self.sample or cast(ValidationTable, self.training).catalog
        missing = np.full(len(magnitudes), np.nan, np.float32)
        extra = dict.fromkeys(self.needs.extra, missing)
        return replace(observe(magnitudes, self.space, sample), extra=extra)

    def opinions(self, galaxies: Catalog) -> dict[str, Shapes]:
        """The PDFs of the "model", and those of its "members" and its "atlas" if it has them.

        Args:
            galaxies: In the model's bands, and each with a measured one.
        """
        batch = self._batch(galaxies)
        batch = self.atlas.attach(batch) if self.atlas and not batch.atlas else batch
        found = {"model": self.predictor.estimate(batch).shapes}
        if isinstance(self.predictor, Ensemble):
            found["members"] = self.predictor.without_atlas().estimate(batch).shapes
        if self.atlas and not self.quantity.scaling:
            found["atlas"] = AtlasAlone().estimate(batch).shapes
        return found

    @takes(READING)
    def plot_sed(
        self, catalog: Any, i: int = 0, z: float | None = None, ax: Any = None, **options: Any
    ) -> Any:
        """Draw one object's photometry over the atlas's spectrum for its likeliest class.

        Args:
            catalog: A `Catalog`, or anything that `read_catalog` reads.
            i: The object's row, among those that pass any cut.
            z: The redshift of the spectrum. By default it is `zbest`.
            ax: The matplotlib axes to draw on. By default, those of a new figure.
            **options: How to read the catalogue, such as `cut="id == 1234"`.

        Returns:
            The axes.

        Raises:
            InputError: If the model has no atlas, or the row no photometry or no redshift.
        """
        source = open_catalog(catalog, ReadOptions.pick(options), needs=self.needs)
        return plot_sed(self.atlas, self.predict_chunk, source, i, z, ax)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model as one HDF5 file, whole or not at all.

        Args:
            path: The file. An earlier model there is replaced.
            overwrite: Whether to replace a file that is not a model of ours.

        Raises:
            InputError: If such a file or an input is in the way, or the file cannot be written.
        """
        inputs = self.training.catalog.origin.paths if self.training else ()
        content = encode(_STORED, self)
        with new_file(path, kinds.MODEL, overwrite, inputs) as partial:
            partial.write_bytes(content)
        self._remember(path, content)

    def describe(self) -> str:
        """What the model was trained on and is made of, in a few lines."""
        record, features = self.record, ", ".join((*self.bands, *self.needs.extra))
        learnt = (
            f"trained on the {self.quantity.name} of {record['rows']:,} galaxies"
            if record["rows"]
            else "made with no spectra"
        )
        kind = "Distilled model" if self.distilled else "Model"
        lines = [f"{kind} from photoz {record['version']}, {learnt} in {features}"]
        lines += [each.describe() for each in (self.atlas, self.zero_points) if each]
        return "\n".join([*lines, *describe_record(record, self.settings.criterion)])

    __repr__ = describe

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.describe())}</pre>"

    def _batch(self, galaxies: Catalog) -> Batch:
        batch = Batch.of(
            galaxies, self.quantity.working, self.space, self.coverage, self.predictor.neighbors
        )
        return self.atlas.attach(batch) if self.atlas and self.predictor.needs_atlas else batch

    def _answer(self, galaxies: Catalog) -> tuple[Batch, PDFs]:
        """Galaxies' features, and their PDFs of the working value with any classes."""
        batch = self._batch(galaxies)
        pdfs = predict_batch(self.predictor, batch, self.settings.seed)
        if self.classifier and not isinstance(self.predictor, DistilledNetwork):
            shares = self.classifier.probabilities(galaxies, batch.atlas)
            for name, column in zip(CLASS_COLUMNS, shares.T, strict=True):
                pdfs[name] = column
        return batch, pdfs

    def _without_empty_rows(self, catalog: Catalog, usable: np.ndarray) -> Catalog:
        """No kernel may meet a row with no band, or no row at all: those get made-up fluxes."""
        if not len(catalog):
            arrays = catalog.arrays.items()
            catalog = catalog.with_arrays(
                {k: np.zeros((1, *x.shape[1:]), x.dtype) for k, x in arrays}
            )
            return replace(catalog, flux=self.space.noise[None], flux_error=self.space.noise[None])
        flux = (
            catalog.flux
            if usable.all()
            else np.where(usable[:, None], catalog.flux, self.space.noise)
        )
        return replace(catalog, flux=flux)

    def _remember(self, path: PathLike, content: bytes) -> None:
        self.path, self.checksum = Path(path).resolve(), hashlib.sha256(content).hexdigest()


_STORED = Stored(
    Model,
    "needs quantity space predictor coverage training settings record classifier atlas "
    "zero_points sample",
)


def load_model(path: PathLike) -> Model:
    """Open a model file of this release or any earlier one. This runs no code from it.

    Raises:
        InputError: If the file is absent, damaged, not a model, or from a later release.
    """
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a model file.") from error
    model = decode(_STORED, content, str(path))
    model._remember(path, content)
    return model


def distil_file(model: PathLike, target: Any, **options: Any) -> Model:
    """`Model.distil`, for a model in a file."""
    return load_model(model).distil(target, **options)


def _with_classes(pdfs: PDFs) -> PDFs:
    """PDFs with the columns of the classes, NaN if they had none, and flag 16."""
    unknown = np.full(len(pdfs), np.nan, np.float32)
    probabilities = [pdfs.columns.get(name, unknown) for name in CLASS_COLUMNS]
    # Twelve bits hold more than is known of a probability, and the rest would not compress.
    bits = np.array(probabilities, np.float32).view(np.uint32)
    rounded = ((bits + np.uint32(1 << 10)) & np.uint32(0xFFFFF800)).view(np.float32)
    columns = pdfs.columns | dict(zip(CLASS_COLUMNS, rounded, strict=True))
    columns["flags"] = columns["flags"] | (rounded[GALAXY] < 0.5) * np.uint8(Flag.NOT_GALAXY)
    return PDFs(pdfs.shapes, columns)


def _blank(pdfs: PDFs, rows: np.ndarray, catalog: Catalog) -> None:
    for values in (*pdfs.shapes.arrays.values(), *pdfs.columns.values()):
        if values.dtype.kind == "f":
            values[rows] = np.nan
    gaps = np.isnan(catalog.flux[rows]).any(axis=1)
    pdfs["flags"][rows] = Flag.NO_BAND | gaps * Flag.MISSING_BAND


def _with_carried(
    columns: dict[str, np.ndarray], catalog: Catalog, reference: int
) -> dict[str, np.ndarray]:
    kept = {
        name: values
        for name, values in catalog.kept.items()
        if name.lower() != "id" or not np.array_equal(values, catalog.ids)
    }
    if taken := [name for name in kept if name.lower() in columns]:
        raise InputError(
            f"Cannot keep {taken[0]}: the output has a column of that name. Drop it from --keep."
        )
    weight = {} if catalog.weight is None else {"weight": catalog.weight}
    sky = {}
    if catalog.position is not None:
        error = catalog.flux_error[:, reference]
        depth = ZERO_POINT - 2.5 * np.log10(10 * np.where(error > 0, error, np.nan))
        sky = dict(zip(("ra", "dec"), catalog.position.T, strict=True))
        sky["depth"] = np.rint(32 * depth) / 32  # finer steps would not compress
    # A kept RA is the same column, and FITS could not tell the two names apart.
    sky = {name: x for name, x in sky.items() if name not in map(str.lower, kept)}
    return columns | sky | kept | weight
