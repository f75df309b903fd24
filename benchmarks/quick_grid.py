"""Training time over the quick study's grid: the fused engine against a plain torch loop.

Both run on one core. Only the first steps of each architecture are timed, not a whole training.
"""

import sys
import time
from itertools import product

import numpy as np
import torch

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Examples, Recipe
from bdl_assets.nets.fused import FusedEngine

WIDTHS, DEPTHS = (6, 10, 20, 40, 80), (1, 2, 3, 4, 6, 8, 11, 15)
ROWS, BATCH, RATE, DROPOUT = 1024, 64, 3e-3, 0.05
FUSED_STEPS, TORCH_STEPS, WARM_UP = 320, 32, 4
TARGET = 30


def fused_step(network: Network, weights: np.ndarray, examples: Examples) -> float:
    engine, keys = FusedEngine(), np.ones(1, np.uint64)
    for steps in (WARM_UP, FUSED_STEPS):
        start = time.thread_time()
        engine.train(network, weights, examples, keys, Recipe(steps, BATCH, RATE, dropout=DROPOUT))
    return (time.thread_time() - start) / FUSED_STEPS


def torch_step(network: Network, weights: np.ndarray, examples: Examples) -> float:
    layers: list[torch.nn.Module] = []
    for matrix, bias in network.unflatten(weights[0]):
        linear = torch.nn.Linear(*matrix.shape)
        linear.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(bias)})
        layers += [linear, torch.nn.ReLU(), torch.nn.Dropout(DROPOUT)]
    model = torch.nn.Sequential(*layers[:-2])
    adam = torch.optim.Adam(model.parameters(), RATE)
    x, y = torch.tensor(examples.x[0]), torch.tensor(examples.y[0])
    batches = torch.randperm(ROWS).split(BATCH)
    for steps in (WARM_UP, TORCH_STEPS):
        start = time.thread_time()
        for step in range(steps):
            rows = batches[step % len(batches)]
            adam.zero_grad()
            (torch.nn.functional.mse_loss(model(x[rows]), y[rows]) / 2).backward()
            adam.step()
    return (time.thread_time() - start) / TORCH_STEPS


def main() -> int:
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (1, ROWS, 1)).astype(np.float32)
    y = (4 * x**3 - 3 * x + random.normal(0, 0.1, x.shape)).astype(np.float32)
    examples = Examples(x, y, np.zeros(1, np.int64))
    print(f"µs of one core per step, over {FUSED_STEPS} fused and {TORCH_STEPS} torch steps")
    print("width depth    fused    torch  ratio")
    totals = np.zeros(2)
    for width, depth in product(WIDTHS, DEPTHS):
        network = Network(width, depth)
        weights = np.zeros((1, network.parameters), np.float32)
        for matrix, _ in network.unflatten(weights):
            matrix[:] = random.normal(0, np.sqrt(2 / matrix.shape[1]), matrix.shape)
        fused, plain = (1e6 * step(network, weights, examples) for step in (fused_step, torch_step))
        totals += fused, plain
        print(f"{width:5} {depth:5} {fused:8.1f} {plain:8.1f} {plain / fused:6.1f}")
    ratio = totals[1] / totals[0]
    print(f"Over the grid, fused is {ratio:.1f} times as fast; the target is {TARGET}.")
    return int(ratio < TARGET)


if __name__ == "__main__":
    sys.exit(main())
