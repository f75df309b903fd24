"""A user's method: a function from training rows to a function that draws predictions.

Nothing is known of what it holds, so a fit stores its draws at all the points that are scored.
"""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.plugins import Plugin
from bdl_assets.inference.method import Capabilities, Cost, Fit
from bdl_assets.inference.settings import Training
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.likelihood import Predictive

VERSION = 1
CAPABILITIES = Capabilities(classifies=False, has_architecture=lambda config: config.takes_shape)
FEWEST_DRAWS = 40
_TYPICAL_POINTS = 2100  # that are scored
_TYPICAL_TRAININGS = 20  # its cost is unknown, and a high guess keeps its batches small


@dataclass(frozen=True)
class BlackBoxConfig:
    function: Plugin
    settings: tuple[tuple[str, Any], ...] = ()  # by name
    draws: int = FEWEST_DRAWS  # that are stored

    @cached_property
    def takes_shape(self) -> bool:
        """Whether its function can be given a width or a depth."""
        parameters = inspect.signature(self.function.load()).parameters.values()
        return any(p.name in ("width", "depth") or p.kind is p.VAR_KEYWORD for p in parameters)

    def __hash__(self) -> int:
        return hash((self.function, repr(self.settings), self.draws))  # a setting may be a list


def trained(
    config: BlackBoxConfig, network: Network, x: Array, y: Array, key: int
) -> Callable[[Array, int], Array]:
    """Runs the user's function, in the data's units. What it returns is checked at every call."""
    function, settings = config.function, copy.deepcopy(dict(config.settings))
    shape = {"width": network.width, "depth": network.depth} if config.takes_shape else {}
    with function.running():
        predictor = function.load()(
            np.array(x, float), np.array(y, float), **shape, seed=key % 2**31, **settings
        )
    if not callable(predictor):
        raise function.fault(f"returns {type(predictor).__name__}, not a function(x, draws)")

    def checked(new: Array, draws: int) -> Array:
        with function.running():
            values = np.asarray(predictor(np.array(new, float), draws), float)
        if values.shape != (draws, len(new)):
            raise function.fault(
                f"predicts the shape {values.shape}, where [draw, point] is {(draws, len(new))}",
                predictor,
            )
        return values

    return checked


def stored_at(fit: Fit, x: Array) -> Array | None:
    """[fit, point]: where each point's draws are stored. It is None unless all are."""
    found = np.empty(x.shape[:2], np.int64)
    for stored, wanted, own in zip(fit.arrays["x"], x.astype(np.float32), found, strict=True):
        places = {row.tobytes(): place for place, row in enumerate(stored)}
        own[:] = [places.get(row.tobytes(), -1) for row in wanted]
        for point in np.flatnonzero(own < 0):  # another machine may round the scaling differently
            near = np.isclose(stored, wanted[point], rtol=3e-7, atol=1e-12).all(axis=1)
            if not near.any():
                return None
            own[point] = near.argmax()
    return found


def predict(fit: Fit, x: Array, draws: int, engine: Engine) -> Predictive:
    if (places := stored_at(fit, x)) is None:
        raise LookupError("A user's method stores its draws only at the points that are scored.")
    values = np.take_along_axis(fit.arrays["draws"][:, :draws], places[:, None], axis=2)
    return Predictive(values, fit.arrays["noise"][:, :draws, None])


def cost(network: Network, training: Training, config: BlackBoxConfig, rows: int) -> Cost:
    floats = (config.draws + network.inputs) * _TYPICAL_POINTS
    return Cost(
        training_rows=_TYPICAL_TRAININGS * training.rows_passed(rows),
        stored_floats=floats,
        working_floats=4 * floats,
    )
