"""Stochastic gradient Langevin dynamics (Welling and Teh 2011), with a fixed preconditioner."""

from dataclasses import dataclass
from itertools import islice
from types import SimpleNamespace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference import members
from bdl_assets.inference.chains import SamplingConfig, recorded_fit, recorders_for
from bdl_assets.inference.method import Capabilities, Cost, Fit, Problems
from bdl_assets.inference.posterior import PROBES, Posterior
from bdl_assets.inference.settings import Training, setting
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.loops import Passes

VERSION = 1
CITATION = "Welling and Teh 2011"
CAPABILITIES = Capabilities(
    any_network=True,
    prior_scale=lambda config: config.prior_scale,
    temperature=lambda config: config.temperature,
)


@dataclass(frozen=True)
class SGLDConfig(SamplingConfig):
    thinning: int = setting(64, ge=1, le=100_000)  # steps from one sample to the next
    # Relative to the largest curvature. The stiffest direction's variance is too large by at most
    # about half of this.
    step_size: float = setting(0.5, gt=0, le=1)


Config = SGLDConfig


def fit(problems: Problems, keys: Array, engine: Engine) -> Fit:
    config, random = problems.config, Streams("sgld", keys)
    posterior = Posterior(problems, engine, config.chains, config.temperature)
    recorders, batches = recorders_for(posterior, keys), posterior.epochs(random)
    weights, loop = members.train(problems, keys, engine, config.chains), posterior.loop(_step)
    for sample in range(config.warmup + config.samples):
        if config.learns_prior:
            posterior.draw_scales(weights, np.arange(len(keys)), random)
        precision = posterior.precision_from(
            posterior.gamma(random), posterior.data_loss(weights)[0]
        )
        if config.adapts_mass_at(sample):
            mass, max_curvature = posterior.metric(weights, precision, random)
            step = config.step_size / (posterior.batches * max_curvature[..., None] * mass)
        prior_decay, noise_std = 1 - step / posterior.variance, np.sqrt(2 * step)
        gradient_scale = step * (posterior.batches * precision[..., None]).astype(np.float32)
        noises = posterior.normals(random, config.thinning, config.chains)
        loop(
            {"weights": weights, "decay": prior_decay, "scale": gradient_scale, "std": noise_std},
            (batch | {"noise": next(noises)} for batch in islice(batches, config.thinning)),
        )
        if sample >= config.warmup:
            for fit, recorder in enumerate(recorders):
                recorder.add(weights[fit, :, None], precision[fit, :, None])
    for recorder in recorders:
        recorder.judge()
    return recorded_fit(posterior, keys, recorders)


def _step(passes: Passes, now: SimpleNamespace) -> None:
    gradient = passes.gradient(now.weights, now.x, now.y)[1]
    gradient *= now.scale
    now.noise *= now.std
    now.weights *= now.decay
    now.weights -= gradient
    now.weights += now.noise


predict, input_gradient = members.predict, members.input_gradient
drawn_weights = members.drawn_weights


def cost(network: Network, training: Training, config: SGLDConfig, rows: int) -> Cost:
    samples, batch = config.warmup + config.samples, min(training.batch_size, rows)
    each = training.rows_passed(rows) + samples * (rows + config.thinning * batch)
    return Cost(
        training_rows=config.chains * each,
        stored_floats=config.draws * network.parameters,
        working_floats=(config.draws + (3 * PROBES + 8) * config.chains) * network.parameters,
        updates=config.chains * samples * config.thinning,
        call="loop",
        copies=config.chains,
        draws_setting="draws",
        refusal=config.refusal,
    )
