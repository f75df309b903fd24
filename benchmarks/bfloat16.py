"""What bfloat16 gains on this core: in a bare tile, and in whole steps of training."""

import sys
import time
from dataclasses import replace
from functools import partial

from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.fused.target import FAST_BFLOAT16, FEATURES
from benchmarks import peak
from benchmarks.contenders import on_engine, work_for
from benchmarks.engines import BINNED_SHAPES, TABLE_SHAPES
from benchmarks.tables import print_table
from benchmarks.timing import ROUNDS, in_turns, pin_to_one_core

SHAPES = [*TABLE_SHAPES, *BINNED_SHAPES]
_timed = partial(in_turns, rounds=ROUNDS, patience=3, clock=time.process_time)


def main() -> None:
    pin_to_one_core()
    if "+avx512bf16" not in FEATURES.split(","):
        sys.exit("This processor has no avx512_bf16.")
    tiles = {"float32": peak.multiply_add, "bfloat16": peak.bfloat16_kernel()}
    seconds, _ = _timed({name: partial(tile, 0.5) for name, tile in tiles.items()})
    # An instruction of bfloat16 adds two products in each lane.
    rates = peak.FLOPS / seconds["float32"] / 1e9, 2 * peak.FLOPS / seconds["bfloat16"] / 1e9
    print_table("A bare tile, GFLOP/s", list(tiles), [rates])
    if not FAST_BFLOAT16:
        sys.exit("The engine does not use bfloat16 on this processor, so no step is timed.")
    header = ["", "inputs", "ramps a number", *tiles, "gain", "final error", "in bfloat16"]
    print_table("µs per network step", header, [_compare(*shape) for shape in SHAPES])


def _compare(network: Network, batch: int, bins: int) -> list[str | float]:
    work = replace(work_for("fused-long", network, "cpu"), batch=batch, bins=bins)
    engines = {"float32": FusedEngine(bfloat16=False), "bfloat16": FusedEngine()}
    seconds, trained = _timed({name: on_engine(each, work) for name, each in engines.items()})
    micros = [1e6 * each / work.networks / work.steps for each in seconds.values()]
    shape = f"{network.width} × {network.depth}, {network.activation}", network.inputs, bins
    return [*shape, *micros, micros[0] / micros[1], *map(work.loss, trained.values())]


if __name__ == "__main__":
    main()
