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
from benchmarks import peak
from benchmarks.contenders import CONTENDERS, PEERS, available
from benchmarks.results import Results, cpu_targets, gpu_targets, print_results
from benchmarks.tables import Target, print_table, print_targets
from benchmarks.timing import ROUNDS, measure, pin_to_one_core, thread_gain
from benchmarks.work import BATCH, DROPOUT, SHORT_STEPS, STUDY_STEPS, Work

SHAPES = [*product((6, 30, 70, 140), (1, 4, 15)), (10, 8), (100, 8), (300, 4), (1000, 3)]
# The shapes of some recipes of `bdl fit`, with their batches, and then a small batch.
OTHER_SHAPES = [
    (Network(64, 1, inputs=20), 64),
    (Network(32, 3, inputs=20, activation="silu"), 256),
    (Network(48, 2, inputs=100, activation="silu"), 64),
    (Network(64, 2, inputs=400, activation="silu"), 256),
    (Network(30, 4), 8),
    (Network(100, 4), 8),
]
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
    options = parser.parse_args()
    try:
        return run(options.device, options.shapes, options.contenders, not options.no_threads)
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")


def run(device: str, networks: list[Network], chosen: list[str] | None, threads: bool) -> int:
    check_choice("torch", device)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX would take the GPU from torch
    cores = pin_to_one_core() if device == "cpu" else []
    names = available(device)
    for name in set(chosen or ()) - set(names):
        raise InputError(f"{name!r} cannot run here on {device}. Choose from {', '.join(names)}.")
    names = [name for name in names if chosen is None or name in chosen]
    _print_setting(device, names)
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
        _print_other_shapes(names)
    for work in THREADED:
        gain = thread_gain(work, cores) if threads and len(cores) > 1 else math.nan
        what = f"{work.networks} networks of {work.network.width} × {work.network.depth}"
        targets.append(Target(f"two threads over one, {what}", gain, 1.8))
    return print_targets(targets)


def _print_other_shapes(names: list[str]) -> None:
    rows = []
    for network, batch in OTHER_SHAPES:
        micros = {n: t.micros for n, t in measure(network, names, "cpu", batch).timings.items()}
        fastest = min((micros[name] for name in PEERS if name in micros), default=math.nan)
        shape = f"{network.width} × {network.depth}, {network.activation}", network.inputs, batch
        rows.append([*shape, *micros.values(), fastest / micros.get("fused-long", math.nan)])
    header = ["", "inputs", "batch", *names, "fastest peer / fused-long"]
    print_table("Tables and small batches, µs per network step", header, rows)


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
    print(f"Times are the least of up to {ROUNDS} turns, after compilation.\n")
    for name in names:
        print(f"- `{name}`: {CONTENDERS[name]}")


if __name__ == "__main__":
    sys.exit(main())
