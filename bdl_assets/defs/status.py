"""Keeping Dagster's status of a study's partitions in step with the store.

Dagster calls a partition materialised for ever, though the study may have been edited since.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id
from bdl_assets.defs.events import asset_key, partition_key, recorded_versions
from bdl_assets.defs.instance import IN_PROGRESS
from bdl_assets.pipeline.datasets import replicates_by_label
from bdl_assets.pipeline.partitions import datasets_id, ensemble_id, networks_id, size_key
from bdl_assets.store.activity import turn_if_free
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_of, manifest_path
from bdl_assets.store.registration import as_stored
from bdl_assets.store.scores import stored_scores
from bdl_assets.study.definition import Study
from bdl_assets.work import scoring


class _Expected(NamedTuple):
    version: str  # the partition's content id, once it is complete
    stored: bool  # whether the store holds all of it


_Partitions = dict[tuple[str, ...], _Expected]


@dataclass(frozen=True)
class PartitionRange:
    """What one ranged run covers."""

    asset: dg.AssetKey
    first: str
    last: str


def pending_ranges(
    study: Study, layout: Layout, instance: dg.DagsterInstance, datasets: Collection[str] | None
) -> Iterator[PartitionRange]:
    """The partitions that the store lacks, or that Dagster has not seen as they are."""
    for asset, partitions in _expected(study, layout):
        if datasets is not None and asset == asset_key(study, "datasets"):
            continue  # a range cannot leave any out, and `networks` draws those that it needs
        recorded = recorded_versions(instance, asset)
        due = [
            key
            for key, expected in partitions.items()
            if not expected.stored or recorded.get(partition_key(key)) != expected.version
        ]
        if due:  # every dimension's keys are in alphabetical order
            axes = list(zip(*due, strict=True))
            first, last = (partition_key(tuple(map(end, axes))) for end in (min, max))
            yield PartitionRange(asset, first, last)


def correct_status(
    studies: Collection[Study], layout: Layout, instance: dg.DagsterInstance, read_at: float
) -> None:
    """Has Dagster show as missing whatever the store does not hold for the studies as they are.

    `read_at` is when their files were read. A study that is at work is left for a later call.
    """
    candidates = {key.path[0] for key in instance.all_asset_keys()} - busy_studies(instance)
    for study in studies:
        if study.name in candidates:
            # A damaged shard is for `bdl verify` to name, and must not stop the other studies.
            with suppress(InputError), turn_if_free(layout, study.name) as free:
                if free and not _superseded(current := as_stored(layout, study), layout, read_at):
                    correct_study(current, layout, instance)


def correct_study(study: Study, layout: Layout, instance: dg.DagsterInstance) -> None:
    cursor = _cursor(study)
    checked = instance.daemon_cursor_storage.get_cursor_values({cursor}).get(cursor)
    if checked == _state(study, layout, instance):
        return
    for asset, partitions in _expected(study, layout):
        recorded = recorded_versions(instance, asset)
        shown = {partition_key(key): expected for key, expected in partitions.items()}
        untrue = {
            key
            for key, version in recorded.items()
            if key in shown and shown[key] != _Expected(version, stored=True)
        }
        if untrue:
            _forget(instance, asset, untrue)
    mark_correct(study, layout, instance)


def mark_correct(study: Study, layout: Layout, instance: dg.DagsterInstance) -> None:
    """Spares the next check its work, until the study, the store or Dagster's record changes."""
    state = _state(study, layout, instance)
    instance.daemon_cursor_storage.set_cursor_values({_cursor(study): state})


def busy_studies(instance: dg.DagsterInstance) -> set[str]:
    """Those whose assets a run or a backfill is about to materialise."""
    runs = instance.get_runs(dg.RunsFilter(statuses=[*IN_PROGRESS, dg.DagsterRunStatus.QUEUED]))
    backfills = instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]))
    selections: list[Collection[dg.AssetKey] | None] = [run.asset_selection for run in runs]
    selections += [backfill.asset_selection for backfill in backfills]
    return {key.path[0] for keys in selections for key in keys or ()}


