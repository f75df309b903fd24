"""Measuring the stored fits of a study's experiments."""

from collections.abc import Iterator

import pandas as pd

from bdl_assets.core.identity import content_id
from bdl_assets.experiments.designs import probe
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.batches import cut_into_batches, grouped, stacking_key
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.pipeline.effort import measuring_seconds
from bdl_assets.pipeline.batches import Advance
from bdl_assets.pipeline.batches import ignore_progress
from bdl_assets.pipeline.results import Results
from bdl_assets.pipeline.score import load_fit
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.measurements import read_measurements, stored_measurements, write_measurements
from bdl_assets.study.cells import Cell
from bdl_assets.study.definition import Study
from bdl_assets.work.measuring import VERSION, MeasureTask, Probe, measure_batch
from bdl_assets.work.runner import Runner

_PLACE = ["fit_id", "split", "metric", "attack", "radius", "x"]


def probe_id(own: Probe) -> str:
    return content_id(VERSION, own)


def probed(study: Study, method: str, shape: Architecture) -> Iterator[tuple[str, Cell, Probe]]:
    """Each cell with its experiment's name, and how it is to be measured."""
    for experiment in study.experiments:
        for cell in study.cells_in(experiment, method, shape):
            yield experiment.name, cell, probe(experiment, cell.variant, study.ensemble_sizes[-1])


def unmeasured(
    study: Study, method: str, shape: Architecture, layout: Layout
) -> list[tuple[Cell, Probe]]:
    stored = stored_measurements(layout, method, shape.key) if study.experiments else set()
    return [
        (cell, own)
        for _, cell, own in probed(study, method, shape)
        if (cell.fit_id, probe_id(own)) not in stored
    ]


def measure(results: Results, runner: Runner, advance: Advance = ignore_progress) -> None:
    study, layout = results.study, results.layout
    for (batch, own), measured in runner.map(measure_batch, _tasks(study, layout, runner)):
        method, shape = batch[0].variant.method, batch[0].architecture
        keys = [(cell.fit_id, probe_id(own)) for cell in batch]
        write_measurements(layout, method, shape.key, keys, measured)
        advance(len(batch) * measuring_seconds(study, batch[0], own))
    derived = results.derived("measurements", VERSION, "measurements")
    if not derived.is_stored():
        rows = pd.concat(_gathered(study, layout), ignore_index=True)
        published = results.query("SELECT fit_id FROM fits WHERE study = $study")["fit_id"]
        derived.write(rows[rows["fit_id"].isin(published)].drop_duplicates(_PLACE))


def _tasks(
    study: Study, layout: Layout, runner: Runner
) -> Iterator[tuple[tuple[list[Cell], Probe], MeasureTask]]:
    for method in study.methods:
        for shape in study.architectures_of(method):
            stored = stored_fits(layout, method, shape.key)
            todo = [p for p in unmeasured(study, method, shape, layout) if p[0].fit_id in stored]
            for group in grouped(todo, lambda pair: stacking_key(study, pair[0])):
                cells, own = [cell for cell, _ in group], group[0][1]
                for batch in cut_into_batches(study, cells, measuring_seconds(study, cells[0], own), runner):
                    fit, box = load_fit(study, batch, stored), batch[0].replicate.spec.box
                    datasets = [dataset_of(layout, cell.replicate) for cell in batch]
                    diverged = [stored[cell.fit_id].status == "diverged" for cell in batch]
                    yield (batch, own), MeasureTask(method, fit, datasets, diverged, own, box)


def _gathered(study: Study, layout: Layout) -> Iterator[pd.DataFrame]:
    for method in study.methods:
        for shape in study.architectures_of(method):
            cells = pd.DataFrame(
                {
                    "experiment": name,
                    "dataset": cell.replicate.spec.label,
                    "replicate": cell.replicate.number,
                    "method": method,
                    "variant": cell.variant.name,
                    "width": shape.width,
                    "depth": shape.depth,
                    "fit_id": cell.fit_id,
                    "probe_id": probe_id(own),
                }
                for name, cell, own in probed(study, method, shape)
            )
            stored = read_measurements(layout, method, shape.key).to_pandas()
            yield cells.merge(stored, on=["fit_id", "probe_id"]).drop(columns="probe_id")
