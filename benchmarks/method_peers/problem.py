"""The problem that every implementation solves, and the shape of an answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.data.spec import Replicate
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.inference import METHODS, chains, members
from bdl_assets.inference.method import Fit, Problems
from bdl_assets.inference.prior import prior_variance
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.work.scaling import Scaling, stack

SPEC = SyntheticSpec("polynomial", 3, "gaussian", 20.0, train_size=256)
TRAINING, ENGINE, KEYS = Training(), FusedEngine(), np.zeros(1, np.uint64)
NETWORK = TRAINING.network(width=20, depth=2, inputs=1)
LIKELIHOOD = TRAINING.likelihood()
PRIOR_VARIANCE = prior_variance(NETWORK, 1.0)


@dataclass(frozen=True)
class Answer:
    """At the test points, before noise and scaling."""

    mean: Array
    std: Array
    trace: Array | None = None  # [point, chain, sample]


class Problem:
    def __init__(self, method: str, network: Network = NETWORK, **settings: int) -> None:
        datasets = [Replicate(SPEC, 0, 0).draw()]
        train = stack(datasets, "train")
        scaling = Scaling.of(train, LIKELIHOOD)
        self.x, self.y = scaling.inputs(train.x)[0], scaling.targets(train.y)[0]
        self.test = scaling.inputs(stack(datasets, "test").x)[0]
        self.network = network
        self._method, self.config = METHODS[method], METHODS[method].Config(**settings)
        self.problems = Problems(
            network, LIKELIHOOD, TRAINING, self.config, self.x[None], self.y[None]
        )

    def fit(self) -> Fit:
        return self._method.fit(self.problems, KEYS, ENGINE)

    def ours(self, draws: int) -> Answer:
        fit, trace = self._traced_fit()
        [values] = self._method.predict(fit, self.test[None], draws, ENGINE).draws
        return Answer(values.mean(axis=0), values.std(axis=0), trace)

    def sample(self) -> Callable[[], Array]:
        _, trace = self._traced_fit()
        return lambda: trace

    def _traced_fit(self) -> tuple[Fit, Array | None]:
        """A fit stores only part of its trace, so the whole is taken as it is judged."""
        with patch.object(chains, "diagnose", wraps=chains.diagnose) as diagnose:
            fit = self.fit()
        return fit, diagnose.call_args.args[0] if diagnose.called else None

    def trace(self, samples: Array) -> Array:
        """From [chain, sample, parameter] to the predictions at the rows that we trace."""
        x = np.repeat(chains.traced_rows(self.x[None]), len(samples), axis=0)
        return np.moveaxis(members.outputs(self.network, samples, x, ENGINE)[..., 0], -1, 0)

    def start(self, count: int) -> Array:
        return members.train(self.problems, KEYS, ENGINE, count)[0]

    def answer(self, weights: Array, trace: Array | None = None) -> Answer:
        """From draws, [draw, parameter]. Our engine predicts, which only helps a peer."""
        values = members.outputs(self.network, weights[None], self.test[None], ENGINE)[0, ..., 0]
        return Answer(values.mean(axis=0), values.std(axis=0), trace)


def forward(weights: Any, x: Any, relu: Callable[[Any], Any], network: Network = NETWORK) -> Any:
    """[..., parameter], [row, input] -> [..., row], in torch or JAX."""
    *hidden, (last, last_bias) = network.unflatten(weights)
    for matrix, bias in hidden:
        x = relu(x @ matrix + bias[..., None, :])
    return (x @ last)[..., 0] + last_bias
