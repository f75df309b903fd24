"""The shape of every method. Inputs and targets are standardised before a method sees them."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine, Examples
from bdl_assets.nets.perturbation import Box


@dataclass(frozen=True)
class Problems:
    """Several datasets of one size, to be fitted by one architecture in one way."""

    network: Network
    training: Training
    config: Any  # the method's own Config
    x: Array  # [fit, row, input]
    y: Array  # [fit, row]; under the categorical loss, each row's class
    box: Box = field(default_factory=Box)  # for adversarial training

    def examples(self, copies: int = 1) -> Examples:
        """For `copies` consecutive networks per fit."""
        return Examples(self.x, self.targets(self.y), np.repeat(np.arange(len(self.x)), copies))

    def targets(self, y: Array) -> Array:
        if self.training.loss == "categorical":
            return np.eye(self.network.outputs, dtype=np.float32)[y]
        return y[..., None]


@dataclass(frozen=True)
class Fit:
    """The posteriors of several problems. Every array's first axis is the fit."""

    network: Network
    config: Any
    keys: Array
    arrays: dict[str, Array]
    diagnostics: dict[str, Array] = field(default_factory=dict)  # each [fit]
    trace: Array | None = None  # of chains' predictions, [fit, chain, sample, point]; not stored

    def take(self, rows: slice | Array) -> Self:
        return replace(
            self,
            keys=self.keys[rows],
            arrays={name: array[rows] for name, array in self.arrays.items()},
            diagnostics={name: array[rows] for name, array in self.diagnostics.items()},
            trace=None if self.trace is None else self.trace[rows],
        )


@dataclass(frozen=True)
class Predictive:
    """One draw is one function at every input, and fewer draws are a prefix of more."""

    draws: Array  # [fit, draw, point]; of a classifier, logits [fit, draw, point, class]
    noise: Array  # the noise's variance as each draw has it; broadcasts to `draws`

    @classmethod
    def of(cls, outputs: Array, constant_noise: Array) -> Self:
        """From [fit, draw, point, output]. A second output is the noise's log variance."""
        if outputs.shape[-1] > 2:  # classes
            return cls(outputs, np.zeros(1))
        if outputs.shape[-1] == 1:
            return cls(outputs[..., 0], constant_noise)
        return cls(outputs[..., 0], np.exp(np.clip(outputs[..., 1], -30, 30)))


@dataclass(frozen=True)
class Cost:
    """What one fit needs, for planning."""

    training_rows: float  # rows passed forward and back through one network
    stored_floats: int
    working_floats: int
    updates: int = 0  # of all weights, outside the engine
    draws_setting: str | None = None  # the setting that limits the draws, if any does
    refusal: str | None = None  # why it cannot be fitted, and what to do instead


class Method(Protocol):
    VERSION: int  # part of every fit_id: raise it when results change

    @property
    def Config(self) -> type: ...

    def fit(self, problems: Problems, keys: Array, engine: Engine) -> Fit: ...

    def predict(self, fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
        """x is [fit, point, input]."""

    def input_gradient(self, fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
        """Of Σ errors × the first draws, with errors [fit, draw, point, 1 or class]; like x."""

    def cost(self, network: Network, training: Training, config: Any, rows: int) -> Cost: ...
