"""Mean-field variational inference (Blundell et al. 2015): an independent Gaussian per weight."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference import members
from bdl_assets.inference.descent import Adam, cosine
from bdl_assets.inference.method import Capabilities, Cost, Evidence, Fit, Problems
from bdl_assets.inference.posterior import PROBES, Posterior, Prior
from bdl_assets.inference.settings import Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive

VERSION = 1
CAPABILITIES = Capabilities(
    evidence=Evidence("free_energy", sign=-1, rule="free_energy"),
    prior_scale=lambda config: config.prior_scale,
)
_ENERGY_PAIRS = 64


@dataclass(frozen=True)
class VIConfig(Prior):
    iterations: int = setting(8000, ge=1, le=10_000_000)
    # Adam's first rate. It is high because spare units must travel all the way back to the prior.
    step_size: float = setting(0.03, gt=0)


Config = VIConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    iterations, random = problems.config.iterations, Streams("vi", keys)
    start, single = members.train(problems, keys, engine, 1), Posterior(problems, engine, 1)
    misfit = single.misfit(start)[0]
    diagonal = single.curvature(start, single.precision(misfit), random)
    both = np.concatenate([start, -np.log(diagonal) / 2], axis=1)
    mean, log_std = both[:, :1], both[:, 1:]  # views, so that one optimiser moves both
    posterior, adam = Posterior(problems, engine, 2), Adam(both)
    variance, slope = posterior.variance, np.empty_like(both)
    for step, batch in zip(range(iterations), posterior.epochs(random), strict=False):
        std = np.exp(log_std)
        offset = std * random.normal(*mean.shape[1:])
        losses, gradient = posterior.misfit(_mirrored(mean, offset), batch)
        # A batch stands for all rows, so its size does not change the weight of the prior.
        scale = (posterior.batches / 2 * posterior.precision(misfit))[..., None].astype(np.float32)
        ahead, behind = gradient[:, :1], gradient[:, 1:]
        slope[:, :1] = scale * (ahead + behind) + mean / variance
        slope[:, 1:] = scale * (ahead - behind) * offset + np.square(std) / variance - 1
        both -= adam.move(slope, cosine(step, iterations) * problems.config.step_size)
        # Left free from the start, the noise grows to explain the signal before spare units retire.
        if step >= iterations // 2:
            misfit += 0.02 * (posterior.batches * losses.mean(axis=1, keepdims=True) - misfit)
    energy, noise = _free_energy(posterior, mean, np.exp(log_std), random)
    arrays = {"mean": mean[:, 0].copy(), "std": np.exp(log_std[:, 0]), "noise": noise}
    diagnostics = {"free_energy": energy}
    return Fit(problems.network, problems.likelihood, problems.config, keys, arrays, diagnostics)


def _mirrored(mean: Array, offset: Array) -> Array:
    """A draw and its mirror image, whose gradients' noise largely cancels."""
    return np.concatenate([mean + offset, mean - offset], axis=1)


def _free_energy(
    posterior: Posterior, mean: Array, std: Array, random: Streams
) -> tuple[Array, Array]:
    """Expected negative log likelihood plus the divergence from the prior; and the noise."""
    draws = (_mirrored(mean, std * random.normal(*std.shape[1:])) for _ in range(_ENERGY_PAIRS))
    misfit = np.mean([posterior.misfit(pair)[0] for pair in draws], axis=(0, 2))
    precision = posterior.precision(misfit)
    ratio = np.square(std) / posterior.variance
    terms = ratio - np.log(ratio) - 1 + np.square(mean) / posterior.variance
    divergence = terms.sum(axis=(1, 2), dtype=np.float64) / 2
    expected_nll = precision * misfit + posterior.likelihood.log_normaliser(
        posterior.rows, precision
    )
    return expected_nll + divergence, 1 / precision


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    mean, std, random = fit.arrays["mean"], fit.arrays["std"], Streams("draws", fit.keys)
    outputs = [  # one at a time, as a fit stores only two networks' worth
        engine.predict(fit.network, mean + std * random.normal(mean.shape[1]), x)
        for _ in range(draws)
    ]
    return fit.likelihood.predictive(
        np.concatenate(outputs, axis=1), fit.arrays["noise"][:, None, None]
    )


def input_gradient(fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
    mean, std = (fit.arrays[name][:, None] for name in ("mean", "std"))
    weights = mean + std * Streams("draws", fit.keys).normal(errors.shape[1], mean.shape[-1])
    return members.summed_gradient(fit, weights, x, errors, engine)


def cost(network: Network, training: Training, config: VIConfig, rows: int) -> Cost:
    drawn = config.iterations * min(training.batch_size, rows) + _ENERGY_PAIRS * rows
    return Cost(
        training_rows=training.rows_passed(rows) + 2 * drawn,
        stored_floats=2 * network.parameters,
        working_floats=(3 * PROBES + 12) * network.parameters,
        updates=5 * config.iterations,
    )
