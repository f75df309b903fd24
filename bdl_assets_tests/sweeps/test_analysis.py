from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.inference import METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.stats.bounds import ALPHA, MARGIN
from bdl_assets.store.layout import Layout
from bdl_assets.study.cells import Variant
from bdl_assets.sweeps.analysis.cube import METRICS, ScoreCube
from bdl_assets.sweeps.analysis.depth_trends import best_depths, depth_trends
from bdl_assets.sweeps.analysis.ensemble_size import ensemble_laws
from bdl_assets.sweeps.analysis.hypotheses import (
    AtBest,
    captures_the_order,
    evidence_chooses_well,
    matches_the_reference,
    recovers_the_noise,
)
from bdl_assets.sweeps.analysis.recommendations import compare_architectures, recommend
from bdl_assets.sweeps.analysis.verdicts import claim_cases, judge
from bdl_assets.sweeps.criteria import Criteria
from bdl_assets.sweeps.stages import judge as judging_stage
from bdl_assets_tests.studies import compute, rows, small_study
from bdl_assets_tests.sweeps.synthetic import warehouse

WIDTHS, DEPTHS, SIZES = (4, 16, 64), (1, 2, 4, 8), (1, 5, 20, 40)
ERRORS = np.array([[9, 5, 6, 8], [4, 3, 2.1, 3], [3, 2.5, 2, 2.6]])  # [width, depth]
BEST = {"width": 64, "depth": 4}
CUBIC = SyntheticSpec("polynomial", order=3, noise="gaussian", snr_db=20.0, train_size=1000)


def known_cube(replicates=10, method="mc_dropout", spec=CUBIC):
    """Squared error is ERRORS² (1 + 0.5/m), under a little noise, on every metric and split."""
    curve = ERRORS[..., None] * np.sqrt(1 + 0.5 / np.array(SIZES))
    noise = np.random.default_rng(0).normal(0, 0.002, (len(METRICS), 3, replicates, *curve.shape))
    return ScoreCube(
        spec=spec,
        variant=Variant(method, "default", Training(), METHODS[method].Config()),
        widths=WIDTHS,
        depths=DEPTHS,
        sizes=SIZES,
        values=curve * np.exp(noise),
        ok=np.ones((replicates, *ERRORS.shape), bool),
        unconverged=np.zeros((replicates, *ERRORS.shape), bool),
        unconverged_ood=np.zeros((replicates, *ERRORS.shape), bool),
        parameters=np.outer(np.square(WIDTHS), DEPTHS),
        log_evidence=np.full((replicates, *ERRORS.shape), np.nan),
    )


def verdicts(cube, alpha):
    return [judge(case, alpha, MARGIN) for case in claim_cases(cube, Criteria())]


def headline(cube):
    table = pd.DataFrame(verdicts(cube, ALPHA)).query("metric == 'l1' and split == 'test'")
    return dict(iter(table.groupby("claim")))


def rules(cube):
    found = recommend(cube, compare_architectures(cube, ALPHA), ALPHA)
    return {row.get("budget", row["rule"]): row for row in found}


def test_a_known_landscape_gets_its_verdicts():
    claims = headline(known_cube())
    assert set(claims["optimal_depth"]["verdict"]) == {"supported"}
    assert list(claims["optimal_depth"]["best"]) == [2, 4, 4]
    assert list(claims["no_optimal_width"]["verdict"]) == ["supported"]
    assert set(claims["optimal_ensemble_size"]["verdict"]) == {"not_supported"}
    assert list(claims["optimal_ensemble_size"]["depth"]) == [2, 4, 4]


def test_a_known_landscape_gets_its_recommendations():
    chosen = rules(known_cube())
    assert {rule: (row["width"], row["depth"]) for rule, row in chosen.items()} == {
        "best": (64, 4), "cheapest_tied": (16, 4), "saturating_width": (16, 4),
        "information_criterion": (16, 4), "smallest_ensemble": (16, 4),
        100: (4, 2), 1000: (16, 2), 10_000: (16, 4), 100_000: (64, 4),
    }  # fmt: skip
    assert chosen["smallest_ensemble"]["ensemble_size"] == 20
    frontier = compare_architectures(known_cube(), ALPHA).query("frontier")
    assert list(frontier["parameters"]) == [16, 32, 256, 512, 1024, 16384]


