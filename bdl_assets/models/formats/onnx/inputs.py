"""From the file's columns to a model's inputs, as in `tables.columns`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.models.formats.onnx import levels
from bdl_assets.models.formats.onnx.graph import Tensor, concat
from bdl_assets.models.model import Model
from bdl_assets.tables.columns import (
    DateColumn,
    ExposureColumn,
    NumberColumn,
    TimeColumn,
    narrowed,
)
from bdl_assets.tables.values import MAX_MAGNITUDE, placeholders
from bdl_assets.tables.zones import DAYS_WITH_RULES, offsets_in

DAY = 86_400  # seconds
_Part = tuple[Tensor, Sequence[int]]  # [row, value], and each value's input, or −1 for none


@dataclass(frozen=True)
class EncodedRows:
    inputs: Tensor  # [row, input], with doubtful levels made familiar
    doubts: Tensor | None  # [row, column with stand-ins]
    faults: Tensor  # [row, 1]: NaN if a cell could not be read, and otherwise 0


def encoded(model: Model, numbers: Tensor | None, strings: Tensor | None) -> EncodedRows:
    """Both are [row, column], for the model's columns of that type."""
    columns = model.encoding.columns
    starts = dict(zip(np.cumsum([0, *(c.width for c in columns)]).tolist(), columns, strict=False))
    numeric = {at: each for at, each in starts.items() if isinstance(each, NumberColumn)}
    parts, faults, doubts = list[_Part](), [], None
    if numbers:
        values = _values(model, list(numeric.values()), numbers)
        refused = values.abs() > MAX_MAGNITUDE  # by the model
        if any(exposure := [isinstance(each, ExposureColumn) for each in numeric.values()]):
            refused = refused | (~(values >= 0) & exposure)
        faults.append(values.like(np.nan).where(refused, 0))
        parts += _of_numbers(numeric, values.mask(refused, np.nan))
    if strings:
        others = {at: each for at, each in starts.items() if at not in numeric}
        learnt = max(each.learnt_inputs for each in others.values())
        tables = levels.LevelTables(model, levels.EFFECTS + learnt)
        stand_ins = {each.first: replace(each, first=0) for each in model.stand_ins}
        for at, column in others.items():
            tables.add(column, stand_ins.get(at))
        records = tables(strings)
        faults.append(records.take(levels.FAULT, 2))
        if stand_ins:
            doubts = records.take(levels.DOUBT, 2).take(list(map(list(others).index, stand_ins)), 1)
        plain = {at: each.width - each.learnt_inputs for at, each in others.items()}
        if most := max(plain.values()):
            indicators = np.vstack([np.zeros(most), np.eye(most), np.full(most, np.nan)])
            chosen = records.take(levels.INDICATOR, 2).cast(np.int64)
            places = [at + n if n < plain[at] else -1 for at in others for n in range(most)]
            parts.append((records.like(indicators).take(chosen).reshape(0, -1), places))
        places = [
            at + plain[at] + n if 0 <= n < each.learnt_inputs else -1
            for at, each in others.items()
            for n in range(-levels.EFFECTS, learnt)
        ]
        parts.append((records.reshape(0, -1), places))
    targets = np.concatenate([places for _, places in parts])
    order = np.argsort(targets)[(targets < 0).sum() :]
    inputs = concat([part for part, _ in parts], 1).take(order, 1)
    return EncodedRows(inputs, doubts, concat(faults, 1).sum())


def _values(model: Model, columns: list[NumberColumn], numbers: Tensor) -> Tensor:
    """As `Column.read` gives them. The file takes dates and times in seconds."""
    in_days = np.array([isinstance(each, DateColumn | TimeColumn) for each in columns])
    for placeholder in np.unique(placeholders(model.na, model.decimal)):
        numbers = numbers.mask(numbers.equals(np.where(in_days, np.nan, placeholder)), np.nan)
    values = numbers / np.where(in_days, DAY, 1) if in_days.any() else numbers
    for at, column in enumerate(columns):
        own = np.arange(len(columns)) == at
        if isinstance(column, DateColumn) and column.zone:
            changes, offsets = _zone_rules(column.zone)
            passed = (numbers.take([at], 1).round() >= changes).cast(np.int64).sum()
            values = values + values.like(offsets / 1440).take(passed) * own
        elif isinstance(column, DateColumn) and len(column.offsets) == 1:
            values = values + column.offsets[0] / 1440 * own
    return values


def _zone_rules(zone: str) -> tuple[Array, Array]:
    """The seconds at which a zone's offset changes, and its minutes before, between and after."""
    days = np.arange(*DAYS_WITH_RULES)
    offsets = offsets_in(zone, days)
    changes = np.flatnonzero(np.diff(offsets))
    last = days[changes] * DAY  # with the old offset, found by bisection
    for step in 2 ** np.arange(17)[::-1]:
        last += step * (offsets_in(zone, (last + step) / DAY) == offsets[changes])
    return np.r_[last + 1, np.inf], offsets[np.r_[changes, -1, -1]]


def _of_numbers(columns: dict[int, NumberColumn], values: Tensor) -> list[_Part]:
    """`columns` has each under the place of its first input."""
    missing, numbered = values.is_nan(), list(enumerate(columns.items()))
    parts: list[_Part] = [(values.mask(missing, [c.fill for c in columns.values()]), [*columns])]
    if any(each.gaps for each in columns.values()):
        places = [at + 1 + 2 * len(c.cycles) if c.gaps else -1 for at, c in columns.items()]
        parts.append((missing.cast(float), places))
    waves = [
        (source, at + 1 + 2 * n + cosine, period, cosine * np.pi / 2)
        for source, (at, column) in numbered
        for n, period in enumerate(column.cycles)
        for cosine in (0, 1)
    ]
    if waves:
        sources, places, periods, phases = map(list, zip(*waves, strict=True))
        within = values.take(sources, 1).op("Mod", values.like(periods), fmod=1)
        sines = (2 * np.pi * within / periods + phases).op("Sin")
        parts.append(((sines * 1e12).round() / 1e12, places))
    if coded := [(n, at, column) for n, (at, column) in numbered if column.effects is not None]:
        places = [at + n for _, at, c in coded for n in range(c.width - c.learnt_inputs, c.width)]
        effects = _of_codes([c for *_, c in coded], values.take([n for n, *_ in coded], 1))
        parts.append((effects, places))
    return parts


def _of_codes(columns: list[NumberColumn], values: Tensor) -> Tensor:
    codes = np.full((len(columns), max(len(each.codes) for each in columns)), np.nan)
    effects = np.zeros((*codes.shape, columns[0].learnt_inputs))
    for at, column in enumerate(columns):
        assert column.effects is not None
        distinct, firsts = np.unique(narrowed(np.array(column.codes)), return_index=True)
        codes[at, : len(firsts)], effects[at, : len(firsts)] = distinct, column.effects[firsts]
    rounded = values.where(values.abs() > 1e4, values.cast(np.float32).cast(float))
    matches = rounded.transpose(1, 0)[:, :, None].equals(codes[:, None]).cast(float)
    return (matches @ effects).transpose(1, 0, 2).reshape(0, -1)
