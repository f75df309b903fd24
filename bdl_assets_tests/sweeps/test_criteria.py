"""[verdicts], the noise floor, the pooled answer and the rule for depth and width."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import bdl_assets
from bdl_assets.core.errors import InputError
from bdl_assets.kinds import parse_study
from bdl_assets.reporting.finding import Finding
from bdl_assets.stats.bounds import ALPHA, MARGIN, superiority_test
from bdl_assets.sweeps.analysis.pooled import pooled_claims
from bdl_assets.sweeps.analysis.rule import Landscape, fitted_rules
from bdl_assets.sweeps.analysis.verdicts import NO_ROOM, claim_cases, judge
from bdl_assets.sweeps.criteria import Criteria
from bdl_assets_tests.figures import blank_figures
from bdl_assets_tests.studies import rows, without_dagster
from bdl_assets_tests.sweeps.synthetic import warehouse
from bdl_assets_tests.sweeps.test_analysis import CUBIC, known_cube

STUDY = """
name = "mine"
replicates = 6
data = [{ orders = [2, 3], noises = "gaussian", snr_db = 20, train_size = 64, test_size = 64 }]
grid = { widths = [4, 8], depths = [1, 2, 3], ensemble_sizes = [1, 2, 4] }
training.steps = 60
"""


def shallow_valley(floor, spec=CUBIC):
    """The inner depths gain 4% on an error of 1."""
    cube = replace(known_cube(spec=spec))
    noise = np.random.default_rng(0).normal(0, 0.005, cube.values.shape)
    cube.values[:] = np.array([1, 0.96, 0.96, 1])[:, None] * np.exp(noise)
    return replace(cube, baselines={"signal": np.full(cube.values.shape[:3], floor)})


def depth_verdict(cube, metric="l1", margin=MARGIN):
    return judge(next(claim_cases(cube, Criteria(metrics=(metric,)))), ALPHA, margin)


def test_a_gain_is_not_refuted_where_the_noise_floor_left_no_room_for_it():
    assert depth_verdict(shallow_valley(floor=0.85))["verdict"] == "not_supported"
    cramped = depth_verdict(shallow_valley(floor=0.95))
    assert (cramped["verdict"], cramped["reason"]) == ("inconclusive", NO_ROOM)
    assert depth_verdict(shallow_valley(floor=0.95), "bd")["verdict"] == "not_supported"
    [pooled, *_] = pooled_claims(list(claim_cases(shallow_valley(0.95), Criteria())), ALPHA, MARGIN)
    assert (pooled["verdict"], pooled["reason"]) == ("inconclusive", NO_ROOM)


def test_the_margin_decides_whether_a_small_gain_matters():
    assert depth_verdict(shallow_valley(floor=0.5), margin=0.02)["verdict"] == "supported"
    assert (
        "The gain is real, but under the margin." in depth_verdict(shallow_valley(0.5))["statement"]
    )


@pytest.mark.parametrize(("gain", "said"), [(0.05, True), (0, False), (0.5, False)])
def test_any_finding_says_when_its_effect_is_real_but_small(gain, said):
    estimate = superiority_test(gain + np.linspace(-0.01, 0.01, 10), MARGIN, ALPHA)
    assert ("under the margin" in Finding("any", "It gains.", estimate).row["statement"]) == said


def test_a_verdict_says_how_many_functions_it_is_about():
    assert depth_verdict(shallow_valley(0.5))["statement"].startswith("On one fixed function")
    fresh = shallow_valley(0.5, replace(CUBIC, fresh_signal=True))
    assert depth_verdict(fresh)["statement"].startswith("Over 10 functions")


def test_pooling_counts_a_function_once_however_many_noises_it_has():
    specs = [
        replace(CUBIC, order=order, noise=noise, fresh_signal=True)
        for order, noise in product((2, 3), ("gaussian", "rayleigh"))
    ]
    cases = [case for spec in specs for case in claim_cases(shallow_valley(0.5, spec), Criteria())]
    [pooled, *_] = pooled_claims(cases, ALPHA, MARGIN)
    assert (pooled["cases"], pooled["functions"], pooled["width"]) == (12, 20, None)
    assert pooled["effect_low"] < 0.04 < pooled["effect_high"] < 0.05


def landscapes(orders, depth_of):
    """The error is least at width 16 and at the given depth."""
    for order, size in product(orders, (256, 1024)):
        cube = known_cube(spec=replace(CUBIC, order=order, train_size=size))
        distance = np.add.outer(np.log2([4, 16, 64]) - 4, 0 * np.array(cube.depths)) ** 2
        distance += np.log2(np.array(cube.depths) / depth_of(order)) ** 2
        cube.values[:] = np.exp(distance)[..., None]
        cube.values[:] *= np.random.default_rng(order).uniform(1, 1.01, cube.values.shape)
        yield from Landscape.of(cube, "signal_l1")


def test_a_known_law_is_recovered_and_beats_a_fixed_network():
    rules, trials, findings = fitted_rules(
        list(landscapes([2, 4, 8, 16], lambda o: o / 2)), ALPHA, MARGIN
    )
    assert {(row["target"], row["term"]): row["value"] for row in rules} == pytest.approx(
        {
            ("width", "constant"): 16, ("width", "order"): 0, ("width", "train_size"): 0,
            ("depth", "constant"): 2.5, ("depth", "order"): 1, ("depth", "train_size"): 0,
        }
    )  # fmt: skip
    assert {row["excess"] for row in trials if row["choice"] == "rule"} == {0}
    assert [finding.estimate.verdict for finding in findings] == ["supported"] * 3


def test_the_rule_claims_a_dependence_only_where_its_interval_leaves_out_zero():
    def exponent(depth_of):
        rules, _, findings = fitted_rules(list(landscapes([2, 4, 8, 16], depth_of)), ALPHA, MARGIN)
        [row] = [row for row in rules if (row["target"], row["term"]) == ("depth", "order")]
        return row, findings[0].statement

    row, statement = exponent(lambda order: order / 2)
    assert (row["low"], row["high"]) == pytest.approx((1, 1))
    assert statement.count("grows with") == 1 and "grows with the order (exponent 1.00" in statement
    row, statement = exponent({2: 1, 4: 8, 8: 1, 16: 4}.get)
    assert row["low"] < 0 < row["value"] < row["high"]
    assert "grows with" not in statement and "is not shown to depend on the order" in statement


def test_the_rule_is_tested_on_orders_that_it_has_not_seen():
    odd_one = list(landscapes([2, 3, 4, 5], lambda order: 8 if order == 5 else 1))
    _, trials, findings = fitted_rules(odd_one, ALPHA, MARGIN)
    assert {r["depth"] for r in trials if r["choice"] == "rule" and "05" in r["dataset"]} == {1}
    assert findings[-1].estimate.verdict == "not_supported"
    assert fitted_rules(odd_one[:-2], ALPHA, MARGIN) == ([], [], [])


def test_a_rule_gets_no_credit_for_what_one_network_does_as_well():
    *_, findings = fitted_rules(list(landscapes([2, 3, 4, 5], lambda order: 2)), ALPHA, MARGIN)
    assert [finding.estimate.verdict for finding in findings[:2]] == ["supported", "not_supported"]


def test_no_rule_is_fitted_to_fits_that_all_failed():
    failed = warehouse(signals=(2, 3, 5, 7), status="'diverged'", widths=(6, 12), sizes=(1,))
    assert failed.sql("FROM rules").fetchall() == []


def test_stuck_chains_at_a_depth_that_is_not_chosen_leave_the_verdict_on_width_open():
    stuck = "width = 12 AND depth = 3"
    connection = warehouse(methods=["hmc"], converged=f"NOT ({stuck})", scale=f"if({stuck}, 3, 1)")
    found = connection.sql("SELECT DISTINCT verdict FROM verdicts WHERE claim = 'no_optimal_width'")
    assert found.fetchall() == [("inconclusive",)]


def test_criteria_change_the_definition_but_no_fit():
    plain, same, other = (
        parse_study(STUDY + more)
        for more in (
            "",
            '[verdicts]\nmetrics = ["signal_l1", "l1", "bd"]',
            "[verdicts]\nmargin = 0.2",
        )
    )
    assert plain.definition_id == same.definition_id != other.definition_id
    fit_ids = [
        [c.fit_id for c in s.cells("mc_dropout", s.architectures[0])] for s in (plain, other)
    ]
    assert fit_ids[0] == fit_ids[1]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("metrics = ['coverage_90']", "signal_l1"),
        ("margin = 10", "margin"),
        ("metrics = []", "metrics"),
    ],
)
def test_bad_criteria_are_named(line, named):
    with pytest.raises(InputError, match=named):
        parse_study(f"{STUDY}[verdicts]\n{line}")


def test_a_table_has_no_signal_to_be_judged_by(tmp_path):
    text = f"""
