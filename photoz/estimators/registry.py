"""The members by name, and users' own regressors as members."""

import re
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from photoz.core.errors import InputError, require
from photoz.estimators.bdt import fit_bdt
from photoz.estimators.forest import fit_forest
from photoz.estimators.knn import fit_knn
from photoz.estimators.linear import fit_linear
from photoz.estimators.member import Fitter, Member, TrainingSet
from photoz.estimators.network import fit_networks
from photoz.estimators.residuals import fit_with_residuals

BUILT_IN: dict[str, Fitter] = {
    "knn": fit_knn,
    "forest": fit_forest,
    "bdt": fit_bdt,
    "network": fit_networks,
    "linear": fit_linear,
}
RESERVED = (
    "atlas",
    "prior",
    "zmean",
    "zmedian",
    "zmode",
)  # other things that a stack refers to by name
CHECKED_ROWS = 200

_regressors: dict[str, Any] = {}


def register_member(name: str, regressor: Any) -> None:
    """Make a scikit-learn regressor available as a member, under `name`.

    Its PDFs come from its out-of-fold residuals. A model file holds its training rows, not the
    regressor: register it again before `load_model`, which refits it and checks its answers.
    """
    if name in BUILT_IN or name in RESERVED or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(f"{name!r} cannot name a member: give a new, lower-case word.")
    _regressors[name] = regressor


def fitter(name: str) -> Fitter:
    if name in _regressors:
        return partial(_fit_registered, name)
    if name not in BUILT_IN:
        known = ", ".join([*BUILT_IN, "atlas", *_regressors])
        raise InputError(f"There is no member {name!r}: choose from {known}.")
    return BUILT_IN[name]


@dataclass(frozen=True, eq=False)
class Refitted:
    """A user's regressor, kept as what it learnt from and some of what it then answered."""

    name: str
    inputs: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    seed: int
    answers: np.ndarray

    @cached_property
    def regressor(self) -> Any:
        if self.name not in _regressors:
            raise UnregisteredError(
                f"The model uses the member {self.name!r}: call "
                f"photoz.register_member({self.name!r}, regressor) before loading it."
            )
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        regressor = clone(_regressors[self.name])
        unseeded = [
            k for k, v in regressor.get_params().items() if k.endswith("random_state") and v is None
        ]
        regressor.set_params(**dict.fromkeys(unseeded, self.seed))
        weighted = (
            {"sample_weight": self.weights} if has_fit_parameter(regressor, "sample_weight") else {}
        )
        return regressor.fit(self.inputs.astype(float), self.values, **weighted)

    def __call__(self, tree_inputs: np.ndarray) -> np.ndarray:
        return np.ravel(self.regressor.predict(tree_inputs.astype(float))).astype(np.float32)

    def check(self, columns: int) -> None:
        require(self.inputs.shape == (len(self.values), columns), self.name)
        if not np.allclose(self(self.inputs[: len(self.answers)]), self.answers, atol=1e-4):
            raise UnregisteredError(
                f"The regressor registered as {self.name!r} does not answer as the model's did: "
                "register the one that it was trained with, or train again."
            )


class UnregisteredError(InputError):
    """A sound model file needs a regressor that this program lacks."""


def _fit_registered(name: str, data: TrainingSet) -> list[Member]:
    def fit(inputs: np.ndarray, values: np.ndarray, weights: np.ndarray, seed: int) -> Refitted:
        answers = np.empty(min(len(inputs), CHECKED_ROWS), np.float32)
        refitted = Refitted(name, inputs, values, weights, seed, answers)
        answers[:] = refitted(inputs[: len(answers)])
        return refitted

    return fit_with_residuals(data, fit)
