"""Finished campaigns of experiments, and BoTorch's choice of the next ones among their rows."""

from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

# A file's columns to leave out, and whether a lower result is better. The last is the result.
FILES = {"AgNP": ((), True), "P3HT": ((), False), "direct_arylation": (("entry",), False)}


@dataclass(frozen=True)
class Pool:
    x: pd.DataFrame
    y: pd.Series
    minimise: bool = False

    @classmethod
    def of(cls, table: pd.DataFrame, minimise: bool = False) -> "Pool":
        """Repeats are averaged."""
        *inputs, target = table.columns
        table = table.groupby(inputs, as_index=False)[target].mean()
        return cls(table[inputs], table[target], minimise)

    @property
    def gains(self) -> np.ndarray:
        """The results in standard deviations, with the best the highest."""
        return (-1 if self.minimise else 1) * self.y.to_numpy(float) / self.y.std()


def read_pools(folder: Path) -> dict[str, Pool]:
    pools = {
        name: Pool.of(pd.read_csv(folder / f"{name}.csv").drop(columns=[*dropped]), minimise)
        for name, (dropped, minimise) in FILES.items()
    }
    return pools | {"invented": invented_pool()}


def invented_pool(seed: int = 0, levels: tuple[int, ...] = (16, 12, 5, 4)) -> Pool:
    """Yields of every combination of four categories, in which every pair interacts."""
    random, names = np.random.default_rng(seed), ("substrate", "ligand", "base", "solvent")
    codes = np.array([*product(*map(range, levels))]).T
    logits = sum(
        random.normal(0, 0.7, size)[each] for size, each in zip(levels, codes, strict=True)
    )
    for a, b in combinations(range(len(levels)), 2):
        logits += random.normal(0, 0.4, (levels[a], levels[b]))[codes[a], codes[b]]
    y = (100 / (1 + np.exp(1.5 - logits)) + random.normal(0, 2, len(logits))).clip(0, 100)
    x = {n: [f"{n[0]}{code:02}" for code in each] for n, each in zip(names, codes, strict=True)}
    return Pool(pd.DataFrame(x), pd.Series(y.round(2), name="yield"))


def botorch_batch(pool: Pool, run: list[int], left: np.ndarray, count: int) -> list[int]:
    """By its default process and expected improvement. A chosen row's mean stands as its result."""
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(0)
    x = pd.get_dummies(pool.x, dtype=float).to_numpy(float)
    x = torch.tensor((x - x.min(axis=0)) / np.ptp(x, axis=0))
    y = torch.tensor(pool.gains[run, None])
    process = SingleTaskGP(x[run], y)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(process.likelihood, process))
    chosen, best = [], y.max()
    with torch.no_grad():
        for _ in range(count):
            improvement = LogExpectedImprovement(process, best)
            scores = torch.cat([improvement(part) for part in x[left, None].split(512)])
            chosen.append(row := int(left[scores.argmax()]))
            believed = process.posterior(x[[row]]).mean
            process = process.condition_on_observations(x[[row]], believed)
            left, best = left[left != row], max(best, believed.max())
    return chosen
