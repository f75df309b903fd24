"""What every sampler keeps of its chains: draws to predict with, and a trace to judge them by."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator
from bdl_assets.inference.convergence import diagnose, judge
from bdl_assets.inference.method import Fit
from bdl_assets.inference.posterior import Posterior
from bdl_assets.inference.prior import PriorConfig
from bdl_assets.inference.settings import MAX_DRAWS, setting

TRACED_POINTS = 16
OOD = "_ood"  # ends the name of a diagnostic of the out-of-distribution points
_STORED_SAMPLES = 250  # of each chain's trace, for the report


@dataclass(frozen=True)
class SamplingConfig(PriorConfig):
    chains: int = setting(4, ge=2, le=64)
    draws: int = setting(40, ge=1, le=MAX_DRAWS)  # from all chains together
    samples: int = setting(200, ge=10, le=100_000)  # per chain; the draws are a subset
    warmup: int = setting(60, ge=8, le=100_000)  # adaptation samples, discarded
    _: KW_ONLY
    temperature: float = setting(1.0, ge=1e-4, le=100)  # the energy is divided by it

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
    """The record of one fit. Its chains run for one or more rounds of `samples`."""

    def __init__(self, posterior: Posterior, fit: int, key: int) -> None:
        problems = posterior.problems
        self._posterior, self._config = posterior, problems.config
        splits = [x for x in (problems.x, problems.ood_x) if x is not None]
        self._x = np.concatenate([traced_rows(x[[fit]]) for x in splits], axis=1)
        self._suffixes = ("", OOD)[: len(splits)]
        slots = -(-self._config.draws // self._config.chains)
        self._slots = {(i + 1) * self._config.samples // slots - 1: i for i in range(slots)}
        self._weights = np.empty((slots, self._config.chains, problems.network.parameters), "f4")
        self._precision = np.empty(self._weights.shape[:2])
        self._random = generator("kept draws", key)
        self._traces: list[Array] = []
        self._worst: list[Array] = []
        self.samples, self.divergences = 0, 0
        self.diagnostics: dict[str, float] = {}

    def add(self, weights: Array, precision: Array) -> None:
        """The next samples, [chain, sample, parameter] and [chain, sample]."""
        for i in range(weights.shape[1]):
            earlier_rounds, position = divmod(self.samples + i, self._config.samples)
            # Reservoir sampling: each draw is as likely to come from one round as from another.
            if position in self._slots and self._random.random() * (earlier_rounds + 1) < 1:
                slot = self._slots[position]
                self._weights[slot], self._precision[slot] = weights[:, i], precision[:, i]
        self.samples += weights.shape[1]
        self._traces.append(self._predictions(weights))

    def judge(self, *, ood_too: bool = False) -> bool:
        """Renews the diagnostics, and says whether the chains have converged."""
        trace, chains = np.concatenate(self._traces, axis=-1), self._config.chains
        self._traces, self._worst, self.diagnostics = [trace], [], {"samples": self.samples}
        stored = np.linspace(0, self.samples - 1, min(_STORED_SAMPLES, self._config.samples))
        for suffix, points in zip(
            self._suffixes, np.split(trace, len(self._suffixes)), strict=True
        ):
            by_point = diagnose(points)
            judged = judge(by_point, chains, self.divergences / (chains * self.samples))
            self.diagnostics |= {name + suffix: value for name, value in judged.items()}
            self._worst.append(points[by_point["r_hat"].argmax()][:, stored.round().astype(int)])
        return all(
            self.diagnostics["converged" + suffix] for suffix in self._suffixes[: 1 + ood_too]
        )

    def arrays(self) -> Iterator[tuple[str, Array]]:
        """The draws alternate between the chains, so that even a small ensemble uses them all."""
        noise = 1 / (self._precision * self._config.temperature)
        yield "weights", np.concatenate(self._weights[::-1])[: self._config.draws]
        yield "noise", np.concatenate(noise[::-1])[: self._config.draws]
        yield "trace", np.stack(self._worst)  # [split, chain, sample], at the point of worst R-hat

    def _predictions(self, weights: Array) -> Array:
        """[point, chain, sample]. Each point of a classifier follows another class's logit."""
        posterior, flat = self._posterior, weights.reshape(-1, weights.shape[-1])
        x = np.broadcast_to(self._x, (len(flat), *self._x.shape[1:]))
        outputs = posterior.engine.predict(posterior.network, flat, x)[:, 0]
        if posterior.likelihood.classifies:  # adding to all logits changes no prediction
            outputs = outputs - outputs.mean(axis=-1, keepdims=True)
        points = np.arange(x.shape[1])
        followed = outputs[:, points, points % posterior.likelihood.prediction_outputs]
        return followed.T.reshape(len(points), *weights.shape[:2])


def recorders_for(posterior: Posterior, keys: Array) -> list[ChainRecorder]:
    return [ChainRecorder(posterior, fit, int(key)) for fit, key in enumerate(keys)]


def recorded_fit(
    posterior: Posterior, keys: Array, recorders: list[ChainRecorder], **diagnostics: Array
) -> Fit:
    """Each recorder must have been judged after its last sample."""
    by_fit = [dict(recorder.arrays()) for recorder in recorders]
    arrays = {name: np.stack([each[name] for each in by_fit]) for name in by_fit[0]}
    for name in recorders[0].diagnostics:
        diagnostics[name] = np.array([recorder.diagnostics[name] for recorder in recorders])
    config = posterior.problems.config
    return Fit(posterior.network, posterior.likelihood, config, keys, arrays, diagnostics)
