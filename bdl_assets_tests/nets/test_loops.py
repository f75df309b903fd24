"""Every method, and the attacks, on each engine. A GPU worker runs these, so they need no store."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from torch.fx.experimental.proxy_tensor import make_fx

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import Streams
from bdl_assets.data.dataset import Split
from bdl_assets.evaluation import attacks
from bdl_assets.inference import METHODS, descent, posterior
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets import normals
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.nets.perturbation import Ball, Box
from bdl_assets.nets.stacked import TorchEngine, chains, loop
from bdl_assets.nets.trial import Workload, seconds_for
from bdl_assets.work.fitted import FittedModel
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.nets.cases import assert_close
from bdl_assets_tests.nets.reference import ReferenceEngine, normals_of

KEYS, FUSED = np.array([3, 4], np.uint64), FusedEngine()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def replaying(request, monkeypatch):
    """On a CPU, a trace stands for the graph: it can read no value, and freezes Python's state."""
    if request.param == "cpu":
        for module in (loop, chains):
            monkeypatch.setattr(module, "run_and_record", lambda step, _: make_fx(lambda: step())())
    return TorchEngine(request.param)


def problems(config=None, rows=70, inputs=2, classes=0, **settings):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (len(KEYS), rows, inputs)).astype(np.float32)
    y = np.sin(3 * x[..., 0]) + random.normal(0, 0.2, x.shape[:2]).astype(np.float32)
    if classes:
        y, settings["noise_model"] = random.integers(classes, size=y.shape), "categorical"
    training = Training(**{"steps": 12, "batch_size": 50, "activation": "tanh"} | settings)
    network = training.network(6, 3 if training.residual else 2, inputs, classes)
    return Problems(network, training.likelihood(classes), training, config, x, y, Box(-1, 1))


def plain_descent(given, dropout):
    """One step at a time. It draws the numbers by which stored fits were trained."""
    network, training, engine = given.network, given.training, ReferenceEngine()
    weights, random = initial_weights(network, KEYS), Streams("descent", KEYS)
    examples, means, squares, factors = given.examples(), 0, 0, 1

    def batches():
        while True:
            order = random.permutation(examples.x.shape[1])
            for start in range(0, order.shape[1], training.batch_size):
                yield examples.source[:, None], order[:, start : start + training.batch_size]

    for step, chosen in enumerate(islice(batches(), training.steps)):
        x, y = examples.x[chosen], examples.y[chosen]
        if dropout:
            kept = random.uniform(network.depth, network.width) >= dropout
            factors = network.weight_factors(kept / (1 - dropout))
        if training.adversarial_radius:
            ball = Ball.about(x, training.adversarial_radius, given.box)
            x = ball.point(random.uniform(*x.shape[1:]))
            for _ in range(training.adversarial_steps):
                outputs = engine.predict(network, weights * factors, x)[:, 0]
                errors = given.likelihood.ascent_direction(outputs, y)
                gradient = engine.input_gradient(network, weights * factors, x, errors)
                x = ball.climb(x, gradient, training.adversarial_steps)
        batch, loss = replace(examples, x=x, y=y), given.likelihood.loss
        change = engine.gradient(network, weights * factors, batch, loss)[1] * factors / x.shape[1]
        if training.optimiser == "adam":
            beta2 = training.adam_beta2
            means, squares = 0.9 * means + 0.1 * change, beta2 * squares + (1 - beta2) * change**2
            correction = np.sqrt(1 - beta2 ** (step + 1)) / (1 - 0.9 ** (step + 1))
            change = correction * means / (np.sqrt(squares) + 1e-8)
        rate = training.learning_rate * (1 + np.cos(np.pi * step / training.steps)) / 2
        weights = weights * (1 - rate * training.weight_decay) - rate * change
    return weights


ATTACK = {"adversarial_radius": 0.1, "adversarial_steps": 2}
DESCENTS = {
    "sgd": (0.0, {"optimiser": "sgd", "weight_decay": 1.0}),
    "sgd in several blocks": (0.3, {"optimiser": "sgd", "rows": 200, "batch_size": 150}),
    "attacked": (0.3, ATTACK | {"noise_model": "input_dependent"}),
    "attacked classes": (0.2, ATTACK | {"classes": 5, "inputs": 19, "activation": "relu"}),
    "attacked sgd": (0.0, ATTACK | {"optimiser": "sgd", "batch_size": 70}),
    "residual sgd": (0.3, {"optimiser": "sgd", "residual": True}),
    "attacked residual": (0.3, ATTACK | {"residual": True, "inputs": 19, "adam_beta2": 0.5}),
}


