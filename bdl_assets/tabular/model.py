"""A trained model, with everything that a prediction needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.evaluation.quantiles import MixtureCalibration, Quantiles, Recalibration
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.tables.encoding import Encoding
from bdl_assets.tables.header import find_column, match
from bdl_assets.tables.notes import decimal_notes
from bdl_assets.tables.options import Reading
from bdl_assets.tables.values import Cells
from bdl_assets.work.recipes import Predictor

Warn = Callable[[str], None]
_ROWS_AT_ONCE = 2_000


@dataclass(frozen=True)
class NewRows:
    """Rows to predict, as a model has read them."""

    inputs: Array  # [row, input], not standardised
    extrapolating: Array  # [row]
    y: Array | None  # if they come with the target

    def __len__(self) -> int:
        return len(self.inputs)


@dataclass(frozen=True)
class Support:
    """What a calibration rests on. n units support the levels up to n / (n + 1)."""

    units: float  # with weights, their effective number
    noun: str = "rows"  # or groups

    def allows(self, level: float) -> bool:
        return round((self.units + 1) * level - self.units, 9) <= 0

    def check(self, level: float) -> None:
        if not 0 < level < 1:
            raise InputError(f"The level is {level:g}; it must lie between 0 and 1, as 0.9 does.")
        if not self.allows(level):
            raise InputError(
                f"Too few {self.noun} for the level {level:g}: it needs"
                f" {math.ceil(round(level / (1 - level), 6)):,}, and the model was calibrated on"
                f" {self.count}. Ask for at most {self.highest_level:g}."
            )

    @property
    def highest_level(self) -> float:
        return math.floor(round(1000 * self.units / (self.units + 1), 6)) / 1000

    @property
    def count(self) -> str:
        whole = math.isclose(self.units, round(self.units))
        return f"{self.units:,.0f}" if whole else f"an effective {self.units:,.1f}"


@dataclass(frozen=True)
class Model(ABC):
    """Old pickles name these fields, so they keep their names."""

    target: str
    offered: tuple[str, ...]  # the candidate inputs, including those that were set aside
    encoding: Encoding
    decimal: str  # the decimal mark of its table
    na: tuple[str, ...]

    @property
    @abstractmethod
    def main(self) -> tuple[Network, int]:
        """The shape of the networks that weigh most, and their number in all folds."""

    @property
    @abstractmethod
    def support(self) -> Support: ...

    @abstractmethod
    def distribution(self, inputs: Array) -> Quantiles:
        """The calibrated predictive distribution."""

    @abstractmethod
    def summary(self, inputs: Array, y: Array | None, level: float | None) -> dict[str, Array]:
        """The numeric columns of `predict`."""

    def read(self, frame: pd.DataFrame, reading: Reading, warn: Warn | None = None) -> NewRows:
        """`warn` gets a sentence for each column with unseen categories or a doubtful reading."""
        names = [
            find_column(column.name, frame, "the model's input") for column in self.encoding.columns
        ]
        target = match(self.target, frame)
        used = frame[[name for name in frame if name in (target, *names)]]
        cells = Cells.of(used, reading.with_na(self.na), self.decimal)
        if warn:
            for note in decimal_notes(cells):
                warn(note.text.flags)  # only a file has a separator to cast that doubt
        inputs, extrapolating = self.encoding.encode(cells, names, warn)
        y = None if target is None else cells.values(target, "number")
        return NewRows(inputs, extrapolating, y)

    def predict(self, rows: NewRows, level: float | None) -> pd.DataFrame:
        """A row of predictions for each row. Without a level there is no interval."""
        if level is not None:
            self.support.check(level)
        parts = [
            self.summary(rows.inputs[part], None if rows.y is None else rows.y[part], level)
            for part in _parts(rows)
        ]
        table = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
        place = list(table).index("aleatoric_std") + 1
        table.insert(place, "extrapolating", rows.extrapolating)
        return table

    def quantiles(self, rows: NewRows, levels: Array, warn: Warn) -> Array:
        """[row, level]."""
        if len(wrong := levels[~((levels > 0) & (levels < 1))]):
            raise InputError(
                f"A quantile's level is {wrong[0]:g}; it must lie between 0 and 1, as 0.95 does."
            )
        if beyond := [level for level in levels if not self.support.allows(abs(2 * level - 1))]:
            warn(
                f"The quantile at {beyond[0]:g} is extrapolated, since the model was calibrated"
                f" on only {self.support.count} {self.support.noun}."
            )
        return self._each(rows, lambda distribution: distribution.at(levels))

    def cdf(self, rows: NewRows, values: Array) -> Array:
        """The probability of at most each value, [row, value]."""
        if np.isnan(values).any():
            raise InputError("A value to compare the target with is NaN; it must be a number.")

        def probabilities(distribution: Quantiles) -> Array:
            found = np.empty((len(distribution.values), len(values)))
            for column, value in zip(found.T, values, strict=True):
                column[:] = distribution.cdf(np.full(len(found), value))
            return found

        return self._each(rows, probabilities)

    def sample(self, rows: NewRows, count: int, random: np.random.RandomState) -> Array:
        """Independent draws, [row, count]."""
        return self._each(
            rows, lambda each: each.at_logits(random.logistic(size=(len(each.values), count)))
        )

    def _each(self, rows: NewRows, ask: Callable[[Quantiles], Array]) -> Array:
        return np.concatenate([ask(self.distribution(rows.inputs[part])) for part in _parts(rows)])


def _parts(rows: NewRows) -> Iterator[slice]:
    for start in range(0, len(rows) or 1, _ROWS_AT_ONCE):
        yield slice(start, start + _ROWS_AT_ONCE)


@dataclass(frozen=True, kw_only=True)
class Component:
    """One recipe's networks in a mixture."""

    name: str
    share: float
    predictor: Predictor
    weights: Array  # [fold, member, parameter]
    recalibration: Recalibration

    def predict(self, inputs: Array) -> tuple[Quantiles, Array]:
        """The distribution from all folds, and the variance of the single networks' predictions."""
        # The fused engine treats every row alike, so no row's result depends on the other rows.
        predictor, engine = self.predictor, FusedEngine()
        x = predictor.features(inputs)
        outputs = np.stack([predictor.outputs(weights, x, engine) for weights in self.weights])
        centres = np.concatenate(list(map(predictor.head.centres, outputs)))
        variance = sum(np.square(centres - sum(centres) / len(centres))) / max(len(centres) - 1, 1)
        distribution = predictor.calibrated(predictor.raw(outputs), self.recalibration)
        return distribution, np.asarray(variance)


