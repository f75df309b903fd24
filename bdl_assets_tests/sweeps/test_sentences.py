"""A finding's numbers are those of its figure's CSV, and a sentence is absent where it is false."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from bdl_assets.core.formatting import percent
from bdl_assets.reporting.figure import Source, csv_files
from bdl_assets.reporting.reader import Reader
from bdl_assets.sweeps.analysis.verdicts import NO_ROOM
from bdl_assets.sweeps.figures import best_depth, ensemble_law, verdicts
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets.sweeps.report import uncertainty
from bdl_assets_tests.sweeps.synthetic import drawn, report_page, warehouse

NOISE = "exp(hash(dataset, method, replicate, width, depth, ensemble_size) % 1000 / 500)"
# The oracle's error varies so much that a ratio of means is far from the mean ratio.
WITH_UNCERTAINTY = """
INSERT INTO scores SELECT * REPLACE ('signal_l1' AS metric) FROM scores WHERE metric = 'l1';
INSERT INTO baselines SELECT * REPLACE (
    'oracle' AS predictor, 'signal_l1' AS metric, 0.01 * 2 ** replicate AS value)
    FROM baselines WHERE metric = 'l1' AND predictor = 'signal';
INSERT INTO landscape SELECT * REPLACE ('signal_l1' AS metric) FROM landscape WHERE metric = 'l1';
INSERT INTO landscape SELECT * REPLACE ('coverage_90' AS metric, 0.85 + poly_order / 100 AS mean)
    FROM landscape WHERE metric = 'l1';
