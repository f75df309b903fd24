"""Who is at work in a warehouse. The system releases a lock when its process dies."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from bdl_assets.core.files import ANY_UUID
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
        lock.release()  # first, since Windows cannot delete a file that is held
        with suppress(OSError):  # another process may be testing it; `bdl gc` then deletes it
            path.unlink()


def work_locks(layout: Layout) -> list[Path]:
    return sorted(layout.locks.glob(f"{ANY_UUID}.work"))


def anyone_at_work(layout: Layout) -> bool:
    for path in work_locks(layout):
        try:
            FileLock(path).acquire(blocking=False).lock.release()
        except Timeout:
            return True
        except OSError:
            continue  # a read-only warehouse, where no lock can be tested
    return False


@contextmanager
def taking_turns(layout: Layout, study: str, waiting: Callable[[], None]) -> Iterator[None]:
    """Lets one run of a study proceed at a time, since two would each train everything."""
    lock = _turn(layout, study)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        waiting()
        held = lock.acquire()
    with held:
        yield


@contextmanager
def turn_if_free(layout: Layout, study: str) -> Iterator[bool]:
    """Takes the study's turn and gives True, or gives False at once if a run has it."""
    try:
        held = _turn(layout, study).acquire(blocking=False)
    except Timeout:
        yield False
        return
    with held:
        yield True


def training_lock(layout: Layout, method: str, architecture: str) -> BaseFileLock:
    """The lock that is held while an architecture's missing fits are found and trained."""
    return FileLock(layout.locks / f"{method}.{architecture}.training", thread_local=False)


def _turn(layout: Layout, study: str) -> BaseFileLock:
    return FileLock(layout.locks / f"{study}.turn")
