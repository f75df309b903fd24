"""Running batches on this machine's cores, and on its GPU where that is faster."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from bdl_assets.core.process_state import ONE_BLAS_THREAD
from bdl_assets.nets.choice import choose_engine, is_gpu, working_gpu
from bdl_assets.nets.cores import usable_cores
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.trial import Workload, seconds_for

Label = TypeVar("Label")
Task = TypeVar("Task")
Result = TypeVar("Result")

_WORTH_A_TRIAL = 1.0  # estimated seconds of all cores; less is done before a trial could end
_CLEAR_GAIN = 1.25  # a trial is rough, and the CPU gives the same bits in any batch
_TRIED_ON_A_CORE = 8  # networks


@dataclass(frozen=True)
class OnGpu(Generic[Task]):
    """A task for the GPU, among those of a runner whose own engine is on the CPU."""

    task: Task


@dataclass(frozen=True)
class Runner:
    """A batch per thread, so that scoring and initialisation run in parallel as training does."""

    engine_name: str = "auto"
    device: str = "auto"
    threads: int = field(default_factory=usable_cores)

    @cached_property
    def engine(self) -> Engine:
        return choose_engine(self.engine_name, self.device)

    @property
    def on_gpu(self) -> bool:
        """Whether every task goes there."""
        return is_gpu(self.engine.device)

    def gains_by_gpu(self, work: Workload, seconds: float) -> bool:
        """Whether the device is `auto` and a trial shows it. `seconds` are those of one core."""
        if self.device != "auto" or self.engine_name == "fused":
            return False
        return seconds > _WORTH_A_TRIAL * self.threads and _gpu_is_faster(self, work)

    @property
    def workers(self) -> int:
        """Batches that run at once. Torch spreads one batch over its device by itself."""
        return self.threads if self.engine.name == "fused" else 1

    def map(
        self, work: Callable[[Task, Engine], Result], tasks: Iterable[tuple[Label, Task]]
    ) -> Iterator[tuple[Label, Result]]:
        """Results as they finish. Tasks are taken lazily, which bounds the memory in use."""
        finished: SimpleQueue[Any] = SimpleQueue()

        def run(label: Label, task: Task) -> tuple[Label, Result]:
            if isinstance(task, OnGpu):
                return label, work(task.task, working_gpu() or self.engine)
            return label, work(task, self.engine)

        def collect() -> tuple[Label, Result]:
            outcome = finished.get()
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome

        # This pool's threads are daemons: Ctrl-C need not wait for a long batch.
        # Each thread has one core, so NumPy must not start threads of its own.
        blas = ONE_BLAS_THREAD if self.engine.name == "fused" else nullcontext()
        with blas, ThreadPool(self.workers) as pool:
            running = 0
            for task in tasks:
                # A batch for the GPU is large, and its time must not include waiting for another.
                limit = 1 if isinstance(task[1], OnGpu) else 2 * self.workers
                pool.apply_async(run, task, callback=finished.put, error_callback=finished.put)
                running += 1
                while running >= limit:
                    yield collect()
                    running -= 1
            for _ in range(running):
                yield collect()


def run_call(call: tuple[Callable[[Any, Engine], Any], Any], engine: Engine) -> Any:
    """The work for `Runner.map` whose tasks are of several kinds, each with its own function."""
    work, task = call
    return work(task, engine)


@cache
def _gpu_is_faster(runner: Runner, work: Workload) -> bool:
    if (gpu := working_gpu()) is None:
        return False
    few = replace(work, networks=min(work.networks, _TRIED_ON_A_CORE))
    on_cores = (
        seconds_for(few, runner.engine) / few.networks * max(work.networks / runner.workers, 1)
    )
    try:
        return _CLEAR_GAIN * seconds_for(work, gpu) < on_cores
    except RuntimeError as error:  # as torch reports a lack of memory, or a failed capture
        cause = str(error).strip().partition("\n")[0]
        logging.getLogger(__name__).warning(
            f"A trial on the GPU failed ({cause}), so the CPU is used."
        )
        return False