def test_test_rows_report_a_choice_but_never_make_it():
    cube = known_cube()
    cube.scores("l1", "test")[:, 2, 2] = 100
    best = rules(cube)["best"]
    assert (best["width"], best["depth"], best["test_l1"]) == (64, 4, 100)


def test_an_architecture_that_always_failed_is_not_recommended():
    cube = known_cube()
    cube.ok[:, 2, 2] = False
    assert (rules(cube)["best"]["width"], rules(cube)["best"]["depth"]) == (16, 4)


def test_the_ensemble_law_is_recovered():
    law = list(ensemble_laws(known_cube()))[-1]
    assert (law["a"], law["v"], law["r_squared"]) == pytest.approx((4, 2, 1), rel=0.01)


def test_a_best_depth_that_doubles_with_width_is_a_finding():
    [finding] = depth_trends(best_depths(known_cube()), ALPHA)
    assert (finding.name, finding.estimate.verdict) == ("depth_moves_with_width", "supported")
    assert finding.estimate.effect == pytest.approx(1)


def test_orders_are_compared_where_all_else_is_equal_and_a_coarse_grid_refutes_nothing():
    cases = [(2, "rayleigh"), (3, "gaussian"), (7, "gaussian")]
    specs = [replace(CUBIC, order=order, noise=noise) for order, noise in cases]
    choices = [choice for spec in specs for choice in best_depths(known_cube(spec=spec))]
    verdict = {found.name: found.estimate.verdict for found in depth_trends(choices, ALPHA)}
    assert verdict["depth_moves_with_order"] == "inconclusive"


def test_signals_that_differ_only_in_dimension_are_separate_cases():
    specs = [replace(CUBIC, signal="waves", order=None, dimensions=count) for count in (1, 2)]
    choices = [choice for spec in specs for choice in best_depths(known_cube(spec=spec))]
    [finding] = depth_trends(choices, ALPHA)
    assert (finding.name, finding.estimate.effect) == ("depth_moves_with_width", pytest.approx(1))


def test_a_study_with_several_looks_gets_wider_bounds_on_the_same_effects():
    noisy = "exp(sin(hash(fit_id, ensemble_size) % 1000))"
    one_look, three_looks = (warehouse(scale=noisy, max_replicates=cap) for cap in (None, 24))
    for table, keys in (("verdicts", "claim, metric, split, width"), ("findings", "finding")):
        query = f"SELECT effect, effect_low, effect_high FROM {table} ORDER BY {keys}"
        narrow, wide = one_look.sql(query).df(), three_looks.sql(query).df()
        assert len(narrow) >= 2
        assert list(wide["effect"]) == list(narrow["effect"])
        assert (wide["effect_low"] < narrow["effect_low"]).all()
        assert (wide["effect_high"] > narrow["effect_high"])[narrow["effect"] != 1].all()


def test_a_smaller_alpha_widens_the_bounds_of_noise_and_evidence_and_breaks_ties():
    cube = known_cube(method="vi")
    cube.log_evidence[:] = 0
    cube.log_evidence[:, 1, 2] = 1
    architectures = compare_architectures(cube, ALPHA)

    def interval_widths(alpha):
        found = [
            *recovers_the_noise(cube, BEST, 2, alpha),
            *evidence_chooses_well(cube, architectures, alpha),
        ]
        return np.array([finding.estimate.high - finding.estimate.low for finding in found])

    assert list(interval_widths(ALPHA / 3) > interval_widths(ALPHA)) == [True] * 3
    assert (architectures["tied"].sum(), compare_architectures(cube, 1e-14)["tied"].sum()) == (2, 1)


@pytest.mark.parametrize(
    ("hits", "verdict"), [(10, "supported"), (6, "inconclusive"), (0, "not_supported")]
)
def test_the_order_is_captured_if_most_replicates_recover_it(hits, verdict):
    cube = known_cube()
    cube.scores("recovered_order", "test")[:hits] = 3
    finding = captures_the_order(cube, BEST, 3, ALPHA)
    assert (finding.estimate.verdict, finding.estimate.effect) == (verdict, hits / 10)


