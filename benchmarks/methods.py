"""Our methods against public peers, on one core and one problem. Exits with 1 on a missed target.

It needs the `peers` extra. A peer gets our trained start for free, and its compilation is not
timed. Our time includes that training.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version

import numpy as np
from threadpoolctl import threadpool_limits

from bdl_assets.inference.convergence import diagnose
from benchmarks.method_peers.problem import Answer, Problem
from benchmarks.tables import Target, print_table, print_targets
from benchmarks.timing import pin_to_one_core

DRAWS = 400
SETTINGS = {"hmc": {"draws": DRAWS, "warmup": 150, "samples": 600}, "sgld": {"draws": DRAWS}}
PEERS = (
    ("hmc", "numpyro", "nuts"),
    ("hmc", "numpyro", "hmc"),
    ("laplace", "laplace-torch", "laplace"),
    ("vi", "posteriors", "vi"),
    ("sgld", "posteriors", "sgld"),
)
PATIENCE = 3.0  # seconds; a quicker call is repeated


def timed(call: Callable[[], Answer]) -> tuple[Answer, float]:
    times: list[float] = []
    while sum(times) < PATIENCE:
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return answer, min(times)


def ess(answer: Answer) -> float:
    return float(np.median(diagnose(answer.trace)["ess"]))


def compare(method: str, package: str, name: str) -> tuple[tuple, list[Target]]:
    problem, label = Problem(method, **SETTINGS.get(method, {})), f"{method} and {package} {name}"
    peer = getattr(import_module(f"benchmarks.method_peers.with_{package.replace('-', '_')}"), name)
    noise = float(problem.fit().arrays["noise"].mean()) ** 0.5  # and it compiles
    (ours, our_time), (theirs, their_time) = (
        timed(partial(problem.ours, DRAWS)),
        timed(peer(problem)),
    )
    sizes = (ess(ours), ess(theirs)) if method == "hmc" else (np.nan, np.nan)
    speed = their_time / our_time * np.nan_to_num(sizes[0] / sizes[1], nan=1)
    gap = float(np.median(np.abs(ours.mean - theirs.mean))) / noise
    spread = float(np.median(ours.std / theirs.std))
    row = (f"{label} {version(package)}", our_time, their_time, *sizes, speed, gap, spread)
    return row, [
        Target(f"{label}: our speed ÷ theirs", speed, 2),
        Target(f"{label}: difference of the means", gap, 0.25, at_most=True),
        Target(f"{label}: wider spread ÷ narrower", max(spread, 1 / spread), 1.25, at_most=True),
    ]


def main() -> int:
    methods = list(dict.fromkeys(method for method, _, _ in PEERS))
    parser = argparse.ArgumentParser("python -m benchmarks.methods", description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    chosen = parser.parse_args().methods
    pin_to_one_core()
    with threadpool_limits(1):
        results = [compare(*peer) for peer in PEERS if peer[0] in chosen]
    print_table(
        "Medians over points. HMC's speed is in effective samples a second. The gap is the"
        " difference of the means, in noise standard deviations",
        ["", "our s", "their s", "our ESS", "their ESS", "speed", "gap", "our spread ÷ theirs"],
        [row for row, _ in results],
    )
    return print_targets([target for _, targets in results for target in targets])


if __name__ == "__main__":
    sys.exit(main())
