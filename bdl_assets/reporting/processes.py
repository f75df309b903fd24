"""Processes that draw figures, since matplotlib keeps one core busy and cannot use threads.

One process loads the libraries and forks the others, which only Linux does safely. A pool of
multiprocessing would run a caller's script again, and would outlive a run that is killed. These
read requests from a pipe, and end when it closes.
"""

import gc
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from logging.handlers import BufferingHandler
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Self

from bdl_assets.nets.cores import usable_cores
from bdl_assets.reporting.figure import Drawn, FigureSpec
from bdl_assets.reporting.reader import Reader
from bdl_assets.store.layout import Layout
from bdl_assets.store.reader import attach_snapshot

_MAX_PROCESSES = 6

_Request = tuple[Layout, str, FigureSpec]


class DrawingProcesses:
    def __init__(self, figures: Sequence[FigureSpec]) -> None:
        count = min(usable_cores(), len(figures), _MAX_PROCESSES)
        self._count = count if count > 1 and sys.platform == "linux" else 0
        self._modules = sorted({spec.module for spec in figures})
        self._requests: SimpleQueue[tuple[_Request, Future[Drawn | None]] | None] = SimpleQueue()
        self._results: dict[FigureSpec, Future[Drawn | None]] = {}
        self._first: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        pipes = [Pipe() for _ in range(self._count)]
        if theirs := [end.fileno() for _, end in pipes]:
            # NumPy's own threads would spin while it is imported.
            settings = {
                "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
                "OPENBLAS_NUM_THREADS": "1",
            }
            with suppress(OSError):  # the pipes then close, and the caller draws
                self._first = subprocess.Popen(
                    [
                        sys.executable,
                        "-P",
                        "-m",
                        __name__,
                        ",".join(map(str, theirs)),
                        *self._modules,
                    ],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | settings,
                    pass_fds=theirs,
                    process_group=0,
                )
        for ours, end in pipes:
            end.close()
            threading.Thread(target=self._ask, args=(ours,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        for _ in range(self._count):
            self._requests.put(None)
        if self._first:
            os.killpg(self._first.pid, signal.SIGKILL)
            self._first.wait()

    def start(self, layout: Layout, study: str, spec: FigureSpec) -> None:
        if self._count:
            self._results[spec] = Future()
            self._requests.put(((layout, study, spec), self._results[spec]))

    def result(self, spec: FigureSpec) -> Drawn | None:
        """None unless it was drawn cleanly. The caller then draws it, and meets any fault."""
        return self._results.pop(spec).result() if spec in self._results else None

    def _ask(self, pipe: Connection) -> None:
        with pipe:
            while job := self._requests.get():
                (request, result), drawn = job, None
                with suppress(Exception):  # the process has ended, or the request cannot be sent
                    pipe.send(request)
                    drawn = pipe.recv()
                result.set_result(drawn)


def _start(descriptors: list[int], modules: list[str]) -> None:
    gc.set_threshold(1_000_000)
    from bdl_assets.reporting import render

    render.warm_up(modules)
    gc.freeze()
    own = next((each for each in descriptors[1:] if os.fork() == 0), descriptors[0])
    for other in set(descriptors) - {own}:
        os.close(other)

    @cache  # a process serves one run, whose figures all show the same results
    def reader_of(layout: Layout, study: str) -> Reader:
        return Reader(attach_snapshot(layout), study)

    logging.getLogger("bdl_assets").addHandler(warnings := BufferingHandler(sys.maxsize))
    with Connection(own) as pipe, suppress(EOFError):
        while True:
            (layout, study, spec), drawn = pipe.recv(), None
            with suppress(Exception):
                drawn = render.draw(reader_of(layout, study), spec)
            pipe.send(None if warnings.buffer else drawn)
            warnings.flush()


if __name__ == "__main__":
    _start(list(map(int, sys.argv[1].split(","))), sys.argv[2:])
