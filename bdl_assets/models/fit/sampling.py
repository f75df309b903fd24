"""A recipe whose members are draws from the posterior, by MCLMC, and not separate trainings."""

from dataclasses import replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.inference import mclmc
from bdl_assets.inference.method import Problems
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import ConstantGaussian

_CHAINS, _SAMPLES, _WARMUP = 2, 120, 40
_PRIOR_SCALE = 1.5  # the columns of a table often act more sharply than a polynomial


def sampler_settings(steps: int, draws: int) -> mclmc.MCLMCConfig:
    """About so many steps in all. The chains need not converge: held-out rows judge them."""
    thinning = max(1, steps // (_CHAINS * (_SAMPLES + _WARMUP)))
    return mclmc.MCLMCConfig(
        prior_scale=_PRIOR_SCALE,
        chains=_CHAINS,
        draws=draws,
        samples=_SAMPLES,
        warmup=_WARMUP,
        max_samples=0,
        thinning=thinning,
    )


def sampled_members(problems: Problems, key: int, engine: Engine) -> Array:
    """[member, parameter] for one problem, whose config is from `sampler_settings`."""
    keys, network = np.array([key], np.uint64), problems.network
    if problems.likelihood.classifies:
        return mclmc.fit(problems, keys, engine).arrays["weights"][0]
    # Under constant noise the last layer can be marginalised, which allows far longer steps.
    means = replace(problems, network=replace(network, outputs=1), likelihood=ConstantGaussian())
    drawn = mclmc.fit(means, keys, engine).arrays
    weights = np.zeros((problems.config.draws, network.parameters), np.float32)
    layers = zip(
        network.unflatten(weights), means.network.unflatten(drawn["weights"][0]), strict=True
    )
    for (matrix, bias), (drawn_matrix, drawn_bias) in layers:
        units = drawn_bias.shape[-1]
        matrix[..., :units], bias[..., :units] = drawn_matrix, drawn_bias
    bias[:, 1] = np.log(drawn["noise"][0])  # the second output is the log variance
    return weights
