"""Training outside the engine's loop, and what attacks need of each method."""

from dataclasses import replace

import numpy as np
import pytest

from bdl_assets.data.digits import DigitsSpec
from bdl_assets.data.spec import Replicate
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.evaluation import attacks
from bdl_assets.inference import METHODS, descent, methods_with
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.nets.perturbation import Ball, Box
from bdl_assets.work.fitted import FittedModel
from bdl_assets.work.fitting import FitTask, fit_batch
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.nets.reference import ReferenceEngine

ENGINE, KEYS = FusedEngine(), np.array([7], np.uint64)
DIGITS = DigitsSpec(signal="digits", train_size=512, test_size=256).draw(0, 0)
WAVES = Replicate(SyntheticSpec("waves", None, "gaussian", 20.0, dimensions=3), 0, 0).draw()


def fitted_model(method, dataset, config, width=8, draws=4, **settings):
    classifies = dataset is DIGITS
    training = Training(**settings, noise_model="categorical" if classifies else "constant")
    network = training.network(width, 1, dataset["train"].x.shape[1], 10)
    config, box = METHODS[method].Config(**config), (0, 1) if classifies else (-1, 1)
    fit = fit_batch(
        FitTask(method, network, training.likelihood(10), training, config, [dataset], KEYS, box),
        ENGINE,
    ).fit
    return FittedModel(method, fit, dataset, draws, ENGINE)


def full_batch_problem(**settings):
    x = np.random.default_rng(0).normal(size=(1, 30, 2)).astype(np.float32)
    training = Training(steps=20, batch_size=30, learning_rate=0.05, **settings)
    return Problems(
        Network(5, 2, 2, 1, "tanh"),
        training.likelihood(),
        training,
        None,
        x,
        np.sin(x.sum(axis=-1)),
    )


def test_gradient_descent_takes_the_textbook_steps():
    problems = full_batch_problem(optimiser="sgd", schedule="constant")
    weights = initial_weights(problems.network, KEYS)
    for _ in range(20):
        gradient = ReferenceEngine().gradient(problems.network, weights, problems.examples())[1]
        weights = weights - 0.05 * gradient / 30
    np.testing.assert_allclose(descent.train(problems, KEYS, ENGINE), weights, atol=1e-4)


def test_adversarial_training_at_a_vanishing_radius_is_the_engines_training():
    ordinary = full_batch_problem(weight_decay=0.1)
    adversarial = replace(ordinary, training=replace(ordinary.training, adversarial_radius=1e-9))
    ours, engines = (descent.train(problems, KEYS, ENGINE) for problems in (adversarial, ordinary))
    np.testing.assert_allclose(ours, engines, atol=1e-3)


@pytest.mark.parametrize(("dataset", "box"), [(DIGITS, Box(0, 1)), (WAVES, Box(-1, 1))])
def test_adversarial_training_lowers_robust_error(dataset, box):
    x, y = dataset["test"].x[:256], dataset["test"].y[:256]

    def robust_risk(radius):
        settings = {"steps": 600, "learning_rate": 0.02, "adversarial_radius": radius}
        model = fitted_model("mc_dropout", dataset, {"rate": 0}, 32, 1, **settings)
        ball, rng = Ball.about(x, 0.15, box), np.random.default_rng(0)
        objective = attacks.untargeted(model.likelihood, y)
        perturbed, _ = attacks.pgd(model, objective, x, ball, steps=10, restarts=2, rng=rng)
        return model.risk(perturbed, y)

    assert robust_risk(0.15) < 0.9 * robust_risk(0)


@pytest.mark.parametrize(
    ("method", "dataset"),
    [(m, WAVES) for m in METHODS]
    + [(m, DIGITS) for m in methods_with(lambda method: method.classifies)],
)
def test_a_methods_input_gradient_is_that_of_its_draws(method, dataset):
    model = fitted_model(method, dataset, BRIEF[method], steps=60, activation="tanh")
    rng, x = np.random.default_rng(0), dataset["test"].x[:20]
    errors, step = rng.normal(size=model.outputs(x).shape), 1e-3 * rng.normal(size=x.shape)
    change = (errors * (model.outputs(x + step) - model.outputs(x - step))).sum(axis=(0, 2))
    expected = 2 * (model.input_gradient(x, errors) * step).sum(axis=1)
    np.testing.assert_allclose(change, expected, atol=0.01 * np.abs(change).max())


def test_digits_are_learnt_and_no_image_is_in_two_splits():
    model = fitted_model("deep_ensemble", DIGITS, {"members": 4}, 32, steps=500)
    assert model.risk(DIGITS["test"].x, DIGITS["test"].y) < 0.08
    images = np.concatenate([DIGITS[split].x for split in ("train", "validation", "test")])
    assert len(np.unique(images, axis=0)) == len(images)
