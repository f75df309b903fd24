"""Every shape of coarse.toml on one core: the fused engine against a plain torch loop."""

import sys
import tomllib
from itertools import product
from pathlib import Path

from bdl_assets.nets.architecture import Network
from benchmarks.tables import Target, print_table, print_targets
from benchmarks.timing import measure, pin_to_one_core

NAMES = "fused-long", "loop"


def main() -> int:
    pin_to_one_core()
    grid, rows = tomllib.loads(Path(__file__).with_name("coarse.toml").read_text())["grid"], []
    for width, depth in product(grid["widths"], grid["depths"]):
        timings = measure(Network(width, depth), NAMES, "cpu", rounds=2).timings
        fused, loop = (timings[name].micros for name in NAMES)
        rows.append((f"{width} × {depth}", fused, loop, loop / fused))
    print_table("µs per network step", ["width × depth", *NAMES, "ratio"], rows)
    ratio = sum(row[2] for row in rows) / sum(row[1] for row in rows)
    return print_targets([Target("fused-long over the torch loop, coarse grid", ratio, 30)])


if __name__ == "__main__":
    sys.exit(main())
