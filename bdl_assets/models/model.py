"""A trained model, with everything that a prediction needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.core.process_state import ONE_BLAS_THREAD
from bdl_assets.models.predict.distance import Reach, widening
from bdl_assets.models.predict.networks import Component
from bdl_assets.models.predict.reference import Reference
from bdl_assets.models.predict.stand_ins import StandIns
from bdl_assets.models.tasks.task import Task
from bdl_assets.nets.architecture import Network
from bdl_assets.tables.categories import concealed
from bdl_assets.tables.columns import CategoryColumn, NumberColumn
from bdl_assets.tables.encoding import Encoding, raw_inputs
from bdl_assets.tables.header import find_column, match
from bdl_assets.tables.notes import decimal_notes, prediction_warnings
from bdl_assets.tables.options import Reading
from bdl_assets.tables.typed import distinct_texts
from bdl_assets.tables.values import Cells

Warn = Callable[[str], None]
_ROWS_AT_ONCE = 1_024
_NAMED_LABELS = 5


@dataclass(frozen=True)
class NewRows:
    """Rows to predict, as a model has read them."""

    values: list[Array]  # each column's, as `Column.read` gives them
    inputs: Array  # [row, input], not standardised
    y: Array | None  # if they come with the target
    new_levels: Array  # [row]: a hash of its categories that the model has not seen, or else 0
    unknown_labels: tuple[str, ...] = ()  # the commonest that are none of the model's classes

    def __len__(self) -> int:
        return len(self.inputs)

    def parts(self, most: int = _ROWS_AT_ONCE) -> Iterator[slice]:
        """Pieces small enough to predict at once. There is one even without rows."""
        size = min(most, _ROWS_AT_ONCE)
        return (slice(start, start + size) for start in range(0, len(self) or 1, size))


@dataclass(frozen=True)
class Support:
    """What a calibration rests on. n units support the levels up to n / (n + 1)."""

    units: float  # with weights, their effective number
    noun: str = "rows"  # or groups
    rows: float = math.inf  # the effective number that trained, if it is known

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
class Dependence:
    """How the errors of a table's rows were tied to each other. Models save these fields."""

    by: str = "rows"  # or "group", or "inputs" for rows with equal ones
    share: float = 0.0  # of the variance, which the rows of one group have in common
    groups: float = math.inf  # that trained


