"""Tuning over nine recipes beside training by each of them: the time, and the test error.

Times are of training and scoring in a fresh warehouse. Publishing and drawing, which cost the same
with or without tuning, are left out. Errors are geometric means of signal_l1 over the whole grid.
"""

import argparse
import sys
import time
from itertools import product
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from bdl_assets.kinds import parse_study
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.rounds import train_rounds
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.store.layout import Layout
from bdl_assets.store.scores import read_split_scores
from bdl_assets.work.runner import Runner
from benchmarks.tables import Target, print_table, print_targets

_LEARNING_RATES, _RATES = [0.003, 0.01, 0.03], [0.0005, 0.005, 0.05]
_STUDY = """
name = "tuning"
seed = {seed}
replicates = {replicates}
data = [{{ orders = {orders}, noises = "gaussian", snr_db = 20, fresh_signal = true }}]
grid = {{ widths = {widths}, depths = {depths} }}
training.learning_rate = {learning_rate}
methods.mc_dropout.rate = {rate}
"""


def measure(text: str, runner: Runner) -> tuple[float, float]:
    """The seconds of processor time, and the error."""
    study = parse_study(text, "the benchmark")
    [method], largest, errors = study.methods, study.ensemble_sizes[-1:], []
    with TemporaryDirectory() as folder:
        layout, start = Layout.at(folder).create(), time.process_time()
        if study.rules:
            study, _ = train_rounds(study, layout, runner)
        else:
            wanted = dict.fromkeys(study.architectures, study.ensemble_sizes)
            list(fit_architectures(study, method, wanted, layout, runner, score_too=True))
            list(score_ensembles(study, method, wanted, layout, runner))
        seconds = time.process_time() - start
        for architecture in study.architectures:
            fit_ids = [cell.fit_id for cell in study.cells(method, architecture)]
            place = layout, method, architecture.key
            errors.append(read_split_scores(*place, fit_ids, largest, "test", ["signal_l1"])[1])
    # The signal has variance 1, and a fit that diverged counts as missing it by that.
    return seconds, float(np.exp(np.log(np.nan_to_num(errors, nan=1.0)).mean()))


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.tuning", description=__doc__)
    for name, default in (("orders", [3, 7]), ("widths", [6, 16, 40]), ("depths", [1, 3, 8])):
        parser.add_argument(f"--{name}", type=int, nargs="+", default=default)
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    grid, runner = vars(parser.parse_args()), Runner("fused", "cpu", threads=1)
    one_replicate = _STUDY.format(**grid | {"replicates": 1}, learning_rate=0.01, rate=0.05)
    measure(one_replicate, runner)  # loads the kernels
    single = {
        f"learning_rate={learning_rate},rate={rate}": measure(
            _STUDY.format(**grid, learning_rate=learning_rate, rate=rate), runner
        )
        for learning_rate, rate in product(_LEARNING_RATES, _RATES)
    }
    text = _STUDY.format(**grid, learning_rate=_LEARNING_RATES, rate=_RATES)
    tuned = measure(text + 'tuning.settings = ["learning_rate", "rate"]', runner)
    rows = [(name, *figures) for name, figures in (single | {"tuned": tuned}).items()]
    print_table("Recipes", ["variant", "seconds", "test signal_l1"], rows)
    seconds, errors = zip(*single.values(), strict=True)
    return print_targets(
        [
            Target("time of tuning ÷ one recipe's", tuned[0] / median(seconds), 3.5, at_most=True),
            Target("tuned error ÷ the best recipe's", tuned[1] / min(errors), 1, at_most=True),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
