"""The answer and the paragraphs, from rows of `findings` with any verdicts."""

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.experiments.claims import _WORDING
from bdl_assets.experiments.image.kind import IMAGE_ATTACKS
from bdl_assets.experiments.kind import EXPERIMENTS
from bdl_assets.reporting.reader import Reader
from bdl_assets.stats.bounds import Verdict
from bdl_assets.store.layout import Layout
from bdl_assets.store.publish import publish


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    publish(Layout.at(folder))
    with duckdb.connect(folder / "bdl.duckdb") as connection:
        yield Reader(connection, "mine")


def store(reader, cases, replicates=10):
    reader.connection.execute("DELETE FROM findings")
    for position, (name, verdict) in enumerate(cases):
        reader.connection.execute(
            "INSERT INTO findings (study, finding, verdict, replicates, statement)"
            " VALUES ('mine', ?, ?, ?, ?)",
            [name, str(verdict), replicates, f"Case {position}."],
        )


@pytest.mark.parametrize("kind", [EXPERIMENTS, IMAGE_ATTACKS])
def test_a_study_without_results_has_an_answer(reader, kind):
    store(reader, [])
    answer = kind.answer(reader)
    assert answer.as_text().endswith("yet.") and answer.figure is None


def test_a_refuted_claim_is_headed_by_a_question_and_quotes_a_refuting_case(reader):
    verdicts = ["supported"] + ["not_supported"] * 5
    store(reader, [("early_stopping_helps", verdict) for verdict in verdicts])
    assert str(EXPERIMENTS.findings(reader)[0]) == (
        "Does early stopping help? Yes in 1 and no in 5 of 6 cases; in a typical one, case 1."
        " Not supported — Case 1."
    )


def test_the_answer_says_when_replicates_are_too_few(reader):
    store(reader, [("early_stopping_helps", "exploratory")], replicates=3)
    assert EXPERIMENTS.answer(reader).notes == ["Too few replicates: 3, where a verdict needs 6."]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(sorted(_WORDING)), st.sampled_from(Verdict)),
        min_size=15,
        max_size=40,
    )
)
def test_the_answer_is_short_and_drops_a_refuted_claim_only_for_another(reader, cases):
    store(reader, cases, replicates=2)
    answer = EXPERIMENTS.answer(reader)
    refuted = {_WORDING[name][0] for name, verdict in cases if verdict is Verdict.NOT_SUPPORTED}
    shown = {claim.text for claim in answer.claims}
    assert refuted <= shown or shown <= refuted
    assert len(answer.as_text().split()) <= 90  # leaving room for the notes on fits
