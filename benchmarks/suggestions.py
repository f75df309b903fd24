"""Replays campaigns by `suggest`, by BoTorch and at random. Exits with 1 on a missed target.

FOLDER holds the files of benchmarks/pools.py. A campaign starts from 10 random rows, the same for
every contender, and adds 8 batches of 5. It needs the extra `botorch`.
"""

import argparse
import json
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from bdl_assets import BayesianRegressor
from bdl_assets.models.suggestions.campaign import Campaign
from bdl_assets.tables.files import Sheet
from bdl_assets.tables.options import Reading, Roles
from benchmarks.pools import Pool, botorch_batch, invented_pool, read_pools
from benchmarks.tables import Target, print_table, print_targets

START, BATCHES, COUNT = 10, 8, 5
CONTENDERS = ("random", "botorch", "suggest", "explore")
_CHANCES = [0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.95, 1]


def replay(pool: Pool, contender: str, seed: int) -> dict:
    """The campaign's scores, and each stated chance with whether it came true."""
    order = np.random.default_rng(seed).permutation(len(pool.y)).tolist()
    run, gains, stated = order[:START], pool.gains, []
    for _ in range(BATCHES):
        left = np.setdiff1d(np.arange(len(gains)), run)
        if contender == "random":
            batch = order[len(run) :][:COUNT]
        elif contender == "botorch":
            batch = botorch_batch(pool, run, left, COUNT)
        else:
            goal = "minimize" if pool.minimise else "maximize"
            found = _suggested(pool, run, "explore" if contender == "explore" else goal)
            batch = left[found.chosen].tolist()
            if found.best is not None:
                stated += _stated(pool, found, gains > gains[run].max(), batch)
        run += batch
    scores = {"good": int((gains[run] >= np.quantile(gains, 0.95)).sum())}
    scores["gap"] = gains.max() - gains[run].max()
    if contender in ("random", "explore"):
        model = BayesianRegressor(n_jobs=1).fit(pool.x.iloc[run], pool.y.iloc[run])
        errors = model.predict(pool.x.drop(index=run)) - pool.y.drop(index=run)
        scores["rmse"] = np.sqrt(np.square(errors).mean())
    return {"scores": scores, "stated": stated}


def _suggested(pool: Pool, run: list[int], goal: str):
    """As `bdl suggest` would, from one sheet."""
    cells = pool.x.assign(result=pool.y.where(pool.y.index.isin(run)))
    sheet = Sheet(cells.set_axis(cells.index + 1), Reading(), (), 0)
    return Campaign.of(sheet, Roles("result")).suggest(goal, COUNT, 0, 1)


def _stated(pool: Pool, found, beats: np.ndarray, batch: list[int]) -> Iterator[tuple]:
    for row, said in zip(batch, found.predictions.iloc[found.chosen].itertuples(), strict=True):
        yield "a chosen row", said.chance, bool(beats[row])
        yield "its interval", 0.9, bool(said.lower <= pool.y[row] <= said.upper)
    yield "the batch", found.batch_chance, bool(beats[batch].any())
    yield "any candidate", found.pool_chance, bool(beats.any())


def time_ratio() -> float:
    """Fitting 100 results and suggesting among 10,000 candidates, over fitting alone."""
    pool = invented_pool(levels=(20, 17, 6, 5))
    rows = np.random.default_rng(0).permutation(len(pool.y))
    turns = []
    for _ in range(3):
        start = time.process_time()
        model = BayesianRegressor(n_jobs=1).fit(pool.x.iloc[rows[:100]], pool.y.iloc[rows[:100]])
        fitted = time.process_time()
        model.suggest(pool.x.iloc[rows[100:10_100]])
        turns.append((fitted - start, time.process_time() - start))
    fit, both = np.min(turns, axis=0)
    return both / fit


def replayed(pools: dict[str, Pool], contenders, seeds: range, cache: Path | None) -> dict:
    warnings.simplefilter("ignore")
    found = {}
    for name, pool in pools.items():
        for key in ((name, contender, seed) for contender in contenders for seed in seeds):
            kept = cache and cache / ("-".join(map(str, key)) + ".json")
            found[key] = (
                json.loads(kept.read_text()) if kept and kept.exists() else replay(pool, *key[1:])
            )
            if kept:
                kept.write_text(json.dumps(found[key]))
    return found


def report(found: dict) -> list[Target]:
    scores = pd.DataFrame({key: each["scores"] for key, each in found.items()}).T
    means = scores.groupby(level=[0, 1], sort=False).mean().unstack(sort=False)
    good, gap, rmse = (means[name] for name in ("good", "gap", "rmse"))
    learnt, rivals = rmse["explore"] / rmse["random"], list(CONTENDERS[:3])
    cells = [[f"{good.at[p, c]:.1f}; {gap.at[p, c]:.2f}" for p in means.index] for c in rivals]
    print_table(
        "Rows in the best 5%; gap to the best, in standard deviations",
        ["pool", *rivals, "RMSE, explore ÷ random"],
        zip(means.index, *cells, learnt, strict=True),
    )
    rows = [each for result in found.values() for each in result["stated"]]
    stated = pd.DataFrame(rows, columns=["of", "chance", "true"])
    bins = stated.groupby(["of", pd.cut(stated["chance"], _CHANCES, include_lowest=True)])
    for groups in (stated.groupby("of"), bins):
        table = groups.agg(cases=("true", "size"), said=("chance", "mean"), true=("true", "mean"))
        lines = ([str(key), *row] for key, *row in table.itertuples())
        print_table("Chances", ["of", "cases", "stated", "came true"], lines)
    return [
        Target(
            "good rows ÷ BoTorch's, geometric mean", gmean(good["suggest"] / good["botorch"]), 1.15
        ),
        Target("summed gap ÷ BoTorch's", gap["suggest"].sum() / gap["botorch"].sum(), 1.0, True),
        Target("RMSE, explore ÷ random, geometric mean", gmean(learnt), 0.95, at_most=True),
    ]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.suggestions", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the finished campaigns")
    options = parser.parse_args()
    found = replayed(read_pools(options.folder), CONTENDERS, range(options.seeds), options.cache)
    slower = Target("a fit and a batch ÷ a fit", time_ratio(), 3, at_most=True)
    return print_targets([*report(found), slower])


if __name__ == "__main__":
    sys.exit(main())
