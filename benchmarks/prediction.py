"""The time of `predict` beside one default CatBoost model's, on one core.

FILE is a suite, as for benchmarks.suite. Both get the test rows of split 0 as a DataFrame: one at
a time, and repeated up to 30,000 rows. Exits with 1 on a missed target.
"""

import argparse
import pickle
import sys
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from pandas.api.types import is_numeric_dtype
from scipy.stats import gmean

from bdl_assets import BayesianClassifier, BayesianRegressor
from benchmarks import suite_tables
from benchmarks.suite_tables import Split, with_strings
from benchmarks.tables import Target, print_table, print_targets
from benchmarks.timing import in_turns, pin_to_one_core

SINGLE_ROWS, BATCH_ROWS = 60, 30_000


def parser_of(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", type=Path)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the fits, as NAME.pkl")
    return parser


def fits(file: Path, cache: Path | None) -> Iterator[tuple]:
    """Each table's name, our model, the split, and CatBoost's model."""
    warnings.simplefilter("ignore")
    for task in ("regression", "classification"):
        for name, entry in suite_tables.read_suite(file, task).items():
            kept = cache and cache / f"{name}.pkl"
            if kept and kept.exists():
                model, data, rival = pickle.loads(kept.read_bytes())
            else:
                model, data, rival = _fitted(task, suite_tables.load_split(entry, 0))
                if kept:
                    kept.write_bytes(pickle.dumps((model, data, rival)))
            yield name, model, Split(*data), rival


def _fitted(task: str, data: Split) -> tuple:
    ours = BayesianRegressor if task == "regression" else BayesianClassifier
    theirs = CatBoostRegressor if task == "regression" else CatBoostClassifier
    text = [name for name in data.x if not is_numeric_dtype(data.x[name])]
    rival = theirs(cat_features=text, verbose=False, allow_writing_files=False)
    return ours().fit(data.x, data.y), tuple(data), rival.fit(with_strings(data.x), data.y)


def milliseconds(model, rival, x: pd.DataFrame, calls: list) -> list[float]:
    """Our mean time and CatBoost's for these lists of rows, and the ratio."""
    sides = {
        "ours": (model.predict, x),
        "theirs": (partial(rival.predict, thread_count=1), with_strings(x)),
    }
    turns = {
        side: partial(_each, predict, [frame.iloc[rows] for rows in calls])
        for side, (predict, frame) in sides.items()
    }
    seconds, _ = in_turns(turns, 3, 10, time.process_time)
    ours, theirs = (1e3 * each / len(calls) for each in seconds.values())
    return [ours, theirs, ours / theirs]


def _each(predict, frames: list[pd.DataFrame]) -> None:
    for frame in frames:
        predict(frame)


def main() -> int:
    options, rows = parser_of(__doc__).parse_args(), []
    fitted = list(fits(options.file, options.cache))
    pin_to_one_core()
    for name, model, data, rival in fitted:
        timed, count = partial(milliseconds, model, rival, data.x_test), len(data.x_test)
        single = timed([[row % count] for row in range(SINGLE_ROWS)])
        rows.append([name, *single, *timed([np.arange(BATCH_ROWS) % count])])
    columns = ["CatBoost's", "ratio"]
    print_table("Milliseconds", ["", "one row", *columns, "30,000 rows", *columns], rows)
    one, many = (gmean([row[at] for row in rows]) for at in (3, 6))
    return print_targets(
        [
            Target("geometric mean of the ratios for one row", one, 5, at_most=True),
            Target("the same for 30,000 rows", many, 10, at_most=True),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
