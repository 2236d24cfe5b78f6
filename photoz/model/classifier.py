"""The stacked classifier of galaxies, stars and quasars."""

from dataclasses import dataclass

import numpy as np

from photoz.catalog.catalog import CLASSES, Catalog
from photoz.core.errors import require
from photoz.core.quantity import REDSHIFT
from photoz.core.tables import Columns
from photoz.estimators.member import NEIGHBORS, AtlasFit, Batch, Member
from photoz.features.neighbors import NeighborIndex
from photoz.features.space import FeatureSpace
from photoz.model.predictors.blend import context, context_size, softmax

LEAST_SHARE = 3e-4  # labels are wrong now and then, so no class is ever ruled out
LEAST_ATLAS_SHARE = 2e-3


@dataclass(frozen=True, eq=False)
class Classifier:
    """Members' class probabilities p_m, blended as redshift PDFs are.

        p(class) is proportional to exp(bias[class]) * (sum over m of w_m p_m(class)) ** power
                                    * (the atlas's probability of it) ** atlas_power

    Attributes:
        space: Its features. Stars are among its training objects, so they are not the model's.
        index: Those objects' magnitudes.
        members: The classifiers, by name.
        gate: Gives the weights w, as in `Blend`.
        power: Makes the probabilities bolder (above 1) or meeker.
        bias: For each class, with the change from the training set's share to the target's.
        validation: The training objects' out-of-fold `p_galaxy`, `p_star` and `p_quasar`, with
            their true `label`, `weight` to the target and reference `magnitude`.
        atlas_power: 0 if the atlas is not a member.
    """

    space: FeatureSpace
    index: NeighborIndex
    members: dict[str, Member]
    gate: np.ndarray
    power: float
    bias: np.ndarray
    validation: Columns
    atlas_power: float = 0.0

    def __post_init__(self) -> None:
        require(self.gate.shape == (len(self.members), context_size(self.space)), "the classifier")
        require(self.bias.shape == (len(CLASSES),), "the classifier")
        require(self.index.magnitudes.shape[1] == len(self.space.noise), "the classifier")
        for member in self.members.values():
            member.check(self.space, len(self.index))

    def probabilities(self, objects: Catalog, atlas: AtlasFit | None) -> np.ndarray:
        """Each object's probability of being a galaxy, a star and a quasar, (objects, 3).

        Args:
            objects: In the classifier's bands, and each with a measured one.
            atlas: The atlas's answers for the same objects, or None if the model has no atlas.
        """
        count = NEIGHBORS if "knn" in self.members else 1
        batch = Batch.of(objects, REDSHIFT, self.space, self.index, count)
        shares = [member.predict(batch).weights for member in self.members.values()]
        bias = self.bias + self.atlas_power * atlas_logs(atlas)
        return calibrated(pooled_shares(shares, self.gate, context(batch)), self.power, bias)


def atlas_logs(atlas: AtlasFit | None) -> np.ndarray:
    """ln of the atlas's probabilities, (objects, 3), none of them too sure; 0 with no atlas."""
    return np.log(atlas.classes + LEAST_ATLAS_SHARE) if atlas else np.zeros(len(CLASSES), "f4")


def pooled_shares(shares: list[np.ndarray], gate: np.ndarray, context: np.ndarray) -> np.ndarray:
    """The members' probabilities, each (objects, 3), averaged with the gate's weights."""
    return np.einsum("rm,mrc->rc", softmax(np.einsum("rc,mc->rm", context, gate)), np.array(shares))


def calibrated(shares: np.ndarray, power: float, bias: np.ndarray) -> np.ndarray:
    """Probabilities in proportion to exp(bias) shares ** power, with each row's summing to 1.

    `shares` is (objects, 3), and none counts as less than LEAST_SHARE. `bias` has a value for each
    class, or for each object and class.
    """
    return softmax(power * np.log(np.maximum(shares, LEAST_SHARE)) + bias)