UPDATE fits SET seconds = 1;
"""


@pytest.fixture(scope="module")
def noisy():
    return warehouse(signals=[2, 3, 5], scale=NOISE, before_analysis=WITH_UNCERTAINTY)


@pytest.fixture(scope="module")
def clean():
    return warehouse(
        widths=[6, 60, 120], sizes=[1, 100, 200], scale="3", before_analysis=WITH_UNCERTAINTY
    )


def findings(connection):
    return {found.topic: found.text for found in SWEEPS.findings(Reader(connection, "mine"))}


def csv_of(connection, figure, query):
    source = Source(connection, "mine")
    figure.read(source)
    return pd.read_csv(io.BytesIO(csv_files(source.data)[query]))


def csv_of_section(connection, section):
    return pd.read_csv(io.BytesIO(section.read(Reader(connection, "mine"))["csv"]))


def test_the_best_depths_of_each_model_s_finding_are_in_its_figure_and_its_csv():
    connection = warehouse(signals=[2, 5], methods=["sgld", "vi"], widths=[6, 24], scale=NOISE)
    rows, figure = csv_of(connection, best_depth, "choices"), drawn(connection, "best_depth")
    for axes, (name, column) in zip(
        figure.axes, [("width", "width"), ("order", "poly_order")], strict=True
    ):
        stated = f"SELECT method, statement FROM findings WHERE finding = 'depth_moves_with_{name}'"
        statements = dict(connection.sql(stated).fetchall())
        assert len(set(statements.values())) == 2
        for method, statement in statements.items():
            own = rows[rows["method"] == method]
            means = np.exp(np.log(own["best_depth"]).groupby(own[column]).mean())
            assert re.findall(r"\d+\.\d", statement) == [f"{mean:.1f}" for mean in means]
            [line] = [line for line in axes.lines if line.get_label() == method]
            np.testing.assert_allclose(line.get_ydata(), means)


def test_a_claim_s_numbers_are_those_of_the_cases_and_of_the_pooled_table(noisy):
    [pooled] = [csv_of_section(noisy, each) for each in SWEEPS.sections if each.name == "pooled"]
    pooled = pooled.query("metric == 'l1' and split == 'test' and width.isna()")
    cases, found = csv_of(noisy, verdicts, "verdicts"), findings(noisy)
    for topic, claim in [
        ("Depth", "optimal_depth"),
        ("Width", "no_optimal_width"),
        ("Ensemble size", "optimal_ensemble_size"),
    ]:
        [gain] = pooled.loc[pooled["claim"] == claim, "effect"]
        assert f"has {percent(abs(gain))} {'less' if gain > 0 else 'more'} test L1" in found[topic]
        own = cases.query("claim == @claim and metric == 'l1' and split == 'test'")
        for verdict, number in own["verdict"].value_counts().items():
            assert f"{verdict.replace('_', ' ')} in {number}" in found[topic]
        assert f"of {len(own)} cases" in found[topic]


def test_the_share_of_single_runs_is_that_of_the_figure_s_csv(noisy):
    laws = csv_of(noisy, ensemble_law, "all_laws")
    share = laws["inner_minima_l2"].sum() / laws["replicates"].sum()
    assert share and f"{percent(share)} of single runs" in findings(noisy)["One run against many"]


def test_the_ratio_to_the_oracle_and_the_coverage_are_those_of_the_table(noisy):
    table, found = csv_of_section(noisy, uncertainty.SECTION), findings(noisy)
    stated = "SELECT 1 + effect FROM findings WHERE finding LIKE 'error_matches%' ORDER BY dataset"
    ratios = [ratio for (ratio,) in noisy.sql(stated).fetchall()]
    np.testing.assert_allclose(table["error_over_oracle"], ratios, rtol=1e-5)
    assert any(f"is {r:.2f} times" in found["Is the error as low as the oracle's?"] for r in ratios)
    low, high = table["coverage_90"].agg(["min", "max"])
    assert f"hold {low:.0%} to {high:.0%} of test points" in found["Coverage"]


def test_a_row_is_sure_only_if_its_bound_is_within_the_margin(noisy, clean):
    bounds = """SELECT excess_high FROM architectures JOIN recommendations
        USING (dataset, width, depth) WHERE rule = 'cheapest_tied' ORDER BY dataset"""
    words = []
    for connection in (noisy, clean):
        table = SWEEPS.answer(Reader(connection, "mine")).table
        for row, (bound,) in zip(table[1:], connection.sql(bounds).fetchall(), strict=True):
            assert row[-1].startswith("sure" if bound < 0.1 else "unsure")
            assert percent(bound) in row[-1]
            words.append(row[-1].split(":")[0])
    assert set(words) == {"sure", "unsure"}


def said(connection):
    reader = Reader(connection, "mine")
    return " ".join([SWEEPS.answer(reader).as_text(), *map(str, SWEEPS.findings(reader))])


def baselines(*methods):
    return f"""INSERT INTO findings
        (study, finding, dataset, method, verdict, effect_high, statement)
        SELECT 'mine', 'a_network_beats_the_baseline', 'd', unnest({list(methods)}),
        'not_supported', -1, 'A case.'"""


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("Do not trust", "UPDATE landscape SET mean = 0.2 WHERE split = 'ood'"),
        ("At an end of the values", "UPDATE studies SET widths = [6, 60]"),
        ("unsure: up to 16.0% worse", "UPDATE architectures SET excess_high = 0.16"),
        ("unsure: unconverged", "UPDATE fits SET converged = false"),
        (
            "only size tried",
            "UPDATE recommendations SET width = 60;"
            " DELETE FROM architectures WHERE width != 60 OR depth != 3",
        ),
        ("Too few replicates", "UPDATE recommendations SET replicates = 3"),
        ("Some chosen fits failed", "UPDATE fits SET status = 'collapsed' WHERE replicate = 0"),
        ("no epistemic uncertainty", "UPDATE recommendations SET ensemble_size = 1"),
        (
            "set steps = 7",
            "INSERT INTO settings VALUES ('mine', 'mc_dropout', 'default', 'steps', '7')",
        ),
        (
            "members counts",
            "INSERT INTO settings VALUES ('mine', 'mc_dropout', 'default', 'members', '4')",
        ),
        ("b beats the best network", baselines("a", "b")),
        ("which may be chance", "UPDATE pooled SET effect_low = -1, effect_high = 1"),
        ("lower the error in 2 of 3", "UPDATE ensemble_laws SET v = -1 WHERE width = 6"),
        ("noise floor", f"UPDATE verdicts SET reason = '{NO_ROOM}' WHERE width = 6"),
        ("folds of the same rows", "UPDATE datasets SET signal = 'table'"),
    ],
)
def test_a_sentence_is_absent_until_it_has_its_cause(clean, said_of_clean, words, cause):
    assert words not in said_of_clean
    clean.begin()
    try:
        clean.execute(cause)
        assert words in said(clean)
    finally:
        clean.rollback()


@pytest.fixture(scope="module")
def said_of_clean(clean):
    return said(clean)


def test_the_noise_floor_is_the_reason_only_of_the_cases_that_it_explains(tmp_path):
    connection = warehouse()
    connection.execute(
        f"""UPDATE verdicts SET reason = '{NO_ROOM}'
        WHERE claim = 'optimal_depth' AND width = 6 AND metric = 'bd' AND split = 'test'"""
    )
    assert re.findall(f"In [^.]*{NO_ROOM}", report_page(connection, tmp_path)) == [
        f"In 1 case by test Bhattacharyya distance, {NO_ROOM}"
    ]


def test_one_pooled_model_among_several_has_its_rows_named_by_their_measure(tmp_path):
    connection = warehouse(methods=["sgld", "vi"], widths=[6, 12])
    connection.execute("DELETE FROM pooled WHERE method = 'vi'")
    table = report_page(connection, tmp_path).split('id="pooled"')[1].split("</table>")[0]
    assert ">out-of-distribution L1<" in table and ">sgld<" not in table
