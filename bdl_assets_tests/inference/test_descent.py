"""Training outside the engine's loop, and what attacks need of each method."""

from dataclasses import replace

import numpy as np
import pytest

from bdl_assets.data.digits import DigitsSpec
from bdl_assets.data.spec import Replicate
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.evaluation import attacks
from bdl_assets.inference import METHODS, descent
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.nets.perturbation import Ball, Box
from bdl_assets.work.fitted import FittedModel
from bdl_assets.work.fitting import FitTask, fit_batch
from bdl_assets_tests.nets.reference import ReferenceEngine
from bdl_assets_tests.studies import BRIEF

ENGINE, KEYS = FusedEngine(), np.array([7], np.uint64)
DIGITS = DigitsSpec("digits", None, "", 0.0, train_size=512, test_size=256).deal(0, 0)
WAVES = Replicate(SyntheticSpec("waves", None, "gaussian", 20.0, dimensions=3), 0, 0).draw()


def model(method, dataset, config, width=8, draws=4, **settings):
    labelled = dataset["train"].labelled
    training = Training(**settings, noise_model="categorical" if labelled else "constant")
    network = training.network(width, 1, dataset["train"].x.shape[1], 10)
    config, box = METHODS[method].Config(**config), (0, 1) if labelled else (-1, 1)
    fit = fit_batch(FitTask(method, network, training, config, [dataset], KEYS, box), ENGINE).fit
    return FittedModel(method, fit, dataset, draws, ENGINE)


def whole_batches(**settings):
    x = np.random.default_rng(0).normal(size=(1, 30, 2)).astype(np.float32)
    training = Training(steps=20, batch_size=30, learning_rate=0.05, **settings)
    return Problems(Network(5, 2, 2, 1, "tanh"), training, None, x, np.sin(x.sum(axis=-1)))


def test_gradient_descent_takes_the_textbook_steps():
    problems = whole_batches(optimiser="sgd", schedule="constant")
    weights = initial_weights(problems.network, KEYS)
    for _ in range(20):
        slope = ReferenceEngine().gradient(problems.network, weights, problems.examples())[1]
        weights = weights - 0.05 * slope / 30
    np.testing.assert_allclose(descent.train(problems, KEYS, ENGINE), weights, atol=1e-4)


def test_adversarial_training_at_a_vanishing_radius_is_the_engines_training():
    ordinary = whole_batches(weight_decay=0.1)
    hardened = replace(ordinary, training=replace(ordinary.training, adversarial_radius=1e-9))
    ours, engines = (descent.train(own, KEYS, ENGINE) for own in (hardened, ordinary))
    np.testing.assert_allclose(ours, engines, atol=1e-3)


@pytest.mark.parametrize(("dataset", "box"), [(DIGITS, Box(0, 1)), (WAVES, Box(-1, 1))])
def test_adversarial_training_lowers_robust_error(dataset, box):
    x, y = dataset["test"].x[:256], dataset["test"].y[:256]

    def robust_risk(radius):
        settings = {"steps": 600, "learning_rate": 0.02, "adversarial_radius": radius}
        own = model("mc_dropout", dataset, {"rate": 0}, 32, 1, **settings)
        ball, rng = Ball.about(x, 0.15, box), np.random.default_rng(0)
        return own.risk(attacks.pgd(own, attacks.away_from(y), x, ball, 10, 2, rng)[0], y)

    assert robust_risk(0.15) < 0.9 * robust_risk(0)


@pytest.mark.parametrize(
    ("method", "dataset"),
    [(m, WAVES) for m in METHODS] + [(m, DIGITS) for m in METHODS if m != "laplace"],
)
def test_a_methods_input_gradient_is_that_of_its_draws(method, dataset):
    own = model(method, dataset, BRIEF[method], steps=60, activation="tanh")
    rng, x = np.random.default_rng(0), dataset["test"].x[:20]
    errors, step = rng.normal(size=own.outputs(x).shape), 1e-3 * rng.normal(size=x.shape)
    change = (errors * (own.outputs(x + step) - own.outputs(x - step))).sum(axis=(0, 2))
    expected = 2 * (own.input_gradient(x, errors) * step).sum(axis=1)
    np.testing.assert_allclose(change, expected, atol=0.01 * np.abs(change).max())


def test_digits_are_learnt_and_no_image_is_in_two_splits():
    own = model("deep_ensemble", DIGITS, {"members": 4}, 32, steps=500)
    assert own.risk(DIGITS["test"].x, DIGITS["test"].y) < 0.08
    images = np.concatenate([DIGITS[split].x for split in ("train", "validation", "test")])
    assert len(np.unique(images, axis=0)) == len(images)
