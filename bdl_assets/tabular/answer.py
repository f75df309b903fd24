"""A model's answer: what was built, how it stands against the baselines, and what limits it."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from bdl_assets.core.formatting import count, listed
from bdl_assets.reporting.answer import Answer
from bdl_assets.reporting.finding import read_findings
from bdl_assets.reporting.reader import Reader
from bdl_assets.tabular.class_check import ClassCheck
from bdl_assets.tabular.comparison import read_comparison
from bdl_assets.tabular.coverage_check import CoverageCheck
from bdl_assets.tabular.wording import labels_of, lead_of, members_in_words

WARNING = "warning"  # the name of a finding that repeats, in brief, a warning of the others
# The findings on how the table was read. Only the second is in the report, as it quotes no cell.
TABLE, SHARED_TABLE = "table", "table_without_cells"
OFF_THE_DATA = "off_the_data"
UNSUPPORTED = "level"  # the name of the finding that the model refuses the level 90%
_CANDIDATES = "FROM candidates WHERE study = $study"
_ON_LUMPS = "SELECT row FROM predictions WHERE study = $study AND y IN (lower, upper) LIMIT 1"
_LONG = "SELECT variant FROM settings WHERE study = $study AND key = 'long' AND value = 'True'"
# A user's grid has every variant at every size, and our recipes each have a size of their own.
_WHOLE_GRID = """
SELECT 1 FROM fits WHERE study = $study
HAVING count(DISTINCT (variant, width, depth))
    = count(DISTINCT variant) * count(DISTINCT width) * count(DISTINCT depth)
"""
_COVERAGES = "FROM coverages WHERE study = $study ORDER BY position"
_MEMBERS = """
SELECT sum(members_used)::BIGINT AS members
FROM model_fits JOIN candidates USING (study, variant, width, depth)
WHERE study = $study AND saved AND chosen
"""
_MATTERING = """
SELECT input, low > 0 AS matters FROM importances WHERE study = $study ORDER BY importance DESC
"""
_MAX_INPUTS, _NAME_LENGTH = 4, 23
_MAX_WORDS = 135  # which leaves room for the report's heading
_WARNING_WORDS = 16  # a column's name may be of any length


def model_answer(reader: Reader) -> Answer:
    comparison = read_comparison(reader)
    if comparison is None:
        return Answer("The model has not been made yet.")
    candidates = reader.frame(_CANDIDATES)
    chosen = candidates[candidates["chosen"]].iloc[0]
    findings, classes = read_findings(reader), ClassCheck.read(reader)
    answer = Answer(
        headline=f"Built {what_was_built(reader)}. {comparison.summary}",
        notes=[
            *(lead_of(each.statement) for each in (classes.findings if classes else [])),
            _coverage(reader),
            *(lead_of(each.statement) for each in findings if each.name == OFF_THE_DATA),
            *_table_warnings([each.statement for each in findings if each.name == WARNING]),
        ],
        figure="baselines",
    )
    for note in (*_limits(reader, candidates, chosen), *_main_inputs(reader)):
        if answer.words + len(note.split()) <= _MAX_WORDS:
            answer = replace(answer, notes=[*answer.notes, note])
    return answer


def what_was_built(reader: Reader) -> str:
    """It is empty until the model is made. A study of an earlier release may lack its members."""
    candidates = reader.rows(_CANDIDATES)
    if not (main := next((row for row in candidates if row["chosen"]), None)):
        return ""
    built = f"networks of width {main['width']} and depth {main['depth']}"
    if members := reader.rows(_MEMBERS)[0]["members"]:
        built = members_in_words(members, main["variant"], main["width"], main["depth"])
    if others := sum(bool(row["share"]) and not row["chosen"] for row in candidates):
        built += f", mixed with {count(others, 'other recipe')}"
    return built


def _main_inputs(reader: Reader) -> Iterator[str]:
    if not (inputs := reader.rows(_MATTERING)):
        return
    labels = labels_of((row["input"] for row in inputs), _NAME_LENGTH)
    names = [labels[row["input"]] for row in inputs if row["matters"]]
    if len(names) > _MAX_INPUTS:
        names[_MAX_INPUTS:] = [f"{len(names) - _MAX_INPUTS} more"]
    yield f"Inputs that matter: {listed(names)}." if names else "No input is shown to matter."


def _coverage(reader: Reader) -> str:
    check = CoverageCheck.of(reader.frame(_COVERAGES))
    short = check.short_regions
    # A set always has the likeliest class, and an interval all of a lump, so both hold more.
    may_hold_more = check.of_sets or reader.rows(_ON_LUMPS)
    if any(finding.name == UNSUPPORTED for finding in read_findings(reader)):
        state = "cannot be relied on"
    elif check.too_narrow:
        state = "are too small" if check.of_sets else "are too narrow"
    elif check.too_wide and not may_hold_more:
        state = "are too wide"
    else:
        state = "hold only on average" if len(short) else "hold"
    noun = "sets of classes" if check.of_sets else check.noun
    sentence = (
        f"The 90% {noun} {state}: they cover {check.overall['coverage']:.1%} of held-out rows"
    )
    if short.empty:
        return f"{sentence}."
    worst = short.iloc[0]
    split_by, region = (
        labels_of(check.regions[name], _NAME_LENGTH)[worst[name]] for name in ("split_by", "region")
    )
    return f"{sentence}, but {worst['coverage']:.0%} where {split_by} is {region}."


def _table_warnings(warnings: list[str]) -> Iterator[str]:
    """The first warning. The findings have them all, with what to do."""
    if warnings:
        words = textwrap.shorten(warnings[0], 120, placeholder="…").split()
        first = " ".join(words[:_WARNING_WORDS]) + ("…" if len(words) > _WARNING_WORDS else "")
        more = f" The findings have {len(warnings) - 1} more." if len(warnings) > 1 else ""
        yield f"Warning: {first}.{more}"


def _limits(reader: Reader, candidates: pd.DataFrame, chosen: pd.Series) -> Iterator[str]:
    if reader.rows(_WHOLE_GRID):
        yield from _edges(reader, candidates, chosen)
    elif chosen["variant"] in set(reader.frame(_LONG)["variant"]):
        yield "The main recipe is the one for little noise, so a larger --budget may do better."


def _edges(reader: Reader, candidates: pd.DataFrame, chosen: pd.Series) -> Iterator[str]:
    """Nothing lies below a width or a depth of 1, and a setting with one value was not searched."""
    study, edges = reader.definition, []
    for key, tried, least, most in (
        ("width", study["widths"], "narrowest", "widest"),
        ("depth", study["depths"], "shallowest", "deepest"),
        ("steps", list(candidates["steps"]), "shortest trained", "longest trained"),
    ):
        if min(tried) < chosen[key] == max(tried):
            edges.append(most)
        elif 1 < chosen[key] == min(tried) < max(tried):
            edges.append(least)
    if edges:
        yield f"The choice lies on the edge of the searched grid: the {listed(edges)}."
