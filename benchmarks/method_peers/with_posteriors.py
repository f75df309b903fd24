"""VI and SGLD from `posteriors`: as many steps as ours, given our start, noise and step sizes.

The weights are one flat tensor, and the chains one stack, which is the library's fastest form.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import posteriors
import torch
import torchopt
from torch import Tensor

from bdl_assets.core.identity import Streams
from bdl_assets.inference.posterior import Posterior
from benchmarks.method_peers.problem import (
    ENGINE,
    KEYS,
    PRIOR_VARIANCE,
    TRAINING,
    Answer,
    Problem,
    forward,
)

VI_DRAWS = 400
Batch = tuple[Tensor, Tensor]


def vi(problem: Problem) -> Callable[[], Answer]:
    config, noise = problem.config, float(problem.fit().arrays["noise"][0])
    start = problem.start(1)
    posterior, precision = Posterior(problem.problems, ENGINE, 1), np.full((1, 1), 1 / noise)
    curvature = posterior.curvature(start[None], precision, Streams("peer", KEYS))[0, 0]

    def rate(step: Tensor) -> float:
        return config.step_size * (1 + math.cos(math.pi * step / config.iterations)) / 2

    def run() -> Answer:
        transform = posteriors.vi.diag.build(
            _log_posterior(problem, noise, 1.0),
            torchopt.adam(rate),
            n_samples=2,
            stl=False,
            init_log_sds=torch.tensor(-np.log(curvature) / 2),
        )
        state = transform.init(torch.tensor(start[0]))
        for batch in islice(_batches(problem), config.iterations):
            state, _ = transform.update(state, batch)
        return problem.answer(posteriors.vi.diag.sample(state, (VI_DRAWS,)).numpy())

    return run


def sgld(problem: Problem) -> Callable[[], Answer]:
    config, noise = problem.config, float(problem.fit().arrays["noise"].mean())
    start, posterior = (
        problem.start(config.chains),
        Posterior(problem.problems, ENGINE, config.chains),
    )
    precision = np.full((1, config.chains), 1 / noise)
    [mass], [max_curvature] = posterior.metric(start[None], precision, Streams("peer", KEYS))
    # It has no preconditioner, so it moves in units in which our step is 1.
    unit = torch.tensor(
        config.step_size / (posterior.batches * max_curvature[:, None] * mass)
    ).sqrt()

    def run() -> Answer:
        transform = posteriors.sgmcmc.sgld.build(_log_posterior(problem, noise, unit), lr=1.0)
        state, batches, samples = transform.init(torch.tensor(start) / unit), _batches(problem), []
        for _ in range(config.warmup + config.samples):
            for batch in islice(batches, config.thinning):
                state, _ = transform.update(state, batch)
            samples.append(state.params * unit)
        every = config.chains * config.samples // config.draws
        return problem.answer(torch.cat(samples[config.warmup :: every]).numpy())

    return run


def _log_posterior(problem: Problem, noise: float, unit: Tensor | float) -> Callable:
    variance, scale = torch.tensor(PRIOR_VARIANCE), len(problem.y) / TRAINING.batch_size / noise

    def log_posterior(parameters: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        weights, (x, y) = parameters * unit, batch
        data_loss = (forward(weights, x, torch.relu) - y).square().sum()
        return -(scale * data_loss + (weights.square() / variance).sum()) / 2, torch.tensor([])

    return log_posterior


def _batches(problem: Problem) -> Iterator[Batch]:
    x, y = torch.tensor(problem.x), torch.tensor(problem.y)
    torch.manual_seed(0)
    while True:
        for rows in torch.randperm(len(y)).split(TRAINING.batch_size):
            yield x[rows], y[rows]
