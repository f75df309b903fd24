"""NumPyro's NUTS and HMC on our model, with the weights in units of their prior."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
import numpyro
from numpyro import distributions, infer

from bdl_assets.core.arrays import Array
from bdl_assets.inference.posterior import NOISE_RATE, NOISE_SHAPE
from bdl_assets.inference.prior import prior_variance
from benchmarks.method_peers.problem import Answer, Problem, forward


def nuts(problem: Problem) -> Callable[[], Answer]:
    return _answering(problem, _sampler(problem, _nuts))


def hmc(problem: Problem) -> Callable[[], Answer]:
    kernel = partial(infer.HMC, num_steps=problem.config.leapfrog_steps, trajectory_length=None)
    return _answering(problem, _sampler(problem, kernel))


def nuts_chains(problem: Problem) -> Callable[[], Callable[[], Array]]:
    sample = _sampler(problem, _nuts)
    return lambda: partial(problem.trace, sample())


def _nuts(model: Callable) -> infer.NUTS:
    # Paths of up to twice our mean length, as ours are. Its default allows four times more.
    return infer.NUTS(model, max_tree_depth=8)


def _answering(problem: Problem, sample: Callable[[], Array]) -> Callable[[], Answer]:
    def run() -> Answer:
        flat = np.concatenate(samples := sample())
        return problem.answer(flat[:: len(flat) // problem.config.draws], problem.trace(samples))

    return run


def _sampler(problem: Problem, kernel: Callable) -> Callable[[], Array]:
    """A compiled function that gives the weights, [chain, sample, parameter]."""
    config, network = problem.config, problem.network
    prior_std = np.sqrt(prior_variance(network, 1.0))

    def model() -> None:
        z = numpyro.sample("z", distributions.Normal().expand([network.parameters]))
        precision = numpyro.sample("precision", distributions.Gamma(NOISE_SHAPE, NOISE_RATE))
        mean = forward(z * prior_std, problem.x, jax.nn.relu, network)
        numpyro.sample("y", distributions.Normal(mean, precision**-0.5), obs=problem.y)

    @jax.jit  # or each run would compile again
    def chain(key: jax.Array, start: dict[str, jax.Array]) -> jax.Array:
        lengths = {"num_warmup": config.warmup, "num_samples": config.samples}
        sampler = infer.MCMC(kernel(model), **lengths, progress_bar=False)
        sampler.run(key, init_params=start)
        return sampler.get_samples()["z"] * prior_std

    weights = problem.start(config.chains)
    errors = forward(weights, problem.x, lambda z: np.maximum(z, 0), network) - problem.y
    starts = [
        (jax.random.key(i), {"z": w / prior_std, "precision": -np.log(np.square(e).mean())})
        for i, (w, e) in enumerate(zip(weights, errors, strict=True))
    ]
    compiled = chain.lower(*starts[0]).compile()
    return lambda: np.stack([compiled(*start) for start in starts])