@dataclass(frozen=True)
class MixtureModel(Model):
    """The weighted mean of its components' quantiles, recalibrated."""

    components: tuple[Component, ...]  # the main one first
    calibration: MixtureCalibration
    calibrated_on: Support
    input_range: Array  # [2, input]: the least and the greatest value that was seen

    @property
    def main(self) -> tuple[Network, int]:
        first = self.components[0]
        return first.predictor.network, math.prod(first.weights.shape[:2])

    @property
    def support(self) -> Support:
        return self.calibrated_on

    def distribution(self, inputs: Array) -> Quantiles:
        return self._predict(inputs)[0]

    def summary(self, inputs: Array, y: Array | None, level: float | None) -> dict[str, Array]:
        distribution, epistemic_variance = self._predict(inputs)
        std = distribution.std
        columns = {"mean": distribution.mean, "std": std}
        if level is not None:
            columns["lower"], columns["upper"] = distribution.interval(level)
        columns["epistemic_std"] = epistemic = np.minimum(np.sqrt(epistemic_variance), std)
        columns["aleatoric_std"] = np.sqrt(np.square(std) - np.square(epistemic))
        return columns if y is None else columns | {"log_density": distribution.log_density(y)}

    def _predict(self, inputs: Array) -> tuple[Quantiles, Array]:
        """The distribution, and its epistemic variance.

        Beyond an input's range the networks level off and agree too well. So the prediction at the
        edge moves on by the lesser of two trends, if they agree: that just inside the edge, and
        that across the range. The greater of the two counts as a standard deviation.
        """
        low, high = self.input_range
        edge = inputs.clip(low, high)
        distribution, variance = self._mixture(edge)
        if (beyond := (np.abs(inputs - edge) > 0).any(axis=1)).any():
            edge, at_edge = edge[beyond], distribution.take(beyond)
            step = np.nan_to_num(inputs[beyond] - edge).clip(low - high, high - low)
            reach = (np.abs(step) / np.where(high > low, high - low, 1)).max(axis=1)
            near = at_edge.mean - self._mixture(edge - step)[0].mean
            across = edge - step / np.where(reach > 0, reach, 1)[:, None]
            far = reach * (at_edge.mean - self._mixture(across)[0].mean)
            variance[beyond] += np.maximum(np.square(near), np.square(far))
            move = np.median([near, far, np.zeros(len(far))], axis=0)
            distribution.values[beyond] = at_edge.moved(move, variance[beyond]).values
        return distribution, variance

    def _mixture(self, inputs: Array) -> tuple[Quantiles, Array]:
        parts, variances = zip(*(each.predict(inputs) for each in self.components), strict=True)
        shares = [each.share for each in self.components]
        variance = sum(share * each for share, each in zip(shares, variances, strict=True))
        return self.calibration(Quantiles.average(parts, shares)), np.asarray(variance)
