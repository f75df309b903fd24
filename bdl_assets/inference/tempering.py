"""Parallel tempering (Geyer 1991): each chain has hotter companions, and swaps states with them.

A very narrow network has separate modes, which differ in where its few kinks lie. A hot chain heeds
the data less, so it crosses between them. The swaps leave the coldest chain's posterior exact.
"""

from dataclasses import replace

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.inference import members
from bdl_assets.inference.method import Problems
from bdl_assets.inference.posterior import Posterior
from bdl_assets.inference.trajectories import Chains
from bdl_assets.nets.engine import Engine

_RATIO = 0.75  # of how much the rows count, from one rung to the next


def started_chains(
    problems: Problems, keys: Array, engine: Engine, random: Streams, *, microcanonical: bool
) -> Chains:
    """Each starts from a network that was trained on its own."""
    config = problems.config
    shares = np.repeat(_RATIO ** np.arange(config.rungs), config.chains)
    posterior = Posterior(problems, engine, len(shares), config.temperature, shares)
    weights = members.train(problems, keys, engine, len(shares))
    kind = TemperedChains if config.rungs > 1 else Chains
    return kind(posterior, weights, random, microcanonical=microcanonical)


class TemperedChains(Chains):
    """The chain axis holds one rung after another, the coldest first."""

    _sweeps = 0

    def _after_sample(self, fits: Array) -> None:
        # The swap integrates out a learnt prior's scales, so they must be drawn after it.
        self._swap(fits)
        super()._after_sample(fits)

    def _swap(self, fits: Array) -> None:
        """Even and odd pairs of rungs take turns, so that a state keeps its direction."""
        posterior, chains, weights = self.posterior, self._config.chains, self.weights[fits]
        copies = np.arange(weights.shape[1])
        rows = replace(posterior.all_rows, source=np.repeat(fits, len(copies)))
        misfit = posterior.misfit(posterior.data_loss(weights, rows)[0])
        colder = copies[:-chains][copies[:-chains] // chains % 2 == self._sweeps % 2]
        hotter, powers = colder + chains, posterior.powers
        gain = (powers[colder] - powers[hotter]) * (misfit[:, colder] - misfit[:, hotter])
        # The Metropolis test: a Gamma(1) variate is −log of a uniform one.
        fit, pair = np.nonzero(gain > -self._random.take(fits).gamma(1, len(colder)))
        self.weights[fits[fit], colder[pair]] = weights[fit, hotter[pair]]
        self.weights[fits[fit], hotter[pair]] = weights[fit, colder[pair]]
        self._sweeps += 1