@pytest.mark.parametrize("name", DESCENTS)
def test_sgd_and_adversarial_training_follow_a_plain_loop(engine, name, monkeypatch):
    monkeypatch.setattr(descent, "_NUMBERS_AT_ONCE", 1000)  # so that a call ends within an epoch
    dropout, settings = DESCENTS[name]
    given = problems(**settings)
    start, trained = (
        initial_weights(given.network, KEYS),
        descent.train(given, KEYS, engine, dropout),
    )
    assert_close(trained - start, plain_descent(given, dropout) - start, tolerance=3e-3)


def test_a_replayed_descent_trains_alike(replaying):
    given = problems(**DESCENTS["attacked classes"][1])
    assert_close(*(descent.train(given, KEYS, each, 0.2) for each in (replaying, FUSED)), 1e-4)


def test_a_row_that_does_not_exist_is_refused(monkeypatch):
    monkeypatch.setattr(Streams, "permutation", lambda self, rows: np.full((2, rows), rows))
    with pytest.raises(InputError, match="numbered from 0 to 69"):
        descent.train(problems(optimiser="sgd"), KEYS, FUSED)


@pytest.mark.parametrize(
    ("method", "config"), [*BRIEF.items(), ("mclmc", BRIEF["mclmc"] | {"marginalise": False})]
)
def test_every_method_draws_alike_on_the_torch_engine(replaying, method, config, monkeypatch):
    """It draws its normals as on a card, and the fused engine is given the same ones."""
    module = METHODS[method]
    given = problems(module.Config(**config), steps=40)

    def draws(engine):
        return module.predict(module.fit(given, KEYS, engine), given.x, 4, engine).draws

    def on_the_host(*arguments):
        return (normals_of(keys, arguments[-1]) for keys in normals.weight_normals(*arguments))

    monkeypatch.setattr(normals, "draws_its_own", lambda device: True)
    actual = draws(replaying)
    monkeypatch.setattr(posterior, "weight_normals", on_the_host)
    np.testing.assert_allclose(actual, draws(FUSED), atol=0.02)


def test_a_sampler_records_its_step_once(replaying, monkeypatch):
    record, steps = chains.run_and_record, []
    monkeypatch.setattr(chains, "run_and_record", lambda *a: steps.append(1) or record(*a))
    METHODS["hmc"].fit(problems(METHODS["hmc"].Config(**BRIEF["hmc"])), KEYS, replaying)
    assert len(steps) == 1


@pytest.mark.parametrize("call", ["loop", "sample"])
def test_a_trial_sends_a_card_keys_as_the_methods_do(replaying, call, monkeypatch):
    monkeypatch.setattr(normals, "draws_its_own", lambda device: True)
    monkeypatch.delattr(Streams, "normal")
    work = Workload(call=call, network=Network(4, 1), networks=3, rows=8, steps=8)
    assert seconds_for(work, replaying) > 0


@pytest.mark.parametrize(
    "settings", [{}, {"classes": 3}, {"noise_model": "input_dependent"}], ids=str
)
def test_an_attack_on_the_device_finds_what_it_finds_in_numpy(replaying, settings, monkeypatch):
    given = problems(METHODS["mc_dropout"].Config(rate=0.2), **settings)
    fit = METHODS["mc_dropout"].fit(given, KEYS, FUSED).take(slice(1))
    x, y = 3 * given.x[0].astype(float) + 1, given.y[0] * (1 if "classes" in settings else 5)
    dataset, objective = {"train": Split(x, y, y)}, attacks.untargeted(given.likelihood, y)

    def attacked(engine):
        model, ball = FittedModel("mc_dropout", fit, dataset, 5, engine), Ball.about(x, 0.3, Box())
        return attacks.pgd(model, objective, x, ball, 4, 2, np.random.default_rng(0))[1]

    expected, returns = attacked(FUSED), []
    plain = TorchEngine.input_gradient
    monkeypatch.setattr(TorchEngine, "input_gradient", lambda *a: returns.append(1) or plain(*a))
    assert_close(attacked(replaying), expected, tolerance=1e-3)
    assert len(returns) == 1  # for the FGSM start
