"""Timing side by side. A shared host's speed drifts, so the calls that are compared take turns."""

import math
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Network
from benchmarks import peak
from benchmarks.contenders import on_engine, prepare, work_for
from benchmarks.work import BATCH, Work, flops

ROUNDS = 5
PATIENCE = 0.8  # seconds; a call that has had this much sits out the later rounds


@dataclass(frozen=True)
class Timing:
    work: Work
    micros: float  # per network and step
    loss: float

    @property
    def gflops(self) -> float:
        return flops(self.work.network) / self.micros / 1e3


@dataclass(frozen=True)
class Shape:
    """All that was measured on one shape of network."""

    timings: dict[str, Timing]
    peak: float  # GFLOP/s of the core; NaN on a GPU


def pin_to_one_core() -> list[int]:
    """Returns the cores allowed before. Call it before torch or XLA start their threads."""
    if not hasattr(os, "sched_setaffinity"):
        raise InputError("The CPU benchmarks pin themselves to a core, which needs Linux.")
    cores = sorted(os.sched_getaffinity(0), reverse=True)  # the first core serves most interrupts
    os.sched_setaffinity(0, cores[:1])
    os.environ["JAX_PLATFORMS"] = "cpu"
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # as XLA and the fused engine do
    return cores


def measure(
    network: Network,
    names: Iterable[str],
    device: str,
    batch: int = BATCH,
    bins: int = 0,
    rounds: int = ROUNDS,
    patience: float = PATIENCE,
) -> Shape:
    """On the CPU it counts the process's own time, which other work on the core does not add to."""
    works = {
        name: replace(work_for(name, network, device), batch=batch, bins=bins) for name in names
    }
    calls: dict[str, Callable[[], Any]] = {}
    if device == "cpu":
        calls["peak"] = lambda: peak.multiply_add(0.5)
    calls |= {name: prepare(name, work, device) for name, work in works.items()}
    clock = time.process_time if device == "cpu" else time.perf_counter
    seconds, trained = in_turns(calls, rounds, patience, clock)
    timings = {
        name: Timing(w, 1e6 * seconds[name] / (w.networks * w.steps), w.loss(trained[name]))
        for name, w in works.items()
    }
    return Shape(timings, peak.FLOPS / seconds.get("peak", math.nan) / 1e9)


def thread_gain(work: Work, cores: list[int], rounds: int = ROUNDS) -> float:
    """The fused engine's speed with two threads on two cores, over that with one."""
    from bdl_assets.nets.fused import FusedEngine

    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores[:2])
    try:
        calls = {str(n): on_engine(FusedEngine(threads=n), work) for n in (1, 2)}
        seconds, _ = in_turns(calls, rounds, math.inf, time.perf_counter)
    finally:
        os.sched_setaffinity(0, before)
    return seconds["1"] / seconds["2"]


def in_turns(
    calls: dict[str, Callable[[], Any]], rounds: int, patience: float, clock: Callable[[], float]
) -> tuple[dict[str, float], dict[str, Any]]:
    """Each call's least time, and its result."""
    seconds, results = {name: list[float]() for name in calls}, {}
    for _ in range(rounds):
        for name, call in calls.items():
            if sum(seconds[name]) < patience:
                start = clock()
                results[name] = call()
                seconds[name].append(clock() - start)
    return {name: min(times) for name, times in seconds.items()}, results
