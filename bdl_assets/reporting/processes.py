"""Processes that draw figures, since matplotlib keeps one core busy and cannot use threads.

They are loky's, because a pool of multiprocessing would run the caller's script again.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import TYPE_CHECKING

import psutil

from bdl_assets.core.collector import collect_seldom
from bdl_assets.nets.cores import usable_cores

if TYPE_CHECKING:  # a process loads the slow libraries only once it ignores Ctrl-C
    from bdl_assets.reporting.figure import Drawn, FigureSpec
    from bdl_assets.store.layout import Layout

_MAX_PROCESSES = 4  # each loads the libraries for itself


@contextmanager
def drawing_pool(figures: "Sequence[FigureSpec]") -> Iterator[Executor | None]:
    """None if it would gain nothing, or if this process is a daemon, which may have no children."""
    # The caller needs a core too: it records each figure in Dagster while the next is drawn.
    processes = min(usable_cores() - 1, len(figures), _MAX_PROCESSES)
    if not processes or len(figures) < 2 or multiprocessing.current_process().daemon:
        yield None
        return
    from joblib.externals.loky import ProcessPoolExecutor  # slow to import

    pool = ProcessPoolExecutor(
        processes,
        initializer=_start_worker,
        initargs=(os.getpid(), sorted({spec.module for spec in figures})),
        env={"OPENBLAS_NUM_THREADS": "1"},  # NumPy's own threads would spin while it is imported
    )
    try:
        pool.submit(os.getpid)  # loky starts its processes with the first task
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def draw_in_worker(layout: "Layout", study: str, spec: "FigureSpec") -> "Drawn | None":
    """None if drawing logged a warning, which only the caller's own log can show."""
    from bdl_assets.reporting.reader import Reader
    from bdl_assets.reporting.render import draw
    from bdl_assets.store.reader import attach_snapshot

    warnings = BufferingHandler(sys.maxsize)
    logging.getLogger("bdl_assets").handlers = [warnings]
    with attach_snapshot(layout) as connection:
        drawn = draw(Reader(connection, study), spec)
    return None if warnings.buffer else drawn


def _start_worker(parent: int, modules: list[str]) -> None:
    def end_with_parent() -> None:
        """A run that is killed cannot shut its pool down."""
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    collect_seldom()
    from bdl_assets.reporting.render import warm_up

    warm_up(modules)
