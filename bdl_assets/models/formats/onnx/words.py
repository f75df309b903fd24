"""The effects of texts by their words and groups of three letters, as in `tables.text`."""

import re
from collections.abc import Mapping
from functools import cache

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.models.formats.onnx.characters import (
    CODE_POINTS,
    fingerprint,
    fingerprint_terms,
    positions,
    shifted,
    so_far,
)
from bdl_assets.models.formats.onnx.graph import Tensor, concat
from bdl_assets.tables.text import TextColumn

WHOLE, _WORDS, _LETTERS = range(3)  # the kinds of tokens


def effects_of_parts(columns: Mapping[int, TextColumn], text: Tensor, column: Tensor) -> Tensor:
    """[string, effect]. `column` is [string, 1], and holds each one's key in `columns`."""
    graph, numbers = text.graph, dict[int, int]()
    rows = [np.zeros(1 + max(each.learnt_inputs for each in columns.values()))]  # for no token
    kinds = [0]
    for at, each in columns.items():
        assert each.effects is not None
        for place in np.flatnonzero(each.token_kinds != WHOLE):
            kind, rarity = int(each.token_kinds[place]), each.rarity[place]
            numbers[fingerprint(each.vocabulary[place][1:], 3 * at + kind)] = len(rows)
            rows.append(rarity * np.r_[rarity, each.effects[place]])
            kinds.append(kind - _WORDS)
    tokens = _fingerprints(text, 3 * column).look_up(numbers, 0)
    pairs = (text.size().arange()[:, None] * len(rows) + tokens).unique()[0]  # each counts once
    token = pairs % len(rows)
    group = pairs // len(rows) * 2 + graph.constant(kinds).take(token)
    sums = graph.zeros(text.size() * 2, len(rows[0]))
    sums = sums.put(group, graph.constant(rows).take(token), "add").reshape(-1, 2, len(rows[0]))
    return (sums[:, :, 1:] / sums[:, :, :1].maximum(1e-300).sqrt()).sum(1, keep=False)


def _fingerprints(text: Tensor, salts: Tensor) -> Tensor:
    """[string, token], among others that are of no token."""
    graph = text.graph
    inside = graph.constant(_word_characters()).take(text.minimum(CODE_POINTS - 1))
    letters = text.where(inside, 0)
    before, after = (shifted(letters, by).maximum(ord(" ")) for by in (1, -1))
    groups = fingerprint_terms(salts + _LETTERS, 0)
    for place, each in enumerate((before, letters, after), 1):
        groups = groups + fingerprint_terms(each, place)
    first = inside & before.equals(ord(" "))
    word, at = so_far(first), positions(text)
    empty = graph.zeros(text.size(), text.size(1) + 1, dtype=np.int64)
    starts = empty.op("ScatterElements", word, at.where(first, 0), axis=1, reduction="add")
    terms = fingerprint_terms(letters, at + 1 - starts.op("GatherElements", word, axis=1))
    words = empty.cast(np.uint64) + fingerprint_terms(salts + _WORDS, 0)
    words = words.op("ScatterElements", word, terms, axis=1, reduction="add")
    return concat([words, groups], 1).cast(np.int64)


@cache
def _word_characters() -> Array:
    is_word = np.zeros(CODE_POINTS, bool)
    for stretch in re.finditer(r"\w+", "".join(map(chr, range(CODE_POINTS)))):
        is_word[stretch.start() : stretch.end()] = True
    return is_word