def test_a_missing_cell_stops_only_the_claims_that_need_it():
    cube = known_cube()
    cube.values[:, :, :, 0, 1] = np.nan
    claims = headline(cube)
    assert list(claims["optimal_depth"]["verdict"]) == ["inconclusive", "supported", "supported"]
    assert "missing" in claims["no_optimal_width"]["reason"].item()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"grid": {"depths": [1, 2]}}, "at least 3 depths, and the grid has 2"),
        ({"top": {"replicates": 1}}, "more than 5 replicates, and the study has 1"),
        ({"training": {"learning_rate": 1e30}}, "collapsed or diverged"),
    ],
)
def test_a_study_that_cannot_conclude_says_why(changes, reason, tmp_path):
    study = small_study(**{"grid": {"depths": [1, 2, 3]}} | changes)
    compute(study, tmp_path)
    judging_stage(StageContext(study, Layout.at(tmp_path)))
    found = rows(tmp_path, "SELECT verdict, reason FROM verdicts WHERE claim = 'optimal_depth'")
    assert len(found) == 2 * 3 * 2  # widths, metrics, splits
    assert all(verdict == "exploratory" and reason in why for verdict, why in found)


@pytest.mark.parametrize(
    ("favourite", "verdict", "excess"),
    [((1, 2), "supported", 0.05), ((0, 1), "not_supported", 1.5)],
)
def test_the_choice_by_evidence_is_set_against_that_by_validation(favourite, verdict, excess):
    cube = known_cube(method="vi")
    cube.log_evidence[:] = 0
    cube.log_evidence[:, *favourite] = 1
    chosen = rules(cube)["free_energy"]
    [finding] = evidence_chooses_well(cube, compare_architectures(cube, ALPHA), ALPHA)
    assert (chosen["width"], chosen["depth"]) == (WIDTHS[favourite[0]], DEPTHS[favourite[1]])
    assert (finding.estimate.verdict, finding.estimate.effect) == (
        verdict,
        pytest.approx(excess, abs=0.01),
    )


@pytest.mark.parametrize(
    ("true_std", "verdict"), [(2, "supported"), (1.5, "not_supported"), (3, "not_supported")]
)
def test_the_noise_is_recovered_only_within_the_margin_either_way(true_std, verdict):
    findings = recovers_the_noise(known_cube(), BEST, true_std, ALPHA)
    assert [finding.estimate.verdict for finding in findings] == [verdict] * 2


def test_a_method_is_set_against_hmc_of_the_same_training():
    study = small_study(training={"steps": [1, 2]}, methods={"vi": {}, "sgld": {}, "hmc": {}})
    shared = np.random.default_rng(0).normal(size=8)  # pairing removes it
    shifts = {"hmc": (0, 1), "vi": (0.2, 0.5), "sgld": (np.resize([-1, 1], 8), 1.05)}
    variants = {(variant.method, variant.training.steps): variant for variant in study.variants}
    scores = {
        ("d", variants[method, steps]): AtBest(shared + shift, shared, unconverged=False)
        for method, pair in shifts.items()
        for steps, shift in enumerate(pair, 1)
    }
    assert [found.estimate.verdict for found in matches_the_reference(study, scores, ALPHA)] == [
        "not_supported", "supported", "inconclusive", "supported",
    ]  # fmt: skip


def test_the_reference_has_the_same_prior_if_any_has_and_is_else_the_first():
    methods = {"mc_dropout": {}, "vi": {"prior_scale": 2.0}, "hmc": {"prior_scale": [1.0, 2.0]}}
    study = small_study(methods=methods)
    assert [study.reference_for(variant).config.prior_scale for variant in study.variants] == [
        1, 2, 1, 2,
    ]  # fmt: skip
    without_reference = small_study()
    assert without_reference.reference_for(without_reference.variants[0]) is None


def test_validation_may_choose_an_architecture_that_has_no_evidence():
    cube = known_cube(method="laplace")
    cube.log_evidence[:, 0] = [0, 1, 0, 0]
    [finding] = evidence_chooses_well(cube, compare_architectures(cube, ALPHA), ALPHA)
    assert "width 4 and depth 2, and validation width 64 and depth 4" in finding.statement


def test_one_draw_has_no_spread_to_judge():
    cube = replace(known_cube(), sizes=(1,))
    findings = recovers_the_noise(cube, BEST, 2, ALPHA)
    assert [finding.name for finding in findings] == ["noise_is_recovered"]
