"""Running batches on this machine's cores."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from bdl_assets.nets.choice import choose_engine
from bdl_assets.nets.cores import usable_cores
from bdl_assets.nets.engine import Engine

Label = TypeVar("Label")
Task = TypeVar("Task")
Result = TypeVar("Result")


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
        return self.engine.device == "cuda"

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
            return label, work(task, self.engine)

        def collect() -> tuple[Label, Result]:
            outcome = finished.get()
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome

        # This pool's threads are daemons: Ctrl-C need not wait for a long batch.
        # Each thread has one core, so NumPy must not start threads of its own.
        blas = threadpool_limits(1 if self.engine.name == "fused" else None, "blas")
        with blas, ThreadPool(self.workers) as pool:
            running = 0
            for task in tasks:
                pool.apply_async(run, task, callback=finished.put, error_callback=finished.put)
                running += 1
                if running == 2 * self.workers:
                    yield collect()
                    running -= 1
            for _ in range(running):
                yield collect()
