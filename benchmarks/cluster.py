"""Two one-thread Dask workers against one. Exits with 1 on a missed target.

It times training, scoring and storing two replicates of the quick study. This process, the
scheduler and the workers share the machine's cores.
"""

import sys
import tempfile
import time
from dataclasses import replace

from distributed import LocalCluster

from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.store.layout import Layout
from bdl_assets.study.library import preset
from bdl_assets.study.model import Study
from bdl_assets.work.cluster import Cluster
from bdl_assets.work.runner import Runner
from benchmarks.tables import Target, print_table, print_targets

ROUNDS = 3


def seconds(study: Study, runner: Runner) -> float:
    with tempfile.TemporaryDirectory() as folder:
        layout, [method], start = Layout.at(folder), study.methods, time.perf_counter()
        list(fit_architectures(study, method, study.architectures, layout, runner))
        wanted = dict.fromkeys(study.architectures, study.ensemble_sizes)
        list(score_ensembles(study, method, wanted, layout, runner))
        return time.perf_counter() - start


def workers(count: int) -> LocalCluster:
    return LocalCluster(
        n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


def main() -> int:
    study = replace(preset("quick"), replicates=2)
    with workers(1) as one, workers(2) as two:
        runners = {
            "one thread, no cluster": Runner("fused", threads=1),
            "one worker": Cluster("fused", address=one.scheduler_address),
            "two workers": Cluster("fused", address=two.scheduler_address),
        }
        # They take turns, and the least counts: the first round also imports and compiles.
        rounds = [[seconds(study, runner) for runner in runners.values()] for _ in range(ROUNDS)]
    times = dict(zip(runners, zip(*rounds, strict=True), strict=True))
    header = ["", *(f"round {n + 1}" for n in range(ROUNDS))]
    print_table(f"Seconds for {study.fits} fits", header, [(k, *own) for k, own in times.items()])
    gain = min(times["one worker"]) / min(times["two workers"])
    return print_targets([Target("two workers over one", gain, 1.7)])


if __name__ == "__main__":
    sys.exit(main())
