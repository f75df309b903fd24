"""Querying the paper study's landscape, after `bdl run paper`. Exits with 1 on a missed target."""

import argparse
import sys
import time

import bdl_assets
from benchmarks.tables import Target, print_table, print_targets

PAPER = "FROM landscape WHERE study = 'paper'"
QUERIES = {
    "one heat map": f"{PAPER} AND dataset = 'poly03-gaussian-20db' AND metric = 'l1'"
    " AND split = 'test' AND ensemble_size = 40",
    "the best cell of every dataset, metric and split": "SELECT dataset, metric, split,"
    f" arg_min((width, depth, ensemble_size), mean) {PAPER} GROUP BY ALL",
    "one metric and split, whole": f"{PAPER} AND metric = 'l1' AND split = 'test'",
    "every row and column": PAPER,
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.landscape", description=__doc__)
    parser.add_argument("--warehouse", metavar="DIR")
    warehouse, rows = parser.parse_args().warehouse, []
    connect = bdl_assets.connect
    for name, query in QUERIES.items():
        start = time.perf_counter()
        with connect(warehouse) as connection:
            count = connection.sql(query).to_arrow_table().num_rows
        rows.append((name, count, time.perf_counter() - start))
        if not count:
            sys.exit("The warehouse has no paper study. `bdl run paper` makes it.")
    print_table("From opening the file to an Arrow table", ["", "rows", "seconds"], rows)
    return print_targets([Target(f"seconds: {name}", s, 1, at_most=True) for name, _, s in rows])


if __name__ == "__main__":
    sys.exit(main())
