"""How long a plan will take on this machine."""

import time

import numpy as np

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Engine, Examples, Recipe
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets.pipeline.effort import row_seconds
from bdl_assets.pipeline.plan import Plan
from bdl_assets.study.definition import Study
from bdl_assets.work.runner import Runner

_RUN_SECONDS = 20.0  # starting, publishing and drawing
_PARTITION_SECONDS = 0.02
_PUBLISH_SECONDS = 3e-4  # an ensemble


def forecast_seconds(study: Study, plan: Plan, runner: Runner) -> float:
    if not plan.seconds:
        return 0.0
    partitions = len(plan.training) + len(plan.scoring) * len(study.ensemble_sizes)
    return (
        plan.seconds * _slowness(runner.engine) / runner.workers
        + _PARTITION_SECONDS * partitions
        + _PUBLISH_SECONDS * study.fits * len(study.ensemble_sizes)
        + _RUN_SECONDS
    )


def _slowness(engine: Engine) -> float:
    """A middling network's training time here, over what `effort` expects."""
    network, keys = Network(width=64, depth=6), np.zeros(1, np.uint64)
    x = np.linspace(-1.7, 1.7, 1024, dtype=np.float32)[None, :, None]
    examples = Examples(x, np.sin(3 * x), np.zeros(1, np.int64))
    recipe = Recipe(steps=1000, batch_size=64, learning_rate=3e-3, dropout=0.05)
    weights, times = initial_weights(network, keys), []
    for _ in range(3):  # the first may compile
        start = time.perf_counter()
        engine.train(network, weights, examples, keys, recipe)
        times.append(time.perf_counter() - start)
    return min(times) / (recipe.steps * recipe.batch_size * row_seconds(network))
