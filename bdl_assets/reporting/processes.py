"""Processes that draw figures, since matplotlib keeps one core busy and cannot use threads.

A pool of multiprocessing would run a caller's script again, and would outlive a run that is killed.
These read requests from a pipe, and end when it closes.
"""

import gc
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from logging.handlers import BufferingHandler
from queue import SimpleQueue
from typing import Self

from bdl_assets.nets.cores import usable_cores
from bdl_assets.reporting.figure import Drawn, FigureSpec
from bdl_assets.reporting.reader import Reader
from bdl_assets.store.layout import Layout
from bdl_assets.store.reader import attach_snapshot

MAX_PROCESSES = 4
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # or each import of NumPy or SciPy spins on all cores

_Request = tuple[Layout, str, FigureSpec]


class DrawingProcesses:
    def __init__(self, figures: Sequence[FigureSpec]) -> None:
        count = min(usable_cores(), len(figures), MAX_PROCESSES)
        self._modules = sorted({spec.module for spec in figures})
        self._count = count if count > 1 else 0
        self._requests: SimpleQueue[tuple[_Request, Future[Drawn | None]] | None] = SimpleQueue()
        self._results: dict[FigureSpec, Future[Drawn | None]] = {}
        self._processes: list[subprocess.Popen[bytes]] = []
        self._starting, self._closing, self._closed = threading.Lock(), threading.Lock(), False

    def __enter__(self) -> Self:
        for _ in range(self._count):
            threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._closing:
            self._closed = True
        for _ in range(self._count):
            self._requests.put(None)
        for process in self._processes:
            process.kill()
            process.wait()

    def start(self, layout: Layout, study: str, spec: FigureSpec) -> None:
        if self._count:
            self._results[spec] = Future()
            self._requests.put(((layout, study, spec), self._results[spec]))

    def result(self, spec: FigureSpec) -> Drawn | None:
        """None unless it was drawn cleanly. The caller then draws it, and meets any fault."""
        return self._results.pop(spec).result() if spec in self._results else None

    def _serve(self) -> None:
        process = None
        # One at a time, so that their imports leave the caller a core.
        with self._starting, suppress(Exception):  # without it, the caller draws
            if process := self._new_process():
                _ask(process, None)
        while job := self._requests.get():
            request, result = job
            result.set_result(_ask(process, request) if process else None)
        with suppress(OSError):
            if process:
                process.communicate()  # which closes its pipes

    def _new_process(self) -> subprocess.Popen[bytes] | None:
        with self._closing:
            if self._closed:
                return None
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *self._modules],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))} | _ONE_THREAD,
            )
            self._processes.append(process)
            return process


def _ask(process: subprocess.Popen[bytes], request: _Request | None) -> Drawn | None:
    assert process.stdin and process.stdout
    try:
        pickle.dump(request, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except Exception:  # it has ended, or was cut off within its answer
        return None


def _answer_requests() -> None:
    gc.set_threshold(1_000_000)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    from bdl_assets.reporting import render

    @cache  # a process serves one run, whose figures all show the same results
    def reader_of(layout: Layout, study: str) -> Reader:
        return Reader(attach_snapshot(layout), study)

    render.warm_up(sys.argv[1:])
    logging.getLogger("bdl_assets").addHandler(warnings := BufferingHandler(sys.maxsize))
    while True:
        request, drawn = pickle.load(sys.stdin.buffer), None
        with suppress(Exception):
            drawn = request and render.draw(reader_of(*request[:2]), request[2])
        pickle.dump(None if warnings.buffer else drawn, answers)
        answers.flush()
        warnings.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        _answer_requests()
