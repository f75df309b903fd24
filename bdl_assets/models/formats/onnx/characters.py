"""Strings as code points, [string, position], with zeros after each one's end."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.models.formats.onnx.graph import Tensor, concat

MAX_BYTES = 2_000  # of a string are read
CODE_POINTS = 0x33000  # no later one is a letter, or has another form
_PAIR = 1 << 21
_FACTORS = generator("fingerprints").integers(2**64, size=MAX_BYTES + 1, dtype=np.uint64)
# UTF-8, by a character's number of bytes: the marks in its bytes, and the worth of the other bits.
_MARKS = np.array([[0, 0, 0, 0], [192, 128, 0, 0], [224, 128, 128, 0], [240, 128, 128, 128]])
_WORTH = np.array([[1, 0, 0, 0], [64, 1, 0, 0], [4096, 64, 1, 0], [262144, 4096, 64, 1]])


def code_points(strings: Tensor) -> Tensor:
    graph, data = strings.graph, _bytes(strings)
    lengths = np.searchsorted([192, 224, 240], np.arange(256), "right")
    worth = _WORTH[lengths] * (np.arange(256) // 64 != 2)[:, None]  # none, inside a character
    windows = concat([shifted(data, -by)[:, :, None] for by in range(4)], 2)
    bits = windows - graph.constant(_MARKS[lengths]).take(data)
    return compacted((bits * graph.constant(worth).take(data)).sum(keep=False))


def _bytes(strings: Tensor) -> Tensor:
    """No operator looks into a string, but `Unique` sorts them.

    So the next byte is the greatest that leaves the known start no greater than the whole string.
    It is found by its two hexadecimal digits.
    """
    graph, whole = strings.graph, strings[:, None]
    alphabet = graph.constant([b"", *(bytes([byte]) for byte in range(1, 256))], object)

    def step(_: Tensor, start: Tensor) -> list[Any]:
        byte = graph.constant(0)
        for worth in (16, 1):
            tried = start.op("StringConcat", alphabet.take(byte + worth * np.arange(1, 16)))
            ranks = concat([whole, tried], 1).unique()[2].reshape(-1, 16)
            byte = byte + worth * count(ranks[:, 1:] <= ranks[:, :1])
        return [(byte > 0).any(), start.op("StringConcat", alphabet.take(byte)), byte.reshape(-1)]

    nothing = alphabet.take(graph.zeros(strings.size(), 1, dtype=np.int64))
    return graph.loop(MAX_BYTES, step, nothing)[1].transpose(1, 0)


def utf8(text: Tensor) -> Tensor:
    graph, points = text.graph, text[:, :, None]
    lengths = count(points >= [0x80, 0x800, 0x10000]).reshape(0, -1)
    bits = points // graph.constant(np.maximum(_WORTH, 1)).take(lengths) % [256, 64, 64, 64]
    data = bits * graph.constant(np.sign(_WORTH)).take(lengths)
    return compacted((data + graph.constant(_MARKS).take(lengths)).reshape(0, -1))


def count(marks: Tensor) -> Tensor:
    return marks.cast(np.int64).sum()


def so_far(marks: Tensor, reverse: bool = False) -> Tensor:
    """How many are marked up to each position, or from it on."""
    return marks.cast(np.int64).cumsum(1, reverse)


def positions(text: Tensor) -> Tensor:
    return text.size(1).arange()


def shifted(text: Tensor, by: int) -> Tensor:
    """Moved to the right, or else to the left, with zeros coming in."""
    padded = text.op("Pad", [0, max(by, 0), 0, max(-by, 0)])
    return padded[:, :-by] if by > 0 else padded[:, -by:]


def among(text: Tensor, characters: Iterable[str]) -> Tensor:
    return text.look_up(dict.fromkeys(map(ord, characters), 1), 0).cast(bool)


def compacted(text: Tensor) -> Tensor:
    """Without the zeros inside, so that setting a character to 0 removes it."""
    places = so_far(text > 0)
    empty = text.graph.zeros(text.size(), places.op("ReduceMax", keepdims=0)[None] + 2, dtype=int)
    return empty.op("ScatterElements", places.where(text > 0, 0), text, axis=1)[:, 1:]


def normalised(text: Tensor) -> Tensor:
    """In the form NFKC, if it was in NFC or has at most two combining marks on a letter."""
    text = _replaced(text, _compatible)
    for _ in range(2):
        joined = (text * _PAIR + shifted(text, -1)).look_up(_compositions(), 0)
        text = compacted(text.mask(joined > 0, joined).mask(shifted(joined, 1) > 0, 0))
    return text


def casefolded(text: Tensor) -> Tensor:
    return _replaced(text, str.casefold)


def _compatible(character: str) -> str:
    return unicodedata.normalize("NFKC", character)


def _replaced(text: Tensor, change: Callable[[str], str]) -> Tensor:
    starts, lengths, joined = _changes(change)
    length = text.look_up(lengths, 0)[:, :, None]
    steps = length.op("ReduceMax", keepdims=0).maximum(1).arange()
    places = (text.look_up(starts, 0)[:, :, None] + steps).where(steps < length, 0)
    kept = text[:, :, None].where((length + steps).equals(0), 0)
    new = text.graph.constant(joined).take(places).cast(np.int64)
    return compacted((kept + new).reshape(0, -1))


@cache
def _changes(change: Callable[[str], str]) -> tuple[dict[int, int], dict[int, int], Array]:
    """Where each changed character's replacement starts among all of them, and its length."""
    starts, lengths, joined = {}, {}, [0]
    for point in range(CODE_POINTS):
        if (new := change(chr(point))) != chr(point):
            starts[point], lengths[point] = len(joined), len(new)
            joined += map(ord, new)
    return starts, lengths, np.array(joined, np.int32)


@cache
def _compositions() -> dict[int, int]:
    pairs = {}
    for point in range(CODE_POINTS):
        parts = unicodedata.decomposition(chr(point)).split()
        if len(parts) == 2 and not parts[0].startswith("<"):
            first, second = (int(part, 16) for part in parts)
            if unicodedata.normalize("NFC", chr(first) + chr(second)) == chr(point):
                pairs[first * _PAIR + second] = point
    return pairs


def fingerprint(text: str, salt: int) -> int:
    """A 64-bit hash that a graph computes cheaply, to look up code points by."""
    points = np.array([salt, *map(ord, text[:MAX_BYTES])], np.uint64)
    return int((points @ _FACTORS[: len(points)]).astype(np.int64))


def fingerprint_terms(points: Tensor, places: Any) -> Tensor:
    """A fingerprint is the sum of these. The salt has the place 0, and the characters follow."""
    return points.cast(np.uint64) * points.graph.constant(_FACTORS).take(places)


def fingerprints(text: Tensor, salts: Tensor) -> Tensor:
    """[string, 1], as `salts` is."""
    points = concat([salts, text[:, :MAX_BYTES]], 1).cast(np.uint64)
    return (points @ text.graph.constant(_FACTORS[:, None])[: points.size(1)]).cast(np.int64)
