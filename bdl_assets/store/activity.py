"""Who is at work in a warehouse. The system releases a lock when its process dies."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from bdl_assets.store.layout import Layout


@contextmanager
def at_work(layout: Layout) -> Iterator[None]:
    """Marks a run as at work, so that nothing is collected as garbage meanwhile."""
    path = layout.locks / f"{uuid.uuid4().hex}.work"
    lock = FileLock(path, thread_local=False)
    with layout.lock():  # a collection that has begun ends first
        lock.acquire()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        lock.release()


def anyone_at_work(layout: Layout) -> bool:
    for path in layout.locks.glob("*.work"):
        try:
            FileLock(path).acquire(blocking=False).lock.release()
        except Timeout:
            return True
    return False


@contextmanager
def taking_turns(layout: Layout, study: str, waiting: Callable[[], None]) -> Iterator[None]:
    """Lets one run of a study proceed at a time, since two would each train everything."""
    lock = FileLock(layout.locks / f"{study}.turn")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        waiting()
        held = lock.acquire()
    with held:
        yield
