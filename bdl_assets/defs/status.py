"""Keeping Dagster's status of a study's partitions in step with the store.

Dagster calls a partition materialised for ever, though the study may have been edited since.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import dagster as dg

from bdl_assets.core.errors import InputError
from bdl_assets.core.identity import content_id
from bdl_assets.defs.events import (
    asset_key,
    dataset_partitions,
    event_of,
    network_partitions,
    partition_key,
    recorded_versions,
)
from bdl_assets.defs.events import ensemble_partitions as ensemble_keys
from bdl_assets.defs.instance import IN_PROGRESS, open_instance
from bdl_assets.defs.resources import storage_failures
from bdl_assets.defs.wiping import warehouse_tags, wipe_if_ours
from bdl_assets.kinds import KINDS
from bdl_assets.pipeline.datasets import make_datasets, replicates_by_label
from bdl_assets.pipeline.partitions import (
    Partition,
    datasets_id,
    ensemble_id,
    ensemble_partitions,
    networks_id,
    networks_partition,
    size_key,
)
from bdl_assets.pipeline.rounds import next_round
from bdl_assets.pipeline.stages import METRICS, REPORT, all_stages
from bdl_assets.store.activity import turn_if_free
from bdl_assets.store.fits import stored_fits
from bdl_assets.store.layout import Layout
from bdl_assets.store.manifest import manifest_of, manifest_path
from bdl_assets.store.scores import stored_scores
from bdl_assets.study.definition import Study
from bdl_assets.work import scoring

WHOLE_STUDY = "bdl/study"  # the tag of a job or a stage that runs the whole of this study
_STATUS, _TRAINING = "bdl/status", "bdl/training"  # what is remembered of each study
_WIPED = "Its partitions were recorded anew from the store, as some no longer held."
_BACKFILLS = 200  # an older one counts as under way only while it has a run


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
    """Has Dagster show as materialised just what the store holds for the studies as they are.

    `read_at` is when their files were read. A study that is at work is left for a later call.
    """
    candidates = {key.path[0] for key in instance.all_asset_keys()} - busy_studies(instance)
    for study in studies:
        if study.name in candidates:
            # A damaged shard is for `bdl verify` to name, and must not stop the other studies.
            with suppress(InputError), turn_if_free(layout, study.name) as free:
                if free and not _superseded(current := next_round(study, layout), layout, read_at):
                    _correct(current, layout, instance)


def _correct(study: Study, layout: Layout, instance: dg.DagsterInstance) -> None:
    stale = set(_with_stale_cache(study, instance))
    if not stale and _remembered(instance, _STATUS, study) == _state(study, layout, instance):
        return
    if trained := _latest_training(study, instance):  # a wipe would hide that a refresh is due
        _remember(instance, _TRAINING, study, str(trained))
    tags = warehouse_tags(instance, layout)
    for asset, partitions in _expected(study, layout):
        recorded = recorded_versions(instance, asset)
        versions = {key: recorded.get(partition_key(key)) for key in partitions}
        untrue = {
            key
            for key, version in versions.items()
            if version and partitions[key] != _Expected(version, stored=True)
        }
        wiped = bool(untrue or asset in stale) and wipe_if_ours(instance, layout, asset)
        if wiped:  # this also shows whose asset it is, should it need another wipe
            instance.report_runless_asset_event(dg.AssetObservation(asset, _WIPED, tags=tags))
        else:
            untrue = set()
        unshown = {
            k for k, each in partitions.items() if each.stored and (wiped or not versions[k])
        }
        for partition in _describe(study, layout, asset, unshown | untrue):
            if partition.complete or partition.metadata["fits"]:
                event = event_of(asset, partition, tags, partition.complete)
                instance.report_runless_asset_event(event)
    mark_correct(study, layout, instance)


def _with_stale_cache(study: Study, instance: dg.DagsterInstance) -> Iterator[dg.AssetKey]:
    """The assets that show a partition as materialised, though no event says so.

    Whoever reads an asset's status during a wipe may write the old status back to Dagster's cache.
    Only another wipe clears it.
    """
    assets: dict[dg.AssetKey, dg.PartitionsDefinition] = {}
    if study.data:
        assets[asset_key(study, "datasets")] = dataset_partitions(study)
    for method in study.methods:
        assets[asset_key(study, method, "networks")] = network_partitions(study, method)
        assets[asset_key(study, method, "ensembles")] = ensemble_keys(study, method)
    for asset, keys in assets.items():
        shown = instance.get_status_by_partition(asset, keys.get_partition_keys(), keys) or {}
        green = {key for key, status in shown.items() if status and status.name == "MATERIALIZED"}
        if green and green - recorded_versions(instance, asset).keys():
            yield asset


def _describe(
    study: Study, layout: Layout, asset: dg.AssetKey, keys: set[tuple[str, ...]]
) -> Iterator[Partition]:
    """These partitions of an asset, as the store holds them."""
    if asset == asset_key(study, "datasets"):
        drawn = [key[0] for key, each in _expected_datasets(study, layout).items() if each.stored]
        yield from make_datasets(study, [label for label in drawn if (label,) in keys], layout)
        return
    method = asset.path[1]
    for architecture in study.architectures_of(method):
        if (architecture.key,) in keys:
            yield networks_partition(study, method, architecture, layout, trained_now=0)
        if sizes := [m for m in study.ensemble_sizes if (architecture.key, size_key(m)) in keys]:
            yield from ensemble_partitions(study, method, architecture, sizes, layout)


def unpublished_training(study: Study, instance: dg.DagsterInstance) -> int | None:
    """The id of the latest event of training, if the study's results are older than that."""
    remembered = int(_remembered(instance, _TRAINING, study) or 0)
    if not (trained := _latest_training(study, instance) or remembered):
        return None
    results = (_latest_event(instance, [asset_key(study, name)]) for name in (METRICS, REPORT))
    return trained if any(not each or each.storage_id < trained for each in results) else None


