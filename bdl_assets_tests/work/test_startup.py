"""Start-up is no part of a fit's seconds. Each test sets the clock itself, so none is timed."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

from bdl_assets.inference import METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.models.fit.training import train_recipe
from bdl_assets.nets import startup
from bdl_assets.nets.choice import choose_engine
from bdl_assets.nets.fused import compiler
from bdl_assets.nets.stacked import engine as torch_engine
from bdl_assets.work.fitting import FitTask, fit_batch
from bdl_assets_tests.brief import BRIEF
from bdl_assets_tests.models.test_recipes import line_job
from bdl_assets_tests.studies import small_study

TRAINING = Training(steps=5)
NETWORK = TRAINING.network(4, 1, inputs=1)
DATASET = small_study().data[0].draw(0, 0)
STARTUP, TRAIN = 1000, 7  # seconds


@pytest.fixture
def clock(monkeypatch):
    """A process that has prepared nothing, in which time passes only when a test says so."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(startup, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(startup, "_prepared", {})
    monkeypatch.setattr(startup, "_startup", startup._StartupTime())
    return clock


@pytest.fixture(params=["fused", "torch"])
def engine(request, clock, monkeypatch):
    def slow_down(owner, name, seconds):
        original = getattr(owner, name)

        def slow(*arguments):
            clock.now += seconds
            return original(*arguments)

        monkeypatch.setattr(owner, name, slow)

    engine = choose_engine(request.param, "cpu")
    slow_down(compiler, "_compile", STARTUP)
    slow_down(torch_engine, "warm_up", STARTUP)
    slow_down(type(engine), "train", TRAIN)
    return engine


@pytest.mark.parametrize("method", METHODS)
def test_a_first_fit_counts_its_training_and_no_startup(clock, engine, method):
    config, keys = METHODS[method].Config(**BRIEF[method]), np.array([1], np.uint64)
    task = FitTask(method, NETWORK, TRAINING.likelihood(), TRAINING, config, [DATASET], keys)
    assert fit_batch(task, engine).seconds == TRAIN
    assert clock.now > STARTUP


def test_a_first_fold_counts_its_training_and_no_startup(clock, engine):
    fitted = train_recipe(line_job(0.01, 1), engine)
    assert fitted.seconds == clock.now % STARTUP > 0
    assert clock.now > STARTUP


@pytest.mark.parametrize("key", ["being compiled", "ready"])
def test_waiting_for_another_threads_startup_is_not_counted(clock, monkeypatch, key):
    compiling, waiting = threading.Event(), threading.Event()

    def compile_slowly():
        compiling.set()
        waiting.wait(10)
        clock.now += STARTUP
        return "kernel"

    def read_and_tell():
        now = clock.now
        waiting.set()
        return now

    startup.once("ready", lambda: "kernel")
    other = threading.Thread(target=startup.once, args=("being compiled", compile_slowly))
    other.start()
    compiling.wait(10)
    monkeypatch.setattr(startup.time, "perf_counter", read_and_tell)
    assert startup.once(key, lambda: "compiled twice") == "kernel"
    assert (clock.now, startup.working_clock()) == (STARTUP, 0)
    other.join()


def test_a_failed_startup_is_tried_again(clock):
    with pytest.raises(ZeroDivisionError):
        startup.once("kernel", lambda: 1 / 0)
    assert startup.once("kernel", lambda: 1) == 1
