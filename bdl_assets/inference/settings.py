"""Settings that a study file can give, and those that all methods share."""

from dataclasses import dataclass, field
from typing import Any

from bdl_assets.nets.architecture import Activation, Network
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.initialisation import Initialisation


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

    def network(self, width: int, depth: int, inputs: int) -> Network:
        return Network(width, depth, inputs, 1, self.activation)

    def recipe(self, dropout: float = 0.0) -> Recipe:
        return Recipe(
            self.steps,
            self.batch_size,
            self.learning_rate,
            dropout=dropout,
            weight_decay=self.weight_decay,
        )
