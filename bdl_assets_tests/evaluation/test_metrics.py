from pathlib import Path

import numpy as np
import pytest

from bdl_assets.evaluation import metrics, order
from bdl_assets.evaluation.calibration import calibrate
from bdl_assets.evaluation.ensemble import nested_ensembles
from bdl_assets.evaluation.metrics import METRICS, REFERENCE_METRICS, Better

SCIENCE = (Path(__file__).parents[2] / "docs" / "science.md").read_text(encoding="utf-8")


@pytest.fixture
def ensemble():
    rng, points = np.random.default_rng(0), len(order.NODES)
    draws, y = rng.normal(size=(1, 3, points)), rng.normal(size=(1, points))
    [ensemble] = nested_ensembles(draws, np.ones(1), y, np.zeros_like(y), [3], y[..., None])
    return ensemble


def test_the_docs_define_every_metric():
    table_keys = [line.split("|")[1] for line in SCIENCE.splitlines() if line.startswith("|")]
    assert [name for name in METRICS if f"`{name}`" not in "".join(table_keys)] == []


def test_exactly_the_metrics_that_aim_at_a_value_give_it():
    for metric in METRICS.values():
        assert (metric.better is Better.NEAR_TARGET) == (metric.target is not None), metric.name


def test_every_metric_is_scored_under_its_stored_name_and_in_its_stored_order(ensemble):
    scored = [
        list(metrics.accuracy_scores(ensemble, has_signal=True)),
        list(metrics.uncertainty_scores(calibrate(ensemble)(ensemble))),
        list(metrics.polynomial_scores(ensemble)),
        list(metrics.classification_scores(np.zeros((3, 1, 2)), np.array([0]))),
        list(metrics.reference_scores(ensemble, ensemble)),
    ]
    assert [" ".join(names) for names in scored] == [
        "l1 l2 signal_l1 bd bd_literal bd_shape member_mse ambiguity",
        "nll crps coverage_90 interval_width_90 calibration_error epistemic_std aleatoric_std"
        " raw_coverage_90 raw_epistemic_std raw_aleatoric_std mixture_nll joint_nll",
        "recovered_order coefficient_error",
        "error_rate nll",
        "hmc_distance hmc_spread_ratio",
    ]
    assert {name for names in scored for name in names} == set(METRICS)


def test_without_a_signal_only_the_metrics_of_y_are_scored(ensemble):
    scores = metrics.accuracy_scores(ensemble, has_signal=False)
    assert list(scores) == ["l1", "l2", "member_mse", "ambiguity"]


def test_the_reference_is_at_distance_0_from_itself(ensemble):
    scores = metrics.reference_scores(ensemble, ensemble)
    assert [scores[name].item() for name in REFERENCE_METRICS] == [0, 1]
