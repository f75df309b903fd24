from functools import partial
from itertools import cycle
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy import stats
from torch.fx.experimental.proxy_tensor import make_fx

from bdl_assets.core.identity import Streams
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.engine import Recipe
from bdl_assets.nets.normals import weight_normals
from bdl_assets.nets.randomness import batch_rows, kept_units
from bdl_assets.nets.stacked import TorchEngine, training
from bdl_assets.nets.stacked.device import from_host, in_stacks, on_device, run_and_record
from bdl_assets.nets.stacked.schedule import STEPS_PER_REFILL, Schedule, drawn_normals
from bdl_assets.nets.stacked.stack import Stack
from bdl_assets_tests.nets.cases import CASES, CHECKS, WIDE
from bdl_assets_tests.nets.reference import normals_of


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def engine(request):
    return TorchEngine(request.param)


def memory_for(networks, monkeypatch):
    """Larger stacks run out of memory. Returns the sizes that were tried."""
    sizes, of = [], Stack.of

    def limited(network, weights):
        sizes.append(len(weights))
        if len(weights) > networks:
            raise torch.OutOfMemoryError("injected")
        return of(network, weights)

    monkeypatch.setattr(Stack, "of", limited)
    return sizes


@pytest.mark.parametrize(("rows", "batch"), [(1, 1), (150, 64), (256, 256), (700, 3)])
def test_batches_and_masks_are_those_of_the_keys(engine, rows, batch):
    keys, recipe = [5, 2**64 - 3], Recipe(200, batch, 0.1, dropout=0.6)
    halves = torch.tensor([[5, 0], [-3, -1]], dtype=torch.int32, device=engine.device)
    schedule = Schedule(Network(7, 3), halves, rows, recipe)
    for step in range(STEPS_PER_REFILL + 5):
        if step % STEPS_PER_REFILL == 0:
            schedule.refill(step)
        real = schedule.row_weights()[:, 0] > 0
        for i, key in enumerate(keys):
            assert_array_equal(schedule.rows()[i, real].cpu(), batch_rows(key, step, rows, batch))
            kept = kept_units(key, step, batch, 3, 7, recipe.dropout)
            assert_array_equal(schedule.masks()[:, i].cpu() > 0, kept)
        schedule.advance()


@pytest.mark.parametrize("name", ["many steps", "width 17", "classes"])
def test_replaying_the_first_step_s_operations_trains_alike(name, monkeypatch):
    """As a CUDA graph does. Tracing refuses to read a tensor's value, and freezes Python state."""
    expected = CASES[name].train(TorchEngine())
    monkeypatch.setattr(training, "run_and_record", lambda step, device: make_fx(step)())
    assert_array_equal(CASES[name].train(TorchEngine()), expected)


@pytest.mark.parametrize("check", CHECKS)
def test_out_of_memory_the_stack_is_halved(engine, check, monkeypatch):
    sizes = memory_for(1, monkeypatch)
    check(engine, CASES["width 7"])
    assert sizes == [3, 1, 1, 1]


def test_an_allocation_that_really_fails_shrinks_the_stack(engine):
    done = []

    def work(part):
        torch.empty(2**58 if part.stop - part.start > 2 else 1, device=engine.device)
        done.append((part.start, part.stop))

    in_stacks(work, 5, 1, torch.device(engine.device))
    assert done == [(0, 2), (2, 4), (4, 5)]


def test_another_error_is_not_tried_again():
    tried = []

    def work(part):
        tried.append(part)
        torch.ones(2) @ torch.ones(3)

    with pytest.raises(RuntimeError):
        in_stacks(work, 4, 1, torch.device("cpu"))
    assert tried == [slice(0, 4)]


def test_one_network_that_does_not_fit_is_an_error(engine, monkeypatch):
    sizes = memory_for(0, monkeypatch)
    with pytest.raises(torch.OutOfMemoryError):
        WIDE.train(engine)
    assert sizes == [5, 2, 1]


@pytest.mark.parametrize("check", CHECKS)
def test_with_little_memory_networks_and_rows_pass_in_parts(engine, check, monkeypatch):
    monkeypatch.setattr("bdl_assets.nets.stacked.device.usable_bytes", lambda device: 1)
    monkeypatch.setattr("bdl_assets.nets.stacked.engine.ACTIVATIONS_AT_ONCE", 1000)
    sizes = memory_for(3, monkeypatch)
    check(engine, CASES["width 7"])
    assert sizes == [1, 1, 1]


def test_the_caller_s_torch_settings_neither_matter_nor_change(engine, request):
    expected, random = WIDE.train(engine), torch.get_rng_state()
    for backend, precision in ((torch.backends.cuda, "tf32"), (torch.backends.mkldnn, "bf16")):
        matmul = backend.matmul  # monkeypatch takes these settings for absent, and deletes them
        request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
        matmul.fp32_precision = precision
    with torch.autocast(engine.device), torch.inference_mode():
        assert_array_equal(WIDE.train(engine), expected)
        assert torch.is_autocast_enabled(engine.device)
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    assert torch.backends.mkldnn.matmul.fp32_precision == "bf16"
    assert np.array_equal(torch.get_rng_state(), random)


def keys_of(fits, steps):
    return np.stack([*weight_normals(Streams("test", fits), "cuda", steps, 2, 999)])


def test_the_normals_of_a_device_are_standard_and_independent(engine):
    keys = keys_of([1], 300).reshape(-1, 1)
    drawn = drawn_normals(from_host(keys).to(engine.device), 1000).cpu().numpy()
    np.testing.assert_allclose(drawn, normals_of(keys, 1000), atol=1e-4)
    assert stats.kstest(drawn.ravel(), "norm").pvalue > 0.01
    for rows in (drawn, drawn.T, drawn**2, drawn.T**2):  # among steps, and among weights
        scores = np.corrcoef(rows)[np.triu_indices(len(rows), 1)] * rows.shape[1] ** 0.5
        assert scores.std() == pytest.approx(1, abs=0.01) and np.abs(scores).max() < 7


def test_a_fit_s_normals_do_not_depend_on_the_other_fits():
    assert_array_equal(keys_of([1, 2], 3)[:, 1:], keys_of([2], 3))


def test_no_two_living_graphs_share_a_stream(monkeypatch):
    """With a mock of CUDA, whose pool has two streams."""
    pool, used = [MagicMock(), MagicMock()], []

    class Graph:
        def replay(self):
            pass

    monkeypatch.setattr(torch.cuda, "Stream", partial(next, cycle(pool)))
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", lambda _, stream, **__: used.append(stream) or stream)
    for name in ("stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    record = partial(run_and_record, step := MagicMock(), torch.device("cuda"))
    living = [record(), record()]
    assert record() is step  # with no stream to spare, it is not captured
    living.pop()
    living.append(record())
    assert used == [pool[0], pool[1], pool[1]]


@pytest.mark.gpu
def test_a_graph_replays_after_another_is_destroyed():
    with on_device(device := torch.device("cuda")):
        x, out = torch.ones(32768, 640, device=device), torch.empty(640, 640, device=device)
        record = partial(run_and_record, lambda: torch.mm(x.T, x, out=out), device)
        replay = record()
        record()
        torch.cuda.empty_cache()
        out.zero_()
        replay()
        assert (out == len(x)).all()
