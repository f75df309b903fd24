import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.data.signals import legendre_basis, polynomial_coefficients
from bdl_assets.evaluation import accuracy, order
from bdl_assets.evaluation.accuracy import density_distance, moment_distance
from bdl_assets.evaluation.ensemble import Moments, nested_ensembles


def ensemble_of(draws, y, signal):
    [ensemble] = nested_ensembles(draws, np.ones(1), y, signal, [draws.shape[1]])
    return ensemble


@pytest.mark.parametrize(
    ("second", "distance"),
    [
        ([-1, 1], 0),
        ([0, 2], 1 / 8),  # means 1 apart, variances 1
        ([-2, 2], math.log(25 / 16) / 4),  # variances 1 and 4
        ([1, 5], math.log(25 / 16) / 4 + 9 / 20),
    ],
)
def test_equation_5_gives_worked_values(second, distance):
    assert moment_distance(
        Moments.of(np.array([[-1.0, 1]])), Moments.of(np.array([second], float))
    ) == pytest.approx([distance])


def test_errors_give_worked_values():
    draws = np.array([[[0.0, 2], [2, 6]]])  # means 1 and 4
    ensemble = ensemble_of(draws, y=np.array([[4.0, 0]]), signal=np.array([[2.0, 2]]))
    assert accuracy.l1(ensemble) == [3.5]
    assert accuracy.l2(ensemble) == pytest.approx([math.sqrt(12.5)])
    assert accuracy.signal_l1(ensemble) == [1.5]
    assert accuracy.member_mse(ensemble) == [15]
    assert accuracy.ambiguity(ensemble) == [2.5]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sets(st.integers(1, 12), min_size=1), st.floats(-1e3, 1e3))
def test_equation_7_holds_for_every_prefix_of_the_draws(seed, sizes, offset):
    rng = np.random.default_rng(seed)
    draws, y = rng.normal(offset, 1, (3, 12, 20)), rng.normal(offset, 1, (3, 20))
    ensembles = nested_ensembles(draws, np.ones(1), y, y, sorted(sizes))
    for size, ensemble in zip(sorted(sizes), ensembles, strict=True):
        assert ensemble.mean == pytest.approx(draws[:, :size].mean(axis=1))
        difference = accuracy.member_mse(ensemble) - accuracy.ambiguity(ensemble)
        assert difference == pytest.approx(accuracy.l2(ensemble) ** 2)


def test_a_perfect_model_is_at_distance_0_except_by_the_papers_sign():
    noise = np.random.default_rng(0).exponential(1, (1, 20_000))
    signal = np.linspace(0, 1, noise.size)[None]
    perfect = ensemble_of(signal[:, None], signal + noise, signal)
    assert accuracy.bd(perfect) == pytest.approx([0], abs=1e-12)
    assert accuracy.bd_shape(perfect) == pytest.approx([0], abs=1e-12)
    assert accuracy.bd_literal(perfect) == pytest.approx([0.5], abs=0.02)


@pytest.mark.parametrize(
    ("distribution", "distance"), [("exponential", 0.307), ("rayleigh", 0.061)]
)
def test_only_the_density_distance_tells_skewed_noise_from_its_mirror_image(distribution, distance):
    noise = getattr(np.random.default_rng(0), distribution)(1, (1, 200_000))
    noise -= noise.mean()
    assert moment_distance(Moments.of(noise), Moments.of(-noise)) == pytest.approx([0], abs=1e-12)
    assert density_distance(noise, -noise) == pytest.approx([distance], abs=0.006)


@pytest.mark.parametrize("degree", [1, 3, 10, 20])
def test_a_polynomial_gives_back_its_order_and_coefficients(degree):
    truth = (legendre_basis(order.NODES, degree) @ polynomial_coefficients(degree, 0))[None]
    extra = legendre_basis(order.NODES, 25)[:, -1]
    close, far = (ensemble_of((truth + c * extra)[:, None], truth, truth) for c in (0.05, 0.2))
    assert order.recovered_order(close) == [degree]
    assert order.recovered_order(far) == [25]
    assert order.coefficient_error(far) == pytest.approx([0.2])


@pytest.mark.parametrize("points", [1, 2, 7, 64, 300])
def test_the_histograms_of_all_fits_are_those_of_each_alone_even_with_equal_values(points):
    first, second = np.random.default_rng(points).normal(size=(2, 5, points)).round(1)
    bins = int(np.ceil(2 * np.sqrt(points)))
    for a, b, found in zip(first, second, density_distance(first, second), strict=True):
        edges = np.sort([*a, *b])[2 * (np.arange(1, bins) * points // bins)]
        p, q = (np.bincount(np.digitize(each, edges), minlength=bins) for each in (a, b))
        assert found == pytest.approx(np.log(points / max(np.sqrt(p * q).sum(), 1)))


def test_member_mse_is_the_mean_over_the_draws():
    rng = np.random.default_rng(0)
    draws, y = rng.normal(size=(2, 6, 9)), rng.normal(size=(2, 9))
    [ensemble] = nested_ensembles(draws, np.ones(1), y, y, [6])
    expected = np.square(draws - y[:, None]).mean(axis=(1, 2))
    assert accuracy.member_mse(ensemble) == pytest.approx(expected)
