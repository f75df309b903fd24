"""Settings that a study file can give, and those that all methods share."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bdl_assets.nets.architecture import Activation, Network
from bdl_assets.nets.descent import ADAM_BETA2
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.initialisation import Initialisation
from bdl_assets.nets.likelihood import (
    Categorical,
    ConstantGaussian,
    InputDependentGaussian,
    Likelihood,
)

MAX_DRAWS = 500


def setting(default: Any, **bounds: float) -> Any:
    """A field whose bounds (ge, gt, le, lt) the study loader enforces."""
    return field(default=default, metadata=bounds)


@dataclass(frozen=True)
class Training:
    steps: int = setting(2000, ge=1, le=10_000_000)
    batch_size: int = setting(64, ge=1, le=65_536)
    learning_rate: float = setting(3e-3, gt=0)
    weight_decay: float = setting(0.0, ge=0)
    activation: Activation = "relu"
    initialisation: Initialisation = "he"
    noise_model: Literal["constant", "input_dependent", "categorical"] = "constant"
    optimiser: Literal["adam", "sgd"] = "adam"
    schedule: Literal["cosine", "constant"] = "cosine"
    adversarial_radius: float = setting(0.0, ge=0, le=1e6)
    adversarial_steps: int = setting(5, ge=1, le=1000)
    residual: bool = False
    adam_beta2: float = setting(ADAM_BETA2, ge=0, lt=1)

    @property
    def is_plain_adam(self) -> bool:
        """Whether `Engine.train` can do it. If not, `Engine.descend` does."""
        return self.optimiser == "adam" and not self.adversarial_radius

    @property
    def _passes(self) -> int:
        return 1 + self.adversarial_steps if self.adversarial_radius else 1

    def rows_passed(self, rows: int) -> int:
        return self.steps * min(self.batch_size, rows) * self._passes

    def likelihood(self, classes: int = 0) -> Likelihood:
        """The likelihood that `noise_model` names. Only the categorical one uses `classes`."""
        return {
            "constant": ConstantGaussian(),
            "input_dependent": InputDependentGaussian(),
            "categorical": Categorical(classes),
        }[self.noise_model]

    def network(self, width: int, depth: int, inputs: int, classes: int = 0) -> Network:
        outputs = self.likelihood(classes).outputs
        return Network(width, depth, inputs, outputs, self.activation, self.residual)

    def recipe(self, likelihood: Likelihood, dropout: float = 0.0) -> Recipe:
        return Recipe(
            steps=self.steps,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            loss=likelihood.loss,
            dropout=dropout,
            weight_decay=self.weight_decay,
            beta=likelihood.beta,
            cosine=self.schedule == "cosine",
            adam_beta2=self.adam_beta2,
        )
