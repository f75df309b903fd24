"""Asset keys and partition keys, which are public, and the events that carry them."""

from collections.abc import Sequence

import dagster as dg

from bdl_assets.core.identity import content_id
from bdl_assets.pipeline.batches import Partition
from bdl_assets.pipeline.checks import DESCRIPTIONS, Check
from bdl_assets.pipeline.score import size_key
from bdl_assets.study.definition import Study

DATA_VERSION = "dagster/data_version"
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
    return dg.StaticPartitionsDefinition([shape.key for shape in study.architectures_of(method)])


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
    context: dg.AssetExecutionContext, partition: Partition, asset: dg.AssetKey | None = None
) -> None:
    """Logs a partition at once, and not as the step's output, which a whole range would share.

    So each partition has its own metadata and data version, and shows as soon as it is stored.
    """
    context.log_event(
        dg.AssetMaterialization(
            asset or context.asset_key,
            partition=partition_key(partition.key),
            metadata={"content_id": partition.content_id, **partition.metadata},
            tags={DATA_VERSION: partition.content_id},
        )
    )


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
