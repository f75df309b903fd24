"""What a worker of a cluster runs. A batch comes with all its arrays, so no disk is shared."""

import pickle
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import digest
from bdl_assets.nets.choice import choose_engine, gpu_count
from bdl_assets.nets.engine import Engine

_PACKAGES = ("core", "data", "nets", "inference", "evaluation", "work", "tables", "models")
_CARD = "bdl_card"


@cache
def code_id() -> str:
    """A hash of all the source that determines a batch's result."""
    root = Path(__file__).parents[1]
    files = sorted(path for package in _PACKAGES for path in (root / package).rglob("*.py"))
    return digest("".join(path.read_text(encoding="utf-8") for path in files).encode())


def run_batch(code: str, engine: str, device: str, batch: bytes) -> bytes:
    """The batch is unpickled only after checking that the worker runs the client's code."""
    from distributed import get_worker

    try:
        if code != code_id():
            raise InputError("It has another release of bdl-assets. Install this one there.")
        worker_engine = _engine(engine, _own_card() if device == "cuda" else device)
    except InputError as error:
        raise InputError(f"The worker {get_worker().name}: {error}") from None
    work, task = pickle.loads(batch)
    return pickle.dumps(work(task, worker_engine))


@cache
def _engine(name: str, device: str) -> Engine:
    engine = choose_engine(name, device)
    if engine.name == "fused":  # each of the worker's threads has a core
        threadpool_limits(1, "blas")
    return engine


@cache
def _own_card() -> str:
    """A card that no other worker of this machine holds, while there are cards enough."""
    if (cards := gpu_count()) < 2:
        return "cuda"
    from distributed import get_client, get_worker

    number = get_client().run_on_scheduler(_claim_card, get_worker().address)
    return f"cuda:{number % cards}"


def _claim_card(address: str, dask_scheduler: Any) -> int:
    """It runs on the scheduler, one call at a time. A lost worker's claim goes with it."""
    worker = dask_scheduler.workers[address]
    others = (each for each in dask_scheduler.workers.values() if each.host == worker.host)
    taken = {each.extra.get(_CARD) for each in others}
    return worker.extra.setdefault(_CARD, next(i for i in count() if i not in taken))
