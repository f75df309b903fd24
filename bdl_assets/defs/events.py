"""Asset keys and partition keys, which are public, and the events that carry them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from bdl_assets.core.identity import content_id
from bdl_assets.defs.wiping import warehouse_tags
from bdl_assets.pipeline.checks import DESCRIPTIONS, Check
from bdl_assets.pipeline.partitions import Partition, ScoreTable, size_key
from bdl_assets.pipeline.stage import Link, Markdown
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Study

DATA_VERSION = "dagster/data_version"
BACKFILL = "dagster/backfill"
_DIMENSIONS = ("architecture", "ensemble_size")


def asset_key(study: Study, *path: str) -> dg.AssetKey:
    return dg.AssetKey([study.name, *path])


def group_name(study: Study) -> str:
    return study.name.replace("-", "_")


def op_name(study: Study, *path: str) -> str:
    """Dagster's names cannot hold `-`; the hash keeps studies a-b and a_b apart."""
    return "__".join([group_name(study), *path, content_id(study.name)[:4]])


def dataset_partitions(study: Study) -> dg.StaticPartitionsDefinition:
    return dg.StaticPartitionsDefinition([spec.label for spec in study.data])


def network_partitions(study: Study, method: str) -> dg.StaticPartitionsDefinition:
    return dg.StaticPartitionsDefinition([each.key for each in study.architectures_of(method)])


def ensemble_partitions(study: Study, method: str) -> dg.MultiPartitionsDefinition:
    sizes = dg.StaticPartitionsDefinition([size_key(size) for size in study.ensemble_sizes])
    return dg.MultiPartitionsDefinition(
        dict(zip(_DIMENSIONS, (network_partitions(study, method), sizes), strict=True))
    )


def partition_key(values: tuple[str, ...]) -> str:
    if len(values) == 1:
        return values[0]
    return dg.MultiPartitionKey(dict(zip(_DIMENSIONS, values, strict=True)))


def record(
    context: dg.AssetExecutionContext,
    layout: Layout,
    partition: Partition,
    asset: dg.AssetKey | None = None,
) -> None:
    """Logs a partition at once, and not as the step's output, which a whole range would share.

    So each partition has its own metadata and data version, and shows as soon as it is stored.
    An incomplete one is only observed, unless a backfill needs it to go on to the next asset.
    `status` shows it as missing again once that backfill has ended.
    """
    asset = asset or context.asset_key
    needed = BACKFILL in context.run.tags and asset == context.asset_key
    tags = warehouse_tags(context.instance, layout)
    context.log_event(event_of(asset, partition, tags, materialised=partition.complete or needed))


def observe(
    context: dg.AssetExecutionContext, layout: Layout, partition: Partition, asset: dg.AssetKey
) -> None:
    """Adds to a partition's metadata, and leaves its status as it is."""
    tags = warehouse_tags(context.instance, layout)
    context.log_event(event_of(asset, partition, tags, materialised=False))


def event_of(
    asset: dg.AssetKey, partition: Partition, tags: dict[str, str], materialised: bool
) -> dg.AssetMaterialization | dg.AssetObservation:
    key = partition_key(partition.key)
    metadata = metadata_of({"content_id": partition.content_id, **partition.metadata})
    if not materialised:
        return dg.AssetObservation(asset, partition=key, metadata=metadata, tags=tags)
    tags = tags | {DATA_VERSION: partition.content_id}
    return dg.AssetMaterialization(asset, partition=key, metadata=metadata, tags=tags)


def recorded_versions(instance: dg.DagsterInstance, asset: dg.AssetKey) -> dict[str, str]:
    """The content id of each partition, as Dagster last saw it."""
    tags = instance.event_log_storage.get_latest_tags_by_partition(
        asset, dg.DagsterEventType.ASSET_MATERIALIZATION, [DATA_VERSION]
    )
    return {key: found[DATA_VERSION] for key, found in tags.items()}


def metadata_of(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _metadata_value(value) for name, value in values.items()}


def _metadata_value(value: Any) -> Any:
    match value:
        case Markdown(text):
            return dg.MetadataValue.md(text)
        case Link(url):
            return dg.MetadataValue.url(url)
        case Path():
            return dg.MetadataValue.path(value)
        case ScoreTable(labels, metrics, rows):
            columns = [dg.TableColumn(name, "string") for name in labels]
            columns += [dg.TableColumn(name, "float") for name in metrics]
            records = [
                dg.TableRecord(dict(zip(labels + metrics, row, strict=True))) for row in rows
            ]
            return dg.MetadataValue.table(records, dg.TableSchema(columns))
    return value


def check_specs(asset: dg.AssetKey, names: Sequence[str]) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=asset, description=DESCRIPTIONS[name]) for name in names]


def check_result(check: Check) -> dg.AssetCheckResult:
    """No check blocks what follows, since a bad result is still a result."""
    return dg.AssetCheckResult(
        check_name=check.name,
        passed=check.passed,
        description=check.message,
        metadata={"value": check.value},
        severity=dg.AssetCheckSeverity.WARN,
    )
