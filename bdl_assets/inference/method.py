"""The shape of every method. Inputs and targets are standardised before a method sees them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.errors import InputError
from bdl_assets.inference.prior import PriorScale
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine, Examples
from bdl_assets.nets.likelihood import Likelihood, Predictive
from bdl_assets.nets.perturbation import Box
from bdl_assets.nets.trial import Call


@dataclass(frozen=True)
class Problems:
    """Several datasets of one size, to be fitted by one architecture in one way."""

    network: Network
    likelihood: Likelihood
    training: Training
    config: Any  # the method's own Config
    x: Array  # [fit, row, input]
    y: Array  # [fit, row]; each row's class index if the likelihood classifies
    box: Box = field(default_factory=Box)  # for adversarial training
    ood_x: Array | None = None  # out-of-distribution inputs, at which chains must converge too

    def __post_init__(self) -> None:
        if self.network.outputs != self.likelihood.outputs:
            raise InputError(
                f"network.outputs is {self.network.outputs}, but {self.likelihood} needs"
                f" {self.likelihood.outputs}."
            )

    def examples(self, copies: int = 1) -> Examples:
        """The training rows, for `copies` consecutive networks per fit."""
        source = np.repeat(np.arange(len(self.x)), copies)
        return Examples(self.x, self.likelihood.targets(self.y), source)


@dataclass(frozen=True)
class Fit:
    """The posteriors of several problems. Every array's first axis is the fit."""

    network: Network
    likelihood: Likelihood
    config: Any
    keys: Array
    arrays: dict[str, Array]
    diagnostics: dict[str, Array] = field(default_factory=dict)  # each [fit]

    def take(self, rows: slice | Array) -> Self:
        return replace(
            self,
            keys=self.keys[rows],
            arrays={name: array[rows] for name, array in self.arrays.items()},
            diagnostics={name: array[rows] for name, array in self.diagnostics.items()},
        )


@dataclass(frozen=True)
class Evidence:
    """How a method reports the log evidence (log marginal likelihood), or a bound on it."""

    diagnostic: str  # its key in `Fit.diagnostics`
    sign: Literal[-1, 1]  # sign × diagnostic is the log evidence, or a lower bound on it
    rule: str  # the stored name of the rule that recommends an architecture by it


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a method can do. Other code asks this, and never tests a method's name."""

    classifies: bool = True  # it accepts the categorical likelihood
    adversarial_training: bool = False  # its draws come from the adversarially trained weights
    reference: bool = False  # other methods are measured against its posterior
    independent_members: bool = False  # each draw is a separately trained network
    any_network: bool = False  # it needs only gradients and predictions, so a user's module will do
    linearised: bool = False  # its draws are weights of the network linearised about its own
    evidence: Evidence | None = None
    # Functions of the method's config: whether every draw is the same plain network, the scale of
    # the Gaussian prior on the weights, and the temperature of a Markov chain, if it has them.
    deterministic: Callable[[Any], bool] = lambda config: False
    prior_scale: Callable[[Any], PriorScale | None] = lambda config: None
    temperature: Callable[[Any], float | None] = lambda config: None
    has_architecture: Callable[[Any], bool] = lambda config: True  # it takes a width and a depth


@dataclass(frozen=True)
class Cost:
    """What one fit needs, for planning."""

    training_rows: float  # rows passed forward and back through one network
    stored_floats: int
    working_floats: int
    updates: int = 0  # passes over all the weights, outside the engine
    call: Call = "train"  # the one that takes most of the time
    copies: int = 1  # of the network, which that call computes together
    draws_setting: str | None = None  # the setting that limits the draws, if any does
    refusal: str | None = None  # why it cannot be fitted, and what to do instead


class StoredMethod(Protocol):
    """What the pipeline asks of any method, a user's too."""

    VERSION: int  # part of every fit_id: raise it when results change
    CAPABILITIES: Capabilities

    def predict(self, fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
        """x is [fit, point, input]."""

    def cost(self, network: Network, training: Training, config: Any, rows: int) -> Cost: ...


class FittedMethod(StoredMethod, Protocol):
    """Any method of ours."""

    CITATION: str  # for a report's paragraph of methods

    @property
    def Config(self) -> type: ...

    def fit(self, problems: Problems, keys: Array, engine: Engine) -> Fit: ...


class Method(FittedMethod, Protocol):
    """One whose draws are networks."""

    def drawn_weights(self, fit: Fit, draws: int) -> Array:
        """Those that `predict` uses, [fit, draw, parameter]."""

    def input_gradient(self, fit: Fit, x: Array, errors: Array, engine: Engine) -> Array:
        """The gradient of Σ errors × draws in x. Errors are [fit, draw, point, 1 or class]."""
