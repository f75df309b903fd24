"""What bfloat16 products could gain on this core: a bare tile, and JAX on wide networks."""

import sys
from functools import partial

from numba.core.registry import cpu_target

from bdl_assets.nets.architecture import Network
from benchmarks import peak
from benchmarks.contenders import available, prepare, work_for
from benchmarks.tables import Target, print_table, print_targets
from benchmarks.timing import in_turns, pin_to_one_core

SHAPES = (Network(140, 4), Network(300, 4), Network(1000, 3))


def main() -> int:
    pin_to_one_core()
    if "+avx512bf16" not in cpu_target.target_context.codegen().magic_tuple()[2].split(","):
        sys.exit("This processor has no avx512_bf16.")
    tiles = {"float32": peak.multiply_add, "bfloat16": peak.bfloat16_kernel()}
    seconds, _ = in_turns({name: partial(tile, 0.5) for name, tile in tiles.items()}, 10, 10)
    # An instruction of bfloat16 adds two products in each lane.
    rates = peak.FLOPS / seconds["float32"] / 1e9, 2 * peak.FLOPS / seconds["bfloat16"] / 1e9
    print_table("A bare tile, GFLOP/s", list(tiles), [rates])
    if "jax-each" in available("cpu"):
        from benchmarks.peers import jax_scan

        rows = []
        for network in SHAPES:
            work = work_for("jax-each", network, "cpu")
            calls = {name: prepare(name, work, "cpu") for name in ("fused", "jax-each")}
            calls["bfloat16"] = jax_scan.prepare(work, "cpu", vmap=False, products="bfloat16")
            seconds, trained = in_turns(calls, 3, 10)
            micros = [1e6 * each / work.networks / work.steps for each in seconds.values()]
            losses = [work.loss(trained[name]) for name in ("jax-each", "bfloat16")]
            rows.append([f"{network.width} × {network.depth}", *micros, *losses])
        header = ["", "fused", "JAX", "JAX, bfloat16", "its error in float32", "in bfloat16"]
        print_table("µs per network step", header, rows)
    return print_targets([Target("bfloat16 over float32, a bare tile", rates[1] / rates[0], 1.4)])


if __name__ == "__main__":
    sys.exit(main())
