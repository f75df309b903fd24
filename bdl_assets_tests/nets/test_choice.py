"""Cards are simulated here: the torch engine computes on the CPU, whatever device it is given."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from bdl_assets.core.errors import InputError
from bdl_assets.nets import choice, trial
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.fused import FusedEngine
from bdl_assets.nets.stacked import TorchEngine, trust
from bdl_assets.work import runner
from bdl_assets.work.runner import OnGpu, Runner

WORK = trial.Workload(call="train", network=Network(5, 2), networks=16, rows=20, steps=16)


@pytest.fixture
def cards(monkeypatch):
    """Installs so many cards, on which `fault` is applied to what is trained."""
    train, caches = TorchEngine.train, (trust.fault_of, choice.working_gpu, runner._gpu_is_faster)

    def install(count, fault=lambda weights: weights):
        def simulated(engine, *work):
            trained = train(TorchEngine(), *work)
            return trained if engine.device == "cpu" else fault(trained)

        monkeypatch.setattr(choice, "gpu_count", lambda: count)
        monkeypatch.setattr(TorchEngine, "train", simulated)
        for cache in caches:
            cache.cache_clear()

    yield install
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize(
    ("engine", "device", "expected"),
    [
        ("auto", "auto", FusedEngine()),
        ("auto", "cpu", FusedEngine()),
        ("auto", "cuda", TorchEngine("cuda")),
        ("auto", "cuda:1", TorchEngine("cuda:1")),
        ("torch", "auto", TorchEngine("cpu")),
        ("torch", "cpu", TorchEngine("cpu")),
    ],
)
def test_only_a_named_card_takes_all_the_work(engine, device, expected, cards):
    cards(2)
    assert choice.choose_engine(engine, device) == expected


@pytest.mark.parametrize(
    ("engine", "device", "count", "message"),
    [
        ("auto", "cuda", 0, "finds no GPU"),
        ("torch", "cuda:0", 0, "finds no GPU"),
        ("auto", "cuda:2", 2, "the last card is cuda:1"),
        ("fused", "cuda:0", 1, "only on the CPU"),
        ("jax", "cpu", 1, "not an engine"),
        *[("auto", name, 1, "not a device") for name in ("tpu", "cuda:", "cuda:-1", "cuda:01")],
    ],
)
def test_an_impossible_choice_is_refused(engine, device, count, message, cards):
    cards(count)
    with pytest.raises(InputError, match=message):
        choice.check_choice(engine, device)


def too_old(weights):
    raise torch.AcceleratorError("CUDA error: no kernel image is available\nCUDA kernel errors…")


def silent(weights):
    raise AssertionError


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        (too_old, r"failed \(CUDA error: no kernel image is available\)"),
        (silent, r"failed \(AssertionError\)"),
        (lambda weights: weights * 1.01, "differs"),
        (lambda weights: weights * np.nan, "differs"),
    ],
)
def test_a_faulty_card_is_refused_or_passed_over_with_the_reason(fault, why, cards, caplog):
    cards(1, fault)
    with pytest.raises(InputError, match=why):
        choice.check_choice("auto", "cuda")
    assert not any(Runner().gains_by_gpu(WORK, seconds=1e6) for _ in range(2))
    assert caplog.text.count("The GPU is not used, because") == 1


@pytest.mark.parametrize(
    ("settings", "estimate", "on_gpu", "expected"),
    [
        ({}, 100, 3.0, True),
        ({}, 100, 3.5, False),  # four cores take 4 s, and that is no clear gain
        ({}, 1, 0.0, False),
        ({"device": "cpu"}, 100, 0.0, False),
        ({"engine_name": "fused"}, 100, 0.0, False),
    ],
)
def test_auto_takes_the_gpu_only_where_it_beats_all_cores(
    settings, estimate, on_gpu, expected, cards, monkeypatch
):
    def seconds_for(work, engine):
        return work.networks * 1.0 if engine.device == "cpu" else on_gpu

    cards(1)
    monkeypatch.setattr(runner, "seconds_for", seconds_for)
    assert Runner(threads=4, **settings).gains_by_gpu(WORK, estimate) is expected


def test_a_trial_that_fails_on_the_card_leaves_the_work_on_the_cpu(cards, monkeypatch, caplog):
    def seconds_for(work, engine):
        if engine.device != "cpu":
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return 1e6

    cards(1)
    monkeypatch.setattr(runner, "seconds_for", seconds_for)
    assert not Runner().gains_by_gpu(WORK, 1e6)
    assert "A trial on the GPU failed (CUDA out of memory.)" in caplog.text


def test_each_task_runs_where_it_was_sent(cards):
    cards(1)
    tasks = enumerate(["a", OnGpu("b"), "c", OnGpu("d")])
    done = dict(Runner(threads=2).map(lambda task, engine: task + engine.device, tasks))
    assert done == {0: "acpu", 1: "bcuda", 2: "ccpu", 3: "dcuda"}


@pytest.mark.parametrize("call", ["train", "loop", "sample", "marginalised"])
def test_a_trial_runs_each_kind_of_work(engine, call):
    assert 0 < trial.seconds_for(replace(WORK, call=call), engine) < np.inf


def test_a_trial_counts_the_cost_of_a_call_once(monkeypatch):
    clock = [0.0]

    def run(steps):
        clock[0] += 0.1 + 0.001 * steps

    monkeypatch.setattr(trial, "_steps_of", lambda work, engine: run)
    monkeypatch.setattr(trial, "perf_counter", lambda: clock[0])
    assert trial.seconds_for(replace(WORK, steps=10_000), None) == pytest.approx(10.1)


@pytest.mark.gpu
def test_this_card_passes_the_check():
    assert trust.fault_of("cuda") is None
