"""BlackJAX's MCLMC on our model, with the weights in units of their prior.

The noise is integrated out. Each chain tunes itself, as BlackJAX does it, to our energy error.
"""

from collections.abc import Callable

import blackjax
import jax
import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.inference.posterior import NOISE_RATE, NOISE_SHAPE
from bdl_assets.inference.prior import prior_variance
from benchmarks.method_peers.problem import Problem, forward


def mclmc(problem: Problem, *, own_tuning: bool) -> Callable[[], Callable[[], Array]]:
    """It estimates the mass and the velocity's memory if `own_tuning`, and else takes ours."""
    config, network = problem.config, problem.network
    prior_std = np.sqrt(prior_variance(network, 1.0))

    def log_density(z: jax.Array) -> jax.Array:
        errors = forward(z * prior_std, problem.x, jax.nn.relu, network) - problem.y
        misfit = jax.numpy.log(NOISE_RATE + errors @ errors / 2)
        return -(NOISE_SHAPE + len(problem.y) / 2) * misfit - z @ z / 2

    @jax.jit
    def chain(key: jax.Array, start: jax.Array) -> jax.Array:
        first, tuning, sampling = jax.random.split(key, 3)
        state, tuned, _ = blackjax.mclmc_find_L_and_step_size(
            blackjax.mcmc.mclmc.build_kernel(),
            config.warmup * config.thinning,
            blackjax.mcmc.mclmc.init(start, log_density, first),
            tuning,
            log_density,
            frac_tune1=0.35 if own_tuning else 0.5,
            frac_tune2=0.35 if own_tuning else 0.5,
            frac_tune3=0.3 if own_tuning else 0,
            desired_energy_var=config.energy_variance,
            diagonal_preconditioning=own_tuning,
        )
        memory = tuned.L if own_tuning else 1.5 * len(start) ** 0.5
        sampler = blackjax.mclmc(
            log_density, memory, tuned.step_size, inverse_mass_matrix=tuned.inverse_mass_matrix
        )

        def sample(state, key):
            keys = jax.random.split(key, config.thinning)
            state, _ = jax.lax.scan(
                lambda state, key: (sampler.step(key, state)[0], None), state, keys
            )
            return state, state.position * prior_std

        return jax.lax.scan(sample, state, jax.random.split(sampling, config.samples))[1]

    starts = [
        (jax.random.key(i), w / prior_std) for i, w in enumerate(problem.start(config.chains))
    ]
    compiled = chain.lower(*starts[0]).compile()

    def run() -> Callable[[], Array]:
        samples = np.stack([compiled(*start) for start in starts])
        return lambda: problem.trace(samples)

    return run