name = "mine"
data = [{{ signal = "table", file = "{tmp_path}/rows.csv", target = "y" }}]
grid = {{ widths = [4], depths = [1] }}
verdicts.metrics = ["signal_l1"]
"""
    with pytest.raises(InputError, match=r"signal_l1.*not allowed for a table"):
        parse_study(text)


@blank_figures()
@without_dagster()
def test_a_study_is_judged_only_by_what_it_asks_for(tmp_path):
    text = STUDY.replace("test_size = 64", 'test_size = 64, ood = "gap", fresh_signal = true')
    file, layout = tmp_path / "mine.toml", tmp_path / "warehouse"
    file.write_text(f'{text}[verdicts]\nmetrics = ["joint_nll", "signal_l1"]\nsplits = "ood"')
    run = bdl_assets.run_study(file, layout)
    asked = [("joint_nll", "ood"), ("signal_l1", "ood")]
    for table in ("verdicts", "pooled"):
        assert rows(layout, f"SELECT DISTINCT metric, split FROM {table} ORDER BY ALL") == asked
    [(low, high)] = rows(
        layout, "SELECT min(abs(x)), max(abs(x)) FROM points WHERE split = 'train'"
    )
    assert 0.25 <= low < high <= 1
    assert rows(layout, "SELECT max(abs(x)) <= 0.25 FROM points WHERE split = 'ood'") == [(True,)]
    page = run.report.read_text()
    assert "by out-of-distribution joint NLL" in page
    assert "One fixed function" not in page
