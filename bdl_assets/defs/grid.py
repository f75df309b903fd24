"""The partitioned assets: datasets, networks and ensembles."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg

from bdl_assets.defs import events
from bdl_assets.defs.events import asset_key, check_result, check_specs, record
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.batches import Advance
from bdl_assets.pipeline.checks import dataset_checks_of, realised_snr
from bdl_assets.pipeline.datasets import make_datasets
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.study.definition import Study


def _partitioned(
    study: Study, *path: str, pool: str | None = None, checks: Sequence[str] = (), **spec: Any
) -> Callable:
    # Skippable, because the body records its partitions by itself and yields no output.
    return dg.multi_asset(
        name=events.op_name(study, *path),
        specs=[
            dg.AssetSpec(
                asset_key(study, *path), group_name=events.group_name(study), skippable=True, **spec
            )
        ],
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool=pool,
        check_specs=check_specs(asset_key(study, *path), checks),
    )


def datasets_asset(study: Study) -> dg.AssetsDefinition:
    checks = dataset_checks_of(study)

    @_partitioned(
        study,
        "datasets",
        description="The points of every replicate and split.",
        partitions_def=events.dataset_partitions(study),
        kinds={"numpy"},
        checks=checks,
    )
    def datasets(context: dg.AssetExecutionContext, warehouse: Warehouse) -> Iterator[Any]:
        registered, layout = warehouse.open(study)
        for partition in make_datasets(registered, context.partition_keys, layout):
            record(context, partition)
        if checks:
            yield check_result(realised_snr(registered, layout))

    return datasets


def networks_asset(study: Study, method: str, advance: Advance) -> dg.AssetsDefinition:
    @_partitioned(
        study,
        method,
        "networks",
        pool="gpu",
        description="An architecture's weights for all datasets, variants and replicates.",
        partitions_def=events.network_partitions(study, method),
        deps=[
            dg.AssetDep(asset_key(study, "datasets"), partition_mapping=dg.AllPartitionMapping())
        ],
        kinds={"safetensors"},
    )
    def networks(
        context: dg.AssetExecutionContext, warehouse: Warehouse, compute: Compute
    ) -> Iterator[Any]:
        architectures = [Architecture.parse(key) for key in context.partition_keys]
        (registered, layout), runner = warehouse.open(study), compute.runner()
        for partition in fit_architectures(
            registered, method, architectures, layout, runner, advance
        ):
            record(context, partition)
        yield from ()

    return networks


def ensembles_asset(study: Study, method: str, advance: Advance) -> dg.AssetsDefinition:
    @_partitioned(
        study,
        method,
        "ensembles",
        description="The model G(width, depth, members), scored. Trains any network it lacks.",
        partitions_def=events.ensemble_partitions(study, method),
        deps=[asset_key(study, method, "networks")],
        kinds={"parquet"},
    )
    def ensembles(
        context: dg.AssetExecutionContext, warehouse: Warehouse, compute: Compute
    ) -> Iterator[Any]:
        wanted: dict[Architecture, list[int]] = {}
        for architecture, size in sorted(key.split("|") for key in context.partition_keys):
            wanted.setdefault(Architecture.parse(architecture), []).append(
                int(size.removeprefix("m"))
            )
        (registered, layout), runner = warehouse.open(study), compute.runner()
        for partition in fit_architectures(registered, method, wanted, layout, runner, advance):
            if partition.metadata["trained_now"]:
                record(context, partition, asset_key(study, method, "networks"))
        for partition in score_ensembles(registered, method, wanted, layout, runner, advance):
            record(context, partition)
        yield from ()

    return ensembles
