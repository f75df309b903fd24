"""`BayesianRegressor` with a large budget on NASA's airfoil table. Exits with 1 on a missed target.

FILE is a CSV file with the target last. The split and the standardised target are those of the
results that are published with scikit-learn-contrib/bde.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from bdl_assets import BayesianRegressor
from benchmarks.tables import Target, print_table, print_targets


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.airfoil", description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="of the model")
    options = parser.parse_args()
    train, test = train_test_split(pd.read_csv(options.file), test_size=0.2, random_state=0)
    target = train.columns[-1]
    mean, std = train[target].mean(), train[target].std(ddof=0)
    train, test = (rows.assign(**{target: (rows[target] - mean) / std}) for rows in (train, test))
    found = []
    for seed in options.seeds:
        start, model = (
            time.process_time(),
            BayesianRegressor(budget=options.budget, random_state=seed),
        )
        rows = model.fit(train.drop(columns=target), train[target]).predict_table(test)
        rmse = np.sqrt(np.square(rows["mean"].to_numpy() - test[target].to_numpy()).mean())
        found.append((str(seed), rmse, -rows["log_density"].mean(), time.process_time() - start))
    print_table("On the test rows", ["seed", "RMSE", "NLL", "CPU seconds"], found)
    rmse, nll = np.mean([row[1:3] for row in found], axis=0)
    return print_targets(
        [Target("RMSE", rmse, 0.125, at_most=True), Target("NLL", nll, -0.98, at_most=True)]
    )


if __name__ == "__main__":
    sys.exit(main())
