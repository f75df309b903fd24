"""SWAG (Maddox et al. 2019): a Gaussian fitted to the iterates of SGD at a constant rate.

Its spread is that of SGD's noise, which grows with the rate, and not that of the posterior.
"""

import math
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference import members
from bdl_assets.inference.method import Capabilities, Cost, Fit, Problems
from bdl_assets.inference.posterior import PROBES, Posterior
from bdl_assets.inference.prior import SCALE_BOUNDS
from bdl_assets.inference.settings import Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive
from bdl_assets.nets.loops import Passes

VERSION = 1
CITATION = "Maddox et al. 2019"
CAPABILITIES = Capabilities(any_network=True, prior_scale=lambda config: config.prior_scale)


@dataclass(frozen=True)
class SWAGConfig:
    prior_scale: float = setting(1.0, **SCALE_BOUNDS)
    snapshots: int = setting(100, ge=2, le=100_000)
    thinning: int = setting(32, ge=1, le=100_000)  # steps from one snapshot to the next
    rank: int = setting(20, ge=2, le=500)  # the last snapshots, which give the correlations
    step_size: float = setting(0.5, gt=0, le=1)  # relative to the largest curvature


Config = SWAGConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    config, random = problems.config, Streams("swag", keys)
    posterior, weights = Posterior(problems, engine, 1), members.train(problems, keys, engine, 1)
    precision = posterior.precision(posterior.data_loss(weights)[0])
    step = config.step_size / posterior.largest_curvature(weights, precision, random)[..., None]
    size, every = min(problems.training.batch_size, posterior.rows), posterior.all_rows
    gradient_scale = (step * precision[..., None] * posterior.rows / size).astype(np.float32)
    decay = (1 - step / posterior.variance).astype(np.float32)
    mean, squares = np.zeros((2, *weights.shape))
    deviations: list[Array] = []
    loop = posterior.loop(_step)
    for count in range(1, config.snapshots + 1):
        # With replacement, or one batch of all rows would have no noise to measure.
        rows = (random.uniform(config.thinning, size).astype(float) * posterior.rows).astype(int)
        chosen = every.source[:, None, None], rows
        batches = zip(every.x[chosen].swapaxes(0, 1), every.y[chosen].swapaxes(0, 1), strict=True)
        state = {"weights": weights, "decay": decay, "scale": gradient_scale}
        loop(state, ({"x": x, "y": y} for x, y in batches))
        before = weights - mean  # Welford's running moments
        mean += before / count
        squares += before * (weights - mean)
        deviations = [*deviations, weights - mean][-config.rank :]
    # Half of the covariance is diagonal, and half is of low rank.
    parts = {
        "mean": mean[:, 0],
        "std": np.sqrt(squares[:, 0] / (2 * config.snapshots)),
        "deviations": np.concatenate(deviations, axis=1) / math.sqrt(2 * (len(deviations) - 1)),
    }
    arrays = {name: values.astype(np.float32) for name, values in parts.items()}
    arrays["noise"] = 1 / posterior.precision(posterior.data_loss(arrays["mean"][:, None])[0])[:, 0]
    return Fit(problems.network, problems.likelihood, config, keys, arrays)


def _step(passes: Passes, now: SimpleNamespace) -> None:
    gradient = passes.gradient(now.weights, now.x, now.y)[1]
    now.weights *= now.decay
    now.weights -= now.scale * gradient


def drawn_weights(fit: Fit, draws: int) -> Array:
    """[fit, draw, parameter]"""
    mean, std, deviations = (fit.arrays[name] for name in ("mean", "std", "deviations"))
    diagonal = Streams("draws", fit.keys).normal(draws, mean.shape[1])
    low_rank = Streams("low rank", fit.keys).normal(draws, deviations.shape[1])
    return mean[:, None] + std[:, None] * diagonal + low_rank @ deviations


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    outputs = members.outputs(fit.network, drawn_weights(fit, draws), x, engine)
    return fit.likelihood.predictive(outputs, fit.arrays["noise"][:, None, None])


def input_gradient(fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
    return members.summed_gradient(fit, drawn_weights(fit, errors.shape[1]), x, errors, engine)


def cost(network: Network, training: Training, config: SWAGConfig, rows: int) -> Cost:
    steps = config.snapshots * config.thinning
    return Cost(
        training_rows=training.rows_passed(rows) + steps * min(training.batch_size, rows),
        stored_floats=(config.rank + 2) * network.parameters,
        working_floats=(3 * PROBES + 4 * config.rank + 12) * network.parameters,
        updates=steps,
        call="loop",
    )
