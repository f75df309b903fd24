import pytest

from bdl_assets.reporting.reader import Reader
from bdl_assets.sweeps.kind import SWEEPS
from bdl_assets_tests.sweeps.synthetic import warehouse


def findings(connection):
    paragraphs = SWEEPS.findings(Reader(connection, "mine"))
    return {found.topic: f"{found.text} {found.evidence}".strip() for found in paragraphs}


def with_a_diverged_method():
    return warehouse(methods=["sgld", "vi"], status="if(method = 'vi', 'diverged', 'ok')")


def test_findings_state_what_the_scores_were_built_with():
    found = findings(warehouse())
    assert found["Depth"].startswith("On average, a middle depth has 55% less test L1 than")
    assert "supported in 3 of 3 cases" in found["Depth"]
    assert "gains 55% (55% to 55%)" in found["Depth"]  # 1 - 1 / (1 + ln(3)²)
    assert "the best depth is 3." in found["Depth"]
    assert "gains 16.7%" in found["Width"]  # 1 - (1 + 6/24) / (1 + 6/12)
    assert "that is not supported in 3 of 3 cases" in found["Ensemble size"]
    assert "width 24 and depth 3" in found["What to build"]
    assert "not shown to saturate below width 24" in found["What to build"]
    assert "Failed fits" not in found


def test_gains_saturate_at_the_narrowest_width_within_a_tenth_of_the_best():
    advice = findings(warehouse(widths=[6, 60, 120]))["What to build"]  # 1 + 6/60 against 1 + 6/120
    assert "Gains saturate below the widest network, at width 60." in advice


def test_the_headline_is_test_l1_and_the_other_measures_stand_beside_it():
    flat = "if(metric = 'l1' AND split = 'test', 1 / (1 + ln(depth / 3) ** 2), 1)"
    depth = findings(warehouse(scale=flat))["Depth"]
    assert "Over depths 1 to 9, by test L1, that is not supported in 3 of 3" in depth
    assert "Pooled, that is not supported. Over 1 fixed function, by test L1" in depth
    assert "supported by test Bhattacharyya distance in 3, out-of-distribution L1 in 3 and" in depth


def test_an_inconclusive_verdict_says_how_many_replicates_would_settle_it():
    connection = warehouse(widths=[6], scale="if(depth = 3, exp(1.5 * (-1) ** replicate), 1)")
    [(needed,)] = connection.sql(
        "SELECT DISTINCT replicates_needed FROM verdicts WHERE claim = 'optimal_depth'"
    ).fetchall()
    assert (
        f"About {needed} replicates would settle the inconclusive" in findings(connection)["Depth"]
    )


@pytest.mark.parametrize(
    ("state", "why"),
    [
        ({"depths": [1, 3]}, "at least 3 depths, and the grid has 2"),
        ({"replicates": 1}, "more than 5 replicates, and the study has 1"),
        ({"scored": "depth < 9"}, "missing"),
        ({"status": "'collapsed'"}, "collapsed or diverged"),
    ],
)
def test_what_cannot_be_concluded_is_reported_with_its_cause(state, why):
    depth = findings(warehouse(**state))["Depth"]
    assert "Nothing can be concluded here" in depth
    assert why in depth
    assert "supported" not in depth
    assert "nan" not in depth


def test_swept_settings_say_where_the_valley_survives():
    flat = "if(variant = 'rate=0', 1 / (1 + ln(depth / 3) ** 2), 1)"
    text = findings(warehouse(rates=["0", "0.2"], scale=flat))["Other ways of training"]
    assert "It is found with rate = 0.2 (3 for, 0 against, of 3)." in text
    assert "A valley in depth is ruled out with rate = 0 (0 for, 3 against, of 3)." in text


def test_two_settings_that_remove_the_valley_only_together_are_named():
    flat = "if(variant = 'rate=0', 1 / (1 + ln(depth / 3) ** 2), 1)"
    connection = warehouse(rates=["0", "1", "2", "3"], scale=flat)
    connection.execute(
        """INSERT INTO settings
        SELECT * REPLACE ('a' AS key, value::INT % 2 AS value) FROM settings;
        UPDATE settings SET key = 'b', value = value::INT // 2 WHERE key = 'rate'"""
    )
    text = findings(connection)["Other ways of training"]
    assert "ruled out" not in text
    assert text.endswith("least support where a = 0 and b = 0 (0 for, 3 against, of 3).")


def test_methods_are_judged_apart_and_failures_counted():
    found = findings(with_a_diverged_method())
    assert "For sgld, that is supported in 3 of 3" in found["Depth"]
    assert "For vi, nothing can be concluded" in found["Depth"]
    assert "Of 108 fits, 0 collapsed to a constant and 54 diverged" in found["Failed fits"]


def test_findings_of_any_name_are_shown_and_many_are_counted():
    connection = warehouse()
    connection.execute(
        """INSERT INTO findings (study, finding, verdict, effect, statement)
        SELECT 'mine', 'many', if(i < 4, 'supported', 'inconclusive'), i, 'Case ' || i || '.'
        FROM range(5) t(i) UNION ALL SELECT 'mine', 'a_bare_one', NULL, NULL, 'Only words.'"""
    )
    found = findings(connection)
    assert found["A bare one?"] == "Only words."
    assert "Supported in 4 and inconclusive in 1 of 5 cases" in found["Many?"]
    assert "A typical case: Case 1 [supported; effect 1]." in found["Many?"]


def test_the_stored_unit_and_not_the_name_decides_how_an_effect_is_shown():
    connection = warehouse()
    connection.execute(
        """INSERT INTO findings (study, finding, effect, unit) VALUES
        ('mine', 'depth_moves_with_luck', 0.25, 'ratio'), ('mine', 'other', 0.25, 'gain')"""
    )
    found = findings(connection)
    assert found["Does the best depth move with luck?"] == "[ratio 0.25]."
    assert found["Other?"] == "[gain 25%]."


def test_a_diverged_sampler_is_not_also_called_unconverged():
    connection = with_a_diverged_method()
    connection.execute("UPDATE fits SET converged = method = 'sgld' AND depth > 1")
    assert "converge in 18 of 54 fits of sgld. " in findings(connection)["Unconverged chains"]
