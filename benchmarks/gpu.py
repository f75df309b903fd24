"""Every method on a device and on all CPU cores, as the Markdown table of docs/gpu.md.

It needs only the numerical libraries. `--device cpu` runs the torch engine without a GPU.
"""

import argparse
import math
import platform
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.metadata import version

import numpy as np
import torch

from bdl_assets.core.errors import InputError
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.evaluation import attacks
from bdl_assets.inference import METHODS
from bdl_assets.inference.method import Fit
from bdl_assets.inference.settings import Training
from bdl_assets.nets.choice import choose_engine
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.perturbation import Ball, Box
from bdl_assets.work.fitted import FittedModel
from bdl_assets.work.fitting import FitTask, fit_batch
from benchmarks.tables import print_table

SPEC = SyntheticSpec("polynomial", 3, "gaussian", 20.0)
_CHAINS = {"samples": 20, "warmup": 8}
# By row of the table: the method, its settings and the training's. They shorten the long methods.
CASES: dict[str, tuple[str, dict, dict]] = {name: (name, {}, {}) for name in METHODS} | {
    "deep_ensemble": ("deep_ensemble", {"members": 10}, {}),
    "vi": ("vi", {"iterations": 1000}, {}),
    "sgld": ("sgld", _CHAINS, {}),
    "hmc": ("hmc", _CHAINS, {}),
    "mclmc": ("mclmc", _CHAINS | {"max_samples": 0}, {}),
    "swag": ("swag", {"snapshots": 30}, {}),
    "sgd": ("mc_dropout", {}, {"optimiser": "sgd"}),
    "adversarial training": ("mc_dropout", {}, {"adversarial_radius": 0.02}),
}
_DRAWS = 10


def task_of(name: str, width: int, depth: int, fits: int, steps: int) -> FitTask:
    method, config, settings = CASES[name]
    training, datasets = Training(steps, **settings), [SPEC.draw(i, 0) for i in range(fits)]
    shape = training.network(width, depth, 1), training.likelihood()
    keys = np.arange(fits, dtype=np.uint64)
    return FitTask(method, *shape, training, METHODS[method].Config(**config), datasets, keys)


def fitted(task: FitTask, engine: Engine, threads: int) -> tuple[float, list[FittedModel]]:
    """As a run does it: a batch for each thread."""
    parts = [slice(i, None, threads) for i in range(min(threads, len(task.keys)))]
    tasks = [replace(task, datasets=task.datasets[part], keys=task.keys[part]) for part in parts]
    with ThreadPoolExecutor(threads) as pool:
        batches = list(pool.map(partial(fit_batch, engine=engine), tasks))

    def model(fit: Fit, part: FitTask, i: int) -> FittedModel:
        return FittedModel(task.method, fit.take(slice(i, i + 1)), part.datasets[i], _DRAWS, engine)

    pairs = zip(batches, tasks, strict=True)
    models = [model(each.fit, part, i) for each, part in pairs for i in range(len(part.keys))]
    return max(each.seconds for each in batches), models


def attacked(models: list[FittedModel], threads: int) -> tuple[float, float]:
    def risk(model: FittedModel) -> float:
        x, y = model.dataset["test"].x[:256], model.dataset["test"].y[:256]
        objective, ball = attacks.untargeted(model.likelihood, y), Ball.about(x, 0.05, Box(-1, 1))
        moved, _ = attacks.pgd(model, objective, x, ball, 20, 3, np.random.default_rng(0))
        return model.risk(moved, y)

    risk(models[0])  # it may compile
    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        error = math.sqrt(np.median(list(pool.map(risk, models))))
    return time.perf_counter() - start, error


def _test_error(models: list[FittedModel]) -> float:
    rows = [model.dataset["test"] for model in models]
    return math.sqrt(np.median([m.risk(r.x, r.y) for m, r in zip(models, rows, strict=True)]))


def rows_of(device: Engine, cores: int, *size: int) -> list[list[str | float]]:
    rows: list[list[str | float]] = []

    def add(name: str, on_cpu: tuple[float, float], on_device: tuple[float, float]) -> None:
        (cpu_seconds, cpu_error), (seconds, error) = on_cpu, on_device
        rows.append([name, cpu_seconds, seconds, cpu_seconds / seconds, cpu_error, error])

    for name in CASES:
        task = task_of(name, *size)
        sides = [fitted(task, *side) for side in ((FusedEngine(), cores), (device, 1))]
        add(f"`{name}`", *((seconds, _test_error(models)) for seconds, models in sides))
        if name == "mc_dropout":
            add("PGD on those fits", attacked(sides[0][1], cores), attacked(sides[1][1], 1))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="cuda")
    for name, default in (("width", 20), ("depth", 2), ("fits", 54), ("steps", 2000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    try:
        engine = choose_engine("torch", options.device)
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")
    cores, size = torch.get_num_threads(), (options.width, options.depth, options.fits)
    card = "the CPU" if engine.device == "cpu" else torch.cuda.get_device_name(engine.device)
    print(
        f"Measured on {card} with torch {version('torch')}, beside {cores} cores"
        f" ({platform.machine()}): {size[2]} fits of width {size[0]} and depth {size[1]}."
    )
    header = ["", "cores, s", "device, s", "gain", "test RMSE, cores", "test RMSE, device"]
    print_table("Measurements", header, rows_of(engine, cores, *size, options.steps))


if __name__ == "__main__":
    main()
