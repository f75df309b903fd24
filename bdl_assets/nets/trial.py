"""A short trial of how fast an engine does some kind of work, on made-up rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter
from types import SimpleNamespace
from typing import Literal

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import Streams
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.dynamics import Dynamics, Trajectories
from bdl_assets.nets.engine import Engine, Examples, Recipe
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.nets.loops import Passes
from bdl_assets.nets.normals import weight_normals

Call = Literal["train", "loop", "sample", "marginalised"]
"""The call of the engine that takes most of a method's time. The last two are `sample`."""

_LONG_ENOUGH = 0.05  # seconds
_MAX_STEPS = 4096


@dataclass(frozen=True, kw_only=True)
class Workload:
    call: Call
    network: Network
    networks: int  # that can be computed together
    rows: int  # of one step
    steps: int


def seconds_for(work: Workload, engine: Engine) -> float:
    """The time of all its steps, from that of a few and of twice as many."""
    run = _steps_of(work, engine)

    def timed(steps: int) -> float:
        start = perf_counter()
        run(steps)
        return perf_counter() - start

    steps = 4
    timed(steps)  # it may compile
    shorter, longer = timed(steps), timed(2 * steps)
    while longer - shorter < _LONG_ENOUGH and 2 * steps < min(work.steps, _MAX_STEPS):
        steps *= 2
        shorter, longer = longer, timed(2 * steps)
    # The difference leaves out what a call costs once, such as capturing a graph.
    each = max(longer - shorter, longer / 10) / steps
    return longer + each * max(work.steps - 2 * steps, 0)


def _steps_of(work: Workload, engine: Engine) -> Callable[[int], object]:
    network, count, random = work.network, work.networks, np.random.default_rng(0)
    keys = np.arange(count, dtype=np.uint64)
    weights = initial_weights(network, keys[:1]).repeat(count, axis=0)
    x = random.uniform(-1.7, 1.7, (1, work.rows, network.inputs)).astype(np.float32)
    y = np.sin(3 * x[..., :1]).repeat(network.outputs, axis=2)
    examples = Examples(x, y, np.zeros(count, np.int64))

    def normals(steps: int) -> Iterator[Array]:
        streams = Streams("trial", keys[:1])
        return weight_normals(streams, engine.device, steps, count, network.parameters)

    def train(steps: int) -> object:
        return engine.train(network, weights, examples, keys, Recipe(steps, work.rows, 3e-3))

    def loop(steps: int) -> None:
        given = ({"x": x, "y": y, "noise": each} for each in normals(steps))
        engine.loop(network, "squared", _langevin_step)({"weights": weights[None].copy()}, given)

    def sample(steps: int) -> object:
        dynamics = Dynamics(
            prior_variance=np.ones(network.parameters),
            scale=np.ones_like(weights),
            marginalised=work.call == "marginalised",
        )
        trajectories = Trajectories(
            steps=np.array([steps]),
            step_size=np.full((count, 1), 1e-5),
            persistence=np.zeros(count),
            normal=next(normals(1)).swapaxes(0, 1),
            gamma=np.ones((count, 1)),
            tolerance=np.ones((count, 1)),
        )
        return engine.sample(network, weights, weights, examples, "squared", dynamics, trajectories)

    return {"train": train, "loop": loop}.get(work.call, sample)


def _langevin_step(passes: Passes, now: SimpleNamespace) -> None:
    now.weights += 1e-6 * (now.noise - passes.gradient(now.weights, now.x, now.y)[1])