def _latest_training(study: Study, instance: dg.DagsterInstance) -> int | None:
    """Leaves out the events of this module, and those of `bdl run`, which publishes by itself."""
    latest = _latest_event(instance, _trained_assets(study))
    run = instance.get_run_by_id(latest.run_id) if latest else None
    return latest.storage_id if latest and run and WHOLE_STUDY not in run.tags else None


def mark_correct(study: Study, layout: Layout, instance: dg.DagsterInstance) -> None:
    """Spares the next check its work, until the study, the store or Dagster's record changes."""
    _remember(instance, _STATUS, study, _state(study, layout, instance))


def is_shown_in_full(study: Study, layout: Layout) -> bool:
    """Whether nothing has changed since `mark_correct`, and no asset has been wiped."""
    study = next_round(study, layout)
    keys = [asset_key(study, *stage.name.split("/")) for stage in all_stages(study, KINDS)]
    keys += _trained_assets(study) + [asset_key(study, "datasets")] * bool(study.data)
    with storage_failures(layout), open_instance(layout) as instance:
        latest = instance.get_latest_materialization_events(keys)
        shown = all(latest.get(key) for key in keys)
        return shown and _remembered(instance, _STATUS, study) == _state(study, layout, instance)


def busy_studies(instance: dg.DagsterInstance) -> set[str]:
    """Those whose assets a run or a backfill is about to materialise."""
    runs = instance.get_runs(dg.RunsFilter(statuses=[*IN_PROGRESS, dg.DagsterRunStatus.QUEUED]))
    latest = instance.get_backfills(limit=_BACKFILLS)  # no filter of them is public
    backfills = [backfill for backfill in latest if backfill.status.name == "REQUESTED"]
    selections: list[Collection[dg.AssetKey] | None] = [run.asset_selection for run in runs]
    selections += [backfill.asset_selection for backfill in backfills]
    whole = {run.tags[WHOLE_STUDY] for run in runs if WHOLE_STUDY in run.tags}
    return whole | {key.path[0] for keys in selections for key in keys or ()}


def _latest_event(
    instance: dg.DagsterInstance, keys: Collection[dg.AssetKey]
) -> dg.EventLogRecord | None:
    records = (r for key in keys for r in instance.fetch_materializations(key, limit=1).records)
    return max(records, key=lambda record: record.storage_id, default=None)


def _trained_assets(study: Study) -> list[dg.AssetKey]:
    return [asset_key(study, m, name) for m in study.methods for name in ("networks", "ensembles")]


def _superseded(study: Study, layout: Layout, read_at: float) -> bool:
    """Whether `bdl run` has since run a later edit, which the UI has not yet loaded."""
    path = manifest_path(layout, study.name)
    return (
        path.exists()
        and path.stat().st_mtime > read_at
        and manifest_of(layout, study.name).definition_id != study.definition_id
    )


def _remember(instance: dg.DagsterInstance, what: str, study: Study, value: str) -> None:
    instance.daemon_cursor_storage.set_cursor_values({f"{what}/{study.name}": value})


def _remembered(instance: dg.DagsterInstance, what: str, study: Study) -> str | None:
    key = f"{what}/{study.name}"
    return instance.daemon_cursor_storage.get_cursor_values({key}).get(key)


def _state(study: Study, layout: Layout, instance: dg.DagsterInstance) -> str:
    """A hash of all that the status depends on, which is quick to compute."""
    latest = _latest_event(instance, [asset_key(study, "datasets"), *_trained_assets(study)])
    shards = [
        sorted(path.name for path in folder(method, architecture.key).glob("[!.]*"))
        for method in study.methods
        for architecture in study.architectures_of(method)
        for folder in (layout.fits, layout.scores)
    ]
    return content_id(study.definition_id, scoring.VERSION, latest and latest.storage_id, shards)


def _expected_datasets(study: Study, layout: Layout) -> _Partitions:
    return {
        (label,): _Expected(
            datasets_id(replicates),
            stored=all(layout.dataset(each.dataset_id).exists() for each in replicates),
        )
        for label, replicates in replicates_by_label(study).items()
    }


def _expected(study: Study, layout: Layout) -> Iterator[tuple[dg.AssetKey, _Partitions]]:
    yield asset_key(study, "datasets"), _expected_datasets(study, layout)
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
