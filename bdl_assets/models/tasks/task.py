"""What a kind of target must say: how it is read, trained, calibrated, predicted and scored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.models.predict.heads import Head, HeadName
from bdl_assets.models.predict.networks import Component
from bdl_assets.nets.likelihood import Likelihood
from bdl_assets.tables.notes import Note
from bdl_assets.tables.options import Roles, TaskName
from bdl_assets.tables.values import Cells

LEVEL = 0.9  # of the intervals and sets that are scored
Label = str | bool | int | float
Prediction = TypeVar("Prediction")  # a distribution for each row
Columns = dict[str, Array]
Mixture = Callable[[Array, Array], tuple[Any, Array]]  # a calibrated one, called as `predict` is


class Task(ABC, Generic[Prediction]):
    """A subclass is a dataclass of what was learnt of the target. Models save its fields."""

    name: ClassVar[TaskName]  # by which a user asks for it
    stored_name: ClassVar[str]
    region_noun: ClassVar[str]  # what holds the target at a level
    recipe_file: ClassVar[str]  # in `models/fit`
    default_head: ClassVar[HeadName]
    importance_error: ClassVar[str]  # the key of `errors` that is the mean of `point_losses`
    calibration_type: ClassVar[Any]
    classes: tuple[Label, ...] = ()

    # Reading

    @classmethod
    @abstractmethod
    def suits(cls, cells: Cells, roles: Roles) -> bool:
        """Whether the target is of this kind."""

    @classmethod
    @abstractmethod
    def read(cls, cells: Cells, roles: Roles) -> pd.Series:
        """A table's targets, with gaps where they are missing."""

    @classmethod
    @abstractmethod
    def learn(cls, targets: pd.Series, name: str) -> tuple[Self, Array]:
        """The task, and these targets as the numbers y that it trains on."""

    @abstractmethod
    def read_new(self, cells: Cells, name: str) -> Array:
        """The y of new rows, with NaN where it is missing."""

    @abstractmethod
    def notes(self, cells: Cells, roles: Roles, y: Array, numeric: Columns) -> list[Note]:
        """What to tell the user of the target. `numeric` are the inputs that are numbers."""

    # Training

    def bounded_targets(self, inputs: Array, y: Array) -> Array:
        """The targets to learn from, in which one that is probably a mistake cannot pull far."""
        return y

    @abstractmethod
    def responses(self, y: Array, exposure: Array) -> tuple[Array, Array]:
        """What a linear model should fit, [row, response], at a scale of 1, with weights."""

    def of_rows(self, inputs: Array, y: Array) -> tuple[Self, list[Note]]:
        """The task with what it learns from the rows that train, and notes on those."""
        return self, []

    def strata(self, y: Array) -> Array | None:
        """Each row's stratum, if folds should share them evenly."""
        return None

    @abstractmethod
    def head(self, name: HeadName, y: Array, exposure: Array) -> Head: ...

    @abstractmethod
    def pilot(self, y: Array, responses: Array) -> tuple[Likelihood, Array, Array]:
        """A pilot network's likelihood and targets, and the direction to probe its outputs in."""

    # One recipe's networks

    @abstractmethod
    def calibrated(
        self, component: Component, outputs: Array, y: Array, masses: Array
    ) -> Component:
        """`outputs` are out of fold, [member, row, output]."""

    @abstractmethod
    def of_outputs(self, component: Component, outputs: Array) -> Prediction:
        """The calibrated prediction from outputs [fold, member, row, output]."""

    @abstractmethod
    def disagreement(self, component: Component, outputs: Array) -> Array:
        """The epistemic uncertainty, [row], among networks with outputs [network, row, output]."""

    @abstractmethod
    def point(self, component: Component, outputs: Array) -> Array:
        """One network's mean or probabilities, [row, target]. It is quick, but rough."""

    @abstractmethod
    def slopes(self, component: Component, outputs: Array, targets: Array) -> Array:
        """The gradient in the outputs, [row, output], of each row's chosen target of `point`."""

    # The mixture

    @abstractmethod
    def forecast(self, prediction: Prediction, y: Array) -> Array:
        """What `loss` needs of a prediction, [row, value]. That of a mixture is the parts' mean."""

    @abstractmethod
    def loss(self, forecasts: Array, y: Array, weights: Array) -> Array:
        """From [candidate, row, value] to the loss by which candidates are chosen."""

    @abstractmethod
    def mix(self, parts: Sequence[Prediction], shares: Sequence[float] | Array) -> Prediction:
        """The components' predictions as one, before its calibration."""

    def calibration(self, mixed: Prediction, y: Array, masses: Array) -> Any:
        """What is then called on any mixed prediction, fitted to these held-out ones."""
        return self.calibration_type.fit(mixed, y, masses)

    @abstractmethod
    def among(
        self, prediction: Prediction, points: Array, doubt: Array
    ) -> tuple[Prediction, Array]:
        """The prediction and its added epistemic uncertainty, if a level might be any of several.

        `points` are [level, row, target], and `doubt` says how far that is so in each row, 0 to 1.
        """

    @abstractmethod
    def spread_out(
        self, prediction: Prediction, epistemic: Array, factors: Array
    ) -> tuple[Prediction, Array]:
        """With each row's error so many times as large; and the added epistemic uncertainty."""

    def within(self, inputs: Array) -> Self:
        """The task of networks that have seen only these rows."""
        return self

    def normal_scores(self, prediction: Prediction, y: Array) -> Array:
        """Each row's error as a standard normal, or 0 if it has no such order."""
        return np.zeros(len(y))

    def bounded(self, prediction: Prediction) -> Prediction:
        """A calibrated prediction within what the target can be."""
        return prediction

    def predict(self, mixture: Mixture, inputs: Array, wanted: Array) -> tuple[Prediction, Array]:
        """The prediction and, at least for the `wanted` rows, its epistemic uncertainty."""
        return mixture(inputs, wanted)

    @abstractmethod
    def point_of(self, prediction: Prediction) -> Array:
        """The mean or the probabilities, [row, target]."""

    @abstractmethod
    def uncertainty(self, prediction: Prediction) -> Array:
        """The deviation or the entropy."""

    @abstractmethod
    def columns(
        self, prediction: Prediction, epistemic: Array, calibration: Any, level: float
    ) -> Columns:
        """The columns of `bdl predict`, up to `extrapolating`."""

    def columns_given(self, prediction: Prediction, y: Array) -> Columns:
        """Those that follow, for rows that come with their targets."""
        return {}

    # Scores

    @abstractmethod
    def covers(self, prediction: Prediction, calibration: Any, y: Array, level: float) -> Array:
        """Marks the rows whose interval or set holds the target."""

    @abstractmethod
    def level_losses(self, prediction: Prediction, y: Array) -> Array:
        """A proper score of each row, which is least if intervals or sets hold their level."""

    @abstractmethod
    def point_scores(self, points: Array, y: Array) -> Columns:
        """A record of each row from its mean or probabilities alone, as a baseline has them."""

    @abstractmethod
    def point_losses(self, points: Array, y: Array) -> Array:
        """Each row's loss, by whose rise a column's importance is measured."""

    @abstractmethod
    def scores(self, prediction: Prediction, calibration: Any, y: Array) -> Columns:
        """A record of each row. It has `point_scores`, and `covered` at `LEVEL`."""

    @abstractmethod
    def errors(self, scores: pd.DataFrame, weights: Array) -> dict[str, float]:
        """The errors of these rows, by the names of `bdl evaluate`."""

    @abstractmethod
    def misses(self, scores: pd.DataFrame) -> dict[str, float]:
        """What else `bdl evaluate` says of the intervals or sets."""

    @abstractmethod
    def metrics(self, scores: pd.DataFrame, weights: Array) -> dict[str, float]:
        """The errors by the names of a study's metrics."""
