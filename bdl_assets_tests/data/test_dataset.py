from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import skew

from bdl_assets.data.noise import NOISES
from bdl_assets.data.signals import MAX_ORDER, SHAPES, polynomial_coefficients
from bdl_assets.data.spec import Replicate
from bdl_assets.data.synthetic import SyntheticSpec

SPEC = SyntheticSpec("polynomial", 3, "gaussian", 20.0)


def large(**changes):
    return Replicate(replace(SPEC, train_size=200_000, **changes), 0, 0).draw()["train"]


@pytest.mark.parametrize("snr_db", [10.0, 30.0])
@pytest.mark.parametrize(
    ("noise", "skewness"), [("gaussian", 0), ("exponential", 2), ("rayleigh", 0.631)]
)
def test_noise_has_its_distributions_moments_and_the_requested_snr(noise, skewness, snr_db):
    train = large(noise=noise, snr_db=snr_db)
    errors = train.y - train.signal
    assert 10 * np.log10(train.signal.var() / errors.var()) == pytest.approx(snr_db, abs=0.1)
    assert errors.mean() / errors.std() == pytest.approx(0, abs=0.01)
    assert skew(errors) == pytest.approx(skewness, abs=0.06)


@pytest.mark.parametrize(("noise", "mean"), [("exponential", 0.1), ("rayleigh", 0.1913)])
def test_uncentred_noise_is_the_centred_noise_plus_its_mean(noise, mean):
    shift = large(noise=noise, centre_noise=False).y - large(noise=noise).y
    assert shift == pytest.approx(np.full_like(shift, mean), abs=1e-4)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, MAX_ORDER), st.integers(0, 2**63 - 1))
def test_a_polynomial_is_standardised_and_has_no_small_term(order, seed):
    nodes, weights = np.polynomial.legendre.leggauss(32)
    values = replace(SPEC, order=order).truth(seed).function(nodes[:, None])
    assert weights @ values / 2 == pytest.approx(0, abs=1e-12)
    assert weights @ values**2 / 2 == pytest.approx(1)
    sizes = np.abs(polynomial_coefficients(order, seed)[1:])
    assert len(sizes) == order
    assert sizes.min() >= sizes.max() / 2


def test_ood_points_lie_just_outside_the_training_range_on_both_sides():
    dataset = Replicate(SPEC, 0, 0).draw()
    assert {split: len(points.y) for split, points in dataset.items()} == SPEC.sizes
    assert np.abs(dataset["train"].x).max() <= 1
    ood = dataset["ood"].x
    assert 1 < np.abs(ood).min() < np.abs(ood).max() <= 1.1
    assert 0.4 < (ood > 0).mean() < 0.6


def test_replicates_and_splits_have_fresh_points_of_one_polynomial():
    first, second = (Replicate(SPEC, number, 0).draw() for number in (0, 1))
    assert not np.intersect1d(first["train"].x, second["train"].x).size
    assert not np.intersect1d(first["train"].x, first["test"].x).size
    fitted = [np.polyfit(d["train"].x[:, 0], d["train"].signal, 3) for d in (first, second)]
    assert fitted[0] == pytest.approx(fitted[1])


def test_specs_that_differ_have_different_labels():
    changes = [{}, {"snr_db": -20.0}, {"snr_db": 20.5}, {"centre_noise": False}, {"ood_size": 9}]
    labels = [replace(SPEC, **change).label for change in changes]
    assert labels[0] == "poly03-gaussian-20db"
    assert len(set(labels)) == len(changes)


@pytest.mark.parametrize("name", SHAPES)
def test_every_signal_has_mean_0_and_variance_1(name):
    signal = large(signal=name, order=None).signal
    assert (signal.mean(), signal.var()) == pytest.approx((0, 1), abs=0.01)


def test_ood_points_of_a_field_leave_the_box():
    spec = replace(SPEC, signal="field", order=None)
    max_norm = np.abs(Replicate(spec, 0, 0).draw()["ood"].x).max(axis=1)
    assert 1 < max_norm.min() < max_norm.max() <= 1.1


def noise_along_x(name, runs=200):
    x = np.linspace(-1, 1, 201)[:, None]
    return np.stack([NOISES[name].draw(np.random.default_rng(run), x) for run in range(runs)])


@pytest.mark.parametrize("name", NOISES)
def test_every_noise_has_variance_1_about_its_mean(name):
    assert np.square(noise_along_x(name) - NOISES[name].mean).mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("name", "correlation"),
    [("gaussian", 0), ("time_correlated", 0.9**5), ("space_correlated", np.exp(-0.5))],
)
def test_noise_five_points_apart_has_its_correlation(name, correlation):
    errors = noise_along_x(name)
    measured = np.corrcoef(errors[:, 5:].ravel(), errors[:, :-5].ravel())[0, 1]
    assert measured == pytest.approx(correlation, abs=0.03)


def test_input_dependent_noise_grows_ninefold():
    spread = noise_along_x("input_dependent", runs=2000).std(axis=0)
    assert spread[-1] / spread[0] == pytest.approx(9, rel=0.08)
