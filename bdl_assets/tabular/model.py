"""A trained model, with everything that a prediction needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.evaluation.quantiles import Quantiles
from bdl_assets.nets.architecture import Network
from bdl_assets.tables.encoding import Encoding
from bdl_assets.tables.header import find_column, match
from bdl_assets.tables.notes import decimal_notes
from bdl_assets.tables.options import Reading
from bdl_assets.tables.values import Cells

Warn = Callable[[str], None]
_ROWS_AT_ONCE = 2_000


@dataclass(frozen=True)
class NewRows:
    """Rows to predict, as a model has read them."""

    values: list[Array]  # each column's, as `Column.read` gives them
    inputs: Array  # [row, input], not standardised
    extrapolating: Array  # [row]
    y: Array | None  # if they come with the target

    def __len__(self) -> int:
        return len(self.inputs)

    def parts(self) -> Iterator[slice]:
        """Pieces small enough to predict at once. There is one even without rows."""
        for start in range(0, len(self) or 1, _ROWS_AT_ONCE):
            yield slice(start, start + _ROWS_AT_ONCE)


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
    def read_target(self, cells: Cells, name: str) -> Array:
        """The numbers or the classes' indices, with NaN where the target is missing."""

    @abstractmethod
    def predict(self, rows: NewRows, level: float) -> pd.DataFrame:
        """The columns of `bdl predict`."""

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
        values, inputs, extrapolating = self.encoding.encode(cells, names, warn)
        y = None if target is None else self.read_target(cells, target)
        return NewRows(values, inputs, extrapolating, y)


class NumberModel(Model):
    """A model whose target is a number."""

    @abstractmethod
    def distribution(self, inputs: Array) -> Quantiles:
        """The calibrated predictive distribution."""

    @abstractmethod
    def summary(self, inputs: Array, y: Array | None, level: float | None) -> dict[str, Array]:
        """The numeric columns of `predict`."""

    def read_target(self, cells: Cells, name: str) -> Array:
        return cells.values(name, "number")

    def predict(self, rows: NewRows, level: float | None) -> pd.DataFrame:
        """A row of predictions for each row. Without a level there is no interval."""
        if level is not None:
            self.support.check(level)
        parts = [
            self.summary(rows.inputs[part], None if rows.y is None else rows.y[part], level)
            for part in rows.parts()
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
        return np.concatenate([ask(self.distribution(rows.inputs[part])) for part in rows.parts()])
