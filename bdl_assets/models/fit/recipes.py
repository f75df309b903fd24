"""The recipes that a search compares. Their cost depends on the table, never on a clock."""

import math
import tomllib
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any

from bdl_assets.core.errors import InputError
from bdl_assets.inference.settings import Training
from bdl_assets.models.fit.training import VERSION
from bdl_assets.models.predict.heads import HeadName
from bdl_assets.models.tasks import TASKS, Task
from bdl_assets.nets.architecture import Architecture

MAX_BUDGET = 100
RECIPES = {
    task.recipe_file: tomllib.loads(Path(__file__).with_name(task.recipe_file).read_text("utf-8"))
    for task in TASKS
}
_TRAINING: dict[str, Any] = {
    "batch_size": 128,
    "activation": "silu",
    "initialisation": "torch",
    "adam_beta2": 0.95,
}
_ROWS = 3000  # of the table for which the steps are given
# With more rows the networks find interactions by themselves, and with few inputs there is no need.
_LENGTHS_ROWS, _LENGTHS_INPUTS = 1200, range(8, 200)
_LONG_ROWS, _LONG_INPUTS = 200, 12  # with fewer rows or more inputs, a long recipe is shortened

# Each step of a chain passes all rows. At a budget of 1, a fold's chains pass so many in all, and
# half as many with so many inputs.
_SAMPLED_ROWS, _SAMPLED_INPUTS = 3_000_000, 80
_SAMPLED_FROM = 3  # the least budget
_FEW_ROWS, _FEWEST_STEPS = 1000, 4000
SAMPLED: dict[str, Any] = {
    "emphasis": 0.5, "width": 16, "depth": 5, "members": 40,
    "steps": 4000, "learning_rate": 0.01,  # of the training from which each chain starts
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class RecipeConfig:
    """A recipe's settings beside its size and `Training`. They are rows of the table `settings`."""

    head: HeadName
    version: int
    beta: float = 0.5  # of a Gaussian head's β-NLL
    bins: int = 0  # the most into which a number is cut
    ramp: float = 1.0  # the height of a bin's feature
    dropout: float = 0.0
    emphasis: float = 0.0  # each input is scaled by its relevance to this power
    screened: bool = False  # whether it sees only the columns that `screening` keeps
    by_lengths: bool = False  # whether its inputs are scaled as `lengths` finds
    blind: bool = (
        False  # whether it sees no input, and so learns only how the target is distributed
    )
    members: int = 1  # of each fold, in the search
    # A long recipe is meant for targets with little noise, which gain from long training and many
    # members even on few rows. The others resist noise by stopping early.
    long: bool = False
    sampling_steps: int = 0  # if any, the members are draws from chains of so many steps in all

    def members_at(self, share: float, budget: float) -> int:
        """How many networks each fold gets once the recipe has this share in a model."""
        if self.sampling_steps:
            return self.members
        return 1 + round(share * (7 if self.long else 2) * math.sqrt(max(budget, 1)))

    def length_factor(self, rows: int, inputs: int, budget: float) -> float:
        growth = (rows / _ROWS) ** (0.6 if rows > _ROWS else 0.5)
        if not self.long:
            return growth * min(budget, 1)
        seen = 1 if self.by_lengths else min(1, _LONG_INPUTS / inputs)
        return max(growth, min(1, rows / _LONG_ROWS)) * seen * budget


@dataclass(frozen=True)
class ModelRecipe:
    """One candidate for a model's mixture."""

    name: str
    architecture: Architecture
    training: Training
    config: RecipeConfig


def default_recipes(task: Task, shape: tuple[int, ...], budget: float) -> tuple[ModelRecipe, ...]:
    """`shape` is that of the table's inputs."""
    listed = RECIPES[task.recipe_file]
    if shape[0] > _LENGTHS_ROWS or shape[1] not in _LENGTHS_INPUTS:
        listed = {name: keys for name, keys in listed.items() if not keys.get("by_lengths")}
    if sampled := _sampled(shape[0], shape[1], budget):
        listed = listed | {"sampled": sampled}
    defaults = {"head": task.default_head} | _TRAINING
    return tuple(_recipe(name, defaults | keys, shape, budget) for name, keys in listed.items())


def _sampled(rows: int, inputs: int, budget: float) -> dict[str, Any] | None:
    """The recipe of a sampled posterior, if the budget pays for chains that are long enough."""
    steps = round(budget * _SAMPLED_ROWS / max(rows, _FEW_ROWS) / (1 + inputs / _SAMPLED_INPUTS))
    if budget < _SAMPLED_FROM or steps < _FEWEST_STEPS:
        return None
    return SAMPLED | {"sampling_steps": steps}


def _recipe(name: str, keys: dict[str, Any], shape: tuple[int, ...], budget: float) -> ModelRecipe:
    architecture = Architecture(keys.pop("width"), keys.pop("depth"))
    names = keys.keys() & {each.name for each in fields(RecipeConfig)}
    config = RecipeConfig(version=VERSION, **{each: keys.pop(each) for each in names})
    keys["steps"] = math.ceil(keys["steps"] * config.length_factor(shape[0], shape[1], budget))
    keys["noise_model"] = "input_dependent" if config.head.endswith("gaussian") else "categorical"
    return ModelRecipe(name, architecture, Training(**keys), config)


def check_budget(budget: object, name: str) -> None:
    if not (isinstance(budget, Real) and 0 < float(budget) <= MAX_BUDGET):
        raise InputError(f"{name} is {budget!r}; it must be above 0 and at most {MAX_BUDGET}.")
