"""Short text as a column: it is known by its words and its groups of three letters."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bdl_assets.core.arrays import Array
from bdl_assets.tables.categories import concealed
from bdl_assets.tables.columns import NAMED_ROWS, Column, UnusableColumnError
from bdl_assets.tables.limits import MAX_LEVELS, MAX_TEXT_LENGTH, MAX_TOKENS
from bdl_assets.tables.values import Cells

_WORD = re.compile(r"\w+")
# A token starts with the mark of its kind, and each kind has a prior of its own.
_WHOLE, _WORDS, _LETTERS = _KINDS = "=wl"


def _parts(text: str) -> Iterator[str]:
    for word in _WORD.findall(text):
        yield _WORDS + word
        padded = f" {word} "
        yield from (_LETTERS + padded[at : at + 3] for at in range(len(word)))


def _shared_tokens(texts: Array) -> dict[str, int]:
    """How many rows have each. A whole value is a level too, and is concealed if it is rare."""
    levels, parts = Counter(texts), Counter[str]()
    for text, count in levels.items():
        parts.update(dict.fromkeys(_parts(text), count))
    return {token: rows for token, rows in parts.most_common(MAX_TOKENS) if rows >= NAMED_ROWS} | {
        _WHOLE + (text if rows >= NAMED_ROWS else concealed(text)): rows
        for text, rows in levels.most_common(MAX_LEVELS)
        if rows > 1
    }


@dataclass(frozen=True, kw_only=True)
class TextColumn(Column):
    """Its values are its texts, and its only inputs are the effects of their tokens."""

    vocabulary: tuple[str, ...]  # sorted, so that each kind of token is one stretch
    rarity: Array = field(compare=False)  # [token]: its inverse document frequency

    kind: ClassVar[str] = "text"
    is_ordered = False

    @classmethod
    def learn(cls, cells: Cells, name: str, keep_case: bool) -> tuple[Self, Array]:
        texts = cls._texts(cells, name)
        if not (rows := _shared_tokens(texts)):
            raise UnusableColumnError("its rows have no words in common")
        return cls._of(name, rows, len(texts)), texts

    @classmethod
    def _of(cls, name: str, rows: dict[str, int], total: int) -> Self:
        vocabulary, counts = zip(*sorted(rows.items()), strict=True)
        return cls(name=name, vocabulary=vocabulary, rarity=1 + np.log(total / np.array(counts)))

    def summarised(self, values: Array, weights: Array | None = None) -> Self:
        """The tokens are counted anew, since copies of one row must not make its words common."""
        return self._of(self.name, _shared_tokens(values) or {_WHOLE: 1}, len(values))

    def read(self, cells: Cells, name: str) -> Array:
        return self._texts(cells, name)

    @staticmethod
    def _texts(cells: Cells, name: str) -> Array:
        return cells.categories(name).str.slice(0, MAX_TEXT_LENGTH).to_numpy(object)

    def plain_inputs(self, values: Array) -> Array:
        return np.empty((len(values), 0))

    def inputs(self, values: Array) -> Array:
        """A model's summary of the column holds inputs in the place of texts."""
        return values if values.ndim == 2 else super().inputs(values)

    @cached_property
    def token_kinds(self) -> Array:
        return np.array([_KINDS.index(token[0]) for token in self.vocabulary])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {token: place for place, token in enumerate(self.vocabulary)}

    def _places_in(self, text: str) -> list[int]:
        """−1 stands for the tokens that it does not know."""
        places = self._places
        whole = places.get(_WHOLE + text, places.get(_WHOLE + concealed(text), -1))
        return sorted({whole, *(places.get(part, -1) for part in _parts(text))})

    def tokens(self, values: Array) -> sparse.csr_array:
        """Each kind of token has tf-idf weights of length 1 in a row."""
        codes, texts = pd.factorize(values)
        places = [self._places_in(text) for text in texts]
        rows = np.repeat(np.arange(len(texts)), list(map(len, places))).astype(int)
        tokens = np.array([place for each in places for place in each], int)
        rows, tokens = rows[tokens >= 0], tokens[tokens >= 0]
        weights, groups = self.rarity[tokens], rows * len(_KINDS) + self.token_kinds[tokens]
        weights = weights / np.sqrt(np.bincount(groups, np.square(weights)))[groups]
        shape = len(texts), len(self.vocabulary)
        return sparse.csr_array((weights, (rows, tokens)), shape)[codes]

    def _effects_of(self, values: Array, effects: Array) -> Array:
        return self.tokens(values) @ effects

    def unseen(self, values: Array) -> Array:
        return np.diff(self.tokens(values).indptr) == 0