def latest_materialisation(
    instance: dg.DagsterInstance, keys: Collection[dg.AssetKey]
) -> dg.EventLogRecord | None:
    records = (r for key in keys for r in instance.fetch_materializations(key, limit=1).records)
    return max(records, key=lambda record: record.storage_id, default=None)


def trained_assets(study: Study) -> list[dg.AssetKey]:
    return [asset_key(study, m, name) for m in study.methods for name in ("networks", "ensembles")]


def _superseded(study: Study, layout: Layout, read_at: float) -> bool:
    """Whether `bdl run` has since run a later edit, which the UI has not yet loaded."""
    path = manifest_path(layout, study.name)
    return (
        path.exists()
        and path.stat().st_mtime > read_at
        and manifest_of(layout, study.name).definition_id != study.definition_id
    )


def _cursor(study: Study) -> str:
    return f"bdl/status/{study.name}"


def _state(study: Study, layout: Layout, instance: dg.DagsterInstance) -> str:
    """A hash of all that the status depends on, which is quick to compute."""
    latest = latest_materialisation(
        instance, [asset_key(study, "datasets"), *trained_assets(study)]
    )
    shards = [
        sorted(path.name for path in folder(method, architecture.key).glob("[!.]*"))
        for method in study.methods
        for architecture in study.architectures_of(method)
        for folder in (layout.fits, layout.scores)
    ]
    return content_id(study.definition_id, scoring.VERSION, latest and latest.storage_id, shards)


def _forget(instance: dg.DagsterInstance, asset: dg.AssetKey, untrue: set[str]) -> None:
    """Dagster can wipe only a whole asset, so the partitions that still hold are told again."""
    ids = instance.get_latest_storage_id_by_partition(
        asset, dg.DagsterEventType.ASSET_MATERIALIZATION
    )
    storage_ids, events = sorted(ids.values()), []
    for start in range(0, len(storage_ids), 500):  # SQLite limits a query's parameters
        batch = dg.AssetRecordsFilter(asset, storage_ids=storage_ids[start : start + 500])
        records = instance.fetch_materializations(batch, limit=500, ascending=True).records
        events += [record.asset_materialization for record in records]
    instance.wipe_assets([asset])
    for event in filter(None, events):
        if event.partition not in untrue:
            instance.report_runless_asset_event(event)
        elif "incomplete" in event.metadata:  # its scores stay in view
            observed = dg.AssetObservation(
                asset, partition=event.partition, metadata=event.metadata
            )
            instance.report_runless_asset_event(observed)


def _expected(study: Study, layout: Layout) -> Iterator[tuple[dg.AssetKey, _Partitions]]:
    datasets: _Partitions = {}
    for label, replicates in replicates_by_label(study).items():
        drawn = all(layout.dataset(replicate.dataset_id).exists() for replicate in replicates)
        datasets[label,] = _Expected(datasets_id(replicates), drawn)
    yield asset_key(study, "datasets"), datasets
    for method in study.methods:
        networks: _Partitions = {}
        ensembles: _Partitions = {}
        for architecture in study.architectures_of(method):
            cells, key = study.cells(method, architecture), architecture.key
            fits, scores = stored_fits(layout, method, key), stored_scores(layout, method, key)
            version, trained = networks_id(cells), all(cell.fit_id in fits for cell in cells)
            networks[key,] = _Expected(version, trained)
            for size in study.ensemble_sizes:
                scored = trained and all((cell.fit_id, size) in scores for cell in cells)
                ensembles[key, size_key(size)] = _Expected(ensemble_id(version, size), scored)
        yield asset_key(study, method, "networks"), networks
        yield asset_key(study, method, "ensembles"), ensembles
