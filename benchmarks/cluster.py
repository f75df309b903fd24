"""Two one-thread Dask workers against one. Exits with 1 on a missed target.

It times training, scoring and storing four replicates of coarse.toml. This process, the
scheduler and the workers share the machine's cores.
"""

import logging
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from distributed import LocalCluster

from bdl_assets.kinds import parse_study
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study
from bdl_assets.work.cluster import Cluster
from bdl_assets.work.runner import Runner
from benchmarks.tables import Target, print_table, print_targets

ROUNDS = 5


def seconds(study: Study, runner: Runner) -> float:
    with tempfile.TemporaryDirectory() as folder:
        layout, [method], start = Layout.at(folder), study.methods, time.perf_counter()
        list(fit_architectures(study, method, study.architectures, layout, runner))
        wanted = dict.fromkeys(study.architectures, study.ensemble_sizes)
        list(score_ensembles(study, method, wanted, layout, runner))
        return time.perf_counter() - start


def on_workers(study: Study, count: int) -> float:
    """Only one cluster lives at a time, since an idle one takes a share of the cores too."""
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with LocalCluster(n_workers=count, threads_per_worker=1, **local) as cluster:
        runner = Cluster("fused", address=cluster.scheduler_address)
        seconds(replace(study, replicates=1), runner)  # to import and compile
        return seconds(study, runner)


def main() -> int:
    file = Path(__file__).with_name("coarse.toml")
    study = replace(parse_study(file.read_text(), file.name), replicates=4)
    rounds = [(on_workers(study, 1), on_workers(study, 2)) for _ in range(ROUNDS)]
    rows = [(str(n), one, two, one / two) for n, (one, two) in enumerate(rounds, start=1)]
    print_table(f"Seconds for {study.fits} fits", ["round", "one worker", "two", "gain"], rows)
    gain = median(row[-1] for row in rows)  # paired, since a host's speed drifts
    return print_targets([Target("two workers over one, in the median round", gain, 1.7)])


if __name__ == "__main__":
    sys.exit(main())
