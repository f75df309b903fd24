"""From the strings of categories and texts to their inputs.

A level that the model names is found by one look-up. Only another string is taken apart, to find
it under another spelling, by its hash, or by its words.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.models.formats.onnx import spellings
from bdl_assets.models.formats.onnx.characters import (
    casefolded,
    code_points,
    fingerprint,
    fingerprints,
    positions,
    utf8,
)
from bdl_assets.models.formats.onnx.graph import Tensor, concat
from bdl_assets.models.formats.onnx.sha256 import sha256
from bdl_assets.models.formats.onnx.words import WHOLE, effects_of_parts
from bdl_assets.models.model import Model
from bdl_assets.models.predict.stand_ins import StandIns
from bdl_assets.tables.categories import BOOLEANS, CONCEALED, value_of
from bdl_assets.tables.columns import CategoryColumn, Column
from bdl_assets.tables.limits import MAX_TEXT_LENGTH
from bdl_assets.tables.options import Reading
from bdl_assets.tables.text import TextColumn
from bdl_assets.tables.values import Cells

# A level's record: which of its column's indicators is set, NaN if it could not be read, its doubt,
# and then its effects.
INDICATOR, FAULT, DOUBT, EFFECTS = range(4)
NO_INDICATOR, UNKNOWN_INDICATORS = 0, -1  # otherwise they are counted from 1


def level_names(column: Column) -> list[str]:
    """The levels of a category, or the whole values of a text, concealed ones included."""
    if isinstance(column, CategoryColumn):
        return list(column.categories)
    assert isinstance(column, TextColumn)
    return [column.vocabulary[at][1:] for at in np.flatnonzero(column.token_kinds == WHOLE)]


def read_strings(model: Model, column: Column, strings: Sequence[str]) -> Array:
    frame = pd.DataFrame({column.name: pd.Series(strings, dtype="string")})
    return column.read(Cells.of(frame, Reading(na=model.na, decimal="."), None), column.name)


@dataclass
class LevelTables:
    """The records of all columns of strings, and four ways to find a record's number."""

    model: Model
    width: int  # of a record
    columns: list[Column] = field(default_factory=list)
    records: list[Array] = field(default_factory=list)  # each column's start with a new level's
    as_given: dict[str, int] = field(default_factory=dict)
    by_name: dict[int, int] = field(default_factory=dict)
    by_value: dict[int, int] = field(default_factory=dict)
    by_hash: dict[int, int] = field(default_factory=dict)

    def add(self, column: Column, stand_ins: StandIns | None) -> None:
        at, first, names = len(self.columns), sum(map(len, self.records)), level_names(column)
        named = [name for name in names if not name.startswith(CONCEALED)]
        unread = next((name for name in named if re.fullmatch(spellings.UNREAD, name)), None)
        if unread and len(named) < len(names):
            raise InputError(
                f"{column.name!r} cannot be exported: it has rare levels, and ONNX cannot match"
                f" those that are written like {unread[:40]!r}. Fit again with that column as"
                " numbers or dates, or with plain names for its levels."
            )
        usual = self._usual_spellings(column, named)
        values = read_strings(self.model, column, usual)
        if isinstance(column, TextColumn):
            # A whole value's own effect is enough where the words are added to it.
            assert column.effects is not None
            wholes = column.effects[column.token_kinds == WHOLE]
            inputs = np.vstack([np.zeros(column.width), wholes, column.inputs(values)])
            numbers = 1 + len(names) + np.arange(len(usual))
        else:
            inputs, numbers = column.inputs(np.arange(-1, len(names))), 1 + values
        for spelling, number in zip(usual, numbers.tolist(), strict=True):
            if number:
                self.as_given[f"{at}:{spelling}"] = first + number
        self._add_names(column, at, dict(enumerate(names, first + 1)), first)
        self.columns.append(column)
        self.records.append(self._records(column, inputs.astype(float), stand_ins))

    def _usual_spellings(self, column: Column, named: list[str]) -> list[str]:
        usual = [*named, "", *self.model.na]
        if isinstance(column, CategoryColumn):
            usual += [*BOOLEANS, *map(str.title, BOOLEANS), *map(value_of, named)]
            usual += [f"{name}.0" for name in named if name.isdigit()]
        if not _keeps_case(column):  # only ASCII letters are lowered before the look-up
            usual += [f(name) for name in named if not name.isascii() for f in _CASES]
            usual = [each.encode().lower().decode() for each in usual]
        return list(dict.fromkeys(usual))

    def _add_names(self, column: Column, at: int, names: dict[int, str], new: int) -> None:
        by_value, by_hash = defaultdict(list), defaultdict(list)
        for number, name in names.items():
            if name.startswith(CONCEALED):
                key = np.uint64((int(name[1:17], 16) + at) % 2**64)
                by_hash[int(key.astype(np.int64))].append(number)
                continue
            self.by_name[fingerprint(name, at)] = number
            if isinstance(column, CategoryColumn):
                by_value[fingerprint(value_of(name), at)].append(number)
        for table, matches in ((self.by_value, by_value), (self.by_hash, by_hash)):
            table |= {key: each[0] if len(each) == 1 else new for key, each in matches.items()}

    def _records(self, column: Column, inputs: Array, stand_ins: StandIns | None) -> Array:
        records = np.zeros((len(inputs), self.width))
        if stand_ins:
            records[:, DOUBT] = stand_ins.doubt(inputs)
            stand_ins.make_familiar(inputs, records[:, DOUBT] > 0)
        plain, effects = np.hsplit(inputs, [column.width - column.learnt_inputs])
        records[:, INDICATOR] = np.nan_to_num(
            plain @ np.arange(1, 1 + plain.shape[1]), nan=UNKNOWN_INDICATORS
        )
        records[:, EFFECTS : EFFECTS + column.learnt_inputs] = effects
        return records

    def __call__(self, strings: Tensor) -> Tensor:
        """From [row, column] to [row, column, record]."""
        graph, count = strings.graph, len(self.columns)
        # This removes the spaces around them. Without a word among them, it would give no column.
        words = concat([strings.reshape(-1), strings.like(["word"])])
        trimmed = graph.node("StringSplit", [words], [object, np.int64], maxsplit=0)[0]
        strings = trimmed[:-1].reshape(-1, count)
        if not all(cased := list(map(_keeps_case, self.columns))):
            # Its default locale is missing on many machines, and then no session starts.
            lower = strings.reshape(-1).op(
                "StringNormalizer", case_change_action="LOWER", locale="C"
            )
            lower = lower.reshape(-1, count)
            strings = strings.where(graph.constant(cased), lower) if any(cased) else lower
        keys = strings.like([f"{at}:" for at in range(count)]).op("StringConcat", strings)
        numbers = keys.look_up(self.as_given)
        records, missed = graph.constant(np.vstack(self.records)).take(numbers), numbers < 0

        def with_others() -> Tensor:
            places = missed.places()
            _, firsts, copies = keys.reshape(-1).take(places).unique()
            distinct = places.take(firsts)
            found = self._of_others(strings.reshape(-1).take(distinct), distinct[:, None] % count)
            flat = records.reshape(-1, self.width).put(places, found.take(copies))
            return flat.reshape(-1, count, self.width)

        return graph.when(missed.any(), with_others, records)

    def _of_others(self, strings: Tensor, column: Tensor) -> Tensor:
        """[string, record], for strings of these columns, [string, 1]."""
        graph = strings.graph

        def of_column(facts: Any) -> Tensor:
            return graph.constant(facts).take(column)

        text = spellings.stripped(code_points(strings))
        if self.model.na:
            tokens = {fingerprint(token.casefold(), 0): 1 for token in self.model.na}
            text = text.mask(fingerprints(casefolded(text), column * 0).look_up(tokens) > 0, 0)
        text = spellings.categories(text, of_column(list(map(_keeps_case, self.columns))))
        texts = {at: each for at, each in enumerate(self.columns) if isinstance(each, TextColumn)}
        is_text = of_column([at in texts for at in range(len(self.columns))])
        text = text.mask(is_text & (positions(text) >= MAX_TEXT_LENGTH), 0)
        value = spellings.values(text)
        number = fingerprints(text, column).look_up(self.by_name)
        number = number.mask(number < 0, fingerprints(value, column).look_up(self.by_value))
        conceals = of_column([_conceals(each) for each in self.columns])
        if self.by_hash:

            def by_hash() -> Tensor:
                keys = (sha256(utf8(value)) + column.cast(np.uint64)).cast(np.int64)
                return number.mask(number < 0, keys.look_up(self.by_hash))

            number = graph.when(((number < 0) & conceals).any(), by_hash, number)
        unread = strings[:, None].op("RegexFullMatch", dtype=bool, pattern=spellings.UNREAD)
        faulty = unread & (number < 0) & (conceals | ~is_text)
        number = number.mask(number < 0, of_column(np.cumsum([0, *map(len, self.records)])))
        records = graph.constant(np.vstack(self.records)).take(number.reshape(-1))
        records = records.mask(faulty & (np.arange(self.width) == FAULT), np.nan)
        if not texts:
            return records

        def with_words() -> Tensor:
            effects = effects_of_parts(texts, text[:, :MAX_TEXT_LENGTH], column)
            return records + effects.op("Pad", [0, EFFECTS, 0, 0])

        return graph.when(is_text.any(), with_words, records)


_CASES = str.upper, str.title, str.capitalize


def _keeps_case(column: Column) -> bool:
    return isinstance(column, CategoryColumn) and column.keep_case


def _conceals(column: Column) -> bool:
    return any(name.startswith(CONCEALED) for name in level_names(column))