@dataclass(frozen=True, kw_only=True)
class Model:
    """A calibrated mixture of recipes. It is saved as these fields."""

    target: str
    offered: tuple[str, ...]  # the candidate inputs, including those that were set aside
    decimal: str  # the decimal mark of its table
    na: tuple[str, ...]
    encoding: Encoding
    task: Task
    components: tuple[Component, ...]  # the main one first
    calibration: Any  # of the task's `calibration_type`
    support: Support
    reference: Reference | None
    stand_ins: tuple[StandIns, ...] = ()
    reaches: tuple[Reach, ...] = ()
    dependence: Dependence = Dependence()

    @property
    def main(self) -> tuple[Network, int]:
        """The shape of the networks that weigh most, and their number in all folds."""
        first = self.components[0]
        return first.network, math.prod(first.weights.shape[:2])

    @property
    def explained(self) -> Reference:
        if self.reference is None:
            raise InputError("This model kept nothing to explain itself by. Fit it again.")
        return self.reference

    def read(
        self,
        frame: pd.DataFrame,
        reading: Reading,
        warn: Warn | None = None,
        *,
        labelled: bool = True,
    ) -> NewRows:
        """`warn` gets a sentence for each column with unseen categories or a doubtful reading.

        Unless the rows may be `labelled`, a column that is named as the target is left unread.
        """
        columns, header = self.encoding.columns, tuple(frame.columns.tolist())
        names = _input_names(tuple(column.name for column in columns), header)
        target = match(self.target, header) if labelled else None
        reading = reading.with_na(self.na)
        cells = Cells(frame, reading.decimal or self.decimal, reading.na, reading.dates)
        numbers = [n for c, n in zip(columns, names, strict=True) if isinstance(c, NumberColumn)]
        if not all(map(cells.is_typed, [*numbers, target] if target else numbers)):
            used = frame[[name for name in header if name in (target, *names)]]
            cells = Cells.of(used, reading, self.decimal)
        values = [column.read(cells, name) for column, name in zip(columns, names, strict=True)]
        if warn:
            for message in self._doubts(cells, names, values):
                warn(message)
        new_levels = np.zeros(len(frame), np.uint64)
        for at, (column, name) in enumerate(zip(columns, names, strict=True)):
            if isinstance(column, CategoryColumn) and (is_new := values[at] < 0).any():
                places, texts = distinct_texts(cells.column(name)[is_new])
                labels = (
                    f"{at}{concealed(cells.category(t, column.keep_case))[1:]}" for t in texts
                )
                new_levels[is_new] += pd.util.hash_array(
                    np.array([*labels], object), categorize=False
                )[places]
        rows = NewRows(values, raw_inputs(columns, values, "F"), None, new_levels)
        return rows if target is None else self.with_target(rows, cells, target)

    def _doubts(self, cells: Cells, names: Sequence[str], values: list[Array]) -> Iterator[str]:
        for note in decimal_notes(cells):
            yield note.text.flags  # only a file has a separator to cast that doubt
        for at, (column, name) in enumerate(zip(self.encoding.columns, names, strict=True)):
            yield from prediction_warnings(column, cells, name, values[at])
            if self.reference and self.reference.importances[at, 1] > 0 and cells.is_empty(name):
                yield f"{name!r} matters to the model, and is missing in every row."

    def extrapolating(self, rows: NewRows, part: slice = slice(None)) -> Array:
        """Marks the rows that lie outside what the model has seen."""
        inputs = rows.inputs[part]
        outside = self.encoding.extrapolating([each[part] for each in rows.values], inputs)
        return np.any([outside, *(reach.in_hole(inputs) for reach in self.reaches)], axis=0)

    def with_target(self, rows: NewRows, cells: Cells, name: str) -> NewRows:
        rows = replace(rows, y=(y := self.task.read_new(cells, name)))
        if not self.task.classes:
            return rows
        unknown = cells.text(name)[y < 0].value_counts().index[:_NAMED_LABELS]
        return replace(rows, unknown_labels=tuple(unknown))

    @ONE_BLAS_THREAD  # so that the stacks need not each set the limit
    def forecast(self, inputs: Array, *, apportion: bool = True) -> tuple[Any, Array]:
        """The task's prediction of these rows and, if it is to `apportion`, its epistemic part."""
        factors = widening(self.reaches, inputs)
        doubts = np.array([each.doubt(inputs) for each in self.stand_ins])
        familiar = np.array(inputs, order="F")
        for at in np.flatnonzero(doubts.any(axis=-1)):
            self.stand_ins[at].make_familiar(familiar, doubts[at] > 0)
        prediction, epistemic = self.task.predict(
            self._mixture, familiar, apportion | (factors > 1)
        )
        if (rows := doubts.any(axis=0)).any():
            points = self._with_stand_ins(familiar[rows], doubts[:, rows] > 0)
            doubt = doubts[:, rows].max(axis=0)
            prediction[rows], added = self.task.among(prediction[rows], points, doubt)
            epistemic[rows] += added
        if (rows := factors > 1).any():
            off_the_data = prediction[rows], epistemic[rows], factors[rows]
            prediction[rows], added = self.task.spread_out(*off_the_data)
            epistemic[rows] += added
        return prediction, epistemic

    def level_variances(self, inputs: Array) -> Array:
        """How much each row's mean would vary if its new categories were known ones."""
        if not self.stand_ins:
            return np.zeros(len(inputs))
        is_new = np.array([each.is_new(inputs) for each in self.stand_ins])
        return self._with_stand_ins(inputs, is_new)[..., 0].var(axis=0)

    def _with_stand_ins(self, inputs: Array, replaced: Array) -> Array:
        """[level, row, target]. `replaced` is [column, row]."""
        levels, points = len(self.stand_ins[0].inputs), []
        for start in range(0, len(inputs), step := _ROWS_AT_ONCE // levels):
            part = slice(start, start + step)
            varied = np.repeat(inputs[None, part], levels, axis=0)
            for at in np.flatnonzero(replaced[:, part].any(axis=1)):
                # Each column goes through its levels in another order, so that they do not add up.
                order = np.arange(levels) * (2 * at + 1) % levels
                self.stand_ins[at].put_into(varied, replaced[at, part], order)
            rows = np.concatenate(varied)
            prediction, _ = self.task.predict(self._mixture, rows, np.zeros(len(rows), bool))
            points.append(self.task.point_of(prediction).reshape(*varied.shape[:2], -1))
        return np.concatenate(points, axis=1)

    def _mixture(self, inputs: Array, wanted: Array) -> tuple[Any, Array]:
        task, parts, disagreement = self.task, [], np.zeros(len(inputs))
        inputs, rows = np.asfortranarray(inputs), slice(None) if wanted.all() else wanted
        for component in self.components:
            outputs = component.outputs_by_fold(inputs)
            parts.append(task.of_outputs(component, outputs))
            if wanted.any():
                by_network = outputs.reshape(-1, *outputs.shape[2:])[:, rows]
                disagreement[rows] += component.share * task.disagreement(component, by_network)
        mixed = task.mix(parts, [component.share for component in self.components])
        return self.calibration(mixed), disagreement

    def points(self, inputs: Array) -> Array:
        return self.task.point_of(self.forecast(inputs, apportion=False)[0])

    def uncertainties(self, inputs: Array) -> Array:
        return self.task.uncertainty(self.forecast(inputs, apportion=False)[0])

    def ask(self, rows: NewRows, question: Callable[[Any], Array]) -> Array:
        """The answers to a question about the rows' prediction, which is made part by part."""
        forecasts = (self.forecast(rows.inputs[part], apportion=False) for part in rows.parts())
        return np.concatenate([question(prediction) for prediction, _ in forecasts])

    def predict(self, rows: NewRows, level: float) -> pd.DataFrame:
        """The columns of `bdl predict`."""
        self.support.check(level)
        tables = []
        for part in rows.parts():
            prediction, epistemic = self.forecast(rows.inputs[part])
            columns = self.task.columns(prediction, epistemic, self.calibration, level)
            columns["extrapolating"] = self.extrapolating(rows, part)
            if rows.y is not None:
                columns |= self.task.columns_given(prediction, rows.y[part])
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True).infer_objects()

    def quantiles(self, rows: NewRows, levels: Array, warn: Warn) -> Array:
        """[row, level], where the prediction is a quantile function."""
        if len(wrong := levels[~((levels > 0) & (levels < 1))]):
            raise InputError(
                f"A quantile's level is {wrong[0]:g}; it must lie between 0 and 1, as 0.95 does."
            )
        if beyond := [level for level in levels if not self.support.allows(abs(2 * level - 1))]:
            warn(
                f"The quantile at {beyond[0]:g} is extrapolated, since the model was calibrated"
                f" on only {self.support.count} {self.support.noun}."
            )
        return self.ask(rows, lambda distribution: distribution.at(levels))

    def cdf(self, rows: NewRows, values: Array) -> Array:
        """The probability of at most each value, [row, value], likewise."""
        if np.isnan(values).any():
            raise InputError("A value to compare the target with is NaN; it must be a number.")

        def probabilities(distribution: Any) -> Array:
            found = np.empty((len(distribution.mean), len(values)))
            for column, value in zip(found.T, values, strict=True):
                column[:] = distribution.cdf(np.full(len(found), value))
            return found

        return self.ask(rows, probabilities)


@lru_cache(maxsize=64)
def _input_names(inputs: tuple[str, ...], header: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(find_column(name, header, "the model's input") for name in inputs)
