"""Storing a study's figures. Each is drawn only if its results are new."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bdl_assets.core.ownership import Ledger
from bdl_assets.pipeline.results import Results, open_results
from bdl_assets.reporting.figure import Drawn, FigureSpec
from bdl_assets.reporting.processes import draw_in_worker, drawing_pool
from bdl_assets.store.derived import Derived
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study


@dataclass(frozen=True)
class FigureFiles:
    results_id: str
    png: Path
    preview: Path


class Drawings:
    """The figures of one run. Those that are `expected` are drawn ahead, by other processes."""

    def __init__(self, expected: Sequence[FigureSpec] = (), pool: Executor | None = None) -> None:
        self._expected, self._pool = expected, pool
        self._started: dict[FigureSpec, Future[Drawn | None]] = {}
        self._results_id: str | None = None

    def start(self, results: Results) -> None:
        """Call it once the results are final."""
        self._results_id = results.results_id
        study, layout = results.study, results.layout
        # A kind lists its plainer figures first. The last, if begun last, would end long after.
        for spec in [*self._expected[-1:], *self._expected[:-1]]:
            if self._pool and not _is_stored(study, layout, results.results_id, spec):
                with suppress(BrokenExecutor):
                    future = self._pool.submit(draw_in_worker, layout, study.name, spec)
                    self._started[spec] = future

    def figure(self, study: Study, layout: Layout, spec: FigureSpec) -> FigureFiles:
        results_id = self._results_id
        if results_id is None or spec not in self._expected:
            with open_results(study, layout, derived=False) as results:
                results_id = results.results_id
        png, _, preview = _images(study, layout, spec)
        if _is_stored(study, layout, results_id, spec):
            return FigureFiles(results_id, png, preview)
        future = self._started.pop(spec, None)
        drawn = future.result() if future and not future.exception() else None
        if drawn is None:  # any fault or warning of the other process is then met in this one
            from bdl_assets.reporting.render import draw  # matplotlib is slow to import

            with open_results(study, layout, derived=False) as results:
                drawn = draw(results.reader, spec)
        _store(study, layout, spec, drawn)
        return FigureFiles(drawn.results_id, png, preview)


@contextmanager
def drawing_ahead(figures: Sequence[FigureSpec]) -> Iterator[Drawings]:
    """The processes load their libraries while the caller is busy with what comes first."""
    with drawing_pool(figures) as pool:
        yield Drawings(figures, pool)


def _images(study: Study, layout: Layout, spec: FigureSpec) -> list[Path]:
    folder = layout.figures(study.name)
    return [folder / f"{spec.name}.{suffix}" for suffix in ("png", "pdf", "preview.png")]


def _rows(study: Study, layout: Layout, results_id: str, spec: FigureSpec) -> Derived:
    tables = "figures", "figure_fits"
    return Derived(layout, study.name, results_id, spec.name, spec.version, tables)


def _is_stored(study: Study, layout: Layout, results_id: str, spec: FigureSpec) -> bool:
    has_files = all(path.exists() for path in _images(study, layout, spec))
    return has_files and _rows(study, layout, results_id, spec).is_stored()


def _store(study: Study, layout: Layout, spec: FigureSpec, drawn: Drawn) -> None:
    folder, name = layout.figures(study.name), spec.name
    ledger, start = Ledger(folder.parent), f"{folder.name}/{name}."
    files = {start + suffix: content for suffix, content in drawn.files.items()}
    ledger.write(files)
    ledger.remove(set(ledger.names(start)) - set(files))
    row = {
        "figure": name,
        "path": layout.relative(folder / f"{name}.png"),
        "queries": drawn.queries,
    }
    _rows(study, layout, drawn.results_id, spec).write(
        pd.DataFrame([row]), pd.DataFrame({"figure": name, "fit_id": drawn.fit_ids})
    )
