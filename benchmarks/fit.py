"""The time and memory of `bdl fit` on two sizes of table. Exits with 1 on a missed target."""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_friedman1

from benchmarks.tables import Target, print_targets
from benchmarks.whole_run import timed_command


def fit(rows: int, columns: int) -> tuple[float, float]:
    x, y = make_friedman1(rows, columns - 1, noise=1, random_state=0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame(x).add_prefix("x").assign(y=y).round(6).to_csv(folder / "t.csv", index=False)
        return timed_command(
            folder, "fit", f"{name}/t.csv", "--target", "y", "--out", f"{name}/model"
        )


def main() -> int:
    (small, _), (large, memory) = fit(1000, 10), fit(100_000, 50)
    return print_targets(
        [
            Target("seconds for 1,000 rows × 10 columns", small, 45, at_most=True),
            Target("seconds for 100,000 rows × 50 columns", large, 600, at_most=True),
            Target("peak MB for those", memory, 2000, at_most=True),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
