"""The interface that methods are written on. Weights are float32 [network, parameter]."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from bdl_assets.core.arrays import Array
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.descent import ADAM_BETA2, Descent, Steps
from bdl_assets.nets.dynamics import Dynamics, Path, Trajectories
from bdl_assets.nets.loops import Loop, Step
from bdl_assets.nets.loss import Loss


@dataclass(frozen=True)
class Examples:
    """Sets of rows of one size, and the set that each network is trained on."""

    x: Array  # [set, row, input]
    y: Array  # [set, row, target]
    source: Array  # [network] -> set


@dataclass(frozen=True)
class Recipe:
    """Adam (β₁ = 0.9, ε = 1e-8) on a batch's mean loss, with cosine decay of the learning rate.

    Each epoch is a fresh shuffle, and its last batch may be short.
    """

    steps: int
    batch_size: int
    learning_rate: float
    loss: Loss = "squared"
    dropout: float = 0.0  # after each hidden layer, a mask per row; kept units scale by 1/(1 − p)
    weight_decay: float = 0.0  # decoupled, as in AdamW
    beta: float = 0.0  # β-NLL (Seitzer et al. 2022): weights the loss by a detached exp(beta s)
    cosine: bool = True  # if false, the learning rate is constant
    adam_beta2: float = ADAM_BETA2


class Engine(Protocol):
    """A network's result depends on its weights, rows and key, never on the other networks."""

    @property
    def name(self) -> str: ...

    @property
    def device(self) -> str: ...

    def train(
        self, network: Network, weights: Array, examples: Examples, keys: Array, recipe: Recipe
    ) -> Array:
        """Trained weights. Keys, uint64 [network], decide the batches and the dropout masks."""

    def descend(
        self,
        network: Network,
        weights: Array,
        examples: Examples,
        descent: Descent,
        steps: Iterable[Steps],
    ) -> Array:
        """Trained weights, by plain SGD or under attack, with the batches and masks given."""

    def loop(self, network: Network, loss: Loss, step: Step) -> Loop:
        """A method's own step, repeated where the engine computes."""

    def gradient(
        self, network: Network, weights: Array, examples: Examples, loss: Loss = "squared"
    ) -> tuple[Array, Array]:
        """The loss summed over all rows, float64 [network], and its gradient, with no dropout."""

    def sample(
        self,
        network: Network,
        weights: Array,
        velocity: Array,
        examples: Examples,
        loss: Loss,
        dynamics: Dynamics,
        trajectories: Trajectories,
    ) -> Path:
        """Move each network, as a Markov chain on all its rows, along the trajectories."""

    def predict(
        self, network: Network, weights: Array, x: Array, masks: Array | None = None
    ) -> Array:
        """[network, point, input] -> [network, draw, point, output].

        Masks, [network, draw, depth, width], multiply the hidden units at every point alike, so
        that a draw is one function. Without them there is one draw.
        """

    def input_gradient(self, network: Network, weights: Array, x: Array, errors: Array) -> Array:
        """The gradient of Σ errors × outputs in x, with errors [network, point, output]."""
