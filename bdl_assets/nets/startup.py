"""Work that a process does only once, such as compiling, and a clock that leaves it out."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Prepared = TypeVar("Prepared")


class _StartupTime(threading.local):
    seconds = 0.0  # that this thread has spent on start-up, or waiting for another thread's


_startup = _StartupTime()
_lock = threading.Lock()
_prepared: dict[Hashable, Any] = {}


def working_clock() -> float:
    """Seconds, as of `time.perf_counter`, on a clock that stops while this thread is in `once`."""
    return time.perf_counter() - _startup.seconds


def once(key: Hashable, prepare: Callable[[], Prepared]) -> Prepared:
    """What `prepare` returned when it was first called for this key. It must not call `once`.

    A thread waits here even while another key is being prepared. Start-up holds the GIL, and so
    would slow that thread's work with its clock running.
    """
    if key not in _prepared or _lock.locked():
        start = time.perf_counter()
        try:
            with _lock:
                if key not in _prepared:
                    _prepared[key] = prepare()
        finally:
            _startup.seconds += time.perf_counter() - start
    return _prepared[key]
