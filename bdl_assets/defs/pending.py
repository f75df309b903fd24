"""Which partitions a run must cover: those that the store or Dagster has not seen as they are."""

from collections.abc import Iterator
from dataclasses import dataclass

import dagster as dg

from bdl_assets.defs.events import DATA_VERSION, asset_key, partition_key
from bdl_assets.pipeline.datasets import datasets_id, replicates_by_label
from bdl_assets.pipeline.fit import networks_id
from bdl_assets.pipeline.plan import Plan
from bdl_assets.pipeline.score import ensemble_id, size_key
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study

# Partition key -> its content id, and whether the store holds it.
_Partitions = dict[tuple[str, ...], tuple[str, bool]]


@dataclass(frozen=True)
class PartitionRange:
    """What one ranged run covers."""

    asset: dg.AssetKey
    first: str
    last: str


def pending_ranges(
    study: Study, plan: Plan, layout: Layout, instance: dg.DagsterInstance
) -> Iterator[PartitionRange]:
    for asset, partitions in _partitions(study, plan, layout):
        seen = _versions(instance, asset)
        due = [
            key
            for key, (version, stored) in partitions.items()
            if not stored or seen.get(partition_key(key)) != version
        ]
        if due:  # every dimension's keys are in alphabetical order
            axes = list(zip(*due, strict=True))
            first, last = (partition_key(tuple(map(end, axes))) for end in (min, max))
            yield PartitionRange(asset, first, last)


def _partitions(
    study: Study, plan: Plan, layout: Layout
) -> Iterator[tuple[dg.AssetKey, _Partitions]]:
    yield (
        asset_key(study, "datasets"),
        {
            (label,): (
                datasets_id(group),
                all(layout.dataset(r.dataset_id).exists() for r in group),
            )
            for label, group in replicates_by_label(study).items()
        },
    )
    for method in study.methods:
        ids = {
            architecture.key: networks_id(study.cells(method, architecture))
            for architecture in study.architectures_of(method)
        }
        yield (
            asset_key(study, method, "networks"),
            {(key,): (ids[key], (method, key) not in plan.training) for key in ids},
        )
        yield (
            asset_key(study, method, "ensembles"),
            {
                (key, size_key(size)): (
                    ensemble_id(ids[key], size),
                    (method, key) not in plan.scoring,
                )
                for key in ids
                for size in study.ensemble_sizes
            },
        )


def _versions(instance: dg.DagsterInstance, asset: dg.AssetKey) -> dict[str, str]:
    tags = instance.event_log_storage.get_latest_tags_by_partition(
        asset, dg.DagsterEventType.ASSET_MATERIALIZATION, [DATA_VERSION]
    )
    return {key: found[DATA_VERSION] for key, found in tags.items()}
