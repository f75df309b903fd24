"""What a worker of a cluster runs. A batch comes with all its arrays, so no disk is shared."""

import pickle
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import digest
from bdl_assets.nets.choice import choose_engine
from bdl_assets.nets.engine import Engine

_PACKAGES = ("core", "data", "nets", "inference", "evaluation", "work")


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
        worker_engine = _engine(engine, device)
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
