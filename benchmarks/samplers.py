"""Effective samples a second, beside BlackJAX's MCLMC and NumPyro's NUTS, on one core.

It needs the `peers` extra, and exits with 1 on a missed target. All sample one posterior with four
chains. Times are the processor's, and include the warmup. A peer gets our trained start for free,
and neither its compilation nor its predictions are timed. Ours includes training and predicting.
"""

import argparse
import sys
import time
from collections.abc import Callable
from importlib.metadata import version

import numpy as np
from threadpoolctl import threadpool_limits

from bdl_assets.inference.convergence import diagnose
from bdl_assets.nets.architecture import Network
from benchmarks.method_peers.problem import Problem
from benchmarks.tables import Target, print_table, print_targets
from benchmarks.timing import pin_to_one_core

SHAPES = ((10, 2), (20, 4))
SAMPLES, THINNING = 1000, 32  # of both kinds of MCLMC


def measured(run: Callable[[], Callable[[], np.ndarray]]) -> tuple[float, ...]:
    """`run` samples, and returns a function that gives the predictions [point, chain, sample]."""
    start = time.process_time()
    predictions = run()
    seconds = time.process_time() - start
    trace = predictions()
    by_point = diagnose(trace)
    ess = float(np.median(by_point["ess"]))
    return seconds, ess, ess / seconds, by_point["r_hat"].max(), trace.std(axis=(1, 2)).mean()


def compare(network: Network) -> tuple[list[tuple], Target]:
    from benchmarks.method_peers import with_blackjax, with_numpyro

    lengths = {"samples": SAMPLES, "thinning": THINNING, "max_samples": 0}
    ours, whole = (Problem("mclmc", network, marginalise=m, **lengths) for m in (True, False))
    for marginalise in (True, False):  # it compiles
        Problem(
            "mclmc", network, marginalise=marginalise, warmup=8, samples=10, max_samples=0
        ).fit()
    peers = {
        f"BlackJAX {version('blackjax')} MCLMC": with_blackjax.mclmc(ours, own_tuning=True),
        "the same, with our mass and memory": with_blackjax.mclmc(ours, own_tuning=False),
        f"NumPyro {version('numpyro')} NUTS": with_numpyro.nuts_chains(
            Problem("hmc", network, warmup=80, samples=160)
        ),
    }
    runs = {"mclmc": ours.sample, "mclmc, marginalise = false": whole.sample} | peers
    found = {name: measured(run) for name, run in runs.items()}
    shape, best_peer = f"{network.width} × {network.depth}", max(found[name][2] for name in peers)
    rows = [(shape, name, *figures, figures[2] / best_peer) for name, figures in found.items()]
    return rows, Target(f"{shape}: mclmc ÷ the better peer", rows[0][-1], 3)


def main() -> int:
    argparse.ArgumentParser("python -m benchmarks.samplers", description=__doc__).parse_args()
    pin_to_one_core()
    with threadpool_limits(1):
        results = [compare(Network(*shape)) for shape in SHAPES]
    print_table(
        "The bulk ESS is the median over 16 training rows, and R-hat the worst",
        ["network", "sampler", "s", "ESS", "ESS a second", "R-hat", "spread", "÷ the better peer"],
        [row for rows, _ in results for row in rows],
    )
    return print_targets([target for _, target in results])


if __name__ == "__main__":
    sys.exit(main())
