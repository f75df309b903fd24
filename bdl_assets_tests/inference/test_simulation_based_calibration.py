"""Where the truth is drawn from the prior, its rank among posterior draws is uniform.

This is simulation-based calibration (Talts et al. 2018), on a network with one hidden layer.
"""

import numpy as np
import pytest
from scipy.stats import chisquare

from bdl_assets.core.identity import Streams
from bdl_assets.inference import METHODS, members, posterior, prior
from bdl_assets.inference.method import Problems
from bdl_assets.inference.settings import Training
from bdl_assets.nets.fused import FusedEngine

FITS, ROWS, DRAWS, BINS, ENGINE = 240, 12, 11, 4, FusedEngine()
NOISE_RATE = 0.3  # the product's own would give a posterior too sharp for a quick test
SCALE_SHAPE, SCALE_RATE = 3.0, 0.5  # likewise; and its scales are well below 1
BRIEF = {"chains": 2, "draws": DRAWS, "warmup": 24, "samples": 24}
SAMPLERS = {
    "hmc": ("hmc", {"leapfrog_steps": 24}),
    "marginalised hmc": ("hmc", {"leapfrog_steps": 12, "marginalise": True}),
    "mclmc": ("mclmc", {"max_samples": 0}),
    "whole mclmc": ("mclmc", {"max_samples": 0, "marginalise": False}),
    "sgld": ("sgld", {"thinning": 40, "step_size": 0.2}),
}


@pytest.fixture(autouse=True)
def _noisier(monkeypatch):
    monkeypatch.setattr(posterior, "NOISE_RATE", NOISE_RATE)
    monkeypatch.setattr(posterior, "SCALE_SHAPE", SCALE_SHAPE)
    monkeypatch.setattr(prior, "SCALE_RATE", SCALE_RATE)


@np.errstate(all="ignore")  # a chain of SGLD may diverge
def least_p_value(name, settings, noise_model="constant"):
    """Of the ranks of the output inside and outside the rows, of the misfit, and of the noise."""
    rng, keys = np.random.default_rng(0), np.arange(FITS, dtype=np.uint64)
    training = Training(steps=30, learning_rate=0.05, noise_model=noise_model)
    network, likelihood = training.network(3, 1, 1, classes=2), training.likelihood(2)
    truth = rng.normal(size=(FITS, 1, network.parameters))
    blocks = prior.Blocks(network)
    variance = blocks.unit_variance
    if settings.get("prior_scale") == "learnt":
        gamma = rng.gamma(SCALE_SHAPE, size=(FITS, 1, len(blocks.sizes)))
        variance = blocks.variance(SCALE_RATE / gamma)
    truth = (truth * np.sqrt(variance)).astype(np.float32)
    noise = NOISE_RATE / rng.gamma(posterior.NOISE_SHAPE, size=(FITS, 1))
    x = rng.uniform(-1, 1, (FITS, ROWS, 1)).astype(np.float32)
    outputs = members.outputs(network, truth, x, ENGINE)
    y = likelihood.sample(outputs, noise[..., None], Streams("y", keys))[:, 0]
    config = METHODS[name].Config(**BRIEF | settings)
    problems = Problems(network, likelihood, training, config, x, y)
    arrays = METHODS[name].fit(problems, keys, ENGINE).arrays

    weights = np.concatenate([truth, arrays["weights"]], axis=1)
    probed = members.outputs(network, weights, np.tile([[0.0], [2.5]], (FITS, 1, 1)), ENGINE)
    misfit = posterior.Posterior(problems, ENGINE, 1 + DRAWS).data_loss(weights)[0]
    quantities = [probed[..., 0, 0], probed[..., 1, 0], misfit]
    if likelihood.constant_noise:
        quantities.append(np.concatenate([noise, arrays["noise"]], axis=1))
    ranks = [(each[:, 1:] < each[:, :1]).sum(axis=1) for each in quantities]
    counts = [np.bincount(each * BINS // (1 + DRAWS), minlength=BINS) for each in ranks]
    return chisquare(counts, axis=1).pvalue.min()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_ranks_are_uniform(sampler):
    assert least_p_value(*SAMPLERS[sampler]) > 1e-3


@pytest.mark.parametrize("sampler", ["marginalised hmc", "mclmc"])
def test_ranks_are_uniform_under_a_learnt_prior(sampler):
    name, settings = SAMPLERS[sampler]
    assert least_p_value(name, settings | {"prior_scale": "learnt"}) > 1e-3


def test_ranks_are_uniform_for_a_classifier():
    assert least_p_value(*SAMPLERS["mclmc"], noise_model="categorical") > 1e-3


def test_they_are_not_under_a_cold_posterior():
    assert least_p_value("mclmc", {"max_samples": 0, "temperature": 0.5}) < 1e-6
