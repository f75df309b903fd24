"""Running batches on the workers of a Dask cluster. Results come back here to be stored."""

import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from bdl_assets.errors import InputError, RunError
from bdl_assets.nets.choice import check_names, choose_engine
from bdl_assets.nets.engine import Engine
from bdl_assets.work.remote import code_id, run_batch
from bdl_assets.work.runner import Label, Result, Runner, Task

GPU = "GPU"  # the resource that a worker declares
_CONNECT_SECONDS = 5
_FIRST_WORKER_SECONDS = 10
_NO_WORKER_SECONDS = 120  # in the midst of a run, when a lost worker may yet be replaced
_POLL_SECONDS = 1.0
_FETCH_SECONDS = 120


@dataclass(frozen=True, kw_only=True)
class Cluster(Runner):
    """Dask gives a lost worker's batches to another, which gets the same results."""

    address: str

    @cached_property
    def engine(self) -> Engine:
        """For the little that is not worth sending."""
        return choose_engine(self.engine_name, "cpu")

    @property
    def on_gpu(self) -> bool:
        return self._survey[0]

    @property
    def workers(self) -> int:
        return self._survey[1]

    def map(
        self, work: Callable[[Task, Engine], Result], tasks: Iterable[tuple[Label, Task]]
    ) -> Iterator[tuple[Label, Result]]:
        waiting, gpu = iter(tasks), self.on_gpu
        running: dict[Any, Label] = {}
        choice = code_id(), self.engine_name, "cuda" if gpu else "cpu"
        with self._client() as client:
            slots, counted, staffed = self.workers, time.monotonic(), time.monotonic()
            while True:
                for label, task in islice(waiting, max(0, 2 * max(slots, 1) - len(running))):
                    future = client.submit(
                        run_batch,
                        *(*choice, pickle.dumps((work, task))),
                        key=f"{work.__name__}-{uuid.uuid4().hex}",
                        resources={GPU: 1} if gpu else None,
                    )
                    running[future] = label
                if not running:
                    return
                for future, result in self._finished(list(running)):
                    yield running.pop(future), result
                if (now := time.monotonic()) > counted + _POLL_SECONDS:  # workers come and go
                    slots, counted = self._slots(client, gpu), now
                    staffed = now if slots else staffed
                if now > staffed + _NO_WORKER_SECONDS and not slots:
                    raise self._failure(f"has had no worker for {_NO_WORKER_SECONDS} s")

    def _finished(self, futures: list[Any]) -> Iterator[tuple[Any, Any]]:
        from distributed import KilledWorker, wait

        try:
            with suppress(TimeoutError):
                wait(futures, _POLL_SECONDS, "FIRST_COMPLETED")
            for future in futures:
                # If its worker died with the result, Dask is computing it again.
                if future.done() and (result := _fetched(future)) is not None:
                    yield future, pickle.loads(result)
        except KilledWorker as error:
            raise self._failure("lost several workers to one batch, perhaps for memory") from error
        except CancelledError as error:
            raise self._failure("was lost") from error
        except (ImportError, RuntimeError) as error:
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
        with self._client() as client:
            deadline = time.monotonic() + _FIRST_WORKER_SECONDS
            while not self._slots(client, self.device == "cuda"):
                if time.monotonic() > deadline:
                    kind = f' that declares --resources "{GPU}=1"' * (self.device == "cuda")
                    raise InputError(
                        f"The scheduler at {self.address} has no worker{kind}. Start one with"
                        " `dask worker`."
                    )
                time.sleep(0.2)
            allowed = self.device != "cpu" and self.engine_name != "fused"
            gpu = allowed and bool(self._slots(client, gpu=True))
            return gpu, self._slots(client, gpu)

    def _slots(self, client: Any, gpu: bool) -> int:
        try:
            workers = client.sync(client.scheduler.identity, n_workers=-1)["workers"].values()
        except (OSError, AttributeError) as error:  # a client that lost its scheduler has none
            raise self._failure("was lost") from error
        return sum(int(w["resources"].get(GPU, 0) if gpu else w["nthreads"]) for w in workers)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            import dask
            from distributed import Client
        except ImportError as error:
            raise InputError(
                "A scheduler needs the dask extra. In the project's folder, run:"
                ' pip install ".[dask]"'
            ) from error
        try:
            client = Client(self.address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self.address} ({error}). Start one with"
                " `dask scheduler`, and give the address that it prints."
            ) from error
        large = {"distributed.admin.large-graph-warning-threshold": "4GB"}  # a batch is its data
        with dask.config.set(large), closing(client):
            yield client

    def _failure(self, what: str) -> RunError:
        return RunError(
            f"The cluster at {self.address} {what}. Finished batches are kept; run again to resume."
        )


def _fetched(future: Any) -> bytes | None:
    try:
        return future.result(_FETCH_SECONDS)
    except TimeoutError:
        return None
