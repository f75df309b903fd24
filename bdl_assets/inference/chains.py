"""What HMC and SGLD keep of their chains: draws to predict with, and a trace for diagnostics."""

from dataclasses import dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.inference import members
from bdl_assets.inference.method import Fit
from bdl_assets.inference.posterior import Posterior, PriorConfig
from bdl_assets.inference.settings import MAX_DRAWS, setting

TRACED_POINTS = 16


@dataclass(frozen=True)
class SamplingConfig(PriorConfig):
    chains: int = setting(4, ge=2, le=64)
    draws: int = setting(40, ge=1, le=MAX_DRAWS)  # from all chains together
    samples: int = setting(200, ge=10, le=100_000)  # per chain; the draws are a subset
    warmup: int = setting(60, ge=8, le=100_000)  # adaptation samples, discarded

    @property
    def refusal(self) -> str | None:
        if self.draws <= self.chains * self.samples:
            return None
        return (
            f"draws = {self.draws} is more than chains × samples = {self.chains * self.samples}."
            " Raise samples."
        )

    def adapts_mass_at(self, sample: int) -> bool:
        """Whether the mass matrix is estimated again before this warmup sample."""
        return sample in (0, self.warmup // 4, self.warmup // 2)


def traced_rows(x: Array) -> Array:
    """A few of each fit's rows, spread evenly along the first input."""
    ranks = np.linspace(0, x.shape[1] - 1, TRACED_POINTS).astype(int)
    return np.take_along_axis(x, np.argsort(x[..., 0])[:, ranks, None], axis=1)


class ChainRecorder:
    def __init__(self, posterior: Posterior) -> None:
        self._posterior, self._config = posterior, posterior.problems.config
        draws_per_chain = -(-self._config.draws // self._config.chains)
        self._kept = {
            (i + 1) * self._config.samples // draws_per_chain - 1 for i in range(draws_per_chain)
        }
        self._x = traced_rows(posterior.problems.x)
        self._trace: list[Array] = []
        self._weights: list[Array] = []
        self._noise: list[Array] = []

    def add(self, weights: Array, precision: Array) -> None:
        if len(self._trace) in self._kept:
            self._weights.append(weights.copy())
            self._noise.append(1 / precision)
        network, engine = self._posterior.network, self._posterior.engine
        self._trace.append(members.outputs(network, weights, self._x, engine)[..., 0])

    def fit(self, keys: Array, **diagnostics: Array) -> Fit:
        """The draws alternate between the chains, so that even a small ensemble uses them all."""
        arrays = {
            name: np.concatenate(parts[::-1], axis=1)[:, : self._config.draws]
            for name, parts in (("weights", self._weights), ("noise", self._noise))
        }
        trace = np.stack(self._trace, axis=2)
        network, likelihood = self._posterior.network, self._posterior.likelihood
        return Fit(network, likelihood, self._config, keys, arrays, diagnostics, trace)
