"""Exported models against the models themselves, and one row's time against CatBoost's.

FILE is a suite, as for benchmarks.suite. Each table's test rows are predicted as they are, and
again with gaps, new levels, other spellings and numbers beyond the range. The file is run by
--python, which needs only NumPy and ONNX Runtime. Exits with 1 on a missed target.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from bdl_assets import BayesianClassifier
from benchmarks import onnx_feed
from benchmarks.prediction import fits, parser_of
from benchmarks.suite_tables import Split, with_strings
from benchmarks.tables import Target, print_table, print_targets


def holds_numbers(column: pd.Series) -> bool:
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def plain(x: pd.DataFrame) -> pd.DataFrame:
    """With floats and strings alone."""
    return x.apply(lambda c: c.astype(float if holds_numbers(c) else "string")).fillna(
        {name: "" for name in x if not holds_numbers(x[name])}
    )


def disturbed(x: pd.DataFrame) -> pd.DataFrame:
    """Each row has about two unusual cells."""
    random, columns = np.random.default_rng(0), {}
    for name, cells in x.items():
        if holds_numbers(cells):
            span = cells.max() - cells.min()
            others = [np.nan, cells + span, cells - span / 2]
        else:
            others = ["", "never seen", " " + cells.str.upper()]
        for other in others:
            cells = cells.mask(random.random(len(x)) < 0.7 / x.shape[1], other)
        columns[name] = cells
    return pd.DataFrame(columns)


def measured(model, data: Split, rival, python: str) -> dict[str, float]:
    x = pd.concat([test := plain(data.x_test), disturbed(test)], ignore_index=True)
    if isinstance(model, BayesianClassifier):
        expected, unit = model.predict_proba(x), 1
    else:
        expected, unit = model.predict_table(x)[["mean", "lower", "upper"]], data.y.std()
    with tempfile.TemporaryDirectory() as folder:
        file, rows, out = (Path(folder, name) for name in ("m.onnx", "rows.npz", "out.npz"))
        model.to_onnx(file)
        np.savez(rows, **{name: np.array(cells.tolist()) for name, cells in x.items()})
        subprocess.run([python, "-I", onnx_feed.__file__, file, rows, out], check=True)
        outputs, size = dict(np.load(out)), file.stat().st_size
    frame, ours = with_strings(data.x_test), outputs["seconds"]
    single = [frame.iloc[[row]] for row in range(len(ours))]
    theirs = onnx_feed.seconds_each(lambda row: rival.predict(row, thread_count=1), single)
    return {
        "difference": np.abs(outputs["results"] - np.asarray(expected)).max() / unit,
        "median µs": 1e6 * np.median(ours),
        "mean µs": 1e6 * ours.mean(),
        "CatBoost's mean µs": 1e6 * theirs.mean(),
        "ratio": ours.mean() / theirs.mean(),
        "MB": size / 1e6,
    }


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    results = {
        name: measured(*fitted, options.python)
        for name, *fitted in fits(options.file, options.cache)
    }
    table = pd.DataFrame(results).T
    worst = table.max(skipna=False).fillna(np.inf)
    table["difference"] = table["difference"].map("{:.0e}".format)
    print_table("ONNX files", ["table", *table], table.itertuples())
    return print_targets(
        [
            Target("the greatest difference, in %", 100 * worst["difference"], 0.1, at_most=True),
            Target("one row's time ÷ CatBoost's, at worst", worst["ratio"], 2, at_most=True),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
