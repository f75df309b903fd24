"""Noisy samples of a known signal."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.random import Generator

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import generator, random_key
from bdl_assets.data.dataset import OOD_REACH, Dataset, Split
from bdl_assets.data.noise import NOISES, noise_std
from bdl_assets.data.signals import OF_ANY_DIMENSION, Signal, named_signal, polynomial, waves
from bdl_assets.data.spec import DataSpec


@dataclass(frozen=True)
class SyntheticSpec(DataSpec):
    order: int | None  # of a polynomial
    noise: str
    snr_db: float
    centre_noise: bool = True
    # A user's own signal, and a hash of its values, which stands for it in ids.
    custom: Signal | None = field(default=None, compare=False)
    fingerprint: str | None = None
    dimensions: int = 1  # of waves, a ridge or a user's signal
    fresh_signal: bool = False  # whether each replicate draws its own polynomial, waves or ridge
    # Out-of-distribution points lie up to `ood_reach` beyond the box, or in a gap of that width
    # about the middle of the first input, which the other splits leave empty.
    ood: Literal["beyond", "gap"] = "beyond"
    ood_reach: float = OOD_REACH
    # Whether its study has the same data on one fixed function too, which keeps the plain label.
    has_fixed_twin: bool = field(default=False, compare=False)

    box: ClassVar[tuple[float, float]] = (-1.0, 1.0)

    def inputs(self, seed: int) -> int:
        return self.truth(seed).inputs

    @property
    def curve(self) -> Array:
        """The values of its one input at which figures draw a fit."""
        end = 1 + (self.ood_reach if self.ood == "beyond" else 0)
        return np.linspace(-end, end, 221)

    def truth(self, seed: int, replicate: int = 0) -> Signal:
        if self.fresh_signal:
            seed = random_key("signal", seed, replicate)
        if self.order is not None:
            return polynomial(self.order, seed)
        if self.signal in OF_ANY_DIMENSION:
            return waves(self.dimensions, seed, ridge=self.signal == "ridge")
        return self.custom or named_signal(self.signal)

    def draw(self, number: int, seed: int) -> Dataset:
        signal, noise = self.truth(seed, number), NOISES[self.noise]
        # Centring and sizes stay out of the key, so that specs that differ in them are paired.
        key = (self.signal, self.order, self.noise, self.snr_db, number, seed)
        dataset = {}
        for split, size in self.sizes.items():
            x = self._inputs(
                generator("x", split, *key), size, signal.inputs, outside=split == "ood"
            )
            errors = noise.draw(generator("noise", split, *key), x)
            if self.centre_noise:
                errors = errors - noise.mean
            clean = signal.function(x)
            dataset[split] = Split(x, clean + noise_std(self.snr_db) * errors, clean)
        return dataset

    @cached_property
    def label(self) -> str:
        """Such as poly03-gaussian-20db; what differs from the defaults is appended."""
        signal = self.signal.replace(":", ".") if self.order is None else f"poly{self.order:02d}"
        if self.signal in OF_ANY_DIMENSION or self.dimensions > 1:
            signal += f"{self.dimensions}d"
        snr = repr(self.snr_db).removesuffix(".0").replace("-", "minus")
        parts = [signal, self.noise, f"{snr}db"]
        if not self.centre_noise:
            parts.append("uncentred")
        if self.has_fixed_twin:
            parts.append("fresh")
        if (self.ood, self.ood_reach) != ("beyond", OOD_REACH):
            parts.append(f"{self.ood}{self.ood_reach!r}")
        parts += [
            f"{split}{size}"
            for split, size in self.sizes.items()
            if size != getattr(DataSpec, f"{split}_size")
        ]
        return "-".join(parts)

    @property
    def columns(self) -> dict[str, Any]:
        return super().columns | {
            "poly_order": self.order,
            "noise": self.noise,
            "snr_db": self.snr_db,
            "centred": self.centre_noise,
            "fresh_signal": self.fresh_signal,
            "ood": self.ood,
            "ood_reach": self.ood_reach,
        }

    def _inputs(self, rng: Generator, size: int, inputs: int, outside: bool) -> Array:
        x = rng.uniform(-1, 1, (size, inputs))
        if self.ood == "gap":
            edge, first = self.ood_reach / 2, x[:, 0]
            x[:, 0] = edge * first if outside else np.copysign(edge, first) + (1 - edge) * first
        elif outside:  # one coordinate of each point leaves the box
            rows, axis, end = np.arange(size), rng.integers(inputs, size=size), 1 + self.ood_reach
            x[rows, axis] = np.copysign(end - rng.uniform(0, end - 1, size), x[rows, axis])
        return x
