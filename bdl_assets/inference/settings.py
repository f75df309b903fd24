"""Settings that a study file can give, and those that all methods share."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bdl_assets.nets.architecture import Activation, Network
from bdl_assets.nets.engine import Loss, Recipe
from bdl_assets.nets.initialisation import Initialisation

MOST_DRAWS = 500
_BETA = 0.5  # without it, a network explains a poorly fitted region as noise and stops learning it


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
    noise_model: Literal["constant", "input_dependent"] = "constant"

    @property
    def loss(self) -> Loss:
        return "squared" if self.noise_model == "constant" else "gaussian"

    def rows_passed(self, rows: int) -> int:
        return self.steps * min(self.batch_size, rows)

    def network(self, width: int, depth: int, inputs: int) -> Network:
        return Network(width, depth, inputs, 1 if self.loss == "squared" else 2, self.activation)

    def recipe(self, dropout: float = 0.0) -> Recipe:
        return Recipe(
            self.steps,
            self.batch_size,
            self.learning_rate,
            self.loss,
            dropout=dropout,
            weight_decay=self.weight_decay,
            beta=0.0 if self.loss == "squared" else _BETA,
        )
