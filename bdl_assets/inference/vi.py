"""Mean-field variational inference (Blundell et al. 2015): an independent Gaussian per weight."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np

from bdl_assets.core.arrays import Array, library_of
from bdl_assets.core.identity import Streams
from bdl_assets.inference import members
from bdl_assets.inference.descent import cosine_decay
from bdl_assets.inference.method import Capabilities, Cost, Evidence, Fit, Problems
from bdl_assets.inference.posterior import PROBES, Posterior
from bdl_assets.inference.prior import SCALE_RATE, SCALE_SHAPE, PriorConfig
from bdl_assets.inference.settings import Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.descent import adam_step, bias_correction
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive
from bdl_assets.nets.loops import Arrays, Passes

VERSION = 1
CITATION = "Blundell et al. 2015"
CAPABILITIES = Capabilities(
    any_network=True,
    evidence=Evidence("free_energy", sign=-1, rule="free_energy"),
    prior_scale=lambda config: config.prior_scale,
)
_FREE_ENERGY_PAIRS = 64


@dataclass(frozen=True)
class VIConfig(PriorConfig):
    iterations: int = setting(8000, ge=1, le=10_000_000)
    # Adam's initial learning rate. It is high so that unused units can return to the prior.
    step_size: float = setting(0.03, gt=0)


Config = VIConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    iterations, random = problems.config.iterations, Streams("vi", keys)
    start, single = members.train(problems, keys, engine, 1), Posterior(problems, engine, 1)
    data_loss = single.data_loss(start)[0]
    curvature = single.curvature(start, single.precision(data_loss), random)
    parameters = np.concatenate([start, -np.log(curvature) / 2], axis=1)
    mean, log_std = parameters[:, :1], parameters[:, 1:]  # views, so that one optimiser moves both
    posterior = Posterior(problems, engine, 2)
    state = {
        "parameters": parameters,
        "means": np.zeros_like(parameters),
        "squares": np.zeros_like(parameters),
        "variance": np.tile(posterior.variance, (len(keys), 1, 1)),
        "unit_variance": posterior.variance,
        "gamma": np.full_like(data_loss, posterior.powers[0]),
        "data_loss": data_loss,
    }

    def given() -> Iterator[Arrays]:
        normals = posterior.normals(random, iterations, 1)
        for step, batch in zip(range(iterations), posterior.epochs(random), strict=False):
            rate = cosine_decay(step, iterations) * problems.config.step_size
            # The noise is fixed for the first half, or it would grow to explain the signal before
            # the unused units have returned to the prior.
            yield batch | {
                "normal": next(normals),
                "rate": np.float32(rate * bias_correction(step)),
                "noise_rate": np.float64(0.02 * (step >= iterations // 2)),
            }

    posterior.loop(partial(_step, posterior))(state, given())
    energy, noise = _free_energy(posterior, mean, np.exp(log_std), state["variance"], random)
    arrays = {"mean": mean[:, 0].copy(), "std": np.exp(log_std[:, 0]), "noise": noise}
    diagnostics = {"free_energy": energy}
    return Fit(problems.network, problems.likelihood, problems.config, keys, arrays, diagnostics)


def _step(posterior: Posterior, passes: Passes, now: SimpleNamespace) -> None:
    xp = library_of(now.parameters)
    mean, std = now.parameters[:, :1], xp.exp(now.parameters[:, 1:])
    if posterior.problems.config.learns_prior:
        _learn_prior(posterior.network, mean * mean + std * std, now)
    offset = std * now.normal
    losses, gradient = passes.gradient(_antithetic(mean, offset), now.x, now.y)
    # A batch's loss is scaled up to all rows, so the batch size does not reweight the prior.
    precision = posterior.precision_from(now.gamma, now.data_loss)[..., None]
    scale = xp.asarray(posterior.batches / 2 * precision, dtype=xp.float32)
    plus, minus = gradient[:, :1], gradient[:, 1:]
    of_mean = scale * (plus + minus) + mean / now.variance
    of_log_std = scale * (plus - minus) * offset + std * std / now.variance - 1
    gradient = xp.concatenate([of_mean, of_log_std], axis=1)
    now.parameters -= adam_step(now.means, now.squares, gradient, now.rate)
    all_rows_loss = posterior.batches * losses.mean(axis=1, keepdims=True)
    now.data_loss += now.noise_rate * (all_rows_loss - now.data_loss)


def _learn_prior(network: Network, mean_squares: Array, now: SimpleNamespace) -> None:
    """Give each block the scale of least free energy under the hyperprior."""
    relative = network.blocks(mean_squares / now.unit_variance)
    for (squares, _), (variance, _) in zip(relative, network.blocks(now.variance), strict=True):
        rate = SCALE_RATE + squares.sum(axis=-1, keepdims=True) / 2
        variance[:] = rate / (SCALE_SHAPE + squares.shape[-1] / 2)
    now.variance *= now.unit_variance


def _antithetic(mean: Array, offset: Array) -> Array:
    """A draw and its mirror image, whose gradients' noise largely cancels."""
    return library_of(mean).concatenate([mean + offset, mean - offset], axis=1)


def _free_energy(
    posterior: Posterior, mean: Array, std: Array, variance: Array, random: Streams
) -> tuple[Array, Array]:
    """The negative ELBO, E[negative log likelihood] + KL(q ‖ prior), and the noise variance."""
    draws = (
        _antithetic(mean, std * random.normal(*std.shape[1:])) for _ in range(_FREE_ENERGY_PAIRS)
    )
    # Over one last axis, the order of a fit's sum does not depend on the rest of the batch.
    data_loss = np.hstack([posterior.data_loss(pair)[0] for pair in draws]).mean(axis=1)
    precision = posterior.precision(data_loss)
    ratio = np.square(std) / variance
    terms = ratio - np.log(ratio) - 1 + np.square(mean) / variance
    kl_divergence = terms.sum(axis=(1, 2), dtype=np.float64) / 2
    normaliser = posterior.likelihood.log_normaliser(posterior.rows, precision)
    expected_nll = precision * data_loss + normaliser
    return expected_nll + kl_divergence, 1 / precision


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    mean, std, random = fit.arrays["mean"], fit.arrays["std"], Streams("draws", fit.keys)
    outputs = [  # one draw at a time, to bound the memory
        engine.predict(fit.network, mean + std * random.normal(mean.shape[1]), x)
        for _ in range(draws)
    ]
    return fit.likelihood.predictive(
        np.concatenate(outputs, axis=1), fit.arrays["noise"][:, None, None]
    )


def drawn_weights(fit: Fit, draws: int) -> Array:
    mean, std = (fit.arrays[name][:, None] for name in ("mean", "std"))
    return mean + std * Streams("draws", fit.keys).normal(draws, mean.shape[-1])


def input_gradient(fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
    return members.summed_gradient(fit, drawn_weights(fit, errors.shape[1]), x, errors, engine)


def cost(network: Network, training: Training, config: VIConfig, rows: int) -> Cost:
    drawn = config.iterations * min(training.batch_size, rows) + _FREE_ENERGY_PAIRS * rows
    return Cost(
        training_rows=training.rows_passed(rows) + 2 * drawn,
        stored_floats=2 * network.parameters,
        working_floats=(3 * PROBES + 12) * network.parameters,
        updates=5 * config.iterations,
        call="loop",
        copies=2,
    )
