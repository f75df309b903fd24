import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.experiments.analysis import overfitting
from bdl_assets.experiments.analysis.case import Case
from bdl_assets.experiments.analysis.decomposition import decompose
from bdl_assets.experiments.analysis.dimension import TARGET_ERROR, samples_needed
from bdl_assets.experiments.analysis.effects import difference, ratio
from bdl_assets.experiments.study import Experiment
from bdl_assets.reporting.finding import Finding
from bdl_assets.stats.bounds import ALPHA

SLOPES, OMITTED, NOISE, STOPPED_AT = np.array([1.0, -2.0, 0.5]), 0.3, 0.2, 0.8


def risks(rng, n):
    """The risks of least squares, stopped early and converged, when one input is hidden."""
    x = rng.standard_normal((n, 3))
    y = x @ SLOPES + np.sqrt(OMITTED + NOISE) * rng.standard_normal(n)
    fits = np.outer([STOPPED_AT, 1], np.linalg.lstsq(x, y)[0])
    return np.square(fits @ x.T - y).mean(axis=1), OMITTED + np.square(fits - SLOPES).sum(axis=1)


def test_each_term_of_the_decomposition_has_its_known_value_on_a_linear_model():
    rng, sizes = np.random.default_rng(0), np.array([20, 80])
    train, excess = np.moveaxis(
        [[risks(rng, n) for n in (*sizes, 4000)] for _ in range(1500)], 2, 0
    )
    terms = decompose(train, excess, excess)
    estimation = (OMITTED + NOISE) * 3 / (sizes - 3 - 1)  # the mean of an inverse Wishart
    optimisation = (1 - STOPPED_AT) ** 2 * SLOPES @ SLOPES + (STOPPED_AT**2 - 1) * estimation
    assert terms.approximation.mean(axis=0) == pytest.approx([OMITTED] * 2, rel=0.01)
    assert terms.estimation.mean(axis=0) == pytest.approx(estimation, rel=0.07)
    assert terms.optimisation.mean(axis=0) == pytest.approx(optimisation, rel=0.05)
    np.testing.assert_allclose(sum(terms), excess[:, :-1, 0])


@pytest.mark.parametrize(("true", "found"), [(50, 50), (1, 4), (9000, 256)])
def test_the_samples_needed_are_exact_on_a_power_law_and_bounded_beyond_it(true, found):
    sizes = np.array([4, 16, 64, 256])
    assert samples_needed(sizes, TARGET_ERROR * (sizes / true) ** -0.7) == pytest.approx(found)


def verdicts(analysis, axis, curve, replicates=10):
    """The verdicts of an analysis on risks that follow a curve, with 1% of noise."""
    names = {"dataset": "d", "method": "m", "depth": 1, "bayes_risk": 0.1, "unconverged": False}
    cells = pd.DataFrame({axis: range(1, len(curve) + 1), "risk": curve, "train_size": 9, **names})
    cells = cells.assign(**dict.fromkeys(("width", "parameters", "variant", "fit_id"), cells[axis]))
    rows = cells.merge(pd.Series(range(replicates), name="replicate"), "cross")
    rows = rows.merge(pd.Series(["train", "validation", "test"], name="split"), "cross")
    noise = np.random.default_rng(0).lognormal(0, 0.01, len(rows))
    data = (SyntheticSpec("sine", None, "gaussian", 10.0),)
    case = Case(
        experiment=Experiment(data, widths=(), depths=(), variants=(), name="", kind=""),
        alpha=ALPHA,
        settings=(axis,),
        cells=cells,
        measurements=rows.assign(value=rows["risk"] * noise, metric="risk", attack=None),
        points=pd.DataFrame(),
    )
    findings = [output for output in analysis(case) if isinstance(output, Finding)]
    return {finding.name: finding.estimate.verdict for finding in findings}


@pytest.mark.parametrize(
    ("curve", "peak", "both"),
    [
        ([2, 1, 3, 1], "supported", "supported"),
        ([1, 2, 3, 1], "supported", "not_supported"),
        ([2, 1, 3, 4], "not_supported", "not_supported"),
    ],
)
def test_double_descent_needs_both_descents(curve, peak, both):
    found = verdicts(overfitting.double_descent, "width", curve)
    assert found == {"error_peaks_at_a_middle_size": peak, "double_descent": both}


@pytest.mark.parametrize(
    ("curve", "verdict"),
    [([3, 1, 2], "supported"), ([3, 1, 1.04], "not_supported"), ([3, 2, 1], "inconclusive")],
)
def test_training_that_is_still_improving_leaves_early_stopping_open(curve, verdict):
    assert verdicts(overfitting.training_time, "steps", curve) == {"early_stopping_helps": verdict}


@pytest.mark.parametrize("alpha", [0.05, 0.0125])
def test_the_bounds_of_a_difference_are_one_sided_t_bounds_at_the_alpha_passed(alpha):
    differences = np.random.default_rng(0).normal(1, 1, 10)
    estimate = difference(differences, margin=0.1, alpha=alpha).estimate
    expected = ttest_1samp(differences, 0).confidence_interval(1 - 2 * alpha)
    assert (estimate.low, estimate.high) == pytest.approx(expected)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(1e-140, 1e140), min_size=1, max_size=4))
def test_an_effect_of_any_size_is_printed_with_few_digits(values):
    values = np.array(values)
    for effect in (ratio(values, values[::-1], ALPHA), difference(values, 0.1, ALPHA)):
        assert not re.search(r"[\d,.]{9}|inf|nan", str(effect))


def test_a_negative_fall_is_worded_as_a_rise():
    effect = difference(np.array([-2.0, -3.0, -4.0]), 0.1, ALPHA)
    assert effect.directed("falls by", "rises by") == "rises by 3 (1.31 to 4.69)"


def test_an_effect_from_one_replicate_is_worded_without_bounds():
    assert str(ratio(np.array([3.0]), np.array([2.0]), ALPHA)) == "1.5"
    assert str(ratio(np.full(2, 3.0), np.full(2, 2.0), ALPHA)) == "1.5 (1.5 to 1.5)"
