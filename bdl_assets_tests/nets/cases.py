"""Awkward problems, and the checks that an engine matches the reference on them."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Examples, Recipe
from bdl_assets_tests.nets.reference import ReferenceEngine


@dataclass
class Case:
    network: Network
    recipe: Recipe
    rows: int = 150
    networks: int = 3

    def __post_init__(self):
        random, network, loss = np.random.default_rng(0), self.network, self.recipe.loss
        self.weights = random.normal(size=(self.networks, network.parameters)).astype(np.float32)
        for matrix, bias in network.unflatten(self.weights):
            matrix /= np.sqrt(matrix.shape[1])
            bias *= 0.3
        targets = network.outputs // 2 if loss == "gaussian" else network.outputs
        x = random.normal(size=(2, self.rows, network.inputs)).astype(np.float32)
        y = random.normal(size=(2, self.rows, targets)).astype(np.float32)
        if loss == "categorical":
            y = np.eye(targets, dtype=np.float32)[y.argmax(-1)]
        self.examples = Examples(x, y, (np.arange(self.networks) + 1) % 2)
        self.x = x[self.examples.source]
        self.keys = random.integers(2**64, size=self.networks, dtype=np.uint64)
        shape = self.networks, 3, network.depth, network.width
        self.masks = (random.random(shape) > 0.2).astype(np.float32) * 1.25

    def train(self, engine):
        return engine.train(self.network, self.weights, self.examples, self.keys, self.recipe)

    def gradient(self, engine):
        return engine.gradient(self.network, self.weights, self.examples, self.recipe.loss)

    def predict(self, engine):
        return engine.predict(self.network, self.weights, self.x, self.masks)


CASES = {
    "width 1": Case(Network(1, 2), Recipe(7, 64, 0.01, dropout=0.1)),
    "width 7": Case(Network(7, 3, 3, 2), Recipe(7, 64, 0.01, dropout=0.3)),
    "width 17": Case(Network(17, 4, 2, 6), Recipe(7, 20, 0.003, "gaussian", 0.1, beta=0.5)),
    "width 141": Case(Network(141, 3), Recipe(4, 64, 0.001, dropout=0.05, weight_decay=2.0)),
    "classes": Case(Network(9, 2, 21, 19), Recipe(5, 140, 0.01, "categorical", 0.2)),
    "two classes": Case(Network(9, 2, 3, 2), Recipe(5, 64, 0.01, "categorical", 0.2)),
    "linear": Case(Network(5, 0, 5, 3), Recipe(5, 1000, 0.01, dropout=0.5)),
    "one row": Case(Network(6, 1), Recipe(3, 1, 0.01, cosine=False), rows=1),
    "large batch": Case(Network(12, 2), Recipe(4, 2048, 0.01, dropout=0.1), rows=2500),
    "many steps": Case(Network(5, 2), Recipe(140, 30, 0.003, dropout=0.1), networks=2),
    "silu": Case(Network(17, 3, 2, 2, "silu"), Recipe(7, 100, 0.01, "gaussian", 0.2)),
    "tanh": Case(Network(7, 3, 2, 3, "tanh"), Recipe(7, 64, 0.01, "categorical", 0.2), rows=256),
    "short memory": Case(Network(7, 2), Recipe(12, 64, 0.01, adam_beta2=0.5)),
}


def assert_close(actual, expected, tolerance=2e-5):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_same_outputs(engine, case):
    assert_close(case.predict(engine), case.predict(ReferenceEngine()))


def assert_same_gradients(engine, case):
    for actual, expected in zip(
        case.gradient(engine), case.gradient(ReferenceEngine()), strict=True
    ):
        assert_close(actual, expected)


def assert_same_input_gradients(engine, case):
    errors = np.random.default_rng(0).normal(size=(*case.x.shape[:2], case.network.outputs))
    actual, expected = (
        each.input_gradient(case.network, case.weights, case.x, errors)
        for each in (engine, ReferenceEngine())
    )
    assert_close(actual, expected)


def assert_same_steps(engine, case):
    expected = case.train(ReferenceEngine()) - case.weights
    assert_close(case.train(engine) - case.weights, expected, tolerance=3e-3)


CHECKS = [
    assert_same_outputs,
    assert_same_gradients,
    assert_same_input_gradients,
    assert_same_steps,
]
RESIDUAL = {
    "narrow": Case(Network(3, 5, 21, 2, residual=True), Recipe(7, 100, 0.01, "gaussian", 0.3)),
    "wide": Case(Network(83, 3, residual=True), Recipe(4, 64, 0.001, dropout=0.1), networks=2),
    "one layer": Case(Network(6, 1, residual=True), Recipe(3, 64, 0.01, dropout=0.1)),
    "tanh": Case(Network(17, 4, 2, 3, "tanh", True), Recipe(7, 64, 0.01, "categorical", 0.2)),
}
WIDE = Case(Network(40, 6), Recipe(30, 64, 0.01, dropout=0.05), rows=600, networks=5)
