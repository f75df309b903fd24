"""Settings of the whole process, which fits in several threads must leave as they found them."""

import sys
from collections.abc import Iterator
from contextlib import ContextDecorator, ExitStack, contextmanager
from functools import lru_cache
from threading import Lock, RLock

from threadpoolctl import ThreadpoolController

# scikit-learn and pandas swap the warning filters and put them back. Where two threads overlap in
# that, one's filters stay for good. So a thread holds this while it calls code that does so.
WARNING_FILTERS = RLock()


class _SharedLimit(ContextDecorator):
    """The first thread to enter sets the limit, and the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(one_thread("blas"))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.close()


ONE_BLAS_THREAD = _SharedLimit()


@contextmanager
def one_thread(api: str) -> Iterator[None]:
    """Unlike `threadpool_limits`, it does not set the pools of other APIs back on leaving."""
    with _pools(api, len(sys.modules)).limit(limits=1):
        yield


@lru_cache(maxsize=4)
def _pools(api: str, modules: int) -> ThreadpoolController:
    """The search takes milliseconds. It is repeated after an import, which may bring a library."""
    return ThreadpoolController().select(user_api=api)
