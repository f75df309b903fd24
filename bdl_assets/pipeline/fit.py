"""Training the fits that the store lacks."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from bdl_assets.core.arrays import Array
from bdl_assets.core.identity import content_id
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.batches import (
    Advance,
    Partition,
    cut_into_batches,
    grouped,
    ignore_progress,
    stacking_key,
)
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.pipeline.effort import training_seconds
from bdl_assets.stats.convergence import judge_chains
from bdl_assets.store.fits import stored_fits, write_fits
from bdl_assets.store.layout import Layout
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Study
from bdl_assets.work.fitting import FitTask, fit_batch
from bdl_assets.work.runner import Runner


def networks_id(cells: Iterable[Cell]) -> str:
    return content_id([cell.fit_id for cell in cells])


def keys_of(cells: Iterable[Cell]) -> Array:
    return np.array([cell.key for cell in cells], np.uint64)


def untrained(study: Study, method: str, architecture: Architecture, layout: Layout) -> list[Cell]:
    stored = stored_fits(layout, method, architecture.key)
    return [cell for cell in study.cells(method, architecture) if cell.fit_id not in stored]


def fit_architectures(
    study: Study,
    method: str,
    architectures: Iterable[Architecture],
    layout: Layout,
    runner: Runner,
    advance: Advance = ignore_progress,
) -> Iterator[Partition]:
    """Yields each architecture as soon as all of its fits are stored."""
    lacking = {
        architecture: len(untrained(study, method, architecture, layout))
        for architecture in architectures
    }
    trained: Counter[Architecture] = Counter()
    due: dict[Architecture, int] = {}

    def tasks() -> Iterator[tuple[list[Cell], FitTask]]:
        # The largest first, so that no worker is left alone with a long batch at the end.
        for architecture in sorted(
            filter(lacking.get, lacking), key=lambda a: -(a.width**2) * a.depth
        ):
            cells = untrained(study, method, architecture, layout)  # another run may have got there
            due[architecture] = len(cells)
            for group in grouped(cells, lambda cell: stacking_key(study, cell)):
                for batch in cut_into_batches(
                    study, group, training_seconds(study, group[0]), runner
                ):
                    yield batch, fit_task(study, batch, layout)

    for batch, fitted in runner.map(fit_batch, tasks()) if any(lacking.values()) else ():
        architecture, fit = batch[0].architecture, fitted.fit
        if fit.trace is not None:  # here, since workers may lack arviz-stats
            fit.diagnostics.update(judge_chains(fit.trace, fit.diagnostics.get("divergences", 0)))
        write_fits(layout, method, architecture.key, [cell.fit_id for cell in batch], fitted)
        advance(len(batch) * training_seconds(study, batch[0]))
        trained[architecture] += len(batch)
        if trained[architecture] == due[architecture]:
            yield _partition(study, method, architecture, layout, trained[architecture])
    for architecture in lacking:
        if not trained[architecture]:
            yield _partition(study, method, architecture, layout, 0)


def fit_task(study: Study, cells: list[Cell], layout: Layout) -> FitTask:
    variant, network = cells[0].variant, study.network(cells[0])
    datasets = [dataset_of(layout, cell.replicate) for cell in cells]
    keys, box = keys_of(cells), cells[0].replicate.spec.box
    return FitTask(
        variant.method,
        network,
        cells[0].likelihood,
        variant.training,
        variant.config,
        datasets,
        keys,
        box,
    )


def _partition(
    study: Study, method: str, architecture: Architecture, layout: Layout, trained: int
) -> Partition:
    cells, stored = study.cells(method, architecture), stored_fits(layout, method, architecture.key)
    fits = [stored[cell.fit_id] for cell in cells]
    statuses = Counter(fit.status for fit in fits)
    metadata = {
        "fits": len(fits),
        "trained_now": trained,
        "collapsed": statuses["collapsed"],
        "diverged": statuses["diverged"],
        "parameters": study.network(cells[0]).parameters,
        "training_seconds": round(sum(fit.seconds for fit in fits), 3),
    }
    return Partition((architecture.key,), networks_id(cells), metadata)
