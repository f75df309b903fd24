"""How a whole `bdl run` grows with ten times the replicates, each run in a fresh warehouse."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.tables import Target, print_table, print_targets
from benchmarks.whole_run import timed_command
from benchmarks.work import STUDY_STEPS

STUDY = """
name = "replicates"
replicates = {replicates}

[[data]]
orders = [3, 5]
noises = ["gaussian"]
snr_db = [20]

[grid]
widths = [6, 20, 60]
depths = [1, 3, 6]

[training]
steps = {steps}
"""


def run(replicates: int, steps: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "replicates.toml")
        study.write_text(STUDY.format(replicates=replicates, steps=steps))
        return timed_command(Path(folder), "run", str(study), "--device", "cpu")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.replicates", description=__doc__)
    parser.add_argument("--replicates", type=int, default=8, help="of the smaller run")
    parser.add_argument("--steps", type=int, default=STUDY_STEPS)
    options = parser.parse_args()
    fixed = run(1, 1)  # also fills the caches of compiled code
    few, many = (run(options.replicates * factor, options.steps) for factor in (1, 10))
    rows = [
        ("1 replicate of 1 step: the fixed cost, with any compilation", *fixed),
        (f"{options.replicates} × {options.steps} steps", *few),
        (f"{10 * options.replicates} × {options.steps} steps", *many),
    ]
    print_table("bdl run, by replicates", ["", "seconds", "peak MB"], rows)
    return print_targets(
        [
            Target("growth of wall time", many[0] / few[0], 11, at_most=True),
            Target("growth of peak memory", many[1] / few[1], 2, at_most=True),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
