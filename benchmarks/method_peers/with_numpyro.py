"""NumPyro's NUTS and HMC on our model, with the weights in units of their prior."""

from collections.abc import Callable

import jax
import numpy as np
import numpyro
from numpyro import distributions, infer

from bdl_assets.inference import members
from bdl_assets.inference.chains import traced_rows
from bdl_assets.inference.posterior import NOISE_RATE, NOISE_SHAPE
from benchmarks.method_peers.problem import (
    ENGINE,
    NETWORK,
    PRIOR_VARIANCE,
    Answer,
    Problem,
    forward,
)

PRIOR_STD = np.sqrt(PRIOR_VARIANCE)


def nuts(problem: Problem) -> Callable[[], Answer]:
    # Paths of up to twice our mean length, as ours are. Its default allows four times more.
    return _sampler(problem, lambda model: infer.NUTS(model, max_tree_depth=8))


def hmc(problem: Problem) -> Callable[[], Answer]:
    steps = problem.config.leapfrog_steps
    return _sampler(
        problem, lambda model: infer.HMC(model, num_steps=steps, trajectory_length=None)
    )


def _sampler(problem: Problem, kernel: Callable) -> Callable[[], Answer]:
    config = problem.config

    def model() -> None:
        z = numpyro.sample("z", distributions.Normal().expand([NETWORK.parameters]))
        precision = numpyro.sample("precision", distributions.Gamma(NOISE_SHAPE, NOISE_RATE))
        mean = forward(z * PRIOR_STD, problem.x, jax.nn.relu)
        numpyro.sample("y", distributions.Normal(mean, precision**-0.5), obs=problem.y)

    @jax.jit  # or each run would compile again
    def chain(key: jax.Array, start: dict[str, jax.Array]) -> jax.Array:
        lengths = {"num_warmup": config.warmup, "num_samples": config.samples}
        sampler = infer.MCMC(kernel(model), **lengths, progress_bar=False)
        sampler.run(key, init_params=start)
        return sampler.get_samples()["z"] * PRIOR_STD

    weights = problem.start(config.chains)
    errors = forward(weights, problem.x, lambda z: np.maximum(z, 0)) - problem.y
    starts = [
        (jax.random.key(i), {"z": w / PRIOR_STD, "precision": -np.log(np.square(e).mean())})
        for i, (w, e) in enumerate(zip(weights, errors, strict=True))
    ]
    compiled = chain.lower(*starts[0]).compile()

    def run() -> Answer:
        samples = np.stack([compiled(*start) for start in starts])
        x = np.repeat(traced_rows(problem.x[None]), config.chains, axis=0)
        flat = samples.reshape(-1, NETWORK.parameters)
        trace = members.outputs(NETWORK, samples, x, ENGINE)[..., 0]
        return problem.answer(flat[:: len(flat) // config.draws], trace)

    return run
