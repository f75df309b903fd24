"""Threads that have ended before Ctrl-C ends the process.

Torch aborts the interpreter if a thread is still inside it at exit.
"""

import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def stoppable_pool(threads: int, stop: threading.Event) -> Iterator[ThreadPoolExecutor]:
    """However the block ends, it sets `stop` and waits for the tasks, which must soon heed it."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        with _ctrl_c_ignored():
            stop.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def _ctrl_c_ignored() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
