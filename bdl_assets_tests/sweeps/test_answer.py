"""The answer, and that the words of a report agree with its verdicts."""

import math
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bdl_assets.core.formatting import in_words, percent
from bdl_assets.reporting.finding import Finding, Unit
from bdl_assets.reporting.reader import Reader
from bdl_assets.reporting.wording import number, overall, short_names
from bdl_assets.stats.bounds import Estimate, Verdict
from bdl_assets.sweeps.choice import read_choices
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets.sweeps.report import hypotheses
from bdl_assets_tests.sweeps.synthetic import report_page, warehouse

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
VERDICTS = st.sampled_from([verdict.value for verdict in Verdict])


def answer(connection):
    return SWEEPS.answer(Reader(connection, "mine"))


@pytest.fixture(scope="module")
def connection():
    return warehouse()


def test_the_answer_is_what_the_scores_were_built_with(connection):
    found = answer(connection)
    assert found.headline == "Build mc_dropout at width 24 and depth 3, with an ensemble of 10."
    assert [claim.verdict for claim in found.claims] == ["supported", "supported", "not_supported"]
    assert found.notes == ["* At an end of the values tried: one beyond it may be better."]
    assert found.table[1] == ["poly03-gaussian-20db", "24* × 3", "10*", "sure: best"]


def test_a_choice_inside_the_grid_has_no_notes():
    found = answer(warehouse(widths=[6, 60, 120], sizes=[1, 100, 200]))
    assert found.headline == "Build mc_dropout at width 60 and depth 3, with an ensemble of 100."
    assert not found.notes


def test_validation_rows_choose_one_model_and_the_table_marks_it(tmp_path):
    scale = "if((method = 'vi' AND variant = 'rate=1') = (split = 'validation'), 0.5, 1)"
    connection = warehouse(methods=["sgld", "vi"], rates=["0", "1"], widths=[6], scale=scale)
    found = answer(connection)
    assert found.headline.startswith("Build vi at") and "For vi, set rate = 1." in found.reason
    rows = report_page(connection, tmp_path).split("<tr>")
    [marked] = [row for row in rows if '<td class="to-build">' in row]
    assert "vi, rate=1" in marked and "◆ 6 × 3" in marked and "ensemble of 10" in marked


def test_a_model_that_is_scored_on_one_easy_replicate_does_not_win():
    connection = warehouse(
        methods=["sgld", "vi"], widths=[6], scored="method = 'vi' OR replicate = 0"
    )
    assert [choice.method for choice in read_choices(Reader(connection, "mine"))] == ["vi"]


def test_one_trained_dataset_of_four_has_its_answer_and_its_verdicts():
    connection = warehouse(signals=[2, 3, 4, 5], scored="dataset LIKE 'poly03%'")
    found = answer(connection)
    assert found.headline.startswith(
        "For poly03-gaussian-20db, build mc_dropout at width 24 and depth 3"
    )
    assert "Incomplete: no answer yet for 3 datasets." in found.notes
    assert found.claims[0].verdict == "supported"
    depth = SWEEPS.findings(Reader(connection, "mine"))[0].text
    assert "supported in 3 of 3 cases, with 9 more untested" in depth


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"replicates": 2}, "Too few replicates (2)"),
        ({"replicates": 2}, "Some depth is best: exploratory."),
        ({"scored": "false"}, "Nothing to build yet: the study is incomplete."),
        ({"status": "'diverged'"}, "every fit collapsed or diverged"),
        ({"depths": [1, 3]}, "Some depth is best: untested."),
    ],
)
def test_the_answer_says_what_limits_it(state, words):
    assert words in answer(warehouse(widths=[6], **state)).as_text()


def test_unconverged_chains_are_told_apart_by_whether_they_were_chosen():
    connection = warehouse(widths=[6])
    connection.execute("UPDATE fits SET converged = depth = 3")
    assert [note for note in answer(connection).notes if "onverge" in note] == [
        "Unconverged chains leave verdicts on mc_dropout inconclusive."
    ]
    connection.execute("UPDATE fits SET converged = depth != 3")
    assert "A chosen network's chains did not converge." in answer(connection).notes


@seeded
@given(st.lists(VERDICTS, max_size=9))
def test_no_case_contradicts_the_verdict_in_a_word(verdicts):
    word = overall(verdicts)
    yes, no, unsettled = map(verdicts.count, ("supported", "not_supported", "inconclusive"))
    assert (word == "mixed") == bool(yes and no)
    assert (word == "supported") == (not no and yes > unsettled)
    assert (word == "not_supported") == (not yes and no > unsettled)
    assert (word == "untested") == (not verdicts)


@settings(seeded, max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["sgld", "vi"]), VERDICTS), min_size=3, max_size=9))
@example([("vi", "not_supported")] * 3 + [("vi", "supported")] + [("vi", "not_supported")] * 2)
def test_a_quoted_case_is_the_methods_own_and_has_its_prevailing_verdict(connection, cases):
    connection.execute("DELETE FROM findings")
    connection.executemany(
        """INSERT INTO findings (study, finding, method, verdict, effect, unit, statement)
        VALUES ('mine', 'spread_is_the_noise', ?, ?, ?, 'ratio', 'A case.')""",
        [(*case, position) for position, case in enumerate(cases)],
    )
    [paragraph] = hypotheses.paragraphs(Reader(connection, "mine"))
    assert str(paragraph).startswith("Is the spread the noise? ")
    methods = sorted({method for method, _ in cases})
    for method, part in zip(methods, re.split(r" (?=For vi)", paragraph.evidence), strict=True):
        verdicts = [verdict for owner, verdict in cases if owner == method]
        [position] = re.findall(r"ratio (\d)", part)
        owner, verdict = cases[int(position)]
        assert owner == method
        assert verdicts.count(verdict) == max(map(verdicts.count, verdicts))
        assert in_words(verdict) in part.lower()


@seeded
@given(st.floats(), st.sampled_from(Unit), st.sampled_from(["#.3g", ".1%", ".3f"]))
@example(-1.2e29, Unit.GAIN, ".1%")
@example(math.inf, Unit.EXCESS, ".3f")
def test_no_number_is_printed_at_length(value, unit, spec):
    bounds = Finding("name", "", Estimate(0.5, value, value), unit).effect_in_words
    for text in (percent(value), number(value, spec), *bounds.split()):
        assert len(text) <= 13
        assert "nan" not in text and "inf" not in text


def test_a_small_bound_keeps_its_sign():
    assert [percent(share) for share in (3e-4, -3e-4, -1e-12)] == ["0.03%", "-0.03%", "0.0%"]


@seeded
@given(st.lists(st.text("ab-, ", min_size=1, max_size=50), unique=True, max_size=12))
def test_short_names_are_short_and_different(names):
    short = short_names(names, 20)
    assert len(set(short.values())) == len(names)
    assert all(len(name) <= 20 for name in short.values())


def test_a_short_name_keeps_what_tells_datasets_apart():
    names = [f"poly03-gaussian-20db-train{rows}-validation64-test96" for rows in (128, 256)]
    for rows, name in zip((128, 256), short_names(names, 26).values(), strict=True):
        assert name.startswith("poly03") and f"train{rows}" in name
