from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.evaluation import attacks, classification
from bdl_assets.nets.likelihood import Categorical, ConstantGaussian, Likelihood
from bdl_assets.nets.perturbation import Ball, Box

BOX = Box(0.0, 1.0)
seeded = settings(derandomize=True, deadline=None, max_examples=30, database=None)


@dataclass
class ToyModel(attacks.DifferentiableModel):
    """Each draw is linear, or the sine of that."""

    likelihood: Likelihood
    slopes: np.ndarray  # [draw, input, output]
    wavy: bool = False

    def outputs(self, x):
        return np.sin(x @ self.slopes) if self.wavy else x @ self.slopes

    def input_gradient(self, x, errors):
        errors = errors * np.cos(x @ self.slopes) if self.wavy else errors
        return np.einsum("dpo,dio->pi", errors, self.slopes)


def problem(seed, outputs=1, wavy=False):
    rng = np.random.default_rng(seed)
    y = rng.integers(outputs, size=40) if outputs > 1 else rng.normal(size=40)
    likelihood = Categorical(outputs) if outputs > 1 else ConstantGaussian()
    return (
        ToyModel(likelihood, rng.normal(0, 3, (4, 5, outputs)), wavy),
        rng.random((40, 5)),
        y,
        rng,
    )


@seeded
@given(st.integers(0, 999), st.sampled_from([1, 2, 3]), st.floats(0, 2))
def test_attacks_stay_within_their_ball_and_box_and_pgd_is_no_weaker_than_fgsm(seed, outputs, r):
    model, x, y, rng = problem(seed, outputs, wavy=True)
    ball, objective = Ball.about(x, r, BOX), attacks.untargeted(model.likelihood, y)
    worst, value = attacks.pgd(model, objective, x, ball, 10, 2, rng)
    one_step = attacks.fgsm(model, objective, x, ball)
    for moved in (worst, one_step, attacks.random_corner(ball, rng)):
        assert np.abs(moved - x).max() <= r + 1e-12
        assert 0 <= moved.min() <= moved.max() <= 1
    np.testing.assert_allclose(objective(model.outputs(worst))[0], value)
    assert (value >= objective(model.outputs(one_step))[0]).all()


@pytest.mark.parametrize("outputs", [1, 2, 3])
def test_pgd_beats_fgsm_which_beats_random_noise(outputs):
    model, x, y, rng = problem(0, outputs, wavy=True)
    ball, objective = Ball.about(x, 0.1, BOX), attacks.untargeted(model.likelihood, y)
    moved = attacks.random_corner(ball, rng), attacks.fgsm(model, objective, x, ball)
    noise, fgsm = (objective(model.outputs(inputs))[0].mean() for inputs in moved)
    assert attacks.pgd(model, objective, x, ball, 20, 3, rng)[1].mean() > fgsm > noise


@seeded
@given(st.integers(0, 999), st.floats(0.01, 0.5))
def test_on_a_linear_model_pgd_finds_the_known_worst_case(seed, radius):
    model, x, y, rng = problem(seed)
    slope, ball = model.slopes.mean(axis=0)[:, 0], Ball.about(x, radius, Box())
    _, value = attacks.pgd(model, attacks.untargeted(model.likelihood, y), x, ball, 10, 2, rng)
    np.testing.assert_allclose(value, np.abs(x @ slope - y) + radius * np.abs(slope).sum())


def test_the_smallest_perturbation_of_a_linear_model_is_the_gap_over_the_slopes():
    model, x, _, rng = problem(1)
    slope, x = model.slopes.mean(axis=0)[:, 0], 0.4 + 0.2 * x
    radii = np.linspace(0.02, 0.3, len(x))
    radii[-1] = 0.7  # which the box forbids
    gaps = radii * np.abs(slope).sum() * rng.choice([-1, 1], len(x))
    objective = attacks.targeted(model.likelihood, x @ slope + gaps, x @ slope)
    perturbed, distances = attacks.smallest_perturbation(model, objective, x, BOX, 10, rng)
    np.testing.assert_allclose(distances, [*radii[:-1], np.inf], atol=1.1 / 2**10)
    assert (objective(model.outputs(perturbed))[0][:-1] > 0).all()


def test_the_gradient_of_the_class_margin_matches_finite_differences():
    model, x, y, rng = problem(2, outputs=4)
    objective, logits = attacks.untargeted(model.likelihood, y), model.outputs(x)
    step = 1e-6 * rng.normal(size=logits.shape)
    change = objective(logits + step)[0] - objective(logits - step)[0]
    np.testing.assert_allclose(
        change, 2 * (objective(logits)[1] * step).sum(axis=(0, 2)), atol=1e-11
    )


def test_two_confident_draws_that_disagree_hold_one_bit_of_information():
    logits = np.array([[[50.0, 0, 0], [50, 0, 0]], [[0, 50, 0], [50, 0, 0]]])
    assert classification.mutual_information(logits) == pytest.approx([np.log(2), 0])
    assert classification.nll(logits, np.array([1, 0])) == pytest.approx(np.log(2) / 2)
    assert classification.error_rate(logits, np.array([2, 0])) == 0.5
