"""The same training in our engines and in their peers, as Markdown tables.

Exits with 1 if a target is not met. To time the fused engine and the peak with AVX2 alone:

  NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+fma \\
    python -m benchmarks.engines --contenders fused-long fused-dense
"""

import argparse
import math
import os
import platform
import re
import sys
import time
from importlib.metadata import version
from itertools import product
from pathlib import Path

from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.choice import check_choice
from bdl_assets.nets.fused.target import FAST_BFLOAT16
from bdl_assets.nets.fused.trainer import MIN_BFLOAT16_INPUTS
from benchmarks import peak
from benchmarks.contenders import CONTENDERS, available
from benchmarks.results import (
    Results,
    cpu_targets,
    gpu_targets,
    lead_over_jax,
    print_results,
    table_targets,
)
from benchmarks.tables import Target, print_table, print_targets
from benchmarks.timing import measure, pin_to_one_core, thread_gain
from benchmarks.work import BATCH, DROPOUT, SHORT_STEPS, STUDY_STEPS, Work

SHAPES = [*product((6, 30, 70, 140), (1, 4, 15)), (10, 8), (100, 8), (300, 4), (1000, 3)]
# Network, batch and bins. First the shapes of four recipes of `bdl fit`, on dense inputs.
TABLE_SHAPES = [
    (Network(64, 1, inputs=20), 64, 0),
    (Network(32, 3, inputs=20, activation="silu"), 256, 0),
    (Network(48, 2, inputs=100, activation="silu"), 64, 0),
    (Network(64, 2, inputs=400, activation="silu"), 256, 0),
]
BINNED_SHAPES = [  # the last two again, on ten numbers and their ramps
    (Network(48, 2, inputs=100, activation="silu"), 64, 9),
    (Network(64, 2, inputs=400, activation="silu"), 256, 39),
]
OTHER_SHAPES = [*TABLE_SHAPES, *BINNED_SHAPES, (Network(30, 4), 8, 0), (Network(100, 4), 8, 0)]
OTHER_ROUNDS, OTHER_PATIENCE = 9, 4.0
THREADED = Work(Network(10, 4), 54, STUDY_STEPS), Work(Network(100, 4), 6, STUDY_STEPS)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.engines", None, __doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    shapes = [Network(*shape) for shape in sorted(SHAPES)]
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--shapes", nargs="+", type=_shape, default=shapes, metavar="WIDTHxDEPTH")
    parser.add_argument("--contenders", nargs="+", metavar="NAME", help=" ".join(CONTENDERS))
    parser.add_argument("--no-threads", action="store_true", help="do not time two threads")
    parser.add_argument("--tables", action="store_true", help="time only the shapes of tables")
    options = parser.parse_args()
    if options.tables and options.device != "cpu":
        parser.error("--tables runs only on the CPU")
    networks = [] if options.tables else options.shapes
    try:
        return run(options.device, networks, options.contenders, not options.no_threads)
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")


def run(device: str, networks: list[Network], chosen: list[str] | None, threads: bool) -> int:
    """Without networks, it times only `OTHER_SHAPES`."""
    check_choice("torch", device)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX would take the GPU from torch
    cores = pin_to_one_core() if device == "cpu" else []
    names = available(device)
    for name in set(chosen or ()) - set(names):
        raise InputError(f"{name!r} cannot run here on {device}. Choose from {', '.join(names)}.")
    names = [name for name in names if chosen is None or name in chosen]
    _print_setting(device, names)
    if not networks:
        return print_targets(_time_other_shapes(names))
    shapes = {}
    for network in networks:
        start = time.perf_counter()
        shapes[network] = measure(network, names, device)
        took = time.perf_counter() - start
        print(f"{network.width}x{network.depth} took {took:.0f} s", file=sys.stderr)
    results = Results(shapes, names)
    print_results(results, device)
    if device == "cuda":
        return print_targets(gpu_targets(results))
    targets = cpu_targets(results)
    if len(networks) == len(SHAPES):
        targets += _time_other_shapes(names)
    for work in THREADED:
        gain = thread_gain(work, cores) if threads and len(cores) > 1 else math.nan
        what = f"{work.networks} networks of {work.network.width} × {work.network.depth}"
        targets.append(Target(f"two threads over one, {what}", gain, 1.8))
    return print_targets(targets)


def _time_other_shapes(names: list[str]) -> list[Target]:
    rows: list[list[str | float]] = []
    times = []
    for network, batch, bins in OTHER_SHAPES:
        measured = measure(network, names, "cpu", batch, bins, OTHER_ROUNDS, OTHER_PATIENCE)
        times.append(micros := {name: each.micros for name, each in measured.timings.items()})
        shape = f"{network.width} × {network.depth}, {network.activation}", network.inputs
        rows.append([*shape, bins, batch, *micros.values(), lead_over_jax(micros)])
    header = ["", "inputs", "ramps a number", "batch", *names, "JAX / fused-long"]
    print_table("Tables and small batches, µs per network step", header, rows)
    return table_targets(times[: len(TABLE_SHAPES)])


def _shape(text: str) -> Network:
    match = re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a width and depth such as 30x8")
    return Network(int(match[1]), int(match[2]))


def _print_setting(device: str, names: list[str]) -> None:
    if device == "cuda":
        import torch

        hardware = torch.cuda.get_device_name()
    else:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        hardware = f"One core of {model[1] if model else platform.machine()}"
        hardware += f" (Numba uses vectors of {peak.LANES} floats)"
    packages = ["numba", "torch"] + ["jax"] * any(name.startswith("jax") for name in names)
    print(f"{hardware}; {', '.join(f'{name} {version(name)}' for name in packages)}.")
    print(f"float32, batch {BATCH}, Adam, dropout {DROPOUT}, {SHORT_STEPS} steps unless stated.")
    if device == "cpu" and FAST_BFLOAT16:
        print(f"From {MIN_BFLOAT16_INPUTS} inputs on, fused weight gradients use bfloat16.")
    print("Times are the least of several turns, after compilation.\n")
    for name in names:
        print(f"- `{name}`: {CONTENDERS[name]}")


if __name__ == "__main__":
    sys.exit(main())
