"""The partitioned assets: datasets, networks and ensembles."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg

from bdl_assets.defs import naming
from bdl_assets.defs.checks import check_result, check_specs
from bdl_assets.defs.naming import asset_key, record
from bdl_assets.defs.resources import Compute, Warehouse
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.checks import realised_snr
from bdl_assets.pipeline.datasets import make_datasets
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.batches import Advance
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.study.definition import Study


def _partitioned(
    study: Study, *path: str, pool: str | None = None, checks: Sequence[str] = (), **spec: Any
) -> Callable:
    # Skippable, because the body records its partitions by itself and yields no output.
    return dg.multi_asset(
        name=naming.op_name(study, *path),
        specs=[
            dg.AssetSpec(
                asset_key(study, *path), group_name=naming.group_name(study), skippable=True, **spec
            )
        ],
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool=pool,
        check_specs=check_specs(asset_key(study, *path), checks),
    )


def datasets_asset(study: Study) -> dg.AssetsDefinition:
    checks = ["realised_snr"] * any(spec.synthetic for spec in study.data)

    @_partitioned(
        study,
        "datasets",
        description="The points of every replicate and split.",
        partitions_def=naming.dataset_partitions(study),
        kinds={"numpy"},
        checks=checks,
    )
    def datasets(context: dg.AssetExecutionContext, warehouse: Warehouse) -> Iterator[Any]:
        present, layout = warehouse.open(study)
        for partition in make_datasets(present, context.partition_keys, layout):
            record(context, partition)
        if checks:
            yield check_result(realised_snr(present, layout))

    return datasets


def networks_asset(study: Study, method: str, advance: Advance) -> dg.AssetsDefinition:
    @_partitioned(
        study,
        method,
        "networks",
        pool="gpu",
        description="An architecture's weights for all datasets, variants and replicates.",
        partitions_def=naming.network_partitions(study, method),
        deps=[
            dg.AssetDep(asset_key(study, "datasets"), partition_mapping=dg.AllPartitionMapping())
        ],
        kinds={"safetensors"},
    )
    def networks(
        context: dg.AssetExecutionContext, warehouse: Warehouse, compute: Compute
    ) -> Iterator[Any]:
        shapes = [Architecture.parse(key) for key in context.partition_keys]
        (present, layout), runner = warehouse.open(study), compute.runner()
        for partition in fit_architectures(present, method, shapes, layout, runner, advance):
            record(context, partition)
        yield from ()

    return networks


def ensembles_asset(study: Study, method: str, advance: Advance) -> dg.AssetsDefinition:
    @_partitioned(
        study,
        method,
        "ensembles",
        description="The model G(width, depth, members), scored. Trains any network it lacks.",
        partitions_def=naming.ensemble_partitions(study, method),
        deps=[asset_key(study, method, "networks")],
        kinds={"parquet"},
    )
    def ensembles(
        context: dg.AssetExecutionContext, warehouse: Warehouse, compute: Compute
    ) -> Iterator[Any]:
        wanted: dict[Architecture, list[int]] = {}
        for shape, size in sorted(key.split("|") for key in context.partition_keys):
            wanted.setdefault(Architecture.parse(shape), []).append(int(size.removeprefix("m")))
        (present, layout), runner = warehouse.open(study), compute.runner()
        for partition in fit_architectures(present, method, wanted, layout, runner, advance):
            if partition.metadata["trained_now"]:
                record(context, partition, asset_key(study, method, "networks"))
        for partition in score_ensembles(present, method, wanted, layout, runner, advance):
            record(context, partition)
        yield from ()

    return ensembles
