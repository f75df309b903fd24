"""Measuring the stored fits of a study's experiments."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from bdl_assets.core.identity import content_id
from bdl_assets.experiments.study import Experiment, ExperimentStudy
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.batches import cut_into_batches, grouped, stacking_key
from bdl_assets.pipeline.datasets import dataset_of
from bdl_assets.pipeline.effort import row_seconds
from bdl_assets.pipeline.score import fit_from_store
from bdl_assets.pipeline.stage import StageContext
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.measurements import read_measurements, stored_measurements, write_measurements
from bdl_assets.study.cells import Cell
from bdl_assets.work.measuring import VERSION, MeasureTask, Probe, measure_batch
from bdl_assets.work.runner import Runner

_ROW_KEY = ["fit_id", "split", "metric", "attack", "radius", "x"]
_SECONDS_PER_CALL = 1e-3  # the overhead of one call to a model


class _ProbedCell(NamedTuple):
    experiment: Experiment
    cell: Cell
    probe: Probe


def measure_fits(context: StageContext[ExperimentStudy]) -> None:
    """Measures the stored fits that lack measurements, and fills the table `measurements`."""
    study, layout, runner = context.study, context.layout, context.runner
    with context.results() as results:
        for (cells, probe), measured in runner.map(measure_batch, _tasks(study, layout, runner)):
            method, architecture = cells[0].variant.method, cells[0].architecture
            keys = [(cell.fit_id, _probe_id(probe)) for cell in cells]
            write_measurements(layout, method, architecture.key, keys, measured)
            context.advance(len(cells) * _measuring_seconds(study, cells[0], probe))
        derived = results.derived("measurements", VERSION, "measurements")
        if not derived.is_stored():
            rows = pd.concat(_stored_rows(study, layout), ignore_index=True)
            published = results.query("SELECT fit_id FROM fits WHERE study = $study")["fit_id"]
            derived.write(rows[rows["fit_id"].isin(published)].drop_duplicates(_ROW_KEY))


def seconds_left(study: ExperimentStudy, layout: Layout) -> float:
    """The estimated time to measure every cell that has no measurements yet."""
    return sum(
        _measuring_seconds(study, cell, probe)
        for method, architecture in _methods_and_architectures(study)
        for _, cell, probe in _unmeasured(study, method, architecture, layout)
    )


def _measuring_seconds(study: ExperimentStudy, cell: Cell, probe: Probe) -> float:
    rows, calls = sum(cell.replicate.spec.sizes.values()), 10
    if attacks := probe.attacks:
        paths = len(attacks.radii) * attacks.restarts
        # The targeted attack adds ten bisections. Without it, PGD attacks all three splits.
        calls += (paths + 10 if probe.every_attack else 3 * paths) * attacks.steps
        rows += calls * attacks.points
    return rows * probe.draws * 2 * row_seconds(study.network(cell)) + calls * _SECONDS_PER_CALL


def _probe_id(probe: Probe) -> str:
    return content_id(VERSION, probe)


def _methods_and_architectures(study: ExperimentStudy) -> list[tuple[str, Architecture]]:
    return [(method, each) for method in study.methods for each in study.architectures_of(method)]


def _probed(study: ExperimentStudy, method: str, architecture: Architecture) -> list[_ProbedCell]:
    return [
        _ProbedCell(experiment, cell, experiment.probe(cell.variant, study.ensemble_size))
        for experiment in study.designs
        for cell in study.cells_in(experiment, method, architecture)
    ]


def _unmeasured(
    study: ExperimentStudy, method: str, architecture: Architecture, layout: Layout
) -> list[_ProbedCell]:
    stored = stored_measurements(layout, method, architecture.key)
    return [
        probed
        for probed in _probed(study, method, architecture)
        if (probed.cell.fit_id, _probe_id(probed.probe)) not in stored
    ]


def _tasks(
    study: ExperimentStudy, layout: Layout, runner: Runner
) -> Iterator[tuple[tuple[list[Cell], Probe], MeasureTask]]:
    for method, architecture in _methods_and_architectures(study):
        stored = stored_fits(layout, method, architecture.key)
        unmeasured = _unmeasured(study, method, architecture, layout)
        trained = [probed for probed in unmeasured if probed.cell.fit_id in stored]
        for group in grouped(trained, lambda probed: stacking_key(study, probed.cell)):
            cells, probe = [probed.cell for probed in group], group[0].probe
            seconds = _measuring_seconds(study, cells[0], probe)
            for batch in cut_into_batches(study, cells, seconds, runner):
                task = MeasureTask(
                    method=method,
                    fit=fit_from_store(study, batch, stored),
                    datasets=[dataset_of(layout, cell.replicate) for cell in batch],
                    diverged=[stored[cell.fit_id].status == "diverged" for cell in batch],
                    probe=probe,
                    box=batch[0].replicate.spec.box,
                )
                yield (batch, probe), task


def _stored_rows(study: ExperimentStudy, layout: Layout) -> Iterator[pd.DataFrame]:
    for method, architecture in _methods_and_architectures(study):
        cells = pd.DataFrame(
            {
                "experiment": experiment.name,
                "dataset": cell.replicate.spec.label,
                "replicate": cell.replicate.number,
                "method": method,
                "variant": cell.variant.name,
                "width": architecture.width,
                "depth": architecture.depth,
                "fit_id": cell.fit_id,
                "probe_id": _probe_id(probe),
            }
            for experiment, cell, probe in _probed(study, method, architecture)
        )
        stored = read_measurements(layout, method, architecture.key).to_pandas()
        yield cells.merge(stored, on=["fit_id", "probe_id"]).drop(columns="probe_id")
