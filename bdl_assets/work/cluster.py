"""Running batches on the workers of a Dask cluster. Results come back here to be stored."""

import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from bdl_assets.core.errors import InputError, RunError
from bdl_assets.nets.choice import check_choice, check_names, choose_engine, is_gpu
from bdl_assets.nets.engine import Engine
from bdl_assets.nets.trial import Workload
from bdl_assets.work.connection import connected
from bdl_assets.work.remote import code_id, run_batch
from bdl_assets.work.runner import Label, Result, Runner, Task

GPU = "GPU"  # the resource that a worker declares
_FIRST_WORKER_SECONDS = 10
_NO_WORKER_SECONDS = 120  # during a run, when a lost worker may still be replaced
_ANSWER_SECONDS = 120
_POLL_SECONDS, _PAUSE_SECONDS = 1.0, 0.02


@dataclass(frozen=True, kw_only=True)
class Cluster(Runner):
    """Dask gives a lost worker's batches to another, which gets the same results."""

    address: str

    @cached_property
    def engine(self) -> Engine:
        """A local engine, for work that is too small to send."""
        return choose_engine(self.engine_name, "cpu")

    @property
    def on_gpu(self) -> bool:
        return self._survey[0]

    @property
    def workers(self) -> int:
        return self._survey[1]

    def gains_by_gpu(self, work: Workload, seconds: float) -> bool:
        """A cluster's workers declare their GPUs, so this machine's has no part in it."""
        return False

    def map(
        self, work: Callable[[Task, Engine], Result], tasks: Iterable[tuple[Label, Task]]
    ) -> Iterator[tuple[Label, Result]]:
        waiting, gpu = iter(tasks), self.on_gpu
        running: dict[Any, Label] = {}
        device = (self.device if is_gpu(self.device) else "cuda") if gpu else "cpu"
        worker_settings = code_id(), self.engine_name, device
        with connected(self.address) as client:
            slots, last_polled, last_had_workers = self.workers, time.monotonic(), time.monotonic()
            while True:
                for label, task in islice(waiting, max(0, 2 * max(slots, 1) - len(running))):
                    if client.status != "running":
                        raise self._failure("was lost")
                    future = client.submit(
                        run_batch,
                        *worker_settings,
                        pickle.dumps((work, task)),
                        key=f"{work.__name__}-{uuid.uuid4().hex}",
                        resources={GPU: 1} if gpu else None,
                    )
                    running[future] = label
                if not running:
                    return
                time.sleep(_PAUSE_SECONDS)
                for future in [future for future in running if future.done()]:
                    if (result := self._fetch(future)) is not None:
                        yield running.pop(future), pickle.loads(result)
                if (now := time.monotonic()) > last_polled + _POLL_SECONDS:  # workers come and go
                    slots, last_polled = self._slots(client, gpu), now
                    last_had_workers = now if slots else last_had_workers
                if now > last_had_workers + _NO_WORKER_SECONDS and not slots:
                    raise self._failure(f"has had no worker for {_NO_WORKER_SECONDS} s")

    def _fetch(self, future: Any) -> bytes | None:
        from distributed import KilledWorker

        try:
            return future.result(_ANSWER_SECONDS)
        except TimeoutError:
            return None  # its worker died with it, and Dask computes it again
        except KilledWorker as error:
            raise self._failure("lost several workers to one batch, perhaps for memory") from error
        except CancelledError as error:
            raise self._failure("was lost") from error
        except (ImportError, RuntimeError) as error:
            # A scheduler that cannot load a task raises a plain RuntimeError; only its text tells.
            if not isinstance(error, ImportError) and "deserializ" not in str(error):
                raise
            raise InputError(
                f"The cluster at {self.address} cannot load a batch. Install bdl-assets where the"
                " scheduler and the workers run."
            ) from error

    @cached_property
    def _survey(self) -> tuple[bool, int]:
        """Whether the batches go to GPUs, and how many can run at once."""
        check_names(self.engine_name, self.device)
        with connected(self.address) as client:
            deadline = time.monotonic() + _FIRST_WORKER_SECONDS
            while not self._slots(client, is_gpu(self.device)):
                if time.monotonic() > deadline:
                    kind = ""
                    if is_gpu(self.device):
                        kind = f' that declares --resources "{GPU}=1"'
                    raise InputError(
                        f"The scheduler at {self.address} has no worker{kind}. Start one with"
                        " `dask worker`."
                    )
                time.sleep(0.2)
            gpu_allowed = self.device != "cpu" and self.engine_name != "fused"
            gpu = gpu_allowed and bool(self._slots(client, gpu=True))
            return gpu, self._slots(client, gpu)

    def _slots(self, client: Any, gpu: bool) -> int:
        if client.status != "running":
            raise self._failure("was lost")
        try:
            ask = client.scheduler.identity
            workers = client.sync(ask, n_workers=-1, callback_timeout=_ANSWER_SECONDS)["workers"]
        except (OSError, CancelledError) as error:
            raise self._failure("was lost") from error
        return sum(
            int(w["resources"].get(GPU, 0) if gpu else w["nthreads"]) for w in workers.values()
        )

    def _failure(self, event: str) -> RunError:
        return RunError(
            f"The cluster at {self.address} {event}. Finished batches are kept;"
            " run again to resume."
        )


def runner_for(engine: str, device: str, scheduler: str | None) -> Runner:
    if scheduler:
        check_names(engine, device)
        return Cluster(engine, device, address=scheduler)
    check_choice(engine, device)
    return Runner(engine, device)
