"""A graph reads, evens out and hashes strings as Python does."""

import hashlib
import re
from functools import cache

import numpy as np
import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bdl_assets.models.formats.onnx import spellings
from bdl_assets.models.formats.onnx.characters import code_points, utf8
from bdl_assets.models.formats.onnx.graph import Graph
from bdl_assets.models.formats.onnx.sha256 import sha256
from bdl_assets.tables.categories import as_categories, value_of
from bdl_assets.tables.typed import as_text
from benchmarks.onnx_feed import session_of

quick = settings(max_examples=40, derandomize=True, deadline=None)
PIECES = [*"0015.,+- \t\n\u00a0([])aZßǅﬁ½Ａ", "True", "false", ".0", "e\u0323\u0302", "ｶﾞ", ", "]
PIECES += ["e-05", ".10000000149011612", "2020-01-01", "T", " 00:00:00", "12:30:00", "+01:00"]


@cache
def session():
    graph = Graph()
    text = code_points(graph.input("strings", object, ["row"]))
    category = spellings.categories(spellings.stripped(text), graph.input("case", bool, ["row", 1]))
    outputs = text, sha256(utf8(text)), category, spellings.values(category)
    named = {f"output{at}": (each, None) for at, each in enumerate(outputs)}
    return session_of(graph.model(named).SerializeToString())


def run(strings, keep_case=False):
    fed = {"strings": np.array(strings, object), "case": np.full((len(strings), 1), keep_case)}
    return session().run(None, fed)


def decoded(points):
    return ["".join(map(chr, row)).rstrip("\0") for row in points]


@quick
@given(st.lists(st.text(st.characters(min_codepoint=1, codec="utf-8")), min_size=1, max_size=4))
@example(["x" * length for length in (0, 55, 56, 63, 64, 119, 120)])
def test_any_strings_are_read_whole_and_hashed_as_hashlib_does(strings):
    points, hashes, *_ = run(strings)
    assert decoded(points) == strings
    digests = [hashlib.sha256(each.encode()).hexdigest()[:16] for each in strings]
    assert [f"{each:016x}" for each in hashes[:, 0]] == digests


@quick
@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), min_size=1), st.booleans())
@example(
    ["+007", "-0.50", "1,000", "1,50", "12.", "+1.0", "(1.0,02]", "[true, 1.50)", "(, ]"], False
)
def test_spellings_are_evened_out_as_the_model_does_or_else_marked(strings, keep_case):
    *_, categories, values = run(strings, keep_case)
    expected = as_categories(as_text(pd.Series(strings)), keep_case).tolist()
    assert decoded(categories) == expected
    for string, value, category in zip(strings, decoded(values), expected, strict=True):
        assert value == value_of(category) or re.fullmatch(spellings.UNREAD, string)
